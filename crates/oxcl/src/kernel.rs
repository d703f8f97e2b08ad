use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use oxcl_ops::Type;
use oxcl_runtime::{Indirect, Program, WorkSize, ensure};

use crate::argument::{Bound, bind_all};
use crate::buffer::Lock;
use crate::checked::Checked;
use crate::{Argument, Device, Event, Result};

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
    /// mark.run(oxcl::Range::from([2]).offset([1]), &[&marks])?;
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
    pub(crate) program: Arc<Program>,
    pub(crate) device: Device,
    /// Made when it is first needed.
    pub(crate) checked: Option<Checked>,
}

impl Kernel {
    pub(crate) fn new(program: &Arc<Program>, name: &str, device: &Device) -> Result<Self> {
        let kernel = oxcl_runtime::Kernel::new(program, name)?;
        kernel.set_indirect(Indirect::AnyShared(true));
        Ok(Self { kernel, program: program.clone(), device: device.clone(), checked: None })
    }

    /// Like [`Self::run`], but with no check of the kernel's accesses: at full speed, and for any kernel.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let mut negate = device.build("kernel void k(global int *x) { x[get_global_id(0)] *= -1; }", "")?.kernel("k")?;
    /// let x = device.buffer(&[1, 2])?;
    /// // SAFETY: each work-item touches one element of the buffer.
    /// unsafe { negate.launch([x.len()], &[&x]) }?;
    /// assert_eq!(x.read()?, [-1, -2]);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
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
        let arguments = &bind_all(arguments);
        self.set_arguments(&self.kernel, arguments)?;
        // SAFETY: the caller vouches for the kernel.
        Ok(unsafe { self.submit(&self.kernel, true, range.into(), arguments) }?.wait()?.elapsed())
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
        let arguments = &bind_all(arguments);
        self.set_arguments(&self.kernel, arguments)?;
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.submit(&self.kernel, false, range.into(), arguments) }
    }

    /// # Safety
    ///
    /// As for [`Self::enqueue`]. `kernel` is this one or its checked version, and has been given these arguments.
    pub(crate) unsafe fn submit(
        &self,
        kernel: &Arc<oxcl_runtime::Kernel>,
        is_blocking: bool,
        range: Range,
        arguments: &[Bound<'_>],
    ) -> Result<Event> {
        let locks = arguments.iter().filter_map(|argument| argument.lock);
        let _unmapped: Vec<_> = locks.map(Lock::for_command).collect::<Result<_>>()?;
        // SAFETY: the caller vouches for the kernel.
        Event::of(is_blocking, |submission| unsafe {
            self.device.queue.launch(kernel, range.0, submission)
        })
    }

    /// Gives them to `version`, which is this kernel or its checked version.
    pub(crate) fn set_arguments(
        &self,
        version: &oxcl_runtime::Kernel,
        arguments: &[Bound<'_>],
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
        for (index, (parameter, bound)) in parameters.iter().zip(arguments).enumerate() {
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
            version.set_argument(index, bound.value)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.kernel.summary().name).finish_non_exhaustive()
    }
}
