//! `oxcl install` and `oxcl uninstall`

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, io};

use anyhow::{Context, Result, ensure};

use crate::{exec, files, loader};

const REGISTRATION: &str = "oxcl.icd";

/// Where the driver is registered: for the whole system, unless one of these says otherwise.
#[derive(clap::Args)]
pub struct Scope {
    /// For one Python or conda environment [default: the active one]
    #[arg(long = "env", value_name = "FOLDER", num_args = 0..=1)]
    environment: Option<Option<PathBuf>>,
    /// For a loader that reads this folder, as when OCL_ICD_VENDORS names it
    #[arg(long, value_name = "FOLDER", conflicts_with = "environment")]
    vendors: Option<PathBuf>,
}

impl Scope {
    pub fn install(self) -> Result<ExitCode> {
        let driver = exec::find_driver()?;
        let line = [driver.as_os_str().as_encoded_bytes(), b"\n"].concat();
        for folder in self.folders()? {
            let path = folder.join(REGISTRATION);
            if is_wheels(&path) {
                println!("{} already registers the oxcl that pip installed", path.display());
                continue;
            }
            let write = || {
                fs::create_dir_all(&folder)
                    .with_context(|| format!("cannot create {}", folder.display()))?;
                files::write_all(&[(&path, line.clone())])?;
                // Every user's programs read it, whatever the umask of the one who installs.
                Ok(fs::set_permissions(&path, Permissions::from_mode(0o644))?)
            };
            write().map_err(with_advice)?;
            println!("registered {} in {}", driver.display(), path.display());
        }
        Ok(ExitCode::SUCCESS)
    }

    pub fn uninstall(self) -> Result<ExitCode> {
        for path in self.folders()?.iter().map(|folder| folder.join(REGISTRATION)) {
            ensure!(
                !is_wheels(&path),
                "{} is the wheel's: `pip uninstall oxcl` removes it",
                path.display()
            );
            match fs::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    println!("there is no {}", path.display())
                }
                result => {
                    result
                        .with_context(|| format!("cannot remove {}", path.display()))
                        .map_err(with_advice)?;
                    println!("removed {}", path.display());
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn folders(self) -> Result<BTreeSet<PathBuf>> {
        let Some(named) = self.environment else {
            return Ok([self.vendors.unwrap_or(loader::VENDORS.into())].into());
        };
        let prefix = named.or_else(active_environment);
        let prefix = prefix
            .context("no Python or conda environment is active: name its folder after --env")?;
        let folders = folders_of_environment(&prefix)
            .with_context(|| format!("cannot read {}", prefix.display()))?;
        ensure!(
            !folders.is_empty(),
            "{} has no ICD loader of its own, since it is not conda's and has no PyOpenCL\n\
             note: install PyOpenCL there first. Other programs use the system's loader",
            prefix.display()
        );
        Ok(folders)
    }
}

fn active_environment() -> Option<PathBuf> {
    let mut values = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    values.find(|value| !value.is_empty()).map(PathBuf::from)
}

/// Whether the PyOpenCL of the active environment, or of the one that holds `program`, has a registration.
pub fn is_registered_with_pyopencl(program: &Path) -> bool {
    let prefixes =
        active_environment().into_iter().chain(program.ancestors().nth(2).map(Path::to_owned));
    let mut folders = prefixes.flat_map(folders_of_environment).flatten();
    folders.any(|folder| folder.ends_with(".libs") && folder.join(REGISTRATION).exists())
}

/// Those that conda's loader and the loader in PyOpenCL's wheel read, as far as the environment has them.
fn folders_of_environment(prefix: impl AsRef<Path>) -> io::Result<BTreeSet<PathBuf>> {
    let prefix = prefix.as_ref().canonicalize()?;
    let libraries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    let packages = libraries
        .filter_map(|it| it.path().join("site-packages/pyopencl/.libs").canonicalize().ok());
    let conda = prefix.join("conda-meta").is_dir().then(|| prefix.join("etc/OpenCL/vendors"));
    Ok(packages.chain(conda).collect())
}

/// The wheel's registration is relative to its own folder.
fn is_wheels(registration: &Path) -> bool {
    fs::read(registration).is_ok_and(|text| text.starts_with(b"$ORIGIN"))
}

fn with_advice(error: anyhow::Error) -> anyhow::Error {
    let kind = error.root_cause().downcast_ref().map(io::Error::kind);
    match kind {
        Some(io::ErrorKind::PermissionDenied) => {
            anyhow::anyhow!(
                "{error:#}\nnote: run this as root, or choose an environment of your own with --env"
            )
        }
        _ => error,
    }
}
