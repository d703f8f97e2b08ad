//! How each value differs from lane to lane, and where lanes take different ways.

use std::collections::BTreeMap;

use oxcl_ir::cfg::Loop;
use oxcl_ir::*;

use crate::ranges::Ranges;
use crate::schedule::{Schedule, Step};

/// Of the lanes that are on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Undefined, and so whatever suits.
    #[default]
    Any,
    /// Each column holds `stride` more than the last, in wrapping arithmetic. Rows are equal unless `by_row`.
    Linear {
        stride: i64,
        by_row: bool,
    },
    Varying,
}

impl Shape {
    pub const UNIFORM: Self = Self::Linear { stride: 0, by_row: false };

    pub fn is_uniform(self) -> bool {
        self == Self::UNIFORM || self == Self::Any
    }

    /// The stride, and whether rows differ.
    pub fn linear(self) -> Option<(i64, bool)> {
        match self {
            Self::Any => Some((0, false)),
            Self::Linear { stride, by_row } => Some((stride, by_row)),
            Self::Varying => None,
        }
    }

    /// A guess takes it that an index is neither mirrored nor replaced by an edge's.
    fn join(self, other: Self, is_guess: bool) -> Self {
        match (self, other) {
            (Self::Any, shape) | (shape, Self::Any) => shape,
            (Self::Linear { stride, by_row }, Self::Linear { stride: same, by_row: also })
                if stride == same =>
            {
                Self::Linear { stride, by_row: by_row || also }
            }
            (Self::Linear { stride: a, .. }, Self::Linear { stride: b, .. })
                if is_guess && (a == 0 || b == 0 || a == b.wrapping_neg()) =>
            {
                Self::Linear {
                    stride: if a == 0 || b == 0 { a | b } else { a.max(b) },
                    by_row: true,
                }
            }
            _ => Self::Varying,
        }
    }
}

/// What the lanes are, and how sure the answers must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// Those of one tile.
    Tile,
    /// Those of one tile with this many columns, as they are away from edges. To be checked at run time.
    Likely(u16),
    /// Those of one tile, with rows and columns exchanged.
    Across,
    /// Like `Likely`, but before a kernel has tiles: this many work-items along one dimension of its range.
    Along(u8, u16),
    /// All the work-items of the group. Only `is_uniform` means anything.
    Group,
    /// Like `Group`, but even if its work-items race, and also before a kernel has tiles.
    Launch,
}

impl View {
    fn likely_columns(self) -> Option<u16> {
        if let Self::Likely(columns) | Self::Along(_, columns) = self {
            Some(columns)
        } else {
            None
        }
    }
}

pub struct Shapes {
    shapes: SecondaryMap<Value, Shape>,
    /// The loops that lanes may leave at different times.
    pub divergent_loops: EntitySet<Loop>,
    /// The blocks that only some of the lanes may reach together.
    pub partial: EntitySet<Block>,
    /// The blocks that lanes which are together may have reached by different edges.
    joins: EntitySet<Block>,
    is_guess: bool,
}

impl std::ops::Index<Value> for Shapes {
    type Output = Shape;
    #[inline]
    fn index(&self, value: Value) -> &Shape {
        &self.shapes[value]
    }
}

impl Shapes {
    /// The function is reducible, with closed loops. Its last parameters have the shapes of `arguments`, and the rest are
    /// uniform.
    pub fn new(
        function: &Function,
        schedule: &Schedule,
        ranges: &Ranges,
        view: View,
        arguments: &[Shape],
    ) -> Self {
        let mut this = Self {
            shapes: SecondaryMap::with_capacity(function.nodes.len()),
            divergent_loops: EntitySet::new(),
            partial: EntitySet::new(),
            joins: EntitySet::new(),
            is_guess: matches!(view, View::Likely(_)),
        };
        for (value, node) in function.nodes.iter() {
            if matches!(&node.op, Op::Const(constant) if *constant != Const::Undef) {
                this.shapes[value] = Shape::UNIFORM;
            }
            // Private variables are yet to be interleaved.
            if let (Op::Const(Const::Slot(_)), View::Along(..)) = (&node.op, view) {
                this.shapes[value] = Shape::Linear { stride: 1, by_row: false };
            }
        }
        let given = arguments.iter().rev().chain(std::iter::repeat(&Shape::UNIFORM));
        for (&argument, &shape) in function.arguments().iter().rev().zip(given) {
            this.shapes[argument] = shape;
        }
        // The positions whose whole runs are partial.
        let mut parted = vec![false; schedule.steps.len()];
        let rules = Rules { function, ranges, view };
        let mut split = EntitySet::new();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &schedule.cfg.order {
                let data = &function[block];
                if this.joins.contains(block) {
                    data.params
                        .iter()
                        .for_each(|&param| changed |= this.raise(param, Shape::Varying));
                }
                for &inst in &data.insts {
                    let shape = rules.shape(&function[inst], &this.shapes);
                    this.raise(inst, shape);
                }
                for edge in data.terminator.edges() {
                    let goes_back = schedule.cfg.position(edge.to) <= schedule.cfg.position(block);
                    for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                        changed |= this.raise(param, this.shapes[arg]) && goes_back;
                    }
                }
                let diverges = data
                    .terminator
                    .operand()
                    .is_some_and(|condition| !this.shapes[condition].is_uniform());
                if diverges && view.likely_columns().is_none() && split.insert(block) {
                    this.follow_split(function, schedule, block, &mut parted);
                    changed = true;
                }
            }
        }
        let mut end = 0;
        for (position, &step) in schedule.steps.iter().enumerate() {
            end = end.max(if parted[position] { schedule.ends[position] } else { 0 });
            if let Step::Block(block) = step
                && position < end
            {
                this.partial.insert(block);
            }
        }
        this
    }

    fn raise(&mut self, value: Value, shape: Shape) -> bool {
        let joined = self.shapes[value].join(shape, self.is_guess);
        std::mem::replace(&mut self.shapes[value], joined) != joined
    }

    /// Follows the lanes that part at the end of `block` until they are together again. Each step that
    /// some wait at has a label for the way they came.
    fn follow_split(
        &mut self,
        function: &Function,
        schedule: &Schedule,
        block: Block,
        parted: &mut [bool],
    ) {
        let mut waiting = BTreeMap::<usize, usize>::new();
        let mut labels = 0..;
        let mut fresh = || labels.next().unwrap_or(0);
        let arrive = |joins: &mut EntitySet<Block>,
                      waiting: &mut BTreeMap<usize, usize>,
                      position: usize,
                      label: usize| {
            if *waiting.entry(position).or_insert(label) != label {
                joins.insert(schedule.block_at(position));
                waiting.insert(position, usize::MAX - position);
            }
        };
        for position in schedule.successors(function, Step::Block(block)) {
            arrive(&mut self.joins, &mut waiting, position, fresh());
        }
        while waiting.len() > 1
            && let Some((position, label)) = waiting.pop_first()
        {
            match schedule.steps[position] {
                // All that it dominates is reached by one way.
                Step::Block(_) => {
                    parted[position] = true;
                    schedule.frontiers[position]
                        .iter()
                        .for_each(|&to| arrive(&mut self.joins, &mut waiting, to, label));
                }
                Step::Latch(id) if schedule.loops.contains(id, block) => {
                    // Then its exits have been followed before.
                    if !self.divergent_loops.insert(id) {
                        return;
                    }
                    self.partial.extend(schedule.loops[id].blocks.iter().copied());
                    for exit in schedule.exits(function, id) {
                        self.joins.insert(schedule.block_at(exit));
                        waiting.insert(exit, fresh());
                    }
                }
                Step::Latch(_) => {}
            }
        }
    }
}

struct Rules<'f> {
    function: &'f Function,
    ranges: &'f Ranges,
    view: View,
}

impl Rules<'_> {
    fn shape(&self, node: &Node, shapes: &SecondaryMap<Value, Shape>) -> Shape {
        let in_tile = |shape: Shape| {
            if matches!(self.view, View::Group | View::Launch) { Shape::Varying } else { shape }
        };
        match node.op {
            Op::Query(Query::GlobalSize(_) | Query::GlobalOffset(_) | Query::Globals) => {
                return Shape::UNIFORM;
            }
            Op::Load { .. }
                if self.view == View::Launch && !node.flags.contains(Flags::INVARIANT) =>
            {
                return Shape::Varying;
            }
            Op::Query(Query::LocalId(axis) | Query::GlobalId(axis)) => {
                let (along, by_row) = match self.view {
                    View::Along(dimension, _) => (dimension, false),
                    View::Across => (1, axis == 0),
                    _ => (0, axis == 1),
                };
                return in_tile(Shape::Linear { stride: (axis == along).into(), by_row });
            }
            Op::Query(_) | Op::SubGroup(SubGroupOp::Ballot | SubGroupOp::Reduce(_)) => {
                return in_tile(Shape::UNIFORM);
            }
            Op::SubGroup(SubGroupOp::Shuffle) if shapes[node.args[1]].is_uniform() => {
                return in_tile(Shape::UNIFORM);
            }
            Op::Load { .. } if node.flags.contains(Flags::VOLATILE) && self.view == View::Group => {
                return Shape::Varying;
            }
            Op::Load { .. } => {}
            Op::Call(_) if node.flags.contains(Flags::INVARIANT) => {}
            ref op if op.is_pure() => {}
            _ => return Shape::Varying,
        }
        let args: Option<smallvec::SmallVec<[(i64, bool); 4]>> =
            node.args.iter().map(|&arg| shapes[arg].linear()).collect();
        let Some(args) = args else { return self.guess_choice(node, shapes) };
        let by_row = args.iter().any(|arg| arg.1);
        // Only what addresses are made of is worth working out row by row.
        let is_address_part = node.ty.bits() <= 64
            && !node.ty.is_vector()
            && (node.ty.is_int() || node.ty.space().is_some());
        let repeats = node.op.is_load()
            || node.op.is_pure() && node.args.iter().all(|&arg| !self.function.ty(arg).is_vector());
        let stride = match args.iter().all(|arg| arg.0 == 0) {
            true if !by_row => return Shape::UNIFORM,
            _ if !is_address_part || !repeats => None,
            true => Some(0),
            false => self.stride(node, &args).or_else(|| self.guess(node, &args)),
        };
        stride.map_or(Shape::Varying, |stride| Shape::Linear {
            stride: node.ty.sign_extend(stride as u64),
            by_row,
        })
    }

    fn stride(&self, node: &Node, args: &[(i64, bool)]) -> Option<i64> {
        let stride = |index: usize| args[index].0;
        let constant = || self.function.as_signed(node.args[1]);
        let range = |index: usize| self.ranges.get(self.function, node.args[index]);
        Some(match node.op {
            Op::Binary(BinaryOp::Add) | Op::PtrAdd => stride(0).wrapping_add(stride(1)),
            Op::Binary(BinaryOp::Or | BinaryOp::Xor)
                if range(0).possible_bits() & range(1).possible_bits() == 0 =>
            {
                stride(0).wrapping_add(stride(1))
            }
            Op::Binary(BinaryOp::Sub) => stride(0).wrapping_sub(stride(1)),
            Op::Binary(BinaryOp::Mul) => stride(0).wrapping_mul(constant()?),
            Op::Binary(BinaryOp::Shl) => {
                stride(0)
                    << constant().filter(|count| (0..node.ty.bits().into()).contains(count))?
            }
            Op::Select if stride(1) == stride(2) => stride(1),
            Op::Cast(Cast::Trunc | Cast::PtrToInt | Cast::IntToPtr) => stride(0),
            Op::Cast(cast @ (Cast::SExt | Cast::ZExt)) => {
                // Neighbours differ by the stride itself if the range has no room for a wrapped step.
                let (range, bits) = (range(0), self.function.ty(node.args[0]).bits());
                let cannot_wrap =
                    range.max.abs_diff(range.min) + stride(0).unsigned_abs() < 1 << bits;
                (cannot_wrap && (cast == Cast::SExt || range.is_non_negative()))
                    .then_some(stride(0))?
            }
            _ => return None,
        })
    }

    /// Clamps, wraps and quotients leave most tiles linear.
    fn guess(&self, node: &Node, args: &[(i64, bool)]) -> Option<i64> {
        use BinaryOp::*;
        let columns = self.view.likely_columns()?;
        let stride = match *args {
            [(stride, _)] | [(stride, _), (0, _)] => stride,
            [(0, _), (stride, _)] if matches!(node.op, Op::Binary(op) if op.commutes()) => stride,
            _ => return None,
        };
        let span = stride.unsigned_abs().saturating_mul(columns.into());
        let constant = node.args.get(1).and_then(|&arg| self.function.as_bits(arg));
        let spans = |period: Option<u64>| period.is_none_or(|period| period >= span);
        let power = |count: u64| 1u64.unbounded_shl(count as u32);
        match node.op {
            Op::Cast(Cast::SExt | Cast::ZExt | Cast::Space)
            | Op::Binary(SMin | SMax | UMin | UMax) => Some(stride),
            Op::Binary(SRem | URem) if spans(constant) => Some(stride),
            Op::Binary(SDiv | UDiv) if spans(constant) => Some(0),
            Op::Binary(LShr | AShr) if spans(constant.map(power)) => Some(0),
            Op::Binary(And) if spans(constant.map(|mask| power(mask.trailing_ones().into()))) => {
                Some(stride)
            }
            Op::Binary(And) if spans(constant.map(|mask| power(mask.trailing_zeros().into()))) => {
                Some(0)
            }
            Op::Binary(Or | Xor)
                if spans(constant.map(|bits| power(bits.trailing_zeros().into()))) =>
            {
                Some(stride)
            }
            _ => None,
        }
    }

    /// A choice that depends on the lane mostly falls one way: to the linear side, if the other is an edge value.
    fn guess_choice(&self, node: &Node, shapes: &SecondaryMap<Value, Shape>) -> Shape {
        let (Some(_), Op::Select) = (self.view.likely_columns(), &node.op) else {
            return Shape::Varying;
        };
        // An index meets its bound in few tiles, whereas a test of data may go either way in any.
        let test = &self.function[node.args[0]];
        let is_at_edge = matches!((self.view, &test.op), (View::Likely(_), Op::Compare(_)))
            && test.args.iter().all(|&arg| shapes[arg].linear().is_some());
        match [1, 2].map(|arm| shapes[node.args[arm]].linear()) {
            [Some((0, _)), Some((0, _))] if is_at_edge => Shape::Linear { stride: 0, by_row: true },
            [Some((0, _)), Some((0, _))] | [None, _] | [_, None] => Shape::Varying,
            [Some((a, _)), Some((b, _))] => Shape::Linear {
                stride: if a.abs_diff(1) < b.abs_diff(1) && a != 0 || b == 0 { a } else { b },
                by_row: true,
            },
        }
    }
}
