//! Puts off freeing until the GPU is idle, since the driver would wait for all that is running.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{Context, Current, Handle, Status};

/// More than this is freed at once, whatever that takes.
const MOST_ITEMS: usize = 256;
const MOST_BYTES: usize = 1 << 30;

/// Something of ours that no work uses any more.
pub enum Garbage {
    /// An address and a size.
    Memory(u64, usize),
    Pinned(u64, usize),
    Module(Handle),
    Library(Handle),
}

#[derive(Default)]
pub struct Bin {
    /// Those that run the application's commands.
    streams: Mutex<Vec<Handle>>,
    items: Mutex<Vec<Garbage>>,
    has_items: AtomicBool,
}

impl Context {
    pub fn watch(self, stream: Handle) {
        self.bin.streams.lock().push(stream);
    }

    /// Call it before the stream is destroyed.
    pub fn unwatch(self, stream: Handle) {
        self.bin.streams.lock().retain(|&other| other != stream);
    }

    pub fn discard(self, garbage: impl IntoIterator<Item = Garbage>) {
        let Ok(current) = self.enter() else { return };
        let mut items = self.bin.items.lock();
        items.extend(garbage);
        self.bin.has_items.store(true, Relaxed);
        let size = |item: &Garbage| match *item {
            Garbage::Memory(_, size) | Garbage::Pinned(_, size) => size,
            Garbage::Module(_) | Garbage::Library(_) => 0,
        };
        let is_full =
            items.len() > MOST_ITEMS || items.iter().map(size).sum::<usize>() > MOST_BYTES;
        drop(items);
        if is_full { self.collect(&current) } else { self.collect_if_idle(&current) }
    }

    pub fn collect_if_idle(self, current: &Current) {
        // SAFETY: a stream is live for as long as it is in the list, which is locked.
        let is_busy =
            |&stream: &Handle| unsafe { (current.cuStreamQuery)(stream) == Status::NOT_READY };
        if self.bin.has_items.load(Relaxed) && !self.bin.streams.lock().iter().any(is_busy) {
            self.collect(current);
        }
    }

    /// Freeing fails only after a fault or during exit, when nothing can be done.
    pub fn collect(self, current: &Current) {
        self.bin.has_items.store(false, Relaxed);
        let items = std::mem::take(&mut *self.bin.items.lock());
        for item in items {
            // SAFETY: each is ours, and no work uses it.
            let _ = unsafe {
                match item {
                    Garbage::Memory(address, _) => (current.cuMemFree_v2)(address),
                    Garbage::Pinned(address, _) => (current.cuMemFreeHost)(address),
                    Garbage::Module(module) => (current.cuModuleUnload)(module),
                    Garbage::Library(library) => current
                        .libraries
                        .as_ref()
                        .map_or(Status::SUCCESS, |it| (it.unload)(library)),
                }
            };
        }
    }
}
