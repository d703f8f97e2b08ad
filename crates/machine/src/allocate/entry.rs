//! Chooses what is in which register as a block starts.

use super::survey::NEVER;
use super::{Allocator, State};
use crate::mir::{Class, Physical, Reg};

/// A value that is used within this many positions stays in a register, even if some ways in must load it.
const SOON: u32 = 128;

struct Choice {
    reg: Reg,
    /// Where the most frequent way in has it.
    present: Option<Physical>,
    is_dirty: bool,
}

impl<T: Clone> Allocator<'_, T> {
    pub(super) fn enter(&mut self) {
        let (function, block) = (self.function, self.block);
        self.release_all();
        let earlier: Vec<_> = function.blocks[block]
            .predecessors
            .iter()
            .copied()
            .filter(|&from| from < block)
            .collect();
        let frequency = |from: &&usize| function.blocks[**from].frequency.to_bits();
        let Some(&main) = earlier.iter().rev().max_by_key(frequency) else { return };
        let headed =
            function.blocks[block].innermost.filter(|&id| function.loops[id].blocks.start == block);
        let (from, passed) = (&self.exits[main], &function.blocks[main].edges[0].args);
        let params = function.blocks[block]
            .params
            .iter()
            .zip(passed)
            .filter(|pair| self.survey.is_used(*pair.0));
        let mut choices: Vec<_> = params
            .map(|(&reg, &arg)| Choice { reg, present: from.find(arg), is_dirty: true })
            .collect();
        match headed {
            Some(id) => self.choose_for_loop(id, from, &mut choices),
            None => self.choose_for_join(&earlier, from, &mut choices),
        }
        self.arrange(&choices, headed.is_some());
    }

    fn is_live(&self, reg: Reg) -> bool {
        match self.function.is_constant(reg) {
            true => self.distance(reg) != NEVER || self.function.blocks[self.block].is_cold,
            false => self.live_in[self.block].binary_search(&reg).is_ok(),
        }
    }

    fn choose_for_join(&self, earlier: &[usize], from: &State, choices: &mut Vec<Choice>) {
        let blocks = &self.function.blocks;
        let (total, has_params) =
            (earlier.iter().map(|&it| blocks[it].frequency).sum::<f32>(), !choices.is_empty());
        for (physical, reg) in from.iter().filter(|held| self.is_live(held.1)) {
            let (mut missing, mut is_dirty) = (0.0, from.is_dirty(physical));
            for &other in earlier.iter().filter(|_| earlier.len() > 1) {
                match self.exits[other].find(reg) {
                    Some(there) => {
                        is_dirty |= self.exits[other].is_dirty(there) && !blocks[other].is_cold
                    }
                    None => missing += blocks[other].frequency,
                }
            }
            if missing <= total / 4.0
                || !self.function.is_constant(reg) && self.distance(reg) < SOON
            {
                choices.push(Choice { reg, present: Some(physical), is_dirty });
            }
        }
        if has_params {
            choices.sort_by_cached_key(|choice| self.distance(choice.reg));
        }
    }

    /// The registers that the loop's own values leave go to the invariants that it uses most.
    fn choose_for_loop(&self, id: usize, from: &State, choices: &mut Vec<Choice>) {
        let (function, is_cold) = (self.function, self.function.blocks[self.block].is_cold);
        choices.sort_by_cached_key(|choice| self.distance(choice.reg));
        let span = self.survey.span_of(&function.loops[id].blocks);
        let constants = &self.survey.constants[id];
        let held = from.iter().map(|held| held.1).filter(|&reg| {
            function.is_constant(reg) && self.is_live(reg) && constants.binary_search(&reg).is_err()
        });
        let others: Vec<_> = constants.iter().copied().chain(held).collect();
        for class in Class::ALL {
            let weigh = |&reg: &Reg| {
                let uses = self
                    .survey
                    .uses_from(reg, span.start, is_cold)
                    .iter()
                    .take_while(|it| it.position < span.end);
                let weight: f32 = uses.map(|it| it.frequency).sum();
                (
                    reg,
                    if function.is_constant(reg) { 0.75 * weight } else { weight },
                    from.find(reg),
                )
            };
            let of_class = |reg: &&Reg| self.class(**reg) == class;
            let mut invariants: Vec<_> =
                self.live_in[self.block].iter().filter(of_class).map(weigh).collect();
            let own = self.survey.pressures[id][class as usize].saturating_sub(invariants.len());
            invariants.extend(others.iter().filter(of_class).map(weigh));
            invariants.retain(|&(_, weight, present)| weight > 0.0 || present.is_some());
            let is_dirty =
                |present: Option<Physical>| present.is_some_and(|physical| from.is_dirty(physical));
            invariants.sort_by(|a, b| b.1.total_cmp(&a.1).then(is_dirty(b.2).cmp(&is_dirty(a.2))));
            let mut room = self.registers.count(class).saturating_sub(own);
            // Those that stay in memory need a register to pass through.
            let is_crowded = invariants.get(room).is_some_and(|left_out| left_out.1 > 0.0);
            room = room.saturating_sub(is_crowded.into());
            // If one might be evicted, it is stored before the loop rather than in every trip.
            let is_tight = invariants.len() >= room;
            let choose = |(reg, _, present)| Choice {
                reg,
                present,
                is_dirty: is_dirty(present) && !is_tight,
            };
            choices.extend(invariants.into_iter().take(room).map(choose));
        }
    }

    /// The first choices of each class get registers, as far as possible those that they have.
    fn arrange(&mut self, choices: &[Choice], is_loop: bool) {
        let mut room = Class::ALL.map(|class| self.registers.count(class));
        let fits = |choice: &&Choice| {
            let room = &mut room[self.class(choice.reg) as usize];
            std::mem::replace(room, room.saturating_sub(1)) > 0
        };
        let mut chosen: Vec<_> = choices.iter().filter(fits).collect();
        let params = &self.function.blocks[self.block].params;
        if !params.is_empty() {
            // An argument that lives on keeps its register, and the parameter gets a copy.
            chosen.sort_by_key(|choice| self.survey.spans[choice.reg].start == self.position);
        }
        for choice in &chosen {
            if let Some(physical) =
                choice.present.filter(|&physical| self.state.get(physical).is_none())
            {
                self.put(choice.reg, physical, choice.is_dirty);
            }
        }
        for choice in &chosen {
            let physical = self.places[choice.reg].unwrap_or_else(|| self.take(choice.reg, 0));
            self.put(choice.reg, physical, choice.is_dirty);
            let web = self.survey.web(choice.reg);
            if is_loop || self.survey.wishes[web].is_none() {
                self.survey.wishes[web] = Some(physical);
            }
        }
    }
}
