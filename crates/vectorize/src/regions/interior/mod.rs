//! Index-set splitting: finds the stretches of a row of work-items in which a region's tests of their ids are decided.
//!
//! ```text
//! if (x >= 1 && x < n) a[x] = b[min(x + 1, m)];      in [1, min(n, m)):  a[x] = b[x + 1];
//!                                                    outside [1, n):     nothing
//! ```
//!
//! The tiles within the first stretch run a copy of the region with no such test and no mask, and those outside the
//! second are skipped, or run a copy that only saves their state.

mod slopes;
mod solve;
mod work;

use oxcl_analysis::flow;
use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;
use oxcl_passes::copy::{self, Copier};
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Choice, Context};
use rustc_hash::FxHashMap;

use self::slopes::Slopes;
use self::solve::{FAR, hull, intersect, solve};
use self::work::Work;
use super::{Region, Regions};
use crate::options::Options;
use crate::tile::Tiling;

/// A longer region hardly notices its tests, and takes too long to compile twice.
const MOST_INSTRUCTIONS: usize = 300;
const MOST_REGIONS: usize = 16;
const MOST_TESTS: usize = 24;
/// How far conditions and nests of branches are looked into.
const DEPTH: usize = 6;
/// A shorter row does not earn back its limits.
const FEWEST_TILES: u32 = 8;

pub struct Interior {
    /// The region as it is within the first stretch.
    pub fast: Option<Function>,
    /// The region as it is outside the second, if it does anything there.
    pub idle: Option<Function>,
    /// For the first work-item of a row: the start and end of each stretch.
    pub limits: Function,
}

#[derive(Clone, Copy)]
enum Test {
    /// `moving`, which gains `slope` with each work-item, compares so with `fixed`.
    Compares { predicate: Predicate, moving: Value, slope: i64, fixed: Value },
    /// A condition that is the same all along a row has this value.
    Is(Value, bool),
}

/// A part of a condition, the value that it is to have, and what that takes.
type Part = (Value, bool, Test);

/// A block with work, and tests that all who reach it pass.
struct Way {
    block: Block,
    tests: Vec<Test>,
}

struct Finder<'f> {
    region: &'f Function,
    cfg: &'f Cfg,
    slopes: Slopes<'f>,
    /// The effects other than steering the group.
    work: Work,
    /// The blocks from which a work-item can go on to another region.
    onward: EntitySet<Block>,
    /// What holds in the interior, and what that decides.
    tests: Vec<Test>,
    truths: FxHashMap<Value, bool>,
    /// The minima and maxima that give this operand.
    unclamped: FxHashMap<Value, Value>,
}

impl Regions {
    pub fn interior(
        &self,
        region: &Region,
        tiling: &Tiling,
        options: &Options,
        context: Context,
    ) -> Option<Interior> {
        let function = &region.function;
        let is_long =
            tiling.counts()[0].is_none_or(|count| count >= FEWEST_TILES) && !tiling.overhangs(1);
        let is_short = self.list.len() <= MOST_REGIONS
            && !function.insts().any(|inst| function[inst].op == Op::Yield);
        if tiling.width() == 1 || !is_long || !is_short {
            return None;
        }
        let shared: Vec<GlobalId> =
            self.list.iter().flat_map(|region| &region.sets).map(|shared| shared.current).collect();
        let cfg = &Cfg::new(function);
        let work = Work::new(function, cfg, |inst| !region.steers(inst, self.choice));
        let steers = |&block: &Block| {
            function[block].insts.iter().any(|&inst| region.steers(inst, self.choice))
        };
        let onward = flow::reaching(cfg, &Vec::from_iter(cfg.order.iter().copied().filter(steers)));
        let (slopes, (tests, truths, unclamped)) =
            (Slopes::new(function, &cfg.order, &shared, tiling.columns), Default::default());
        let mut finder =
            Finder { region: function, cfg, slopes, work, onward, tests, truths, unclamped };
        // Any one tile steers the group, unless its work-items may have returned.
        let (has_barriers, mut saves_when_idle) = (self.list.len() > 1, false);
        let but_for_saves = || {
            saves_when_idle = true;
            let is_shared = |inst: Value| !work::is_private_store(function, inst);
            has_barriers.then(|| finder.ways_to_work(&Work::new(function, cfg, is_shared), true))?
        };
        let ways =
            finder.ways_to_work(&finder.work, has_barriers).or_else(but_for_saves).filter(|_| {
                !self.has_early_returns && options.chooser.decide(Choice::SkipIdleTiles, true)
            });
        let guards =
            finder.follow_main_path().filter(|_| copy::size(function) <= MOST_INSTRUCTIONS);
        let copies = guards.is_some_and(|guards| {
            finder.find_edge_tests();
            (tiling.overhangs(0) || !finder.tests.is_empty())
                && options.chooser.guess(
                    Choice::Interior,
                    !options.costs.has_free_masks || finder.tests.len() > guards,
                )
        });
        (copies || ways.is_some()).then(|| Interior {
            fast: copies.then(|| finder.fast_copy(context)),
            idle: ways.as_ref().filter(|_| saves_when_idle).map(|ways| {
                work::without(function, cfg, ways.iter().map(|way| way.block), context)
            }),
            limits: finder.limits(ways),
        })
    }
}

impl Finder<'_> {
    /// The parts of the condition under which a block's dominator goes straight to it.
    fn entry_condition(&self, block: Block) -> Vec<Part> {
        let mut parts = Vec::new();
        if let &[from] = self.cfg.predecessors(block)
            && let Terminator::Branch(condition, edges) = &self.region[from].terminator
        {
            self.add_parts(*condition, edges[0].to == block, DEPTH, &mut parts);
        }
        parts
    }

    fn add_parts(&self, condition: Value, truth: bool, depth: usize, parts: &mut Vec<Part>) {
        let node = &self.region[condition];
        let test = match (&node.op, truth) {
            _ if self.slopes.get(condition) == Some(0) => Some(Test::Is(condition, truth)),
            (Op::Binary(BinaryOp::And), true) | (Op::Binary(BinaryOp::Or), false) if depth > 0 => {
                return node
                    .args
                    .iter()
                    .for_each(|&part| self.add_parts(part, truth, depth - 1, parts));
            }
            (&Op::Compare(predicate), _) => {
                (if truth { Some(predicate) } else { predicate.negated() })
                    .and_then(|it| self.comparison(it, &node.args))
            }
            _ => None,
        };
        parts.extend(test.map(|test| (condition, truth, test)));
    }

    fn comparison(&self, predicate: Predicate, operands: &[Value]) -> Option<Test> {
        let (predicate, moving, slope, fixed) =
            match (self.slopes.get(operands[0])?, self.slopes.get(operands[1])?) {
                (slope @ (1 | -1), 0) => (predicate, operands[0], slope, operands[1]),
                (0, slope @ (1 | -1)) => (predicate.swapped(), operands[1], slope, operands[0]),
                _ => return None,
            };
        matches!(self.region.ty(moving), Type::I32 | Type::I64).then_some(Test::Compares {
            predicate,
            moving,
            slope,
            fixed,
        })
    }

    /// A work-item that does anything passes all the tests of one of these ways. `None` if that says little.
    fn ways_to_work(&self, work: &Work, has_barriers: bool) -> Option<Vec<Way>> {
        let (mut ways, mut pending) = (Vec::new(), vec![(self.region.entry(), Vec::new(), 0)]);
        while let Some((block, mut tests, depth)) = pending.pop() {
            tests.extend(self.entry_condition(block).into_iter().map(|part| part.2));
            if work.own[block] > 0 || depth == DEPTH {
                ways.push(Way { block, tests });
                continue;
            }
            let working = self.cfg.children(block).iter().filter(|&&child| work.below[child] > 0);
            pending.extend(working.map(|&child| (child, tests.clone(), depth + 1)));
        }
        let depends_on_ids =
            |way: &Way| way.tests.iter().any(|test| matches!(test, Test::Compares { .. }));
        // Between barriers, a way with no test of ids is the next trip of a loop, which every work-item takes.
        let excludes_some = |way: &Way| {
            if has_barriers { depends_on_ids(way) } else { !way.tests.is_empty() }
        };
        let says_much = ways.iter().all(excludes_some) && ways.iter().any(depends_on_ids);
        (says_much && ways.iter().map(|way| way.tests.len()).sum::<usize>() <= MOST_TESTS)
            .then_some(ways)
    }

    /// Takes the tests on the way to most of the work to hold in the interior. Gives their number, unless only one
    /// work-item passes them.
    fn follow_main_path(&mut self) -> Option<usize> {
        let mut pending = vec![(self.region.entry(), 0)];
        while let Some((block, depth)) = pending.pop() {
            let children = self.cfg.children(block).iter().copied();
            // Those that drop out while others go on have little left to do.
            let stays = |child: Block| self.onward.contains(child) || !self.onward.contains(block);
            let matters =
                |&child: &Block| self.work.below[child] > 0 && stays(child) && depth < DEPTH;
            let children: Vec<Block> = children.filter(matters).collect();
            // Of two sides with the same effects, the one that computes more.
            let Some(&main) = children
                .iter()
                .max_by_key(|&&child| (self.work.below[child], self.region[child].insts.len()))
            else {
                continue;
            };
            for (condition, truth, test) in self.entry_condition(main) {
                match test {
                    Test::Compares { predicate: Predicate::Eq, .. }
                        if self.work.own[block] == 0 && children.len() == 1 =>
                    {
                        return None;
                    }
                    Test::Compares { predicate: Predicate::Eq, .. } => {}
                    // Whole rows take the other side, which may be just as usual.
                    Test::Is(..)
                        if children.len() > 1
                            && self.region[block].terminator.operand() == Some(condition) =>
                    {
                        pending.extend(
                            children
                                .iter()
                                .filter(|&&child| child != main)
                                .map(|&child| (child, depth + 1)),
                        );
                    }
                    _ => self.assume(condition, truth, test),
                }
            }
            pending.push((main, depth + 1));
        }
        Some(self.tests.len())
    }

    fn assume(&mut self, condition: Value, truth: bool, test: Test) {
        if self.tests.len() < MOST_TESTS && !self.truths.contains_key(&condition) {
            self.tests.push(test);
            self.truths.insert(condition, truth);
        }
    }

    /// Whether a block only loads, and the other side of its branch does not even that: `x > 0 ? a[x - 1] : 0`.
    fn is_guarded_load(&self, block: Block) -> bool {
        let loads = |block: Block| {
            self.region[block].insts.iter().any(|&inst| self.region[inst].op.is_load())
        };
        let is_idle = |side: Block| {
            self.cfg.predecessors(side).len() > 1 || self.work.below[side] == 0 && !loads(side)
        };
        let &[from] = self.cfg.predecessors(block) else { return false };
        let mut sides = self.region[from].terminator.edges().iter().map(|edge| edge.to);
        self.work.below[block] == 0
            && loads(block)
            && sides.all(|side| side == block || is_idle(side))
    }

    /// The tests for one column, the guards of loads, and the clamps.
    fn find_edge_tests(&mut self) {
        for &block in &self.cfg.order {
            if self.is_guarded_load(block) {
                for (condition, truth, test) in self.entry_condition(block) {
                    if matches!(test, Test::Compares { predicate, .. } if predicate != Predicate::Eq)
                    {
                        self.assume(condition, truth, test);
                    }
                }
            }

            for &inst in &self.region[block].insts {
                self.slopes.record(inst, block);
                let node = &self.region[inst];
                let (bound, truth) = match node.op {
                    Op::Compare(predicate @ (Predicate::Eq | Predicate::Ne)) => {
                        (Predicate::Ne, Some(predicate == Predicate::Ne))
                    }
                    Op::Binary(BinaryOp::SMin) => (Predicate::SLe, None),
                    Op::Binary(BinaryOp::SMax) => (Predicate::SGe, None),
                    Op::Binary(BinaryOp::UMin) if !node.flags.contains(Flags::BOUND) => {
                        (Predicate::ULe, None)
                    }
                    _ => continue,
                };
                let Some(Test::Compares { moving, slope, fixed, .. }) =
                    self.comparison(bound, &node.args)
                else {
                    continue;
                };
                let test = Test::Compares { predicate: bound, moving, slope, fixed };
                if let Some(truth) = truth {
                    self.assume(inst, truth, test);
                } else if self.tests.len() < MOST_TESTS {
                    self.tests.push(test);
                    self.unclamped.insert(inst, moving);
                    self.slopes.unclamp(inst, moving);
                }
            }
        }
    }

    fn fast_copy(&self, context: Context) -> Function {
        oxcl_passes::Transformation::InteriorCopy.fired();
        let mut copy = self.region.clone();
        copy.rewrite(|builder, inst| match (self.truths.get(&inst), self.unclamped.get(&inst)) {
            (Some(&truth), _) => Rewrite::Replace(builder.bool(truth)),
            (_, Some(&moving)) => Rewrite::Replace(
                builder.function[inst].args[usize::from(self.region[inst].args[0] != moving)],
            ),
            _ => Rewrite::Keep,
        });
        simplify(&mut copy, context);
        copy
    }

    fn limits(&self, ways: Option<Vec<Way>>) -> Function {
        let mut function = self.region.declaration();
        function.result = Type::I64.with_lanes(4);
        let (entry, mut copier) = (function.define(), Copier::default());
        copier.values.extend(
            self.region.arguments().iter().copied().zip(function.arguments().iter().copied()),
        );
        let out = &mut Builder::new(&mut function, entry);
        let [zero, far] = [0, FAR].map(|limit| out.int(Type::I64, limit));
        let mut stretch = |out: &mut Builder, tests: &[Test], is_certain: bool| {
            tests.iter().fold([zero, far], |stretch, &test| {
                let own = match test {
                    Test::Is(condition, truth) => {
                        let condition = self.evaluate(condition, &mut copier, out);
                        [
                            zero,
                            if truth {
                                out.select(condition, far, zero)
                            } else {
                                out.select(condition, zero, far)
                            },
                        ]
                    }
                    Test::Compares { predicate, moving, slope, fixed } => {
                        let operands =
                            [moving, fixed].map(|value| self.evaluate(value, &mut copier, out));
                        let (certain, possible) = solve(out, predicate, operands, slope);
                        if is_certain { certain } else { possible }
                    }
                };
                intersect(out, stretch, own)
            })
        };
        let [start, end] = stretch(out, &self.tests, true);
        let [first, last] = ways.map_or([zero, far], |ways| {
            oxcl_passes::Transformation::IdleTileSkipping.fired();
            ways.iter().fold([far, zero], |working, way| {
                let own = stretch(out, &way.tests, false);
                hull(out, working, own)
            })
        });
        let limits = [
            out.binary(BinaryOp::SMin, start, far),
            out.binary(BinaryOp::SMax, end, zero),
            first,
            last,
        ];
        let result = out.build(&limits);
        out.ret(Some(result));
        function
    }

    fn evaluate(&self, value: Value, copier: &mut Copier, out: &mut Builder) -> Value {
        if let Some(&moving) = self.unclamped.get(&value) {
            return self.evaluate(moving, copier, out);
        }
        if copier.values.contains_key(&value) || self.region.as_const(value).is_some() {
            return copier.value(self.region, value, out.function);
        }
        let node = &self.region[value];
        let args: Values = node.args.iter().map(|&arg| self.evaluate(arg, copier, out)).collect();
        // The first work-item may be one that never computes this, and so it may wrap.
        let copy =
            out.flagged(node.op.clone(), node.ty, &args, node.flags - Flags::NSW - Flags::NUW);
        copier.values.insert(value, copy);
        copy
    }
}
