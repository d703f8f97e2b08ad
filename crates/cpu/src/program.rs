//! A loaded program: its variables and its kernels.

use std::sync::{Arc, OnceLock};

use oxcl_compiler::{GlobalBlock, Program};
use oxcl_runtime::device::{DeviceKernel, DeviceProgram, KernelLimits, write_globals};
use oxcl_runtime::{Result, error, sync};
use oxcl_system::Mapping;

use crate::crash::Sealed;
use crate::kernel::Kernel;
use crate::plan;

pub struct CpuProgram(Arc<Loaded>);

pub struct Loaded {
    pub program: Program,
    /// Whether the sanitizer checks its kernels.
    pub is_checked: bool,
    pub interprets: bool,
    sealed: OnceLock<Option<Arc<Sealed>>>,
    threads: usize,
    globals: Option<Globals>,
    /// The kernels and then the enqueued blocks.
    kernels: Vec<OnceLock<Kernel>>,
}

struct Globals {
    _mapping: Mapping,
    address: u64,
}

pub struct CpuKernel {
    pub loaded: Arc<Loaded>,
    pub index: usize,
}

impl CpuProgram {
    pub fn load(
        program: Program,
        threads: usize,
        is_checked: bool,
        interprets: bool,
    ) -> Result<Self> {
        let globals = program.globals().map(Globals::initialize).transpose()?;
        let kernels = program.kernels_and_blocks().iter().map(|_| OnceLock::new()).collect();
        Ok(Self(Arc::new(Loaded {
            program,
            is_checked,
            interprets,
            sealed: OnceLock::new(),
            threads,
            globals,
            kernels,
        })))
    }
}

impl Globals {
    fn initialize(block: &GlobalBlock) -> Result<Self> {
        let (size, align) = (block.extent.size as usize, block.extent.align.max(1) as usize);
        let mapping = Mapping::new(size.saturating_add(align)).map_err(|cause| {
            error!(CL_OUT_OF_RESOURCES, "cannot hold {size} bytes of program variables: {cause}")
        })?;
        let start = mapping.start().wrapping_add(mapping.start().align_offset(align));
        let address = start.expose_provenance() as u64;
        // SAFETY: the mapping is new, and has room for the block after any padding.
        write_globals(block, address, unsafe { std::slice::from_raw_parts_mut(start, size) });
        Ok(Self { _mapping: mapping, address })
    }
}

impl Loaded {
    pub fn kernel(&self, index: usize) -> &Kernel {
        let sealed = || sync::get_or_init(&self.sealed, || Sealed::program(&self.program)).clone();
        let new = || Kernel::new(self.program.clone(), index, self.is_checked, sealed());
        sync::get_or_init(&self.kernels[index], new)
    }

    pub fn globals(&self) -> u64 {
        self.globals.as_ref().map_or(0, |globals| globals.address)
    }

    pub fn limits(&self, index: usize) -> KernelLimits {
        let summary = &self.program.kernels_and_blocks()[index];
        KernelLimits {
            max_work_group_size: plan::max_work_group_size(summary, &self.program.target().limits),
            preferred_work_group_multiple: self.sub_group_size(index),
        }
    }

    pub fn sub_group_size(&self, index: usize) -> usize {
        self.program.kernels_and_blocks()[index].sub_group_size as usize
    }

    pub fn suggest_local_size(&self, index: usize, global: [usize; 3]) -> [usize; 3] {
        plan::local_size(global, self.limits(index).max_work_group_size, self.threads)
    }
}

impl DeviceProgram for CpuProgram {
    fn kernel(&self, index: usize) -> Result<Box<dyn DeviceKernel>> {
        Ok(Box::new(CpuKernel { loaded: Arc::clone(&self.0), index }))
    }
}

impl DeviceKernel for CpuKernel {
    fn limits(&self) -> KernelLimits {
        self.loaded.limits(self.index)
    }

    fn sub_group_size(&self, _local: [usize; 3]) -> usize {
        self.loaded.sub_group_size(self.index)
    }

    fn suggest_local_size(&self, global: [usize; 3]) -> [usize; 3] {
        self.loaded.suggest_local_size(self.index, global)
    }
}
