//! Gives a function that stays a call the ids, sizes and local variables that it uses, as further parameters.
//!
//! ```text
//! fn @f(x) { id = global_id(0) ... }          fn @f(x, id) { ... }
//! call @f(a)                            =>    id = global_id(0); call @f(a, id)
//! ```

use oxcl_analysis::calls::{CallGraph, is_local_variable};
use oxcl_ir::*;

/// Needs a whole program without builtins, in which only kernels are called from outside.
pub fn pass_context(module: &mut Module) {
    // Each is a query, or the constant address of a variable.
    let mut added = SecondaryMap::<FunctionId, Vec<(Op, Type)>>::new();
    for id in CallGraph::new(module).callees_first().unwrap_or_default() {
        let function = &mut module.functions[id];
        if !function.is_defined() {
            continue;
        }
        function.rewrite(|builder, inst| {
            let Op::Call(callee) = builder.function[inst].op else { return Rewrite::Keep };
            for (op, ty) in added[callee].clone() {
                let argument = match op {
                    Op::Const(variable) => builder.function.constant(ty, variable),
                    query => builder.inst(query, ty, &[]),
                };
                builder.function[inst].args.push(argument);
            }
            Rewrite::Keep
        });
        if function.kernel.is_none() {
            added[id] = take_as_params(function);
        }
    }
}

fn take_as_params(function: &mut Function) -> Vec<(Op, Type)> {
    let is_context = |&value: &Value| {
        matches!(function[value].op, Op::Query(_)) && function[value].op.is_pure()
            || is_local_variable(function, value)
    };
    let used: Vec<Value> = function.uses().filter(is_context).collect();
    let (mut added, first) = (Vec::new(), function.params.len());
    let mut params = SecondaryMap::<Value, Option<Value>>::new();
    for value in used {
        let wanted = (function[value].op.clone(), function.ty(value));
        let index = added.iter().position(|other| *other == wanted).unwrap_or_else(|| {
            crate::Transformation::ContextPassing.fired();
            function.params.push(Param::new(wanted.1));
            function.add_param(function.entry(), wanted.1);
            added.push(wanted);
            added.len() - 1
        });
        params[value] = Some(function.arguments()[first + index]);
    }
    function.map_uses(|value| params[value].unwrap_or(value));
    crate::dead::remove_dead(function);
    added
}
