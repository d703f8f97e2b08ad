//! A command buffer's launches as a CUDA graph, which one call starts.

use std::any::Any;
use std::ptr::null_mut;

use oxcl_runtime::device::{Launch, Sequence};
use oxcl_runtime::{Result, error};
use parking_lot::Mutex;

use crate::cuda::{Context, Current, Handle, cu};
use crate::kernel::GpuKernel;

pub struct Graph {
    context: Context,
    /// The driver does not let two threads use one at a time.
    executable: Mutex<Handle>,
}

impl Sequence for Graph {}

impl Graph {
    pub fn new(context: Context, launches: &[Launch]) -> Result<Self> {
        let (current, [mut graph, mut executable]) = (context.enter()?, [Handle::default(); 2]);
        // SAFETY: the outputs are valid or optional, and an executable does not need its graph.
        unsafe {
            cu!(current, cuGraphCreate(&mut graph, 0))?;
            let made = add_chain(&current, graph, launches).and_then(|()| {
                cu!(current, cuGraphInstantiate(&mut executable, graph, null_mut(), null_mut(), 0))
            });
            let _ = (current.cuGraphDestroy)(graph);
            made.map(|()| Self { context, executable: executable.into() })
        }
    }

    pub fn of(sequence: &dyn Sequence) -> Result<&Self> {
        let graph = (sequence as &dyn Any).downcast_ref();
        graph.ok_or_else(|| error!(CL_INVALID_DEVICE, "the commands were not prepared for a GPU"))
    }

    /// # Safety
    ///
    /// The launches' arguments are valid until it has finished.
    pub unsafe fn launch(&self, stream: Handle) -> Result<()> {
        let current = self.context.enter()?;
        // SAFETY: the caller's promise.
        unsafe { cu!(current, cuGraphLaunch(*self.executable.lock(), stream)) }
    }
}

/// Adds a node for each grid, which depends on the one before.
fn add_chain(current: &Current, graph: Handle, launches: &[Launch]) -> Result<()> {
    let mut last = Handle::default();
    launches.iter().try_for_each(|launch| {
        GpuKernel::of(launch)?.each_grid(launch, 0, |node| {
            let before = last;
            let count = usize::from(before != Handle::default());
            let dependencies = if count == 0 { std::ptr::null() } else { &raw const before };
            // SAFETY: the node is valid, and the driver copies its parameters.
            unsafe {
                cu!(current, cuGraphAddKernelNode(&mut last, graph, dependencies, count, node))
            }
        })
    })
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the executable is ours, and the runtime keeps it until its launches have finished.
        self.context.release(|api| unsafe { (api.cuGraphExecDestroy)(*self.executable.lock()) });
    }
}
