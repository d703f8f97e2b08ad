//! The loops over the tiles of a group.

use oxcl_ir::*;
use oxcl_passes::copy::Copier;

use crate::queries::POSITIONS;
use crate::tile::Tiling;

type Positions = [Value; POSITIONS];

/// Where a tile lies in its row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stretch {
    Interior,
    Edge,
    Idle,
}

pub struct Tiles<'t> {
    pub tiling: &'t Tiling,
    /// The work-items along each axis.
    pub lengths: [Value; 3],
}

impl Tiles<'_> {
    /// Builds `body` for every tile along the axes from `first_axis` on, and for the first tile along the others.
    pub fn for_each(
        &self,
        builder: &mut Builder,
        first_axis: usize,
        body: impl FnOnce(&mut Builder, Positions),
    ) {
        let zero = builder.int(Type::I64, 0);
        let (mut positions, mut headers) = ([zero; POSITIONS], [builder.block; 3]);
        let axes = (first_axis..3).filter(|&axis| self.tiling.counts()[axis] != Some(1));
        for axis in axes.clone().rev() {
            headers[axis] = builder.function.add_block();
            builder.jump(headers[axis], &[zero, positions[3]]);
            builder.block = headers[axis];
            [positions[axis], positions[3]] =
                [(); 2].map(|()| builder.function.add_param(headers[axis], Type::I64));
        }
        body(builder, positions);
        let tile = builder.binary_imm(BinaryOp::Add, positions[3], 1);
        for axis in axes {
            let (next, count) = (
                builder.binary_imm(BinaryOp::Add, positions[axis], 1),
                self.reaching(builder, axis, self.lengths[axis]),
            );
            let (more, after) =
                (builder.compare(Predicate::ULt, next, count), builder.function.add_block());
            builder.branch(more, Edge::new(headers[axis], &[next, tile]), after);
            builder.block = after;
        }
    }

    /// Builds `body` for each stretch of one row of tiles, by the kernel's `limits`. Without a fast copy the interior
    /// counts as edge, and without an idle copy the idle tiles are skipped. If one `must_steer` the group, it runs even so.
    pub fn along_row(
        &self,
        builder: &mut Builder,
        (limits, arguments): (&Function, &[Value]),
        mut positions: Positions,
        [is_fast_copy, is_idle_copy, must_steer]: [bool; 3],
        mut body: impl FnMut(&mut Builder, Positions, Stretch),
    ) {
        use BinaryOp::*;
        let arguments = [arguments, &positions].concat();
        let rows: Vec<_> =
            (0..self.tiling.rows).map(|row| evaluate(builder, limits, &arguments, row)).collect();
        // The interior is that of every row, and a tile has work if any has.
        let [start, end, first, last] =
            [(0, UMax), (1, UMin), (2, UMin), (3, UMax)].map(|(index, op)| {
                let limit = rows[1..]
                    .iter()
                    .fold(rows[0][index], |limit, row| builder.binary(op, limit, row[index]));
                builder.binary(UMin, limit, self.lengths[0])
            });
        let [end, first] =
            [end, first].map(|limit| builder.binary_imm(UDiv, limit, self.tiling.columns.into()));
        let [start, last] = [start, last].map(|limit| self.reaching(builder, 0, limit));
        let count = self.reaching(builder, 0, self.lengths[0]);
        let [first, last] = match must_steer && !is_idle_copy {
            true => {
                let final_tile = builder.binary_imm(Add, count, -1);
                let first = builder.binary(UMin, first, final_tile);
                let second = builder.binary_imm(Add, first, 1);
                [first, builder.binary(UMax, last, second)]
            }
            false => [first, last],
        };
        let tiles_before = builder.binary(Mul, positions[3], count);
        let mut run = |builder: &mut Builder, position: Value, stretch: Stretch| {
            (positions[0], positions[3]) = (position, builder.binary(Add, tiles_before, position));
            body(builder, positions, stretch);
            builder.binary_imm(Add, position, 1)
        };
        let [head, choose, done] = [(); 3].map(|()| builder.function.add_block());
        let [from, to] =
            if is_idle_copy { [builder.int(Type::I64, 0), count] } else { [first, last] };
        builder.jump(head, &[from]);
        builder.block = head;
        let position = builder.function.add_param(head, Type::I64);
        let more = builder.compare(Predicate::ULt, position, to);
        builder.branch(more, choose, done);
        builder.block = choose;
        let is_within = |builder: &mut Builder, start: Value, end: Value| {
            let [is_past, is_before] = [(Predicate::UGe, start), (Predicate::ULt, end)]
                .map(|(test, limit)| builder.compare(test, position, limit));
            builder.binary(And, is_past, is_before)
        };
        // A loop to the stretch's end, if the tile lies in it.
        let mut run_stretch =
            |builder: &mut Builder, stretch: Stretch, is_there: Value, end: Value| {
                let [inner, elsewhere] = [(); 2].map(|()| builder.function.add_block());
                builder.branch(is_there, Edge::new(inner, &[position]), elsewhere);
                builder.block = inner;
                let position = builder.function.add_param(inner, Type::I64);
                let next = run(builder, position, stretch);
                let stays = builder.compare(Predicate::ULt, next, end);
                builder.branch(stays, Edge::new(inner, &[next]), Edge::new(head, &[next]));
                builder.block = elsewhere;
            };
        if is_idle_copy {
            let has_work = is_within(builder, first, last);
            let is_early = builder.compare(Predicate::ULt, position, first);
            let (is_idle, end) = (builder.not(has_work), builder.select(is_early, first, count));
            run_stretch(builder, Stretch::Idle, is_idle, end);
        }
        if is_fast_copy {
            let is_inside = is_within(builder, start, end);
            run_stretch(builder, Stretch::Interior, is_inside, end);
        }
        let next = run(builder, position, Stretch::Edge);
        builder.jump(head, &[next]);
        builder.block = done;
    }

    /// The tiles that it takes to cover so many work-items.
    fn reaching(&self, builder: &mut Builder, axis: usize, items: Value) -> Value {
        let step = i64::from(self.tiling.steps()[axis]);
        let padded = builder.binary_imm(BinaryOp::Add, items, step - 1);
        builder.binary_imm(BinaryOp::UDiv, padded, step)
    }

    /// The lanes of a tile that are work-items.
    pub fn mask(&self, builder: &mut Builder, positions: Positions) -> Value {
        let (width, columns) = (self.tiling.width(), u64::from(self.tiling.columns));
        let mut mask = builder.int(Type::BOOL.with_lanes(width), 1);
        for axis in (0..2).filter(|&axis| self.tiling.overhangs(axis)) {
            let within = (0..u64::from(width))
                .map(|lane| if axis == 0 { lane % columns } else { lane / columns });
            let within = builder
                .function
                .constant(Type::I32.with_lanes(width), Const::Lanes(within.collect()));
            let start = builder.binary_imm(
                BinaryOp::Mul,
                positions[axis],
                self.tiling.steps()[axis].into(),
            );
            let left = builder.binary(BinaryOp::Sub, self.lengths[axis], start);
            let left = builder.cast(Cast::Trunc, left, Type::I32);
            let left = builder.splat(left, width);
            let is_inside = builder.compare(Predicate::SLt, within, left);
            mask = builder.binary(BinaryOp::And, mask, is_inside);
        }
        mask
    }
}

/// Of a function of one block, for the first work-item of a row.
fn evaluate(builder: &mut Builder, limits: &Function, arguments: &[Value], row: u16) -> [Value; 4] {
    let (mut copier, body) = (Copier::default(), &limits[limits.entry()]);
    copier.values.extend(limits.arguments().iter().copied().zip(arguments.iter().copied()));
    for &inst in &body.insts {
        match limits[inst].op {
            Op::Query(Query::LocalId(axis)) => {
                _ = copier
                    .values
                    .insert(inst, builder.int(limits.ty(inst), i64::from(axis) * i64::from(row)))
            }
            _ => _ = copier.copy_inst(limits, inst, builder.function, builder.block),
        }
    }
    let result = copier.value(
        limits,
        body.terminator.operand().expect("it returns the limits"),
        builder.function,
    );
    [0, 1, 2, 3].map(|index| builder.extract(result, index))
}
