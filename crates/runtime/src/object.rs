//! What all objects have in common.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use crate::sync::Mutex;
use crate::{Error, error};

/// The first field of every object. It lets a C interface use an object's address as its handle.
#[repr(C)]
pub struct Header {
    /// The address of the dispatch table, which an ICD loader reads. The runtime never does.
    pub dispatch: AtomicUsize,
    tag: AtomicU32,
    /// The application's references, which the runtime only reports.
    pub references: AtomicU32,
}

impl Header {
    pub(crate) fn of<T: Object>() -> Self {
        Self { dispatch: 0.into(), tag: T::TAG.into(), references: 0.into() }
    }

    pub fn is_of<T: Object>(&self) -> bool {
        self.tag.load(Ordering::Relaxed) == T::TAG
    }
}

impl Drop for Header {
    /// Makes most uses of a dangling handle an error.
    fn drop(&mut self) {
        self.tag.store(0, Ordering::Release);
    }
}

/// # Safety
///
/// The type is `repr(C)`, starts with its [`Header`] and always lives in an `Arc`.
pub unsafe trait Object: Send + Sync + 'static {
    const TAG: u32;

    fn header(&self) -> &Header;

    /// The error for a handle that is not of this type.
    fn invalid() -> Error;

    fn reference_count(&self) -> u32 {
        self.header().references.load(Ordering::Relaxed)
    }
}

macro_rules! objects {
    ($($object:ident, $tag:literal, $code:ident, $noun:literal;)*) => {$(
        const _: () = assert!(std::mem::offset_of!(crate::$object, header) == 0);

        // SAFETY: the offset is checked above, and the constructors return an `Arc`.
        unsafe impl Object for crate::$object {
            const TAG: u32 = u32::from_le_bytes(*$tag);

            fn header(&self) -> &Header {
                &self.header
            }

            fn invalid() -> Error {
                error!($code, "the handle is not {}", $noun)
            }
        }
    )*};
}

objects! {
    Platform, b"oxPL", CL_INVALID_PLATFORM, "a platform";
    DeviceId, b"oxDV", CL_INVALID_DEVICE, "a device";
    Context, b"oxCX", CL_INVALID_CONTEXT, "a context";
    Queue, b"oxQU", CL_INVALID_COMMAND_QUEUE, "a command queue";
    Event, b"oxEV", CL_INVALID_EVENT, "an event";
    Memory, b"oxME", CL_INVALID_MEM_OBJECT, "a memory object";
    Sampler, b"oxSA", CL_INVALID_SAMPLER, "a sampler";
    Program, b"oxPR", CL_INVALID_PROGRAM, "a program";
    Kernel, b"oxKE", CL_INVALID_KERNEL, "a kernel";
    CommandBuffer, b"oxCB", CL_INVALID_COMMAND_BUFFER_KHR, "a command buffer";
    MutableCommand, b"oxMC", CL_INVALID_MUTABLE_COMMAND_KHR, "a mutable command";
}

pub type Destructor = Box<dyn FnOnce() + Send>;

/// Callbacks that run, last first, when their object is dropped.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Destructor>>);

impl Destructors {
    pub fn push(&self, destructor: Destructor) {
        self.0.lock().push(destructor);
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let destructors = std::mem::take(&mut *self.0.lock());
        destructors.into_iter().rev().for_each(|destructor| destructor());
    }
}
