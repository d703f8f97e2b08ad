//! Finds the registers of one instruction.

use super::Allocator;
use crate::mir::*;

/// A value that is used again within this many positions is loaded rather than read from memory twice.
const SOON: u32 = 48;

impl<T: Clone> Allocator<'_, T> {
    pub(super) fn allocate(&mut self, mut inst: Inst<T>) {
        let (mut reserved, mut clobbered, mut first_def) = (0, inst.clobbers, None);
        inst.visit(|operand| {
            if operand.role.contains(Role::FIXED) {
                clobbered |= if operand.is_def() { operand.physical.bit() } else { 0 };
                reserved |= if !operand.is_def() || operand.role.contains(Role::EARLY) {
                    operand.physical.bit()
                } else {
                    0
                };
            }
            if operand.is_def() {
                first_def = first_def.or(Some(operand.reg));
            }
        });
        let reused = first_def.and_then(|def| self.choose_reused(&inst, def));
        self.fold(&mut inst, reused);
        if reserved != 0 {
            self.fill_fixed(&inst, reserved, clobbered);
        }
        let mut locked = self.load_uses(&mut inst, reused, reserved);
        let mut inherited = None;
        if let (Some(Arg::Reg(operand)), Some(def)) =
            (reused.map(|index| &mut inst.args[index]), first_def)
        {
            let own = self.places[operand.reg]
                .filter(|own| clobbered & own.bit() == 0 && self.is_spent(*operand));
            operand.physical = own.unwrap_or_else(|| {
                let fresh = self.take(def, locked | clobbered);
                self.copy(operand.reg, fresh);
                fresh
            });
            (inherited, locked) = (Some(operand.physical), locked | operand.physical.bit());
        }
        for physical in Physical::each(clobbered & self.state.occupied) {
            let reg = self.state.values[physical.index()];
            if !inst
                .operands()
                .any(|operand| operand.reg == reg && operand.role.contains(Role::DIES))
            {
                self.vacate(physical, locked | clobbered);
            }
        }
        let mut written = clobbered | inherited.map_or(0, Physical::bit);
        inst.visit(|operand| {
            if operand.role.contains(Role::EARLY)
                && !operand.role.contains(Role::FIXED)
                && (inherited.is_none() || Some(operand.reg) != first_def)
            {
                operand.physical = self.take(operand.reg, locked | written);
                written |= operand.physical.bit();
            }
        });
        inst.visit(|operand| {
            if let Some(physical) = self.places[operand.reg].filter(|_| !operand.is_def()) {
                self.distances[physical.index()] = None;
                if self.is_spent(*operand) {
                    self.release(operand.reg);
                }
            }
        });
        self.position += 1;
        self.place_defs(&mut inst, inherited, written);
        self.out.push(inst);
    }

    /// Whether its register may be overwritten at no cost: the value dies, or is in memory and not wanted in this trip.
    fn is_spent(&self, operand: Operand) -> bool {
        operand.role.contains(Role::DIES)
            || self.places[operand.reg].is_none_or(|physical| !self.state.is_dirty(physical))
                && self.next_use(operand.reg).is_none()
                && self.trip_start().is_none_or(|state| state.find(operand.reg).is_none())
    }

    /// How far after this instruction, if it is in the same trip.
    fn next_use(&self, reg: Reg) -> Option<u32> {
        let next = self
            .survey
            .uses_from(reg, self.position + 1, self.function.blocks[self.block].is_cold)
            .first()?;
        let end =
            self.function.around(self.block).next().map(|data| self.survey.starts[data.blocks.end]);
        end.is_none_or(|end| next.position < end).then(|| next.position - self.position)
    }

    /// The argument to overwrite.
    fn choose_reused(&self, inst: &Inst<T>, def: Reg) -> Option<usize> {
        let cost = |operand: Operand| match self.places[operand.reg] {
            place @ Some(_) if self.is_spent(operand) => usize::from(place != self.wish(def)),
            None => 2,
            Some(_) => 3,
        };
        let candidates =
            inst.args.iter().enumerate().filter_map(|(index, arg)| Some((index, arg.operand()?)));
        candidates
            .filter(|it| it.1.role.contains(Role::REUSED))
            .min_by_key(|it| cost(it.1))
            .map(|it| it.0)
    }

    /// Lets the instruction read one operand from where it lies, if that is not in a register.
    fn fold(&mut self, inst: &mut Inst<T>, reused: Option<usize>) {
        for index in (0..inst.args.len()).rev().filter(|&index| Some(index) != reused) {
            let Some(operand) =
                inst.args[index].operand().filter(|it| it.role.contains(Role::SPILLED))
            else {
                continue;
            };
            if self.places[operand.reg].is_some() || !inst.may_fold(index) {
                continue;
            }
            let address = self
                .function
                .constant(operand.reg)
                .map_or(Some(self.slot(operand.reg)), Inst::loaded);
            let is_worth_loading =
                self.next_use(operand.reg).is_some_and(|distance| distance < SOON)
                    && self.find_free(operand.reg, 0).is_some();
            if let Some(address) =
                address.filter(|it| it.bytes >= operand.view.bytes && !is_worth_loading)
            {
                inst.args[index] = Address { bytes: operand.view.bytes, ..address }.into();
                return;
            }
        }
    }

    /// The copy in a fixed register lasts for this instruction alone.
    fn fill_fixed(&mut self, inst: &Inst<T>, reserved: RegisterSet, clobbered: RegisterSet) {
        let fixed = || {
            inst.operands()
                .filter(|operand| operand.role.contains(Role::FIXED) && !operand.is_def())
        };
        for physical in Physical::each(reserved & self.state.occupied) {
            let reg = self.state.values[physical.index()];
            if !fixed().any(|operand| operand.reg == reg && operand.physical == physical) {
                let dies = inst
                    .operands()
                    .any(|operand| operand.reg == reg && operand.role.contains(Role::DIES));
                self.vacate(physical, if dies { reserved } else { reserved | clobbered });
            }
        }
        for operand in fixed() {
            if self.places[operand.reg] != Some(operand.physical) {
                self.copy(operand.reg, operand.physical);
            }
        }
    }

    /// Gives the registers that the instruction reads.
    fn load_uses(
        &mut self,
        inst: &mut Inst<T>,
        reused: Option<usize>,
        reserved: RegisterSet,
    ) -> RegisterSet {
        let mut locked = reserved;
        inst.visit(|operand| locked |= self.places[operand.reg].map_or(0, Physical::bit));
        let overwritten = reused
            .map(|index| (index, std::mem::replace(&mut inst.args[index], Arg::Immediate(0))));
        inst.visit(|operand| {
            if !operand.role.intersects(Role::DEF | Role::FIXED) {
                operand.physical = self.places[operand.reg].unwrap_or_else(|| {
                    let physical = self.take(operand.reg, locked);
                    self.copy(operand.reg, physical);
                    self.put(operand.reg, physical, false);
                    physical
                });
                locked |= operand.physical.bit();
            }
        });
        if let Some((index, arg)) = overwritten {
            inst.args[index] = arg;
        }
        locked
    }

    fn place_defs(
        &mut self,
        inst: &mut Inst<T>,
        mut inherited: Option<Physical>,
        mut written: RegisterSet,
    ) {
        inst.visit(|operand| {
            if !operand.is_def() {
                return;
            }
            match inherited.take() {
                Some(physical) => operand.physical = physical,
                None if operand.role.intersects(Role::FIXED | Role::EARLY) => {}
                None => operand.physical = self.take(operand.reg, written),
            }
            written |= operand.physical.bit();
            if !operand.role.contains(Role::DIES) {
                self.put(operand.reg, operand.physical, true);
                let web = self.survey.web(operand.reg);
                self.survey.wishes[web].get_or_insert(operand.physical);
            }
        });
    }
}
