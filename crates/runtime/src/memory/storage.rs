//! The bytes behind memory objects: one copy for each place that uses them, moved on demand.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::validity::Validity;
use crate::device::{Allocation, Placement, Rows, Side, Transfer};
use crate::sync::{self, Mutex};
use crate::{DeviceId, Result};

/// The host's memory, or that of one device that has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place(usize);

impl Place {
    pub const HOST: Self = Self(0);

    fn bit(self) -> u64 {
        1 << self.0
    }

    pub fn side(self) -> Side {
        if self == Self::HOST { Side::Host } else { Side::Device }
    }
}

/// The places of a context.
pub(crate) struct Places {
    /// The device that allocates in each place.
    owners: Vec<Arc<DeviceId>>,
    /// Where new memory starts: on the device if the context has just that one.
    first_use: Place,
}

impl Places {
    pub fn new(devices: &[Arc<DeviceId>]) -> Self {
        let separate = || devices.iter().filter(|device| !device.properties().shares_host_memory);
        let host_owner = separate().next().unwrap_or(&devices[0]);
        let owners: Vec<_> = std::iter::once(host_owner).chain(separate()).cloned().collect();
        let first_use = if devices.len() == 1 { Place(owners.len() - 1) } else { Place::HOST };
        Self { owners, first_use }
    }

    pub fn of(&self, device: &Arc<DeviceId>) -> Place {
        self.owners[1..]
            .iter()
            .position(|owner| Arc::ptr_eq(owner, device))
            .map_or(Place::HOST, |index| Place(index + 1))
    }

    fn is_only_host(&self) -> bool {
        self.owners.len() == 1
    }
}

/// What a command does with the bytes that it acquires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    Read,
    Modify,
    /// Overwrites them all, so their old values need not move.
    Replace,
}

/// Where the first copy of new storage lies.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// Wherever it is likely to be used.
    Anywhere,
    Host,
    /// The application's memory at this address.
    Borrowed(u64),
    /// At an address that is the same in every place.
    Shared,
}

struct Replica {
    address: u64,
    allocation: Option<Box<dyn Allocation>>,
}

impl From<Box<dyn Allocation>> for Replica {
    fn from(allocation: Box<dyn Allocation>) -> Self {
        Self { address: allocation.address(), allocation: Some(allocation) }
    }
}

pub(crate) struct Storage {
    size: usize,
    places: Arc<Places>,
    replicas: Box<[OnceLock<Replica>]>,
    /// All devices use the first one's copy, since they need it at one address.
    is_shared: bool,
    first: Place,
    validity: Mutex<Validity>,
}

impl Storage {
    pub fn new(places: &Arc<Places>, size: usize, origin: Origin) -> Result<Arc<Self>> {
        let is_shared = matches!(origin, Origin::Shared) && !places.is_only_host();
        let first = if matches!(origin, Origin::Anywhere) { places.first_use } else { Place::HOST };
        let valid = if matches!(origin, Origin::Borrowed(_)) { Place::HOST.bit() } else { 0 };
        let mut replicas: Box<[_]> = places.owners.iter().map(|_| OnceLock::new()).collect();
        if let Origin::Borrowed(address) = origin {
            replicas[0] = Replica { address, allocation: None }.into();
        } else if is_shared {
            let allocation = places.owners[1].device.allocate(size, Placement::Mirrored)?;
            replicas[0] = Replica { address: allocation.address(), allocation: None }.into();
            replicas[1] = Replica::from(allocation).into();
        }
        let validity = Mutex::new(Validity::new(size, valid));
        let storage = Self { size, places: places.clone(), replicas, is_shared, first, validity };
        storage.replica(first)?;
        Ok(Arc::new(storage))
    }

    fn holder(&self, place: Place) -> Place {
        if self.is_shared { Place(place.0.min(1)) } else { place }
    }

    fn replica(&self, place: Place) -> Result<&Replica> {
        let slot = &self.replicas[place.0];
        if let Some(replica) = slot.get() {
            return Ok(replica);
        }
        let placement = if place == Place::HOST { Placement::Host } else { Placement::Device };
        let allocation = self.places.owners[place.0].device.allocate(self.size, placement)?;
        Ok(sync::get_or_init(slot, || allocation.into()))
    }

    /// The address of the first byte in a place, whether or not the copy there is up to date.
    pub fn address(&self, place: Place) -> Result<u64> {
        Ok(self.replica(self.holder(place))?.address)
    }

    pub fn allocation(&self, place: Place) -> Option<&dyn Allocation> {
        self.replicas[self.holder(place).0].get()?.allocation.as_deref()
    }

    /// Brings some bytes up to date in a place, and returns the storage's address there.
    pub fn acquire(&self, place: Place, bytes: Range<usize>, intent: Intent) -> Result<u64> {
        let place = self.holder(place);
        let address = self.replica(place)?.address;
        if self.places.is_only_host() {
            return Ok(address);
        }
        self.validity.lock().update(bytes, |bytes, mut valid| {
            if intent != Intent::Replace && valid != 0 && valid & place.bit() == 0 {
                if valid & Place::HOST.bit() == 0 {
                    self.copy(Place(valid.trailing_zeros() as usize), Place::HOST, &bytes)?;
                    valid |= Place::HOST.bit();
                }
                if place != Place::HOST {
                    self.copy(Place::HOST, place, &bytes)?;
                }
            }
            Ok(if intent == Intent::Read { valid | place.bit() } else { place.bit() })
        })?;
        Ok(address)
    }

    /// Copies between the host and one other place.
    fn copy(&self, from: Place, to: Place, bytes: &Range<usize>) -> Result<()> {
        let start = |place: Place| Ok((place.side(), self.address(place)? + bytes.start as u64));
        let transfer = Transfer::contiguous(start(from)?, start(to)?, bytes.len());
        // SAFETY: the range lies within both replicas.
        unsafe { self.places.owners[from.0.max(to.0)].transfer_now(transfer) }
    }

    /// Gives new storage its contents: a box of host memory, laid out here with these pitches.
    ///
    /// # Safety
    ///
    /// `from` is readable, and the box fits the storage.
    pub unsafe fn initialize(
        &self,
        from: Rows,
        [row_pitch, slice_pitch]: [usize; 2],
        extent: [usize; 3],
    ) -> Result<()> {
        let address = self.acquire(self.first, 0..self.size, Intent::Replace)?;
        let transfer = Transfer::new(
            from,
            Rows { side: self.first.side(), address, row_pitch, slice_pitch },
            extent,
        );
        // SAFETY: the caller vouches for both boxes.
        unsafe {
            match self.first {
                Place::HOST => transfer.run_on_host(),
                place => self.places.owners[place.0].transfer_now(transfer)?,
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `size` bytes at `address` are readable, and fit the storage.
    pub unsafe fn initialize_bytes(&self, address: u64, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for the bytes.
        unsafe {
            self.initialize(Rows::contiguous(Side::Host, address, size), [size; 2], [size, 1, 1])
        }
    }
}
