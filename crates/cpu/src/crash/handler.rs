//! The signal handler.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use oxcl_abi::Group;

use super::watch::{self, Suspect};
use super::{Crash, Pointer};
use crate::mapping::Mapping;

const SIGNALS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
const STACK_SIZE: usize = 256 << 10;

struct Handler {
    /// With its terminating zero.
    reporter: [u8; libc::PATH_MAX as usize],
    /// The application's stack for signals may be too small.
    stack: Mapping,
    previous: [libc::sigaction; SIGNALS.len()],
}

static HANDLER: OnceLock<Handler> = OnceLock::new();

const QUIET: u8 = 0;
const REPORTING: u8 = 1;
const REPORTED: u8 = 2;
static STATE: AtomicU8 = AtomicU8::new(QUIET);

pub fn is_installed() -> bool {
    HANDLER.get().is_some()
}

/// From now on, the first crash in a kernel runs `reporter explain-crash FILE`, and then takes its course.
pub fn install(reporter: &Path) -> io::Result<()> {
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
        if HANDLER.set(Handler { reporter, stack: Mapping::sparse(STACK_SIZE)?, previous }).is_ok()
        {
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
    // SAFETY: the system passes a valid `info` and `context`, only one thread ever takes the stack, nothing here
    // unwinds, and the previous handler gets what its flags ask for.
    unsafe {
        let is_fault = (*info).si_code > 0;
        if let Some((suspect, group)) = watch::interrupted().filter(|_| is_fault)
            && STATE.compare_exchange(QUIET, REPORTING, SeqCst, SeqCst).is_ok()
        {
            let has_address = matches!(signal, libc::SIGSEGV | libc::SIGBUS)
                && (*info).si_code != libc::SI_KERNEL;
            let address = has_address.then(|| (*info).si_addr().addr() as u64);
            let counter = program_counter(&*context.cast());
            psm::on_stack(handler.stack.start(), STACK_SIZE, || {
                _ = handler.report(suspect, group, signal, address, counter);
            });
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

impl Handler {
    fn report(
        &self,
        suspect: &Suspect<'_>,
        group: &Group,
        signal: c_int,
        address: Option<u64>,
        counter: usize,
    ) -> io::Result<()> {
        let inside = suspect.codes.iter().find(|code| code.text.contains(&counter));
        // The device may run a strip of several of the application's groups as one.
        let corner = |is_last: bool| {
            [0, 1, 2].map(|axis| {
                let first = group.group_id[axis] * group.enqueued_local_size[axis];
                let item = if is_last { first + group.local_size[axis] - 1 } else { first };
                item / suspect.local[axis] as u64
            })
        };
        let crash = Crash::<&[Pointer]> {
            signal,
            address,
            instruction: inside.map(|code| (counter - code.text.start, code.text.len())),
            groups: [corner(false), corner(true)],
            pointers: &suspect.pointers,
        };
        // SAFETY: the name ends in a zero, and a descriptor that is not negative is new and ours.
        let mut file = unsafe {
            match libc::memfd_create(c"oxcl crash".as_ptr(), 0) {
                ..0 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        serde_json::to_writer(&file, &crash)?;
        let [variant, program] = inside.unwrap_or(&suspect.codes[0]).recipe;
        [b"\n", variant, program].iter().try_for_each(|part| file.write_all(part))?;

        let mut path = [0_u8; 32];
        write!(&mut path[..], "/proc/self/fd/{}", file.as_raw_fd())?;
        let (reporter, mut child) = (self.reporter.as_ptr().cast(), 0);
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
                {
                }
            }
        }
        Ok(())
    }
}
