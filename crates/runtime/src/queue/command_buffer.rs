//! Command buffers, of `cl_khr_command_buffer` and its mutable dispatch.
//!
//! Commands are checked when they are recorded, and run in that order, which meets every wait list.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Weak};

use opencl_sys::*;

use super::action::Action;
use super::replay::Step;
use super::{Enqueued, Queue, Submission};
use crate::kernel::Invocation;
use crate::sync::{Guard, Mutex};
use crate::{Header, Kernel, Object, PropertyList, Result, WorkSize, bail, ensure, error};

/// `opencl-sys` 0.6 has it as 0x1287.
const CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR: cl_command_buffer_properties_khr = 0x12b7;

pub(crate) const UPDATABLE_FIELDS: cl_mutable_dispatch_fields_khr =
    CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
        | CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
        | CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
        | CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
        | CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;
const ASSERTS: cl_mutable_dispatch_asserts_khr =
    CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR;

#[repr(C)]
pub struct CommandBuffer {
    pub(crate) header: Header,
    state: Mutex<State>,
    pub(crate) properties: PropertyList,
    pub(crate) queue: Arc<Queue>,
}

#[derive(Default)]
struct State {
    commands: Vec<Recorded>,
    /// They are numbered from 1.
    sync_points: u32,
    is_finalized: bool,
    /// `None` until every command is whole.
    steps: Option<Arc<[Step]>>,
}

enum Recorded {
    Transfer(Arc<Action>),
    Launch { _handle: Arc<MutableCommand>, dispatch: Dispatch, checked: Checked },
}

/// A launch as the application may change it.
pub struct Dispatch {
    /// The command's own copy.
    pub kernel: Arc<Kernel>,
    pub size: WorkSize,
}

enum Checked {
    LacksArguments,
    /// `None` if the range is empty.
    Whole(Option<Arc<Invocation>>),
}

/// Names a recorded launch, and lives as long as its buffer.
#[repr(C)]
pub struct MutableCommand {
    pub(crate) header: Header,
    buffer: Weak<CommandBuffer>,
    index: usize,
    pub(crate) properties: PropertyList,
    pub(crate) kernel: Arc<Kernel>,
}

/// Changes to a buffer's launches, which take effect together or not at all.
pub struct Update<'a> {
    buffer: &'a CommandBuffer,
    /// By the index of the command.
    drafts: BTreeMap<usize, Dispatch>,
}

/// Checks a list whose properties are sets of bits, each given with the bits that it may have.
fn check_properties(properties: &PropertyList, known: [(u64, u64); 2]) -> Result<()> {
    if let Some(name) = properties.stray_name(&known.map(|(name, _)| name)) {
        bail!(CL_INVALID_VALUE, "the property {name:#x} is unknown or repeated");
    }
    for (name, bits) in known {
        let unknown = properties.get(name).unwrap_or(0) & !bits;
        ensure!(unknown == 0, CL_INVALID_VALUE, "the property {name:#x} has no bits {unknown:#x}");
    }
    Ok(())
}

impl CommandBuffer {
    pub fn new(queue: &Arc<Queue>, properties: PropertyList) -> Result<Arc<Self>> {
        const FLAGS: u64 = CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR;
        queue.scheduler()?;
        check_properties(
            &properties,
            [
                (CL_COMMAND_BUFFER_FLAGS_KHR, FLAGS),
                (CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR, ASSERTS),
            ],
        )?;
        Ok(Arc::new(Self {
            header: Header::of::<Self>(),
            state: Mutex::default(),
            properties,
            queue: queue.clone(),
        }))
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    fn is_mutable(&self) -> bool {
        self.properties.get(CL_COMMAND_BUFFER_FLAGS_KHR).unwrap_or(0)
            & CL_COMMAND_BUFFER_MUTABLE_KHR
            != 0
    }

    pub(crate) fn state(&self) -> cl_command_buffer_state_khr {
        match &*self.state.lock() {
            State { is_finalized: false, .. } => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
            State { steps: None, .. } => CL_COMMAND_BUFFER_STATE_FINALIZED_KHR,
            State { steps: Some(_), .. } => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
        }
    }

    fn recording(&self) -> Result<Guard<'_, State>> {
        let state = self.state.lock();
        ensure!(!state.is_finalized, CL_INVALID_OPERATION, "the command buffer has been finalized");
        Ok(state)
    }

    /// Has `record` add a command that waits for some sync points, and returns that command's own.
    pub fn record(
        &self,
        waits: &[cl_sync_point_khr],
        record: impl FnOnce() -> Result<()>,
    ) -> Result<cl_sync_point_khr> {
        let last = self.recording()?.sync_points;
        if let Some(stray) = waits.iter().find(|point| !(1..=last).contains(point)) {
            bail!(
                CL_INVALID_SYNC_POINT_WAIT_LIST_KHR,
                "the command buffer has no sync point {stray}"
            );
        }
        record()?;
        let mut state = self.state.lock();
        state.sync_points += 1;
        Ok(state.sync_points)
    }

    pub(super) fn record_action(&self, action: Action) -> Result<()> {
        let mut state = self.recording()?;
        if !matches!(action, Action::Nothing) {
            state.commands.push(Recorded::Transfer(Arc::new(action)));
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Queue::launch`], whenever the buffer runs.
    pub unsafe fn record_launch(
        self: &Arc<Self>,
        kernel: &Arc<Kernel>,
        size: WorkSize,
        properties: PropertyList,
    ) -> Result<Arc<MutableCommand>> {
        check_properties(
            &properties,
            [
                (CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, UPDATABLE_FIELDS),
                (CL_MUTABLE_DISPATCH_ASSERTS_KHR, ASSERTS),
            ],
        )?;
        let asserts = properties.get(CL_MUTABLE_DISPATCH_ASSERTS_KHR).unwrap_or(0)
            | self.properties.get(CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR).unwrap_or(0);
        ensure!(
            asserts == 0 || size.local.is_some(),
            CL_INVALID_VALUE,
            "an assertion about the number of work-groups needs a local size"
        );
        let dispatch = Dispatch { kernel: kernel.duplicate(), size };
        let may_wait = self.is_mutable()
            && updatable_fields(&properties) & CL_MUTABLE_DISPATCH_ARGUMENTS_KHR != 0;
        let checked = dispatch.check(&self.queue, may_wait)?;
        let mut state = self.recording()?;
        let handle = Arc::new(MutableCommand {
            header: Header::of::<MutableCommand>(),
            buffer: Arc::downgrade(self),
            index: state.commands.len(),
            properties,
            kernel: kernel.clone(),
        });
        state.commands.push(Recorded::Launch { _handle: handle.clone(), dispatch, checked });
        Ok(handle)
    }

    pub fn finalize(&self) -> Result<()> {
        let mut state = self.recording()?;
        (state.is_finalized, state.steps) = (true, state.plan());
        Ok(())
    }

    /// Later updates do not change what this runs.
    pub fn enqueue(&self, queue: &Arc<Queue>, submission: Submission) -> Enqueued {
        self.queue.context.check_owns(&queue.context, "the queue")?;
        ensure!(
            Arc::ptr_eq(&queue.device, &self.queue.device),
            CL_INVALID_DEVICE,
            "the command buffer was recorded for another device"
        );
        let steps = self.state.lock().steps.clone().ok_or_else(|| {
            error!(
                CL_INVALID_OPERATION,
                "the command buffer is not finalized, or a kernel in it lacks an argument"
            )
        })?;
        queue.enqueue(CL_COMMAND_COMMAND_BUFFER_KHR, Action::Replay(steps), submission)
    }

    pub fn update(&self) -> Result<Update<'_>> {
        ensure!(
            self.state.lock().is_finalized,
            CL_INVALID_OPERATION,
            "the command buffer is not finalized"
        );
        ensure!(
            self.is_mutable(),
            CL_INVALID_OPERATION,
            "the command buffer was not created with CL_COMMAND_BUFFER_MUTABLE_KHR"
        );
        Ok(Update { buffer: self, drafts: BTreeMap::new() })
    }
}

fn updatable_fields(properties: &PropertyList) -> cl_mutable_dispatch_fields_khr {
    properties.get(CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR).unwrap_or(UPDATABLE_FIELDS)
}

impl State {
    /// `None` if a launch lacks an argument.
    fn plan(&self) -> Option<Arc<[Step]>> {
        let are_launches = |a: &Recorded, b: &Recorded| {
            matches!((a, b), (Recorded::Launch { .. }, Recorded::Launch { .. }))
        };
        let step = |(index, commands): (usize, &[Recorded])| {
            let mut invocations = Vec::new();
            for command in commands {
                match command {
                    Recorded::Transfer(action) => return Some(Step::Transfer(action.clone())),
                    Recorded::Launch { checked: Checked::LacksArguments, .. } => return None,
                    Recorded::Launch { checked: Checked::Whole(it), .. } => {
                        invocations.extend(it.clone())
                    }
                }
            }
            Some(Step::of_launches(invocations, self.steps.as_ref().map(|old| &old[index])))
        };
        self.commands.chunk_by(are_launches).enumerate().map(step).collect()
    }

    fn launch(&mut self, index: usize) -> (&mut Dispatch, &mut Checked) {
        match &mut self.commands[index] {
            Recorded::Launch { dispatch, checked, .. } => (dispatch, checked),
            Recorded::Transfer(_) => unreachable!("only a launch has a handle"),
        }
    }
}

impl Dispatch {
    fn check(&self, queue: &Queue, may_lack_arguments: bool) -> Result<Checked> {
        if may_lack_arguments && !self.kernel.has_all_arguments() {
            return self.kernel.check_range(queue, self.size).map(|()| Checked::LacksArguments);
        }
        Ok(Checked::Whole(self.kernel.invocation(queue, self.size)?.map(Arc::new)))
    }
}

impl MutableCommand {
    pub(crate) fn buffer(&self) -> Result<Arc<CommandBuffer>> {
        self.buffer.upgrade().ok_or_else(Self::invalid)
    }

    pub(crate) fn size(&self) -> Result<WorkSize> {
        Ok(self.buffer()?.state.lock().launch(self.index).0.size)
    }
}

impl Update<'_> {
    /// The launch, for the caller to change these `CL_MUTABLE_DISPATCH_*` fields of.
    pub fn edit(
        &mut self,
        command: &MutableCommand,
        fields: cl_mutable_dispatch_fields_khr,
    ) -> Result<&mut Dispatch> {
        ensure!(
            std::ptr::eq(command.buffer.as_ptr(), self.buffer),
            CL_INVALID_MUTABLE_COMMAND_KHR,
            "the command belongs to another command buffer"
        );
        let fixed = fields & !updatable_fields(&command.properties);
        ensure!(
            fixed == 0,
            CL_INVALID_OPERATION,
            "the command was recorded without the updatable fields {fixed:#x}"
        );
        Ok(match self.drafts.entry(command.index) {
            Entry::Occupied(draft) => draft.into_mut(),
            Entry::Vacant(place) => {
                let mut state = self.buffer.state.lock();
                let (Dispatch { kernel, size }, _) = state.launch(command.index);
                place.insert(Dispatch { kernel: kernel.duplicate(), size: *size })
            }
        })
    }

    /// # Safety
    ///
    /// As for [`CommandBuffer::record_launch`].
    pub unsafe fn commit(self) -> Result<()> {
        let check = |(index, draft): (usize, Dispatch)| {
            let checked = draft.check(&self.buffer.queue, true)?;
            ensure!(
                draft.size.is_uniform()
                    == self.buffer.state.lock().launch(index).0.size.is_uniform(),
                CL_INVALID_OPERATION,
                "an update cannot change whether all work-groups have one size"
            );
            Ok((index, draft, checked))
        };
        let mut changes: Vec<_> = self.drafts.into_iter().map(check).collect::<Result<_>>()?;
        let mut state = self.buffer.state.lock();
        for (index, dispatch, checked) in &mut changes {
            let old = state.launch(*index);
            std::mem::swap(old.0, dispatch);
            std::mem::swap(old.1, checked);
        }
        let steps = state.plan();
        let _old_steps = std::mem::replace(&mut state.steps, steps);
        // Dropping the old launches may free memory, and so call the application back.
        drop(state);
        Ok(())
    }
}
