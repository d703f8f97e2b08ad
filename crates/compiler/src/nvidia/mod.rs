//! The pipeline for NVIDIA's GPUs.

mod images;
mod local;
mod lockstep;

use std::time::{Duration, Instant};

use oxcl_codegen::nvptx::{Nvptx, Registers};
use oxcl_codegen::{Format, Job};
use oxcl_ir::{Const, Function, Module, Op, Type, Value};
use oxcl_passes::gpu::{self, Blocks, Interests};
use oxcl_passes::{Choice, Chooser, Context, Rival, Tuning};
use oxcl_target::{Arch, Sm};
use serde::{Deserialize, Serialize};

use crate::trace::Trace;
use crate::{CodeRequest, Error, Flags, KernelSummary, LaunchFacts, Program};

/// A rolled loop keeps its loads apart, and the instruction cache is large.
const TUNING: Tuning = Tuning { unroll_budget: 1500, ..Tuning::GPU };

/// A kernel's PTX.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PtxCode {
    pub text: String,
    /// The name of the one kernel in it.
    pub entry: String,
    /// The parameters after the kernel's own. Those that `blocks` hides follow, and then the launch's record.
    pub extras: Vec<Extra>,
    /// The dynamic shared memory that the code itself uses. Local arguments go after it.
    pub dynamic_local_bytes: u64,
    pub blocks: Blocks,
    /// The choices that only timing can settle.
    pub rivals: Vec<Rival>,
    /// What it took to make, without the driver's share.
    pub build_time: Duration,
}

/// A parameter that the device derives from the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extra {
    /// A texture object for the image with these sampler bits.
    Texture { image: usize, sampler: u32 },
    /// The field at this offset in the image's descriptor.
    Field { image: usize, offset: usize },
}

/// What the hardware's 4 KiB leave for a kernel's own parameters and those of its images, beside
/// the hidden ones and the launch's record.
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
        let known = self.0.iter().find(|&&(it, value)| it == extra && function.ty(value) == ty);
        known.map(|&(_, value)| value).or_else(|| {
            let bytes = 8 * u64::from(ty.lanes).next_power_of_two();
            let end = self.1.next_multiple_of(bytes) + bytes;
            self.1 = (end <= PARAMETER_ROOM).then_some(end)?;
            function.params.push(oxcl_ir::Param::new(ty));
            Some(self.0.push_mut((extra, function.add_param(function.entry(), ty))).1)
        })
    }
}

impl Program {
    /// The facts that are worth telling [`Self::ptx_code`], beyond those that always are.
    pub fn gpu_interests(&self, kernel: usize) -> Result<Interests, Error> {
        /// Of the functions that a kernel reaches, as written. Finding out would take long, and find none.
        const LARGEST_SOURCE: usize = 8000;
        self.cached(("interests", kernel), || {
            let (mut module, root) = self.extract_kernel(kernel);
            let size: usize = module.functions.values().map(oxcl_passes::copy::size).sum();
            if !self.is_optimized() || size > LARGEST_SOURCE {
                return Ok(Interests::default());
            }
            self.expand(
                &mut module,
                self.budget(),
                &mut Trace::new(&format!("{}_survey", self.kernels()[kernel].name)),
            )?;
            Ok(Interests::of(&module.functions[root], module.layout))
        })
    }

    /// The code of one kernel of an executable for an NVIDIA GPU, from the disk cache if it is there.
    pub fn ptx_code(&self, kernel: usize, request: &CodeRequest) -> Result<PtxCode, Error> {
        let Arch::Nvidia(sm) = self.target().arch else {
            return Err(Error::program(format!("{} is not an NVIDIA GPU", self.target().name)));
        };
        self.cached((kernel, request), || {
            let (start, facts, name) =
                (Instant::now(), &request.facts, &self.kernels()[kernel].name);
            let (trace, steering) = (&mut Trace::new(name), self.steering(request));
            let chooser = steering.chooser();
            let mut extras = Extras(Vec::new(), parameter_bytes(&self.kernels()[kernel]));
            let use_textures =
                |module: &mut Module, root| images::use_textures(module, root, facts, &mut extras);
            let (mut module, root, _) =
                self.lower_kernel(kernel, request, &TUNING, trace, use_textures)?;
            images::pass_fields(&mut module.functions[root], &mut extras);
            let blocks = gpu::arrange(&mut module, root, facts, &chooser, self.is_optimized());
            trace.stage("arrange", &module)?;
            let dynamic_local_bytes = local::place(&mut module, root);

            // PTX has fewer names than OpenCL C, and keeps some for itself.
            let entry = format!("cl_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            let function = &mut module.functions[root];
            function.name.clone_from(&entry);
            if let Some(attributes) = &mut function.kernel {
                attributes.required_size = blocks.size.map(|size| blocks.by_axis(size));
            }
            let job =
                self.translate_to_ptx(&mut module, sm, (facts, blocks.factor()), &chooser, trace)?;
            let (plan, rivals) = chooser.finish();
            tracing::debug!("kernel `{name}` has the plan {plan}, and runs in {blocks:?}");
            Ok(PtxCode {
                text: String::from_utf8_lossy(&trace.run_llvm(job)?.bytes).into_owned(),
                entry,
                extras: extras.0.into_iter().map(|(extra, _)| extra).collect(),
                dynamic_local_bytes,
                blocks,
                rivals,
                build_time: start.elapsed(),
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
        let request = CodeRequest::default();
        self.translate_to_ptx(
            &mut module,
            sm,
            (&request.facts, 1),
            &self.steering(&request).chooser(),
            trace,
        )
    }

    /// Each thread runs `factor` work-items.
    fn translate_to_ptx(
        &self,
        module: &mut Module,
        sm: Sm,
        (facts, factor): (&LaunchFacts, u32),
        chooser: &Chooser,
        trace: &mut Trace,
    ) -> Result<Job, Error> {
        let mut wants_registers = false;
        let calls = oxcl_analysis::calls::CallGraph::new(module);
        for (id, function) in module.functions.iter_mut().filter(|it| it.1.is_defined()) {
            read_constants_through_cache(function);
            let is_entry = function.kernel.is_some() && calls.references(id) == 0;
            let context = Context { layout: module.layout, globals: &module.globals, is_entry };
            if self.is_optimized() {
                wants_registers |= gpu::tune_accesses(function, context, facts, factor, chooser);
            }
        }
        trace.stage("accesses", module)?;
        lockstep::meet_at_local_fences(module);
        oxcl_passes::reconverge::name_lanes(module);
        let options = self.options();
        let registers = match options.nv_max_registers {
            Some(most) => Registers::AtMost(most),
            None if chooser.guess(Choice::Registers, wants_registers) => Registers::Plenty,
            None => Registers::Usual,
        };
        let backend =
            Nvptx::new(sm, facts, options.flags.contains(Flags::DENORMS_ARE_ZERO), registers);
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
