//! A pipe is a [`Header`] followed by a ring of packets.

/// Where the ring starts, aligned for any packet type.
pub const PACKETS_OFFSET: u64 = 128;

/// The counters only grow, and packet `n` lies in place `n % max_packets`. A `reserve_id_t` is the
/// place of its first packet, or all ones.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub packet_size: u32,
    pub max_packets: u32,
    pub written: u64,
    pub read: u64,
}

impl Header {
    pub fn empty(packet_size: u32, max_packets: u32) -> Self {
        Self { packet_size, max_packets, written: 0, read: 0 }
    }

    /// The size of the header and the ring together.
    pub fn pipe_size(&self) -> u64 {
        PACKETS_OFFSET + u64::from(self.packet_size) * u64::from(self.max_packets)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let sizes = u64::from(self.packet_size) | u64::from(self.max_packets) << 32;
        [sizes, self.written, self.read].iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}
