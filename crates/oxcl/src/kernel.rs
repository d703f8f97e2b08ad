use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use oxcl_compiler::{Input, Options};
use oxcl_ops::Type;
use oxcl_runtime::info::{BuildLog, Query};
use oxcl_runtime::{Queue, Submission, WorkSize, ensure, error};
use oxcl_target::Target;

use crate::memory::blocking;
use crate::{Argument, Device, Error, Result};

/// Compiles OpenCL C or SPIR-V into a program binary for [`Device::load`], with no device at hand.
///
/// `options` are those of `clBuildProgram`. `target` is a name that `oxcl targets` lists; the binary loads on any
/// device of that family which has what the program uses. In a `build.rs`, write it under `OUT_DIR`, so that a
/// mistake in a kernel fails the build.
///
/// ```
/// let binary = oxcl::compile("kernel void clear(global int *x) { *x = 0; }", "-Werror", "cpu")?;
/// oxcl::Device::cpu()?.load(&binary)?.kernel("clear")?;
///
/// let error = oxcl::compile("kernel void clear(global int *x) { *y = 0; }", "", "sm_90").unwrap_err();
/// assert!(error.build_log().unwrap().contains("1:37: error:"));
/// # Ok::<(), oxcl::Error>(())
/// ```
pub fn compile(source: impl AsRef<[u8]>, options: &str, target: &str) -> Result<Vec<u8>> {
    let target = Target::named(target).map_err(|cause| error!(CL_INVALID_DEVICE, "{cause}"))?;
    let options =
        Options::parse(options).map_err(|cause| error!(CL_INVALID_BUILD_OPTIONS, "{cause}"))?;
    oxcl_platform::set_up_compiler();
    let bytes = source.as_ref();
    let input = match oxcl_spirv::is_spirv(bytes) {
        true => Input::Spirv { bytes, constants: &[] },
        false => Input::Source { name: "<source>", text: bytes, headers: &[] },
    };
    let outcome = oxcl_compiler::build(input, &options, &target);
    let failed =
        |_| Error::with_log(error!(CL_BUILD_PROGRAM_FAILURE, "the build failed"), outcome.log);
    outcome.result.map(|program| program.to_binary()).map_err(failed)
}

/// Kernels that are built for one device.
pub struct Program {
    program: Arc<oxcl_runtime::Program>,
    queue: Arc<Queue>,
    log: String,
}

impl Device {
    /// Builds OpenCL C or SPIR-V. `options` are those of `clBuildProgram`.
    pub fn build(&self, source: impl AsRef<[u8]>, options: &str) -> Result<Program> {
        let (context, bytes) = (self.queue.context(), source.as_ref());
        let program = match oxcl_spirv::is_spirv(bytes) {
            true => oxcl_runtime::Program::from_il(context, bytes)?,
            false => oxcl_runtime::Program::from_source(context, bytes),
        };
        self.finish(program, options)
    }

    /// Loads a program binary, from [`compile`] or from `oxcl build --emit binary`.
    pub fn load(&self, binary: &[u8]) -> Result<Program> {
        let context = self.queue.context();
        self.finish(
            oxcl_runtime::Program::from_binaries(
                context,
                context.devices(),
                &[binary],
                &mut Vec::new(),
            )?,
            "",
        )
    }

    fn finish(&self, program: Arc<oxcl_runtime::Program>, options: &str) -> Result<Program> {
        let built = program.build(&[], options);
        let log = BuildLog::get(&program.build_for(&self.id)?)?;
        match built {
            Ok(()) => Ok(Program { program, queue: self.queue.clone(), log }),
            Err(cause) => Err(Error::with_log(cause, log)),
        }
    }
}

impl Program {
    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel {
            kernel: oxcl_runtime::Kernel::new(&self.program, name)?,
            queue: self.queue.clone(),
        })
    }

    /// The compiler's warnings.
    pub fn build_log(&self) -> &str {
        &self.log
    }
}

/// The work-items of a launch. An array such as `[1920, 1080]` converts to one whose groups the device chooses.
#[derive(Clone, Copy, Debug)]
pub struct Range(WorkSize);

impl Range {
    /// `global` work-items in groups of `local`.
    pub fn grouped<const N: usize>(global: [usize; N], local: [usize; N]) -> Self {
        Self(WorkSize { local: Some(Self::from(local).0.global), ..Self::from(global).0 })
    }
}

impl<const N: usize> From<[usize; N]> for Range {
    fn from(sizes: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a range has one to three dimensions") };
        let global = std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1));
        Self(WorkSize { dimensions: N as u32, offset: [0; 3], global, local: None })
    }
}

/// One kernel of a [`Program`].
pub struct Kernel {
    kernel: Arc<oxcl_runtime::Kernel>,
    queue: Arc<Queue>,
}

impl Kernel {
    /// Runs the kernel to its end, and returns how long the device took.
    ///
    /// The number of arguments is checked, and the kind and size of each. So is the scalar type, unless a typedef
    /// or a struct hides it. A buffer of `f32` may stand for a `global float4 *`.
    ///
    /// # Safety
    ///
    /// The kernel must have no undefined behaviour over this range, and above all must stay inside its buffers.
    /// On the CPU it runs in this process, unprotected.
    pub unsafe fn launch(
        &mut self,
        range: impl Into<Range>,
        arguments: &[&dyn Argument],
    ) -> Result<Duration> {
        self.set_arguments(arguments)?;
        let submission = Submission { wants_event: true, ..blocking() };
        // SAFETY: the caller vouches for the kernel.
        let event = unsafe { self.queue.launch(&self.kernel, range.into().0, submission) }?;
        let times = event.map(|event| event.times()).transpose()?.unwrap_or_default();
        Ok(Duration::from_nanos(times.ended.saturating_sub(times.started)))
    }

    fn set_arguments(&self, arguments: &[&dyn Argument]) -> oxcl_runtime::Result<()> {
        let (kernel, given) = (&self.kernel, arguments.len());
        let (name, parameters) = (&kernel.summary().name, &kernel.summary().parameters);
        ensure!(
            given >= parameters.len(),
            CL_INVALID_KERNEL_ARGS,
            "{} is missing",
            kernel.describe(given)
        );
        let wanted = parameters.len();
        ensure!(
            given == wanted,
            CL_INVALID_KERNEL_ARGS,
            "the kernel '{name}' takes {wanted} arguments, not {given}"
        );
        for (index, (parameter, argument)) in parameters.iter().zip(arguments).enumerate() {
            let bound = argument.bind();
            if let Some(element) =
                parameter.type_name.trim_end_matches('*').parse().ok().and_then(Type::element)
            {
                let (wanted, given) = (element.to_string(), bound.scalar.unwrap_or("another type"));
                ensure!(
                    wanted == given,
                    CL_INVALID_ARG_VALUE,
                    "{} takes {wanted}, not {given}",
                    kernel.describe(index)
                );
            }
            kernel.set_argument(index, bound.value)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").finish_non_exhaustive()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.kernel.summary().name).finish_non_exhaustive()
    }
}
