//! Builds scalar code that runs for each lane that is on, from the lowest.

use oxcl_ir::*;

use super::address::Address;
use super::{Lanes, Widener};

/// How a lane finds its scalar.
enum Source {
    Same(Value),
    /// In memory that holds one for each lane.
    Table(Value, Type),
    /// A pointer, as `start` plus `scale` times an entry of the table.
    Indexed {
        start: Value,
        table: Value,
        ty: Type,
        is_signed: bool,
        scale: u32,
    },
}

impl Widener<'_, '_> {
    /// `body` takes one lane's `operands` and gives its scalars of the types of `results`, which are
    /// gathered into vectors. If it is one `access`, through its first operand, it is short enough to be written
    /// out for each lane when all are on.
    pub(super) fn for_each_lane(
        &mut self,
        operands: &[Value],
        results: &[Type],
        access: Option<Value>,
        body: impl Fn(&mut Builder, &[Value]) -> Values,
    ) -> Values {
        let sources: Vec<Vec<Source>> = operands
            .iter()
            .enumerate()
            .map(|(index, &operand)| self.sources(operand, access.filter(|_| index == 0)))
            .collect();
        let tables: Values =
            results.iter().map(|&ty| self.table(self.wide(ty).in_memory())).collect();
        let run = |this: &mut Self, lane: Value| {
            let operand = |fields: &Vec<Source>| {
                let fields: Values = fields.iter().map(|field| this.read(field, lane)).collect();
                this.out.build(&fields)
            };
            let args: Values = sources.iter().map(operand).collect();
            for (result, &table) in body(this.out, &args).into_iter().zip(&tables) {
                let result = this.out.cast(Cast::ZExt, result, this.out.ty(result).in_memory());
                let pointer = this.entry(table, this.out.ty(result), lane);
                this.out.store(pointer, result, 1);
            }
        };

        let [head, after] = [(); 2].map(|()| self.out.function.add_block());
        let bits = self.mask_bits(self.mask);
        if access.is_some() && self.width() <= 16 {
            let (unrolled, all) = (
                self.out.function.add_block(),
                self.out.compare_imm(Predicate::Eq, bits, (1 << self.width()) - 1),
            );
            self.out.branch(all, unrolled, Edge::new(head, &[bits]));
            self.out.block = unrolled;
            for lane in 0..self.width() {
                let lane = self.out.int(Type::I64, lane.into());
                run(self, lane);
            }
            self.out.jump(after, &[]);
        } else {
            self.out.jump(head, &[bits]);
        }
        self.out.block = head;
        let left = self.out.function.add_param(head, Type::I64);
        let lane = self.out.intrinsic(Intrinsic::Ctz, &[left]);
        run(self, lane);
        let lower = self.out.binary_imm(BinaryOp::Add, left, -1);
        let rest = self.out.binary(BinaryOp::And, left, lower);
        let more = self.out.compare_imm(Predicate::Ne, rest, 0);
        self.out.branch(more, Edge::new(head, &[rest]), after);

        self.out.block = after;
        let vector = |(&ty, &table): (&Type, &Value)| {
            let vector = self.out.load(self.wide(ty).in_memory(), table, 1);
            if ty.is_bool() { self.out.compare_imm(Predicate::Ne, vector, 0) } else { vector }
        };
        results.iter().zip(&tables).map(vector).collect()
    }

    /// Memory for one vector.
    fn table(&mut self, ty: Type) -> Value {
        let size = self.job.layout.size_of(ty);
        self.out.function.add_slot("", Extent { size, align: size.min(64) as u32 })
    }

    fn table_of(&mut self, vector: Value) -> Value {
        let vector = self.out.cast(Cast::ZExt, vector, self.out.ty(vector).in_memory());
        let table = self.table(self.out.ty(vector));
        self.out.store(table, vector, 1);
        table
    }

    /// One for each field.
    fn sources(&mut self, value: Value, access: Option<Value>) -> Vec<Source> {
        let ty = self.source.ty(value).element();
        if let Some(access) = access
            && let Address::Indexed { starts, indices, scale } = self.address(access)
            && let [start] = starts[..]
        {
            let (table, ty, is_signed) = self
                .loaded_indices(access)
                .unwrap_or_else(|| (self.table_of(indices), self.out.ty(indices).element(), true));
            return vec![Source::Indexed { start, table, ty, is_signed, scale }];
        }
        let fields = self.fields(value);
        let source = |lanes: Lanes| match lanes {
            Lanes::Linear(firsts, 0) if firsts.len() == 1 => Source::Same(firsts[0]),
            _ => {
                let vector = self.spread(&lanes);
                Source::Table(self.table_of(vector), ty)
            }
        };
        fields.into_iter().map(source).collect()
    }

    fn entry(&mut self, table: Value, ty: Type, lane: Value) -> Value {
        let offset = self.out.binary_imm(BinaryOp::Mul, lane, self.job.layout.size_of(ty) as i64);
        self.out.ptr_add(table, offset)
    }

    fn read(&mut self, source: &Source, lane: Value) -> Value {
        let (table, ty) = match *source {
            Source::Same(value) => return value,
            Source::Table(table, ty) | Source::Indexed { table, ty, .. } => (table, ty),
        };
        let pointer = self.entry(table, ty.in_memory(), lane);
        // Volatile, or a known lane would be taken out of the vector that was stored, which is slower.
        let value =
            self.out.flagged(Op::Load { align: 1 }, ty.in_memory(), &[pointer], Flags::VOLATILE);
        match *source {
            Source::Indexed { start, scale, is_signed, .. } => {
                let index = self.out.resize(value, Type::I64, is_signed);
                let bytes = self.out.binary_imm(BinaryOp::Mul, index, scale.into());
                self.out.ptr_add(start, bytes)
            }
            _ if ty.is_bool() => self.out.compare_imm(Predicate::Ne, value, 0),
            _ => value,
        }
    }
}
