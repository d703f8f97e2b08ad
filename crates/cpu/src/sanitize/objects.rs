//! Where the objects of one launch lie, and which of them share memory.

use std::ops::Range;

use oxcl_runtime::audit::{self, Prior};
use oxcl_runtime::device::Argument;
use oxcl_sanitize::{Bounds, Checks, Memory, Size};

use super::allocations;
use super::shadow::Shadow;

pub struct Object {
    pub name: String,
    pub memory: Memory,
    /// Where the kernel's pointer points. An object that is not in global memory starts at 0.
    pub address: u64,
    /// `None` for the application's own memory, of which nothing is known.
    pub extent: Option<Range<u64>>,
    pub is_read_only: bool,
    pub is_null: bool,
    /// An index into [`Objects::regions`], if it can be raced on.
    pub region: Option<usize>,
}

/// Memory that one object, or several that overlap, lie in.
pub struct Region {
    pub extent: Range<u64>,
    grain: u32,
    pub is_local: bool,
    pub shadow: Option<Shadow>,
    /// What earlier commands and the host did to it.
    pub prior: Prior,
    /// From the first byte that the checker has seen accessed to the last.
    pub touched: Range<u64>,
    pub is_audited: bool,
    pub is_written: bool,
}

pub struct Objects {
    pub all: Vec<Object>,
    pub regions: Vec<Region>,
    stray_grain: u32,
}

impl Region {
    fn new(extent: Range<u64>, grain: u32, is_local: bool) -> Self {
        let (prior, touched) = (Prior::default(), Range { start: u64::MAX, end: 0 });
        Self {
            extent,
            grain,
            is_local,
            shadow: None,
            prior,
            touched,
            is_audited: false,
            is_written: false,
        }
    }

    fn audit(&mut self) {
        (self.prior, self.is_audited) = (audit::prior(&self.extent), true);
    }

    /// Whether nothing had written any of these bytes when the launch began.
    #[inline]
    pub fn was_unwritten(&self, bytes: Range<u64>) -> bool {
        let gaps = &self.prior.unwritten;
        let gap = gaps.get(gaps.partition_point(|gap| gap.end <= bytes.start));
        gap.is_some_and(|gap| gap.start <= bytes.start && bytes.end <= gap.end)
    }

    /// `None` if there is no memory for it.
    #[inline]
    pub fn shadow(&mut self) -> Option<&mut Shadow> {
        if self.shadow.is_none() {
            self.shadow = Shadow::new(&self.extent, self.grain, self.is_local).ok();
        }
        self.shadow.as_mut()
    }
}

impl Object {
    pub fn bounds(&self, regions: &[Region]) -> Bounds {
        let end = self.extent.as_ref().map_or(0, |extent| extent.end);
        // The checker has to see the reads that may be wrong because of other commands.
        let end = match self.region.map(|index| &regions[index].prior) {
            Some(prior) if prior.is_released || prior.may_race() => 0,
            Some(prior) => {
                let next = prior.unwritten.iter().find(|gap| gap.end > self.address);
                next.map_or(end, |gap| gap.start.min(end))
            }
            None => end,
        };
        let readable = end.saturating_sub(self.address);
        Bounds {
            readable,
            writable: if self.is_read_only { 0 } else { readable },
            address: self.address,
        }
    }
}

impl Objects {
    pub fn new(checks: &Checks, arguments: &[Argument<'_>], globals: u64) -> Self {
        let place = |described: &oxcl_sanitize::Object| {
            let mut object = Object {
                name: described.name.clone(),
                memory: described.memory,
                address: 0,
                extent: None,
                is_read_only: described.memory == Memory::Constant,
                is_null: false,
                region: None,
            };
            match described.size {
                Size::Bytes(size) => object.extent = Some(0..size),
                Size::Variable { offset, bytes } => {
                    object.address = globals + offset;
                    object.extent = Some(object.address..object.address + bytes);
                }
                Size::Argument(index) => match &arguments[index] {
                    &Argument::Local(size) => object.extent = Some(0..size as u64),
                    Argument::Pointer(pointer) => {
                        let bounds = pointer.bounds.clone();
                        object.address = pointer.address;
                        object.extent = bounds.or_else(|| allocations::containing(pointer.address));
                        object.is_read_only |= pointer.read_only;
                        object.is_null = pointer.address == 0;
                    }
                    _ => {}
                },
            }
            object
        };
        let all = checks.objects.iter().map(place).collect();
        let mut objects = Self { all, regions: Vec::new(), stray_grain: checks.stray_grain };
        let mut by_start: Vec<_> = (0..objects.all.len()).collect();
        by_start
            .sort_by_key(|&index| objects.all[index].extent.as_ref().map(|extent| extent.start));
        for index in by_start {
            objects.assign_region(index, checks.objects[index].grain);
        }
        // Program-scope variables come and go unseen by the runtime, so they have no history.
        for (object, described) in objects.all.iter().zip(&checks.objects) {
            if let (Some(index), Size::Argument(_)) = (object.region, described.size)
                && let region @ Region { is_local: false, is_audited: false, .. } =
                    &mut objects.regions[index]
            {
                region.audit();
            }
        }
        objects
    }

    /// Objects come in the order of their addresses, so only the last region can overlap.
    fn assign_region(&mut self, index: usize, grain: u32) {
        let object = &mut self.all[index];
        let is_local = object.memory == Memory::Local;
        let Some(extent) = object.extent.clone().filter(|_| is_local || object.address != 0) else {
            return;
        };
        let grain = grain.min(self.stray_grain);
        match self.regions.last_mut() {
            Some(last) if !is_local && !last.is_local && last.extent.contains(&extent.start) => {
                last.extent.end = last.extent.end.max(extent.end);
                last.grain = last.grain.min(grain);
            }
            _ => self.regions.push(Region::new(extent, grain, is_local)),
        }
        object.region = Some(self.regions.len() - 1);
    }

    /// The global object that a pointer of unknown origin points into.
    pub fn containing(&mut self, address: u64) -> Option<usize> {
        let holds = |object: &Object| {
            object.address != 0 && object.extent.as_ref().is_some_and(|it| it.contains(&address))
        };
        self.all.iter().position(holds).or_else(|| {
            let extent = allocations::containing(address)?;
            let mut region = Region::new(extent.clone(), self.stray_grain, false);
            region.audit();
            self.regions.push(region);
            self.all.push(Object {
                name: format!("allocation at {:#x}", extent.start),
                memory: Memory::Global,
                address: extent.start,
                extent: Some(extent),
                is_read_only: false,
                is_null: false,
                region: Some(self.regions.len() - 1),
            });
            Some(self.all.len() - 1)
        })
    }
}
