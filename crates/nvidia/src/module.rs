//! Has the driver turn PTX into machine code.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::time::Instant;

use oxcl_compiler::{Flags, Options};
use oxcl_runtime::{Result, bail};
use oxcl_system::exit;

use crate::cuda::{self, Context, Current, Garbage, Handle, Status};

const LOG_BYTES: usize = 16 << 10;

pub struct Module {
    pub handle: Handle,
    context: Context,
    /// What owns the module, if anything does.
    library: Option<Handle>,
}

impl Module {
    pub fn assemble(context: Context, text: &CStr, options: &Options) -> Result<Self> {
        // The driver's assembler is a library of its own, whose globals `exit` destroys even while they are in use.
        exit::postpone(|| Self::assemble_now(context, text, options))
            .unwrap_or_else(|| bail!(CL_OUT_OF_RESOURCES, "the process is exiting"))
    }

    fn assemble_now(context: Context, text: &CStr, options: &Options) -> Result<Self> {
        let (current, start) = (context.enter()?, Instant::now());
        let is_plain = options.nv_opt_level.is_none() && !options.flags.contains(Flags::NV_VERBOSE);
        let (handle, library) = match is_plain.then(|| in_library(&current, text)).flatten() {
            Some((handle, library)) => (handle, Some(library)),
            None => (with_logs(&current, text, options)?, None),
        };
        let (bytes, time) = (text.count_bytes(), start.elapsed());
        tracing::debug!("the driver assembled {bytes} bytes of PTX in {time:.1?}");
        Ok(Self { handle, context, library })
    }
}

/// The module and its library. The driver assembles several libraries at a time, but only one bare module.
fn in_library(current: &Current, text: &CStr) -> Option<(Handle, Handle)> {
    let calls = current.libraries.as_ref()?;
    let (mut module, mut library) = Default::default();
    // SAFETY: the outputs are valid, both lists of options are empty, and the driver copies the text.
    unsafe {
        let text = text.as_ptr();
        let status =
            (calls.load)(&mut library, text, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0);
        (status == Status::SUCCESS).then_some(())?;
        if (calls.get_module)(&mut module, library) != Status::SUCCESS {
            let _ = (calls.unload)(library);
            return None;
        }
    }
    Some((module, library))
}

fn with_logs(current: &Current, text: &CStr, options: &Options) -> Result<Handle> {
    let [mut notes, mut errors] = [(); 2].map(|()| vec![0u8; LOG_BYTES + 1]);
    let (mut names, mut values): (Vec<_>, Vec<_>) = [
        (cuda::JIT_INFO_LOG, notes.as_mut_ptr() as usize),
        (cuda::JIT_INFO_LOG_SIZE, LOG_BYTES),
        (cuda::JIT_ERROR_LOG, errors.as_mut_ptr() as usize),
        (cuda::JIT_ERROR_LOG_SIZE, LOG_BYTES),
        (cuda::JIT_LOG_VERBOSE, options.flags.contains(Flags::NV_VERBOSE).into()),
    ]
    .into_iter()
    .chain(options.nv_opt_level.map(|level| (cuda::JIT_OPTIMIZATION_LEVEL, level.min(4) as usize)))
    .unzip();
    let mut module = Handle::default();
    // SAFETY: the two lists have that length, and the logs outlive the call.
    let status = unsafe {
        (current.cuModuleLoadDataEx)(
            &mut module,
            text.as_ptr(),
            names.len() as u32,
            names.as_mut_ptr(),
            values.as_mut_ptr(),
        )
    };
    let [notes, errors] = [&notes, &errors]
        .map(|log| CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy());
    if status != Status::SUCCESS {
        bail!(CL_OUT_OF_RESOURCES, "{}\n{errors}", current.describe(status));
    }
    if !notes.is_empty() {
        tracing::info!("{notes}");
    }
    Ok(module)
}

impl Drop for Module {
    fn drop(&mut self) {
        self.context.discard([self.library.map_or(Garbage::Module(self.handle), Garbage::Library)]);
    }
}
