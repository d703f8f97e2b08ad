//! Finds instructions for a shuffle of two registers.
//!
//! Most instructions work within blocks of 16 bytes. Those that cross blocks move whole words, or more.

mod across;
mod within;

use crate::x86::instructions::*;
use oxcl_target::CpuLevel;
use smallvec::SmallVec;

use super::Selector;
use crate::mir::{Operand, Reg, args};
use crate::select::{Pattern, Pick};

/// The immediate that has two bits for each pick.
fn two_bits_each(picks: &[Pick]) -> u8 {
    picks.iter().rfold(0, |bits, pick| bits << 2 | pick.map_or(0, |pick| pick.1 % 4))
}

impl Selector<'_, '_> {
    /// The lanes have a `size`.
    pub(super) fn shuffle_lanes(&mut self, sources: [Reg; 2], size: u8, picks: &[Pick]) -> Reg {
        self.shuffle(sources, Pattern::new(size, picks.iter().copied()))
    }

    pub(super) fn shuffle(&mut self, sources: [Reg; 2], pattern: Pattern) -> Reg {
        let (sources, mut pattern) = pattern.simplified(sources);
        if pattern.is(|to| (0, to)) {
            return sources[0];
        }
        let cover = |last: Option<u8>| (last.unwrap_or(0) + 1).next_power_of_two().max(16);
        let (written, read) = (
            cover(pattern.iter().map(|it| it.0).max()),
            cover(pattern.iter().map(|it| it.2).max()),
        );
        pattern.0.truncate(written.into());
        if read > written {
            if let Some(result) = self.shuffle_pieces(sources, &pattern, read) {
                return result;
            }
            pattern.0.resize(read.into(), None);
        }
        let (bytes, half) = (pattern.bytes(), pattern.bytes() / 2);
        if let Some(size) = [8, 4, 2, 1].into_iter().find(|&size| pattern.is(|to| (0, to % size)))
            && self.level != CpuLevel::Sse4
            && (bytes > 16 || size < 4)
        {
            let id =
                [Vpbroadcastb, Vpbroadcastw, Vbroadcastss, Vbroadcastsd][size.ilog2() as usize];
            return self.vector(id, bytes, &args![self.operand(sources[0], size)]);
        }
        let mut joins = [(0, 0), (0, 1), (1, 0)].into_iter().filter(|_| bytes > 16);
        if let Some((low, high)) = joins
            .find(|&(low, high)| pattern.is(|to| (if to < half { low } else { high }, to % half)))
        {
            let (low, high) = (
                Operand::read(sources[usize::from(low)], bytes),
                self.operand(sources[usize::from(high)], half),
            );
            return self.vector(
                if bytes == 32 { Vinsertf128 } else { Vinsertf64x4 },
                bytes,
                &args![low, high, 1],
            );
        }
        if pattern.iter().all(|(to, _, from)| to / 16 == from / 16) {
            self.shuffle_within_blocks(sources, &pattern)
        } else {
            self.shuffle_across_blocks(sources, &pattern)
        }
    }

    /// For a result that is shorter than its sources, and needs at most two pieces of its own length from them.
    fn shuffle_pieces(&mut self, sources: [Reg; 2], pattern: &Pattern, read: u8) -> Option<Reg> {
        let bytes = pattern.bytes();
        let mut pieces: SmallVec<[_; 64]> =
            pattern.iter().map(|(_, source, from)| (source, from / bytes)).collect();
        pieces.sort_unstable();
        pieces.dedup();
        // One instruction moves any words of one register.
        if pieces.len() > 2
            || pieces.len() == 2
                && !pattern.has_two_sources()
                && (pattern.elements(4).is_some() || !self.has_mask_registers())
        {
            return None;
        }
        let halves = [pieces[0], pieces[pieces.len() - 1]].map(|(source, piece)| {
            match (sources[usize::from(source)], piece) {
                (reg, 0) => reg,
                (reg, _) => self.vector(
                    if bytes == 16 { Vextractf128 } else { Vextractf64x4 },
                    bytes,
                    &args![Operand::read(reg, read), i64::from(piece)],
                ),
            }
        });
        Some(self.shuffle(
            halves,
            pattern.map(|_, source, from| {
                Some((u8::from((source, from / bytes) != pieces[0]), from % bytes))
            }),
        ))
    }

    /// Shuffles each source by itself, and blends.
    fn shuffle_apart(&mut self, sources: [Reg; 2], pattern: &Pattern) -> Reg {
        let placed = [0, 1].map(|side| {
            self.shuffle(
                sources,
                pattern.map(|_, source, from| (source == side).then_some((source, from))),
            )
        });
        self.shuffle(placed, pattern.map(|to, source, _| Some((source, to))))
    }

    /// The indices of elements of a `size`. Those of the second source follow those of the first.
    fn indices(&mut self, size: u8, picks: &[Pick]) -> Reg {
        let index = |pick: &Pick| {
            u64::from(pick.map_or(0, |(source, from)| source * picks.len() as u8 + from))
        };
        let bytes: Vec<_> = picks
            .iter()
            .flat_map(|pick| index(pick).to_le_bytes().into_iter().take(size.into()))
            .collect();
        self.literal(&bytes)
    }
}
