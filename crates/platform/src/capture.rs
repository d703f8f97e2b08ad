//! `OXCL_CAPTURE`: saves one launch as a folder.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use oxcl_runtime::capture::manifest::{self, Manifest};
use oxcl_runtime::capture::{self, Recorder};
use oxcl_runtime::{Error, Result, error};

/// The file that says why a capture failed.
pub const FAILURE: &str = "failure.txt";

struct Folder {
    path: PathBuf,
    kernel: Option<String>,
    /// How many more launches of that kernel it takes, the wanted one included.
    left: AtomicU64,
}

/// `launch` counts from 1.
pub(crate) fn start(path: PathBuf, kernel: Option<String>, launch: u64) {
    capture::start(Box::new(Folder { path, kernel, left: launch.into() }));
}

impl Folder {
    fn unwritable(&self, cause: io::Error) -> Error {
        error!(CL_OUT_OF_RESOURCES, "cannot write to {}: {cause}", self.path.display())
    }
}

impl Recorder for Folder {
    fn is_waiting(&self) -> bool {
        self.left.load(Relaxed) > 0
    }

    fn wants(&self, kernel: &str) -> bool {
        let is_due = self.kernel.as_ref().is_none_or(|wanted| wanted == kernel)
            && self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1);
        // Of several processes, the one that makes the folder fills it.
        is_due
            && fs::create_dir(&self.path)
                .inspect_err(|cause| match cause.kind() {
                    ErrorKind::AlreadyExists => {}
                    _ => tracing::warn!("cannot create {}: {cause}", self.path.display()),
                })
                .is_ok()
    }

    fn write(&self, file: &str, bytes: &[u8]) -> Result<()> {
        fs::write(self.path.join(file), bytes).map_err(|cause| self.unwritable(cause))
    }

    fn commit(&self, manifest: &Manifest) -> Result<()> {
        let (draft, text) = ("launch.new", serde_json::to_vec_pretty(manifest));
        self.write(draft, &text.expect("a manifest is plain data"))?;
        fs::rename(self.path.join(draft), self.path.join(manifest::FILE))
            .map_err(|cause| self.unwritable(cause))
    }

    fn give_up(&self, cause: &str) {
        tracing::warn!("{cause}");
        _ = self.write(FAILURE, cause.as_bytes());
    }
}
