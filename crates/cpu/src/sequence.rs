//! A command buffer's launches, with their code chosen, their ranges tiled and their arguments laid out.

use std::any::Any;
use std::sync::Arc;

use oxcl_abi::image::Descriptor;
use oxcl_compiler::Uses;
use oxcl_runtime::Result;
use oxcl_runtime::device::versions::Version;
use oxcl_runtime::device::{Argument, Launch, Sequence};

use crate::kernel::Code;
use crate::launch::{Context, Groups, Purpose};
use crate::pool::Pool;
use crate::program::{CpuKernel, Loaded};

pub struct Planned(Vec<Entry>);

struct Entry {
    groups: Groups<'static>,
    /// What the image arguments point to.
    _descriptors: Vec<(usize, Descriptor)>,
    _code: Option<Arc<Version<Code>>>,
    loaded: Arc<Loaded>,
    index: usize,
}

impl Sequence for Planned {}

impl Planned {
    /// `None` if a launch needs something new each time: a `printf` buffer, a queue or a checker.
    pub fn new(pool: &Pool, launches: &[Launch<'_>]) -> Option<Self> {
        launches.iter().map(|launch| Entry::new(pool, launch)).collect::<Option<_>>().map(Self)
    }

    /// # Safety
    ///
    /// Every address among the launches' arguments is still valid.
    pub unsafe fn run(&self, pool: &Pool) -> Result<()> {
        // SAFETY: the caller's promise, and each entry keeps its code and descriptors.
        self.0.iter().try_for_each(|entry| unsafe {
            entry.groups.run(pool, entry.loaded.kernel(entry.index))
        })
    }
}

impl Entry {
    fn new(pool: &Pool, launch: &Launch<'_>) -> Option<Self> {
        let &CpuKernel { ref loaded, index } = (launch.kernel as &dyn Any).downcast_ref()?;
        let kernel = loaded.kernel(index);
        if loaded.is_checked || kernel.summary().uses.intersects(Uses::PRINTF | Uses::ENQUEUE) {
            return None;
        }
        let (mut groups, chosen) = Context::silent(pool, loaded)
            .plan(index, launch.range, launch.arguments, 0, Purpose::Replayed)
            .ok()?;
        let image = |(position, argument): (_, &Argument<'_>)| match argument {
            Argument::Image(image) => Some((position, *image.descriptor)),
            _ => None,
        };
        let descriptors: Vec<_> = launch.arguments.iter().enumerate().filter_map(image).collect();
        for (position, descriptor) in &descriptors {
            groups.set_pointer(kernel.layout.offsets[*position], descriptor);
        }
        Some(Self {
            groups,
            _descriptors: descriptors,
            _code: chosen.best,
            loaded: loaded.clone(),
            index,
        })
    }
}
