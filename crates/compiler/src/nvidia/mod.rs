//! The pipeline for NVIDIA's GPUs.

mod backend;
mod bank;
mod images;
mod local;
mod lockstep;

use std::time::{Duration, Instant};

use oxcl_ir::{Const, Function, Module, Op, Type, Value};
use oxcl_passes::gpu::{self, Blocks, Interests};
use oxcl_passes::{Rival, Tuning};
use oxcl_target::{Arch, Sm};
use serde::{Deserialize, Serialize};

use self::backend::Backend;
pub use self::bank::BANKED_BYTES;
use crate::trace::Trace;
use crate::{CodeRequest, Error, KernelSummary, Program};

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
    /// The arguments to copy to the constant bank before each launch, each with the name of its room there.
    pub banked: Vec<(usize, String)>,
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
            let bank = match self.is_optimized() {
                true => bank::fill(&mut module, root, facts, &chooser),
                false => bank::Bank::default(),
            };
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
            let (factor, banked) = (blocks.factor(), &bank.variables[..]);
            let backend = Backend { program: self, sm, facts, chooser: &chooser, factor, banked };
            let text = backend.run(&mut module, trace)?;
            let room = |&(index, id): &(usize, _)| (index, oxcl_ptx::variable_name(&module, id));
            let (plan, rivals) = chooser.finish();
            tracing::debug!("kernel `{name}` has the plan {plan}, and runs in {blocks:?}");
            Ok(PtxCode {
                text,
                entry,
                extras: extras.0.into_iter().map(|(extra, _)| extra).collect(),
                dynamic_local_bytes,
                blocks,
                banked: bank.arguments.iter().map(room).collect(),
                rivals,
                build_time: start.elapsed(),
            })
        })
    }

    /// Every kernel, for any launch that its attributes allow.
    pub(crate) fn whole_ptx(&self, sm: Sm, trace: &mut Trace) -> Result<String, Error> {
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
        let (facts, steering) = (&request.facts, self.steering(&request));
        let chooser = &steering.chooser();
        Backend { program: self, sm, facts, chooser, factor: 1, banked: &[] }
            .run(&mut module, trace)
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
