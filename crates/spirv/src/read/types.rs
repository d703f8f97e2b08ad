//! Types, and how they lie in memory.

use std::rc::Rc;

use oxcl_ir::verify::MAX_OBJECT_SIZE;
use oxcl_ir::{self as ir, AddressSpace, Extent, Opaque};
use spirv::{AccessQualifier, Dim, Op, StorageClass};

use super::{Inst, Item, Reader};
use crate::mapping::{ACCESSES, HANDLES, IMAGES, SPACES};
use crate::{Error, Id, Result};

#[derive(Clone)]
pub enum Type {
    Void,
    /// A number, `bool` or handle.
    Plain(ir::Type),
    Vector {
        ty: ir::Type,
        element: Id,
    },
    /// It has no pointee while it is only declared forward.
    Pointer {
        space: AddressSpace,
        to: Option<Id>,
    },
    Array {
        element: Id,
        length: u64,
        extent: Extent,
    },
    /// Each member's type and offset.
    Struct {
        members: Rc<[(Id, u64)]>,
        extent: Extent,
    },
    Function {
        result: Id,
        params: Rc<[Id]>,
    },
    /// What has no place in memory: opaque structs, sampled images, and pointers to built-in variables.
    Abstract,
}

impl Type {
    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array { .. } | Self::Struct { .. })
    }
}

/// The type in which a value is kept in memory.
pub fn stored(ty: ir::Type) -> ir::Type {
    if ty.is_bool() { ty.with_scalar(ir::Scalar::I8) } else { ty }
}

fn space(class: StorageClass) -> Result<AddressSpace> {
    SPACES.ours(class).map_or_else(|| unsupported!("storage class {class:?} is not supported"), Ok)
}

fn access(inst: &mut Inst) -> Result<ir::Access> {
    let qualifier = inst.named(AccessQualifier::from_u32)?;
    ACCESSES
        .ours(qualifier)
        .ok_or_else(|| Error::new(format!("access {qualifier:?} is not part of OpenCL")))
}

fn image(inst: &mut Inst) -> Result<Opaque> {
    let (_texel, dim) = (inst.word()?, inst.named(Dim::from_u32)?);
    let [depth, arrayed, multisampled, _sampled, _format] = inst.words()?;
    let Some(kind) = IMAGES.ours((dim, [depth, arrayed, multisampled])) else {
        bail!("OpenCL has no such image")
    };
    Ok(Opaque::Image(kind, access(inst)?))
}

impl Reader<'_> {
    pub(super) fn type_declaration(&mut self, inst: &mut Inst) -> Result {
        let id = inst.word()?;
        let handle = |opaque| Type::Plain(ir::Type::opaque(opaque));
        let ty = match inst.op {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => Type::Plain(ir::Type::BOOL),
            Op::TypeInt => match inst.word()? {
                bits @ (8 | 16 | 32 | 64) => Type::Plain(ir::Type::int(bits)),
                bits => unsupported!("integers of {bits} bits are not supported"),
            },
            Op::TypeFloat => match inst.remaining() {
                [16] => Type::Plain(ir::Type::F16),
                [32] => Type::Plain(ir::Type::F32),
                [64] => Type::Plain(ir::Type::F64),
                _ => unsupported!("only IEEE floats of 16, 32 and 64 bits are supported"),
            },
            Op::TypeVector => {
                let [element, lanes] = inst.words()?;
                let lane = self.value_type(element)?;
                ensure!(lane.bits() > 0 && !lane.is_vector(), "a vector cannot hold {lane}");
                ensure!(
                    matches!(lanes, 2 | 3 | 4 | 8 | 16),
                    "a vector cannot have {lanes} components"
                );
                Type::Vector { ty: lane.with_lanes(lanes as u16), element }
            }
            Op::TypeImage => handle(image(inst)?),
            Op::TypePipe => handle(Opaque::Pipe(access(inst)?)),
            Op::TypeOpaque | Op::TypeSampledImage => Type::Abstract,
            Op::TypeForwardPointer => {
                Type::Pointer { space: space(inst.named(StorageClass::from_u32)?)?, to: None }
            }
            Op::TypePointer => match inst.named(StorageClass::from_u32)? {
                StorageClass::Input => Type::Abstract,
                class => {
                    let space = space(class)?;
                    if matches!(self.ty(id), Ok(&Type::Pointer { space: declared, to: None }) if declared == space)
                    {
                        self.items.remove(&id);
                    }
                    Type::Pointer { space, to: Some(inst.word()?) }
                }
            },
            Op::TypeArray => {
                let (element, length) = (inst.word()?, self.integer(inst.word()?)?);
                let Extent { size, align } = self.extent(element)?;
                Type::Array {
                    element,
                    length,
                    extent: Extent { size: size.saturating_mul(length), align },
                }
            }
            Op::TypeStruct => self.struct_type(inst.remaining(), self.decorations(id).is_packed)?,
            Op::TypeFunction => {
                Type::Function { result: inst.word()?, params: inst.remaining().into() }
            }
            op => match HANDLES.ours(op) {
                Some(opaque) => handle(opaque),
                None => unsupported!("the instruction is not supported outside functions"),
            },
        };
        if let Type::Array { extent, .. } | Type::Struct { extent, .. } = ty {
            ensure!(
                extent.size <= MAX_OBJECT_SIZE,
                "the type is larger than the limit of {MAX_OBJECT_SIZE} bytes"
            );
        }
        self.define(id, Item::Type(ty))
    }

    fn struct_type(&self, types: &[Id], is_packed: bool) -> Result<Type> {
        let mut extent = Extent { size: 0, align: 1 };
        let mut place = |&ty: &Id| {
            let member = self.extent(ty)?;
            let align = if is_packed { 1 } else { member.align };
            let offset = extent.size.next_multiple_of(align.into());
            extent = Extent { size: offset + member.size, align: extent.align.max(align) };
            Ok((ty, offset))
        };
        let members = types.iter().map(&mut place).collect::<Result<_>>()?;
        extent.size = extent.size.next_multiple_of(extent.align.into());
        Ok(Type::Struct { members, extent })
    }

    pub(super) fn ty(&self, id: Id) -> Result<&Type> {
        match self.item(id)? {
            Some(Item::Type(ty)) => Ok(ty),
            _ => bail!("%{id} is not a type"),
        }
    }

    pub(super) fn is_aggregate(&self, id: Id) -> bool {
        self.ty(id).is_ok_and(Type::is_aggregate)
    }

    /// The IR's type for what is one value there, or nothing.
    pub(super) fn value_type(&self, id: Id) -> Result<ir::Type> {
        match *self.ty(id)? {
            Type::Void => Ok(ir::Type::VOID),
            Type::Plain(ty) | Type::Vector { ty, .. } => Ok(ty),
            Type::Pointer { space, .. } => Ok(ir::Type::ptr(space)),
            _ => bail!("%{id} is not a scalar, vector, pointer or handle type"),
        }
    }

    /// Whether two types are one to the IR.
    pub(super) fn is_alike(&self, a: Id, b: Id) -> bool {
        a == b || self.value_type(a).is_ok_and(|a| Ok(a) == self.value_type(b))
    }

    pub(super) fn extent(&self, id: Id) -> Result<Extent> {
        match *self.ty(id)? {
            Type::Array { extent, .. } | Type::Struct { extent, .. } => Ok(extent),
            Type::Void | Type::Function { .. } | Type::Abstract => bail!("type %{id} has no size"),
            _ => Ok(self.module.layout.extent_of(stored(self.value_type(id)?))),
        }
    }

    pub(super) fn pointee(&self, pointer: Id) -> Result<(AddressSpace, Id)> {
        match *self.ty(pointer)? {
            Type::Pointer { space, to: Some(to) } => Ok((space, to)),
            _ => bail!("%{pointer} is not a pointer type"),
        }
    }

    /// How many members, elements or components a type has.
    pub(super) fn part_count(&self, id: Id) -> Result<u64> {
        match self.ty(id)? {
            Type::Vector { ty, .. } => Ok(ty.lanes.into()),
            Type::Array { length, .. } => Ok(*length),
            Type::Struct { members, .. } => Ok(members.len() as u64),
            _ => bail!("%{id} is not a composite type"),
        }
    }

    /// The type and offset of a part that exists.
    pub(super) fn part(&self, id: Id, index: u64) -> Result<(Id, u64)> {
        ensure!(index < self.part_count(id)?, "type %{id} has no part {index}");
        match self.ty(id)? {
            Type::Struct { members, .. } => Ok(members[index as usize]),
            _ => self.element(id).map(|(element, stride)| (element, stride * index)),
        }
    }

    /// The type and size of an array's or a vector's elements.
    pub(super) fn element(&self, id: Id) -> Result<(Id, u64)> {
        match *self.ty(id)? {
            Type::Vector { element, .. } | Type::Array { element, .. } => {
                Ok((element, self.extent(element)?.size))
            }
            _ => bail!("type %{id} cannot be indexed by a variable"),
        }
    }

    /// The steps of an access chain from the pointer type `base`: each is an offset, or an index and its stride.
    pub(super) fn chain(
        &self,
        op: Op,
        base: Id,
        mut indices: &[Id],
    ) -> Result<Vec<(Option<Id>, u64)>> {
        let mut ty = self.pointee(base)?.1;
        let mut steps = Vec::new();
        if matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            let Some(&element) = indices.split_off_first() else { bail!("an operand is missing") };
            // Nothing says how large the pointee is if it is opaque, and then only its first is named.
            if self.integer(element) != Ok(0) {
                steps.push((Some(element), self.extent(ty)?.size));
            }
        }
        for &index in indices {
            let is_struct = matches!(self.ty(ty)?, Type::Struct { .. });
            let (part, bytes) =
                if is_struct { self.part(ty, self.integer(index)?)? } else { self.element(ty)? };
            steps.push(((!is_struct).then_some(index), bytes));
            ty = part;
        }
        Ok(steps)
    }
}
