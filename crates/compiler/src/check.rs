//! What must hold of an executable, so that generating its code later does not fail.

use std::collections::BTreeMap;
use std::fmt;

use oxcl_ir::{Function, FunctionId, Location, Module, Op, Symbol, link};
use oxcl_passes::{INLINING_LIMIT, Tuning};
use oxcl_spirv::unsupported_by;
use oxcl_target::{Family, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::summary::uses_of;
use crate::trace::Trace;
use crate::{CodeRequest, Error, KernelSummary, Program, Uses, amd, nvidia};

/// A kernel that is left out of an executable, because it reaches SPIR-V that the reader lacks.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub kernel: String,
    pub cause: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "kernel '{}' cannot run: {}", self.kernel, self.cause)
    }
}

/// Makes plain functions of the kernels that reach unsupported SPIR-V. It fails if no other is left.
pub fn refuse_unsupported(module: &mut Module) -> Result<Vec<Refusal>, Error> {
    let markers = module.functions.iter().filter_map(|(id, it)| Some((id, unsupported_by(it)?)));
    let mut pending: Vec<_> = markers.collect();
    if pending.is_empty() {
        return Ok(Vec::new());
    }
    let mut users = FxHashMap::<_, Vec<_>>::default();
    for user in module.functions.keys() {
        for symbol in link::references(module, Symbol::Function(user)) {
            users.entry(symbol).or_default().push(user);
        }
    }
    let mut causes = BTreeMap::new();
    while let Some((id, cause)) = pending.pop() {
        causes.entry(id).or_insert_with(|| cause.to_owned());
        pending.extend(
            users.remove(&Symbol::Function(id)).into_iter().flatten().map(|it| (it, cause)),
        );
    }
    let refuse = |(id, cause)| {
        let function: &mut Function = &mut module.functions[id];
        function.kernel.take().map(|_| Refusal { kernel: function.name.clone(), cause })
    };
    let refusals: Vec<_> = causes.into_iter().filter_map(refuse).collect();
    match refusals.first() {
        Some(first) if module.kernels().next().is_none() => Err(Error::program(first)),
        _ => Ok(refusals),
    }
}

/// Everything that a kernel reaches is defined.
pub fn symbols(module: &Module) -> Result<(), Error> {
    match undefined(module)[..] {
        [] => Ok(()),
        ref complaints => Err(Error::program(complaints.join("\nerror: "))),
    }
}

/// A message for each symbol that a kernel reaches and the module does not define.
pub fn undefined(module: &Module) -> Vec<String> {
    let mut pending: Vec<_> = module.kernels().map(|id| (Symbol::Function(id), None)).collect();
    let mut seen = FxHashSet::default();
    let mut complaints = Vec::new();
    while let Some((symbol, user)) = pending.pop() {
        if !seen.insert(symbol) {
            continue;
        }
        let (what, name, is_defined, next_user) = match symbol {
            Symbol::Function(id) => {
                let function = &module.functions[id];
                ("function", &function.name, function.is_defined(), Some(id))
            }
            Symbol::Global(id) => {
                let global = &module.globals[id];
                ("variable", &global.name, global.initializer.is_some(), user)
            }
        };
        if !is_defined {
            let place = user.map(|user| place_of_use(module, user, symbol)).unwrap_or_default();
            complaints.push(format!("undefined {what} '{name}'{place}"));
        }
        pending.extend(link::references(module, symbol).into_iter().map(|it| (it, next_user)));
    }
    complaints
}

/// Where `user` calls the symbol, or else where `user` stands.
fn place_of_use(module: &Module, user: FunctionId, symbol: Symbol) -> String {
    let user = &module.functions[user];
    let call = user
        .insts()
        .find(|&inst| matches!(user[inst].op, Op::Call(id) if Symbol::Function(id) == symbol));
    let Location { file, line, column } = call.map_or(user.location, |call| user[call].location);
    let file = module.files.get(usize::from(file)).filter(|_| line != 0);
    file.map(|file| format!(", used at {file}:{line}:{column}")).unwrap_or_default()
}

pub fn recursion(module: &Module) -> Result<(), Error> {
    let Some(cycle) = oxcl_analysis::calls::find_recursion(module) else { return Ok(()) };
    let name = |&id: &FunctionId| module.functions[id].name.as_str();
    let names: Vec<_> = cycle.iter().chain(cycle.first()).map(name).collect();
    let place = place_of_use(module, cycle[cycle.len() - 1], Symbol::Function(cycle[0]));
    let chain = names.join(" calls ");
    Err(Error::program(format!("OpenCL does not allow recursion: {chain}{place}")))
}

/// Inlining waits for the launch, unless a kernel might grow past the limit. Only trying can tell if it does.
pub fn inlining(program: &Program) -> Result<(), Error> {
    let executable = program.executable();
    let mut known = FxHashMap::default();
    for (index, &kernel) in executable.functions.iter().enumerate() {
        if forced_size(&executable.module, kernel, &mut known).0 > INLINING_LIMIT {
            let trace = &mut Trace::new(&executable.kernels[index].name);
            let assumed = &CodeRequest::default();
            program.lower_kernel(index, assumed, &Tuning::QUICK, trace, |_, _| Ok(()))?;
        }
    }
    Ok(())
}

/// A function's instructions with its sub-group functions inlined, which no budget can spare, and whether it is one.
/// `module` has no recursion.
fn forced_size(
    module: &Module,
    id: FunctionId,
    known: &mut FxHashMap<FunctionId, (usize, bool)>,
) -> (usize, bool) {
    if let Some(&answer) = known.get(&id) {
        return answer;
    }
    let function = &module.functions[id];
    let (mut size, mut is_forced) = (function.insts().count(), false);
    for inst in function.insts() {
        match &function[inst].op {
            &Op::Call(callee) => {
                if let (more, true) = forced_size(module, callee, known) {
                    (size, is_forced) = (size.saturating_add(more), true);
                }
            }
            op => is_forced |= uses_of(op).contains(Uses::SUB_GROUPS),
        }
    }
    known.insert(id, (size, is_forced));
    (size, is_forced)
}

/// Only the assembler can check inline assembly, so a kernel that has any gets its code at once.
pub fn assembly(program: &Program) -> Result<(), Error> {
    if program.target().family() != Family::Cpu {
        return Ok(());
    }
    let mut with_assembly =
        (0..).zip(program.kernels()).filter(|(_, kernel)| kernel.uses.contains(Uses::ASSEMBLY));
    with_assembly
        .try_for_each(|(index, _)| program.cpu_code(index, &CodeRequest::default()).map(drop))
}

/// The target has what the kernel needs.
pub fn kernel(kernel: &KernelSummary, target: &Target) -> Result<(), Error> {
    if target.family() == Family::Amdgcn {
        amd::check(kernel)?;
    }
    let limits = &target.limits;
    let sizes = kernel.parameters.iter().map(|parameter| parameter.kind.size_and_align().0);
    let padded_limit =
        if target.family() == Family::Nvidia { nvidia::PARAMETER_ROOM } else { u64::MAX };
    let demands = [
        ("bytes of local memory", kernel.local_bytes, limits.local_memory),
        ("bytes of private memory", kernel.private_bytes, limits.private_memory),
        ("bytes of arguments", sizes.fold(0, u64::saturating_add), limits.parameter_size.into()),
        ("bytes of arguments with their padding", nvidia::parameter_bytes(kernel), padded_limit),
    ];
    let refuse = |need| Err(Error::program(format!("kernel '{}' needs {need}", kernel.name)));
    if let Some((what, need, limit)) = demands.into_iter().find(|(_, need, limit)| need > limit) {
        return refuse(format!("{need} {what}, and {} allows {limit}", target.name));
    }
    match (kernel.required_sub_group_size, target.sub_group_sizes()) {
        (Some(need), sizes @ [_, ..]) if !sizes.contains(&need) => refuse(format!(
            "sub-groups of {need}, and {} has {}",
            target.name,
            oxcl_ir::text::List(sizes)
        )),
        _ => Ok(()),
    }
}
