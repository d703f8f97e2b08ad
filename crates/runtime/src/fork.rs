//! Keeps `fork` from copying a lock that some other thread holds, which the child could never take.
//!
//! A thread holds forks off while it has one of the runtime's locks or is in the compiler, and a
//! fork waits until no thread does. Kernels, callbacks and waits may last for ever, so none of them
//! runs under a hold. Neither does a wait for another thread that has yet to take one.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

use oxcl_system::thread;

/// How many threads hold forks off. Threads count in different cache lines, as far as these go.
static HOLDERS: [Holders; 64] = [const { Holders(AtomicU32::new(0)) }; _];
/// 1 from the start of a fork until it is done.
static IS_FORKING: AtomicU32 = AtomicU32::new(0);
static GENERATION: AtomicU32 = AtomicU32::new(0);

#[repr(align(128))]
struct Holders(AtomicU32);

struct Thread {
    /// 0 until it is needed.
    number: Cell<usize>,
    holds: Cell<u32>,
}

thread_local! {
    static THREAD: Thread = const { Thread { number: Cell::new(0), holds: Cell::new(0) } };
}

/// Changes in a forked child. Whoever keeps threads compares it to learn that they are gone.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Runs `work` with no fork in the middle of it.
pub fn excluded<T>(work: impl FnOnce() -> T) -> T {
    let _hold = Hold::new();
    work()
}

/// Names the calling thread. Unlike the system's names, it is not given out again in a child.
#[inline]
pub(crate) fn thread_number() -> usize {
    THREAD.with(Thread::number)
}

/// No other thread forks while it lives. It stays on its thread.
pub(crate) struct Hold(PhantomData<*const ()>);

impl Hold {
    #[inline]
    pub fn new() -> Self {
        THREAD.with(|thread| {
            if thread.holds.replace(thread.holds.get() + 1) == 0 {
                enter(thread.holders());
            }
        });
        Self(PhantomData)
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        THREAD.with(|thread| {
            if thread.holds.replace(thread.holds.get() - 1) == 1 {
                thread.holders().fetch_sub(1, Release);
            }
        });
    }
}

#[inline]
fn enter(holders: &AtomicU32) {
    holders.fetch_add(1, SeqCst);
    while IS_FORKING.load(SeqCst) != 0 {
        holders.fetch_sub(1, Relaxed);
        thread::wait(&IS_FORKING, 1, None);
        holders.fetch_add(1, SeqCst);
    }
}

impl Thread {
    #[inline]
    fn number(&self) -> usize {
        if self.number.get() == 0 {
            self.number.set(enrol());
        }
        self.number.get()
    }

    #[inline]
    fn holders(&self) -> &'static AtomicU32 {
        &HOLDERS[self.number() % HOLDERS.len()].0
    }

    /// What this thread adds to a count. It has a hold when it forks only in a signal handler.
    fn share_of(&self, holders: &Holders) -> u32 {
        (self.holds.get() != 0 && std::ptr::eq(self.holders(), &holders.0)).into()
    }
}

/// A number for a new thread. The first also installs the handlers.
#[cold]
fn enrol() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    // A `Once` would be one more lock for a fork to copy.
    static HAS_HANDLERS: AtomicBool = AtomicBool::new(false);
    if !HAS_HANDLERS.swap(true, Relaxed) {
        thread::on_fork(before_fork, in_parent, in_child);
    }
    THREADS.fetch_add(1, Relaxed) + 1
}

extern "C" fn before_fork() {
    while IS_FORKING.swap(1, SeqCst) != 0 {
        thread::wait(&IS_FORKING, 1, None);
    }
    for holders in &HOLDERS {
        while holders.0.load(SeqCst) > THREAD.with(|thread| thread.share_of(holders)) {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
    // Another library's handlers may call the API, and must not wait for this very fork.
    THREAD.with(|thread| thread.holds.update(|holds| holds + 1));
}

extern "C" fn in_parent() {
    THREAD.with(|thread| thread.holds.update(|holds| holds - 1));
    IS_FORKING.store(0, SeqCst);
    thread::wake_all(&IS_FORKING);
}

extern "C" fn in_child() {
    THREAD.with(|thread| thread.holds.update(|holds| holds - 1));
    GENERATION.fetch_add(1, Relaxed);
    // A thread that was just backing off is still counted.
    for holders in &HOLDERS {
        holders.0.store(THREAD.with(|thread| thread.share_of(holders)), Relaxed);
    }
    IS_FORKING.store(0, SeqCst);
}
