//! A command queue's CUDA stream: copies, fills and launches.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use oxcl_abi::printf;
use oxcl_runtime::device::{
    Allocation, Fence, Fill, Launch, Operation, Purpose, Rows, Sequence, Side, Stream, Transfer,
};
use oxcl_runtime::limits::printf_buffer_sizes;
use oxcl_runtime::{Result, error};

use crate::cuda::{self, Copy3d, CopySide, Current, Handle, cu};
use crate::event::GpuFence;
use crate::graph::Recording;
use crate::kernel::GpuKernel;
use crate::launcher::{BatchEnd, Launcher};
use crate::memory::{DeviceMemory, is_pinned};
use crate::{Gpu, staging};

/// The driver sends this much pageable memory inside its commands, without waiting for the GPU.
const INLINE_BYTES: usize = 64 << 10;

pub struct GpuStream {
    gpu: Arc<Gpu>,
    launcher: Arc<Launcher>,
    /// The launcher's.
    handle: Handle,
    awaited_clearings: AtomicU64,
}

impl GpuStream {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let launcher = Launcher::new(gpu)?;
        Ok(Self {
            gpu: gpu.clone(),
            handle: launcher.stream,
            launcher,
            awaited_clearings: 0.into(),
        })
    }

    fn join_clearings(&self) -> Result<()> {
        self.gpu.heap.join_clearings(self.handle, &self.awaited_clearings)
    }

    /// # Safety
    ///
    /// Both boxes are valid until the copy has finished.
    unsafe fn transfer(&self, transfer: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match (transfer.from.side, transfer.to.side) {
                (Side::Host, Side::Host) => self.finish().map(|()| transfer.run_on_host()),
                _ if self.transfers_asynchronously(transfer) => {
                    copy(&self.gpu.context.enter()?, self.handle, transfer)
                }
                _ => staging::transfer(&self.gpu, self.handle, transfer),
            }
        }
    }

    /// # Safety
    ///
    /// The device's range is valid.
    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let transfer = Transfer::contiguous(
            (Side::Host, bytes.as_ptr() as u64),
            (Side::Device, address),
            bytes.len(),
        );
        self.join_clearings()?;
        // SAFETY: pageable memory has been read by the time the call returns.
        unsafe { self.transfer(&transfer) }
    }

    fn read(&self, memory: &DeviceMemory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let transfer = Transfer::contiguous(
            (Side::Device, memory.address() + offset as u64),
            (Side::Host, bytes.as_mut_ptr() as u64),
            bytes.len(),
        );
        // SAFETY: the bytes are written by the time the call returns, and the driver checks the device's range.
        unsafe { staging::transfer(&self.gpu, self.handle, &transfer) }
    }

    /// Starts the first row, and then doubles what is done along each axis.
    ///
    /// # Safety
    ///
    /// The box is valid until the fill has finished.
    unsafe fn fill(&self, fill: &Fill) -> Result<()> {
        let Fill { to, extent, pattern } = *fill;
        let current = self.gpu.context.enter()?;
        let repeats = |period: usize| {
            pattern.len().is_multiple_of(period)
                && pattern.chunks(period).all(|part| part == &pattern[..period])
        };
        let mut done = [extent[0], 1, 1];
        // SAFETY: every write is inside the caller's box.
        unsafe {
            if to.side == Side::Host {
                return self.finish().map(|()| fill.run_on_host());
            } else if repeats(1) {
                cu!(current, cuMemsetD8Async(to.address, pattern[0], extent[0], self.handle))?;
            } else if let Some(&word) =
                pattern.first_chunk().filter(|_| repeats(4) && to.address.is_multiple_of(4))
            {
                cu!(
                    current,
                    cuMemsetD32Async(
                        to.address,
                        u32::from_le_bytes(word),
                        extent[0] / 4,
                        self.handle
                    )
                )?;
            } else {
                let start = pattern.repeat(extent[0].min(INLINE_BYTES) / pattern.len());
                self.write(to.address, &start)?;
                done[0] = start.len();
            }
            for (axis, pitch) in [1, to.row_pitch, to.slice_pitch].into_iter().enumerate() {
                while done[axis] < extent[axis] {
                    let next = Rows { address: to.address + (done[axis] * pitch) as u64, ..to };
                    let mut doubling = Transfer { from: to, to: next, extent: done };
                    doubling.extent[axis] = done[axis].min(extent[axis] - done[axis]);
                    copy(&current, self.handle, &doubling)?;
                    done[axis] += doubling.extent[axis];
                }
            }
        }
        Ok(())
    }

    /// A kernel that prints is waited for, so that its output is there when its event completes.
    ///
    /// # Safety
    ///
    /// The arguments are valid until the kernel has finished.
    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        let kernel = GpuKernel::of(launch)?;
        if !kernel.prints() {
            // SAFETY: the caller's promise.
            return unsafe { kernel.launch(&self.launcher, launch, 0) };
        }
        self.launcher.flush()?;
        let kept = self.gpu.printf_buffer.lock().take();
        let (buffer, size) = kept.map_or_else(|| self.new_printf_buffer(), Ok)?;
        let mut header = printf::Header::empty(size).to_bytes();
        // SAFETY: the caller's promise, and the buffer outlives the wait below.
        let started = unsafe {
            self.write(buffer.address(), &header)
                .and_then(|()| kernel.launch(&self.launcher, launch, buffer.address()))
        };
        started.and(self.launcher.flush()).and(self.read(&buffer, 0, &mut header))?;
        let found = printf::Header::from_bytes(header);
        let mut records = vec![0; found.records_size().min(size - header.len())];
        if !records.is_empty() {
            self.read(&buffer, header.len(), &mut records)?;
            printf::print(&records);
        }
        printf::report_overflow(kernel.name(), found);
        *self.gpu.printf_buffer.lock() = Some((buffer, size));
        Ok(())
    }

    /// It is kept, so it takes only a small share of the GPU.
    fn new_printf_buffer(&self) -> Result<(DeviceMemory, usize)> {
        printf_buffer_sizes()
            .filter(|&size| size as u64 <= self.gpu.memory_size / 16)
            .find_map(|size| Some((DeviceMemory::new(&self.gpu, size).ok()?, size)))
            .ok_or_else(|| error!(CL_OUT_OF_RESOURCES, "the GPU has no room for a printf buffer"))
    }
}

/// New device memory that any stream may use at once. `write` gets its address and its bytes, all zero.
pub fn upload(
    gpu: &Arc<Gpu>,
    size: usize,
    write: impl FnOnce(u64, &mut [u8]),
) -> Result<DeviceMemory> {
    let (memory, stream) = (DeviceMemory::new(gpu, size)?, GpuStream::new(gpu)?);
    let mut bytes = vec![0; size];
    write(memory.address(), &mut bytes);
    // SAFETY: the memory has that size.
    unsafe { stream.write(memory.address(), &bytes) }.and(stream.finish()).map(|()| memory)
}

/// Has the driver start a copy that involves the device.
///
/// # Safety
///
/// Both boxes are valid until it has finished.
pub unsafe fn copy(current: &Current, stream: Handle, transfer: &Transfer) -> Result<()> {
    let Transfer { from, to, extent: [width, height, depth] } = *transfer;
    if height == 1 && depth == 1 {
        // SAFETY: the caller's promise.
        return unsafe { cu!(current, cuMemcpyAsync(to.address, from.address, width, stream)) };
    }
    // Slices of one row are rows themselves.
    let (rows, slices) = if height == 1 { (depth, 1) } else { (height, depth) };
    let pitch = |side: Rows| if height == 1 { side.slice_pitch } else { side.row_pitch };
    // The driver counts a slice in rows.
    let is_regular =
        [from, to].into_iter().all(|side| side.slice_pitch.is_multiple_of(pitch(side)));
    let step = if is_regular { slices } else { 1 };
    (0..slices).step_by(step).try_for_each(|slice| {
        let [from, to] = [from, to].map(|side| {
            let address = side.address + (slice * side.slice_pitch) as u64;
            let shape = CopySide {
                pitch: pitch(side),
                height: (side.slice_pitch / pitch(side)).max(rows),
                ..CopySide::default()
            };
            match side.side {
                Side::Host => CopySide { memory: cuda::MEMORY_HOST, host: address, ..shape },
                Side::Device => CopySide { memory: cuda::MEMORY_UNIFIED, device: address, ..shape },
            }
        });
        // SAFETY: the caller's promise.
        unsafe {
            cu!(
                current,
                cuMemcpy3DAsync_v2(&Copy3d { from, to, extent: [width, rows, step] }, stream)
            )
        }
    })
}

impl Stream for GpuStream {
    unsafe fn submit(&self, operation: Operation<'_>) -> Result<()> {
        self.join_clearings()?;
        self.gpu.stamps.iter().for_each(|stamps| stamps.note_work(self.handle));
        if !matches!(operation, Operation::Launch(_)) {
            self.launcher.flush()?;
        }
        // SAFETY: the caller vouches for every address.
        unsafe {
            match &operation {
                Operation::Transfer(transfer) => self.transfer(transfer),
                Operation::Fill(fill) => self.fill(fill),
                Operation::Launch(launch) => self.launch(launch),
                Operation::Sequence(sequence) => Recording::of(*sequence)?
                    .0
                    .lock()
                    .launch(&self.gpu.context.enter()?, self.handle),
            }
        }
    }

    fn expect(&self, launch: &Launch<'_>, must_wait: bool) {
        if let Ok(kernel) = GpuKernel::of(launch) {
            kernel.expect(&self.launcher, launch, must_wait);
        }
    }

    /// A launch that prints has to be waited for, and a single one is quicker without a graph.
    fn prepare(&self, launches: &[Launch<'_>]) -> Option<Box<dyn Sequence>> {
        let is_silent = |launch| GpuKernel::of(launch).is_ok_and(|kernel| !kernel.prints());
        if launches.len() < 2 || !launches.iter().all(is_silent) {
            return None;
        }
        let graph = Recording::new(self.gpu.context, launches);
        Some(Box::new(graph.inspect_err(|error| tracing::warn!("no CUDA graph: {error}")).ok()?))
    }

    fn prefetch(&self, addresses: Range<u64>, to: Side) {
        let Ok(current) = self.gpu.context.enter() else { return };
        let device = if to == Side::Host { cuda::DEVICE_CPU } else { self.gpu.ordinal };
        let size = (addresses.end - addresses.start) as usize;
        // SAFETY: the driver checks the range, and refuses memory that is not managed.
        let _ = unsafe { (current.cuMemPrefetchAsync)(addresses.start, size, device, self.handle) };
    }

    fn is_asynchronous(&self) -> bool {
        true
    }

    fn transfers_asynchronously(&self, transfer: &Transfer) -> bool {
        let is_inline = transfer.extent[0] <= INLINE_BYTES && transfer.extent[1..] == [1, 1];
        match (transfer.from.side, transfer.to.side) {
            (Side::Device, Side::Device) => true,
            (Side::Host, Side::Host) => false,
            (Side::Device, Side::Host) => is_pinned(transfer.to.address),
            (Side::Host, Side::Device) => is_inline || is_pinned(transfer.from.address),
        }
    }

    fn flush(&self) {
        // The next wait reports a failure.
        _ = self.launcher.flush();
    }

    fn fence(&self, purpose: Purpose) -> Result<Option<Arc<dyn Fence>>> {
        self.launcher.fence(purpose).map(Some)
    }

    fn wait_for(&self, fence: &dyn Fence) -> Result<bool> {
        let fence = fence as &dyn Any;
        let of_batch = fence.downcast_ref::<BatchEnd>().map(BatchEnd::recorded).transpose()?;
        let Some(fence) = of_batch.or(fence.downcast_ref::<GpuFence>()) else { return Ok(false) };
        let current = self.launcher.flush()?;
        // SAFETY: the stream and the event are live. The event may be another GPU's.
        unsafe { cu!(current, cuStreamWaitEvent(self.handle, fence.event.handle, 0)) }
            .map(|()| true)
    }

    fn finish(&self) -> Result<()> {
        let current = self.launcher.flush()?;
        // SAFETY: the stream is live.
        current.wait(|api| unsafe { (api.cuStreamQuery)(self.handle) })?;
        self.gpu.context.collect_if_idle(&current);
        Ok(())
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        self.flush();
    }
}
