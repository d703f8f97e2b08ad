//! Vector clocks for commands.
//!
//! A *chain* is a series of commands of which each is ordered before the next. A clock counts, for each chain, the
//! commands that are ordered before some point. There are as many chains as commands were ever unordered at once.

/// Beyond this many, a command is taken to follow another. That can hide a race but never invent one.
const MOST_CHAINS: usize = 128;

#[derive(Clone, Debug, Default)]
pub struct Clock(Vec<u64>);

/// One command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub chain: usize,
    number: u64,
}

impl Clock {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.max(*own));
    }

    pub fn covers(&self, stamp: Stamp) -> bool {
        self.0.get(stamp.chain).is_some_and(|&count| count >= stamp.number)
    }
}

/// The length of each chain.
#[derive(Default)]
pub struct Chains(Vec<u64>);

impl Chains {
    /// Adds a command that follows all that `clock` covers, and makes the clock cover it too.
    pub fn append(&mut self, clock: &mut Clock) -> Stamp {
        let mut lasts = self.0.iter().enumerate().map(|(chain, &number)| Stamp { chain, number });
        let chain = lasts.position(|last| clock.covers(last));
        let chain = chain.unwrap_or(self.0.len().min(MOST_CHAINS - 1));
        for counts in [&mut self.0, &mut clock.0] {
            counts.resize(counts.len().max(chain + 1), 0);
        }
        self.0[chain] += 1;
        clock.0[chain] = self.0[chain];
        Stamp { chain, number: self.0[chain] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_covers_exactly_the_commands_before_it() {
        // Each command waits for those that the bits of a pseudo-random word name.
        let (mut chains, mut word) = (Chains::default(), 1_u64);
        let mut commands = Vec::<(Stamp, Clock, u64)>::new();
        for index in 0..64 {
            word = word.wrapping_mul(0x2545_f491_4f6c_dd1d).rotate_left(23) + 1;
            let (waits, mut clock, mut before) =
                (word & word >> 7 & word << 9, Clock::new(), 1 << index);
            for (_, (_, other, earlier)) in
                (0..).zip(&commands).filter(|(bit, _)| waits >> bit & 1 == 1)
            {
                clock.join(other);
                before |= earlier;
            }
            commands.push((chains.append(&mut clock), clock, before));
        }
        for (_, clock, before) in &commands {
            for (bit, (stamp, ..)) in (0..).zip(&commands) {
                assert_eq!(clock.covers(*stamp), before >> bit & 1 == 1);
            }
        }
    }
}
