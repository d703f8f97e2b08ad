//! Locks that survive a panic and a `fork`.
//!
//! The standard library's are plain futexes. Locks that park threads in a global table would keep
//! pointers to the stacks of threads that a forked child does not have.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{MutexGuard, Once, PoisonError};

/// A mutex without poisoning: a panic is reported to the caller it happened to, and to no other.
#[derive(Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        unpoisoned(self.0.lock())
    }
}

pub(crate) fn unpoisoned<T>(result: Result<T, PoisonError<T>>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Changes in a forked child, once [`count_forks`] has been called.
pub(crate) fn fork_count() -> u32 {
    FORKS.load(Ordering::Relaxed)
}

pub(crate) fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler only touches an atomic, and the library is never unloaded.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}
