//! Works out which work-items a thread runs, from its block and its place in that.

use oxcl_ir::BinaryOp::{Add, And, Mul, Sub};
use oxcl_ir::*;

use super::{Blocks, Hidden};

/// Of one work-item along one dimension.
#[derive(Clone, Copy)]
pub struct Place {
    pub group: Value,
    /// Its global id, without the offset.
    pub position: Value,
    /// Whether it lies inside the range.
    pub exists: Value,
}

#[derive(Clone, Copy)]
pub struct Ids<'a> {
    pub blocks: &'a Blocks,
    pub facts: &'a LaunchFacts,
}

impl Ids<'_> {
    pub fn hidden(self, function: &Function, wanted: Hidden) -> Value {
        let from_end = self.blocks.hidden().skip_while(|&it| it != wanted).count();
        function.arguments()[function.arguments().len() - from_end]
    }

    /// The place of the thread's work-item with this `i32` index along the dimension.
    pub fn place(self, builder: &mut Builder, dimension: u8, index: Value) -> Place {
        let (blocks, at) = (self.blocks, usize::from(dimension));
        if self.facts.grid.spans[at] == Span::One {
            let zero = builder.zero(Type::I32);
            let exists = builder.compare(Predicate::Eq, index, zero);
            return Place { group: zero, position: zero, exists };
        }
        let axis = blocks.by_axis([0, 1, 2])[at];
        let mut block = query(builder, Query::GroupId(dimension));
        if blocks.reversible == Some(dimension) {
            let last = builder.binary_imm(
                And,
                self.hidden(builder.function, Hidden::Reversal),
                i32::MAX.into(),
            );
            let distance = builder.flagged(Op::Binary(Sub), Type::I32, &[last, block], Flags::NSW);
            block = builder.intrinsic(Intrinsic::Abs, &[distance]);
        }
        let thread = query(builder, Query::LocalId(axis));
        let factor = builder.int(Type::I32, blocks.factors[at].into());
        let width = match blocks.size {
            Some(size) => builder.int(Type::I32, size[at].into()),
            None => query(builder, Query::LocalSize(axis)),
        };
        let group = multiply_add(builder, block, factor, index);
        // Either way, the positions of a thread's work-items differ by constants.
        let position = if blocks.is_free && axis != 0 {
            // Neighbouring rows have the most loads in common.
            let row = multiply_add(builder, block, width, thread);
            multiply_add(builder, row, factor, index)
        } else {
            let covered = builder.binary(Mul, width, factor);
            let first = multiply_add(builder, block, covered, thread);
            multiply_add(builder, index, width, first)
        };
        let (own, end) = match blocks.is_free {
            true => (position, query(builder, Query::GlobalSize(dimension))),
            false => (group, query(builder, Query::NumGroups(dimension))),
        };
        Place { group, position, exists: builder.compare(Predicate::ULt, own, end) }
    }

    /// The answer to a query of an id, for the work-item at these places.
    pub fn answer(self, builder: &mut Builder, node: &Node, places: &[Place; 3]) -> Option<Value> {
        let id = match node.op {
            Op::Query(Query::GroupId(dimension)) => places[usize::from(dimension)].group,
            Op::Query(Query::GlobalId(dimension)) => {
                let position = places[usize::from(dimension)].position;
                match self.facts.has_no_offset {
                    true => position,
                    false => {
                        let offset = query(builder, Query::GlobalOffset(dimension));
                        builder.flagged(Op::Binary(Add), Type::I32, &[position, offset], NO_WRAP)
                    }
                }
            }
            _ => return None,
        };
        Some(builder.resize(id, node.ty, false))
    }
}

const NO_WRAP: Flags = Flags::NSW.union(Flags::NUW);

fn query(builder: &mut Builder, query: Query) -> Value {
    let wide = builder.query(query, Type::I64);
    builder.cast(Cast::Trunc, wide, Type::I32)
}

/// `a * b + c`, which does not wrap.
fn multiply_add(builder: &mut Builder, a: Value, b: Value, c: Value) -> Value {
    let product = builder.flagged(Op::Binary(Mul), Type::I32, &[a, b], NO_WRAP);
    builder.flagged(Op::Binary(Add), Type::I32, &[product, c], NO_WRAP)
}

pub fn all_exist(builder: &mut Builder, places: &[Place; 3]) -> Value {
    let both = builder.binary(And, places[0].exists, places[1].exists);
    builder.binary(And, both, places[2].exists)
}

/// For a kernel whose threads each run one work-item. Those past the end of the range return at once.
pub fn renumber(function: &mut Function, blocks: &Blocks, facts: &LaunchFacts) {
    let (ids, entry, start) = (Ids { blocks, facts }, function.entry(), function.add_block());
    function[start].insts = std::mem::take(&mut function[entry].insts);
    function[start].terminator = std::mem::take(&mut function[entry].terminator);
    let builder = &mut Builder::new(function, entry);
    let zero = builder.zero(Type::I32);
    let places = [0, 1, 2].map(|dimension| ids.place(builder, dimension, zero));
    if blocks.is_free {
        let (exists, outside) = (all_exist(builder, &places), builder.function.add_block());
        builder.branch(exists, start, outside);
        builder.function[outside].terminator = Terminator::Return(None);
    } else {
        builder.jump(start, &[]);
    }
    function.rewrite(|builder, inst| {
        if builder.block == entry || !matches!(builder.function[inst].op, Op::Query(_)) {
            return Rewrite::Keep;
        }
        let node = builder.function[inst].clone();
        ids.answer(builder, &node, &places).map_or(Rewrite::Keep, Rewrite::Replace)
    });
}
