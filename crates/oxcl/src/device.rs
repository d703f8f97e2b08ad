use std::fmt;
use std::sync::Arc;

use oxcl_runtime::cl::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_QUEUE_PROFILING_ENABLE};
use oxcl_runtime::{Context, DeviceId, PropertyList, Queue};

use crate::Result;
use crate::info::Query;

/// A CPU or a GPU. What one `Device` makes can be used with it and its clones only.
#[derive(Clone)]
pub struct Device {
    pub(crate) id: Arc<DeviceId>,
    pub(crate) queue: Arc<Queue>,
}

impl Device {
    /// Every device, in the order of `oxcl devices`.
    pub fn all() -> Result<Vec<Self>> {
        oxcl_platform::platform().devices(CL_DEVICE_TYPE_ALL)?.into_iter().map(Self::open).collect()
    }

    /// The CPU. This touches no GPU.
    pub fn cpu() -> Result<Self> {
        Self::open(oxcl_platform::platform().devices(CL_DEVICE_TYPE_CPU)?.swap_remove(0))
    }

    fn open(id: Arc<DeviceId>) -> Result<Self> {
        let context = Context::new(std::slice::from_ref(&id), PropertyList::default(), None)?;
        Ok(Self { queue: Queue::new(&context, &id, CL_QUEUE_PROFILING_ENABLE)?, id })
    }

    /// Answers a query, in the type that the query has. It fails if the device lacks the query's extension.
    ///
    /// ```
    /// use oxcl::info::{MaxWorkItemSizes, WarpSizeNv};
    ///
    /// let device = oxcl::Device::cpu()?;
    /// let sizes: Vec<usize> = device.info::<MaxWorkItemSizes>()?;
    /// assert_eq!(sizes.len(), 3);
    /// assert!(device.info::<WarpSizeNv>().is_err());
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn info<Q: Query>(&self) -> Result<Q::Value> {
        Q::ask(self)
    }

    /// The name under which [`compile`](crate::compile) and `oxcl build` know this device, such as `sm_90`.
    pub fn target(&self) -> &str {
        &self.id.target().name
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").field("target", &self.target()).finish_non_exhaustive()
    }
}
