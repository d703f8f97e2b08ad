//! Turns each operation into instructions, now that its registers are known.

use object::elf;
use oxcl_ir::NativeCode;
use oxcl_ir::debug::Mark;

use super::bits::addressing;
use super::encode::{Last, branch_if, branch_on_zero};
use super::instructions::*;

use super::vector::{BYTES, view};
use super::{Condition, Form, Op, SCRATCH, SP};
use crate::Error;
use crate::assembly::{Quoted, Target};
use crate::layout::Emitter;
use crate::mir::{
    self, Address, Arg, Base, Class, Inst, Operand, Role, Section, args, overwritten,
};

impl Emitter<'_, '_, Op> {
    pub(super) fn emit(
        &mut self,
        inst: &Inst<Op>,
        next: Option<&Inst<Op>>,
    ) -> Result<Option<u32>, Error> {
        match &inst.op {
            mir::Op::Target(op) => return self.operation(*op, &inst.args),
            mir::Op::Move => self.move_beside(inst, next)?,
            &mir::Op::Call(callee) => {
                let target = Target::Label(self.assembly.function(callee));
                self.call(&self.data.name(callee), target);
            }
            mir::Op::Native(native) => match &native.code {
                NativeCode::Symbol(name) if Mark::of_native(native).is_none() => {
                    self.call(name, Target::Symbol(name.clone()))
                }
                _ => self.encode(Nop, &[])?,
            },
            mir::Op::Return => self.epilogue()?,
            mir::Op::Entry | mir::Op::Fence | mir::Op::Code(_) => {}
        }
        Ok(None)
    }

    fn call(&mut self, name: &str, target: Target) {
        self.word(0x9400_0000, format_args!("bl {}", Quoted(name)));
        self.assembly.relocate(4, elf::R_AARCH64_CALL26, target, 0);
    }

    pub(super) fn copy(&mut self, to: Arg, from: Arg) -> Result<(), Error> {
        let (operand, address) = match (to, from) {
            (Arg::Reg(operand), Arg::Memory(address))
            | (Arg::Memory(address), Arg::Reg(operand)) => (operand, address),
            (Arg::Reg(to), Arg::Reg(from)) if to.physical.class() == Class::Vector => {
                return self
                    .encode(OrrV, &[to, from, from].map(|it| it.viewed(view(BYTES)).into()));
            }
            _ => return self.encode(Mov, &[to, from]),
        };
        let size = if operand.physical.class() == Class::Integer {
            address.bytes.max(4)
        } else {
            address.bytes
        };
        let address = self.reachable(address)?;
        self.encode(if from.is_memory() { Ldr } else { Str }, &args![operand.viewed(size), address])
    }

    /// The same address in a form that an access can hold.
    fn reachable(&mut self, address: Address) -> Result<Address, Error> {
        let scratch = Operand::of(SCRATCH[1], 8);
        let is_near = |offset| addressing(Address { offset, index: None, ..address }).is_some();
        let (base, offset) = match (self.frame_offset(&address), address.base) {
            (Some(offset), _) => (Operand::of(SP, 8), offset),
            (_, Base::Reg(base)) => (base, address.offset),
            (_, Base::Data(Section::Constants)) if is_near(address.offset) => {
                (self.pool()?, address.offset)
            }
            _ => {
                return self
                    .locate(scratch, address)
                    .map(|()| Address::new(Base::Reg(scratch), 0, address.bytes));
            }
        };
        if is_near(offset) {
            return Ok(Address { base: Base::Reg(base), offset, ..address });
        }
        self.number(scratch, offset.into())?;
        Ok(Address { index: Some(scratch), ..Address::new(Base::Reg(base), 0, address.bytes) })
    }

    /// Of something in the frame or among the data.
    fn locate(&mut self, result: Operand, address: Address) -> Result<(), Error> {
        if let Base::Data(section) = address.base {
            return self.address_of(
                result,
                Target::Data(section),
                &format!("{}+{}", section.label(), address.offset),
                address.offset,
            );
        }
        self.add(result, Operand::of(SP, 8), self.frame_offset(&address).unwrap_or_default().into())
    }

    pub(super) fn add(&mut self, result: Operand, base: Operand, number: i64) -> Result<(), Error> {
        let (id, mut rest, mut from) = (if number < 0 { Sub } else { Add }, number.abs(), base);
        loop {
            let part = if rest < 4096 { rest } else { (rest & !0xfff).min(0xfff << 12) };
            self.encode(id, &args![result, from, part])?;
            (rest, from) = (rest - part, result);
            if rest == 0 {
                return Ok(());
            }
        }
    }

    /// Starts from zeros or from ones, and writes each 16 bits that differ.
    fn number(&mut self, result: Operand, bits: i64) -> Result<(), Error> {
        let pieces = [0, 16, 32, 48].map(|place| (place, bits >> place & 0xffff));
        let count = |filler: i64| pieces.iter().filter(|piece| piece.1 == filler).count();
        let (first, filler) = if count(0xffff) > count(0) { (Movn, 0xffff) } else { (Movz, 0) };
        let mut needed = pieces.into_iter().filter(|piece| piece.1 != filler);
        let (place, piece) = needed.next().unwrap_or(pieces[0]);
        self.encode_with(first, &args![result, piece ^ filler], Last::Shift(place))?;
        needed.try_for_each(|(place, piece)| {
            self.encode_with(Movk, &args![result, piece], Last::Shift(place))
        })
    }

    fn operation(&mut self, Op { id, form }: Op, args: &[Arg]) -> Result<Option<u32>, Error> {
        let operand = |index: usize| {
            args[index].operand().ok_or_else(|| Error::Internal(format!("{id:?} lacks a register")))
        };
        match (form, args) {
            (Form::Plain, &[Arg::Memory(address)]) if id == Prfm => {
                let address = self.reachable(address)?;
                if address.offset >= 0 && address.offset % 8 == 0 {
                    self.encode(id, &args![address])?;
                }
            }
            (Form::Number, &[_, Arg::Immediate(bits)]) => self.number(operand(0)?, bits)?,
            (Form::Address, &[_, Arg::Memory(address)]) => self.locate(operand(0)?, address)?,
            (Form::Shifted, &[ref rest @ .., Arg::Immediate(count)]) => {
                self.encode_with(id, rest, Last::Shift(count))?
            }
            (Form::Extended, &[ref rest @ .., Arg::Immediate(count)]) => {
                self.encode_with(id, rest, Last::Extension(count))?
            }
            (Form::Set(condition) | Form::Mask(condition), _) => {
                self.compare(id, [args[1], args[2]])?;
                let set = if matches!(form, Form::Set(_)) { Cset } else { Csetm };
                self.encode_with(set, &args[..1], Last::Condition(condition))?;
            }
            (Form::Increment(condition), &[result, a, b, number]) => {
                self.compare(id, [a, b])?;
                let otherwise = Last::Condition(condition.negated_if(true));
                self.encode_with(Csinc, &[result, number, number], otherwise)?;
            }
            (Form::Plain, &[result, a, b @ Arg::Reg(_)]) if id == Sub => {
                self.subtract(result, [a, b])?
            }
            (Form::Plain, &[result, Arg::Memory(address)]) if id == Ldrs => {
                let address = self.reachable(address)?;
                self.encode(id, &args![result, address])?;
            }
            (Form::Choose(condition), _) => {
                self.compare(id, [args[1], args[2]])?;
                let choice =
                    if operand(0)?.physical.class() == Class::Integer { Csel } else { FcselV };
                self.encode_with(choice, &[args[0], args[3], args[4]], Last::Condition(condition))?;
            }
            (Form::Branch(Condition(is_negated @ ..2)), &[_, Arg::Immediate(0)]) => {
                return Ok(Some(branch_on_zero(operand(0)?, is_negated == 1)));
            }
            (Form::Branch(condition), _) => {
                return self.compare(id, [args[0], args[1]]).map(|()| Some(branch_if(condition)));
            }
            (Form::Blend, &[result, mask, yes, no]) => match overwritten(args) {
                Some(1) => self.encode(BslV, &[result, yes, no])?,
                Some(2) => self.encode(BifV, &[result, no, mask])?,
                _ => self.encode(BitV, &[result, yes, mask])?,
            },
            (Form::Atomic { acquires, releases }, &[_, Arg::Memory(address), ..]) => {
                self.exclusive(id, args, address.bytes, [acquires, releases])?;
            }
            (Form::Table, _) => {
                let ([table, target], label) =
                    (SCRATCH.map(|it| Operand::of(it, 8)), self.assembly.table(&self.targets));
                self.address_of(table, Target::Label(label), &label.to_string(), 0)?;
                self.encode(
                    Ldrs,
                    &args![
                        target,
                        Address {
                            index: Some(operand(0)?),
                            shift: 2,
                            ..Address::new(Base::Reg(table), 0, 4)
                        }
                    ],
                )?;
                self.encode(Add, &args![target, target, table])?;
                self.encode(Br, &args![target])?;
            }
            _ => {
                let is_shown =
                    |arg: &Arg| arg.operand().is_none_or(|it| !it.role.contains(Role::REUSED));
                self.encode(
                    id,
                    &args.iter().copied().filter(is_shown).collect::<smallvec::SmallVec<[_; 4]>>(),
                )?;
            }
        }
        Ok(None)
    }

    /// Loads and stores until nothing has come between the two.
    fn exclusive(
        &mut self,
        id: Id,
        args: &[Arg],
        bytes: u8,
        [acquires, releases]: [bool; 2],
    ) -> Result<(), Error> {
        let (old, address, mut new, [again, done]) =
            (args[0], args[1], args[2], [(); 2].map(|()| self.assembly.label()));
        let status = Operand::of(SCRATCH[0], 4);
        self.assembly.bind(again);
        self.encode(if acquires { Ldaxr } else { Ldxr }, &[old, address])?;
        if let Some(&expected) = args.get(3) {
            self.encode(Cmp, &[old, expected])?;
            self.assembly.jump::<Op>(Some(branch_if(Condition::EQUAL.negated_if(true))), done);
        } else if id != Mov {
            new = Operand::of(SCRATCH[1], bytes.max(4)).into();
            self.encode(id, &[new, old, args[2]])?;
        }
        self.encode(if releases { Stlxr } else { Stxr }, &args![status, new, address])?;
        self.assembly.jump::<Op>(Some(branch_on_zero(status, true)), again);
        self.assembly.bind(done);
        Ok(())
    }
}
