//! The sanitizer's view across commands: what orders them, and the [`Ledger`] of the memory that they use.
//!
//! Under the sanitizer there is only the CPU device, so memory is known by its host address. All of the application's
//! threads count as one host, which can hide a race but never invent one. Without [`start`], every function here
//! returns at once.

mod access;
mod command;
mod host;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use opencl_sys::*;
use oxcl_sanitize::{Chains, Clock, Finding, Kind, Ledger, Party, Place, Touch};

pub(crate) use self::access::transferred;
pub use self::access::{Accesses, Prior, prior, record};
pub(crate) use self::command::{Pending, QueueClocks};
use crate::sync::{Guard, Mutex};
use crate::{Memory, Object};

type Bytes = Range<u64>;

const MOST_HANDLES: usize = 1 << 16;

struct Audit {
    log: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ledger: Ledger,
    chains: Chains,
    /// The commands whose end the host knows of.
    host: Clock,
    snapshots: host::Snapshots,
    /// The memory objects that were released last. While these are kept, no other object gets their addresses.
    handles: VecDeque<Weak<dyn Send + Sync>>,
}

static AUDIT: OnceLock<Audit> = OnceLock::new();

/// Findings are appended to `log`. Only the first call counts, and it comes before any context is made.
pub fn start(log: PathBuf) {
    _ = AUDIT.set(Audit { log, state: Mutex::default() });
}

#[inline]
pub(crate) fn is_on() -> bool {
    AUDIT.get().is_some()
}

#[inline]
fn state() -> Option<Guard<'static, State>> {
    AUDIT.get().map(|audit| audit.state.lock())
}

pub fn report(findings: &[Finding]) {
    if let Some(Audit { log, .. }) = AUDIT.get()
        && let Err(cause) = oxcl_sanitize::append_findings(log, findings)
    {
        tracing::error!("cannot write findings to {}: {cause}", log.display());
    }
}

fn place(touch: &Touch, bytes: &Bytes) -> Place {
    let (name, extent) = &touch.object;
    Place {
        object: name.clone(),
        memory: oxcl_sanitize::Memory::Global,
        offset: bytes.start.wrapping_sub(extent.start).cast_signed(),
        bytes: bytes.end - bytes.start,
        object_size: extent.end - extent.start,
    }
}

/// A fault between a command's access and something else.
fn between(kind: Kind, touch: &Touch, bytes: &Bytes, other: Option<Party>) -> Finding {
    let (kernel, at) = (touch.kernel.clone(), touch.party.clone());
    Finding { kind, kernel, at, other, place: Some(place(touch, bytes)), count: 1 }
}

fn bytes_of(memory: &Memory) -> Bytes {
    let start = memory.address(crate::memory::Place::HOST).unwrap_or(0);
    start..start + memory.size() as u64
}

/// Whether the host may read and write it with no command.
fn is_shared_with_host(memory: &Memory) -> bool {
    memory.flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0
        || memory.usm.as_ref().is_some_and(|usm| usm.kind.code() != CL_MEM_TYPE_DEVICE_INTEL)
}

/// Whether every write to it is seen. An image is left out, since a filter reads texels that it gives no weight.
fn tracks_writes(memory: &Memory) -> bool {
    !is_shared_with_host(memory)
        && memory.flags & CL_MEM_USE_HOST_PTR == 0
        && memory.check_buffer().is_ok()
}

/// A memory object has got storage of its own.
#[inline]
pub(crate) fn created(memory: &Memory) {
    if let Some(mut state) = state() {
        state.ledger.forget(&bytes_of(memory));
        let is_written = !tracks_writes(memory) || memory.flags & CL_MEM_COPY_HOST_PTR != 0;
        state.ledger.set_written(bytes_of(memory), is_written);
        if memory.flags & CL_MEM_USE_HOST_PTR != 0 {
            // The application may put the memory to any use now.
            let bytes = bytes_of(memory);
            memory.destructors.push(Box::new(move || forget(&bytes)));
        }
    }
}

/// The application has freed an allocation, whatever commands still name it.
pub(crate) fn freed(memory: &Memory) {
    let Some(mut state) = state() else { return };
    let bytes = bytes_of(memory);
    if let Some((touch, part)) = state.ledger.conflict(&bytes, &state.host, true, false) {
        let host = Party::of_command("release", "the host, which had not waited");
        report(&[between(Kind::UseAfterRelease, &touch, &part, Some(host))]);
    }
    state.ledger.release(bytes);
}

/// The device holds on to memory that nothing should use any more.
pub fn quarantine(bytes: Bytes) {
    state().into_iter().for_each(|mut state| state.ledger.release(bytes.clone()));
}

/// The memory is no longer OpenCL's.
pub fn forget(bytes: &Bytes) {
    state().into_iter().for_each(|mut state| state.ledger.forget(bytes));
}

/// A launch may have written any of these bytes.
pub fn written(bytes: Bytes) {
    if let Some(mut state) = state() {
        state.ledger.set_written(bytes.clone(), true);
        state.snapshots.note_write(bytes);
    }
}

/// Changes to memory that waiting commands use are no longer known to be races of the host's.
pub fn excuse_host() {
    state().into_iter().for_each(|mut state| state.snapshots.excuse_all());
}

/// The application is giving up a reference.
#[inline]
pub fn releasing<T: Object>(object: &Arc<T>) {
    if T::TAG == Memory::TAG
        && let Some(mut state) = state()
    {
        if state.handles.len() == MOST_HANDLES {
            state.handles.pop_front();
        }
        state.handles.push_back(Arc::downgrade(object) as _);
    }
}

/// The application has passed a handle that is no live object.
#[cold]
pub fn bad_handle(address: usize) {
    // A live object may just be of the wrong type for the call.
    let is_it = |handle: &Weak<dyn Send + Sync>| {
        handle.as_ptr().addr() == address && handle.strong_count() == 0
    };
    if state().is_some_and(|state| state.handles.iter().any(is_it)) {
        misused("handle of a released memory object passed", "");
    }
}

/// The runtime has refused the host's use of released memory.
pub(crate) fn misused(action: &str, kernel: &str) {
    let (kind, at) = (Kind::UseAfterRelease, Party::of_command(action, "the host"));
    report(&[Finding { kind, kernel: kernel.into(), at, other: None, place: None, count: 1 }]);
}

/// The host learns that the commands of a clock are over.
#[inline]
pub(crate) fn observed(clock: &OnceLock<Clock>) {
    if let Some(clock) = clock.get() {
        state().into_iter().for_each(|mut state| state.host.join(clock));
    }
}

/// The host sets a user event, which then stands for all that it knows.
pub(crate) fn signalled(clock: &OnceLock<Clock>) {
    if let Some(mut state) = state() {
        state.snapshots.excuse_all();
        _ = clock.set(state.host.clone());
    }
}
