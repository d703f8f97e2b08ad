//! Turns each operation into instructions, now that its registers are known.

use crate::x86::instructions::*;
use object::elf;
use oxcl_ir::NativeCode;
use oxcl_ir::debug::Mark;
use oxcl_target::CpuLevel;
use smallvec::SmallVec;

use super::{Condition, Form, Op, RAX, RDX, names};
use crate::Error;
use crate::assembly::{Quoted, Target};
use crate::layout::Emitter;
use crate::mir::{
    self, Address, Arg, Base, Class, Inst, Operand, Physical, Role, args, overwritten,
};

type Args = SmallVec<[Arg; 6]>;

fn register(arg: Arg) -> Option<Physical> {
    arg.operand().map(|operand| operand.physical)
}

impl Emitter<'_, '_, Op> {
    pub(super) fn emit(
        &mut self,
        inst: &Inst<Op>,
        next: Option<&Inst<Op>>,
    ) -> Result<Option<u32>, Error> {
        match &inst.op {
            mir::Op::Target(op) => return self.operation(*op, &inst.args),
            mir::Op::Move if next.is_some_and(|next| is_sum_of_copy(inst, next)) => {
                self.encoder.merged = Some(inst.args[1])
            }
            mir::Op::Move => self.copy(inst.args[0], inst.args[1])?,
            &mir::Op::Call(callee) => {
                let target = Target::Label(self.assembly.function(callee));
                self.call(&self.data.name(callee), target);
            }
            mir::Op::Native(native) => match &native.code {
                NativeCode::Symbol(name) if Mark::of_native(native).is_none() => {
                    self.clear_upper_halves()?;
                    self.call(name, Target::Symbol(name.clone()));
                }
                _ => self.encode(Nop, &[])?,
            },
            mir::Op::Return => self.epilogue()?,
            mir::Op::Entry | mir::Op::Fence | mir::Op::Code(_) => {}
        }
        Ok(None)
    }

    /// Code that was built for SSE is slow until then.
    pub(super) fn clear_upper_halves(&mut self) -> Result<(), Error> {
        if self.level == CpuLevel::Sse4 { Ok(()) } else { self.encode(Vzeroupper, &[]) }
    }

    fn call(&mut self, name: &str, target: Target) {
        self.assembly.list(format_args!("\tcall {}", Quoted(name)));
        self.assembly.push(&[0xe8, 0, 0, 0, 0]);
        self.assembly.relocate(4, elf::R_X86_64_PLT32, target, -4);
    }

    fn copy(&mut self, to: Arg, from: Arg) -> Result<(), Error> {
        let (operand, address) = match (to, from) {
            (Arg::Reg(operand), Arg::Memory(address))
            | (Arg::Memory(address), Arg::Reg(operand)) => (operand, address),
            (Arg::Reg(operand), _) => {
                return self
                    .encode([Mov, Vmovaps, Kmovq][operand.physical.class() as usize], &[to, from]);
            }
            _ => return Err(Error::Internal("a move has no register".into())),
        };
        let (bytes, is_load) = (address.bytes, from.is_memory());
        let (id, view) = match operand.physical.class() {
            Class::Integer if is_load && bytes < 4 => (Movzx, 4),
            Class::Integer => (Mov, bytes),
            Class::Mask => (Kmovq, 8),
            Class::Vector if address.broadcast > 0 => {
                let id = [Vpbroadcastb, Vpbroadcastw, Vbroadcastss, Vbroadcastsd]
                    [bytes.ilog2() as usize];
                let id = if id == Vbroadcastsd && address.broadcast == 2 { Vmovddup } else { id };
                return self.encode(id, &args![to, Address { broadcast: 0, ..address }]);
            }
            Class::Vector if bytes < 4 && is_load => {
                self.idiom(Vxorps, operand.viewed(16))?;
                let sources = if self.level == CpuLevel::Sse4 { 1 } else { 0 };
                return self.encode(Vpinsrw, &args![to, to, address, 0][sources..]);
            }
            Class::Vector if bytes < 4 => {
                return self
                    .encode(if bytes == 1 { Vpextrb } else { Vpextrw }, &args![to, from, 0]);
            }
            Class::Vector => {
                ([Vmovss, Vmovsd].get(usize::from(bytes / 8)).copied().unwrap_or(Vmovups), bytes)
            }
        };
        let operand = operand.viewed(view);
        self.encode(id, &if is_load { args![operand, address] } else { args![address, operand] })
    }

    fn idiom(&mut self, id: InstId, result: Operand) -> Result<(), Error> {
        let count = if id == Xor || self.level == CpuLevel::Sse4 { 2 } else { 3 };
        self.encode(id, &args![result, result, result][..count])
    }

    fn compare(&mut self, id: InstId, a: Arg, b: Arg) -> Result<(), Error> {
        match (id, a, b) {
            (Cmp, Arg::Reg(_), Arg::Immediate(0)) => self.encode(Test, &[a, a]),
            _ => self.encode(id, &[a, b]),
        }
    }

    fn operation(&mut self, Op { id, form }: Op, args: &[Arg]) -> Result<Option<u32>, Error> {
        let operand = |index: usize| {
            args[index].operand().ok_or_else(|| Error::Internal(format!("{id:?} lacks a register")))
        };
        let by = |table: [InstId; 16], condition: Condition| table[usize::from(condition.0)];
        match form {
            Form::Plain => self.plain(id, args)?,
            Form::Locked => {
                self.assembly.list(format_args!("\tlock"));
                self.assembly.push(&[0xf0]);
                self.encode(id, args)?;
            }
            Form::Idiom => self.idiom(id, operand(0)?)?,
            Form::Fma => {
                let orders = names::FMAS.iter().find(|row| row[2] == id).unwrap_or(&names::FMAS[0]);
                let (result, place) = (args[0], overwritten(args).unwrap_or(3));
                let (order, second, third) = match (place, args[1], args[2], args[3]) {
                    (3, a, b, _) if a.is_memory() => (2, b, a),
                    (3, a, b, _) => (2, a, b),
                    (.., addend) if args[3 - place].is_memory() => (0, addend, args[3 - place]),
                    (_, _, _, addend) => (1, args[3 - place], addend),
                };
                self.encode(orders[order], &[&[result, second, third], &args[4..]].concat())?;
            }
            Form::Set(condition) => {
                self.idiom(Xor, operand(0)?)?;
                self.compare(id, args[1], args[2])?;
                self.encode(by(names::SETS, condition), &args![operand(0)?.viewed(1)])?;
            }
            Form::Choose(condition) => {
                let holds_true = overwritten(args) == Some(3);
                self.compare(id, args[1], args[2])?;
                self.encode(
                    by(names::MOVES, condition.negated_if(holds_true)),
                    &[args[0], args[3 + usize::from(holds_true)]],
                )?;
            }
            Form::Branch(condition) => {
                return self.compare(id, args[0], args[1]).map(|()| Some(condition.0.into()));
            }
            Form::Divide => {
                let bytes = operand(0)?.view.bytes;
                match id {
                    Div => self.idiom(Xor, Operand::of(RDX, 4))?,
                    _ => self.encode(
                        if bytes == 8 { Cqo } else { Cdq },
                        &args![Operand::of(RDX, bytes), Operand::of(RAX, bytes)].map(hidden),
                    )?,
                }
                self.encode(id, args)?;
            }
            Form::Gather | Form::Scatter => self.indexed(
                id,
                form,
                args,
                [operand(0)?, operand(usize::from(form == Form::Gather))?],
            )?,
            Form::Table => {
                let (table, target, index) = (operand(0)?, operand(1)?, Some(operand(2)?));
                let label = self.assembly.table(&self.targets);
                self.address_of_label(table, label)?;
                self.encode(
                    Movsxd,
                    &args![
                        target,
                        Address { index, shift: 2, ..Address::new(Base::Reg(table), 0, 4) }
                    ],
                )?;
                self.encode(Add, &args![target, table])?;
                self.encode(Jmp, &args![target])?;
            }
        }
        Ok(None)
    }

    fn plain(&mut self, id: InstId, args: &[Arg]) -> Result<(), Error> {
        let mut args = Args::from_slice(args);
        if matches!(id, Vpternlogd | Vpternlogq) {
            // The table follows its inputs to their places: the overwritten one first, and one in memory last.
            for (from, to) in [(overwritten(&args), 1), (None, 3)] {
                let from = from
                    .or_else(|| args.iter().position(Arg::is_memory).filter(|_| to == 3))
                    .unwrap_or(to);
                if let Arg::Immediate(table) = &mut args[4] {
                    *table = exchange_inputs(*table, 3 - from, 3 - to);
                }
                args.swap(from, to);
            }
            args.remove(1);
            return self.encode(id, &args);
        }
        if let Some(place) = overwritten(&args)
            .filter(|_| !args[0].operand().is_some_and(|def| def.role.contains(Role::HIDDEN)))
        {
            args.remove(place);
        }
        if names::commutes(id)
            && args.len() >= 3
            && args[1].is_memory()
            && args[2].operand().is_some()
        {
            args.swap(1, 2);
        }
        match (self.encoder.merged.take(), id) {
            (Some(Arg::Reg(source)), _) => {
                let base = Address::new(Base::Reg(source.viewed(8)), 0, 0);
                let sum = match args[1] {
                    Arg::Immediate(offset) => Address { offset: offset as i32, ..base },
                    other => Address { index: other.operand().map(|it| it.viewed(8)), ..base },
                };
                self.encode(Lea, &args![args[0], sum])
            }
            // On many processors these wait for the old value of their result.
            (_, Popcnt | Lzcnt | Tzcnt)
                if args[1]
                    .operand()
                    .is_some_and(|source| Some(source.physical) != register(args[0])) =>
            {
                args[0].operand().map_or(Ok(()), |result| self.idiom(Xor, result.viewed(4)))?;
                self.encode(id, &args)
            }
            _ => self.encode(id, &args),
        }
    }

    /// A gather or a scatter.
    fn indexed(
        &mut self,
        id: InstId,
        form: Form,
        args: &[Arg],
        [result, spare]: [Operand; 2],
    ) -> Result<(), Error> {
        let has_mask_registers = spare.physical.class() == Class::Mask;
        match args.get(3) {
            Some(&mask) => self.copy(spare.into(), mask)?,
            _ => self.idiom(if has_mask_registers { Kxnorw } else { Vpcmpeqd }, spare)?,
        }
        let mask = if has_mask_registers { spare.with(Role::WRITE_MASK) } else { spare };
        if form == Form::Scatter {
            return self.encode(id, &args![args[1], args[2], mask]);
        }
        // The lanes that are off keep their old value, which it would wait for.
        self.idiom(Vxorps, result.viewed(16))?;
        self.encode(id, &args![result, args[2], mask])
    }
}

fn hidden(arg: Arg) -> Arg {
    arg.operand().map_or(arg, |operand| operand.with(Role::HIDDEN).into())
}

/// Whether an addition overwrites the copy that was just made, so that `lea` can do both.
fn is_sum_of_copy(copy: &Inst<Op>, next: &Inst<Op>) -> bool {
    let to = register(copy.args[0]);
    next.op == mir::Op::Target(Add.into())
        && copy.args[1].operand().is_some()
        && register(next.args[0]) == to
        && next.args[1..].iter().filter(|&&arg| register(arg) == to).count() == 1
        && !next.args.iter().any(Arg::is_memory)
}

/// The truth table of a function of three bits, with two of those exchanged.
fn exchange_inputs(table: i64, a: usize, b: usize) -> i64 {
    let exchanged =
        |row: usize| if (row >> a ^ row >> b) & 1 == 1 { row ^ (1 << a | 1 << b) } else { row };
    (0..8).map(|row| (table >> exchanged(row) & 1) << row).sum()
}
