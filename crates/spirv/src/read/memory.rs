//! Variables, loads, stores, copies and addresses.

use oxcl_ir::{
    self as ir, AddressSpace, BinaryOp, Cast, Extent, Flags, Predicate, Qualifiers, Value,
};
use spirv::{MemoryAccess, Op};

use super::Inst;
use super::body::{Body, Local};
use super::constants::Constant;
use super::decorations::alignment_of;
use super::types::stored;
use crate::mapping::Input;
use crate::{Id, Result};

/// How memory is touched.
#[derive(Clone, Copy)]
pub struct Access {
    pub align: u32,
    pub flags: Flags,
}

impl Access {
    pub fn aligned(align: u32) -> Self {
        Self { align, flags: Flags::empty() }
    }
}

impl Body<'_, '_> {
    pub fn memory(&mut self, inst: &mut Inst) -> Result<bool> {
        match inst.op {
            Op::Variable => self.variable(inst)?,
            Op::Load => {
                let [ty, id, pointer] = inst.words()?;
                let value = if let Some(Local::Input(input, lane)) = self.local(pointer) {
                    self.input(input, lane, self.reader.value_type(ty)?)?
                } else {
                    let access = self.access(inst, pointer, self.reader.extent(ty)?.align)?;
                    let pointer = self.value(pointer)?;
                    self.load(ty, pointer, access)?
                };
                self.define(ty, id, value)?;
            }
            Op::Store => {
                let [pointer, object] = inst.words()?;
                let access =
                    self.access(inst, pointer, self.reader.extent(self.type_of(object)?)?.align)?;
                let pointer = self.value(pointer)?;
                self.store(pointer, object, access)?;
            }
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory(inst)?,
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => self.access_chain(inst)?,
            Op::Bitcast
            | Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::ConvertPtrToU
            | Op::ConvertUToPtr => {
                let [ty, id, source] = inst.words()?;
                if !self.forward_input(id, source)? {
                    let value = self.value(source)?;
                    let value = self.reinterpret(value, self.reader.value_type(ty)?);
                    self.define(ty, id, value)?;
                }
            }
            Op::PtrDiff => {
                let [ty, id, a, b] = inst.words()?;
                let (space, size) = self.pointee_extent(a)?;
                let int = self.reader.module.layout.pointer_int(space);
                let [a, b] = [self.value(a)?, self.value(b)?]
                    .map(|pointer| self.b.cast(Cast::PtrToInt, pointer, int));
                let bytes = self.b.binary(BinaryOp::Sub, a, b);
                let count = self.b.binary_imm(BinaryOp::SDiv, bytes, size.size as i64);
                let count = self.b.resize(count, self.reader.value_type(ty)?, true);
                self.define(ty, id, count)?;
            }
            Op::SizeOf => {
                let [ty, id, pointer] = inst.words()?;
                let size = self
                    .b
                    .int(self.reader.value_type(ty)?, self.pointee_extent(pointer)?.1.size as i64);
                self.define(ty, id, size)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn pointee_extent(&self, pointer: Id) -> Result<(AddressSpace, Extent)> {
        let (space, pointee) = self.reader.pointee(self.type_of(pointer)?)?;
        Ok((space, self.reader.extent(pointee)?))
    }

    fn variable(&mut self, inst: &mut Inst) -> Result {
        let [ty, id, _class] = inst.words()?;
        let pointee = self.reader.pointee(ty)?.1;
        let mut extent = self.reader.extent(pointee)?;
        extent.align = self.reader.alignment(id, extent.align)?;
        let slot = self.b.function.add_slot(self.reader.decorations(id).name(), extent);
        inst.optional()
            .map_or(Ok(()), |initializer| self.store_part(slot, pointee, initializer))?;
        self.define(ty, id, slot)
    }

    /// Reads one set of memory operands, which apply to `pointer`.
    fn access(&self, inst: &mut Inst, pointer: Id, natural: u32) -> Result<Access> {
        let mask = MemoryAccess::from_bits_retain(inst.optional().unwrap_or(0));
        const SCOPES: MemoryAccess =
            MemoryAccess::ALIAS_SCOPE_INTEL_MASK.union(MemoryAccess::NO_ALIAS_INTEL_MASK);
        let known =
            MemoryAccess::VOLATILE | MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL | SCOPES;
        ensure!(
            known.contains(mask),
            "memory operands {:#x} are not part of OpenCL",
            (mask - known).bits()
        );
        let mut access = Access::aligned(if mask.contains(MemoryAccess::ALIGNED) {
            alignment_of(inst.word()?)
        } else {
            natural
        });
        for _ in (mask & SCOPES).iter() {
            inst.word()?;
        }
        let is_declared = self
            .reader
            .decorations(pointer)
            .qualifiers
            .is_some_and(|it| it.contains(Qualifiers::VOLATILE));
        access.flags.set(Flags::VOLATILE, is_declared || mask.contains(MemoryAccess::VOLATILE));
        Ok(access)
    }

    /// An aggregate is copied, since its memory may change.
    pub fn load(&mut self, ty: Id, pointer: Value, access: Access) -> Result<Value> {
        if self.reader.is_aggregate(ty) {
            let (slot, extent) = (self.temporary(ty)?, self.reader.extent(ty)?);
            self.copy(
                slot,
                pointer,
                extent.size,
                Access { align: access.align.min(extent.align), ..access },
            );
            return Ok(slot);
        }
        let ty = self.reader.value_type(ty)?;
        let value = self.b.flagged(
            ir::Op::Load { align: access.align },
            stored(ty),
            &[pointer],
            access.flags,
        );
        Ok(if ty.is_bool() { self.b.compare_imm(Predicate::Ne, value, 0) } else { value })
    }

    pub fn store(&mut self, pointer: Value, object: Id, access: Access) -> Result {
        let ty = self.type_of(object)?;
        if !self.reader.is_aggregate(ty) {
            let value = self.value(object)?;
            let value = self.b.cast(Cast::ZExt, value, stored(self.b.ty(value)));
            self.b.flagged(
                ir::Op::Store { align: access.align },
                ir::Type::VOID,
                &[pointer, value],
                access.flags,
            );
            return Ok(());
        }
        let extent = self.reader.extent(ty)?;
        match self.reader.constant(object) {
            Ok((_, Constant::Undef)) => {}
            Ok((_, Constant::Null)) => {
                let args = [pointer, self.b.zero(ir::Type::I8), self.size(extent.size)];
                self.b.flagged(
                    ir::Op::MemSet { align: access.align },
                    ir::Type::VOID,
                    &args,
                    access.flags,
                );
            }
            _ => {
                let source = self.value(object)?;
                self.copy(
                    pointer,
                    source,
                    extent.size,
                    Access { align: access.align.min(extent.align), ..access },
                );
            }
        }
        Ok(())
    }

    pub fn size(&mut self, bytes: u64) -> Value {
        self.b.int(self.reader.module.layout.size_type(), bytes as i64)
    }

    pub fn copy(&mut self, target: Value, source: Value, bytes: u64, access: Access) {
        let args = [target, source, self.size(bytes)];
        self.b.flagged(
            ir::Op::MemCopy { align: access.align },
            ir::Type::VOID,
            &args,
            access.flags,
        );
    }

    fn copy_memory(&mut self, inst: &mut Inst) -> Result {
        let [target, source] = inst.words()?;
        let (bytes, natural) = if inst.op == Op::CopyMemorySized {
            let bytes = self.value(inst.word()?)?;
            (self.b.resize(bytes, self.reader.module.layout.size_type(), false), 1)
        } else {
            let extent = self.pointee_extent(target)?.1;
            (self.size(extent.size), extent.align)
        };
        let first = self.access(inst, target, natural)?;
        let second = if inst.rest.is_empty() { first } else { self.access(inst, source, natural)? };
        let args = [self.value(target)?, self.value(source)?, bytes];
        let (flags, mut align) = (first.flags | second.flags, first.align.min(second.align));
        if let Some(&ir::Const::Global(global)) = self.b.function.as_const(args[1]) {
            let global = &self.reader.module.globals[global];
            let is_blank = |it: &ir::Initializer| it.bytes.is_empty() && it.pointers.is_empty();
            // SPIR-V has no other way to clear memory.
            if global.space == AddressSpace::Constant
                && global.initializer.as_ref().is_some_and(is_blank)
            {
                let args = [args[0], self.b.zero(ir::Type::I8), bytes];
                self.b.flagged(ir::Op::MemSet { align: first.align }, ir::Type::VOID, &args, flags);
                return Ok(());
            }
            // Before SPIR-V 1.4 there is one alignment, and producers give the target's.
            align = align.min(global.extent.align);
        }
        self.b.flagged(ir::Op::MemCopy { align }, ir::Type::VOID, &args, flags);
        Ok(())
    }

    fn access_chain(&mut self, inst: &mut Inst) -> Result {
        let [ty, id, base] = inst.words()?;
        if let Some(Local::Input(input, lane)) = self.local(base) {
            let index = inst.rest.last().map(|&index| self.value(index)).transpose()?;
            return self.bind(id, Local::Input(input, index.or(lane)));
        }
        let mut pointer = self.value(base)?;
        let base = self.type_of(base)?;
        let layout = self.reader.module.layout;
        let int = layout.pointer_int(self.reader.pointee(base)?.0);
        let is_in_bounds = matches!(inst.op, Op::InBoundsAccessChain | Op::InBoundsPtrAccessChain);
        let mut offset = 0i64;
        for (index, bytes) in self.reader.chain(inst.op, base, inst.remaining())? {
            let index = index.map(|index| self.value(index)).transpose()?;
            match index.map_or(Ok(1), |index| self.b.function.as_signed(index).ok_or(index)) {
                Ok(count) => offset = offset.wrapping_add(count.wrapping_mul(bytes as i64)),
                Err(index) => {
                    let args = [self.b.resize(index, int, true), self.b.int(int, bytes as i64)];
                    let flags = if is_in_bounds { Flags::NSW } else { Flags::empty() };
                    let bytes = self.b.flagged(ir::Op::Binary(BinaryOp::Mul), int, &args, flags);
                    pointer = self.b.ptr_add(pointer, bytes);
                }
            }
        }
        let pointer = self.b.offset(layout, pointer, offset);
        self.define(ty, id, pointer)
    }

    /// The same bits or the same address, as another type.
    pub fn reinterpret(&mut self, value: Value, to: ir::Type) -> Value {
        let (layout, from) = (self.reader.module.layout, self.b.ty(value));
        let convert =
            |b: &mut ir::Builder, value: Value, to: ir::Type| match b.ty(value).is_vector()
                || to.is_vector()
            {
                true => b.cast(Cast::Bitcast, value, to),
                false => b.resize(value, to, false),
            };
        match (from.space(), to.space()) {
            (Some(_), Some(_)) => self.b.cast(Cast::Space, value, to),
            (Some(space), None) => {
                let address = self.b.cast(Cast::PtrToInt, value, layout.pointer_int(space));
                convert(&mut self.b, address, to)
            }
            (None, Some(space)) => {
                let address = convert(&mut self.b, value, layout.pointer_int(space));
                self.b.cast(Cast::IntToPtr, address, to)
            }
            (None, None) => self.b.cast(Cast::Bitcast, value, to),
        }
    }

    /// What loading `ty` from a built-in variable gives.
    fn input(&mut self, input: Input, lane: Option<Value>, ty: ir::Type) -> Result<Value> {
        let whole = match input {
            Input::Dimensions(query) => {
                let size = self.reader.module.layout.size_type();
                let lanes = [0, 1, 2].map(|dimension| self.b.query(query(dimension), size));
                self.b.build(&lanes)
            }
            Input::Query(query) => self.b.query(query, ir::Type::I32),
            Input::Builtin(name) => self.call_named(name, &[], &[])?,
        };
        let element = self.b.ty(whole).element();
        let value = match lane {
            _ if ty.is_vector() || !self.b.ty(whole).is_vector() => whole,
            Some(lane) => self.b.inst(ir::Op::Extract, element, &[whole, lane]),
            None => self.b.extract(whole, 0),
        };
        Ok(self.b.resize(value, ty, false))
    }
}
