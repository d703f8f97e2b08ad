//! The functions that kernels call, as `oxcl_abi::enqueue` lays down.
//!
//! Their pointers come from the kernel, which answers for them as it does for its own accesses.

use oxcl_abi::enqueue::Range;
use oxcl_compiler::{Flags, ParameterKind};
use oxcl_runtime::device::NdRange;

use super::graph::Event;
use super::{Child, Parent};
use crate::plan;

/// The events and commands that may exist at once: a bound on memory, far above any queue's size.
const MOST_EVENTS: usize = 1 << 22;

/// The `CLK_` status codes.
#[derive(Clone, Copy)]
enum Refusal {
    OutOfResources = -5,
    ArgumentSize = -51,
    WaitList = -57,
    Unexplained = -101,
    Queue = -102,
    Range = -160,
    QueueFull = -161,
}

pub fn find(name: &str) -> Option<*const ()> {
    macro_rules! functions {
        ($($function:ident)*) => {
            match name {
                $(stringify!($function) => Some($function as *const ()),)*
                _ => None,
            }
        };
    }
    functions! {
        get_default_queue enqueue_kernel enqueue_marker
        create_user_event set_user_event_status retain_event release_event is_valid_event
        capture_event_profiling_info
        get_kernel_work_group_size get_kernel_preferred_work_group_size_multiple
        get_kernel_sub_group_count_for_ndrange get_kernel_max_sub_group_size_for_ndrange
    }
}

impl Parent<'_> {
    fn kernel_of(&self, block: u32) -> usize {
        self.family.context.loaded.program.kernels().len() + block as usize
    }

    fn resolve(&self, range: &Range, kernel: usize) -> Result<NdRange, Refusal> {
        let loaded = self.family.context.loaded;
        let used = |sizes: [u64; 3], unused| {
            [0, 1, 2].map(|axis| {
                if axis < range.dimensions { sizes[axis as usize] as usize } else { unused }
            })
        };
        let (offset, global, mut local) =
            (used(range.offset, 0), used(range.global, 1), used(range.local, 1));
        if local.contains(&0) {
            local = loaded.suggest_local_size(kernel, global.map(|size| size.max(1)));
        }
        let must_divide = loaded.program.kernels_and_blocks()[kernel].uniform_groups;
        let fits = |axis: usize| {
            offset[axis].checked_add(global[axis]).is_some()
                && (!must_divide || global[axis].is_multiple_of(local[axis]))
        };
        let is_valid = (1..=3).contains(&range.dimensions)
            && plan::items(local) <= loaded.limits(kernel).max_work_group_size
            && (0..3).all(fits);
        let range = NdRange { dimensions: range.dimensions, offset, global, local };
        is_valid.then_some(range).ok_or(Refusal::Range)
    }

    /// `None` for an empty range, which is as good as a marker.
    unsafe fn child(
        &self,
        range: &Range,
        block: u32,
        captures: *const u8,
        local_sizes: *const u64,
    ) -> Result<Option<Child>, Refusal> {
        let (kernel, program) = (self.kernel_of(block), &self.family.context.loaded.program);
        let range = self.resolve(range, kernel)?;
        let summary = &program.kernels_and_blocks()[kernel];
        let ParameterKind::Value(extent) = summary.parameters[0].kind else {
            return Err(Refusal::Unexplained);
        };
        // SAFETY: the compiler passes the block's captures, and a size for each of its parameters.
        let (captures, local_sizes) = unsafe {
            (
                slice(captures, extent.size as usize),
                slice(local_sizes, summary.parameters.len() - 1),
            )
        };
        if local_sizes.contains(&0) {
            return Err(Refusal::ArgumentSize);
        }
        let local_bytes =
            local_sizes.iter().fold(summary.local_bytes, |sum, &it| sum.saturating_add(it));
        if local_bytes > program.target().limits.local_memory {
            return Err(Refusal::OutOfResources);
        }
        let local_sizes = local_sizes.iter().map(|&size| size as usize).collect();
        let child = Child { kernel, range, captures: captures.to_vec(), local_sizes };
        Ok((!range.global.contains(&0)).then_some(child))
    }

    unsafe fn enqueue(
        &self,
        queue: u64,
        (count, wait_list): (u32, *const Event),
        returned: *mut Event,
        child: Result<Option<Child>, Refusal>,
    ) -> i32 {
        let add = || {
            if matches!(queue, 0 | u64::MAX) {
                return Err(Refusal::Queue);
            }
            if wait_list.is_null() != (count == 0) {
                return Err(Refusal::WaitList);
            }
            // SAFETY: the kernel says that the list is this long.
            let wait_list = unsafe { slice(wait_list, count as usize) }.to_vec();
            let mut graph = self.family.graph.lock();
            if !wait_list.iter().all(|&event| graph.is_valid(event)) {
                return Err(Refusal::WaitList);
            }
            if graph.size() >= MOST_EVENTS {
                return Err(Refusal::QueueFull);
            }
            let event = graph.add_command(self.event, &wait_list, child?);
            if returned.is_null() {
                graph.add_references(event, -1);
            } else {
                // SAFETY: the kernel asked for the event here.
                unsafe { returned.write(event) };
            }
            Ok(())
        };
        let explains = self.family.context.loaded.program.options().flags.contains(Flags::DEBUG);
        match add() {
            Ok(()) => 0,
            Err(refusal) => (if explains { refusal } else { Refusal::Unexplained }) as i32,
        }
    }
}

/// Takes any pointer for an empty slice.
unsafe fn slice<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller vouches for the elements.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } }
}

oxcl_abi::for_kernels! {
    fn get_default_queue(parent: &Parent<'_>) -> u64 {
        parent.family.default_queue
    }

    fn enqueue_kernel(
        parent: &Parent<'_>,
        queue: u64,
        _flags: i32,
        range: &Range,
        count: u32,
        wait_list: *const Event,
        returned: *mut Event,
        block: u32,
        captures: *const u8,
        local_sizes: *const u64,
    ) -> i32 {
        // SAFETY: the kernel answers for its pointers.
        unsafe {
            let child = parent.child(range, block, captures, local_sizes);
            parent.enqueue(queue, (count, wait_list), returned, child)
        }
    }

    fn enqueue_marker(
        parent: &Parent<'_>,
        queue: u64,
        count: u32,
        wait_list: *const Event,
        returned: *mut Event,
    ) -> i32 {
        let marker = if count == 0 { Err(Refusal::WaitList) } else { Ok(None) };
        // SAFETY: the kernel answers for its pointers.
        unsafe { parent.enqueue(queue, (count, wait_list), returned, marker) }
    }

    fn create_user_event(parent: &Parent<'_>) -> Event {
        let mut graph = parent.family.graph.lock();
        if graph.size() < MOST_EVENTS { graph.add_user_event() } else { Event(0) }
    }

    fn set_user_event_status(parent: &Parent<'_>, event: Event, status: i32) {
        parent.family.graph.lock().set_user_status(event, status);
    }

    fn retain_event(parent: &Parent<'_>, event: Event) {
        parent.family.graph.lock().add_references(event, 1);
    }

    fn release_event(parent: &Parent<'_>, event: Event) {
        parent.family.graph.lock().add_references(event, -1);
    }

    fn is_valid_event(parent: &Parent<'_>, event: Event) -> u32 {
        parent.family.graph.lock().is_valid(event).into()
    }

    fn capture_event_profiling_info(
        parent: &Parent<'_>,
        event: Event,
        _name: i32,
        durations: *mut u64,
    ) {
        // SAFETY: global memory outlives the family.
        unsafe { parent.family.graph.lock().capture_profile(event, durations) };
    }

    fn get_kernel_work_group_size(parent: &Parent<'_>, block: u32) -> u32 {
        parent.family.context.loaded.limits(parent.kernel_of(block)).max_work_group_size as u32
    }

    fn get_kernel_preferred_work_group_size_multiple(
        parent: &Parent<'_>,
        block: u32,
    ) -> u32 {
        parent.family.context.loaded.limits(parent.kernel_of(block)).preferred_work_group_multiple
            as u32
    }

    fn get_kernel_sub_group_count_for_ndrange(
        parent: &Parent<'_>,
        range: &Range,
        block: u32,
    ) -> u32 {
        let items =
            parent.resolve(range, parent.kernel_of(block)).map_or(0, |it| plan::items(it.local));
        items.div_ceil(parent.family.context.loaded.sub_group_size(parent.kernel_of(block))) as u32
    }

    fn get_kernel_max_sub_group_size_for_ndrange(parent: &Parent<'_>) -> u32 {
        // A block cannot require a size.
        parent.family.context.loaded.program.target().limits.sub_group_size
    }
}
