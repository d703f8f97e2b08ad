//! Constants, and their bytes in initializers.

use std::rc::Rc;

use oxcl_ir::{
    self as ir, AddressSpace, Global, GlobalId, Initializer, Linkage, Opaque, Relocation, Symbol,
};
use spirv::Op;

use super::{Inst, Item, Reader, SpecConstant};
use crate::mapping::sampler;
use crate::{Id, Result};

/// What a step through a constant costs from the budget.
const STEP_COST: u64 = 16;

#[derive(Clone)]
pub enum Constant {
    /// A scalar number, a sampler, or a pointer that was made from a number.
    Bits(u64),
    Null,
    Undef,
    /// Each part has the type that the whole gives it.
    Composite(Rc<[Constant]>),
    /// A variable's address plus an offset, as a pointer or an integer.
    Address(GlobalId, i64),
}

impl Constant {
    /// A part that the constant's type has.
    pub fn part(&self, index: usize) -> Self {
        match self {
            Self::Composite(parts) => parts[index].clone(),
            other => other.clone(),
        }
    }

    pub fn bits(&self) -> Option<u64> {
        match *self {
            Self::Bits(bits) => Some(bits),
            Self::Null | Self::Undef => Some(0),
            Self::Composite(_) | Self::Address(..) => None,
        }
    }
}

/// Frees nested parts in a loop, since the nesting can be as deep as the module is long.
impl Drop for Constant {
    fn drop(&mut self) {
        let mut pending = Vec::new();
        let dismantle = |constant: &mut Self, pending: &mut Vec<Self>| {
            if let Self::Composite(parts) = constant
                && let Some(parts) = Rc::get_mut(parts)
            {
                pending.extend(parts.iter_mut().map(|part| std::mem::replace(part, Self::Null)));
            }
        };
        dismantle(self, &mut pending);
        while let Some(mut part) = pending.pop() {
            dismantle(&mut part, &mut pending);
        }
    }
}

impl Reader<'_> {
    pub(super) fn constant_declaration(&mut self, inst: &mut Inst) -> Result {
        let [ty, id] = inst.words()?;
        let constant = match inst.op {
            Op::Undef => Constant::Undef,
            Op::ConstantNull => Constant::Null,
            Op::ConstantTrue | Op::ConstantFalse | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                ensure!(self.value_type(ty)? == ir::Type::BOOL, "its type is not bool");
                let default = matches!(inst.op, Op::ConstantTrue | Op::SpecConstantTrue);
                Constant::Bits(
                    self.specialized(id, 1).map_or(default, |bits| bits as u8 != 0).into(),
                )
            }
            Op::Constant | Op::SpecConstant => {
                let ty = self.value_type(ty)?;
                ensure!(
                    (ty.is_int() || ty.is_float()) && !ty.is_vector(),
                    "its type is not a scalar number"
                );
                let default = inst.number(ty.bits())?;
                Constant::Bits(
                    ty.truncate(self.specialized(id, ty.bits() as usize / 8).unwrap_or(default)),
                )
            }
            Op::ConstantSampler => {
                ensure!(
                    self.value_type(ty)? == ir::Type::opaque(Opaque::Sampler),
                    "its type is not a sampler"
                );
                let Some(bits) = sampler::bits(inst.words()?) else {
                    bail!("the addressing mode is unknown")
                };
                Constant::Bits(bits.into())
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let parts = inst.remaining();
                ensure!(
                    parts.len() as u64 == self.part_count(ty)?,
                    "its type does not have {} parts",
                    parts.len()
                );
                let typed = |(&part, index)| self.constant_of(part, self.part(ty, index)?.0);
                Constant::Composite(parts.iter().zip(0..).map(typed).collect::<Result<_>>()?)
            }
            Op::SpecConstantOp => self.fold(ty, inst)?,
            _ => unsupported!("the instruction is not supported"),
        };
        self.ty(ty)?;
        self.define(id, Item::Constant(ty, constant))
    }

    /// Notes a constant that the host may set, and gives the bits if it has.
    fn specialized(&mut self, constant: Id, size: usize) -> Option<u64> {
        let id = self.decorations(constant).spec_id?;
        self.spec_constants.push(SpecConstant { id, size });
        self.options.constants.iter().rfind(|set| set.0 == id).map(|set| set.1)
    }

    /// A constant and its type.
    pub(super) fn constant(&self, id: Id) -> Result<(Id, &Constant)> {
        match self.item(id)? {
            Some(Item::Constant(ty, constant)) => Ok((*ty, constant)),
            Some(_) => bail!("%{id} is not a value"),
            None => bail!("%{id} is not defined here"),
        }
    }

    /// A constant that must have the type `ty`.
    pub(super) fn constant_of(&self, id: Id, ty: Id) -> Result<Constant> {
        let (own, constant) = self.constant(id)?;
        ensure!(self.is_alike(own, ty), "%{id} does not have the type %{ty}");
        Ok(constant.clone())
    }

    /// The bits of a scalar constant.
    pub(super) fn integer(&self, id: Id) -> Result<u64> {
        let (ty, constant) = self.constant(id)?;
        match constant.bits() {
            Some(bits) if self.value_type(ty).is_ok_and(|ty| ty.bits() > 0 && !ty.is_vector()) => {
                Ok(bits)
            }
            _ => bail!("%{id} is not a scalar constant"),
        }
    }

    pub(super) fn initializer(&self, ty: Id, constant: &Constant) -> Result<Initializer> {
        let mut initializer = Initializer::default();
        let mut pending = vec![(ty, constant, 0)];
        while let Some((ty, constant, offset)) = pending.pop() {
            match *constant {
                Constant::Null | Constant::Undef | Constant::Bits(0) => {}
                Constant::Bits(bits) => {
                    let size = self.extent(ty)?.size as usize;
                    let (start, bytes) = (offset as usize, &mut initializer.bytes);
                    self.spend((start + size).saturating_sub(bytes.len()) as u64)?;
                    bytes.resize(bytes.len().max(start + size), 0);
                    bytes[start..start + size].copy_from_slice(&bits.to_le_bytes()[..size]);
                }
                Constant::Address(global, addend) => {
                    let space =
                        self.value_type(ty)?.space().unwrap_or(self.module.globals[global].space);
                    let fits =
                        self.extent(ty)?.size == self.module.layout.size_of(ir::Type::ptr(space));
                    ensure!(fits, "an address does not fit type %{ty}");
                    initializer.pointers.push(Relocation {
                        offset,
                        target: Symbol::Global(global),
                        addend,
                        space,
                    });
                }
                Constant::Composite(ref parts) => {
                    self.spend(STEP_COST * parts.len() as u64)?;
                    for (index, part) in parts.iter().enumerate().rev() {
                        let (ty, within) = self.part(ty, index as u64)?;
                        pending.push((ty, part, offset + within));
                    }
                }
            }
        }
        Ok(initializer)
    }

    /// A variable in constant memory that holds the aggregate constant `id`.
    pub(super) fn pooled(&mut self, id: Id) -> Result<GlobalId> {
        if let Some(&global) = self.pooled.get(&id) {
            return Ok(global);
        }
        let (ty, constant) = self.constant(id)?;
        let global = self.module.globals.push(Global {
            name: "constant".into(),
            linkage: Linkage::Internal,
            space: AddressSpace::Constant,
            extent: self.extent(ty)?,
            initializer: Some(self.initializer(ty, constant)?),
        });
        self.pooled.insert(id, global);
        Ok(global)
    }
}
