use std::fmt;
use std::sync::Arc;

use oxcl_runtime::{CommandBuffer, PropertyList, Submission};

use crate::argument::{Bound, bind_all};
use crate::buffer::Lock;
use crate::checked::Verdict;
use crate::{Argument, Buffer, Device, Element, Event, Kernel, Range, Result};

/// A command buffer that is still taking commands. They are checked now, and keep their buffers alive.
#[derive(Debug)]
pub struct Recording(Commands);

/// A command buffer: a series of commands that costs less to run again than to enqueue again.
pub struct Commands {
    buffer: Arc<CommandBuffer>,
    /// Those of the buffers that the commands use.
    locks: Vec<Lock>,
    verdicts: Vec<Arc<Verdict>>,
}

impl Device {
    /// Starts a command buffer.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let mut add = device.build("kernel void k(global int *x, global int *y) { *x += *y; }", "")?.kernel("k")?;
    /// let (mut sum, mut term) = (device.buffer(&[1])?, device.zeros::<i32>(1)?);
    ///
    /// let mut recording = device.record()?;
    /// recording.copy(&sum, &term)?;
    /// recording.run(&mut add, [1], &[&sum, &term])?;
    /// recording.fill(&term, -1)?;
    /// let double = recording.finish()?;
    ///
    /// for _ in 0..10 {
    ///     double.enqueue()?;
    /// }
    /// assert_eq!((sum.map()?[0], term.map()?[0]), (1024, -1));
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn record(&self) -> Result<Recording> {
        let buffer = CommandBuffer::new(&self.queue, PropertyList::default())?;
        Ok(Recording(Commands { buffer, locks: Vec::new(), verdicts: Vec::new() }))
    }
}

impl Recording {
    /// Adds a launch that is checked as [`Kernel::run`] is, with the values that its arguments have now. Once it has
    /// left an access out, every wait for these commands fails.
    pub fn run(
        &mut self,
        kernel: &mut Kernel,
        range: impl Into<Range>,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let arguments = &bind_all(arguments);
        let (checked, verdict) = kernel.set_checked_arguments(arguments)?;
        // SAFETY: the kernel keeps to its arguments, whose sizes it has been given.
        unsafe { self.add_launch(&checked, range.into(), arguments) }?;
        self.0.verdicts.push(verdict);
        Ok(())
    }

    /// Like [`Self::run`], but with no check of the kernel's accesses.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::launch`], each time that the commands run and whatever the buffers hold by then.
    pub unsafe fn launch(
        &mut self,
        kernel: &mut Kernel,
        range: impl Into<Range>,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let arguments = &bind_all(arguments);
        kernel.set_arguments(&kernel.kernel, arguments)?;
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.add_launch(&kernel.kernel, range.into(), arguments) }
    }

    /// # Safety
    ///
    /// As for [`Self::launch`]. The kernel has been given these arguments.
    unsafe fn add_launch(
        &mut self,
        kernel: &Arc<oxcl_runtime::Kernel>,
        range: Range,
        arguments: &[Bound<'_>],
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.0.buffer.record_launch(kernel, range.0, PropertyList::default()) }?;
        self.uses(arguments.iter().filter_map(|argument| argument.lock));
        Ok(())
    }

    /// Adds a copy, as [`Buffer::copy_from`] makes.
    pub fn copy<T: Element>(&mut self, from: &Buffer<T>, to: &Buffer<T>) -> Result<()> {
        to.submit_copy(self.0.buffer.queue(), from, self.submission())?;
        self.uses([&from.lock, &to.lock]);
        Ok(())
    }

    /// Adds a fill, as [`Buffer::fill`] makes.
    pub fn fill<T: Element>(&mut self, buffer: &Buffer<T>, value: T) -> Result<()> {
        buffer.submit_fill(self.0.buffer.queue(), value, self.submission())?;
        self.uses([&buffer.lock]);
        Ok(())
    }

    /// Ends the recording.
    pub fn finish(self) -> Result<Commands> {
        self.0.buffer.finalize()?;
        Ok(self.0)
    }

    fn submission(&self) -> Submission {
        Submission { recorder: Some(self.0.buffer.clone()), ..Default::default() }
    }

    fn uses<'a>(&mut self, locks: impl IntoIterator<Item = &'a Lock>) {
        for lock in locks {
            if !self.0.locks.contains(lock) {
                self.0.locks.push(lock.clone());
            }
        }
    }
}

impl Commands {
    /// Enqueues all the commands. It fails if one of their buffers is mapped.
    pub fn enqueue(&self) -> Result<Event> {
        let _unmapped: Vec<_> = self.locks.iter().map(Lock::for_command).collect::<Result<_>>()?;
        let event =
            Event::of(false, |submission| self.buffer.enqueue(self.buffer.queue(), submission))?;
        Ok(event.checking(self.verdicts.clone()))
    }
}

impl fmt::Debug for Commands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Commands").finish_non_exhaustive()
    }
}
