//! The `oxcl` command of a package. All its code is in the driver's library.

use std::error::Error;
use std::ffi::c_int;
use std::process;

fn main() {
    process::exit(run().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        1
    }))
}

fn run() -> Result<c_int, Box<dyn Error>> {
    let [beside, apart] = oxcl_system::driver_places()?;
    // Linking it instead would put its `clGetPlatformInfo` before the loader's, for other drivers too.
    // SAFETY: the library is the one that came with this program, and its function has this type.
    unsafe {
        let driver = libloading::Library::new(if apart.is_file() && !beside.is_file() {
            apart
        } else {
            beside
        })?;
        let driver = Box::leak(Box::new(driver));
        Ok(driver.get::<extern "C" fn() -> c_int>(b"oxcl_main")?())
    }
}
