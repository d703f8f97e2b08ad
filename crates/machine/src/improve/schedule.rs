//! Reorders the instructions of a block that needs more registers than there are.
//!
//! The vectorizer interleaves independent work on purpose, so that order stays wherever the registers suffice. The walk
//! goes from the end: when the next instruction would need one register too many, another goes first that needs none.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::isa::Registers;
use crate::liveness::{LiveIn, live_out};
use crate::mir::{Class, Effect, Function, Inst, Op, Reg};

/// How many of the instructions that have lately become ready are considered.
const WINDOW: usize = 24;
/// How far an instruction may move. Chains that drift further apart no longer overlap, which costs more than spills.
const MOST_DELAY: usize = 64;

pub fn schedule<T>(function: &mut Function<T>, live_in: &LiveIn, registers: &Registers) {
    // One is left for constants and copies.
    let limits = Class::ALL.map(|class| registers.count(class) as i32 - 1);
    let mut places = SecondaryMap::<Reg, Option<(usize, usize)>>::new();
    let (mut live, mut mentioned) = (EntitySet::new(), SecondaryMap::<Reg, Option<usize>>::new());
    for block in 0..function.blocks.len() {
        let insts = &function.blocks[block].insts;
        if insts.len() < registers.count(Class::Integer) {
            continue;
        }
        let mut steps: Vec<_> = insts.iter().map(|inst| Step::new(function, inst)).collect();
        steps
            .iter()
            .flat_map(|step| step.uses.iter().chain(&step.defs))
            .for_each(|it| mentioned[it.0] = Some(block));
        // What only passes through can wait in memory.
        let last: Vec<_> = live_out(function, live_in, block)
            .filter(|&reg| mentioned[reg] == Some(block))
            .collect();
        let mut start = || {
            let mut counts = [0; 3];
            live.clear();
            last.iter()
                .filter(|&&reg| live.insert(reg))
                .for_each(|&reg| counts[function.regs[reg].class as usize] += 1);
            Pressure { live: live.clone(), counts, limits, excess: 0 }
        };
        let mut before = start();
        steps.iter().rev().for_each(|step| before.pass(step));
        if before.excess == 0 {
            continue;
        }
        link(&mut steps, insts, block, &mut places);
        let mut after = start();
        let order = reorder(&mut steps, &mut after, function.blocks[block].edges.len() != 1);
        if after.excess < before.excess {
            let mut old: Vec<_> = function.blocks[block].insts.drain(..).map(Some).collect();
            function.blocks[block]
                .insts
                .extend(order.into_iter().rev().filter_map(|index| old[index].take()));
        }
    }
}

#[derive(Default)]
struct Step {
    uses: SmallVec<[(Reg, Class); 4]>,
    defs: SmallVec<[(Reg, Class); 1]>,
    /// Those that must come before it.
    needs: SmallVec<[usize; 4]>,
    /// How many of those that must come after it have yet to be placed.
    waiting: u32,
}

impl Step {
    fn new<T>(function: &Function<T>, inst: &Inst<T>) -> Self {
        let mut this = Self::default();
        for operand in inst.operands().filter(|operand| !function.is_constant(operand.reg)) {
            let entry = (operand.reg, function.regs[operand.reg].class);
            if operand.is_def() {
                this.defs.push(entry);
            } else if !this.uses.contains(&entry) {
                this.uses.push(entry);
            }
        }
        this
    }
}

struct Pressure {
    live: EntitySet<Reg>,
    counts: [i32; 3],
    limits: [i32; 3],
    /// The registers that were lacking, summed over the instructions so far.
    excess: i64,
}

impl Pressure {
    /// How many more registers of a class are live before a step than after it.
    fn growth(&self, step: &Step, class: Class) -> i32 {
        let count = |regs: &[(Reg, Class)], is_live: bool| {
            regs.iter().filter(|it| it.1 == class && self.live.contains(it.0) == is_live).count()
                as i32
        };
        count(&step.uses, false) - count(&step.defs, true)
    }

    fn pass(&mut self, step: &Step) {
        for &(reg, class) in &step.defs {
            self.counts[class as usize] -= i32::from(self.live.remove(reg));
        }
        for &(reg, class) in &step.uses {
            self.counts[class as usize] += i32::from(self.live.insert(reg));
        }
        let lacking =
            self.counts.iter().zip(self.limits).map(|(count, limit)| (count - limit).max(0));
        self.excess += i64::from(lacking.sum::<i32>());
    }
}

fn link<T>(
    steps: &mut [Step],
    insts: &[Inst<T>],
    block: usize,
    places: &mut SecondaryMap<Reg, Option<(usize, usize)>>,
) {
    let (mut ordered, mut reads) = (None, Vec::new());
    let entry = matches!(insts[0].op, Op::Entry).then_some(0);
    for (index, inst) in insts.iter().enumerate() {
        let sources =
            steps[index].uses.iter().filter_map(|it| places[it.0]).filter(|place| place.0 == block);
        let mut needs: SmallVec<[_; 4]> =
            sources.map(|place| place.1).chain(entry.filter(|_| index > 0)).collect();
        match inst.effect {
            Effect::Ordered => {
                needs.extend(ordered.replace(index).into_iter().chain(reads.drain(..)))
            }
            Effect::Reads => {
                needs.extend(ordered);
                reads.push(index);
            }
            Effect::Pure | Effect::ReadsConstant => {}
        }
        needs.iter().for_each(|&earlier| steps[earlier].waiting += 1);
        steps[index].needs = needs;
        inst.defs().for_each(|def| places[def] = Some((block, index)));
    }
}

/// From the last to the first.
fn reorder(steps: &mut [Step], pressure: &mut Pressure, keeps_last: bool) -> Vec<usize> {
    let mut ready: BTreeSet<_> =
        (0..steps.len()).filter(|&index| steps[index].waiting == 0).collect();
    let (mut order, mut recent) = (Vec::with_capacity(steps.len()), Vec::new());
    while let Some(&next) = ready.last() {
        let overflows = |&class: &Class| {
            let growth = pressure.growth(&steps[next], class);
            growth > 0 && pressure.counts[class as usize] + growth > pressure.limits[class as usize]
        };
        let mut chosen = next;
        if let Some(class) =
            Class::ALL.into_iter().find(overflows).filter(|_| !(keeps_last && order.is_empty()))
        {
            let is_involved = |&index: &usize| {
                next - index <= MOST_DELAY && steps[index].defs.iter().any(|def| def.1 == class)
            };
            let rivals = recent.iter().rev().take(WINDOW).copied().filter(is_involved);
            chosen = rivals
                .chain([next])
                .min_by_key(|&index| pressure.growth(&steps[index], class))
                .unwrap_or(next);
        }
        ready.remove(&chosen);
        if let Some(at) = recent.iter().rposition(|&index| index == chosen) {
            recent.remove(at);
        }
        pressure.pass(&steps[chosen]);
        order.push(chosen);
        for earlier in std::mem::take(&mut steps[chosen].needs) {
            steps[earlier].waiting -= 1;
            if steps[earlier].waiting == 0 {
                ready.insert(earlier);
                recent.push(earlier);
            }
        }
        if recent.len() > 8 * WINDOW {
            recent.drain(..4 * WINDOW);
        }
    }
    order
}
