//! Times launches by a tiny kernel, which writes the GPU's clock to the host's memory.
//!
//! A timed event costs the host and the GPU several times what a short kernel does. A stamp is one more launch, so it
//! joins the graph of the kernel that it times, and the host sees it arrive without asking the driver.

use std::collections::VecDeque;
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use oxcl_runtime::device::Fence;
use oxcl_runtime::{Result, clock, error};
use parking_lot::Mutex;

use crate::cuda::{Context, Handle, Status, cu};
use crate::event::{EPOCH_NANOSECONDS, GpuFence};
use crate::graph::Graph;
use crate::launcher::Launcher;
use crate::memory::Pinned;
use crate::parameters::{GridLaunch, Parameters};

/// The stamps that can be under way. A power of two.
const SLOTS: usize = 4096;
/// The commands in a row that a stream needs to itself. A stamp could wait behind another stream's kernel, and a few
/// launches would not repay their graphs.
const ALONE: u32 = 64;
/// How often a wait looks at its slot before it asks the driver whether the GPU has failed.
const LOOKS: usize = 1024;

/// The count of stamps is the GPU's, so that all their launches are alike and no graph needs an update. The fence lets the
/// host see all that earlier kernels wrote to its memory.
fn ptx() -> String {
    format!(
        ".version 7.8
.target sm_90
.address_size 64
.global .u32 count;
.visible .entry stamp(.param .u64 ring) {{
	.reg .u32 %number;
	.reg .u64 %time, %slot;
	mov.u64 %time, %globaltimer;
	atom.global.inc.u32 %number, [count], {};
	ld.param.u64 %slot, [ring];
	mad.wide.u32 %slot, %number, 8, %slot;
	max.u64 %time, %time, 1;
	st.release.sys.u64 [%slot], %time;
}}
",
        SLOTS - 1
    )
}

/// A GPU's stamps. One stream has them at a time, since they must arrive in order.
pub struct Stamps {
    /// Zero where no stamp has arrived.
    slots: Pinned,
    function: Handle,
    ring: Mutex<Ring>,
    /// The stream of the last command, and how many in a row it has had.
    last_stream: AtomicU64,
    run: AtomicU32,
    is_out_of_step: AtomicBool,
}

#[derive(Default)]
struct Ring {
    owner: Handle,
    /// The slot of the first that is `awaited`.
    next: usize,
    awaited: VecDeque<Reading>,
    reference: Option<Arc<Reference>>,
}

/// Of the GPU's clock, once it has arrived.
type Reading = Arc<OnceLock<u64>>;

/// A stamp right after an event, which relates the GPU's clock to the host's.
struct Reference {
    made: u64,
    event: GpuFence,
    reading: Reading,
    event_time: OnceLock<Result<u64>>,
}

pub struct Stamp {
    pub launcher: Arc<Launcher>,
    /// How many its launcher had before.
    pub number: u64,
    slot: usize,
    reading: Reading,
    reference: Arc<Reference>,
}

impl Stamps {
    pub fn new(context: Context) -> Result<Self> {
        let (current, slots) = (context.enter()?, Pinned::new(context, 8 * SLOTS)?);
        let (text, [mut module, mut function]) =
            (CString::new(ptx()).unwrap_or_default(), [Handle::default(); 2]);
        // SAFETY: the memory is new and of that size, and the outputs are valid. The module is never unloaded.
        unsafe {
            std::ptr::write_bytes(slots.address as *mut u64, 0, SLOTS);
            cu!(
                current,
                cuModuleLoadDataEx(&mut module, text.as_ptr(), 0, null_mut(), null_mut())
            )?;
            cu!(current, cuModuleGetFunction(&mut function, module, c"stamp".as_ptr()))?;
        }
        let ring = Ring { awaited: vec![Reading::default(); 2].into(), ..Ring::default() }.into();
        let this = Self {
            slots,
            function,
            ring,
            last_stream: 0.into(),
            run: 0.into(),
            is_out_of_step: false.into(),
        };
        // A context's first launch and first graph take the driver long, which no kernel's time should include.
        // SAFETY: the slots last as long as the context.
        unsafe {
            this.launch().start(&current, Handle::default())?;
            Graph::new(context, &[this.launch()])?.launch(&current, Handle::default())?;
        }
        Ok(this)
    }

    pub fn note_work(&self, stream: Handle) {
        let last = self.last_stream.swap(stream.bits(), Relaxed);
        let run = self.run.load(Relaxed).min(ALONE) + 1;
        self.run.store(if last == stream.bits() { run } else { 0 }, Relaxed);
    }

    pub fn launch(&self) -> GridLaunch {
        let parameters = Parameters::of_address(self.slots.address);
        GridLaunch {
            function: self.function,
            version: None,
            grid: [1; 3],
            block: [1; 3],
            parameters,
        }
    }

    /// Whether the next stamp should come with an event.
    pub fn needs_reference(&self) -> bool {
        let is_recent = |it: &Arc<Reference>| clock::now() - it.made < EPOCH_NANOSECONDS;
        !self.ring.lock().reference.as_ref().is_some_and(is_recent)
    }

    pub fn are_for(&self, stream: Handle) -> bool {
        self.last_stream.load(Relaxed) == stream.bits()
            && self.run.load(Relaxed) >= ALONE
            && !self.is_out_of_step.load(Relaxed)
    }

    /// Some that were taken may never start.
    pub fn give_up(&self) {
        self.is_out_of_step.store(true, Relaxed);
    }

    /// The caller must then make the [`Self::launch`]. A `reference` has just been recorded on the same stream.
    pub fn take(
        &self,
        launcher: &Arc<Launcher>,
        number: u64,
        reference: Option<GpuFence>,
    ) -> Option<Stamp> {
        let (mut ring, reading) = (self.ring.lock(), Reading::default());
        self.collect(&mut ring);
        if ring.awaited.len() >= if ring.owner == launcher.stream { SLOTS } else { 1 } {
            return None;
        }
        if let Some(event) = reference {
            let (made, reading, event_time) = (clock::now(), reading.clone(), OnceLock::new());
            ring.reference = Some(Arc::new(Reference { made, event, reading, event_time }));
        }
        let reference = ring.reference.clone()?;
        let slot = (ring.next + ring.awaited.len()) % SLOTS;
        ring.owner = launcher.stream;
        ring.awaited.push_back(reading.clone());
        Some(Stamp { launcher: launcher.clone(), number, slot, reading, reference })
    }

    fn slots(&self) -> &[AtomicU64; SLOTS] {
        // SAFETY: the memory is aligned and of that size, and the GPU writes only whole words.
        unsafe { &*(self.slots.address as *const _) }
    }

    /// Hands out those that have arrived, and frees their slots.
    fn collect(&self, ring: &mut Ring) {
        let slots = self.slots();
        while let time @ 1.. = slots[ring.next].load(Acquire) {
            ring.awaited.pop_front().inspect(|reading| _ = reading.set(time));
            slots[ring.next].store(0, Release);
            ring.next = (ring.next + 1) % SLOTS;
        }
    }
}

impl Stamp {
    fn has_arrived(&self) -> bool {
        if let (None, Some(stamps)) = (self.reading.get(), &self.launcher.gpu.stamps)
            && stamps.slots()[self.slot].load(Acquire) != 0
        {
            stamps.collect(&mut stamps.ring.lock());
        }
        self.reading.get().is_some()
    }

    /// Of the GPU's own clock, in nanoseconds.
    pub fn reading(&self) -> Result<u64> {
        self.has_arrived();
        read(&self.reading)
    }
}

fn read(reading: &Reading) -> Result<u64> {
    reading.get().copied().ok_or_else(|| error!(CL_OUT_OF_RESOURCES, "the launch did not end"))
}

impl Fence for Stamp {
    fn wait(&self) -> Result<()> {
        let current = self.launcher.release(self)?;
        current.wait(|api| {
            if (0..LOOKS).inspect(|_| std::hint::spin_loop()).any(|_| self.has_arrived()) {
                return Status::SUCCESS;
            }
            // SAFETY: the stream is live.
            unsafe { (api.cuStreamQuery)(self.launcher.stream) }
        })?;
        self.launcher.gpu.context.collect_if_idle(&current);
        // If it is missing, the launcher knows why.
        self.reading().map(drop).or_else(|error| self.launcher.flush().and(Err(error)))
    }

    fn is_reached(&self) -> bool {
        let Ok(current) = self.launcher.release(self) else { return true };
        // SAFETY: the stream is live.
        let is_over =
            || unsafe { (current.cuStreamQuery)(self.launcher.stream) != Status::NOT_READY };
        self.has_arrived() || is_over()
    }

    fn can_hold_streams(&self) -> bool {
        false
    }

    fn time(&self) -> Result<u64> {
        let Reference { event, reading, event_time, .. } = &*self.reference;
        let since = self.reading()?.saturating_sub(read(reading)?);
        Ok(event_time.get_or_init(|| event.time()).clone()? + since)
    }
}
