//! Which earlier accesses are ordered before a work-item's present one.
//!
//! Checked groups run one after another, so one clock serves the launch. It ticks at each group,
//! barrier and release, and an access is ordered before a later one if it is older than a threshold
//! of the later one's work-item. Acquiring a release raises that threshold to the release's time.
//! That also orders what unrelated work-items did before it, which can hide a race but never invent one.

use oxcl_sanitize::Synchronizes;
use rustc_hash::FxHashMap;

pub type Time = u32;

#[derive(Clone, Copy, Default)]
struct Item {
    /// All of the launch before this time is ordered before the item.
    acquired: Time,
    /// What a fence would make `acquired`.
    observed: Time,
    /// The time of its last releasing fence, which a relaxed atomic write passes on.
    fenced: Time,
}

#[derive(Default)]
pub struct Order {
    now: Time,
    /// When each group started.
    group_starts: Vec<Time>,
    group_start: Time,
    /// The group's last barriers for local and for global memory.
    local_barrier: Time,
    global_barrier: Time,
    sub_group_shift: u32,
    sub_group_barriers: Vec<Time>,
    items: Vec<Item>,
    /// The latest release through each atomic variable, by region and address.
    releases: FxHashMap<(usize, u64), Time>,
}

/// What is ordered before one work-item's present access to one kind of memory.
#[derive(Clone, Copy)]
pub struct Horizon {
    item: u16,
    /// What is older than this did not touch the same memory.
    pub oldest: Time,
    acquired: Time,
    group_start: Time,
    barrier: Time,
    sub_group_barrier: Time,
    sub_group_shift: u32,
}

impl Horizon {
    /// Whether an access at `time`, by `earlier` of the group that ran then, is not.
    #[inline(always)]
    pub fn leaves_out(&self, time: Time, earlier: u16) -> bool {
        let is_ordered_in_group = || {
            time < self.barrier
                || earlier == self.item
                || time < self.sub_group_barrier
                    && (earlier ^ self.item) >> self.sub_group_shift == 0
        };
        time >= self.acquired && (time < self.group_start || !is_ordered_in_group())
    }
}

impl Order {
    /// Sub-groups have a power of two of work-items.
    pub fn new(sub_group_size: usize) -> Self {
        Self { sub_group_shift: sub_group_size.ilog2(), ..Self::default() }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// After 2^32 ticks nothing more can be told.
    pub fn has_run_out(&self) -> bool {
        self.now == Time::MAX
    }

    fn tick(&mut self) -> Time {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn start_group(&mut self, items: usize) {
        self.group_start = self.tick();
        self.group_starts.push(self.group_start);
        self.items.clear();
        self.items.resize(items, Item::default());
        self.sub_group_barriers.resize(items.div_ceil(1 << self.sub_group_shift), 0);
    }

    /// The number of the group that was running at `time`.
    pub fn group_at(&self, time: Time) -> usize {
        self.group_starts.partition_point(|&start| start <= time).saturating_sub(1)
    }

    #[inline]
    pub fn horizon(&self, item: u16, is_local: bool) -> Horizon {
        // Each group has local memory of its own, so what earlier groups left there does not count.
        let (oldest, barrier) = if is_local {
            (self.group_start, self.local_barrier)
        } else {
            (1, self.global_barrier)
        };
        Horizon {
            item,
            oldest,
            acquired: self.items[usize::from(item)].acquired.max(oldest),
            group_start: self.group_start,
            barrier,
            sub_group_barrier: self.sub_group_barriers[usize::from(item) >> self.sub_group_shift],
            sub_group_shift: self.sub_group_shift,
        }
    }

    pub fn barrier(&mut self, local: bool, global: bool) {
        let now = self.tick();
        if local {
            self.local_barrier = now;
        }
        if global {
            self.global_barrier = now;
        }
        // Within the group the flags decide, so only what came from other groups is shared.
        let observed = self.items.iter().map(|item| item.observed).max().unwrap_or(0);
        for item in &mut self.items {
            item.acquired = item.acquired.max(observed.min(self.group_start));
            item.fenced = if global { now } else { item.fenced };
        }
    }

    pub fn sub_group_barrier(&mut self, item: u16) {
        self.sub_group_barriers[usize::from(item) >> self.sub_group_shift] = self.tick();
    }

    pub fn fence(&mut self, item: u16, Synchronizes { acquires, releases }: Synchronizes) {
        let now = self.tick();
        let item = &mut self.items[usize::from(item)];
        if acquires {
            item.acquired = item.acquired.max(item.observed);
        }
        if releases {
            item.fenced = now;
        }
    }

    pub fn atomic_read(
        &mut self,
        item: u16,
        variable: (usize, u64),
        is_local: bool,
        acquires: bool,
    ) {
        let is_current = |&&time: &&Time| !is_local || time > self.group_start;
        let Some(&released) = self.releases.get(&variable).filter(is_current) else { return };
        let item = &mut self.items[usize::from(item)];
        item.observed = item.observed.max(released);
        if acquires {
            item.acquired = item.acquired.max(released);
        }
    }

    pub fn atomic_write(&mut self, item: u16, variable: (usize, u64), releases: bool) {
        let released = if releases { self.tick() } else { self.items[usize::from(item)].fenced };
        if released != 0 {
            let latest = self.releases.entry(variable).or_default();
            *latest = released.max(*latest);
        }
    }
}
