//! `oxcl install` and `oxcl uninstall`

use std::collections::BTreeSet;
use std::env;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use oxcl_system::icd::{ADMINISTRATOR, Registration};

use crate::exec;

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
        for place in self.places()? {
            if place.is_wheels() {
                println!("{place} already registers the oxcl that pip installed");
                continue;
            }
            place
                .add(&driver)
                .map_err(|cause| with_advice(&format!("cannot write {place}"), &cause))?;
            println!("registered {} in {place}", driver.display());
        }
        Ok(ExitCode::SUCCESS)
    }

    pub fn uninstall(self) -> Result<ExitCode> {
        for place in self.places()? {
            ensure!(!place.is_wheels(), "{place} is the wheel's: `pip uninstall oxcl` removes it");
            match place.remove() {
                Ok(()) => println!("removed oxcl's registration, {place}"),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {
                    println!("there is no registration of oxcl in {place}")
                }
                Err(cause) => return Err(with_advice(&format!("cannot remove {place}"), &cause)),
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn places(self) -> Result<BTreeSet<Registration>> {
        let Some(named) = self.environment else {
            let folder = self.vendors.as_deref().map(Registration::in_folder).transpose()?;
            return Ok([folder.unwrap_or_else(Registration::for_system)].into());
        };
        let prefix = named.or_else(active_environment);
        let prefix = prefix
            .context("no Python or conda environment is active: name its folder after --env")?;
        let places = Registration::in_environment(&prefix)
            .with_context(|| format!("cannot read {}", prefix.display()))?;
        ensure!(
            !places.is_empty(),
            "{} has no ICD loader of its own, since it is not conda's and has no PyOpenCL\n\
             note: install PyOpenCL there first. Other programs use the system's loader",
            prefix.display()
        );
        Ok(places)
    }
}

pub fn active_environment() -> Option<PathBuf> {
    let mut values = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    values.find(|value| !value.is_empty()).map(PathBuf::from)
}

fn with_advice(failure: &str, cause: &io::Error) -> anyhow::Error {
    match cause.kind() {
        ErrorKind::PermissionDenied => anyhow!(
            "{failure}: {cause}\nnote: run this as {ADMINISTRATOR}, or choose an environment of your own with --env"
        ),
        _ => anyhow!("{failure}: {cause}"),
    }
}
