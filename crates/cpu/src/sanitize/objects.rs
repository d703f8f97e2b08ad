//! Where the objects of one launch lie, and which of them share memory.

use std::ops::Range;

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
    extent: Range<u64>,
    grain: u32,
    pub is_local: bool,
    shadow: Option<Shadow>,
}

pub struct Objects {
    pub all: Vec<Object>,
    pub regions: Vec<Region>,
    stray_grain: u32,
}

impl Region {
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
    pub fn bounds(&self) -> Bounds {
        let readable =
            self.extent.as_ref().map_or(0, |extent| extent.end.saturating_sub(self.address));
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
                        (object.address, object.extent) = (pointer.address, pointer.bounds.clone());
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
            _ => self.regions.push(Region { extent, grain, is_local, shadow: None }),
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
            let grain = self.stray_grain;
            self.regions.push(Region {
                extent: extent.clone(),
                grain,
                is_local: false,
                shadow: None,
            });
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
