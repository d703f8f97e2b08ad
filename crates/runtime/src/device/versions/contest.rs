//! Times a challenger against the best code so far, on launches whose work may differ.
//!
//! The two run in pairs of launches of about one size, and take turns to go first. Only the ratios within pairs count.

use std::time::Duration;

/// The share of the time that a challenger must save.
const LEAST_GAIN: f32 = 0.04;
/// A challenger that takes this many times as long gets few chances.
const HOPELESS: f32 = 1.3;
/// A verdict needs the fewest pairs and the seconds, or else the most pairs.
const FEWEST_PAIRS: usize = 4;
const MOST_PAIRS: usize = 32;
const ENOUGH_SECONDS: f32 = 0.02;

#[derive(Default)]
pub struct Contest {
    /// The first launch of each pair that is still open.
    open: Vec<Sample>,
    /// The challenger's time over the other's, in rising order.
    ratios: Vec<f32>,
    seconds: f32,
}

struct Sample {
    size_class: u32,
    is_challenger: bool,
    seconds_per_item: f32,
}

impl Contest {
    pub fn is_challengers_turn(&self, items: usize) -> bool {
        let first = self.open.iter().find(|sample| sample.size_class == size_class(items));
        first.map_or(self.ratios.len() % 2 == 1, |first| !first.is_challenger)
    }

    /// Gives the seconds that the challenger lost, if this ends a pair.
    pub fn record(&mut self, is_challenger: bool, items: usize, time: Duration) -> f32 {
        let (size_class, now) = (size_class(items), time.as_secs_f32() / items as f32);
        let first = self.open.extract_if(.., |sample| sample.size_class == size_class).next();
        let Some(first) = first.filter(|first| first.is_challenger != is_challenger) else {
            self.open.push(Sample { size_class, is_challenger, seconds_per_item: now });
            return 0.0;
        };
        let (challenger, other) = if is_challenger {
            (now, first.seconds_per_item)
        } else {
            (first.seconds_per_item, now)
        };
        let ratio = challenger / other;
        self.ratios.insert(self.ratios.partition_point(|&lower| lower < ratio), ratio);
        self.seconds += other * items as f32;
        (challenger - other).max(0.0) * items as f32
    }

    /// The median so far.
    pub fn ratio(&self) -> f32 {
        self.ratios.get(self.ratios.len() / 2).copied().unwrap_or(1.0)
    }

    /// Whether the challenger wins, once that is known.
    pub fn verdict(&self) -> Option<bool> {
        let pairs = self.ratios.len();
        // Its first run meets cold caches, which only a long launch hides.
        if pairs > usize::from(self.seconds < ENOUGH_SECONDS) && self.ratios[0] > HOPELESS {
            return Some(false);
        }
        let is_over =
            pairs >= MOST_PAIRS || pairs >= FEWEST_PAIRS && self.seconds >= ENOUGH_SECONDS;
        is_over.then(|| self.ratio() < 1.0 - LEAST_GAIN && self.ratios[(pairs - 1) * 3 / 4] < 1.0)
    }
}

fn size_class(items: usize) -> u32 {
    items.max(1).ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `launch` gives the items and the usual microseconds of each.
    fn verdict(ratio: f32, launch: impl Fn(usize) -> (usize, f32)) -> bool {
        let mut contest = Contest::default();
        let verdict = (0..1000).map(launch).find_map(|(items, micros)| {
            let is_challenger = contest.is_challengers_turn(items);
            let time =
                Duration::from_secs_f32(micros * 1e-6 * if is_challenger { ratio } else { 1.0 });
            contest.record(is_challenger, items, time);
            contest.verdict()
        });
        verdict.unwrap()
    }

    #[test]
    fn only_a_faster_challenger_wins_however_the_work_varies() {
        let launches: [fn(usize) -> (usize, f32); 4] = [
            |_| (1000, 50.0),
            |_| (1000, 50_000.0),
            |index| (2000 - index, (2000 - index) as f32),
            |index| (10 << (index % 5), (100 + (10 << (index % 5))) as f32),
        ];
        for launch in launches {
            assert_eq!(
                [0.8, 0.99, 1.1, 3.0].map(|ratio| verdict(ratio, launch)),
                [true, false, false, false]
            );
        }
    }

    #[test]
    fn work_that_alternates_favours_neither() {
        assert!(!verdict(1.0, |index| (1000, [100.0, 10.0][index % 2])));
    }
}
