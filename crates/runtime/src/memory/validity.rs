//! Which copies of each part of some memory are up to date.

use std::ops::Range;

/// Consecutive spans that cover the memory. Neighbours differ, so there is usually one.
pub(super) struct Validity(Vec<Span>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Span {
    bytes: Range<usize>,
    /// A bit for each place. None is set where nothing has been written.
    places: u64,
}

impl Validity {
    pub fn new(size: usize, places: u64) -> Self {
        Self(vec![Span { bytes: 0..size, places }])
    }

    /// Replaces the places of each span within `bytes` by what `change` makes of them.
    pub fn update<E>(
        &mut self,
        bytes: Range<usize>,
        mut change: impl FnMut(Range<usize>, u64) -> Result<u64, E>,
    ) -> Result<(), E> {
        let (first, end) = (self.split(bytes.start), self.split(bytes.end));
        let outcome = self.0[first..end].iter_mut().try_for_each(|span| {
            span.places = change(span.bytes.clone(), span.places)?;
            Ok(())
        });
        for index in (first.max(1)..self.0.len().min(end + 1)).rev() {
            if self.0[index - 1].places == self.0[index].places {
                self.0[index - 1].bytes.end = self.0.remove(index).bytes.end;
            }
        }
        outcome
    }

    /// Makes a span start at `offset`, unless that is the end, and returns its index.
    fn split(&mut self, offset: usize) -> usize {
        let index = self.0.partition_point(|span| span.bytes.end <= offset);
        match self.0.get_mut(index) {
            Some(span) if span.bytes.start < offset => {
                let head = Span { bytes: span.bytes.start..offset, places: span.places };
                span.bytes.start = offset;
                self.0.insert(index, head);
                index + 1
            }
            _ => index,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn spans_agree_with_a_list_of_bytes(updates in prop::collection::vec((0..=16_usize, 0..=16_usize, 0..4_u64), 0..20)) {
            let (mut validity, mut bytes) = (Validity::new(16, 0), [0; 16]);
            for (a, b, toggled) in updates {
                let range = a.min(b)..a.max(b);
                bytes[range.clone()].iter_mut().for_each(|places| *places ^= toggled);
                validity.update(range, |_, places| Ok::<_, ()>(places ^ toggled)).unwrap();
                let expanded: Vec<_> = validity.0.iter().flat_map(|span| span.bytes.clone().map(|_| span.places)).collect();
                prop_assert_eq!(expanded, bytes);
                prop_assert_eq!(validity.0.len(), bytes.chunk_by(u64::eq).count());
            }
        }
    }
}
