//! Times some of a kernel's launches: often enough to choose among its versions, and seldom enough to cost little.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use crate::mark::Mark;

/// A kernel that takes less than this, with the delay of its start, runs about as fast as it can be launched.
const SHORT: Duration = Duration::from_micros(40);
/// The time that a kernel runs for between samples.
const PERIOD: Duration = Duration::from_micros(400);
/// The launches between samples of a short one, since a sample ends a batch.
const SHORT_PERIOD: u32 = 1024;

pub struct Sample {
    pub start: Mark,
    pub end: Mark,
    /// Is told the launch's time, and how many launches that stands for.
    pub report: Box<dyn FnOnce(Duration, u32) + Send>,
}

#[derive(Default)]
pub struct Timer {
    launches: AtomicU32,
    /// The number of the launch at which to look again.
    next_look: AtomicU32,
    /// Of the last sample, or 0.
    nanoseconds: AtomicU32,
    open: Mutex<Option<Sample>>,
}

impl Timer {
    pub fn is_short(&self) -> bool {
        (1..SHORT.as_nanos() as u32).contains(&self.nanoseconds.load(Relaxed))
    }

    /// Counts a launch, and says whether to time it. The first is not, since it may be the only one.
    pub fn is_due(&self) -> bool {
        let number = self.launches.fetch_add(1, Relaxed);
        if number.wrapping_sub(self.next_look.load(Relaxed)) as i32 <= 0 {
            return false;
        }
        let look_after =
            |launches: u32| self.next_look.store(number.wrapping_add(launches), Relaxed);
        let mut open = self.open.lock();
        let Some(Sample { start, end, report }) =
            open.take_if(|sample| sample.end.fence().is_reached())
        else {
            look_after(if open.is_some() { 3 } else { 0 });
            return open.is_none();
        };
        drop(open);
        let Some(time) = end.since(&start) else { return false };
        self.nanoseconds.store(time.as_nanos().clamp(1, u32::MAX.into()) as u32, Relaxed);
        let untimed =
            if time < SHORT { SHORT_PERIOD } else { PERIOD.div_duration_f32(time) as u32 };
        report(time, untimed + 1);
        look_after(untimed);
        untimed == 0
    }

    pub fn await_sample(&self, sample: Sample) {
        *self.open.lock() = Some(sample);
    }
}
