//! Limits that are the same on every device that has the feature.

pub const IMAGE_2D_SIDE: usize = 16384;
pub const IMAGE_3D_SIDE: usize = 2048;
pub const IMAGE_LAYERS: usize = 2048;
/// In texels.
pub const IMAGE_BUFFER_WIDTH: usize = 1 << 27;
pub const IMAGE_ARGUMENTS: u32 = 128;
pub const SAMPLERS: u32 = 32;
pub const PIPE_PACKET_SIZE: u32 = 1 << 16;
pub const PIPE_ARGUMENTS: u32 = 16;
pub const DEVICE_QUEUE_SIZE: u32 = 1 << 20;
pub const DEVICE_QUEUES: u32 = 16;
pub const DEVICE_EVENTS: u32 = 1024;
pub const GLOBAL_VARIABLE_SIZE: usize = 1 << 24;
pub const CONSTANT_BUFFER_SIZE: u64 = 1 << 24;
pub const CONSTANT_ARGUMENTS: u32 = 64;
pub const PRINTF_BUFFER_SIZE: usize = 1 << 20;

/// The sizes that a device tries for a launch's `printf` buffer, in order. The first is far more
/// than it reports, since a record is larger than its text.
pub fn printf_buffer_sizes() -> impl Iterator<Item = usize> {
    [256, 64, 16, 4, 1].into_iter().map(|times| times * PRINTF_BUFFER_SIZE)
}

/// New memory of up to this size is cleared, since real programs read what they never wrote.
/// It is 1 MiB, and room for what the runtime adds to an allocation.
pub const CLEARED_SIZE: usize = (1 << 20) + 4096;
