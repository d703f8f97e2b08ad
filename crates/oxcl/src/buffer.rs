use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError, TryLockResult};

use oxcl_runtime::cl::*;
use oxcl_runtime::{
    Direction, Enqueued, KernelArgument, Memory, MemoryOptions, PropertyList, Queue, Submission,
    UsmKind, error,
};

use crate::argument::Bound;
use crate::event::blocking;
use crate::{Argument, Device, Element, Event, Result};

/// An array in a device's memory: the argument for a `global T *` or a `constant T *`.
pub struct Buffer<T> {
    memory: Arc<Memory>,
    queue: Arc<Queue>,
    pub(crate) lock: Lock,
    /// If it is shared memory.
    address: Option<u64>,
    element: PhantomData<T>,
}

/// Keeps commands away from mapped memory. A buffer and its slices have one between them.
///
/// A command holds it only while it is enqueued. Mapping waits for the queue, and so for all such commands.
#[derive(Clone, Default)]
pub(crate) struct Lock(Arc<RwLock<()>>);

impl PartialEq for Lock {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Lock {
    pub fn for_command(&self) -> Result<RwLockReadGuard<'_, ()>> {
        Self::taken(self.0.try_read())
    }

    fn taken<G>(attempt: TryLockResult<G>) -> Result<G> {
        attempt.or_else(|refusal| match refusal {
            TryLockError::Poisoned(guard) => Ok(guard.into_inner()),
            TryLockError::WouldBlock => Err(error!(
                CL_INVALID_OPERATION,
                "the buffer, or another slice of its memory, is mapped or in use on another thread"
            )
            .into()),
        })
    }
}

pub(crate) fn copy_of<T>(values: &[T]) -> MemoryOptions {
    MemoryOptions {
        flags: CL_MEM_COPY_HOST_PTR,
        host_pointer: values.as_ptr() as u64,
        ..Default::default()
    }
}

impl Device {
    /// A buffer with a copy of `values`, of which there must be some.
    pub fn buffer<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: the slice has that many bytes, which are copied before this returns.
        let memory =
            unsafe { Memory::buffer(self.queue.context(), copy_of(values), size_of_val(values)) }?;
        Ok(self.wrap(memory, None))
    }

    /// A buffer of `len` elements whose bytes are all zero.
    ///
    /// ```
    /// assert_eq!(oxcl::Device::cpu()?.zeros::<[u8; 3]>(2)?.read()?, [[0; 3]; 2]);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let size = len.saturating_mul(size_of::<T>());
        // SAFETY: there is no host pointer.
        let memory = unsafe { Memory::buffer(self.queue.context(), Default::default(), size) }?;
        self.queue.fill_buffer(&memory, 0, size, &[0], blocking())?;
        Ok(self.wrap(memory, None))
    }

    /// A buffer with a copy of `values` in shared virtual memory. It has one [address](Buffer::address) on the host and
    /// the device, so a kernel can follow pointers to it that lie in other memory. For [`Kernel::run`](crate::Kernel::run) it
    /// must also be one of the arguments.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let source = "kernel void corners(global const ulong *rows, global int *out, global int *a, global int *b) {
    ///     out[get_global_id(0)] = ((global const int *)rows[get_global_id(0)])[1];
    /// }";
    /// let (first, second) = (device.shared(&[1, 2])?, device.shared(&[3, 4, 5])?);
    /// let (rows, out) = (device.buffer(&[first.address()?, second.address()?])?, device.zeros::<i32>(2)?);
    /// let mut corners = device.build(source, "")?.kernel("corners")?;
    /// corners.run([2], &[&rows, &out, &first, &second])?;
    /// assert_eq!(out.read()?, [2, 4]);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn shared<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        let (context, size) = (self.queue.context().clone(), size_of_val(values));
        let kind = UsmKind::Shared(Some(self.id.clone()));
        let address = context.allocate_usm(kind, &PropertyList::default(), size, 0)?;
        let options = MemoryOptions {
            flags: CL_MEM_USE_HOST_PTR,
            host_pointer: address,
            ..Default::default()
        };
        // SAFETY: the allocation has that size, and is freed only after the buffer.
        let memory = unsafe { Memory::buffer(&context, options, size) }
            .inspect_err(|_| drop(context.free_usm(address)))?;
        memory.destructors.push(Box::new(move || drop(context.free_usm(address))));
        let mut buffer = self.wrap(memory, Some(address));
        buffer.write(0, values)?;
        Ok(buffer)
    }

    fn wrap<T>(&self, memory: Arc<Memory>, address: Option<u64>) -> Buffer<T> {
        let (queue, lock) = (self.queue.clone(), Lock::default());
        Buffer { memory, queue, lock, address, element: PhantomData }
    }
}

impl<T: Element> Buffer<T> {
    /// The number of elements.
    #[expect(clippy::len_without_is_empty, reason = "a buffer is never empty")]
    pub fn len(&self) -> usize {
        self.memory.size() / size_of::<T>()
    }

    /// Where the first element lies. It fails unless the memory is from [`Device::shared`].
    pub fn address(&self) -> Result<u64> {
        let missing = || error!(CL_INVALID_OPERATION, "only shared memory has an address").into();
        self.address.ok_or_else(missing)
    }

    /// Copies the elements to the host.
    pub fn read(&self) -> Result<Vec<T>> {
        let _unmapped = self.lock.for_command()?;
        let mut values = vec![T::zeroed(); self.len()];
        let (size, host) = (self.memory.size(), values.as_mut_ptr() as u64);
        // SAFETY: `values` has that size, any bytes are a `T`, and the copy is over when this returns.
        unsafe {
            self.queue.transfer_buffer(Direction::Read, &self.memory, 0, size, host, blocking())
        }?;
        Ok(values)
    }

    /// Overwrites the elements from index `start` on with `values`.
    pub fn write(&mut self, start: usize, values: &[T]) -> Result<()> {
        let _unmapped = self.lock.for_command()?;
        let (offset, size, host) =
            (start.saturating_mul(size_of::<T>()), size_of_val(values), values.as_ptr() as u64);
        // SAFETY: the slice has that size, and the copy is over when this returns.
        unsafe {
            self.queue.transfer_buffer(
                Direction::Write,
                &self.memory,
                offset,
                size,
                host,
                blocking(),
            )
        }?;
        Ok(())
    }

    /// Enqueues setting every element to `value`, whose size must be a power of two up to 128 bytes.
    pub fn fill(&mut self, value: T) -> Result<Event> {
        let _unmapped = self.lock.for_command()?;
        Event::of(false, |submission| self.submit_fill(&self.queue, value, submission))
    }

    /// Enqueues a copy of `source`, which must be as long as this buffer.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let (mut ones, mut copy) = (device.zeros::<u8>(3)?, device.zeros(3)?);
    /// ones.fill(1)?;
    /// copy.copy_from(&ones)?;
    /// assert_eq!(copy.read()?, [1, 1, 1]);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn copy_from(&mut self, source: &Self) -> Result<Event> {
        let _unmapped = (self.lock.for_command()?, source.lock.for_command()?);
        Event::of(false, |submission| self.submit_copy(&self.queue, source, submission))
    }

    pub(crate) fn submit_fill(
        &self,
        queue: &Arc<Queue>,
        value: T,
        submission: Submission,
    ) -> Enqueued {
        queue.fill_buffer(
            &self.memory,
            0,
            self.memory.size(),
            bytemuck::bytes_of(&value),
            submission,
        )
    }

    pub(crate) fn submit_copy(
        &self,
        queue: &Arc<Queue>,
        source: &Self,
        submission: Submission,
    ) -> Enqueued {
        let (from, to) = (source.len(), self.len());
        oxcl_runtime::ensure!(from == to, CL_INVALID_VALUE, "cannot copy {from} elements to {to}");
        queue.copy_buffer((&source.memory, 0), (&self.memory, 0), self.memory.size(), submission)
    }

    /// A sub-buffer, which shares these elements and keeps them alive. It cannot be sliced again.
    ///
    /// It must start at a multiple of [`MemBaseAddrAlign`](crate::info::MemBaseAddrAlign) bits.
    ///
    /// ```
    /// let whole = oxcl::Device::cpu()?.zeros::<i32>(256)?;
    /// whole.slice(128..130)?.fill(7)?;
    /// assert_eq!(whole.read()?[127..131], [0, 7, 7, 0]);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn slice(&self, elements: Range<usize>) -> Result<Self> {
        let [offset, size] =
            [elements.start, elements.len()].map(|count| count.saturating_mul(size_of::<T>()));
        Ok(Self {
            memory: self.memory.sub_buffer(0, offset, size)?,
            queue: self.queue.clone(),
            lock: self.lock.clone(),
            address: self.address.map(|start| start + offset as u64),
            element: PhantomData,
        })
    }

    /// Lends the elements to the host, with no copy on a CPU. Until the mapping is dropped, any command on this buffer
    /// or on one that it shares a parent with fails.
    ///
    /// ```
    /// let mut buffer = oxcl::Device::cpu()?.buffer(&[3, 1, 2])?;
    /// let head = buffer.slice(0..2)?;
    /// let mut elements = buffer.map()?;
    /// elements.sort();
    /// assert!(head.read().is_err());
    /// drop(elements);
    /// assert_eq!(head.read()?, [1, 2]);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn map(&mut self) -> Result<Mapping<'_, T>> {
        let (exclusive, size) = (Lock::taken(self.lock.0.try_write())?, self.memory.size());
        let flags = CL_MAP_READ | CL_MAP_WRITE;
        let address = self.queue.map_buffer(&self.memory, flags, 0, size, blocking())?.address;
        let mapping = Mapping { buffer: self, address, _exclusive: exclusive };
        if !address.is_multiple_of(align_of::<T>() as u64) {
            return Err(error!(CL_MAP_FAILURE, "the memory is not aligned for its type").into());
        }
        Ok(mapping)
    }
}

/// The elements of a [`Buffer`] as a slice, from [`Buffer::map`].
pub struct Mapping<'a, T: Element> {
    buffer: &'a Buffer<T>,
    address: u64,
    _exclusive: RwLockWriteGuard<'a, ()>,
}

impl<T: Element> Deref for Mapping<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are mapped, aligned and initialised, and the lock keeps all others away from them.
        unsafe { std::slice::from_raw_parts(self.address as *const T, self.buffer.len()) }
    }
}

impl<T: Element> DerefMut for Mapping<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut T, self.buffer.len()) }
    }
}

impl<T: Element> Drop for Mapping<'_, T> {
    fn drop(&mut self) {
        // The arguments are known to be right, and the next wait reports a failure on the device.
        drop(self.buffer.queue.unmap(&self.buffer.memory, self.address, Submission::default()));
    }
}

impl<T: Element> Argument for Buffer<T> {
    fn bind(&self) -> Bound<'_> {
        let value = KernelArgument::Memory(Some(&self.memory));
        Bound { value, scalar: T::SCALAR, lock: Some(&self.lock) }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("bytes", &self.memory.size()).finish_non_exhaustive()
    }
}

impl<T: Element + fmt::Debug> fmt::Debug for Mapping<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
