//! A loaded program: its variables, and the code of its kernels.

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use oxcl_compiler::gpu::Blocks;
use oxcl_compiler::{BANKED_BYTES, CodeRequest, Extra, Program, PtxCode, Uses};
use oxcl_runtime::device::versions::Version;
use oxcl_runtime::device::{Argument, DeviceKernel, DeviceProgram, write_globals};
use oxcl_runtime::{Result, error};

use crate::cuda::{self, Handle, cu};
use crate::kernel::GpuKernel;
use crate::launcher::Launcher;
use crate::memory::DeviceMemory;
use crate::module::Module;
use crate::{Gpu, facts, stream};

/// How many times as long a whole build takes as making its PTX.
const ASSEMBLY_FACTOR: u32 = 12;

pub struct GpuProgram(Arc<Loaded>);

pub struct Loaded {
    pub gpu: Arc<Gpu>,
    pub program: Arc<Program>,
    pub globals: Option<DeviceMemory>,
}

/// A loaded version of a kernel.
pub struct Code {
    module: Module,
    pub function: Handle,
    pub extras: Vec<Extra>,
    pub dynamic_local_bytes: u64,
    pub blocks: Blocks,
    pub ptx_bytes: usize,
    /// Until then, the driver may well refuse a launch, for lack of memory for its stacks.
    pub has_started: AtomicBool,
    /// The arguments that it reads from the constant bank, each with its address there.
    banked: Vec<(usize, u64)>,
}

impl GpuProgram {
    pub fn new(gpu: &Arc<Gpu>, program: Arc<Program>) -> Result<Self> {
        let globals = program.globals().map(|block| {
            stream::upload(gpu, block.extent.size as usize, |address, bytes| {
                write_globals(block, address, bytes)
            })
        });
        let loaded = Loaded { gpu: gpu.clone(), globals: globals.transpose()?, program };
        // Only the driver can check inline PTX, and a mistake in it must fail the build.
        let kernels = loaded.program.kernels();
        for index in (0..kernels.len()).filter(|&it| kernels[it].uses.contains(Uses::ASSEMBLY)) {
            loaded
                .compile(index, CodeRequest::default())
                .map_err(|error| error!(CL_BUILD_PROGRAM_FAILURE, "{}", error.message()))?;
        }
        Ok(Self(Arc::new(loaded)))
    }
}

impl DeviceProgram for GpuProgram {
    fn kernel(&self, index: usize) -> Result<Box<dyn DeviceKernel>> {
        Ok(Box::new(GpuKernel::new(self.0.clone(), index)))
    }
}

impl Loaded {
    pub fn compile(&self, kernel: usize, request: CodeRequest) -> Result<Version<Code>> {
        let summary = &self.program.kernels()[kernel];
        let failure = |cause: &dyn std::fmt::Display| {
            error!(CL_OUT_OF_RESOURCES, "kernel '{}' cannot be compiled: {cause}", summary.name)
        };
        let PtxCode {
            text,
            entry,
            extras,
            dynamic_local_bytes,
            blocks,
            banked,
            rivals,
            build_time,
        } = self.program.ptx_code(kernel, &request).map_err(|error| failure(&error))?;
        let ptx_bytes = text.len();
        let [text, entry] =
            [text, entry].map(|text| CString::new(text).map_err(|error| failure(&error)));
        let context = self.gpu.context;
        let module = Module::assemble(context, &text?, self.program.options())
            .map_err(|error| failure(&error.message()))?;
        let mut code = Code {
            module,
            function: Handle::default(),
            extras,
            dynamic_local_bytes,
            blocks,
            ptx_bytes,
            has_started: false.into(),
            banked: Vec::new(),
        };
        let (current, entry, module) = (context.enter()?, entry?, code.module.handle);
        // SAFETY: the module is live, and the outputs are valid.
        unsafe {
            cu!(current, cuModuleGetFunction(&mut code.function, module, entry.as_ptr()))?;
            let mut static_bytes = 0;
            cu!(
                current,
                cuFuncGetAttribute(&mut static_bytes, cuda::FUNCTION_STATIC_SHARED, code.function)
            )?;
            let room = self.program.target().limits.local_memory as i32 - static_bytes;
            cu!(
                current,
                cuFuncSetAttribute(code.function, cuda::FUNCTION_MAX_DYNAMIC_SHARED, room)
            )?;
        }
        for (index, name) in banked {
            let (name, mut address) = (CString::new(name).map_err(|error| failure(&error))?, 0);
            // SAFETY: the module is live, and the size need not be asked for.
            unsafe {
                cu!(current, cuModuleGetGlobal_v2(&mut address, null_mut(), module, name.as_ptr()))
            }?;
            code.banked.push((index, address));
        }
        // The driver's share is not known where that comes from its own cache.
        Ok(Version { request, code, build_time: build_time * ASSEMBLY_FACTOR, rivals })
    }
}

impl Code {
    /// Copies the arguments that the next launch on the stream reads from the constant bank.
    ///
    /// # Safety
    ///
    /// They are valid until that has finished, and no other stream runs this code.
    pub unsafe fn fill_bank(&self, launcher: &Launcher, arguments: &[Argument]) -> Result<()> {
        for &(index, address) in &self.banked {
            let Some(bytes) = facts::memory(&arguments[index]) else { continue };
            let (current, size) = (launcher.flush()?, (bytes.end - bytes.start).min(BANKED_BYTES));
            // SAFETY: the caller's promise, and the bank has that much room.
            unsafe {
                cu!(current, cuMemcpyAsync(address, bytes.start, size as usize, launcher.stream))
            }?;
        }
        Ok(())
    }
}
