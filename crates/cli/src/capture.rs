//! The flags of `oxcl exec` that capture a launch, and reading the folder that they make.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use oxcl_platform::capture::FAILURE;
use oxcl_platform::profile::{Activity, Record};
use oxcl_runtime::capture::manifest::{self, Form, Manifest};

use crate::{files, output};

pub const FOLDER_VARIABLE: &str = "OXCL_CAPTURE";

#[derive(clap::Args)]
pub struct Capture {
    /// Save one launch in this new folder, for `oxcl run` to replay
    #[arg(long, value_name = "FOLDER")]
    capture: Option<PathBuf>,
    /// The kernel to capture [default: any]
    #[arg(long, value_name = "NAME", requires = "capture")]
    kernel: Option<String>,
    /// Which of its launches, counting from 1
    #[arg(long, value_name = "N", requires = "capture", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    launch: u64,
}

impl Capture {
    /// Returns whether a launch is to be captured.
    pub fn request(&self, command: &mut Command) -> Result<bool> {
        let Some(folder) = &self.capture else { return Ok(false) };
        // The driver makes it again. This shows now whether it can.
        fs::create_dir(folder)
            .and_then(|()| fs::remove_dir(folder))
            .with_context(|| format!("cannot create {}", folder.display()))?;
        command.env(FOLDER_VARIABLE, std::path::absolute(folder)?);
        command.env("OXCL_CAPTURE_KERNEL", self.kernel.as_deref().unwrap_or_default());
        command.env("OXCL_CAPTURE_LAUNCH", self.launch.to_string());
        Ok(true)
    }

    /// Says what was captured, or else what could have been.
    pub fn report(&self, spans: &[Record]) -> Result<()> {
        let Some(folder) = &self.capture else { return Ok(()) };
        if let Ok(cause) = fs::read_to_string(folder.join(FAILURE)) {
            fs::remove_dir_all(folder)?;
            bail!("{cause}");
        }
        if !folder.exists() {
            let mut counts = BTreeMap::<_, usize>::new();
            for span in spans.iter().filter(|span| span.activity == Activity::Kernel) {
                *counts.entry(&span.name).or_default() += 1;
            }
            let lines: String =
                counts.iter().map(|(name, count)| format!("\n{count:8}  {name}")).collect();
            ensure!(lines.is_empty(), "there was no such launch to capture, only these:{lines}");
            bail!("the program launched no kernel on oxcl");
        }
        let Manifest { kernel, units, .. } = read(folder)?;
        output::log(&format!(
            "note: captured `{kernel}`; `oxcl run {}` replays it",
            folder.display()
        ));
        if units.iter().any(|unit| unit.form == Form::Binary) {
            output::log(
                "note: the program came from a binary, so it replays only on the same kind of device. To get its \
                 source, turn off the application's own cache of programs",
            );
        }
        Ok(())
    }
}

pub fn read(folder: &Path) -> Result<Manifest> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    let path = folder.join(manifest::FILE);
    let (text, damaged) = (files::read(&path)?, || format!("{} is damaged", path.display()));
    // An editor may have added a byte order mark.
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let Versioned { version } = serde_json::from_slice(text).with_context(damaged)?;
    ensure!(
        version == manifest::VERSION,
        "{} has version {version}, and this oxcl reads version {}",
        path.display(),
        manifest::VERSION
    );
    serde_json::from_slice(text).with_context(damaged)
}
