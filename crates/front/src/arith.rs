//! The arithmetic types, and arithmetic on their constants.

use oxcl_ir as ir;
use oxcl_ops::Element;
use rustc_apfloat::ieee::{Double, Half};
use rustc_apfloat::{Float, FloatConvert};

use crate::token::Tok;

/// In the order of the usual arithmetic conversions: the later of two is their common type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Arith {
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    #[strum(serialize = "long long")]
    LongLong,
    #[strum(serialize = "unsigned long long")]
    ULongLong,
    Half,
    Float,
    Double,
}

const ELEMENTS: [(Arith, Element); 12] = [
    (Arith::Bool, Element::Bool),
    (Arith::Char, Element::Char),
    (Arith::UChar, Element::UChar),
    (Arith::Short, Element::Short),
    (Arith::UShort, Element::UShort),
    (Arith::Int, Element::Int),
    (Arith::UInt, Element::UInt),
    (Arith::Long, Element::Long),
    (Arith::ULong, Element::ULong),
    (Arith::Half, Element::Half),
    (Arith::Float, Element::Float),
    (Arith::Double, Element::Double),
];

impl From<Element> for Arith {
    fn from(element: Element) -> Self {
        ELEMENTS[element as usize].0
    }
}

impl Arith {
    /// Builtins know every type but `long long`.
    pub fn element(self) -> Option<Element> {
        ELEMENTS.iter().find(|pair| pair.0 == self).map(|pair| pair.1)
    }

    pub fn integer(bytes: u32, is_signed: bool) -> Self {
        let (signed, unsigned) = match bytes {
            1 => (Self::Char, Self::UChar),
            2 => (Self::Short, Self::UShort),
            4 => (Self::Int, Self::UInt),
            8 => (Self::Long, Self::ULong),
            _ => (Self::LongLong, Self::ULongLong),
        };
        if is_signed { signed } else { unsigned }
    }

    pub fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::Char | Self::UChar => 1,
            Self::Short | Self::UShort | Self::Half => 2,
            Self::Int | Self::UInt | Self::Float => 4,
            Self::Long | Self::ULong | Self::Double => 8,
            Self::LongLong | Self::ULongLong => 16,
        }
    }

    pub fn bits(self) -> u32 {
        self.bytes() * 8
    }

    pub fn is_float(self) -> bool {
        self >= Self::Half
    }

    /// Whether this is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Char | Self::Short | Self::Int | Self::Long | Self::LongLong)
    }

    pub fn promoted(self) -> Self {
        self.max(Self::Int)
    }

    /// The type of values, as opposed to that of memory, where `bool` is a byte.
    pub fn ir(self) -> ir::Type {
        match self {
            Self::Bool => ir::Type::BOOL,
            Self::Half => ir::Type::F16,
            Self::Float => ir::Type::F32,
            Self::Double => ir::Type::F64,
            _ => ir::Type::int(self.bits()),
        }
    }

    /// The constant whose representation is the low bits of `bits`.
    pub fn wrap(self, bits: i128) -> Scalar {
        let spare = 128 - self.bits();
        Scalar(match self.is_signed() {
            true => bits << spare >> spare,
            false => ((bits as u128) << spare >> spare) as i128,
        })
    }

    /// The nearest constant of this floating-point type.
    pub fn round(self, value: f64) -> Scalar {
        Scalar(match self {
            Self::Half => {
                let half: Half =
                    Double::from_bits(value.to_bits().into()).convert(&mut false).value;
                half.to_bits() as i128
            }
            _ => self.ir().float_to_bits(value).into(),
        })
    }

    fn float(self, value: Scalar) -> f64 {
        self.ir().float_from_bits(value.0 as u64)
    }

    pub fn is_true(self, value: Scalar) -> bool {
        if self.is_float() { self.float(value) != 0.0 } else { value.get() != 0 }
    }

    pub fn convert(self, value: Scalar, to: Self) -> Scalar {
        let integer = value.get();
        match (self, to) {
            _ if self == to => value,
            (_, Self::Bool) => Scalar(self.is_true(value).into()),
            _ if self.is_float() && to.is_float() => to.round(self.float(value)),
            _ if self.is_float() => {
                let (least, most) = match to.is_signed() {
                    true => (i128::MIN >> (128 - to.bits()), i128::MAX >> (128 - to.bits())),
                    false => (0, i128::MAX >> 127u32.saturating_sub(to.bits())),
                };
                Scalar((self.float(value) as i128).clamp(least, most))
            }
            (Self::ULongLong, Self::Float) => to.round((integer as u128 as f32).into()),
            (Self::ULongLong, _) if to.is_float() => to.round(integer as u128 as f64),
            (_, Self::Float) => to.round((integer as f32).into()),
            _ if to.is_float() => to.round(integer as f64),
            _ => to.wrap(integer),
        }
    }

    pub fn unary(self, op: UnaryOp, value: Scalar) -> Scalar {
        match op {
            UnaryOp::Negate if self.is_float() => Scalar(value.get() ^ (1 << (self.bits() - 1))),
            UnaryOp::Negate => self.wrap(value.get().wrapping_neg()),
            UnaryOp::Complement => self.wrap(!value.get()),
            UnaryOp::Not => Scalar((!self.is_true(value)).into()),
        }
    }

    /// Gives 1 for true, and nothing for an integer division by zero.
    pub fn binary(self, op: BinaryOp, a: Scalar, b: Scalar) -> Option<Scalar> {
        use BinaryOp::*;
        let order = match self {
            _ if self.is_float() => self.float(a).partial_cmp(&self.float(b)),
            Self::ULongLong => Some((a.get() as u128).cmp(&(b.get() as u128))),
            _ => Some(a.get().cmp(&b.get())),
        };
        let truth = match op {
            Less => order.is_some_and(|order| order.is_lt()),
            LessEqual => order.is_some_and(|order| order.is_le()),
            Greater => order.is_some_and(|order| order.is_gt()),
            GreaterEqual => order.is_some_and(|order| order.is_ge()),
            Equal => order.is_some_and(|order| order.is_eq()),
            NotEqual => order.is_none_or(|order| order.is_ne()),
            LogicalAnd => self.is_true(a) && self.is_true(b),
            LogicalOr => self.is_true(a) || self.is_true(b),
            _ if self.is_float() => return self.float_binary(op, self.float(a), self.float(b)),
            _ => return self.integer_binary(op, a.get(), b.get()),
        };
        Some(Scalar(truth.into()))
    }

    /// A `double` has enough digits for these results to round to a narrower type as if only once.
    fn float_binary(self, op: BinaryOp, a: f64, b: f64) -> Option<Scalar> {
        let result = match op {
            BinaryOp::Add => a + b,
            BinaryOp::Subtract => a - b,
            BinaryOp::Multiply => a * b,
            BinaryOp::Divide => a / b,
            _ => return None,
        };
        // The sign of a NaN would otherwise depend on the machine that compiles.
        Some(self.round(if result.is_nan() { f64::NAN } else { result }))
    }

    fn integer_binary(self, op: BinaryOp, a: i128, b: i128) -> Option<Scalar> {
        use BinaryOp::*;
        let count = b as u32 % self.bits();
        Some(self.wrap(match (op, self.is_signed()) {
            (Add, _) => a.wrapping_add(b),
            (Subtract, _) => a.wrapping_sub(b),
            (Multiply, _) => a.wrapping_mul(b),
            (Divide | Remainder, _) if b == 0 => return None,
            (Divide, true) => a.wrapping_div(b),
            (Divide, false) => (a as u128 / b as u128) as i128,
            (Remainder, true) => a.wrapping_rem(b),
            (Remainder, false) => (a as u128 % b as u128) as i128,
            (ShiftLeft, _) => a << count,
            (ShiftRight, true) => a >> count,
            (ShiftRight, false) => (a as u128 >> count) as i128,
            (And, _) => a & b,
            (Or, _) => a | b,
            (Xor, _) => a ^ b,
            _ => return None,
        }))
    }
}

/// An integer's value, or a float's bits. It is packed so that expressions stay small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(Rust, packed(8))]
pub struct Scalar(i128);

impl Scalar {
    pub const ZERO: Self = Self(0);

    pub fn get(self) -> i128 {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Complement,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    And,
    Xor,
    Or,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    LogicalAnd,
    LogicalOr,
}

impl BinaryOp {
    #[inline]
    pub fn of(token: Tok) -> Option<Self> {
        Some(match token {
            Tok::Star => Self::Multiply,
            Tok::Slash => Self::Divide,
            Tok::Percent => Self::Remainder,
            Tok::Plus => Self::Add,
            Tok::Minus => Self::Subtract,
            Tok::Shl => Self::ShiftLeft,
            Tok::Shr => Self::ShiftRight,
            Tok::Amp => Self::And,
            Tok::Caret => Self::Xor,
            Tok::Bar => Self::Or,
            Tok::Lt => Self::Less,
            Tok::Le => Self::LessEqual,
            Tok::Gt => Self::Greater,
            Tok::Ge => Self::GreaterEqual,
            Tok::EqEq => Self::Equal,
            Tok::Ne => Self::NotEqual,
            Tok::AmpAmp => Self::LogicalAnd,
            Tok::BarBar => Self::LogicalOr,
            _ => return None,
        })
    }

    /// The operation of a compound assignment.
    pub fn assigned_by(token: Tok) -> Option<Self> {
        Some(match token {
            Tok::StarEq => Self::Multiply,
            Tok::SlashEq => Self::Divide,
            Tok::PercentEq => Self::Remainder,
            Tok::PlusEq => Self::Add,
            Tok::MinusEq => Self::Subtract,
            Tok::ShlEq => Self::ShiftLeft,
            Tok::ShrEq => Self::ShiftRight,
            Tok::AmpEq => Self::And,
            Tok::CaretEq => Self::Xor,
            Tok::BarEq => Self::Or,
            _ => return None,
        })
    }

    /// Higher binds tighter; the lowest is 1.
    pub fn precedence(self) -> u8 {
        use BinaryOp::*;
        match self {
            Multiply | Divide | Remainder => 10,
            Add | Subtract => 9,
            ShiftLeft | ShiftRight => 8,
            Less | LessEqual | Greater | GreaterEqual => 7,
            Equal | NotEqual => 6,
            And => 5,
            Xor => 4,
            Or => 3,
            LogicalAnd => 2,
            LogicalOr => 1,
        }
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Self::LogicalAnd | Self::LogicalOr)
    }

    pub fn is_comparison(self) -> bool {
        matches!(self.precedence(), 6 | 7)
    }

    pub fn gives_truth(self) -> bool {
        self.is_comparison() || self.is_logical()
    }

    pub fn needs_integers(self) -> bool {
        self.is_shift() || matches!(self, Self::Remainder | Self::And | Self::Xor | Self::Or)
    }
}
