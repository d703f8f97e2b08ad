//! Objects at addresses, and what has been done to their bytes.

use std::ops::Range;

use oxcl_ir::{AddressSpace, Extent};

use crate::Fault;

/// The interpreter's own objects lie above this, each in a region of its own, so that no index leads into another.
const OWN: u64 = 1 << 62;
const REGION_BITS: u32 = 34;
const PAGE: u64 = 4096;

/// The buffers of a launch. They keep the addresses that they are given, so that pointers inside them hold.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub(crate) buffers: Vec<Object>,
    own: Vec<Object>,
}

#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub start: u64,
    /// `Generic` is the scratch of a work-group function, which is both private and local.
    space: AddressSpace,
    pub bytes: Vec<u8>,
    /// For each byte, once any is not [`Use::Read`].
    uses: Vec<Use>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    InvariantRead,
    Write,
    /// What happens before the kernel starts.
    Initialize,
}

impl Memory {
    /// Adds a buffer, which overlaps no other.
    pub fn add(&mut self, start: u64, bytes: Vec<u8>) {
        self.buffers.push(Object { start, space: AddressSpace::Global, bytes, uses: Vec::new() });
    }

    /// Each buffer's address and bytes.
    pub fn buffers(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.buffers.iter().map(|buffer| (buffer.start, &buffer.bytes[..]))
    }

    /// Makes an object of random bytes that is no more aligned than it must be.
    pub(crate) fn allocate(
        &mut self,
        space: AddressSpace,
        extent: Extent,
        rng: &mut fastrand::Rng,
    ) -> u64 {
        let align = u64::from(extent.align.max(1));
        let start = self.end() + (1 << 20) + align * (2 * rng.u64(..32) + 1);
        let mut bytes = vec![0; extent.size as usize];
        rng.fill(&mut bytes);
        self.own.push(Object { start, space, bytes, uses: Vec::new() });
        start
    }

    /// Later objects lie above this address.
    pub(crate) fn end(&self) -> u64 {
        OWN + ((self.own.len() as u64) << REGION_BITS)
    }

    pub(crate) fn free(&mut self, start: u64) {
        if let Some(object) = self.find(start) {
            (object.bytes, object.uses) = Default::default();
        }
    }

    /// Gives an object's bytes to another work-group.
    pub(crate) fn renew(&mut self, start: u64, rng: &mut fastrand::Rng) {
        if let Some(object) = self.find(start) {
            rng.fill(&mut object.bytes);
            object.uses.clear();
        }
    }

    pub(crate) fn space_of(&mut self, address: u64) -> Option<AddressSpace> {
        self.find(address).map(|object| object.space)
    }

    fn find(&mut self, address: u64) -> Option<&mut Object> {
        match address.checked_sub(OWN) {
            Some(offset) => self.own.get_mut((offset >> REGION_BITS) as usize),
            None => self.buffers.iter_mut().find(|buffer| buffer.range().contains(&address)),
        }
    }

    /// Whether a CPU could read there, although the bytes belong to no object.
    pub(crate) fn shares_page_with_object(&mut self, address: u64) -> bool {
        let is_near = |object: &Object| {
            (object.start / PAGE..object.range().end.div_ceil(PAGE)).contains(&(address / PAGE))
        };
        self.buffers.iter().any(is_near) || self.find(address).is_some_and(|object| is_near(object))
    }

    /// The bytes of an access through a pointer into `space`.
    pub(crate) fn access(
        &mut self,
        space: AddressSpace,
        address: u64,
        size: u64,
        kind: Use,
    ) -> Result<&mut [u8], Fault> {
        use AddressSpace::*;
        let is_reached = |object: &&mut Object| {
            let spaces = (space, object.space);
            // An argument in constant memory is a buffer like any other.
            let fits = space == object.space
                || matches!(spaces, (Generic, _) | (Private | Local, Generic) | (Constant, Global));
            fits && address >= object.start && address.saturating_add(size) <= object.range().end
        };
        let object = self.find(address).filter(is_reached).ok_or(Fault::OutOfBounds(address))?;
        let span = (address - object.start) as usize..(address - object.start + size) as usize;
        if matches!(kind, Use::InvariantRead | Use::Write) {
            object.uses.resize(object.bytes.len(), Use::Read);
            for (at, earlier) in (address..).zip(&mut object.uses[span.clone()]) {
                let clashes = ![Use::Read, kind].contains(&std::mem::replace(earlier, kind));
                if clashes || kind == Use::Write && object.space == Constant {
                    return Err(Fault::NotInvariant(at));
                }
            }
        }
        Ok(&mut object.bytes[span])
    }
}

impl Object {
    fn range(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }
}
