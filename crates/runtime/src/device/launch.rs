//! One launch of a kernel, with its arguments resolved for one device.

use std::ops::Range;

use oxcl_abi::Group;
use oxcl_abi::image::Descriptor;

use super::{Allocation, DeviceKernel};

pub struct Launch<'a> {
    /// What this device's `DeviceProgram::kernel` returned; downcast it through `&dyn Any`.
    pub kernel: &'a dyn DeviceKernel,
    pub range: &'a NdRange,
    /// One for each parameter, of the right kind and size.
    pub arguments: &'a [Argument<'a>],
    /// The size in bytes of the default device-side queue, if there is one.
    pub default_queue: Option<usize>,
}

/// A checked, non-empty range. Unused dimensions have offset 0 and sizes of 1. `local` divides
/// `global` unless the kernel allows non-uniform work-groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: [usize; 3],
}

impl NdRange {
    /// Of a launch of `kernel` over this range.
    pub fn fit(
        &self,
        kernel: &oxcl_compiler::KernelSummary,
        arguments: &[Argument<'_>],
    ) -> oxcl_compiler::Fit {
        let mut fit = oxcl_compiler::Fit {
            low_zeros: self.global.map(|size| size.trailing_zeros().min(6) as u8),
            ..Default::default()
        };
        for (index, (parameter, argument)) in kernel.parameters.iter().zip(arguments).enumerate() {
            let value = match argument {
                &Argument::Value(&([a, b, c, d] | [a, b, c, d, 0, 0, 0, 0]))
                    if parameter.is_integer =>
                {
                    usize::try_from(i32::from_le_bytes([a, b, c, d])).unwrap_or(0)
                }
                _ => continue,
            };
            for axis in (0..self.dimensions as usize)
                .filter(|&axis| value >= self.offset[axis].saturating_add(self.global[axis]))
            {
                fit.above_ids[axis].insert(index);
            }
        }
        fit
    }

    /// Those of a launch of `kernel` over this range.
    pub fn values(
        &self,
        kernel: &oxcl_compiler::KernelSummary,
        arguments: &[Argument<'_>],
    ) -> oxcl_compiler::LaunchValues {
        let integer =
            |(index, (parameter, argument)): (u16, (&crate::Parameter, &Argument<'_>))| {
                match argument {
                    Argument::Value(bytes) if parameter.is_integer => Some((
                        index,
                        bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                    )),
                    _ => None,
                }
            };
        oxcl_compiler::LaunchValues {
            integers: (0..)
                .zip(kernel.parameters.iter().zip(arguments))
                .filter_map(integer)
                .collect(),
            global_size: self
                .global
                .iter()
                .all(|&size| size <= u32::MAX as usize)
                .then(|| self.global.map(|size| size as u32)),
            whole_groups: None,
        }
    }

    /// Where the first work-group stands, with none of the device's addresses filled in.
    #[inline]
    pub fn first_group(&self) -> Group {
        let wide = |sizes: [usize; 3]| sizes.map(|size| size as u64);
        Group {
            work_dim: self.dimensions.into(),
            global_offset: wide(self.offset),
            global_size: wide(self.global),
            local_size: wide(self.local),
            enqueued_local_size: wide(self.local),
            num_groups: wide([0, 1, 2].map(|axis| self.global[axis].div_ceil(self.local[axis]))),
            ..Group::default()
        }
    }
}

pub enum Argument<'a> {
    /// The bytes of a scalar, vector or struct, at any alignment.
    Value(&'a [u8]),
    /// A pointer to global or constant memory.
    Pointer(PointerArgument),
    /// The size in bytes of the memory behind a local pointer. It may be 0.
    Local(usize),
    Image(ImageArgument<'a>),
    /// The bits of [`oxcl_abi::image::sampler`].
    Sampler(u32),
    /// The address of an initialised pipe.
    Pipe(u64),
    /// A device-side queue, by its size in bytes.
    Queue(usize),
}

pub struct PointerArgument {
    /// 0 for a null pointer.
    pub address: u64,
    /// The buffer, sub-buffer or SVM allocation that it points into. `None` for system memory.
    pub bounds: Option<Range<u64>>,
    /// The memory was created with `CL_MEM_READ_ONLY`.
    pub read_only: bool,
}

/// Images are linear memory on every device.
pub struct ImageArgument<'a> {
    pub descriptor: Box<Descriptor>,
    /// The memory that holds it. `None` where that is the application's own.
    pub allocation: Option<&'a dyn Allocation>,
}

/// The answers to kernel queries that depend on the device.
#[derive(Clone, Copy, Debug)]
pub struct KernelLimits {
    pub max_work_group_size: usize,
    pub preferred_work_group_multiple: usize,
}
