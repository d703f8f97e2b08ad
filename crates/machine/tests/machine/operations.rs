//! Every lane-wise operation, at every type and many lengths.

use fastrand::Rng;
use oxcl_ir::BinaryOp::*;
use oxcl_ir::Intrinsic::*;
use oxcl_ir::Predicate::*;
use oxcl_ir::*;

use crate::harness::{Case, Suite, interesting};

pub const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
pub const FLOATS: [Type; 3] = [Type::F16, Type::F32, Type::F64];
pub const LENGTHS: [u16; 8] = [1, 2, 3, 4, 8, 16, 32, 64];

/// Selection treats each in its own way.
#[derive(Clone, Copy, Debug)]
enum Shape {
    Varying,
    Splat,
    Constant,
    /// Its range is known to fit a narrower type.
    Extended,
}

fn operand(
    case: &mut Case,
    rng: &mut Rng,
    ty: Type,
    shape: Shape,
    keep: &dyn Fn(u128) -> u128,
) -> Value {
    let mut draw = |ty: Type| keep(interesting(rng, ty));
    match shape {
        Shape::Constant => {
            case.out.function.constant(ty, Const::Bits(keep(u128::from(draw(ty) as u64)) as u64))
        }
        Shape::Splat => {
            let scalar = case.input(ty.element(), |_| draw(ty));
            case.out.splat(scalar, ty.lanes)
        }
        Shape::Extended
            if ty.is_int() && ty.bits() > 8 && keep(u128::MAX) == u128::MAX && keep(0) == 0 =>
        {
            let narrow =
                Type::int(ty.bits() >> rng.u32(1..=(ty.bits() / 8).ilog2())).with_lanes(ty.lanes);
            let value = case.input(narrow, |_| interesting(rng, narrow));
            case.out.resize(value, ty, rng.bool())
        }
        _ => case.input(ty, |_| draw(ty)),
    }
}

/// `build` gets operands of each shape, the last of which `keep` has made valid.
fn each_form(
    suite: &mut Suite,
    name: impl std::fmt::Display,
    types: &[Type],
    keep: impl Fn(Type, u128) -> u128,
    build: impl Fn(&mut Case, &mut Rng, [Value; 3]) -> Value,
) {
    let mut rng = Rng::with_seed(suite.memory.len() as u64);
    for ty in types.iter().flat_map(|ty| LENGTHS.map(|lanes| ty.with_lanes(lanes))) {
        if ty.lanes > 16 && ty.bits() * u32::from(ty.lanes) > 1024
            || ty.bits() == 128 && ty.lanes > 4
        {
            continue;
        }
        suite.case(format!("{name} {ty}"), |case| {
            let shapes = [Shape::Varying, Shape::Splat, Shape::Constant, Shape::Extended];
            for round in 0..(24 / usize::from(ty.lanes)).clamp(4, 16) {
                let (shape, other) = (
                    shapes[round % 4],
                    if round % 4 == 3 { Shape::Extended } else { Shape::Varying },
                );
                let [a, b] = [(); 2].map(|()| operand(case, &mut rng, ty, other, &|bits| bits));
                let last = operand(case, &mut rng, ty, shape, &|bits| keep(ty, bits));
                let result = build(case, &mut rng, [a, b, last]);
                case.output(result);
            }
        });
    }
}

fn any(_: Type, bits: u128) -> u128 {
    bits
}

fn with_long_long() -> Vec<Type> {
    [&INTEGERS[..], &[Type::I128]].concat()
}

#[test]
fn integer_arithmetic() {
    let mut suite = Suite::default();
    for op in [Add, Sub, Mul, And, Or, Xor, SMin, SMax, UMin, UMax] {
        each_form(&mut suite, op, &with_long_long(), any, |case, _, [a, _, b]| {
            case.out.binary(op, a, b)
        });
    }
    for op in [Shl, LShr, AShr] {
        let count = |ty: Type, bits: u128| bits % u128::from(ty.bits());
        each_form(&mut suite, op, &with_long_long(), count, |case, _, [a, _, b]| {
            case.out.binary(op, a, b)
        });
    }
    for op in [
        Abs, Clz, Ctz, Popcount, ByteSwap, BitReverse, SMulHigh, UMulHigh, SAddSat, UAddSat,
        SSubSat, USubSat, FunnelLeft,
    ] {
        let types = &INTEGERS[usize::from(op == ByteSwap)..];
        each_form(&mut suite, op, types, any, |case, _, args| {
            case.out.intrinsic(op, &args[3 - op.arity().max(2)..][..op.arity()])
        });
    }
    each_form(&mut suite, "rotate", &INTEGERS, any, |case, _, [a, _, count]| {
        case.out.intrinsic(FunnelLeft, &[a, a, count])
    });
    for mask in [0xff, 0xffff, 0xff00_ff00, 0x0ff0] {
        each_form(&mut suite, "field", &INTEGERS[1..], any, |case, rng, [a, _, _]| {
            let count = 8 * rng.i64(1..i64::from(case.out.ty(a).bits() / 8));
            let shifted = case.out.binary_imm(LShr, a, count);
            case.out.binary_imm(And, shifted, mask)
        });
    }
    for (shift, op) in [(LShr, Add), (AShr, Add), (LShr, Or), (AShr, Or)] {
        let name = format!("{op} of {shift}");
        each_form(&mut suite, name, &INTEGERS, any, |case, rng, [a, b, _]| {
            // The two parts may share bits, meet exactly, or leave a gap.
            let bits = i64::from(case.out.ty(a).bits());
            let count = rng.i64(2..bits - 1);
            let left = case.out.binary_imm(Shl, b, bits - count + rng.i64(-1..=1));
            let mut parts = [left, case.out.binary_imm(shift, a, count)];
            rng.shuffle(&mut parts);
            case.out.binary(op, parts[0], parts[1])
        });
    }
    each_form(&mut suite, "shifted extension", &INTEGERS, any, |case, rng, [a, b, _]| {
        let ty = case.out.ty(a);
        let short = if rng.u8(..4) == 0 { case.out.compare(SLt, a, b) } else { a };
        let long = case.out.resize(short, Type::I64.with_lanes(ty.lanes), rng.bool());
        case.out.binary_imm(Shl, long, rng.i64(1..64))
    });
    each_form(&mut suite, "high half", &INTEGERS[1..], any, |case, rng, [a, _, _]| {
        let ty = case.out.ty(a);
        let shifted = case.out.binary_imm(LShr, a, i64::from(ty.bits() / 2) - rng.i64(0..2));
        case.out.resize(shifted, Type::int(ty.bits() / 2).with_lanes(ty.lanes), false)
    });
    each_form(&mut suite, "logic", &INTEGERS, any, |case, rng, inputs| {
        let mut values = inputs.to_vec();
        for _ in 0..5 {
            let (a, b) = (values[values.len() - 1], values[rng.usize(..values.len())]);
            values.push(
                rng.choice([Some(And), Some(Or), Some(Xor), None])
                    .unwrap()
                    .map_or(case.out.not(a), |op| case.out.binary(op, a, b)),
            );
        }
        values[values.len() - 1]
    });
    suite.check();
}

#[test]
fn division() {
    let mut suite = Suite::default();
    for op in [SDiv, UDiv, SRem, URem] {
        let defined = |ty: Type, bits: u128| {
            if bits == 0 || bits == u128::MAX >> (128 - ty.bits()) { 7 } else { bits }
        };
        each_form(&mut suite, op, &with_long_long(), defined, |case, _, [a, _, b]| {
            case.out.binary(op, a, b)
        });
        for (ty, lanes) in INTEGERS.into_iter().flat_map(|ty| [(ty, 1), (ty, 8)]) {
            let (ty, mut rng) = (ty.with_lanes(lanes), Rng::with_seed(1));
            suite.case(format!("{op} {ty} by constants"), |case| {
                for divisor in (-12..30).chain([
                    100,
                    127,
                    128,
                    641,
                    1 << 31,
                    i64::MIN,
                    i64::MAX,
                    1_000_000_007,
                ]) {
                    if ![0, ty.truncate(u64::MAX)].contains(&ty.truncate(divisor as u64)) {
                        let dividend = case.input(ty, |_| interesting(&mut rng, ty));
                        let result = case.out.binary_imm(op, dividend, divisor);
                        case.output(result);
                    }
                }
            });
            // The results are unspecified, but nothing traps.
            suite.case(format!("{op} {ty} that overflows"), |case| {
                for divisor in [0, u128::MAX] {
                    let [a, b] =
                        [1 << (ty.bits() - 1), divisor].map(|bits| case.input(ty, |_| bits));
                    let (result, slot) = (
                        case.out.binary(op, a, b),
                        case.out.function.add_slot("", Extent { size: 64, align: 8 }),
                    );
                    case.out.store(slot, result, 1);
                }
            });
        }
    }
    suite.check();
}

#[test]
fn float_arithmetic() {
    let mut suite = Suite::default();
    for op in [FAdd, FSub, FMul, FDiv] {
        each_form(&mut suite, op, &FLOATS, any, |case, _, [a, _, b]| case.out.binary(op, a, b));
    }
    for op in [FNeg, FAbs, Sqrt, Floor, Ceil, FTrunc, Rint, CopySign] {
        each_form(&mut suite, op, &FLOATS, any, |case, _, [a, _, b]| {
            case.out.intrinsic(op, &[a, b][..op.arity()])
        });
    }
    for (op, types) in [(Fma, &FLOATS[..]), (MulAdd, &FLOATS[1..])] {
        each_form(&mut suite, op, types, any, |case, rng, args| {
            let args =
                args.map(|arg| if rng.bool() { case.out.intrinsic(FNeg, &[arg]) } else { arg });
            case.out.intrinsic(op, &args)
        });
    }
    each_form(
        &mut suite,
        "fma by a negated scalar",
        &FLOATS[1..],
        any,
        |case, rng, [a, _, sum]| {
            let ty = case.out.ty(a);
            let scalar = case.input(ty.element(), |_| interesting(rng, ty));
            let negated = case.out.intrinsic(FNeg, &[scalar]);
            let factor = case.out.splat(negated, ty.lanes);
            case.out.intrinsic(Fma, &[a, factor, sum])
        },
    );
    each_form(&mut suite, Scale, &FLOATS[1..], any, |case, rng, [a, ..]| {
        let ty = case.out.ty(a);
        let reach = if ty.bits() == 32 { 160 } else { 1090 };
        let x = case.input(ty, |_| {
            ty.float_to_bits((1.0 + rng.f64()) * [1.0, -0.5][rng.usize(..2)]).into()
        });
        let n = case.input(ty, |_| ty.float_to_bits(rng.i32(-reach..reach).into()).into());
        case.out.intrinsic(Scale, &[x, n])
    });
    // Either zero will do, and a signalling NaN need not be passed over.
    for op in [FMin, FMax] {
        each_form(
            &mut suite,
            op,
            &FLOATS,
            |ty, bits| bits | u128::from(ty.float_to_bits(1.5) & !ty.float_to_bits(1.0)),
            |case, _, [a, _, b]| {
                let zero = case.out.float(case.out.ty(a), 0.0);
                let quiet = case.out.binary(FAdd, a, zero);
                let result = case.out.intrinsic(op, &[quiet, b]);
                case.out.binary(FAdd, result, zero)
            },
        );
    }
    suite.check();
}

#[test]
fn comparisons_and_selections() {
    let mut suite = Suite::default();
    let integers =
        [Eq, Ne, SLt, SLe, SGt, SGe, ULt, ULe, UGt, UGe].map(|it| (it, with_long_long()));
    let floats = [FEq, FNe, FLt, FLe, FGt, FGe, Ordered, Unordered].map(|it| (it, FLOATS.to_vec()));
    for (predicate, types) in integers.into_iter().chain(floats) {
        each_form(&mut suite, predicate, &types, any, |case, rng, [a, other, b]| {
            let (ty, b) = (case.out.ty(a), if rng.u8(..8) == 0 { a } else { b });
            let (truth, zero) = (case.out.compare(predicate, a, b), case.out.zero(ty));
            let sum = case.out.binary(if ty.is_float() { FAdd } else { Add }, other, b);
            let sides =
                [[a, b], [b, a], [other, zero], [zero, other], [sum, other], [sum, zero], [sum, a]];
            match rng.choice(sides).filter(|_| rng.u8(..4) > 0) {
                Some([yes, no]) => case.out.select(truth, yes, no),
                None => truth,
            }
        });
    }
    // Several operations on the same two values may share the flags.
    each_form(&mut suite, "shared flags", &INTEGERS, any, |case, rng, [a, other, b]| {
        let (ty, mut total) = (case.out.ty(a), case.out.binary(Sub, a, b));
        for _ in 0..4 {
            let truth = match rng.choice([Eq, SLt, SGe, ULt, UGt, Ne]).unwrap() {
                Ne => {
                    let bits = case.out.binary_imm(And, a, rng.choice([1, 6, 0x41, -8]).unwrap());
                    case.out.compare_imm(rng.choice([Eq, Ne]).unwrap(), bits, 0)
                }
                predicate => case.out.compare(predicate, a, b),
            };
            let term = match rng.choice([Some(Cast::SExt), Some(Cast::ZExt), None]).unwrap() {
                Some(cast) => case.out.cast(cast, truth, ty),
                None => case.out.select(truth, b, other),
            };
            let op = rng.choice([Add, Add, Sub, SMin]).unwrap();
            total = case.out.binary(op, total, term);
        }
        total
    });
    each_form(&mut suite, "extended minimum", &INTEGERS, any, |case, rng, [a, _, b]| {
        let (least, lanes) = (case.out.binary(SMin, a, b), case.out.ty(a).lanes);
        let ty = rng.choice([Type::I32, Type::I64]).unwrap().with_lanes(lanes);
        let [least, a] = [least, a].map(|it| case.out.resize(it, ty, rng.bool()));
        case.out.binary(Xor, least, a)
    });
    // Masks of one width choose lanes of another.
    each_form(&mut suite, "mixed masks", &INTEGERS, any, |case, rng, [a, b, c]| {
        let [p, q] = [(); 2].map(|()| {
            let ty = rng.choice(INTEGERS).unwrap().with_lanes(case.out.ty(a).lanes);
            let value = case.input(ty, |_| interesting(rng, ty));
            case.out.compare_imm(rng.choice([SLt, SGe, Ne]).unwrap(), value, 0)
        });
        let (own, uniform) =
            (case.out.compare(SLt, a, c), case.input(Type::BOOL, |_| rng.u128(..)));
        let logic = case.out.binary(rng.choice([And, Or, Xor]).unwrap(), p, own);
        let chosen = case.out.select(if rng.bool() { q } else { uniform }, logic, q);
        let mask = case.out.compare(rng.choice([Eq, Ne]).unwrap(), chosen, p);
        case.out.select(if rng.u8(..4) == 0 { uniform } else { mask }, a, b)
    });
    suite.check();
}

#[test]
fn conversions() {
    let mut suite = Suite::default();
    let all = [&with_long_long()[..], &FLOATS].concat();
    for (from, to) in all.iter().flat_map(|&from| all.iter().map(move |&to| (from, to))) {
        let casts: &[Cast] = match (from.is_float(), to.is_float(), from.bits().cmp(&to.bits())) {
            (true, false, _) => &[Cast::FpToSi, Cast::FpToUi, Cast::FpToSiSat, Cast::FpToUiSat],
            (false, true, _) => &[Cast::SiToFp, Cast::UiToFp],
            (.., std::cmp::Ordering::Equal) => &[],
            (true, _, order) => {
                if order.is_lt() {
                    &[Cast::FpExt]
                } else {
                    &[Cast::FpTrunc]
                }
            }
            (false, _, order) => {
                if order.is_lt() {
                    &[Cast::SExt, Cast::ZExt]
                } else {
                    &[Cast::Trunc]
                }
            }
        };
        for &cast in casts {
            let in_range = |ty: Type, bits: u128| {
                let (value, top) =
                    (ty.float_from_bits(bits as u64).trunc(), 2_f64.powi(to.bits() as i32 - 1));
                let range = if cast == Cast::FpToSi { -top..top } else { 0.0..2.0 * top };
                if !matches!(cast, Cast::FpToSi | Cast::FpToUi) || range.contains(&value) {
                    bits
                } else {
                    ty.float_to_bits(99.5).into()
                }
            };
            each_form(
                &mut suite,
                format!("{cast} to {to}"),
                &[from],
                in_range,
                |case, _, [.., value]| {
                    case.out.cast(cast, value, to.with_lanes(case.out.ty(value).lanes))
                },
            );
        }
        each_form(
            &mut suite,
            format!("bitcast to {to}"),
            &[from][..usize::from(!from.is_float() && !to.is_float())],
            any,
            |case, _, [value, ..]| {
                let bits = from.bits() * u32::from(case.out.ty(value).lanes);
                if bits.is_multiple_of(to.bits()) {
                    case.out.cast(Cast::Bitcast, value, to.with_lanes((bits / to.bits()) as u16))
                } else {
                    value
                }
            },
        );
    }
    for cast in [Cast::SExt, Cast::ZExt] {
        each_form(
            &mut suite,
            format!("{cast} of bool"),
            &with_long_long(),
            any,
            |case, _, [a, b, _]| {
                let truth = case.out.compare(SLt, a, b);
                case.out.cast(cast, truth, case.out.ty(a))
            },
        );
    }
    suite.check();
}
