//! Atomics, calls and the like, which happen for one lane after another.

use oxcl_ir::*;

use super::{Lanes, Widener};

/// The operation that merges the operands of several atomics into one.
pub fn combining(op: AtomicOp) -> Option<BinaryOp> {
    Some(match op {
        AtomicOp::Add => BinaryOp::Add,
        AtomicOp::And => BinaryOp::And,
        AtomicOp::Or => BinaryOp::Or,
        AtomicOp::Xor => BinaryOp::Xor,
        AtomicOp::SMin => BinaryOp::SMin,
        AtomicOp::SMax => BinaryOp::SMax,
        AtomicOp::UMin => BinaryOp::UMin,
        AtomicOp::UMax => BinaryOp::UMax,
        _ => return None,
    })
}

/// `bool` is never in memory.
fn stored(ty: Type) -> Type {
    if ty.is_bool() { ty.with_scalar(Scalar::I8) } else { ty }
}

impl Widener<'_, '_> {
    pub(super) fn each_lane(&mut self, inst: Value) -> Lanes {
        let node = &self.source[inst];
        if let Some(combined) = self.one_atomic(node) {
            return combined;
        }
        // A call of the library's is its rare slow path, and no concern of the author's.
        if !node.flags.contains(Flags::INVARIANT) {
            self.note("this runs for one work-item at a time");
        }
        let operands: Vec<Vec<Lanes>> = node.args.iter().map(|&arg| self.fields(arg)).collect();
        let tables: Vec<Vec<Option<Value>>> = operands
            .iter()
            .map(|fields| fields.iter().map(|field| self.table_of(field)).collect())
            .collect();
        let result = stored(self.wide(node.ty));
        let results: Values = (0..if node.ty.is_void() { 0 } else { node.ty.lanes })
            .map(|_| self.table(result))
            .collect();

        let [body, after] = [(); 2].map(|()| self.out.function.add_block());
        let bits = self.mask_bits(self.mask);
        self.out.jump(body, &[bits]);
        self.out.block = body;
        let left = self.out.function.add_param(body, Type::I64);
        let lane = self.out.intrinsic(Intrinsic::Ctz, &[left]);
        let mut args = Values::new();
        for ((&arg, fields), tables) in node.args.iter().zip(&operands).zip(tables) {
            let ty = self.source.ty(arg).element();
            let fields: Values = fields
                .iter()
                .zip(tables)
                .map(|(field, table)| self.read_lane(field, table, ty, lane))
                .collect();
            args.push(self.out.build(&fields));
        }
        let value = self.out.flagged(node.op.clone(), node.ty, &args, node.flags);
        for (field, &table) in (0..).zip(&results) {
            let scalar = self.out.extract(value, field);
            let scalar = if node.ty.is_bool() {
                self.out.cast(Cast::ZExt, scalar, Type::I8)
            } else {
                self.reinterpret(scalar, result.element())
            };
            let pointer = self.entry(table, result, lane);
            self.out.store(pointer, scalar, 1);
        }
        let lower = self.out.binary_imm(BinaryOp::Add, left, -1);
        let rest = self.out.binary(BinaryOp::And, left, lower);
        let more = self.out.compare_imm(Predicate::Ne, rest, 0);
        self.out.branch(more, Edge::new(body, &[rest]), after);

        self.out.block = after;
        let field = |&table: &Value| {
            let vector = self.out.load(result, table, 1);
            Lanes::Varying(if node.ty.is_bool() {
                self.out.compare_imm(Predicate::Ne, vector, 0)
            } else {
                vector
            })
        };
        let mut fields: Vec<Lanes> = results.iter().map(field).collect();
        if fields.len() == 1 { fields.remove(0) } else { Lanes::Fields(fields) }
    }

    /// Memory for one vector.
    pub(super) fn table(&mut self, ty: Type) -> Value {
        let size = self.job.layout.size_of(ty);
        self.out.function.add_slot("", Extent { size, align: size.min(64) as u32 })
    }

    /// Memory that holds the value of each lane, unless they are all the same.
    fn table_of(&mut self, lanes: &Lanes) -> Option<Value> {
        if matches!(lanes, Lanes::Linear(firsts, 0) if firsts.len() == 1) {
            return None;
        }
        let vector = self.spread(lanes);
        let vector = self.out.cast(Cast::ZExt, vector, stored(self.out.ty(vector)));
        let table = self.table(self.out.ty(vector));
        self.out.store(table, vector, 1);
        Some(table)
    }

    fn entry(&mut self, table: Value, ty: Type, lane: Value) -> Value {
        let offset =
            self.out.binary_imm(BinaryOp::Mul, lane, self.job.layout.size_of(ty.element()) as i64);
        self.out.ptr_add(table, offset)
    }

    fn read_lane(&mut self, lanes: &Lanes, table: Option<Value>, ty: Type, lane: Value) -> Value {
        let Some(table) = table else { return self.lane(lanes, ty, Some(lane)) };
        let pointer = self.entry(table, stored(ty), lane);
        let value = self.out.load(stored(ty), pointer, 1);
        if ty.is_bool() { self.out.compare_imm(Predicate::Ne, value, 0) } else { value }
    }

    /// Does the atomics of all lanes on one location as one, and works out what each would have seen.
    fn one_atomic(&mut self, node: &Node) -> Option<Lanes> {
        let Op::Atomic(atomic, ..) = node.op else { return None };
        let op = if atomic == AtomicOp::Sub { BinaryOp::Add } else { combining(atomic)? };
        if !self.shapes[node.args[0]].is_uniform() {
            return None;
        }
        let operands = self.vector(node.args[1]);
        let (mut running, identity) = self.with_identity(op, operands);
        let args =
            [self.first(node.args[0], 0), self.out.inst(Op::Reduce(op), node.ty, &[running])];
        let old = self.out.flagged(node.op.clone(), node.ty, &args, node.flags);

        let width = self.width();
        let shifted = |out: &mut Builder, vector: Value, by: u16| {
            let picks: Vec<u16> =
                (0..width).map(|lane| lane.checked_sub(by).unwrap_or(width)).collect();
            out.shuffle(vector, identity, &picks)
        };
        running = shifted(self.out, running, 1);
        for step in 0..width.ilog2() {
            let earlier = shifted(self.out, running, 1 << step);
            running = self.out.binary(op, running, earlier);
        }
        let old = self.out.splat(old, width);
        Some(Lanes::Varying(self.out.binary(
            if atomic == AtomicOp::Sub { BinaryOp::Sub } else { op },
            old,
            running,
        )))
    }
}
