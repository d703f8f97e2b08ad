//! The loops over the tiles of a group.

use oxcl_ir::*;
use oxcl_passes::copy::Copier;

use crate::queries::POSITIONS;
use crate::tile::Tiling;

type Positions = [Value; POSITIONS];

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

    /// Builds `body` for the tiles of one row of them that have work to do, by the kernel's `limits`. If there
    /// `is_fast_copy`, it is built a second time with `true`, for those in the interior. If one
    /// `must_steer` the group, it runs even if it has no work.
    pub fn along_row(
        &self,
        builder: &mut Builder,
        (limits, arguments): (&Function, &[Value]),
        mut positions: Positions,
        [is_fast_copy, must_steer]: [bool; 2],
        mut body: impl FnMut(&mut Builder, Positions, bool),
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
        let [first, last] = match must_steer {
            true => {
                let final_tile = builder.binary_imm(Add, count, -1);
                let first = builder.binary(UMin, first, final_tile);
                let second = builder.binary_imm(Add, first, 1);
                [first, builder.binary(UMax, last, second)]
            }
            false => [first, last],
        };
        let tiles_before = builder.binary(Mul, positions[3], count);
        let mut run = |builder: &mut Builder, position: Value, is_inside: bool| {
            (positions[0], positions[3]) = (position, builder.binary(Add, tiles_before, position));
            body(builder, positions, is_inside);
            builder.binary_imm(Add, position, 1)
        };
        let [head, choose, edge, done] = [(); 4].map(|()| builder.function.add_block());
        builder.jump(head, &[first]);
        builder.block = head;
        let position = builder.function.add_param(head, Type::I64);
        let more = builder.compare(Predicate::ULt, position, last);
        builder.branch(more, if is_fast_copy { choose } else { edge }, done);
        if is_fast_copy {
            let interior = builder.function.add_block();
            builder.block = choose;
            let [is_past, is_before] = [(Predicate::UGe, start), (Predicate::ULt, end)]
                .map(|(test, limit)| builder.compare(test, position, limit));
            let is_inside = builder.binary(And, is_past, is_before);
            builder.branch(is_inside, Edge::new(interior, &[position]), edge);
            builder.block = interior;
            let position = builder.function.add_param(interior, Type::I64);
            let next = run(builder, position, true);
            let stays = builder.compare(Predicate::ULt, next, end);
            builder.branch(stays, Edge::new(interior, &[next]), Edge::new(head, &[next]));
        }
        builder.block = edge;
        let next = run(builder, position, false);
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
