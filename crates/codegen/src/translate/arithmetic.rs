//! Arithmetic, comparisons and conversions.

use std::fmt::{self, Display};

use oxcl_ir::{BinaryOp, Cast, Flags, Intrinsic, Predicate, Type};

use crate::text::{Body, Kind, List, Ty, Val};

const WRAP_FLAGS: &[(Flags, &str)] = &[(Flags::NUW, " nuw"), (Flags::NSW, " nsw")];
const FLOAT_FLAGS: &[(Flags, &str)] = &[
    (Flags::NO_NAN, " nnan"),
    (Flags::NO_INF, " ninf"),
    (Flags::NO_SIGNED_ZERO, " nsz"),
    (Flags::REASSOCIATE, " reassoc"),
    (Flags::APPROXIMATE, " arcp afn"),
];

fn spelled(flags: Flags, words: &[(Flags, &str)]) -> impl Display {
    fmt::from_fn(move |out| {
        words
            .iter()
            .filter(|word| flags.contains(word.0))
            .try_for_each(|word| out.write_str(word.1))
    })
}

/// The metadata that allows an error of `ulps`, where OpenCL does.
fn accuracy(flags: Flags, ty: Ty, ulps: f32) -> String {
    let is_relaxed = flags.contains(Flags::RELAXED) && ty.kind == Kind::Float;
    if is_relaxed { format!(", !fpmath !{{float {ulps:.1}}}") } else { String::new() }
}

pub fn binary(body: &mut Body, op: BinaryOp, flags: Flags, a: Val, b: Val) -> Val {
    use BinaryOp::*;
    match op {
        Add | Sub | Mul | Shl => {
            body.binary(format_args!("{op}{}", spelled(flags, WRAP_FLAGS)), a, b)
        }
        And | Or | Xor | LShr | AShr => body.binary(op, a, b),
        SDiv | UDiv | SRem | URem => divide(body, op, a, b),
        SMin | SMax | UMin | UMax => body.call(&format!("llvm.{op}"), a.ty, &[a, b]),
        FAdd | FSub | FMul => {
            body.binary(format_args!("{op}{}", spelled(flags, FLOAT_FLAGS)), a, b)
        }
        FDiv => {
            let (words, accuracy) = (spelled(flags, FLOAT_FLAGS), accuracy(flags, a.ty, 2.5));
            body.inst(a.ty, format_args!("fdiv{words} {a}, {}{accuracy}", b.bare()))
        }
    }
}

/// Divides by 1 in place of a divisor that would trap, or let LLVM assume that the code is never reached.
pub fn divide(body: &mut Body, op: BinaryOp, a: Val, b: Val) -> Val {
    let (ty, one) = (a.ty, a.ty.constant(1));
    if b.as_bits().is_some_and(|bits| bits != 0 && b != ty.constant(u64::MAX)) {
        return body.binary(op, a, b);
    }
    let b = body.freeze(b);
    if matches!(op, BinaryOp::UDiv | BinaryOp::URem) {
        let divisor = body.call("llvm.umax", ty, &[b, one]);
        return body.binary(op, a, divisor);
    }
    // -1 goes the same way as 0, which leaves the remainder right and the quotient with the wrong sign.
    let successor = body.binary("add", b, one);
    let is_special = body.compare_imm("icmp ult", successor, 2);
    let divisor = body.select(is_special, one, b);
    let result = body.binary(op, a, divisor);
    if op == BinaryOp::SRem {
        return result;
    }
    let negated = body.binary("sub", ty.constant(0), a);
    body.select(is_special, negated, result)
}

pub fn comparison(predicate: Predicate) -> &'static str {
    use Predicate::*;
    match predicate {
        Eq => "icmp eq",
        Ne => "icmp ne",
        SLt => "icmp slt",
        SLe => "icmp sle",
        SGt => "icmp sgt",
        SGe => "icmp sge",
        ULt => "icmp ult",
        ULe => "icmp ule",
        UGt => "icmp ugt",
        UGe => "icmp uge",
        FEq => "fcmp oeq",
        FNe => "fcmp une",
        FLt => "fcmp olt",
        FLe => "fcmp ole",
        FGt => "fcmp ogt",
        FGe => "fcmp oge",
        Ordered => "fcmp ord",
        Unordered => "fcmp uno",
    }
}

pub fn cast(body: &mut Body, cast: Cast, value: Val, to: Ty) -> Val {
    match cast {
        Cast::FpToSiSat => body.call("llvm.fptosi.sat", to, &[value]),
        Cast::FpToUiSat => body.call("llvm.fptoui.sat", to, &[value]),
        Cast::Space => body.cast("addrspacecast", value, to),
        // Out of range, LLVM's result is poison, where ours is some number.
        Cast::FpToSi | Cast::FpToUi if !to.is_vector() => {
            let converted = body.cast(&cast.to_string(), value, to);
            body.freeze(converted)
        }
        _ => body.cast(&cast.to_string(), value, to),
    }
}

pub fn intrinsic(
    body: &mut Body,
    intrinsic: Intrinsic,
    ir_type: Type,
    flags: Flags,
    args: &[Val],
) -> Val {
    use Intrinsic::*;
    let (a, ty) = (args[0], args[0].ty);
    let name = match intrinsic {
        FNeg => return body.inst(ty, format_args!("fneg {a}")),
        MulAdd if !body.unit.backend.fuses(ir_type) => {
            let product = binary(body, BinaryOp::FMul, flags, a, args[1]);
            return binary(body, BinaryOp::FAdd, flags, product, args[2]);
        }
        Abs => return body.call("llvm.abs", ty, &[a, Ty::I1.constant(0)]),
        Clz => return body.call("llvm.ctlz", ty, &[a, Ty::I1.constant(0)]),
        Ctz => return body.call("llvm.cttz", ty, &[a, Ty::I1.constant(0)]),
        ByteSwap if ty.bits() == 8 => return a,
        SMulHigh | UMulHigh => return multiply_high(body, a, args[1], intrinsic == SMulHigh),
        Scale => {
            let count = body.cast("fptosi", args[1], ty.with_kind(Kind::Int(32)));
            let count = body.freeze(count);
            return body.call("llvm.ldexp", ty, &[a, count]);
        }
        FAbs => "fabs",
        Sqrt => "sqrt",
        Floor => "floor",
        Ceil => "ceil",
        FTrunc => "trunc",
        Rint => "roundeven",
        Fma | MulAdd => "fma",
        FMin => "minnum",
        FMax => "maxnum",
        CopySign => "copysign",
        Popcount => "ctpop",
        ByteSwap => "bswap",
        BitReverse => "bitreverse",
        FunnelLeft => "fshl",
        SAddSat => "sadd.sat",
        UAddSat => "uadd.sat",
        SSubSat => "ssub.sat",
        USubSat => "usub.sat",
    };
    let words = spelled(if intrinsic.is_float() { flags } else { Flags::empty() }, FLOAT_FLAGS);
    let accuracy = if intrinsic == Sqrt { accuracy(flags, ty, 3.0) } else { String::new() };
    body.inst(ty, format_args!("call{words} {ty} @llvm.{name}({}){accuracy}", List(args)))
}

fn multiply_high(body: &mut Body, a: Val, b: Val, signed: bool) -> Val {
    let bits = a.ty.bits();
    let [a, b] = [a, b].map(|factor| body.resize(factor, 2 * bits, signed));
    let product = body.binary("mul", a, b);
    let high = body.binary_imm("lshr", product, bits.into());
    body.resize(high, bits, signed)
}
