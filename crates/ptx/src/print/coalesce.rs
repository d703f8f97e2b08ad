//! Gives the two sides of a copy one register, where that changes no value.
//!
//! The assembler does this too, but only after it has shaped the loops and chosen what to predicate, and copies make it
//! shy of both.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Kind, Line, Operand, Register};

/// Of the copied registers times the blocks. A larger function keeps its copies.
const MOST_WORK: usize = 1 << 22;

/// Where a register is live: from each start, the end and the register whose value it holds meanwhile. Line `n` reads
/// at `2n` and writes at `2n + 1`.
type Life = BTreeMap<usize, (usize, Register)>;

pub fn coalesce(lines: &mut Vec<Line>) {
    let named = lines.iter().filter(|line| line.text.contains('%'));
    let pinned: FxHashSet<Register> = named.flat_map(Line::registers).collect();
    let mut copies: Vec<(u32, [Register; 2])> =
        lines.iter().filter_map(|line| Some((line.loop_depth, line.copied()?))).collect();
    copies.retain(|(_, sides)| sides.iter().all(|side| !pinned.contains(side)));
    let flow = Flow::new(lines);
    if copies.is_empty() || copies.len() * flow.starts.len() > MOST_WORK {
        return;
    }
    let mut mentions: FxHashMap<Register, Vec<usize>> =
        copies.iter().flat_map(|it| it.1).map(|side| (side, Vec::new())).collect();
    for (at, line) in lines.iter().enumerate() {
        for register in line.registers() {
            mentions.entry(register).and_modify(|list| list.push(at));
        }
    }
    let mut lives: FxHashMap<Register, Life> =
        mentions.iter().map(|(&it, list)| (it, flow.life(lines, it, list))).collect();

    let mut merged = FxHashMap::default();
    let leader = |merged: &FxHashMap<Register, Register>, register| {
        std::iter::successors(Some(register), |it| merged.get(it).copied())
            .last()
            .unwrap_or(register)
    };
    copies.sort_by_key(|copy| Reverse(copy.0));
    for (_, sides) in copies {
        let mut sides = sides.map(|side| leader(&merged, side));
        sides.sort_by_key(|side| lives[side].len());
        let [small, large] = sides;
        if small != large && !clash(&lives[&small], &lives[&large]) {
            let absorbed = lives.remove(&small).unwrap_or_default();
            lives.entry(large).and_modify(|life| absorb(life, absorbed));
            merged.insert(small, large);
        }
    }
    lines.retain_mut(|line| {
        line.operands.iter_mut().for_each(|it| it.rename(&|register| leader(&merged, register)));
        line.copied().is_none_or(|[to, from]| to != from)
    });
}

fn overlapping(
    life: &Life,
    start: usize,
    end: usize,
) -> impl Iterator<Item = (usize, usize, Register)> {
    let before = life.range(..end).rev().map(|(&start, &(end, value))| (start, end, value));
    before.take_while(move |it| it.1 > start)
}

fn clash(a: &Life, b: &Life) -> bool {
    a.iter().any(|(&start, &(end, value))| overlapping(b, start, end).any(|it| it.2 != value))
}

fn absorb(life: &mut Life, other: Life) {
    for (mut start, (mut end, value)) in other {
        for (from, to, _) in overlapping(life, start, end).collect::<Vec<_>>() {
            life.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        life.insert(start, (end, value));
    }
}

/// The runs of lines that have one way in and one way out.
struct Flow {
    /// The first line of each, and then the number of lines.
    starts: Vec<usize>,
    predecessors: Vec<Vec<usize>>,
}

impl Flow {
    fn new(lines: &[Line]) -> Self {
        let is_start = |&at: &usize| {
            at == 0
                || lines[at].kind == Kind::Label
                || matches!(lines[at - 1].kind, Kind::Branch | Kind::Jump)
        };
        let starts: Vec<usize> = (0..lines.len()).filter(is_start).chain([lines.len()]).collect();
        let label = |at: usize, kinds: &[Kind]| match lines[at].operands.last() {
            Some(Operand::Name(name)) if kinds.contains(&lines[at].kind) => Some(name),
            _ => None,
        };
        let runs = || starts.windows(2).enumerate();
        let labelled: FxHashMap<_, usize> =
            runs().filter_map(|(run, ends)| Some((label(ends[0], &[Kind::Label])?, run))).collect();
        let mut predecessors = vec![Vec::new(); starts.len()];
        for (run, ends) in runs() {
            let taken = label(ends[1] - 1, &[Kind::Branch, Kind::Jump]).map(|name| labelled[name]);
            let next = (lines[ends[1] - 1].kind != Kind::Jump).then_some(run + 1);
            taken.into_iter().chain(next).for_each(|to| predecessors[to].push(run));
        }
        Self { starts, predecessors }
    }

    /// A register is set by assignments, or else by the first line that mentions it.
    fn life(&self, lines: &[Line], register: Register, mentions: &[usize]) -> Life {
        let is_assigned = |at: usize| {
            lines[at].kind == Kind::Assignment && lines[at].registers().next() == Some(register)
        };
        let (sets, uses): (Vec<usize>, Vec<usize>) =
            mentions.iter().partition(|&&at| at == mentions[0] || is_assigned(at));
        let mut life = Life::new();
        for &at in &sets {
            let source = lines[at].copied().filter(|_| is_assigned(at));
            life.insert(2 * at + 1, (2 * at + 2, source.map_or(register, |sides| sides[1])));
        }
        let run_of = |at: usize| self.starts.partition_point(|&start| start <= at) - 1;
        let mut pending: Vec<(usize, usize)> =
            uses.iter().map(|&at| (run_of(at), 2 * at + 1)).collect();
        while let Some((run, end)) = pending.pop() {
            let start = 2 * self.starts[run];
            if let Some((_, piece)) = life.range_mut(start..end).next_back() {
                piece.0 = piece.0.max(end);
            } else {
                life.insert(start, (end, register));
                pending
                    .extend(self.predecessors[run].iter().map(|&it| (it, 2 * self.starts[it + 1])));
            }
        }
        life
    }
}
