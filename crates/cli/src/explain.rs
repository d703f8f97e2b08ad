//! How a kernel is vectorized for a CPU, for `oxcl build --explain` and an editor's hints.

use anyhow::{Error, Result};
use oxcl_compiler::{CodeRequest, Core, Groups, LaunchFacts, Note, Program};

use crate::extent;

pub struct Explanation {
    /// How many work-items run at once.
    pub summary: String,
    /// Its choices, as the option that forces them takes them, and its estimate.
    pub plan: String,
    pub notes: Vec<Note>,
}

/// Reads `X[,Y[,Z]]`.
pub fn local_size(text: &str) -> Result<[u32; 3]> {
    let [x, y, z] = extent::parse(text).map_err(Error::msg)?.padded().map(u32::try_from);
    Ok([x?, y?, z?])
}

/// For a usual launch, with groups of `local_size` if that is given.
pub fn kernel(
    program: &Program,
    index: usize,
    local_size: Option<[u32; 3]>,
) -> Result<Explanation> {
    let usual = LaunchFacts {
        groups: local_size
            .or(program.kernels()[index].required_size)
            .map_or(Groups::Any, Groups::Of),
        is_narrow: true,
        ..Default::default()
    };
    let code = program.cpu_code(index, &CodeRequest { core: Core::host(), ..usual.into() })?;
    let summary = match &code.scalar_because {
        Some(cause) => format!("one work-item at a time, because {cause}"),
        None => format!("{} work-items at once on {}", code.width, program.target().name),
    };
    let plan = format!(
        "plan {}: about {:.2} cycles for a work-item, in its busiest loop if it has one",
        code.plan, code.cycles
    );
    Ok(Explanation { summary, plan, notes: code.notes })
}
