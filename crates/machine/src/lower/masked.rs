//! Masked loads and stores, gathers and scatters. The code has no branch, or one loop over the lanes that are on.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::ranges::Range;
use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;
use oxcl_target::CpuLevel;

use super::support::{is_at_known_places, is_scale};
use super::{Lowering, from_integer, index, integer_like, negate, with_bits};
use crate::lane_bits;

/// With every lane on, a scatter of at most this many lanes is written out rather than looped over.
const MOST_LANES_UNROLLED: u16 = 16;
/// The smallest that any of these machines has.
const PAGE: i64 = 4096;

/// The blocks that gather or scatter where their twin accesses whole vectors, as it does if the addresses turn out
/// regular. Without the instructions, each lane's index would take a register from the loop around them.
pub(super) fn fallbacks(function: &Function, level: CpuLevel) -> EntitySet<Block> {
    let nodes = |block: Block| function[block].insts.iter().map(|&inst| &function[inst]);
    let is_indexed =
        |block| nodes(block).any(|it| matches!(it.op, Op::Gather { .. } | Op::Scatter { .. }));
    let is_whole = |node: &Node| {
        matches!(node.op, Op::MaskedLoad { .. } | Op::MaskedStore { .. })
            || accessed_type(function, node).is_some_and(Type::is_vector)
    };
    let next = |block: Block| function[block].terminator.edges().iter().map(|edge| edge.to);
    let mut found = EntitySet::new();
    for block in
        function.blocks.keys().filter(|_| !matches!(level, CpuLevel::Avx2 | CpuLevel::Avx512))
    {
        let [first, second] = function[block].terminator.edges() else { continue };
        for (side, twin) in [(first.to, second.to), (second.to, first.to)] {
            if next(side).eq(next(twin))
                && is_indexed(side)
                && !is_indexed(twin)
                && nodes(twin).any(is_whole)
            {
                found.insert(side);
            }
        }
    }
    found
}

impl Lowering {
    pub(super) fn masked_access(&mut self, out: &mut Builder, node: &Node) -> Value {
        let (pointer, mask) = (node.args[0], node.args[node.args.len() - 1]);
        let stored = (node.args.len() == 3).then(|| node.args[1]);
        let ty = stored.map_or(node.ty, |value| out.ty(value));
        let is_blended = stored.is_some() && node.flags.contains(Flags::UNSHARED);
        let is_whole = match out.function.as_bits(mask) {
            Some(0) => return out.zero(ty),
            Some(_) => None,
            None if !ty.is_vector() => Some(mask),
            None if stored.is_none() || is_blended => Some(stays_in_page(out, ty, pointer, mask)),
            None => Some(out.inst(Op::Reduce(And), Type::BOOL, &[mask])),
        };
        let build = |this: &mut Self, out: &mut Builder, is_whole: bool| match (stored, is_whole) {
            (None, true) => out.load(ty, pointer, 1),
            (None, false) => {
                let zero = out.zero(ty);
                let [area] = this.spill(out, [zero]);
                copy_lanes(out, ty, [area, pointer], mask);
                out.load(ty, area, 1)
            }
            // In memory that no other thread touches, the lanes that are off can be read and written back.
            (Some(value), true) if is_blended => {
                let old = out.load(ty, pointer, 1);
                let blended = out.select(mask, value, old);
                out.store(pointer, blended, 1)
            }
            (Some(value), true) => out.store(pointer, value, 1),
            (Some(value), false) => {
                let [area] = this.spill(out, [value]);
                copy_lanes(out, ty, [pointer, area], mask)
            }
        };
        match is_whole {
            Some(is_whole) => self.if_likely(out, is_whole, build),
            None => build(self, out, true),
        }
    }

    pub(super) fn indexed_access(&mut self, out: &mut Builder, node: &Node) -> Value {
        let (base, indices, mask) = (node.args[0], node.args[1], node.args[node.args.len() - 1]);
        match node.op {
            Op::Gather { scale }
                if !self.has_gather(node.ty) || is_at_known_places(out.function, node) =>
            {
                self.gather_by_lane(out, node.ty, (base, indices, scale), mask)
            }
            Op::Gather { scale } if lane_bits(node.ty) < 32 => {
                gather_within_words(out, node.ty, (base, indices, scale), mask)
            }
            Op::Scatter { scale } if !self.has_scatter(out.ty(node.args[2])) => {
                self.scatter_by_lane(out, (base, indices, scale), node.args[2], mask)
            }
            _ => self.rescale(out, node.clone()),
        }
    }

    /// Moves the part of the scale that an address cannot hold into the indices.
    fn rescale(&mut self, out: &mut Builder, mut node: Node) -> Value {
        if let Op::Gather { scale } | Op::Scatter { scale } = &mut node.op {
            let unit = 1 << scale.trailing_zeros().min(3);
            let (factor, range) = (i64::from(*scale / unit), self.range(out, node.args[1]));
            let [min, max] = [range.min, range.max].map(|bound| bound.saturating_mul(factor));
            let ty = out.ty(node.args[1]);
            let fitting =
                if (Range { min, max, low_zeros: 0 }).fits(ty) { ty } else { with_bits(ty, 64) };
            let indices = out.resize(node.args[1], fitting, true);
            (node.args[1], *scale) = (out.binary_imm(Mul, indices, factor), unit);
        }
        out.flagged(node.op, node.ty, &node.args, node.flags)
    }

    /// Reading a vector's lanes back from the stack is quicker than extracting them.
    fn lanes_of(&mut self, out: &mut Builder, vector: Value) -> Vec<Value> {
        let ty = out.ty(vector);
        if ty.lanes < 8 || out.function.as_const(vector).is_some() {
            return (0..ty.lanes).map(|lane| out.extract(vector, lane)).collect();
        }
        let [area] = self.spill(out, [vector]);
        let read = |lane: u16| {
            let bytes = i64::from(lane) * i64::from(lane_bits(ty) / 8);
            let pointer = out.offset(DataLayout::default(), area, bytes);
            out.load(ty.element(), pointer, 1)
        };
        (0..ty.lanes).map(read).collect()
    }

    fn gather_by_lane(&mut self, out: &mut Builder, ty: Type, from: Places, mask: Value) -> Value {
        let (base, indices, scale) = from;
        let pointers = if out.function.as_bits(mask) == Some(1) {
            let indices = self.lanes_of(out, indices);
            indices.into_iter().map(|lane| index(out, base, lane, scale)).collect()
        } else {
            // Lanes that are off read from the stack.
            let harmless = self.temporary(out, 0, 8);
            let harmless = out.cast(Cast::Space, harmless, out.ty(base));
            let (pointers, harmless) =
                (index(out, base, indices, scale), out.splat(harmless, ty.lanes));
            let pointers = out.select(mask, pointers, harmless);
            self.lanes_of(out, pointers)
        };
        let lanes: Vec<_> = pointers.into_iter().map(|at| out.load(ty.element(), at, 1)).collect();
        out.build(&lanes)
    }

    fn scatter_by_lane(
        &mut self,
        out: &mut Builder,
        to: Places,
        value: Value,
        mask: Value,
    ) -> Value {
        let ((base, indices, scale), ty) = (to, out.ty(value));
        if out.function.as_bits(mask) == Some(1) && ty.lanes <= MOST_LANES_UNROLLED {
            for (lane, at) in (0..).zip(self.lanes_of(out, indices)) {
                let (pointer, element) = (index(out, base, at, scale), out.extract(value, lane));
                out.store(pointer, element, 1);
            }
            return value;
        }
        let areas = self.spill(out, [indices, value]);
        let types = [out.ty(indices), ty].map(|ty| integer_like(ty).element());
        for_each_lane(out, mask, |out, lane| {
            let [at, element] = [0, 1].map(|side| {
                let pointer = index(out, areas[side], lane, types[side].bits() / 8);
                out.load(types[side], pointer, 1)
            });
            let pointer = index(out, base, at, scale);
            out.store(pointer, element, 1)
        })
    }
}

/// The base, the indices and their scale.
type Places = (Value, Value, u32);

/// Gathers bytes or shorts with the instruction for words. Each word is placed so that it touches no page that
/// its element does not.
fn gather_within_words(out: &mut Builder, ty: Type, from: Places, mask: Value) -> Value {
    let (mut base, mut indices, mut scale) = from;
    let (words, bytes) = (with_bits(ty, 32), i64::from(ty.bits() / 8));
    let address = out.cast(Cast::PtrToInt, base, Type::I64);
    let low_address = out.resize(address, Type::I32, false);
    let step_back = |out: &mut Builder, bytes: Value| {
        let back = negate(out, bytes);
        index(out, from.0, back, 1)
    };
    let bytes_before = if scale.is_multiple_of(4) {
        // Every element has the same place in its aligned word.
        let misalignment = out.binary_imm(And, low_address, 3);
        let before = out.binary_imm(UMin, misalignment, 4 - bytes);
        base = step_back(out, before);
        out.splat(before, ty.lanes)
    } else {
        if !is_scale(scale) {
            let long = out.resize(indices, with_bits(ty, 64), true);
            (indices, scale) = (out.binary_imm(Mul, long, scale.into()), 1);
        }
        let (low_indices, bases) =
            (out.resize(indices, words, true), out.splat(low_address, ty.lanes));
        let offsets = out.binary_imm(Shl, low_indices, scale.ilog2().into());
        let addresses = out.binary(Add, offsets, bases);
        let before = if bytes == 1 {
            // The aligned word. Indices cannot step by less than the scale, so the base does.
            let odd = out.binary_imm(And, low_address, (scale - 1).into());
            base = step_back(out, odd);
            out.binary_imm(And, addresses, 3)
        } else {
            // A packed short may straddle two words. In the upper half of an aligned eight bytes its word ends
            // with it, and in the lower half there is room after it.
            let halves = out.binary_imm(LShr, addresses, 1);
            out.binary_imm(And, halves, 2)
        };
        let steps = out.binary_imm(LShr, before, scale.ilog2().into());
        let steps = out.resize(steps, out.ty(indices), false);
        indices = out.binary(Sub, indices, steps);
        before
    };
    let gathered = out.inst(Op::Gather { scale }, words, &[base, indices, mask]);
    let shift = super::uniformly(out, bytes_before, |out, bytes| out.binary_imm(Shl, bytes, 3));
    let shifted = out.binary(LShr, gathered, shift);
    let narrow = out.resize(shifted, integer_like(ty), false);
    from_integer(out, narrow, ty)
}

/// Whether a vector lies wholly in a page that one of its lanes which are on lies in.
fn stays_in_page(out: &mut Builder, ty: Type, pointer: Value, mask: Value) -> Value {
    let address = out.cast(Cast::PtrToInt, pointer, Type::I64);
    let in_page = out.binary_imm(And, address, PAGE - 1);
    let fits =
        out.compare_imm(Predicate::ULe, in_page, PAGE - DataLayout::default().size_of(ty) as i64);
    let any = out.inst(Op::Reduce(Or), Type::BOOL, &[mask]);
    out.binary(And, fits, any)
}

fn copy_lanes(out: &mut Builder, ty: Type, [target, source]: [Value; 2], mask: Value) -> Value {
    let element = integer_like(ty).element();
    for_each_lane(out, mask, |out, lane| {
        let [target, source] =
            [target, source].map(|start| index(out, start, lane, element.bits() / 8));
        let bits = out.load(element, source, 1);
        out.store(target, bits, 1)
    })
}

/// A loop over the numbers of the lanes that are on, from the lowest. Gives the store that `visit` gives.
pub fn for_each_lane(
    out: &mut Builder,
    mask: Value,
    visit: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let bits = out.inst(Op::MaskToBits, Type::I64, &[mask]);
    let [step, done] = [(); 2].map(|()| out.function.add_block());
    let left = out.function.add_param(step, Type::I64);
    let repeat_while_any = |out: &mut Builder, bits: Value| {
        let any = out.compare_imm(Predicate::Ne, bits, 0);
        out.branch(any, Edge::new(step, &[bits]), done);
    };
    repeat_while_any(out, bits);
    out.block = step;
    let lane = out.intrinsic(Intrinsic::Ctz, &[left]);
    let store = visit(out, lane);
    let below = out.binary_imm(Add, left, -1);
    let rest = out.binary(And, left, below);
    repeat_while_any(out, rest);
    out.block = done;
    store
}
