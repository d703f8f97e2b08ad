//! Bad modules get an error that names the cause, and nothing worse.

use oxcl_spirv::{ReadOptions, SpecConstant, read, spec_constants};
use oxcl_target::Target;

use crate::tools::{assemble, kernel};

fn outcome(bytes: &[u8]) -> Result<String, String> {
    read(bytes, &Target::host(), &ReadOptions::default())
        .map(|module| module.to_string())
        .map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let message = outcome(bytes).expect_err(cause);
    assert!(message.contains(cause), "{message}");
}

fn sample() -> Vec<u8> {
    kernel(
        "OpDecorate %n SpecId 7\nOpDecorate %flag SpecId 2\nOpDecorate %id BuiltIn GlobalInvocationId",
        "%n = OpSpecConstant %long 3
        %flag = OpSpecConstantTrue %bool
        %twice = OpSpecConstantOp %long IAdd %n %n
        %row = OpTypeArray %int %twice
        %pair = OpTypeStruct %row %char
        %blank = OpConstantNull %pair
        %filled = OpSpecConstantOp %pair CompositeInsert %c5 %blank 0 1
        %long3 = OpTypeVector %long 3
        %input = OpTypePointer Input %long3
        %id = OpVariable %input Input",
        "%ids = OpLoad %long3 %id
        %x = OpCompositeExtract %long %ids 0
        OpBranch %loop
        %loop = OpLabel
        %old = OpPhi %pair %filled %entry %new %loop
        %item = OpCompositeExtract %int %old 0 1
        %most = OpExtInst %int %std s_max %item %c2
        %new = OpCompositeInsert %pair %most %old 0 2
        OpSwitch %item %done 4 %loop
        %done = OpLabel
        %place = OpInBoundsPtrAccessChain %ints %out %x
        %before = OpAtomicIAdd %int %place %c1 %c0 %most",
    )
}

#[test]
fn both_byte_orders_give_the_same() {
    let swapped: Vec<u8> = sample().chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!(outcome(&swapped).unwrap(), outcome(&sample()).unwrap());
}

#[test]
fn specialization_constants_are_listed_and_size_arrays() {
    let listed = spec_constants(&sample(), &Target::host()).unwrap();
    assert_eq!(listed, [SpecConstant { id: 7, size: 8 }, SpecConstant { id: 2, size: 1 }]);
    let options = ReadOptions { constants: &[(7, 1), (7, 50)], ..ReadOptions::default() };
    let module = read(&sample(), &Target::host(), &options).unwrap();
    assert_eq!(module.globals.values().next().unwrap().extent.size, 100 * 4 + 4);
}

#[test]
fn foreign_modules_are_refused() {
    assert_refused(b"kernel void k() {}..", "magic number");
    assert_refused(&[&sample()[..5], &[7], &sample()[6..]].concat(), "version 1.7");
    for (text, cause) in [
        ("OpCapability Shader", "marks a shader module"),
        ("OpCapability VectorComputeINTEL", "capability VectorComputeINTEL is not supported"),
        ("%set = OpExtInstImport \"GLSL.std.450\"", "instruction set GLSL.std.450"),
        ("OpMemoryModel Physical32 OpenCL", "needs Physical64"),
        ("OpCapability Kernel", "no OpMemoryModel"),
    ] {
        assert_refused(&assemble(text), cause);
    }
}

#[test]
fn inconsistent_modules_are_refused() {
    for (declarations, body, cause) in [
        ("", "%r = OpIAdd %int %c1 %nothing", "is not defined"),
        ("", "%r = OpIAdd %float %c1 %c1", "its result is i32"),
        ("", "%r = OpFAdd %int %c1 %c1", "inconsistent"),
        ("", "OpBranch %c1\n%next = OpLabel", "is not a block"),
        (
            "",
            "OpBranch %next\n%next = OpLabel\n%r = OpPhi %int %c1 %next",
            "has no value for block",
        ),
        ("", "%r = OpExtInst %int %std sqrt %c1", "`sqrt` does not take these operands"),
        ("%odd = OpTypeVector %int 5", "", "cannot have 5 components"),
        ("%own = OpTypeStruct %own", "", "is not a type"),
        (
            "%n = OpConstant %long 0x7fffffffffffffff\n%huge = OpTypeArray %int %n",
            "",
            "larger than the limit",
        ),
        (
            "%row = OpTypeArray %int %c2\n%short = OpConstantComposite %row %c1",
            "",
            "does not have 1 parts",
        ),
    ] {
        assert_refused(&kernel("", declarations, body), cause);
    }
}

/// A variable of arrays nested `depth` deep, each of which repeats one constant `width` times.
fn nested_constant(depth: usize, width: usize) -> Vec<u8> {
    let mut text = "%t0 = OpTypeArray %char %c1\n%one = OpConstant %char 1\n%v0 = OpConstantComposite %t0 %one\n".to_owned();
    for (inner, outer) in (0..depth).zip(1..) {
        let parts = format!(" %v{inner}").repeat(width);
        text += &format!(
            "%t{outer} = OpTypeArray %t{inner} %c{width}\n%v{outer} = OpConstantComposite %t{outer}{parts}\n"
        );
    }
    text += &format!(
        "%p = OpTypePointer UniformConstant %t{depth}\n%g = OpVariable %p UniformConstant %v{depth}"
    );
    kernel("", &text, "")
}

#[test]
fn depth_is_harmless_and_growth_is_bounded() {
    assert!(outcome(&nested_constant(20_000, 1)).unwrap().contains(r#"size 1 align 1 = "\01""#));
    assert_refused(&nested_constant(12, 9), "expands to more than the limit");
}

#[test]
fn a_chain_of_insertions_needs_little_memory() {
    let body: String = (0..200)
        .map(|index| format!("%r{} = OpCompositeInsert %row %c1 %r{index} 0\n", index + 1))
        .collect();
    let text =
        outcome(&kernel("", "%row = OpTypeArray %int %c9\n%r0 = OpUndef %row", &body)).unwrap();
    assert_eq!(text.matches("slot $").count(), 1);
}

#[test]
fn no_truncation_or_changed_word_panics() {
    let intact = sample();
    for length in 0..intact.len() {
        assert!(
            outcome(&intact[..length]).is_err() || length < intact.len() / 4,
            "{length} bytes passed"
        );
    }
    for word in 5..intact.len() / 4 {
        for change in [1, 2, 8, 32, 0x1_0000, u32::MAX] {
            let mut bytes = intact.clone();
            bytes[4 * word..]
                .iter_mut()
                .zip(change.to_le_bytes())
                .for_each(|(byte, change)| *byte ^= change);
            drop(outcome(&bytes));
        }
    }
}
