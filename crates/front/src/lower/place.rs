//! Objects in memory: finding them, and reading and writing them.

use oxcl_ir::{self as ir, AddressSpace, Const, Flags, Op, Predicate, Value};

use super::Lowering;
use crate::arith::Arith;
use crate::ast::{Expr, ExprKind, ExprRef, Home, Lanes, Variable};
use crate::limits::with_stack;
use crate::types::{BitRange, Type};

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub pointer: Value,
    pub align: u32,
    /// The type of the whole value in memory.
    pub ty: ir::Type,
    pub flags: Flags,
    part: Within,
}

/// The part of the value in memory that a place stands for.
#[derive(Clone, Copy)]
enum Within {
    Whole,
    Lanes(Lanes, u8),
    Lane(Value),
    Bits(BitRange, Arith),
}

impl<'a> Lowering<'_, '_, 'a> {
    pub(super) fn place_at(&self, pointer: Value, ty: Type) -> Place {
        let flags = if ty.is_volatile() { Flags::VOLATILE } else { Flags::empty() };
        Place {
            pointer,
            align: self.context.extent(ty).align,
            ty: ty.ir(),
            flags,
            part: Within::Whole,
        }
    }

    pub(super) fn temporary(&mut self, ty: Type) -> Place {
        let slot = self.builder.function.add_slot("", self.context.extent(ty));
        self.place_at(slot, ty.unqualified())
    }

    pub(super) fn variable(&mut self, variable: &'a Variable<'a>) -> Place {
        let variable = self.stand_in.take().unwrap_or(variable);
        self.mention(variable);
        let ty = variable.ty.get();
        let pointer = match variable.home.get() {
            Some(Home::Private(pointer)) => pointer,
            _ if variable.is_private() => {
                let slot = self
                    .builder
                    .function
                    .add_slot(self.context.name(variable.name), self.context.extent(ty));
                variable.home.set(Some(Home::Private(slot)));
                slot
            }
            _ => {
                let global = Const::Global(self.context.global(variable));
                self.builder.function.constant(ir::Type::ptr(ty.address_space()), global)
            }
        };
        self.place_at(pointer, ty)
    }

    /// The object of type `ty` at `offset` in another.
    pub(super) fn inside(
        &mut self,
        whole: &Place,
        offset: u64,
        ty: Type,
        bits: Option<BitRange>,
    ) -> Place {
        let pointer = self.builder.offset(self.layout, whole.pointer, offset as i64);
        let part = bits
            .zip(ty.as_scalar())
            .map_or(Within::Whole, |(bits, arith)| Within::Bits(bits, arith));
        let own = self.place_at(pointer, ty);
        Place {
            align: alignment_at(whole.align, offset),
            flags: own.flags | whole.flags,
            part,
            ..own
        }
    }

    /// Where an lvalue or an aggregate is. Any other value is put in a temporary.
    pub(super) fn place(&mut self, expr: ExprRef<'a>) -> Place {
        match expr.kind {
            ExprKind::Variable(variable) => self.variable(variable),
            _ => with_stack(|| self.compound_place(expr)),
        }
    }

    fn compound_place(&mut self, expr: ExprRef<'a>) -> Place {
        match expr.kind {
            ExprKind::CompoundLiteral(variable) => {
                self.declare(variable);
                self.variable(variable)
            }
            ExprKind::Deref(pointer) => self.pointee(pointer, expr.ty),
            ExprKind::Member(base, field) => {
                let whole = self.place(base);
                self.inside(&whole, field.offset, expr.ty, field.bits)
            }
            ExprKind::Swizzle(base, lanes) => {
                let (vector, count) = (self.place(base), expr.ty.ir().lanes as u8);
                let lanes = match vector.part {
                    Within::Lanes(first, known) => lanes
                        .iter(count)
                        .map(|lane| if lane < known { first.get(lane) } else { NO_LANE })
                        .collect(),
                    _ => lanes,
                };
                Place { part: Within::Lanes(lanes, count), ..vector }
            }
            ExprKind::Lane(base, index) => {
                let (vector, mut index) = (self.place(base), self.value(index));
                if let Within::Lanes(lanes, count) = vector.part {
                    let table = Const::Lanes(lanes.iter(count).map(u64::from).collect());
                    let table = self
                        .builder
                        .function
                        .constant(ir::Type::I32.with_lanes(count.into()), table);
                    index = self.builder.inst(Op::Extract, ir::Type::I32, &[table, index]);
                }
                Place { part: Within::Lane(index), ..vector }
            }
            ExprKind::Convert(inner) if expr.ty.is_aggregate() => self.place(inner),
            ExprKind::Assign(target, value) if expr.ty.is_aggregate() => {
                let (source, target) = (self.place(value), self.place(target));
                self.locate(expr.loc);
                self.copy(&target, &source, expr.ty);
                target
            }
            _ => {
                let temporary = self.temporary(expr.ty);
                self.evaluate_into(&temporary, expr);
                temporary
            }
        }
    }

    /// What `pointer` points to. An element is no better aligned than its array or its size.
    pub(super) fn pointee(&mut self, pointer: ExprRef<'a>, ty: Type) -> Place {
        let (base, step) = match pointer.kind {
            ExprKind::Offset(base, index, stride) => (base, Some((index, stride))),
            _ => (pointer, None),
        };
        let (mut pointer, mut align) = match base.kind {
            ExprKind::AddressOf(object) => {
                let whole = self.place(object);
                (whole.pointer, whole.align)
            }
            _ => (self.value(base), self.context.extent(ty).align),
        };
        if let Some((index, stride)) = step {
            pointer = self.offset(pointer, index, stride);
            align = alignment_at(align, stride.unsigned_abs().into());
        }
        Place { align, ..self.place_at(pointer, ty) }
    }

    /// Evaluates `expr` into a place that the expression cannot see.
    pub(super) fn evaluate_into(&mut self, target: &Place, expr: ExprRef<'a>) {
        if !expr.ty.is_aggregate() {
            let value = self.value(expr);
            return self.store(target, value);
        }
        with_stack(|| match expr.kind {
            ExprKind::Call(call) => drop(self.call(call, expr, Some(target))),
            ExprKind::Closure(captures) => self.fill(target, captures.parts),
            ExprKind::Comma(first, second) => {
                self.discard(first);
                self.evaluate_into(target, second);
            }
            ExprKind::Statements(&(statements, Some(last))) => {
                statements.iter().for_each(|&statement| self.statement(statement));
                self.evaluate_into(target, last);
            }
            ExprKind::Conditional(&[condition, yes, no]) => {
                self.choose(condition, ir::Type::VOID, |this, holds| {
                    this.evaluate_into(target, if holds { yes } else { no });
                    None
                });
            }
            _ => {
                let source = self.place(expr);
                self.locate(expr.loc);
                self.copy(target, &source, expr.ty);
            }
        });
    }

    pub(super) fn byte_count(&mut self, ty: Type) -> Value {
        self.builder.int(self.layout.size_type(), self.context.extent(ty).size as i64)
    }

    pub(super) fn copy(&mut self, target: &Place, source: &Place, ty: Type) {
        if self.context.extent(ty).size > 0 {
            let (bytes, align) = (self.byte_count(ty), target.align.min(source.align));
            let args = [target.pointer, source.pointer, bytes];
            self.builder.flagged(
                Op::MemCopy { align },
                ir::Type::VOID,
                &args,
                target.flags | source.flags,
            );
        }
    }

    pub(super) fn load_whole(&mut self, place: &Place) -> Value {
        let op = Op::Load { align: place.align };
        if place.ty.is_bool() {
            let byte = self.builder.flagged(op, ir::Type::I8, &[place.pointer], place.flags);
            return self.builder.compare_imm(Predicate::Ne, byte, 0);
        }
        self.builder.flagged(op, place.ty, &[place.pointer], place.flags)
    }

    pub(super) fn store_whole(&mut self, place: &Place, mut value: Value) {
        if self.builder.ty(value).is_bool() {
            value = self.builder.resize(value, ir::Type::I8, false);
        }
        let op = Op::Store { align: place.align };
        self.builder.flagged(op, ir::Type::VOID, &[place.pointer, value], place.flags);
    }

    pub(super) fn load(&mut self, place: &Place) -> Value {
        if let Within::Bits(bits, arith) = place.part {
            return self.load_bits(place, bits, arith);
        }
        let whole = self.load_whole(place);
        match place.part {
            Within::Lanes(lanes, count) => self.swizzle(whole, lanes, count),
            Within::Lane(index) => {
                self.builder.inst(Op::Extract, place.ty.element(), &[whole, index])
            }
            _ => whole,
        }
    }

    /// The fourth lane of three is unspecified, and read as the last.
    pub(super) fn swizzle(&mut self, vector: Value, lanes: Lanes, count: u8) -> Value {
        let last = self.builder.ty(vector).lanes - 1;
        let picked: Vec<_> = lanes.iter(count).map(|lane| last.min(lane.into())).collect();
        match picked[..] {
            [lane] => self.builder.extract(vector, lane),
            _ => self.builder.shuffle(vector, vector, &picked),
        }
    }

    pub(super) fn store(&mut self, place: &Place, value: Value) {
        let mut lanes = smallvec::SmallVec::<[(Value, Value); 4]>::new();
        match place.part {
            Within::Whole => return self.store_whole(place, value),
            Within::Bits(bits, _) => return self.store_bits(place, bits, value),
            Within::Lane(index) => lanes.push((index, value)),
            Within::Lanes(picked, count) => {
                for (lane, from) in
                    picked.iter(count).zip(0..).filter(|pair| u16::from(pair.0) < place.ty.lanes)
                {
                    lanes.push((
                        self.builder.int(ir::Type::I32, lane.into()),
                        self.builder.extract(value, from),
                    ));
                }
            }
        }
        if self.space(place.pointer) == AddressSpace::Private {
            let old = self.load_whole(place);
            let insert = |vector, &(index, lane)| {
                self.builder.inst(Op::Insert, place.ty, &[vector, lane, index])
            };
            let new = lanes.iter().fold(old, insert);
            return self.store_whole(place, new);
        }
        // Other work-items may be writing the other lanes.
        let size = self.layout.size_of(place.ty.element());
        for (index, lane) in lanes {
            let pointer = self.scaled_offset(place.pointer, index, true, size as i32);
            self.store_whole(
                &Place { pointer, align: alignment_at(place.align, size), ..*place },
                lane,
            );
        }
    }

    pub(super) fn space(&self, pointer: Value) -> AddressSpace {
        self.builder.ty(pointer).space().unwrap_or(AddressSpace::Private)
    }

    /// Stores `value`, and gives what the place then holds.
    pub(super) fn assign(&mut self, place: &Place, value: Value, expr: &Expr) -> Value {
        self.locate(expr.loc);
        self.store(place, value);
        if let Within::Bits(..) = place.part { self.load(place) } else { value }
    }
}

/// Past the end of any vector that has a `.hi` with no lane behind it.
const NO_LANE: u8 = 15;

fn alignment_at(align: u32, offset: u64) -> u32 {
    1 << align.trailing_zeros().min(offset.trailing_zeros())
}
