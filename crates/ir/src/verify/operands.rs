//! The types that each operation takes and gives.

use super::is_alignment;
use crate::*;

/// Whether `op` can give `result` from `operands`, none of which is void.
pub fn fit(module: &Module, op: &Op, result: Type, operands: &[Type]) -> bool {
    let layout = module.layout;
    let all_like_result = || operands.iter().all(|&ty| ty == result);
    let gives_nothing = result.is_void();
    match (op, operands) {
        (&Op::Binary(op), [_, _]) => all_like_result() && combines(op, result),
        (&Op::Compare(predicate), &[a, b]) => {
            a == b && result == mask_for(a) && compares(predicate, a)
        }
        (Op::Select, &[condition, a, b]) => {
            (condition == Type::BOOL || condition == mask_for(result)) && a == result && b == result
        }
        (&Op::Cast(cast), &[from]) => converts(layout, cast, from, result),
        (&Op::Intrinsic(intrinsic), _) => {
            let takes = match intrinsic {
                Intrinsic::ByteSwap => result.is_int() && result.bits() > 8,
                _ if intrinsic.is_float() => result.is_float(),
                _ => result.is_int(),
            };
            takes && operands.len() == intrinsic.arity() && all_like_result()
        }
        (Op::PtrAdd, &[pointer, bytes]) => {
            pointer.space().is_some_and(|space| bytes.element() == layout.pointer_int(space))
                && result == pointer.with_lanes(pointer.lanes.max(bytes.lanes))
                && [pointer, bytes].iter().all(|ty| ty.lanes == 1 || ty.lanes == result.lanes)
        }

        (Op::Splat, &[scalar]) => is_lane_of(scalar, result),
        (Op::Build, _) => {
            operands.len() == result.lanes.into()
                && operands.iter().all(|&ty| is_lane_of(ty, result))
        }
        (Op::Extract, &[vector, index]) => is_lane_of(result, vector) && is_scalar_int(index),
        (Op::Insert, &[vector, scalar, index]) => {
            vector == result && is_lane_of(scalar, vector) && is_scalar_int(index)
        }
        (Op::Shuffle(lanes), &[a, b]) => {
            let picks =
                lanes.len() == result.lanes.into() && lanes.iter().all(|&lane| lane / 2 < a.lanes);
            picks && a == b && a.is_vector() && is_lane_of(a.element(), result)
        }
        (&Op::Reduce(op), &[vector]) => {
            is_lane_of(result, vector) && !op.is_float() && reduces(op, result)
        }
        (Op::InSpace(_), &[pointer]) => {
            pointer == Type::ptr(crate::AddressSpace::Generic) && result == Type::BOOL
        }
        (Op::MaskToBits, &[mask]) => mask.is_bool() && mask.lanes <= 64 && result == Type::I64,

        (&Op::Load { align }, &[pointer]) => is_alignment(align) && moves(pointer, result),
        (&Op::Store { align }, &[pointer, value]) => {
            is_alignment(align) && moves(pointer, value) && gives_nothing
        }
        (&Op::MaskedLoad { align }, &[pointer, mask]) => {
            is_alignment(align) && moves(pointer, result) && mask == mask_for(result)
        }
        (&Op::MaskedStore { align }, &[pointer, value, mask]) => {
            is_alignment(align) && moves(pointer, value) && mask == mask_for(value) && gives_nothing
        }
        (Op::Permute, &[low, high, indices]) => {
            let are_words =
                [low, indices].iter().all(|ty| ty.is_vector() && ty.element() == Type::I32);
            are_words && low.lanes.is_power_of_two() && high == low && result == indices
        }
        (Op::Yield, []) => result.is_void(),
        (Op::Prefetch, &[pointer]) => {
            pointer.space().is_some() && !pointer.is_vector() && gives_nothing
        }
        (Op::Gather { .. }, &[base, indices, mask]) => {
            moves(base, result) && picks_lanes(indices, mask, result)
        }
        (Op::Scatter { .. }, &[base, indices, value, mask]) => {
            moves(base, value) && picks_lanes(indices, mask, value) && gives_nothing
        }
        (&Op::MemCopy { align }, &[target, source, bytes]) => {
            is_alignment(align)
                && is_pointer(target)
                && is_pointer(source)
                && is_scalar_int(bytes)
                && gives_nothing
        }
        (&Op::MemSet { align }, &[target, byte, bytes]) => {
            is_alignment(align)
                && is_pointer(target)
                && byte == Type::I8
                && is_scalar_int(bytes)
                && gives_nothing
        }
        (&Op::Atomic(op, ..), &[pointer, ref values @ ..]) => {
            is_pointer(pointer) && atomic(op, result, values)
        }
        (Op::Fence(..) | Op::Barrier { .. }, []) => gives_nothing,

        (&Op::Query(query), []) => answer(layout, query) == Some(result),
        (Op::SubGroup(SubGroupOp::Ballot), &[Type::BOOL] | &[Type::BOOL, Type::I32]) => {
            result == Type::I64
        }
        (
            Op::SubGroup(SubGroupOp::Shuffle),
            &[value, Type::I32] | &[value, Type::I32, Type::I32],
        ) => value == result && !result.is_vector(),
        (&Op::SubGroup(SubGroupOp::Reduce(op)), &[value] | &[value, Type::I32]) => {
            value == result && !result.is_vector() && reduces(op, result)
        }
        (&Op::Call(callee), _) => {
            let callee = &module.functions[callee];
            let named = operands.iter().copied().take(if callee.is_variadic {
                callee.params.len()
            } else {
                usize::MAX
            });
            named.eq(callee.params.iter().map(|param| param.ty)) && result == callee.result
        }
        (Op::CallIndirect, &[callee, ..]) => callee == Type::ptr(AddressSpace::Private),
        (Op::Builtin(signature), _) => {
            let returned =
                (signature.result == oxcl_ops::Type::NdRange).then_some(signature.result);
            let params =
                returned.iter().chain(&signature.params).flat_map(|&param| Type::carrying(param));
            let gives = Type::carrying(signature.result).find(|_| returned.is_none());
            params.eq(operands.iter().copied()) && result == gives.unwrap_or(Type::VOID)
        }
        (Op::Native(native), _) => {
            result == if let [only] = native.outputs[..] { only } else { Type::VOID }
        }
        _ => false,
    }
}

fn mask_for(ty: Type) -> Type {
    ty.with_scalar(Scalar::Bool)
}

fn is_lane_of(scalar: Type, vector: Type) -> bool {
    vector.is_vector() && scalar == vector.element()
}

fn is_scalar_int(ty: Type) -> bool {
    ty.is_int() && !ty.is_vector()
}

fn is_pointer(ty: Type) -> bool {
    ty.space().is_some() && !ty.is_vector()
}

/// Whether a `value` can be loaded or stored through `pointer`.
fn moves(pointer: Type, value: Type) -> bool {
    is_pointer(pointer) && !value.is_void() && !value.is_bool()
}

fn picks_lanes(indices: Type, mask: Type, value: Type) -> bool {
    matches!(indices.scalar, Scalar::I32 | Scalar::I64)
        && indices.lanes == value.lanes
        && mask == mask_for(value)
}

fn combines(op: BinaryOp, ty: Type) -> bool {
    match op {
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => ty.is_int() || ty.is_bool(),
        _ if op.is_float() => ty.is_float(),
        _ => ty.is_int(),
    }
}

fn reduces(op: BinaryOp, ty: Type) -> bool {
    op.commutes() && combines(op, ty)
}

fn compares(predicate: Predicate, ty: Type) -> bool {
    match predicate {
        Predicate::Eq | Predicate::Ne => !ty.is_float(),
        _ if predicate.is_float() => ty.is_float(),
        _ => ty.is_int() || ty.space().is_some(),
    }
}

fn converts(layout: DataLayout, cast: Cast, from: Type, to: Type) -> bool {
    let is_address_of = |int: Type, pointer: Type| {
        pointer.space().map(|space| layout.pointer_int(space)) == Some(int.element())
    };
    let has_plain_bits =
        |ty: Type| ty.is_int() || ty.is_float() || matches!(ty.scalar, Scalar::Opaque(_));
    let lanes_convert = match cast {
        Cast::Bitcast => {
            return has_plain_bits(from)
                && has_plain_bits(to)
                && layout.size_of(from) == layout.size_of(to);
        }
        Cast::Trunc => from.is_int() && to.is_int() && to.bits() < from.bits(),
        Cast::ZExt | Cast::SExt => {
            (from.is_int() || from.is_bool()) && to.is_int() && to.bits() > from.bits()
        }
        Cast::FpTrunc => from.is_float() && to.is_float() && to.bits() < from.bits(),
        Cast::FpExt => from.is_float() && to.is_float() && to.bits() > from.bits(),
        Cast::FpToSi | Cast::FpToUi | Cast::FpToSiSat | Cast::FpToUiSat => {
            from.is_float() && to.is_int()
        }
        Cast::SiToFp | Cast::UiToFp => from.is_int() && to.is_float(),
        Cast::PtrToInt => is_address_of(to, from),
        Cast::IntToPtr => is_address_of(from, to),
        Cast::Space => from.space().is_some() && to.space().is_some(),
    };
    lanes_convert && from.lanes == to.lanes
}

fn atomic(op: AtomicOp, result: Type, values: &[Type]) -> bool {
    let (ty, shaped) = match (op, values) {
        (AtomicOp::Load, _) => (result, values.is_empty()),
        (AtomicOp::Store, &[value]) => (value, result.is_void()),
        (AtomicOp::CompareExchange, _) => (result, values == [result; 2]),
        _ => (result, op != AtomicOp::Store && values == [result]),
    };
    let takes = match op {
        AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange => !ty.is_void() && !ty.is_bool(),
        AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax => ty.is_float(),
        _ => ty.is_int(),
    };
    shaped && takes && !ty.is_vector() && ty.bits() <= 64
}

fn answer(layout: DataLayout, query: Query) -> Option<Type> {
    use Query::*;
    match query {
        WorkDim | MaxSubGroupSize | SubGroupId | SubGroupLocalId => Some(Type::I32),
        Clock => Some(Type::I64),
        PrintfBuffer | Globals | DeviceQueue => Some(Type::ptr(AddressSpace::Global)),
        _ => query.dimension().filter(|&dimension| dimension < 3).map(|_| layout.size_type()),
    }
}

impl Type {
    /// The operands that carry an argument of a builtin. An `ndrange_t` goes by pointer, and a block as its
    /// function, its literal, and the literal's size and alignment.
    pub fn carrying(ty: oxcl_ops::Type) -> impl Iterator<Item = Self> {
        use oxcl_ops::{Element, Type::*};
        let private = Self::ptr(AddressSpace::Private);
        let first = match ty {
            Void => Self::VOID,
            Number(element, lanes) => {
                let lane = match element {
                    Element::Bool => Self::BOOL,
                    Element::Half => Self::F16,
                    Element::Float => Self::F32,
                    Element::Double => Self::F64,
                    _ => Self::int(element.bits()),
                };
                lane.with_lanes(lanes.into())
            }
            Pointer(pointer) => Self::ptr(pointer.space),
            Opaque(opaque) => Self::opaque(opaque),
            NdRange | Block => private,
        };
        [first, Self::ptr(AddressSpace::Generic), Self::I32, Self::I32]
            .into_iter()
            .take(if ty == Block { 4 } else { 1 })
    }
}
