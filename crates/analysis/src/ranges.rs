//! What is known of integers: their least and greatest values, and their low zero bits.
//!
//! Nothing here leans on no-wrap flags or on branch conditions, so it also holds for the lanes of a
//! vector that are switched off.

use oxcl_ir::*;

/// The largest local size along one dimension on any device.
const MAX_LOCAL_SIZE: i64 = 1 << 16;

/// Of a value read as a signed number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
    pub low_zeros: u32,
}

impl Range {
    pub fn of_type(ty: Type) -> Self {
        let max = i64::MAX >> (64 - if ty.is_int() { ty.bits().min(64) } else { 64 });
        Self::new(-max - 1, max)
    }

    fn new(min: i64, max: i64) -> Self {
        Self { min, max, low_zeros: 0 }
    }

    fn exactly(value: i64) -> Self {
        Self { min: value, max: value, low_zeros: value.trailing_zeros() }
    }

    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    pub fn fits(self, ty: Type) -> bool {
        let all = Self::of_type(ty);
        all.min <= self.min && self.max <= all.max
    }

    fn union(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            low_zeros: self.low_zeros.min(other.low_zeros),
        }
    }

    /// The bits that may be set.
    pub fn possible_bits(self) -> u64 {
        let high =
            if self.min < 0 { u64::MAX } else { u64::MAX.unbounded_shr(self.max.leading_zeros()) };
        high & u64::MAX.unbounded_shl(self.low_zeros)
    }
}

#[derive(Default)]
pub struct Ranges(SecondaryMap<Value, Option<Range>>);

impl Ranges {
    pub fn new(function: &Function) -> Self {
        let mut ranges = Self::default();
        for block in cfg::reverse_postorder(function) {
            function[block].insts.iter().for_each(|&inst| ranges.record(function, inst));
        }
        ranges
    }

    /// Of an integer of at most 64 bits; for any other value it says nothing.
    #[inline]
    pub fn get(&self, function: &Function, value: Value) -> Range {
        let ty = function.ty(value);
        match function.as_const(value) {
            _ if !is_tracked(ty) => Range::of_type(Type::I64),
            Some(&Const::Bits(bits)) => Range::exactly(ty.sign_extend(bits)),
            Some(Const::Lanes(lanes)) => {
                let lanes = lanes.iter().map(|&bits| Range::exactly(ty.sign_extend(bits)));
                lanes.reduce(Range::union).unwrap_or(Range::of_type(ty))
            }
            _ => self.0[value].unwrap_or(Range::of_type(ty)),
        }
    }

    /// Works out an instruction's range from those of its operands.
    pub fn record(&mut self, function: &Function, inst: Value) {
        if is_tracked(function.ty(inst)) {
            self.0[inst] = self.compute(function, &function[inst]);
        }
    }

    /// The range of an `Add`, `Sub`, `Mul` or `Shl` that cannot wrap as a signed number.
    pub fn without_wrap(&self, function: &Function, node: &Node) -> Option<Range> {
        let Op::Binary(op) = node.op else { return None };
        let [a, b] = [0, 1].map(|index| self.get(function, node.args[index]));
        let product = |b: Range| {
            let corners = [
                a.min.checked_mul(b.min)?,
                a.min.checked_mul(b.max)?,
                a.max.checked_mul(b.min)?,
                a.max.checked_mul(b.max)?,
            ];
            Some(Range::new(corners.into_iter().min()?, corners.into_iter().max()?))
        };
        let range = match op {
            BinaryOp::Add => Range::new(a.min.checked_add(b.min)?, a.max.checked_add(b.max)?),
            BinaryOp::Sub => Range::new(a.min.checked_sub(b.max)?, a.max.checked_sub(b.min)?),
            BinaryOp::Mul => product(b)?,
            BinaryOp::Shl if b.min >= 0 && b.max < i64::from(node.ty.bits()) - 1 => {
                product(Range::new(1 << b.min, 1 << b.max))?
            }
            _ => return None,
        };
        (is_tracked(node.ty) && range.fits(node.ty)).then_some(range)
    }

    fn compute(&self, function: &Function, node: &Node) -> Option<Range> {
        let arg = |index: usize| self.get(function, node.args[index]);
        let all = Range::of_type(node.ty);
        Some(match node.op {
            Op::Binary(op) => {
                let (a, b) = (arg(0), arg(1));
                let range = self
                    .without_wrap(function, node)
                    .or_else(|| binary(op, a, b, node.ty))
                    .unwrap_or(all);
                Range { low_zeros: low_zeros(op, a, b), ..range }
            }
            Op::Select => arg(1).union(arg(2)),
            Op::Splat | Op::Extract => arg(0),
            Op::Cast(cast) => {
                let (from, a) = (function.ty(node.args[0]), arg(0));
                match cast {
                    Cast::ZExt if from.is_bool() => Range::new(0, 1),
                    Cast::SExt if from.is_bool() => Range::new(-1, 0),
                    Cast::ZExt if a.min < 0 => Range { min: 0, max: (1 << from.bits()) - 1, ..a },
                    Cast::ZExt | Cast::SExt => a,
                    Cast::Trunc if is_tracked(from) && a.fits(node.ty) => a,
                    Cast::Trunc => Range { low_zeros: a.low_zeros, ..all },
                    _ => return None,
                }
            }
            Op::Intrinsic(Intrinsic::Clz | Intrinsic::Ctz | Intrinsic::Popcount) => {
                Range::new(0, node.ty.bits().into())
            }
            Op::Query(Query::LocalId(dimension)) => {
                let size = function.kernel.as_ref().and_then(|kernel| kernel.required_size);
                Range::new(
                    0,
                    size.map_or(MAX_LOCAL_SIZE, |size| size[usize::from(dimension)].max(1).into())
                        - 1,
                )
            }
            Op::Query(Query::LocalSize(_) | Query::EnqueuedLocalSize(_)) => {
                Range::new(1, MAX_LOCAL_SIZE)
            }
            _ => return None,
        })
    }
}

fn is_tracked(ty: Type) -> bool {
    ty.is_int() && ty.bits() <= 64
}

fn binary(op: BinaryOp, a: Range, b: Range, ty: Type) -> Option<Range> {
    use BinaryOp::*;
    let least_non_negative =
        [a, b].into_iter().filter(|range| range.is_non_negative()).map(|range| range.max).min();
    let both = a.is_non_negative() && b.is_non_negative();
    let is_count = b.min >= 0 && b.max < ty.bits().into();
    Some(match op {
        And | UMin => Range::new(0, least_non_negative?),
        Or | Xor if both => Range::new(0, (a.possible_bits() | b.possible_bits()) as i64),
        SMin => Range::new(a.min.min(b.min), a.max.min(b.max)),
        SMax => Range::new(a.min.max(b.min), a.max.max(b.max)),
        UMax if both => Range::new(a.min.max(b.min), a.max.max(b.max)),
        LShr | AShr if is_count && a.is_non_negative() => {
            Range::new(a.min >> b.max, a.max >> b.min)
        }
        LShr if is_count && b.min > 0 => Range::new(0, (ty.truncate(u64::MAX) >> b.min) as i64),
        AShr if is_count => Range::new(a.min >> b.min, a.max.max(0) >> b.min),
        UDiv | SDiv if both && b.min > 0 => Range::new(a.min / b.max, a.max / b.min),
        URem if b.min > 0 => Range::new(0, b.max - 1),
        SRem if b.min > 0 => Range::new(if a.min < 0 { 1 - b.max } else { 0 }, b.max - 1),
        _ => return None,
    })
}

fn low_zeros(op: BinaryOp, a: Range, b: Range) -> u32 {
    use BinaryOp::*;
    match op {
        Add | Sub | Or | Xor | SMin | SMax | UMin | UMax => a.low_zeros.min(b.low_zeros),
        And => a.low_zeros.max(b.low_zeros),
        Mul => (a.low_zeros + b.low_zeros).min(64),
        Shl => (a.low_zeros + b.min.clamp(0, 64) as u32).min(64),
        _ => 0,
    }
}
