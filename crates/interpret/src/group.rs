//! Runs the work-items of one group, and lets them meet.
//!
//! Work-items take turns, so one may wait for another in a loop. An operation of a sub-group happens once none of its
//! work-items can go on, among those that are furthest behind. So they meet again as early as they can.

use oxcl_ir::*;

use crate::execute::{Item, Machine};
use crate::{Bits, Fault, arithmetic};

/// The most steps in a turn.
const TURN: u64 = 2000;
/// The most operations of a sub-group in its turn.
const MEETINGS: u32 = 200;

impl<'c> Machine<'c> {
    /// If `is_shuffled`, turns are short and come in any order. If not, each sub-group goes as far as it can before the
    /// next one starts, as on a CPU, whose collectives count on that.
    pub fn run_group(&mut self, items: &mut [Item<'c>], is_shuffled: bool) -> Result<(), Fault> {
        let mut order: Vec<usize> = (0..items.len()).collect();
        while items.iter().any(|item| !item.frames.is_empty()) {
            if is_shuffled {
                self.rng.shuffle(&mut order);
                for &index in &order {
                    let steps = self.rng.u64(1..TURN / 10);
                    self.run(&mut items[index], steps)?;
                }
            }
            let mut is_moving = false;
            for sub_group in items.chunks_mut(self.launch.sub_group_size as usize) {
                is_moving |= match is_shuffled {
                    true => sub_group.iter().any(is_running) || self.meet(sub_group),
                    false => self.run_sub_group(sub_group)?,
                };
            }
            if !is_moving {
                pass_barrier(items)?;
            }
        }
        Ok(())
    }

    /// Says whether the sub-group could go on after its turn.
    fn run_sub_group(&mut self, sub_group: &mut [Item<'c>]) -> Result<bool, Fault> {
        for _ in 0..MEETINGS {
            sub_group.iter_mut().try_for_each(|item| self.run(item, TURN))?;
            if sub_group.iter().any(is_running) {
                break;
            }
            if !self.meet(sub_group) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Says whether any work-item stood at an operation of the sub-group.
    fn meet(&mut self, sub_group: &mut [Item<'c>]) -> bool {
        let progress = |item: &Item| {
            let node = waits_at(item).filter(|node| !node.op.is_work_group_barrier());
            node.map(|_| item.frames.iter().flat_map(|frame| frame.progress()).collect::<Vec<_>>())
        };
        let all: Vec<_> = sub_group.iter().map(progress).collect();
        let Some(least) = all.iter().flatten().min() else { return false };
        let here: Vec<usize> =
            (0..all.len()).filter(|&lane| all[lane].as_ref() == Some(least)).collect();
        let Some(node) = waits_at(&sub_group[here[0]]) else { return false };
        let operand = |lane: usize, index: usize| {
            let frame = sub_group[lane].frames.last().filter(|_| here.contains(&lane))?;
            Some(frame.get(node.args[index])[0])
        };
        let result = |&lane: &usize| match node.op {
            Op::SubGroup(SubGroupOp::Ballot) => {
                here.iter().map(|&it| Some(operand(it, 0)? << it)).sum()
            }
            Op::SubGroup(SubGroupOp::Shuffle) => {
                operand(Some(operand(lane, 1)? as usize).filter(|&it| it < all.len())?, 0)
            }
            Op::SubGroup(SubGroupOp::Reduce(op)) => {
                let mut values: Vec<Bits> = here.iter().filter_map(|&it| operand(it, 0)).collect();
                // Any order is allowed, so floats must not count on one.
                self.rng.clone().shuffle(&mut values);
                arithmetic::reduce(op, node.ty, values.into_iter())
            }
            _ => None,
        };
        let results: Vec<Option<Bits>> = here.iter().map(result).collect();
        for (lane, result) in here.into_iter().zip(results) {
            go_on(&mut sub_group[lane], self.settle(node.ty, result));
        }
        true
    }
}

fn is_running(item: &Item) -> bool {
    !item.is_waiting && !item.frames.is_empty()
}

fn waits_at<'c>(item: &Item<'c>) -> Option<&'c Node> {
    let frame = item.frames.last().filter(|_| item.is_waiting)?;
    Some(&frame.code.function[frame.inst()?])
}

fn go_on(item: &mut Item, result: Bits) {
    let Some(frame) = item.frames.last_mut() else { return };
    frame.inst().into_iter().for_each(|inst| frame.set(inst, &[result]));
    frame.index += 1;
    item.is_waiting = false;
}

/// Work-items that have returned stay out.
fn pass_barrier(items: &mut [Item]) -> Result<(), Fault> {
    let mut barriers = items.iter().filter_map(|item| Some((item, waits_at(item)?)));
    if let Some((_, first)) = barriers.next()
        && let Some((item, _)) = barriers.find(|(_, barrier)| !std::ptr::eq(*barrier, first))
    {
        return Err(item.locate(Fault::BarriersDiffer));
    }
    items.iter_mut().for_each(|item| go_on(item, 0));
    Ok(())
}
