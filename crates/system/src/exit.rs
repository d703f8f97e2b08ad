//! Keeps `exit` from running the destructors of a library's globals while one of our threads has a job in it.
//!
//! `exit` runs its handlers from the last to the first, and compilers add theirs during their first jobs. So ours is
//! added again and again.

use std::process;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::thread::on_exit;

/// The longest that an exiting process waits for a job.
const PATIENCE: Duration = Duration::from_secs(30);

static RUNNING: AtomicU32 = AtomicU32::new(0);
/// The process that the jobs in `RUNNING` belong to: a forked child has the count but not the threads.
static OWNER: AtomicU32 = AtomicU32::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

/// Runs `job`, unless the process is exiting. `exit` waits for it.
pub fn postpone<T>(job: impl FnOnce() -> T) -> Option<T> {
    renew();
    if OWNER.swap(process::id(), SeqCst) != process::id() {
        RUNNING.store(0, SeqCst);
    }
    RUNNING.fetch_add(1, SeqCst);
    let _running = Running;
    (!has_begun()).then(job)
}

pub fn has_begun() -> bool {
    EXITING.load(SeqCst)
}

pub fn running_jobs() -> u32 {
    if OWNER.load(SeqCst) == process::id() { RUNNING.load(SeqCst) } else { 0 }
}

/// Puts the wait before the handlers that exist now. Returns whether that is still needed, as it is at first.
pub fn renew() -> bool {
    static LEFT: AtomicU32 = AtomicU32::new(4096);
    let is_early = LEFT.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok();
    if is_early && !has_begun() {
        on_exit(finish_jobs);
    }
    is_early
}

/// If this thread calls `exit` during a job, the wait comes first of all, since a thread's own destructors run before
/// any handler.
pub fn watch_this_thread() {
    thread_local!(static WATCH: Watch = const { Watch });
    _ = WATCH.try_with(|_| {});
}

struct Running;

impl Drop for Running {
    fn drop(&mut self) {
        renew();
        RUNNING.fetch_sub(1, SeqCst);
    }
}

struct Watch;

impl Drop for Watch {
    fn drop(&mut self) {
        if running_jobs() > 0 {
            on_exit(finish_jobs);
        }
    }
}

extern "C" fn finish_jobs() {
    if EXITING.swap(true, SeqCst) {
        return;
    }
    let start = Instant::now();
    while running_jobs() > 0 && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}
