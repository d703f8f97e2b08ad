//! The handler of signals from the processor, which passes each on to the application's own.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use super::memory::file_in_memory;
use crate::{Fault, Stack};

const SIGNALS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
const STACK_SIZE: usize = 256 << 10;

struct Handler {
    /// With its terminating zero.
    reporter: [u8; libc::PATH_MAX as usize],
    /// The application's stack for signals may be too small.
    stack: Mutex<Stack>,
    is_ours: fn() -> bool,
    report: fn(&Fault),
    previous: [libc::sigaction; SIGNALS.len()],
}

static HANDLER: OnceLock<Handler> = OnceLock::new();

const QUIET: u8 = 0;
const REPORTING: u8 = 1;
const REPORTED: u8 = 2;
static STATE: AtomicU8 = AtomicU8::new(QUIET);

pub fn are_caught() -> bool {
    HANDLER.get().is_some()
}

/// From now on, the first fault of a thread for which `is_ours` holds calls `report`, and then takes its course.
/// Both run in a signal handler, with a heap that may be damaged.
pub fn catch(reporter: &Path, is_ours: fn() -> bool, report: fn(&Fault)) -> io::Result<()> {
    let (path, mut reporter) =
        (reporter.as_os_str().as_encoded_bytes(), [0; libc::PATH_MAX as usize]);
    (&mut reporter[..libc::PATH_MAX as usize - 1]).write_all(path)?;
    // SAFETY: all zeros is a valid action, and the calls only read and write the actions that they are given.
    unsafe {
        let previous = SIGNALS.map(|signal| {
            let mut action = std::mem::zeroed();
            libc::sigaction(signal, null_mut(), &mut action);
            action
        });
        let stack = Stack::new(STACK_SIZE)?.into();
        if HANDLER.set(Handler { reporter, stack, is_ours, report, previous }).is_ok() {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            for signal in SIGNALS {
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }
    Ok(())
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let (Some(handler), Some(index)) = (HANDLER.get(), SIGNALS.iter().position(|&it| it == signal))
    else {
        return;
    };
    // SAFETY: the system passes a valid `info` and `context`, nothing here unwinds,
    // and the previous handler gets what its flags ask for.
    unsafe {
        let is_fault = (*info).si_code > 0;
        if is_fault
            && (handler.is_ours)()
            && STATE.compare_exchange(QUIET, REPORTING, SeqCst, SeqCst).is_ok()
        {
            let has_address = matches!(signal, libc::SIGSEGV | libc::SIGBUS)
                && (*info).si_code != libc::SI_KERNEL;
            let address = has_address.then(|| (*info).si_addr().addr() as u64);
            let cause = match signal {
                libc::SIGSEGV => "segmentation fault",
                libc::SIGBUS => "bus error",
                libc::SIGILL => "illegal instruction",
                _ => "arithmetic trap",
            };
            let fault = Fault { cause, address, instruction: program_counter(&*context.cast()) };
            if let Ok(mut stack) = handler.stack.try_lock() {
                crate::on_stack(&mut *stack, || (handler.report)(&fault));
            }
            STATE.store(REPORTED, SeqCst);
        }
        // Other threads tend to crash too, and must not end the process in mid-report.
        while STATE.load(SeqCst) == REPORTING {
            libc::usleep(1000);
        }
        let previous = &handler.previous[index];
        match previous.sa_sigaction {
            libc::SIG_IGN if !is_fault => {}
            // A fault comes again when the instruction runs again.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, previous, null_mut());
                if !is_fault {
                    libc::raise(signal);
                }
            }
            function if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                type WithInfo = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
                std::mem::transmute::<usize, WithInfo>(function)(signal, info, context);
            }
            function => {
                if previous.sa_flags & libc::SA_RESETHAND != 0 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                std::mem::transmute::<usize, extern "C" fn(c_int)>(function)(signal);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn program_counter(context: &libc::ucontext_t) -> usize {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
}

#[cfg(target_arch = "aarch64")]
fn program_counter(context: &libc::ucontext_t) -> usize {
    context.uc_mcontext.pc as usize
}

/// Runs `reporter explain-crash FILE` on what `write` puts in that file, and allocates nothing.
pub fn explain(write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let handler = HANDLER.get().ok_or(io::ErrorKind::NotFound)?;
    let mut file = file_in_memory(c"oxcl crash", 0)?;
    write(&mut file)?;
    let mut path = [0_u8; 32];
    write!(&mut path[..], "/proc/self/fd/{}", file.as_raw_fd())?;
    let (reporter, mut child) = (handler.reporter.as_ptr().cast(), 0);
    let words = [reporter, c"explain-crash".as_ptr(), path.as_ptr().cast(), std::ptr::null()];
    // SAFETY: the strings and both lists are terminated. The environment is left out, since it may lie on the heap.
    unsafe {
        let (words, environment) = (words.as_ptr().cast(), [null_mut()]);
        if libc::posix_spawn(
            &mut child,
            reporter,
            null_mut(),
            null_mut(),
            words,
            environment.as_ptr(),
        ) == 0
        {
            while libc::waitpid(child, null_mut(), 0) < 0
                && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
            {}
        }
    }
    Ok(())
}
