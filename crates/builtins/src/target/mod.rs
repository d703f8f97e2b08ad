//! The lowerings that only one family of targets has.

mod amdgcn;
mod nvptx;

use oxcl_target::Family;

use crate::call::{Call, Lowered};

pub(crate) fn lower(call: &mut Call) -> Option<Lowered> {
    match call.target.family() {
        Family::Nvidia => nvptx::lower(call),
        Family::Amdgcn => amdgcn::lower(call),
        Family::Cpu | Family::Spirv | Family::R600 => None,
    }
}
