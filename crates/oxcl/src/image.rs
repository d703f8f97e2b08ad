use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use oxcl_runtime::cl::*;
use oxcl_runtime::{
    Direction, ImageDescription, KernelArgument, Memory, Queue, Rect, SamplerMode, ensure, error,
};

use crate::argument::Bound;
use crate::buffer::copy_of;
use crate::event::blocking;
use crate::{Argument, Device, Element, Result};

/// The argument for an `image1d_t`, `image2d_t` or `image3d_t`.
pub struct Image<P = [u8; 4]> {
    memory: Arc<Memory>,
    queue: Arc<Queue>,
    size: [usize; 3],
    pixel: PhantomData<P>,
}

/// One channel for red, or an array of two for red and green, or of four for RGBA.
///
/// | Channel | A kernel sees |
/// | --- | --- |
/// | `u8`, `u16` | A float from 0 to 1 |
/// | `i8`, `i16` | A float from -1 to 1 |
/// | [`f16`](crate::f16), `f32` | The float |
/// | `i32`, `u32` | The integer, through `read_imagei` and `read_imageui` |
pub trait Pixel: Element + sealed::Format {}

mod sealed {
    pub trait Format {
        const ORDER: u32;
        const CHANNEL: u32;
    }
}

macro_rules! pixels {
    ($($channel:ty = $code:ident),*) => {$(
        pixels!(@ $code, $channel = CL_R, [$channel; 2] = CL_RG, [$channel; 4] = CL_RGBA);
    )*};
    (@ $code:ident, $($pixel:ty = $order:ident),*) => {$(
        impl Pixel for $pixel {}

        impl sealed::Format for $pixel {
            const ORDER: u32 = $order;
            const CHANNEL: u32 = $code;
        }
    )*};
}

pixels!(u8 = CL_UNORM_INT8, u16 = CL_UNORM_INT16, i8 = CL_SNORM_INT8, i16 = CL_SNORM_INT16);
pixels!(half::f16 = CL_HALF_FLOAT, f32 = CL_FLOAT, i32 = CL_SIGNED_INT32, u32 = CL_UNSIGNED_INT32);

/// The argument for a `sampler_t`.
pub struct Sampler(Arc<oxcl_runtime::Sampler>);

/// How a [`Sampler`] reads between pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// It takes the nearest one.
    Nearest,
    /// It blends the nearest four.
    Linear,
}

/// What a [`Sampler`] reads outside an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// The nearest pixel of the edge.
    ClampToEdge,
    /// The border colour, which is black.
    Clamp,
    /// The image again.
    Repeat,
    /// The image again, mirrored at each edge.
    MirroredRepeat,
}

impl Device {
    /// A 2D image with a copy of `pixels`, in rows of `width`. They are RGBA, and a kernel sees each byte as a float
    /// from 0 to 1.
    pub fn image(&self, width: usize, pixels: &[[u8; 4]]) -> Result<Image> {
        let count = pixels.len();
        let height = count.checked_div(width).filter(|height| height * width == count);
        let ragged = || error!(CL_INVALID_IMAGE_SIZE, "{count} pixels do not make rows of {width}");
        self.image_of([width, height.ok_or_else(ragged)?], pixels)
    }

    /// An image of one to three dimensions, the width first, with a copy of `pixels` in any [format](Pixel).
    ///
    /// ```
    /// use oxcl::{Addressing, Filter};
    ///
    /// let device = oxcl::Device::cpu()?;
    /// let source = "kernel void probe(read_only image3d_t volume, sampler_t sampler, write_only image1d_t out) {
    ///     write_imagef(out, 0, read_imagef(volume, sampler, (float4)(0.5f, 0.5f, 1.5f, 0)));
    /// }";
    /// let (volume, out) = (device.image_of([1, 1, 2], &[2.0f32, 4.0])?, device.image_of([1], &[0.0f32])?);
    /// let sampler = device.normalized_sampler(Filter::Linear, Addressing::Repeat)?;
    /// let mut probe = device.build(source, "")?.kernel("probe")?;
    /// probe.run([1], &[&volume, &sampler, &out])?;
    /// assert_eq!(out.read()?, [3.0]);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn image_of<P: Pixel, const N: usize>(
        &self,
        size: [usize; N],
        pixels: &[P],
    ) -> Result<Image<P>> {
        const { assert!(N >= 1 && N <= 3, "an image has one to three dimensions") };
        let size @ [width, height, depth] =
            std::array::from_fn(|axis| size.get(axis).copied().unwrap_or(1));
        check_count(size, pixels.len())?;
        let description = ImageDescription {
            channel_order: P::ORDER,
            channel_type: P::CHANNEL,
            kind: [CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE3D][N - 1],
            width,
            height,
            depth,
            ..Default::default()
        };
        // SAFETY: the slice is the whole image, which is copied before this returns.
        let memory = unsafe { Memory::image(self.queue.context(), copy_of(pixels), &description) }?;
        Ok(Image { memory, queue: self.queue.clone(), size, pixel: PhantomData })
    }

    /// A sampler whose coordinates are in pixels, and are clamped to the edge.
    pub fn sampler(&self, filter: Filter) -> Result<Sampler> {
        self.any_sampler(false, filter, Addressing::ClampToEdge)
    }

    /// A sampler whose coordinates run from 0 to 1 across the image.
    pub fn normalized_sampler(&self, filter: Filter, addressing: Addressing) -> Result<Sampler> {
        self.any_sampler(true, filter, addressing)
    }

    fn any_sampler(
        &self,
        is_normalized: bool,
        filter: Filter,
        addressing: Addressing,
    ) -> Result<Sampler> {
        let mode = SamplerMode {
            normalized_coordinates: is_normalized.into(),
            addressing: match addressing {
                Addressing::ClampToEdge => CL_ADDRESS_CLAMP_TO_EDGE,
                Addressing::Clamp => CL_ADDRESS_CLAMP,
                Addressing::Repeat => CL_ADDRESS_REPEAT,
                Addressing::MirroredRepeat => CL_ADDRESS_MIRRORED_REPEAT,
            },
            filter: if filter == Filter::Linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST },
        };
        Ok(Sampler(oxcl_runtime::Sampler::new(self.queue.context(), mode)?))
    }
}

fn check_count(size: [usize; 3], count: usize) -> oxcl_runtime::Result<()> {
    ensure!(
        size.into_iter().try_fold(1, usize::checked_mul) == Some(count),
        CL_INVALID_IMAGE_SIZE,
        "{count} pixels do not make an image of size {size:?}"
    );
    Ok(())
}

impl<P: Pixel> Image<P> {
    /// The width, height and depth. Those that it lacks are 1.
    pub fn size(&self) -> [usize; 3] {
        self.size
    }

    /// Copies the pixels to the host, row by row.
    pub fn read(&self) -> Result<Vec<P>> {
        let mut pixels = vec![P::zeroed(); self.size.iter().product()];
        // SAFETY: `pixels` has room for the image.
        unsafe { self.transfer(Direction::Read, pixels.as_mut_ptr()) }?;
        Ok(pixels)
    }

    /// Overwrites all the pixels.
    ///
    /// ```
    /// let mut image = oxcl::Device::cpu()?.image_of([1, 2], &[[0u16; 2]; 2])?;
    /// image.write(&[[1, 2], [3, 4]])?;
    /// assert_eq!((image.size(), image.read()?), ([1, 2, 1], vec![[1, 2], [3, 4]]));
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn write(&mut self, pixels: &[P]) -> Result<()> {
        check_count(self.size, pixels.len())?;
        // SAFETY: the slice is a whole image, and is only read.
        unsafe { self.transfer(Direction::Write, pixels.as_ptr().cast_mut()) }
    }

    /// # Safety
    ///
    /// `pixels` points to as many as the image has.
    unsafe fn transfer(&self, direction: Direction, pixels: *mut P) -> Result<()> {
        let (image, host) = ((&self.memory, [0; 4]), (pixels as u64, Rect::default()));
        // SAFETY: the caller's promise, and the copy is over when this returns.
        unsafe { self.queue.transfer_image(direction, image, host, self.size, blocking()) }?;
        Ok(())
    }
}

impl<P: Pixel> Argument for Image<P> {
    fn bind(&self) -> Bound<'_> {
        Bound::new(KernelArgument::Memory(Some(&self.memory)), None)
    }
}

impl Argument for Sampler {
    fn bind(&self) -> Bound<'_> {
        Bound::new(KernelArgument::Sampler(&self.0), None)
    }
}

impl<P> fmt::Debug for Image<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image").field("size", &self.size).finish_non_exhaustive()
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").finish_non_exhaustive()
    }
}
