//! One function: where each of its values is, and which module prints each operation.

use std::fmt::Write;

use oxcl_analysis::Analyses;
use oxcl_ir::*;
use smallvec::{SmallVec, smallvec};

use super::code::{Class, Code, Operand};
use super::memory::Window;
use crate::{Options, Unsupported};

/// Of a vector, or the outputs of an instruction that has several.
pub type Lanes = SmallVec<[Operand; 1]>;

pub struct Printer<'a> {
    pub module: &'a Module,
    pub options: &'a Options<'a>,
    pub function: &'a Function,
    pub analyses: &'a Analyses<'a>,
    pub name: String,
    pub code: Code,
    values: SecondaryMap<Value, Lanes>,
    /// The pointers that also have a 32-bit form.
    pub windows: SecondaryMap<Value, Option<Window>>,
    /// The registers that edges pass each block parameter in.
    pub incoming: SecondaryMap<Value, Option<Operand>>,
    /// How many names were made up, for labels and for inline assembly.
    pub unique_names: u32,
    location: Location,
}

pub fn define(
    module: &Module,
    id: FunctionId,
    options: &Options,
    out: &mut String,
) -> Result<(), Unsupported> {
    let function = &module.functions[id];
    let mut printer = Printer {
        module,
        options,
        function,
        analyses: &Analyses::new(function, false),
        name: super::function_name(module, id),
        code: Code::default(),
        values: SecondaryMap::with_capacity(function.nodes.len()),
        windows: SecondaryMap::new(),
        incoming: SecondaryMap::new(),
        unique_names: 0,
        location: Location::default(),
    };
    *out +=
        &if function.kernel.is_some() { printer.enter_kernel() } else { printer.enter_function() };
    printer.blocks()?;
    *out += "{\n";
    let mut slots = EntitySet::new();
    for value in function.uses() {
        if let Some(&Const::Slot(slot)) = function.as_const(value)
            && slots.insert(slot)
        {
            let Extent { size, align } = function.slots[slot].extent;
            _ = writeln!(out, "\t.local .align {align} .b8 {}[{}];", slot_name(slot), size.max(1));
        }
    }
    printer.code.finish(out);
    *out += "}\n";
    Ok(())
}

pub fn slot_name(slot: Slot) -> String {
    format!("__oxcl_s{}", slot.index())
}

impl Printer<'_> {
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn set(&mut self, value: Value, lanes: Lanes) {
        self.values[value] = lanes;
        self.find_window(value);
    }

    pub fn lanes(&mut self, value: Value) -> Lanes {
        let ty = self.ty(value);
        let Some(constant) = self.function.as_const(value) else {
            return self.values[value].clone();
        };
        let lane = |lane: usize| match *constant {
            Const::Bits(bits) => self.constant(ty, bits),
            Const::Lanes(ref lanes) => self.constant(ty, lanes[lane]),
            Const::Slot(_) | Const::Global(_) => self.address_of(value),
            // An undefined value too, which the assembler could mishandle.
            _ => self.constant(ty, 0),
        };
        (0..ty.lanes.into()).map(lane).collect()
    }

    /// Of a scalar.
    pub fn operand(&mut self, value: Value) -> Operand {
        self.lanes(value).swap_remove(0)
    }

    pub fn operands(&mut self, values: &[Value]) -> SmallVec<[Operand; 3]> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    pub fn register(&mut self, value: Value) -> Operand {
        let operand = self.operand(value);
        self.code.in_register(Class::of(self.ty(value)), operand)
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Operand {
        match ty.scalar {
            Scalar::F32 => Operand::Float(bits as u32),
            Scalar::F64 => Operand::Double(bits),
            Scalar::Bool | Scalar::F16 => {
                self.code.in_register(Class::of(ty), Operand::Integer(bits as i64))
            }
            _ => Operand::Integer(ty.sign_extend(bits)),
        }
    }

    pub fn instruction(&mut self, inst: Value) -> Result<(), Unsupported> {
        let node = &self.function[inst];
        self.locate(node.location);
        let unsupported = || Unsupported(format!("the operation {:?} on {}", node.op, node.ty));
        let lanes = match node.op {
            Op::Splat => smallvec![self.operand(node.args[0]); node.ty.lanes.into()],
            Op::Build => self.operands(&node.args).into_iter().collect(),
            Op::Extract => {
                let lane = self.function.as_bits(node.args[1]).ok_or_else(unsupported)?;
                let mut lanes = self.lanes(node.args[0]);
                smallvec![lanes.swap_remove(lane as usize % lanes.len())]
            }
            Op::Output(index) => smallvec![self.values[node.args[0]][index as usize].clone()],
            Op::Load { .. } => self.load(node),
            Op::Store { .. } => self.store(node),
            Op::Atomic(op, _, scope) => self.atomic(node, op, scope),
            Op::Fence(ordering, scope, _) => self.fence(ordering, scope),
            Op::Barrier { among, visible, .. } => self.barrier(among, visible),
            Op::Call(callee) => self.call(node, callee)?,
            Op::Native(ref native) => self.native(node, native)?,
            _ if node.ty.is_vector() => return Err(unsupported()),
            _ => smallvec![self.scalar(inst).ok_or_else(unsupported)?],
        };
        self.set(inst, lanes);
        Ok(())
    }

    fn scalar(&mut self, inst: Value) -> Option<Operand> {
        let node = &self.function[inst];
        if let Some(permuted) = self.permute_bytes(inst) {
            return Some(permuted);
        }
        Some(match node.op {
            Op::Binary(op) if op.is_float() => self.float_binary(node, op),
            Op::Binary(op) => self.integer_binary(node, op),
            Op::Compare(predicate) if predicate.is_float() => self.float_compare(node, predicate),
            Op::Compare(predicate) => self.integer_compare(node, predicate),
            Op::Intrinsic(intrinsic) if intrinsic.is_float() => {
                self.float_intrinsic(node, intrinsic)
            }
            Op::Intrinsic(intrinsic) => self.integer_intrinsic(node, intrinsic)?,
            Op::Select => self.select(node),
            Op::Cast(cast) => self.cast(node, cast),
            // The assembler makes one instruction of this and `mul.wide`, but several of `mad.wide`.
            Op::PtrAdd => {
                let operands = self.operands(&node.args);
                self.code.compute(Class::Double, "add.s64", operands)
            }
            Op::InSpace(space) => self.is_in_space(node, space),
            // Unlike the cycle counter, this is the same on every multiprocessor.
            Op::Query(Query::Clock) => {
                self.code.compute(Class::Double, "mov.u64", [Operand::name("%globaltimer")])
            }
            Op::Query(Query::LocalId(axis)) => {
                let id = self.thread_id(axis);
                self.reclass(id, Class::Double)
            }
            _ => return None,
        })
    }

    pub fn thread_id(&mut self, axis: u8) -> Operand {
        let name = ["%tid.x", "%tid.y", "%tid.z"][usize::from(axis)];
        self.code.compute(Class::Word, "mov.u32", [Operand::name(name)])
    }

    fn select(&mut self, node: &Node) -> Operand {
        let class = Class::of(node.ty);
        let [condition, a, b] = [0, 1, 2].map(|index| self.operand(node.args[index]));
        if class != Class::Predicate {
            let kind = if node.ty.is_float() && class != Class::Half { 'f' } else { 'b' };
            return self.code.compute(
                class,
                format_args!("selp.{kind}{}", &class.name()[1..]),
                [a, b, condition],
            );
        }
        let opposite = self.code.compute(class, "not.pred", [condition.clone()]);
        let sides =
            [[condition, a], [opposite, b]].map(|side| self.code.compute(class, "and.pred", side));
        self.code.compute(class, "or.pred", sides)
    }

    fn locate(&mut self, at: Location) {
        let is_wanted = self.options.has_lines
            && at.is_known()
            && usize::from(at.file) < self.module.files.len();
        if is_wanted && std::mem::replace(&mut self.location, at) != at {
            self.code.text(
                format_args!("\t.loc {} {} {}", u32::from(at.file) + 1, at.line, at.column),
                [],
            );
        }
    }
}
