//! Programs.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::*;
use oxcl_runtime::{Context, DeviceId, Program, Result, bail, ensure, error};

use crate::call::{Answer, Notify, check_user_data, create, list, pointer, status, store, text};
use crate::handle::{self, borrow};

pub unsafe extern "C" fn clCreateProgramWithSource(
    context: cl_context,
    count: cl_uint,
    strings: *mut *const c_char,
    lengths: *const usize,
    code: *mut cl_int,
) -> cl_program {
    create(code, || {
        let context = borrow(context)?;
        ensure!(count != 0, CL_INVALID_VALUE, "there is no source");
        let mut source = Vec::new();
        for (index, string) in list(strings, count as usize)?.iter().enumerate() {
            ensure!(!string.is_null(), CL_INVALID_VALUE, "the string {index} is null");
            source.extend(match if lengths.is_null() { 0 } else { *lengths.add(index) } {
                0 => CStr::from_ptr(*string).to_bytes(),
                length => list(string.cast(), length)?,
            });
            // Many programs count the terminator in the length.
            while source.pop_if(|byte| *byte == 0).is_some() {}
        }
        Ok(Program::from_source(&context, &source))
    })
}

pub unsafe extern "C" fn clCreateProgramWithIL(
    context: cl_context,
    bytes: *const c_void,
    length: usize,
    code: *mut cl_int,
) -> cl_program {
    create(code, || Program::from_il(&*borrow(context)?, list(bytes.cast(), length)?))
}

pub unsafe extern "C" fn clCreateProgramWithBinary(
    context: cl_context,
    device_count: cl_uint,
    devices: *const cl_device_id,
    lengths: *const usize,
    binaries: *mut *const u8,
    statuses: *mut cl_int,
    code: *mut cl_int,
) -> cl_program {
    create(code, || {
        let (context, count) = (borrow(context)?, device_count as usize);
        ensure!(count != 0, CL_INVALID_VALUE, "the list of devices is empty");
        let devices = handle::all(devices, device_count)?;
        let pairs = list(binaries, count)?.iter().zip(list(lengths, count)?);
        let binaries: Vec<_> =
            pairs.map(|(start, length)| list(*start, *length).unwrap_or_default()).collect();
        let mut codes = Vec::new();
        let program = Program::from_binaries(&context, &devices, &binaries, &mut codes);
        if !statuses.is_null() {
            statuses.copy_from_nonoverlapping(codes.as_ptr(), codes.len());
        }
        program
    })
}

pub unsafe extern "C" fn clCreateProgramWithBuiltInKernels(
    context: cl_context,
    device_count: cl_uint,
    devices: *const cl_device_id,
    _names: *const c_char,
    code: *mut cl_int,
) -> cl_program {
    pointer(code, || {
        let context = borrow::<Context>(context)?;
        handle::all::<DeviceId>(devices, device_count)?
            .iter()
            .try_for_each(|device| context.check_device(device))?;
        bail!(CL_INVALID_VALUE, "there are no built-in kernels")
    })
}

pub unsafe extern "C" fn clSetProgramReleaseCallback(
    program: cl_program,
    _notify: Notify,
    _user_data: *mut c_void,
) -> cl_int {
    status(|| {
        borrow::<Program>(program)?;
        bail!(CL_INVALID_OPERATION, "no device has destructors for program-scope variables")
    })
}

pub unsafe extern "C" fn clSetProgramSpecializationConstant(
    program: cl_program,
    id: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    status(|| {
        borrow::<Program>(program)?.set_constant(id, list(value.cast(), size).unwrap_or_default())
    })
}

/// Builds are synchronous, so the callback runs before the call returns, unless that was refused.
unsafe fn announce(
    outcome: Result<()>,
    program: cl_program,
    notify: Notify,
    user_data: *mut c_void,
) -> Result<()> {
    let has_failed = |code| {
        matches!(
            code,
            CL_BUILD_PROGRAM_FAILURE | CL_COMPILE_PROGRAM_FAILURE | CL_LINK_PROGRAM_FAILURE
        )
    };
    if let Some(notify) =
        notify.filter(|_| outcome.as_ref().err().is_none_or(|error| has_failed(error.code())))
    {
        notify(program, user_data);
    }
    outcome
}

pub unsafe extern "C" fn clBuildProgram(
    handle: cl_program,
    device_count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Notify,
    user_data: *mut c_void,
) -> cl_int {
    status(|| {
        let program = borrow::<Program>(handle)?;
        check_user_data(notify, user_data)?;
        announce(
            program.build(&handle::all(devices, device_count)?, &text(options).unwrap_or_default()),
            handle,
            notify,
            user_data,
        )
    })
}

pub unsafe extern "C" fn clCompileProgram(
    handle: cl_program,
    device_count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    header_count: cl_uint,
    headers: *const cl_program,
    header_names: *mut *const c_char,
    notify: Notify,
    user_data: *mut c_void,
) -> cl_int {
    status(|| {
        let program = borrow::<Program>(handle)?;
        check_user_data(notify, user_data)?;
        let name = |name: &*const c_char| {
            text(*name)
                .map(String::from)
                .ok_or_else(|| error!(CL_INVALID_VALUE, "the name of a header is null"))
        };
        let names: Vec<_> =
            list(header_names, header_count as usize)?.iter().map(name).collect::<Result<_>>()?;
        let headers: Vec<_> = names.into_iter().zip(handle::all(headers, header_count)?).collect();
        let outcome = program.compile(
            &handle::all(devices, device_count)?,
            &text(options).unwrap_or_default(),
            &headers,
        );
        announce(outcome, handle, notify, user_data)
    })
}

pub unsafe extern "C" fn clLinkProgram(
    context: cl_context,
    device_count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    input_count: cl_uint,
    inputs: *const cl_program,
    notify: Notify,
    user_data: *mut c_void,
    code: *mut cl_int,
) -> cl_program {
    // A link that fails still returns its program, which has the log.
    let mut linked = std::ptr::null_mut();
    let link = || {
        let context = borrow(context)?;
        check_user_data(notify, user_data)?;
        let (devices, inputs) =
            (handle::all(devices, device_count)?, handle::all(inputs, input_count)?);
        let (program, outcome) =
            Program::link(&context, &devices, &text(options).unwrap_or_default(), &inputs)?;
        linked = handle::give(program);
        announce(outcome, linked, notify, user_data)
    };
    store(code, status(link));
    linked
}

pub unsafe extern "C" fn clGetProgramInfo(
    program: cl_program,
    name: cl_program_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| {
        let (program, answer) = (borrow::<Program>(program)?, Answer(size, value, needed));
        if name != CL_PROGRAM_BINARIES {
            return answer.from(&**program, name);
        }
        // The one query whose answer goes where the application's pointers say.
        let binaries = program.binaries();
        if let Some(targets) = answer.room(binaries.len() * size_of::<*mut u8>())? {
            for (target, binary) in
                list(targets.cast::<*mut u8>(), binaries.len())?.iter().zip(binaries)
            {
                if !target.is_null() {
                    target.copy_from_nonoverlapping(binary.as_ptr(), binary.len());
                }
            }
        }
        Ok(())
    })
}

pub unsafe extern "C" fn clGetProgramBuildInfo(
    program: cl_program,
    device: cl_device_id,
    name: cl_program_build_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| {
        Answer(size, value, needed)
            .from(&borrow::<Program>(program)?.build_for(&**borrow::<DeviceId>(device)?)?, name)
    })
}
