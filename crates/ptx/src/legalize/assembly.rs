//! The vector operands of inline assembly, each of which goes in one register.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::Unsupported;

fn packed(ty: Type) -> Result<Type, Unsupported> {
    match ty.bits() * u32::from(ty.lanes) {
        _ if !ty.is_vector() && ty.bits() <= 64 => Ok(ty),
        bits @ (16 | 32 | 64) => Ok(Type::int(bits)),
        bits => Err(Unsupported(format!("an operand of {bits} bits in inline assembly"))),
    }
}

pub fn pack_vectors(function: &mut Function) -> Result<(), Unsupported> {
    let mut types = FxHashMap::default();
    for node in function.insts().map(|inst| &function[inst]) {
        let Op::Native(native) = &node.op else { continue };
        for ty in
            node.args.iter().map(|&arg| function.ty(arg)).chain(native.outputs.iter().copied())
        {
            types.extend(Some((ty, packed(ty)?)).filter(|pair| pair.0 != pair.1));
        }
    }
    if types.is_empty() {
        return Ok(());
    }
    let packed = |ty: Type| types.get(&ty).copied().unwrap_or(ty);
    function.rewrite(|builder, inst| {
        let Node { op, args, ty, .. } = builder.function[inst].clone();
        let op = match op {
            Op::Native(native) => {
                let outputs = native.outputs.iter().copied().map(packed).collect();
                Op::Native(Native { outputs, ..Native::clone(&native) }.into())
            }
            Op::Output(_) => op,
            _ => return Rewrite::Keep,
        };
        let args: Values = args
            .iter()
            .map(|&arg| builder.cast(Cast::Bitcast, arg, packed(builder.ty(arg))))
            .collect();
        let result = builder.inst(op, packed(ty), &args);
        Rewrite::Replace(builder.cast(Cast::Bitcast, result, ty))
    });
    Ok(())
}
