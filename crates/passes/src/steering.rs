//! Makes a planner's choices for it: by name for a test or a rival, or at random for a fuzzer.
//!
//! Every choice is among forms that give the same results, so any steering is safe.

use std::cell::RefCell;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Those that are made many times in a kernel are forced for all. Most are yes (1) or no (0).
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Choice {
    /// Whether the first launch already builds in its `LaunchValues`.
    Values,

    // For CPUs.
    /// The dimension of the range that lanes run along.
    Dimension,
    /// The work-items that run at once.
    Width,
    Rows,
    WholeVectors,
    NarrowLanes,
    ArraysToSelects,
    /// The trips of a loop that a tile makes before the next takes its turn, or 0.
    Block,
    /// Whether the tiles in the interior of the range get code of their own.
    Interior,
    SkipIdleTiles,
    Prefetch,
    Stream,
    Unroll,
    Fission,
    CombineAccesses,
    UnmaskedCopies,
    /// 0 runs a loop's lanes together, 1 lets the last few finish alone, and 2 runs each alone.
    LoopByLane,
    RegularityTests,
    Tables,
    Transpose,
    WidenCalls,
    /// Whether gathers use the processor's instruction, or a load for each lane.
    Gather,
    /// Whether the system's LLVM makes the machine code. It is never drawn at random.
    Llvm,

    // For GPUs, which have `Dimension` and `Unroll` too.
    /// The work-items that each thread runs.
    Coarsen,
    /// The dimensions along which those may lie, a bit for each.
    CoarsenAlong,
    /// Whether a kernel that cannot tell its groups gets those that the application asked for.
    GivenGroups,
    /// Whether blocks can run from last to first.
    Reverse,
    /// Whether the assembler may take all the registers that one block can have.
    Registers,
    /// 1 puts the program's tables in the constant bank, and 2 small `constant` arguments too.
    ConstantBank,
    /// Whether copies from global to local memory pass the registers by.
    AsyncCopies,
    /// Whether the multiplier makes the sums of code that keeps the integer unit busy.
    MultipliedSums,
}

/// A choice that the planner was not sure of, and the other way to make it.
pub type Rival = (Choice, u32);

/// As text, `width=16,prefetch=0`, with `seed=N` to make the rest at random.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Steering {
    seed: Option<u64>,
    forced: Vec<Rival>,
}

impl Steering {
    pub fn with(&self, rival: Rival) -> Self {
        let others = self.forced.iter().copied().filter(|forced| forced.0 != rival.0);
        Self { seed: self.seed, forced: others.chain([rival]).collect() }
    }

    pub fn asks_for(&self, choice: Choice) -> bool {
        self.forced.contains(&(choice, 1))
    }

    pub fn chooser(&self) -> Chooser<'_> {
        Chooser {
            steering: self,
            random: RefCell::new(self.seed.map(fastrand::Rng::with_seed)),
            made: RefCell::default(),
            rivals: RefCell::default(),
        }
    }
}

impl FromStr for Steering {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').try_fold(Self::default(), |steering, part| {
            let pair = part
                .split_once('=')
                .and_then(|(name, number)| Some((name, number.parse::<u32>().ok()?)));
            match pair.ok_or_else(|| format!("'{part}' is not NAME=NUMBER"))? {
                ("seed", seed) => Ok(Self { seed: Some(seed.into()), ..steering }),
                (name, number) => Ok(steering
                    .with((name.parse().map_err(|_| format!("a plan has no '{name}'"))?, number))),
            }
        })
    }
}

impl fmt::Display for Steering {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let forced = self.forced.iter().map(|(choice, number)| format!("{choice}={number}"));
        let parts: Vec<_> =
            self.seed.map(|seed| format!("seed={seed}")).into_iter().chain(forced).collect();
        out.write_str(&parts.join(","))
    }
}

/// Makes the choices for one kernel.
pub struct Chooser<'s> {
    steering: &'s Steering,
    random: RefCell<Option<fastrand::Rng>>,
    /// The first outcome of each choice.
    made: RefCell<Steering>,
    rivals: RefCell<Vec<Rival>>,
}

impl Chooser<'_> {
    /// The planner's own `best`, unless another of the `allowed` is forced or drawn.
    pub fn choose(&self, choice: Choice, best: u32, allowed: &[u32]) -> u32 {
        let forced = self.steering.forced.iter().find(|forced| forced.0 == choice);
        let chosen = match (forced, &mut *self.random.borrow_mut()) {
            (Some(&(_, number)), _) if allowed.contains(&number) => number,
            (None, Some(random)) => {
                random.choice(allowed).copied().filter(|_| random.bool()).unwrap_or(best)
            }
            _ => best,
        };
        let made = &mut self.made.borrow_mut().forced;
        if allowed.len() > 1 && made.iter().all(|made| made.0 != choice) {
            made.push((choice, chosen));
        }
        chosen
    }

    pub fn decide(&self, choice: Choice, best: bool) -> bool {
        self.choose(choice, best.into(), &[0, 1]) == 1
    }

    /// Decides what only timing can settle.
    pub fn guess(&self, choice: Choice, likely: bool) -> bool {
        let chosen = self.decide(choice, likely);
        self.suggest((choice, (!chosen).into()));
        chosen
    }

    pub fn suggest(&self, rival: Rival) {
        let mut rivals = self.rivals.borrow_mut();
        if !rivals.contains(&rival) {
            rivals.push(rival);
        }
    }

    /// What was chosen, and the rivals in the order in which they were suggested.
    pub fn finish(self) -> (Steering, Vec<Rival>) {
        (self.made.into_inner(), self.rivals.into_inner())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_allowed_number_is_forced() {
        let steering: Steering = "rows=2,width=3,rows=4".parse().unwrap();
        assert_eq!(steering.to_string(), "width=3,rows=4");
        let chooser = steering.chooser();
        assert_eq!(chooser.choose(Choice::Rows, 1, &[1, 2, 4]), 4);
        assert_eq!(chooser.choose(Choice::Width, 8, &[8, 16]), 8);
    }

    #[test]
    fn a_mistake_is_named() {
        assert_eq!("speed=1".parse::<Steering>(), Err("a plan has no 'speed'".into()));
        assert_eq!("rows".parse::<Steering>(), Err("'rows' is not NAME=NUMBER".into()));
    }
}
