//! A shuffle of two registers, seen as one of bytes.

use oxcl_ir::{Node, Op};
use smallvec::SmallVec;

use super::{Selector, size_of};
use crate::Isa;
use crate::legalize::ANY;
use crate::mir::Reg;

/// For each element of the result, the source and the element of that, unless any will do.
pub type Pick = Option<(u8, u8)>;

/// The picks of 16, 32 or 64 bytes.
#[derive(Clone)]
pub struct Pattern(pub SmallVec<[Pick; 64]>);

impl Pattern {
    /// From the picks of elements of a `size`.
    pub fn new(size: u8, picks: impl IntoIterator<Item = Pick>) -> Self {
        let bytes = |pick: Pick| {
            (0..size).map(move |byte| pick.map(|(source, at)| (source, at * size + byte)))
        };
        let mut this = Self(picks.into_iter().flat_map(bytes).collect());
        this.0.resize(this.0.len().max(16), None);
        this
    }

    pub fn bytes(&self) -> u8 {
        self.0.len() as u8
    }

    /// Each byte that matters, with its source and its place there.
    pub fn iter(&self) -> impl Iterator<Item = (u8, u8, u8)> {
        (0..).zip(&self.0).filter_map(|(to, pick)| pick.map(|(source, from)| (to, source, from)))
    }

    pub fn map(&self, map: impl Fn(u8, u8, u8) -> Pick) -> Self {
        Self(
            (0..)
                .zip(&self.0)
                .map(|(to, pick)| pick.and_then(|(source, from)| map(to, source, from)))
                .collect(),
        )
    }

    /// Whether it does what an instruction does.
    pub fn is(&self, pick: impl Fn(u8) -> (u8, u8)) -> bool {
        self.iter().all(|(to, source, from)| pick(to) == (source, from))
    }

    pub fn has_two_sources(&self) -> bool {
        self.iter().any(|pick| pick.1 == 1)
    }

    pub fn swapped(&self) -> Self {
        self.map(|_, source, from| Some((1 - source, from)))
    }

    /// The picks of elements of a `size`, if it moves those whole.
    pub fn elements(&self, size: u8) -> Option<SmallVec<[Pick; 32]>> {
        let mut picks = SmallVec::<[Pick; 32]>::from_elem(None, (self.bytes() / size).into());
        let is_whole = |(to, source, from): (u8, u8, u8)| {
            to % size == from % size
                && *picks[usize::from(to / size)].get_or_insert((source, from / size))
                    == (source, from / size)
        };
        self.iter().all(is_whole).then_some(picks)
    }

    /// If it needs one register, that becomes both sources, and it picks from the first.
    pub fn simplified(self, [a, b]: [Reg; 2]) -> ([Reg; 2], Self) {
        if a == b || self.iter().all(|pick| pick.1 == 1) {
            return ([b; 2], self.map(|_, _, from| Some((0, from))));
        }
        ([a, if self.has_two_sources() { b } else { a }], self)
    }
}

impl<T: Isa> Selector<'_, '_, T> {
    pub fn pattern_of(&mut self, shuffle: &Node) -> ([Reg; 2], Pattern) {
        let (picks, split) = (picks(shuffle), self.ty(shuffle.args[0]).lanes);
        let source = |&pick: &u16| {
            (pick != ANY)
                .then(|| if pick < split { (0, pick as u8) } else { (1, (pick - split) as u8) })
        };
        (
            [0, 1].map(|side| self.reg(shuffle.args[side])),
            Pattern::new(size_of(shuffle.ty.element()), picks.iter().map(source)),
        )
    }

    /// The first lane, if a shuffle takes a run from its first operand that is shorter than that.
    pub fn slice_start(&self, shuffle: &Node) -> Option<u16> {
        let (picks, lanes) = (picks(shuffle), self.ty(shuffle.args[0]).lanes);
        let (start, count) = (*picks.first()?, shuffle.ty.lanes);
        (count < lanes && start <= lanes - count && picks.iter().copied().eq(start..start + count))
            .then_some(start)
    }

    pub fn reload_slice(&mut self, shuffle: &Node) -> Option<Reg> {
        let start = self.slice_start(shuffle).filter(|_| size_of(shuffle.ty) >= 4)?;
        self.reload(shuffle.args[0], start as u8 * size_of(shuffle.ty.element()), shuffle.ty)
    }
}

fn picks(shuffle: &Node) -> &[u16] {
    if let Op::Shuffle(picks) = &shuffle.op { picks } else { &[] }
}
