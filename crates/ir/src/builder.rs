//! Appends instructions to a function, working out their types.

use std::cmp::Ordering::{Equal, Greater, Less};

use rustc_hash::FxHashMap;

use crate::*;

pub struct Builder<'f> {
    pub function: &'f mut Function,
    /// The block that instructions are appended to.
    pub block: Block,
    /// Given to each new instruction.
    pub location: Location,
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function, block, location: Location::default() }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.flagged(op, ty, args, Flags::empty())
    }

    pub fn flagged(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        self.function
            .append(self.block, Node { op, args: args.into(), ty, flags, location: self.location })
    }

    /// An integer or `bool` constant, the same in every lane.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.function.constant(ty, Const::Bits(value as u64))
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.function.constant(ty, Const::Bits(ty.float_to_bits(value)))
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.int(Type::BOOL, value.into())
    }

    /// The value of any type whose bits are all zero, or null.
    pub fn zero(&mut self, ty: Type) -> Value {
        self.function.constant(ty, if ty.bits() == 0 { Const::Null } else { Const::Bits(0) })
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.function.constant(ty, Const::Undef)
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.inst(Op::Binary(op), self.ty(a), &[a, b])
    }

    /// An integer operation whose second operand is a constant.
    pub fn binary_imm(&mut self, op: BinaryOp, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.binary(op, a, b)
    }

    /// Flips every bit of an integer or `bool`.
    pub fn not(&mut self, value: Value) -> Value {
        self.binary_imm(BinaryOp::Xor, value, -1)
    }

    pub fn compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Value {
        self.inst(Op::Compare(predicate), self.ty(a).with_scalar(Scalar::Bool), &[a, b])
    }

    pub fn compare_imm(&mut self, predicate: Predicate, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.compare(predicate, a, b)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.inst(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// Gives `value` itself if it already has the type.
    pub fn cast(&mut self, cast: Cast, value: Value, to: Type) -> Value {
        if self.ty(value) == to { value } else { self.inst(Op::Cast(cast), to, &[value]) }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        match self.ty(value).bits().cmp(&to.bits()) {
            Equal => value,
            Greater => self.cast(Cast::Trunc, value, to),
            Less => self.cast(if signed { Cast::SExt } else { Cast::ZExt }, value, to),
        }
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Value {
        self.inst(Op::Intrinsic(intrinsic), self.ty(args[0]), args)
    }

    pub fn ptr_add(&mut self, pointer: Value, bytes: Value) -> Value {
        let lanes = self.ty(pointer).lanes.max(self.ty(bytes).lanes);
        self.inst(Op::PtrAdd, self.ty(pointer).with_lanes(lanes), &[pointer, bytes])
    }

    /// `pointer` moved by a constant number of bytes.
    pub fn offset(&mut self, layout: DataLayout, pointer: Value, bytes: i64) -> Value {
        let Some(space) = self.ty(pointer).space().filter(|_| bytes != 0) else { return pointer };
        let bytes = self.int(layout.pointer_int(space), bytes);
        self.ptr_add(pointer, bytes)
    }

    /// Gives `scalar` itself for one lane.
    pub fn splat(&mut self, scalar: Value, lanes: u16) -> Value {
        if lanes == 1 {
            scalar
        } else {
            self.inst(Op::Splat, self.ty(scalar).with_lanes(lanes), &[scalar])
        }
    }

    /// Gives the scalar itself if there is only one.
    pub fn build(&mut self, lanes: &[Value]) -> Value {
        match *lanes {
            [only] => only,
            _ => self.inst(Op::Build, self.ty(lanes[0]).with_lanes(lanes.len() as u16), lanes),
        }
    }

    /// Gives a scalar itself.
    pub fn extract(&mut self, vector: Value, lane: u16) -> Value {
        if !self.ty(vector).is_vector() {
            return vector;
        }
        let lane = self.int(Type::I32, lane.into());
        self.inst(Op::Extract, self.ty(vector).element(), &[vector, lane])
    }

    pub fn insert(&mut self, vector: Value, scalar: Value, lane: u16) -> Value {
        let lane = self.int(Type::I32, lane.into());
        self.inst(Op::Insert, self.ty(vector), &[vector, scalar, lane])
    }

    /// Picks two lanes or more.
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: &[u16]) -> Value {
        self.inst(Op::Shuffle(lanes.into()), self.ty(a).with_lanes(lanes.len() as u16), &[a, b])
    }

    pub fn load(&mut self, ty: Type, pointer: Value, align: u32) -> Value {
        self.inst(Op::Load { align }, ty, &[pointer])
    }

    pub fn store(&mut self, pointer: Value, value: Value, align: u32) -> Value {
        self.inst(Op::Store { align }, Type::VOID, &[pointer, value])
    }

    /// Stores a value of any type as its [`Type::in_memory`], at any address.
    pub fn spill(&mut self, pointer: Value, value: Value) {
        let value = self.cast(Cast::SExt, value, self.ty(value).in_memory());
        self.store(pointer, value, 1);
    }

    /// Loads what [`Builder::spill`] stored.
    pub fn reload(&mut self, ty: Type, pointer: Value) -> Value {
        let value = self.load(ty.in_memory(), pointer, 1);
        if ty.is_bool() { self.compare_imm(Predicate::SLt, value, 0) } else { value }
    }

    pub fn query(&mut self, query: Query, ty: Type) -> Value {
        self.inst(Op::Query(query), ty, &[])
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.function[self.block].terminator = terminator;
    }

    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge::new(to, args)));
    }

    pub fn branch(
        &mut self,
        condition: Value,
        if_true: impl Into<Edge>,
        if_false: impl Into<Edge>,
    ) {
        self.terminate(Terminator::Branch(condition, [if_true.into(), if_false.into()]));
    }

    pub fn ret(&mut self, value: Option<Value>) {
        self.terminate(Terminator::Return(value));
    }

    /// Builds a choice between two pieces of code, and goes on after it with what the chosen one gave.
    pub fn if_else(
        &mut self,
        condition: Value,
        if_true: impl FnOnce(&mut Self) -> Values,
        if_false: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let [then, otherwise, join] = [(); 3].map(|()| self.function.add_block());
        self.branch(condition, then, otherwise);
        self.block = then;
        let results = if_true(self);
        self.jump(join, &results);
        self.block = otherwise;
        let results = if_false(self);
        self.jump(join, &results);
        self.block = join;
        results
            .iter()
            .map(|&result| self.function.add_param(join, self.function.ty(result)))
            .collect()
    }
}

/// What [`Function::rewrite`] does with an instruction.
pub enum Rewrite {
    /// It stays, after whatever was built.
    Keep,
    /// It goes, and its users take this value.
    Replace(Value),
    /// It goes, and had no users.
    Remove,
}

impl Function {
    /// Offers each instruction to `rewrite`, with a builder that stands just before it and may add
    /// blocks. Definitions come before their uses, and operands are already replaced. What is built is
    /// not offered. Unreachable blocks are emptied.
    pub fn rewrite(&mut self, mut rewrite: impl FnMut(&mut Builder, Value) -> Rewrite) {
        let order = cfg::prune(self);
        let mut replaced = FxHashMap::<Value, Value>::default();
        for block in order {
            let insts = std::mem::take(&mut self[block].insts);
            let mut terminator = std::mem::take(&mut self[block].terminator);
            let mut builder = Builder::new(self, block);
            for inst in insts {
                if !replaced.is_empty() {
                    for arg in &mut builder.function[inst].args {
                        *arg = replaced.get(arg).copied().unwrap_or(*arg);
                    }
                }
                builder.location = builder.function[inst].location;
                match rewrite(&mut builder, inst) {
                    Rewrite::Keep => builder.function[builder.block].insts.push(inst),
                    Rewrite::Replace(value) => drop(replaced.insert(inst, value)),
                    Rewrite::Remove => {}
                }
            }
            terminator.map_uses(|value| replaced.get(&value).copied().unwrap_or(value));
            builder.terminate(terminator);
        }
    }
}
