//! Memory: an access touches the bytes that it names, and no others.

use fastrand::Rng;
use oxcl_ir::*;

use crate::harness::{Case, PAGE, Suite, interesting};
use crate::operations::{INTEGERS, LENGTHS};

/// The memory has this many bytes, so that its end is known.
const MEMORY: usize = 1024 * PAGE;
const EDGE: usize = 2 * PAGE;

/// The lanes lie at the very edges of the memory and beyond them, where they are off.
fn masked(case: &mut Case, rng: &mut Rng, ty: Type, scale: Option<u32>) {
    let (size, is_at_end) = (i64::from(ty.bits() / 8), rng.bool());
    let step = scale.map_or(size, i64::from);
    let start =
        if is_at_end { MEMORY as i64 } else { 0 } + 4 - rng.i64(0..i64::from(ty.lanes) * step + 9);
    let (density, kind) = (rng.choice([4, 4, 2, 0]).unwrap(), rng.u8(..4));
    let start = if kind == 0 {
        start.clamp(step, MEMORY as i64 - step * i64::from(ty.lanes + 1) - size)
    } else {
        start
    };
    let index =
        |lane: u16| if scale.is_some() { rng.i64(-1..=ty.lanes.into()) } else { lane.into() };
    let indices: Vec<_> = (0..ty.lanes).map(index).collect();
    let is_inside = |lane: u16| {
        (0..=MEMORY as i64 - size).contains(&(start + step * indices[usize::from(lane)]))
    };
    let flags = case.input(rng.choice(INTEGERS).unwrap().with_lanes(ty.lanes), |lane| {
        (is_inside(lane) && rng.u8(..4) < density).into()
    });
    let mask = case.out.compare_imm(Predicate::Ne, flags, 0);
    let mask = if kind == 0 { case.out.int(case.out.ty(mask), 1) } else { mask };
    let (value, base) = (case.input(ty, |_| interesting(rng, ty)), case.at(start));
    let indices = case.input(rng.choice(&INTEGERS[2..]).unwrap().with_lanes(ty.lanes), |lane| {
        indices[usize::from(lane)] as u128
    });
    let unshared = if kind == 1 { Flags::UNSHARED } else { Flags::empty() };
    let loaded = match scale {
        Some(scale) => {
            let loaded = case.out.inst(Op::Gather { scale }, ty, &[base, indices, mask]);
            case.out.inst(Op::Scatter { scale }, Type::VOID, &[base, indices, value, mask]);
            loaded
        }
        None => {
            let loaded = case.out.inst(Op::MaskedLoad { align: 1 }, ty, &[base, mask]);
            case.out.flagged(
                Op::MaskedStore { align: 1 },
                Type::VOID,
                &[base, value, mask],
                unshared,
            );
            loaded
        }
    };
    let result = case.out.select(mask, loaded, value);
    case.output(result);
}

#[test]
fn masked_accesses_touch_only_the_lanes_that_are_on() {
    let (mut suite, rng) = (Suite::default(), &mut Rng::with_seed(1));
    suite.case("the start".into(), |case| _ = case.reserve(&[0x5a; EDGE]));
    for ty in INTEGERS
        .into_iter()
        .flat_map(|ty| LENGTHS[1..].iter().map(move |&lanes| ty.with_lanes(lanes)))
    {
        for scale in [None, None, Some(ty.bits() / 8), Some(1), Some(2), Some(3), Some(4), Some(24)]
        {
            suite.case(format!("{ty} by {scale:?}"), |case| {
                (0..5).for_each(|_| masked(case, rng, ty, scale))
            });
        }
        suite.case(format!("plain {ty}"), |case| {
            let last = case.at(MEMORY as i64 - DataLayout::default().size_of(ty) as i64);
            let (old, new) = (case.out.load(ty, last, 1), case.input(ty, |_| rng.u128(..)));
            case.out.store(last, new, 1);
            case.output(old);
        });
    }
    let rest = MEMORY - suite.memory.len().next_multiple_of(8);
    suite.case("the end".into(), |case| _ = case.reserve(&vec![0xa5; rest]));
    suite.check();
}

#[test]
fn copies_and_fills() {
    let (mut suite, rng) = (Suite::default(), &mut Rng::with_seed(2));
    for (length, is_constant) in
        (0..70).chain([127, 255, 256, 1000, 1100]).flat_map(|it| [(it, true), (it, false)])
    {
        suite.case(format!("{length} bytes"), |case| {
            let [source, copy, filled] = [(); 3]
                .map(|()| case.reserve(&(0..=length).map(|_| rng.u8(..)).collect::<Vec<_>>()));
            let bytes = if is_constant {
                case.out.int(Type::I64, length)
            } else {
                case.input(Type::I32, |_| length as u128)
            };
            let byte = if length % 2 == 0 {
                case.out.int(Type::I8, length * 7)
            } else {
                case.input(Type::I8, |_| 0x9c)
            };
            case.out.inst(Op::MemCopy { align: 1 }, Type::VOID, &[copy, source, bytes]);
            case.out.inst(Op::MemSet { align: 1 }, Type::VOID, &[filled, byte, bytes]);
        });
    }
    suite.check();
}

#[test]
fn atomics() {
    use AtomicOp::*;
    let (mut suite, rng) = (Suite::default(), &mut Rng::with_seed(3));
    let of_integers =
        [Load, Store, Exchange, CompareExchange, Add, Sub, And, Or, Xor, SMin, SMax, UMin, UMax]
            .map(|op| (op, &INTEGERS[..]));
    let of_floats = [Load, Store, Exchange, FAdd, FMin, FMax]
        .map(|op| (op, &[Type::F16, Type::F32, Type::F64][..]));
    for (op, &ty) in of_integers
        .into_iter()
        .chain(of_floats)
        .flat_map(|(op, types)| types.iter().map(move |ty| (op, ty)))
    {
        suite.case(format!("{op} {ty}"), |case| {
            for round in 0..12 {
                let mut draw = || {
                    if ty.is_float() {
                        ty.float_to_bits(rng.i16(1..) as f64).into()
                    } else {
                        interesting(rng, ty)
                    }
                };
                let (old, ordering) =
                    (draw(), [Ordering::Relaxed, Ordering::AcqRel, Ordering::SeqCst][round % 3]);
                let (pointer, first) =
                    (case.reserve(&old.to_le_bytes()), if round < 4 { old } else { draw() });
                let args = [
                    pointer,
                    case.input(ty, |_| first),
                    case.out.function.constant(ty, Const::Bits(draw() as u64)),
                ];
                let args = match op {
                    Load => &args[..1],
                    CompareExchange => &args,
                    _ => &[pointer, args[1 + round / 8]][..],
                };
                let found = case.out.inst(
                    Op::Atomic(op, ordering, Scope::Device),
                    if op == Store { Type::VOID } else { ty },
                    args,
                );
                case.out.inst(Op::Fence(ordering, Scope::Device, Fenced::all()), Type::VOID, &[]);
                if op != Store && round % 2 == 0 {
                    let wide =
                        if ty.is_int() { case.out.resize(found, Type::I64, false) } else { found };
                    case.output(wide);
                }
            }
        });
    }
    suite.check();
}
