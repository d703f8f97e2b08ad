//! Threads, and what befalls them: `fork`, `exit` and the unloading of the library.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Sleeps unless the word has changed from `seen`. It may return early.
pub fn wait(word: &AtomicU32, seen: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|time| libc::timespec {
        tv_sec: time.as_secs() as libc::time_t,
        tv_nsec: time.subsec_nanos().into(),
    });
    futex(word, libc::FUTEX_WAIT, seen, timeout.as_ref());
}

pub fn wake_all(word: &AtomicU32) {
    futex(word, libc::FUTEX_WAKE, i32::MAX.cast_unsigned(), None);
}

fn futex(word: &AtomicU32, operation: c_int, value: u32, timeout: Option<&libc::timespec>) {
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    let timeout = timeout.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: both operations only read the word and the timeout, which are alive.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout) };
}

/// Not 0, and no other living thread's. A signal handler may ask.
#[inline]
pub fn id() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Keeps the calling thread, which has this index in its pool, on `cpus`, and out of the application's asynchronous signals.
pub fn confine(cpus: &[usize], _index: usize) {
    // SAFETY: all zeros is a valid set of either kind, and the calls stay inside the sets.
    unsafe {
        let mut set = std::mem::zeroed();
        for &cpu in cpus.iter().filter(|&&cpu| cpu < libc::CPU_SETSIZE as usize) {
            libc::CPU_SET(cpu, &mut set);
        }
        libc::sched_setaffinity(0, size_of::<libc::cpu_set_t>(), &raw const set);
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&raw mut signals);
        for kept in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGPROF] {
            libc::sigdelset(&raw mut signals, kept);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const signals, std::ptr::null_mut());
    }
}

/// The stack for a thread that compiles, and so recurses over expressions and dominator trees.
/// Untouched stack costs only address space. Where that is limited, most of it is left to the heap.
pub fn stack_bytes() -> usize {
    const LEAST: usize = 8 << 20;
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the output is valid.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    if limit.rlim_cur == libc::RLIM_INFINITY {
        return crate::COMPILER_STACK;
    }
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let used_pages: usize = sizes.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0);
    let free = (limit.rlim_cur as usize).saturating_sub(used_pages * crate::page_size());
    (free / 8).clamp(LEAST, crate::COMPILER_STACK)
}

/// Gives a new thread IEEE arithmetic, in place of its parent's rounding and flushing.
pub fn reset_arithmetic() {
    unsafe extern "C" {
        fn fesetenv(environment: *const c_void) -> c_int;
    }
    // SAFETY: this address is `FE_DFL_ENV` in Linux's C libraries, and Rust assumes that environment.
    unsafe { fesetenv(std::ptr::without_provenance(usize::MAX)) };
}

pub fn on_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the handlers are plain functions, and the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Runs `handler` in `exit`, before the destructors of all static objects that exist now.
pub fn on_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a plain function, and the library is never unloaded.
    unsafe { libc::atexit(handler) };
}

/// Keeps the library loaded for its threads, whatever the application does. Here the linker has seen to that.
pub fn keep_library() {}
