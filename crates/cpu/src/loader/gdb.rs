//! Tells a debugger of loaded code, through the JIT interface of gdb and lldb.

use std::mem::offset_of;
use std::ptr::null_mut;

use object::elf::SectionHeader64;
use object::{LittleEndian, SectionIndex};
use oxcl_runtime::sync::Mutex;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

/// Guards the descriptor and its list.
static LOCK: Mutex<()> = Mutex::new(());

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor =
    Descriptor { version: 1, action: 0, relevant: null_mut(), first: null_mut() };

/// The debugger keeps a breakpoint here.
#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn announce() {
    // SAFETY: this does nothing, but keeps the call and the stores before it.
    unsafe { std::arch::asm!("nop") };
}

/// An object that the debugger knows of until this is dropped.
pub struct Registration {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is only touched under the lock.
unsafe impl Send for Registration {}
// SAFETY: as above.
unsafe impl Sync for Registration {}

impl Registration {
    /// `headers` is the offset of the section headers. The debugger relocates the rest by the sections' addresses.
    pub fn new(
        mut object: Vec<u8>,
        headers: usize,
        addresses: impl Iterator<Item = (SectionIndex, usize)>,
    ) -> Self {
        type Header = SectionHeader64<LittleEndian>;
        for (section, address) in addresses {
            let field = headers + section.0 * size_of::<Header>() + offset_of!(Header, sh_addr);
            object[field..][..8].copy_from_slice(&(address as u64).to_le_bytes());
        }
        let (size, _guard) = (object.len() as u64, LOCK.lock());
        // SAFETY: the lock is held, and every entry in the list is alive.
        unsafe {
            let next = DESCRIPTOR.first;
            let entry = Entry { next, previous: null_mut(), object: object.as_ptr(), size };
            let entry = Box::into_raw(Box::new(entry));
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
            (DESCRIPTOR.first, DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, entry, REGISTER);
            announce();
            Self { entry, _object: object }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _guard = LOCK.lock();
        // SAFETY: the lock is held, every entry in the list is alive, and this one came from a box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            (DESCRIPTOR.relevant, DESCRIPTOR.action) = (self.entry, UNREGISTER);
            announce();
            drop(Box::from_raw(self.entry));
        }
    }
}
