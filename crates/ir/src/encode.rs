//! The stored form of a module, which later builds go on reading.
//!
//! It is a line that names the version, then the [text form](crate::text), in which operations, types
//! and builtins stand by name. New spellings may be added under the same version, since an old reader
//! refuses them. A change to what an existing one means needs a new version, and a reader for the old.

use crate::{Module, cfg, text, verify};

const MAGIC: &str = "oxcl-ir ";
const VERSION: &str = "1";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the bytes are not an oxcl module")]
    Foreign,
    #[error("the module has a version that this build cannot read")]
    Version,
    #[error("the module is damaged: {0}")]
    Syntax(#[from] text::Error),
    #[error("the module is invalid: {0}")]
    Invalid(#[from] verify::Error),
}

/// Modules that differ only in how values and blocks are numbered give the same bytes.
pub fn encode(module: &Module) -> Vec<u8> {
    format!("{MAGIC}{VERSION}\n{module}").into_bytes()
}

/// Gives a verified module, whatever the bytes are.
pub fn decode(bytes: &[u8]) -> Result<Module, Error> {
    let text =
        str::from_utf8(bytes).ok().and_then(|text| text.strip_prefix(MAGIC)?.split_once('\n'));
    let mut module: Module = match text.ok_or(Error::Foreign)? {
        (VERSION, text) => text.parse()?,
        _ => return Err(Error::Version),
    };
    // The verifier passes over unreachable blocks, so none of theirs may stay.
    for function in module.functions.values_mut() {
        cfg::prune(function);
    }
    verify::module(&module)?;
    Ok(module)
}
