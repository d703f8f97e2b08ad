//! `oxcl build`

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use oxcl_compiler::{Emit, Input, Options, Outcome, Program};
use oxcl_target::{Family, Target};

use crate::compiler_options::CompilerOptions;
use crate::{explain, files, output};

/// Compile OpenCL C or SPIR-V for any target, without its hardware
#[derive(clap::Args)]
pub struct Build {
    /// Several files are linked into one program
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A target that `oxcl targets` lists
    #[arg(long, value_name = "NAME", default_value = "cpu", value_parser = Target::named)]
    target: Target,
    /// Write here instead of to the standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The stage to write [default: code]
    #[arg(long, value_name = "STAGE")]
    emit: Option<Stage>,
    /// Such as 1.2 [default: 1.4]
    #[arg(long, value_name = "VERSION")]
    spirv_version: Option<oxcl_spirv::Version>,
    /// Say, by source line, how each kernel was vectorized for a CPU
    #[arg(long)]
    explain: bool,
    /// The work-group size to explain for [default: any]
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "explain", value_parser = explain::local_size)]
    local: Option<[u32; 3]>,
    /// Report each kernel's registers, local memory, spills and occupancy on a GPU
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    options: CompilerOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Stage {
    /// The source after preprocessing
    Preprocessed,
    /// oxcl's own IR
    Ir,
    /// SPIR-V as text
    Spirv,
    /// LLVM's IR, after its passes
    LlvmIr,
    /// Assembly
    Asm,
    /// What the target loads: an ELF object, SPIR-V, PTX or an AMD code object
    Code,
    /// A program binary, for clCreateProgramWithBinary
    Binary,
}

impl Build {
    pub fn run(self) -> Result<ExitCode> {
        let only_reports =
            (self.explain || self.stats) && self.output.is_none() && self.emit.is_none();
        let stage = self.emit.unwrap_or(Stage::Code);
        let bytes = if stage == Stage::Preprocessed {
            self.preprocess()?
        } else {
            let program = program(&self.files, &self.options.0, &self.target)?;
            if self.explain {
                self.explain(&program)?;
            }
            if self.stats {
                stats(&program)?;
            }
            if only_reports {
                return Ok(ExitCode::SUCCESS);
            }
            self.emit(&program, stage)?
        };
        match &self.output {
            Some(path) => files::write_all(&[(path, bytes)])?,
            None => {
                let mut stdout = std::io::stdout();
                ensure!(
                    !(stdout.is_terminal() && bytes.contains(&0)),
                    "the output is binary: name a file with -o"
                );
                stdout.write_all(&bytes)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn preprocess(&self) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        for path in &self.files {
            let text = files::read(path)?;
            ensure!(
                !oxcl_spirv::is_spirv(&text),
                "{} is SPIR-V, which has no preprocessor",
                path.display()
            );
            all.extend(logged(oxcl_compiler::preprocess(
                &path.to_string_lossy(),
                &text,
                &self.options.0,
                &self.target,
            ))?);
        }
        Ok(all)
    }

    fn emit(&self, program: &Program, stage: Stage) -> Result<Vec<u8>> {
        let is_spirv = self.target.family() == Family::Spirv;
        ensure!(
            is_spirv || (stage != Stage::Spirv && self.spirv_version.is_none()),
            "SPIR-V needs --target spirv64 or --target spirv32"
        );
        Ok(match stage {
            Stage::Spirv | Stage::Asm if is_spirv => {
                disassemble(&program.spirv(self.spirv_version)?)?
            }
            Stage::Code if is_spirv => program.spirv(self.spirv_version)?,
            Stage::Ir => program.emit(Emit::Ir)?,
            Stage::LlvmIr => program.emit(Emit::LlvmIr)?,
            Stage::Asm => program.emit(Emit::Assembly)?,
            Stage::Binary => program.to_binary(),
            _ => program.emit(Emit::Code)?,
        })
    }

    fn explain(&self, program: &Program) -> Result<()> {
        ensure!(self.target.family() == Family::Cpu, "--explain is about CPUs; a GPU has --stats");
        for (index, kernel) in program.kernels().iter().enumerate() {
            let explanation = explain::kernel(program, index, self.local)?;
            output::heading(&format!("{}: {}", kernel.name, explanation.summary));
            println!("  {}", explanation.plan);
            for note in &explanation.notes {
                match note.line {
                    0 => println!("  {}", note.text),
                    line => println!("  {}:{line}:{}: {}", note.file, note.column, note.text),
                }
            }
        }
        Ok(())
    }
}

/// Builds the files into one executable.
pub fn program(paths: &[PathBuf], options: &Options, target: &Target) -> Result<Program> {
    let translate = |path: &Path, step: fn(Input, &_, &_) -> Outcome| {
        let (name, bytes) = (path.to_string_lossy(), files::read(path)?);
        let input = match oxcl_spirv::is_spirv(&bytes) {
            true => Input::Spirv { bytes: &bytes, constants: &[] },
            false => Input::Source { name: &name, text: &bytes, headers: &[] },
        };
        logged(step(input, options, target))
    };
    if let [path] = paths {
        return translate(path, oxcl_compiler::build);
    }
    let objects: Vec<_> =
        paths.iter().map(|path| translate(path, oxcl_compiler::compile)).collect::<Result<_>>()?;
    logged(oxcl_compiler::link(&objects.iter().collect::<Vec<_>>(), options, target))
}

/// Prints the log, which holds the cause of any failure.
pub fn logged<T>(outcome: Outcome<T>) -> Result<T> {
    output::log(&outcome.log);
    outcome.result.map_err(|_| anyhow!("the build failed"))
}

fn disassemble(module: &[u8]) -> Result<Vec<u8>> {
    use rspirv::binary::Disassemble;
    let module =
        rspirv::dr::load_bytes(module).map_err(|error| anyhow!("cannot disassemble: {error}"))?;
    Ok(format!("{}\n", module.disassemble()).into())
}

fn stats(program: &Program) -> Result<()> {
    for kernel in program.stats()? {
        output::heading(&kernel.kernel);
        output::columns(kernel.figures.iter().map(|(label, figure)| (label, figure.to_string())));
    }
    Ok(())
}
