//! The memory of one work-group.
//!
//! While the kernel is taken apart, all of it is globals, which every piece can name and which alias
//! analysis tells apart. At the very end each that is still in use gets an offset in the scratch block.

use oxcl_abi::{HANDLE, SCRATCH_ALIGN, argument_offsets};
use oxcl_ir::*;
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Context, replace_constants};

const LIMIT: u64 = 1 << 36;
const PRIVATE: Type = Type::ptr(AddressSpace::Private);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "kernel '{0}' needs more than {LIMIT} bytes of private and local memory for one work-group"
    )]
    TooMuchMemory(String),
}

pub struct Scratch {
    pub layout: DataLayout,
    globals: PrimaryMap<GlobalId, Global>,
    /// Empty variables at the start of the block, which is private, and of its local part.
    marks: [GlobalId; 2],
}

impl Scratch {
    pub fn new(module: &Module) -> Self {
        let mut globals = module.globals.clone();
        let marks = [(); 2]
            .map(|()| globals.push(variable(AddressSpace::Local, Extent { size: 0, align: 1 })));
        Self { layout: module.layout, globals, marks }
    }

    /// Whether a pointer points into `space`, given the `size` of the whole block.
    pub fn is_in_space(
        &self,
        builder: &mut Builder,
        pointer: Value,
        space: AddressSpace,
        size: Value,
    ) -> Value {
        let marks = self.marks.map(|mark| {
            builder.function.constant(Type::ptr(AddressSpace::Local), Const::Global(mark))
        });
        let [pointer, start, locals] = [pointer, marks[0], marks[1]]
            .map(|value| builder.cast(Cast::PtrToInt, value, Type::I64));
        let [offset, private_size] =
            [pointer, locals].map(|value| builder.binary(BinaryOp::Sub, value, start));
        let [is_private, is_inside] =
            [private_size, size].map(|end| builder.compare(Predicate::ULt, offset, end));
        match space {
            AddressSpace::Private => is_private,
            AddressSpace::Local => builder.binary(BinaryOp::Xor, is_private, is_inside),
            _ => builder.not(is_inside),
        }
    }

    pub fn context(&self, is_entry: bool) -> Context<'_> {
        Context { layout: self.layout, globals: &self.globals, is_entry }
    }

    pub fn add(&mut self, size: u64, align: u32) -> GlobalId {
        self.globals.push(variable(AddressSpace::Private, Extent { size, align }))
    }

    pub fn address(function: &mut Function, id: GlobalId) -> Value {
        function.constant(PRIVATE, Const::Global(id))
    }

    /// Turns the globals that were added here into slots, so that those which can may become values.
    pub fn offer_for_promotion(&self, function: &mut Function) {
        replace_constants(function, |builder, value| {
            let &Const::Global(id) = builder.function.as_const(value)? else { return None };
            let global = &self.globals[id];
            (global.space == AddressSpace::Private)
                .then(|| builder.function.add_slot("", global.extent))
        });
    }

    /// Turns a function of the kernel's `params` and the group's record into an `oxcl_abi::Entry`, and
    /// gives the bytes of scratch that it uses.
    pub fn allocate(&self, function: &mut Function, params: &[Param]) -> Result<u64, Error> {
        let entry = function.entry();
        let old = std::mem::take(&mut function[entry].params);
        let types = [PRIVATE, function.ty(old[params.len()]), PRIVATE];
        function.params = types.map(Param::new).into();
        let [arguments, group, scratch] = types.map(|ty| function.add_param(entry, ty));

        let size = self.place_variables(function, scratch);
        if size > LIMIT {
            return Err(Error::TooMuchMemory(function.name.clone()));
        }

        let extent = |param: &Param| match param.aggregate {
            Some(extent) => (extent.size, extent.align.into()),
            None if param.ty.bits() == 0 => HANDLE,
            None => {
                (self.layout.extent_of(param.ty).size, self.layout.extent_of(param.ty).align.into())
            }
        };
        let offsets = argument_offsets(params.iter().map(extent)).offsets;
        let body = std::mem::take(&mut function[entry].insts);
        let builder = &mut Builder::new(function, entry);
        let mut load = |(param, offset): (&Param, u64)| {
            let pointer = builder.offset(self.layout, arguments, offset as i64);
            match param.ty.space() {
                _ if param.aggregate.is_some() => pointer,
                Some(AddressSpace::Local) => {
                    let offset = builder.load(Type::I64, pointer, 8);
                    inside(builder, scratch, offset, param.ty, 1)
                }
                _ => builder.flagged(
                    Op::Load { align: extent(param).1 as u32 },
                    param.ty,
                    &[pointer],
                    Flags::INVARIANT,
                ),
            }
        };
        let new: Vec<Value> = params.iter().zip(offsets).map(&mut load).chain([group]).collect();
        function[entry].insts.extend(body);
        let replaced: rustc_hash::FxHashMap<Value, Value> = old.into_iter().zip(new).collect();
        function.map_uses(|value| replaced.get(&value).copied().unwrap_or(value));
        simplify(function, self.context(false));
        Ok(size.next_multiple_of(SCRATCH_ALIGN as u64))
    }

    /// Lays out the slots and then the local variables, and gives the bytes that they take.
    fn place_variables(&self, function: &mut Function, scratch: Value) -> u64 {
        let mut size = 0u64;
        for space in [AddressSpace::Private, AddressSpace::Local] {
            let start = size;
            replace_constants(function, |builder, value| {
                let (at, extent) = match (builder.function.as_const(value)?, space) {
                    (&Const::Slot(slot), _) => (size, builder.function.slots[slot].extent),
                    (&Const::Global(id), AddressSpace::Local)
                        if self.globals[id].space == space =>
                    {
                        let mark = self.marks.iter().position(|&mark| mark == id);
                        (mark.map_or(size, |mark| [0, start][mark]), self.globals[id].extent)
                    }
                    _ => return None,
                };
                let align = extent.size.next_power_of_two().min(64).max(extent.align.into());
                let offset = at.next_multiple_of(align.min(SCRATCH_ALIGN as u64));
                let slack = align.saturating_sub(SCRATCH_ALIGN as u64);
                size = offset.saturating_add(extent.size + slack).clamp(size, LIMIT + 1);
                let offset = builder.int(Type::I64, offset as i64);
                Some(inside(builder, scratch, offset, builder.ty(value), align))
            });
        }
        size
    }
}

fn variable(space: AddressSpace, extent: Extent) -> Global {
    Global { name: String::new(), linkage: Linkage::Internal, space, extent, initializer: None }
}

/// A pointer of type `ty` into scratch, moved up to `align` if scratch itself is less aligned.
fn inside(builder: &mut Builder, scratch: Value, offset: Value, ty: Type, align: u64) -> Value {
    let mut start = builder.cast(Cast::PtrToInt, scratch, Type::I64);
    if align > SCRATCH_ALIGN as u64 {
        start = builder.binary(BinaryOp::Add, start, offset);
        start = builder.binary_imm(BinaryOp::Add, start, align as i64 - 1);
        start = builder.binary_imm(BinaryOp::And, start, -(align as i64));
        return builder.cast(Cast::IntToPtr, start, ty);
    }
    let start = builder.cast(Cast::IntToPtr, start, ty);
    builder.ptr_add(start, offset)
}
