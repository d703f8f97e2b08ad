//! The arguments of the command line, checked against their parameters.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, TypeChar};
use oxcl_compiler::{AddressSpace, ImageKind, KernelSummary, Parameter, ParameterKind};
use oxcl_ops::{Element, Type};
use oxcl_runtime::capture::manifest::{
    self, Argument::Local, Argument::Sampler, Argument::Value, Image,
};
use oxcl_runtime::cl::*;

use super::array::{self, Array, Lanes};
use super::format::{self, Format};
use super::job::{Block, Form};
use crate::extent::Extent;

pub enum Argument {
    Plain(manifest::Argument),
    Memory(Memory),
}

pub struct Memory {
    pub is_image: bool,
    /// The length of the last axis, if that holds the lanes of one element, and otherwise 1.
    pub lanes: usize,
    pub contents: Contents,
    pub output: Option<PathBuf>,
}

pub enum Contents {
    Given(Array),
    /// Without a shape, one element for each work-item.
    Zeros(DType, Option<Vec<usize>>),
}

pub fn about(parameter: &Parameter) -> String {
    format!("parameter '{} {}'", parameter.type_name, parameter.name)
}

pub fn parse_all(texts: &[String], kernel: &KernelSummary) -> Result<Vec<Argument>> {
    let (wanted, given) = (kernel.parameters.len(), texts.len());
    if let Some(parameter) = kernel.parameters.get(given) {
        bail!("{}: its argument is missing", about(parameter));
    }
    ensure!(given == wanted, "'{}' takes {wanted} arguments, not {given}", kernel.name);
    // Inputs come first, since an output takes after them.
    let mut order: Vec<_> = (0..given).collect();
    order.sort_by_key(|&index| texts[index].starts_with("out:"));
    let mut parsed: Vec<(usize, Argument)> = Vec::new();
    for index in order {
        let parameter = &kernel.parameters[index];
        let alike = parsed.iter().filter_map(|(other, argument)| match argument {
            Argument::Memory(Memory { contents: Contents::Given(array), .. })
                if kernel.parameters[*other].type_name == parameter.type_name =>
            {
                Some(&array.dtype)
            }
            _ => None,
        });
        let widest = alike.max_by_key(|dtype| dtype.num_bytes());
        let argument = Argument::parse(&texts[index], parameter, widest);
        parsed.push((index, argument.with_context(|| about(parameter))?));
    }
    parsed.sort_by_key(|&(index, _)| index);
    Ok(parsed.into_iter().map(|(_, argument)| argument).collect())
}

impl Argument {
    /// `alike` is what the inputs hold that have the same type as the parameter.
    pub fn parse(text: &str, parameter: &Parameter, alike: Option<&DType>) -> Result<Self> {
        let declared = type_named(parameter.type_name.trim_end_matches('*'));
        match parameter.kind {
            ParameterKind::Value(_) if Format::of(Path::new(text)).is_ok() => {
                let array = format::read(Path::new(text), 1)?;
                trailing_lanes(&array.dtype, declared)?;
                Ok(Self::Plain(Value { bytes: array.bytes }))
            }
            ParameterKind::Value(_) => {
                let (named, numbers) = split_type(text);
                let mut lanes: Vec<_> = numbers.split(',').collect();
                if let Ok(Type::Number(_, wanted)) = parameter.type_name.parse() {
                    ensure!(
                        lanes.len() == usize::from(wanted),
                        "it takes {wanted} of the numbers in '{numbers}', not {}",
                        lanes.len()
                    );
                }
                if lanes.len() == 3 {
                    lanes.push("0");
                }
                let scalar = resolve(named, declared)?.0;
                let lanes = lanes.into_iter().map(|text| number(text, scalar));
                Ok(Self::Plain(Value { bytes: lanes.collect::<Result<Vec<_>>>()?.concat() }))
            }
            ParameterKind::Pointer(AddressSpace::Local) => {
                let form = || format!("it takes local:COUNT, not '{text}'");
                let (named, count) = split_type(text.strip_prefix("local:").with_context(form)?);
                let (scalar, lanes) = resolve(named, declared)?;
                let count = count.parse().ok().with_context(form)?;
                Ok(Self::Plain(Local { size: (array::size(scalar) * lanes).saturating_mul(count) }))
            }
            ParameterKind::Pointer(_) | ParameterKind::Image(ImageKind::D2, _) => {
                let is_image = matches!(parameter.kind, ParameterKind::Image(..));
                match text.strip_prefix("out:") {
                    Some(text) => Memory::output(text, declared, alike, is_image),
                    None => Memory::input(text, declared, is_image),
                }
                .map(Self::Memory)
            }
            ParameterKind::Sampler => Ok(Self::Plain(Sampler {
                normalized_coordinates: false,
                addressing: CL_ADDRESS_CLAMP_TO_EDGE,
                filter: match text {
                    "nearest" => CL_FILTER_NEAREST,
                    "linear" => CL_FILTER_LINEAR,
                    _ => bail!("it takes nearest or linear, not '{text}'"),
                },
            })),
            _ => bail!("only a host program can make an argument of this type"),
        }
    }

    /// Whether it is a buffer with fewer elements than `range` has work-items.
    pub fn is_shorter_than(&self, range: &Extent) -> bool {
        matches!(self, Self::Memory(Memory { is_image: false, .. }))
            && self.range().is_some_and(|own| own.count() < range.count())
    }

    /// One work-item for each element, fastest axis first. Axes beyond three join the slowest.
    pub fn range(&self) -> Option<Extent> {
        let Self::Memory(Memory { contents, lanes, .. }) = self else { return None };
        let shape = match contents {
            Contents::Given(array) => &array.shape[..array.shape.len() - usize::from(*lanes > 1)],
            Contents::Zeros(_, shape) => shape.as_ref()?,
        };
        let (slow, fast) = shape.split_at(shape.len().saturating_sub(2).max(1).min(shape.len()));
        Some(Extent(
            fast.iter()
                .rev()
                .copied()
                .chain([slow.iter().fold(1, |all, size| size.saturating_mul(all))])
                .collect(),
        ))
    }
}

impl Memory {
    fn input(text: &str, declared: Option<Lanes>, is_image: bool) -> Result<Self> {
        let updated = text.strip_prefix("inout:");
        let path = Path::new(updated.unwrap_or(text));
        ensure!(
            updated.is_none() || Format::of(path)? != Format::Jpeg,
            "saving a JPEG again loses detail: read {}, and write another file with out:",
            path.display()
        );
        let array = format::read(path, if is_image { 4 } else { declared.map_or(1, |it| it.1) })?;
        let lanes = match is_image {
            true => array.shape.get(2).copied().unwrap_or(1),
            false => trailing_lanes(&array.dtype, declared)
                .with_context(|| format!("cannot pass {}", path.display()))?,
        };
        ensure!(
            lanes == 1 || array.shape.last() == Some(&lanes),
            "the last axis of {} must have {lanes} lanes, but its shape is {:?}",
            path.display(),
            array.shape
        );
        let output = updated.map(PathBuf::from);
        Ok(Self { is_image, lanes, contents: Contents::Given(array), output })
    }

    fn output(
        mut path: &str,
        declared: Option<Lanes>,
        alike: Option<&DType>,
        is_image: bool,
    ) -> Result<Self> {
        let shape =
            take_last(&mut path, |field| field.split(',').map(|size| size.parse().ok()).collect());
        let named = take_last(&mut path, |name| match name {
            "complex64" => Some((array::plain(TypeChar::Complex, 8), 1)),
            "complex128" => Some((array::plain(TypeChar::Complex, 16), 1)),
            _ => type_named(name).map(|(scalar, lanes)| (array::dtype(scalar), lanes)),
        });
        // A kernel that reads booleans as bytes may well write other bytes.
        let alike = alike.filter(|&dtype| *dtype != array::dtype(Element::Bool)).cloned();
        let (dtype, lanes) = match (named, alike) {
            (Some((dtype, lanes)), _) => {
                let declared = trailing_lanes(&dtype, declared)?;
                (dtype, if lanes == 1 { declared } else { lanes })
            }
            (None, alike) if is_image => (alike.unwrap_or(array::dtype(Element::UChar)), 4),
            (None, Some(dtype)) if declared.is_some() || array::lanes(&dtype).is_none() => {
                let lanes = trailing_lanes(&dtype, declared)?;
                (dtype, lanes)
            }
            (None, _) => resolve(None, declared).map(|it| (array::dtype(it.0), it.1))?,
        };
        Format::of(Path::new(path))?;
        let contents = Contents::Zeros(dtype, shape);
        Ok(Self { is_image, lanes, contents, output: Some(path.into()) })
    }

    /// The type of its items.
    pub fn dtype(&self) -> &DType {
        let (Contents::Given(Array { dtype, .. }) | Contents::Zeros(dtype, _)) = &self.contents;
        dtype
    }

    pub fn into_block(self, range: &Extent, parameter: &Parameter) -> Result<Block> {
        let array = match self.contents {
            Contents::Given(array) => array,
            Contents::Zeros(dtype, shape) => {
                let mut shape = shape.unwrap_or_else(|| range.0.iter().rev().copied().collect());
                shape.extend((self.lanes > 1).then_some(self.lanes));
                Array::zeros(dtype, shape)?
            }
        };
        self.output.iter().try_for_each(|path| format::check(path, &array.dtype, &array.shape))?;
        Ok(Block {
            name: self
                .output
                .as_ref()
                .map_or_else(|| about(parameter), |it| it.display().to_string()),
            form: if self.is_image { Form::Image(image_of(&array)?) } else { Form::Buffer },
            array,
            is_result: self.output.is_some(),
            file: self.output,
        })
    }
}

fn image_of(array: &Array) -> Result<Image> {
    let (height, width, channel_order) = match array.shape[..] {
        [height, width] => (height, width, CL_R),
        [height, width, 4] => (height, width, CL_RGBA),
        _ => bail!("an image is rows of 1 or 4 channels, not the shape {:?}", array.shape),
    };
    let channel_type = match array::lanes(&array.dtype) {
        Some((Element::UChar, 1)) => CL_UNORM_INT8,
        Some((Element::UShort, 1)) => CL_UNORM_INT16,
        Some((Element::Char, 1)) => CL_SNORM_INT8,
        Some((Element::Short, 1)) => CL_SNORM_INT16,
        Some((Element::UInt, 1)) => CL_UNSIGNED_INT32,
        Some((Element::Int, 1)) => CL_SIGNED_INT32,
        Some((Element::Half, 1)) => CL_HALF_FLOAT,
        Some((Element::Float, 1)) => CL_FLOAT,
        _ => bail!("an image cannot hold {}", array::name(&array.dtype)),
    };
    Ok(Image { kind: CL_MEM_OBJECT_IMAGE2D, channel_order, channel_type, size: [width, height, 1] })
}

/// How many items of an array make up one value of the declared type.
fn trailing_lanes(dtype: &DType, declared: Option<Lanes>) -> Result<usize> {
    let Some((wanted, lanes)) = declared else { return Ok(1) };
    match array::lanes(dtype) {
        Some((Element::Bool, _)) if wanted.bits() == 8 => Ok(lanes),
        Some((scalar, own)) if scalar == wanted && own <= lanes => Ok(lanes / own),
        _ => bail!("it holds {}, not {wanted}", array::name(dtype)),
    }
}

fn number(text: &str, scalar: Element) -> Result<Vec<u8>> {
    fn bytes<T: FromStr<Err: Display> + bytemuck::Pod + Display>(text: &str) -> Result<Vec<u8>> {
        let value: T = text.parse().map_err(|cause| anyhow!("{cause}"))?;
        let overflows = value.to_string().ends_with("inf") && text.contains(char::is_numeric);
        ensure!(!overflows, "it is too large");
        Ok(bytemuck::bytes_of(&value).to_vec())
    }
    match scalar {
        Element::Bool => bail!("a kernel cannot take bool"),
        Element::Char => bytes::<i8>(text),
        Element::UChar => bytes::<u8>(text),
        Element::Short => bytes::<i16>(text),
        Element::UShort => bytes::<u16>(text),
        Element::Int => bytes::<i32>(text),
        Element::UInt => bytes::<u32>(text),
        Element::Long => bytes::<i64>(text),
        Element::ULong => bytes::<u64>(text),
        Element::Half => bytes::<half::f16>(text),
        Element::Float => bytes::<f32>(text),
        Element::Double => bytes::<f64>(text),
    }
    .with_context(|| format!("'{text}' is no {scalar}"))
}

/// Removes the field after the last colon, if it parses.
fn take_last<T>(text: &mut &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let (rest, field) = text.rsplit_once(':')?;
    parse(field).inspect(|_| *text = rest)
}

fn split_type(text: &str) -> (Option<Lanes>, &str) {
    let typed = text.split_once(':').and_then(|(name, rest)| Some((Some(type_named(name)?), rest)));
    typed.unwrap_or((None, text))
}

pub fn type_named(name: &str) -> Option<Lanes> {
    let Ok(Type::Number(element, lanes)) = name.parse() else { return None };
    Some((element, usize::from(lanes).next_power_of_two()))
}

fn resolve(named: Option<Lanes>, declared: Option<Lanes>) -> Result<Lanes> {
    if let (Some((given, _)), Some((wanted, _))) = (named, declared) {
        ensure!(given == wanted, "it takes {wanted}, not {given}");
    }
    named.or(declared).context("a typedef or struct hides its type: name one, as in float:1.5, local:float:256 or out:a.npy:float")
}
