//! `OXCL_INTERPRET`: holds each pass, and the machine code, to what the interpreter makes of a launch.

use std::ops::Range;

use oxcl_abi::Group;
use oxcl_compiler::{CodeRequest, Finding};
use oxcl_interpret::{Expected, Launch, Memory};
use oxcl_runtime::device::Argument;
use oxcl_runtime::{Result, error};

use crate::kernel::Code;
use crate::program::Loaded;

/// Of a longer launch, only the first groups are interpreted.
pub const MOST_ITEMS: u64 = 4096;

pub struct Check<'a> {
    loaded: &'a Loaded,
    kernel: usize,
    /// The memory that the arguments and the program's variables hold, in ranges that do not overlap.
    ranges: Vec<Range<u64>>,
    launch: Launch,
}

impl<'a> Check<'a> {
    /// # Safety
    ///
    /// Every address among the arguments is valid for as long as this lives.
    pub unsafe fn new(loaded: &'a Loaded, kernel: usize, arguments: &[Argument<'_>]) -> Self {
        let globals = loaded
            .program
            .globals()
            .map(|block| loaded.globals()..loaded.globals() + block.extent.size);
        let mut ranges = Vec::from_iter(globals);
        let convert = |argument: &Argument<'_>| {
            let handle = match *argument {
                Argument::Value(bytes) => return oxcl_interpret::Argument::Bytes(bytes.into()),
                Argument::Local(size) => return oxcl_interpret::Argument::Local(size as u64),
                Argument::Pointer(ref pointer) => {
                    ranges.extend(pointer.bounds.clone());
                    pointer.address
                }
                Argument::Image(ref image) => {
                    let record = image.descriptor.as_bytes();
                    let start = record.as_ptr().expose_provenance() as u64;
                    ranges.extend([start..start + record.len() as u64, image.descriptor.memory()]);
                    start
                }
                Argument::Sampler(bits) => bits.into(),
                // A kernel that uses one is not checked.
                Argument::Pipe(_) | Argument::Queue(_) => 0,
            };
            oxcl_interpret::Argument::Bytes(handle.to_le_bytes().into())
        };
        let arguments = arguments.iter().map(convert).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            earlier.end = earlier.end.max(if overlaps { later.end } else { 0 });
            overlaps
        });
        let launch = Launch {
            groups: Vec::new(),
            arguments,
            // SAFETY: the caller vouches for the addresses.
            memory: unsafe { copy(&ranges) },
            sub_group_size: loaded.sub_group_size(kernel) as u32,
            fuses: loaded.program.target().has_fast_fma(),
        };
        Self { loaded, kernel, ranges, launch }
    }

    /// Checks the passes that made the code for whole groups, and that for short ones. If there is only one kind, gives
    /// what the groups must leave in memory.
    pub fn passes(
        &mut self,
        [whole, short]: [&Code; 2],
        groups: Vec<Group>,
    ) -> Result<Option<Expected>> {
        let is_whole = |group: &Group| {
            std::ptr::eq(whole, short) || group.local_size == group.enqueued_local_size
        };
        let (whole_groups, short_groups): (Vec<_>, Vec<_>) = groups.into_iter().partition(is_whole);
        let expected = self.version(&whole.request, whole_groups)?;
        if short_groups.is_empty() {
            return Ok(expected);
        }
        self.version(&short.request, short_groups).map(|_| None)
    }

    fn version(&mut self, request: &CodeRequest, groups: Vec<Group>) -> Result<Option<Expected>> {
        let program = &self.loaded.program;
        let name = &program.kernels_and_blocks()[self.kernel].name;
        self.launch.groups = groups;
        let history = program
            .cpu_history(self.kernel, request)
            .map_err(|cause| error!(CL_OUT_OF_RESOURCES, "{cause}"))?;
        match history.check(&self.launch) {
            Ok(expected) => {
                tracing::info!("kernel `{name}` keeps its meaning through every pass");
                Ok(Some(expected))
            }
            Err(Finding::Unchecked(cause)) => {
                tracing::info!("kernel `{name}` is not checked: {cause}");
                Ok(None)
            }
            Err(finding) => {
                Err(error!(CL_OUT_OF_RESOURCES, "kernel `{name}` goes wrong {finding}"))
            }
        }
    }

    /// Once the machine code has run the same groups.
    pub fn machine_code(&self, expected: &Expected) -> Result<()> {
        // SAFETY: the caller of `new` vouches for the addresses.
        let found = unsafe { copy(&self.ranges) };
        let name = &self.loaded.program.kernels_and_blocks()[self.kernel].name;
        expected.check(&found).map_err(|fault| {
            error!(CL_OUT_OF_RESOURCES, "kernel `{name}` goes wrong in its machine code: {fault}")
        })
    }
}

unsafe fn copy(ranges: &[Range<u64>]) -> Memory {
    let mut memory = Memory::default();
    for range in ranges.iter().filter(|range| !range.is_empty()) {
        let start = std::ptr::with_exposed_provenance(range.start as usize);
        // SAFETY: the caller vouches for the range.
        let bytes =
            unsafe { std::slice::from_raw_parts(start, (range.end - range.start) as usize) };
        memory.add(range.start, bytes.into());
    }
    memory
}
