//! Keeps the compiler apart from the state of the thread that calls it.

use std::thread;

use oxcl_system::thread::{reset_arithmetic, stack_bytes};

use crate::Error;

/// Runs `work` on a large stack with IEEE arithmetic, and turns a panic into an error.
pub fn guarded<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    let work = || {
        // A thread inherits its parent's rounding and flushing, under which constants would fold wrongly.
        reset_arithmetic();
        work()
    };
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("oxcl-compile".into()).stack_size(stack_bytes());
        let thread = builder
            .spawn_scoped(scope, work)
            .map_err(|error| Error::Internal(error.to_string()))?;
        thread.join().unwrap_or_else(|panic| {
            let message = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(Error::Internal(message.unwrap_or("a panic").into()))
        })
    })
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(
            guarded::<()>(|| panic!("lost {}", black_box(7))),
            Err(Error::Internal("lost 7".into()))
        );
    }

    #[test]
    #[cfg(unix)]
    fn the_callers_rounding_does_not_reach_the_compiler() {
        use std::ffi::c_int;

        const TOWARDS_ZERO: c_int = if cfg!(target_arch = "aarch64") { 0xc0_0000 } else { 0xc00 };
        unsafe extern "C" {
            fn fesetround(mode: c_int) -> c_int;
        }
        let caller = thread::spawn(|| {
            // SAFETY: this thread does no arithmetic of its own.
            assert_eq!(unsafe { fesetround(TOWARDS_ZERO) }, 0);
            guarded(|| Ok((black_box(1f32) / black_box(3f32)).to_bits()))
        });
        assert_eq!(caller.join().unwrap(), Ok(0x3eaa_aaab));
    }
}
