//! Saves instructions by what stands beside them: pairs of accesses, the constants' address, and the flags.

use super::instructions::*;
use super::{Form, Op, SCRATCH, SP};
use crate::Error;
use crate::assembly::Target;
use crate::layout::Emitter;
use crate::mir::{self, Address, Arg, Base, Class, Inst, Operand, Section, args};

#[derive(Default)]
pub struct Neighbours {
    /// The last instruction has left its work to this one.
    deferred: Option<Access>,
    /// The second scratch register points to the constants.
    pub has_pool: bool,
    /// The comparison that the flags still hold.
    flags: Option<(Id, [Arg; 2])>,
}

impl Neighbours {
    /// Forgets what an instruction has made untrue.
    pub(super) fn pass(&mut self, inst: &Inst<Op>, next: Option<&Inst<Op>>) {
        // After anything else, and in another block, the flags and scratch registers may hold anything.
        let is_plain = next.is_some_and(|it| match it.op {
            mir::Op::Target(op) => !matches!(op.form, Form::Atomic { .. }),
            _ => matches!(it.op, mir::Op::Move),
        });
        let is_written = |read: Operand| {
            let mut operands = inst.args.iter().filter_map(Arg::operand);
            let is_result = |it: &Operand| it.is_def() || matches!(inst.op, mir::Op::Move);
            operands.any(|it| is_result(&it) && it.physical == read.physical)
        };
        self.has_pool &= is_plain;
        self.flags = self.flags.filter(|(_, compared)| {
            is_plain && !compared.iter().filter_map(Arg::operand).any(is_written)
        });
    }

    /// Notes a comparison, and says whether it is new.
    fn sets_flags(&mut self, id: Id, args: [Arg; 2]) -> bool {
        let bare =
            |arg: Arg| arg.operand().map_or(arg, |it| Operand::of(it.physical, it.view).into());
        let flags = Some((id, args.map(bare)));
        std::mem::replace(&mut self.flags, flags) != flags
    }
}

/// One that could be half of a pair.
#[derive(Clone, Copy)]
struct Access {
    is_load: bool,
    operand: Operand,
    base: Operand,
    offset: i32,
    bytes: u8,
}

impl Emitter<'_, '_, Op> {
    pub(super) fn compare(&mut self, id: Id, args: [Arg; 2]) -> Result<(), Error> {
        if self.encoder.sets_flags(id, args) { self.encode(id, &args) } else { Ok(()) }
    }

    /// A comparison of the same two often follows.
    pub(super) fn subtract(&mut self, result: Arg, [a, b]: [Arg; 2]) -> Result<(), Error> {
        self.encoder.sets_flags(Cmp, [a, b]);
        self.encode(Subs, &[result, a, b])
    }

    pub(super) fn move_beside(
        &mut self,
        inst: &Inst<Op>,
        next: Option<&Inst<Op>>,
    ) -> Result<(), Error> {
        let own = self.access(inst);
        if let Some((first, second)) = self.encoder.deferred.take().zip(own) {
            let [low, high] =
                if first.offset < second.offset { [first, second] } else { [second, first] };
            let base = if low.base.physical == SCRATCH[1] { self.pool()? } else { low.base };
            let address = Address::new(Base::Reg(base), low.offset, low.bytes);
            return self.encode(
                if low.is_load { Ldp } else { Stp },
                &args![low.operand, high.operand, address],
            );
        }
        if own
            .zip(next.and_then(|it| self.access(it)))
            .is_some_and(|(own, next)| own.pairs_with(next))
        {
            self.encoder.deferred = own;
            return Ok(());
        }
        self.copy(inst.args[0], inst.args[1])
    }

    fn access(&self, inst: &Inst<Op>) -> Option<Access> {
        let (is_load, operand, address) = match (&inst.op, &inst.args[..]) {
            (mir::Op::Move, &[Arg::Reg(operand), Arg::Memory(address)]) => (true, operand, address),
            (mir::Op::Move, &[Arg::Memory(address), Arg::Reg(operand)]) => {
                (false, operand, address)
            }
            _ => return None,
        };
        let (base, offset) = match (self.frame_offset(&address), address.base) {
            (Some(offset), _) => (Operand::of(SP, 8), offset),
            (_, Base::Reg(base)) => (base, address.offset),
            (_, Base::Data(Section::Constants)) => (Operand::of(SCRATCH[1], 8), address.offset),
            _ => return None,
        };
        let (bytes, size) = (address.bytes, i32::from(address.bytes));
        let fits = bytes >= 4 && offset % size == 0 && (-64..64).contains(&(offset / size));
        let operand = operand.viewed(bytes);
        (fits && address.index.is_none()).then_some(Access {
            is_load,
            operand,
            base,
            offset,
            bytes,
        })
    }

    /// Points the second scratch register to the constants, unless it still does.
    pub(super) fn pool(&mut self) -> Result<Operand, Error> {
        let (base, section) = (Operand::of(SCRATCH[1], 8), Section::Constants);
        if !self.encoder.has_pool {
            self.address_of(base, Target::Data(section), section.label(), 0)?;
            self.encoder.has_pool = true;
        }
        Ok(base)
    }
}

impl Access {
    fn pairs_with(self, next: Self) -> bool {
        let kind =
            |it: Self| -> (bool, Class, u8) { (it.is_load, it.operand.physical.class(), it.bytes) };
        let feeds = [next.base, next.operand].iter().any(|it| it.physical == self.operand.physical);
        kind(self) == kind(next)
            && self.base.physical == next.base.physical
            && self.offset.abs_diff(next.offset) == self.bytes.into()
            && !(self.is_load && feeds)
    }
}
