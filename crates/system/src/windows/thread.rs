//! Threads, and the unloading of the library.

use std::ptr::null_mut;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::SystemInformation::GROUP_AFFINITY;
use windows_sys::Win32::System::Threading::*;

use super::machine::GROUP_SIZE;

pub fn wait(word: &AtomicU32, seen: u32, timeout: Option<Duration>) {
    let rounded_up = |time: Duration| time.as_micros().div_ceil(1000).min((INFINITE - 1).into());
    let milliseconds = timeout.map_or(INFINITE, |time| rounded_up(time) as u32);
    // SAFETY: it only reads the two words, which are alive.
    unsafe { WaitOnAddress(word.as_ptr().cast(), (&raw const seen).cast(), 4, milliseconds) };
}

pub fn wake_all(word: &AtomicU32) {
    // SAFETY: the address is only a key.
    unsafe { WakeByAddressAll(word.as_ptr().cast()) };
}

#[inline]
pub fn id() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { GetCurrentThreadId() as usize }
}

/// A thread runs in one group of processors, so the threads take turns at choosing it.
pub fn confine(cpus: &[usize], index: usize) {
    let group = cpus[index % cpus.len()] / GROUP_SIZE;
    let members = cpus.iter().filter(|&cpu| cpu / GROUP_SIZE == group);
    let mask = members.fold(0, |mask, cpu| mask | 1 << (cpu % GROUP_SIZE));
    let affinity = GROUP_AFFINITY { Mask: mask, Group: group as u16, Reserved: [0; 3] };
    // SAFETY: the affinity is valid for the call, and the old one need not be returned.
    unsafe { SetThreadGroupAffinity(GetCurrentThread(), &affinity, null_mut()) };
}

pub fn stack_bytes() -> usize {
    crate::COMPILER_STACK
}

/// A new thread inherits no modes.
pub fn reset_arithmetic() {}

/// There is no `fork`.
pub fn on_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

/// The system ends all other threads before it runs a library's destructors.
pub fn on_exit(_: extern "C" fn()) {}

pub fn keep_library() {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags the name is any address in the library.
    unsafe { GetModuleHandleExW(flags, keep_library as *const u16, &mut null_mut()) };
}
