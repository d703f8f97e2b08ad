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
            Some(native(call, "gcn.v_qsad_pk_u16_u8", Type::I64, call.args, true))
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
