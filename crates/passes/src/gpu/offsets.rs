//! Works out each global address in the cheapest way: from an earlier one that it is near to, or else in 32 bits.
//!
//! ```text
//! p = a + 4 * sext(y * n + x)                  p = a + 4 * sext(y * n + x)
//! q = a + 4 * sext(y * n + (x + 1))     =>     q = p + 4
//! r = a + 4 * sext((y + 1) * n + x)            r = p + 4 * sext(n)
//! ```
//!
//! A constant costs nothing, since it is part of the access, and a product with a constant is one instruction. Where
//! the launch is narrow, two addresses in a buffer are as far apart as their low 32 bits are.

use oxcl_abi::NARROW_LIMIT;
use oxcl_analysis::Analyses;
use oxcl_analysis::addresses::{Precision, Sum, Term, split_constant};
use oxcl_analysis::alias::Root;
use oxcl_ir::BinaryOp::{AShr, Add, Mul, Shl, Sub};
use oxcl_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::is_global;
use crate::{Context, Transformation};

/// An offset in a narrow buffer still fits 32 bits without a constant that is smaller than this.
const MARGIN: u64 = (1 << 31) - NARROW_LIMIT;
/// Of an address that is compared term by term.
const MOST_TERMS: usize = 8;

/// Simplify afterwards.
pub fn reuse_addresses(function: &mut Function, context: Context, is_narrow: bool) {
    let (relatives, narrowed) = plan(&Analyses::new(function, context.is_entry), is_narrow);
    if relatives.is_empty() && narrowed.is_empty() {
        return;
    }
    let mut rebuilt = FxHashMap::default();
    function.rewrite(|builder, inst| {
        if let Some(sum) = narrowed.get(&inst) {
            rebuilt.insert(inst, in_32_bits(builder, sum));
        } else if let Some(relative) = relatives.get(&inst) {
            builder.function[inst].args[0] = relative.build(builder);
        } else if let Some(&pointer) =
            address(&builder.function[inst]).and_then(|pointer| rebuilt.get(&pointer))
        {
            builder.function[inst].args[0] = pointer;
        }
        Rewrite::Keep
    });
}

fn address(node: &Node) -> Option<Value> {
    matches!(node.op, Op::Load { .. } | Op::Store { .. } | Op::Atomic(..)).then(|| node.args[0])
}

/// An integer, or the product of two, extended to 64 bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Factors {
    value: Value,
    times: Option<Value>,
    is_signed: bool,
}

/// An address without its constant.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Form {
    base: Value,
    /// Sorted, each with its scale.
    terms: SmallVec<[(Factors, i64); 4]>,
    /// A term that was left out, whatever its scale.
    without: Option<Factors>,
    is_exact: bool,
}

/// An access that surely ran, so that the flags of its address hold.
#[derive(Clone, Copy)]
struct Anchor {
    access: Value,
    block: Block,
    constant: i64,
    /// Of the term that its form leaves out.
    scale: i64,
}

/// The address of another access, plus a term and a constant.
struct Relative {
    access: Value,
    step: Option<Term>,
    /// If not, only the low 32 bits of the step are right.
    is_exact: bool,
    constant: i64,
}

/// Gives the accesses whose address follows from another's, and the sums of the pointers to rebuild in 32 bits.
fn plan(
    analyses: &Analyses,
    is_narrow: bool,
) -> (FxHashMap<Value, Relative>, FxHashMap<Value, Sum>) {
    let (function, cfg, nest) = (analyses.function, analyses.cfg(), analyses.loops());
    let (mut relatives, mut narrowed) = (FxHashMap::default(), FxHashMap::default());
    let mut anchors = FxHashMap::<Form, Vec<Anchor>>::default();
    let is_buffer = |value| {
        is_narrow
            && analyses.is_entry()
            && is_global(function, value)
            && function.arguments().contains(&value)
    };
    for block in cfg.preorder() {
        for &access in &function[block].insts {
            let Some(pointer) = address(&function[access]).filter(|&it| is_global(function, it))
            else {
                continue;
            };
            let is_in_buffer = matches!(analyses.roots().get(function, pointer), Root::Object(root) if is_buffer(root));
            let (exact, constant) = Form::of(function, pointer, Precision::Exact);
            if !(1..=MOST_TERMS).contains(&exact.terms.len()) {
                continue;
            }
            let loose = is_in_buffer.then(|| Form::of(function, pointer, Precision::Low32));
            let mut find = |form: &Form| {
                let stack = anchors.get_mut(form)?;
                while stack.pop_if(|anchor| !cfg.dominates(anchor.block, block)).is_some() {}
                stack.last().copied()
            };
            let near = |anchor: Anchor, constant| Relative {
                access: anchor.access,
                step: None,
                is_exact: true,
                constant,
            };
            let same =
                find(&exact).map(|it| near(it, constant.wrapping_sub(it.constant))).or_else(|| {
                    let (form, constant) = loose.as_ref()?;
                    find(form)
                        .map(|it| near(it, (constant.wrapping_sub(it.constant) as i32).into()))
                });
            if let Some(relative) = same {
                relatives.insert(access, relative);
                continue;
            }
            let forms = [(exact, constant)].into_iter().chain(loose);
            let omissions = |(form, constant): &(Form, i64)| {
                form.omissions().map(|it| (it, *constant)).collect::<Vec<_>>()
            };
            let partial: Vec<_> = forms.clone().flat_map(|it| omissions(&it)).collect();
            let stepped = partial.iter().find_map(|&((ref form, factors, scale), constant)| {
                let anchor =
                    find(form).or_else(|| find(&Form { without: None, ..form.clone() }))?;
                // Another loop's address would hold two registers for too long.
                (nest.innermost(anchor.block) == nest.innermost(block)).then_some(())?;
                let Factors { value, is_signed, .. } = factors;
                let step = Some(Term { value, is_signed, scale: scale.wrapping_sub(anchor.scale) });
                let (constant, is_exact) = (constant.wrapping_sub(anchor.constant), form.is_exact);
                (is_exact || constant.unsigned_abs() < MARGIN).then_some(Relative {
                    step,
                    is_exact,
                    ..near(anchor, constant)
                })
            });
            if let Some(relative) = stepped {
                relatives.insert(access, relative);
            } else if is_in_buffer && has_wide_arithmetic(function, pointer) {
                let mut sum = Sum::of(function, pointer, Precision::Exact);
                let depth =
                    |value| analyses.block_of(value).map_or(0, |it| nest.around(it).count());
                sum.terms.sort_by_key(|term| (depth(term.value), term.value));
                if is_buffer(sum.base) && sum.constant.unsigned_abs() < MARGIN {
                    narrowed.insert(pointer, sum);
                }
            }
            let partial =
                partial.into_iter().map(|((form, _, scale), constant)| (form, constant, scale));
            for (form, constant, scale) in partial.chain(forms.map(|it| (it.0, it.1, 0))) {
                anchors.entry(form).or_default().push(Anchor { access, block, constant, scale });
            }
        }
    }
    (relatives, narrowed)
}

impl Form {
    /// Gives the constant too. `(y + 1) * n` counts as `y * n + n`.
    fn of(function: &Function, pointer: Value, precision: Precision) -> (Self, i64) {
        let Sum { base, terms, constant } = Sum::of(function, pointer, precision);
        let is_exact = precision == Precision::Exact;
        let mut form = Self { base, terms: SmallVec::new(), without: None, is_exact };
        for Term { value, is_signed, scale } in terms {
            let no_wrap = if is_signed { Flags::NSW } else { Flags::NUW };
            let operands = |value: Value, op: BinaryOp| {
                let node = &function[value];
                let distributes = node.ty == Type::I64
                    || !is_exact && node.ty == Type::I32
                    || node.flags.contains(no_wrap);
                (node.op == Op::Binary(op) && distributes).then(|| (node.args[0], node.args[1]))
            };
            let peel = |value: Value| {
                let (rest, added) = operands(value, Add)?;
                Some((rest, function.as_signed(added).filter(|&it| is_signed || it >= 0)?))
            };
            let single = |value| Factors { value, times: None, is_signed };
            let Some((a, b)) = operands(value, Mul) else {
                form.add(single(value), scale);
                continue;
            };
            let [(a, to_a), (b, to_b)] = match (peel(a), peel(b)) {
                (Some(peeled), _) => [peeled, (b, 0)],
                (None, peeled) => [(a, 0), peeled.unwrap_or((b, 0))],
            };
            form.add(Factors { times: Some(a.max(b)), ..single(a.min(b)) }, scale);
            form.add(single(b), scale.wrapping_mul(to_a));
            form.add(single(a), scale.wrapping_mul(to_b));
        }
        form.terms.retain(|term| term.1 != 0);
        form.terms.sort();
        (form, constant)
    }

    fn add(&mut self, factors: Factors, scale: i64) {
        match self.terms.iter_mut().find(|term| term.0 == factors) {
            Some(term) => term.1 = term.1.wrapping_add(scale),
            None => self.terms.push((factors, scale)),
        }
    }

    /// The form without each term that is no product, and that term.
    fn omissions(&self) -> impl Iterator<Item = (Self, Factors, i64)> {
        let terms = self.terms.iter().filter(|term| term.0.times.is_none() && self.terms.len() > 1);
        terms.map(|&(factors, scale)| {
            let terms = self.terms.iter().copied().filter(|term| term.0 != factors).collect();
            (Self { terms, without: Some(factors), ..*self }, factors, scale)
        })
    }
}

impl Relative {
    fn build(&self, builder: &mut Builder) -> Value {
        Transformation::AddressReuse.fired();
        let (mut pointer, mut constant) = (builder.function[self.access].args[0], self.constant);
        if let Some(Term { value, is_signed, scale }) = self.step {
            let (base, own) = split_constant(builder.function, pointer);
            let bytes = if self.is_exact {
                let wide = builder.resize(value, Type::I64, is_signed);
                builder.binary_imm(Mul, wide, scale)
            } else {
                let (word, shift) = (
                    builder.resize(value, Type::I32, is_signed),
                    scale.trailing_zeros().min(4).into(),
                );
                let bytes = builder.binary_imm(Mul, word, scale);
                let units = builder.binary_imm(AShr, bytes, shift);
                let wide = builder.cast(Cast::SExt, units, Type::I64);
                builder.binary_imm(Shl, wide, shift)
            };
            (pointer, constant) = (builder.ptr_add(base, bytes), constant.wrapping_add(own));
        }
        builder.offset(DataLayout::default(), pointer, constant)
    }
}

/// Whether the last offset of a pointer is more than a scaled 32-bit index.
fn has_wide_arithmetic(function: &Function, pointer: Value) -> bool {
    let node = &function[split_constant(function, pointer).0];
    if node.op != Op::PtrAdd {
        return false;
    }
    let mut offset = &function[node.args[1]];
    while matches!(offset.op, Op::Binary(Shl | Mul)) && function.as_const(offset.args[1]).is_some()
    {
        offset = &function[offset.args[0]];
    }
    matches!(offset.op, Op::Binary(Add | Sub | Mul))
}

/// The index fits 32 bits if the access is inside its buffer, however its parts wrap.
fn in_32_bits(builder: &mut Builder, sum: &Sum) -> Value {
    Transformation::NarrowAddress.fired();
    let shift = sum.terms.iter().map(|term| term.scale.trailing_zeros()).fold(16, u32::min);
    let zero = builder.zero(Type::I32);
    let index = sum.terms.iter().fold(zero, |index, term| {
        let word = builder.resize(term.value, Type::I32, term.is_signed);
        let scaled = builder.binary_imm(Mul, word, term.scale >> shift);
        builder.binary(Add, index, scaled)
    });
    let wide = builder.cast(Cast::SExt, index, Type::I64);
    let bytes = builder.binary_imm(Shl, wide, shift.into());
    let pointer = builder.ptr_add(sum.base, bytes);
    builder.offset(DataLayout::default(), pointer, sum.constant)
}
