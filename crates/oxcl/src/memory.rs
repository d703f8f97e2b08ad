use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use oxcl_runtime::cl::*;
use oxcl_runtime::{
    Direction, ImageDescription, KernelArgument, Memory, MemoryOptions, Queue, Rect, SamplerMode,
    Submission, error,
};

use crate::argument::Bound;
use crate::{Argument, Device, Element, Result};

/// An array in a device's memory: the argument for a `global T *` or a `constant T *`.
pub struct Buffer<T> {
    memory: Arc<Memory>,
    queue: Arc<Queue>,
    element: PhantomData<T>,
}

/// The argument for an `image2d_t`. Its pixels are RGBA, and a kernel sees each byte as a float from 0 to 1.
pub struct Image {
    memory: Arc<Memory>,
    queue: Arc<Queue>,
    region: [usize; 3],
}

/// The argument for a `sampler_t`. Its coordinates are in pixels, and are clamped to the edge.
pub struct Sampler(Arc<oxcl_runtime::Sampler>);

/// How a [`Sampler`] reads between pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// It takes the nearest one.
    Nearest,
    /// It blends the nearest four.
    Linear,
}

fn copy_of<T>(values: &[T]) -> MemoryOptions {
    MemoryOptions {
        flags: CL_MEM_COPY_HOST_PTR,
        host_pointer: values.as_ptr() as u64,
        ..Default::default()
    }
}

pub(crate) fn blocking() -> Submission {
    Submission { is_blocking: true, ..Default::default() }
}

impl Device {
    /// A buffer with a copy of `values`, of which there must be some.
    pub fn buffer<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: the slice has that many bytes, which are copied before this returns.
        let memory =
            unsafe { Memory::buffer(self.queue.context(), copy_of(values), size_of_val(values)) }?;
        Ok(Buffer { memory, queue: self.queue.clone(), element: PhantomData })
    }

    /// An image with a copy of `pixels`, in rows of `width`.
    pub fn image(&self, width: usize, pixels: &[[u8; 4]]) -> Result<Image> {
        let Some(height) =
            pixels.len().checked_div(width).filter(|height| height * width == pixels.len())
        else {
            return Err(error!(
                CL_INVALID_IMAGE_SIZE,
                "{} pixels do not make rows of {width}",
                pixels.len()
            )
            .into());
        };
        let (channel_order, channel_type, kind) = (CL_RGBA, CL_UNORM_INT8, CL_MEM_OBJECT_IMAGE2D);
        let description = ImageDescription {
            channel_order,
            channel_type,
            kind,
            width,
            height,
            ..Default::default()
        };
        // SAFETY: the slice is the whole image, which is copied before this returns.
        let memory = unsafe { Memory::image(self.queue.context(), copy_of(pixels), &description) }?;
        Ok(Image { memory, queue: self.queue.clone(), region: [width, height, 1] })
    }

    /// A sampler with this filter.
    pub fn sampler(&self, filter: Filter) -> Result<Sampler> {
        let filter = if filter == Filter::Linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
        let mode = SamplerMode {
            normalized_coordinates: CL_FALSE,
            addressing: CL_ADDRESS_CLAMP_TO_EDGE,
            filter,
        };
        Ok(Sampler(oxcl_runtime::Sampler::new(self.queue.context(), mode)?))
    }
}

impl<T: Element> Buffer<T> {
    /// The number of elements.
    #[expect(clippy::len_without_is_empty, reason = "a buffer is never empty")]
    pub fn len(&self) -> usize {
        self.memory.size() / size_of::<T>()
    }

    /// Copies the elements to the host.
    pub fn read(&self) -> Result<Vec<T>> {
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
}

impl Image {
    /// Copies the pixels to the host, row by row.
    pub fn read(&self) -> Result<Vec<[u8; 4]>> {
        let mut pixels = vec![[0; 4]; self.region.iter().product()];
        let (image, host) = ((&self.memory, [0; 4]), (pixels.as_mut_ptr() as u64, Rect::default()));
        // SAFETY: `pixels` has room for the region, and the copy is over when this returns.
        unsafe {
            self.queue.transfer_image(Direction::Read, image, host, self.region, blocking())
        }?;
        Ok(pixels)
    }
}

impl<T: Element> Argument for Buffer<T> {
    fn bind(&self) -> Bound<'_> {
        Bound { value: KernelArgument::Memory(Some(&self.memory)), scalar: T::SCALAR }
    }
}

impl Argument for Image {
    fn bind(&self) -> Bound<'_> {
        Bound { value: KernelArgument::Memory(Some(&self.memory)), scalar: None }
    }
}

impl Argument for Sampler {
    fn bind(&self) -> Bound<'_> {
        Bound { value: KernelArgument::Sampler(&self.0), scalar: None }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("bytes", &self.memory.size()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image").field("size", &&self.region[..2]).finish_non_exhaustive()
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").finish_non_exhaustive()
    }
}
