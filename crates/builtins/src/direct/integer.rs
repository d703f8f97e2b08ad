//! The integer functions and the extended bit operations.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::Intrinsic::*;
use oxcl_ir::*;

use crate::call::{Call, Lowered};

/// The operations that depend on the sign.
#[derive(Clone, Copy)]
pub(super) struct Signedness {
    is_signed: bool,
    pub min: BinaryOp,
    pub max: BinaryOp,
    shift_right: BinaryOp,
    mul_high: Intrinsic,
    add_sat: Intrinsic,
    sub_sat: Intrinsic,
}

impl Signedness {
    pub fn new(is_signed: bool) -> Self {
        if is_signed {
            Self {
                is_signed,
                min: SMin,
                max: SMax,
                shift_right: AShr,
                mul_high: SMulHigh,
                add_sat: SAddSat,
                sub_sat: SSubSat,
            }
        } else {
            Self {
                is_signed,
                min: UMin,
                max: UMax,
                shift_right: LShr,
                mul_high: UMulHigh,
                add_sat: UAddSat,
                sub_sat: USubSat,
            }
        }
    }
}

/// The least and the greatest integer of `bits` bits.
pub(super) fn range(bits: u32, is_signed: bool) -> (i128, i128) {
    let count = 1 << bits;
    if is_signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    let sign = Signedness::new(call.element().filter(|element| !element.is_float())?.is_signed());
    let args = call.args;
    Some(match (call.name(), args) {
        ("abs", &[x]) if !sign.is_signed => x,
        ("abs", _) => call.intrinsic(Abs, args),
        ("clz", _) => call.intrinsic(Clz, args),
        ("ctz", _) => call.intrinsic(Ctz, args),
        ("popcount", _) => call.intrinsic(Popcount, args),
        ("bit_reverse", _) => call.intrinsic(BitReverse, args),
        ("add_sat", _) => call.intrinsic(sign.add_sat, args),
        ("sub_sat", _) => call.intrinsic(sign.sub_sat, args),
        ("mul_hi", _) => call.intrinsic(sign.mul_high, args),
        ("rotate", &[x, count]) => call.intrinsic(FunnelLeft, &[x, x, count]),
        ("mul24", &[x, y]) => call.binary(Mul, x, y),
        ("min", _) => call.splatted().map(|[x, y]| call.binary(sign.min, x, y))?,
        ("max", _) => call.splatted().map(|[x, y]| call.binary(sign.max, x, y))?,
        ("clamp", _) => {
            let [x, low, high] = call.splatted()?;
            let raised = call.binary(sign.max, x, low);
            call.binary(sign.min, raised, high)
        }
        ("abs_diff", &[x, y]) => {
            let [low, high] = [sign.min, sign.max].map(|op| call.binary(op, x, y));
            call.binary(Sub, high, low)
        }
        ("hadd", &[x, y]) => average(call, sign, [x, y], And, Add),
        ("rhadd", &[x, y]) => average(call, sign, [x, y], Or, Sub),
        ("mad24", &[x, y, z]) => {
            let product = call.binary(Mul, x, y);
            call.binary(Add, product, z)
        }
        ("mad_hi", &[x, y, z]) => {
            let product = call.intrinsic(sign.mul_high, &[x, y]);
            call.binary(Add, product, z)
        }
        ("mad_sat", &[x, y, z]) => mad_sat(call, sign, [x, y, z]),
        ("upsample", &[high, low]) => {
            let ty = call.result_type();
            let [high, low] = [high, low].map(|half| call.cast(Cast::ZExt, half, ty));
            let high = call.binary_imm(Shl, high, (ty.bits() / 2).into());
            call.binary(Or, high, low)
        }
        ("bitfield_insert", &[base, insert, offset, count]) => {
            let field = Field::new(call, offset, count);
            let [mask, insert] =
                [field.mask, insert].map(|bits| call.binary(Shl, bits, field.offset));
            bit_select(call, base, insert, mask)
        }
        ("bitfield_extract_unsigned", &[base, offset, count]) => {
            Field::new(call, offset, count).extract(call, base)
        }
        ("bitfield_extract_signed", &[base, offset, count]) => {
            let field = Field::new(call, offset, count);
            let bits = field.extract(call, base);
            let below_sign = call.binary_imm(LShr, field.mask, 1);
            let sign_bit = call.binary(Xor, field.mask, below_sign);
            let flipped = call.binary(Xor, bits, sign_bit);
            call.binary(Sub, flipped, sign_bit)
        }
        _ => return None,
    })
}

/// The bits of `set` where `mask` has ones, and of `clear` elsewhere.
pub(super) fn bit_select(call: &mut Call, clear: Value, set: Value, mask: Value) -> Value {
    let differences = call.binary(Xor, clear, set);
    let changes = call.binary(And, differences, mask);
    call.binary(Xor, clear, changes)
}

/// `x + y` is `2 (x & y) + (x ^ y)` and also `2 (x | y) - (x ^ y)`, which halve without overflow.
fn average(
    call: &mut Call,
    sign: Signedness,
    [x, y]: [Value; 2],
    shared: BinaryOp,
    combine: BinaryOp,
) -> Value {
    let [shared, different] = [shared, Xor].map(|op| call.binary(op, x, y));
    let half = call.binary_imm(sign.shift_right, different, 1);
    call.binary(combine, shared, half)
}

/// Adds `z` to the double-width product, and saturates unless the upper half merely extends the lower.
fn mad_sat(call: &mut Call, sign: Signedness, [x, y, z]: [Value; 3]) -> Value {
    let ty = call.ty(x);
    let extension = |call: &mut Call, value| {
        if sign.is_signed {
            call.binary_imm(AShr, value, (ty.bits() - 1).into())
        } else {
            call.zero(ty)
        }
    };
    let product = call.binary(Mul, x, y);
    let low = call.binary(Add, product, z);
    let wrapped = call.compare(Predicate::ULt, low, product);
    let addends = [call.cast(Cast::ZExt, wrapped, ty), extension(call, z)];
    let product_high = call.intrinsic(sign.mul_high, &[x, y]);
    let high = addends.into_iter().fold(product_high, |sum, addend| call.binary(Add, sum, addend));
    let [expected, negative] = [low, high].map(|half| extension(call, half));
    let fits = call.compare(Predicate::Eq, high, expected);
    let limit = call.binary_imm(Xor, negative, range(ty.bits(), sign.is_signed).1 as i64);
    call.select(fits, low, limit)
}

/// A run of bits, in the type of the call's result.
struct Field {
    offset: Value,
    /// As many low ones as the field has bits.
    mask: Value,
}

impl Field {
    fn new(call: &mut Call, offset: Value, count: Value) -> Self {
        let ty = call.result_type();
        let last_bit = i64::from(ty.bits() - 1);
        let [offset, count] = [offset, count].map(|number| {
            let number = call.resize(number, ty.element(), false);
            call.splat(number, ty.lanes)
        });
        // An empty field may start past the last bit, and a full one would shift by the width.
        let [offset, short_count] =
            [offset, count].map(|number| call.binary_imm(And, number, last_bit));
        let ones = call.int(ty, -1);
        let above = call.binary(Shl, ones, short_count);
        let below = call.not(above);
        let is_full = call.compare_imm(Predicate::UGt, count, last_bit);
        Self { offset, mask: call.select(is_full, ones, below) }
    }

    fn extract(&self, call: &mut Call, base: Value) -> Value {
        let shifted = call.binary(LShr, base, self.offset);
        call.binary(And, shifted, self.mask)
    }
}
