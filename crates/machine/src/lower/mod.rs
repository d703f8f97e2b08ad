//! Rewrites what a level has no instruction for in terms of what it has. The result is still plain IR.
//!
//! A rewrite may use operations that need rewriting themselves, so the pass runs until it finds none.

mod atomics;
mod bits;
mod calls;
mod control;
mod conversions;
mod division;
mod extensions;
mod half;
mod integers;
mod joining;
mod lanes;
mod masked;
mod memory;
mod support;
mod updates;

use std::sync::Arc;

use oxcl_analysis::ranges::{Range, Ranges};
use oxcl_ir::*;
use oxcl_passes::simplify::constant;
use oxcl_target::CpuLevel;
use rustc_hash::FxHashMap;

use crate::{Error, Options, lane_bits};

/// Gives the blocks that seldom run.
pub fn lower(function: &mut Function, options: &Options) -> Result<EntitySet<Block>, Error> {
    calls::pass_vectors_in_memory(function);
    oxcl_passes::wide_integers::split_into_pairs(function)
        .map_err(|op| Error::Unsupported(format!("{op:?} on a long long")))?;
    joining::join(function, options.level.vector_bytes());
    let mut pass = Lowering {
        level: options.level,
        gathers: options.gathers,
        ranges: Ranges::default(),
        cold: masked::fallbacks(function, options.level),
        finished: EntitySet::new(),
        used: EntitySet::new(),
        origins: SecondaryMap::new(),
        quotients: FxHashMap::default(),
        temporaries: FxHashMap::default(),
    };
    while pass.round(function) {}
    control::lower(function);
    oxcl_passes::dead::remove_dead(function);
    updates::delay(function);
    Ok(pass.cold)
}

struct Lowering {
    level: CpuLevel,
    gathers: bool,
    ranges: Ranges,
    cold: EntitySet<Block>,
    /// The instructions that a rewrite has made safe to select as they stand.
    finished: EntitySet<Value>,
    /// As the round began: the values that had a use, and the block of each.
    used: EntitySet<Value>,
    origins: SecondaryMap<Value, Option<Block>>,
    /// By block, signedness and operands, so that a remainder shares the division beside it.
    quotients: FxHashMap<(Option<Block>, bool, [Value; 2]), Value>,
    temporaries: FxHashMap<(usize, u64), Value>,
}

impl Lowering {
    fn round(&mut self, function: &mut Function) -> bool {
        self.used.clear();
        self.used.extend(function.uses());
        self.origins = function.defining_blocks();
        self.quotients.clear();
        let mut has_changed = false;
        function.rewrite(|out, inst| {
            let result = match constant::fold(out.function, &out.function[inst]) {
                Some(folded) => out.function.constant(out.ty(inst), folded),
                None if self.finished.contains(inst) || self.is_supported(out.function, inst) => {
                    self.ranges.record(out.function, inst);
                    return Rewrite::Keep;
                }
                None => {
                    has_changed = true;
                    self.expand(out, inst)
                }
            };
            Rewrite::Replace(result)
        });
        has_changed
    }

    /// The result of an instruction that has none is any value.
    fn expand(&mut self, out: &mut Builder, inst: Value) -> Value {
        let node = &out.function[inst].clone();
        let has_half = [node.ty, out.ty(node.args[0])].iter().any(|ty| ty.scalar == Scalar::F16);
        match node.op {
            Op::Binary(_) | Op::Compare(_) | Op::Intrinsic(_) if has_half => {
                half::compute(out, node)
            }
            Op::Binary(op) if op.is_division() => self.divide(out, inst, op),
            Op::Binary(op) => self.binary(out, node, op),
            Op::Compare(predicate) => integers::compare(out, node, predicate),
            Op::Intrinsic(intrinsic) => self.intrinsic(out, node, intrinsic),
            Op::Cast(cast) if extensions::is_needless(out.function, node) => {
                extensions::extend(out, node.args[0], node.ty, cast == Cast::SExt)
            }
            Op::Cast(cast) => self.convert(out, node, cast),
            Op::MemCopy { .. } | Op::MemSet { .. } => self.move_bytes(out, node),
            Op::Atomic(op, ordering, scope) => self.atomic(out, inst, (op, ordering, scope)),
            Op::MaskedLoad { .. } | Op::MaskedStore { .. } => self.masked_access(out, node),
            Op::Gather { .. } | Op::Scatter { .. } => self.indexed_access(out, node),
            _ => self.move_lanes(out, node),
        }
    }

    fn range(&self, out: &Builder, value: Value) -> Range {
        self.ranges.get(out.function, value)
    }

    fn finish(&mut self, inst: Value) -> Value {
        self.finished.insert(inst);
        inst
    }

    /// Builds a choice, and goes on after it with what the chosen side gave, unless that has no value.
    fn if_likely(
        &mut self,
        out: &mut Builder,
        condition: Value,
        mut build: impl FnMut(&mut Self, &mut Builder, bool) -> Value,
    ) -> Value {
        let [likely, unlikely, join] = [(); 3].map(|()| out.function.add_block());
        out.branch(condition, likely, unlikely);
        self.cold.insert(unlikely);
        let mut result = condition;
        for block in [likely, unlikely] {
            out.block = block;
            result = build(self, out, block == likely);
            out.jump(join, &[result][..usize::from(!out.ty(result).is_void())]);
        }
        out.block = join;
        if out.ty(result).is_void() { result } else { out.function.add_param(join, out.ty(result)) }
    }

    /// Memory on the stack, which the next rewrite may use again.
    fn temporary(&mut self, out: &mut Builder, index: usize, size: u64) -> Value {
        let extent = Extent { size, align: size.next_power_of_two().min(64) as u32 };
        *self.temporaries.entry((index, size)).or_insert_with(|| out.function.add_slot("", extent))
    }

    /// Stores each vector on the stack, where its lanes can be indexed.
    fn spill<const N: usize>(&mut self, out: &mut Builder, vectors: [Value; N]) -> [Value; N] {
        std::array::from_fn(|index| {
            let ty = out.ty(vectors[index]);
            let area = self.temporary(out, index, DataLayout::default().extent_of(ty).size);
            out.store(area, vectors[index], 1);
            area
        })
    }
}

fn integer_like(ty: Type) -> Type {
    Type::int(lane_bits(ty)).with_lanes(ty.lanes)
}

fn with_bits(ty: Type, bits: u32) -> Type {
    Type::int(bits).with_lanes(ty.lanes)
}

fn as_integer(out: &mut Builder, value: Value) -> Value {
    let ty = out.ty(value);
    let cast = if ty.space().is_some() { Cast::PtrToInt } else { Cast::Bitcast };
    out.cast(cast, value, integer_like(ty))
}

fn from_integer(out: &mut Builder, value: Value, ty: Type) -> Value {
    out.cast(if ty.space().is_some() { Cast::IntToPtr } else { Cast::Bitcast }, value, ty)
}

fn negate(out: &mut Builder, value: Value) -> Value {
    let zero = out.int(out.ty(value), 0);
    out.binary(BinaryOp::Sub, zero, value)
}

/// All ones in the lanes that are negative.
fn sign(out: &mut Builder, value: Value) -> Value {
    out.binary_imm(BinaryOp::AShr, value, i64::from(out.ty(value).bits()) - 1)
}

/// `base + index * scale`
fn index(out: &mut Builder, base: Value, index: Value, scale: u32) -> Value {
    let long = out.resize(index, with_bits(out.ty(index), 64), true);
    let bytes = match scale {
        1 => long,
        _ if scale.is_power_of_two() => out.binary_imm(BinaryOp::Shl, long, scale.ilog2().into()),
        _ => out.binary_imm(BinaryOp::Mul, long, scale.into()),
    };
    out.ptr_add(base, bytes)
}

/// The scalar in every lane, if it is known that there is one.
fn scalar_of(out: &mut Builder, value: Value) -> Option<Value> {
    match out.function[value].op {
        Op::Splat => Some(out.function[value].args[0]),
        Op::Const(Const::Bits(bits)) => Some(out.int(out.ty(value).element(), bits as i64)),
        _ => (!out.ty(value).is_vector()).then_some(value),
    }
}

/// Computes on the scalar of a splat, so that the result is known to be one too.
fn uniformly(
    out: &mut Builder,
    value: Value,
    compute: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let Some(scalar) = scalar_of(out, value) else { return compute(out, value) };
    let result = compute(out, scalar);
    out.splat(result, out.ty(value).lanes)
}

/// A lane-wise operation, once for each lane.
fn scalarize(out: &mut Builder, node: &Node) -> Value {
    let compute = |lane| {
        let args: Values = node.args.iter().map(|&arg| out.extract(arg, lane)).collect();
        out.flagged(node.op.clone(), node.ty.element(), &args, node.flags)
    };
    let lanes: Vec<_> = (0..node.ty.lanes).map(compute).collect();
    out.build(&lanes)
}

/// Calls a function of the C library, which the loader provides.
fn call(out: &mut Builder, name: &str, result: Type, args: &[Value]) -> Value {
    let (code, is_pure) = (NativeCode::Symbol(name.into()), !result.is_void());
    let outputs = is_pure.then_some(result).into_iter().collect();
    out.inst(
        Op::Native(Arc::new(Native { code, outputs, is_pure, is_convergent: false })),
        result,
        args,
    )
}
