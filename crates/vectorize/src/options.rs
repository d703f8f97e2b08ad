//! What the vectorizer is told.

use oxcl_ir::LaunchFacts;
use oxcl_passes::Chooser;

use crate::costs::Costs;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub costs: &'a Costs,
    pub facts: &'a LaunchFacts,
    pub chooser: &'a Chooser<'a>,
    /// Whether work-items are to run one at a time.
    pub is_scalar: bool,
}
