//! Host memory that reads as zero, and takes room only where it is touched.

use oxcl_system::Mapping;

use crate::device::Allocation;

pub(super) struct Pages(Mapping);

impl Pages {
    pub fn new(size: usize) -> Option<Self> {
        Mapping::new(size).ok().map(Self)
    }
}

impl Allocation for Pages {
    fn address(&self) -> u64 {
        self.0.start() as u64
    }
}
