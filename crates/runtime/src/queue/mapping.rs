//! The commands that map, unmap and migrate. None of them copies where memory is shared.

use std::sync::Arc;

use opencl_sys::*;

use super::action::{Action, Move};
use super::{Direction, Enqueued, Queue, Submission};
use crate::memory::{Intent, Mapping, Place, Shape, Window};
use crate::{Event, ImagePosition, Memory, Rect, Result, bail, ensure, error};

pub struct Mapped {
    pub address: u64,
    pub row_pitch: usize,
    /// 0 for an image without slices.
    pub slice_pitch: usize,
    pub event: Option<Arc<Event>>,
}

impl Queue {
    pub fn map_buffer(
        self: &Arc<Self>,
        buffer: &Arc<Memory>,
        flags: cl_map_flags,
        offset: usize,
        size: usize,
        submission: Submission,
    ) -> Result<Mapped> {
        self.map(
            CL_COMMAND_MAP_BUFFER,
            Window::of_buffer(buffer, Rect::at(offset), [size, 1, 1])?,
            flags,
            submission,
        )
    }

    pub fn map_image(
        self: &Arc<Self>,
        (image, position): (&Arc<Memory>, ImagePosition),
        region: [usize; 3],
        flags: cl_map_flags,
        submission: Submission,
    ) -> Result<Mapped> {
        let mapped =
            self.map(CL_COMMAND_MAP_IMAGE, image.texels(position, region)?, flags, submission)?;
        Ok(if image.has_slices() { mapped } else { Mapped { slice_pitch: 0, ..mapped } })
    }

    pub fn map_svm(
        self: &Arc<Self>,
        address: u64,
        size: usize,
        flags: cl_map_flags,
        submission: Submission,
    ) -> Enqueued {
        Ok(self
            .map(
                CL_COMMAND_SVM_MAP,
                Window::of_pointer(&self.context, address, size)?,
                flags,
                submission,
            )?
            .event)
    }

    fn map(
        self: &Arc<Self>,
        command_type: cl_command_type,
        window: Window,
        flags: cl_map_flags,
        submission: Submission,
    ) -> Result<Mapped> {
        ensure!(window.byte_count() != 0, CL_INVALID_VALUE, "the region to map is empty");
        let intent = match flags {
            CL_MAP_READ => Intent::Read,
            CL_MAP_WRITE_INVALIDATE_REGION => window.overwrite(),
            _ if flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 => Intent::Modify,
            _ => bail!(CL_INVALID_VALUE, "{flags:#x} are not map flags"),
        };
        let mut moves = Vec::new();
        if let Some(memory) = &window.memory {
            self.check_memory(memory)?;
            if flags & CL_MAP_READ != 0 {
                memory.check_host_access(Direction::Read)?;
            }
            if flags & !CL_MAP_READ != 0 {
                memory.check_host_access(Direction::Write)?;
            }
            memory.storage.expect_map(window.bounds.len());
            moves.push(Move {
                memory: memory.clone(),
                bytes: window.bounds.clone(),
                to: Place::HOST,
                intent,
            });
        }
        let address = window.locate(Place::HOST)?.address;
        let event = self.enqueue(command_type, Action::Migrate(moves), submission)?;
        if let Some(memory) = window.memory {
            memory.mappings.lock().push(Mapping {
                address,
                bytes: window.bounds,
                is_written: intent != Intent::Read,
            });
        }
        Ok(Mapped { address, row_pitch: window.row_pitch, slice_pitch: window.slice_pitch, event })
    }

    pub fn unmap(
        self: &Arc<Self>,
        memory: &Arc<Memory>,
        address: u64,
        submission: Submission,
    ) -> Enqueued {
        ensure!(
            !matches!(memory.shape, Shape::Pipe(_)),
            CL_INVALID_MEM_OBJECT,
            "a pipe cannot be mapped"
        );
        self.check_memory(memory)?;
        let place = self.check_submission(&submission)?.place;
        let action = end_mapping(memory, address, place).ok_or_else(|| {
            error!(CL_INVALID_VALUE, "the memory object is not mapped at {address:#x}")
        })?;
        self.enqueue(CL_COMMAND_UNMAP_MEM_OBJECT, action, submission)
    }

    pub fn unmap_svm(self: &Arc<Self>, address: u64, submission: Submission) -> Enqueued {
        ensure!(address != 0, CL_INVALID_VALUE, "the pointer is null");
        let place = self.check_submission(&submission)?.place;
        let action = self
            .context
            .allocation_at(address)
            .and_then(|(allocation, _)| end_mapping(&allocation, address, place));
        self.enqueue(CL_COMMAND_SVM_UNMAP, action.unwrap_or(Action::Nothing), submission)
    }

    pub fn migrate(
        self: &Arc<Self>,
        objects: &[Arc<Memory>],
        flags: cl_mem_migration_flags,
        submission: Submission,
    ) -> Enqueued {
        ensure!(!objects.is_empty(), CL_INVALID_VALUE, "the list of memory objects is empty");
        let window = |memory: &Arc<Memory>| self.check_memory(memory).and_then(|()| whole(memory));
        self.migrate_windows(
            CL_COMMAND_MIGRATE_MEM_OBJECTS,
            objects.iter().map(window),
            flags,
            submission,
        )
    }

    /// Each range is an address and a size, where 0 stands for the whole allocation.
    pub fn migrate_svm(
        self: &Arc<Self>,
        ranges: &[(u64, usize)],
        flags: cl_mem_migration_flags,
        submission: Submission,
    ) -> Enqueued {
        ensure!(!ranges.is_empty(), CL_INVALID_VALUE, "the list of pointers is empty");
        let window = |&(address, size): &(u64, usize)| match self.context.allocation_at(address) {
            Some((allocation, _)) if size == 0 => whole(&allocation),
            _ => Window::of_pointer(&self.context, address, size),
        };
        self.migrate_windows(
            CL_COMMAND_SVM_MIGRATE_MEM,
            ranges.iter().map(window),
            flags,
            submission,
        )
    }

    /// Only a hint, which memory that is not a shared allocation ignores.
    pub fn migrate_usm(
        self: &Arc<Self>,
        address: u64,
        size: usize,
        flags: cl_mem_migration_flags,
        submission: Submission,
    ) -> Enqueued {
        let is_movable =
            |window: &Window| window.memory.iter().all(|it| it.storage.home().is_none());
        let window = Some(Window::of_pointer(&self.context, address, size)?).filter(is_movable);
        self.migrate_windows(
            CL_COMMAND_MIGRATEMEM_INTEL,
            window.into_iter().map(Ok),
            flags,
            submission,
        )
    }

    /// The extension defines no advice but 0, which is none.
    pub fn advise_usm(
        self: &Arc<Self>,
        address: u64,
        size: usize,
        advice: cl_mem_advice_intel,
        submission: Submission,
    ) -> Enqueued {
        Window::of_pointer(&self.context, address, size)?;
        ensure!(advice == 0, CL_INVALID_VALUE, "the device takes no advice {advice:#x}");
        self.enqueue(CL_COMMAND_MEMADVISE_INTEL, Action::Nothing, submission)
    }

    fn migrate_windows(
        self: &Arc<Self>,
        command_type: cl_command_type,
        windows: impl Iterator<Item = Result<Window>>,
        flags: cl_mem_migration_flags,
        submission: Submission,
    ) -> Enqueued {
        ensure!(
            flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) == 0,
            CL_INVALID_VALUE,
            "{flags:#x} are not migration flags"
        );
        let to = if flags & CL_MIGRATE_MEM_OBJECT_HOST == 0 {
            self.scheduler()?.place
        } else {
            Place::HOST
        };
        let intent = if flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0 {
            Intent::Read
        } else {
            Intent::Replace
        };
        let mut moves = Vec::new();
        for window in windows {
            let Window { memory, bounds, .. } = window?;
            moves.extend(memory.map(|memory| Move { memory, bytes: bounds, to, intent }));
        }
        self.enqueue(command_type, Action::Migrate(moves), submission)
    }
}

fn whole(memory: &Arc<Memory>) -> Result<Window> {
    Window::of_memory(memory, Rect::default(), [memory.size(), 1, 1])
}

/// Forgets the latest mapping at an address, and returns what publishes the host's writes to it.
fn end_mapping(memory: &Arc<Memory>, address: u64, place: Place) -> Option<Action> {
    let mut mappings = memory.mappings.lock();
    let index = mappings.iter().rposition(|mapping| mapping.address == address)?;
    let Mapping { bytes, is_written, .. } = mappings.remove(index);
    if !is_written {
        return Some(Action::Nothing);
    }
    let step = |to, intent| Move { memory: memory.clone(), bytes: bytes.clone(), to, intent };
    let mut moves = vec![step(Place::HOST, Intent::Replace)];
    // Memory that the device has never used may be a staging area that it never will.
    if place != Place::HOST && memory.storage.allocation(place).is_some() {
        moves.push(step(place, Intent::Modify));
    }
    Some(Action::Migrate(moves))
}
