//! Shuffles that keep each byte in its block.

use crate::x86::instructions::*;
use oxcl_ir::Type;

use super::{Pattern, two_bits_each};
use crate::mir::Reg;
use crate::x86::Selector;

const UNPACKS: [(u8, [InstId; 2]); 4] = [
    (8, [Vunpcklpd, Vunpckhpd]),
    (4, [Vunpcklps, Vunpckhps]),
    (2, [Vpunpcklwd, Vpunpckhwd]),
    (1, [Vpunpcklbw, Vpunpckhbw]),
];

impl Pattern {
    /// What it does in every block, if that is the same.
    pub(super) fn of_one_block(&self) -> Option<Self> {
        let mut block = Self::new(1, []);
        let agrees = |(to, source, from): (u8, u8, u8)| {
            *block.0[usize::from(to % 16)].get_or_insert((source, from % 16)) == (source, from % 16)
        };
        self.iter().all(agrees).then_some(block)
    }

    /// The instruction that does this to a block of two sources, its immediate, and whether the two change places.
    pub(super) fn as_instruction(&self) -> Option<(InstId, Option<u8>, bool)> {
        let in_order = |block: &Self| {
            for (size, ids) in UNPACKS {
                let unpacks = |start: u8| {
                    block.is(|to| (to / size % 2, start + to / (2 * size) * size + to % size))
                };
                if let Some(half) = [0, 8].into_iter().position(unpacks) {
                    return Some((ids[half], None));
                }
            }
            if let Some(words) =
                block.elements(4).filter(|_| block.iter().all(|(to, source, _)| source == to / 8))
            {
                return Some((Vshufps, Some(two_bits_each(&words))));
            }
            let (to, source, from) = block.iter().next()?;
            let count = (from + 16 * (1 - source))
                .checked_sub(to)
                .filter(|count| (1..16).contains(count))?;
            block
                .is(|to| (1 - (to + count) / 16, (to + count) % 16))
                .then_some((Vpalignr, Some(count)))
        };
        [(self, false), (&self.swapped(), true)].into_iter().find_map(|(block, is_swapped)| {
            in_order(block).map(|(id, immediate)| (id, immediate, is_swapped))
        })
    }
}

impl Selector<'_, '_> {
    pub(super) fn shuffle_within_blocks(&mut self, [a, b]: [Reg; 2], pattern: &Pattern) -> Reg {
        let (bytes, block) = (pattern.bytes(), pattern.of_one_block());
        if !pattern.has_two_sources() {
            if let Some(words) = block.and_then(|block| block.elements(4)) {
                return self.unary_with(Vpshufd, bytes, a, two_bits_each(&words));
            }
            let indices = self.indices(1, &pattern.map(|_, _, from| Some((0, from % 16))).0);
            return self.binary(Vpshufb, bytes, a, indices);
        }
        let is_blend = pattern.iter().all(|(to, _, from)| to == from);
        let found = block.as_ref().and_then(Pattern::as_instruction);
        if let Some((id, immediate, is_swapped)) =
            found.filter(|_| !is_blend || self.has_mask_registers())
        {
            let [a, b] = if is_swapped { [b, a] } else { [a, b] };
            return match immediate {
                Some(immediate) => self.binary_with(id, bytes, [a, b], immediate),
                _ => self.binary(id, bytes, a, b),
            };
        }
        if is_blend {
            return self.blend_bytes([a, b], pattern, block);
        }
        self.permute_whole([a, b], pattern).unwrap_or_else(|| self.shuffle_apart([a, b], pattern))
    }

    fn blend_bytes(&mut self, [a, b]: [Reg; 2], pattern: &Pattern, block: Option<Pattern>) -> Reg {
        let (bytes, words) = (pattern.bytes(), pattern.elements(4));
        let bits = |picks: &[super::Pick]| {
            picks.iter().rfold(0, |bits, pick| bits << 1 | u64::from(pick.map_or(0, |it| it.0)))
        };
        let of_bytes = Type::I8.with_lanes(bytes.into());
        if self.has_mask_registers() {
            let (ty, bits) = words.map_or((of_bytes, bits(&pattern.0)), |words| {
                (Type::I32.with_lanes(words.len() as u16), bits(&words))
            });
            let mask = self.mask_constant(bits);
            return self.blend_by(mask, ty, b, a);
        }
        match (words, block.and_then(|block| block.elements(2))) {
            (Some(words), _) => self.binary_with(Vblendps, bytes, [a, b], bits(&words) as u8),
            (_, Some(shorts)) => self.binary_with(Vpblendw, bytes, [a, b], bits(&shorts) as u8),
            _ => {
                let mask: Vec<_> =
                    pattern.0.iter().map(|pick| pick.map_or(0, |it| it.0.wrapping_neg())).collect();
                let mask = self.literal(&mask);
                self.blend_by(mask, of_bytes, b, a)
            }
        }
    }
}
