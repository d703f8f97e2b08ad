//! The device and its streams.

use std::any::Any;
use std::sync::Arc;

use oxcl_abi::SCRATCH_ALIGN;
use oxcl_compiler::Program;
use oxcl_runtime::cl::*;
use oxcl_runtime::device::{
    Allocation, Device, DeviceProgram, Launch, Operation, Owner, Placement, Properties, Sequence,
    Stream,
};
use oxcl_runtime::{Result, error};
use oxcl_system::machine;
use oxcl_target::{CpuLevel, Lockstep, Target};

use crate::host;
use crate::memory::Memory;
use crate::pool::Pool;
use crate::program::{CpuKernel, CpuProgram};
use crate::sanitize::Tracked;
use crate::sequence::Planned;
use crate::{launch, transfer};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The instruction set to use in place of the machine's best. Ignored if the machine lacks it.
    pub level: Option<CpuLevel>,
    /// The compute units, in place of what the affinity mask and the cgroup's quota allow.
    pub threads: Option<usize>,
    /// Run sub-groups of this size in lockstep.
    pub lockstep: Option<Lockstep>,
    /// Check every kernel, and report to `oxcl_runtime::audit`.
    pub sanitize: bool,
    /// Hold each pass and the machine code to what the interpreter makes of each launch.
    pub interprets: bool,
}

pub struct CpuDevice {
    target: Target,
    properties: Properties,
    /// The CPU that each compute unit stands for.
    units: Vec<usize>,
    pool: Arc<Pool>,
    is_checked: bool,
    interprets: bool,
}

impl CpuDevice {
    pub fn new(options: Options) -> Self {
        let level = options.level.filter(|level| level.runs_here()).unwrap_or_else(CpuLevel::host);
        if let Some(wanted) = options.level.filter(|&wanted| wanted != level) {
            tracing::warn!("this machine cannot run {wanted} code, so the CPU device uses {level}");
        }
        let (cpus, (most_threads, memory)) = (machine::allowed_cpus(), machine::limits());
        let threads = cpus.len().min(most_threads);
        let pool = Arc::new(Pool::new(options.threads.unwrap_or(threads), cpus.clone()));
        let units: Vec<_> = cpus.into_iter().cycle().take(pool.threads()).collect();
        let target = match options.lockstep {
            Some(lockstep) => Target::cpu_in_lockstep(level, lockstep),
            None => Target::cpu(level),
        };
        let is_checked = options.sanitize;
        Self {
            properties: properties(&target, level, &units, memory),
            target,
            units,
            pool,
            is_checked,
            interprets: options.interprets,
        }
    }
}

fn properties(target: &Target, level: CpuLevel, units: &[usize], memory: u64) -> Properties {
    let processor = machine::processor(units[0]);
    let model = processor.name.as_deref().unwrap_or(std::env::consts::ARCH);
    let is_known =
        |&(_, cache_level): &(_, _)| machine::domain_name(units[0], cache_level).is_some();
    let domains = host::DOMAINS.into_iter().filter(is_known).fold(0, |all, (bit, _)| all | bit);
    Properties {
        uuid: std::array::from_fn(|index| blake3::hash(model.as_bytes()).as_bytes()[index]),
        name: format!("{} ({level})", host::without_maker(model)),
        kind: CL_DEVICE_TYPE_CPU,
        vendor_id: host::vendor_id(processor.vendor.as_deref()),
        compute_units: units.len() as u32,
        clock_mhz: processor.clock_mhz.unwrap_or(1000),
        shares_host_memory: true,
        global_memory_size: memory,
        max_allocation_size: (memory / 2) & !(SCRATCH_ALIGN as u64 - 1),
        cache_size: host::last_cache_bytes(),
        cache_line_size: processor.cache_line_size.unwrap_or(64),
        base_alignment: SCRATCH_ALIGN,
        image_pitch_alignment: 1,
        svm: CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
            | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
            | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
            | CL_DEVICE_SVM_ATOMICS,
        affinity_domains: domains,
        preferred_work_group_multiple: target.limits.sub_group_size as usize,
        max_sub_groups: target.limits.work_group_size / target.sub_group_sizes()[0],
        ..Properties::default()
    }
}

impl Device for CpuDevice {
    fn target(&self) -> &Target {
        &self.target
    }

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn needs_source_lines(&self) -> bool {
        self.is_checked
    }

    fn allocate(&self, size: usize, _: Placement, owner: Owner) -> Result<Box<dyn Allocation>> {
        let memory = Memory::new(size, owner).map_err(|cause| {
            error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "cannot allocate {size} bytes: {cause}")
        })?;
        Ok(if self.is_checked { Box::new(Tracked::new(memory, size)) } else { Box::new(memory) })
    }

    fn load(&self, program: Arc<Program>) -> Result<Box<dyn DeviceProgram>> {
        let (program, threads) = (Program::clone(&program), self.pool.threads());
        Ok(Box::new(CpuProgram::load(program, threads, self.is_checked, self.interprets)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CpuStream { pool: Arc::clone(&self.pool) }))
    }

    fn sub_device(&self, compute_units: &[u32]) -> Result<Box<dyn Device>> {
        let units: Vec<_> = compute_units.iter().map(|&unit| self.units[unit as usize]).collect();
        Ok(Box::new(Self {
            target: self.target.clone(),
            properties: Properties { compute_units: units.len() as u32, ..self.properties.clone() },
            pool: Arc::new(Pool::new(units.len(), units.clone())),
            units,
            is_checked: self.is_checked,
            interprets: self.interprets,
        }))
    }

    fn affinity_groups(&self, domain: u64) -> Vec<Vec<u32>> {
        let groups = |cache_level| {
            let mut groups = Vec::<(String, Vec<u32>)>::new();
            for (unit, &cpu) in (0..).zip(&self.units) {
                let name = machine::domain_name(cpu, cache_level)?;
                match groups.iter_mut().find(|(other, _)| *other == name) {
                    Some((_, units)) => units.push(unit),
                    None => groups.push((name, vec![unit])),
                }
            }
            Some(groups.into_iter().map(|(_, units)| units).collect())
        };
        let asked = host::DOMAINS.into_iter().find(|&(bit, _)| bit == domain);
        asked.and_then(|(_, cache_level)| groups(cache_level)).unwrap_or_default()
    }
}

struct CpuStream {
    pool: Arc<Pool>,
}

impl Stream for CpuStream {
    unsafe fn submit(&self, operation: Operation<'_>) -> Result<()> {
        // SAFETY: the caller vouches for every address.
        unsafe {
            match operation {
                Operation::Transfer(copy) => transfer::copy(&self.pool, &copy),
                Operation::Fill(fill) => transfer::fill(&self.pool, &fill),
                Operation::Launch(launch) => {
                    let kernel = (launch.kernel as &dyn Any).downcast_ref::<CpuKernel>();
                    let kernel =
                        kernel.ok_or_else(|| error!(CL_INVALID_KERNEL, "not a CPU kernel"))?;
                    launch::from_host(&self.pool, kernel, &launch)?;
                }
                Operation::Sequence(sequence) => {
                    let planned = (sequence as &dyn Any).downcast_ref::<Planned>();
                    planned
                        .ok_or_else(|| error!(CL_INVALID_DEVICE, "not a CPU's commands"))?
                        .run(&self.pool)?;
                }
            }
        }
        Ok(())
    }

    fn prepare(&self, launches: &[Launch<'_>]) -> Option<Box<dyn Sequence>> {
        Some(Box::new(Planned::new(&self.pool, launches)?))
    }
}
