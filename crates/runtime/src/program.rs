//! Programs, and their builds for each device.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use opencl_sys::*;
use oxcl_compiler::{self as compiler, BinaryKind, Input, Options, Outcome, SpecConstant};
use oxcl_target::Target;

use crate::context::index_of_device;
use crate::device::{DeviceKernel, DeviceProgram, KernelLimits};
use crate::sync::{self, Mutex};
use crate::timeline::{self, Activity, Span};
use crate::{Context, DeviceId, Error, Header, Result, bail, capture, clock, ensure, error, fork};

#[repr(C)]
pub struct Program {
    pub(crate) header: Header,
    pub(crate) origin: Origin,
    pub(crate) devices: Vec<Arc<DeviceId>>,
    /// One for each device.
    builds: Mutex<Vec<Build>>,
    /// The bits of specialization constants, by id.
    constants: Mutex<Vec<(u32, u64)>>,
    /// How many kernel objects exist.
    pub(crate) kernels: AtomicUsize,
    pub(crate) context: Arc<Context>,
}

pub(crate) enum Origin {
    Source(Arc<[u8]>),
    Il { bytes: Vec<u8>, constants: Vec<SpecConstant> },
    Binaries,
    Link,
}

/// The state of a program for one device.
#[derive(Clone)]
pub struct Build {
    pub(crate) status: cl_build_status,
    pub(crate) options: String,
    pub(crate) log: String,
    pub(crate) binary: Option<Arc<compiler::Program>>,
    executable: Option<Arc<Executable>>,
}

impl Build {
    fn of(binary: Option<compiler::Program>) -> Self {
        Self {
            status: CL_BUILD_NONE,
            options: String::new(),
            log: String::new(),
            binary: binary.map(Arc::new),
            executable: None,
        }
    }
}

/// A program that a device has loaded.
pub(crate) struct Executable {
    // Kernels may point into their program, so they are dropped first.
    kernels: Vec<OnceLock<LoadedKernel>>,
    loaded: Box<dyn DeviceProgram>,
    pub binary: Arc<compiler::Program>,
}

pub(crate) struct LoadedKernel {
    pub code: Box<dyn DeviceKernel>,
    pub limits: KernelLimits,
}

impl Executable {
    /// `None` unless the binary is an executable.
    fn load(device: &DeviceId, binary: &Arc<compiler::Program>) -> Result<Option<Arc<Self>>> {
        if binary.kind() != BinaryKind::Executable {
            return Ok(None);
        }
        let kernels = binary.kernels().iter().map(|_| OnceLock::new()).collect();
        Ok(Some(Arc::new(Self {
            kernels,
            loaded: device.device.load(binary.clone())?,
            binary: binary.clone(),
        })))
    }

    pub fn kernel(&self, index: usize) -> Result<&LoadedKernel> {
        if let Some(kernel) = self.kernels[index].get() {
            return Ok(kernel);
        }
        let code = self.loaded.kernel(index)?;
        let mut limits = code.limits();
        // A kernel may require a larger group than the device has, and then it cannot be launched.
        let largest = self.binary.target().limits.work_group_size as usize;
        limits.max_work_group_size = limits.max_work_group_size.min(largest);
        Ok(sync::get_or_init(&self.kernels[index], || LoadedKernel { code, limits }))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Build,
    Compile,
    Link,
}

impl Step {
    fn parse(self, options: &str) -> Result<Options> {
        match self {
            Self::Build => {
                Options::parse(options).map_err(|cause| error!(CL_INVALID_BUILD_OPTIONS, "{cause}"))
            }
            Self::Compile => Options::parse(options)
                .map_err(|cause| error!(CL_INVALID_COMPILER_OPTIONS, "{cause}")),
            Self::Link => Options::parse_for_link(options)
                .map_err(|cause| error!(CL_INVALID_LINKER_OPTIONS, "{cause}")),
        }
    }

    fn failure(self, cause: &compiler::Error, log: &str) -> Error {
        let log = log.trim_end();
        match (self, cause) {
            (Self::Build, compiler::Error::Options(_)) => error!(CL_INVALID_BUILD_OPTIONS, "{log}"),
            (Self::Compile, compiler::Error::Options(_)) => {
                error!(CL_INVALID_COMPILER_OPTIONS, "{log}")
            }
            (Self::Build, _) => error!(CL_BUILD_PROGRAM_FAILURE, "{log}"),
            (Self::Compile, _) => error!(CL_COMPILE_PROGRAM_FAILURE, "{log}"),
            (Self::Link, _) => error!(CL_LINK_PROGRAM_FAILURE, "{log}"),
        }
    }
}

impl Program {
    fn new(
        context: &Arc<Context>,
        origin: Origin,
        devices: &[Arc<DeviceId>],
        builds: Vec<Build>,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: Header::of::<Self>(),
            origin,
            devices: devices.to_vec(),
            builds: Mutex::new(builds),
            constants: Mutex::default(),
            kernels: 0.into(),
            context: context.clone(),
        })
    }

    fn unbuilt(context: &Arc<Context>, origin: Origin, devices: &[Arc<DeviceId>]) -> Arc<Self> {
        Self::new(context, origin, devices, vec![Build::of(None); devices.len()])
    }

    pub fn from_source(context: &Arc<Context>, source: &[u8]) -> Arc<Self> {
        Self::unbuilt(context, Origin::Source(source.into()), &context.devices)
    }

    pub fn from_il(context: &Arc<Context>, bytes: &[u8]) -> Result<Arc<Self>> {
        let inspect = |device: &Arc<DeviceId>| {
            fork::excluded(|| compiler::inspect_spirv(bytes, device.target()))
        };
        let first = inspect(&context.devices[0]);
        let accepted = context.devices[1..]
            .iter()
            .fold(first, |earlier, device| earlier.or_else(|_| inspect(device)));
        let constants = accepted.map_err(|cause| error!(CL_INVALID_VALUE, "{cause}"))?;
        Ok(Self::unbuilt(context, Origin::Il { bytes: bytes.into(), constants }, &context.devices))
    }

    /// Takes one binary for each device. `statuses` gets the code of each that is looked at.
    pub fn from_binaries(
        context: &Arc<Context>,
        devices: &[Arc<DeviceId>],
        binaries: &[&[u8]],
        statuses: &mut Vec<cl_int>,
    ) -> Result<Arc<Self>> {
        devices.iter().try_for_each(|device| context.check_device(device))?;
        let read = |(device, bytes): (&Arc<DeviceId>, &&[u8])| {
            ensure!(!bytes.is_empty(), CL_INVALID_VALUE, "a binary is empty");
            let binary = fork::excluded(|| compiler::Program::from_binary(bytes, device.target()));
            Ok(Build::of(Some(binary.map_err(|cause| error!(CL_INVALID_BINARY, "{cause}"))?)))
        };
        let builds: Vec<_> = devices.iter().zip(binaries).map(read).collect();
        statuses.extend(
            builds.iter().map(|build| build.as_ref().map_or_else(Error::code, |_| CL_SUCCESS)),
        );
        Ok(Self::new(
            context,
            Origin::Binaries,
            devices,
            builds.into_iter().collect::<Result<_>>()?,
        ))
    }

    pub fn set_constant(&self, id: u32, value: &[u8]) -> Result<()> {
        let Origin::Il { constants, .. } = &self.origin else {
            bail!(CL_INVALID_PROGRAM, "the program was not made from SPIR-V");
        };
        let constant = constants.iter().find(|constant| constant.id == id);
        let size = constant
            .ok_or_else(|| error!(CL_INVALID_SPEC_ID, "there is no specialization constant {id}"))?
            .size;
        ensure!(
            value.len() == size,
            CL_INVALID_VALUE,
            "the constant has {size} bytes, not {}",
            value.len()
        );
        let mut values = self.constants.lock();
        values.retain(|(other, _)| *other != id);
        values.push((id, value.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte))));
        Ok(())
    }

    /// Makes an executable for these devices, or for all if the list is empty.
    pub fn build(&self, devices: &[Arc<DeviceId>], options: &str) -> Result<()> {
        let constants = self.constants.lock().clone();
        let input = match self.origin {
            Origin::Binaries => None,
            _ => Some(self.input(&[], &constants)?),
        };
        self.translate(
            Step::Build,
            &self.indices(devices)?,
            options,
            |options, target, previous| match (input, previous) {
                (Some(input), _) => capture::note_translation(
                    compiler::build(input, options, target),
                    input,
                    options,
                ),
                (None, Some(binary)) => compiler::rebuild(binary),
                (None, None) => unreachable!("a program made from binaries keeps them"),
            },
        )
    }

    /// Makes an object for these devices, or for all if the list is empty.
    pub fn compile(
        &self,
        devices: &[Arc<DeviceId>],
        options: &str,
        headers: &[(String, Arc<Self>)],
    ) -> Result<()> {
        let mut texts = Vec::new();
        for (name, header) in headers {
            self.context.check_owns(&header.context, "a header")?;
            if let Origin::Source(text) = &header.origin {
                texts.push(compiler::Header { name: name.clone(), text: text.clone() });
            }
        }
        let constants = self.constants.lock().clone();
        let input = self.input(&texts, &constants)?;
        self.translate(Step::Compile, &self.indices(devices)?, options, |options, target, _| {
            capture::note_translation(compiler::compile(input, options, target), input, options)
        })
    }

    /// The outer error refuses the call. After the inner one, the program holds the log.
    pub fn link(
        context: &Arc<Context>,
        devices: &[Arc<DeviceId>],
        options: &str,
        inputs: &[Arc<Self>],
    ) -> Result<(Arc<Self>, Result<()>)> {
        ensure!(!inputs.is_empty(), CL_INVALID_VALUE, "there is nothing to link");
        devices.iter().try_for_each(|device| context.check_device(device))?;
        inputs
            .iter()
            .try_for_each(|input| context.check_owns(&input.context, "an input program"))?;
        Step::Link.parse(options)?;
        let devices = if devices.is_empty() { &context.devices } else { devices };
        let mut jobs = Vec::new();
        for (index, device) in devices.iter().enumerate() {
            let binaries = inputs.iter().filter_map(|input| input.build_for(device).ok()?.binary);
            let parts: Vec<_> =
                binaries.filter(|binary| binary.kind() != BinaryKind::Executable).collect();
            ensure!(
                [0, inputs.len()].contains(&parts.len()),
                CL_INVALID_OPERATION,
                "only some inputs are compiled for {}",
                device.properties().name
            );
            jobs.extend((!parts.is_empty()).then_some((index, parts)));
        }
        ensure!(
            !jobs.is_empty(),
            CL_INVALID_OPERATION,
            "no input is a compiled object or a library"
        );
        let program = Self::unbuilt(context, Origin::Link, devices);
        let link = |(index, parts): &(usize, Vec<Arc<compiler::Program>>)| {
            let parts: Vec<_> = parts.iter().map(Arc::as_ref).collect();
            program.translate(Step::Link, &[*index], options, |options, target, _| {
                capture::note_link(compiler::link(&parts, options, target), &parts, options)
            })
        };
        let outcome = jobs.iter().map(link).fold(Ok(()), Result::and);
        Ok((program, outcome))
    }

    fn input<'a>(
        &'a self,
        headers: &'a [compiler::Header],
        constants: &'a [(u32, u64)],
    ) -> Result<Input<'a>> {
        match &self.origin {
            Origin::Source(text) => Ok(Input::Source { name: "<source>", text, headers }),
            Origin::Il { bytes, .. } => Ok(Input::Spirv { bytes, constants }),
            Origin::Binaries | Origin::Link => {
                bail!(CL_INVALID_OPERATION, "the program has neither source nor SPIR-V")
            }
        }
    }

    fn index(&self, device: &DeviceId) -> Result<usize> {
        index_of_device(&self.devices, device)
            .ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the program's"))
    }

    /// The listed devices and their sub-devices, or all for an empty list.
    fn indices(&self, listed: &[Arc<DeviceId>]) -> Result<Vec<usize>> {
        let named: Vec<_> =
            listed.iter().map(|device| self.index(device)).collect::<Result<_>>()?;
        let is_part = |index: &usize| index_of_device(listed, &self.devices[*index]).is_some();
        let is_meant = |index: &usize| listed.is_empty() || named.contains(index) || is_part(index);
        Ok((0..self.devices.len()).filter(is_meant).collect())
    }

    /// Runs one step for some devices. `work` also gets the device's binary so far.
    fn translate(
        &self,
        step: Step,
        indices: &[usize],
        options: &str,
        work: impl Fn(&Options, &Target, Option<&compiler::Program>) -> Outcome,
    ) -> Result<()> {
        let _no_fork = fork::Hold::new();
        let previous = self.begin(indices)?;
        let needs_lines = step != Step::Link
            && self.devices.iter().any(|device| device.device.needs_source_lines());
        let parsed = step.parse(&[if needs_lines { "-g " } else { "" }, options].concat());
        let mut latest: Option<Arc<compiler::Program>> = None;
        let (mut outcome, mut log) = (Ok(()), String::new());
        for (&index, previous) in indices.iter().zip(previous) {
            let (device, start) = (&self.devices[index], clock::now());
            // Devices that follow one with the same target share its compilation.
            let shared = latest.take().filter(|it| it.target() == device.target());
            let binary = match (&parsed, shared.filter(|_| previous.is_none())) {
                (Err(error), _) => {
                    log = format!("error: {}\n", error.message());
                    Err(error.clone())
                }
                (Ok(_), Some(binary)) => Ok(binary),
                (Ok(parsed), None) => {
                    let translated = work(parsed, device.target(), previous.as_deref());
                    log = translated.log;
                    translated.result.map(Arc::new).map_err(|cause| step.failure(&cause, &log))
                }
            };
            let loaded = binary.and_then(|binary| {
                let executable = Executable::load(device, &binary)
                    .inspect_err(|error| log += &format!("error: {error}\n"))?;
                Ok((binary, executable))
            });
            let (status, binary, executable) = match loaded {
                Ok((binary, executable)) => {
                    record_build(device, &binary, start);
                    latest = Some(binary.clone());
                    (CL_BUILD_SUCCESS, Some(binary), executable)
                }
                Err(error) => {
                    outcome = outcome.and(Err(error));
                    (CL_BUILD_ERROR, previous, None)
                }
            };
            self.builds.lock()[index] =
                Build { status, options: options.into(), log: log.clone(), binary, executable };
        }
        outcome
    }

    /// Marks builds as in progress, and returns the binaries that the application gave for them.
    fn begin(&self, indices: &[usize]) -> Result<Vec<Option<Arc<compiler::Program>>>> {
        let mut builds = self.builds.lock();
        ensure!(
            self.kernels.load(Ordering::Relaxed) == 0,
            CL_INVALID_OPERATION,
            "kernels of the program still exist"
        );
        ensure!(
            indices.iter().all(|index| builds[*index].status != CL_BUILD_IN_PROGRESS),
            CL_INVALID_OPERATION,
            "the program is being built"
        );
        let begin = |index: &usize| {
            let build = &mut builds[*index];
            (build.status, build.executable) = (CL_BUILD_IN_PROGRESS, None);
            build.binary.clone().filter(|_| matches!(self.origin, Origin::Binaries))
        };
        Ok(indices.iter().map(begin).collect())
    }

    pub fn build_for(&self, device: &DeviceId) -> Result<Build> {
        Ok(self.builds.lock()[self.index(device)?].clone())
    }

    /// One for each device, and empty where there is none.
    pub fn binaries(&self) -> Vec<Vec<u8>> {
        let builds = self.builds.lock().clone();
        let store = |build: &Build| build.binary.as_ref().map(|binary| binary.to_binary());
        fork::excluded(|| builds.iter().map(|build| store(build).unwrap_or_default()).collect())
    }

    /// One for each device, and at least one that is not `None`.
    pub(crate) fn executables(&self) -> Result<Vec<Option<Arc<Executable>>>> {
        let mut builds = self.builds.lock();
        for (build, device) in builds.iter_mut().zip(&self.devices) {
            // An executable binary needs no build.
            if let (CL_BUILD_NONE, Some(binary), None) =
                (build.status, &build.binary, &build.executable)
            {
                build.executable = Executable::load(device, binary)?;
            }
        }
        ensure!(
            builds.iter().any(|build| build.executable.is_some()),
            CL_INVALID_PROGRAM_EXECUTABLE,
            "the program has not been built"
        );
        Ok(builds.iter().map(|build| build.executable.clone()).collect())
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let executables = self.executables()?;
        let kernels =
            executables.iter().flatten().take(1).flat_map(|executable| executable.binary.kernels());
        Ok(kernels.map(|kernel| kernel.name.clone()).collect())
    }
}

fn record_build(device: &DeviceId, binary: &compiler::Program, start: u64) {
    if let Some(listener) = timeline::listener() {
        let name = match binary.kernels() {
            [] => "program".into(),
            [only] => only.name.clone(),
            [first, others @ ..] => format!("{} and {} more", first.name, others.len()),
        };
        let device = &device.properties().name;
        listener(&Span {
            activity: Activity::Build,
            name: &name,
            device,
            queue: 0,
            bytes: 0,
            start,
            end: clock::now(),
        });
    }
}
