//! Runtime unrolling that starts the loads of many trips before it uses any.
//!
//! ```text
//!                                      while i + 3 < n:
//! while i < n:                             x0 = load a[i]; ...; x3 = load a[i + 3]
//!     x = load a[i]; s += x       =>       s += x0; ...; s += x3; i += 4
//!     i += 1                           while i < n: ...
//! ```
//!
//! The fewer threads a launch has, the more loads each needs under way to hide the latency of memory. The loads of a
//! walk end up at constant distances, so that they can be [joined](super::join).

use oxcl_analysis::addresses::{Precision, Sum, accessed_type};
use oxcl_analysis::alias::Root;
use oxcl_analysis::induction::Inductions;
use oxcl_analysis::strides::{Stride, Strides};
use oxcl_analysis::{Analyses, flow};
use oxcl_ir::BinaryOp::{And, Sub};
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::exit_test::{ExitTest, FARTHEST_STEP, MOST_TRIPS};
use super::interests::{LONG_BOUND, arguments_behind};
use super::{is_global, spare_registers, words};
use crate::{Choice, Chooser, Context, Transformation, loops};

const COUNTS: [u32; 5] = [1, 4, 8, 16, 32];
const LONGEST_BODY: usize = 160;
/// The instructions of one batch.
const SIZE_BUDGET: usize = 480;
/// The trips of one whose step is not a constant. The assembler takes long over more.
const MOST_STRIDING_TRIPS: u32 = 8;
/// The round of an instruction that waits for the trips before it.
const LAST: usize = usize::MAX;

/// Says whether it batched any. Each thread runs `factor` work-items.
pub fn batch_loads(
    function: &mut Function,
    context: Context,
    facts: &LaunchFacts,
    factor: u32,
    chooser: &Chooser,
) -> bool {
    let find = |function: &Function| -> Vec<Batch> {
        let analyses = &Analyses::new(function, context.is_entry);
        let found = flow::innermost(analyses.loops())
            .filter_map(|id| Batch::find(analyses, id, context.layout, facts));
        found.collect()
    };
    if loops::add_preheaders(function).1.loops.is_empty() || find(function).is_empty() {
        return false;
    }
    let mut has_batched = false;
    loops::close(function, context.layout);
    loops::add_preheaders(function);
    for batch in find(function) {
        let allowed: Vec<u32> = COUNTS.into_iter().filter(|&it| batch.affords(it)).collect();
        let count = chooser.choose(Choice::Unroll, batch.count(facts, factor), &allowed);
        chooser.suggest((Choice::Unroll, if count == 1 { 4 } else { 1 }));
        chooser.suggest((Choice::Unroll, (count * 2).clamp(8, 32)));
        has_batched |= count > 1;
        // What is left of long batches would take as long as they do.
        let counts = [count, 4].into_iter().take(usize::from(count > 1) + usize::from(count > 8));
        counts.fold(batch.preheader, |before, count| batch.write(function, before, count as usize));
    }
    has_batched
}

/// A loop whose blocks follow each other, and whose one test is of a counter.
struct Batch {
    preheader: Block,
    header: Block,
    insts: Vec<Value>,
    /// The header's parameters, and what each trip passes on for them.
    carried: Vec<(Value, Value)>,
    test: ExitTest,
    /// Instructions run in rising rounds: the counters and addresses first, then the loads, then those that use them.
    rounds: FxHashMap<Value, usize>,
    /// The accesses whose address moves by a constant number of bytes.
    walks: FxHashMap<Value, i64>,
    /// Those of a load and a later store, with their size. The loads may run early if the address moves that far.
    updates: Vec<(Value, i64)>,
    /// The registers that one trip's early loads fill.
    words: usize,
    /// The assembler would not join or overlap the accesses of several trips by itself.
    needs_help: bool,
    is_long: bool,
    has_constant_step: bool,
}

impl Batch {
    fn find(
        analyses: &Analyses,
        id: Loop,
        layout: DataLayout,
        facts: &LaunchFacts,
    ) -> Option<Self> {
        let (function, cfg, data) = (analyses.function, analyses.cfg(), &analyses.loops()[id]);
        let (header, insts) = (data.header, analyses.insts_of(id).collect::<Vec<_>>());
        let is_plain = |&inst: &Value| {
            let node = &function[inst];
            node.op.is_pure()
                || matches!(node.op, Op::Atomic(_, Ordering::Relaxed, _))
                || accessed_type(function, node).is_some() && !node.flags.contains(Flags::VOLATILE)
        };
        let is_link = |&block: &Block| {
            cfg.predecessors(block).len() == 1 && function[block].params.is_empty()
        };
        let [back] = flow::back_edges(function, cfg, header)[..] else { return None };
        let is_simple = insts.len() <= LONGEST_BODY
            && insts.iter().all(is_plain)
            && data.blocks[1..].iter().all(is_link);
        (is_simple && function[header].unroll.is_none()).then_some(())?;
        let counters =
            Inductions::new(function, cfg, header, |step| !analyses.is_defined_in(id, step));
        let test = ExitTest::find(analyses, id, &counters)?;
        let is_long = match function.as_bits(test.bound) {
            Some(bound) => bound >= LONG_BOUND,
            None => arguments_behind(function, test.bound).is_some_and(|arguments| {
                arguments.iter().any(|index| facts.grid.long_bounds.contains(index))
            }),
        };
        let mut batch = Self {
            preheader: flow::preheader(function, cfg, header)?,
            header,
            carried: function[header]
                .params
                .iter()
                .copied()
                .zip(back.args.iter().copied())
                .collect(),
            has_constant_step: function.as_const(test.counter.step).is_some(),
            needs_help: function.as_const(test.counter.step).is_none(),
            rounds: function[header].params.iter().map(|&param| (param, LAST)).collect(),
            walks: FxHashMap::default(),
            updates: Vec::new(),
            words: 0,
            insts,
            test,
            is_long,
        };
        batch.rounds.extend(counters.iter().map(|counter| (counter.value, 0)));
        batch.schedule(analyses, &Strides::of_trips(analyses, id), layout, facts.is_narrow);
        (batch.words > 0).then_some(batch)
    }

    fn round(&self, value: Value) -> usize {
        self.rounds.get(&value).copied().unwrap_or(0)
    }

    fn schedule(
        &mut self,
        analyses: &Analyses,
        strides: &Strides,
        layout: DataLayout,
        is_narrow: bool,
    ) {
        let (function, mut wanted) = (analyses.function, Vec::new());
        for (position, inst) in self.insts.clone().into_iter().enumerate() {
            let node = &function[inst];
            let mut round = node.args.iter().map(|&arg| self.round(arg)).max().unwrap_or(0);
            if let Some(ty) = accessed_type(function, node) {
                let (pointer, size) = (node.args[0], layout.size_of(ty) as i64);
                // Two places in a small buffer are as far apart as their low 32 bits are.
                let is_in_buffer = matches!(analyses.roots().get(function, pointer), Root::Object(root) if function.arguments().contains(&root));
                if let Stride::Constant(stride) = strides.get(pointer)
                    && stride.abs() < FARTHEST_STEP
                    && (strides.is_exact(pointer) || is_narrow && is_in_buffer)
                {
                    self.walks.insert(inst, stride);
                    self.needs_help |= stride == size && size < 16 && is_global(function, pointer);
                }
                let may_rise = node.op.is_load() && round != LAST && is_global(function, pointer);
                match may_rise && self.passes_stores(analyses, strides, layout, position) {
                    true => {
                        round += 1;
                        self.words += words(layout, ty);
                        wanted.push(inst);
                    }
                    false => round = LAST,
                }
            } else if node.has_effect() {
                round = LAST;
            }
            self.rounds.insert(inst, round);
        }
        // All else stays in its trip, where it holds no register for long.
        let mut early: FxHashSet<Value> = wanted.into_iter().collect();
        early.extend(self.carried.iter().filter(|it| self.round(it.0) == 0).map(|it| it.1));
        for &inst in self.insts.iter().rev() {
            match early.contains(&inst) {
                true => early.extend(&function[inst].args),
                false => _ = self.rounds.insert(inst, LAST),
            }
        }
    }

    /// Whether a load may run before the stores of its own trip and of earlier ones.
    fn passes_stores(
        &mut self,
        analyses: &Analyses,
        strides: &Strides,
        layout: DataLayout,
        position: usize,
    ) -> bool {
        let (function, roots) = (analyses.function, analyses.roots());
        let describe = |access: Value| {
            let node = &function[access];
            let mut sum = Sum::of(function, node.args[0], Precision::Exact);
            sum.terms.sort_by_key(|term| term.value);
            (sum, accessed_type(function, node).map_or(0, |ty| layout.size_of(ty) as i64))
        };
        let (load, mut is_checked, mut passes_any) = (self.insts[position], false, false);
        let (pointer, (from, size)) = (function[load].args[0], describe(load));
        for (place, &store) in self.insts.iter().enumerate() {
            let node = &function[store];
            if !node.has_effect()
                || function[load].flags.contains(Flags::INVARIANT)
                || !roots.may_alias(
                    function,
                    roots.place(function, pointer),
                    roots.place(function, node.args[0]),
                )
            {
                continue;
            }
            let (to, stored) = describe(store);
            let distance = from.constant.wrapping_sub(to.constant);
            let is_apart = stored > 0
                && (from.base, &from.terms) == (to.base, &to.terms)
                && distance.unsigned_abs() < FARTHEST_STEP as u64
                && match strides.get(pointer) {
                    Stride::Constant(stride) if stride.abs() < FARTHEST_STEP => {
                        (i64::from(place > position)..MOST_TRIPS)
                            .all(|trips| !(1 - size..stored).contains(&(distance + trips * stride)))
                    }
                    Stride::Fixed => {
                        is_checked = true;
                        distance == 0 && stored == size && place > position
                    }
                    _ => false,
                };
            if !is_apart {
                return false;
            }
            passes_any = true;
        }
        self.updates.extend(is_checked.then_some((pointer, size)));
        self.needs_help |= passes_any;
        passes_any.then(|| Transformation::LoadsAheadOfStores.fired());
        true
    }

    fn affords(&self, count: u32) -> bool {
        let most = if self.has_constant_step { MOST_TRIPS as u32 } else { MOST_STRIDING_TRIPS };
        count <= 4 || count <= most && count as usize * self.insts.len() <= SIZE_BUDGET
    }

    /// The trips of one batch. Registers are free as far as the launch leaves them unused.
    fn count(&self, facts: &LaunchFacts, factor: u32) -> u32 {
        let threads = facts.grid.fill.least_items() / factor as usize;
        let registers = match threads {
            _ if !self.is_long => 0,
            ..192 => 96,
            192..768 => 48,
            _ => 0,
        };
        let is_wanted = |&count: &u32| {
            count as usize * self.words <= registers.min(spare_registers(facts))
                || count == 4 && self.needs_help && self.words <= 16
        };
        COUNTS.into_iter().filter(is_wanted).rfind(|&count| self.affords(count)).unwrap_or(1)
    }

    /// Puts a loop of batches between `before` and the old loop, and gives the block that then leads to that.
    fn write(&self, function: &mut Function, before: Block, count: usize) -> Block {
        Transformation::LoadBatching.fired();
        let [ahead, straight, rest] = [(); 3].map(|()| function.add_block());
        function[ahead].unroll = Some(Unroll::Times(1));
        function[self.header].unroll = Some(Unroll::Times(1));
        function[before].terminator.edges_mut()[0].to = ahead;
        let state: Values =
            self.carried.iter().map(|it| function.add_param(ahead, function.ty(it.0))).collect();
        Builder::new(function, rest).jump(self.header, &state);
        let start =
            || Trip::from_iter(self.carried.iter().map(|it| it.0).zip(state.iter().copied()));

        let builder = &mut Builder::new(function, ahead);
        let tests = count as i64 - i64::from(self.test.at_end.is_some());
        let mut is_whole = self.test.passes(builder, start()[&self.test.counter.value], tests);
        if !self.updates.is_empty() {
            let mut trips = [start(), Trip::default()];
            self.write_round(builder, &mut trips, 0, false);
            for &(pointer, size) in &self.updates {
                let [first, second] = trips
                    .each_ref()
                    .map(|trip| builder.cast(Cast::PtrToInt, trip[&pointer], Type::I64));
                let step = builder.binary(Sub, second, first);
                let distance = builder.intrinsic(Intrinsic::Abs, &[step]);
                let excess = builder.binary_imm(Sub, distance, size);
                let is_apart = builder.compare_imm(Predicate::ULt, excess, FARTHEST_STEP - size);
                is_whole = builder.binary(And, is_whole, is_apart);
            }
        }
        builder.branch(is_whole, straight, rest);

        builder.block = straight;
        let mut trips = vec![Trip::default(); count];
        trips[0] = start();
        let mut rounds: Vec<usize> = self.rounds.values().copied().chain([LAST]).collect();
        rounds.sort();
        rounds.dedup();
        rounds.into_iter().for_each(|round| self.write_round(builder, &mut trips, round, true));
        let again = || {
            Terminator::Jump(Edge {
                to: self.header,
                args: self.carried.iter().map(|it| it.1).collect(),
            })
        };
        let mut end = self.test.at_end.clone().unwrap_or_else(again);
        end.map_uses(|value| copy_in(&trips[count - 1], value));
        end.redirect(self.header, ahead);
        builder.terminate(end);
        rest
    }

    /// Unless the trips `will_run`, what is worked out for them may wrap.
    fn write_round(&self, builder: &mut Builder, trips: &mut [Trip], round: usize, will_run: bool) {
        for number in 0..trips.len() {
            for &(param, next) in
                self.carried.iter().filter(|it| number > 0 && self.round(it.0) == round)
            {
                let value = copy_in(&trips[number - 1], next);
                trips[number].insert(param, value);
            }
            for &inst in self.insts.iter().filter(|&&inst| self.round(inst) == round) {
                let mut node = builder.function[inst].clone();
                let first_address = node.args.first().map(|&pointer| copy_in(&trips[0], pointer));
                node.args.iter_mut().for_each(|arg| *arg = copy_in(&trips[number], *arg));
                if let (Some(stride), Some(first)) = (self.walks.get(&inst), first_address) {
                    let bytes = builder.int(Type::I64, stride * number as i64);
                    node.args[0] = builder.ptr_add(first, bytes);
                }
                if !will_run {
                    node.flags -= Flags::NSW | Flags::NUW;
                }
                trips[number].insert(inst, builder.function.append(builder.block, node));
            }
        }
    }
}

/// The copies of the loop's values in one trip.
type Trip = FxHashMap<Value, Value>;

fn copy_in(trip: &Trip, value: Value) -> Value {
    trip.get(&value).copied().unwrap_or(value)
}
