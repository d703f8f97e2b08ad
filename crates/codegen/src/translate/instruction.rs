//! The shared lowering of one instruction.

use oxcl_ir::{BinaryOp, Native, NativeCode, Node, Op};

use super::{arithmetic, memory};
use crate::Error;
use crate::mnemonics::llvm_name;
use crate::text::{Body, List, Quoted, Ty, Val};

pub fn lower(body: &mut Body, node: &Node, args: &[Val]) -> Result<Val, Error> {
    let (ty, flags) = (body.ty(node.ty), body.unit.backend.flags(node));
    Ok(match (&node.op, args) {
        (&Op::Binary(op), &[a, b]) => arithmetic::binary(body, op, flags, a, b),
        (&Op::Compare(predicate), &[a, b]) => body.compare(arithmetic::comparison(predicate), a, b),
        (Op::Select, &[condition, a, b]) => body.select(condition, a, b),
        (&Op::Cast(cast), &[value]) => arithmetic::cast(body, cast, value, ty),
        (&Op::Intrinsic(intrinsic), _) => {
            arithmetic::intrinsic(body, intrinsic, node.ty, flags, args)
        }
        (Op::PtrAdd, &[pointer, bytes]) => {
            let address = body.index(pointer, bytes, 1);
            if address.ty == ty { address } else { body.splat(address, ty.lanes) }
        }

        (Op::Splat, &[scalar]) => body.splat(scalar, ty.lanes),
        (Op::Build, _) => body.build(args),
        (Op::Extract, &[vector, lane]) => body.extract(vector, lane),
        (Op::Insert, &[vector, scalar, lane]) => body.insert(vector, scalar, lane),
        (Op::Shuffle(lanes), &[a, b]) => body.shuffle(a, b, lanes.iter().copied()),
        (Op::Reduce(_), &[scalar]) if !scalar.ty.is_vector() => scalar,
        (&Op::Reduce(op), &[vector]) => reduce(body, op, vector),
        (Op::MaskToBits, &[mask]) => {
            let bits = body.cast("bitcast", mask, Ty::int(mask.ty.lanes.into()));
            body.resize(bits, 64, false)
        }

        (&Op::Load { align }, &[pointer]) => memory::load(body, ty, pointer, align, flags),
        (&Op::Store { align }, &[pointer, value]) => {
            memory::store(body, pointer, value, align, flags)
        }
        (&Op::MaskedLoad { align }, &[pointer, mask]) => {
            memory::masked_load(body, ty, pointer, mask, align)
        }
        (&Op::MaskedStore { align }, &[pointer, value, mask]) => {
            memory::masked_store(body, pointer, value, mask, align)
        }
        (&Op::Gather { scale }, &[base, indices, mask]) => {
            let pointers = body.index(base, indices, scale);
            memory::gather(body, ty, pointers, mask)
        }
        (&Op::Scatter { scale }, &[base, indices, value, mask]) => {
            let pointers = body.index(base, indices, scale);
            memory::scatter(body, pointers, value, mask)
        }
        (&Op::MemCopy { align }, &[target, source, bytes]) => {
            memory::copy(body, [target, source, bytes], align, flags)
        }
        (&Op::MemSet { align }, &[target, byte, bytes]) => {
            memory::set(body, [target, byte, bytes], align, flags)
        }
        (&Op::Atomic(op, ordering, scope), _) => {
            memory::atomic(body, node, (op, ordering, scope), args)
        }
        (&Op::Fence(ordering, scope, _), _) => memory::fence(body, ordering, scope),

        (Op::Builtin(signature), _) => {
            return Err(Error::Unsupported(format!("the builtin '{}'", signature.name)));
        }
        (op, _) => return Err(Error::Unsupported(format!("the operation {op:?}"))),
    })
}

fn reduce(body: &mut Body, op: BinaryOp, vector: Val) -> Val {
    // One move and one comparison, which LLVM finds by itself only with its full set of passes.
    if vector.ty.bits() == 1 && vector.ty.lanes <= 64 && matches!(op, BinaryOp::And | BinaryOp::Or)
    {
        let bits = body.cast("bitcast", vector, Ty::int(vector.ty.lanes.into()));
        return match op {
            BinaryOp::And => body.compare_imm("icmp eq", bits, u64::MAX),
            _ => body.compare_imm("icmp ne", bits, 0),
        };
    }
    body.call(&format!("llvm.vector.reduce.{op}"), vector.ty.element(), &[vector])
}

/// Gives the outputs, or one `void` value if there are none.
pub fn native(body: &mut Body, native: &Native, args: &[Val]) -> Vec<Val> {
    let outputs: Vec<_> = native.outputs.iter().map(|&ty| body.ty(ty)).collect();
    let single = outputs.first().copied().unwrap_or(Ty::VOID);
    let callee = match &native.code {
        NativeCode::Assembly { template, constraints } => {
            let effects = if native.is_pure { "" } else { "sideeffect " };
            format!("asm {effects}{}, {}", Quoted(template), Quoted(constraints))
        }
        NativeCode::Symbol(name) if outputs.len() > 1 => {
            body.external(&llvm_name(name), &format!("{{{}}}", List(&outputs)), args)
        }
        NativeCode::Symbol(name) => body.external(&llvm_name(name), &single, args),
    };
    let purity = if native.is_pure { "nounwind willreturn memory(none)" } else { "nounwind" };
    let attributes = format!("{purity}{}", if native.is_convergent { " convergent" } else { "" });
    if outputs.len() > 1 {
        return body.call_for_struct(callee, &outputs, args, &attributes);
    }
    vec![body.inst(single, format_args!("call {single} {callee}({}) {attributes}", List(args)))]
}
