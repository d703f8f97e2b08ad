//! Variables outside functions.

use oxcl_ir::{AddressSpace, EntityRef, GlobalId, Initializer, Module, Relocation, Symbol, Type};

use crate::Error;
use crate::text::{List, Quoted, Unit, Val};

pub fn address(module: &Module, id: GlobalId, unit: &Unit) -> Val {
    Val::global(unit.ty(Type::ptr(module.globals[id].space)), id.index() as u32)
}

/// Writes the definition, and gives the symbols that it names.
pub fn define(
    module: &Module,
    id: GlobalId,
    unit: &Unit,
    out: &mut String,
) -> Result<Vec<Symbol>, Error> {
    let global = &module.globals[id];
    let undefined = || Error::Unsupported(format!("the undefined variable '{}'", global.name));
    let initializer = global.initializer.as_ref().ok_or_else(undefined)?;
    let size = global.extent.size;
    let contents = match global.space {
        AddressSpace::Local => format!("global [{size} x i8] undef"),
        space => {
            let fields = fields(module, unit, initializer, size)?;
            let kind = if space == AddressSpace::Constant { "constant" } else { "global" };
            let (types, values) = (
                fields.iter().map(|field| &field.0),
                fields.iter().map(|(ty, it)| format!("{ty} {it}")),
            );
            format!("{kind} <{{{}}}> <{{{}}}>", List(types), List(values))
        }
    };
    let (name, space) =
        (address(module, id, unit).bare(), unit.backend.address_space(global.space));
    *out += &format!(
        "{name} = internal addrspace({space}) {contents}, align {}\n",
        global.extent.align
    );
    Ok(initializer.pointers.iter().map(|pointer| pointer.target).collect())
}

/// The type and value of each run of bytes and each pointer.
fn fields(
    module: &Module,
    unit: &Unit,
    initializer: &Initializer,
    size: u64,
) -> Result<Vec<(String, String)>, Error> {
    let bytes = |start: u64, end: u64| {
        let given = initializer.bytes.len() as u64;
        let data =
            &initializer.bytes[start.min(given) as usize..end.max(start).min(given) as usize];
        let zeros = end.saturating_sub(start) - data.len() as u64;
        let data = (!data.is_empty())
            .then(|| (format!("[{} x i8]", data.len()), format!("c{}", Quoted(data))));
        data.into_iter()
            .chain((zeros > 0).then(|| (format!("[{zeros} x i8]"), "zeroinitializer".into())))
    };
    let mut pointers = initializer.pointers.clone();
    pointers.sort_by_key(|pointer| pointer.offset);
    let (mut fields, mut at) = (Vec::new(), 0);
    for relocation in pointers {
        fields.extend(bytes(at, relocation.offset));
        fields.push(pointer(module, unit, relocation)?);
        at = relocation.offset + module.layout.size_of(Type::ptr(relocation.space));
    }
    fields.extend(bytes(at, size.max(1)));
    Ok(fields)
}

fn pointer(
    module: &Module,
    unit: &Unit,
    relocation: Relocation,
) -> Result<(String, String), Error> {
    let Symbol::Global(target) = relocation.target else {
        return Err(Error::Unsupported("the address of a function".into()));
    };
    let (base, ty) = (address(module, target, unit), unit.ty(Type::ptr(relocation.space)));
    let moved = format!("getelementptr (i8, {base}, i64 {})", relocation.addend);
    Ok((
        ty.to_string(),
        if base.ty == ty { moved } else { format!("addrspacecast ({} {moved} to {ty})", base.ty) },
    ))
}
