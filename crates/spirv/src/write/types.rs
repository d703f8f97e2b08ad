//! Types and constants, each with the capabilities that it needs.

use oxcl_ir::{Access, AddressSpace, Extent, ImageKind, Opaque, Param, Scalar, Type};
use spirv::{Capability, Op};

use super::output::Output;
use crate::mapping::{ACCESSES, HANDLES, IMAGES, SPACES};
use crate::{Id, Result};

/// The widest number that fits a whole number of times in `extent`, and asks for no more alignment.
pub fn unit_of(extent: Extent, most_bytes: u64) -> Type {
    let bytes = 1 << (extent.size | u64::from(extent.align) | most_bytes).trailing_zeros();
    Type::int(8 * bytes.min(4)).with_lanes((bytes / 4).max(1) as u16)
}

impl Output {
    pub fn ty(&mut self, ty: Type) -> Result<Id> {
        if ty.is_vector() {
            ensure!(
                ty.bits() > 0 && matches!(ty.lanes, 2 | 3 | 4 | 8 | 16),
                "SPIR-V has no vector type {ty}"
            );
            if ty.lanes > 4 {
                self.require(Capability::Vector16)?;
            }
            let element = self.ty(ty.element())?;
            return Ok(self.declare(Op::TypeVector, None, &[element, ty.lanes.into()]));
        }
        let capability = match ty.scalar {
            Scalar::I8 => Some(Capability::Int8),
            Scalar::I16 => Some(Capability::Int16),
            Scalar::I64 => Some(Capability::Int64),
            Scalar::F16 => Some(Capability::Float16),
            Scalar::F64 => Some(Capability::Float64),
            Scalar::Opaque(Opaque::Pipe(_) | Opaque::ReserveId) => Some(Capability::Pipes),
            Scalar::Opaque(Opaque::Queue | Opaque::ClkEvent) => Some(Capability::DeviceEnqueue),
            Scalar::Opaque(Opaque::Image(..)) => Some(Capability::ImageBasic),
            _ => None,
        };
        capability.map_or(Ok(()), |capability| self.require(capability))?;
        Ok(match ty.scalar {
            Scalar::Void => self.declare(Op::TypeVoid, None, &[]),
            Scalar::Bool => self.declare(Op::TypeBool, None, &[]),
            Scalar::I128 => bail!("SPIR-V has no 128-bit integers, such as `long long`"),
            Scalar::F16 | Scalar::F32 | Scalar::F64 => {
                self.declare(Op::TypeFloat, None, &[ty.bits()])
            }
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => {
                self.declare(Op::TypeInt, None, &[ty.bits(), 0])
            }
            Scalar::Ptr(space) => self.pointer_to(space, Type::I8)?,
            Scalar::Opaque(Opaque::Image(kind, access)) => self.image(kind, access)?,
            Scalar::Opaque(Opaque::Pipe(access)) => {
                self.declare(Op::TypePipe, None, &[ACCESSES.find(access)? as u32])
            }
            Scalar::Opaque(handle) => self.declare(HANDLES.find(handle)?, None, &[]),
        })
    }

    fn image(&mut self, kind: ImageKind, access: Access) -> Result<Id> {
        match kind {
            ImageKind::D1 | ImageKind::D1Array => self.require(Capability::Sampled1D)?,
            ImageKind::D1Buffer => self.require(Capability::SampledBuffer)?,
            _ => {}
        }
        if access == Access::ReadWrite {
            self.require(Capability::ImageReadWrite)?;
        }
        let (dim, [depth, arrayed, multisampled]) = IMAGES.find(kind)?;
        let operands = [
            self.ty(Type::VOID)?,
            dim as u32,
            depth,
            arrayed,
            multisampled,
            0,
            0,
            ACCESSES.find(access)? as u32,
        ];
        Ok(self.declare(Op::TypeImage, None, &operands))
    }

    pub fn pointer(&mut self, space: AddressSpace, pointee: Id) -> Result<Id> {
        if space == AddressSpace::Generic {
            self.require(Capability::GenericPointer)?;
        }
        Ok(self.declare(Op::TypePointer, None, &[SPACES.find(space)? as u32, pointee]))
    }

    pub fn pointer_to(&mut self, space: AddressSpace, pointee: Type) -> Result<Id> {
        // A pointer to halves needs less than a half does.
        let pointee = if pointee == Type::F16 {
            self.require(Capability::Float16Buffer)?;
            self.declare(Op::TypeFloat, None, &[16])
        } else {
            self.ty(pointee)?
        };
        self.pointer(space, pointee)
    }

    pub fn array(&mut self, element: Type, length: u64) -> Result<Id> {
        let operands = [self.ty(element)?, self.number(self.layout.size_type(), length.max(1))?];
        Ok(self.declare(Op::TypeArray, None, &operands))
    }

    /// An array with the size of `extent`, and with its alignment as far as a type can have it.
    pub fn storage(&mut self, extent: Extent) -> Result<Id> {
        let unit = unit_of(extent, 64);
        self.array(unit, extent.size / self.layout.size_of(unit))
    }

    /// `ndrange_t`.
    pub fn range(&mut self) -> Result<Id> {
        let sizes = self.array(self.layout.size_type(), 3)?;
        let members = [self.ty(Type::I32)?, sizes, sizes, sizes];
        Ok(self.declare(Op::TypeStruct, None, &members))
    }

    pub fn parameter(&mut self, param: &Param) -> Result<Id> {
        let Some(extent) = param.aggregate else { return self.ty(param.ty) };
        let bytes = self.storage(extent)?;
        let aggregate = self.declare(Op::TypeStruct, None, &[bytes]);
        self.pointer(AddressSpace::Private, aggregate)
    }

    /// A number or `bool` with these bits in every lane.
    pub fn number(&mut self, ty: Type, bits: u64) -> Result<Id> {
        if ty.is_vector() {
            return self.lanes(ty, &vec![bits; ty.lanes.into()]);
        }
        let id = Some(self.ty(ty)?);
        Ok(match ty.scalar {
            Scalar::Bool => {
                self.declare(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, id, &[])
            }
            _ => self.declare(Op::Constant, id, &literal(ty, bits)),
        })
    }

    pub fn lanes(&mut self, ty: Type, lanes: &[u64]) -> Result<Id> {
        let parts = lanes
            .iter()
            .map(|&bits| self.number(ty.element(), bits))
            .collect::<Result<Vec<_>>>()?;
        let ty = self.ty(ty)?;
        Ok(self.declare(Op::ConstantComposite, Some(ty), &parts))
    }

    pub fn uint(&mut self, value: u32) -> Result<Id> {
        self.number(Type::I32, value.into())
    }
}

/// The words of a number.
pub fn literal(ty: Type, bits: u64) -> Vec<u32> {
    let bits = ty.truncate(bits);
    [bits as u32, (bits >> 32) as u32][..if ty.bits() > 32 { 2 } else { 1 }].into()
}
