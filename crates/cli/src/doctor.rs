//! `oxcl doctor`

use std::env;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use oxcl_compiler::Settings;
use oxcl_system::{CACHES, Vendors, icd};

use crate::loader::{self, Loader};
use crate::{devices, exec, output};

/// Explain why a program does not see oxcl or the GPU
#[derive(clap::Args)]
pub struct Doctor {}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let steps: [(_, fn() -> _); 5] = [
            ("Driver", driver),
            ("Vendors folder", vendors),
            ("Loader", platforms),
            ("Devices", devices::summary),
            ("Cache", cache),
        ];
        let mut status = ExitCode::SUCCESS;
        for (title, step) in steps {
            output::heading(title);
            let lines = step().unwrap_or_else(|error| {
                status = ExitCode::FAILURE;
                format!("problem: {error:#}").lines().map(String::from).collect()
            });
            lines.iter().for_each(|line| println!("  {line}"));
        }
        Ok(status)
    }
}

fn driver() -> Result<Vec<String>> {
    let path = exec::find_driver()?;
    Ok(vec![loads(&path)?])
}

fn loads(library: &Path) -> Result<String> {
    loader::load(library).with_context(|| format!("{} does not load", library.display()))?;
    Ok(format!("{} loads", library.display()))
}

/// What the loader will try. Another vendor's broken entry is shown, but is no problem of oxcl's.
fn vendors() -> Result<Vec<String>> {
    let Vendors { notes, drivers } = icd::vendors();
    let verdicts = drivers.into_iter().map(|(place, library)| {
        let verdict = library.map_err(Into::into).and_then(|library| loads(&library));
        format!("{place}: {}", verdict.unwrap_or_else(|error| format!("{error:#}")))
    });
    Ok(notes.into_iter().chain(verdicts).collect())
}

fn platforms() -> Result<Vec<String>> {
    let platforms = devices::installed(&Loader::open()?);
    let names: Vec<_> =
        platforms.iter().filter_map(|it| it["platform"]["CL_PLATFORM_NAME"].as_str()).collect();
    let shown = format!(
        "{} shows {}",
        icd::LOADER,
        if names.is_empty() { "no platform".into() } else { names.join(", ") }
    );
    if !names.contains(&"oxcl") {
        bail!(
            "{shown}, so a program that uses it does not see oxcl\n\
             Run the program with `oxcl exec --`, or register the driver with `oxcl install`.\n\
             PyOpenCL's wheel has its own loader, which finds an oxcl that pip installed beside it."
        );
    }
    Ok(vec![shown])
}

fn cache() -> Result<Vec<String>> {
    let Some(cache) = &Settings::current().cache else {
        ensure!(
            env::var_os("OXCL_CACHE").is_some(),
            "there is no folder for it: set XDG_CACHE_HOME or {}",
            CACHES.0
        );
        return Ok(vec!["OXCL_CACHE turns it off".into()]);
    };
    let folder = cache.folder();
    let probe = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    probe.with_context(|| {
        format!(
            "kernels are compiled anew in each process, because {} cannot be written",
            folder.display()
        )
    })?;
    Ok(vec![format!("{} can be written", folder.display())])
}
