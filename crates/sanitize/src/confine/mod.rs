//! Confinement: rewrites a kernel so that, whatever it does, it touches no memory but its own.
//!
//! The result is an ordinary kernel for any device, with more parameters: the size in bytes of what each pointer
//! parameter points to, and then a `global uint *` to which it writes one more than the index of a [`Violation`].
//!
//! The optimiser must not be able to reason a check away, so the result has no undefined behaviour left to reason from:
//!
//! 1. [`admit`] refuses what cannot be checked. All else may then be expanded, inlined and optimised freely, since
//!    the steps below take nothing in the function on trust.
//! 2. [`define`] drops every claim, and gives every unspecified result a value.
//! 3. [`barriers`] refuses a barrier that only part of a group might reach.
//! 4. [`accesses`] makes each access anew, from the start of an object and an offset that it has checked.
//!
//! Only images and `printf` stay builtins. Their code keeps inside the image and the buffer for any operands.

mod accesses;
mod barriers;
mod define;

use oxcl_ir::*;

use crate::origin::Origins;

/// What a kernel has that cannot be confined, to follow "it has".
pub type Refusal = (&'static str, Location);

/// An access that a confined kernel leaves out.
#[derive(Clone, Debug)]
pub struct Violation {
    pub writes: bool,
    /// The object that its pointer came from, if there is only one.
    pub object: Option<String>,
    pub location: Location,
}

/// The builtins that must not be expanded before [`confine`].
pub fn is_trusted(builtin: &Signature) -> bool {
    let first = builtin.params.first().and_then(|&param| Type::carrying(param).next());
    &*builtin.name == "printf" || first.is_some_and(is_image)
}

fn is_image(ty: Type) -> bool {
    matches!(ty.scalar, Scalar::Opaque(Opaque::Image(..)))
}

/// Checks a function as the user gave it. A program binary may hold any operation of the IR.
pub fn admit(function: &Function) -> Result<(), Refusal> {
    for node in function.insts().map(|inst| &function[inst]) {
        let what = match &node.op {
            Op::Native(_) => "inline assembly",
            Op::Query(Query::Globals) => {
                "a program-scope variable, or a constant that holds an address"
            }
            Op::Query(Query::PrintfBuffer | Query::DeviceQueue)
            | Op::Permute
            | Op::Prefetch
            | Op::Yield => "an internal operation",
            Op::Builtin(builtin) if builtin.name.starts_with("__oxcl") => "an internal operation",
            _ => continue,
        };
        return Err((what, node.location));
    }
    Ok(())
}

/// The kernel was [admitted](admit), and then had its calls inlined, its builtins expanded unless they are
/// [trusted](is_trusted), and its copies turned into loops.
pub fn confine(module: &mut Module, kernel: FunctionId) -> Result<Vec<Violation>, Refusal> {
    let (function, globals) = (&mut module.functions[kernel], &module.globals);
    if module.layout != DataLayout::default() {
        return Err(("pointers of less than 64 bits", function.location));
    }
    cfg::prune(function);
    for node in function.insts().map(|inst| &function[inst]) {
        if let Some(what) = uncheckable(function, node, globals) {
            return Err((what, node.location));
        }
    }
    define::define(function);
    let origins = Origins::trace(function, globals, &[]);
    barriers::check(function, &origins)?;
    let violations = accesses::guard(function, &origins, globals, module.layout)?;
    define::clear_slots(function);
    Ok(violations)
}

fn uncheckable(
    function: &Function,
    node: &Node,
    globals: &PrimaryMap<GlobalId, Global>,
) -> Option<&'static str> {
    let of_type = |wanted: fn(Type) -> bool| {
        node.args.iter().copied().filter(move |&arg| wanted(function.ty(arg)))
    };
    let mut pointers = of_type(|ty| ty.space().is_some());
    let is_literal = |mut pointer: Value| {
        while function[pointer].op == Op::Cast(Cast::Space) {
            pointer = function[pointer].args[0];
        }
        let Some(&Const::Global(id)) = function.as_const(pointer) else { return false };
        globals[id].space == AddressSpace::Constant && globals[id].initializer.is_some()
    };
    match &node.op {
        Op::Builtin(_) if !pointers.all(is_literal) => {
            Some("a `printf` of a pointer that is no literal string")
        }
        Op::Builtin(_) if !of_type(is_image).all(|image| function.arguments().contains(&image)) => {
            Some("an image that is not simply one of its parameters")
        }
        Op::Call(_) | Op::CallIndirect => Some("too many instructions once its calls are inlined"),
        Op::Native(_) if pointers.next().is_some() => {
            Some("a builtin that this target gives an address")
        }
        Op::MaskedLoad { .. } | Op::MaskedStore { .. } | Op::Gather { .. } | Op::Scatter { .. } => {
            Some("an internal operation")
        }
        Op::MemCopy { .. } | Op::MemSet { .. } => Some("a copy that was not expanded"),
        _ => None,
    }
}
