//! What the `oxcl` command needs as a process of its own.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

/// Lets `oxcl targets | head` end quietly.
pub fn end_when_output_closes() {
    // SAFETY: this installs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// Those to ask for, so that a temporary file gets what any new file would.
pub fn usual_permissions() -> Option<Permissions> {
    Some(Permissions::from_mode(0o666))
}

/// Runs a program in place of this one, where the system can. Otherwise as [`outlive`].
pub fn hand_over(mut command: Command) -> io::Result<i32> {
    Err(command.exec())
}

/// Gives a program's status as a shell would. Ctrl-C and `kill` end only the program, so that its reports still come.
pub fn outlive(mut command: Command) -> io::Result<i32> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn pass_on(signal: libc::c_int) {
        // SAFETY: a signal handler may call `kill`.
        unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id().cast_signed(), Ordering::Relaxed);
    // SAFETY: the one handler is the function above. A terminal sends Ctrl-C to the program by itself.
    unsafe {
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        libc::signal(libc::SIGTERM, pass_on as *const () as libc::sighandler_t);
    }
    let status = child.wait();
    // SAFETY: this installs no handler. The program's id may now be given to another.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_DFL) };
    status.map(|status| status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}
