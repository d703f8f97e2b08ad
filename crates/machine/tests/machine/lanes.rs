//! Moving and combining lanes.

use fastrand::Rng;
use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use crate::harness::{Case, Suite, interesting};
use crate::operations::{INTEGERS, LENGTHS};

fn vectors() -> impl Iterator<Item = Type> {
    let scalars = INTEGERS.into_iter().chain([Type::F32, Type::F64, Type::BOOL]);
    scalars.flat_map(|ty| LENGTHS[1..].iter().map(move |&lanes| ty.with_lanes(lanes)))
}

/// Half are in registers, and half are as they were loaded.
fn vector(case: &mut Case, rng: &mut Rng, ty: Type) -> Value {
    let value = case.input(ty, |_| interesting(rng, ty));
    if rng.bool() {
        case.out.inst(
            Op::Fence(Ordering::AcqRel, Scope::WorkGroup, Fenced::all()),
            Type::VOID,
            &[],
        );
    }
    value
}

/// Random, or with the regularity that some instruction has.
fn picks(rng: &mut Rng, lanes: u16) -> Vec<u16> {
    let count =
        rng.choice([lanes, lanes, lanes, 2 * lanes, lanes / 2, lanes / 4, 3]).unwrap().clamp(2, 64);
    let (unit, block, start, sources) =
        (1 << rng.u16(..4), 1 << rng.u16(1..5), rng.u16(..lanes), rng.u16(1..3));
    let (table, kind, stride): (Vec<_>, _, _) =
        ((0..64).map(|_| rng.u16(..256)).collect(), rng.u8(..10), rng.u16(2..5));
    let pick = |at: u16| {
        let (run, within, side) = (at / unit, at % unit, table[usize::from(at / unit)] % 2 * lanes);
        match kind {
            0 => table[usize::from(at)],
            1 => table[usize::from(run)] * unit + within,
            2 => at + start,
            3 => at + start / count * count,
            4 => (run * stride + start % stride) * unit + within,
            5 => run % 2 * lanes + start % 2 * (lanes / 2) + run / 2 * unit + within,
            6 => side + at % lanes,
            7 => {
                at / block * block
                    + table[usize::from(at % block)] % block
                    + table[usize::from(at % block)] / 128 * lanes
            }
            8 => {
                run % 2 * lanes
                    + at / block * block
                    + start % 2 * (block / 2)
                    + at % block / unit / 2 * unit
                    + within
            }
            _ => start % 2 * start + within,
        }
    };
    (0..count).map(|at| pick(at) % (sources * lanes)).collect()
}

#[test]
fn shuffles() {
    let (mut suite, mut rng) = (Suite::default(), Rng::with_seed(1));
    for ty in vectors() {
        for _ in 0..if ty.bits() * u32::from(ty.lanes) <= 512 { 60 } else { 8 } {
            let picks = picks(&mut rng, ty.lanes);
            suite.case(format!("{ty} {picks:?}"), |case| {
                let [a, b] = [(); 2].map(|()| vector(case, &mut rng, ty));
                let result = case.out.shuffle(a, b, &picks);
                case.output(result);
            });
        }
    }
    suite.check();
}

#[test]
fn building_and_taking_apart() {
    let (mut suite, rng) = (Suite::default(), &mut Rng::with_seed(2));
    for ty in vectors().flat_map(|ty| [ty; 4]) {
        let lane = |case: &mut Case, rng: &mut Rng| match rng.u16(..ty.lanes) {
            lane if rng.bool() => case.out.int(Type::I32, lane.into()),
            lane => case.input(rng.choice(INTEGERS).unwrap(), |_| lane.into()),
        };
        suite.case(format!("extract and insert {ty}"), |case| {
            let ([a, b], [from, to]) =
                ([(); 2].map(|()| vector(case, rng, ty)), [(); 2].map(|()| lane(case, rng)));
            let scalar = case.out.inst(Op::Extract, ty.element(), &[a, from]);
            let results =
                [case.out.inst(Op::Insert, ty, &[b, scalar, to]), case.out.splat(scalar, ty.lanes)];
            results.into_iter().for_each(|result| case.output(result));
            for at in 0..ty.lanes {
                let element = case.out.extract(b, at);
                case.output(element);
            }
        });
        suite.case(format!("build {ty}"), |case| {
            let (source, kinds) = (vector(case, rng, ty), rng.u8(1..4));
            let scalar = |_| match rng.u8(..kinds) {
                0 => case.out.extract(source, rng.u16(..ty.lanes)),
                1 => vector(case, rng, ty.element()),
                _ => case
                    .out
                    .function
                    .constant(ty.element(), Const::Bits(interesting(rng, ty) as u64)),
            };
            let scalars: Vec<_> = (0..ty.lanes).map(scalar).collect();
            let result = case.out.build(&scalars);
            case.output(result);
        });
        suite.case(format!("swizzle {ty}"), |case| {
            let other = ty.with_lanes(rng.choice([2, 3, 4, ty.lanes]).unwrap());
            let (mut result, source) = (vector(case, rng, ty), vector(case, rng, other));
            for _ in 0..rng.u8(2..6) {
                let element = case.out.extract(source, rng.u16(..other.lanes));
                let lane = case.out.int(Type::I32, rng.u16(..ty.lanes).into());
                result = case.out.inst(Op::Insert, ty, &[result, element, lane]);
            }
            case.output(result);
        });
        for is_overwritten in [false, true].into_iter().filter(|_| !ty.is_bool()) {
            suite.case(format!("fields of {ty}"), |case| {
                let size = ty.bits() as usize / 8;
                let bytes: Vec<_> =
                    (0..size * usize::from(ty.lanes)).map(|_| rng.u8(..64)).collect();
                let start = case.reserve(&bytes);
                let field = |offset: usize| {
                    let pointer = case.out.offset(DataLayout::default(), start, offset as i64);
                    case.out.load(ty.element(), pointer, 1)
                };
                let fields: Vec<_> = (0..bytes.len()).step_by(size).map(field).collect();
                if is_overwritten {
                    case.out.store(start, fields[1], 1);
                }
                let result = case.out.build(&fields);
                case.output(result);
            });
        }
        let reductions =
            if ty.is_bool() { &[And, Or, Xor][..] } else { &[Add, Mul, And, Or, Xor, SMin, UMax] };
        suite.case(format!("reduce {ty}"), |case| {
            for &op in reductions.iter().filter(|_| !ty.is_float()) {
                let value = vector(case, rng, ty);
                let result = case.out.inst(Op::Reduce(op), ty.element(), &[value]);
                case.output(result);
            }
        });
        suite.case(format!("masks of {ty}"), |case| {
            for (usual, predicate) in [0, 1]
                .into_iter()
                .flat_map(|it| [(it, Predicate::Eq), (it, Predicate::Ne)])
                .filter(|_| ty.is_int())
            {
                let odd = rng.u16(..2 * ty.lanes);
                let value = case.input(ty, |lane| usual ^ u128::from(lane == odd));
                let mask = case.out.compare_imm(predicate, value, 0);
                for (op, ty) in [
                    (Op::Reduce(And), Type::BOOL),
                    (Op::Reduce(Or), Type::BOOL),
                    (Op::MaskToBits, Type::I64),
                ] {
                    let result = case.out.inst(op, ty, &[mask]);
                    case.output(result);
                }
            }
        });
    }
    for (table, lanes) in
        [2, 4, 8, 16].into_iter().flat_map(|table| [4, 8, 16, 32].map(|lanes| (table, lanes)))
    {
        suite.case(format!("permute {table} by {lanes}"), |case| {
            let [low, high, indices] =
                [table, table, lanes].map(|lanes| vector(case, rng, Type::I32.with_lanes(lanes)));
            for second in [low, high] {
                let result =
                    case.out.inst(Op::Permute, case.out.ty(indices), &[low, second, indices]);
                case.output(result);
            }
        });
    }
    suite.check();
}
