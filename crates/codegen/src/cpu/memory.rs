//! Masked loads and stores, gathers and scatters.
//!
//! Where the level lacks the instruction, LLVM would test and branch for each lane, which is slow to compile and to
//! run. The code here has no branch, or one loop over the lanes that are on.

use oxcl_ir::{AtomicOp, Flags, Node, Ordering, Scope};
use oxcl_target::CpuLevel;

use super::Cpu;
use crate::{Body, Kind, Ty, Val, translate};

/// With every lane on, an access of at most this many lanes is written out rather than looped over.
const MOST_LANES_UNROLLED: u16 = 16;
/// The smallest that any of these machines has.
const PAGE: u64 = 4096;

/// `base + indices * scale`.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub base: Val,
    pub indices: Val,
    pub scale: u32,
}

impl Cpu {
    fn has_masked_moves(&self, ty: Ty) -> bool {
        let sizes = match self.level {
            CpuLevel::Avx512 => 1..=8,
            CpuLevel::Avx2 => 4..=8,
            CpuLevel::Sse4 | CpuLevel::Neon => return false,
        };
        ty.is_vector() && sizes.contains(&lane_bytes(ty))
    }

    fn has_gather(&self, ty: Ty) -> bool {
        self.gathers
            && matches!(self.level, CpuLevel::Avx2 | CpuLevel::Avx512)
            && ty.lanes >= 4
            && lane_bytes(ty) <= 8
    }

    pub(super) fn masked_load(
        &self,
        body: &mut Body,
        ty: Ty,
        pointer: Val,
        mask: Val,
        align: u32,
    ) -> Val {
        if self.has_masked_moves(ty) {
            return translate::masked_load(body, ty, pointer, mask, align);
        }
        let is_safe = stays_in_page(body, ty, pointer, mask);
        let some = |body: &mut Body| {
            let [area] = spill(body, [ty.constant(0)]);
            copy_lanes(body, ty, area, pointer, mask);
            body.load(ty, area, 1)
        };
        body.if_likely(is_safe, ty, |body| body.load(ty, pointer, align), some)
    }

    pub(super) fn masked_store(
        &self,
        body: &mut Body,
        pointer: Val,
        value: Val,
        mask: Val,
        align: u32,
    ) -> Val {
        if self.has_masked_moves(value.ty) {
            let (value, mask) = match self.level {
                CpuLevel::Avx512 => avoid_one_lane_truncation(body, value, mask),
                _ => (value, mask),
            };
            return translate::masked_store(body, pointer, value, mask, align);
        }
        let all = all_on(body, mask);
        let some = |body: &mut Body| store_by_lane(body, pointer, value, mask);
        body.if_likely(all, Ty::VOID, |body| body.store(pointer, value, align), some)
    }

    /// Without mask registers a masked store is slow. In memory that no other thread touches, the lanes
    /// that are off can be read and written back instead.
    pub(super) fn own_masked_store(
        &self,
        body: &mut Body,
        pointer: Val,
        value: Val,
        mask: Val,
        align: u32,
    ) -> Val {
        if self.level == CpuLevel::Avx512 {
            return self.masked_store(body, pointer, value, mask, align);
        }
        let is_safe = stays_in_page(body, value.ty, pointer, mask);
        let blend = |body: &mut Body| {
            // Volatile, or LLVM would make a masked store of the three.
            let old = translate::load(body, value.ty, pointer, align, Flags::VOLATILE);
            let blended = body.select(mask, value, old);
            body.store(pointer, blended, align)
        };
        body.if_likely(is_safe, Ty::VOID, blend, |body| store_by_lane(body, pointer, value, mask))
    }

    pub(super) fn gather(&self, body: &mut Body, ty: Ty, from: Addresses, mask: Val) -> Val {
        let Addresses { base, indices, scale } = from;
        if self.has_gather(ty) {
            if lane_bytes(ty) < 4 {
                return gather_within_words(body, ty, from, mask);
            }
            let pointers = body.index(base, indices, scale);
            return translate::gather(body, ty, pointers, mask);
        }
        if mask.as_bits() == Some(1) {
            return body.map_lanes(&[indices], |body, index| {
                let pointer = body.index(base, index[0], scale);
                body.load(ty.element(), pointer, 1)
            });
        }
        // Lanes that are off read from the stack.
        let [harmless] = body.temporaries(lane_bytes(ty).into());
        let (pointers, harmless) =
            (body.index(base, indices, scale), body.splat(harmless, ty.lanes));
        let pointers = body.select(mask, pointers, harmless);
        body.map_lanes(&[pointers], |body, pointer| body.load(ty.element(), pointer[0], 1))
    }

    pub(super) fn scatter(&self, body: &mut Body, to: Addresses, value: Val, mask: Val) -> Val {
        let (Addresses { base, indices, scale }, ty) = (to, value.ty);
        if self.level == CpuLevel::Avx512 && ty.lanes >= 8 && matches!(lane_bytes(ty), 4 | 8) {
            let pointers = body.index(base, indices, scale);
            return translate::scatter(body, pointers, value, mask);
        }
        let store = |body: &mut Body, lane: &[Val]| {
            let pointer = body.index(base, lane[0], scale);
            body.store(pointer, lane[1], 1)
        };
        if mask.as_bits() == Some(1) && ty.lanes <= MOST_LANES_UNROLLED {
            return body.map_lanes(&[indices, value], store);
        }
        let [index_area, value_area] = spill(body, [indices, value]);
        for_each_lane(body, mask, |body, lane| {
            let scalars = [(index_area, indices.ty), (value_area, ty)].map(|(area, ty)| {
                let pointer = body.index(area, lane, lane_bytes(ty));
                body.load(ty.element(), pointer, 1)
            });
            store(body, &scalars);
        });
        Val::VOID
    }
}

/// LLVM folds a truncation into a masked store. If it then finds that one lane is on, it stores that lane at its old
/// width, over its neighbours. So words are stored as floats, and it cannot see the mask of anything shorter.
fn avoid_one_lane_truncation(body: &mut Body, value: Val, mask: Val) -> (Val, Val) {
    match value.ty.kind {
        Kind::Int(32) => (body.cast("bitcast", value, value.ty.with_kind(Kind::Float)), mask),
        Kind::Int(8 | 16) if mask.ty.lanes >= 8 && mask.ty.lanes.is_power_of_two() => {
            (value, body.through_register(mask, 'k'))
        }
        Kind::Int(8 | 16) => {
            let bits = mask_bits(body, mask);
            let word = body.resize(bits, 64, false);
            let word = body.through_register(word, 'r');
            let bits = body.resize(word, mask.ty.lanes.into(), false);
            (value, body.cast("bitcast", bits, mask.ty))
        }
        _ => (value, mask),
    }
}

/// A relaxed atomic that seldom changes anything, such as a minimum. When it would not, its load alone is a
/// valid outcome, and leaves the cache line shared.
pub fn update_if_changed(
    body: &mut Body,
    node: &Node,
    op: AtomicOp,
    scope: Scope,
    [pointer, operand]: [Val; 2],
) -> Option<Val> {
    let combine: fn(&mut Body, Val, Val) -> Val = match op {
        AtomicOp::SMin => |body, a, b| body.call("llvm.smin", a.ty, &[a, b]),
        AtomicOp::SMax => |body, a, b| body.call("llvm.smax", a.ty, &[a, b]),
        AtomicOp::UMin => |body, a, b| body.call("llvm.umin", a.ty, &[a, b]),
        AtomicOp::UMax => |body, a, b| body.call("llvm.umax", a.ty, &[a, b]),
        AtomicOp::Or => |body, a, b| body.binary("or", a, b),
        AtomicOp::And => |body, a, b| body.binary("and", a, b),
        _ => return None,
    };
    let old = translate::atomic(body, node, (AtomicOp::Load, Ordering::Relaxed, scope), &[pointer]);
    let new = combine(body, old, operand);
    let is_same = body.compare("icmp eq", old, new);
    let update = |body: &mut Body| {
        translate::atomic(body, node, (op, Ordering::Relaxed, scope), &[pointer, operand])
    };
    Some(body.if_likely(is_same, old.ty, |_| old, update))
}

/// Gathers bytes or shorts with the instruction for words. Each word is placed so that it touches no page that
/// its element does not.
fn gather_within_words(body: &mut Body, ty: Ty, from: Addresses, mask: Val) -> Val {
    let Addresses { mut base, mut indices, mut scale } = from;
    let words = ty.with_kind(Kind::Int(32));
    let low_address = body.cast("ptrtoint", base, Ty::I32);
    let bytes_before = if scale.is_multiple_of(4) {
        // Every element has the same place in its aligned word.
        let misalignment = body.binary_imm("and", low_address, 3);
        let before = body.call(
            "llvm.umin",
            Ty::I32,
            &[misalignment, Ty::I32.constant((4 - lane_bytes(ty)).into())],
        );
        let back = body.binary("sub", Ty::I32.constant(0), before);
        base = body.index(base, back, 1);
        body.splat(before, ty.lanes)
    } else {
        if scale > 2 || scale == 0 {
            let long = body.resize(indices, 64, true);
            (indices, scale) = (body.binary_imm("mul", long, scale.into()), 1);
        }
        let (low_indices, bases) =
            (body.resize(indices, 32, true), body.splat(low_address, ty.lanes));
        let offsets = body.binary_imm("mul", low_indices, scale.into());
        let addresses = body.binary("add", offsets, bases);
        let before = if lane_bytes(ty) == 1 {
            // The aligned word. Indices cannot step by less than the scale, so the base does.
            let odd = body.binary_imm("and", low_address, (scale - 1).into());
            let back = body.binary("sub", Ty::I32.constant(0), odd);
            base = body.index(base, back, 1);
            body.binary_imm("and", addresses, 3)
        } else {
            // A packed short may straddle two words. In the upper half of an aligned eight bytes its word ends
            // with it, and in the lower half there is room after it.
            let halves = body.binary_imm("lshr", addresses, 1);
            body.binary_imm("and", halves, 2)
        };
        let steps = body.binary_imm("lshr", before, scale.ilog2().into());
        let steps = body.resize(steps, indices.ty.bits(), false);
        indices = body.binary("sub", indices, steps);
        before
    };
    let pointers = body.index(base, indices, scale);
    let gathered = translate::gather(body, words, pointers, mask);
    let shift = body.binary_imm("shl", bytes_before, 3);
    let shifted = body.binary("lshr", gathered, shift);
    let narrow = body.resize(shifted, ty.bits(), false);
    body.cast("bitcast", narrow, ty)
}

fn lane_bytes(ty: Ty) -> u32 {
    if let Kind::Ptr(_) = ty.kind { 8 } else { ty.bits() / 8 }
}

fn mask_bits(body: &mut Body, mask: Val) -> Val {
    body.cast("bitcast", mask, Ty::int(mask.ty.lanes.into()))
}

/// Whether a vector lies wholly in a page that one of its lanes which are on lies in.
fn stays_in_page(body: &mut Body, ty: Ty, pointer: Val, mask: Val) -> Val {
    let address = body.cast("ptrtoint", pointer, Ty::I64);
    let in_page = body.binary_imm("and", address, PAGE - 1);
    let fits = body.compare_imm(
        "icmp ule",
        in_page,
        PAGE - u64::from(lane_bytes(ty) * u32::from(ty.lanes)),
    );
    let bits = mask_bits(body, mask);
    let any = body.compare_imm("icmp ne", bits, 0);
    body.binary("and", fits, any)
}

fn all_on(body: &mut Body, mask: Val) -> Val {
    let bits = mask_bits(body, mask);
    body.compare_imm("icmp eq", bits, u64::MAX)
}

/// Stores each vector on the stack, where its lanes can be indexed.
pub fn spill<const N: usize>(body: &mut Body, vectors: [Val; N]) -> [Val; N] {
    let sizes = vectors.iter().map(|vector| lane_bytes(vector.ty) * u32::from(vector.ty.lanes));
    let areas: [Val; N] = body.temporaries(sizes.fold(0, u32::max).into());
    for (area, vector) in areas.into_iter().zip(vectors) {
        body.store(area, vector, Body::TEMPORARY_ALIGN);
    }
    areas
}

fn store_by_lane(body: &mut Body, pointer: Val, value: Val, mask: Val) -> Val {
    let [area] = spill(body, [value]);
    copy_lanes(body, value.ty, pointer, area, mask)
}

fn copy_lanes(body: &mut Body, ty: Ty, target: Val, source: Val, mask: Val) -> Val {
    for_each_lane(body, mask, |body, lane| {
        let [target, source] =
            [target, source].map(|start| body.index(start, lane, lane_bytes(ty)));
        let bits = body.load(Ty::int(8 * lane_bytes(ty)), source, 1);
        body.store(target, bits, 1);
    });
    Val::VOID
}

/// A loop over the indices of the lanes that are on, from the lowest.
pub fn for_each_lane(body: &mut Body, mask: Val, visit: impl FnOnce(&mut Body, Val)) {
    let bits = mask_bits(body, mask);
    let bits = body.resize(bits, 64, false);
    let [step, done] = [(); 2].map(|()| body.label());
    let left = body.param(step, Ty::I64);
    let repeat_while_any = |body: &mut Body, bits: Val| {
        let any = body.compare_imm("icmp ne", bits, 0);
        body.pass(step, &[bits]);
        body.effect(format_args!("br {any}, label {step}, label {done}"));
    };
    repeat_while_any(body, bits);
    body.start(step);
    let lane = body.call("llvm.cttz", Ty::I64, &[left, Ty::I1.constant(1)]);
    visit(body, lane);
    let below = body.binary_imm("sub", left, 1);
    let rest = body.binary("and", left, below);
    repeat_while_any(body, rest);
    body.start(done);
}
