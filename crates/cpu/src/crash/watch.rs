//! Which launch each thread is in. Thread-local storage would lie on the heap.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use oxcl_abi::Group;
use oxcl_runtime::device::Argument;

use super::Pointer;
use crate::kernel::Code;

/// A launch, on the stack of the thread that made it.
pub struct Suspect<'a> {
    /// The code for whole groups, and for short ones.
    pub(super) codes: [Evidence<'a>; 2],
    pub(super) pointers: smallvec::SmallVec<[Pointer; 16]>,
    /// The application's local size.
    pub(super) local: [usize; 3],
}

pub(super) struct Evidence<'a> {
    pub text: Range<usize>,
    pub recipe: [&'a [u8]; 2],
}

impl<'a> Suspect<'a> {
    /// `None` if crashes are not reported.
    #[inline]
    pub fn new(
        codes: [&'a Code; 2],
        arguments: &[Argument<'_>],
        local: [usize; 3],
    ) -> Option<Self> {
        let evidence = |code: &'a Code| {
            let recipe = code.recipe.as_ref()?;
            let recipe = [recipe.variant.bytes(), recipe.program.bytes()];
            Some(Evidence { text: code.image.text(), recipe })
        };
        let codes = [evidence(codes[0])?, evidence(codes[1])?];
        let pointer = |(index, argument): (_, &Argument<'_>)| {
            let Argument::Pointer(pointer) = argument else { return None };
            Some((index, pointer.address, pointer.bounds.as_ref().map(|it| (it.start, it.end))))
        };
        Some(Self {
            codes,
            pointers: arguments.iter().enumerate().filter_map(pointer).collect(),
            local,
        })
    }
}

#[repr(align(64))]
struct Slot {
    /// 0 if the slot is free.
    thread: AtomicUsize,
    suspect: AtomicPtr<()>,
    group: AtomicPtr<Group>,
}

static SLOTS: [Slot; 1024] = [const {
    Slot {
        thread: AtomicUsize::new(0),
        suspect: AtomicPtr::new(null_mut()),
        group: AtomicPtr::new(null_mut()),
    }
}; 1024];

/// This thread, and every slot, starting from one that few other threads start from.
fn slots() -> (usize, impl Iterator<Item = &'static Slot>) {
    let thread = oxcl_system::thread::id();
    let (before, after) = SLOTS.split_at((thread >> 12) % (SLOTS.len() - 3));
    (thread, after.iter().chain(before))
}

/// While it lives, a crash of this thread is the suspect's.
pub struct Watch(Option<&'static Slot>);

impl Watch {
    #[inline]
    pub fn start(suspect: Option<&Suspect<'_>>) -> Self {
        Self(suspect.and_then(|suspect| {
            let (thread, mut slots) = slots();
            let slot = slots
                .find(|slot| slot.thread.compare_exchange(0, thread, Acquire, Relaxed).is_ok())?;
            slot.suspect.store(std::ptr::from_ref(suspect).cast_mut().cast(), Relaxed);
            Some(slot)
        }))
    }

    #[inline]
    pub fn run(&self, group: &Group, work: impl FnOnce()) {
        let note =
            |group: *const Group| self.0.inspect(|it| it.group.store(group.cast_mut(), Relaxed));
        note(group);
        work();
        note(null_mut());
    }
}

impl Drop for Watch {
    #[inline]
    fn drop(&mut self) {
        self.0.inspect(|slot| slot.thread.store(0, Release));
    }
}

/// The launch and the group that this thread is running.
///
/// # Safety
///
/// The result is used only by a signal handler, while that has interrupted the thread.
pub(super) unsafe fn interrupted<'a>() -> Option<(&'a Suspect<'a>, &'a Group)> {
    let (thread, slots) = slots();
    slots.filter(|slot| slot.thread.load(Relaxed) == thread).find_map(|slot| {
        // SAFETY: a group is noted only inside `Watch::run`, which both outlive.
        unsafe {
            let group = slot.group.load(Relaxed).as_ref()?;
            Some((slot.suspect.load(Relaxed).cast::<Suspect<'_>>().as_ref()?, group))
        }
    })
}
