//! Expands the arithmetic that PTX lacks, or does more slowly than need be.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::Intrinsic::*;
use oxcl_ir::*;
use rustc_hash::FxHashSet;

/// Takes a remainder from its quotient, where both are wanted. Simplify afterwards.
pub fn share_divisions(function: &mut Function) {
    let nodes = function.insts().map(|inst| &function[inst]);
    let quotients: FxHashSet<(BinaryOp, Values)> = nodes
        .filter_map(|node| match node.op {
            Op::Binary(op @ (SDiv | UDiv)) => Some((op, node.args.clone())),
            _ => None,
        })
        .collect();
    if quotients.is_empty() {
        return;
    }
    function.rewrite(|builder, inst| {
        let node = &builder.function[inst];
        let Op::Binary(op @ (SRem | URem)) = node.op else { return Rewrite::Keep };
        let (division, a, b) = (if op == SRem { SDiv } else { UDiv }, node.args[0], node.args[1]);
        if !quotients.contains(&(division, node.args.clone())) {
            return Rewrite::Keep;
        }
        let quotient = builder.binary(division, a, b);
        let product = builder.binary(Mul, quotient, b);
        Rewrite::Replace(builder.binary(Sub, a, product))
    });
}

/// The assembler could let -1 through a conversion from `float` to an unsigned integer, which is to give 0.
fn raise_negatives(builder: &mut Builder, inst: Value) {
    let node = &builder.function[inst];
    let is_to_unsigned = match &node.op {
        Op::Native(native) => {
            matches!(&native.code, NativeCode::Symbol(name) if name.starts_with("ptx.cvt.") && name.contains("i.u"))
        }
        op => *op == Op::Cast(Cast::FpToUiSat),
    };
    if is_to_unsigned && builder.ty(node.args[0]) == Type::F32 {
        let operands = [node.args[0], builder.zero(Type::F32)];
        builder.function[inst].args[0] = builder.intrinsic(FMax, &operands);
    }
}

/// Converts to a word and clamps that, since the assembler takes a narrow signed result for extended.
fn saturate_narrow(builder: &mut Builder, inst: Value) -> Option<Value> {
    let Node { op, ty, args, .. } = &builder.function[inst];
    let (ty, &source) = (*ty, args.first()?);
    let (word, bits) = match op {
        Op::Cast(Cast::FpToSiSat) if ty.bits() < 32 => {
            let (word, zero) =
                (builder.cast(Cast::FpToSiSat, source, Type::I32), builder.zero(Type::I32));
            let is_nan = builder.compare(Predicate::Unordered, source, source);
            (builder.select(is_nan, zero, word), ty.bits())
        }
        Op::Native(native) => {
            let NativeCode::Symbol(name) = &native.code else { return None };
            let (mode, types) = name.strip_prefix("ptx.cvt.")?.split_once("i.s")?;
            let bits = types.strip_suffix(".f32")?.parse().ok().filter(|&bits| bits < 32)?;
            let mnemonic = format!("cvt.{mode}i.s32.f32");
            (super::compute(builder, &mnemonic, Type::I32, &[source]), bits)
        }
        _ => return None,
    };
    let raised = builder.binary_imm(SMax, word, -1 << (bits - 1));
    let clamped = builder.binary_imm(SMin, raised, (1 << (bits - 1)) - 1);
    Some(builder.resize(clamped, ty, true))
}

pub fn expand(builder: &mut Builder, inst: Value) -> Rewrite {
    raise_negatives(builder, inst);
    if let Some(clamped) = saturate_narrow(builder, inst) {
        return Rewrite::Replace(clamped);
    }
    let node = &builder.function[inst];
    let is_candidate = match node.op {
        Op::Binary(op) => op.is_division() || op == FDiv,
        ref op => matches!(op, Op::Intrinsic(_) | Op::Cast(_)),
    };
    if !is_candidate {
        return Rewrite::Keep;
    }
    let node = node.clone();
    let (ty, a) = (node.ty, node.args[0]);
    let from = builder.ty(a);
    Rewrite::Replace(match node.op {
        // A conversion would lose the sign of a NaN.
        Op::Intrinsic(CopySign) if ty == Type::F16 => {
            let [magnitude, sign] = [(a, 0x7fff), (node.args[1], 0x8000)].map(|(half, mask)| {
                let bits = builder.cast(Cast::Bitcast, half, Type::I16);
                builder.binary_imm(And, bits, mask)
            });
            let bits = builder.binary(Or, magnitude, sign);
            builder.cast(Cast::Bitcast, bits, ty)
        }
        Op::Binary(FDiv) | Op::Intrinsic(Sqrt | Floor | Ceil | FTrunc | Rint | FMin | FMax)
            if ty == Type::F16 =>
        {
            let args: Values =
                node.args.iter().map(|&it| builder.cast(Cast::FpExt, it, Type::F32)).collect();
            let result = builder.inst(node.op, Type::F32, &args);
            builder.cast(Cast::FpTrunc, result, ty)
        }
        Op::Binary(op) if ty == Type::I64 && builder.function.as_const(node.args[1]).is_none() => {
            divide_wide(builder, op, a, node.args[1])
        }
        Op::Intrinsic(intrinsic) if ty.is_int() && ty.bits() < 32 => {
            let result = in_a_word(builder, intrinsic, &node.args);
            builder.cast(Cast::Trunc, result, ty)
        }
        Op::Intrinsic(Ctz) => trailing_zeros(builder, a),
        Op::Intrinsic(UAddSat) => {
            let room = builder.not(a);
            let added = builder.binary(UMin, node.args[1], room);
            builder.binary(Add, a, added)
        }
        Op::Intrinsic(USubSat) => {
            let greater = builder.binary(UMax, a, node.args[1]);
            builder.binary(Sub, greater, node.args[1])
        }
        Op::Intrinsic(intrinsic @ (SAddSat | SSubSat)) if ty == Type::I64 => {
            saturate_wide(builder, if intrinsic == SAddSat { Add } else { Sub }, a, node.args[1])
        }
        // The conversion unit is the slowest. This puts the integer in the low bits of 2^23, and takes that away.
        Op::Cast(Cast::UiToFp) if ty == Type::F32 && from.bits() < 32 => {
            let (word, bias) = (builder.cast(Cast::ZExt, a, Type::I32), 8_388_608f32);
            let biased = builder.binary_imm(Or, word, bias.to_bits().into());
            let operands =
                [builder.cast(Cast::Bitcast, biased, ty), builder.float(ty, bias.into())];
            builder.binary(FSub, operands[0], operands[1])
        }
        // Only from `float` to a word does `cvt` make 0 of NaN.
        Op::Cast(cast @ (Cast::FpToSiSat | Cast::FpToUiSat))
            if from != Type::F32 || ty == Type::I64 =>
        {
            let (converted, zero) = (builder.cast(cast, a, ty), builder.zero(ty));
            let is_nan = builder.compare(Predicate::Unordered, a, a);
            builder.select(is_nan, zero, converted)
        }
        _ => return Rewrite::Keep,
    })
}

/// A 64-bit division is a long subroutine, and most have operands that fit 32 bits.
fn divide_wide(builder: &mut Builder, op: BinaryOp, a: Value, b: Value) -> Value {
    let both = builder.binary(Or, a, b);
    let high = builder.binary_imm(And, both, -1 << 32);
    let is_narrow = builder.compare_imm(Predicate::Eq, high, 0);
    let narrow = |builder: &mut Builder| {
        let [a, b] = [a, b].map(|it| builder.cast(Cast::Trunc, it, Type::I32));
        let result = builder.binary(if matches!(op, SDiv | UDiv) { UDiv } else { URem }, a, b);
        Values::from_slice(&[builder.cast(Cast::ZExt, result, Type::I64)])
    };
    builder.if_else(is_narrow, narrow, |builder| Values::from_slice(&[builder.binary(op, a, b)]))[0]
}

fn trailing_zeros(builder: &mut Builder, value: Value) -> Value {
    let reversed = builder.intrinsic(BitReverse, &[value]);
    builder.intrinsic(Clz, &[reversed])
}

fn saturate_wide(builder: &mut Builder, op: BinaryOp, a: Value, b: Value) -> Value {
    let wrapped = builder.binary(op, a, b);
    let has_fallen = builder.compare(Predicate::SLt, wrapped, a);
    let should_fall =
        builder.compare_imm(if op == Add { Predicate::SLt } else { Predicate::SGt }, b, 0);
    let has_overflowed = builder.binary(Xor, has_fallen, should_fall);
    let sign = builder.binary_imm(AShr, wrapped, 63);
    let limit = builder.binary_imm(Xor, sign, i64::MIN);
    builder.select(has_overflowed, limit, wrapped)
}

/// An `i32` whose low bits are the result of an intrinsic on narrower integers.
fn in_a_word(builder: &mut Builder, intrinsic: Intrinsic, args: &[Value]) -> Value {
    let width = i64::from(builder.ty(args[0]).bits());
    let is_signed = matches!(intrinsic, Abs | SMulHigh | SAddSat | SSubSat);
    let words: Values = args.iter().map(|&it| builder.resize(it, Type::I32, is_signed)).collect();
    match intrinsic {
        Clz => {
            let count = builder.intrinsic(Clz, &words);
            builder.binary_imm(Sub, count, 32 - width)
        }
        Ctz => {
            let stopped = builder.binary_imm(Or, words[0], 1 << width);
            trailing_zeros(builder, stopped)
        }
        ByteSwap | BitReverse => {
            let reversed = builder.intrinsic(intrinsic, &words);
            builder.binary_imm(LShr, reversed, 32 - width)
        }
        FunnelLeft => {
            let high = builder.binary_imm(Shl, words[0], width);
            let pair = builder.binary(Or, high, words[1]);
            let count = builder.binary_imm(And, words[2], width - 1);
            let shifted = builder.binary(Shl, pair, count);
            builder.binary_imm(LShr, shifted, width)
        }
        SMulHigh | UMulHigh => {
            let product = builder.binary(Mul, words[0], words[1]);
            builder.binary_imm(LShr, product, width)
        }
        SAddSat | UAddSat | SSubSat | USubSat => {
            let op = if matches!(intrinsic, SAddSat | UAddSat) { Add } else { Sub };
            let least = if is_signed { -1 << (width - 1) } else { 0 };
            let exact = builder.binary(op, words[0], words[1]);
            let raised = builder.binary_imm(SMax, exact, least);
            builder.binary_imm(SMin, raised, least + (1 << width) - 1)
        }
        _ => builder.intrinsic(intrinsic, &words),
    }
}
