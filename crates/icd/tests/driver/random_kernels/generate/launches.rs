//! Random ranges, and what the arguments point to.

use fastrand::Rng;

use super::super::ast::*;
use super::features::Feature::*;
use super::features::Features;

const MOST_ITEMS: usize = 400;
const LOCAL_SIZES: [usize; 20] =
    [1, 2, 3, 4, 5, 7, 8, 8, 11, 13, 16, 16, 17, 24, 31, 32, 33, 64, 67, 96];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn launches(rng: &mut Rng, features: &Features) -> (Vec<Launch>, Room, Storage) {
    let first = range(rng, features);
    let mut ranges = vec![first];
    if features.has(NewShapes) {
        // Enough, at times, that the device gives up making code for each.
        let count = pick(rng, &[1, 1, 1, 5]);
        let others = std::iter::repeat_with(|| range(rng, features));
        ranges.extend(others.filter(|other| other.dimensions == first.dimensions).take(count));
    } else if features.has(NewArguments) {
        ranges.push(first);
    }
    let most = |size: fn(&Range) -> [usize; 3]| {
        ranges.iter().map(|range| size(range).iter().product()).max().unwrap()
    };
    let room = Room {
        items: most(|range| range.global),
        groups: most(Range::groups),
        group_items: most(|range| range.local),
        row: pick(rng, if features.has(LongRows) { &[16, 21] } else { &[2, 3, 4, 6, 8, 16, 21] }),
        texel: Texel {
            channels: pick(rng, &[1, 2, 4, 4]),
            ty: pick(rng, &[Ty::UChar, Ty::UShort, Ty::UInt]),
        },
    };
    let storage = match [Misaligned, PageEnds].map(|feature| features.has(feature)) {
        [true, _] => Storage::Shared,
        [_, true] => Storage::PageEnds,
        _ => Storage::Buffers,
    };
    let launch = |range: Range| Launch {
        range,
        argument: if features.has(Edges) { near_an_end(rng, &range) } else { rng.u32(..) },
        bindings: bindings(rng, features, &room),
        has_border: rng.bool(),
    };
    (ranges.into_iter().map(launch).collect(), room, storage)
}

/// Just beyond the ids of one dimension, or just within them.
fn near_an_end(rng: &mut Rng, range: &Range) -> u32 {
    let axis = rng.usize(..range.dimensions);
    let end = range.offset[axis] + range.global[axis];
    (end as u32).wrapping_add_signed(pick(rng, &[0, 0, 0, 1, -1, -1, -2, -9]))
}

fn range(rng: &mut Rng, features: &Features) -> Range {
    let (dimensions, local, groups) = std::iter::repeat_with(|| shape(rng, features))
        .find(|(_, local, groups)| local.iter().chain(groups).product::<usize>() <= MOST_ITEMS)
        .unwrap();
    let global = [0, 1, 2].map(|axis| local[axis] * groups[axis]);
    let is_local_given = !features.has(NoLocalSize);
    let mut range = Range { dimensions, offset: [0; 3], global, local, is_local_given, idle: 0 };
    for (axis, &size) in local[..dimensions].iter().enumerate() {
        if features.has(NonUniform) && rng.u32(..4) > 0 {
            range.global[axis] -= rng.usize(..size);
        }
        // The last two make ids cross the limits of `int` and `uint`.
        range.offset[axis] = match rng.u32(..if features.has(Offsets) { 8 } else { 1 }) {
            0..2 => 0,
            2..6 => rng.usize(1..40),
            6 => (1 << 31) - rng.usize(1..20),
            _ => (1 << 32) - rng.usize(1..20),
        };
    }
    if features.has(Idle) {
        // Millions of work-items exceed a CPU's caches and fill a GPU, but take long in small groups.
        let is_quick = features.is_blind() || local.iter().product::<usize>() >= 32;
        let items: usize = if is_quick { 5 << 20 } else { 1 << 17 };
        let across: usize = global[..dimensions - 1].iter().product();
        range.idle = (items / across).next_multiple_of(4 * local[dimensions - 1]);
    }
    range
}

/// The dimensions, the local size, and the number of groups.
fn shape(rng: &mut Rng, features: &Features) -> (usize, [usize; 3], [usize; 3]) {
    let dimensions = pick(rng, &[1, 1, 1, 2, 2, 3]);
    let sizes = |size: &mut dyn FnMut(usize) -> usize| {
        [0, 1, 2].map(|axis| if axis < dimensions { size(axis) } else { 1 })
    };
    if features.has(Wavefronts) && !features.has(Transposes) {
        let local = pick(rng, &[[128, 1, 1], [128, 2, 1], [192, 1, 1], [200, 1, 1], [256, 1, 1]]);
        return (local[1], local, [rng.usize(1..3), 1, 1]);
    }
    match if features.has(Transposes) { 0 } else { rng.u32(..16) } {
        0..3 => {
            // Long enough both ways that lanes may run along either dimension, in tiles of several rows.
            let sides = [[16, 16], [20, 16], [16, 20], [17, 16], [16, 19], [8, 32], [32, 8]];
            let [width, height] = pick(rng, &sides);
            (2, [width, height, 1], [1; 3])
        }
        3..6 => {
            // Many groups, often of one work-item, in a range that may be narrow.
            let (most, width) = (pick(rng, &[1, 1, 4]), pick(rng, &[1, 2, 3, 4, 7, 16]));
            let local = sizes(&mut |_| rng.usize(1..=most));
            let rest = rng.usize(256..=MOST_ITEMS) / local.iter().product::<usize>();
            let (rows, depth) = (rest.div_ceil(width), rng.usize(2..9));
            let groups = [[rest, 1, 1], [width, rows, 1], [width, rows.div_ceil(depth), depth]];
            (dimensions, local, groups[dimensions - 1])
        }
        6..9 => (1, [pick(rng, &[8, 16, 32, 64, 128]), 1, 1], [rng.usize(1..5), 1, 1]),
        _ => {
            let local =
                sizes(&mut |axis| pick(rng, &LOCAL_SIZES[..if axis == 0 { 20 } else { 7 }]));
            (dimensions, local, sizes(&mut |_| rng.usize(1..=3)))
        }
    }
}

fn bindings(rng: &mut Rng, features: &Features, room: &Room) -> Vec<Binding> {
    let is_shared = features.has(Misaligned);
    let mut bindings = Vec::new();
    let mut planes = 0;
    for &argument in &Memory::ALL[..=Memory::Mailbox as usize] {
        let is_view = matches!(argument, Memory::Twin | Memory::Echo | Memory::Grains);
        let (owner, skip) = if is_view && features.has(Overlap) && rng.u32(..3) > 0
            || argument == Memory::Linked && is_shared
        {
            // By a whole plane, so that each element still belongs to one work-item.
            (Memory::Planes, planes + if is_shared && rng.bool() { 4 * room.items } else { 0 })
        } else if is_shared && rng.bool() {
            (argument, rng.usize(1..=Launch::SLACK) * argument.ty().bytes())
        } else {
            continue;
        };
        planes = if argument == Memory::Planes { skip } else { planes };
        bindings.push(Binding { argument, owner, skip });
    }
    bindings
}
