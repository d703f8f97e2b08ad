//! Prologues and epilogues. As on x86, the frame holds the address of the saved registers.

use super::encode::branch_if;
use super::instructions::*;
use super::{Condition, INCOMING, Op, SCRATCH, SP};
use crate::Error;
use crate::layout::{Emitter, PAGE};
use crate::mir::{Address, Base, Operand, args};

impl Emitter<'_, '_, Op> {
    pub(super) fn prologue(&mut self) -> Result<(), Error> {
        let [incoming, stack, end] = [INCOMING, SP, SCRATCH[0]].map(|it| Operand::of(it, 8));
        self.frame.pushed = 16 * self.frame.saved.len().div_ceil(2) as i32;
        (1..).zip(&mut self.frame.saved).for_each(|(count, saved)| saved.1 = 8 * count);
        self.add(incoming, stack, 0)?;
        if self.frame.pushed > 0 {
            self.add(stack, stack, (-self.frame.pushed).into())?;
        }
        for (register, depth) in self.frame.saved.clone() {
            self.copy(
                Address::new(Base::Stack, self.frame.pushed - depth, 8).into(),
                Operand::of(register, 8).into(),
            )?;
        }
        let (bytes, align) = (i64::from(self.frame.bytes), i64::from(self.frame.align));
        if bytes == 0 {
            return Ok(());
        }
        self.add(end, stack, -bytes)?;
        self.encode(And, &args![end, end, -align])?;
        if bytes + align >= PAGE {
            let (again, probe) = (self.assembly.label(), Operand::of(SCRATCH[1], 8));
            self.assembly.bind(again);
            self.add(stack, stack, -PAGE)?;
            self.add(probe, stack, 0)?;
            self.encode(Str, &args![probe, Address::new(Base::Reg(probe), 0, 8)])?;
            self.encode(Cmp, &args![probe, end])?;
            self.assembly.jump::<Op>(Some(branch_if(Condition::HIGHER)), again);
        }
        self.add(stack, end, 0)?;
        self.copy(Address::new(Base::Stack, self.frame.link, 8).into(), incoming.into())
    }

    pub(super) fn epilogue(&mut self) -> Result<(), Error> {
        let [stack, incoming] = [SP, SCRATCH[0]].map(|it| Operand::of(it, 8));
        if self.frame.bytes > 0 {
            self.copy(incoming.into(), Address::new(Base::Stack, self.frame.link, 8).into())?;
            self.add(stack, incoming, (-self.frame.pushed).into())?;
        }
        for (register, depth) in self.frame.saved.clone() {
            self.copy(
                Operand::of(register, 8).into(),
                Address::new(Base::Stack, self.frame.pushed - depth, 8).into(),
            )?;
        }
        if self.frame.pushed > 0 {
            self.add(stack, stack, self.frame.pushed.into())?;
        }
        self.encode(Ret, &args![Operand::of(super::x(30), 8)])
    }
}
