//! Reading inputs, and writing outputs so that a failure leaves the old ones as they were.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Writes every file, or none if one of them cannot be written.
pub fn write_all(files: &[(&Path, Vec<u8>)]) -> Result<()> {
    let failed = |path: &Path| format!("cannot write {}", path.display());
    let mut staged = Vec::new();
    for (path, bytes) in files {
        ensure!(!path.is_dir(), "{}: it is a folder", failed(path));
        // A device or a pipe cannot be replaced.
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            fs::write(path, bytes).with_context(|| failed(path))?;
        } else {
            let (temporary, real) = stage(path, bytes).with_context(|| failed(path))?;
            let is_new = staged.iter().all(|(_, other)| *other != real);
            ensure!(is_new, "{}: it is named for two outputs", failed(path));
            staged.push((temporary, real));
        }
    }
    for (temporary, path) in staged {
        temporary.persist(&path).with_context(|| failed(&path))?;
    }
    Ok(())
}

/// The new contents, beside the file that they will replace, and that file's real path.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<(NamedTempFile, PathBuf)> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut builder = tempfile::Builder::new();
    if let Some(permissions) = oxcl_system::command::usual_permissions() {
        builder.permissions(permissions);
    }
    let mut temporary = builder.tempfile_in(path.with_file_name(""))?;
    temporary.write_all(bytes)?;
    if let Ok(old) = fs::metadata(&path) {
        temporary.as_file().set_permissions(old.permissions())?;
        // Some file systems report a full disk only now.
        temporary.as_file().sync_data()?;
    }
    Ok((temporary, path))
}
