//! Gives OpenCL's builtins their meaning on a target.
//!
//! [`expand`] replaces each `Op::Builtin` by the first of these that applies:
//!
//! 1. instructions that the target's module writes,
//! 2. a call to a body in the target's folder of `library/`,
//! 3. portable instructions, for all that is simple or common,
//! 4. a call to a body in `library/common/`,
//! 5. calls to a simpler overload: scalar for vector, `float` for `half`, `sin` for `native_sin`.
//!
//! Bodies are OpenCL C. Each is compiled for the one signature that was called, once in a process.

mod adapt;
mod call;
mod direct;
mod enqueue;
mod image;
mod library;
mod pipe;
mod printf;
mod target;

use oxcl_ir::{EntityRef, FunctionId, Module, Op, Rewrite, Signature};
use oxcl_target::Target;

use call::{Call, Lowered, Shared};
pub use direct::collective_scratch;
pub use enqueue::outline_enqueued_blocks;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the builtin `{signature}` is not available on {target}")]
    Unavailable { signature: Box<Signature>, target: String },
    #[error("the library's body for `{signature}` does not compile:\n{log}")]
    Library { signature: Box<Signature>, log: String },
}

/// Leaves no `Op::Builtin` in `module`. The bodies that it adds are marked for inlining.
///
/// A call's flags say how exact it must be. Orders, scopes and dimensions that are constants give the best code.
pub fn expand(module: &mut Module, target: &Target) -> Result<(), Error> {
    expand_except(module, target, |_| false)
}

/// Says which builtins a target has instructions of its own for.
pub type Keep = fn(&Signature) -> bool;

/// Like [`expand`], but the calls that `keep` accepts stay, in the module and in the bodies that it gains.
pub fn expand_except(module: &mut Module, target: &Target, keep: Keep) -> Result<(), Error> {
    let own_functions = module.functions.len();
    let mut shared = Shared::new(keep, module);
    for id in (0..own_functions).map(FunctionId::new) {
        let function = &mut module.functions[id];
        if !function.insts().any(|inst| matches!(function[inst].op, Op::Builtin(_))) {
            continue;
        }
        let mut function = std::mem::replace(function, function.declaration());
        function.rewrite(|builder, origin| {
            let node = &builder.function[origin];
            let Op::Builtin(signature) = &node.op else { return Rewrite::Keep };
            if keep(signature) {
                return Rewrite::Keep;
            }
            let (signature, args, flags, is_void) =
                (&*signature.clone(), &node.args.clone(), node.flags, node.ty.is_void());
            let result = lower(&mut Call {
                signature,
                args,
                flags,
                builder,
                target,
                module,
                origin,
                shared: &mut shared,
            });
            if is_void { Rewrite::Remove } else { Rewrite::Replace(result) }
        });
        module.functions[id] = function;
    }
    shared.error.map_or(Ok(()), Err)
}

const LOWERINGS: &[fn(&mut Call) -> Option<Lowered>] = &[
    stay,
    target::lower,
    library::call_target_body,
    image::lower,
    printf::lower,
    pipe::lower,
    enqueue::lower,
    direct::lower,
    library::call_common_body,
    adapt::lower,
];

fn lower(call: &mut Call) -> Lowered {
    LOWERINGS.iter().find_map(|lower| lower(call)).unwrap_or_else(|| {
        call.fail(Error::Unavailable {
            signature: call.signature.clone().into(),
            target: call.target.name.to_string(),
        })
    })
}

/// Writes a call that another lowering makes, if it is one to keep.
fn stay(call: &mut Call) -> Option<Lowered> {
    let Call { signature, args, flags, .. } = *call;
    let ty = call.result_type();
    (call.shared.keep)(signature)
        .then(|| call.flagged(Op::Builtin(signature.clone().into()), ty, args, flags))
}
