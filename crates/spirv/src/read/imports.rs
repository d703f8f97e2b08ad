//! LLVM's SPIR-V back end leaves the builtins that it does not know as imported functions, and
//! DPC++ does the same with some of LLVM's intrinsics.

use oxcl_ir::{FunctionId, Intrinsic, Value};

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

/// `name` is like `llvm.usub.sat.i32`.
fn llvm_intrinsic(name: &str) -> Option<Intrinsic> {
    Some(match name.strip_prefix("llvm.")?.rsplit_once('.')?.0 {
        "sadd.sat" => Intrinsic::SAddSat,
        "uadd.sat" => Intrinsic::UAddSat,
        "ssub.sat" => Intrinsic::SSubSat,
        "usub.sat" => Intrinsic::USubSat,
        "bswap" => Intrinsic::ByteSwap,
        "bitreverse" => Intrinsic::BitReverse,
        "ctpop" => Intrinsic::Popcount,
        "fshl" => Intrinsic::FunnelLeft,
        _ => return None,
    })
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
        if let Some(intrinsic) =
            llvm_intrinsic(&function.name).filter(|it| it.arity() == args.len())
        {
            let args: Vec<_> = args.iter().map(|&id| self.value(id)).collect::<Result<_>>()?;
            return Ok(Some(self.b.intrinsic(intrinsic, &args)));
        }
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
