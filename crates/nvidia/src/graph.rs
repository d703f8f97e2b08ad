//! A chain of launches as a CUDA graph, which one call starts.

use std::any::Any;
use std::ptr::{null, null_mut};

use oxcl_runtime::device::{Launch, Sequence};
use oxcl_runtime::{Result, error};
use parking_lot::Mutex;

use crate::cuda::{Context, Current, Handle, cu};
use crate::kernel::GpuKernel;
use crate::parameters::GridLaunch;

pub struct Graph {
    context: Context,
    graph: Handle,
    executable: Handle,
    nodes: Vec<(Handle, GridLaunch)>,
}

/// A command buffer's launches. The driver does not let two threads use a graph at a time.
pub struct Recording(pub Mutex<Graph>);

impl Sequence for Recording {}

impl Recording {
    pub fn new(context: Context, launches: &[Launch]) -> Result<Self> {
        let (mut grids, mut is_backwards) = (Vec::new(), true);
        for launch in launches {
            let turns_round = || {
                is_backwards ^= true;
                is_backwards
            };
            GpuKernel::of(launch)?.each_recorded_grid(launch, turns_round, |grid| {
                grids.push(grid.clone());
                Ok(())
            })?;
        }
        Ok(Self(Graph::new(context, &grids)?.into()))
    }

    pub fn of(sequence: &dyn Sequence) -> Result<&Self> {
        let recording = (sequence as &dyn Any).downcast_ref();
        recording
            .ok_or_else(|| error!(CL_INVALID_DEVICE, "the commands were not prepared for a GPU"))
    }
}

impl Graph {
    /// Each grid depends on the one before.
    pub fn new(context: Context, grids: &[GridLaunch]) -> Result<Self> {
        let (current, none) = (context.enter()?, Handle::default());
        let mut this = Self { context, graph: none, executable: none, nodes: Vec::new() };
        // SAFETY: the outputs are valid or optional, and the driver copies each node's parameters.
        unsafe {
            cu!(current, cuGraphCreate(&mut this.graph, 0))?;
            for grid in grids {
                let (before, mut added) = (this.nodes.last().map(|last| &raw const last.0), none);
                let (dependency, count) = (before.unwrap_or(null()), before.iter().len());
                grid.with_node(|node| {
                    cu!(
                        current,
                        cuGraphAddKernelNode(&mut added, this.graph, dependency, count, node)
                    )
                })?;
                this.nodes.push((added, grid.clone()));
            }
            cu!(
                current,
                cuGraphInstantiate(&mut this.executable, this.graph, null_mut(), null_mut(), 0)
            )?;
        }
        Ok(this)
    }

    pub fn has_functions_of(&self, grids: &[GridLaunch]) -> bool {
        self.nodes.iter().map(|node| node.1.function).eq(grids.iter().map(|grid| grid.function))
    }

    /// Takes on the sizes and parameters of grids whose functions it has. Earlier launches keep theirs.
    pub fn update(&mut self, current: &Current, grids: &[GridLaunch]) -> Result<()> {
        let set = current.cuGraphExecKernelNodeSetParams;
        let set =
            set.ok_or_else(|| error!(CL_OUT_OF_RESOURCES, "the driver cannot update a graph"))?;
        for ((handle, held), grid) in
            self.nodes.iter_mut().zip(grids).filter(|it| !it.0.1.is_like(it.1))
        {
            // SAFETY: the node is one of this graph's, and the driver copies the parameters.
            let status = grid.with_node(|node| unsafe { set(self.executable, *handle, node) });
            current.check("cuGraphExecKernelNodeSetParams", status)?;
            held.clone_from(grid);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The launches' arguments are valid until it has finished.
    pub unsafe fn launch(&mut self, current: &Current, stream: Handle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { cu!(current, cuGraphLaunch(self.executable, stream)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: both are ours or null, which the driver refuses. It lets launches finish.
        self.context.release(|api| unsafe {
            let _ = (api.cuGraphExecDestroy)(self.executable);
            (api.cuGraphDestroy)(self.graph)
        });
    }
}
