//! What a thread needs to run kernels: scratch memory, a stack, and the floating-point state.

use std::cell::Cell;
use std::io;

use oxcl_system::{Mapping, Stack};

/// A kernel's own variables live in scratch. Its callees may have all 16 MiB of private memory here, beside spills.
const STACK_SIZE: usize = 20 << 20;

/// A thread keeps this much scratch between launches.
const KEPT_SCRATCH: usize = 64 << 20;
const LEAST_SCRATCH: usize = 1 << 20;
/// Before and after the scratch. A masked access takes hundreds of cycles if a lane that is off lies in an absent page.
const MARGIN: usize = 4096;

thread_local! {
    static KEPT: Cell<Option<Workspace>> = const { Cell::new(None) };
}

struct Workspace {
    stack: Stack,
    scratch: Mapping,
}

impl Workspace {
    fn take(scratch_size: usize) -> io::Result<Self> {
        let new_scratch = || Mapping::sparse(scratch_size.max(LEAST_SCRATCH));
        match KEPT.try_with(Cell::take).ok().flatten() {
            Some(kept) if kept.scratch.size() >= scratch_size => Ok(kept),
            Some(Self { stack, .. }) => Ok(Self { stack, scratch: new_scratch()? }),
            None => Ok(Self { stack: Stack::new(STACK_SIZE)?, scratch: new_scratch()? }),
        }
    }
}

/// Calls `work` with page-aligned scratch, on a stack of ours, rounding to nearest with no traps.
/// The thread may be the application's, whose stack may be tiny and whose modes may be anything.
///
/// # Safety
///
/// `work` does not unwind.
pub unsafe fn enter(
    scratch_size: usize,
    flush_denormals: bool,
    work: impl FnOnce(*mut u8),
) -> io::Result<()> {
    let mut workspace = Workspace::take(scratch_size.saturating_add(2 * MARGIN))?;
    let scratch = workspace.scratch.start().wrapping_add(MARGIN);
    for margin in [scratch.wrapping_sub(1), scratch.wrapping_add(scratch_size)] {
        // SAFETY: the byte is in this thread's own mapping.
        unsafe { margin.write_volatile(0) };
    }
    let outer = float_control::get();
    float_control::set(
        float_control::IEEE | if flush_denormals { float_control::FLUSH } else { 0 },
    );
    oxcl_system::on_stack(&mut workspace.stack, || work(scratch));
    float_control::set(outer);
    if workspace.scratch.size() <= KEPT_SCRATCH {
        // This fails only while the thread exits, and then the workspace is freed.
        KEPT.try_with(|kept| kept.set(Some(workspace))).ok();
    }
    Ok(())
}

#[cfg(target_arch = "x86_64")]
mod float_control {
    use std::arch::asm;

    pub const IEEE: u32 = 0x1f80;
    pub const FLUSH: u32 = 0x8040;

    pub fn get() -> u32 {
        let mut state = 0;
        // SAFETY: stores MXCSR to a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack)) };
        state
    }

    pub fn set(state: u32) {
        // SAFETY: no reserved bit is set, and `enter` restores the state that it found.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod float_control {
    use std::arch::asm;

    pub const IEEE: u64 = 0;
    pub const FLUSH: u64 = 1 << 24;

    pub fn get() -> u64 {
        let state;
        // SAFETY: only reads FPCR.
        unsafe { asm!("mrs {}, fpcr", out(reg) state, options(nostack)) };
        state
    }

    pub fn set(state: u64) {
        // SAFETY: no reserved bit is set, and `enter` restores the state that it found.
        unsafe { asm!("msr fpcr, {}", in(reg) state, options(nostack)) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_callers_floating_point_state_is_replaced_and_restored() {
        let original = float_control::get();
        let flushing = float_control::IEEE | float_control::FLUSH;
        let mut inside = flushing;
        float_control::set(flushing);
        // SAFETY: the closure cannot panic.
        unsafe { enter(0, false, |_| inside = float_control::get()) }.unwrap();
        let after = float_control::get();
        float_control::set(original);
        assert_eq!((inside, after), (float_control::IEEE, flushing));
    }

    #[test]
    fn a_thread_with_a_tiny_stack_runs_deep_work() {
        let deep = || {
            let mut sum = 0;
            let work = |_| sum = std::hint::black_box([1_u8; 1 << 20]).len();
            // SAFETY: the closure cannot panic.
            unsafe { enter(0, false, work) }.unwrap();
            sum
        };
        let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(deep).unwrap();
        assert_eq!(thread.join().unwrap(), 1 << 20);
    }
}
