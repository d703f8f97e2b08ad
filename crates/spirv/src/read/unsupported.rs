//! What the reader lacks fails only the kernels that reach it, since one module may hold hundreds.
//!
//! A declaration that it lacks becomes an item that fails each use. A function that it lacks calls
//! a *marker*: an import whose name gives the cause, and so survives linking and storing.

use oxcl_ir::{self as ir, Builder, Function, FunctionId, Linkage, Terminator};
use spirv::Op;

use super::{Inst, Item, Reader};
use crate::{Error, Id, Kind, Result};

/// No language has a space in its names.
const MARKER: &str = "unsupported SPIR-V: ";

/// The cause, if the function is a marker.
pub fn unsupported_by(function: &Function) -> Option<&str> {
    function.name.strip_prefix(MARKER).filter(|_| !function.is_defined())
}

/// Passes on an error that refuses the whole module.
pub(super) fn survivable(error: Error) -> Result<Error> {
    if error.kind == Kind::Invalid { Err(error) } else { Ok(error) }
}

impl Reader<'_> {
    /// Reads an instruction outside functions. `None` if it declares something that is unsupported.
    pub(super) fn declaring<T>(
        &mut self,
        inst: Inst,
        read: impl FnOnce(&mut Self, &mut Inst) -> Result<T>,
    ) -> Result<Option<T>> {
        let error = match inst.reading(|inst| read(self, inst)) {
            Ok(declared) => return Ok(Some(declared)),
            Err(error) => survivable(error)?,
        };
        let result = match inst.op {
            op if op.is_type() || op == Op::AsmTargetINTEL => inst.rest.first(),
            Op::Variable
            | Op::Function
            | Op::Undef
            | Op::AsmINTEL
            | Op::ConstantFunctionPointerINTEL => inst.rest.get(1),
            op if op.is_constant() => inst.rest.get(1),
            _ => None,
        };
        let Some(&id) = result else { return Err(error) };
        // It may have been declared forward.
        self.items.insert(id, Item::Unsupported(error));
        Ok(None)
    }

    /// Fails if the id stands for something that is unsupported.
    pub(super) fn item(&self, id: Id) -> Result<Option<&Item>> {
        match self.items.get(&id) {
            Some(Item::Unsupported(error)) => Err(error.clone()),
            item => Ok(item),
        }
    }

    /// Replaces a function's body by a call of a marker.
    pub(super) fn give_up(&mut self, id: FunctionId, error: Error) -> Result {
        let name = format!("{MARKER}{}", survivable(error)?);
        let functions = &mut self.module.functions;
        let new_marker = |name: &String| {
            functions.push(Function::new(
                name.clone(),
                Linkage::External,
                Vec::new(),
                ir::Type::VOID,
            ))
        };
        let marker = *self.markers.entry(name).or_insert_with_key(new_marker);
        let mut function = functions[id].declaration();
        let entry = function.define();
        let mut b = Builder::new(&mut function, entry);
        b.inst(ir::Op::Call(marker), ir::Type::VOID, &[]);
        b.terminate(Terminator::Unreachable);
        functions[id] = function;
        Ok(())
    }

    /// A function for a kernel that cannot even be declared.
    pub(super) fn stand_in(&mut self, error: Error) -> Result<FunctionId> {
        let id = self.module.functions.push(Function::new(
            String::new(),
            Linkage::Internal,
            Vec::new(),
            ir::Type::VOID,
        ));
        self.give_up(id, error).map(|()| id)
    }
}
