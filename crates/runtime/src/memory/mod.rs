//! Memory objects: buffers, images and pipes, each a view of some [`Storage`].

mod addresses;
mod flags;
mod image;
mod pages;
mod storage;
mod svm;
mod usm;
mod validity;
mod window;

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;
use oxcl_abi::pipe;
use oxcl_target::Capability;

pub(crate) use self::image::{Image, ImageKind};
pub use self::image::{ImageDescription, ImagePosition, supported_image_formats};
use self::storage::Origin;
pub(crate) use self::storage::{Intent, Place, Places, Storage};
pub(crate) use self::usm::Usm;
pub use self::usm::{UsmKind, UsmPointer};
pub use self::window::Rect;
pub(crate) use self::window::Window;
use crate::sync::Mutex;
use crate::{Context, Destructors, Direction, Header, PropertyList, Result, bail, ensure, limits};

#[repr(C)]
pub struct Memory {
    pub(crate) header: Header,
    pub destructors: Destructors,
    pub(crate) shape: Shape,
    pub(crate) flags: cl_mem_flags,
    pub(crate) properties: PropertyList,
    pub(crate) storage: Arc<Storage>,
    /// The part of the storage that this object views.
    pub(crate) bytes: Range<usize>,
    pub(crate) mappings: Mutex<Vec<Mapping>>,
    /// The buffer or image that this one was made from.
    pub(crate) parent: Option<Arc<Memory>>,
    pub(crate) uses_svm: bool,
    /// Set if it is an allocation of unified shared memory.
    pub(crate) usm: Option<Usm>,
    pub(crate) context: Arc<Context>,
}

pub(crate) enum Shape {
    Buffer,
    Image(Image),
    Pipe(pipe::Header),
}

pub(crate) struct Mapping {
    pub address: u64,
    /// Of the storage.
    pub bytes: Range<usize>,
    pub is_written: bool,
}

/// The arguments that buffers and images share.
#[derive(Clone, Debug, Default)]
pub struct MemoryOptions {
    pub flags: cl_mem_flags,
    /// 0 for none.
    pub host_pointer: u64,
    pub properties: PropertyList,
}

impl MemoryOptions {
    fn check(&self, known_properties: &[cl_mem_properties]) -> Result<()> {
        if let Some(name) = self.properties.stray_name(known_properties) {
            bail!(CL_INVALID_PROPERTY, "the memory property {name:#x} is unknown or repeated");
        }
        flags::check(self.flags, flags::ALL)
    }

    fn origin(&self) -> Origin<'static> {
        match self.flags {
            flags if flags & CL_MEM_USE_HOST_PTR != 0 => Origin::Borrowed(self.host_pointer),
            flags if flags & CL_MEM_ALLOC_HOST_PTR != 0 => Origin::Host,
            _ => Origin::Anywhere,
        }
    }
}

impl Memory {
    fn over(
        context: &Arc<Context>,
        shape: Shape,
        flags: cl_mem_flags,
        storage: Arc<Storage>,
        bytes: Range<usize>,
    ) -> Self {
        Self {
            header: Header::of::<Self>(),
            destructors: Destructors::default(),
            shape,
            flags,
            properties: PropertyList::default(),
            storage,
            bytes,
            mappings: Mutex::default(),
            parent: None,
            uses_svm: false,
            usm: None,
            context: context.clone(),
        }
    }

    /// An object with storage of its own.
    fn allocate(
        context: &Arc<Context>,
        shape: Shape,
        options: &MemoryOptions,
        size: usize,
    ) -> Result<Self> {
        let storage = Storage::new(&context.places, size, options.origin())?;
        let memory = Self::over(context, shape, options.flags, storage, 0..size);
        crate::audit::created(&memory);
        Ok(Self { properties: options.properties.clone(), ..memory })
    }

    /// An object that shares some of this one's bytes.
    fn view(
        self: &Arc<Self>,
        shape: Shape,
        flags: cl_mem_flags,
        offset: usize,
        size: usize,
    ) -> Result<Self> {
        let (flags, start) = (flags::inherit(flags, self.flags)?, self.bytes.start + offset);
        let view =
            Self::over(&self.context, shape, flags, self.storage.clone(), start..start + size);
        Ok(Self { parent: Some(self.clone()), uses_svm: self.uses_svm, ..view })
    }

    /// # Safety
    ///
    /// A host pointer points to `size` bytes. With `CL_MEM_USE_HOST_PTR` they outlive the buffer.
    pub unsafe fn buffer(
        context: &Arc<Context>,
        options: MemoryOptions,
        size: usize,
    ) -> Result<Arc<Self>> {
        options.check(&[CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT])?;
        let is_addressed =
            options.properties.word(CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT as u32, CL_FALSE);
        ensure!(
            is_addressed <= CL_TRUE,
            CL_INVALID_PROPERTY,
            "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT is not a boolean"
        );
        let limit = context.max_allocation_size();
        ensure!(
            (1..=limit).contains(&(size as u64)),
            CL_INVALID_BUFFER_SIZE,
            "a buffer has from 1 to {limit} bytes, not {size}"
        );
        flags::check_host_pointer(options.flags, options.host_pointer)?;
        if let Some((allocation, offset)) = context.allocation_at(options.host_pointer) {
            ensure!(
                allocation.storage.home().is_none_or(|home| home == Place::HOST),
                CL_INVALID_HOST_PTR,
                "the host pointer points into a device's own memory"
            );
            ensure!(
                size <= allocation.size() - offset,
                CL_INVALID_BUFFER_SIZE,
                "the buffer is larger than the allocation at its host pointer"
            );
            if options.flags & CL_MEM_USE_HOST_PTR != 0 {
                let start = allocation.bytes.start + offset;
                let view = Self::over(
                    context,
                    Shape::Buffer,
                    options.flags,
                    allocation.storage.clone(),
                    start..start + size,
                );
                return Ok(Arc::new(Self {
                    uses_svm: allocation.usm.is_none(),
                    properties: options.properties,
                    ..view
                }));
            }
        }
        let is_spaced = is_addressed == CL_TRUE && options.flags & CL_MEM_USE_HOST_PTR == 0;
        let room = size + if is_spaced { addresses::GAP } else { 0 };
        let buffer =
            Self { bytes: 0..size, ..Self::allocate(context, Shape::Buffer, &options, room)? };
        if options.flags & CL_MEM_COPY_HOST_PTR != 0 {
            // SAFETY: the caller vouches for the pointer.
            unsafe { buffer.storage.initialize_bytes(options.host_pointer, size) }?;
        }
        let buffer = Arc::new(buffer);
        if is_addressed == CL_TRUE {
            buffer.publish_addresses()?;
        }
        Ok(buffer)
    }

    pub fn sub_buffer(
        self: &Arc<Self>,
        flags: cl_mem_flags,
        offset: usize,
        size: usize,
    ) -> Result<Arc<Self>> {
        self.check_buffer()?;
        ensure!(
            self.parent.is_none(),
            CL_INVALID_MEM_OBJECT,
            "a sub-buffer cannot have sub-buffers"
        );
        self.check_range(offset, size)?;
        ensure!(size != 0, CL_INVALID_BUFFER_SIZE, "the sub-buffer is empty");
        let view = self.view(Shape::Buffer, flags, offset, size)?;
        let alignment = self
            .context
            .devices
            .iter()
            .map(|device| device.properties().base_alignment)
            .min()
            .unwrap_or(1);
        ensure!(
            offset.is_multiple_of(alignment),
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "the origin {offset} is not a multiple of {alignment}"
        );
        Ok(Arc::new(view))
    }

    pub fn pipe(
        context: &Arc<Context>,
        flags: cl_mem_flags,
        packet_size: u32,
        max_packets: u32,
    ) -> Result<Arc<Self>> {
        const DEFAULT: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;
        context.require(Capability::CPipes)?;
        flags::check(flags, DEFAULT)?;
        let is_valid = (1..=limits::PIPE_PACKET_SIZE).contains(&packet_size) && max_packets != 0;
        ensure!(
            is_valid,
            CL_INVALID_PIPE_SIZE,
            "a pipe cannot hold {max_packets} packets of {packet_size} bytes"
        );
        let header = pipe::Header::empty(packet_size, max_packets);
        let size = header.pipe_size();
        ensure!(
            size <= context.max_allocation_size(),
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "the pipe would take {size} bytes"
        );
        let options = MemoryOptions {
            flags: if flags == 0 { DEFAULT } else { flags },
            ..MemoryOptions::default()
        };
        let (pipe, bytes) = (
            Self::allocate(context, Shape::Pipe(header), &options, size as usize)?,
            header.to_bytes(),
        );
        // SAFETY: the header is the start of the pipe.
        unsafe { pipe.storage.initialize_bytes(bytes.as_ptr() as u64, bytes.len()) }?;
        Ok(Arc::new(pipe))
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The address of the application's memory that this object uses, or 0.
    pub(crate) fn host_pointer(&self) -> Result<u64> {
        if self.flags & CL_MEM_USE_HOST_PTR == 0 { Ok(0) } else { self.address(Place::HOST) }
    }

    /// Whether or not the copy in that place is up to date.
    pub(crate) fn address(&self, place: Place) -> Result<u64> {
        Ok(self.storage.address(place)? + self.bytes.start as u64)
    }

    /// Brings the whole object up to date in a place, and returns its address there.
    pub(crate) fn acquire(&self, place: Place, intent: Intent) -> Result<u64> {
        Ok(self.storage.acquire(place, self.bytes.clone(), intent)? + self.bytes.start as u64)
    }

    pub(crate) fn check_buffer(&self) -> Result<()> {
        ensure!(
            matches!(self.shape, Shape::Buffer),
            CL_INVALID_MEM_OBJECT,
            "the memory object is not a buffer"
        );
        Ok(())
    }

    pub(crate) fn check_range(&self, offset: usize, size: usize) -> Result<()> {
        let total = self.size();
        ensure!(
            offset <= total && size <= total - offset,
            CL_INVALID_VALUE,
            "{size} bytes at offset {offset} do not fit in {total}"
        );
        Ok(())
    }

    pub(crate) fn check_host_access(&self, direction: Direction) -> Result<()> {
        let (opposite, verb) = match direction {
            Direction::Read => (CL_MEM_HOST_WRITE_ONLY, "read"),
            Direction::Write => (CL_MEM_HOST_READ_ONLY, "write"),
        };
        ensure!(
            self.flags & (opposite | CL_MEM_HOST_NO_ACCESS) == 0,
            CL_INVALID_OPERATION,
            "the object's flags forbid the host to {verb} it"
        );
        Ok(())
    }
}
