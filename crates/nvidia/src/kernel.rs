//! Kernels: which version of the code a launch gets, and its parameters.

use std::any::Any;
use std::ptr::{from_ref, null_mut};
use std::sync::Arc;

use oxcl_abi::{Group, NARROW_LIMIT};
use oxcl_compiler::nvptx::{Assumptions, DYNAMIC_LOCAL_ALIGN, POINTER_ALIGN};
use oxcl_compiler::{
    Access, AddressSpace, Extra, Groups, ImageKind, KernelSummary, ParameterKind,
    PtxSpecialization, Uses,
};
use oxcl_runtime::device::{Allocation, Argument, DeviceKernel, KernelLimits, Launch, NdRange};
use oxcl_runtime::{Result, bail, error, fork, timeline};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::cuda::{Handle, KernelNode, cu};
use crate::memory::DeviceMemory;
use crate::program::{Code, Loaded};
use crate::{grid, image};

/// After so many versions of a kernel, or so much code, new ones serve any work-group size.
const SPECIALIZED_VERSIONS: usize = 4;
const SPECIALIZED_PTX_BYTES: usize = 100 << 10;

pub struct GpuKernel {
    loaded: Arc<Loaded>,
    index: usize,
    versions: Mutex<Vec<(PtxSpecialization, Arc<Code>)>>,
}

impl GpuKernel {
    pub fn new(loaded: Arc<Loaded>, index: usize) -> Self {
        Self { loaded, index, versions: Mutex::default() }
    }

    pub fn of<'a>(launch: &Launch<'a>) -> Result<&'a Self> {
        let kernel = (launch.kernel as &dyn Any).downcast_ref();
        kernel.ok_or_else(|| error!(CL_INVALID_KERNEL, "the kernel was not built for this GPU"))
    }

    fn summary(&self) -> &KernelSummary {
        &self.loaded.program.kernels()[self.index]
    }

    pub fn name(&self) -> &str {
        &self.summary().name
    }

    pub fn prints(&self) -> bool {
        self.summary().uses.contains(Uses::PRINTF)
    }

    /// The range to launch, and whether its blocks overhang. A kernel that cannot tell gets whole warps.
    fn shape(&self, range: &NdRange) -> (NdRange, bool) {
        let threads: usize = range.local.iter().product();
        let is_good = threads.is_multiple_of(grid::WARP)
            && threads >= 4 * grid::WARP
            && grid::is_one_grid(range.global, range.local);
        let summary = self.summary();
        if is_good || summary.uses.contains(Uses::WORK_GROUP) || summary.required_size.is_some() {
            return (*range, false);
        }
        (
            NdRange {
                local: grid::free_block(range.global, self.loaded.gpu.multiprocessors),
                ..*range
            },
            true,
        )
    }

    fn specialization(
        &self,
        range: &NdRange,
        overhangs: bool,
        arguments: &[Argument],
    ) -> PtxSpecialization {
        let mut known = PtxSpecialization::default();
        let covered = covered(range, overhangs);
        let is_one_grid = grid::is_one_grid(covered, range.local);
        if is_one_grid {
            known.shared.groups = Groups::Of(range.local.map(|size| size as u32));
        }
        known.assumptions = Assumptions {
            is_one_grid,
            has_no_offset: range.offset == [0; 3],
            is_narrow: (0..3).all(|axis| {
                (range.offset[axis].saturating_add(range.global[axis]) as u64) < NARROW_LIMIT
            }),
            is_aligned: true,
            has_small_blocks: range.local.iter().product::<usize>() <= grid::USUAL_BLOCK,
            overhangs,
        };
        let local_bytes = arguments
            .iter()
            .map(|argument| if let Argument::Local(size) = argument { *size } else { 0 });
        let local_bytes = local_bytes.sum::<usize>() + self.summary().local_bytes as usize;
        known.most_groups_per_block = grid::most_groups_per_block(
            covered,
            range.local,
            local_bytes,
            self.loaded.gpu.multiprocessors,
        );
        let memory = |argument: &Argument| match argument {
            Argument::Pointer(pointer) if pointer.address != 0 => {
                Some(pointer.bounds.clone().unwrap_or(0..u64::MAX))
            }
            Argument::Image(image) => Some(image.descriptor.memory()),
            _ => None,
        };
        let ranges: SmallVec<[_; 16]> = arguments.iter().filter_map(memory).collect();
        for (index, (argument, parameter)) in
            arguments.iter().zip(&self.summary().parameters).enumerate()
        {
            match argument {
                Argument::Pointer(pointer) => {
                    known.assumptions.is_aligned &= pointer.address.is_multiple_of(POINTER_ALIGN);
                    let overlaps = |own: std::ops::Range<u64>| {
                        ranges
                            .iter()
                            .filter(|other| other.start < own.end && own.start < other.end)
                            .count()
                    };
                    if memory(argument).map_or(0, overlaps) <= 1 {
                        known.shared.disjoint.insert(index);
                    }
                }
                Argument::Sampler(bits) => known.shared.samplers.push((index as u16, *bits)),
                Argument::Image(image) => {
                    let encoding = image.descriptor.encoding;
                    known.shared.images.push((index as u16, encoding.to_words()));
                    if parameter.kind == ParameterKind::Image(ImageKind::D2, Access::ReadOnly)
                        && self.loaded.gpu.textures.allow(&image.descriptor)
                    {
                        known.textures.push((index, encoding.format));
                    }
                }
                _ => {}
            }
        }
        known
    }

    fn code(&self, mut wanted: PtxSpecialization) -> Result<Arc<Code>> {
        let mut versions = self.versions.lock();
        let find = |wanted: &PtxSpecialization| {
            versions.iter().find(|version| version.0 == *wanted).map(|version| version.1.clone())
        };
        if let Some(code) = find(&wanted) {
            return Ok(code);
        }
        let ptx_bytes: usize = versions.iter().map(|version| version.1.ptx_bytes).sum();
        if versions.len() >= SPECIALIZED_VERSIONS || ptx_bytes >= SPECIALIZED_PTX_BYTES {
            self.generalize(&mut wanted);
            if let Some(code) = find(&wanted) {
                return Ok(code);
            }
        }
        let compile = || fork::excluded(|| self.loaded.compile(self.index, &wanted));
        let code = Arc::new(timeline::making_code(compile)?);
        versions.push((wanted, code.clone()));
        Ok(code)
    }

    /// Drops the facts that vary most between launches.
    fn generalize(&self, wanted: &mut PtxSpecialization) {
        let is_buffer = |kind: &_| matches!(kind, ParameterKind::Pointer(space) if *space != AddressSpace::Local);
        let kinds = self.summary().parameters.iter().map(|parameter| parameter.kind);
        if wanted.shared.disjoint.iter().count() < kinds.filter(is_buffer).count() {
            wanted.shared.disjoint = Default::default();
        }
        (wanted.shared.groups, wanted.most_groups_per_block) = (Groups::Any, 1);
    }

    /// # Safety
    ///
    /// The arguments, and the `printf` buffer if the kernel prints, are valid until it has finished.
    pub unsafe fn launch(&self, stream: Handle, launch: &Launch, printf_buffer: u64) -> Result<()> {
        let current = self.loaded.gpu.context.enter()?;
        self.each_grid(launch, printf_buffer, |node| {
            let KernelNode {
                function,
                grid: [gx, gy, gz],
                block: [bx, by, bz],
                shared_bytes,
                parameters,
                extra,
            } = *node;
            // SAFETY: the caller's promise, and that of `each_grid`.
            unsafe {
                cu!(
                    current,
                    cuLaunchKernel(
                        function,
                        gx,
                        gy,
                        gz,
                        bx,
                        by,
                        bz,
                        shared_bytes,
                        stream,
                        parameters,
                        extra
                    )
                )
            }
        })
    }

    /// Visits the grids that make up a launch. During its visit, a node has a pointer to a value of
    /// the right size for each of its function's parameters.
    pub fn each_grid(
        &self,
        launch: &Launch,
        printf_buffer: u64,
        mut visit: impl FnMut(&KernelNode) -> Result<()>,
    ) -> Result<()> {
        let (range, overhangs) = self.shape(launch.range);
        let code = self.code(self.specialization(&range, overhangs, launch.arguments))?;
        let (parameters, local_bytes) = self.parameters(&code, launch.arguments)?;
        let globals = self.loaded.globals.as_ref().map_or(0, DeviceMemory::address);
        let group = Group { printf_buffer, globals, ..range.first_group() };
        let wide = |sizes: [usize; 3]| sizes.map(|size| size as u64);
        grid::cover(covered(&range, overhangs), range.local).try_for_each(|grid| {
            let group =
                Group { group_id: wide(grid.first_group), local_size: wide(grid.block), ..group };
            let mut pointers: SmallVec<[_; 32]> =
                parameters.iter().map(Parameter::as_ptr).chain([from_ref(&group).cast()]).collect();
            let blocks =
                [grid.groups[0].div_ceil(code.groups_per_block), grid.groups[1], grid.groups[2]];
            let [grid, block] = [blocks, grid.block].map(|sizes| sizes.map(|size| size as u32));
            visit(&KernelNode {
                function: code.function,
                grid,
                block,
                shared_bytes: local_bytes,
                parameters: pointers.as_mut_ptr(),
                extra: null_mut(),
            })
        })
    }

    /// The values of all parameters but the last, and the bytes of dynamic shared memory.
    fn parameters<'a>(
        &self,
        code: &Code,
        arguments: &'a [Argument],
    ) -> Result<(SmallVec<[Parameter<'a>; 16]>, u32)> {
        let (gpu, mut local_end) = (&self.loaded.gpu, code.dynamic_local_bytes);
        let own = arguments.iter().map(|argument| {
            Ok(match argument {
                Argument::Value(bytes) => Parameter::Bytes(bytes),
                Argument::Pointer(pointer) => Parameter::Word(pointer.address),
                &Argument::Local(size) => {
                    // No type in it is aligned to more than its size.
                    let start = local_end.next_multiple_of(
                        (1 << size.max(1).ilog2()).clamp(POINTER_ALIGN, DYNAMIC_LOCAL_ALIGN),
                    );
                    local_end = start + size as u64;
                    Parameter::Word(start / POINTER_ALIGN)
                }
                Argument::Image(image) => Parameter::Word(image::handle(gpu, image)?),
                &Argument::Sampler(bits) => Parameter::Word(bits.into()),
                Argument::Pipe(_) | Argument::Queue(_) => {
                    bail!(CL_INVALID_KERNEL_ARGS, "the GPU has no pipes or device-side queues")
                }
            })
        });
        let mut parameters: SmallVec<_> = own.collect::<Result<_>>()?;
        let stride = (local_end - code.dynamic_local_bytes).div_ceil(DYNAMIC_LOCAL_ALIGN);
        let image_at = |index: usize| match &arguments[index] {
            Argument::Image(image) => Ok(image),
            _ => Err(error!(CL_INVALID_KERNEL_ARGS, "argument {index} is not an image")),
        };
        for &extra in &code.extras {
            parameters.push(match extra {
                Extra::Texture { image, sampler } => {
                    Parameter::Word(image::texture(gpu, image_at(image)?, sampler)?)
                }
                Extra::Field { image, offset } => {
                    Parameter::Bytes(&image_at(image)?.descriptor.as_bytes()[offset..])
                }
                Extra::LocalStride => Parameter::Word(stride),
            });
        }
        local_end += (code.groups_per_block as u64 - 1) * stride * DYNAMIC_LOCAL_ALIGN;
        Ok((parameters, local_end as u32))
    }
}

/// The work-items that the grids hold.
fn covered(range: &NdRange, overhangs: bool) -> [usize; 3] {
    [0, 1, 2].map(|axis| {
        range.global[axis].next_multiple_of(if overhangs { range.local[axis] } else { 1 })
    })
}

/// The driver reads as many of its first bytes as the code declares.
enum Parameter<'a> {
    Word(u64),
    Bytes(&'a [u8]),
}

impl Parameter<'_> {
    fn as_ptr(&self) -> *const u8 {
        match self {
            Self::Word(word) => from_ref(word).cast(),
            Self::Bytes(bytes) => bytes.as_ptr(),
        }
    }
}

impl DeviceKernel for GpuKernel {
    fn limits(&self) -> KernelLimits {
        let max_work_group_size = self.loaded.program.target().limits.work_group_size as usize;
        KernelLimits { max_work_group_size, preferred_work_group_multiple: grid::WARP }
    }

    fn sub_group_size(&self, _: [usize; 3]) -> usize {
        grid::WARP
    }

    /// Variables are aligned for wide loads and may leave address 0 free. Each argument is aligned too.
    fn local_padding(&self, arguments: usize) -> u64 {
        let KernelSummary { local_bytes, local_aligns, .. } = self.summary();
        if *local_bytes == 0 && arguments == 0 {
            return 0;
        }
        let gaps = local_aligns.iter().map(|&align| POINTER_ALIGN.max(align.into()));
        let own =
            (POINTER_ALIGN + local_bytes + gaps.sum::<u64>()).next_multiple_of(DYNAMIC_LOCAL_ALIGN);
        own - local_bytes + arguments.saturating_sub(1) as u64 * DYNAMIC_LOCAL_ALIGN
    }

    fn suggest_local_size(&self, global: [usize; 3]) -> [usize; 3] {
        grid::suggest(global, self.loaded.gpu.multiprocessors)
    }
}
