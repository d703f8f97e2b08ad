//! What the `oxcl` command needs as a process of its own.

use std::fs::Permissions;
use std::io;
use std::process::Command;

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

/// There is no signal for it, so Rust's printing panics.
pub fn end_when_output_closes() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(message) if message.starts_with("failed printing to stdout") => std::process::exit(1),
        _ => usual(panic),
    }));
}

pub fn usual_permissions() -> Option<Permissions> {
    None
}

pub fn hand_over(command: Command) -> io::Result<i32> {
    outlive(command)
}

pub fn outlive(mut command: Command) -> io::Result<i32> {
    let mut child = command.spawn()?;
    // SAFETY: this installs no handler. The console sends Ctrl-C to the program by itself.
    unsafe { SetConsoleCtrlHandler(None, 1) };
    Ok(child.wait()?.code().unwrap_or(1))
}
