//! What a debugger is told, carried so that no pass needs to know of it.
//!
//! - A [`Frame`] says which function, inlined where, a location belongs to. Each gets its own entry in
//!   [`Module::files`], so that [`Location::file`] tells both.
//! - A [`Mark`] is a call of a reserved symbol. To a pass it may read and write any memory that it can reach.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Function, Location, Module, Native, NativeCode, Node, Op, Type, Value};

/// One copy of a function's code.
#[derive(Clone, Debug)]
pub struct Frame {
    pub function: Arc<str>,
    /// In a file that is no frame.
    pub declared: Location,
    /// Where it was inlined, and a number that tells this copy from others at that place.
    pub call: Option<(Location, usize)>,
}

impl Module {
    /// Gives every function its frame. From here on the module is on its way to machine code, and is not stored.
    pub fn add_frames(&mut self) {
        self.frames = vec![None; self.files.len()];
        for id in self.functions.keys() {
            let function = &self.functions[id];
            let first =
                function.insts().map(|inst| function[inst].location).find(|at| at.is_known());
            let Some(declared) = Some(function.location).filter(|at| at.is_known()).or(first)
            else {
                continue;
            };
            let frame = Frame { function: function.name.as_str().into(), declared, call: None };
            let mut numbers = FxHashMap::default();
            let mut enter = |module: &mut Self, at: Location| {
                let add = || module.add_frame(at.file, frame.clone());
                let file = at.is_known().then(|| *numbers.entry(at.file).or_insert_with(add));
                file.flatten().map_or_else(Location::default, |file| Location { file, ..at })
            };
            self.functions[id].location = enter(self, declared);
            for value in self.functions[id].nodes.keys() {
                let at = self.functions[id][value].location;
                self.functions[id][value].location = enter(self, at);
            }
        }
    }

    /// `None` if there is no number left for it.
    fn add_frame(&mut self, file: u16, frame: Frame) -> Option<u16> {
        let number = u16::try_from(self.files.len()).ok()?;
        self.files.push(self.files.get(usize::from(file))?.clone());
        self.frames.push(Some(frame));
        Some(number)
    }

    pub fn frame(&self, at: Location) -> Option<&Frame> {
        self.frames.get(usize::from(at.file)).filter(|_| at.is_known())?.as_ref()
    }

    /// Moves the nodes of `caller` from the `first` on, which were just copied from a callee, into new frames.
    pub fn note_inlined(&mut self, caller: &mut Function, first: usize, call: Location) {
        if self.frames.is_empty() {
            return;
        }
        let (site, mut numbers) = ((call, self.frames.len()), FxHashMap::default());
        for node in caller.nodes.values_mut().skip(first) {
            if node.location.is_known() && node.location.file != call.file {
                node.location = self.inlined(node.location, site, &mut numbers).unwrap_or(call);
            }
        }
    }

    fn inlined(
        &mut self,
        at: Location,
        site: (Location, usize),
        numbers: &mut FxHashMap<u16, u16>,
    ) -> Option<Location> {
        if let Some(&file) = numbers.get(&at.file) {
            return Some(Location { file, ..at });
        }
        self.frame(site.0)?;
        let frame = self.frame(at)?.clone();
        let call = match frame.call {
            Some((inner, copy)) => (self.inlined(inner, site, numbers)?, copy),
            None => site,
        };
        let file = self.add_frame(at.file, Frame { call: Some(call), ..frame })?;
        numbers.insert(at.file, file);
        Some(Location { file, ..at })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark<'a> {
    /// The start of a line, where a debugger can stop with every variable in memory.
    Line,
    /// Its operand is the address of the [`Variable`] that this text describes, and its location is the function's.
    Variable(&'a str),
}

const LINE: &str = "oxcl.debug.line";
const VARIABLE: &str = "oxcl.debug.variable ";

impl<'a> Mark<'a> {
    pub fn of(op: &'a Op) -> Option<Self> {
        if let Op::Native(native) = op { Self::of_native(native) } else { None }
    }

    pub fn of_native(native: &'a Native) -> Option<Self> {
        let NativeCode::Symbol(name) = &native.code else { return None };
        if name == LINE {
            Some(Self::Line)
        } else {
            name.strip_prefix(VARIABLE).map(Self::Variable)
        }
    }

    pub fn node(self, args: &[Value], location: Location) -> Node {
        let code = NativeCode::Symbol(match self {
            Self::Line => LINE.into(),
            Self::Variable(description) => format!("{VARIABLE}{description}"),
        });
        let native = Native { code, outputs: Vec::new(), is_pure: false, is_convergent: false };
        Node { location, ..Node::new(Op::Native(Arc::new(native)), Type::VOID, args) }
    }
}

/// Program binaries store it as RON, so the names of fields never change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    /// Counts parameters from 1.
    pub parameter: Option<u32>,
    /// The line and column at which it comes into scope, and those at which it is gone. `None` for the whole function.
    pub scope: Option<[(u32, u16); 2]>,
    /// Its own type comes first. Types name each other by their place in this list.
    pub types: Vec<SourceType>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceType {
    Number { name: String, bytes: u64, encoding: Encoding },
    Alias { name: String, of: usize },
    Pointer { to: Option<usize> },
    Array { of: usize, length: u64, bytes: u64, is_vector: bool },
    Record { name: String, is_union: bool, bytes: u64, fields: Vec<Field> },
}

/// Spelt as DWARF's `DW_ATE_` constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Encoding {
    Boolean,
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: usize,
    pub first_bit: u64,
    pub bits: u64,
    pub is_bit_field: bool,
}

impl Variable {
    pub fn to_text(&self) -> String {
        ron::to_string(self).expect("a variable is plain data")
    }

    pub fn from_text(text: &str) -> Option<Self> {
        ron::from_str(text).ok()
    }
}
