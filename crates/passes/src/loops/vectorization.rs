//! Vectorizes a loop without branches across its iterations, for a kernel that runs one work-item at a time.
//!
//! ```text
//! for (; i < n; i++)          for (; i + 7 < n && far_apart(a + i, b + i); i += 8)
//!     a[i] = b[i] + 1;    =>      a[i..i + 8] = b[i..i + 8] + 1;
//!                             for (; i < n; i++) a[i] = b[i] + 1;
//! ```
//!
//! The old loop runs the rest, so its way out stays as it was. Only integers are reduced: floats would round otherwise.

use oxcl_analysis::Analyses;
use oxcl_analysis::addresses::{Precision, Sum, Term, accessed_type};
use oxcl_analysis::flow::{innermost, preheader};
use oxcl_analysis::induction::Inductions;
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::runtime_unroll::StraightLoop;
use crate::{Context, Transformation};

const MAX_BODY: usize = 200;
/// Of pairs of accesses that each trip must find far enough apart.
const MAX_CHECKS: usize = 8;

/// A launch `is_narrow` if no buffer has 2 GiB.
pub fn vectorize_loops(
    function: &mut Function,
    context: Context,
    vector_bytes: u16,
    is_narrow: bool,
) {
    for plan in plans(function, context, vector_bytes, is_narrow) {
        plan.apply(function, context.layout);
    }
}

/// The header of each loop that [`vectorize_loops`] would take, and its lanes.
pub fn vectorizable_loops(
    function: &Function,
    context: Context,
    vector_bytes: u16,
    is_narrow: bool,
) -> FxHashMap<Block, u16> {
    let plans = plans(&mut function.clone(), context, vector_bytes, is_narrow);
    plans.iter().map(|plan| (plan.header, plan.lanes)).collect()
}

fn plans(
    function: &mut Function,
    context: Context,
    vector_bytes: u16,
    is_narrow: bool,
) -> Vec<Plan> {
    super::add_preheaders(function);
    let analyses = Analyses::new(function, context.is_entry);
    let precision = if is_narrow { Precision::Low32 } else { Precision::Exact };
    let plan = |id| Plan::new(&analyses, id, context.layout, vector_bytes, precision);
    innermost(analyses.loops()).filter_map(plan).collect()
}

/// What a parameter of the header does.
#[derive(Clone, Copy)]
enum Carried {
    Counter {
        step: i64,
    },
    /// `next` is its value for the next iteration.
    Reduction {
        op: BinaryOp,
        next: Value,
    },
}

#[derive(Clone, Copy)]
struct Access {
    inst: Value,
    size: i64,
}

struct Plan {
    before: Block,
    header: Block,
    lanes: u16,
    inside: FxHashSet<Value>,
    carried: Vec<(Value, Carried)>,
    /// The loop goes on while a counter, which gains the step, compares so with a bound.
    test: (Predicate, [Value; 2], i64),
    accesses: Vec<Access>,
    /// The earlier access first.
    checks: Vec<[Access; 2]>,
}

impl Plan {
    fn new(
        analyses: &Analyses,
        id: Loop,
        layout: DataLayout,
        vector_bytes: u16,
        precision: Precision,
    ) -> Option<Self> {
        let (function, data) = (analyses.function, &analyses.loops()[id]);
        let insts: Vec<Value> = analyses.insts_of(id).collect();
        let is_plain = insts.len() <= MAX_BODY
            && insts.iter().all(|&inst| is_widenable(function, &function[inst]))
            && data.blocks[1..].iter().all(|&block| function[block].params.is_empty());
        let straight = is_plain.then(|| StraightLoop::find(function, &data.blocks))??;
        let params = &function[data.header].params;
        let inside: FxHashSet<Value> = params.iter().chain(&insts).copied().collect();
        let counters = Inductions::with_constant_steps(function, analyses.cfg(), data.header);
        let classify =
            |(&param, &next): (&Value, &Value)| match counters.constant_step(function, param) {
                _ if function.ty(param).is_vector() => None,
                Some(step) => Some((param, Carried::Counter { step })),
                None => Some((
                    param,
                    Carried::Reduction { op: reduction(function, &insts, param, next)?, next },
                )),
            };
        let carried = params
            .iter()
            .zip(&straight.edges.last()?.args)
            .map(classify)
            .collect::<Option<Vec<_>>>()?;
        // A reduction's steps have values only in the last lane.
        let passes_once = |next: &Value| {
            straight.edges.iter().flat_map(|edge| &edge.args).filter(|&arg| arg == next).count()
                == 1
        };
        carried
            .iter()
            .all(|(_, it)| !matches!(it, Carried::Reduction { next, .. } if !passes_once(next)))
            .then_some(())?;

        let mut accesses = Vec::new();
        for &inst in &insts {
            let Some(ty) = accessed_type(function, &function[inst]) else { continue };
            let size = layout.size_of(ty) as i64;
            let sum = Sum::of(function, function[inst].args[0], precision);
            (stride(function, &sum, &counters, &inside, precision)? == size).then_some(())?;
            accesses.push(Access { inst, size });
        }
        let widest = accesses.iter().map(|access| access.size as u16).max()?;
        Some(Self {
            before: preheader(function, analyses.cfg(), data.header)?,
            header: data.header,
            lanes: vector_bytes / widest,
            test: counting_test(function, &straight, &counters, &inside)?,
            checks: Some(overlaps(analyses, &accesses))
                .filter(|checks| checks.len() <= MAX_CHECKS)?,
            inside,
            carried,
            accesses,
        })
    }

    fn apply(&self, function: &mut Function, layout: DataLayout) {
        Transformation::LoopVectorization.fired();
        let [ahead, check, body, leave] = [(); 4].map(|()| function.add_block());
        function[ahead].unroll = Some(Unroll::Times(1));
        function[self.header].unroll = Some(Unroll::Times(1));
        let starts = function[self.before].terminator.edges()[0].args.clone();
        let mut trip = Trip {
            plan: self,
            out: Builder::new(function, self.before),
            firsts: FxHashMap::default(),
            vectors: FxHashMap::default(),
        };
        let state = trip.enter(&starts, ahead);

        trip.out.block = ahead;
        let all_stay = trip.all_stay();
        trip.out.branch(all_stay, check, leave);

        trip.out.block = check;
        let mut is_safe = trip.out.bool(true);
        for &pair in &self.checks {
            let is_apart = trip.is_apart(pair, layout);
            is_safe = trip.out.binary(BinaryOp::And, is_safe, is_apart);
        }
        trip.out.branch(is_safe, body, leave);

        trip.out.block = body;
        self.accesses.iter().for_each(|access| trip.access(access.inst));
        let nexts: Values = self
            .carried
            .iter()
            .zip(&state)
            .map(|(&(_, it), &now)| trip.advance(it, now, layout))
            .collect();
        trip.out.jump(ahead, &nexts);

        let out = &mut Builder::new(function, leave);
        let finish = |(index, &(param, carried)): (usize, &(Value, Carried))| {
            let Carried::Reduction { op, .. } = carried else { return state[index] };
            let total = out.inst(Op::Reduce(op), out.ty(param), &[state[index]]);
            out.binary(op, total, starts[index])
        };
        let rest: Values = self.carried.iter().enumerate().map(finish).collect();
        out.jump(self.header, &rest);
    }
}

/// Pointers may only be addresses.
fn is_widenable(function: &Function, node: &Node) -> bool {
    let is_number = |ty: Type| !ty.is_vector() && ty.space().is_none();
    match node.op {
        Op::Load { .. } | Op::Store { .. } => {
            !node.flags.contains(Flags::VOLATILE)
                && accessed_type(function, node)
                    .is_some_and(|ty| is_number(ty) && !ty.is_bool() && ty.bits() <= 64)
        }
        Op::PtrAdd => !node.ty.is_vector(),
        Op::Binary(_) | Op::Compare(_) | Op::Select | Op::Cast(_) | Op::Intrinsic(_) => node
            .args
            .iter()
            .map(|&arg| function.ty(arg))
            .chain([node.ty])
            .all(|ty| is_number(ty) && ty.bits() <= 64),
        _ => false,
    }
}

/// The operation that folds values into `param` until it is `next`, if nothing else sees it on the way.
fn reduction(function: &Function, insts: &[Value], param: Value, next: Value) -> Option<BinaryOp> {
    use BinaryOp::*;
    let users = |value: Value| {
        insts.iter().flat_map(move |&inst| {
            function[inst].args.iter().filter(move |&&arg| arg == value).map(move |_| inst)
        })
    };
    let (mut value, mut found) = (param, None);
    while value != next {
        let (user, result) = match users(value).collect::<Vec<_>>()[..] {
            [user] => (user, user),
            // A step that some iterations skip.
            [user, choice]
                if function[choice].op == Op::Select
                    && user != next
                    && users(user).eq([choice]) =>
            {
                (user, choice)
            }
            _ => return None,
        };
        let op = match function[user].op {
            Op::Binary(Sub) if function[user].args[0] == value => Add,
            Op::Binary(op @ (Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax)) => op,
            _ => return None,
        };
        (*found.get_or_insert(op) == op).then_some(())?;
        value = result;
    }
    found.filter(|_| users(next).next().is_none() && !function.ty(param).is_bool())
}

/// The bytes by which an address surely moves in each iteration.
fn stride(
    function: &Function,
    sum: &Sum,
    counters: &Inductions,
    inside: &FxHashSet<Value>,
    precision: Precision,
) -> Option<i64> {
    let base = Term { value: sum.base, is_signed: true, scale: 1 };
    sum.terms.iter().chain([&base]).filter(|term| inside.contains(&term.value)).try_fold(
        0_i64,
        |total, term| {
            let (counter, ty) =
                (counters.iter().find(|it| it.value == term.value)?, function.ty(term.value));
            let never_jumps = ty.space().is_some()
                || ty.bits() >= if precision == Precision::Low32 { 32 } else { 64 }
                || term.is_signed && function[counter.next].flags.contains(Flags::NSW);
            total.checked_add(
                function
                    .as_signed(counter.step)
                    .filter(|_| never_jumps)?
                    .checked_mul(term.scale)?,
            )
        },
    )
}

fn counting_test(
    function: &Function,
    straight: &StraightLoop,
    counters: &Inductions,
    inside: &FxHashSet<Value>,
) -> Option<(Predicate, [Value; 2], i64)> {
    use Predicate::*;
    let (Op::Compare(predicate), &[a, b]) =
        (&function[straight.condition].op, &function[straight.condition].args[..])
    else {
        return None;
    };
    let stays = if straight.stays_if { *predicate } else { predicate.negated()? };
    let (stays, count, bound) =
        if inside.contains(&b) { (stays.swapped(), b, a) } else { (stays, a, b) };
    let step = function
        .as_signed(counters.iter().find(|it| it.value == count || it.next == count)?.step)?;
    let is_rising = matches!((stays, step), (SLt | SLe | ULt | ULe, 1..=0xffff) | (Ne, 1));
    (is_rising && !inside.contains(&bound) && function.ty(count).bits() >= 32).then_some((
        stays,
        [count, bound],
        step,
    ))
}

/// The pairs whose order may matter from one iteration to the next.
fn overlaps(analyses: &Analyses, accesses: &[Access]) -> Vec<[Access; 2]> {
    let (function, roots) = (analyses.function, analyses.roots());
    let pairs = accesses
        .iter()
        .enumerate()
        .flat_map(|(index, &later)| accesses[..index].iter().map(move |&earlier| [earlier, later]));
    let may_overlap = |pair: &[Access; 2]| {
        let [a, b] = pair.map(|access| &function[access.inst]);
        let [first, second] = [a, b].map(|node| roots.place(function, node.args[0]));
        !(a.op.is_load() && b.op.is_load())
            && a.args[0] != b.args[0]
            && roots.may_alias(function, first, second)
    };
    pairs.filter(may_overlap).collect()
}

/// One trip of the new loop, which is an iteration of the old one for each lane.
struct Trip<'a> {
    plan: &'a Plan,
    out: Builder<'a>,
    /// Each old value in the first lane, and in all.
    firsts: FxHashMap<Value, Value>,
    vectors: FxHashMap<Value, Value>,
}

impl Trip<'_> {
    /// Leads into the new header, and gives its parameters.
    fn enter(&mut self, starts: &[Value], ahead: Block) -> Values {
        let (mut args, mut state) = (Values::new(), Values::new());
        for (&(param, carried), &start) in self.plan.carried.iter().zip(starts) {
            let wide = self.out.ty(param).with_lanes(self.plan.lanes);
            let (arg, known) = match carried {
                Carried::Counter { .. } => (start, &mut self.firsts),
                Carried::Reduction { op: BinaryOp::Add | BinaryOp::Xor, .. } => {
                    (self.out.int(wide, 0), &mut self.vectors)
                }
                Carried::Reduction { op: BinaryOp::Mul, .. } => {
                    (self.out.int(wide, 1), &mut self.vectors)
                }
                Carried::Reduction { .. } => {
                    (self.out.splat(start, self.plan.lanes), &mut self.vectors)
                }
            };
            let new = self.out.function.add_param(ahead, self.out.ty(arg));
            known.insert(param, new);
            args.push(arg);
            state.push(new);
        }
        self.out.jump(ahead, &args);
        state
    }

    fn all_stay(&mut self) -> Value {
        let (predicate, [count, bound], step) = self.plan.test;
        let count = self.first(count);
        let (stays, room) = (
            self.out.compare(predicate, count, bound),
            self.out.binary(BinaryOp::Sub, bound, count),
        );
        let has_room =
            self.out.compare_imm(Predicate::UGt, room, i64::from(self.plan.lanes - 1) * step);
        self.out.binary(BinaryOp::And, stays, has_room)
    }

    /// Whether the later access meets the earlier one in no later iteration.
    fn is_apart(&mut self, [earlier, later]: [Access; 2], layout: DataLayout) -> Value {
        let [from, to] = [earlier, later].map(|access| {
            let pointer = self.first(self.out.function[access.inst].args[0]);
            self.out.cast(Cast::PtrToInt, pointer, layout.size_type())
        });
        let (lanes, distance) =
            (i64::from(self.plan.lanes), self.out.binary(BinaryOp::Sub, to, from));
        let (lowest, end) = (
            if earlier.size == later.size { 1 } else { 1 - lanes * later.size },
            lanes * earlier.size,
        );
        let above = self.out.binary_imm(BinaryOp::Sub, distance, lowest);
        self.out.compare_imm(Predicate::UGe, above, end - lowest)
    }

    fn access(&mut self, inst: Value) {
        let mut node = self.out.function[inst].clone();
        node.args[0] = self.first(node.args[0]);
        match node.args.get(1) {
            Some(&value) => node.args[1] = self.vector(value),
            None => node.ty = node.ty.with_lanes(self.plan.lanes),
        }
        self.vectors.insert(inst, self.out.function.append(self.out.block, node));
    }

    fn advance(&mut self, carried: Carried, now: Value, layout: DataLayout) -> Value {
        match carried {
            Carried::Reduction { next, .. } => self.vector(next),
            Carried::Counter { step } => {
                let gain = step.wrapping_mul(self.plan.lanes.into());
                match self.out.ty(now).space() {
                    Some(_) => self.out.offset(layout, now, gain),
                    None => self.out.binary_imm(BinaryOp::Add, now, gain),
                }
            }
        }
    }

    /// Of a value that depends on no load and no reduction.
    fn first(&mut self, value: Value) -> Value {
        if let Some(&known) =
            self.firsts.get(&value).or((!self.plan.inside.contains(&value)).then_some(&value))
        {
            return known;
        }
        let mut node = self.out.function[value].clone();
        node.args.iter_mut().for_each(|arg| *arg = self.first(*arg));
        let new = self.out.function.append(self.out.block, node);
        *self.firsts.entry(value).or_insert(new)
    }

    fn vector(&mut self, value: Value) -> Value {
        if let Some(&known) = self.vectors.get(&value) {
            return known;
        }
        let (lanes, mut node) = (self.plan.lanes, self.out.function[value].clone());
        let new = match self.plan.carried.iter().find(|it| it.0 == value) {
            _ if !self.plan.inside.contains(&value) => self.out.splat(value, lanes),
            Some(&(_, Carried::Counter { step })) => {
                let gains: Vec<_> = (0..lanes)
                    .map(|lane| self.out.int(node.ty, step.wrapping_mul(lane.into())))
                    .collect();
                let (first, gains) =
                    (self.out.splat(self.firsts[&value], lanes), self.out.build(&gains));
                self.out.binary(BinaryOp::Add, first, gains)
            }
            _ => {
                node.args.iter_mut().for_each(|arg| *arg = self.vector(*arg));
                // A lane's share of a sum may wrap where the sum did not.
                (node.ty, node.flags) = (
                    node.ty.with_lanes(lanes),
                    node.flags - Flags::NSW - Flags::NUW - Flags::BOUND,
                );
                self.out.function.append(self.out.block, node)
            }
        };
        *self.vectors.entry(value).or_insert(new)
    }
}
