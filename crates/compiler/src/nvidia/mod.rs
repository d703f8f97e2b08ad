//! The pipeline for NVIDIA's GPUs.

mod coarsen;
mod guards;
mod images;
mod local;
mod overlap;

use oxcl_codegen::nvptx::{Assumptions, Nvptx};
use oxcl_codegen::{Format, Job};
use oxcl_ir::{Const, Function, Module, Op, Type, Value};
use oxcl_passes::Tuning;
use oxcl_target::{Arch, Sm};
use serde::{Deserialize, Serialize};

use crate::trace::Trace;
use crate::{Error, Flags, KernelSummary, LaunchFacts, Program};

/// A rolled loop keeps its loads apart, and the instruction cache is large.
const TUNING: Tuning = Tuning { unroll_budget: 1500, ..Tuning::GPU };

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PtxSpecialization {
    pub shared: LaunchFacts,
    pub assumptions: Assumptions,
    /// The image arguments that the texture units can read, by index.
    pub textures: Vec<(usize, oxcl_abi::image::Format)>,
    /// How many work-groups one block may run, if the kernel gains from that.
    pub most_groups_per_block: u32,
}

/// A kernel's PTX.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PtxCode {
    pub text: String,
    /// The name of the one kernel in it.
    pub entry: String,
    /// The parameters between the kernel's own and the launch's record.
    pub extras: Vec<Extra>,
    /// The dynamic shared memory that the code itself uses. Local arguments go after it.
    pub dynamic_local_bytes: u64,
    /// The neighbouring work-groups along x that each block runs.
    pub groups_per_block: u32,
}

/// A parameter that the device derives from the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extra {
    /// A texture object for the image with these sampler bits.
    Texture { image: usize, sampler: u32 },
    /// The field at this offset in the image's descriptor.
    Field { image: usize, offset: usize },
    /// The distance between the local arguments of a block's work-groups, in units of the dynamic memory's alignment.
    LocalStride,
}

/// What the hardware's 4 KiB leave for a kernel's own parameters and those of its images, beside
/// [`Extra::LocalStride`] and the launch's record.
pub(crate) const PARAMETER_ROOM: u64 = 4096 - 16 - size_of::<oxcl_abi::Group>() as u64;

/// The most that the kernel's own parameters take, each at its alignment.
pub(crate) fn parameter_bytes(kernel: &KernelSummary) -> u64 {
    oxcl_abi::argument_offsets(kernel.parameters.iter().map(|it| it.kind.size_and_align())).size
}

/// The extra parameters of one kernel, and the most bytes that they and its own take.
struct Extras(Vec<(Extra, Value)>, u64);

impl Extras {
    /// `None` if the parameters have no room for it, and the kernel must do without.
    fn try_get(&mut self, function: &mut Function, extra: Extra, ty: Type) -> Option<Value> {
        if !self.0.iter().any(|&(it, value)| it == extra && function.ty(value) == ty) {
            let bytes = 8 * u64::from(ty.lanes).next_power_of_two();
            let end = self.1.next_multiple_of(bytes) + bytes;
            self.1 = (end <= PARAMETER_ROOM).then_some(end)?;
        }
        Some(self.get(function, extra, ty))
    }

    fn get(&mut self, function: &mut Function, extra: Extra, ty: Type) -> Value {
        let known = self.0.iter().find(|&&(it, value)| it == extra && function.ty(value) == ty);
        known.map(|&(_, value)| value).unwrap_or_else(|| {
            function.params.push(oxcl_ir::Param::new(ty));
            self.0.push_mut((extra, function.add_param(function.entry(), ty))).1
        })
    }
}

impl Program {
    /// The code of one kernel of an executable for an NVIDIA GPU, from the disk cache if it is there.
    pub fn ptx_code(
        &self,
        kernel: usize,
        specialization: &PtxSpecialization,
    ) -> Result<PtxCode, Error> {
        let Arch::Nvidia(sm) = self.target().arch else {
            return Err(Error::program(format!("{} is not an NVIDIA GPU", self.target().name)));
        };
        self.cached((kernel, specialization), || {
            let name = &self.kernels()[kernel].name;
            let trace = &mut Trace::new(name);
            let mut extras = Extras(Vec::new(), parameter_bytes(&self.kernels()[kernel]));
            let use_textures = |module: &mut Module, root| {
                images::use_textures(module, root, specialization, &mut extras)
            };
            let (mut module, root, _) = self.lower_kernel(
                kernel,
                &specialization.shared.clone().into(),
                &TUNING,
                trace,
                use_textures,
            )?;
            images::pass_fields(&mut module.functions[root], &mut extras);
            let groups_per_block = match self.is_optimized() {
                true => coarsen::coarsen(&mut module, root, specialization, &mut extras),
                false => 1,
            };
            trace.stage("coarsen", &module)?;
            let mut assumptions = specialization.assumptions;
            assumptions.overhangs &= groups_per_block == 1;
            let dynamic_local_bytes = local::place(&mut module, root);

            // PTX has fewer names than OpenCL C, and keeps some for itself.
            let entry = format!("cl_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            let function = &mut module.functions[root];
            function.name.clone_from(&entry);
            if let Some(attributes) = &mut function.kernel {
                attributes.required_size = specialization.shared.local_size();
            }
            let output = trace.run_llvm(self.translate_to_ptx(&mut module, sm, assumptions)?)?;
            let text = String::from_utf8_lossy(&output.bytes).into_owned();
            Ok(PtxCode {
                text,
                entry,
                extras: extras.0.into_iter().map(|(extra, _)| extra).collect(),
                dynamic_local_bytes,
                groups_per_block,
            })
        })
    }

    /// Every kernel, for any launch that its attributes allow.
    pub(crate) fn ptx_job(&self, sm: Sm, trace: &mut Trace) -> Result<Job, Error> {
        let mut module = self.lower_all(&TUNING, trace)?;
        for kernel in module.kernels().collect::<Vec<_>>() {
            local::place(&mut module, kernel);
            if let Some(attributes) =
                module.functions[kernel].kernel.as_mut().filter(|it| !it.uniform_groups)
            {
                attributes.required_size = None;
            }
        }
        self.translate_to_ptx(&mut module, sm, Assumptions::default())
    }

    fn translate_to_ptx(
        &self,
        module: &mut Module,
        sm: Sm,
        assumptions: Assumptions,
    ) -> Result<Job, Error> {
        for function in module.functions.values_mut().filter(|function| function.is_defined()) {
            read_constants_through_cache(function);
            if self.is_optimized() {
                guards::share_addresses(function);
                overlap::overlap_loads(function);
            }
        }
        oxcl_passes::reconverge::name_lanes(module);
        let options = self.options();
        let backend = Nvptx::new(
            sm,
            assumptions,
            options.flags.contains(Flags::DENORMS_ARE_ZERO),
            options.nv_max_registers,
        );
        Ok(Job::new(module, &backend, Format::Assembly)?)
    }
}

/// Marks the loads of constant memory that the passes, which look only at kernels, have left.
fn read_constants_through_cache(function: &mut Function) {
    for inst in function.insts().collect::<Vec<_>>() {
        let node = &function[inst];
        if matches!(node.op, Op::Load { .. })
            && !node.has_effect()
            && function.ty(node.args[0]).space() == Some(oxcl_ir::AddressSpace::Constant)
        {
            function[inst].flags |= oxcl_ir::Flags::INVARIANT;
        }
    }
}

/// The value under any casts.
fn uncast(function: &Function, mut value: Value) -> Value {
    while let Op::Cast(_) = function[value].op {
        value = function[value].args[0];
    }
    value
}

fn is_null(function: &Function, value: Value) -> bool {
    function.as_const(value) == Some(&Const::Null)
}
