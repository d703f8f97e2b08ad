//! What is known of a kernel without generating its code.

use bitflags::bitflags;
use oxcl_ir::{
    Access, AddressSpace, Const, Extent, Function, FunctionId, GlobalId, ImageKind, Kernel, Module,
    Node, Op, Opaque, Param, Qualifiers, Query, Scalar, Scope,
};
use oxcl_target::{Family, Target};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelSummary {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// As `CL_KERNEL_ATTRIBUTES` spells them.
    pub attributes: String,
    pub required_size: Option<[u32; 3]>,
    pub size_hint: Option<[u32; 3]>,
    pub required_sub_group_size: Option<u32>,
    pub required_sub_groups: Option<u32>,
    /// The size that its sub-groups get, or 0 where the target does not fix it.
    pub sub_group_size: u32,
    /// Whether the global size must be a multiple of the local size.
    pub uniform_groups: bool,
    /// The local variables of the kernel and all that it calls, without its local arguments. On a GPU
    /// it includes the scratch of work-group collectives.
    pub local_bytes: u64,
    /// The alignment of each of those variables.
    pub local_aligns: Vec<u32>,
    /// The arrays and structs of the deepest chain of calls, for one work-item.
    pub private_bytes: u64,
    pub uses: Uses,
    /// Whether it may ask about an axis of the range other than the first.
    pub sees_later_axes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Empty if the SPIR-V did not give it, as is `type_name`.
    pub name: String,
    pub type_name: String,
    pub kind: ParameterKind,
    pub qualifiers: Qualifiers,
    /// Whether it is one integer of at most 64 bits.
    pub is_integer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// A scalar, vector or struct. A vector of three lanes has the size of four.
    Value(Extent),
    Pointer(AddressSpace),
    Image(ImageKind, Access),
    Sampler,
    Pipe(Access),
    Queue,
}

bitflags! {
    /// What a kernel, or anything that it calls, may do.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Uses: u16 {
        /// Waits for its work-group, at a barrier or in a collective function.
        const BARRIERS = 1;
        const SUB_GROUPS = 1 << 1;
        const PRINTF = 1 << 2;
        const ENQUEUE = 1 << 3;
        const PIPES = 1 << 4;
        const ASSEMBLY = 1 << 5;
        /// Can tell how the range is cut into work-groups. Without this, a device may cut it as it likes.
        const WORK_GROUP = 1 << 6;
        const ATOMICS = 1 << 7;
        const LOOPS = 1 << 8;
    }
}

impl ParameterKind {
    /// Its size and alignment in a CPU's argument block, as `oxcl_abi::argument_offsets` takes them.
    pub fn size_and_align(self) -> (u64, u64) {
        match self {
            Self::Value(extent) => (extent.size, extent.align.into()),
            _ => oxcl_abi::HANDLE,
        }
    }
}

/// What a function needs, with all that it calls.
#[derive(Default)]
struct Needs {
    uses: Uses,
    locals: FxHashSet<GlobalId>,
    has_collectives: bool,
    private_bytes: u64,
    sees_later_axes: bool,
}

/// `module` has no recursion.
pub(crate) fn summarize(
    module: &Module,
    kernels: &[FunctionId],
    target: &Target,
) -> Vec<KernelSummary> {
    let mut known = FxHashMap::default();
    kernels
        .iter()
        .map(|&id| summary(module, &module.functions[id], needs(module, id, &mut known), target))
        .collect()
}

fn summary(module: &Module, function: &Function, needs: &Needs, target: &Target) -> KernelSummary {
    let kernel = function.kernel.clone().unwrap_or_default();
    let parameters: Vec<_> = function.params.iter().map(|param| parameter(module, param)).collect();
    let mut locals: Vec<_> =
        needs.locals.iter().map(|&global| module.globals[global].extent).collect();
    // A CPU has no fixed amount of local memory to take it from.
    if needs.has_collectives && target.family() != Family::Cpu {
        locals.push(oxcl_builtins::collective_scratch(target));
    }
    locals.sort_by_key(|extent| std::cmp::Reverse(extent.align));
    let has_local_argument =
        parameters.iter().any(|it| it.kind == ParameterKind::Pointer(AddressSpace::Local));
    let mut uses = needs.uses;
    if has_local_argument
        || !locals.is_empty()
        || uses.intersects(Uses::BARRIERS | Uses::SUB_GROUPS | Uses::ENQUEUE)
    {
        uses |= Uses::WORK_GROUP;
    }
    KernelSummary {
        name: function.name.clone(),
        parameters,
        attributes: attributes(&kernel),
        required_size: kernel.required_size,
        size_hint: kernel.size_hint,
        required_sub_group_size: kernel.required_sub_group_size,
        required_sub_groups: kernel.required_sub_groups,
        sub_group_size: kernel.required_sub_group_size.unwrap_or(target.limits.sub_group_size),
        uniform_groups: kernel.uniform_groups,
        local_bytes: locals.iter().fold(0, |total, extent| total.saturating_add(extent.size)),
        local_aligns: locals.iter().map(|extent| extent.align).collect(),
        private_bytes: needs.private_bytes,
        uses,
        sees_later_axes: needs.sees_later_axes,
    }
}

fn parameter(module: &Module, param: &Param) -> Parameter {
    let kind = match (param.aggregate, param.ty.scalar) {
        (Some(extent), _) => ParameterKind::Value(extent),
        (_, Scalar::Ptr(space)) => ParameterKind::Pointer(space),
        (_, Scalar::Opaque(Opaque::Image(kind, access))) => ParameterKind::Image(kind, access),
        (_, Scalar::Opaque(Opaque::Sampler)) => ParameterKind::Sampler,
        (_, Scalar::Opaque(Opaque::Pipe(access))) => ParameterKind::Pipe(access),
        (_, Scalar::Opaque(Opaque::Queue)) => ParameterKind::Queue,
        _ => ParameterKind::Value(module.layout.extent_of(param.ty)),
    };
    Parameter {
        name: param.name.clone(),
        type_name: param.type_name.clone(),
        kind,
        qualifiers: param.qualifiers,
        is_integer: param.ty.is_int() && !param.ty.is_vector() && param.ty.bits() <= 64,
    }
}

fn attributes(kernel: &Kernel) -> String {
    let sized = |name, size: Option<[u32; 3]>| size.map(|[x, y, z]| format!("{name}({x},{y},{z})"));
    let attributes = [
        kernel.vector_hint.as_ref().map(|name| format!("vec_type_hint({name})")),
        sized("work_group_size_hint", kernel.size_hint),
        sized("reqd_work_group_size", kernel.required_size),
        kernel.required_sub_group_size.map(|size| format!("intel_reqd_sub_group_size({size})")),
    ];
    attributes.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn needs<'a>(
    module: &Module,
    id: FunctionId,
    known: &'a mut FxHashMap<FunctionId, Needs>,
) -> &'a Needs {
    if !known.contains_key(&id) {
        let function = &module.functions[id];
        let mut total = Needs::default();
        total.uses.set(Uses::LOOPS, oxcl_analysis::flow::has_cycle(function));
        for inst in function.insts() {
            total.uses |= uses_of(&function[inst].op);
            total.sees_later_axes |= sees_later_axes(function, &function[inst]);
            total.has_collectives |= is_collective(&function[inst].op);
            if let Op::Call(callee) = function[inst].op {
                let callee = needs(module, callee, known);
                total.uses |= callee.uses;
                total.sees_later_axes |= callee.sees_later_axes;
                total.has_collectives |= callee.has_collectives;
                total.locals.extend(&callee.locals);
                total.private_bytes = total.private_bytes.max(callee.private_bytes);
            }
        }
        total.locals.extend(function.uses().filter_map(|value| match function.as_const(value) {
            Some(&Const::Global(global)) if module.globals[global].space == AddressSpace::Local => {
                Some(global)
            }
            _ => None,
        }));
        // A slot no larger than its alignment holds a scalar or a vector, which will live in registers.
        let in_memory =
            function.slots.values().filter(|slot| slot.extent.size > slot.extent.align.into());
        total.private_bytes =
            in_memory.fold(total.private_bytes, |sum, slot| sum.saturating_add(slot.extent.size));
        known.insert(id, total);
    }
    &known[&id]
}

fn is_collective(op: &Op) -> bool {
    matches!(op, Op::Builtin(it) if it.name.starts_with("work_group_") && &*it.name != "work_group_barrier")
}

fn sees_later_axes(function: &Function, node: &Node) -> bool {
    match (&node.op, &node.args[..]) {
        (Op::Builtin(signature), &[axis]) if function.ty(axis).is_int() => {
            signature.name.starts_with("get_") && function.as_bits(axis) != Some(0)
        }
        (Op::Builtin(signature), []) => &*signature.name == "get_work_dim",
        (op, _) if oxcl_ir::debug::Mark::of(op).is_some() => false,
        // SPIR-V loads all three axes at once, and assembly may read any.
        (Op::Query(_) | Op::Native(_), _) => true,
        _ => false,
    }
}

pub(crate) fn uses_of(op: &Op) -> Uses {
    match op {
        Op::Builtin(signature) => uses_of_builtin(&signature.name),
        Op::Barrier { among: Scope::SubGroup, .. } | Op::SubGroup(_) => Uses::SUB_GROUPS,
        Op::Barrier { .. } => Uses::BARRIERS,
        Op::Atomic(..) => Uses::ATOMICS,
        Op::Query(Query::MaxSubGroupSize | Query::SubGroupId | Query::SubGroupLocalId) => {
            Uses::SUB_GROUPS
        }
        Op::Query(Query::GlobalId(_) | Query::GlobalSize(_) | Query::GlobalOffset(_)) => {
            Uses::empty()
        }
        Op::Query(Query::WorkDim | Query::Clock | Query::Globals) => Uses::empty(),
        Op::Query(Query::PrintfBuffer) => Uses::PRINTF,
        Op::Query(Query::DeviceQueue) => Uses::ENQUEUE,
        Op::Query(_) => Uses::WORK_GROUP,
        // A debugger shows the work-item's group.
        Op::Native(_) if oxcl_ir::debug::Mark::of(op).is_some() => Uses::WORK_GROUP,
        Op::Native(_) => Uses::ASSEMBLY | Uses::WORK_GROUP,
        _ => Uses::empty(),
    }
}

fn uses_of_builtin(name: &str) -> Uses {
    /// A builtin has the uses of every row with a part of its name.
    const PARTS: &[(&[&str], Uses)] = &[
        (&["printf"], Uses::PRINTF),
        (&["atom"], Uses::ATOMICS),
        (&["pipe", "reserve_id"], Uses::PIPES),
        (&["sub_group"], Uses::SUB_GROUPS),
        (&["work_group_", "wait_group_events"], Uses::BARRIERS),
        (&["get_local_", "get_enqueued_", "get_group_id", "get_num_groups"], Uses::WORK_GROUP),
        (&["enqueue_", "get_kernel_", "get_default_queue", "_event_", "user_event"], Uses::ENQUEUE),
        (&["retain_event", "release_event", "is_valid_event"], Uses::ENQUEUE),
    ];
    let rows = PARTS.iter().filter(|(parts, _)| parts.iter().any(|part| name.contains(part)));
    rows.map(|&(_, uses)| uses).chain((name == "barrier").then_some(Uses::BARRIERS)).collect()
}
