//! The relocations that LLVM's position-independent code uses on each architecture.

use object::{Architecture, elf};

pub const ARCHITECTURE: Architecture =
    if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };

/// Eight bytes of code that jump to a symbol, and then its address, which serves as its GOT entry.
pub type Link = [u8; 16];
const LINK_ADDRESS: i64 = 8;

pub fn link(target: usize) -> Link {
    let jump: u64 = match ARCHITECTURE {
        // ldr x16, .+8; br x16
        Architecture::Aarch64 => 0xd61f_0200_5800_0050,
        // jmp [rip + 2]; ud2
        _ => 0x0b0f_0000_0002_25ff,
    };
    (u128::from(jump) | (target as u128) << 64).to_le_bytes()
}

/// Makes written code visible to instruction fetch.
#[cfg(target_arch = "aarch64")]
pub fn publish_code(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    // SAFETY: the range is mapped.
    unsafe { __clear_cache(code.as_ptr_range().start, code.as_ptr_range().end) };
}

/// The instruction cache of x86 is coherent.
#[cfg(not(target_arch = "aarch64"))]
pub fn publish_code(_code: &[u8]) {}

/// One relocation, by its addresses.
pub struct Site {
    pub place: i64,
    pub target: i64,
    pub link: i64,
    pub is_external: bool,
    pub addend: i64,
}

impl Site {
    /// Patches the start of `field`. `None` if the type is unknown or the value does not fit.
    pub fn apply(&self, kind: u32, field: &mut [u8]) -> Option<()> {
        match ARCHITECTURE {
            Architecture::Aarch64 => self.apply_aarch64(kind, field),
            _ => self.apply_x86_64(kind, field),
        }
    }

    fn value(&self) -> i64 {
        self.target.wrapping_add(self.addend)
    }

    fn callee(&self) -> i64 {
        if self.is_external { self.link.wrapping_add(self.addend) } else { self.value() }
    }

    fn write_relative(&self, address: i64, field: &mut [u8]) -> Option<()> {
        write(field, i32::try_from(address.wrapping_sub(self.place)).ok()?.to_le_bytes())
    }

    fn apply_x86_64(&self, kind: u32, field: &mut [u8]) -> Option<()> {
        match kind {
            elf::R_X86_64_64 => write(field, self.value().to_le_bytes()),
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => self.write_relative(self.callee(), field),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                self.write_relative((self.link + LINK_ADDRESS).wrapping_add(self.addend), field)
            }
            _ => None,
        }
    }

    fn apply_aarch64(&self, kind: u32, field: &mut [u8]) -> Option<()> {
        let signed = |value: i64, bits: u32| {
            matches!(value >> (bits - 1), 0 | -1).then_some(value as u32 & ((1 << bits) - 1))
        };
        let page = |address: i64| {
            signed((address >> 12) - (self.place >> 12), 21).map(|n| (n & 3) << 29 | (n >> 2) << 5)
        };
        let low = |address: i64, scale: u32| (address as u32 & 0xfff) >> scale << 10;
        let immediate = match kind {
            elf::R_AARCH64_ABS64 => return write(field, self.value().to_le_bytes()),
            elf::R_AARCH64_PREL32 => return self.write_relative(self.value(), field),
            elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
                signed(self.callee().wrapping_sub(self.place) >> 2, 26)?
            }
            elf::R_AARCH64_ADR_PREL_PG_HI21 => page(self.value())?,
            elf::R_AARCH64_ADR_GOT_PAGE => page(self.link + LINK_ADDRESS)?,
            elf::R_AARCH64_LD64_GOT_LO12_NC => low(self.link + LINK_ADDRESS, 3),
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => {
                low(self.value(), 0)
            }
            elf::R_AARCH64_LDST16_ABS_LO12_NC => low(self.value(), 1),
            elf::R_AARCH64_LDST32_ABS_LO12_NC => low(self.value(), 2),
            elf::R_AARCH64_LDST64_ABS_LO12_NC => low(self.value(), 3),
            elf::R_AARCH64_LDST128_ABS_LO12_NC => low(self.value(), 4),
            _ => return None,
        };
        let instruction = u32::from_le_bytes(*field.first_chunk()?);
        write(field, (instruction | immediate).to_le_bytes())
    }
}

fn write<const N: usize>(field: &mut [u8], bytes: [u8; N]) -> Option<()> {
    field.first_chunk_mut().map(|field| *field = bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(kind: u32, instruction: u32, place: i64, target: i64) -> Option<u32> {
        let mut field = instruction.to_le_bytes();
        let site = Site { place, target, link: 0, is_external: false, addend: 0 };
        site.apply_aarch64(kind, &mut field).map(|()| u32::from_le_bytes(field))
    }

    #[test]
    fn aarch64_immediates_are_encoded() {
        // bl .-8; adrp x0, .+0x5000; ldr q0, [x0, 0x230]
        assert_eq!(patched(elf::R_AARCH64_CALL26, 0x9400_0000, 8, 0), Some(0x97ff_fffe));
        let adrp = patched(elf::R_AARCH64_ADR_PREL_PG_HI21, 0x9000_0000, 0xffc, 0x5230);
        assert_eq!(adrp, Some(0xb000_0020));
        let load = patched(elf::R_AARCH64_LDST128_ABS_LO12_NC, 0x3dc0_0000, 0, 0x5230);
        assert_eq!(load, Some(0x3dc0_8c00));
        assert_eq!(patched(elf::R_AARCH64_CALL26, 0x9400_0000, 0, 1 << 27), None);
    }
}
