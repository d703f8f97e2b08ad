//! `oxcl run`

mod argument;
mod array;
mod binding;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use oxcl::{Device, Range};
use oxcl_compiler::{KernelSummary, Parameter};
use oxcl_target::Target;

use self::argument::Argument;
use crate::compiler_options::CompilerOptions;
use crate::extent::{self, Extent};
use crate::{build, files};

const FORMS: &str = "One for each parameter:
  3  -0.5  1,2,3,4      a scalar or a vector
  a.npy  a.png          read from the file
  inout:a.npy           read, and written back
  out:a.npy[:480,640]   written; without a shape, it has that of the range
  local:256             local memory for so many elements
  nearest  linear       a sampler
Where a typedef hides the type, name it: float:1.5  out:a.npy:float:64  local:float:256";

/// Run one kernel on numbers, .npy arrays and PNG pictures
#[derive(clap::Args)]
pub struct Run {
    /// OpenCL C or SPIR-V
    file: PathBuf,
    #[arg(value_name = "ARGUMENT", allow_negative_numbers = true, help = FORMS, value_hint = clap::ValueHint::FilePath)]
    arguments: Vec<String>,
    /// Needed if the file has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The work-items [default: the shape of the first array or picture, fastest axis first]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent::parse)]
    global: Option<Extent>,
    /// The work-group size [default: the device's choice]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent::parse)]
    local: Option<Extent>,
    /// As `oxcl devices` numbers them
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: usize,
    /// Only launch, as the child process of `trial`
    #[arg(long, hide = true)]
    trial: bool,
    #[command(flatten)]
    options: CompilerOptions,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let device = Device::all()?.into_iter().nth(if self.trial { 0 } else { self.device });
        let device = device.with_context(|| {
            format!("there is no device {}; `oxcl devices` lists them", self.device)
        })?;
        let program = build::program(
            std::slice::from_ref(&self.file),
            &self.options.0,
            &Target::named(device.target())?,
        )?;
        let kernel = self.choose(program.kernels())?;

        let arguments = self.parse_arguments(kernel)?;
        let global = match &self.global {
            Some(global) => global.clone(),
            None => arguments
                .iter()
                .find_map(Argument::range)
                .context("no argument gives the range: use --global")?,
        };
        let is_short = |(argument, _): &(&Argument, _)| argument.is_shorter_than(&global);
        let short: Vec<_> =
            arguments.iter().zip(&kernel.parameters).filter(is_short).map(|it| it.1).collect();
        trial::stays_inside(&short)?;
        let bind = |(argument, parameter): (Argument, _)| {
            argument.bind(&device, &global).with_context(|| about(parameter))
        };
        let bindings: Vec<_> =
            arguments.into_iter().zip(&kernel.parameters).map(bind).collect::<Result<_>>()?;

        let global = self.flattened(global, kernel);
        let range = self.range(&global, kernel)?;
        let values: Vec<_> =
            bindings.iter().map(|binding| &*binding.value as &dyn oxcl::Argument).collect();
        let mut launcher = device.load(&program.to_binary())?.kernel(&kernel.name)?;
        // SAFETY: running the user's kernel is the purpose of this process, which writes nothing until that is over.
        let time = unsafe { launcher.launch(range, &values) }?;
        if self.trial {
            return Ok(ExitCode::SUCCESS);
        }

        let outputs: Vec<_> = bindings
            .iter()
            .filter_map(|binding| binding.output().transpose())
            .collect::<Result<_>>()?;
        files::write_all(&outputs)?;
        let (name, milliseconds) = (device.info::<oxcl::info::Name>()?, time.as_secs_f64() * 1e3);
        println!("{}: {global} work-items in {milliseconds:.3} ms on {name}", kernel.name);
        Ok(ExitCode::SUCCESS)
    }

    fn choose<'a>(&self, kernels: &'a [KernelSummary]) -> Result<&'a KernelSummary> {
        let names = || kernels.iter().map(|kernel| &*kernel.name).collect::<Vec<_>>().join(", ");
        match (kernels, &self.kernel) {
            ([], _) => bail!("{} has no kernel", self.file.display()),
            ([only], None) => Ok(only),
            (_, None) => bail!("choose a kernel with --kernel: {}", names()),
            (_, Some(name)) => {
                let named = kernels.iter().find(|kernel| kernel.name == *name);
                named.with_context(|| format!("there is no kernel '{name}', only {}", names()))
            }
        }
    }

    fn parse_arguments(&self, kernel: &KernelSummary) -> Result<Vec<Argument>> {
        let (wanted, given) = (kernel.parameters.len(), self.arguments.len());
        if let Some(parameter) = kernel.parameters.get(given) {
            bail!("{}: its argument is missing", about(parameter));
        }
        ensure!(given == wanted, "'{}' takes {wanted} arguments, not {given}", kernel.name);
        let parse = |(text, parameter): (&String, _)| {
            Argument::parse(text, parameter).with_context(|| about(parameter))
        };
        self.arguments.iter().zip(&kernel.parameters).map(parse).collect()
    }

    /// A kernel that knows of one axis would cover only an array's first row, so it gets the rows end to end.
    fn flattened(&self, global: Extent, kernel: &KernelSummary) -> Extent {
        let has_chosen_axes = self.global.is_some()
            || self.local.as_ref().is_some_and(|local| local.0.len() > 1)
            || kernel.required_size.is_some_and(|[_, y, z]| (y, z) != (1, 1));
        if has_chosen_axes || kernel.sees_later_axes {
            global
        } else {
            Extent(vec![global.count()])
        }
    }

    fn range(&self, global: &Extent, kernel: &KernelSummary) -> Result<Range> {
        fn of<const N: usize>(global: [usize; 3], local: Option<[usize; 3]>) -> Range {
            let first = |sizes: [usize; 3]| std::array::from_fn::<_, N, _>(|axis| sizes[axis]);
            local.map_or(first(global).into(), |local| Range::grouped(first(global), first(local)))
        }
        let dimensions = global.0.len();
        ensure!(
            self.local.iter().all(|local| local.0.len() <= dimensions),
            "--local has more axes than {global}"
        );
        let required = kernel.required_size.map(|size| size.map(|side| side as usize));
        let local = self.local.as_ref().map(Extent::padded).or(required);
        Ok([of::<1>, of::<2>, of::<3>][dimensions - 1](global.padded(), local))
    }
}

fn about(parameter: &Parameter) -> String {
    format!("parameter '{} {}'", parameter.type_name, parameter.name)
}
