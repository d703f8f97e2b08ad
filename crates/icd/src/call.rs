//! The calling conventions that entry points share.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use opencl_sys::*;
use oxcl_runtime::info::Subject;
use oxcl_runtime::{
    Enqueued, Error, Event, Mapped, Object, PropertyList, Queue, Result, Submission, ensure, error,
    without_panic,
};

use crate::handle;

/// Runs the body of an entry point. The log names the function that `F` was written in.
fn logged<T, F>(body: impl FnOnce() -> Result<T>) -> Result<T, cl_int> {
    without_panic(body).map_err(|error| refuse(std::any::type_name::<F>(), &error))
}

#[cold]
fn refuse(path: &str, error: &Error) -> cl_int {
    let mut names = path.split("::").filter(|name| !name.starts_with('{'));
    let function =
        names.clone().find(|name| name.starts_with("cl")).or(names.nth(2)).unwrap_or(path);
    tracing::warn!("{}: {error}", function.split('<').next().unwrap_or(function));
    error.code()
}

/// For an entry point that returns its error code.
pub fn status<F: FnOnce() -> Result<()>>(body: F) -> cl_int {
    logged::<_, F>(body).err().unwrap_or(CL_SUCCESS)
}

unsafe fn pointer_and_code<F>(
    code: *mut cl_int,
    body: impl FnOnce() -> Result<*mut c_void>,
) -> *mut c_void {
    let result = logged::<_, F>(body);
    store(code, result.err().unwrap_or(CL_SUCCESS));
    result.unwrap_or_default()
}

/// For an entry point that returns a pointer, and its error code through `code`.
pub unsafe fn pointer<F: FnOnce() -> Result<*mut c_void>>(
    code: *mut cl_int,
    body: F,
) -> *mut c_void {
    pointer_and_code::<F>(code, body)
}

/// For an entry point that returns a new object.
pub unsafe fn create<T: Object, F: FnOnce() -> Result<Arc<T>>>(
    code: *mut cl_int,
    body: F,
) -> *mut c_void {
    pointer_and_code::<F>(code, || body().map(handle::give))
}

/// The last three parameters of an info query.
#[derive(Clone, Copy)]
pub struct Answer(pub usize, pub *mut c_void, pub *mut usize);

impl Answer {
    /// Reports the size of an answer, and returns where to put it, if anywhere.
    pub unsafe fn room(self, size: usize) -> Result<Option<*mut c_void>> {
        let Self(capacity, value, needed) = self;
        ensure!(
            value.is_null() || size <= capacity,
            CL_INVALID_VALUE,
            "the answer has {size} bytes, and there is room for {capacity}"
        );
        store(needed, size);
        Ok((!value.is_null()).then_some(value))
    }

    pub unsafe fn from(self, subject: &impl Subject, name: cl_uint) -> Result<()> {
        let bytes = subject.answer(name)?;
        if let Some(value) = self.room(bytes.len())? {
            value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        Ok(())
    }
}

/// The last three parameters of an enqueueing call: the wait list, and where its event goes.
#[derive(Clone, Copy)]
pub struct Events(pub cl_uint, pub *const cl_event, pub *mut cl_event);

impl Events {
    pub unsafe fn submission(self, blocking: cl_bool) -> Result<Submission> {
        let wait_list = handle::all(self.1, self.0).map_err(|cause| {
            error!(CL_INVALID_EVENT_WAIT_LIST, "in the wait list, {}", cause.message())
        })?;
        Ok(Submission {
            wait_list,
            wants_event: !self.2.is_null(),
            is_blocking: blocking != CL_FALSE,
            recorder: None,
        })
    }

    pub unsafe fn deliver(self, event: Option<Arc<Event>>) {
        if let Some(event) = event {
            store(self.2, handle::give(event));
        }
    }

    pub unsafe fn enqueue<F: FnOnce(&Arc<Queue>, Submission) -> Enqueued>(
        self,
        queue: cl_command_queue,
        blocking: cl_bool,
        body: F,
    ) -> cl_int {
        let enqueue = || {
            body(&*handle::borrow(queue)?, self.submission(blocking)?)
                .map(|event| self.deliver(event))
        };
        logged::<_, F>(enqueue).err().unwrap_or(CL_SUCCESS)
    }

    pub unsafe fn map<F: FnOnce(&Arc<Queue>, Submission) -> Result<Mapped>>(
        self,
        queue: cl_command_queue,
        blocking: cl_bool,
        code: *mut cl_int,
        body: F,
    ) -> *mut c_void {
        pointer_and_code::<F>(code, || {
            let mapped = body(&*handle::borrow(queue)?, self.submission(blocking)?)?;
            self.deliver(mapped.event);
            Ok(mapped.address as *mut c_void)
        })
    }
}

/// Writes to an optional output.
pub unsafe fn store<T>(output: *mut T, value: T) {
    if !output.is_null() {
        output.write_unaligned(value);
    }
}

/// Fills an optional array as far as it goes, and reports how many values there are.
pub unsafe fn store_list<T>(
    capacity: cl_uint,
    output: *mut T,
    count: *mut cl_uint,
    values: impl ExactSizeIterator<Item = T>,
) {
    store(count, values.len() as cl_uint);
    if !output.is_null() {
        values
            .take(capacity as usize)
            .enumerate()
            .for_each(|(index, value)| store(output.add(index), value));
    }
}

/// Counts new objects, and gives them to the application if it has an array, which must hold all.
pub unsafe fn give_all<T: Object>(
    objects: Vec<Arc<T>>,
    capacity: cl_uint,
    output: *mut *mut c_void,
    count: *mut cl_uint,
) -> Result<()> {
    ensure!(
        output.is_null() || objects.len() <= capacity as usize,
        CL_INVALID_VALUE,
        "there are {} objects, and room for {capacity}",
        objects.len()
    );
    store_list(capacity, output, count, objects.into_iter().map(handle::give));
    Ok(())
}

pub fn check_capacity<T>(capacity: cl_uint, output: *mut T) -> Result<()> {
    ensure!(
        output.is_null() || capacity != 0,
        CL_INVALID_VALUE,
        "the array for the answer has no entries"
    );
    Ok(())
}

/// A list that is null exactly if it is empty.
pub unsafe fn list<'a, T>(start: *const T, count: usize) -> Result<&'a [T]> {
    ensure!(
        start.is_null() == (count == 0),
        CL_INVALID_VALUE,
        "a list at {start:?} cannot have {count} entries"
    );
    ensure!(
        count <= isize::MAX as usize / size_of::<T>(),
        CL_INVALID_VALUE,
        "a list cannot have {count} entries"
    );
    Ok(if count == 0 { &[] } else { std::slice::from_raw_parts(start, count) })
}

/// What a pointer that must not be null points to.
pub unsafe fn required<T>(pointer: *const T, noun: &str) -> Result<T> {
    ensure!(!pointer.is_null(), CL_INVALID_VALUE, "{noun} is null");
    Ok(pointer.read_unaligned())
}

/// An origin or a region.
pub unsafe fn triple(pointer: *const usize) -> Result<[usize; 3]> {
    required(pointer.cast(), "an origin or region")
}

pub unsafe fn text<'a>(pointer: *const c_char) -> Option<Cow<'a, str>> {
    (!pointer.is_null()).then(|| CStr::from_ptr(pointer).to_string_lossy())
}

/// The words at an address, for as long as the caller takes them. None if it is null.
pub unsafe fn words<T>(start: *const T) -> impl Iterator<Item = u64> {
    const { assert!(size_of::<T>() == size_of::<u64>()) };
    (0..)
        .take_while(move |_| !start.is_null())
        .map(move |index| start.cast::<u64>().add(index).read_unaligned())
}

pub unsafe fn property_list<T>(start: *const T) -> PropertyList {
    let mut list = Vec::new();
    for word in words(start) {
        list.push(word);
        if word == 0 && list.len() % 2 == 1 {
            break;
        }
    }
    PropertyList(list)
}

pub fn callback<F>(function: Option<F>) -> Result<F> {
    function.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))
}

pub fn check_user_data<F>(function: Option<F>, user_data: *mut c_void) -> Result<()> {
    ensure!(
        function.is_some() || user_data.is_null(),
        CL_INVALID_VALUE,
        "there is user data but no callback"
    );
    Ok(())
}

/// A callback that gets an object's handle and the application's pointer.
pub type Notify = Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>;

pub unsafe fn destructor(
    function: Notify,
    handle: *mut c_void,
    user_data: *mut c_void,
) -> Result<oxcl_runtime::Destructor> {
    let (function, handle, user_data) = (callback(function)?, handle as usize, user_data as usize);
    Ok(Box::new(move || function(handle as _, user_data as _)))
}
