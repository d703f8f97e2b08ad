//! Moves whole what a short vector is built from lane by lane, as swizzles and the fields of structs leave it.

use oxcl_analysis::addresses::{Precision, Sum};
use oxcl_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// OpenCL C's longest vector. The vectorizer builds longer ones, and only where it must.
const MAX_LANES: u16 = 16;

#[derive(Clone, Copy)]
enum Lane {
    Of(Value, u16),
    Constant(u64),
}

/// Turns lanes of at most two vectors into a shuffle, and neighbouring loads into one.
pub fn join(function: &mut Function, register_bytes: u32) {
    let fits = |ty: Type| {
        let is_number = !ty.is_bool() && ty.space().is_none();
        is_number && ty.lanes <= MAX_LANES && ty.bits() * u32::from(ty.lanes) <= 8 * register_bytes
    };
    let is_built = |node: &Node| matches!(node.op, Op::Build | Op::Insert) && fits(node.ty);
    if !function.insts().any(|inst| is_built(&function[inst])) {
        return;
    }
    let built = function.insts().filter(|&inst| is_built(&function[inst]));
    let shuffles: FxHashMap<_, _> =
        built.filter_map(|inst| Some((inst, moved_lanes(function, inst, fits)?))).collect();
    // The loads that would give the same again.
    let (mut current, mut block) = (FxHashSet::default(), None);
    function.rewrite(|out, inst| {
        let node = &out.function[inst];
        let is_read = matches!(node.op, Op::Load { .. }) && !node.flags.contains(Flags::VOLATILE);
        if block.replace(out.block) != Some(out.block) || !(is_read || node.op.is_pure()) {
            current = FxHashSet::default();
        }
        if is_read {
            current.insert(inst);
        } else if let Some(lanes) = shuffles.get(&inst) {
            shuffle(out, inst, lanes);
        } else if node.op == Op::Build
            && is_built(node)
            && node.args.iter().all(|lane| current.contains(lane))
            && are_neighbours(out.function, &node.args)
        {
            let pointer = out.function[node.args[0]].args[0];
            let node = &mut out.function[inst];
            (node.op, node.args) = (Op::Load { align: 1 }, Values::from_iter([pointer]));
        }
        Rewrite::Keep
    });
}

/// Where each lane is from, if a shuffle is the quicker way to get them.
fn moved_lanes(function: &Function, inst: Value, fits: impl Fn(Type) -> bool) -> Option<Vec<Lane>> {
    let lanes = (0..function.ty(inst).lanes).map(|lane| origin(function, inst, lane));
    let (lanes, extracted): (Vec<_>, Vec<_>) = lanes.collect::<Option<_>>()?;
    let (vectors, has_constants) = sources(&lanes);
    (extracted.iter().filter(|&&is_extracted| is_extracted).count() >= 2
        && vectors.len() + usize::from(has_constants) <= 2
        && vectors.iter().all(|&vector| fits(function.ty(vector))))
    .then_some(lanes)
}

/// Also tells whether the lane passed through a scalar.
fn origin(function: &Function, mut vector: Value, lane: u16) -> Option<(Lane, bool)> {
    for _ in 0..=MAX_LANES {
        let node = &function[vector];
        let scalar = match node.op {
            Op::Build => node.args[usize::from(lane)],
            Op::Insert if function.as_bits(node.args[2])? == lane.into() => node.args[1],
            Op::Insert => {
                vector = node.args[0];
                continue;
            }
            _ => return Some((Lane::Of(vector, lane), false)),
        };
        let node = &function[scalar];
        if node.op != Op::Extract {
            return Some((Lane::Constant(function.as_bits(scalar)?), false));
        }
        let lanes = function.ty(node.args[0]).lanes.into();
        let from = function.as_bits(node.args[1]).filter(|&from| from < lanes)?;
        return Some((Lane::Of(node.args[0], from as u16), true));
    }
    None
}

/// The vectors, and whether there are constants too.
fn sources(lanes: &[Lane]) -> (Vec<Value>, bool) {
    let (mut vectors, mut has_constants) = (Vec::new(), false);
    for lane in lanes {
        match *lane {
            Lane::Of(vector, _) if !vectors.contains(&vector) => vectors.push(vector),
            Lane::Of(..) => {}
            Lane::Constant(_) => has_constants = true,
        }
    }
    (vectors, has_constants)
}

/// Changes `inst` in place, since it may be the source of another.
fn shuffle(out: &mut Builder, inst: Value, lanes: &[Lane]) {
    let (vectors, has_constants) = sources(lanes);
    let length = vectors.iter().chain([&inst]).map(|&it| out.ty(it).lanes).max().unwrap_or(0);
    let lengthen = |&vector: &Value| match out.ty(vector) {
        ty if ty.lanes == length => vector,
        ty => {
            let rest = out.function.constant(ty, Const::Undef);
            out.shuffle(vector, rest, &Vec::from_iter((0..length).map(|lane| lane.min(ty.lanes))))
        }
    };
    let mut args: Values = vectors.iter().map(lengthen).collect();
    if has_constants {
        let bits = (0..usize::from(length)).map(|lane| match lanes.get(lane) {
            Some(&Lane::Constant(bits)) => bits,
            _ => 0,
        });
        args.push(out.function.constant(out.ty(args[0]), Const::Lanes(bits.collect())));
    }
    args.resize(2, args[0]);
    let pick = |(to, lane): (u16, &Lane)| match *lane {
        Lane::Of(vector, from) if vector == vectors[0] => from,
        Lane::Of(_, from) => length + from,
        Lane::Constant(_) => length + to,
    };
    let node = &mut out.function[inst];
    (node.op, node.args) = (Op::Shuffle((0..).zip(lanes).map(pick).collect()), args);
}

fn are_neighbours(function: &Function, loads: &[Value]) -> bool {
    let address = |load: Value| Sum::of(function, function[load].args[0], Precision::Exact);
    let (first, size) = (address(loads[0]), i64::from(function.ty(loads[0]).bits() / 8));
    (0..).zip(loads).skip(1).all(|(lane, &load)| {
        let it = address(load);
        (it.base, &it.terms) == (first.base, &first.terms)
            && it.constant.wrapping_sub(first.constant) == lane * size
    })
}
