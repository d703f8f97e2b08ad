//! The kinds of warning, and the `-W` options that choose among them.

use serde::Serialize;
use strum::{Display, EnumString, VariantArray};

use crate::diagnostic::Severity;

/// Named as after `-W`, and as clang names those that it has too.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    VariantArray,
    Serialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(into = "String")]
pub enum Warning {
    #[strum(serialize = "#warnings")]
    Directive,
    MacroRedefined,
    IgnoredPragmas,
    IncompatiblePointerTypes,
    IncompatiblePointerTypesDiscardsQualifiers,
    CompareDistinctPointerTypes,
    PointerIntegerCompare,
    ExcessInitializers,
    UndefinedSymbol,
    // A program that works can have any of the rest, and some clients show every build log to their
    // users. So these wait to be asked for.
    ArrayBounds,
    DivisionByZero,
    ShiftCountOverflow,
    ShiftCountNegative,
    Parentheses,
    EmptyBody,
    Format,
    UnusedVariable,
    UnusedButSetVariable,
    UnusedValue,
    Uninitialized,
    SometimesUninitialized,
    ReturnType,
    DivergentBarrier,
    DoublePromotion,
}

impl Warning {
    fn bit(self) -> u32 {
        1 << self as u32
    }

    pub(crate) fn is_on_by_default(self) -> bool {
        self < Self::ArrayBounds
    }
}

impl From<Warning> for String {
    fn from(warning: Warning) -> Self {
        warning.to_string()
    }
}

/// The warnings that an option's name stands for. Other compilers' names stand for none.
fn group(name: &str) -> u32 {
    use Warning::*;
    let members: &[Warning] = match name {
        "everything" => Warning::VARIANTS,
        "unused" => &[UnusedVariable, UnusedButSetVariable, UnusedValue],
        "uninitialized" => &[Uninitialized, SometimesUninitialized],
        "maybe-uninitialized" => &[SometimesUninitialized],
        "incompatible-pointer-types" => {
            &[IncompatiblePointerTypes, IncompatiblePointerTypesDiscardsQualifiers]
        }
        _ => return name.parse().map_or(0, Warning::bit),
    };
    members.iter().map(|member| member.bit()).sum()
}

/// A yes or no for each warning. One that names the warning beats one for all, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Choice {
    for_all: Option<bool>,
    named: u32,
    answers: u32,
}

impl Choice {
    fn set(&mut self, group: u32, answer: bool) {
        self.named |= group;
        self.answers = if answer { self.answers | group } else { self.answers & !group };
    }

    fn get(self, warning: Warning) -> Option<bool> {
        let is_named = self.named & warning.bit() != 0;
        is_named.then_some(self.answers & warning.bit() != 0).or(self.for_all)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Warnings {
    are_hidden: bool,
    shown: Choice,
    errors: Choice,
}

impl Warnings {
    /// As under `-w`.
    pub fn hidden() -> Self {
        Self { are_hidden: true, ..Self::default() }
    }

    /// Returns false if `option` is not about warnings.
    pub fn apply(&mut self, option: &str) -> bool {
        let Some(name) = option.strip_prefix("-W") else {
            self.are_hidden |= option == "-w";
            return option == "-w";
        };
        let (name, answer) = name.strip_prefix("no-").map_or((name, true), |name| (name, false));
        match (name, name.strip_prefix("error=")) {
            ("all" | "extra", _) => self.shown.for_all = Some(answer),
            ("error", _) => self.errors.for_all = Some(answer),
            (_, Some(name)) => {
                self.errors.set(group(name), answer);
                self.shown.set(if answer { group(name) } else { 0 }, true);
            }
            _ => self.shown.set(group(name), answer),
        }
        true
    }

    /// As if `-Wall` had been the first option.
    pub fn with_all(mut self) -> Self {
        self.shown.for_all.get_or_insert(true);
        self
    }

    /// Nothing if the warning is off.
    pub fn severity(self, warning: Warning) -> Option<Severity> {
        let is_shown = self.shown.get(warning).unwrap_or(warning.is_on_by_default());
        let is_error = self.errors.get(warning) == Some(true);
        (is_shown && !self.are_hidden).then_some(if is_error {
            Severity::Error
        } else {
            Severity::Warning
        })
    }
}
