//! What the process has chosen for all its compilations.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::Cache;

/// Until they are applied, nothing is written anywhere.
#[derive(Debug, Default)]
pub struct Settings {
    pub cache: Option<Cache>,
    /// The folder for the IR after each stage.
    pub dump: Option<PathBuf>,
}

static CURRENT: OnceLock<Settings> = OnceLock::new();

impl Settings {
    /// Only the first call counts.
    pub fn apply(self) {
        _ = CURRENT.set(self);
    }

    pub fn current() -> &'static Self {
        CURRENT.get().unwrap_or(&Self { cache: None, dump: None })
    }
}
