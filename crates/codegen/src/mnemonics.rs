//! The GPU instructions that the IR names, and LLVM's intrinsic for each.

use std::borrow::Cow;

const INTRINSICS: &[(&str, &str)] = &[
    ("gcn.v_exp_f32", "llvm.amdgcn.exp2"),
    ("gcn.v_log_f32", "llvm.amdgcn.log"),
    ("gcn.v_rcp_f32", "llvm.amdgcn.rcp"),
    ("gcn.v_rsq_f32", "llvm.amdgcn.rsq"),
    ("gcn.v_sqrt_f32", "llvm.amdgcn.sqrt"),
    ("gcn.v_sin_f32", "llvm.amdgcn.sin"),
    ("gcn.v_cos_f32", "llvm.amdgcn.cos"),
    ("gcn.v_fract_f32", "llvm.amdgcn.fract"),
    ("gcn.v_ldexp_f32", "llvm.ldexp"),
    ("gcn.v_ldexp_f64", "llvm.ldexp"),
    ("gcn.v_mul_i32_i24", "llvm.amdgcn.mul.i24"),
    ("gcn.v_mul_u32_u24", "llvm.amdgcn.mul.u24"),
    ("gcn.v_alignbit_b32", "llvm.fshr"),
    ("gcn.v_alignbyte_b32", "llvm.amdgcn.alignbyte"),
    ("gcn.v_lerp_u8", "llvm.amdgcn.lerp"),
    ("gcn.v_sad_u8", "llvm.amdgcn.sad.u8"),
    ("gcn.v_sad_hi_u8", "llvm.amdgcn.sad.hi.u8"),
    ("gcn.v_sad_u16", "llvm.amdgcn.sad.u16"),
    ("gcn.v_msad_u8", "llvm.amdgcn.msad.u8"),
    ("gcn.v_mqsad_pk_u16_u8", "llvm.amdgcn.mqsad.pk.u16.u8"),
    ("gcn.v_bfe_u32", "llvm.amdgcn.ubfe"),
    ("gcn.v_bfe_i32", "llvm.amdgcn.sbfe"),
    ("gcn.v_med3_f32", "llvm.amdgcn.fmed3"),
    ("gcn.v_qsad_pk_u16_u8", "llvm.amdgcn.qsad.pk.u16.u8"),
    ("gcn.buffer_load_format", "llvm.amdgcn.struct.buffer.load.format"),
    ("gcn.buffer_store_format", "llvm.amdgcn.struct.buffer.store.format"),
];

/// What LLVM calls a `NativeCode::Symbol`.
pub fn llvm_name(symbol: &str) -> Cow<'_, str> {
    // These come in every shape of image, as in `gcn.image_sample_lz.2darray`.
    if let Some(variant) = symbol.strip_prefix("gcn.image_") {
        return format!("llvm.amdgcn.image.{}", variant.replace('_', ".")).into();
    }
    INTRINSICS.iter().find(|row| row.0 == symbol).map_or(symbol, |row| row.1).into()
}
