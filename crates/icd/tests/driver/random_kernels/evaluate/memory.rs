//! Memory as bytes, which notices races and reads of local memory that was never written.

use super::super::ast::*;

/// Who touches memory and when. Where several did, the field that differed is [`SEVERAL`].
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub group: u16,
    pub item: u16,
    pub phase: u32,
}

const SEVERAL: u16 = u16::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// One that gives the same in any order with its like.
    Atomic,
}

#[derive(Clone, Default)]
struct Allocation {
    /// Empty until it is first touched.
    bytes: Vec<u8>,
    /// For each byte, the latest of each [`Access`] in this launch.
    history: Vec<[Option<Moment>; 3]>,
}

pub struct Store<'a> {
    case: &'a Case,
    allocations: Vec<Allocation>,
    pub launch: &'a Launch,
    pub now: Moment,
}

impl<'a> Store<'a> {
    pub fn new(case: &'a Case) -> Self {
        let allocations = vec![Allocation::default(); Memory::ALL.len()];
        Self { case, allocations, launch: &case.launches[0], now: Moment::default() }
    }

    pub fn start_launch(&mut self, launch: &'a Launch) {
        self.launch = launch;
        self.allocations.iter_mut().for_each(|allocation| allocation.history.clear());
    }

    pub fn start_group(&mut self, group: usize) {
        self.now.group = group as u16;
        for &local in Memory::ALL.iter().filter(|memory| memory.space() == Space::Local) {
            self.allocations[local as usize].history.clear();
        }
    }

    pub fn into_buffers(self) -> Vec<Option<Vec<u8>>> {
        let touched = |Allocation { bytes, .. }| (!bytes.is_empty()).then_some(bytes);
        self.allocations.into_iter().map(touched).collect()
    }

    pub fn read(&mut self, memory: Memory, ty: Ty, index: usize) -> Option<i128> {
        Some(ty.decode(self.touch(memory, ty, index, Access::Read)?))
    }

    pub fn write(&mut self, memory: Memory, ty: Ty, index: usize, value: i128) -> Option<()> {
        self.touch(memory, ty, index, Access::Write).map(|bytes| ty.encode(value, bytes))
    }

    /// The bytes of an element, unless the access is out of bounds or races with an earlier one.
    pub fn touch(
        &mut self,
        memory: Memory,
        ty: Ty,
        index: usize,
        access: Access,
    ) -> Option<&mut [u8]> {
        let end = (index + 1) * ty.bytes();
        (end <= memory.length(&self.case.room) * memory.ty().bytes()).then_some(())?;
        let Binding { owner, skip, .. } = self.launch.binding(memory);
        let span = skip + end - ty.bytes()..skip + end;
        let Allocation { bytes, history } = &mut self.allocations[owner as usize];
        if bytes.is_empty() {
            *bytes = self.case.initial_bytes(owner);
        }
        if !owner.is_input() {
            history.resize(bytes.len(), [None; 3]);
            for latest in history.get_mut(span.clone())? {
                let is_set = access == Access::Write || latest[Access::Write as usize].is_some();
                (is_set || owner.space() != Space::Local).then_some(())?;
                record(latest, access, self.now)?;
            }
        }
        bytes.get_mut(span)
    }
}

fn record(latest: &mut [Option<Moment>; 3], access: Access, now: Moment) -> Option<()> {
    let is_unordered = |earlier: &Moment| {
        earlier.group != now.group || earlier.phase == now.phase && earlier.item != now.item
    };
    let mut record = now;
    for (kind, earlier) in [Access::Read, Access::Write, Access::Atomic].into_iter().zip(*latest) {
        let Some(earlier) = earlier.filter(is_unordered) else { continue };
        (kind == access && access != Access::Write).then_some(())?;
        let group = if earlier.group == now.group { now.group } else { SEVERAL };
        record = Moment { group, item: SEVERAL, ..now };
    }
    latest[access as usize] = Some(record);
    Some(())
}
