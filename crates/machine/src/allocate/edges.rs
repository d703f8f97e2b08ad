//! The moves on an edge, which all happen at once.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Allocator;
use super::slots::Slots;
use crate::mir::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    Register(Physical),
    /// The slot of a web.
    Spill(Reg),
    /// Once the frame has been laid out.
    Stack(i32),
    Constant(Reg),
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Place,
    pub from: Place,
    /// The value, for its class and size.
    pub reg: Reg,
}

/// After the spill slots there may be room for a value that breaks a cycle, and for a borrowed register.
const EMERGENCY_BYTES: i32 = 64;

impl<T: Clone> Allocator<'_, T> {
    pub(super) fn transfers(&self, block: usize) -> Vec<Transfer> {
        let [edge] = &self.function.blocks[block].edges[..] else { return Vec::new() };
        let (before, after) = (&self.exits[block], &self.entries[edge.to]);
        let slot = |reg: Reg| Place::Spill(self.survey.web(reg));
        let source = |reg: Reg| match before.find(reg) {
            Some(physical) => Place::Register(physical),
            None if self.function.is_constant(reg) => Place::Constant(reg),
            None => slot(reg),
        };
        let is_param = |reg: Reg| {
            self.survey.spans[reg].start == self.survey.starts[edge.to]
                && self.live_in[edge.to].binary_search(&reg).is_err()
        };
        let mut transfers = Vec::new();
        for (physical, reg) in before.iter().filter(|held| before.is_dirty(held.0)) {
            if self.live_in[edge.to].binary_search(&reg).is_ok()
                && after.find(reg).is_none_or(|there| !after.is_dirty(there))
            {
                transfers.push(Transfer { to: slot(reg), from: Place::Register(physical), reg });
            }
        }
        for (physical, reg) in after.iter().filter(|held| !is_param(held.1)) {
            transfers.push(Transfer { to: Place::Register(physical), from: source(reg), reg });
        }
        let passed = self.function.blocks[edge.to].params.iter().zip(&edge.args);
        for (&reg, &arg) in passed.filter(|pair| self.survey.is_used(*pair.0)) {
            let to = after.find(reg).map_or(slot(reg), Place::Register);
            let is_stored = to == slot(arg)
                && before.find(arg).is_some_and(|physical| !before.is_dirty(physical));
            let is_whole = self.function.regs[arg].bytes >= self.function.regs[reg].bytes;
            transfers.push(Transfer {
                to,
                from: if is_stored && is_whole { to } else { source(arg) },
                reg,
            });
        }
        transfers.retain(|transfer| transfer.to != transfer.from);
        transfers
    }

    /// Makes the moves one by one, each when nothing needs what it overwrites. Gives the end of the stack that it used.
    pub(super) fn sequence(
        &mut self,
        block: usize,
        mut pending: Vec<Transfer>,
        slots: &Slots,
    ) -> u32 {
        pending.retain(|transfer| !matches!(transfer.to, Place::Spill(web) if !slots.is_read(web)));
        let locate = |place: Place| {
            if let Place::Spill(web) = place { Place::Stack(slots.offset(web)) } else { place }
        };
        pending.iter_mut().for_each(|it| (it.to, it.from) = (locate(it.to), locate(it.from)));
        pending.retain(|transfer| transfer.to != transfer.from);
        let Some(edge) = self.function.blocks[block].edges.first().filter(|_| !pending.is_empty())
        else {
            return 0;
        };
        let mut readers = FxHashMap::<Place, u32>::default();
        pending.iter().for_each(|transfer| *readers.entry(transfer.from).or_default() += 1);
        let bit =
            |place: Place| if let Place::Register(physical) = place { physical.bit() } else { 0 };
        let mut settled =
            pending.iter().fold(self.entries[edge.to].occupied, |set, it| set & !bit(it.to));
        let (emergency, mut end) = (slots.end.next_multiple_of(EMERGENCY_BYTES as u32) as i32, 0);
        // Stores come first, while registers are still free to pass them through.
        pending.sort_by_key(|transfer| bit(transfer.to) != 0);
        let mut writers: FxHashMap<Place, usize> =
            pending.iter().enumerate().map(|(index, it)| (it.to, index)).collect();
        let mut ready: VecDeque<usize> =
            (0..pending.len()).filter(|&index| !readers.contains_key(&pending[index].to)).collect();
        let spare =
            |this: &Self, reg: Reg, settled: RegisterSet, readers: &FxHashMap<Place, u32>| {
                let is_spare = |&it: &Physical| {
                    settled & it.bit() == 0 && !readers.contains_key(&Place::Register(it))
                };
                this.registers.of(this.class(reg)).find(is_spare)
            };
        let mut is_done = vec![false; pending.len()];
        for first in 0..pending.len() {
            while !is_done[first] {
                let from = match ready.pop_front() {
                    Some(index) => {
                        let transfer = pending[index];
                        end = end.max(self.transfer(
                            transfer,
                            |this| spare(this, transfer.reg, settled, &readers),
                            emergency,
                        ));
                        (is_done[index], settled) = (true, settled | bit(transfer.to));
                        writers.remove(&transfer.to);
                        transfer.from
                    }
                    // Only cycles are left.
                    None => {
                        let Transfer { from, reg, .. } = pending[first];
                        let free = spare(self, reg, settled, &readers);
                        let aside = free.map_or(Place::Stack(emergency), Place::Register);
                        end = end.max(self.transfer(
                            Transfer { to: aside, from, reg },
                            no_spare,
                            emergency,
                        ));
                        end = end.max(if free.is_none() { emergency + EMERGENCY_BYTES } else { 0 });
                        pending[first].from = aside;
                        readers.insert(aside, 1);
                        from
                    }
                };
                if *readers.entry(from).and_modify(|count| *count -= 1).or_default() == 0 {
                    readers.remove(&from);
                    ready.extend(writers.get(&from));
                }
            }
        }
        end as u32
    }

    /// Gives the end of the stack that it borrowed, or 0.
    fn transfer(
        &mut self,
        transfer: Transfer,
        spare: impl FnOnce(&Self) -> Option<Physical>,
        emergency: i32,
    ) -> i32 {
        let (Transfer { to, from, reg }, function) = (transfer, self.function);
        let as_arg = |place: Place, bytes: u8| match place {
            Place::Register(physical) => Operand::of(physical, bytes).into(),
            Place::Stack(offset) => Address::new(Base::Stack, offset, bytes).into(),
            Place::Spill(_) | Place::Constant(_) => unreachable!("it has no address"),
        };
        let bytes = function.regs[reg].bytes;
        match (to, from) {
            (Place::Register(to), Place::Constant(constant)) => {
                function.constant(constant).into_iter().for_each(|it| self.repeat(it, to))
            }
            (Place::Register(_), _) | (_, Place::Register(_)) => {
                self.push_move(as_arg(to, bytes), as_arg(from, bytes))
            }
            _ => {
                let (free, class) = (spare(self), self.class(reg));
                let through =
                    Place::Register(free.or(self.registers.of(class).next()).unwrap_or_default());
                let whole = free.is_none().then_some(self.survey.widest[class as usize]);
                let kept = Place::Stack(emergency + EMERGENCY_BYTES);
                whole
                    .into_iter()
                    .for_each(|whole| self.push_move(as_arg(kept, whole), as_arg(through, whole)));
                self.transfer(Transfer { to: through, from, reg }, no_spare, emergency);
                self.push_move(as_arg(to, bytes), as_arg(through, bytes));
                whole
                    .into_iter()
                    .for_each(|whole| self.push_move(as_arg(through, whole), as_arg(kept, whole)));
                return whole.map_or(0, |_| emergency + 2 * EMERGENCY_BYTES);
            }
        }
        0
    }
}

fn no_spare<T>(_: &Allocator<T>) -> Option<Physical> {
    None
}
