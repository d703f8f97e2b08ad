//! LLVM's SPIR-V back end leaves the builtins that it does not know as imported functions.

use oxcl_ir::{FunctionId, Value};

use super::body::Body;
use super::builtins::Argument;
use crate::mapping::Class;
use crate::{Id, Result};

/// Splits off an identifier, which follows its length.
fn identifier(mangled: &str) -> Option<(&str, &str)> {
    let rest = mangled.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.split_at_checked(mangled[..mangled.len() - rest.len()].parse().ok()?)
}

/// What the first parameter is or points to, from the Itanium mangling of the parameters.
fn first_class(mut params: &str) -> Option<Class> {
    loop {
        params = match params.split_at_checked(1)? {
            ("P" | "K" | "V", rest) => rest,
            ("U", rest) => identifier(rest)?.1,
            ("D", rest) => rest.strip_prefix('v')?.split_once('_')?.1,
            ("a" | "c" | "s" | "i" | "l", _) => return Some(Class::Signed),
            ("h" | "t" | "j" | "m", _) => return Some(Class::Unsigned),
            _ => return None,
        };
    }
}

impl Body<'_, '_> {
    /// Calls the builtin that `callee` stands for, if there is one.
    pub fn call_imported_builtin(
        &mut self,
        callee: FunctionId,
        args: &[Id],
    ) -> Result<Option<Value>> {
        if !self.reader.imports.contains(&callee) {
            return Ok(None);
        }
        let function = &self.reader.module.functions[callee];
        let (name, class) = match function.name.strip_prefix("_Z").and_then(identifier) {
            Some((name, params)) => (name, first_class(params)),
            // Clang lowers the casts from generic pointers to calls of these.
            None if function.name.starts_with("__to_") => (&function.name[2..], None),
            None => return Ok(None),
        };
        let (Some(builtin), result) = (oxcl_ops::lookup(name), function.result) else {
            return Ok(None);
        };
        let argument = |&id: &Id| Ok((self.value(id)?, self.pointed_number(id)));
        let args: Vec<Argument> = args.iter().map(argument).collect::<Result<_>>()?;
        Ok(self.try_call(builtin.name(), class.as_slice(), &args, Some(result)))
    }
}
