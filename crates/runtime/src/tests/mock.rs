//! A device that moves memory and runs no kernels.
//!
//! With memory of its own it is asynchronous, and as lazy as the contract allows: an operation runs
//! only when something waits for it. So a wait that the runtime forgets shows as a wrong result.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use oxcl_target::Target;

use crate::device::*;
use crate::sync::Mutex;
use crate::{Result, bail, clock, ensure};

/// A fill with this byte fails when it runs.
pub const FAULT: u8 = 0xff;

pub struct Mock(Target, Properties);

impl Mock {
    pub fn boxed(shares_host_memory: bool) -> Box<dyn Device> {
        let properties = Properties {
            shares_host_memory,
            max_allocation_size: 1 << 20,
            base_alignment: 1,
            ..Properties::default()
        };
        Box::new(Self(Target::host(), properties))
    }
}

impl Allocation for Vec<u8> {
    fn address(&self) -> u64 {
        self.as_ptr() as u64
    }
}

impl Device for Mock {
    fn target(&self) -> &Target {
        &self.0
    }

    fn properties(&self) -> &Properties {
        &self.1
    }

    fn allocate(&self, size: usize, _: Placement, _: Owner) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(vec![0_u8; size]))
    }

    fn load(&self, _: Arc<oxcl_compiler::Program>) -> Result<Box<dyn DeviceProgram>> {
        bail!(CL_INVALID_OPERATION, "the mock runs no kernels")
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Lazy { is_asynchronous: !self.1.shares_host_memory, backlog: Arc::default() }))
    }
}

type Step = Box<dyn FnOnce() -> Result<()> + Send>;

#[derive(Default)]
struct Backlog {
    steps: VecDeque<Step>,
    submitted: usize,
    done: usize,
}

struct Lazy {
    is_asynchronous: bool,
    backlog: Arc<Mutex<Backlog>>,
}

/// The point after so many steps of a backlog.
#[derive(Clone)]
struct Mark(Arc<Mutex<Backlog>>, usize);

impl Lazy {
    fn mark(&self) -> Mark {
        Mark(self.backlog.clone(), self.backlog.lock().submitted)
    }

    fn push(&self, step: Step) {
        let mut backlog = self.backlog.lock();
        backlog.steps.push_back(step);
        backlog.submitted += 1;
    }
}

impl Stream for Lazy {
    unsafe fn submit(&self, operation: Operation<'_>) -> Result<()> {
        self.push(match operation {
            Operation::Transfer(transfer) => Box::new(move || {
                // SAFETY: the runtime keeps the memory until the step has run.
                unsafe { transfer.run_on_host() };
                Ok(())
            }),
            Operation::Fill(Fill { to, extent, pattern }) => {
                let pattern = pattern.to_vec();
                Box::new(move || {
                    ensure!(pattern != [FAULT], CL_OUT_OF_RESOURCES, "a fault");
                    // SAFETY: as above.
                    unsafe { Fill { to, extent, pattern: &pattern }.run_on_host() };
                    Ok(())
                })
            }
            Operation::Launch(_) | Operation::Sequence(_) => unreachable!("no program was loaded"),
        });
        if self.is_asynchronous { Ok(()) } else { self.finish() }
    }

    fn is_asynchronous(&self) -> bool {
        self.is_asynchronous
    }

    fn fence(&self, _: crate::device::Purpose) -> Result<Option<Arc<dyn Fence>>> {
        Ok(self.is_asynchronous.then(|| Arc::new(self.mark()) as _))
    }

    fn wait_for(&self, fence: &dyn Fence) -> Result<bool> {
        let mark = (fence as &dyn Any).downcast_ref::<Mark>().unwrap().clone();
        self.push(Box::new(move || mark.reach()));
        Ok(true)
    }

    fn finish(&self) -> Result<()> {
        self.mark().wait()
    }
}

impl Mark {
    fn reach(&self) -> Result<()> {
        let mut outcome = Ok(());
        while !self.is_reached() {
            let step = self.0.lock().steps.pop_front();
            outcome = outcome.and(step.unwrap()());
            self.0.lock().done += 1;
        }
        outcome
    }
}

impl Fence for Mark {
    fn wait(&self) -> Result<()> {
        /// Steps run one at a time, as they might on one GPU.
        static ENGINE: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _running = ENGINE.lock();
        self.reach()
    }

    fn is_reached(&self) -> bool {
        self.0.lock().done >= self.1
    }

    fn time(&self) -> Result<u64> {
        Ok(clock::now())
    }
}
