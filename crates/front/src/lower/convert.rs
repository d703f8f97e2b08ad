//! Values from one type to another.

use oxcl_ir::{self as ir, Cast, Predicate, Value};

use super::Lowering;
use super::expression::arith_of;
use crate::arith::Arith;
use crate::types::Type;

impl Lowering<'_, '_, '_> {
    pub(super) fn convert(&mut self, mut value: Value, from: Type, to: Type) -> Value {
        let (source, target) = (self.builder.ty(value), to.ir());
        if source == target {
            return value;
        }
        if source.space().is_some() && target.space().is_some() {
            return self.builder.cast(Cast::Space, value, target);
        }
        if let Some(space) = source.space() {
            value = self.builder.cast(Cast::PtrToInt, value, self.layout.pointer_int(space));
        }
        if target.bits() == 0 {
            return self.integer_to_handle(value, arith_of(from).is_signed(), target);
        }
        if target.lanes > source.lanes {
            return match self.builder.function.as_bits(value) {
                Some(bits) => self.builder.int(target, bits as i64),
                None => self.builder.splat(value, target.lanes),
            };
        }
        self.convert_number(value, arith_of(from), arith_of(to))
    }

    /// `target` is a pointer or an opaque type.
    fn integer_to_handle(&mut self, value: Value, is_signed: bool, target: ir::Type) -> Value {
        let (width, cast) = match target.space() {
            Some(space) => (self.layout.pointer_int(space), Cast::IntToPtr),
            None => (self.layout.size_type(), Cast::Bitcast),
        };
        let value = match self.builder.function.as_bits(value) {
            Some(bits) if !is_signed => self.builder.int(width, bits as i64),
            _ => self.builder.resize(value, width, is_signed),
        };
        self.builder.cast(cast, value, target)
    }

    pub(super) fn convert_number(&mut self, mut value: Value, from: Arith, to: Arith) -> Value {
        let target = to.ir().with_lanes(self.builder.ty(value).lanes);
        let cast = match (from.is_float(), to.is_float()) {
            _ if to == Arith::Bool => return self.builder.compare_imm(Predicate::Ne, value, 0),
            (false, false) => return self.builder.resize(value, target, from.is_signed()),
            (true, true) if to < from => Cast::FpTrunc,
            (true, true) => Cast::FpExt,
            (true, false) if to.is_signed() => Cast::FpToSi,
            (true, false) => Cast::FpToUi,
            (false, true) if from == Arith::Bool => {
                value = self.builder.resize(value, ir::Type::I32, false);
                Cast::SiToFp
            }
            (false, true) if from.is_signed() => Cast::SiToFp,
            (false, true) => Cast::UiToFp,
        };
        self.builder.cast(cast, value, target)
    }

    /// A vector of three lanes counts as one of four.
    pub(super) fn reinterpret(&mut self, mut value: Value, to: ir::Type) -> Value {
        let from = self.builder.ty(value);
        if let Some(space) = from.space() {
            value = self.builder.cast(Cast::PtrToInt, value, self.layout.pointer_int(space));
        }
        if from.lanes == 3 && to.lanes != 3 {
            value = self.builder.shuffle(value, value, &[0, 1, 2, 2]);
        }
        if let Some(space) = to.space() {
            value = self.builder.cast(Cast::Bitcast, value, self.layout.pointer_int(space));
            self.builder.cast(Cast::IntToPtr, value, to)
        } else if to.lanes == 3 && from.lanes != 3 {
            value = self.builder.cast(Cast::Bitcast, value, to.with_lanes(4));
            self.builder.shuffle(value, value, &[0, 1, 2])
        } else {
            self.builder.cast(Cast::Bitcast, value, to)
        }
    }
}
