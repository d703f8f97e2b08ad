//! What AMD's GPUs have instructions for. `library/amdgcn/` has the arithmetic.

mod image;

use std::sync::Arc;

use oxcl_ir::*;
use oxcl_target::Arch;

use crate::call::{Call, Lowered};

pub(crate) fn lower(call: &mut Call) -> Option<Lowered> {
    let Arch::Amdgcn(target) = call.target.arch else { return None };
    match call.name() {
        // The back end knows this name: ROCm's runtime reads the records, so they are not in our format.
        "printf" => Some(native(call, "printf", Type::I32, call.args, false)),
        "amd_qsad" if target.chip.generation >= 7 && !call.result_type().is_vector() => {
            Some(native(call, "llvm.amdgcn.qsad.pk.u16.u8", Type::I64, call.args, true))
        }
        "to_local" | "to_private" | "to_global" => narrow(call),
        "get_fence" => {
            let is_local = is_in(call, "shared", *call.args.first()?);
            let [local, global] =
                [Fenced::LOCAL, Fenced::GLOBAL].map(|flag| call.int(Type::I32, flag.bits().into()));
            Some(call.select(is_local, local, global))
        }
        _ => image::lower(call, target.chip.generation),
    }
}

fn native(call: &mut Call, name: &str, ty: Type, args: &[Value], is_pure: bool) -> Value {
    let outputs = if ty.is_void() { Vec::new() } else { vec![ty] };
    let native =
        Native { code: NativeCode::Symbol(name.into()), outputs, is_pure, is_convergent: false };
    call.inst(Op::Native(Arc::new(native)), ty, args)
}

/// Whether a generic pointer lies in the window of addresses that leads to that memory.
fn is_in(call: &mut Call, aperture: &str, pointer: Value) -> Value {
    let pointer = call.cast(Cast::Space, pointer, Type::ptr(AddressSpace::Generic));
    native(call, &format!("llvm.amdgcn.is.{aperture}"), Type::BOOL, &[pointer], true)
}

fn narrow(call: &mut Call) -> Option<Value> {
    let ([pointer], ty) = (call.operands()?, call.result_type());
    let belongs = match ty.space()? {
        AddressSpace::Local => is_in(call, "shared", pointer),
        AddressSpace::Private => is_in(call, "private", pointer),
        _ => {
            let [is_local, is_private] =
                ["shared", "private"].map(|aperture| is_in(call, aperture, pointer));
            let is_either = call.binary(BinaryOp::Or, is_local, is_private);
            call.not(is_either)
        }
    };
    let pointer = call.cast(Cast::Space, pointer, Type::ptr(AddressSpace::Generic));
    let (narrowed, null) = (call.cast(Cast::Space, pointer, ty), call.zero(ty));
    Some(call.select(belongs, narrowed, null))
}
