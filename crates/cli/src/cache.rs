//! `oxcl cache`

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::output;

const MIB: f64 = (1 << 20) as f64;

/// Show the kernel cache's folder and size, or clear it
#[derive(clap::Args)]
pub struct Cache {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Delete all that it holds. Running programs are not harmed
    Clear,
}

impl Cache {
    pub fn run(self) -> Result<ExitCode> {
        let cache = oxcl_compiler::Settings::current().cache.as_ref().with_context(|| {
            let home = oxcl_system::CACHES.0;
            format!(
                "there is no cache: OXCL_CACHE is 0, or neither XDG_CACHE_HOME nor {home} is set"
            )
        })?;
        let (folder, mut files, mut bytes) = (cache.folder(), 0, 0);
        let mut count = |path: &Path, size| {
            (files, bytes) = (files + 1, bytes + size);
            self.action.as_ref().map_or(Ok(()), |Action::Clear| fs::remove_file(path))
        };
        for_each_file(folder, &mut count)
            .with_context(|| format!("cannot go through {}", folder.display()))?;
        let size = format!("{:.1} MiB", bytes as f64 / MIB);
        match self.action {
            Some(Action::Clear) => {
                println!("removed {files} files, {size}, from {}", folder.display())
            }
            None => output::columns([
                ("folder", folder.display().to_string()),
                ("files", files.to_string()),
                ("size", format!("{size} of about {:.0}", cache.capacity() as f64 / MIB)),
            ]),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Gives each file's path and size, and follows no link. Other processes may delete files meanwhile.
fn for_each_file(
    folder: &Path,
    visit: &mut impl FnMut(&Path, u64) -> io::Result<()>,
) -> io::Result<()> {
    let unless_gone = |result: io::Result<()>| match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    };
    unless_gone(fs::read_dir(folder).and_then(|mut entries| {
        entries.try_for_each(|entry| {
            let entry = entry?;
            unless_gone(entry.metadata().and_then(|metadata| match metadata.is_dir() {
                true => for_each_file(&entry.path(), visit),
                false => visit(&entry.path(), metadata.len()),
            }))
        })
    }))
}
