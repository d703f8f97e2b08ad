//! Does arithmetic on bytes and shorts in 8 or 16 bits, although C promotes it to `int`.
//!
//! A register then holds two or four times the work-items. That pays only if most of a kernel's work fits.

use BinaryOp::*;
use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::ranges::{Range, Ranges};
use oxcl_ir::*;
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Choice, Context, Steering};
use rustc_hash::FxHashMap;

use crate::options::Options;
use crate::survey::{Pattern, Survey, frequency};
use oxcl_analysis::uniformity::Shape;

/// Gives the bits of the lanes that do most of the work, and changes the kernel only if they are under 32.
pub fn narrow(kernel: &mut Function, options: &Options, context: Context) -> u32 {
    let is_small = |ty: Type| matches!(ty, Type::I8 | Type::I16);
    if !kernel.insts().any(|inst| accessed_type(kernel, &kernel[inst]).is_some_and(is_small)) {
        return 32;
    }
    let mut narrowed = kernel.clone();
    let mut pass = Narrower { ranges: Ranges::new(kernel), small: FxHashMap::default() };
    narrowed.rewrite(|builder, inst| pass.rewrite(builder, inst));
    simplify(&mut narrowed, context);
    // This look is no choice of the plan's.
    let unsteered = Steering::default();
    let usual = usual_bits(
        &narrowed,
        &Survey::new(&narrowed, &Options { chooser: &unsteered.chooser(), ..*options }),
    );
    let bits =
        if options.chooser.decide(Choice::NarrowLanes, usual < 32) { usual.min(16) } else { 32 };
    if bits < 32 {
        oxcl_passes::Transformation::NarrowLanes.fired();
        *kernel = narrowed;
    }
    bits
}

/// The fewest bits that three quarters of the vector work fit in, or 32 if lanes may part or be gathered.
fn usual_bits(kernel: &Function, survey: &Survey) -> u32 {
    let mut work = [0_u64; 3];
    for &block in &survey.schedule.cfg.order {
        let weight = frequency(&survey.schedule, block);
        for &inst in &kernel[block].insts {
            let node = &kernel[inst];
            let is_vector = match survey.along.pattern(kernel, node) {
                Some(Pattern::Records | Pattern::Scattered) => return 32,
                Some(pattern) => pattern == Pattern::Contiguous,
                None if node.has_effect() && !node.op.is_work_group_barrier() => return 32,
                None => survey.along.shapes[inst] == Shape::Varying,
            };
            if is_vector {
                let types = node.args.iter().map(|&arg| kernel.ty(arg)).chain([node.ty]);
                let bits = types.map(|ty| ty.bits() * u32::from(ty.lanes)).fold(8, u32::max);
                work[(bits.min(32) / 8).ilog2() as usize] += weight;
            }
        }
    }
    let fits =
        |most: &usize| 4 * work[..=*most].iter().sum::<u64>() >= 3 * work.iter().sum::<u64>();
    8 << (0..2).find(fits).filter(|_| survey.has_even_loops(kernel)).unwrap_or(2)
}

/// A narrow type, and how its values are extended.
#[derive(Clone, Copy)]
struct Form {
    ty: Type,
    is_signed: bool,
}

impl Form {
    const ALL: [Self; 3] = [
        Self { ty: Type::I8, is_signed: false },
        Self { ty: Type::I16, is_signed: true },
        Self { ty: Type::I16, is_signed: false },
    ];

    fn holds(self, range: Range) -> bool {
        match self.is_signed {
            true => range.fits(self.ty),
            false => range.is_non_negative() && range.max < 1 << self.ty.bits(),
        }
    }
}

struct Narrower {
    /// Of the kernel as it was.
    ranges: Ranges,
    /// The new `int`s that extend a narrow value, each with the range of the one that it replaces.
    small: FxHashMap<Value, Range>,
}

impl Narrower {
    /// Of an `int` that costs nothing to have in a narrow type.
    fn range(&self, function: &Function, value: Value) -> Option<Range> {
        let node = &function[value];
        let is_extended = matches!(node.op, Op::Cast(Cast::ZExt | Cast::SExt))
            && function.ty(node.args[0]).bits() <= 16;
        let is_free = node.ty == Type::I32 && (is_extended || function.as_bits(value).is_some());
        self.small
            .get(&value)
            .copied()
            .or_else(|| is_free.then(|| self.ranges.get(function, value)))
    }

    fn rewrite(&mut self, builder: &mut Builder, inst: Value) -> Rewrite {
        self.narrowed(builder, inst).map_or(Rewrite::Keep, Rewrite::Replace)
    }

    fn narrowed(&mut self, builder: &mut Builder, inst: Value) -> Option<Value> {
        let node = builder.function[inst].clone();
        let (conditions, numbers) = match node.op {
            Op::Select => node.args.split_at(1),
            Op::Binary(_) | Op::Compare(_) | Op::Intrinsic(Intrinsic::Abs) => node.args.split_at(0),
            _ => return None,
        };
        let mut ranges: Vec<Range> =
            numbers.iter().map(|&arg| self.range(builder.function, arg)).collect::<Option<_>>()?;
        let result = match node.op {
            Op::Intrinsic(_) => {
                Range { min: 0, max: ranges[0].max.max(-ranges[0].min), low_zeros: 0 }
            }
            _ => self.ranges.get(builder.function, inst),
        };
        ranges.extend((!node.ty.is_bool()).then_some(result));
        let suits = |form: &Form| match node.op {
            // Few machines multiply or shift bytes.
            Op::Binary(Mul | Shl | LShr | AShr | SDiv | UDiv | SRem | URem) | Op::Intrinsic(_)
                if form.ty == Type::I8 =>
            {
                false
            }
            Op::Binary(Shl | LShr | AShr) => ranges[1].is_non_negative() && ranges[1].max < 16,
            Op::Intrinsic(_) => form.is_signed,
            _ => true,
        };
        let form = Form::ALL
            .into_iter()
            .filter(suits)
            .find(|form| ranges.iter().all(|&range| form.holds(range)))?;
        let is_non_negative = ranges.iter().all(|range| range.is_non_negative());
        let op = match node.op {
            // The low bits of these would differ.
            Op::Binary(LShr | UDiv | URem) if !is_non_negative => return None,
            op if form.is_signed => op,
            op => unsigned(op),
        };
        let small = numbers.iter().map(|&arg| builder.cast(Cast::Trunc, arg, form.ty));
        let args: Values = conditions.iter().copied().chain(small).collect();
        if node.ty.is_bool() {
            return Some(builder.inst(op, node.ty, &args));
        }
        let small = builder.inst(op, form.ty, &args);
        let wide = builder.resize(small, Type::I32, form.is_signed);
        self.small.insert(wide, result);
        Some(wide)
    }
}

/// What an operation is for numbers that are not negative, once their top bit may be set.
fn unsigned(op: Op) -> Op {
    use Predicate::*;
    match op {
        Op::Binary(AShr) => Op::Binary(LShr),
        Op::Binary(SDiv) => Op::Binary(UDiv),
        Op::Binary(SRem) => Op::Binary(URem),
        Op::Binary(SMin) => Op::Binary(UMin),
        Op::Binary(SMax) => Op::Binary(UMax),
        Op::Compare(SLt) => Op::Compare(ULt),
        Op::Compare(SLe) => Op::Compare(ULe),
        Op::Compare(SGt) => Op::Compare(UGt),
        Op::Compare(SGe) => Op::Compare(UGe),
        op => op,
    }
}
