//! Tells one listener when each command and build ran, whatever the queues' properties.

use std::cell::Cell;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::clock;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Kernel,
    Transfer,
    Build,
}

#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    pub activity: Activity,
    /// The kernel's name, the kind of transfer, or the kernels of the program.
    pub name: &'a str,
    pub device: &'a str,
    /// Numbers the queues of the process from 1. A build has 0.
    pub queue: u64,
    /// How much a transfer moved.
    pub bytes: u64,
    /// By [`clock::now`](crate::clock::now).
    pub start: u64,
    pub end: u64,
}

type Listener = Box<dyn Fn(&Span<'_>) + Send + Sync>;

static LISTENER: OnceLock<Listener> = OnceLock::new();

/// Only the first call counts, and only for queues that are made after it.
pub fn listen(listener: Listener) {
    _ = LISTENER.set(listener);
}

pub(crate) fn listener() -> Option<&'static Listener> {
    LISTENER.get()
}

thread_local! {
    static CODE_TIME: Cell<u64> = const { Cell::new(0) };
}

/// A device makes a launch's machine code within this, so that the time counts as a build's and
/// not as the kernel's.
pub fn making_code<T>(work: impl FnOnce() -> T) -> T {
    let start = clock::now();
    let made = work();
    CODE_TIME.set(CODE_TIME.get() + clock::now() - start);
    made
}

/// The nanoseconds that this thread has spent in [`making_code`] since the last call.
pub(crate) fn take_code_time() -> u64 {
    CODE_TIME.take()
}
