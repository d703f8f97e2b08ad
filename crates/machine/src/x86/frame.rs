//! Prologues and epilogues.
//!
//! The frame is aligned, so its distance from the saved registers is not known. It holds their address instead, which
//! leaves `rbp` free for other work.

use crate::x86::instructions::*;

use super::{Condition, Op, RAX, RSP};
use crate::Error;
use crate::layout::{Emitter, PAGE};
use crate::mir::{Address, Base, Class, Operand, Physical, args};

impl Emitter<'_, '_, Op> {
    pub(super) fn prologue(&mut self) -> Result<(), Error> {
        let [incoming, stack, end] =
            [RAX, RSP, Physical::new(Class::Integer, 11)].map(|it| Operand::of(it, 8));
        self.encode(Lea, &args![incoming, Address::new(Base::Stack, 8, 0)])?;
        self.frame.pushed = 8 + 8 * self.frame.saved.len() as i32;
        for index in 0..self.frame.saved.len() {
            self.frame.saved[index].1 = 16 + 8 * index as i32;
            self.encode(Push, &args![Operand::of(self.frame.saved[index].0, 8)])?;
        }
        let (bytes, align) = (i64::from(self.frame.bytes), i64::from(self.frame.align));
        if bytes == 0 {
            return Ok(());
        }
        if bytes + align < PAGE {
            self.encode(Sub, &args![stack, bytes])?;
        } else {
            let again = self.assembly.label();
            self.encode(Lea, &args![end, Address::new(Base::Stack, -bytes as i32, 0)])?;
            self.encode(And, &args![end, -align])?;
            self.assembly.bind(again);
            self.encode(Sub, &args![stack, PAGE])?;
            self.encode(Test, &args![Address::new(Base::Stack, 0, 8), stack])?;
            self.encode(Cmp, &args![stack, end])?;
            self.assembly.jump::<Op>(Some(Condition::ABOVE.0.into()), again);
            self.encode(Mov, &args![stack, end])?;
        }
        self.encode(And, &args![stack, -align])?;
        self.encode(Mov, &args![Address::new(Base::Stack, self.frame.link, 8), incoming])
    }

    pub(super) fn epilogue(&mut self) -> Result<(), Error> {
        if self.frame.bytes > 0 {
            // No result is in this register.
            let (incoming, pushed) =
                (Operand::of(Physical::new(Class::Integer, 11), 8), self.frame.pushed);
            self.encode(Mov, &args![incoming, Address::new(Base::Stack, self.frame.link, 8)])?;
            self.encode(
                Lea,
                &args![Operand::of(RSP, 8), Address::new(Base::Reg(incoming), -pushed, 0)],
            )?;
        }
        for (register, _) in self.frame.saved.clone().into_iter().rev() {
            self.encode(Pop, &args![Operand::of(register, 8)])?;
        }
        if self.is_kernel {
            self.clear_upper_halves()?;
        }
        self.encode(Ret, &[])
    }
}
