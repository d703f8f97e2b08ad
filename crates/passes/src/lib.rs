//! Transformations of the IR that serve every target.
//!
//! [`optimize`] is the pipeline. The other modules are its steps, open to the vectorizer.

pub mod addresses;
mod branches;
mod budget;

mod context;
mod copies;
pub mod copy;
pub mod dead;
mod globals;
pub mod gpu;
pub mod hoist;
mod indirect;
mod inline;
mod invariant;
pub mod lockstep;
pub mod loops;
mod optimize;
mod outline;
pub mod promote;
mod reach;
pub mod reconverge;
pub mod reducible;
pub mod scalarize;
pub mod simplify;
pub mod sink;
mod spaces;
mod specialize;
pub mod split;
mod steering;
mod transformation;
pub mod wide_integers;

pub use budget::Budget;
pub use context::pass_context;
pub use copies::expand_copies_to_loops;
pub use globals::{GlobalBlock, lower_globals, replace_constants};
pub use indirect::lower_indirect_calls;
pub use inline::LIMIT as INLINING_LIMIT;
pub use optimize::{Observer, Pass, Tuning, optimize, optimize_observed};
pub use outline::split_large_functions;
use oxcl_ir::{DataLayout, Global, GlobalId, PrimaryMap};
pub use reach::{extract, keep_only};
pub use specialize::{drop_bounds, specialize};
pub use steering::{Choice, Chooser, Rival, Steering};
pub use transformation::Transformation;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("function '{0}' calls itself, and OpenCL does not allow recursion")]
    Recursion(String),
    #[error("function '{0}' exceeds the limit of {limit} instructions once its calls are inlined", limit = inline::LIMIT)]
    TooLarge(String),
}

/// What a pass over one function knows of its surroundings.
#[derive(Clone, Copy)]
pub struct Context<'m> {
    pub layout: DataLayout,
    pub globals: &'m PrimaryMap<GlobalId, Global>,
    /// Whether the function is a kernel that only the host starts, so that its pointer parameters
    /// point into buffers and nothing else runs before or after it.
    pub is_entry: bool,
}
