//! Sleeping until a word changes.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Sleeps unless the word has changed from `seen`. It may return early.
pub fn wait(word: &AtomicU32, seen: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|time| libc::timespec {
        tv_sec: time.as_secs() as libc::time_t,
        tv_nsec: time.subsec_nanos().into(),
    });
    call(word, libc::FUTEX_WAIT, seen, timeout.as_ref());
}

pub fn wake_all(word: &AtomicU32) {
    call(word, libc::FUTEX_WAKE, i32::MAX.cast_unsigned(), None);
}

fn call(word: &AtomicU32, operation: libc::c_int, value: u32, timeout: Option<&libc::timespec>) {
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    let timeout = timeout.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: both operations only read the word and the timeout, which are alive.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout) };
}
