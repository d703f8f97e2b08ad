//! Tells an array that is too short from one that is rightly small, such as a table or a sum.
//!
//! Only running the kernel can. The sanitizer serves a whole process, so the trial is this command again, as a child.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};
use oxcl_compiler::Parameter;
use oxcl_sanitize::{Kind, Memory};
use tempfile::NamedTempFile;

use super::argument::about;
use crate::exec::{FINDINGS_VARIABLE, SPANS_VARIABLE};
use crate::{capture, files, output};

/// A checked launch can take a hundred times as long as the real one.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
#[error("its array is too short for the range")]
pub struct TooShort;

/// Fails if the kernel is seen to run out of the array of one of these parameters.
pub fn stays_inside(parameters: &[&Parameter]) -> Result<()> {
    if env::var_os(FINDINGS_VARIABLE).is_some() {
        return Ok(());
    }
    let record = NamedTempFile::new()?;
    let mut child = Command::new(env::current_exe()?)
        .args(["run", "--trial"])
        .args(env::args_os().skip(2))
        .env(FINDINGS_VARIABLE, record.path())
        .env_remove(SPANS_VARIABLE)
        .env_remove(capture::FOLDER_VARIABLE)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > PATIENCE {
            child.kill()?;
        }
        thread::sleep(Duration::from_millis(2));
    }
    for finding in oxcl_sanitize::read_findings(&files::read(record.path())?) {
        if finding.kind == Kind::OutOfBounds
            && let Some(place) = &finding.place
            && matches!(place.memory, Memory::Global | Memory::Constant)
            && let Some(parameter) = parameters.iter().find(|it| it.name == place.object)
        {
            output::log(&finding.to_string());
            return Err(TooShort).with_context(|| about(parameter));
        }
    }
    Ok(())
}
