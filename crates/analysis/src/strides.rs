//! How far integers and addresses move in one step: of a loop, or from a work-item to its neighbour.

use oxcl_ir::cfg::Loop;
use oxcl_ir::*;

use crate::Analyses;
use crate::induction::Inductions;

const NO_WRAP: Flags = Flags::NSW.union(Flags::NUW);

/// Modulo 2^32, unless the value [is exact](Strides::is_exact).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Constant(i64),
    /// The same in each step, but known only at run time.
    Fixed,
    Irregular,
}

impl Stride {
    pub const ZERO: Self = Self::Constant(0);

    fn times(self, factor: Option<i64>) -> Self {
        match (self, factor) {
            (Self::ZERO | Self::Irregular, _) => self,
            (Self::Constant(stride), Some(factor)) => Self::Constant(stride.wrapping_mul(factor)),
            _ => Self::Fixed,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => Self::Constant(a.wrapping_add(b)),
            _ => self.wider(other),
        }
    }

    fn wider(self, other: Self) -> Self {
        let width = |stride: &Self| match *stride {
            Self::Constant(stride) => (0, stride.unsigned_abs()),
            Self::Fixed => (1, 0),
            Self::Irregular => (2, 0),
        };
        std::cmp::max_by_key(self, other, width)
    }
}

/// Each stride has flags that say in which readings the value does not wrap on the way.
pub struct Strides(SecondaryMap<Value, (Stride, Flags)>);

impl Strides {
    /// From one trip of an innermost loop to the next.
    pub fn of_trips(analyses: &Analyses, id: Loop) -> Self {
        let (function, data) = (analyses.function, &analyses.loops()[id]);
        let mut this = Self(SecondaryMap::with_default((Stride::ZERO, NO_WRAP)));
        for &param in data.blocks.iter().flat_map(|&block| &function[block].params) {
            this.0[param].0 = Stride::Irregular;
        }
        let is_invariant = |step| !analyses.is_defined_in(id, step);
        for counter in Inductions::new(function, analyses.cfg(), data.header, is_invariant).iter() {
            let stride = function.as_signed(counter.step).map_or(Stride::Fixed, Stride::Constant);
            this.set(function, counter.value, stride, NO_WRAP, function[counter.next].flags);
        }
        for inst in analyses.insts_of(id) {
            match function[inst].op.is_pure() {
                true => this.record(function, inst),
                false => this.0[inst].0 = Stride::Irregular,
            }
        }
        this
    }

    /// From one work-item to the next along a dimension. This is a guess, for choosing among plans: it takes the two
    /// to go the same way, and an index not to be clamped or wrapped between them.
    pub fn of_neighbours(analyses: &Analyses, dimension: u8) -> Self {
        use BinaryOp::*;
        let function = analyses.function;
        let mut this = Self(SecondaryMap::with_default((Stride::ZERO, NO_WRAP)));
        for &block in &analyses.cfg().order {
            for &param in &function[block].params {
                this.0[param].0 = this.widest(analyses.incoming(param));
            }
            for &inst in &function[block].insts {
                let Node { op, args, .. } = &function[inst];
                match *op {
                    Op::Query(Query::GlobalId(along) | Query::LocalId(along))
                        if along == dimension =>
                    {
                        this.0[inst].0 = Stride::Constant(1)
                    }
                    Op::Select => this.0[inst].0 = this.widest(&args[1..]),
                    Op::Binary(SMin | SMax | UMin | UMax | And | URem | SRem) => {
                        this.0[inst].0 = this.widest(args)
                    }
                    Op::Binary(UDiv | SDiv | LShr | AShr)
                        if this.widest(args) == Stride::Constant(1) => {}
                    _ => this.record(function, inst),
                }
            }
        }
        this
    }

    pub fn get(&self, value: Value) -> Stride {
        self.0[value].0
    }

    /// Whether the stride of an address holds in all its bits.
    pub fn is_exact(&self, address: Value) -> bool {
        self.0[address].1.contains(Flags::NSW)
    }

    fn widest(&self, values: &[Value]) -> Stride {
        values.iter().map(|&value| self.get(value)).fold(Stride::ZERO, Stride::wider)
    }

    fn record(&mut self, function: &Function, inst: Value) {
        let node = &function[inst];
        if self.widest(&node.args) == Stride::ZERO {
            return;
        }
        let arg = |index: usize| self.get(node.args[index]);
        let constant = |index: usize| function.as_signed(node.args[index]);
        let inherited = node.args.iter().fold(NO_WRAP, |flags, &arg| flags & self.0[arg].1);
        let extended = |is_exact: bool| (arg(0), if is_exact { NO_WRAP } else { Flags::empty() });
        let (stride, inherited) = match node.op {
            Op::PtrAdd | Op::Binary(BinaryOp::Add) => (arg(0).plus(arg(1)), inherited),
            Op::Binary(BinaryOp::Sub) => (arg(0).plus(arg(1).times(Some(-1))), inherited),
            Op::Binary(BinaryOp::Mul) if arg(1) == Stride::ZERO => {
                (arg(0).times(constant(1)), inherited)
            }
            Op::Binary(BinaryOp::Mul) if arg(0) == Stride::ZERO => {
                (arg(1).times(constant(0)), inherited)
            }
            Op::Binary(BinaryOp::Shl) if let Some(count @ 0..31) = constant(1) => {
                (arg(0).times(Some(1 << count)), inherited)
            }
            Op::Cast(Cast::SExt) => extended(inherited.contains(Flags::NSW)),
            Op::Cast(Cast::ZExt) => {
                extended(inherited.contains(Flags::NUW) && matches!(arg(0), Stride::Constant(0..)))
            }
            Op::Cast(Cast::Trunc) => extended(false),
            _ => (Stride::Irregular, inherited),
        };
        self.set(function, inst, stride, inherited, node.flags);
    }

    /// For a value that moves. Strides that cancel may leave a multiple of 2^32, and so are not zero.
    fn set(
        &mut self,
        function: &Function,
        value: Value,
        stride: Stride,
        inherited: Flags,
        own: Flags,
    ) {
        let ty = function.ty(value);
        let stride = match stride {
            _ if ty.is_vector()
                || ![Type::I32, Type::I64].contains(&ty) && ty.space().is_none() =>
            {
                Stride::Irregular
            }
            Stride::Constant(far) if far == 0 || far.unsigned_abs() >= 1 << 31 => Stride::Irregular,
            _ => stride,
        };
        self.0[value] = (stride, if ty == Type::I32 { inherited & own } else { inherited });
    }
}
