//! `oxcl exec`

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::NamedTempFile;

use crate::capture::Capture;
use crate::identity::Identity;
use crate::{crash, files, install, output, profile};

const DRIVER: &str = "liboxcl_icd.so";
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
        command.args(&self.command[1..]).env_remove("OCL_ICD_FILENAMES");
        command
            .env("OCL_ICD_VENDORS", vendors_with_only(find_driver()?, self.command[0].as_ref())?);
        command.env(crash::REPORTER_VARIABLE, std::env::current_exe()?);
        self.identity.request(&mut command);

        let is_timed = self.capture.request(&mut command)? || self.profile || self.trace.is_some();

        // The driver appends to these files as it goes, so a crash loses nothing and child processes count too.
        let mut record =
            |variable| NamedTempFile::new().inspect(|file| _ = command.env(variable, file.path()));
        let findings = self.sanitize.then(|| record(FINDINGS_VARIABLE)).transpose()?;
        let spans = is_timed.then(|| record(SPANS_VARIABLE)).transpose()?;
        let outcome = if findings.is_none() && spans.is_none() {
            Err(command.exec())
        } else {
            outlive(command)
        };

        // The statuses are a shell's.
        let mut status = match outcome {
            Ok(status) => status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8,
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
            status = status.max(self.report_findings(&files::read(file.path())?)?.into());
        }
        profiled.transpose()?;
        Ok(status.into())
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

/// What makes an ICD loader see this driver, once, and no other.
fn vendors_with_only(driver: PathBuf, program: &Path) -> Result<PathBuf> {
    // To a folder, PyOpenCL's loader would add any registration of its own. It also takes a library.
    if driver.with_file_name("../pyopencl/.libs/oxcl.icd").exists()
        || install::is_registered_with_pyopencl(program)
    {
        return Ok(driver);
    }
    // A folder is the one form that both ocl-icd and the Khronos loader take. It has to outlive this process.
    // SAFETY: the call has no preconditions.
    let user = unsafe { libc::geteuid() };
    let name = BuildHasherDefault::<DefaultHasher>::new().hash_one(&driver);
    let folder = std::path::absolute(std::env::temp_dir())?.join(format!("oxcl-{user}-{name:x}"));
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    created.with_context(|| format!("cannot create {}", folder.display()))?;
    ensure!(
        folder.symlink_metadata()?.uid() == user,
        "{} belongs to another user",
        folder.display()
    );
    files::write_all(&[(
        &folder.join("oxcl.icd"),
        [driver.as_os_str().as_encoded_bytes(), b"\n"].concat(),
    )])?;
    Ok(folder)
}

/// Waits for a program. Ctrl-C and `kill` end only the program, so that its reports still come.
fn outlive(mut command: Command) -> io::Result<ExitStatus> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn pass_on(signal: libc::c_int) {
        // SAFETY: a signal handler may call `kill`.
        unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id().cast_signed(), Ordering::Relaxed);
    // SAFETY: the one handler is the function above. A terminal sends Ctrl-C to the program by itself.
    unsafe {
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        libc::signal(libc::SIGTERM, pass_on as *const () as libc::sighandler_t);
    }
    let status = child.wait();
    // SAFETY: this installs no handler. The program's id may now be given to another.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_DFL) };
    status
}

/// The driver library that belongs to this command: beside it in a build, or under the same prefix in a package.
pub fn find_driver() -> Result<PathBuf> {
    let command = std::env::current_exe()?;
    let places =
        [command.with_file_name(DRIVER), command.with_file_name("../lib/oxcl").join(DRIVER)];
    places.iter().find_map(|place| place.canonicalize().ok()).ok_or_else(|| {
        anyhow!(
            "cannot find the driver library at {} or {}\n\
             note: `cargo install` brings only the command. Install oxcl with pip or from its .deb, or run \
             `cargo build --release` in its repository and copy target/release/{DRIVER} to either place",
            places[0].display(),
            places[1].display()
        )
    })
}
