//! Kernels that enqueue kernels.
//!
//! A launch from the host and its descendants form a family. A child starts only after its parent
//! has ended, which satisfies every enqueue flag, and children run one at a time on all threads.

pub mod calls;
mod graph;

use oxcl_runtime::device::{Argument, Launch, NdRange};
use oxcl_runtime::sync::Mutex;
use oxcl_runtime::{Result, clock, ensure};

use self::graph::{Event, Graph};
use crate::launch::Context;

struct Family<'a> {
    context: &'a Context<'a>,
    /// The handle of the default queue, or 0.
    default_queue: u64,
    graph: Mutex<Graph<Child>>,
}

/// What a running kernel's `device_queue` points to.
pub struct Parent<'a> {
    family: &'a Family<'a>,
    event: Event,
}

struct Child {
    kernel: usize,
    range: NdRange,
    captures: Vec<u8>,
    local_sizes: Vec<usize>,
}

/// # Safety
///
/// Every address among the arguments is valid.
pub unsafe fn run_family(context: &Context<'_>, kernel: usize, launch: &Launch<'_>) -> Result<()> {
    let (graph, root) = Graph::new();
    let default_queue = launch.default_queue.unwrap_or(0) as u64;
    let family = Family { context, default_queue, graph: Mutex::new(graph) };
    let run = |event, kernel, range: &NdRange, arguments: &[Argument<'_>]| {
        let (parent, start) = (Parent { family: &family, event }, clock::now());
        let device_queue = (&raw const parent).expose_provenance() as u64;
        // SAFETY: the caller vouches for the root's addresses, and children get theirs from it.
        unsafe { context.run(kernel, range, arguments, device_queue) }?;
        family.graph.lock().end(event, start);
        Result::<()>::Ok(())
    };
    run(root, kernel, launch.range, launch.arguments)?;
    while let Some((event, child)) = { family.graph.lock().take_ready() } {
        let locals = child.local_sizes.iter().map(|&size| Argument::Local(size));
        let arguments: Vec<_> =
            [Argument::Value(&child.captures)].into_iter().chain(locals).collect();
        run(event, child.kernel, &child.range, &arguments)?;
    }
    let status = family.graph.lock().status(root);
    ensure!(
        status.is_some(),
        CL_OUT_OF_RESOURCES,
        "an enqueued block waits for a user event that no kernel set"
    );
    ensure!(
        status == Some(0),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        "an enqueued block waited for an event that failed"
    );
    Ok(())
}
