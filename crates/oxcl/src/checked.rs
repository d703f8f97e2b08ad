//! Launches that need no `unsafe`.

use std::sync::Arc;
use std::time::Duration;

use oxcl_runtime::{AddressSpace, KernelArgument, ParameterKind, ensure, error, fork};

use crate::argument::{Bound, bind_all};
use crate::{Argument, Buffer, Device, Event, Kernel, Range, Result};

/// The version of a kernel that checks its accesses.
pub(crate) struct Checked {
    pub kernel: Arc<oxcl_runtime::Kernel>,
    violations: Arc<[String]>,
}

/// Where one checked launch leaves the number of a violation.
pub(crate) struct Verdict {
    number: Buffer<u32>,
    violations: Arc<[String]>,
}

impl Verdict {
    pub fn check(&self) -> Result<()> {
        let index = (self.number.read()?[0] as usize).checked_sub(1);
        match index.and_then(|index| self.violations.get(index)) {
            Some(violation) => Err(error!(CL_OUT_OF_RESOURCES, "{violation}").into()),
            None => Ok(()),
        }
    }
}

impl Kernel {
    /// Runs the kernel to its end with every access checked, and returns how long the device took.
    ///
    /// The number of arguments is checked too, and the kind and size of each. So is the scalar type, unless a typedef
    /// or a struct hides it. A buffer of `f32` may stand for a `global float4 *`.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let mut mark = device.build("kernel void mark(global int *x) { x[get_global_id(0)] = 1; }", "")?.kernel("mark")?;
    /// let marks = device.zeros::<i32>(4)?;
    /// mark.run([3], &[&marks])?;
    /// assert_eq!(marks.read()?, [1, 1, 1, 0]);
    ///
    /// let error = mark.run([5], &[&marks]).unwrap_err().to_string();
    /// assert!(error.starts_with("the kernel 'mark' tried to write outside 'x'"), "{error}");
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    ///
    /// # Why this is safe
    ///
    /// The kernel is compiled with a check before each access, for the CPU and for GPUs alike. An access happens only
    /// if it is aligned and lies within the argument or variable that its pointer came from. A pointer from memory or
    /// from an integer may reach any of this launch's arguments and variables, and nothing else. Otherwise a write is
    /// left out and a read gives zero, the kernel goes on, and this call then fails with the place in the source.
    /// Outside an image, a write is left out and a read gives the border, with no error.
    ///
    /// Nothing is left undefined that the optimiser could use to remove a check. Integers wrap, conversions saturate,
    /// division by zero is by one, private variables start as zero, and `restrict` and the options that reorder
    /// arithmetic or rule out NaN have no effect.
    ///
    /// A kernel may still race, loop for ever, or read local memory that it never wrote. The first and last give
    /// arbitrary bytes in its buffers, and any bytes are an [`Element`](crate::Element).
    ///
    /// # What is refused
    ///
    /// These cannot be checked, and need [`Self::launch`]:
    ///
    /// - inline assembly, pipes, device-side enqueue, and program-scope variables other than constants without pointers;
    /// - a barrier under a condition that depends on a work-item's id, or on memory that is not `constant`;
    /// - `printf` of a pointer other than a literal string, and an image that is chosen at run time;
    /// - a buffer, or two slices of one, for both a `constant` and a `global` parameter.
    pub fn run(
        &mut self,
        range: impl Into<Range>,
        arguments: &[&dyn Argument],
    ) -> Result<Duration> {
        Ok(self.submit_checked(true, range.into(), arguments)?.wait()?.elapsed())
    }

    /// Like [`Self::run`], but returns at once. The arguments may be dropped meanwhile. Only [`Event::wait`] tells of
    /// an access that was left out.
    ///
    /// ```
    /// let device = oxcl::Device::cpu()?;
    /// let mut double = device.build("kernel void k(global int *x) { *x *= 2; }", "")?.kernel("k")?;
    /// let x = device.buffer(&[1])?;
    /// let (first, second) = (double.start([1], &[&x])?, double.start([1], &[&x])?);
    /// assert_eq!(x.read()?, [4]);
    /// assert!(first.wait()?.ended <= second.wait()?.started);
    /// # Ok::<(), oxcl::Error>(())
    /// ```
    pub fn start(&mut self, range: impl Into<Range>, arguments: &[&dyn Argument]) -> Result<Event> {
        self.submit_checked(false, range.into(), arguments)
    }

    fn submit_checked(
        &mut self,
        is_blocking: bool,
        range: Range,
        arguments: &[&dyn Argument],
    ) -> Result<Event> {
        let arguments = &bind_all(arguments);
        let (kernel, verdict) = self.set_checked_arguments(arguments)?;
        // SAFETY: the kernel keeps to its arguments, whose sizes it has been given.
        let event = unsafe { self.submit(&kernel, is_blocking, range, arguments) }?;
        Ok(event.checking([verdict].into()))
    }

    /// Gives the checked kernel, ready to launch.
    pub(crate) fn set_checked_arguments(
        &mut self,
        bound: &[Bound<'_>],
    ) -> Result<(Arc<oxcl_runtime::Kernel>, Arc<Verdict>)> {
        self.set_arguments(&self.kernel, bound)?;
        let parameters = &self.kernel.summary().parameters;
        let buffers_in = |space| {
            let pairs = parameters.iter().zip(bound);
            pairs
                .filter(move |(it, _)| it.kind == ParameterKind::Pointer(space))
                .filter_map(|it| it.1.lock)
        };
        let overlaps = buffers_in(AddressSpace::Constant)
            .any(|constant| buffers_in(AddressSpace::Global).any(|global| global == constant));
        if overlaps {
            return Err(error!(
                CL_INVALID_ARG_VALUE,
                "one buffer is both a constant and a global argument"
            )
            .into());
        }
        if self.checked.is_none() {
            self.checked =
                Some(Checked::new(&self.device, &self.program, &self.kernel.summary().name)?);
        }
        let Checked { kernel, violations } = self.checked.as_ref().expect("it was just made");
        let verdict = Verdict { number: self.device.buffer(&[0])?, violations: violations.clone() };
        self.set_arguments(kernel, bound)?;
        let mut next = bound.len();
        for (_, argument) in
            parameters.iter().zip(bound).filter(|it| matches!(it.0.kind, ParameterKind::Pointer(_)))
        {
            kernel.set_argument(
                next,
                KernelArgument::Bytes(&size_of_pointee(argument.value)?.to_ne_bytes()),
            )?;
            next += 1;
        }
        kernel.set_argument(next, verdict.number.bind().value)?;
        Ok((kernel.clone(), Arc::new(verdict)))
    }
}

fn size_of_pointee(argument: KernelArgument<'_>) -> oxcl_runtime::Result<u64> {
    let size = match argument {
        KernelArgument::Memory(Some(memory)) => memory.size(),
        KernelArgument::Local(size) => size,
        _ => 0,
    };
    ensure!(size > 0, CL_INVALID_ARG_SIZE, "a pointer argument has no memory");
    Ok(size as u64)
}

impl Checked {
    fn new(device: &Device, program: &oxcl_runtime::Program, name: &str) -> Result<Self> {
        let binary = program.binaries().swap_remove(0);
        let confined = fork::excluded(|| {
            let program = oxcl_compiler::Program::from_binary(&binary, device.id.target())?;
            let index = program.kernels().iter().position(|kernel| kernel.name == name);
            program.confine(index.expect("the binary is of the kernel's own program"))
        });
        let confined = confined.map_err(|cause| error!(CL_INVALID_KERNEL, "{cause}"))?;
        let violations =
            confined.violations.iter().map(|what| format!("the kernel '{name}' {what}"));
        let kernel = device.load(&confined.program.to_binary())?.kernel(name)?.kernel;
        Ok(Self { kernel, violations: violations.collect() })
    }
}
