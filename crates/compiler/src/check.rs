//! What must hold of an executable, so that generating its code later does not fail.

use oxcl_ir::{Const, Function, FunctionId, Location, Module, Op, Symbol};
use oxcl_target::{Family, Target};
use rustc_hash::FxHashSet;

use crate::{Error, KernelSummary, Program, Specialization, Uses, amd};

/// Everything that a kernel reaches is defined.
pub fn symbols(module: &Module) -> Result<(), Error> {
    let mut pending: Vec<_> =
        module.kernels().map(|id| (Symbol::Function(id), Location::default())).collect();
    let mut seen = FxHashSet::default();
    let mut complaints = Vec::new();
    while let Some((symbol, used_at)) = pending.pop() {
        if !seen.insert(symbol) {
            continue;
        }
        let mut complain = |what, name| {
            complaints.push(format!("undefined {what} '{name}'{}", place(module, used_at)))
        };
        match symbol {
            Symbol::Function(id) => match &module.functions[id] {
                function if function.is_defined() => pending.extend(references(function)),
                function => complain("function", &function.name),
            },
            Symbol::Global(id) => match &module.globals[id].initializer {
                Some(initializer) => {
                    pending.extend(initializer.pointers.iter().map(|it| (it.target, used_at)))
                }
                None => complain("variable", &module.globals[id].name),
            },
        }
    }
    if complaints.is_empty() { Ok(()) } else { Err(Error::program(complaints.join("\nerror: "))) }
}

fn references(function: &Function) -> impl Iterator<Item = (Symbol, Location)> {
    let calls = function.insts().filter_map(|inst| match function[inst].op {
        Op::Call(callee) => Some((Symbol::Function(callee), function[inst].location)),
        _ => None,
    });
    calls.chain(function.uses().filter_map(|value| match *function.as_const(value)? {
        Const::Function(id) => Some((Symbol::Function(id), function.location)),
        Const::Global(id) => Some((Symbol::Global(id), function.location)),
        _ => None,
    }))
}

fn place(module: &Module, location: Location) -> String {
    let file = module.files.get(usize::from(location.file)).filter(|_| location.is_known());
    file.map(|file| format!(", used at {file}:{}:{}", location.line, location.column))
        .unwrap_or_default()
}

pub fn recursion(module: &Module) -> Result<(), Error> {
    let Some(cycle) = oxcl_passes::find_recursion(module) else { return Ok(()) };
    let name = |&id: &FunctionId| module.functions[id].name.as_str();
    let names: Vec<_> = cycle.iter().chain(cycle.first()).map(name).collect();
    Err(Error::program(format!("OpenCL does not allow recursion: {}", names.join(" calls "))))
}

/// Only the assembler can check inline assembly, so a kernel that has any gets its code at once.
pub fn assembly(program: &Program) -> Result<(), Error> {
    if program.target().family() != Family::Cpu {
        return Ok(());
    }
    let mut with_assembly =
        (0..).zip(program.kernels()).filter(|(_, kernel)| kernel.uses.contains(Uses::ASSEMBLY));
    with_assembly
        .try_for_each(|(index, _)| program.cpu_code(index, &Specialization::default()).map(drop))
}

/// The target has what the kernel needs.
pub fn kernel(kernel: &KernelSummary, target: &Target) -> Result<(), Error> {
    if target.family() == Family::Amdgcn {
        amd::check(kernel)?;
    }
    let limits = &target.limits;
    let sizes = kernel.parameters.iter().map(|parameter| parameter.kind.size_and_align().0);
    let demands = [
        ("bytes of local memory", kernel.local_bytes, limits.local_memory),
        ("bytes of private memory", kernel.private_bytes, limits.private_memory),
        ("bytes of arguments", sizes.fold(0, u64::saturating_add), limits.parameter_size.into()),
    ];
    let refuse = |need| Err(Error::program(format!("kernel '{}' needs {need}", kernel.name)));
    if let Some((what, need, limit)) = demands.into_iter().find(|(_, need, limit)| need > limit) {
        return refuse(format!("{need} {what}, and {} allows {limit}", target.name));
    }
    match (kernel.required_sub_group_size, limits.sub_group_size) {
        (Some(need), size @ 1..) if need != size => {
            refuse(format!("sub-groups of {need}, and {} has {size}", target.name))
        }
        _ => Ok(()),
    }
}
