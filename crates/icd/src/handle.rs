//! Handles. One is the address of an object in its `Arc`, and each of the application's references
//! is a strong count.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use opencl_sys::{cl_int, cl_uint};
use oxcl_runtime::{Header, Object, Result, audit};

use crate::call::{list, status};
use crate::dispatch;

/// The lowest and the highest handle so far. A number that is passed by mistake for a handle is
/// unlikely to lie between them, and so is refused without being followed.
static LOWEST: AtomicUsize = AtomicUsize::new(usize::MAX);
static HIGHEST: AtomicUsize = AtomicUsize::new(0);

fn is_among_handles(address: usize) -> bool {
    (LOWEST.load(Relaxed)..=HIGHEST.load(Relaxed)).contains(&address)
}

/// The object, for the length of a call that runs no callback which might release it.
pub unsafe fn borrow<T: Object>(handle: *mut c_void) -> Result<ManuallyDrop<Arc<T>>> {
    let header = handle.cast::<Header>();
    if !is_among_handles(header.addr()) || !header.is_aligned() || !(*header).is_of::<T>() {
        audit::bad_handle(header.addr());
        return Err(T::invalid());
    }
    Ok(ManuallyDrop::new(Arc::from_raw(handle.cast())))
}

pub unsafe fn owned<T: Object>(handle: *mut c_void) -> Result<Arc<T>> {
    borrow(handle).map(|object| Arc::clone(&object))
}

/// `None` for a null handle.
pub unsafe fn optional<T: Object>(handle: *mut c_void) -> Result<Option<Arc<T>>> {
    (!handle.is_null()).then(|| owned(handle)).transpose()
}

/// The objects of a list, which is null exactly if it is empty.
pub unsafe fn all<T: Object>(handles: *const *mut c_void, count: cl_uint) -> Result<Vec<Arc<T>>> {
    list(handles, count as usize)?.iter().map(|handle| owned(*handle)).collect()
}

/// The handle of an object that the application cannot retain.
pub fn lend<T: Object>(object: &Arc<T>) -> *mut c_void {
    object.header().dispatch.store(std::ptr::from_ref(&dispatch::TABLE) as usize, Relaxed);
    let handle = Arc::as_ptr(object).cast_mut();
    if !is_among_handles(handle.addr()) {
        LOWEST.fetch_min(handle.addr(), Relaxed);
        HIGHEST.fetch_max(handle.addr(), Relaxed);
    }
    handle.cast()
}

/// Gives the application a reference.
pub fn give<T: Object>(object: Arc<T>) -> *mut c_void {
    object.header().references.fetch_add(1, Relaxed);
    lend(&ManuallyDrop::new(object))
}

pub unsafe extern "C" fn retain<T: Object>(handle: *mut c_void) -> cl_int {
    status(|| owned::<T>(handle).map(|object| _ = give(object)))
}

pub unsafe extern "C" fn release<T: Object>(handle: *mut c_void) -> cl_int {
    status(|| {
        let object = borrow::<T>(handle)?;
        // One release too many must not take a reference of the runtime's own.
        object
            .header()
            .references
            .fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1))
            .map_err(|_| T::invalid())?;
        audit::releasing(&object);
        drop(ManuallyDrop::into_inner(object));
        Ok(())
    })
}
