//! The parameters of kernels and functions, calls and returns.
//!
//! A function takes each lane of an argument as a parameter of its own, of 32 or 64 bits. It returns a vector as an
//! array of those.

use oxcl_ir::text::List;
use oxcl_ir::*;
use smallvec::smallvec;

use super::code::{Class, Operand};
use super::function::{Lanes, Printer};
use super::memory::memory_type;
use super::{DYNAMIC_LOCAL, function_name};
use crate::{POINTER_ALIGN, Registers, Unsupported};

const REGISTERS_PER_BLOCK: u32 = 64 << 10;
const RESULT: &str = "__oxcl_result";

/// The class in which a lane is passed, and its bytes.
fn carrier(ty: Type) -> (Class, i32) {
    if Class::of(ty) == Class::Double { (Class::Double, 8) } else { (Class::Word, 4) }
}

fn declare(ty: Type, name: &str) -> String {
    match (carrier(ty), i32::from(ty.lanes)) {
        ((class, _), 1) => format!(".param .{} {name}", class.name()),
        ((_, bytes), lanes) => format!(".param .align {bytes} .b8 {name}[{}]", bytes * lanes),
    }
}

impl Printer<'_> {
    pub fn param_name(&self, index: usize) -> String {
        format!("{}_param_{index}", self.name)
    }

    /// Reads the arguments, and gives the text in front of the body.
    pub fn enter_kernel(&mut self) -> String {
        let params: Vec<String> =
            (0..self.function.params.len()).map(|index| self.kernel_param(index)).collect();
        let required = self.function.kernel.as_ref().and_then(|kernel| kernel.required_size);
        let threads = required.map_or(self.options.largest_block, |size| {
            size.into_iter().fold(1, u32::saturating_mul)
        });
        let size = required
            .map_or(format!(".maxntid {threads}"), |size| format!(".reqntid {}", List(size)));
        let registers = match self.options.registers {
            Registers::Usual => String::new(),
            Registers::Plenty => ".minnctapersm 1\n".into(),
            Registers::AtMost(wanted) => {
                // The hardware gives out registers eight to a thread, for four warps at a time.
                let affordable =
                    (REGISTERS_PER_BLOCK / threads.clamp(1, 1024).next_multiple_of(128)) & !7;
                format!(".maxnreg {}\n", wanted.clamp(24, affordable.min(255)))
            }
        };
        format!(
            "\n.visible .entry {}(\n\t{}\n)\n{size}\n{registers}",
            self.name,
            params.join(",\n\t")
        )
    }

    /// Reads one, and gives its declaration.
    fn kernel_param(&mut self, index: usize) -> String {
        let (&Param { ty, aggregate, .. }, name) =
            (&self.function.params[index], self.param_name(index));
        let (argument, symbol) = (self.function.arguments()[index], Operand::name(&name));
        let array =
            |Extent { size, align }| format!(".param .align {align} .b8 {name}[{}]", size.max(1));
        if let Some(extent) = aggregate {
            let address = self.code.compute(Class::Double, "mov.u64", [symbol]);
            self.set(argument, smallvec![address]);
            return array(extent);
        }
        if ty.space() == Some(AddressSpace::Local) {
            let units = self.code.compute(Class::Word, "ld.param.u32", [symbol.at(0)]);
            let start = self.code.compute(Class::Word, "mov.u32", [Operand::name(DYNAMIC_LOCAL)]);
            let terms = [units, Operand::Integer(POINTER_ALIGN as i64), start];
            let address = self.code.compute(Class::Word, "mad.lo.s32", terms);
            self.windows[argument] = Some(("shared", address.clone()));
            let address = self.code.compute(Class::Double, "cvt.u64.u32", [address]);
            self.set(argument, smallvec![address]);
            return format!(".param .u32 {name}");
        }
        let (kind, layout) = (memory_type(ty), self.module.layout);
        let lane = |lane: u16| {
            let place = symbol.clone().at(i32::from(lane) * layout.size_of(ty.element()) as i32);
            let class = if ty.is_bool() { Class::Word } else { Class::of(ty) };
            let value = self.code.compute(class, format_args!("ld.param.{kind}"), [place]);
            self.reclass(value, Class::of(ty))
        };
        let lanes = (0..ty.lanes).map(lane).collect();
        self.set(argument, lanes);
        match ty.space() {
            _ if ty.is_vector() => array(layout.extent_of(ty)),
            Some(AddressSpace::Global | AddressSpace::Constant) => {
                let align = if self.options.is_aligned { POINTER_ALIGN } else { 1 };
                format!(".param .u64 .ptr .global .align {align} {name}")
            }
            _ => format!(".param .{kind} {name}"),
        }
    }

    /// Likewise for any other function.
    pub fn enter_function(&mut self) -> String {
        let mut params = Vec::new();
        for &argument in self.function.arguments() {
            let (ty, mut lanes) = (self.ty(argument), Lanes::new());
            for _ in 0..ty.lanes {
                let name = self.param_name(params.len());
                lanes.extend(self.receive(ty.element(), &name));
                params.push(declare(ty.element(), &name));
            }
            self.set(argument, lanes);
        }
        let result = self.function.result;
        let result = if result.is_void() {
            String::new()
        } else {
            format!("({}) ", declare(result, RESULT))
        };
        format!("\n.func {result}{}({})\n", self.name, List(&params))
    }

    fn receive(&mut self, ty: Type, name: &str) -> Lanes {
        let (class, bytes) = carrier(ty);
        let lane = |lane: u16| {
            let place = Operand::name(name).at(i32::from(lane) * bytes);
            let value =
                self.code.compute(class, format_args!("ld.param.{}", class.name()), [place]);
            self.reclass(value, Class::of(ty))
        };
        (0..ty.lanes).map(lane).collect()
    }

    fn send(&mut self, ty: Type, lanes: impl IntoIterator<Item = Operand>, name: &str) {
        let (class, bytes) = carrier(ty);
        for (index, lane) in (0..).zip(lanes) {
            let lane = self.code.in_register(Class::of(ty), lane);
            let operands = [Operand::name(name).at(index * bytes), self.reclass(lane, class)];
            self.code.effect(format_args!("st.param.{}", class.name()), operands);
        }
    }

    pub fn leave(&mut self, result: Option<Value>) {
        if let Some(result) = result {
            let lanes = self.lanes(result);
            self.send(self.ty(result), lanes, RESULT);
        }
        self.code.leave();
    }

    pub fn call(&mut self, node: &Node, id: FunctionId) -> Result<Lanes, Unsupported> {
        const RETURNED: &str = "__oxcl_returned";
        let callee = &self.module.functions[id];
        if callee.kernel.is_some() || !callee.is_defined() {
            return Err(Unsupported(format!("a call of '{}' that is not inlined", callee.name)));
        }
        // Nothing can read variadic arguments, so they are not passed. Only the passing stands in the call's braces.
        let mut arguments = Vec::new();
        for &arg in &node.args[..callee.params.len()] {
            let ty = self.ty(arg).element();
            for lane in self.lanes(arg) {
                let lane = self.code.in_register(Class::of(ty), lane);
                let carried = if carrier(ty).0 == Class::Word { Type::I32 } else { Type::I64 };
                arguments.push((carried, self.reclass(lane, carrier(ty).0)));
            }
        }
        let names: Vec<String> =
            (0..arguments.len()).map(|index| format!("__oxcl_a{index}")).collect();
        self.code.text("\t{", []);
        for ((ty, lane), name) in arguments.into_iter().zip(&names) {
            self.code.effect(declare(ty, name), []);
            self.send(ty, [lane], name);
        }
        let call = format!("{}, ({})", function_name(self.module, id), List(&names));
        let results = if node.ty.is_void() {
            self.code.effect(format_args!("call.uni {call}"), []);
            Lanes::new()
        } else {
            self.code.effect(declare(node.ty, RETURNED), []);
            self.code.effect(format_args!("call.uni ({RETURNED}), {call}"), []);
            self.receive(node.ty, RETURNED)
        };
        self.code.text("\t}", []);
        Ok(results)
    }
}
