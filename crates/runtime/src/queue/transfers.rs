//! The commands that copy and fill.

use std::sync::Arc;

use opencl_sys::*;

use super::action::Action;
use super::{Enqueued, Queue, Submission};
use crate::memory::{ImageKind, Window};
use crate::{ImagePosition, Memory, Rect, Result, ensure};

/// Whether a command reads a memory object or writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

impl Queue {
    fn copy(
        self: &Arc<Self>,
        command_type: cl_command_type,
        from: Window,
        to: Window,
        submission: Submission,
    ) -> Enqueued {
        [&from.memory, &to.memory]
            .into_iter()
            .flatten()
            .try_for_each(|memory| self.check_memory(memory))?;
        ensure!(!from.overlaps(&to), CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        let action = if to.byte_count() == 0 { Action::Nothing } else { Action::Copy { from, to } };
        self.enqueue(command_type, action, submission)
    }

    fn exchange(
        self: &Arc<Self>,
        direction: Direction,
        [read, write]: [cl_command_type; 2],
        object: Window,
        host: Window,
        submission: Submission,
    ) -> Enqueued {
        object.memory.iter().try_for_each(|memory| memory.check_host_access(direction))?;
        let host = host.or_device_allocation(&self.context)?;
        match direction {
            Direction::Read => self.copy(read, object, host, submission),
            Direction::Write => self.copy(write, host, object, submission),
        }
    }

    fn fill(
        self: &Arc<Self>,
        command_type: cl_command_type,
        to: Window,
        pattern: &[u8],
        submission: Submission,
    ) -> Enqueued {
        to.memory.iter().try_for_each(|memory| self.check_memory(memory))?;
        let action = if to.byte_count() == 0 {
            Action::Nothing
        } else {
            Action::Fill { to, pattern: pattern.into() }
        };
        self.enqueue(command_type, action, submission)
    }

    /// # Safety
    ///
    /// `size` bytes at `host` stay valid, and otherwise untouched, until the command is over.
    pub unsafe fn transfer_buffer(
        self: &Arc<Self>,
        direction: Direction,
        buffer: &Arc<Memory>,
        offset: usize,
        size: usize,
        host: u64,
        submission: Submission,
    ) -> Enqueued {
        let extent = [size, 1, 1];
        let (object, host) = (
            Window::of_buffer(buffer, Rect::at(offset), extent)?,
            Window::of_host(host, Rect::default(), extent)?,
        );
        self.exchange(
            direction,
            [CL_COMMAND_READ_BUFFER, CL_COMMAND_WRITE_BUFFER],
            object,
            host,
            submission,
        )
    }

    /// # Safety
    ///
    /// The host's box stays valid, and otherwise untouched, until the command is over.
    pub unsafe fn transfer_buffer_rect(
        self: &Arc<Self>,
        direction: Direction,
        (buffer, buffer_rect): (&Arc<Memory>, Rect),
        (host, host_rect): (u64, Rect),
        region: [usize; 3],
        submission: Submission,
    ) -> Enqueued {
        let object = Window::of_buffer(buffer, buffer_rect.regular(region)?, region)?;
        let host = Window::of_host(host, host_rect.regular(region)?, region)?;
        self.exchange(
            direction,
            [CL_COMMAND_READ_BUFFER_RECT, CL_COMMAND_WRITE_BUFFER_RECT],
            object,
            host,
            submission,
        )
    }

    /// # Safety
    ///
    /// As for [`Self::transfer_buffer_rect`].
    pub unsafe fn transfer_image(
        self: &Arc<Self>,
        direction: Direction,
        (image, position): (&Arc<Memory>, ImagePosition),
        (host, host_rect): (u64, Rect),
        region: [usize; 3],
        submission: Submission,
    ) -> Enqueued {
        let object = image.texels(position, region)?;
        ensure!(
            image.has_slices() || host_rect.slice_pitch == 0,
            CL_INVALID_VALUE,
            "an image without slices takes no slice pitch"
        );
        let host = Window::of_host(host, host_rect, object.extent)?;
        self.exchange(
            direction,
            [CL_COMMAND_READ_IMAGE, CL_COMMAND_WRITE_IMAGE],
            object,
            host,
            submission,
        )
    }

    pub fn copy_buffer(
        self: &Arc<Self>,
        from: (&Arc<Memory>, usize),
        to: (&Arc<Memory>, usize),
        size: usize,
        submission: Submission,
    ) -> Enqueued {
        let window = |(buffer, offset)| Window::of_buffer(buffer, Rect::at(offset), [size, 1, 1]);
        self.copy(CL_COMMAND_COPY_BUFFER, window(from)?, window(to)?, submission)
    }

    pub fn copy_buffer_rect(
        self: &Arc<Self>,
        from: (&Arc<Memory>, Rect),
        to: (&Arc<Memory>, Rect),
        region: [usize; 3],
        submission: Submission,
    ) -> Enqueued {
        let window =
            |(buffer, rect): (_, Rect)| Window::of_buffer(buffer, rect.regular(region)?, region);
        let (source, target) = (window(from)?, window(to)?);
        let pitches = |window: &Window| [window.row_pitch, window.slice_pitch];
        ensure!(
            pitches(&source) == pitches(&target) || !Arc::ptr_eq(from.0, to.0),
            CL_INVALID_VALUE,
            "a copy within one buffer needs equal pitches"
        );
        self.copy(CL_COMMAND_COPY_BUFFER_RECT, source, target, submission)
    }

    pub fn copy_image(
        self: &Arc<Self>,
        from: (&Arc<Memory>, ImagePosition),
        to: (&Arc<Memory>, ImagePosition),
        region: [usize; 3],
        submission: Submission,
    ) -> Enqueued {
        ensure!(
            from.0.as_image()?.format == to.0.as_image()?.format,
            CL_IMAGE_FORMAT_MISMATCH,
            "the images differ in format"
        );
        let (mut source, mut target) = (from.0.texels(from.1, region)?, to.0.texels(to.1, region)?);
        if source.extent != target.extent {
            // The layers of a 1D array meet the rows of the other image.
            let array = if source.extent[1] < target.extent[1] { &mut source } else { &mut target };
            (array.row_pitch, array.extent) =
                (array.slice_pitch, [array.extent[0], array.extent[2], 1]);
        }
        self.copy(CL_COMMAND_COPY_IMAGE, source, target, submission)
    }

    /// Reads an image into a buffer, or writes it from one.
    pub fn copy_image_and_buffer(
        self: &Arc<Self>,
        direction: Direction,
        (image, position): (&Arc<Memory>, ImagePosition),
        (buffer, offset): (&Arc<Memory>, usize),
        region: [usize; 3],
        submission: Submission,
    ) -> Enqueued {
        let is_view = image.as_image()?.kind == ImageKind::D1Buffer
            && image.parent.as_ref().is_some_and(|parent| Arc::ptr_eq(parent, buffer));
        ensure!(!is_view, CL_INVALID_MEM_OBJECT, "the image was made from that buffer");
        buffer.check_buffer()?;
        let texels = image.texels(position, region)?;
        let bytes = Window::of_buffer(buffer, Rect::at(offset), texels.extent)?;
        match direction {
            Direction::Read => {
                self.copy(CL_COMMAND_COPY_IMAGE_TO_BUFFER, texels, bytes, submission)
            }
            Direction::Write => {
                self.copy(CL_COMMAND_COPY_BUFFER_TO_IMAGE, bytes, texels, submission)
            }
        }
    }

    /// Copies between SVM, USM and the application's own memory.
    ///
    /// # Safety
    ///
    /// The application's memory stays valid until the command is over.
    pub unsafe fn copy_pointers(
        self: &Arc<Self>,
        command_type: cl_command_type,
        from: u64,
        to: u64,
        size: usize,
        submission: Submission,
    ) -> Enqueued {
        let window = |address| Window::of_pointer(&self.context, address, size);
        self.copy(command_type, window(from)?, window(to)?, submission)
    }

    pub fn fill_buffer(
        self: &Arc<Self>,
        buffer: &Arc<Memory>,
        offset: usize,
        size: usize,
        pattern: &[u8],
        submission: Submission,
    ) -> Enqueued {
        let to = Window::of_buffer(buffer, Rect::at(offset), [size, 1, 1])?;
        check_pattern(pattern, offset, size)?;
        self.fill(CL_COMMAND_FILL_BUFFER, to, pattern, submission)
    }

    /// `color` is the bits of four `float`, `int` or `uint` components.
    pub fn fill_image(
        self: &Arc<Self>,
        (image, position): (&Arc<Memory>, ImagePosition),
        region: [usize; 3],
        color: [u32; 4],
        submission: Submission,
    ) -> Enqueued {
        self.fill(
            CL_COMMAND_FILL_IMAGE,
            image.texels(position, region)?,
            &image.as_image()?.format.encode(color),
            submission,
        )
    }

    /// # Safety
    ///
    /// As for [`Self::copy_pointers`].
    pub unsafe fn fill_pointer(
        self: &Arc<Self>,
        command_type: cl_command_type,
        address: u64,
        size: usize,
        pattern: &[u8],
        submission: Submission,
    ) -> Enqueued {
        check_pattern(pattern, address as usize, size)?;
        self.fill(
            command_type,
            Window::of_pointer(&self.context, address, size)?,
            pattern,
            submission,
        )
    }
}

fn check_pattern(pattern: &[u8], start: usize, size: usize) -> Result<()> {
    let length = pattern.len();
    ensure!(
        length.is_power_of_two() && length <= 128,
        CL_INVALID_VALUE,
        "a pattern cannot have {length} bytes"
    );
    ensure!(
        (start | size).is_multiple_of(length),
        CL_INVALID_VALUE,
        "the start and the size are not multiples of the pattern's {length} bytes"
    );
    Ok(())
}
