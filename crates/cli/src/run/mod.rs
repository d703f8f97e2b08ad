//! `oxcl run`

mod argument;
mod array;
mod compare;
mod format;
mod launcher;
mod sweep;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use oxcl_compiler::{Input, KernelSummary, Options, Parameter, ParameterKind};
use oxcl_ops::Element;
use oxcl_runtime::{Kernel, WorkSize};
use oxcl_target::Target;

use self::argument::{Argument, about};
use self::launcher::{Launcher, Value};
use self::sweep::Outcome;
use crate::compiler_options::CompilerOptions;
use crate::extent::{self, Extent};
use crate::{build, files, output};

const FORMS: &str = "One for each parameter:
  3  -0.5  1,2,3,4      a scalar or a vector
  a.npy  a.png          read from the file; also .jpg and .tif
  inout:a.npy           read, and written back
  out:a.npy[:480,640]   written; without a shape, it has that of the range
  local:256             local memory for so many elements
  nearest  linear       a sampler
Where a typedef hides the type, name it: float:1.5  out:a.npy:float:64  local:float:256";

/// Run one kernel on numbers, .npy arrays and pictures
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
    /// The work-group size, or `auto` for the device's choice. Give several to compare them
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_local, default_value = "auto")]
    local: Vec<Local>,
    /// Compare builds with each of these values of a macro
    #[arg(long, value_name = "NAME=A,B,...", value_parser = sweep::parse_macro)]
    sweep: Vec<sweep::Macro>,
    /// Take the shortest time of so many launches [default: 1, or 5 in a comparison]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// How far floats may differ in a comparison, as a part of the largest in their array
    #[arg(long, value_name = "PART", default_value_t = 1e-5)]
    tolerance: f64,
    /// As `oxcl devices` numbers them
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: usize,
    /// Only launch, as the child process of `trial`
    #[arg(long, hide = true)]
    trial: bool,
    #[command(flatten)]
    options: CompilerOptions,
}

/// `None` leaves the size to the device.
#[derive(Clone)]
struct Local(Option<Extent>);

fn parse_local(text: &str) -> Result<Local, &'static str> {
    (text != "auto").then(|| extent::parse(text)).transpose().map(Local)
}

/// One build of the kernel, with its arguments.
struct Job {
    kernel: Arc<Kernel>,
    global: Extent,
    values: Vec<Value>,
    /// The index and file of each output.
    outputs: Vec<(usize, PathBuf)>,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        oxcl_cpu::crash::install(&std::env::current_exe()?)?;
        let launcher = Launcher::open(if self.trial { 0 } else { self.device })?;
        let mut needs_trial = true;
        let mut outcome = if let ([], [Local(local)]) = (&self.sweep[..], &self.local[..]) {
            let job = self.job(&launcher, &[], &mut needs_trial)?;
            self.launch(&launcher, &job, local.as_ref(), 1)?
        } else {
            let mut table = sweep::Table::default();
            for definitions in sweep::definitions(&self.sweep) {
                let job = match self.job(&launcher, &definitions, &mut needs_trial) {
                    Err(error) if error.is::<trial::TooShort>() => return Err(error),
                    job => job,
                };
                for Local(local) in &self.local {
                    let job = job.as_ref().map_err(|error| anyhow!("{error:#}"));
                    let outcome =
                        job.and_then(|job| self.launch(&launcher, job, local.as_ref(), 5));
                    let local = local.as_ref().map_or("auto".into(), Extent::to_string);
                    let variant = [&definitions[..], &[format!("local {local}")]].concat();
                    table.add(variant.join(" "), outcome, self.tolerance);
                }
            }
            table.finish()?
        };
        if self.trial {
            return Ok(ExitCode::SUCCESS);
        }

        let mut outputs = Vec::new();
        for (path, array) in &mut outcome.outputs {
            if array.dtype == array::dtype(Element::Bool) && array.bytes.iter().any(|&it| it > 1) {
                let name = path.display();
                output::log(&format!("note: {name} holds more than 0 and 1, so it is now uint8"));
                array.dtype = array::dtype(Element::UChar);
            }
            outputs.push((path.as_path(), format::encode(path, array)?));
        }
        files::write_all(&outputs)?;
        let Outcome { kernel, global, time, .. } = &outcome;
        let (name, milliseconds) = (&launcher.device.properties().name, time.as_secs_f64() * 1e3);
        println!("{kernel}: {global} work-items in {milliseconds:.3} ms on {name}");
        Ok(ExitCode::SUCCESS)
    }

    fn job(
        &self,
        launcher: &Launcher,
        definitions: &[String],
        needs_trial: &mut bool,
    ) -> Result<Job> {
        let mut options = self.options.0.clone();
        options.front.macros.extend(Options::from_words(definitions)?.front.macros);
        let target = &Target::named(&launcher.device.target().name)?;
        let program = build::program(std::slice::from_ref(&self.file), &options, target)?;
        let kernel = self.choose(program.kernels())?;

        let arguments = argument::parse_all(&self.arguments, kernel)?;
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
        // One trial launches every variant.
        if !short.is_empty() && std::mem::take(needs_trial) {
            trial::stays_inside(&short)?;
        }
        let (mut values, mut outputs) = (Vec::new(), Vec::new());
        for (index, (argument, parameter)) in
            arguments.into_iter().zip(&kernel.parameters).enumerate()
        {
            values.push(match argument {
                Argument::Value(bytes) => Value::Bytes(bytes),
                Argument::Local(size) => Value::Local(size),
                Argument::Sampler(mode) => Value::Sampler(mode),
                Argument::Memory(memory) => {
                    outputs.extend(memory.output.clone().map(|path| (index, path)));
                    let value = if memory.is_image { Value::Image } else { Value::Buffer };
                    self.check_record_size(memory.dtype(), parameter, &options, target)
                        .and_then(|()| memory.into_array(&global))
                        .map(value)
                        .with_context(|| about(parameter))?
                }
            });
        }
        Ok(Job { kernel: launcher.kernel(&program, &kernel.name)?, global, values, outputs })
    }

    /// NumPy packs records unless it is told to pad them as C does. A kernel that takes the struct by value tells
    /// its size.
    fn check_record_size(
        &self,
        dtype: &npyz::DType,
        parameter: &Parameter,
        options: &Options,
        target: &Target,
    ) -> Result<()> {
        let (npyz::DType::Record(_), Some(name)) = (dtype, parameter.type_name.strip_suffix('*'))
        else {
            return Ok(());
        };
        let probe = format!("\n\nkernel void oxcl_size_probe({name} value) {{}}\n");
        let text = [files::read(&self.file)?, probe.into()].concat();
        let input = Input::Source { name: &self.file.to_string_lossy(), text: &text, headers: &[] };
        let Ok(program) = oxcl_compiler::build(input, options, target).result else {
            return Ok(());
        };
        let probe = program.kernels().iter().find(|kernel| kernel.name == "oxcl_size_probe");
        if let Some(ParameterKind::Value(extent)) = probe.map(|probe| probe.parameters[0].kind) {
            let size = array::byte_count(dtype, &[])?;
            ensure!(
                extent.size == size as u64,
                "a record has {size} bytes, but {name} has {}: make the dtype with align=True",
                extent.size
            );
        }
        Ok(())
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

    /// Every launch starts from the same inputs.
    fn launch(
        &self,
        launcher: &Launcher,
        job: &Job,
        local: Option<&Extent>,
        default_repeat: u32,
    ) -> Result<Outcome> {
        let kernel = job.kernel.summary();
        let global = self.flattened(&job.global, kernel);
        let dimensions = global.0.len();
        ensure!(
            local.is_none_or(|local| local.0.len() <= dimensions),
            "--local has more axes than {global}"
        );
        let size = WorkSize {
            dimensions: dimensions as u32,
            offset: [0; 3],
            global: global.padded(),
            local: local.map(Extent::padded),
        };
        let repeat = if self.trial { 1 } else { self.repeat.unwrap_or(default_repeat) };
        let mut time = Duration::MAX;
        for _ in 1..repeat {
            time = time.min(launcher.launch(&job.kernel, size, &job.values)?.time);
        }
        let launched = launcher.launch(&job.kernel, size, &job.values)?;
        let download = |(index, path): &(usize, PathBuf)| {
            Ok((path.clone(), launcher.download(&launched, &job.values, *index)?))
        };
        let outputs = job.outputs.iter().map(download).collect::<Result<_>>()?;
        Ok(Outcome { kernel: kernel.name.clone(), global, time: time.min(launched.time), outputs })
    }

    /// A kernel that knows of one axis would cover only an array's first row, so it gets the rows end to end.
    fn flattened(&self, global: &Extent, kernel: &KernelSummary) -> Extent {
        let has_chosen_axes = self.global.is_some()
            || self.local.iter().flat_map(|local| &local.0).any(|local| local.0.len() > 1)
            || kernel.required_size.is_some_and(|[_, y, z]| (y, z) != (1, 1));
        if has_chosen_axes || kernel.sees_later_axes {
            global.clone()
        } else {
            Extent(vec![global.count()])
        }
    }
}
