//! The CUDA driver: loading it, and calling it in a context of our own.

mod api;
mod garbage;

use std::ffi::c_int;
use std::ops::Deref;
use std::time::{Duration, Instant};

pub use api::*;
pub use garbage::Garbage;
use oxcl_runtime::{Result, ensure, error, fork};

/// Calls the driver, inside an `unsafe` block, and turns its status into a `Result`.
macro_rules! cu {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $api.check(stringify!($function), ($api.$function)($($argument),*))
    };
}
pub(crate) use cu;

impl Api {
    /// The driver does not work in a forked child, and its locks may be taken there for good.
    pub fn check_process(&self) -> Result<()> {
        ensure!(
            self.generation == fork::generation(),
            CL_OUT_OF_RESOURCES,
            "a forked process cannot use a GPU that its parent had listed"
        );
        Ok(())
    }

    #[inline]
    pub fn check(&self, function: &str, status: Status) -> Result<()> {
        match status {
            Status::SUCCESS => Ok(()),
            Status::OUT_OF_MEMORY => Err(error!(
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
                "{function}: {}",
                self.describe(status)
            )),
            _ => Err(error!(CL_OUT_OF_RESOURCES, "{function}: {}", self.describe(status))),
        }
    }
}

/// A context that only oxcl uses, so that neither it nor the application's own CUDA work waits for the other.
/// It lasts as long as the process.
#[derive(Clone, Copy)]
pub struct Context {
    api: &'static Api,
    handle: Handle,
    bin: &'static garbage::Bin,
}

impl Context {
    pub fn new(api: &'static Api, device: c_int) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the output is valid.
        unsafe { cu!(api, cuCtxCreate_v2(&mut handle, 0, device)) }?;
        // Creating a context also makes it current.
        drop(Current(api));
        Ok(Self { api, handle, bin: Box::leak(Box::default()) })
    }

    pub fn check_process(self) -> Result<()> {
        self.api.check_process()
    }

    pub fn enter(self) -> Result<Current> {
        self.api.check_process()?;
        // SAFETY: the context is never destroyed.
        unsafe { cu!(self.api, cuCtxPushCurrent_v2(self.handle)) }.map(|()| Current(self.api))
    }

    /// Frees something. That fails only after a fault or a fork, or during exit, when nothing can be done.
    pub fn release(self, free: impl FnOnce(&Api) -> Status) {
        if let Ok(current) = self.enter() {
            let _ = free(&current);
        }
    }
}

/// While it lives, our context is this thread's. Afterwards the application's is again.
pub struct Current(&'static Api);

impl Deref for Current {
    type Target = Api;

    fn deref(&self) -> &Api {
        self.0
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: the output is valid.
        let _ = unsafe { (self.0.cuCtxPopCurrent_v2)(&mut Handle::default()) };
    }
}

impl Current {
    /// Asks until the GPU has got there. Once the wait is long it sleeps, for a share of the time so far.
    pub fn wait(&self, query: impl Fn(&Api) -> Status) -> Result<()> {
        const SPIN: Duration = Duration::from_millis(10);
        const LONGEST_NAP: Duration = Duration::from_millis(2);
        let start = Instant::now();
        loop {
            match query(self) {
                Status::NOT_READY => {}
                status => return self.check("the GPU's work failed", status),
            }
            match start.elapsed() {
                waited if waited > SPIN => std::thread::sleep((waited / 256).min(LONGEST_NAP)),
                _ => std::hint::spin_loop(),
            }
        }
    }
}
