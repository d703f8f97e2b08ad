//! Keeps LLVM from ending the process that it is a guest in.
//!
//! LLVM exits after a fatal error, and its frames cannot be unwound. So each job has a thread of its own, and
//! the fatal-error handler passes the message to the waiting caller and parks that thread for good. A job that has
//! cost a thread is not run again, however often a program retries it.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::thread;
use std::time::Duration;

use oxcl_system::exit;
use oxcl_system::thread::stack_bytes;
use parking_lot::Mutex;

use super::library::Llvm;

const EXITING: &str = "the process is exiting";

/// The jobs that ended in a fatal error, with its message. Nobody waits for this lock, as a forked child might for ever.
static FATAL: Mutex<Vec<(u64, String)>> = Mutex::new(Vec::new());

type Reporter = Box<dyn FnOnce(String)>;

thread_local! {
    static REPORT_FATAL: RefCell<Option<Reporter>> = const { RefCell::new(None) };
}

/// Loads LLVM for the job. `key` tells the job from others.
pub fn isolate<T: Send + 'static>(
    key: u64,
    job: impl FnOnce(&'static Llvm) -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let known = FATAL.try_lock().and_then(|fatal| fatal.iter().find(|it| it.0 == key).cloned());
    if let Some((_, message)) = known {
        return Err(message);
    }
    exit::postpone(|| run_on_thread(key, move || job(prepare()?))).ok_or(EXITING)?
}

fn prepare() -> Result<&'static Llvm, String> {
    static HAS_HANDLER: AtomicBool = AtomicBool::new(false);
    let llvm = Llvm::get()?;
    exit::renew();
    if exit::has_begun() {
        return Err(EXITING.into());
    }
    // Another driver that shares the library may have put its own handler there since the last job.
    if !HAS_HANDLER.swap(true, SeqCst) || exit::running_jobs() == 1 {
        // SAFETY: the handler is a plain function, and this library is never unloaded.
        unsafe {
            (llvm.LLVMResetFatalErrorHandler)();
            (llvm.LLVMInstallFatalErrorHandler)(report_and_park);
        }
    }
    Ok(llvm)
}

fn run_on_thread<T: Send + 'static>(
    key: u64,
    job: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let (sender, receiver) = sync_channel(1);
    let body = move || {
        let on_fatal = sender.clone();
        REPORT_FATAL.set(Some(Box::new(move |message| {
            if let Some(mut fatal) = FATAL.try_lock() {
                fatal.push((key, message.clone()));
            }
            drop(on_fatal.send(Err(message)))
        })));
        drop(sender.send(job()));
    };
    let builder = thread::Builder::new().name("oxcl-llvm".into()).stack_size(stack_bytes());
    builder.spawn(body).map_err(|error| format!("cannot start a thread: {error}"))?;
    let mut patience = Duration::from_millis(1);
    loop {
        match receiver.recv_timeout(patience) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) if exit::renew() => {}
            Err(RecvTimeoutError::Timeout) => patience = Duration::MAX,
            Err(_) => return Err("the code generator's thread panicked".into()),
        }
    }
}

extern "C" fn report_and_park(reason: *const c_char) {
    // SAFETY: LLVM passes a C string that lives for the call.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy().into_owned();
    let Some(report) = REPORT_FATAL.take() else {
        // The error is another driver's, and ends the process as it would without us.
        _ = writeln!(std::io::stderr(), "LLVM ERROR: {reason}");
        return;
    };
    report(reason);
    loop {
        thread::park();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_with_a_fatal_error_runs_once() {
        let fatal = |_| {
            report_and_park(c"cannot select".as_ptr());
            Ok(())
        };
        assert_eq!(isolate(1, fatal), Err("cannot select".into()));
        assert_eq!(isolate(2, |_| Ok(())), Ok(()));
        assert_eq!(isolate(1, |_| Ok(())), Err("cannot select".into()));
    }
}
