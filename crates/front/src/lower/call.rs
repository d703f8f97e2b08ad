//! Calls and inline assembly.

use std::sync::Arc;

use oxcl_ir::{
    self as ir, AddressSpace, Cast, Const, Extent, Flags, Native, NativeCode, Op, Value, Values,
};
use oxcl_target::Family;

use super::Lowering;
use super::place::Place;
use crate::arith::Arith;
use crate::ast::{Asm, Call, Callee, ExprKind, ExprRef, Primitive};
use crate::types::Type;

impl<'a> Lowering<'_, '_, 'a> {
    /// A call that returns an aggregate writes it to `result`.
    pub(super) fn call(
        &mut self,
        call: &Call<'a>,
        expr: ExprRef<'a>,
        result: Option<&Place>,
    ) -> Value {
        let mut args = Values::new();
        let callee = match call.callee {
            Callee::Function(function) if function.body.get().is_none() => {
                function.builtin.map_or(call.callee, Callee::Builtin)
            }
            other => other,
        };
        let (op, signature) = match callee {
            Callee::Function(function) => {
                (Op::Call(self.context.function(function)), Some(function.signature.get()))
            }
            Callee::Pointer(pointer, signature) => {
                args.push(self.value(pointer));
                (Op::CallIndirect, Some(signature))
            }
            Callee::Block(_, closure) => (Op::Call(self.context.function(closure.function)), None),
            Callee::Builtin(index) => {
                (Op::Builtin(self.context.unit.builtins[index as usize].clone()), None)
            }
            Callee::Primitive(primitive) => return self.primitive(primitive, call.args, expr),
        };
        // The callee counts on a private and fully aligned object.
        let suits = |place: &&Place| {
            self.space(place.pointer) == AddressSpace::Private
                && place.align >= self.context.extent(expr.ty).align
        };
        let detour =
            (result.is_some() && result.filter(suits).is_none()).then(|| self.temporary(expr.ty));
        args.extend(detour.as_ref().or(result).map(|place| place.pointer));
        if let Callee::Block(block, _) = call.callee {
            args.push(self.captures(block));
        }
        let variadic = signature.filter(|signature| signature.is_variadic);
        let (fixed, extra) = call
            .args
            .split_at(variadic.map_or(call.args.len(), |signature| signature.params.len()));
        for arg in fixed {
            self.argument(arg, &mut args);
        }
        args.extend(variadic.map(|_| self.variadic_buffer(extra)));
        self.locate(expr.loc);
        let flags = match (callee, expr.ty.as_number()) {
            (Callee::Builtin(_), Some((arith, _))) if arith.is_float() => {
                self.context.precision_flags(arith)
            }
            _ => Flags::empty(),
        };
        let ty = if result.is_some() { ir::Type::VOID } else { expr.ty.ir() };
        let value = self.builder.flagged(op, ty, &args, flags);
        if let Some((detour, result)) = detour.zip(result) {
            self.copy(result, &detour, expr.ty);
        }
        value
    }

    fn primitive(&mut self, primitive: Primitive, args: &[ExprRef<'a>], expr: ExprRef) -> Value {
        if let Primitive::Copy | Primitive::Fill = primitive {
            return self.write_memory(primitive, args, expr);
        }
        let args: Values = args.iter().map(|arg| self.value(arg)).collect();
        self.locate(expr.loc);
        match primitive {
            Primitive::Intrinsic(intrinsic) => return self.builder.intrinsic(intrinsic, &args),
            Primitive::Atomic(atomic) => return self.atomic(atomic, &args, expr.ty.ir()),
            Primitive::Fence(ordering, scope) => self.fence(ordering, scope),
            _ => {}
        }
        // The rest give nothing, so this is never used.
        self.builder.undef(ir::Type::I32)
    }

    fn write_memory(&mut self, primitive: Primitive, args: &[ExprRef<'a>], expr: ExprRef) -> Value {
        let target = self.memory(args[0]);
        let (op, source) = if let Primitive::Copy = primitive {
            let source = self.memory(args[1]);
            (Op::MemCopy { align: target.align.min(source.align) }, source.pointer)
        } else {
            (Op::MemSet { align: target.align }, self.value(args[1]))
        };
        let bytes = self.value(args[2]);
        self.locate(expr.loc);
        self.builder.inst(op, ir::Type::VOID, &[target.pointer, source, bytes]);
        target.pointer
    }

    /// The memory that `pointer` starts. Programs copy to read what is misaligned, so a cast proves nothing.
    fn memory(&mut self, pointer: ExprRef<'a>) -> Place {
        let pointee = match pointer.kind {
            ExprKind::Convert(_) => None,
            _ => pointer
                .ty
                .pointee()
                .filter(|ty| ty.as_number().is_some() || ty.as_record().is_some()),
        };
        self.pointee(pointer, pointee.unwrap_or(Type::scalar(Arith::Char)))
    }

    fn captures(&mut self, block: ExprRef<'a>) -> Value {
        let pointer = self.place(block).pointer;
        self.builder.cast(Cast::Space, pointer, ir::Type::ptr(AddressSpace::Generic))
    }

    /// A block, which only builtins take, is its function and its captures' address, size and alignment.
    fn argument(&mut self, arg: ExprRef<'a>, args: &mut Values) {
        if let Some(closure) = arg.closure() {
            let function = Const::Function(self.context.function(closure.function));
            args.push(
                self.builder.function.constant(ir::Type::ptr(AddressSpace::Private), function),
            );
            args.push(self.captures(arg));
            let Extent { size, align } = closure.extent;
            args.extend(
                [size as i64, align.into()].map(|number| self.builder.int(ir::Type::I32, number)),
            );
        } else if arg.ty.is_aggregate() {
            let copy = self.temporary(arg.ty);
            self.evaluate_into(&copy, arg);
            args.push(copy.pointer);
        } else {
            args.push(self.value(arg));
        }
    }

    fn variadic_buffer(&mut self, extra: &[ExprRef<'a>]) -> Value {
        let align = Call::VARIADIC_ALIGN;
        let sizes: Vec<_> = extra
            .iter()
            .map(|arg| self.context.extent(arg.ty).size.next_multiple_of(align.into()))
            .collect();
        let buffer = self.builder.function.add_slot("", Extent { size: sizes.iter().sum(), align });
        let buffer = self.place_at(buffer, Type { align: Some(align.ilog2() as u8), ..Type::INT });
        let mut offset = 0;
        for (arg, size) in extra.iter().zip(sizes) {
            let place = self.inside(&buffer, offset, arg.ty.unqualified(), None);
            self.evaluate_into(&place, arg);
            offset += size;
        }
        buffer.pointer
    }

    pub(super) fn asm(&mut self, asm: &Asm<'a>) {
        let places: Vec<_> = asm.outputs.iter().map(|output| self.place(output.0)).collect();
        let mut args: Values = asm.inputs.iter().map(|input| self.value(input)).collect();
        self.locate(asm.loc);
        for (place, _) in places.iter().zip(asm.outputs).filter(|(_, output)| output.1) {
            args.push(self.load(place));
        }
        let outputs: Vec<_> = asm.outputs.iter().map(|output| output.0.ty.ir()).collect();
        let ty = if let [only] = outputs[..] { only } else { ir::Type::VOID };
        let code = NativeCode::Assembly {
            template: asm.template.into(),
            constraints: asm.constraints.into(),
        };
        // On a GPU, nothing says whether the instructions involve other work-items. On a CPU they may trap.
        let is_convergent = self.context.session.dialect.target.family() != Family::Cpu;
        let is_pure = is_convergent && !asm.is_volatile;
        let native = Arc::new(Native { code, outputs, is_pure, is_convergent });
        let all = self.builder.inst(Op::Native(native.clone()), ty, &args);
        for (index, (place, &own)) in places.iter().zip(&native.outputs).enumerate() {
            let value = if ty.is_void() {
                self.builder.inst(Op::Output(index as u32), own, &[all])
            } else {
                all
            };
            self.store(place, value);
        }
    }
}
