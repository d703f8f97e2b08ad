//! Image reads, writes and queries.

use crate::call::{Call, Lowered};

pub(crate) fn lower(_: &mut Call) -> Option<Lowered> {
    None
}
