//! Command queues.

mod action;
mod backlog;
mod command;
mod command_buffer;
mod mapping;
mod replay;
mod scheduler;
mod transfers;

use std::sync::Arc;

use opencl_sys::*;
use oxcl_target::Capability;

pub(crate) use self::action::Action;
pub use self::action::HostFunction;
use self::command::Timing;
pub(crate) use self::command::{Command, transfer_name};
pub(crate) use self::command_buffer::UPDATABLE_FIELDS;
pub use self::command_buffer::{CommandBuffer, Dispatch, MutableCommand, Update};
pub use self::mapping::Mapped;
pub(crate) use self::scheduler::Scheduler;
pub use self::transfers::Direction;
use crate::{
    Context, DeviceId, Event, Header, Kernel, Memory, PropertyList, Result, WorkSize, audit, bail,
    ensure, failure, limits, timeline,
};

#[repr(C)]
pub struct Queue {
    pub(crate) header: Header,
    side: QueueSide,
    pub(crate) device: Arc<DeviceId>,
    pub(crate) flags: cl_command_queue_properties,
    pub(crate) properties: PropertyList,
    pub(crate) context: Arc<Context>,
}

enum QueueSide {
    Host(Arc<Scheduler>),
    Device { size: u32 },
}

/// The arguments that all enqueueing calls share.
#[derive(Default)]
pub struct Submission {
    pub wait_list: Vec<Arc<Event>>,
    pub wants_event: bool,
    pub is_blocking: bool,
    /// Records a copy or a fill there, and enqueues nothing.
    pub recorder: Option<Arc<CommandBuffer>>,
}

/// Holds the command's event, if the [`Submission`] asked for it.
pub type Enqueued = Result<Option<Arc<Event>>>;

pub(crate) const HOST_FLAGS: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

impl Queue {
    /// A queue on the host.
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<DeviceId>,
        flags: cl_command_queue_properties,
    ) -> Result<Arc<Self>> {
        context.check_device(device)?;
        ensure!(
            flags & !HOST_FLAGS == 0,
            CL_INVALID_VALUE,
            "{flags:#x} are not the properties of a host queue"
        );
        Self::create(context, device, flags, PropertyList::default())
    }

    pub fn with_properties(
        context: &Arc<Context>,
        device: &Arc<DeviceId>,
        properties: PropertyList,
    ) -> Result<Arc<Self>> {
        context.check_device(device)?;
        if let Some(name) =
            properties.stray_name(&[CL_QUEUE_PROPERTIES.into(), CL_QUEUE_SIZE.into()])
        {
            bail!(CL_INVALID_VALUE, "the queue property {name:#x} is unknown or repeated");
        }
        let flags = properties.get(CL_QUEUE_PROPERTIES).unwrap_or(0);
        let is_valid = match flags & CL_QUEUE_ON_DEVICE {
            0 => flags & !HOST_FLAGS == 0 && properties.get(CL_QUEUE_SIZE).is_none(),
            _ => {
                flags & !(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE_DEFAULT)
                    == CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
            }
        };
        ensure!(
            is_valid,
            CL_INVALID_VALUE,
            "the queue properties {:x?} do not go together",
            properties.0
        );
        if flags & CL_QUEUE_ON_DEVICE_DEFAULT == 0 {
            return Self::create(context, device, flags, properties);
        }
        if let Some(default) = context.default_device_queue(device) {
            return Ok(default);
        }
        let queue = Self::create(context, device, flags, properties)?;
        context.set_default_device_queue(device, &queue)?;
        Ok(queue)
    }

    fn create(
        context: &Arc<Context>,
        device: &Arc<DeviceId>,
        flags: cl_command_queue_properties,
        properties: PropertyList,
    ) -> Result<Arc<Self>> {
        let side = if flags & CL_QUEUE_ON_DEVICE == 0 {
            QueueSide::Host(Scheduler::new(context, device)?)
        } else {
            ensure!(
                device.has(Capability::CDeviceEnqueue),
                CL_INVALID_QUEUE_PROPERTIES,
                "the device has no device-side queues"
            );
            let size = properties
                .get(CL_QUEUE_SIZE)
                .filter(|size| *size != 0)
                .unwrap_or(limits::DEVICE_QUEUE_SIZE.into());
            ensure!(
                size <= limits::DEVICE_QUEUE_SIZE.into(),
                CL_INVALID_VALUE,
                "a device-side queue cannot have {size} bytes"
            );
            QueueSide::Device { size: size as u32 }
        };
        Ok(Arc::new(Self {
            header: Header::of::<Self>(),
            side,
            device: device.clone(),
            flags,
            properties,
            context: context.clone(),
        }))
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(crate) fn scheduler(&self) -> Result<&Arc<Scheduler>> {
        match &self.side {
            QueueSide::Host(scheduler) => Ok(scheduler),
            QueueSide::Device { .. } => {
                bail!(CL_INVALID_COMMAND_QUEUE, "the host cannot use a device-side queue")
            }
        }
    }

    pub(crate) fn size_on_device(&self) -> Option<u32> {
        match self.side {
            QueueSide::Host(_) => None,
            QueueSide::Device { size } => Some(size),
        }
    }

    pub(crate) fn is_profiled(&self) -> bool {
        self.flags & CL_QUEUE_PROFILING_ENABLE != 0
    }

    pub fn flush(&self) -> Result<()> {
        let scheduler = self.scheduler()?;
        scheduler.flush();
        scheduler.stream.flush();
        Ok(())
    }

    /// Also returns the error of a command that failed on the device since the last wait.
    pub fn finish(&self) -> Result<()> {
        self.scheduler()?.finish()
    }

    fn check_memory(&self, memory: &Memory) -> Result<()> {
        self.context.check_owns(&memory.context, "a memory object")
    }

    fn check_submission(&self, submission: &Submission) -> Result<&Arc<Scheduler>> {
        for event in &submission.wait_list {
            self.context.check_owns(&event.context, "an event in the wait list")?;
        }
        self.scheduler()
    }

    fn enqueue(
        self: &Arc<Self>,
        command_type: cl_command_type,
        action: Action,
        submission: Submission,
    ) -> Enqueued {
        let scheduler = self.check_submission(&submission)?;
        let Submission { wait_list, wants_event, is_blocking, recorder } = submission;
        if let Some(buffer) = recorder {
            return buffer.record_action(action).map(|()| None);
        }
        let is_timed = (wants_event && self.is_profiled()) || timeline::listener().is_some();
        let event =
            (wants_event || is_blocking || is_timed).then(|| Event::of_command(self, command_type));
        let is_in_order = self.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let command = Command {
            number: 0,
            audit: audit::Pending::new(self, command_type, &action, is_blocking),
            action,
            event: event.clone(),
            is_visible: wants_event,
            follows_all: is_in_order
                || (matches!(command_type, CL_COMMAND_MARKER | CL_COMMAND_BARRIER)
                    && wait_list.is_empty()),
            precedes_all: is_in_order || command_type == CL_COMMAND_BARRIER,
            waits: wait_list,
            timing: is_timed.then(Timing::from_now),
            known_failures: scheduler.failures.reported(),
            is_cancelled: false,
        };
        scheduler.push(command, is_blocking)?;
        if let Some(event) = event.as_ref().filter(|_| is_blocking) {
            scheduler.wait_for(event).map_err(|cause| match event.known_status() {
                own if own == cause.code() => cause,
                _ => failure::inherited(&cause),
            })?;
            ensure!(
                event.known_status() == CL_COMPLETE,
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "the command, or an event in its wait list, failed"
            );
            audit::observed(&event.clock);
        }
        Ok(event.filter(|_| wants_event))
    }

    pub fn marker(self: &Arc<Self>, submission: Submission) -> Enqueued {
        self.enqueue(CL_COMMAND_MARKER, Action::Nothing, submission)
    }

    pub fn barrier(self: &Arc<Self>, submission: Submission) -> Enqueued {
        self.enqueue(CL_COMMAND_BARRIER, Action::Nothing, submission)
    }

    /// # Safety
    ///
    /// The kernel only touches memory that it may.
    pub unsafe fn launch(
        self: &Arc<Self>,
        kernel: &Kernel,
        size: WorkSize,
        submission: Submission,
    ) -> Enqueued {
        self.enqueue_kernel(CL_COMMAND_NDRANGE_KERNEL, kernel, size, submission)
    }

    /// Launches one work-item.
    ///
    /// # Safety
    ///
    /// As for [`Self::launch`].
    pub unsafe fn task(self: &Arc<Self>, kernel: &Kernel, submission: Submission) -> Enqueued {
        let size = WorkSize { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        self.enqueue_kernel(CL_COMMAND_TASK, kernel, size, submission)
    }

    fn enqueue_kernel(
        self: &Arc<Self>,
        command_type: cl_command_type,
        kernel: &Kernel,
        size: WorkSize,
        submission: Submission,
    ) -> Enqueued {
        let action = kernel.invocation(self, size)?.map_or(Action::Nothing, Action::Launch);
        self.enqueue(command_type, action, submission)
    }

    pub fn native_kernel(
        self: &Arc<Self>,
        buffers: Vec<Arc<Memory>>,
        function: HostFunction,
        submission: Submission,
    ) -> Enqueued {
        ensure!(
            self.device.properties().shares_host_memory,
            CL_INVALID_OPERATION,
            "the device does not run native kernels"
        );
        for buffer in &buffers {
            buffer.check_buffer()?;
            self.check_memory(buffer)?;
        }
        self.enqueue(CL_COMMAND_NATIVE_KERNEL, Action::call(buffers, function), submission)
    }

    /// Has `free` run in the queue's order.
    pub fn free_svm(self: &Arc<Self>, free: HostFunction, submission: Submission) -> Enqueued {
        self.enqueue(CL_COMMAND_SVM_FREE, Action::call(Vec::new(), free), submission)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let QueueSide::Host(scheduler) = &self.side {
            scheduler.close();
        }
    }
}
