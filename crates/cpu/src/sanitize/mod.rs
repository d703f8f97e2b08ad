//! The checker that instrumented kernels call, as `oxcl_sanitize` lays down. One thread runs all the
//! groups of a checked launch, in order.

mod allocations;
mod footprint;
mod objects;
mod order;
mod report;
mod shadow;

use std::collections::BTreeMap;

use oxcl_runtime::device::Argument;
use oxcl_sanitize::{ACCESS_SYMBOL, Access, Action, Bounds, Checks, EVENT_SYMBOL, Kind, Memory};

pub use self::allocations::Tracked;
use self::objects::{Object, Objects};
use self::order::Order;
use self::shadow::Mark;

/// No mapping lies this low, so a pointer into it came from null.
const NULL_PAGE: u64 = 4096;

#[repr(C)]
pub struct Checker<'a> {
    /// The start of `bounds`. Kernels read this field, so it comes first.
    table: *const Bounds,
    bounds: Vec<Bounds>,
    checks: &'a Checks,
    objects: Objects,
    order: Order,
    /// For each work-item of the group, the barrier that it has reached since the last one.
    arrivals: Vec<Option<u32>>,
    has_arrivals: bool,
    has_diverged: bool,
    /// Whether it has written memory of which nothing is known.
    has_unplaced_writes: bool,
    faults: BTreeMap<(usize, Kind), Fault>,
}

/// The first fault of one kind at one site.
struct Fault {
    at: Mark,
    other: Option<Mark>,
    /// The object, the address and the size of an access.
    place: Option<(usize, u64, u64)>,
    count: u64,
}

pub fn find(name: &str) -> Option<*const ()> {
    extern "C" fn access(
        checker: &mut Checker<'_>,
        site: u32,
        item: u32,
        object: u64,
        offset: u64,
        bytes: u64,
        digest: u32,
    ) -> u32 {
        checker.access(site, item as u16, (object, offset), bytes, digest).into()
    }
    extern "C" fn event(checker: &mut Checker<'_>, site: u32, item: u32) -> u32 {
        checker.event(site, item as u16);
        (!checker.has_diverged).into()
    }
    match name {
        ACCESS_SYMBOL => Some(access as *const ()),
        EVENT_SYMBOL => Some(event as *const ()),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    pub fn new(
        checks: &'a Checks,
        arguments: &[Argument<'_>],
        globals: u64,
        sub_group_size: usize,
    ) -> Self {
        let objects = Objects::new(checks, arguments, globals);
        let bounds: Vec<_> = objects.all.iter().map(|it| it.bounds(&objects.regions)).collect();
        Self {
            table: bounds.as_ptr(),
            bounds,
            checks,
            objects,
            order: Order::new(sub_group_size),
            arrivals: Vec::new(),
            has_arrivals: false,
            has_diverged: false,
            has_unplaced_writes: false,
            faults: BTreeMap::new(),
        }
    }

    pub fn start_group(&mut self, items: usize) {
        self.order.start_group(items);
        self.arrivals.resize(items, None);
        self.has_diverged = false;
    }

    pub fn end_group(&mut self) {
        self.count_arrivals();
    }

    #[cold]
    fn report(
        &mut self,
        kind: Kind,
        at: Mark,
        other: Option<Mark>,
        place: Option<(usize, u64, u64)>,
    ) {
        self.faults
            .entry((at.site(), kind))
            .or_insert(Fault { at, other, place, count: 0 })
            .count += 1;
    }

    /// Whether the access may happen.
    #[inline]
    fn access(
        &mut self,
        site: u32,
        item: u16,
        (object, offset): (u64, u64),
        bytes: u64,
        digest: u32,
    ) -> bool {
        let Action::Access(access) = self.checks.sites[site as usize].action else { return true };
        let mark = Mark::new(self.order.now(), site, item, access.atomic.is_some());
        let known = (object as usize).checked_sub(1).filter(|&index| index < self.bounds.len());
        let base = known.map_or(object, |index| self.objects.all[index].address);
        let address = base.wrapping_add(offset);
        let is_null = known.map_or(base < NULL_PAGE, |index| self.objects.all[index].is_null);
        if bytes == 0 {
            return true;
        }
        if is_null {
            self.report(Kind::NullPointer, mark, None, known.map(|index| (index, address, bytes)));
            return false;
        }
        let found = known.or_else(|| self.objects.containing(base));
        let found = found.or_else(|| self.objects.containing(address));
        let Some((index, object @ Object { extent: Some(extent), .. })) =
            found.map(|index| (index, &self.objects.all[index]))
        else {
            self.has_unplaced_writes |= access.writes;
            return true;
        };
        let is_released =
            object.region.is_some_and(|it| self.objects.regions[it].prior.is_released);
        let fault = if is_released {
            Some(Kind::UseAfterRelease)
        } else if address < extent.start || bytes > extent.end.saturating_sub(address) {
            Some(Kind::OutOfBounds)
        } else if address & u64::from(access.align - 1) != 0 {
            Some(Kind::Misaligned)
        } else {
            (access.writes && object.is_read_only).then_some(Kind::ReadOnly)
        };
        match fault {
            Some(kind) => self.report(kind, mark, None, Some((index, address, bytes))),
            None => self.track(access, mark, (index, address, bytes), digest),
        }
        fault.is_none()
    }

    /// Looks for a race or a read of unwritten memory, and follows what atomics order.
    #[inline]
    fn track(&mut self, access: Access, mark: Mark, place: (usize, u64, u64), digest: u32) {
        let (index, address, bytes) = place;
        let object = &self.objects.all[index];
        let is_local = object.memory == Memory::Local;
        let Some(region) = object.region else { return };
        let own = &mut self.objects.regions[region];
        own.touched = own.touched.start.min(address)..own.touched.end.max(address + bytes);
        own.is_written |= access.writes;
        let was_unwritten = match is_local {
            true => !self.checks.has_stray_local_writes,
            false => own.was_unwritten(address..address + bytes),
        };
        let Some(shadow) = own.shadow().filter(|_| !self.order.has_run_out()) else { return };
        if let Some(atomic) = access.atomic.filter(|_| access.reads) {
            self.order.atomic_read(mark.item(), (region, address), is_local, atomic.acquires);
        }
        let verdict = shadow.access(
            address..address + bytes,
            mark,
            access.writes.then_some(digest),
            &self.order,
        );
        if let Some(atomic) = access.atomic.filter(|_| access.writes) {
            self.order.atomic_write(mark.item(), (region, address), atomic.releases);
        }
        if verdict.races_with.is_some() {
            self.report(Kind::DataRace, mark, verdict.races_with, Some(place));
        }
        if was_unwritten && access.needs_value && !verdict.was_written {
            self.report(Kind::UninitializedRead, mark, None, Some(place));
        }
    }

    fn event(&mut self, site: u32, item: u16) {
        match self.checks.sites[site as usize].action {
            Action::Access(_) => {}
            Action::DivideByZero => {
                self.report(
                    Kind::DivisionByZero,
                    Mark::new(self.order.now(), site, item, false),
                    None,
                    None,
                );
            }
            Action::Fence(synchronizes) => self.order.fence(item, synchronizes),
            Action::SubGroupBarrier => self.order.sub_group_barrier(item),
            Action::Arrive => {
                self.arrivals[usize::from(item)] = Some(site);
                self.has_arrivals = true;
            }
            // The first to leave ends the wait for all, and may reach the next barrier before the rest.
            Action::Leave { local, global } => {
                if self.arrivals[usize::from(item)].is_some() {
                    self.count_arrivals();
                    self.order.barrier(local, global);
                }
            }
        }
    }

    /// Checks that the work-items that have reached a barrier, if any have, are all and at the same one.
    fn count_arrivals(&mut self) {
        if !std::mem::take(&mut self.has_arrivals) {
            return;
        }
        let mark = |item: usize, site| Mark::new(self.order.now(), site, item as u16, false);
        let first =
            self.arrivals.iter().enumerate().find_map(|(item, site)| Some((item, (*site)?)));
        if let Some((item, site)) = first
            && let Some(absent) = self.arrivals.iter().position(|&other| other != Some(site))
        {
            let (present, absent) =
                (mark(item, site), mark(absent, self.arrivals[absent].unwrap_or(site)));
            self.report(Kind::DivergentBarrier, present, Some(absent), None);
            self.has_diverged = true;
        }
        self.arrivals.fill(None);
    }
}
