//! Devices and sub-devices, as the application sees them.

use std::ops::Range;
use std::sync::Arc;

use oxcl_target::{Capability, Target};

use crate::device::{Device, Operation, Properties, Side, Stream, Transfer};
use crate::partition::Partition;
use crate::sync::Mutex;
use crate::{Header, Platform, Result};

#[repr(C)]
pub struct DeviceId {
    pub(crate) header: Header,
    pub(crate) platform: Arc<Platform>,
    pub(crate) device: Box<dyn Device>,
    /// The device that this one is a part of, and how that was divided.
    pub(crate) origin: Option<(Arc<DeviceId>, Partition)>,
    /// For the copies that belong to no queue.
    spare_stream: Mutex<Option<Box<dyn Stream>>>,
}

impl DeviceId {
    pub(crate) fn root(platform: Arc<Platform>, device: Box<dyn Device>) -> Arc<Self> {
        Self::new(platform, device, None)
    }

    pub(crate) fn new(
        platform: Arc<Platform>,
        device: Box<dyn Device>,
        origin: Option<(Arc<Self>, Partition)>,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: Header::of::<Self>(),
            platform,
            device,
            origin,
            spare_stream: Mutex::default(),
        })
    }

    pub fn target(&self) -> &Target {
        self.device.target()
    }

    pub fn properties(&self) -> &Properties {
        self.device.properties()
    }

    pub(crate) fn has(&self, capability: Capability) -> bool {
        self.target().has(capability)
    }

    pub fn parent(&self) -> Option<&Arc<Self>> {
        self.origin.as_ref().map(|(parent, _)| parent)
    }

    /// This device, then each that it is a part of.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |device| device.parent().map(Arc::as_ref))
    }

    /// Copies, and waits until that is done.
    ///
    /// # Safety
    ///
    /// Both boxes are valid.
    pub(crate) unsafe fn transfer_now(&self, transfer: Transfer) -> Result<()> {
        // SAFETY: the caller vouches for the memory, which is not used after the stream finishes.
        self.on_spare_stream(|stream| unsafe { stream.submit(Operation::Transfer(transfer)) })
    }

    /// See [`Stream::prefetch`].
    pub(crate) fn prefetch_now(&self, addresses: Range<u64>, to: Side) -> Result<()> {
        self.on_spare_stream(|stream| {
            stream.prefetch(addresses, to);
            Ok(())
        })
    }

    fn on_spare_stream(&self, start: impl FnOnce(&dyn Stream) -> Result<()>) -> Result<()> {
        let mut spare = self.spare_stream.lock();
        let stream = match &mut *spare {
            Some(stream) => stream,
            None => spare.insert(self.device.create_stream()?),
        };
        start(&**stream)?;
        stream.finish()
    }
}
