//! Reads addresses as sums.

use oxcl_ir::*;
use smallvec::SmallVec;

/// How many operations of one address are looked through.
const FUEL: u32 = 48;

/// The type that a load or store moves.
pub fn accessed_type(function: &Function, node: &Node) -> Option<Type> {
    match node.op {
        Op::Load { .. } => Some(node.ty),
        Op::Store { .. } => Some(function.ty(node.args[1])),
        _ => None,
    }
}

/// A pointer without the constant offsets that were added last, and their sum.
pub fn split_constant(function: &Function, mut pointer: Value) -> (Value, i64) {
    let mut total = 0i64;
    while let (Op::PtrAdd, &[base, bytes]) =
        (&function[pointer].op, function[pointer].args.as_slice())
        && let Some(offset) = function.as_signed(bytes)
        && function.ty(base) == function.ty(pointer)
    {
        total = total.wrapping_add(offset);
        pointer = base;
    }
    (pointer, total)
}

/// An integer, extended to the width of a pointer, times a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub value: Value,
    pub is_signed: bool,
    pub scale: i64,
}

/// `base + terms + constant`
#[derive(Clone, Debug)]
pub struct Sum {
    pub base: Value,
    pub terms: SmallVec<[Term; 4]>,
    pub constant: i64,
}

/// How much of an address a [`Sum`] must get right.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Exact,
    /// Its distance from the base, modulo 2^32. That allows looking through 32-bit arithmetic that wraps.
    Low32,
}

impl Sum {
    pub fn of(function: &Function, pointer: Value, precision: Precision) -> Self {
        let mut sum = Self { base: pointer, terms: SmallVec::new(), constant: 0 };
        let mut fuel = FUEL;
        while function[sum.base].op == Op::PtrAdd && fuel > 0 {
            let args = &function[sum.base].args;
            let width =
                if precision == Precision::Low32 { 32 } else { function.ty(args[1]).bits() };
            sum.base = args[0];
            fuel -= 1;
            sum.add(function, Term { value: args[1], is_signed: true, scale: 1 }, width, &mut fuel);
        }
        sum.terms.retain(|term| term.scale != 0);
        sum
    }

    /// Adds a term, of which the low `width` bits matter.
    fn add(&mut self, function: &Function, term: Term, width: u32, fuel: &mut u32) {
        let Term { value, is_signed, scale } = term;
        let node = &function[value];
        let extended = |value| {
            if is_signed {
                function.as_signed(value)
            } else {
                function.as_bits(value).map(|bits| bits as i64)
            }
        };
        if let Some(constant) = extended(value) {
            self.constant = self.constant.wrapping_add(constant.wrapping_mul(scale));
            return;
        }
        let is_wide = node.ty.bits() >= width;
        let distributes =
            is_wide || node.flags.contains(if is_signed { Flags::NSW } else { Flags::NUW });
        let part = |index: usize, factor: i64| Term {
            value: node.args[index],
            is_signed,
            scale: scale.wrapping_mul(factor),
        };
        let from = node.args.first().map_or(Type::VOID, |&arg| function.ty(arg));
        let parts = match node.op {
            _ if *fuel == 0 || !from.is_int() || from.bits() > 64 => [None, None],
            Op::Binary(BinaryOp::Add) if distributes => [Some(part(0, 1)), Some(part(1, 1))],
            Op::Binary(BinaryOp::Sub) if distributes => [Some(part(0, 1)), Some(part(1, -1))],
            Op::Binary(BinaryOp::Mul) if distributes => {
                [extended(node.args[1]).map(|factor| part(0, factor)), None]
            }
            Op::Binary(BinaryOp::Shl) if distributes => {
                let count =
                    function.as_bits(node.args[1]).filter(|&count| count < node.ty.bits().into());
                [count.map(|count| part(0, 1 << count)), None]
            }
            Op::Cast(Cast::SExt) if is_signed || is_wide => {
                [Some(Term { is_signed: true, ..part(0, 1) }), None]
            }
            Op::Cast(Cast::ZExt) => [Some(Term { is_signed: false, ..part(0, 1) }), None],
            _ => [None, None],
        };
        if parts[0].is_some() {
            *fuel -= 1;
            return parts
                .into_iter()
                .flatten()
                .for_each(|part| self.add(function, part, width, fuel));
        }
        let is_signed = is_signed || is_wide;
        match self
            .terms
            .iter_mut()
            .find(|other| other.value == value && other.is_signed == is_signed)
        {
            Some(other) => other.scale = other.scale.wrapping_add(scale),
            None => self.terms.push(Term { value, is_signed, scale }),
        }
    }
}
