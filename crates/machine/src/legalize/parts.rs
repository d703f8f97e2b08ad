//! Moves lanes between the parts of values.

use oxcl_analysis::ranges::Range;
use oxcl_ir::*;
use smallvec::SmallVec;

use super::{ANY, Legalizer};

pub const MASK_RANGE: Range = Range { min: -1, max: 0, low_zeros: 0 };

/// Where each lane of a result comes from, if that matters.
type Sources = [Option<(Value, u16)>];

impl Legalizer<'_> {
    /// A value in parts of the given type. For a mask, that may have another width than its own.
    pub(super) fn parts_as(&mut self, value: Value, part: Type) -> Values {
        let source = self.source;
        let (node, lanes) = (&source[value], source.ty(value).lanes);
        let count = usize::from(lanes.div_ceil(part.lanes));
        match &node.op {
            Op::Const(constant @ (Const::Slot(_) | Const::Global(_) | Const::Function(_))) => {
                let address = self.out.function.constant(Type::I64, constant.clone());
                self.spread(address, part, 1)
            }
            Op::Const(constant) => {
                let is_widened = node.ty.is_bool() && !part.is_bool();
                let bits =
                    |bits: u64| part.truncate(if is_widened { bits.wrapping_neg() } else { bits });
                let of_part = |index: usize| match constant {
                    Const::Bits(all) => Const::Bits(bits(*all)),
                    Const::Lanes(each) => {
                        let lanes = (0..usize::from(part.lanes))
                            .map(|lane| index * usize::from(part.lanes) + lane);
                        Const::Lanes(lanes.map(|lane| bits(each[lane % each.len()])).collect())
                    }
                    _ => Const::Bits(0),
                };
                (0..count).map(|index| self.out.function.constant(part, of_part(index))).collect()
            }
            Op::Splat if node.ty.is_bool() => {
                let mut truth = self.scalar(node.args[0]);
                if !part.is_bool() {
                    truth = self.shared(Op::Cast(Cast::SExt), part.element(), &[truth]);
                }
                self.spread(truth, part, count)
            }
            _ if lanes == 1 => self.spread(self.parts[value][0], part, 1),
            _ => self.resize(self.parts[value].clone(), part, lanes, true),
        }
    }

    fn spread(&mut self, scalar: Value, part: Type, count: usize) -> Values {
        Values::from_elem(
            if part.is_vector() { self.shared(Op::Splat, part, &[scalar]) } else { scalar },
            count,
        )
    }

    pub(super) fn bitcast(&mut self, part: Value, to: Type) -> Value {
        if self.ty(part) == to { part } else { self.shared(Op::Cast(Cast::Bitcast), to, &[part]) }
    }

    /// Truncates or extends the integers of a vector with so many `lanes`.
    pub(super) fn resize(
        &mut self,
        mut parts: Values,
        to: Type,
        lanes: u16,
        is_signed: bool,
    ) -> Values {
        let convert = |this: &mut Self, cast: Cast, ty: Type, args: &[Value]| {
            let range = args.iter().map(|&arg| this.out.range(arg));
            let range = range.reduce(|a, b| Range {
                min: a.min.min(b.min),
                max: a.max.max(b.max),
                low_zeros: 0,
            });
            let result = this.shared(Op::Cast(cast), ty, args);
            this.out.ranges[result] =
                range.filter(|it| it.fits(ty) && (cast != Cast::ZExt || it.min >= 0));
            result
        };
        while self.ty(parts[0]).bits() > to.bits() {
            let from = self.ty(parts[0]);
            parts = if parts.len() > 1 && from.lanes < to.lanes {
                let half = Type::int(from.bits() / 2).with_lanes(2 * from.lanes);
                parts
                    .chunks(2)
                    .map(|pair| convert(self, Cast::Trunc, half, &[pair[0], pair[pair.len() - 1]]))
                    .collect()
            } else {
                parts
                    .iter()
                    .map(|&part| convert(self, Cast::Trunc, to.with_lanes(from.lanes), &[part]))
                    .collect()
            };
        }
        let parts = self.regroup(parts, to.lanes, lanes);
        if self.ty(parts[0]).bits() == to.bits() {
            return parts;
        }
        let cast = if is_signed { Cast::SExt } else { Cast::ZExt };
        parts.into_iter().map(|part| convert(self, cast, to, &[part])).collect()
    }

    /// The same vector of so many `lanes`, in parts of another length.
    pub(super) fn regroup(&mut self, mut parts: Values, per_part: u16, lanes: u16) -> Values {
        while self.ty(parts[0]).lanes < per_part {
            parts =
                parts.chunks(2).map(|pair| self.concat(pair[0], pair[pair.len() - 1])).collect();
        }
        let own = self.ty(parts[0]).lanes;
        let starts = (0..lanes).step_by(per_part.into());
        starts
            .map(|start| self.slice(parts[usize::from(start / own)], start % own, per_part))
            .collect()
    }

    fn concat(&mut self, low: Value, high: Value) -> Value {
        let ty = self.ty(low);
        self.shared(
            Op::Shuffle((0..2 * ty.lanes).collect()),
            ty.with_lanes(2 * ty.lanes),
            &[low, high],
        )
    }

    /// The value and lane at which a run of lanes starts, from before any slices and joins.
    fn trace(&self, part: Value, start: u16, count: u16) -> (Value, u16) {
        let node = &self.out.function[part];
        let Op::Shuffle(picks) = &node.op else { return (part, start) };
        let (run, split) = (&picks[start.into()..][..count.into()], self.ty(node.args[0]).lanes);
        let is_run = run[0] != ANY && run.iter().copied().eq(run[0]..run[0] + count);
        match run[0] {
            first if is_run && first + count <= split => self.trace(node.args[0], first, count),
            first if is_run && first >= split => self.trace(node.args[1], first - split, count),
            _ => (part, start),
        }
    }

    pub(super) fn slice(&mut self, part: Value, start: u16, count: u16) -> Value {
        if self.ty(part).lanes == count {
            return part;
        }
        let (source, start) = self.trace(part, start, count);
        let (node, ty) = (self.out.function[source].clone(), self.ty(source).with_lanes(count));
        let picks = match node.op {
            _ if node.ty == ty => return source,
            Op::Const(Const::Lanes(each)) => {
                return self
                    .out
                    .function
                    .constant(ty, Const::Lanes(each[start.into()..][..count.into()].into()));
            }
            Op::Const(constant) => return self.out.function.constant(ty, constant),
            Op::Splat => 0..count,
            _ => start..start + count,
        };
        let result = self.shared(Op::Shuffle(picks.collect()), ty, &[source, source]);
        self.out.ranges[result] = self.out.ranges[part];
        result
    }

    pub(super) fn extract(&mut self, part: Value, lane: u16) -> Value {
        let (source, lane) = self.trace(part, lane, 1);
        let (node, ty) = (&self.out.function[source], self.ty(source).element());
        match &node.op {
            Op::Splat => node.args[0],
            Op::Build => node.args[usize::from(lane)],
            _ => {
                let lane = self.int(Type::I32, lane.into());
                self.shared(Op::Extract, ty, &[source, lane])
            }
        }
    }

    pub(super) fn insert(&mut self, part: Value, scalar: Value, lane: u16) -> Value {
        let ty = self.ty(part);
        if ty.bits() * u32::from(ty.lanes) <= 128 {
            let lane = self.int(Type::I32, lane.into());
            return self.shared(Op::Insert, ty, &[part, scalar, lane]);
        }
        let new = self.shared(Op::Splat, ty, &[scalar]);
        let sources: Vec<_> =
            (0..ty.lanes).map(|at| Some((if at == lane { new } else { part }, at))).collect();
        self.draw(&sources, ty)
    }

    pub(super) fn build(&mut self, scalars: &[Value], part: Type) -> Values {
        let scalars: Vec<_> = scalars.iter().map(|&scalar| self.scalar(scalar)).collect();
        scalars.chunks(part.lanes.into()).map(|scalars| self.build_part(scalars, part)).collect()
    }

    /// There may be fewer scalars than lanes.
    fn build_part(&mut self, scalars: &[Value], ty: Type) -> Value {
        let function = &self.out.function;
        let origin = |&scalar: &Value| match (&function[scalar].op, &function[scalar].args[..]) {
            (Op::Extract, &[vector, lane]) => Some((vector, function.as_bits(lane)? as u16)),
            _ => None,
        };
        let sources: Vec<_> = scalars.iter().map(origin).collect();
        if sources.iter().all(Option::is_some) && distinct(&sources).len() <= 2 {
            return self.draw(&sources, ty);
        }
        if ty.bits() * u32::from(ty.lanes) > 128 {
            let half = ty.with_lanes(ty.lanes / 2);
            let halves: Values =
                scalars.chunks(half.lanes.into()).map(|it| self.build_part(it, half)).collect();
            return self.concat(halves[0], halves[halves.len() - 1]);
        }
        let zero = self.int(ty.element(), 0);
        let lanes: Vec<_> =
            scalars.iter().copied().chain(std::iter::repeat(zero)).take(ty.lanes.into()).collect();
        self.shared(Op::Build, ty, &lanes)
    }

    pub(super) fn shuffle(
        &mut self,
        node: &Node,
        picks: &[u16],
        part: Type,
        mask_bits: u32,
    ) -> Values {
        let source = self.source;
        let from = source.ty(node.args[0]);
        let input = self.part(from, mask_bits);
        let inputs = [0, 1].map(|side| self.parts_as(node.args[side], input));
        let origin = |&pick: &u16| {
            let (side, lane) = (usize::from(pick / from.lanes), pick % from.lanes);
            let is_specified = source.as_const(node.args[side]) != Some(&Const::Undef);
            // A mask has no lane that is neither on nor off.
            (is_specified || from.is_bool())
                .then(|| (inputs[side][usize::from(lane / input.lanes)], lane % input.lanes))
        };
        let sources: Vec<_> = picks.iter().map(origin).collect();
        sources.chunks(part.lanes.into()).map(|sources| self.draw(sources, part)).collect()
    }

    /// One part from the lanes of any number of others.
    pub(super) fn draw(&mut self, sources: &Sources, ty: Type) -> Value {
        let inputs = distinct(sources);
        let &[first, ..] = &inputs[..] else { return self.int(ty, 0) };
        if inputs.len() > 2 {
            let is_early =
                |value: Value| inputs[..inputs.len().next_power_of_two() / 2].contains(&value);
            let [early, late] = [true, false].map(|side| {
                let own: Vec<_> =
                    sources.iter().map(|it| it.filter(|it| is_early(it.0) == side)).collect();
                self.draw(&own, ty)
            });
            let merged = (0..)
                .zip(sources)
                .map(|(at, it)| it.map(|it| (if is_early(it.0) { early } else { late }, at)));
            return self.draw(&merged.collect::<Vec<_>>(), ty);
        }
        let split = self.ty(first).lanes;
        let pick = |lane: u16| match sources.get(usize::from(lane)) {
            Some(&Some((value, at))) => at + if value == first { 0 } else { split },
            _ => ANY,
        };
        let picks: Vec<_> = (0..ty.lanes).map(pick).collect();
        if picks[0].is_multiple_of(ty.lanes)
            && picks[0] + ty.lanes <= split
            && picks.iter().copied().eq(picks[0]..picks[0] + ty.lanes)
        {
            return self.slice(first, picks[0], ty.lanes);
        }
        self.shared(Op::Shuffle(picks.into()), ty, &[first, inputs[inputs.len() - 1]])
    }
}

fn distinct(sources: &Sources) -> SmallVec<[Value; 4]> {
    let mut values = SmallVec::new();
    for &(value, _) in sources.iter().flatten() {
        if !values.contains(&value) {
            values.push(value);
        }
    }
    values
}
