//! `oxcl exec`

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode};

use anyhow::{Context, Result, anyhow};
use oxcl_system::command::{hand_over, outlive};
use oxcl_system::icd::{self, DRIVER};
use tempfile::NamedTempFile;

use crate::capture::Capture;
use crate::identity::Identity;
use crate::{crash, files, install, output, profile};

/// These name the files that the driver appends to.
pub const FINDINGS_VARIABLE: &str = "OXCL_SANITIZE";
pub const SPANS_VARIABLE: &str = "OXCL_PROFILE";

/// Run a program with oxcl as its only OpenCL platform
#[derive(clap::Args)]
pub struct Exec {
    /// Report bad accesses, data races and divergent barriers in its kernels
    #[arg(long)]
    sanitize: bool,
    /// Write the sanitizer's findings here as JSON, instead of printing them
    #[arg(long, value_name = "FILE", requires = "sanitize")]
    json: Option<PathBuf>,
    /// Print the time of each kernel, transfer and build
    #[arg(long)]
    profile: bool,
    /// Write a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    capture: Capture,
    #[command(flatten)]
    identity: Identity,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Exec {
    pub fn run(self) -> Result<ExitCode> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        let its_own = Path::new(&self.command[0]).ancestors().nth(2).map(Path::to_owned);
        let environments = Vec::from_iter(install::active_environment().into_iter().chain(its_own));
        icd::select(&find_driver()?, &environments, &mut command)?;
        command.env(crash::REPORTER_VARIABLE, std::env::current_exe()?);
        self.identity.request(&mut command);

        let is_timed = self.capture.request(&mut command)? || self.profile || self.trace.is_some();

        // The driver appends to these files as it goes, so a crash loses nothing and child processes count too.
        let mut record =
            |variable| NamedTempFile::new().inspect(|file| _ = command.env(variable, file.path()));
        let findings = self.sanitize.then(|| record(FINDINGS_VARIABLE)).transpose()?;
        let spans = is_timed.then(|| record(SPANS_VARIABLE)).transpose()?;
        let outcome = if findings.is_none() && spans.is_none() {
            hand_over(command)
        } else {
            outlive(command)
        };

        // The statuses are a shell's.
        let mut status = match outcome {
            Ok(status) => status,
            Err(error) => {
                output::log(&format!("error: cannot run {}: {error}", self.command[0].display()));
                return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound {
                    127
                } else {
                    126
                }));
            }
        };
        // A trace that cannot be written should not cost the findings of a long run.
        let profiled = spans.map(|file| self.report_spans(&files::read(file.path())?));
        if let Some(file) = findings {
            let has_findings = self.report_findings(&files::read(file.path())?)?;
            status = if status == 0 { has_findings.into() } else { status };
        }
        profiled.transpose()?;
        // A status of Windows need not fit an `ExitCode`.
        std::io::stdout().flush().context("cannot write to the standard output")?;
        process::exit(status)
    }

    fn report_spans(&self, record: &[u8]) -> Result<()> {
        let spans = profile::read_spans(record);
        if self.profile {
            eprint!("{}", profile::table(&spans));
        }
        let traced = self.trace.iter().try_for_each(|path| {
            files::write_all(&[(path, profile::trace(&spans).to_string().into())])
        });
        self.capture.report(&spans).and(traced)
    }

    /// Returns whether there were any.
    fn report_findings(&self, record: &[u8]) -> Result<bool> {
        let findings = oxcl_sanitize::read_findings(record);
        let print = || findings.iter().for_each(|finding| output::log(&finding.to_string()));
        match &self.json {
            Some(path) => {
                files::write_all(&[(path, serde_json::to_vec_pretty(&findings)?)])
                    .inspect_err(|_| print())?;
                if !findings.is_empty() {
                    output::log(&format!(
                        "error: the sanitizer's findings are in {}",
                        path.display()
                    ));
                }
            }
            None => print(),
        }
        Ok(!findings.is_empty())
    }
}

/// The driver library that belongs to this command.
pub fn find_driver() -> Result<PathBuf> {
    let places = oxcl_system::driver_places()?;
    places.iter().find(|place| place.is_file()).cloned().ok_or_else(|| {
        anyhow!(
            "cannot find the driver library at {} or {}\n\
             note: `cargo install` brings only the command. Install oxcl with pip or from its .deb, or run \
             `cargo build --release` in its repository and copy target/release/{DRIVER} to either place",
            places[0].display(),
            places[1].display()
        )
    })
}
