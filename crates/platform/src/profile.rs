//! `OXCL_PROFILE`: a line of JSON for each kernel, transfer and build, appended to a file.

use std::fs::File;
use std::io::Write;
use std::path::Path;

pub use oxcl_runtime::timeline::Activity;
use oxcl_runtime::timeline::{self, Span};
use serde::{Deserialize, Serialize};

/// One line of the file. The fields are those of a [`Span`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub process: u32,
    pub activity: Activity,
    pub name: String,
    pub device: String,
    pub queue: u64,
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
}

pub(crate) fn start(path: &Path) {
    match File::options().create(true).append(true).open(path) {
        Ok(file) => timeline::listen(Box::new(move |span| append(&file, span))),
        Err(error) => tracing::warn!("cannot write the profile to {}: {error}", path.display()),
    }
}

/// Each line is one write, so processes can share the file and a crash loses nothing.
fn append(mut file: &File, span: &Span<'_>) {
    let &Span { activity, name, device, queue, bytes, start, end } = span;
    let record = Record {
        process: std::process::id(),
        activity,
        name: name.into(),
        device: device.into(),
        queue,
        bytes,
        start,
        end,
    };
    let written = serde_json::to_string(&record)
        .map_err(Into::into)
        .and_then(|line| file.write_all((line + "\n").as_bytes()));
    if let Err(error) = written {
        tracing::warn!("cannot write to the profile: {error}");
    }
}
