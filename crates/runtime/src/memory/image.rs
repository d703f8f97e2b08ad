//! Images: texels in linear memory, laid out here for every device.

use std::sync::Arc;

use opencl_sys::*;
use oxcl_abi::image::{Descriptor, Format, Level, Order};
use oxcl_target::Capability;

use super::{Memory, MemoryOptions, Rect, Shape, Window, flags};
use crate::device::{Rows, Side};
use crate::{Context, Result, bail, ensure, error, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum ImageKind {
    D1 = CL_MEM_OBJECT_IMAGE1D,
    D1Buffer = CL_MEM_OBJECT_IMAGE1D_BUFFER,
    D1Array = CL_MEM_OBJECT_IMAGE1D_ARRAY,
    D2 = CL_MEM_OBJECT_IMAGE2D,
    D2Array = CL_MEM_OBJECT_IMAGE2D_ARRAY,
    D3 = CL_MEM_OBJECT_IMAGE3D,
}

impl ImageKind {
    fn from_code(code: cl_mem_object_type) -> Option<Self> {
        [Self::D1, Self::D1Buffer, Self::D1Array, Self::D2, Self::D2Array, Self::D3]
            .into_iter()
            .find(|kind| *kind as u32 == code)
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array)
    }

    pub fn has_height(self) -> bool {
        matches!(self, Self::D2 | Self::D2Array | Self::D3)
    }

    pub fn has_slices(self) -> bool {
        self.is_array() || self == Self::D3
    }

    /// How many coordinates name a texel, the layer included.
    fn coordinates(self) -> usize {
        1 + usize::from(self.has_height()) + usize::from(self.has_slices())
    }

    fn max_size(self) -> [usize; 3] {
        let (side, layers) = (limits::IMAGE_2D_SIDE, limits::IMAGE_LAYERS);
        match self {
            Self::D1Buffer => [limits::IMAGE_BUFFER_WIDTH, 1, 1],
            Self::D3 => [limits::IMAGE_3D_SIDE; 3],
            _ => [
                side,
                if self.has_height() { side } else { 1 },
                if self.is_array() { layers } else { 1 },
            ],
        }
    }
}

/// A `cl_image_format` and a `cl_image_desc`.
#[derive(Clone, Default)]
pub struct ImageDescription {
    pub channel_order: cl_channel_order,
    pub channel_type: cl_channel_type,
    pub kind: cl_mem_object_type,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub layers: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
    pub mip_levels: u32,
    pub samples: u32,
    /// The buffer or image whose bytes it views.
    pub parent: Option<Arc<Memory>>,
}

/// A texel's coordinates as the API orders them. A mip level follows those that the image has.
pub type ImagePosition = [usize; 4];

pub(crate) struct Image {
    pub kind: ImageKind,
    pub format: Format,
    /// Width, height and slices. The layers of an array are its slices, in a 1D array too.
    pub size: [usize; 3],
    pub levels: Vec<Level>,
    /// As the application gave it: 0 or 1 for a single level.
    pub given_levels: u32,
}

pub fn supported_image_formats(
    context: &Context,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
) -> Result<Vec<cl_image_format>> {
    flags::check(flags, flags::ALL | CL_MEM_KERNEL_READ_AND_WRITE)?;
    let kind = ImageKind::from_code(kind)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "{kind:#x} is not an image type"))?;
    let has_images = context.require(Capability::CImages).is_ok();
    Ok(Format::all().filter(|format| has_images && suits(*format, kind)).map(api_format).collect())
}

fn api_format(format: Format) -> cl_image_format {
    cl_image_format {
        image_channel_order: format.order as u32,
        image_channel_data_type: format.channel as u32,
    }
}

fn suits(format: Format, kind: ImageKind) -> bool {
    format.order != Order::Depth || matches!(kind, ImageKind::D2 | ImageKind::D2Array)
}

/// Whether the specification allows the pair, which is more than any device supports.
fn is_valid_format(order: cl_channel_order, channel: cl_channel_type) -> bool {
    let is_packed =
        matches!(channel, CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010);
    let is_plain = matches!(channel, CL_SNORM_INT8..=CL_UNORM_INT16 | CL_SIGNED_INT8..=CL_FLOAT);
    match order {
        _ if [CL_RGB, CL_RGBx].contains(&order) => is_packed || is_plain,
        CL_RGBA => is_plain || channel == CL_UNORM_INT_101010_2,
        CL_R..=CL_ABGR => is_plain,
        _ => false,
    }
}

impl Image {
    /// Checks a description, and lays its rows out `row_alignment` apart unless it gives a pitch.
    fn new(description: &ImageDescription, row_alignment: usize) -> Result<Self> {
        let &ImageDescription {
            channel_order,
            channel_type,
            width,
            height,
            depth,
            layers,
            mip_levels,
            ..
        } = description;
        ensure!(
            is_valid_format(channel_order, channel_type),
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "the channel order {channel_order:#x} and type {channel_type:#x} are not an image format"
        );
        let kind = ImageKind::from_code(description.kind).ok_or_else(|| {
            error!(CL_INVALID_IMAGE_DESCRIPTOR, "{:#x} is not an image type", description.kind)
        })?;
        ensure!(
            description.samples == 0,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "images cannot be multi-sampled"
        );
        let slices = if kind == ImageKind::D3 {
            depth
        } else if kind.is_array() {
            layers
        } else {
            1
        };
        let (size, limit) =
            ([width, if kind.has_height() { height } else { 1 }, slices], kind.max_size());
        ensure!(
            (0..3).all(|axis| (1..=limit[axis]).contains(&size[axis])),
            CL_INVALID_IMAGE_SIZE,
            "the size {size:?} is empty or exceeds {limit:?}"
        );
        let format =
            Format::from_api(channel_order, channel_type).filter(|format| suits(*format, kind));
        let Some(format) = format else {
            bail!(
                CL_IMAGE_FORMAT_NOT_SUPPORTED,
                "no device supports the channel order {channel_order:#x} with the type {channel_type:#x}"
            );
        };
        let mut image = Self { kind, format, size, levels: Vec::new(), given_levels: mip_levels };
        let longest = size[..if kind == ImageKind::D3 { 3 } else { 2 }].iter().max().unwrap_or(&1);
        ensure!(
            mip_levels <= longest.ilog2() + 1,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "an image of size {size:?} cannot have {mip_levels} mip levels"
        );
        let mut offset = 0;
        for level in 0..mip_levels.max(1) as usize {
            let [row_pitch, slice_pitch] =
                image.pitches(description, level, row_alignment)?.map(|pitch| pitch as u64);
            image.levels.push(Level { offset, row_pitch, slice_pitch });
            offset = offset
                .saturating_add(slice_pitch.saturating_mul(image.level_size(level)[2] as u64));
        }
        Ok(image)
    }

    fn pitches(
        &self,
        description: &ImageDescription,
        level: usize,
        row_alignment: usize,
    ) -> Result<[usize; 2]> {
        let (texel, [width, height, _]) = (self.format.texel_size(), self.level_size(level));
        let row_pitch = match description.row_pitch {
            0 => (width * texel).next_multiple_of(row_alignment),
            given => given,
        };
        ensure!(
            row_pitch >= width * texel && row_pitch.is_multiple_of(texel),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "the row pitch {row_pitch} does not suit {width} texels of {texel} bytes"
        );
        let slice = row_pitch.saturating_mul(height);
        let slice_pitch = if description.slice_pitch == 0 || !self.kind.has_slices() {
            slice
        } else {
            description.slice_pitch
        };
        ensure!(
            slice_pitch >= slice && slice_pitch.is_multiple_of(row_pitch),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "the slice pitch {slice_pitch} does not suit {height} rows of {row_pitch} bytes"
        );
        Ok([row_pitch, slice_pitch])
    }

    fn level_size(&self, level: usize) -> [usize; 3] {
        let [width, height, slices] = self.size.map(|side| (side >> level).max(1));
        [width, height, if self.kind.is_array() { self.size[2] } else { slices }]
    }

    fn byte_size(&self) -> usize {
        let last = self.levels.len() - 1;
        let Level { offset, slice_pitch, .. } = self.levels[last];
        (slice_pitch as usize)
            .saturating_mul(self.level_size(last)[2])
            .saturating_add(offset as usize)
    }

    fn is_depth(&self) -> bool {
        self.format.order == Order::Depth
    }

    pub fn is_declared_as(&self, declared: oxcl_compiler::ImageKind) -> bool {
        use oxcl_compiler::ImageKind::*;
        let is_depth = self.is_depth();
        match self.kind {
            ImageKind::D1 => declared == D1,
            ImageKind::D1Buffer => declared == D1Buffer,
            ImageKind::D1Array => declared == D1Array,
            ImageKind::D2 => declared == D2 || declared == D2Depth && is_depth,
            ImageKind::D2Array => declared == D2Array || declared == D2ArrayDepth && is_depth,
            ImageKind::D3 => declared == D3,
        }
    }

    /// What a kernel gets, for texels at this address.
    pub fn descriptor(&self, address: u64) -> Descriptor {
        let [width, height, slices] = self.size.map(|side| side as u32);
        let (depth, layers) = if self.kind.is_array() { (1, slices) } else { (slices, 1) };
        Descriptor::new(
            self.format,
            address,
            self.byte_size() as u64,
            [width, height, depth],
            layers,
            &self.levels,
        )
    }

    /// Puts the API's coordinates in the order of [`Self::size`].
    pub fn arrange(&self, [x, y, z]: [usize; 3]) -> [usize; 3] {
        if self.kind == ImageKind::D1Array { [x, z, y] } else { [x, y, z] }
    }
}

impl Memory {
    /// # Safety
    ///
    /// A host pointer points to the whole image. With `CL_MEM_USE_HOST_PTR` that outlives it.
    pub unsafe fn image(
        context: &Arc<Context>,
        options: MemoryOptions,
        description: &ImageDescription,
    ) -> Result<Arc<Self>> {
        context.require(Capability::CImages)?;
        options.check(&[])?;
        let is_borrowed = options.flags & CL_MEM_USE_HOST_PTR != 0 || description.parent.is_some();
        let alignments =
            context.devices.iter().map(|device| device.properties().image_pitch_alignment);
        let image =
            Image::new(description, if is_borrowed { 1 } else { alignments.fold(1, usize::max) })?;
        flags::check_host_pointer(options.flags, options.host_pointer)?;
        if image.levels.len() > 1 {
            context.require(Capability::MipmapImage)?;
            ensure!(
                options.host_pointer == 0,
                CL_INVALID_VALUE,
                "a mipmapped image cannot have a host pointer"
            );
            ensure!(
                description.parent.is_none() && description.row_pitch == 0,
                CL_INVALID_IMAGE_DESCRIPTOR,
                "a mipmapped image cannot view another object"
            );
        }
        if let Some(parent) = &description.parent {
            context.check_owns(&parent.context, "the image's parent")?;
            return Ok(Arc::new(Self {
                properties: options.properties,
                ..parent.view_as_image(image, options.flags)?
            }));
        }
        ensure!(
            image.kind != ImageKind::D1Buffer,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "a 1D image buffer needs a buffer"
        );
        let has_pitch =
            description.row_pitch != 0 || (description.slice_pitch != 0 && image.kind.has_slices());
        ensure!(
            options.host_pointer != 0 || !has_pitch,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "pitches need a host pointer"
        );
        let size = image.byte_size();
        ensure!(
            size as u64 <= context.max_allocation_size(),
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "the image would take {size} bytes"
        );
        let extent = [image.size[0] * image.format.texel_size(), image.size[1], image.size[2]];
        let pitches =
            [image.levels[0].row_pitch, image.levels[0].slice_pitch].map(|pitch| pitch as usize);
        let [row_pitch, slice_pitch] = image.pitches(description, 0, 1)?;
        let memory = Self::allocate(context, Shape::Image(image), &options, size)?;
        if options.flags & CL_MEM_COPY_HOST_PTR != 0 {
            let from =
                Rows { side: Side::Host, address: options.host_pointer, row_pitch, slice_pitch };
            // SAFETY: the caller vouches for the pointer, and the extent is that of level 0.
            unsafe { memory.storage.initialize(from, pitches, extent) }?;
        }
        Ok(Arc::new(memory))
    }

    fn view_as_image(self: &Arc<Self>, mut image: Image, flags: cl_mem_flags) -> Result<Self> {
        match (&self.shape, image.kind) {
            (Shape::Buffer, ImageKind::D1Buffer | ImageKind::D2) => {
                let size = image.byte_size();
                ensure!(
                    size <= self.size(),
                    CL_INVALID_IMAGE_SIZE,
                    "the image takes {size} bytes, and its buffer has {}",
                    self.size()
                );
            }
            (Shape::Image(parent), ImageKind::D2) => {
                let orders = [image.format.order as u32, parent.format.order as u32];
                let pairs = [
                    [CL_sRGBA, CL_RGBA],
                    [CL_RGBA, CL_sRGBA],
                    [CL_sBGRA, CL_BGRA],
                    [CL_BGRA, CL_sBGRA],
                    [CL_DEPTH, CL_R],
                    [orders[0]; 2],
                ];
                ensure!(
                    pairs.contains(&orders) && image.format.channel == parent.format.channel,
                    CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                    "the format is not compatible with the parent image's"
                );
                ensure!(
                    (parent.kind, parent.size, parent.levels.len()) == (image.kind, image.size, 1),
                    CL_INVALID_IMAGE_DESCRIPTOR,
                    "the image differs from its parent in type or size"
                );
                image.levels.clone_from(&parent.levels);
            }
            _ => bail!(
                CL_INVALID_IMAGE_DESCRIPTOR,
                "an image of this type cannot be made from that memory object"
            ),
        }
        let size = image.byte_size();
        self.view(Shape::Image(image), flags, 0, size)
    }

    pub(crate) fn as_image(&self) -> Result<&Image> {
        match &self.shape {
            Shape::Image(image) => Ok(image),
            _ => bail!(CL_INVALID_MEM_OBJECT, "the memory object is not an image"),
        }
    }

    pub fn has_slices(&self) -> bool {
        self.as_image().is_ok_and(|image| image.kind.has_slices())
    }

    /// How many components a fill colour has: a depth image takes one.
    pub fn color_length(&self) -> usize {
        if self.as_image().is_ok_and(Image::is_depth) { 1 } else { 4 }
    }

    /// How many numbers an origin in this image has: 4 if a mip level follows three coordinates.
    pub fn origin_length(&self) -> usize {
        self.as_image().map_or(3, |image| {
            (image.kind.coordinates() + usize::from(image.given_levels > 1)).max(3)
        })
    }

    /// The bytes of a region of an image.
    pub(crate) fn texels(
        self: &Arc<Self>,
        mut position: ImagePosition,
        region: [usize; 3],
    ) -> Result<Window> {
        let image = self.as_image()?;
        let index = if image.given_levels > 1 {
            std::mem::take(&mut position[image.kind.coordinates()])
        } else {
            0
        };
        let level = image
            .levels
            .get(index)
            .ok_or_else(|| error!(CL_INVALID_MIP_LEVEL, "the image has no mip level {index}"))?;
        let [x, y, z, _] = position;
        let (origin, counts, size) =
            (image.arrange([x, y, z]), image.arrange(region), image.level_size(index));
        let fits = |axis: usize| {
            origin[axis] < size[axis] && (1..=size[axis] - origin[axis]).contains(&counts[axis])
        };
        ensure!(
            (0..3).all(fits),
            CL_INVALID_VALUE,
            "the region {region:?} at {:?} is empty or leaves an image of size {:?}",
            [x, y, z],
            image.arrange(size)
        );
        let texel = image.format.texel_size();
        let rect = Rect {
            origin: [level.offset as usize + origin[0] * texel, origin[1], origin[2]],
            row_pitch: level.row_pitch as usize,
            slice_pitch: level.slice_pitch as usize,
        };
        Window::of_memory(self, rect, [counts[0] * texel, counts[1], counts[2]])
    }
}
