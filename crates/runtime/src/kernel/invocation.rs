//! A launch as it waits in a queue: the kernel's arguments at the time of enqueueing.

use std::sync::Arc;

use opencl_sys::*;
use oxcl_compiler::{Access, AddressSpace, ParameterKind, Qualifiers, Uses};
use smallvec::SmallVec;

use super::{Code, Kernel, Setting, WorkSize};
use crate::device::{Argument, ImageArgument, Launch, NdRange, Operation, PointerArgument, Stream};
use crate::memory::{Intent, Place, Shape};
use crate::{Context, Memory, Queue, Result, audit, bail, capture, ensure, error};

pub(crate) struct Invocation {
    pub(super) code: Code,
    pub(super) range: NdRange,
    pub(super) arguments: Vec<Setting<Arc<Memory>>>,
    pub(super) indirect: Vec<Arc<Memory>>,
    /// Set if the kernel may reach USM allocations of this context that nothing lists.
    pub(super) unlisted: Option<Arc<Context>>,
    default_queue: Option<usize>,
}

/// Enough for most kernels.
type Arguments<'a> = SmallVec<[Argument<'a>; 12]>;

impl Kernel {
    fn code_for(&self, queue: &Queue) -> Result<&Code> {
        queue.context.check_owns(&self.program.context, "the kernel")?;
        self.code(&queue.device).ok_or_else(|| {
            error!(CL_INVALID_PROGRAM_EXECUTABLE, "the kernel was not built for the queue's device")
        })
    }

    pub(crate) fn has_all_arguments(&self) -> bool {
        self.settings.lock().arguments.iter().all(Option::is_some)
    }

    /// Checks a launch apart from its arguments.
    pub(crate) fn check_range(&self, queue: &Queue, size: WorkSize) -> Result<()> {
        size.resolve(self.code_for(queue)?, &queue.device).map(drop)
    }

    /// `None` if the range is empty.
    pub(crate) fn invocation(&self, queue: &Queue, size: WorkSize) -> Result<Option<Invocation>> {
        let (code, device) = (self.code_for(queue)?, &queue.device);
        let settings = self.settings.lock();
        let mut arguments = Vec::with_capacity(settings.arguments.len());
        for (index, setting) in settings.arguments.iter().enumerate() {
            arguments.push(match setting {
                None => bail!(CL_INVALID_KERNEL_ARGS, "{} is not set", self.describe(index)),
                Some(Setting::Memory { memory, offset }) => match memory.upgrade() {
                    Some(memory) => Setting::Memory { memory, offset: *offset },
                    None => {
                        let argument = self.describe(index);
                        audit::misused(
                            &format!("launch with released {argument}"),
                            &self.summary().name,
                        );
                        bail!(CL_INVALID_KERNEL_ARGS, "the memory of {argument} has been released")
                    }
                },
                Some(Setting::Bytes(bytes)) => Setting::Bytes(SmallVec::from_slice(bytes)),
                Some(Setting::Local(size)) => Setting::Local(*size),
                Some(Setting::Address(address)) => {
                    let is_reachable = *address == 0
                        || device.properties().svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
                    ensure!(
                        is_reachable,
                        CL_INVALID_OPERATION,
                        "{} points to no SVM allocation",
                        self.describe(index)
                    );
                    Setting::Address(*address)
                }
                Some(Setting::AnyPointer(address)) => match queue.context.pointee(*address) {
                    Some((memory, offset)) => Setting::Memory { memory, offset },
                    None => Setting::Address(*address),
                },
                Some(Setting::Sampler(bits)) => Setting::Sampler(*bits),
                Some(Setting::Queue(size)) => Setting::Queue(*size),
            });
        }
        let pointers = settings.indirect_pointers.iter().flatten();
        let indirect = pointers.filter_map(|it| Some(queue.context.pointee(*it)?.0)).collect();
        let unlisted = settings.reaches_any.contains(&true).then(|| queue.context.clone());
        let summary = code.summary();
        let local_bytes = summary.local_bytes.saturating_add(settings.local_bytes());
        drop(settings);
        let Some(range) = size.resolve(code, device)? else { return Ok(None) };
        let limit = device.target().limits.local_memory;
        ensure!(
            local_bytes <= limit,
            CL_OUT_OF_RESOURCES,
            "the kernel '{}' needs {local_bytes} bytes of local memory, and the device has {limit}",
            summary.name
        );
        let default_queue = summary
            .uses
            .contains(Uses::ENQUEUE)
            .then(|| queue.context.default_device_queue(device)?.size_on_device());
        let default_queue = default_queue.flatten().map(|size| size as usize);
        Ok(Some(Invocation {
            code: code.clone(),
            range,
            arguments,
            indirect,
            unlisted,
            default_queue,
        }))
    }

    /// The local size that a launch without one would get.
    pub fn suggested_local_size(&self, queue: &Queue, size: WorkSize) -> Result<[usize; 3]> {
        queue.scheduler()?;
        let invocation = self.invocation(queue, size)?;
        Ok(invocation
            .ok_or_else(|| error!(CL_INVALID_GLOBAL_WORK_SIZE, "the range is empty"))?
            .range
            .local)
    }
}

impl Invocation {
    pub fn name(&self) -> &str {
        &self.code.summary().name
    }

    pub fn has_code(&self) -> bool {
        self.code.loaded().is_ok_and(|loaded| loaded.code.has_code())
    }

    /// The memory that it names, and whether it may write to each. `const` is taken at its word.
    pub fn named_memory(&self) -> impl Iterator<Item = (&Memory, Intent)> {
        let arguments = self.arguments.iter().zip(&self.code.summary().parameters);
        let direct = arguments.filter_map(|(setting, parameter)| {
            let Setting::Memory { memory, .. } = setting else { return None };
            let is_const = parameter.qualifiers.contains(Qualifiers::CONST);
            Some((&**memory, if is_const { Intent::Read } else { intent(memory, parameter.kind) }))
        });
        direct.chain(self.indirect.iter().map(|memory| (&**memory, Intent::Modify)))
    }

    /// Visits the allocations that it may reach without naming them.
    pub fn visit_unlisted(&self, visit: impl FnMut(&Memory) -> Result<()>) -> Result<()> {
        let Some(context) = &self.unlisted else { return Ok(()) };
        let allocations = context.allocations.lock();
        allocations.values().map(Arc::as_ref).filter(|it| it.usm.is_some()).try_for_each(visit)
    }

    /// Brings all that it may reach up to date in a place.
    pub fn acquire(&self, place: Place) -> Result<()> {
        for (setting, parameter) in self.arguments.iter().zip(&self.code.summary().parameters) {
            if let Setting::Memory { memory, .. } = setting {
                memory.acquire(place, intent(memory, parameter.kind))?;
            }
        }
        for memory in &self.indirect {
            memory.acquire(place, Intent::Modify)?;
        }
        if self.unlisted.as_ref().is_some_and(|context| context.places.has_strays()) {
            self.visit_unlisted(|memory| match memory.storage.home() == Some(place) {
                true => memory.acquire(place, Intent::Modify).map(drop),
                false => Ok(()),
            })?;
        }
        Ok(())
    }

    /// They stay the same for as long as the invocation lives.
    pub fn arguments(&self, place: Place) -> Result<Arguments<'_>> {
        let mut arguments = Arguments::new();
        for setting in &self.arguments {
            arguments.push(match setting {
                Setting::Bytes(bytes) => Argument::Value(bytes),
                Setting::Local(size) => Argument::Local(*size),
                Setting::Memory { memory, offset } => memory_argument(memory, *offset, place)?,
                Setting::Address(address) | Setting::AnyPointer(address) => {
                    Argument::Pointer(PointerArgument {
                        address: *address,
                        bounds: None,
                        read_only: false,
                    })
                }
                Setting::Sampler(bits) => Argument::Sampler(*bits),
                Setting::Queue(size) => Argument::Queue(*size as usize),
            });
        }
        Ok(arguments)
    }

    pub fn launch<'a>(&'a self, arguments: &'a [Argument<'a>]) -> Result<Launch<'a>> {
        let kernel = &*self.code.loaded()?.code;
        Ok(Launch { kernel, range: &self.range, arguments, default_queue: self.default_queue })
    }

    /// What fails here fails again when the launch is submitted.
    pub fn announce(&self, stream: &dyn Stream, place: Place, must_wait: bool) {
        if let Ok(arguments) = self.arguments(place)
            && let Ok(launch) = self.launch(&arguments)
        {
            stream.expect(&launch, must_wait);
        }
    }

    pub fn submit(&self, stream: &dyn Stream, place: Place) -> Result<()> {
        if let Some(recorder) = capture::recorder().filter(|it| it.wants(self.name())) {
            return self.submit_captured(recorder, stream, place);
        }
        self.acquire(place)?;
        let arguments = self.arguments(place)?;
        let launch = self.launch(&arguments)?;
        // SAFETY: the invocation holds the memory objects, and is kept until the launch is over.
        unsafe { stream.submit(Operation::Launch(launch)) }
    }
}

fn intent(memory: &Memory, kind: ParameterKind) -> Intent {
    match kind {
        _ if memory.flags & CL_MEM_READ_ONLY != 0 => Intent::Read,
        ParameterKind::Pointer(AddressSpace::Constant) => Intent::Read,
        ParameterKind::Image(_, Access::ReadOnly) => Intent::Read,
        _ => Intent::Modify,
    }
}

fn memory_argument(memory: &Memory, offset: usize, place: Place) -> Result<Argument<'_>> {
    let read_only = memory.flags & CL_MEM_READ_ONLY != 0;
    let start = memory.address(place)?;
    Ok(match &memory.shape {
        Shape::Buffer => Argument::Pointer(PointerArgument {
            address: start + offset as u64,
            bounds: Some(start..start + memory.size() as u64),
            read_only,
        }),
        Shape::Image(image) => Argument::Image(ImageArgument {
            descriptor: Box::new(image.descriptor(start)),
            allocation: memory.storage.allocation(place),
        }),
        Shape::Pipe(_) => Argument::Pipe(start),
    })
}
