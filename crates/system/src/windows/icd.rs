//! How the Khronos loader comes to see a driver: by a value in the registry, or by `OCL_ICD_FILENAMES`.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use windows_registry::LOCAL_MACHINE;

use crate::Vendors;

pub const DRIVER: &str = "oxcl_icd.dll";
pub const LOADER: &str = "OpenCL.dll";
pub const LOADER_PACKAGE: &str =
    "the one of any GPU's driver, or conda-forge's khronos-opencl-icd-loader";
pub const ADMINISTRATOR: &str = "an administrator";

/// The name of each value is a driver's path.
const VENDORS: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";
const FILES: &str = "OCL_ICD_FILENAMES";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Registration {
    Registry,
    /// A `.pth` file, which Python runs as it starts.
    Python(PathBuf),
}

impl Registration {
    pub fn for_system() -> Self {
        Self::Registry
    }

    pub fn in_folder(_: &Path) -> io::Result<Self> {
        Err(io::Error::new(ErrorKind::Unsupported, "the loader reads no folder on Windows"))
    }

    pub fn in_environment(prefix: &Path) -> io::Result<BTreeSet<Self>> {
        let packages = std::path::absolute(prefix)?.join("Lib").join("site-packages");
        fs::metadata(&packages)?;
        Ok([Self::Python(packages.join("oxcl.pth"))].into())
    }

    pub fn is_wheels(&self) -> bool {
        let Self::Python(file) = self else { return false };
        fs::read(file).is_ok_and(|text| text.starts_with(b"import oxcl"))
    }

    pub fn add(&self, driver: &Path) -> io::Result<()> {
        let driver = driver.to_str().ok_or(ErrorKind::InvalidFilename)?;
        let Self::Python(file) = self else {
            // As on Linux, a new registration replaces an older one.
            _ = self.remove();
            return LOCAL_MACHINE
                .create(VENDORS)
                .and_then(|key| key.set_u32(driver, 0))
                .map_err(plain);
        };
        let escape = |it: char| match it.is_ascii_alphanumeric() || " :._-".contains(it) {
            true => it.to_string(),
            false => format!("\\U{:08x}", u32::from(it)),
        };
        let driver: String = driver.chars().map(escape).collect();
        let files = format!("[*os.getenv('{FILES}', '').split(';'), '{driver}']");
        fs::write(
            file,
            format!(
                "import os; os.environ['{FILES}'] = ';'.join(filter(None, dict.fromkeys({files})))\n"
            ),
        )
    }

    pub fn remove(&self) -> io::Result<()> {
        if let Self::Python(file) = self {
            return fs::remove_file(file);
        }
        let ours =
            Vec::from_iter(registered()?.into_iter().filter(|it| Path::new(it).ends_with(DRIVER)));
        ours.first().ok_or(ErrorKind::NotFound)?;
        let key = LOCAL_MACHINE.create(VENDORS).map_err(plain)?;
        ours.iter().try_for_each(|name| key.remove_value(name)).map_err(plain)
    }
}

impl fmt::Display for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry => write!(f, r"HKLM\{VENDORS}"),
            Self::Python(file) => file.display().fmt(f),
        }
    }
}

/// The low half of the registry's codes is the system's own, of which Rust knows the kinds.
fn plain(error: impl Into<io::Error>) -> io::Error {
    let error = error.into();
    error.raw_os_error().map_or(error, |code| io::Error::from_raw_os_error(code & 0xffff))
}

fn registered() -> io::Result<Vec<String>> {
    let key = LOCAL_MACHINE.open(VENDORS).map_err(plain)?;
    Ok(key.values().map_err(plain)?.map(|(name, _)| name).collect())
}

/// The loader has no way to hide the others.
pub fn select(driver: &Path, _environments: &[PathBuf], program: &mut Command) -> io::Result<()> {
    program.env(FILES, driver);
    Ok(())
}

/// Drivers of GPUs have keys of their own, which this leaves out.
pub fn vendors() -> Vendors {
    let (mut vendors, key) = (Vendors::default(), Registration::Registry.to_string());
    if let Some(files) = env::var_os(FILES).filter(|files| !files.is_empty()) {
        vendors.notes.push(format!("a program that runs as {ADMINISTRATOR} ignores {FILES}"));
        vendors.drivers.extend(env::split_paths(&files).map(|file| (FILES.into(), Ok(file))));
    }
    match registered() {
        Ok(files) => {
            vendors.drivers.extend(files.into_iter().map(|it| (key.clone(), Ok(it.into()))))
        }
        Err(error) => vendors.notes.push(format!("{key}: {error}")),
    }
    vendors
}
