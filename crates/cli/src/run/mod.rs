//! `oxcl run`

mod argument;
mod array;
mod compare;
mod format;
pub mod fuzz;
mod job;
mod launcher;
mod probe;
mod replay;
mod sweep;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use oxcl_compiler::{KernelSummary, Options, Parameter};
use oxcl_ops::Element;
use oxcl_runtime::WorkSize;
use oxcl_target::Target;

use self::argument::{Argument, about};
use self::job::Job;
use self::launcher::Launcher;
use self::probe::Probe;
use self::replay::Replay;
use self::sweep::{Outcome, Table};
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

/// Run one kernel on numbers, .npy arrays and pictures, or replay a captured launch
#[derive(clap::Args)]
pub struct Run {
    /// OpenCL C, SPIR-V, or the folder of a capture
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
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_local)]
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

/// Makes the job for some options.
type Builder<'a> = &'a mut dyn FnMut(&Options) -> Result<Job>;

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        // Without it a crash is only less well explained.
        _ = oxcl_cpu::crash::install(&std::env::current_exe()?);
        let launcher = &Launcher::open(if self.trial { 0 } else { self.device })?;
        let target = &Target::named(&launcher.device.target().name)?;
        if self.file.is_dir() {
            return self.replay(launcher, target);
        }
        let mut needs_trial = true;
        let build = &mut |options: &Options| self.job(launcher, options, target, &mut needs_trial);
        let mut outcome = if self.sweep.is_empty() && self.local.len() < 2 {
            let local = self.local.first().and_then(|Local(local)| local.as_ref());
            self.launch(launcher, &build(&self.options.0)?, local, 1)?
        } else {
            self.compare(launcher, build, Local(None), Table::default(), 5)?
        };
        if self.trial {
            return Ok(ExitCode::SUCCESS);
        }

        let mut outputs = Vec::new();
        for ((name, array), path) in outcome.results.iter_mut().zip(&outcome.files) {
            if array.dtype == array::dtype(Element::Bool) && array.bytes.iter().any(|&it| it > 1) {
                output::log(&format!("note: {name} holds more than 0 and 1, so it is now uint8"));
                array.dtype = array::dtype(Element::UChar);
            }
            outputs.push((path.as_path(), format::encode(path, array)?));
        }
        files::write_all(&outputs)?;
        outcome.print(launcher);
        Ok(ExitCode::SUCCESS)
    }

    fn replay(&self, launcher: &Launcher, target: &Target) -> Result<ExitCode> {
        ensure!(
            self.arguments.is_empty() && self.kernel.is_none() && self.global.is_none(),
            "a capture has its own kernel, arguments and global size"
        );
        let replay = Replay::open(&self.file)?;
        let mut first = Some(replay.job(launcher, &self.options.0, target)?);
        let table = match first.as_ref().map(|job| replay.results(job)).transpose()?.flatten() {
            Some(results) => {
                Table::expecting(format!("captured on {}", replay.manifest.target), results)
            }
            None => {
                output::log("note: the captured launch never ended, so it has no results");
                Table::default()
            }
        };
        let build = &mut |options: &Options| match first.take().filter(|_| self.sweep.is_empty()) {
            Some(job) => Ok(job),
            None => replay.job(launcher, options, target),
        };
        let local = Local(Some(Extent(replay.manifest.local.clone())));
        let repeat = if self.sweep.is_empty() && self.local.len() < 2 { 1 } else { 5 };
        self.compare(launcher, build, local, table, repeat)?.print(launcher);
        Ok(ExitCode::SUCCESS)
    }

    /// Runs every variant, and gives the first if all agree.
    fn compare(
        &self,
        launcher: &Launcher,
        build: Builder,
        default_local: Local,
        mut table: Table,
        default_repeat: u32,
    ) -> Result<Outcome> {
        let locals = if self.local.is_empty() { &[default_local][..] } else { &self.local };
        for definitions in sweep::definitions(&self.sweep) {
            let text = [&*self.options.0.text, &Options::from_words(&definitions)?.text].join(" ");
            let job = match build(&Options::parse(&text)?) {
                Err(error) if error.is::<trial::TooShort>() => return Err(error),
                job => job,
            };
            for Local(local) in locals {
                let job = job.as_ref().map_err(|error| anyhow!("{error:#}"));
                let outcome =
                    job.and_then(|job| self.launch(launcher, job, local.as_ref(), default_repeat));
                let local = local.as_ref().map_or("auto".into(), Extent::to_string);
                let variant = [&definitions[..], &[format!("local {local}")]].concat();
                table.add(variant.join(" "), outcome, self.tolerance);
            }
        }
        table.finish()
    }

    fn job(
        &self,
        launcher: &Launcher,
        options: &Options,
        target: &Target,
        needs_trial: &mut bool,
    ) -> Result<Job> {
        let program = build::program(std::slice::from_ref(&self.file), options, target)?;
        let kernel = self.choose(program.kernels())?;
        let given = argument::parse_all(&self.arguments, kernel)?;
        let global = match &self.global {
            Some(global) => global.clone(),
            None => given
                .iter()
                .find_map(Argument::range)
                .context("no argument gives the range: use --global")?,
        };
        let is_short = |(argument, _): &(&Argument, _)| argument.is_shorter_than(&global);
        let short: Vec<_> =
            given.iter().zip(&kernel.parameters).filter(is_short).map(|it| it.1).collect();
        // One trial launches every variant.
        if !short.is_empty() && std::mem::take(needs_trial) {
            trial::stays_inside(&short)?;
        }
        let (mut arguments, mut blocks) = (Vec::new(), Vec::new());
        for (argument, parameter) in given.into_iter().zip(&kernel.parameters) {
            arguments.push(match argument {
                Argument::Plain(argument) => argument,
                Argument::Memory(memory) => {
                    let block = self
                        .check_record_size(memory.dtype(), parameter, options, target)
                        .and_then(|()| memory.into_block(&global, parameter))
                        .with_context(|| about(parameter))?;
                    let argument = block.as_argument(blocks.len());
                    blocks.push(block);
                    argument
                }
            });
        }
        let global = self.flattened(&global, kernel);
        Ok(Job {
            kernel: launcher.kernel(&program, &kernel.name)?,
            offset: [0; 3],
            global,
            arguments,
            blocks,
        })
    }

    /// NumPy packs records unless it is told to pad them as C does.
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
        let (file, text) = (self.file.to_string_lossy(), files::read(&self.file)?);
        let size = array::byte_count(dtype, &[])? as u64;
        match (Probe { name: &file, text: &text, options, target }).size_of(name) {
            Some(wanted) if wanted != size => {
                bail!(
                    "a record has {size} bytes, but {name} has {wanted}: make the dtype with align=True"
                )
            }
            _ => Ok(()),
        }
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
        let (global, dimensions) = (job.global.clone(), job.global.0.len());
        ensure!(
            local.is_none_or(|local| local.0.len() <= dimensions),
            "--local has more axes than {global}"
        );
        let size = WorkSize {
            dimensions: dimensions as u32,
            offset: job.offset,
            global: global.padded(),
            local: local.map(Extent::padded),
        };
        let repeat = if self.trial { 1 } else { self.repeat.unwrap_or(default_repeat) };
        let mut best = Duration::MAX;
        for _ in 1..repeat {
            best = best.min(launcher.launch(job, size)?.0);
        }
        let (time, memory) = launcher.launch(job, size)?;
        let wanted = job.blocks.iter().enumerate().filter(|(_, block)| block.is_result);
        let results =
            wanted.clone().map(|(index, block)| Ok((block.name.clone(), memory.download(index)?)));
        Ok(Outcome {
            kernel: job.kernel.summary().name.clone(),
            global,
            time: best.min(time),
            results: results.collect::<Result<_>>()?,
            files: wanted.filter_map(|(_, block)| block.file.clone()).collect(),
        })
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
