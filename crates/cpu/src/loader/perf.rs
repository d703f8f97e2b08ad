//! Names loaded code for `perf report`, in the map file that perf looks for.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Image;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// From now on, the code of kernels is named.
pub fn start() {
    IS_WANTED.store(true, Relaxed);
}

pub(crate) fn name(image: &Arc<Image>, name: &str) {
    if IS_WANTED.load(Relaxed) {
        // The map has no times, so no other code may ever take these addresses.
        std::mem::forget(image.clone());
        if let Err(cause) = add_to_map(&image.text(), name) {
            tracing::warn!("cannot name `{name}` for perf: {cause}");
        }
    }
}

fn add_to_map(code: &Range<usize>, name: &str) -> io::Result<()> {
    let mut file = oxcl_system::open_perf_map()?;
    // Other compilers in the process append to it too.
    file.write_all(
        format!("{:x} {:x} {}\n", code.start, code.len(), name.escape_debug()).as_bytes(),
    )
}
