//! The Khronos tools, which the driver's tests use too.

use std::io::Write;
use std::process::{Command, Stdio};

/// Runs a program that reads all of `input` before it answers.
pub fn filter(program: &str, args: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

pub fn assemble(text: &str) -> Vec<u8> {
    filter("spirv-as", &["-", "-o", "-"], text.as_bytes())
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub fn validate(module: &[u8]) -> Result<(), String> {
    filter("spirv-val", &["-"], module).map(drop)
}

/// A module whose kernel `k` takes `%out`, a pointer to 32-bit integers. It has the constants `%c0` to `%c9`.
pub fn kernel(decorations: &str, declarations: &str, body: &str) -> Vec<u8> {
    let capabilities = "Addresses Kernel Linkage Int8 Int16 Int64 Vector16 GenericPointer";
    let capabilities: String =
        capabilities.split(' ').map(|name| format!("OpCapability {name}\n")).collect();
    let constants: String =
        (0..10).map(|number| format!("%c{number} = OpConstant %int {number}\n")).collect();
    assemble(&format!(
        r#"{capabilities}
        %std = OpExtInstImport "OpenCL.std"
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"
        {decorations}
        %void = OpTypeVoid
        %bool = OpTypeBool
        %char = OpTypeInt 8 0
        %int = OpTypeInt 32 0
        %long = OpTypeInt 64 0
        %float = OpTypeFloat 32
        %ints = OpTypePointer CrossWorkgroup %int
        %signature = OpTypeFunction %void %ints
        {constants}
        {declarations}
        %k = OpFunction %void None %signature
        %out = OpFunctionParameter %ints
        %entry = OpLabel
        {body}
        OpReturn
        OpFunctionEnd"#
    ))
}
