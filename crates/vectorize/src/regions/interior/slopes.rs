//! What the values of a region gain from one work-item of a row to the next.
//!
//! Only a value that can be worked out ahead of the row has a slope.

use oxcl_analysis::addresses::split_constant;
use oxcl_analysis::ranges::Ranges;
use oxcl_ir::*;

use crate::queries::POSITIONS;

/// From column to column, and from tile to tile.
type Gains = [i64; 2];

pub struct Slopes<'f> {
    region: &'f Function,
    /// The variables of the whole group, which no tile changes.
    shared: &'f [GlobalId],
    columns: i64,
    ranges: Ranges,
    group: Value,
    gains: SecondaryMap<Value, Option<Gains>>,
    /// The clamps that count as an operand, and what follows from them. Ahead of the row they may leave their ranges.
    unclamped: EntitySet<Value>,
}

impl<'f> Slopes<'f> {
    pub fn new(
        region: &'f Function,
        order: &[Block],
        shared: &'f [GlobalId],
        columns: u16,
    ) -> Self {
        let (given, positions) = region.arguments().split_at(region.params.len() - POSITIONS);
        let (group, ranges) = (given[given.len() - 1], Ranges::new(region));
        let mut this = Self {
            region,
            shared,
            columns: columns.into(),
            ranges,
            group,
            gains: SecondaryMap::new(),
            unclamped: EntitySet::new(),
        };
        given
            .iter()
            .chain(&positions[1..3])
            .for_each(|&argument| this.gains[argument] = Some([0, 0]));
        this.gains[positions[0]] = Some([0, 1]);
        for &block in order {
            region[block].insts.iter().for_each(|&inst| this.record(inst, block));
        }
        this
    }

    pub fn get(&self, value: Value) -> Option<i64> {
        self.gains_of(value)
            .filter(|[column, tile]| column.wrapping_mul(self.columns) == *tile)
            .map(|gains| gains[0])
    }

    /// From now on a clamp counts as this operand.
    pub fn unclamp(&mut self, clamp: Value, operand: Value) {
        self.gains[clamp] = self.gains[operand];
        self.unclamped.insert(clamp);
    }

    fn gains_of(&self, value: Value) -> Option<Gains> {
        match self.region.as_const(value) {
            Some(Const::Undef) => None,
            Some(_) => Some([0, 0]),
            None => self.gains[value],
        }
    }

    pub fn record(&mut self, inst: Value, block: Block) {
        self.gains[inst] = self.compute(&self.region[inst], block);
        if self.region[inst].args.iter().any(|&arg| self.unclamped.contains(arg)) {
            self.unclamped.insert(inst);
        }
    }

    fn compute(&self, node: &Node, block: Block) -> Option<Gains> {
        let of = |index: usize| self.gains_of(node.args[index]);
        let is_flat = node.args.iter().all(|&arg| self.gains_of(arg) == Some([0, 0]));
        let times = |factor: i64| Some(of(0)?.map(|gain| gain.wrapping_mul(factor)));
        let plus = |sign: i64| {
            of(0)
                .zip(of(1))
                .map(|(a, b)| [0, 1].map(|side| a[side].wrapping_add(b[side].wrapping_mul(sign))))
        };
        match node.op {
            Op::Query(Query::LocalId(axis)) => Some([(axis == 0).into(), 0]),
            Op::Native(_) | Op::Output(_) => None,
            Op::Load { .. } => (is_flat && self.may_load_early(node, block)).then_some([0, 0]),
            ref op if is_flat => op.is_pure().then_some([0, 0]),
            Op::Binary(BinaryOp::Add) => plus(1),
            Op::Binary(BinaryOp::Sub) => plus(-1),
            Op::Binary(BinaryOp::Mul) => times(self.region.as_signed(node.args[1])?),
            Op::Binary(BinaryOp::Shl) => {
                times(1 << self.region.as_bits(node.args[1]).filter(|&count| count < 32)?)
            }
            Op::Binary(BinaryOp::UMin) if node.flags.contains(Flags::BOUND) => of(0),
            Op::Cast(Cast::Trunc) => of(0),
            Op::Cast(cast @ (Cast::SExt | Cast::ZExt))
                if self.region.ty(node.args[0]) == Type::I32
                    && !self.unclamped.contains(node.args[0]) =>
            {
                let range = self.ranges.get(self.region, node.args[0]);
                let cannot_wrap = |gain: &i64| {
                    range.max.abs_diff(range.min).saturating_add(gain.unsigned_abs()) < 1 << 32
                };
                of(0).filter(|gains| {
                    gains.iter().all(cannot_wrap) && (cast == Cast::SExt || range.is_non_negative())
                })
            }
            _ => None,
        }
    }

    fn may_load_early(&self, load: &Node, block: Block) -> bool {
        let base = split_constant(self.region, load.args[0]).0;

        let is_always_made = block == self.region.entry()
            && load.flags == Flags::INVARIANT
            && self.region.arguments().contains(&base);
        base == self.group
            || is_always_made
            || matches!(self.region.as_const(base), Some(Const::Global(id)) if self.shared.contains(id))
    }
}
