//! Portable lowerings that write IR at once. They cost a build next to nothing, so the common builtins are here.

mod atomic;
mod combine;
mod convert;
mod float;
mod integer;
mod intel;
mod memory;
mod relational;
mod sub_group;
mod sync;
mod work_group;
mod work_item;

pub use work_group::collective_scratch;

use crate::call::{Call, Lowered};

pub(crate) fn lower(call: &mut Call) -> Option<Lowered> {
    let families = [
        work_item::lower,
        sync::lower,
        float::lower,
        integer::lower,
        relational::lower,
        convert::lower,
        memory::lower,
        atomic::lower,
        sub_group::lower,
        work_group::lower,
        intel::lower,
    ];
    families.iter().find_map(|lower| lower(call))
}
