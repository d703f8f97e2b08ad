//! Code whose jumps have yet to get their lengths.

use std::fmt::{self, Display, Write};

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use oxcl_ir::{FunctionId, Location};

use crate::Isa;
use crate::mir::Section;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(u32);
entity_impl!(Label, ".L");

#[derive(Clone)]
pub enum Target {
    Data(Section),
    Label(Label),
    /// A function of the loader's.
    Symbol(String),
}

#[derive(Clone)]
pub struct Relocation {
    pub offset: usize,
    /// ELF's number for it.
    pub kind: u32,
    pub target: Target,
    pub addend: i64,
}

enum Item {
    Label(Label),
    Align(usize),
    Jump {
        condition: Option<u32>,
        to: Label,
        is_long: bool,
    },
    /// Its offset counts back from here.
    Relocation(Relocation),
    Location(Location),
}

pub struct Assembly {
    bytes: Vec<u8>,
    /// Each comes after so many of the bytes.
    items: Vec<(usize, Item)>,
    labels: PrimaryMap<Label, usize>,
    functions: SecondaryMap<FunctionId, Option<Label>>,
    /// Each entry is the distance from its table's start to a label.
    tables: Vec<(Label, Vec<Label>)>,
    location: Option<Location>,
    listing: Option<String>,
}

pub struct Text {
    pub bytes: Vec<u8>,
    pub labels: PrimaryMap<Label, usize>,
    pub relocations: Vec<Relocation>,
    /// Each holds from its offset to the next.
    pub locations: Vec<(usize, Location)>,
    pub listing: Option<String>,
}

impl Text {
    /// The runs of code that come from one place.
    pub fn located(&self) -> impl Iterator<Item = (std::ops::Range<usize>, Location)> {
        let ends = self.locations.iter().skip(1).map(|next| next.0).chain([self.bytes.len()]);
        self.locations
            .iter()
            .zip(ends)
            .map(|(&(start, at), end)| (start..end, at))
            .filter(|it| !it.0.is_empty())
    }
}

impl Assembly {
    pub fn new(lists: bool) -> Self {
        let (bytes, items, labels, functions, tables, location) = Default::default();
        Self { bytes, items, labels, functions, tables, location, listing: lists.then(String::new) }
    }

    pub fn is_listed(&self) -> bool {
        self.listing.is_some()
    }

    pub fn list(&mut self, line: fmt::Arguments) {
        if let Some(listing) = &mut self.listing {
            _ = writeln!(listing, "{line}");
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    fn note(&mut self, item: Item) {
        self.items.push((self.bytes.len(), item));
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(0)
    }

    pub fn function(&mut self, id: FunctionId) -> Label {
        *self.functions[id].get_or_insert_with(|| self.labels.push(0))
    }

    pub fn bind(&mut self, label: Label) {
        self.list(format_args!("{label}:"));
        self.bind_unlisted(label);
    }

    pub fn bind_unlisted(&mut self, label: Label) {
        self.note(Item::Label(label));
    }

    pub fn align(&mut self, bytes: usize) {
        self.list(format_args!("\t.balign {bytes}"));
        self.note(Item::Align(bytes));
    }

    pub fn jump<T: Isa>(&mut self, condition: Option<u32>, to: Label) {
        if self.is_listed() {
            self.list(format_args!("\t{} {to}", T::jump_mnemonic(condition)));
        }
        self.note(Item::Jump { condition, to, is_long: false });
    }

    /// Of the field that starts so many bytes `back`.
    pub fn relocate(&mut self, back: usize, kind: u32, target: Target, addend: i64) {
        self.note(Item::Relocation(Relocation { offset: back, kind, target, addend }));
    }

    pub fn locate(&mut self, location: Location) {
        if self.location.replace(location) != Some(location) {
            self.note(Item::Location(location));
        }
    }

    /// Starts a run of code, even if the last one came from the same place.
    pub fn stop(&mut self, location: Location) -> Label {
        let label = self.label();
        self.bind_unlisted(label);
        self.location = None;
        self.locate(location);
        label
    }

    /// It will follow all the code.
    pub fn table(&mut self, targets: &[Label]) -> Label {
        let label = self.label();
        self.tables.push((label, targets.into()));
        label
    }

    /// Jumps start short, and grow until all reach.
    pub fn finish<T: Isa>(mut self) -> Text {
        let tables = std::mem::take(&mut self.tables);
        for (label, targets) in &tables {
            self.align(4);
            self.bind(*label);
            for target in targets {
                self.list(format_args!("\t.long {target} - {label}"));
                self.push(&[0; 4]);
            }
        }
        let (mut starts, mut scratch) = (vec![0; self.items.len()], Vec::new());
        loop {
            let mut added = 0;
            for ((at, item), start) in self.items.iter().zip(&mut starts) {
                *start = at + added;
                match *item {
                    Item::Label(label) => self.labels[label] = *start,
                    Item::Align(bytes) => added += start.next_multiple_of(bytes) - *start,
                    Item::Jump { condition, is_long, .. } => {
                        T::write_jump(&mut scratch, condition, 0, is_long);
                        added += scratch.drain(..).len();
                    }
                    _ => {}
                }
            }
            let mut has_grown = false;
            for ((_, item), &start) in self.items.iter_mut().zip(&starts) {
                if let Item::Jump { condition, to, is_long: is_long @ false } = item {
                    *is_long = !T::write_jump(
                        &mut scratch,
                        *condition,
                        self.labels[*to] as i64 - start as i64,
                        false,
                    );
                    has_grown |= *is_long;
                    scratch.clear();
                }
            }
            if !has_grown {
                break;
            }
        }
        let mut text = self.write::<T>();
        for (label, targets) in tables {
            for (entry, target) in text.bytes[text.labels[label]..].chunks_mut(4).zip(targets) {
                entry.copy_from_slice(
                    &(text.labels[target] as i32 - text.labels[label] as i32).to_le_bytes(),
                );
            }
        }
        text
    }

    fn write<T: Isa>(self) -> Text {
        let (mut bytes, mut relocations, mut locations, mut done) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for (at, item) in self.items {
            bytes.extend_from_slice(&self.bytes[std::mem::replace(&mut done, at)..at]);
            let here = bytes.len();
            match item {
                Item::Label(_) => {}
                Item::Align(align) => {
                    T::write_padding(&mut bytes, here.next_multiple_of(align) - here)
                }
                Item::Jump { condition, to, is_long } => {
                    T::write_jump(
                        &mut bytes,
                        condition,
                        self.labels[to] as i64 - here as i64,
                        is_long,
                    );
                }
                Item::Relocation(it) => {
                    relocations.push(Relocation { offset: here - it.offset, ..it })
                }
                Item::Location(location) => locations.push((here, location)),
            }
        }
        bytes.extend_from_slice(&self.bytes[done..]);
        Text { bytes, labels: self.labels, relocations, locations, listing: self.listing }
    }
}

/// A symbol's name as the assembler takes it, whatever it holds.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let is_plain = |c: char| c.is_alphanumeric() || "_.$".contains(c);
        write!(out, "\"{}\"", self.0.replace(|c| !is_plain(c), "_"))
    }
}
