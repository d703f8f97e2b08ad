//! Calls, by the C convention of Linux on every system.

use std::sync::Arc;

use oxcl_ir::debug::Mark;
use oxcl_ir::{Extent, FunctionId, Native, NativeCode, Node, Type, Value};

use super::{Selector, class_of};
use crate::mir::*;
use crate::{Error, Isa};

enum Place {
    Register(Physical),
    Stack(i32),
}

impl<T: Isa> Selector<'_, '_, T> {
    fn places(&self, values: &[Value]) -> Vec<Place> {
        let (mut registers, mut offset) =
            (T::registers(self.level).arguments.map(<[u8]>::iter), -8);
        let place = |&value: &Value| {
            let class = class_of(self.ty(value));
            let register =
                registers[class as usize].next().map(|&number| Physical::new(class, number));
            offset += if register.is_none() { 8 } else { 0 };
            register.map_or(Place::Stack(offset), Place::Register)
        };
        values.iter().map(place).collect()
    }

    fn result_register(&self, ty: Type) -> Physical {
        let number = if ty.is_float() { 0 } else { T::registers(self.level).integer_result };
        Physical::new(class_of(ty), number)
    }

    pub(super) fn enter(&mut self) {
        let params = self.function.arguments();
        let (incoming, places) = (self.fresh(Class::Integer, 8), self.places(params));
        let register = Physical::new(Class::Integer, T::registers(self.level).incoming);
        let mut args = Vec::new();
        if places.iter().any(|place| matches!(place, Place::Stack(_))) {
            args.push(Operand::def(incoming, 8).fixed(register).into());
        }
        for (&param, place) in params.iter().zip(&places) {
            if let &Place::Register(register) = place {
                let reg = self.fresh_for(self.ty(param));
                args.push(Operand::def(reg, 8).fixed(register).into());
                self.regs[param] = Some(reg);
            }
        }
        self.push_inst(Inst::new(Op::Entry, Effect::Ordered, &args, self.location));
        for (&param, place) in params.iter().zip(places) {
            if let Place::Stack(offset) = place {
                let address = Address::at(incoming, offset, 8);
                self.regs[param] =
                    Some(self.load(class_of(self.ty(param)), address, Effect::ReadsConstant));
            }
        }
    }

    pub(super) fn leave(&mut self, result: Option<Value>) {
        let operand = |value| {
            Operand::read(self.reg(value), 8).fixed(self.result_register(self.ty(value))).into()
        };
        let result = result.map(operand);
        self.push_inst(Inst::new(Op::Return, Effect::Ordered, result.as_slice(), self.location));
    }

    pub(super) fn call(&mut self, callee: FunctionId, node: &Node) -> Result<Option<Reg>, Error> {
        self.data.reach(callee)?;
        Ok(self.call_with(Op::Call(callee), node))
    }

    fn call_with(&mut self, op: Op<T>, node: &Node) -> Option<Reg> {
        let result = (!node.ty.is_void()).then(|| self.fresh_for(node.ty));
        let mut inst = Inst::new(op, Effect::Ordered, &[], self.location);
        inst.args.extend(
            result.map(|reg| Operand::def(reg, 8).fixed(self.result_register(node.ty)).into()),
        );
        for (&arg, place) in node.args.iter().zip(self.places(&node.args)) {
            let reg = self.reg(arg);
            match place {
                Place::Register(register) => {
                    inst.args.push(Operand::read(reg, 8).fixed(register).into())
                }
                Place::Stack(offset) => {
                    self.out.stack_bytes = self.out.stack_bytes.max(offset as u32 + 8);
                    self.store(Address::new(Base::Stack, offset, 8), reg);
                }
            }
        }
        self.push_inst(Inst { clobbers: T::registers(self.level).clobbered, ..inst });
        result
    }

    pub(super) fn native(&mut self, native: &Arc<Native>, node: &Node) -> Result<Vec<Reg>, Error> {
        let op = Op::Native(native.clone());
        if let NativeCode::Assembly { template, constraints } = &native.code {
            return self.inline_assembly(native, node, [template, constraints]);
        }
        if Mark::of(&node.op).is_none() {
            return Ok(self.call_with(op, node).into_iter().collect());
        }
        // A variable lies in the work-group's scratch, at an address that differs between work-items. So a cell on the
        // stack holds the address, where the debugger finds it at any time.
        let mut args = Vec::new();
        if let &[address] = &node.args[..] {
            let add = || self.out.slots.push(Extent { size: 8, align: 8 });
            let slot = *self.cells.entry((native.clone(), node.location.file)).or_insert_with(add);
            let (cell, address) = (Address::new(Base::Slot(slot), 0, 8), self.reg(address));
            self.store(cell, address);
            args.push(cell.into());
        }
        let around = std::mem::replace(&mut self.location, node.location);
        self.push_inst(Inst::new(op, Effect::Ordered, &args, self.location));
        self.location = around;
        Ok(Vec::new())
    }
}
