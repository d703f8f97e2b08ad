//! OpenCL C's scalar operations, from its specification. `None` is an undefined result.

use super::ast::*;

fn limits(ty: Ty) -> (i128, i128) {
    let least = if ty.is_signed() { -(1 << (ty.bits() - 1)) } else { 0 };
    (least, least + (1 << ty.bits()) - 1)
}

pub fn convert(from: Ty, to: Ty, value: i128) -> i128 {
    match (from.is_float(), to) {
        (true, Ty::Float | Ty::Double) => to.round(as_float(value)),
        (true, _) => (as_float(value) as i128).clamp(limits(to).0, limits(to).1),
        // Going through `f64` would round twice.
        (false, Ty::Float) => to.round((value as f32).into()),
        (false, Ty::Double) => to.round(value as f64),
        (false, _) => to.wrap(value),
    }
}

pub fn unary(op: Unary, ty: Ty, value: i128) -> i128 {
    let bits = (value as u128) << (128 - ty.bits());
    match op {
        Unary::Not => ty.wrap(!value),
        Unary::Popcount => bits.count_ones().into(),
        Unary::Clz => bits.leading_zeros().min(ty.bits()).into(),
        Unary::Negate => ty.round(-as_float(value)),
        Unary::Fabs => ty.round(as_float(value).abs()),
        Unary::Floor => ty.round(as_float(value).floor()),
    }
}

pub fn binary(op: Binary, ty: Ty, a: i128, b: i128) -> Option<i128> {
    use Binary::*;
    if ty.is_float() {
        // An `f64` has over twice the digits of an `f32`, so rounding twice changes nothing here.
        let (a, b) = (as_float(a), as_float(b));
        return Some(ty.round(match op {
            Add => a + b,
            Sub => a - b,
            _ => a * b,
        }));
    }
    let exact = |value: i128| (ty.wrap(value) == value).then_some(value);
    let count = b as u32 % ty.bits().max(32);
    Some(ty.wrap(match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        ExactAdd => exact(a + b)?,
        ExactSub => exact(a - b)?,
        ExactMul => exact(a * b)?,
        Div => exact(a.checked_div(b)?)?,
        Rem => a - b * exact(a.checked_div(b)?)?,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count,
        Shr => a >> count,
        Min => a.min(b),
        Max => a.max(b),
        Rotate => {
            let moved = (a as u128 & ((1 << ty.bits()) - 1)) << (b as u32 % ty.bits());
            (moved | moved >> ty.bits()) as i128
        }
        MulHigh => a.wrapping_mul(b) >> ty.bits(),
        AddSat => (a + b).clamp(limits(ty).0, limits(ty).1),
    }))
}

pub fn fma(ty: Ty, operands: [i128; 3]) -> i128 {
    let [a, b, c] = operands.map(as_float);
    ty.round(if ty == Ty::Float {
        (a as f32).mul_add(b as f32, c as f32).into()
    } else {
        a.mul_add(b, c)
    })
}

pub fn compare(test: Test, ty: Ty, a: i128, b: i128) -> bool {
    let order = if ty.is_float() { as_float(a).partial_cmp(&as_float(b)) } else { Some(a.cmp(&b)) };
    order.map_or(test == Test::Ne, |order| match test {
        Test::Eq => order.is_eq(),
        Test::Ne => order.is_ne(),
        Test::Lt => order.is_lt(),
        Test::Le => order.is_le(),
        Test::Gt => order.is_gt(),
        Test::Ge => order.is_ge(),
        Test::Both | Test::Either => unreachable!("these short-circuit"),
    })
}

pub fn float_bits(value: i128) -> i128 {
    let value = as_float(value) as f32;
    if value.is_nan() { 0 } else { value.to_bits().into() }
}
