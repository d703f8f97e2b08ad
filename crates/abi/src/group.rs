//! How a CPU work-group is called.

/// Runs one work-group. `args` is laid out by [`argument_offsets`]; it and `scratch` are aligned to
/// [`SCRATCH_ALIGN`].
#[cfg(not(target_arch = "x86_64"))]
pub type Entry = unsafe extern "C" fn(args: *const u8, group: *const Group, scratch: *mut u8);
/// Code for x86-64 has the System V convention on every system.
#[cfg(target_arch = "x86_64")]
pub type Entry = unsafe extern "sysv64" fn(args: *const u8, group: *const Group, scratch: *mut u8);

/// Defines unsafe functions with the calling convention of kernels.
#[macro_export]
macro_rules! for_kernels {
    ($(fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        #[cfg(not(target_arch = "x86_64"))]
        unsafe extern "C" fn $name $parameters $(-> $result)? $body
        #[cfg(target_arch = "x86_64")]
        unsafe extern "sysv64" fn $name $parameters $(-> $result)? $body
    )*};
}

/// The alignment of `long16`, the largest builtin type.
pub const SCRATCH_ALIGN: usize = 128;

/// A launch is narrow when every global id and the size of every buffer is below this. The margin
/// keeps lanes past the end of a group from wrapping an `int`.
pub const NARROW_LIMIT: u64 = (1 << 31) - (1 << 20);

/// The size and alignment of a pointer or an opaque handle in the argument block.
///
/// A `local` pointer holds a byte offset into scratch, past the bytes that the code itself uses.
/// An image or a pipe holds the address of its record, and a sampler its `CLK_` bits.
pub const HANDLE: (u64, u64) = (8, 8);

/// Where one work-group stands in its launch. Dimensions past `work_dim` have size 1 and id 0.
///
/// A work-item's global id is `global_offset + group_id * enqueued_local_size + local id`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Group {
    pub work_dim: u64,
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    /// Less than `enqueued_local_size` in the last group of a non-uniform range.
    pub local_size: [u64; 3],
    pub enqueued_local_size: [u64; 3],
    pub num_groups: [u64; 3],
    pub group_id: [u64; 3],
    /// The address of a [`crate::printf::Header`].
    pub printf_buffer: u64,
    /// The address of the program-scope variables.
    pub globals: u64,
    /// The address of the device's own state for kernels that enqueue kernels.
    pub device_queue: u64,
    /// The scratch in use, local arguments included.
    pub scratch_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArgumentLayout {
    pub offsets: Vec<u64>,
    pub size: u64,
}

/// Lays out parameters, each given as `(size, alignment)`, in order and as a C struct would be.
/// A struct passed by value lies inline.
pub fn argument_offsets(parameters: impl IntoIterator<Item = (u64, u64)>) -> ArgumentLayout {
    let mut layout = ArgumentLayout::default();
    for (size, align) in parameters {
        let offset = layout.size.next_multiple_of(align.max(1));
        layout.offsets.push(offset);
        layout.size = offset + size;
    }
    layout
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_argument_is_aligned_after_the_last() {
        let layout = argument_offsets([(1, 1), HANDLE, (4, 4), (16, 16), (3, 1)]);
        assert_eq!(layout, ArgumentLayout { offsets: vec![0, 8, 16, 32, 48], size: 51 });
    }
}
