use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use oxcl_ops::Type;
use oxcl_runtime::{Indirect, Queue, WorkSize, ensure};

use crate::buffer::Lock;
use crate::{Argument, Event, Result};

/// The work-items of a launch. An array such as `[1920, 1080]` converts to one whose groups the device chooses.
#[derive(Clone, Copy, Debug)]
pub struct Range(pub(crate) WorkSize);

impl Range {
    /// `global` work-items in groups of `local`.
    pub fn grouped<const N: usize>(global: [usize; N], local: [usize; N]) -> Self {
        Self(WorkSize { local: Some(Self::from(local).0.global), ..Self::from(global).0 })
    }

    /// The same range, with global ids that start at `offset`.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let mut mark = device.build("kernel void mark(global int *x) { x[get_global_id(0)] = 1; }", "")?.kernel("mark")?;
    /// let marks = device.zeros::<i32>(4)?;
    /// // SAFETY: the ids are 1 and 2.
    /// unsafe { mark.launch(oxcl::Range::from([2]).offset([1]), &[&marks]) }?;
    /// assert_eq!(marks.read()?, [0, 1, 1, 0]);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn offset<const N: usize>(self, offset: [usize; N]) -> Self {
        let (dimensions, given) = (self.0.dimensions.max(N as u32), Self::from(offset).0.global);
        let offset = std::array::from_fn(|axis| if axis < N { given[axis] } else { 0 });
        Self(WorkSize { dimensions, offset, ..self.0 })
    }
}

impl<const N: usize> From<[usize; N]> for Range {
    fn from(sizes: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a range has one to three dimensions") };
        let global = std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1));
        Self(WorkSize { dimensions: N as u32, offset: [0; 3], global, local: None })
    }
}

/// One kernel of a [`Program`](crate::Program).
pub struct Kernel {
    pub(crate) kernel: Arc<oxcl_runtime::Kernel>,
    queue: Arc<Queue>,
}

impl Kernel {
    pub(crate) fn new(kernel: Arc<oxcl_runtime::Kernel>, queue: Arc<Queue>) -> Self {
        kernel.set_indirect(Indirect::AnyShared(true));
        Self { kernel, queue }
    }

    /// Runs the kernel to its end, and returns how long the device took.
    ///
    /// The number of arguments is checked, and the kind and size of each. So is the scalar type, unless a typedef
    /// or a struct hides it. A buffer of `f32` may stand for a `global float4 *`.
    ///
    /// # Safety
    ///
    /// The kernel must have no undefined behaviour over this range, and above all must stay inside its buffers.
    /// On the CPU it runs in this process, unprotected. [Shared memory](crate::Device::shared) that it reaches other
    /// than through its arguments must be alive and not mapped.
    pub unsafe fn launch(
        &mut self,
        range: impl Into<Range>,
        arguments: &[&dyn Argument],
    ) -> Result<Duration> {
        // SAFETY: the caller vouches for the kernel.
        Ok(unsafe { self.submit(true, range.into(), arguments) }?.wait()?.elapsed())
    }

    /// Like [`Self::launch`], but returns at once. The arguments may be dropped meanwhile.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let mut double = device.build("kernel void k(global int *x) { *x *= 2; }", "")?.kernel("k")?;
    /// let x = device.buffer(&[1])?;
    /// // SAFETY: the buffer has the one element that the kernel touches.
    /// let (first, second) = unsafe { (double.enqueue([1], &[&x])?, double.enqueue([1], &[&x])?) };
    /// assert_eq!(x.read()?, [4]);
    /// assert!(first.wait()?.ended <= second.wait()?.started);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// As for [`Self::launch`], until the kernel has ended.
    pub unsafe fn enqueue(
        &mut self,
        range: impl Into<Range>,
        arguments: &[&dyn Argument],
    ) -> Result<Event> {
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.submit(false, range.into(), arguments) }
    }

    /// # Safety
    ///
    /// As for [`Self::enqueue`].
    unsafe fn submit(
        &mut self,
        is_blocking: bool,
        range: Range,
        arguments: &[&dyn Argument],
    ) -> Result<Event> {
        self.set_arguments(arguments)?;
        let locks = arguments.iter().filter_map(|argument| argument.bind().lock);
        let _unmapped: Vec<_> = locks.map(Lock::for_command).collect::<Result<_>>()?;
        // SAFETY: the caller vouches for the kernel.
        Event::of(is_blocking, |submission| unsafe {
            self.queue.launch(&self.kernel, range.0, submission)
        })
    }

    pub(crate) fn set_arguments(
        &mut self,
        arguments: &[&dyn Argument],
    ) -> oxcl_runtime::Result<()> {
        let (kernel, given) = (&self.kernel, arguments.len());
        let (name, parameters) = (&kernel.summary().name, &kernel.summary().parameters);
        ensure!(
            given >= parameters.len(),
            CL_INVALID_KERNEL_ARGS,
            "{} is missing",
            kernel.describe(given)
        );
        let wanted = parameters.len();
        ensure!(
            given == wanted,
            CL_INVALID_KERNEL_ARGS,
            "the kernel '{name}' takes {wanted} arguments, not {given}"
        );
        for (index, (parameter, argument)) in parameters.iter().zip(arguments).enumerate() {
            let bound = argument.bind();
            if let Some(element) =
                parameter.type_name.trim_end_matches('*').parse().ok().and_then(Type::element)
            {
                let (wanted, given) = (element.to_string(), bound.scalar.unwrap_or("another type"));
                ensure!(
                    wanted == given,
                    CL_INVALID_ARG_VALUE,
                    "{} takes {wanted}, not {given}",
                    kernel.describe(index)
                );
            }
            kernel.set_argument(index, bound.value)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.kernel.summary().name).finish_non_exhaustive()
    }
}
