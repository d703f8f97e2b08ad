//! A job from the folder of a captured launch.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oxcl_compiler::{Flags, Input, KernelSummary, Options, Program};
use oxcl_ops::Element;
use oxcl_runtime::capture::manifest::{self, Argument, Manifest, Unit};
use oxcl_runtime::cl::{CL_FLOAT, CL_HALF_FLOAT};
use oxcl_target::Target;

use super::argument::type_named;
use super::array::{self, Array};
use super::job::{Block, Form, Job};
use super::launcher::Launcher;
use super::probe::Probe;
use crate::build::logged;
use crate::extent::Extent;
use crate::{capture, files, output};

pub struct Replay {
    folder: PathBuf,
    pub manifest: Manifest,
}

/// A unit, ready to compile.
struct Source<'a> {
    unit: &'a Unit,
    name: String,
    bytes: Vec<u8>,
    options: Options,
}

impl Replay {
    pub fn open(folder: &Path) -> Result<Self> {
        let manifest = capture::read(folder)?;
        let Manifest { offset, global, local, .. } = &manifest;
        ensure!(
            (1..=3).contains(&global.len()) && [offset.len(), local.len()] == [global.len(); 2],
            "the offset, global size and local size must all have one, two or three dimensions"
        );
        Ok(Self { folder: folder.into(), manifest })
    }

    /// `options` follow those of the capture.
    pub fn job(&self, launcher: &Launcher, options: &Options, target: &Target) -> Result<Job> {
        let sources = self.manifest.units.iter().map(|unit| self.source(unit, options));
        let sources: Vec<_> = sources.collect::<Result<_>>()?;
        let program = self.link(&sources, target)?;
        if program.globals().is_some() {
            output::log(
                "note: the program's variables start afresh, since a capture does not hold them",
            );
        }
        let kernel = launcher.kernel(&program, &self.manifest.kernel)?;
        let block = |(index, memory)| self.block(index, memory, kernel.summary(), &sources, target);
        let blocks = self.manifest.memories.iter().enumerate().map(block).collect::<Result<_>>()?;
        let Manifest { offset, global, arguments, .. } = self.manifest.clone();
        let offset = std::array::from_fn(|axis| offset.get(axis).copied().unwrap_or(0));
        Ok(Job { kernel, offset, global: Extent(global), arguments, blocks })
    }

    /// What the captured launch left in each block of a job, unless it never ended.
    pub fn results(&self, job: &Job) -> Result<Option<Vec<(String, Array)>>> {
        let result = |(memory, block): (&manifest::Memory, &Block)| {
            let mut array = block.array.clone();
            if let Some(file) = &memory.after {
                array.bytes = files::read(&self.folder.join(file))?;
                ensure!(array.bytes.len() == block.array.bytes.len(), "{file} has the wrong size");
            }
            Ok((block.name.clone(), array))
        };
        let results = self.manifest.memories.iter().zip(&job.blocks).map(result);
        self.manifest.finished.then(|| results.collect()).transpose()
    }

    fn source<'a>(&self, unit: &'a Unit, more: &Options) -> Result<Source<'a>> {
        let path = self.folder.join(&unit.file);
        let is_binary = unit.form == manifest::Form::Binary;
        ensure!(
            !is_binary || more.text.is_empty(),
            "{} is a binary, which takes no options",
            unit.file
        );
        let mut options = Options::parse(&format!("{} {}", unit.options, more.text))?;
        if unit.form == manifest::Form::Preprocessed {
            ensure!(
                more.front.macros.is_empty(),
                "{} is preprocessed, so macros do nothing",
                unit.file
            );
            options.front.macros.clear();
        }
        Ok(Source {
            unit,
            name: path.to_string_lossy().into(),
            bytes: files::read(&path)?,
            options,
        })
    }

    fn link(&self, sources: &[Source], target: &Target) -> Result<Program> {
        let is_linked = self.manifest.link_options.is_some() || sources.len() != 1;
        let step = if is_linked { oxcl_compiler::compile } else { oxcl_compiler::build };
        let translate = |Source { unit, name, bytes, options }: &Source| {
            let input = match unit.form {
                manifest::Form::Binary => {
                    return Program::from_binary(bytes, target)
                        .with_context(|| format!("cannot load {name}"));
                }
                manifest::Form::Spirv => Input::Spirv { bytes, constants: &unit.constants },
                _ => Input::Source { name, text: bytes, headers: &[] },
            };
            logged(step(input, options, target))
        };
        let mut parts: Vec<_> = sources.iter().map(translate).collect::<Result<_>>()?;
        if !is_linked {
            return Ok(parts.remove(0));
        }
        let options = Options::parse_for_link(self.manifest.link_options.as_deref().unwrap_or(""))?;
        let options = Options { flags: options.flags - Flags::CREATE_LIBRARY, ..options };
        logged(oxcl_compiler::link(&parts.iter().collect::<Vec<_>>(), &options, target))
    }

    /// Its items have the type of the first parameter that points to it, so that floats are compared as floats.
    fn block(
        &self,
        index: usize,
        memory: &manifest::Memory,
        kernel: &KernelSummary,
        sources: &[Source],
        target: &Target,
    ) -> Result<Block> {
        let points_to_it = |argument: &Argument| matches!(*argument, Argument::Buffer { memory, .. } | Argument::Pointer { memory, .. } | Argument::Image { memory } if memory == index);
        let parameter = self
            .manifest
            .arguments
            .iter()
            .position(points_to_it)
            .and_then(|at| kernel.parameters.get(at));
        let behind_typedef = |name: &str| {
            sources.iter().find_map(|Source { name: file, bytes, options, .. }| {
                Probe { name: file, text: bytes, options, target }.number(name)
            })
        };
        let scalar = match (memory.image, parameter.and_then(|it| it.type_name.strip_suffix('*'))) {
            (Some(image), _) if image.channel_type == CL_FLOAT => Some(Element::Float),
            (Some(image), _) if image.channel_type == CL_HALF_FLOAT => Some(Element::Half),
            (None, Some(name)) if memory.after.is_some() => {
                type_named(name).or_else(|| behind_typedef(name)).map(|(scalar, _)| scalar)
            }
            _ => None,
        };
        let bytes = files::read(&self.folder.join(&memory.before))?;
        let scalar = scalar
            .filter(|&it| bytes.len().is_multiple_of(array::size(it)))
            .unwrap_or(Element::UChar);
        let shape = vec![bytes.len() / array::size(scalar)];
        let name = parameter.map(|it| &it.name).filter(|name| !name.is_empty());
        Ok(Block {
            name: name.map_or_else(|| format!("memory {index}"), |name| format!("`{name}`")),
            array: Array { dtype: array::dtype(scalar), shape, bytes },
            form: memory
                .image
                .map(Form::Image)
                .or(memory.address.map(Form::Addressed))
                .unwrap_or(Form::Buffer),
            is_result: true,
            file: None,
        })
    }
}
