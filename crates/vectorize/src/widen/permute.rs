//! Moves lanes between vectors.

use oxcl_ir::*;

/// Vectors of one type, or scalars, end to end. Their number is a power of two.
pub fn concat(out: &mut Builder, parts: &[Value]) -> Value {
    if parts.len() == 1 || !out.ty(parts[0]).is_vector() {
        return out.build(parts);
    }
    let (low, high) = parts.split_at(parts.len() / 2);
    let (low, high) = (concat(out, low), concat(out, high));
    let picks: Vec<u16> = (0..2 * out.ty(low).lanes).collect();
    out.shuffle(low, high, &picks)
}

/// The lanes of `vector` that `source` names for each of `count` lanes.
pub fn pick(out: &mut Builder, vector: Value, count: u16, source: impl Fn(u16) -> u16) -> Value {
    let ty = out.ty(vector);
    let picks: Vec<u16> = (0..count).map(source).collect();
    match out.function.as_bits(vector) {
        Some(bits) => out.function.constant(ty.with_lanes(count), Const::Bits(bits)),
        None if picks.iter().copied().eq(0..ty.lanes) => vector,
        None => out.shuffle(vector, vector, &picks),
    }
}

/// The `index`th run of `count` lanes.
pub fn part(out: &mut Builder, vector: Value, index: u16, count: u16) -> Value {
    pick(out, vector, count, |lane| index * count + lane)
}

/// One vector of the lanes of `inputs`, counted through, that `source` names.
pub fn draw(out: &mut Builder, inputs: &[Value], source: impl Fn(u16) -> u16) -> Value {
    let lanes = out.ty(inputs[0]).lanes;
    let sources: Vec<u16> = (0..lanes).map(source).collect();
    let mut used: Vec<u16> = sources.iter().map(|source| source / lanes).collect();
    used.sort_unstable();
    used.dedup();
    let mut drawn = inputs[usize::from(used[0])];
    for (step, &input) in used.iter().enumerate().skip(usize::from(used.len() > 1)) {
        let from = |(lane, &source): (u16, &u16)| match source / lanes == input {
            true => lanes + source % lanes,
            false if step == 1 => source % lanes,
            false => lane,
        };
        let picks: Vec<u16> = (0..).zip(&sources).map(from).collect();
        drawn = out.shuffle(drawn, inputs[usize::from(input)], &picks);
    }
    drawn
}

/// From vectors that hold records of as many fields as there are vectors, one vector for each field.
pub fn to_fields(out: &mut Builder, records: &[Value]) -> Vec<Value> {
    let count = records.len() as u16;
    if count % 2 == 1 || count == 2 {
        return (0..count).map(|field| draw(out, records, |lane| lane * count + field)).collect();
    }
    let pairs: Vec<Vec<Value>> = records.chunks(2).map(|pair| to_fields(out, pair)).collect();
    let [even, odd] =
        [0, 1].map(|side| to_fields(out, &pairs.iter().map(|pair| pair[side]).collect::<Vec<_>>()));
    even.into_iter().zip(odd).flat_map(|(even, odd)| [even, odd]).collect()
}

/// The inverse of [`to_fields`].
pub fn to_records(out: &mut Builder, fields: &[Value]) -> Vec<Value> {
    let (count, lanes) = (fields.len() as u16, out.ty(fields[0]).lanes);
    if count % 2 == 1 || count == 2 {
        let source = |at: u16| at % count * lanes + at / count;
        return (0..count)
            .map(|index| draw(out, fields, |lane| source(index * lanes + lane)))
            .collect();
    }
    let [even, odd] = [0, 1].map(|side| {
        to_records(out, &fields[side..].iter().copied().step_by(2).collect::<Vec<_>>())
    });
    even.into_iter().zip(odd).flat_map(|(even, odd)| to_records(out, &[even, odd])).collect()
}

/// Transposes each square that the same run of lanes of two or four vectors makes.
pub fn transpose_blocks(out: &mut Builder, vectors: &[Value]) -> Values {
    let (side, lanes) = (vectors.len() as u16, out.ty(vectors[0]).lanes);
    // Alternates runs of `unit` lanes from one half of each block of the two, as x86's unpacking does.
    let mut zip = |a: Value, b: Value, unit: u16| {
        [0, side / 2].map(|half| {
            let source = |lane: u16| {
                let (block, run) = (lane / side * side, lane % side / unit);
                run % 2 * lanes + block + half + run / 2 * unit + lane % unit
            };
            out.shuffle(a, b, &(0..lanes).map(source).collect::<Vec<_>>())
        })
    };
    let pairs: Vec<[Value; 2]> = vectors.chunks(2).map(|pair| zip(pair[0], pair[1], 1)).collect();
    match pairs[..] {
        [upper, lower] => (0..2).flat_map(|half| zip(upper[half], lower[half], 2)).collect(),
        _ => pairs.concat().into(),
    }
}
