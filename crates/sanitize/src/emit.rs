//! Pieces of IR that both steps build.

use std::sync::Arc;

use oxcl_ir::*;

pub fn call(builder: &mut Builder<'_>, symbol: &str, result: Type, args: &[Value]) -> Value {
    let code = NativeCode::Symbol(symbol.into());
    let native = Native { code, outputs: vec![result], is_pure: false, is_convergent: false };
    builder.inst(Op::Native(Arc::new(native)), result, args)
}

pub fn is_call(node: &Node, symbol: &str) -> bool {
    matches!(&node.op, Op::Native(native) if matches!(&native.code, NativeCode::Symbol(name) if name == symbol))
}

pub fn only_if(builder: &mut Builder<'_>, condition: Value, then: impl FnOnce(&mut Builder<'_>)) {
    let then = |builder: &mut Builder<'_>| {
        then(builder);
        Values::new()
    };
    builder.if_else(condition, then, |_| Values::new());
}
