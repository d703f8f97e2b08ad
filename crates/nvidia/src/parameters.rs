//! One grid of a launch, with the values of its parameters, as the driver takes it.

use std::ptr::null_mut;
use std::sync::Arc;

use oxcl_abi::Group;
use oxcl_compiler::Extra;
use oxcl_compiler::gpu::Hidden;
use oxcl_compiler::{DYNAMIC_LOCAL_ALIGN, POINTER_ALIGN};
use oxcl_runtime::device::Argument;
use oxcl_runtime::device::versions::Version;
use oxcl_runtime::{Result, bail, error};
use smallvec::SmallVec;

use crate::cuda::{Current, Handle, KernelNode, cu};
use crate::program::Code;
use crate::{Gpu, image};

const _: () = assert!(Hidden::LOCAL_UNIT == DYNAMIC_LOCAL_ALIGN);

#[derive(Clone)]
pub struct GridLaunch {
    pub function: Handle,
    /// A stamp has none.
    pub version: Option<Arc<Version<Code>>>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub parameters: Parameters,
}

/// The driver reads as many of each value's first bytes as the code declares.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Parameters {
    words: SmallVec<[u64; 40]>,
    starts: SmallVec<[u16; 20]>,
    /// The bytes of dynamic shared memory.
    shared_bytes: u32,
}

impl Parameters {
    pub fn of_address(address: u64) -> Self {
        let mut this = Self::default();
        this.push(address);
        this
    }

    /// Adds all but the last. `reversal` is the value of [`Hidden::Reversal`].
    pub fn fill(
        &mut self,
        gpu: &Arc<Gpu>,
        code: &Code,
        arguments: &[Argument],
        reversal: u64,
    ) -> Result<()> {
        /// The widest type that a field is read as.
        const FIELD_BYTES: usize = 128;
        let mut local_end = code.dynamic_local_bytes;
        for argument in arguments {
            match argument {
                Argument::Value(bytes) => self.push_bytes(bytes),
                Argument::Pointer(pointer) => self.push(pointer.address),
                &Argument::Local(size) => {
                    // No type in it is aligned to more than its size.
                    let align =
                        (1 << size.max(1).ilog2()).clamp(POINTER_ALIGN, DYNAMIC_LOCAL_ALIGN);
                    let start = local_end.next_multiple_of(align);
                    local_end = start + size as u64;
                    self.push(start / POINTER_ALIGN);
                }
                Argument::Image(image) => self.push(image::handle(gpu, image)?),
                &Argument::Sampler(bits) => self.push(bits.into()),
                Argument::Pipe(_) | Argument::Queue(_) => {
                    bail!(CL_INVALID_KERNEL_ARGS, "the GPU has no pipes or device-side queues")
                }
            }
        }
        let image_at = |index: usize| match &arguments[index] {
            Argument::Image(image) => Ok(image),
            _ => Err(error!(CL_INVALID_KERNEL_ARGS, "argument {index} is not an image")),
        };
        for &extra in &code.extras {
            match extra {
                Extra::Texture { image, sampler } => {
                    self.push(image::texture(gpu, image_at(image)?, sampler)?)
                }
                Extra::Field { image, offset } => {
                    let rest = &image_at(image)?.descriptor.as_bytes()[offset..];
                    self.push_bytes(&rest[..rest.len().min(FIELD_BYTES)]);
                }
            }
        }
        for hidden in code.blocks.hidden() {
            match hidden {
                Hidden::Reversal => self.push(reversal),
                Hidden::LocalStride => {
                    let stride =
                        (local_end - code.dynamic_local_bytes).div_ceil(Hidden::LOCAL_UNIT);
                    local_end += u64::from(code.blocks.factor() - 1) * stride * Hidden::LOCAL_UNIT;
                    self.push(stride);
                }
            }
        }
        self.shared_bytes = local_end as u32;
        self.starts.push(self.words.len() as u16);
        Ok(())
    }

    /// Sets the last.
    pub fn set_record(&mut self, group: &Group) {
        // SAFETY: the record is all words, with no padding.
        let words = unsafe { &*std::ptr::from_ref(group).cast::<[u64; size_of::<Group>() / 8]>() };
        self.words.truncate(self.starts[self.starts.len() - 1].into());
        self.words.extend_from_slice(words);
    }

    fn push(&mut self, word: u64) {
        self.starts.push(self.words.len() as u16);
        self.words.push(word);
    }

    fn push_bytes(&mut self, bytes: &[u8]) {
        let word = |chunk: &[u8]| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let mut words = bytes.chunks(8).map(word);
        self.push(words.next().unwrap_or(0));
        self.words.extend(words);
    }
}

impl GridLaunch {
    /// Whether the two differ in nothing, if they are of one function.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.grid, self.block, &self.parameters) == (other.grid, other.block, &other.parameters)
    }

    /// During the visit, the node has a pointer to a value of the right size for each of its function's parameters.
    pub fn with_node<T>(&self, visit: impl FnOnce(&KernelNode) -> T) -> T {
        let Parameters { words, starts, shared_bytes } = &self.parameters;
        let mut pointers: SmallVec<[*const u8; 32]> =
            starts.iter().map(|&start| words[start.into()..].as_ptr().cast()).collect();
        visit(&KernelNode {
            function: self.function,
            grid: self.grid,
            block: self.block,
            shared_bytes: *shared_bytes,
            parameters: pointers.as_mut_ptr(),
            extra: null_mut(),
        })
    }

    /// # Safety
    ///
    /// The memory that its parameters lead to is valid until it has finished.
    pub unsafe fn start(&self, current: &Current, stream: Handle) -> Result<()> {
        self.with_node(|node| {
            let KernelNode {
                function,
                grid: [gx, gy, gz],
                block: [x, y, z],
                shared_bytes: shared,
                parameters,
                extra,
            } = *node;
            // SAFETY: the caller's promise, and that of `with_node`.
            unsafe {
                cu!(
                    current,
                    cuLaunchKernel(
                        function, gx, gy, gz, x, y, z, shared, stream, parameters, extra
                    )
                )
            }
        })
    }
}
