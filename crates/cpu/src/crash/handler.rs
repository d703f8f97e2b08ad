//! What the signal handler does.

use std::io::{self, Write};
use std::path::Path;

use oxcl_system::{Fault, faults};

use super::{Crash, Pointer, watch};

/// From now on, the first crash in a kernel runs `reporter explain-crash FILE`, and then takes its course.
pub fn install(reporter: &Path) -> io::Result<()> {
    // SAFETY: only the signal handler calls this.
    faults::catch(reporter, || unsafe { watch::interrupted() }.is_some(), report)
}

fn report(fault: &Fault) {
    // SAFETY: only the signal handler calls this.
    let Some((suspect, group)) = (unsafe { watch::interrupted() }) else { return };
    let counter = fault.instruction;
    let inside = suspect.codes.iter().find(|code| code.text.contains(&counter));
    // The device may run a strip of several of the application's groups as one.
    let corner = |is_last: bool| {
        [0, 1, 2].map(|axis| {
            let first = group.group_id[axis] * group.enqueued_local_size[axis];
            let item = if is_last { first + group.local_size[axis] - 1 } else { first };
            item / suspect.local[axis] as u64
        })
    };
    let crash = Crash::<&str, &[Pointer]> {
        cause: fault.cause,
        address: fault.address,
        instruction: inside.map(|code| (counter - code.text.start, code.text.len())),
        groups: [corner(false), corner(true)],
        pointers: &suspect.pointers,
    };

    let [variant, program] = inside.unwrap_or(&suspect.codes[0]).recipe;
    _ = faults::explain(|file| {
        serde_json::to_writer(&*file, &crash)?;
        [b"\n", variant, program].iter().try_for_each(|part| file.write_all(part))
    });
}
