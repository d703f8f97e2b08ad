//! Device-side enqueue. Each builtin becomes a call of the device's function of the same name after
//! [`SYMBOL_PREFIX`], with [`Group::device_queue`](crate::Group) before its own arguments.
//!
//! A block is passed as its number and the address of its captures. Block `n` is the kernel named
//! [`block_name`]`(n)`, which takes the captures by value and then the block's local pointers.
//! `enqueue_kernel` takes the sizes of those as the address of an array of `u64`.

pub const SYMBOL_PREFIX: &str = "oxcl.device.";
pub const BLOCK_PREFIX: &str = "oxcl.block.";

pub fn block_name(number: usize) -> String {
    format!("{BLOCK_PREFIX}{number}")
}

/// An `ndrange_t`. A local size of 0 leaves the choice to the device.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u64; 3],
}
