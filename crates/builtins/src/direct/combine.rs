//! The operations that reductions and scans combine values with.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use super::integer::{Signedness, range};
use crate::call::{Call, bits_type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Span {
    All,
    Inclusive,
    Exclusive,
}

/// How values travel while they are combined. They are at least 32 bits wide, as a GPU's registers are.
#[derive(Clone, Copy)]
enum Carrier {
    Integer {
        is_signed: bool,
    },
    /// 0 or 1.
    Truth,
    Float,
    /// A float as an integer of the same order, since the IR reduces only integers by minimum and maximum.
    OrderedBits,
}

#[derive(Clone, Copy)]
pub(super) struct Combiner {
    pub op: BinaryOp,
    carrier: Carrier,
    /// The type of the builtin's argument and result.
    ty: Type,
}

impl Combiner {
    /// Reads the end of a name, such as `scan_inclusive_add`.
    pub fn parse(call: &Call, name: &str) -> Option<(Span, Self)> {
        let spans = [
            ("reduce_", Span::All),
            ("scan_inclusive_", Span::Inclusive),
            ("scan_exclusive_", Span::Exclusive),
        ];
        let (span, operation) = match name {
            "all" => (Span::All, "logical_and"),
            "any" => (Span::All, "logical_or"),
            _ => {
                spans.iter().find_map(|&(prefix, span)| Some((span, name.strip_prefix(prefix)?)))?
            }
        };
        let (ty, is_signed) = (call.result_type(), call.element()?.is_signed());
        let (integer, sign) = (Carrier::Integer { is_signed }, Signedness::new(is_signed));
        let (op, carrier) = match (operation, ty.is_float()) {
            ("add", true) => (FAdd, Carrier::Float),
            ("mul", true) => (FMul, Carrier::Float),
            ("min", true) => (SMin, Carrier::OrderedBits),
            ("max", true) => (SMax, Carrier::OrderedBits),
            ("min", _) => (sign.min, integer),
            ("max", _) => (sign.max, integer),
            _ => match operation.strip_prefix("logical_") {
                Some(operation) => (operation.parse().ok()?, Carrier::Truth),
                None => (operation.parse().ok()?, integer),
            },
        };
        Some((span, Self { op, carrier, ty }))
    }

    /// The value that changes nothing, as it is carried.
    pub fn identity(self, call: &mut Call) -> Value {
        let identity = self.plain_identity(call);
        self.enter(call, identity)
    }

    fn plain_identity(self, call: &mut Call) -> Value {
        let bounds = range(self.ty.bits(), matches!(self.op, SMin | SMax));
        match (self.op, self.ty.is_float()) {
            (FMul, _) => call.float(self.ty, 1.0),
            (SMin, true) => call.float(self.ty, f64::INFINITY),
            (SMax, true) => call.float(self.ty, f64::NEG_INFINITY),
            (Mul, _) => call.int(self.ty, 1),
            (And | SMin | UMin, _) => call.int(self.ty, bounds.1 as i64),
            (SMax, _) => call.int(self.ty, bounds.0 as i64),
            _ => call.zero(self.ty),
        }
    }

    /// Turns an argument into what is carried.
    pub fn enter(self, call: &mut Call, x: Value) -> Value {
        let wide_float = if self.ty == Type::F16 { Type::F32 } else { self.ty };
        match self.carrier {
            Carrier::Integer { is_signed } => {
                call.resize(x, Type::int(self.ty.bits().max(32)), is_signed)
            }
            Carrier::Truth => {
                let is_true = call.compare_imm(Predicate::Ne, x, 0);
                call.cast(Cast::ZExt, is_true, Type::I32)
            }
            Carrier::Float => call.cast(Cast::FpExt, x, wide_float),
            Carrier::OrderedBits => {
                // NaN is passed over, as `fmin` passes over it.
                let (is_nan, identity) =
                    (call.compare(Predicate::Unordered, x, x), self.plain_identity(call));
                let number = call.select(is_nan, identity, x);
                let bits = call.bits_of(number);
                let ordered = mirror_negatives(call, bits);
                call.resize(ordered, bits_type(wide_float), true)
            }
        }
    }

    /// Turns what was carried into the result.
    pub fn leave(self, call: &mut Call, x: Value) -> Value {
        match self.carrier {
            Carrier::Integer { .. } | Carrier::Truth => call.resize(x, self.ty, false),
            Carrier::Float => call.cast(Cast::FpTrunc, x, self.ty),
            Carrier::OrderedBits => {
                let ordered = call.resize(x, bits_type(self.ty), true);
                let bits = mirror_negatives(call, ordered);
                call.cast(Cast::Bitcast, bits, self.ty)
            }
        }
    }
}

/// Flips all but the sign of a negative integer. This is its own inverse.
fn mirror_negatives(call: &mut Call, bits: Value) -> Value {
    let last_bit = call.ty(bits).bits() - 1;
    let signs = call.binary_imm(AShr, bits, last_bit.into());
    let flips = call.binary_imm(LShr, signs, 1);
    call.binary(Xor, bits, flips)
}
