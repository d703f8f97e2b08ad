use std::fmt;
use std::sync::Arc;

use oxcl_compiler::{Input, Options};
use oxcl_runtime::info::{BuildLog, Query};
use oxcl_runtime::{KernelArgument, error};
use oxcl_target::Target;

use crate::{Argument, Device, Error, Kernel, Result};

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
    Ok(build_for(source.as_ref(), options, target)?.to_binary())
}

/// Compiles OpenCL C into 64-bit SPIR-V, which [`Device::build`] and other OpenCL drivers take.
///
/// ```
/// let module = oxcl::spirv("kernel void clear(global int *x) { *x = 0; }", "")?;
/// assert_eq!(module[..4], 0x0723_0203_u32.to_le_bytes());
/// oxcl::Device::cpu()?.build(&module, "")?.kernel("clear")?;
/// # Ok::<(), oxcl::Error>(())
/// ```
pub fn spirv(source: impl AsRef<[u8]>, options: &str) -> Result<Vec<u8>> {
    let module = build_for(source.as_ref(), options, "spirv64")?.spirv(None);
    Ok(module.map_err(|cause| error!(CL_BUILD_PROGRAM_FAILURE, "{cause}"))?)
}

fn build_for(bytes: &[u8], options: &str, target: &str) -> Result<oxcl_compiler::Program> {
    let target = Target::named(target).map_err(|cause| error!(CL_INVALID_DEVICE, "{cause}"))?;
    let options =
        Options::parse(options).map_err(|cause| error!(CL_INVALID_BUILD_OPTIONS, "{cause}"))?;
    oxcl_platform::set_up_compiler();
    let input = match oxcl_spirv::is_spirv(bytes) {
        true => Input::Spirv { bytes, constants: &[] },
        false => Input::Source { name: "<source>", text: bytes, headers: &[] },
    };
    let outcome = oxcl_compiler::build(input, &options, &target);
    let failed =
        |_| Error::with_log(error!(CL_BUILD_PROGRAM_FAILURE, "the build failed"), outcome.log);
    outcome.result.map_err(failed)
}

/// Kernels that are built for one device.
pub struct Program {
    program: Arc<oxcl_runtime::Program>,
    device: Device,
    log: String,
}

/// A part of a program, from [`Device::compile`].
pub struct Object(Program);

impl Device {
    /// Builds OpenCL C or SPIR-V. `options` are those of `clBuildProgram`.
    pub fn build(&self, source: impl AsRef<[u8]>, options: &str) -> Result<Program> {
        self.specialize(source, options, &[])
    }

    /// Builds SPIR-V with values for its specialization constants, each given with its id. A `bool` is a `u8`.
    ///
    /// ```
    /// let module = oxcl::spirv("kernel void clear(global int *x) { *x = 0; }", "")?;
    /// let error = oxcl::Device::cpu()?.specialize(&module, "", &[(7, &1.5f32)]).unwrap_err();
    /// assert_eq!(error.to_string(), "there is no specialization constant 7");
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn specialize(
        &self,
        module: impl AsRef<[u8]>,
        options: &str,
        constants: &[(u32, &dyn Argument)],
    ) -> Result<Program> {
        let program = self.program_of(module.as_ref())?;
        for (id, value) in constants {
            let KernelArgument::Bytes(bytes) = value.bind().value else {
                return Err(error!(CL_INVALID_VALUE, "the constant {id} is given no number").into());
            };
            program.set_constant(*id, bytes)?;
        }
        self.finish(program.build(&[], options), program)
    }

    /// Loads a program binary, from [`compile`], [`Program::binary`] or `oxcl build --emit binary`.
    pub fn load(&self, binary: &[u8]) -> Result<Program> {
        let (context, statuses) = (self.queue.context(), &mut Vec::new());
        let program =
            oxcl_runtime::Program::from_binaries(context, context.devices(), &[binary], statuses)?;
        self.finish(program.build(&[], ""), program)
    }

    /// Compiles OpenCL C or SPIR-V for [`Self::link`]. `headers` are the names and texts of files that it may include.
    pub fn compile(
        &self,
        source: impl AsRef<[u8]>,
        options: &str,
        headers: &[(&str, &str)],
    ) -> Result<Object> {
        let header = |&(name, text): &(&str, &str)| {
            (name.into(), oxcl_runtime::Program::from_source(self.queue.context(), text.as_bytes()))
        };
        let (program, headers) = (self.program_of(source.as_ref())?, headers.iter().map(header));
        self.finish(program.compile(&[], options, &headers.collect::<Vec<_>>()), program)
            .map(Object)
    }

    /// Links objects into a program. `options` are those of `clLinkProgram`.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let headers = [("twice.h", "int twice(int x);")];
    /// let library = device.compile("int twice(int x) { return 2 * x; }", "", &[])?;
    /// let main = device.compile("#include <twice.h>\nkernel void k(global int *x) { *x = twice(*x); }", "", &headers)?;
    /// assert!(device.link(&[&main], "").unwrap_err().to_string().contains("twice"));
    /// device.link(&[&main, &library], "")?.kernel("k")?;
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn link(&self, objects: &[&Object], options: &str) -> Result<Program> {
        let inputs: Vec<_> = objects.iter().map(|object| object.0.program.clone()).collect();
        let (program, linked) =
            oxcl_runtime::Program::link(self.queue.context(), &[], options, &inputs)?;
        self.finish(linked, program)
    }

    fn program_of(&self, bytes: &[u8]) -> Result<Arc<oxcl_runtime::Program>> {
        Ok(match oxcl_spirv::is_spirv(bytes) {
            true => oxcl_runtime::Program::from_il(self.queue.context(), bytes)?,
            false => oxcl_runtime::Program::from_source(self.queue.context(), bytes),
        })
    }

    fn finish(
        &self,
        built: oxcl_runtime::Result<()>,
        program: Arc<oxcl_runtime::Program>,
    ) -> Result<Program> {
        let log = BuildLog::get(&program.build_for(&self.id)?)?;
        match built {
            Ok(()) => Ok(Program { program, device: self.clone(), log }),
            Err(cause) => Err(Error::with_log(cause, log)),
        }
    }
}

impl Object {
    /// The compiler's warnings.
    pub fn build_log(&self) -> &str {
        self.0.build_log()
    }
}

impl Program {
    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Kernel::new(&self.program, name, &self.device)
    }

    /// The program binary, which [`Device::load`] takes in this and every later version of oxcl.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let binary = device.build("kernel void clear(global int *x) { *x = 0; }", "")?.binary();
    /// device.load(&binary)?.kernel("clear")?;
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn binary(&self) -> Vec<u8> {
        self.program.binaries().swap_remove(0)
    }

    /// The compiler's warnings.
    pub fn build_log(&self) -> &str {
        &self.log
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").finish_non_exhaustive()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object").finish_non_exhaustive()
    }
}
