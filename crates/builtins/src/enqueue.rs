//! Device-side enqueue.

use crate::call::{Call, Lowered};

pub(crate) fn lower(_: &mut Call) -> Option<Lowered> {
    None
}
