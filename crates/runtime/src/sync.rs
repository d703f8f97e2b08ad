//! Locks that survive a panic, and that a [`fork`] never finds taken.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{OnceLock, PoisonError};
use std::time::{Duration, Instant};

use oxcl_system::thread;

use crate::fork::{self, Hold};

/// A mutex without poisoning: a panic is reported to the caller it happened to, and to no other.
#[derive(Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

pub struct Guard<'a, T> {
    value: std::sync::MutexGuard<'a, T>,
    mutex: &'a Mutex<T>,
    // Last, so that it outlasts the lock.
    _hold: Hold,
}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        let _hold = Hold::new();
        Guard { value: self.0.lock().unwrap_or_else(PoisonError::into_inner), mutex: self, _hold }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// The standard library's would take the mutex back without holding forks off.
#[derive(Default)]
pub(crate) struct Condvar {
    notifications: AtomicU32,
}

impl Condvar {
    pub fn notify_all(&self) {
        self.notifications.fetch_add(1, Relaxed);
        thread::wake_all(&self.notifications);
    }

    /// It may return for no reason.
    pub fn wait<'a, T>(&self, guard: Guard<'a, T>, timeout: Option<Duration>) -> Guard<'a, T> {
        let (mutex, seen) = (guard.mutex, self.notifications.load(Relaxed));
        drop(guard);
        thread::wait(&self.notifications, seen, timeout);
        mutex.lock()
    }

    /// Waits while the condition holds, but no longer than `timeout`.
    pub fn wait_while<'a, T>(
        &self,
        mut guard: Guard<'a, T>,
        timeout: Duration,
        condition: impl Fn(&T) -> bool,
    ) -> Guard<'a, T> {
        let deadline = Instant::now() + timeout;
        while condition(&guard)
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            guard = self.wait(guard, Some(left));
        }
        guard
    }
}

/// [`OnceLock::get_or_init`], which a fork never finds half done.
#[inline]
pub fn get_or_init<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| fork::excluded(|| cell.get_or_init(make)))
}
