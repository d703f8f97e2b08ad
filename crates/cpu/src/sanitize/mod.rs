//! The checker that instrumented kernels call, as `oxcl_sanitize` lays down. One thread runs all the
//! groups of a checked launch, in order.

mod allocations;
mod footprint;
mod objects;
mod order;
mod report;
mod shadow;
mod unwritten;

use std::collections::BTreeMap;

use oxcl_runtime::device::Argument;
use oxcl_sanitize::{
    ACCESS_SYMBOL, Access, Action, Bounds, CLEAN, Checks, EVENT_SYMBOL, Kind, Memory,
};

pub use self::allocations::Tracked;
use self::objects::{Object, Objects};
use self::order::Order;
use self::shadow::Mark;
use self::unwritten::UnwrittenReads;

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
    unwritten: UnwrittenReads,
    /// For each work-item of the group, the barrier that it has reached since the last one.
    arrivals: Vec<Option<u32>>,
    has_arrivals: bool,
    has_diverged: bool,
    /// Whether it has written memory of which nothing is known.
    has_unplaced_writes: bool,
    /// Whether it has run code without checks, which may have written anything.
    has_run_unchecked: bool,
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
    oxcl_abi::for_kernels! {
        fn access(
            checker: &mut Checker<'_>,
            site: u32,
            item: u32,
            object: u64,
            offset: u64,
            bytes: u64,
            digest: u32,
            taint: u32,
        ) -> u32 {
            checker.access(site, item as u16, (object, offset), bytes, [digest, taint])
        }
        fn event(checker: &mut Checker<'_>, site: u32, item: u32, taint: u32) -> u32 {
            checker.event(site, item as u16, taint);
            (!checker.has_diverged).into()
        }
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
            unwritten: UnwrittenReads::default(),
            arrivals: Vec::new(),
            has_arrivals: false,
            has_diverged: false,
            has_unplaced_writes: false,
            has_run_unchecked: false,
            faults: BTreeMap::new(),
        }
    }

    pub fn start_group(&mut self, items: usize) {
        self.order.start_group(items);
        self.unwritten.start_group();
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

    /// Reports the read that a taint names, if there is one.
    #[inline]
    fn use_value(&mut self, taint: u32, user: Mark) {
        if taint > CLEAN
            && let Some(read) = self.unwritten.first_use(taint)
        {
            self.report(Kind::UninitializedRead, read.at, Some(user), Some(read.place));
        }
    }

    /// Gives 0 if the access may not happen, and otherwise the taint of what it reads.
    #[inline]
    fn access(
        &mut self,
        site: u32,
        item: u16,
        (object, offset): (u64, u64),
        bytes: u64,
        [digest, taint]: [u32; 2],
    ) -> u32 {
        let Action::Access(access) = self.checks.sites[site as usize].action else { return CLEAN };
        let mark = Mark::new(self.order.now(), site, item, access.atomic.is_some());
        let known = (object as usize).checked_sub(1).filter(|&index| index < self.bounds.len());
        let base = known.map_or(object, |index| self.objects.all[index].address);
        let address = base.wrapping_add(offset);
        let is_null = known.map_or(base < NULL_PAGE, |index| self.objects.all[index].is_null);
        if bytes == 0 {
            return CLEAN;
        }
        // A tainted value may pass through local memory. To store it anywhere else is to use it.
        let passes_on = taint > CLEAN
            && matches!(access, Access { writes: true, atomic: None, .. })
            && known.is_some_and(|index| self.checks.objects[index].is_users_local());
        if !passes_on {
            self.use_value(taint, mark);
        }
        if is_null {
            self.report(Kind::NullPointer, mark, None, known.map(|index| (index, address, bytes)));
            return 0;
        }
        let found = known.or_else(|| self.objects.containing(base));
        let found = found.or_else(|| self.objects.containing(address));
        let Some((index, object @ Object { extent: Some(extent), .. })) =
            found.map(|index| (index, &self.objects.all[index]))
        else {
            self.has_unplaced_writes |= access.writes;
            return CLEAN;
        };
        let is_released =
            object.region.is_some_and(|it| self.objects.regions[it].prior.is_released);
        let kind = if is_released {
            Kind::UseAfterRelease
        } else if address < extent.start || bytes > extent.end.saturating_sub(address) {
            Kind::OutOfBounds
        } else if address & u64::from(access.align - 1) != 0 {
            Kind::Misaligned
        } else if access.writes && object.memory == Memory::Constant {
            Kind::ReadOnly
        } else {
            // The flag protects nothing on real devices, so programs have come to count on such writes.
            if access.writes && object.is_read_only {
                self.report(Kind::ReadOnly, mark, None, Some((index, address, bytes)));
            }
            let taint = if passes_on { taint } else { CLEAN };
            return self.track(access, mark, (index, address, bytes), [digest, taint]);
        };
        self.report(kind, mark, None, Some((index, address, bytes)));
        0
    }

    /// Looks for a race, and follows what atomics order. Gives the taint of what is read.
    #[inline]
    fn track(
        &mut self,
        access: Access,
        mark: Mark,
        place: (usize, u64, u64),
        [digest, taint]: [u32; 2],
    ) -> u32 {
        let (index, address, bytes) = place;
        let object = &self.objects.all[index];
        let (is_local, bytes) = (object.memory == Memory::Local, address..address + bytes);
        let Some(region) = object.region else { return CLEAN };
        let own = &mut self.objects.regions[region];
        own.touched = own.touched.start.min(bytes.start)..own.touched.end.max(bytes.end);
        own.is_written |= access.writes;
        let Some(shadow) = own.shadow().filter(|_| !self.order.has_run_out()) else { return CLEAN };
        if let Some(atomic) = access.atomic.filter(|_| access.reads) {
            self.order.atomic_read(mark.item(), (region, address), is_local, atomic.acquires);
        }
        let verdict =
            shadow.access(bytes.clone(), mark, access.writes.then_some(digest), &self.order);
        if let Some(atomic) = access.atomic.filter(|_| access.writes) {
            self.order.atomic_write(mark.item(), (region, address), atomic.releases);
        }
        // A pointer of unknown origin may have written any local memory.
        let knows_writes =
            !(is_local && self.checks.has_stray_local_writes || self.has_run_unchecked);
        let answer = if !access.reads || !knows_writes {
            CLEAN
        } else if !verdict.was_written && (is_local || own.was_unwritten(bytes.clone())) {
            self.unwritten.add(mark, place)
        } else {
            self.unwritten.load(region, bytes.clone())
        };
        if access.writes {
            self.unwritten.store(region, bytes, taint);
        }
        if access.modifies {
            self.use_value(answer, mark);
        }
        if verdict.races_with.is_some() {
            self.report(Kind::DataRace, mark, verdict.races_with, Some(place));
        }
        answer
    }

    fn event(&mut self, site: u32, item: u16, taint: u32) {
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
            Action::Branch => self.use_value(taint, Mark::new(self.order.now(), site, item, false)),
            Action::UncheckedCall => {
                self.has_run_unchecked = true;
                self.report(
                    Kind::UncheckedCall,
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
