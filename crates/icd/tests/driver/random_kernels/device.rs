//! Runs a case through the driver.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use oxcl_system::Mapping;

use super::ast::*;
use super::print::{BALLASTS, Source};
use crate::harness::*;

pub struct Device {
    session: Session,
    /// Never touched. It makes a launch seem to sweep through more memory than a cache holds.
    ballast: Handle,
    pub sub_group_size: usize,
}

impl Device {
    pub fn new(session: Session) -> Self {
        // The interpreter copies every buffer for each of its runs.
        let bytes = if std::env::var_os("OXCL_INTERPRET").is_some() { 64 } else { 80 << 20 };
        let ballast = create!(clCreateBuffer(session.context, 0, bytes, null_mut())).unwrap();
        let source = "kernel void k(global uint *o) { *o = get_max_sub_group_size(); }";
        let size = session.buffer(&[0_u32]);
        session.kernel(source, "-cl-std=CL3.0").run(&range(&[64], &[64]), &[&size]).unwrap();
        let sub_group_size = size.read()[0] as usize;
        drop(size);
        Self { session, ballast: Handle(ballast), sub_group_size }
    }

    /// What the arguments that are not inputs hold after the last launch.
    pub fn run(&self, case: &Case, source: &Source) -> Vec<(Memory, Vec<u8>)> {
        let program = self.session.build(&source.text, &case.options);
        let program = program.unwrap_or_else(|log| panic!("{log}"));
        let kernel = program.kernel("test");
        let memories = source.arguments.iter().filter(|memory| memory.space() != Space::Local);
        let objects: Vec<_> =
            memories.map(|&memory| Object::new(&self.session, case, memory)).collect();
        for launch in &case.launches {
            self.launch(&kernel, case, launch, source, &objects)
                .unwrap_or_else(|code| panic!("error {code}\n{}", program.log()));
        }
        let outputs = objects.iter().filter(|object| !object.memory.is_input());
        outputs.map(|object| (object.memory, object.read())).collect()
    }

    fn launch(
        &self,
        kernel: &Kernel,
        case: &Case,
        launch: &Launch,
        source: &Source,
        objects: &[Object],
    ) -> Result<(), cl_int> {
        let (context, mut index) = (self.session.context, 0..);
        let set = |index: Option<u32>, (size, value): (usize, *const c_void)| {
            checked(cl!(clSetKernelArg(kernel.handle, index.unwrap(), size, value)))
        };
        let mut link = None;
        for &memory in &source.arguments {
            let Binding { owner, skip, .. } = launch.binding(memory);
            let Some(object) = objects.iter().find(|object| object.memory == owner) else {
                set(index.next(), (memory.length(&case.room) * memory.ty().bytes(), null()))?;
                continue;
            };
            let pointer = object.handle.wrapping_byte_add(skip);
            if memory == Memory::Linked {
                set(
                    index.next(),
                    link.insert(self.session.buffer(&[pointer as u64])).size_and_value(),
                )?;
            } else if matches!(object.kind, Kept::Shared) {
                checked(cl!(clSetKernelArgSVMPointer(
                    kernel.handle,
                    index.next().unwrap(),
                    pointer
                )))?;
            } else {
                set(index.next(), Handle(object.handle).size_and_value())?;
            }
        }
        let addressing =
            if launch.has_border { CL_ADDRESS_CLAMP } else { CL_ADDRESS_CLAMP_TO_EDGE };
        let sampler = create!(clCreateSampler(context, CL_FALSE, addressing, CL_FILTER_NEAREST))?;
        if source.arguments.contains(&Memory::Picture) {
            set(index.next(), Handle(sampler).size_and_value())?;
        }
        set(index.next(), launch.argument.size_and_value())?;
        for (id, variable) in case.variables.iter().enumerate().filter(|it| it.1.is_argument) {
            let bytes = struct_bytes(variable, &launch.initial(id, variable));
            set(index.next(), (bytes.len(), bytes.as_ptr().cast()))?;
        }
        let Range { dimensions, offset, local, is_local_given, idle, .. } = launch.range;
        for _ in (0..BALLASTS).filter(|_| idle > 0) {
            set(index.next(), self.ballast.size_and_value())?;
        }
        let range = NdRange {
            global: launch.range.launched()[..dimensions].to_vec(),
            local: local[..if is_local_given { dimensions } else { 0 }].to_vec(),
            offset: offset[..dimensions].to_vec(),
        };
        kernel.run(&range, &[])?;
        checked(cl!(clReleaseSampler(sampler)))
    }
}

/// The members lie in order, each aligned to its size.
pub fn struct_bytes(variable: &Variable, scalars: &[i128]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, &scalar) in scalars.iter().enumerate() {
        let ty = variable.shape.part(index % variable.shape.parts());
        let start = bytes.len().next_multiple_of(ty.bytes());
        bytes.resize(start + ty.bytes(), 0);
        ty.encode(scalar, &mut bytes[start..]);
    }
    bytes
}

enum Kept {
    Buffer,
    Shared,
    OnHost { _pages: Mapping },
    Image([usize; 3]),
}

/// A memory object, or a shared allocation.
struct Object<'a> {
    session: &'a Session,
    memory: Memory,
    kind: Kept,
    handle: *mut c_void,
    size: usize,
}

impl<'a> Object<'a> {
    fn new(session: &'a Session, case: &Case, memory: Memory) -> Self {
        let (context, mut bytes) = (session.context, case.initial_bytes(memory));
        let (size, start) = (bytes.len(), bytes.as_mut_ptr().cast());
        let (kind, handle) = match (memory, case.storage) {
            (Memory::Picture | Memory::Canvas, _) => {
                return Self::image(session, case, memory, start);
            }
            (_, Storage::Buffers) => {
                (Kept::Buffer, create!(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, start)))
            }
            (_, Storage::Shared) => {
                let shared = cl!(clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0));
                (Kept::Shared, copy_shared(session, shared, start, size).map(|()| shared))
            }
            (_, Storage::PageEnds) => {
                let (kind, host) = at_page_end(&bytes);
                (kind, create!(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, host)))
            }
        };
        Self { session, memory, kind, handle: handle.unwrap(), size }
    }

    fn image(session: &'a Session, case: &Case, memory: Memory, texels: *mut c_void) -> Self {
        let (Texel { channels, ty }, size) = (case.room.texel, memory.length(&case.room));
        let width = if memory.is_input() { Memory::PICTURE_SIZE[0] } else { Memory::CANVAS_WIDTH };
        let height = size / case.room.texel.bytes() / width;
        let format = cl_image_format {
            image_channel_order: [CL_R, CL_RG, CL_RGBA][channels / 2],
            image_channel_data_type: [CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32]
                [ty.bytes() / 2],
        };
        let flags = CL_MEM_COPY_HOST_PTR;
        let handle =
            create!(clCreateImage2D(session.context, flags, &format, width, height, 0, texels));
        Self {
            session,
            memory,
            kind: Kept::Image([width, height, 1]),
            handle: handle.unwrap(),
            size,
        }
    }

    fn read(&self) -> Vec<u8> {
        let mut bytes = vec![0_u8; self.size];
        let (queue, handle, size, to) =
            (self.session.queue, self.handle, self.size, bytes.as_mut_ptr().cast());
        let (none, no_event) = (null(), null_mut());
        match self.kind {
            Kept::Shared => copy_shared(self.session, to, handle, size),
            Kept::Image(region) => {
                let (origin, region) = ([0; 3].as_ptr(), region.as_ptr());
                checked(cl!(clEnqueueReadImage(
                    queue, handle, CL_TRUE, origin, region, 0, 0, to, 0, none, no_event
                )))
            }
            _ => checked(cl!(clEnqueueReadBuffer(
                queue, handle, CL_TRUE, 0, size, to, 0, none, no_event
            ))),
        }
        .unwrap();
        bytes
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        match self.kind {
            Kept::Shared => cl!(clSVMFree(self.session.context, self.handle)),
            _ => _ = cl!(clReleaseMemObject(self.handle)),
        }
    }
}

fn copy_shared(
    session: &Session,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
) -> Result<(), cl_int> {
    checked(cl!(clEnqueueSVMMemcpy(session.queue, CL_TRUE, to, from, size, 0, null(), null_mut())))
}

/// A mapping, and the copy in it that ends before a page which may not be touched.
fn at_page_end(bytes: &[u8]) -> (Kept, *mut c_void) {
    /// A multiple of any machine's page.
    const PAGE: usize = 1 << 16;
    let open = bytes.len().next_multiple_of(PAGE);
    let mut pages = Mapping::new(open + PAGE).unwrap();
    pages.guard(open..open + PAGE).unwrap();
    let copy = pages.start().wrapping_add(open - bytes.len());
    // SAFETY: the mapping is new, and the copy lies in the part that is open.
    unsafe { copy.copy_from(bytes.as_ptr(), bytes.len()) };
    (Kept::OnHost { _pages: pages }, copy.cast())
}
