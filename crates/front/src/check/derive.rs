//! Making types out of other types, and what OpenCL forbids there.

use oxcl_ir::{Access, AddressSpace, ImageKind, Opaque};
use oxcl_target::Capability;

use super::Checker;
use crate::arith::Arith;
use crate::limits;
use crate::session::Result;
use crate::source::Loc;
use crate::types::{Array, BlockType, Kind, Qualifiers, Signature, Type};

impl<'a> Checker<'_, 'a> {
    /// A pointer to an object, which is private unless its type says otherwise.
    pub fn pointer_to_object(&self, ty: Type<'a>) -> Type<'a> {
        Type::of(Kind::Pointer(self.alloc(ty.in_space(ty.address_space()))))
    }

    /// A pointer as a declarator makes it.
    pub fn pointer_to(&mut self, pointee: Type<'a>, loc: Loc) -> Result<Type<'a>> {
        if let Kind::Function(_) = pointee.kind {
            self.require_enabled(Capability::ClangFunctionPointers, loc, "a function pointer")?;
            return Ok(self.pointer_to_object(pointee));
        }
        self.require_storable(pointee, loc, "a pointer cannot point to {}")?;
        self.require_shallow(pointee, loc)?;
        let space = pointee.space.unwrap_or(self.session.dialect.default_pointee_space());
        Ok(self.pointer_to_object(pointee.in_space(space)))
    }

    /// Typedefs could otherwise stack pointers and arrays without end, and each use walks them all.
    fn require_shallow(&mut self, ty: Type, loc: Loc) -> Result<()> {
        let levels = std::iter::successors(Some(ty), |ty| ty.element().or(ty.pointee()));
        if levels.count() > limits::NESTING as usize {
            return Err(self.session.nested_too_deeply(loc));
        }
        Ok(())
    }

    pub(super) fn require_storable(&mut self, ty: Type, loc: Loc, message: &str) -> Result<()> {
        match ty.is_resource() || matches!(ty.kind, Kind::Block(_) | Kind::Function(_)) {
            true => Err(self.type_error(loc, message, ty)),
            false => Ok(()),
        }
    }

    /// Without `cl_khr_fp16`, a `half` can only be pointed to.
    pub(super) fn require_half_support(&mut self, ty: Type, loc: Loc) -> Result<()> {
        match ty.kind {
            Kind::Number(Arith::Half, _) => {
                self.require_capability(Capability::Fp16, loc, "a value of type 'half'")
            }
            _ => Ok(()),
        }
    }

    pub fn array_of(
        &mut self,
        element: Type<'a>,
        length: Option<u64>,
        loc: Loc,
    ) -> Result<Type<'a>> {
        self.require_storable(element, loc, "an array cannot hold {}")?;
        self.require_shallow(element, loc)?;
        let stride = self.extent(element, loc)?;
        self.require_size(stride.size.max(1).saturating_mul(length.unwrap_or(0)), loc)?;
        Ok(Type::of(Kind::Array(self.alloc(Array::new(element, length, stride)))).within(element))
    }

    pub fn require_size(&mut self, bytes: u64, loc: Loc) -> Result<()> {
        if bytes > limits::OBJECT_BYTES {
            let limit = limits::OBJECT_BYTES;
            return Err(
                self.error(loc, format!("the type is larger than the limit of {limit} bytes"))
            );
        }
        Ok(())
    }

    pub fn vector_of(&mut self, element: Type<'a>, lanes: i128, loc: Loc) -> Result<Type<'a>> {
        let arith = element.as_scalar().filter(|&a| a != Arith::Bool && a.element().is_some());
        let arith =
            arith.ok_or_else(|| self.type_error(loc, "a vector cannot hold {}", element))?;
        let is_width = matches!(lanes, 2 | 3 | 4 | 8 | 16);
        self.require(is_width, loc, "a vector must have 2, 3, 4, 8 or 16 components")?;
        Ok(Type::number(arith, lanes as u8).within(element))
    }

    /// The type that a parameter declared with `ty` has.
    pub fn parameter_type(&mut self, ty: Type<'a>, loc: Loc) -> Result<Type<'a>> {
        match ty.kind {
            Kind::Array(_) => return Ok(self.pointer_to_object(ty.element().unwrap_or(ty))),
            Kind::Function(_) => return self.pointer_to(ty, loc),
            Kind::Void | Kind::Block(_) => {
                return Err(self.type_error(loc, "a parameter cannot have type {}", ty));
            }
            _ => self.require_half_support(ty, loc)?,
        }
        let is_private = ty.address_space() == AddressSpace::Private;
        self.require(is_private, loc, "a parameter cannot be in an address space of its own")?;
        Ok(Type { space: None, ..ty })
    }

    pub fn signature(
        &mut self,
        result: Type<'a>,
        params: &[Type<'a>],
        is_variadic: bool,
        loc: Loc,
    ) -> Result<&'a Signature<'a>> {
        if result.is_resource()
            || matches!(result.kind, Kind::Array(_) | Kind::Function(_) | Kind::Block(_))
        {
            return Err(self.type_error(loc, "a function cannot return {}", result));
        }
        self.require(result.space.is_none(), loc, "a result cannot be in an address space")?;
        self.require_half_support(result, loc)?;
        let (result, params) = (result.unqualified(), self.alloc_slice(params));
        Ok(self.alloc(Signature { result, params, is_variadic }))
    }

    pub fn block_of(&mut self, function: Type<'a>, loc: Loc) -> Result<Type<'a>> {
        self.require_capability(Capability::CDeviceEnqueue, loc, "a block")?;
        let Kind::Function(signature) = function.kind else {
            return Err(self.error(loc, "'^' must be applied to a function type"));
        };
        self.require(!signature.is_variadic, loc, "a block cannot be variadic")?;
        Ok(Type::of(Kind::Block(self.alloc(BlockType { signature, closure: None }))))
    }

    pub fn pipe_of(&mut self, packet: Type<'a>, loc: Loc) -> Result<Type<'a>> {
        self.require_capability(Capability::CPipes, loc, "a pipe")?;
        self.require_storable(packet, loc, "a pipe cannot carry {}")?;
        self.extent(packet, loc)?;
        let pipe = Kind::Pipe(Access::ReadOnly, self.alloc(packet.unqualified()));
        Ok(Type::of(pipe).within(packet))
    }

    pub fn with_access(&mut self, ty: Type<'a>, access: Access, loc: Loc) -> Result<Type<'a>> {
        let kind = match (ty.kind, access) {
            (Kind::Pipe(..), Access::ReadWrite) => {
                return Err(self.error(loc, "a pipe cannot be 'read_write'"));
            }
            (Kind::Pipe(_, packet), _) => Kind::Pipe(access, packet),
            (Kind::Opaque(Opaque::Image(kind, _)), _) => {
                if access == Access::ReadWrite {
                    self.require_capability(
                        Capability::CReadWriteImages,
                        loc,
                        "a read_write image",
                    )?;
                } else if (kind, access) == (ImageKind::D3, Access::WriteOnly) {
                    self.require_capability(Capability::Image3dWrites, loc, "writing a 3D image")?;
                }
                Kind::Opaque(Opaque::Image(kind, access))
            }
            _ => return Err(self.error(loc, format!("only images and pipes can be '{access}'"))),
        };
        Ok(Type { kind, ..ty })
    }

    pub fn qualify(
        &mut self,
        ty: Type<'a>,
        qualifiers: Qualifiers,
        space: Option<AddressSpace>,
        loc: Loc,
    ) -> Result<Type<'a>> {
        let is_consistent = ty.space.zip(space).is_none_or(|(old, new)| old == new);
        self.require(is_consistent, loc, "a type cannot be in two address spaces")?;
        if qualifiers.contains(Qualifiers::RESTRICT) && ty.innermost().pointee().is_none() {
            return Err(self.type_error(loc, "'restrict' needs a pointer, not {}", ty));
        }
        Ok(Type { qualifiers: ty.qualifiers | qualifiers, space: space.or(ty.space), ..ty })
    }
}
