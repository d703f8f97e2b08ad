//! How an ICD loader comes to see a driver: by an `.icd` file with its path, in a folder that the loader reads.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fmt};

use crate::Vendors;

pub const DRIVER: &str = "liboxcl_icd.so";
pub const LOADER: &str = "libOpenCL.so.1";
pub const LOADER_PACKAGE: &str = "Debian's ocl-icd-libopencl1";
/// Who may register a driver for the whole system.
pub const ADMINISTRATOR: &str = "root";

const VENDORS: &str = "/etc/OpenCL/vendors";
const FILE: &str = "oxcl.icd";

/// A place where oxcl is registered, or could be.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Registration(PathBuf);

impl Registration {
    pub fn for_system() -> Self {
        Self(Path::new(VENDORS).join(FILE))
    }

    pub fn in_folder(folder: &Path) -> io::Result<Self> {
        Ok(Self(folder.join(FILE)))
    }

    /// For conda's loader and the loader in PyOpenCL's wheel, as far as the environment has them.
    pub fn in_environment(prefix: &Path) -> io::Result<BTreeSet<Self>> {
        let prefix = prefix.canonicalize()?;
        let libraries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
        let packages = libraries
            .filter_map(|it| it.path().join("site-packages/pyopencl/.libs").canonicalize().ok());
        let conda = prefix.join("conda-meta").is_dir().then(|| prefix.join("etc/OpenCL/vendors"));
        packages.chain(conda).map(|folder| Self::in_folder(&folder)).collect()
    }

    /// Whether pip put it there with oxcl's wheel, whose path is relative.
    pub fn is_wheels(&self) -> bool {
        fs::read(&self.0).is_ok_and(|text| text.starts_with(b"$ORIGIN"))
    }

    pub fn add(&self, driver: &Path) -> io::Result<()> {
        let draft = self.0.with_extension(process::id().to_string());
        fs::create_dir_all(self.0.with_file_name(""))?;
        fs::write(&draft, [driver.as_os_str().as_encoded_bytes(), b"\n"].concat())
            // Every user's programs read it, whatever the umask of the one who installs.
            .and_then(|()| fs::set_permissions(&draft, Permissions::from_mode(0o644)))
            .and_then(|()| fs::rename(&draft, &self.0))
            .inspect_err(|_| _ = fs::remove_file(&draft))
    }

    /// The error is `NotFound` if there was none.
    pub fn remove(&self) -> io::Result<()> {
        fs::remove_file(&self.0)
    }
}

impl fmt::Display for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

/// Makes a program's loader see this driver first and once, and here no other. The program may lie in one of
/// these Python environments.
pub fn select(driver: &Path, environments: &[PathBuf], program: &mut Command) -> io::Result<()> {
    program.env_remove("OCL_ICD_FILENAMES");
    let mut own = environments.iter().flat_map(|it| Registration::in_environment(it)).flatten();
    // To a folder, PyOpenCL's loader would add any registration of its own. It also takes a library.
    if driver.with_file_name("../pyopencl/.libs").join(FILE).exists()
        || own.any(|Registration(file)| file.ends_with(".libs/oxcl.icd") && file.exists())
    {
        program.env("OCL_ICD_VENDORS", driver);
        return Ok(());
    }
    // A folder is the one form that both ocl-icd and the Khronos loader take. It has to outlive this process.
    // SAFETY: the call has no preconditions.
    let user = unsafe { libc::geteuid() };
    let name = BuildHasherDefault::<DefaultHasher>::new().hash_one(driver);
    let folder = std::path::absolute(env::temp_dir())?.join(format!("oxcl-{user}-{name:x}"));
    let fill = || {
        super::create_private_folder(&folder)?;
        if !super::is_own(&folder.symlink_metadata()?) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
        }
        Registration::in_folder(&folder)?.add(driver)
    };
    fill().map_err(|cause| {
        io::Error::other(format!("cannot create {}: {cause}", folder.display()))
    })?;
    program.env("OCL_ICD_VENDORS", folder);
    Ok(())
}

/// What the loader will try.
pub fn vendors() -> Vendors {
    let variables = ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH", "OCL_ICD_FILENAMES"];
    let settings =
        variables.map(|name| Some((name, env::var_os(name).filter(|value| !value.is_empty())?)));
    let notes =
        settings.iter().flatten().map(|(name, value)| format!("{name} is {}", value.display()));
    let mut notes: Vec<_> = notes.collect();
    let place =
        settings[..2].iter().flatten().next().map_or(Path::new(VENDORS), |it| it.1.as_ref());
    let mut files = match fs::read_dir(place) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) if place.is_file() => vec![place.to_owned()],
        Err(error) => {
            notes.push(format!("{}: {error}", place.display()));
            Vec::new()
        }
    };
    files.retain(|path| path.extension().is_some_and(|extension| extension == "icd"));
    files.sort();
    if files.is_empty() && place.is_dir() {
        notes.push(format!("{} has no .icd file", place.display()));
    }
    let read = |file: PathBuf| {
        (file.display().to_string(), fs::read_to_string(file).map(|name| name.trim_end().into()))
    };
    Vendors { notes, drivers: files.into_iter().map(read).collect() }
}
