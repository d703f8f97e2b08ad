//! Queries, atomics, images and the functions of groups, from the specification of OpenCL C.

use super::super::arithmetic;
use super::super::ast::*;
use super::memory::Access;
use super::{Address, Item, Machine};

impl Machine<'_> {
    pub(super) fn query(&self, item: &Item, query: Query, axis: usize) -> usize {
        let (range, sub_group) = (&self.store.launch.range, self.sub_group_size);
        let (global, size) = (range.launched(), range.group_size(item.group_id));
        let from_zero = [0, 1, 2].map(|at| item.group_id[at] * range.local[at] + item.local_id[at]);
        let linear = |id: [usize; 3], size: [usize; 3]| (id[2] * size[1] + id[1]) * size[0] + id[0];
        let (lid, items) = (linear(item.local_id, size), size.iter().product::<usize>());
        let id = |ids: [usize; 3]| ids.get(axis).copied().unwrap_or(0);
        let count = |counts: [usize; 3]| counts.get(axis).copied().unwrap_or(1);
        match query {
            Query::GlobalId => id(range.offset) + id(from_zero),
            Query::GlobalIdFromGroups => id(from_zero),
            Query::LocalId => id(item.local_id),
            Query::GroupId => id(item.group_id),
            Query::GlobalOffset => id(range.offset),
            Query::GlobalSize => count(global),
            Query::LocalSize => count(size),
            Query::EnqueuedLocalSize => count(range.local),
            Query::NumGroups => count(global).div_ceil(count(range.local)),
            Query::WorkDim => range.dimensions,
            Query::GlobalLinearId => linear(from_zero, global),
            Query::LocalLinearId => lid,
            Query::SubGroupId => lid / sub_group,
            Query::SubGroupLocalId => lid % sub_group,
            Query::SubGroupSize => sub_group.min(items - lid / sub_group * sub_group),
            Query::NumSubGroups => items.div_ceil(sub_group),
        }
    }

    pub(super) fn atomic(&mut self, item: &mut Item, atomic: &Atomic) -> Option<()> {
        let Address::Memory(memory, index) = self.address(item, &atomic.place)? else {
            return None;
        };
        let (ty, value) = (memory.ty(), self.value(item, &atomic.value)?);
        let expected = match &atomic.op {
            AtomicOp::CompareExchange(expected) => Some(self.value(item, expected)?),
            _ => None,
        };
        let commutes = match (&atomic.op, memory) {
            (AtomicOp::Fetch(op), Memory::Counters) | (AtomicOp::Ticket(op), Memory::Tickets) => {
                ATOMICS.get(index / 4) == Some(op)
            }
            (AtomicOp::Fetch(_), Memory::Bins | Memory::Tally) => true,
            _ => false,
        };
        let access =
            if commutes && atomic.result.is_none() { Access::Atomic } else { Access::Write };
        let bytes = self.store.touch(memory, ty, index, access)?;
        let old = ty.decode(bytes);
        let new = match atomic.op {
            AtomicOp::Fetch(op) | AtomicOp::Ticket(op) => arithmetic::binary(op, ty, old, value)?,
            AtomicOp::Load => old,
            _ if expected.is_some_and(|expected| expected != old) => old,
            _ => value,
        };
        ty.encode(new, bytes);
        if matches!(atomic.op, AtomicOp::Ticket(_)) {
            let sum = self.store.touch(Memory::Bins, ty, 0, Access::Atomic)?;
            ty.encode(ty.decode(sum) + new * new - old * old, sum);
        }
        atomic.result.as_ref().map_or(Some(()), |result| self.assign(item, result, old))
    }

    pub(super) fn pixel(
        &mut self,
        at: [i128; 2],
        channel: usize,
        is_sampled: bool,
    ) -> Option<i128> {
        let (Texel { channels, ty }, size) = (self.case.room.texel, Memory::PICTURE_SIZE);
        let [x, y] = [0, 1].map(|axis| at[axis].clamp(0, size[axis] as i128 - 1));
        let is_inside = [x, y] == at;
        (is_inside || is_sampled).then_some(())?;
        if channel >= channels {
            return Some((channel == 3).into());
        }
        let index = (y as usize * size[0] + x as usize) * channels + channel;
        let value = self.store.read(Memory::Picture, ty, index)?;
        Some(if is_inside || !self.store.launch.has_border { value } else { 0 })
    }

    /// Channels saturate.
    pub(super) fn paint(&mut self, index: usize, value: i128) -> Option<()> {
        let Texel { channels, ty } = self.case.room.texel;
        (0..channels).try_for_each(|channel| {
            let value = (value >> (8 * channel)).min(ty.wrap(-1));
            self.store.write(Memory::Canvas, ty, index * channels + channel, value)
        })
    }

    /// Runs a function that all the work-items of a group have reached.
    pub(super) fn collective(&mut self, group: &mut [Item], call: &Collective) -> Option<()> {
        let (ty, size) =
            (call.value.ty, if call.is_of_group { group.len() } else { self.sub_group_size });
        for items in group.chunks_mut(size) {
            let mut values = Vec::new();
            for item in items.iter() {
                self.store.now.item = item.index;
                let is_here = call.when.as_ref().map_or(Some(1), |when| self.value(item, when))?;
                values.push(if is_here != 0 { Some(self.value(item, &call.value)?) } else { None });
            }
            let fold = |op, values: &[Option<i128>]| {
                let mut present = values.iter().flatten().copied();
                let first = present.next().unwrap_or(0);
                present.try_fold(first, |a, b| arithmetic::binary(op, ty, a, b))
            };
            for (lane, item) in items.iter_mut().enumerate().filter(|it| values[it.0].is_some()) {
                self.store.now.item = item.index;
                let result = match &call.op {
                    CollectiveOp::Reduce(op) => fold(*op, &values)?,
                    CollectiveOp::InclusiveScan(op) => fold(*op, &values[..=lane])?,
                    CollectiveOp::ExclusiveSum => fold(Binary::Add, &values[..lane])?,
                    CollectiveOp::Any => values.iter().flatten().any(|&vote| vote != 0).into(),
                    CollectiveOp::Ballot => {
                        let votes = values.iter().map(|vote| vote.is_some_and(|vote| vote != 0));
                        votes.rev().fold(0, |bits, vote| bits << 1 | i128::from(vote))
                    }
                    CollectiveOp::Shuffle(source) => {
                        (*values.get(self.value(item, source)? as usize)?)?
                    }
                };
                self.assign(item, &call.result, call.result.ty.wrap(result))?;
            }
        }
        Some(())
    }
}
