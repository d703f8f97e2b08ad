//! Loop blocking across work-items: the tiles of a strip take turns at a loop, a few trips at a time.
//!
//! A tile that walks down the columns of a matrix alone takes a line or two from each row, which no cache or prefetcher
//! is made for. In turns, the strip reads along the rows, and its rows of tiles reuse what they share. Barriers do it:
//!
//! ```text
//! loop(k): ...                    turn(k): barrier
//!          jump loop(k + 1)  =>   loop(k, t): ...
//!                                 branch t + 1 < TRIPS, loop(k + 1, t + 1), turn(k + 1)
//! ```

use oxcl_analysis::calls::slot_bytes;
use oxcl_analysis::flow::{self, innermost};
use oxcl_analysis::induction::{Gain, Inductions};
use oxcl_analysis::schedule::Step;
use oxcl_analysis::uniformity::View;
use oxcl_ir::cfg::{Cfg, Loop};
use oxcl_ir::*;
use oxcl_passes::loops::forwarder;
use oxcl_passes::{Choice, copy};

use crate::canonical::Canonical;
use crate::options::Options;
use crate::survey::{Pattern, Survey};
use crate::tile::Tiling;

/// A load that moves on by this many bytes in each trip leaves what the prefetchers follow.
const LEAP: u64 = 1024;
/// The rows that are read along at one time, which the prefetchers must keep apart.
const STREAMS: u32 = 16;

/// A longer kernel does more than wait for memory, and has much to save at each turn.
const MOST_INSTRUCTIONS: usize = 400;

pub struct Blocking {
    pub headers: Vec<Block>,
    trips: u32,
}

pub fn plan(
    item: &Function,
    survey: &Survey,
    options: &Options,
    layout: DataLayout,
) -> Option<Blocking> {
    let (cfg, nest) = (&survey.schedule.cfg, &survey.schedule.loops);
    let is_free = matches!(options.facts.groups, Groups::Free { .. })
        && !options.is_scalar
        && !nest.loops.is_empty();
    let is_plain = || {
        slot_bytes(item) == 0
            && cfg.is_reducible()
            && !item.insts().any(|inst| item[inst].op.suspends())
    };
    if !is_free || copy::size(item) > MOST_INSTRUCTIONS || !is_plain() {
        return None;
    }
    let defined_in = item.defining_blocks();
    let walks = |id: Loop| {
        column_walks(item, survey, id, &|value| {
            defined_in[value].is_none_or(|block| !nest.contains(id, block))
        })
    };
    let walked: Vec<(Block, Vec<bool>)> =
        innermost(nest).filter_map(|id| Some((nest[id].header, walks(id)?))).collect();
    let streams = walked.iter().map(|(_, walks)| walks.len() as u32).max()?;
    let headers: Vec<Block> = walked.iter().map(|&(header, _)| header).collect();
    if !all_take_the_same_turns(item, &headers, layout) {
        return None;
    }
    let is_shared = walked.iter().any(|(_, walks)| walks.contains(&true));
    let likely = (STREAMS / streams.next_power_of_two()).max(4);
    let best = if is_shared || options.facts.has_long_loops { likely } else { 0 };
    let trips = options.chooser.choose(Choice::Block, best, &[0, 1, 2, 4, 8, 16, 32, 64, 128]);
    options.chooser.suggest((Choice::Block, if trips == 0 { likely } else { 0 }));
    // Rows whose distance is a power of two crowd each other out of the first cache, and others could stay longer.
    for other in
        [trips / 2, trips * 4].into_iter().filter(|other| is_shared && (4..=128).contains(other))
    {
        options.chooser.suggest((Choice::Block, other));
    }
    (trips > 0).then_some(Blocking { headers, trips })
}

/// For each access of a loop that walks down a column, whether rows share it. `None` if the loop gathers, or has none.
fn column_walks(
    item: &Function,
    survey: &Survey,
    id: Loop,
    is_invariant: &impl Fn(Value) -> bool,
) -> Option<Vec<bool>> {
    let data = &survey.schedule.loops[id];
    let (counters, mut walks) =
        (Inductions::new(item, &survey.schedule.cfg, data.header, is_invariant), Vec::new());
    for node in item.insts_in(&data.blocks).map(|inst| &item[inst]) {
        let leaps = || match counters.gain(item, node.args[0], is_invariant) {
            Some(Gain::Constant(bytes)) => bytes.unsigned_abs() >= LEAP,
            gain => gain.is_some(),
        };
        match survey.along.pattern(item, node) {
            Some(Pattern::Scattered) => return None,
            Some(Pattern::Contiguous | Pattern::Records) if leaps() => {
                walks.push(
                    survey
                        .across
                        .as_ref()
                        .is_some_and(|across| across.pattern(item, node) == Some(Pattern::Same)),
                );
            }
            _ => {}
        }
    }
    (!walks.is_empty()).then_some(walks)
}

/// Whether all work-items that have not returned would meet at the same barriers in front of these loops.
fn all_take_the_same_turns(item: &Function, headers: &[Block], layout: DataLayout) -> bool {
    let mut item = item.clone();
    let canonical = Canonical::make(&mut item, &Tiling::row([None; 3], 1), layout, &[]);
    let (schedule, shapes) = (&canonical.schedule, canonical.view(&item, View::Launch));
    let leads_there = flow::reaching(&schedule.cfg, headers);
    let is_harmless = |block: Block| {
        let terminator = &item[block].terminator;
        let reunites_first = |&later: &Block| {
            let between = schedule.positions[block]..schedule.positions[later];
            schedule.reunions[later] == Some(Step::Block(block))
                && !headers.iter().any(|&header| between.contains(&schedule.positions[header]))
        };
        // A side of the branch may start at the first child.
        let is_join = |&&child: &&Block| {
            schedule
                .cfg
                .predecessors(child)
                .iter()
                .filter(|&&from| !schedule.cfg.dominates(child, from))
                .count()
                > 1
        };
        terminator.operand().is_none_or(|test| shapes[test].is_uniform())
            || terminator.edges().iter().filter(|edge| leads_there.contains(edge.to)).count() <= 1
            || schedule.cfg.children(block).iter().filter(is_join).any(reunites_first)
    };
    let is_even = |&header: &Block| {
        schedule.loops.headed_by(header).is_some_and(|id| !shapes.divergent_loops.contains(id))
    };
    headers.iter().all(is_even) && schedule.cfg.order.iter().copied().all(is_harmless)
}

impl Blocking {
    pub fn apply(&self, item: &mut Function) {
        oxcl_passes::Transformation::LoopBlocking.fired();
        for &header in &self.headers {
            let cfg = Cfg::new(item);
            let [turn, latch] = [(); 2].map(|()| forwarder(item, header));
            let latches: Vec<Block> = flow::latches(&cfg, header).collect();
            for &from in cfg.predecessors(header) {
                item[from]
                    .terminator
                    .redirect(header, if latches.contains(&from) { latch } else { turn });
            }
            let (left, [mut first, state]) = (
                item.add_param(header, Type::I32),
                [turn, latch].map(|block| item[block].params.clone()),
            );
            let builder = &mut Builder::new(item, turn);
            builder.inst(
                Op::Barrier {
                    among: Scope::WorkGroup,
                    visible: Scope::WorkGroup,
                    fenced: Fenced::empty(),
                },
                Type::VOID,
                &[],
            );
            first.push(builder.int(Type::I32, self.trips.into()));
            builder.jump(header, &first);
            builder.block = latch;
            let left = builder.binary_imm(BinaryOp::Add, left, -1);
            let goes_on = builder.compare_imm(Predicate::Ne, left, 0);
            builder.branch(
                goes_on,
                Edge::new(header, &[&state[..], &[left]].concat()),
                Edge::new(turn, &state),
            );
        }
    }
}
