//! One argument of the command line, checked against its parameter.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use oxcl::Filter;
use oxcl_compiler::{AddressSpace, ImageKind, Parameter, ParameterKind};
use oxcl_ops::{Element, Type};

use super::array::{Array, Format};
use crate::extent::Extent;

pub enum Argument {
    /// The text of each lane.
    Numbers(Element, Vec<String>),
    /// The bytes of a value.
    Value(Array),
    /// So many scalars.
    Local(Element, usize),
    Sampler(Filter),
    Memory(Memory),
}

pub struct Memory {
    pub is_image: bool,
    /// The scalars that one element takes up.
    pub lanes: usize,
    pub contents: Contents,
    pub output: Option<PathBuf>,
}

pub enum Contents {
    Given(Array),
    /// Without a shape, one element for each work-item.
    Zeros(Element, Option<Vec<usize>>),
}

/// A scalar, and how many of it a value takes up.
type Lanes = (Element, usize);

impl Argument {
    pub fn parse(text: &str, parameter: &Parameter) -> Result<Self> {
        let declared = type_named(parameter.type_name.trim_end_matches('*'));
        match parameter.kind {
            ParameterKind::Value(_) if Format::of(Path::new(text)).is_ok() => {
                Ok(Self::Value(Array::read(Path::new(text), 1)?))
            }
            ParameterKind::Value(_) => {
                let (named, numbers) = split_type(text);
                let mut lanes: Vec<_> = numbers.split(',').map(String::from).collect();
                if let Ok(Type::Number(_, wanted)) = parameter.type_name.parse() {
                    ensure!(
                        lanes.len() == usize::from(wanted),
                        "it takes {wanted} of the numbers in '{numbers}', not {}",
                        lanes.len()
                    );
                }
                if lanes.len() == 3 {
                    lanes.push("0".into());
                }
                Ok(Self::Numbers(resolve(named, declared)?.0, lanes))
            }
            ParameterKind::Pointer(AddressSpace::Local) => {
                let form = || format!("it takes local:COUNT, not '{text}'");
                let (named, count) = split_type(text.strip_prefix("local:").with_context(form)?);
                let (element, lanes) = resolve(named, declared)?;
                Ok(Self::Local(
                    element,
                    lanes.saturating_mul(count.parse().ok().with_context(form)?),
                ))
            }
            ParameterKind::Pointer(_) => Memory::parse(text, declared, false).map(Self::Memory),
            ParameterKind::Image(ImageKind::D2, _) => {
                Memory::parse(text, Some((Element::UChar, 4)), true).map(Self::Memory)
            }
            ParameterKind::Sampler => match text {
                "nearest" => Ok(Self::Sampler(Filter::Nearest)),
                "linear" => Ok(Self::Sampler(Filter::Linear)),
                _ => bail!("it takes nearest or linear, not '{text}'"),
            },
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
    fn parse(text: &str, declared: Option<Lanes>, is_image: bool) -> Result<Self> {
        let Some(mut path) = text.strip_prefix("out:") else {
            let updated = text.strip_prefix("inout:");
            let (path, lanes) =
                (Path::new(updated.unwrap_or(text)), declared.map_or(1, |(_, lanes)| lanes));
            let array = Array::read(path, lanes)?;
            let Array { scalar, shape, .. } = &array;
            ensure!(
                declared.is_none_or(|(element, _)| element == *scalar),
                "{} holds {scalar}",
                path.display()
            );
            ensure!(
                lanes == 1 || shape.last() == Some(&lanes),
                "the last axis of {} must have {lanes} lanes, but its shape is {shape:?}",
                path.display()
            );
            return Ok(Self {
                is_image,
                lanes,
                contents: Contents::Given(array),
                output: updated.map(PathBuf::from),
            });
        };
        let shape =
            take_last(&mut path, |field| field.split(',').map(|size| size.parse().ok()).collect());
        let (element, lanes) = resolve(take_last(&mut path, type_named), declared)?;
        Format::of(Path::new(path))?;
        Ok(Self {
            is_image,
            lanes,
            contents: Contents::Zeros(element, shape),
            output: Some(path.into()),
        })
    }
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

fn type_named(name: &str) -> Option<Lanes> {
    let Ok(Type::Number(element, lanes)) = name.parse() else { return None };
    Some((element, usize::from(lanes).next_power_of_two()))
}

fn resolve(named: Option<Lanes>, declared: Option<Lanes>) -> Result<Lanes> {
    named.or(declared).context("a typedef or struct hides its type: name one, as in float:1.5, local:float:256 or out:a.npy:float")
}
