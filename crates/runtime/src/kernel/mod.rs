//! Kernel objects and their arguments.

mod captured;
mod invocation;
mod work_size;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use opencl_sys::*;
use oxcl_compiler::{Access, AddressSpace, Flags, KernelSummary, Parameter, ParameterKind};
use smallvec::SmallVec;

pub(crate) use self::invocation::Invocation;
pub use self::work_size::WorkSize;
use crate::context::index_of_device;
use crate::memory::Shape;
use crate::program::{Executable, LoadedKernel};
use crate::sync::Mutex;
use crate::{DeviceId, Header, Memory, Program, Queue, Result, Sampler, bail, ensure, error};

#[repr(C)]
pub struct Kernel {
    pub(crate) header: Header,
    /// For each device of the program, unless it was not built for that one.
    codes: Vec<Option<Code>>,
    /// One of `codes`, for what they all agree on.
    first: Code,
    settings: Mutex<Settings>,
    pub(crate) program: Arc<Program>,
}

/// A kernel of one device's executable.
#[derive(Clone)]
struct Code {
    executable: Arc<Executable>,
    index: usize,
}

impl Code {
    fn summary(&self) -> &KernelSummary {
        &self.executable.binary.kernels()[self.index]
    }

    fn loaded(&self) -> Result<&LoadedKernel> {
        self.executable.kernel(self.index)
    }
}

/// What the application gives for a parameter.
#[derive(Clone, Copy)]
pub enum KernelArgument<'a> {
    Bytes(&'a [u8]),
    /// So many bytes of local memory.
    Local(usize),
    /// `None` is a null pointer.
    Memory(Option<&'a Arc<Memory>>),
    /// An SVM or system address.
    Pointer(u64),
    /// An address that need not be valid unless the kernel follows it.
    AnyPointer(u64),
    Sampler(&'a Sampler),
    Queue(&'a Queue),
}

/// Memory that a kernel reaches other than through its arguments. Each replaces the last of its kind.
#[derive(Clone, Copy)]
pub enum Indirect<'a> {
    Svm(&'a [u64]),
    Usm(&'a [u64]),
    /// Buffers, by their addresses on a device.
    Buffers(&'a [u64]),
    /// Whether it may reach any USM allocation of the host, of a device, or that is shared.
    AnyHost(bool),
    AnyDevice(bool),
    AnyShared(bool),
}

/// An argument, whose memory object is held by an `M`.
#[derive(Clone)]
enum Setting<M> {
    Bytes(SmallVec<[u8; 16]>),
    Local(usize),
    Memory {
        memory: M,
        offset: usize,
    },
    /// Null, or in no memory object.
    Address(u64),
    /// Looked up when the kernel is enqueued, since it may dangle until then.
    AnyPointer(u64),
    Sampler(u32),
    Queue(u32),
}

/// Setting an argument does not keep its object alive.
#[derive(Clone, Default)]
struct Settings {
    arguments: Vec<Option<Setting<Weak<Memory>>>>,
    /// The addresses of each list of [`Indirect`], and each of its flags.
    indirect_pointers: [Vec<u64>; 3],
    reaches_any: [bool; 3],
}

impl Settings {
    fn local_bytes(&self) -> u64 {
        let size = |setting: &Setting<_>| {
            if let Setting::Local(size) = setting { *size as u64 } else { 0 }
        };
        self.arguments.iter().flatten().map(size).fold(0, u64::saturating_add)
    }
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Arc<Self>> {
        let executables = program.executables()?;
        let find = |executable: &Option<Arc<Executable>>| {
            let executable = executable.clone()?;
            Some(Code {
                index: executable.binary.kernels().iter().position(|kernel| kernel.name == name)?,
                executable,
            })
        };
        let mut refusals = executables.iter().flatten().flat_map(|it| it.binary.refusals());
        if let Some(refusal) = refusals.find(|refusal| refusal.kernel == name) {
            bail!(CL_INVALID_KERNEL_NAME, "{refusal}");
        }
        let codes: Vec<_> = executables.iter().map(find).collect();
        let first = codes
            .iter()
            .flatten()
            .next()
            .ok_or_else(|| error!(CL_INVALID_KERNEL_NAME, "the program has no kernel '{name}'"))?
            .clone();
        let kinds = |code: &Code| {
            code.summary().parameters.iter().map(|parameter| parameter.kind).collect::<Vec<_>>()
        };
        let agrees = |(code, executable): (&Option<Code>, &Option<_>)| {
            executable.is_none() || code.as_ref().map(kinds) == Some(kinds(&first))
        };
        ensure!(
            codes.iter().zip(&executables).all(agrees),
            CL_INVALID_KERNEL_DEFINITION,
            "the kernel '{name}' differs between devices"
        );
        // A device may load code now that it has from earlier runs. A failure comes again at the launch.
        codes.iter().flatten().for_each(|code| _ = code.loaded());
        let settings = Settings {
            arguments: vec![None; first.summary().parameters.len()],
            ..Settings::default()
        };
        Ok(Self::assemble(program, codes, first, settings))
    }

    fn assemble(
        program: &Arc<Program>,
        codes: Vec<Option<Code>>,
        first: Code,
        settings: Settings,
    ) -> Arc<Self> {
        program.kernels.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self {
            header: Header::of::<Self>(),
            codes,
            first,
            settings: Mutex::new(settings),
            program: program.clone(),
        })
    }

    /// Another kernel object with the same arguments.
    pub fn duplicate(&self) -> Arc<Self> {
        Self::assemble(
            &self.program,
            self.codes.clone(),
            self.first.clone(),
            self.settings.lock().clone(),
        )
    }

    pub fn summary(&self) -> &KernelSummary {
        self.first.summary()
    }

    pub fn parameter(&self, index: usize) -> Result<&Parameter> {
        let KernelSummary { name, parameters, .. } = self.summary();
        parameters.get(index).ok_or_else(|| {
            error!(
                CL_INVALID_ARG_INDEX,
                "the kernel '{name}' has {} parameters, and none of index {index}",
                parameters.len()
            )
        })
    }

    /// A parameter as `clGetKernelArgInfo` may describe it.
    pub fn documented_parameter(&self, index: usize) -> Result<&Parameter> {
        let parameter = self.parameter(index)?;
        let is_kept = self.first.executable.binary.options().flags.contains(Flags::KERNEL_ARG_INFO);
        ensure!(
            is_kept,
            CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
            "the program was not built with -cl-kernel-arg-info"
        );
        Ok(parameter)
    }

    /// Names a parameter in a message.
    pub fn describe(&self, index: usize) -> String {
        let KernelSummary { name, parameters, .. } = self.summary();
        format!("argument {index} ('{}') of the kernel '{name}'", parameters[index].name)
    }

    fn code(&self, device: &DeviceId) -> Option<&Code> {
        self.codes[index_of_device(&self.program.devices, device)?].as_ref()
    }

    pub fn set_argument(&self, index: usize, argument: KernelArgument) -> Result<()> {
        let setting = self.check_argument(index, self.parameter(index)?.kind, argument);
        // After a refusal the old value is gone, so that a launch does not silently use it.
        let slot = &mut self.settings.lock().arguments[index];
        *slot = None;
        *slot = Some(setting?);
        Ok(())
    }

    fn check_argument(
        &self,
        index: usize,
        kind: ParameterKind,
        argument: KernelArgument,
    ) -> Result<Setting<Weak<Memory>>> {
        let context = &self.program.context;
        Ok(match (kind, argument) {
            (ParameterKind::Value(extent), KernelArgument::Bytes(bytes)) => {
                ensure!(
                    bytes.len() as u64 == extent.size,
                    CL_INVALID_ARG_SIZE,
                    "{} has {} bytes, not {}",
                    self.describe(index),
                    extent.size,
                    bytes.len()
                );
                Setting::Bytes(SmallVec::from_slice(bytes))
            }
            (ParameterKind::Pointer(AddressSpace::Local), KernelArgument::Local(size)) => {
                Setting::Local(size)
            }
            (ParameterKind::Pointer(space), KernelArgument::Pointer(address))
                if space != AddressSpace::Local =>
            {
                match context.pointee(address) {
                    Some((allocation, offset)) => {
                        Setting::Memory { memory: Arc::downgrade(&allocation), offset }
                    }
                    None => Setting::Address(address),
                }
            }
            (ParameterKind::Pointer(space), KernelArgument::AnyPointer(address))
                if space != AddressSpace::Local =>
            {
                Setting::AnyPointer(address)
            }
            (ParameterKind::Pointer(space), KernelArgument::Memory(None))
                if space != AddressSpace::Local =>
            {
                Setting::Address(0)
            }
            (
                ParameterKind::Pointer(_) | ParameterKind::Image(..) | ParameterKind::Pipe(_),
                KernelArgument::Memory(memory),
            ) => {
                let memory = memory.filter(|memory| takes(kind, &memory.shape));
                let memory = memory.ok_or_else(|| {
                    error!(
                        CL_INVALID_MEM_OBJECT,
                        "{} does not take this kind of memory object",
                        self.describe(index)
                    )
                })?;
                context.check_owns(&memory.context, "the memory object")?;
                let forbidden = match kind {
                    ParameterKind::Image(_, Access::ReadOnly) => CL_MEM_WRITE_ONLY,
                    ParameterKind::Image(_, Access::WriteOnly) => CL_MEM_READ_ONLY,
                    _ => 0,
                };
                ensure!(
                    memory.flags & forbidden == 0,
                    CL_INVALID_ARG_VALUE,
                    "the image's flags forbid what {} does",
                    self.describe(index)
                );
                Setting::Memory { memory: Arc::downgrade(memory), offset: 0 }
            }
            (ParameterKind::Sampler, KernelArgument::Sampler(sampler)) => {
                context.check_owns(&sampler.context, "the sampler")?;
                Setting::Sampler(sampler.bits)
            }
            (ParameterKind::Queue, KernelArgument::Queue(queue)) => {
                context.check_owns(&queue.context, "the queue")?;
                Setting::Queue(queue.size_on_device().ok_or_else(|| {
                    error!(
                        CL_INVALID_DEVICE_QUEUE,
                        "{} takes a device-side queue",
                        self.describe(index)
                    )
                })?)
            }
            _ => bail!(
                CL_INVALID_ARG_VALUE,
                "{} does not take this kind of value",
                self.describe(index)
            ),
        })
    }

    pub fn set_indirect(&self, indirect: Indirect) {
        let Settings { indirect_pointers: lists, reaches_any, .. } = &mut *self.settings.lock();
        match indirect {
            Indirect::Svm(addresses) => lists[0] = addresses.into(),
            Indirect::Usm(addresses) => lists[1] = addresses.into(),
            Indirect::Buffers(addresses) => lists[2] = addresses.into(),
            Indirect::AnyHost(is_reached) => reaches_any[0] = is_reached,
            Indirect::AnyDevice(is_reached) => reaches_any[1] = is_reached,
            Indirect::AnyShared(is_reached) => reaches_any[2] = is_reached,
        }
    }

    pub fn check_system_pointers_work(&self) -> Result<()> {
        let has_system_svm =
            |device: &Arc<DeviceId>| device.properties().svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
        ensure!(
            self.program.context.devices.iter().any(has_system_svm),
            CL_INVALID_OPERATION,
            "no device in the context has fine-grained system SVM"
        );
        Ok(())
    }

    /// The kernel on one device, which may be left out if the program has no other.
    pub fn on(&self, device: Option<&Arc<DeviceId>>) -> Result<KernelOnDevice> {
        let device = match (device, &self.program.devices[..]) {
            (Some(device), _) | (None, [device]) => device,
            (None, _) => {
                bail!(CL_INVALID_DEVICE, "the kernel has several devices, and none was named")
            }
        };
        let code = self
            .code(device)
            .ok_or_else(|| error!(CL_INVALID_DEVICE, "the kernel was not built for the device"))?;
        Ok(KernelOnDevice {
            code: code.clone(),
            local_argument_bytes: self.settings.lock().local_bytes(),
            local_limit: device.target().limits.local_memory,
        })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.kernels.fetch_sub(1, Ordering::Relaxed);
    }
}

fn takes(kind: ParameterKind, shape: &Shape) -> bool {
    match (kind, shape) {
        (ParameterKind::Pointer(space), Shape::Buffer) => space != AddressSpace::Local,
        (ParameterKind::Image(declared, _), Shape::Image(image)) => image.is_declared_as(declared),
        (ParameterKind::Pipe(_), Shape::Pipe(_)) => true,
        _ => false,
    }
}

/// What the work-group and sub-group queries ask about.
pub struct KernelOnDevice {
    code: Code,
    local_argument_bytes: u64,
    local_limit: u64,
}

impl KernelOnDevice {
    pub(crate) fn summary(&self) -> &KernelSummary {
        self.code.summary()
    }

    pub(crate) fn loaded(&self) -> Result<&LoadedKernel> {
        self.code.loaded()
    }

    /// With all the padding that it may need, so that the rest of the device's memory is usable.
    pub(crate) fn local_bytes(&self) -> Result<u64> {
        let KernelSummary { parameters, local_bytes, .. } = self.summary();
        let is_local = |it: &&Parameter| it.kind == ParameterKind::Pointer(AddressSpace::Local);
        let bytes = local_bytes.saturating_add(self.local_argument_bytes);
        if bytes >= self.local_limit {
            return Ok(bytes);
        }
        let padding = self.loaded()?.code.local_padding(parameters.iter().filter(is_local).count());
        // A kernel that just fits is not said to be too large for padding that it may not have.
        Ok((bytes + padding).min(self.local_limit))
    }

    pub(crate) fn sub_group_size(&self, local: [usize; 3]) -> Result<usize> {
        Ok(self.loaded()?.code.sub_group_size(local).max(1))
    }

    pub(crate) fn sub_group_count(&self, local: [usize; 3]) -> Result<usize> {
        Ok(local.into_iter().fold(1, usize::saturating_mul).div_ceil(self.sub_group_size(local)?))
    }

    /// The largest work-group that the kernel can have.
    fn largest_group(&self) -> Result<[usize; 3]> {
        let required = self.summary().required_size.map(|size| size.map(|side| side as usize));
        Ok(required.unwrap_or([self.loaded()?.limits.max_work_group_size, 1, 1]))
    }

    pub(crate) fn max_sub_group_count(&self) -> Result<usize> {
        self.sub_group_count(self.largest_group()?)
    }

    /// A work-group size with so many whole sub-groups, or zeros if there is none.
    pub(crate) fn local_size_for_sub_groups(&self, count: usize) -> Result<[usize; 3]> {
        let largest = self.largest_group()?;
        let row = [count.saturating_mul(self.sub_group_size(largest)?), 1, 1];
        let local = if self.summary().required_size.is_some() { largest } else { row };
        let is_possible =
            count != 0 && local[0] <= largest[0] && self.sub_group_count(local)? == count;
        Ok(if is_possible { local } else { [0; 3] })
    }
}
