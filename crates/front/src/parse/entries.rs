//! The parts that an initializer has given so far, some of which later designators take back.

use std::collections::BTreeSet;
use std::ops::Range;
use std::ptr;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ast::Part;
use crate::types::Record;

pub(super) type Parts<'a> = SmallVec<[Part<'a>; 4]>;

#[derive(Default)]
pub(super) struct Entries<'a> {
    parts: Parts<'a>,
    /// No part starts here or later.
    end: u64,
    /// Bytes that were started afresh, each with the number of parts given by then.
    restarts: Vec<(usize, Range<u64>)>,
    /// The member that each union, known by its offset and type, was last entered through.
    members: FxHashMap<(u64, *const Record<'a>), u64>,
}

impl<'a> Entries<'a> {
    pub fn parts(&self) -> &[Part<'a>] {
        &self.parts
    }

    pub fn push(&mut self, part: Part<'a>) {
        self.end = self.end.max(part.offset + 1);
        self.parts.push(part);
    }

    /// Takes back what has been given for `bytes`.
    pub fn restart(&mut self, bytes: Range<u64>) {
        if bytes.start < self.end {
            self.restarts.push((self.parts.len(), bytes));
        }
    }

    /// Notes which member of the union at `bytes` comes next. It replaces any other.
    pub fn enter_union(&mut self, union: &'a Record<'a>, bytes: Range<u64>, member: u64) {
        let before = self.members.insert((bytes.start, ptr::from_ref(union)), member);
        if before.is_some_and(|before| before != member) {
            self.restart(bytes);
        }
    }

    /// The parts that still count, in the order in which they were given.
    pub fn finish(self) -> Parts<'a> {
        let Self { parts, restarts, .. } = self;
        if restarts.is_empty() {
            return parts;
        }
        let (mut kept, mut seen) = (BTreeSet::new(), 0);
        for (given, bytes) in restarts {
            kept.extend((seen..given).map(|index| (parts[index].offset, index)));
            kept.extract_if((bytes.start, 0)..(bytes.end, 0), |_| true).for_each(drop);
            seen = given;
        }
        let mut indices: Vec<_> = kept.into_iter().map(|(_, index)| index).collect();
        indices.sort_unstable();
        indices.into_iter().chain(seen..parts.len()).map(|index| parts[index]).collect()
    }
}
