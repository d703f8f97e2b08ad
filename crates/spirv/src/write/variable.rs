//! Variables outside functions.

use oxcl_ir::{
    AddressSpace, Extent, Global, GlobalId, Initializer, Relocation, Symbol, Type, link,
};
use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Decoration, Op, StorageClass};

use super::Writer;
use super::output::{MAX_OPERANDS, Output};
use super::types::unit_of;
use crate::mapping::SPACES;
use crate::{Error, Id, Result, little_endian};

/// The most elements in one `OpConstantComposite`, beside its type and its id.
const MAX_ELEMENTS: usize = MAX_OPERANDS - 2;

/// A type and a constant of it.
type Piece = (Id, Id);

impl Writer<'_> {
    /// Writes each variable after those that it points to.
    pub(super) fn variables(&mut self, needed: &FxHashSet<Symbol>) -> Result {
        let module = self.module;
        let mut pending: Vec<GlobalId> = module
            .globals
            .keys()
            .rev()
            .filter(|&id| needed.contains(&Symbol::Global(id)))
            .collect();
        let mut waiting = FxHashSet::default();
        while let Some(&id) = pending.last() {
            let global = &module.globals[id];
            let depth = pending.len();
            for target in link::references(module, Symbol::Global(id)) {
                let Symbol::Global(other) = target else {
                    bail!("`{}` holds a function pointer, and SPIR-V has none", global.name)
                };
                pending.extend((!self.symbols.contains_key(&target)).then_some(other));
            }
            if pending.len() > depth {
                ensure!(
                    waiting.insert(id),
                    "the initializer of `{}` leads back to it, which SPIR-V cannot express",
                    global.name
                );
                continue;
            }
            pending.pop();
            if !self.symbols.contains_key(&Symbol::Global(id)) {
                let variable = self
                    .variable(global)
                    .map_err(|error| Error::new(format!("in `{}`: {error}", global.name)))?;
                self.symbols.insert(Symbol::Global(id), variable);
            }
        }
        Ok(())
    }

    fn variable(&mut self, global: &Global) -> Result<Id> {
        let (ty, value) = match &global.initializer {
            Some(initializer) if global.space != AddressSpace::Local => {
                let (ty, value) = self.initializer(global.extent, initializer)?;
                (ty, Some(value))
            }
            _ => (self.out.storage(global.extent)?, None),
        };
        let id = self.out.variable(global.space, ty, value, global.extent.align)?;
        self.out.name(id, &global.name);
        self.out.link(id, &global.name, global.linkage, global.initializer.is_some())?;
        Ok(id)
    }

    /// An array, or a packed struct of arrays and pointers.
    fn initializer(&mut self, extent: Extent, initializer: &Initializer) -> Result<Piece> {
        let mut pointers = initializer.pointers.clone();
        pointers.sort_by_key(|pointer| pointer.offset);
        let mut pieces = Vec::new();
        let mut start = 0;
        for pointer in pointers.iter().map(Some).chain([None]) {
            let end = pointer.map_or(extent.size.max(1), |pointer| pointer.offset);
            ensure!(start <= end, "pointers overlap");
            let bytes = initializer.bytes.get(start as usize..).unwrap_or_default();
            self.out.bytes(&mut pieces, bytes, Extent { size: end - start, ..extent })?;
            if let Some(pointer) = pointer {
                pieces.push(self.address(pointer)?);
                start = end + self.out.layout.size_of(Type::ptr(pointer.space));
            }
        }
        if let [only] = pieces[..] {
            return Ok(only);
        }
        let (types, values): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
        let ty = self.out.fresh(Op::TypeStruct, None, &types);
        self.out.decorate(ty, Decoration::CPacked, &[]);
        let op =
            if pointers.is_empty() { Op::ConstantComposite } else { Op::SpecConstantComposite };
        Ok((ty, self.out.fresh(op, Some(ty), &values)))
    }

    fn address(&mut self, pointer: &Relocation) -> Result<Piece> {
        let Symbol::Global(target) = pointer.target else {
            bail!("SPIR-V has no function pointers")
        };
        let (out, space) = (&mut self.out, self.module.globals[target].space);
        let mut ty = out.ty(Type::ptr(space))?;
        let mut value = out.declare(
            Op::SpecConstantOp,
            Some(ty),
            &[Op::Bitcast as u32, self.symbols[&pointer.target]],
        );
        if pointer.addend != 0 {
            let addend = out.number(out.layout.pointer_int(space), pointer.addend as u64)?;
            value = out.declare(
                Op::SpecConstantOp,
                Some(ty),
                &[Op::PtrAccessChain as u32, value, addend],
            );
        }
        if pointer.space != space {
            ensure!(
                pointer.space == AddressSpace::Generic,
                "a {space} address cannot be a {} pointer",
                pointer.space
            );
            ty = out.ty(Type::ptr(pointer.space))?;
            value =
                out.declare(Op::SpecConstantOp, Some(ty), &[Op::PtrCastToGeneric as u32, value]);
        }
        Ok((ty, value))
    }
}

impl Output {
    /// Adds arrays that fill `extent` with the start of `bytes`, and then with zeros.
    fn bytes(&mut self, pieces: &mut Vec<Piece>, bytes: &[u8], extent: Extent) -> Result {
        let unit = unit_of(extent, 4);
        let width = self.layout.size_of(unit) as usize;
        let (mut left, mut bytes) =
            (extent.size / width as u64, &bytes[..bytes.len().min(extent.size as usize)]);
        while left > 0 {
            let is_blank = bytes.iter().all(|&byte| byte == 0);
            // A few zeros are spelt out, so that a string stays one array.
            let given = bytes.len().div_ceil(width) as u64;
            let length = if is_blank {
                left
            } else {
                (if left <= 2 * given + 16 { left } else { given }).min(MAX_ELEMENTS as u64)
            };
            let ty = self.array(unit, length)?;
            let value = if is_blank {
                self.declare(Op::ConstantNull, Some(ty), &[])
            } else {
                let mut elements = Vec::new();
                for _ in 0..length {
                    let element = bytes.split_off(..width.min(bytes.len())).unwrap_or_default();
                    elements.push(self.number(unit, little_endian(element))?);
                }
                self.declare(Op::ConstantComposite, Some(ty), &elements)
            };
            pieces.push((ty, value));
            left -= length;
        }
        Ok(())
    }

    fn variable(
        &mut self,
        space: AddressSpace,
        ty: Id,
        value: Option<Id>,
        align: u32,
    ) -> Result<Id> {
        let pointer = self.pointer(space, ty)?;
        let id = self.fresh(
            Op::Variable,
            Some(pointer),
            &[&[SPACES.find(space)? as u32], value.as_slice()].concat(),
        );
        self.decorate(id, Decoration::Alignment, &[align]);
        if space == AddressSpace::Constant {
            self.decorate(id, Decoration::Constant, &[]);
        }
        Ok(id)
    }

    /// A constant variable of zeros. To copy from one is SPIR-V's way to clear memory.
    pub fn zeros(&mut self, extent: Extent) -> Result<Id> {
        let ty = self.array(Type::I8, extent.size)?;
        let value = self.declare(Op::ConstantNull, Some(ty), &[]);
        self.variable(AddressSpace::Constant, ty, Some(value), extent.align)
    }

    /// The variable of a built-in, under the name that consumers know it by.
    pub fn input(&mut self, built_in: BuiltIn, ty: Type) -> Result<Id> {
        let (class, name) = (StorageClass::Input as u32, format!("__spirv_BuiltIn{built_in:?}"));
        let ty = self.ty(ty)?;
        let pointer = self.declare(Op::TypePointer, None, &[class, ty]);
        let mut linked = Ok(());
        let id = self.once((Op::Variable, vec![built_in as u32]), |out| {
            let id = out.fresh(Op::Variable, Some(pointer), &[class]);
            out.decorate(id, Decoration::BuiltIn, &[built_in as u32]);
            out.decorate(id, Decoration::Constant, &[]);
            out.name(id, &name);
            linked = out.link(id, &name, oxcl_ir::Linkage::External, false);
            id
        });
        linked.map(|()| id)
    }
}
