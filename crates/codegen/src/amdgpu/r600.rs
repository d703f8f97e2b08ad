//! The R600 family from Cedar on. LLVM writes assembly for it, with the arguments that Mesa passes.

use oxcl_analysis::Analyses;
use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::effects::{Effects, Footprint};
use oxcl_ir::{
    AddressSpace, AtomicOp, Block, EntitySet, Fenced, Function, Intrinsic, Module, Node, Op, Query,
    Scope, Type, Value,
};
use oxcl_target::R600Chip;

use super::dispatch::axis_name;
use crate::{Backend, Body, Error, Header, Machine, Ty, Val};

/// LLVM's number for the space of the kernel's arguments.
const PARAMETERS: u32 = 7;

pub struct R600 {
    chip: &'static R600Chip,
    /// LLVM cannot select some vectors of parts of words, and runs out of memory on others.
    avoids_vectors: bool,
}

impl R600 {
    /// A back end for `module`, unless that holds something which LLVM is known to mishandle.
    pub fn for_module(chip: &'static R600Chip, module: &Module) -> Result<Self, Error> {
        if !chip.is_evergreen {
            return Err(Error::Unsupported(
                "kernels: code is generated for Cedar and later chips".into(),
            ));
        }
        let functions = || module.functions.values().filter(|function| function.is_defined());
        match functions().find_map(obstacle) {
            Some(what) => Err(Error::Unsupported(what)),
            None => Ok(Self { chip, avoids_vectors: functions().any(accesses_parts_of_words) }),
        }
    }
}

fn accesses_parts_of_words(function: &Function) -> bool {
    function.insts().any(|inst| match function[inst].op {
        Op::Load { align, .. } | Op::Store { align, .. } => {
            let ty = accessed_type(function, &function[inst]);
            align < 4 || ty.is_some_and(|ty| matches!(ty.bits(), 8 | 16))
        }
        Op::MemCopy { align } | Op::MemSet { align } => align < 4,
        _ => false,
    })
}

fn obstacle(function: &Function) -> Option<String> {
    let within = |what| Some(format!("{what}, in '{}'", function.name));
    let is_global_atomic = |value: Value| {
        let node = &function[value];
        matches!(node.op, Op::Atomic(op, ..) if op != AtomicOp::Load)
            && function.ty(node.args[0]).space() == Some(AddressSpace::Global)
    };
    if function.insts().any(|inst| function[inst].op == Op::Query(Query::PrintfBuffer)) {
        return within("printf");
    }
    if function.uses().any(is_global_atomic) {
        return within("a global atomic whose result is used");
    }
    if function.kernel.is_some() && function.params.iter().any(|param| param.aggregate.is_some()) {
        return within("a struct as a kernel's argument");
    }
    if orders_global_writes(function) {
        return within("a barrier or fence that must order a write to global memory");
    }
    None
}

/// A write to global memory is complete only when it has been acknowledged, and LLVM has no instruction to wait for
/// that. It matters if a later access may meet the write, or another group may take a later write as a signal.
fn orders_global_writes(function: &Function) -> bool {
    let analyses = Analyses::new(function, function.kernel.is_some());
    let is_global = |&pointer: &Value| function.ty(pointer).space() == Some(AddressSpace::Global);
    let writes = |inst: Value| Effects::of(function, &function[inst]).writes.filter(is_global);
    analyses.cfg().order.iter().any(|&block| {
        function[block].insts.iter().enumerate().any(|(index, &inst)| {
            let (Op::Fence(_, scope, fenced) | Op::Barrier { visible: scope, fenced, .. }) =
                function[inst].op
            else {
                return false;
            };
            if !fenced.contains(Fenced::GLOBAL) {
                return false;
            }
            let (earlier, later) = function[block].insts.split_at(index);
            let before = reached(block, |block| analyses.cfg().predecessors(block).to_vec());
            let after = reached(block, |block| {
                function[block].terminator.edges().iter().map(|edge| edge.to).collect()
            });
            let later = || later.iter().copied().chain(function.insts_in(&after));
            let signals = scope > Scope::WorkGroup && later().any(|inst| writes(inst).is_some());
            let footprint = Footprint::of(function, analyses.roots(), later());
            earlier.iter().copied().chain(function.insts_in(&before)).filter_map(writes).any(
                |pointer| {
                    signals
                        || footprint.may_read(function, analyses.roots(), pointer)
                        || footprint.may_write(function, analyses.roots(), pointer)
                },
            )
        })
    })
}

/// The blocks that one step or more lead to.
fn reached(start: Block, step: impl Fn(Block) -> Vec<Block>) -> Vec<Block> {
    let (mut found, mut work) = (EntitySet::new(), step(start));
    while let Some(block) = work.pop() {
        if found.insert(block) {
            work.extend(step(block));
        }
    }
    found.iter().collect()
}

impl Backend for R600 {
    fn machine(&self) -> Machine {
        Machine { triple: "r600--", cpu: self.chip.name.into(), features: String::new() }
    }

    fn passes(&self) -> String {
        match self.avoids_vectors {
            true => "default<O2>,function(scalarizer<load-store>)".into(),
            false => "default<O2>".into(),
        }
    }

    fn address_space(&self, space: AddressSpace) -> u32 {
        super::address_space(space)
    }

    fn null(&self, space: AddressSpace) -> u64 {
        super::null(space)
    }

    fn sync_scope(&self, _: Scope) -> &'static str {
        ""
    }

    fn fuses(&self, _: Type) -> bool {
        false
    }

    /// This back end has no inline assembly.
    fn conceal(&self, body: &mut Body, value: Val) -> Val {
        let (ty, [place]) = (value.ty, body.temporaries(8));
        body.effect(format_args!("store volatile {value}, {place}"));
        body.inst(ty, format_args!("load volatile {ty}, {place}"))
    }

    fn declare(&self, _: &Module, function: &Function, header: &mut Header) {
        match function.kernel {
            Some(_) => header.convention = "amdgpu_kernel",
            // These chips have no calls.
            None => header.attributes = "alwaysinline nounwind ".into(),
        }
        header.attributes += "convergent";
        // This turns all of LLVM's vectorizers off.
        if self.avoids_vectors {
            header.attributes += " noimplicitfloat";
        }
    }

    fn lower(&self, body: &mut Body, node: &Node, _: &[Val]) -> Result<Option<Val>, Error> {
        Ok(Some(match node.op {
            Op::Query(asked) => query(body, asked)?,
            Op::Intrinsic(Intrinsic::Fma) if !self.chip.has_fma => {
                return Err(Error::Unsupported("fma".into()));
            }
            Op::Barrier { .. } => body.call("llvm.r600.group.barrier", Ty::VOID, &[]),
            // Local memory is in order by itself, and a fence that global memory needs was refused.
            Op::Fence(..) => Val::VOID,
            _ => return Ok(None),
        }))
    }
}

fn query(body: &mut Body, asked: Query) -> Result<Val, Error> {
    let read = |body: &mut Body, name, axis| {
        body.call(&format!("llvm.r600.read.{name}.{}", axis_name(axis)), Ty::I32, &[])
    };
    // After the kernel's own arguments come the number of dimensions and the three offsets.
    let hidden = |body: &mut Body, word: u8| {
        let words = body.call("llvm.r600.implicitarg.ptr", Ty::ptr(PARAMETERS), &[]);
        let pointer = body.index(words, Ty::I32.constant(word.into()), 4);
        body.load(Ty::I32, pointer, 4)
    };
    Ok(match asked {
        Query::LocalId(axis) => read(body, "tidig", axis),
        Query::GroupId(axis) => read(body, "tgid", axis),
        Query::LocalSize(axis) | Query::EnqueuedLocalSize(axis) => read(body, "local.size", axis),
        Query::GlobalSize(axis) => read(body, "global.size", axis),
        Query::NumGroups(axis) => read(body, "ngroups", axis),
        Query::WorkDim => hidden(body, 0),
        Query::GlobalOffset(axis) => hidden(body, 1 + axis),
        Query::GlobalId(axis) => {
            let [group, size, item] =
                ["tgid", "local.size", "tidig"].map(|name| read(body, name, axis));
            let (start, offset) = (body.binary("mul", group, size), hidden(body, 1 + axis));
            let id = body.binary("add", start, item);
            body.binary("add", id, offset)
        }

        _ => return Err(Error::Unsupported(format!("the query {asked:?}"))),
    })
}
