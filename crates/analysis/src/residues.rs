//! The low bits of integers and addresses, through loops: what each leaves when divided by a power of two.

use oxcl_ir::*;

/// No access gains from more than 16 bytes of alignment.
const MOST_BITS: u32 = 4;

/// A number's lowest `bits` are `low`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residue {
    bits: u32,
    low: u64,
}

impl Residue {
    pub const UNKNOWN: Self = Self { bits: 0, low: 0 };

    fn new(bits: u32, low: u64) -> Self {
        let bits = bits.min(MOST_BITS);
        Self { bits, low: low & ((1 << bits) - 1) }
    }

    pub fn multiple_of(power: u32) -> Self {
        Self::new(power.ilog2(), 0)
    }

    fn zeros(self) -> u32 {
        self.low.trailing_zeros().min(self.bits)
    }

    /// The greatest power of two that surely divides it.
    pub fn alignment(self) -> u32 {
        1 << self.zeros()
    }

    /// Whether no greater one does.
    pub fn is_alignment_exact(self) -> bool {
        self.low != 0
    }

    fn join(self, other: Self) -> Self {
        Self::new(self.bits.min(other.bits).min((self.low ^ other.low).trailing_zeros()), self.low)
    }

    fn times(self, other: Self) -> Self {
        Self::new((self.bits + other.zeros()).min(other.bits + self.zeros()), self.low * other.low)
    }
}

/// `None` is a value that nothing has reached.
pub struct Residues(SecondaryMap<Value, Option<Residue>>);

impl Residues {
    /// `order` is reverse postorder. `given` tells what is known of the function's arguments, and of the addresses of
    /// slots and variables.
    pub fn new(function: &Function, order: &[Block], given: impl Fn(Value) -> Residue) -> Self {
        let mut this = Self(SecondaryMap::new());
        let objects = function.nodes.keys().filter(|&value| {
            matches!(function.as_const(value), Some(Const::Slot(_) | Const::Global(_)))
        });
        for value in function.arguments().iter().copied().chain(objects) {
            this.0[value] = Some(given(value));
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in order {
                for &inst in &function[block].insts {
                    this.0[inst] = this.compute(function, &function[inst]);
                }
                for edge in function[block].terminator.edges() {
                    for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                        let passed = this.get(function, arg);
                        let joined = Some(this.0[param].map_or(passed, |known| known.join(passed)));
                        changed |= std::mem::replace(&mut this.0[param], joined) != joined;
                    }
                }
            }
        }
        this
    }

    pub fn get(&self, function: &Function, value: Value) -> Residue {
        let constant = function.as_bits(value).map(|bits| Residue::new(MOST_BITS, bits));
        constant.or(self.0[value]).unwrap_or(Residue::UNKNOWN)
    }

    fn compute(&self, function: &Function, node: &Node) -> Option<Residue> {
        (!node.ty.is_vector() && !node.ty.is_bool()).then_some(())?;
        let arg = |index: usize| self.get(function, node.args[index]);
        let combined = |low| Residue::new(arg(0).bits.min(arg(1).bits), low);
        Some(match node.op {
            Op::PtrAdd | Op::Binary(BinaryOp::Add) => combined(arg(0).low + arg(1).low),
            Op::Binary(BinaryOp::Sub) => combined(arg(0).low.wrapping_sub(arg(1).low)),
            Op::Binary(BinaryOp::Or) => combined(arg(0).low | arg(1).low),
            Op::Binary(BinaryOp::Mul) => arg(0).times(arg(1)),
            Op::Binary(BinaryOp::And) => Residue::new(arg(0).zeros().max(arg(1).zeros()), 0),
            Op::Binary(BinaryOp::Shl) => {
                let count =
                    function.as_bits(node.args[1]).filter(|&it| it < node.ty.bits().into())?;
                arg(0).times(Residue::new(MOST_BITS, 1u64.unbounded_shl(count as u32)))
            }
            Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt)
                if !function.ty(node.args[0]).is_bool() =>
            {
                arg(0)
            }
            Op::Select => arg(1).join(arg(2)),
            _ => return None,
        })
    }
}
