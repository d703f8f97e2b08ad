//! Shuffles that move bytes from block to block.

use crate::x86::instructions::*;
use smallvec::SmallVec;

use super::{Pattern, Pick, two_bits_each};
use crate::mir::{Operand, Reg, Role, args};
use crate::x86::Selector;

impl Selector<'_, '_> {
    pub(super) fn shuffle_across_blocks(&mut self, sources: [Reg; 2], pattern: &Pattern) -> Reg {
        let (bytes, has_two) = (pattern.bytes(), pattern.has_two_sources());
        if let Some(longs) = pattern.elements(8).filter(|_| bytes == 32 && !has_two) {
            return self.unary_with(Vpermpd, bytes, sources[0], two_bits_each(&longs));
        }
        if let Some(result) =
            self.move_blocks(sources, pattern).or_else(|| self.permute_whole(sources, pattern))
        {
            return result;
        }
        if !has_two && let Some(result) = self.by_way_of_words(sources[0], pattern) {
            return result;
        }
        if self.has_mask_registers() {
            // Each byte first gets to the right pair of bytes, in one of two registers.
            let pairs = [0, 1].map(|side| {
                let picks = pattern
                    .0
                    .iter()
                    .skip(side)
                    .step_by(2)
                    .map(|pick| pick.map(|(source, from)| (source, from / 2)));
                self.shuffle(sources, Pattern::new(2, picks))
            });
            return self
                .shuffle(pairs, pattern.map(|to, _, from| Some((to % 2, to / 2 * 2 + from % 2))));
        }
        if !has_two {
            let exchanged = self.unary_with(Vpermpd, bytes, sources[0], 0b01_00_11_10);
            let within = pattern.map(|to, _, from| {
                Some((u8::from(to / 16 != from / 16), to / 16 * 16 + from % 16))
            });
            return self.shuffle([sources[0], exchanged], within);
        }
        let found = self
            .merge_then_permute(sources, pattern)
            .or_else(|| self.shuffle_then_move_blocks(sources, pattern));
        found.unwrap_or_else(|| self.shuffle_apart(sources, pattern))
    }

    fn move_blocks(&mut self, sources: [Reg; 2], pattern: &Pattern) -> Option<Reg> {
        let (bytes, blocks) = (pattern.bytes(), pattern.elements(16)?);
        if !self.has_mask_registers() {
            let selector = |pick: Pick| pick.map_or(0, |(source, block)| 2 * source + block);
            return Some(self.binary_with(
                Vperm2f128,
                bytes,
                sources,
                selector(blocks[0]) | selector(blocks[1]) << 4,
            ));
        }
        // Each half of the result comes from one source.
        let source_of = |half: &[Pick]| {
            let source = half.iter().flatten().next().map_or(0, |pick| pick.0);
            half.iter().flatten().all(|pick| pick.0 == source).then(|| sources[usize::from(source)])
        };
        let (low, high) = blocks.split_at(blocks.len() / 2);
        let place = |at: usize| blocks[at].map_or(0, |pick| pick.1);
        let immediate = if bytes == 64 { two_bits_each(&blocks) } else { place(0) | place(1) << 1 };
        Some(self.binary_with(Vshuff32x4, bytes, [source_of(low)?, source_of(high)?], immediate))
    }

    /// One instruction with a vector of indices.
    pub(super) fn permute_whole(&mut self, sources: [Reg; 2], pattern: &Pattern) -> Option<Reg> {
        let (bytes, has_two) = (pattern.bytes(), pattern.has_two_sources());
        let forms = [(4, [Vpermps, Vpermt2ps]), (2, [Vpermw, Vpermt2w])];
        let count = if self.has_mask_registers() { 2 } else { usize::from(!has_two) };
        let (size, ids, picks) = forms[..count]
            .iter()
            .find_map(|&(size, ids)| Some((size, ids, pattern.elements(size)?)))?;
        let indices = self.indices(size, &picks);
        Some(if has_two {
            self.permute_pair(ids[1], bytes, sources, indices)
        } else {
            self.binary(ids[0], bytes, indices, sources[0])
        })
    }

    pub(in crate::x86) fn permute_pair(
        &mut self,
        id: InstId,
        bytes: u8,
        [low, high]: [Reg; 2],
        indices: Reg,
    ) -> Reg {
        let (low, indices) =
            (Operand::read(low, bytes).with(Role::REUSED), Operand::read(indices, bytes));
        self.vector(id, bytes, &args![low, indices, self.operand(high, bytes)])
    }

    /// One shuffle of words and one within blocks, in either order.
    fn by_way_of_words(&mut self, source: Reg, pattern: &Pattern) -> Option<Reg> {
        // Gives each word a place in a block, of which that has four.
        let deal = |block_and_word: &dyn Fn(u8, u8) -> (u8, u8)| {
            let mut places: SmallVec<[Option<u8>; 16]> =
                SmallVec::from_elem(None, (pattern.bytes() / 4).into());
            let mut place = |(to, _, from): (u8, u8, u8)| {
                let (block, word) = block_and_word(to, from);
                (4 * block..4 * block + 4)
                    .find(|&at| *places[usize::from(at)].get_or_insert(word) == word)
            };
            pattern
                .iter()
                .map(|pick| Some((pick.0, pick.2, 4 * place(pick)?)))
                .collect::<Option<Vec<_>>>()
        };
        let (mut first, mut second) = (pattern.map(|_, _, _| None), pattern.map(|_, _, _| None));
        let mut route = |to: u8, by: u8, from: u8| {
            (first.0[usize::from(by)], second.0[usize::from(to)]) = (Some((0, from)), Some((0, by)))
        };
        let has_one_block_each = |word: &[Pick]| {
            word.iter()
                .flatten()
                .all(|pick| Some(pick.1 / 16) == word.iter().flatten().next().map(|it| it.1 / 16))
        };
        if let Some(dealt) = deal(&|to, from| (to / 16, from / 4)) {
            dealt.into_iter().for_each(|(to, from, word)| route(to, word + from % 4, from));
        } else {
            let dealt = deal(&|to, from| (from / 16, to / 4))
                .filter(|_| pattern.0.chunks(4).all(has_one_block_each))?;
            dealt.into_iter().for_each(|(to, from, word)| route(to, word + to % 4, from));
        }
        let middle = self.shuffle([source; 2], first);
        Some(self.shuffle([middle; 2], second))
    }

    /// For AVX2: one instruction gathers the words of both sources in a register, and another puts them in order.
    fn merge_then_permute(&mut self, sources: [Reg; 2], pattern: &Pattern) -> Option<Reg> {
        let words = pattern.elements(4)?;
        // Either each word keeps its place, or each source gets half of a block.
        let in_halves = |source: u8, from: u8| {
            let is_before = |place: &u8| {
                words.iter().flatten().any(|pick| pick.0 == source && pick.1 % 4 == *place)
            };
            let rank = (0..from % 4).filter(is_before).count() as u8;
            (rank < 2).then_some(from / 4 * 4 + 2 * source + rank)
        };
        let ways: [&dyn Fn(u8, u8) -> Option<u8>; 2] = [&|_, from| Some(from), &in_halves];
        let (merged, order) = ways.into_iter().find_map(|place| {
            let mut merged = [None; 8];
            let mut route = |(source, from): (u8, u8)| {
                place(source, from).filter(|&at| {
                    *merged[usize::from(at)].get_or_insert((source, from)) == (source, from)
                })
            };
            let order: Option<Vec<Pick>> = words
                .iter()
                .map(|pick| pick.map_or(Some(None), |it| Some(Some((0, route(it)?)))))
                .collect();
            Some((merged, order?))
        })?;
        let merged = self.shuffle_lanes(sources, 4, &merged);
        Some(self.shuffle_lanes([merged; 2], 4, &order))
    }

    /// For AVX2, if one instruction makes each block of the result, but in the wrong half of a register.
    fn shuffle_then_move_blocks(&mut self, sources: [Reg; 2], pattern: &Pattern) -> Option<Reg> {
        let plan = |half: &[Pick]| {
            let origin = half.iter().flatten().next()?.1 / 16;
            let block = Pattern(half.into()).map(|_, source, from| Some((source, from % 16)));
            let is_simple = half.iter().flatten().all(|pick| pick.1 / 16 == origin)
                && block.as_instruction().is_some();
            is_simple.then_some((origin, block))
        };
        let plans = [plan(&pattern.0[..16])?, plan(&pattern.0[16..])?];
        let made = plans.each_ref().map(|(_, block)| {
            let upper = block.map(|_, source, from| Some((source, from + 16)));
            self.shuffle(sources, Pattern([&block.0[..], &upper.0].concat().into()))
        });
        Some(self.shuffle_lanes(made, 16, &[Some((0, plans[0].0)), Some((1, plans[1].0))]))
    }
}
