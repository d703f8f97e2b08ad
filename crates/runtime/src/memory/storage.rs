//! The bytes behind memory objects: one copy for each place that uses them, moved on demand.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::pages::Pages;
use super::validity::Validity;
use crate::device::{Allocation, Owner, Placement, Rows, Side, Transfer};
use crate::failure::Losses;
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

    fn placement(self) -> Placement {
        if self == Self::HOST { Placement::Host } else { Placement::Device }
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
    context: Owner,
    /// Some memory of [`Origin::On`] has a copy in another place.
    has_strays: AtomicBool,
}

impl Places {
    pub fn new(devices: &[Arc<DeviceId>]) -> Self {
        static CONTEXTS: AtomicU64 = AtomicU64::new(1);
        let separate = || devices.iter().filter(|device| !device.properties().shares_host_memory);
        let host_owner = separate().next().unwrap_or(&devices[0]);
        let owners: Vec<_> = std::iter::once(host_owner).chain(separate()).cloned().collect();
        let first_use = if devices.len() == 1 { Place(owners.len() - 1) } else { Place::HOST };
        let context = Owner(CONTEXTS.fetch_add(1, Relaxed));
        Self { owners, first_use, context, has_strays: false.into() }
    }

    pub fn of(&self, device: &Arc<DeviceId>) -> Place {
        self.owners[1..]
            .iter()
            .position(|owner| Arc::ptr_eq(owner, device))
            .map_or(Place::HOST, |index| Place(index + 1))
    }

    /// Whether a device's own allocations may be out of date on it.
    pub fn has_strays(&self) -> bool {
        self.has_strays.load(Relaxed)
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
pub(crate) enum Origin<'a> {
    /// Wherever it is likely to be used.
    Anywhere,
    Host,
    /// The application's memory at this address.
    Borrowed(u64),
    /// On this device, whose kernels may write to it without acquiring it.
    On(&'a Arc<DeviceId>),
    /// One copy, which every place reaches at the same address.
    Unified(Placement),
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
    /// How the one copy was allocated, if all places use the host's.
    unified: Option<Placement>,
    /// It is of [`Origin::On`].
    has_home: bool,
    first: Place,
    /// For unified storage, where each part was last sent.
    validity: Mutex<Validity>,
    pub losses: Losses,
}

impl Storage {
    pub fn new(places: &Arc<Places>, size: usize, origin: Origin) -> Result<Arc<Self>> {
        let (first, unified) = match origin {
            Origin::Anywhere => (places.first_use, None),
            Origin::On(device) => (places.of(device), None),
            Origin::Unified(placement) if !places.is_only_host() => (Place::HOST, Some(placement)),
            _ => (Place::HOST, None),
        };
        let allocate = |device: &DeviceId, placement| {
            device.device.allocate(size, placement, places.context).map(Replica::from)
        };
        let (replica, valid) = match origin {
            Origin::Borrowed(address) => (Replica { address, allocation: None }, first.bit()),
            Origin::On(device) => (allocate(device, first.placement())?, first.bit()),
            _ => (allocate(&places.owners[first.0], unified.unwrap_or(first.placement()))?, 0),
        };
        let mut replicas: Box<[_]> = places.owners.iter().map(|_| OnceLock::new()).collect();
        replicas[first.0] = replica.into();
        Ok(Arc::new(Self {
            size,
            places: places.clone(),
            replicas,
            unified,
            has_home: matches!(origin, Origin::On(_)),
            first,
            validity: Mutex::new(Validity::new(size, valid)),
            losses: Losses::default(),
        }))
    }

    /// The place of a device's own allocation.
    pub fn home(&self) -> Option<Place> {
        self.has_home.then_some(self.first)
    }

    fn holder(&self, place: Place) -> Place {
        if self.unified.is_some() { Place::HOST } else { place }
    }

    fn replica(&self, place: Place) -> Result<&Replica> {
        let slot = &self.replicas[place.0];
        if let Some(replica) = slot.get() {
            return Ok(replica);
        }
        let Places { owners, context, has_strays, .. } = &*self.places;
        let allocation = owners[place.0].device.allocate(self.size, place.placement(), *context)?;
        has_strays.fetch_or(self.has_home, Relaxed);
        Ok(sync::get_or_init(slot, || allocation.into()))
    }

    /// Prepares for a map of so many bytes. If they are a small part of large storage that has no copy on the host yet,
    /// that gets plain memory, whose pages cost nothing until they are touched.
    pub fn expect_map(&self, bytes: usize) {
        const LARGE: usize = 16 << 20;
        let slot = &self.replicas[Place::HOST.0];
        if slot.get().is_none()
            && self.size >= LARGE
            && bytes <= self.size / 8
            && let Some(pages) = Pages::new(self.size)
        {
            self.places.has_strays.fetch_or(self.has_home, Relaxed);
            sync::get_or_init(slot, || (Box::new(pages) as Box<dyn Allocation>).into());
        }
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
        let address = self.address(place)?;
        if self.places.is_only_host() || self.unified == Some(Placement::Host) {
            return Ok(address);
        }
        self.validity.lock().update(bytes, |bytes, mut valid| {
            if self.unified.is_some() {
                if valid != place.bit() {
                    let addresses = address + bytes.start as u64..address + bytes.end as u64;
                    self.places.owners[place.0].prefetch_now(addresses, place.side())?;
                }
                return Ok(place.bit());
            }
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

    /// Like [`Self::acquire`], for an application that asks. It may have touched unified storage,
    /// and so moved it, with no command.
    pub fn migrate(&self, place: Place, bytes: Range<usize>, intent: Intent) -> Result<()> {
        if self.unified.is_some() {
            self.validity.lock().update(bytes.clone(), |_, _| Result::<_>::Ok(0))?;
        }
        self.acquire(place, bytes, intent).map(drop)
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
