//! Asks the compiler about a type that a kernel's parameter only names, by appending a kernel to the source.

use oxcl_compiler::{Input, KernelSummary, Options, ParameterKind};
use oxcl_target::Target;

use super::argument::type_named;
use super::array::Lanes;

const KERNEL: &str = "oxcl_probe";

/// Each answer is `None` if the source is not a whole program in OpenCL C that knows the type.
pub struct Probe<'a> {
    pub name: &'a str,
    pub text: &'a [u8],
    pub options: &'a Options,
    pub target: &'a Target,
}

impl Probe<'_> {
    pub fn size_of(&self, name: &str) -> Option<u64> {
        match self.kernel("", &format!("{name} value"))?.parameters[0].kind {
            ParameterKind::Value(extent) => Some(extent.size),
            _ => None,
        }
    }

    /// The scalar or vector behind a typedef.
    pub fn number(&self, name: &str) -> Option<Lanes> {
        let kernel = self.kernel(&format!("__attribute__((vec_type_hint({name})))"), "void")?;
        type_named(kernel.attributes.strip_prefix("vec_type_hint(")?.strip_suffix(')')?)
    }

    fn kernel(&self, attribute: &str, parameter: &str) -> Option<KernelSummary> {
        let probe = format!("\n\n__kernel {attribute} void {KERNEL}({parameter}) {{}}\n");
        let text = [self.text, probe.as_bytes()].concat();
        let input = Input::Source { name: self.name, text: &text, headers: &[] };
        let mut options = self.options.clone();
        options.front.warnings = Options::parse("-w").ok()?.front.warnings;
        let program = oxcl_compiler::build(input, &options, self.target).result.ok()?;
        program.kernels().iter().find(|kernel| kernel.name == KERNEL).cloned()
    }
}
