//! The threads that share a job, which is a range of indices.
//!
//! The submitting thread always works, and never depends on a worker turning up. So a job finishes
//! when no thread can be started, and while another job has the workers.
//!
//! Each thread has its own share of the range, the same in every job, so that a chain of kernels
//! finds its data in that core's cache. A thread that has used up its share helps with the others.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use oxcl_runtime::fork;
use oxcl_runtime::sync::Mutex;
use oxcl_system::thread;

/// How long a thread waits before it sleeps: more than the gap in a chain of launches.
const SPIN: Duration = Duration::from_micros(200);

/// A job that was expected to be short calls for help after this long.
const PATIENCE: Duration = Duration::from_micros(8);

/// A batch is this fraction of what is left of a share, so batches shrink towards the end.
const BATCHES: usize = 16;

/// [`Shared::state`] counts the workers inside the job in its low bits, and jobs in its high bits.
const WORKERS: u32 = (1 << 14) - 1;
const OPEN: u32 = 1 << 14;
const SHUT_DOWN: u32 = 1 << 15;
const JOB: u32 = 1 << 16;

/// One thread's part in a job: it takes batches until there are none. It must not unwind.
pub type Work<'a> = dyn Fn(&mut Batches<'_>) + Sync + 'a;

pub struct Job<'a> {
    pub count: usize,
    /// The least batch that is worth claiming.
    pub grain: usize,
    /// The job is expected to end before another thread could join.
    pub is_short: bool,
    pub work: &'a Work<'a>,
}

pub struct Pool {
    shared: Arc<Shared>,
}

struct Shared {
    /// The CPUs that workers may run on.
    cpus: Vec<usize>,
    /// One for each thread, the submitter's first.
    shares: Vec<Share>,
    /// The [`fork::generation`] whose threads the rest speaks of.
    generation: AtomicU32,
    has_workers: AtomicBool,
    /// Some submitter owns `shares`, `job` and the count of jobs.
    is_taken: AtomicBool,
    /// Valid while `state` is open or counts a worker.
    job: AtomicPtr<Job<'static>>,
    state: AtomicU32,
    sleeping_workers: AtomicU32,
    sleeping_submitters: AtomicU32,
}

#[derive(Default)]
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: AtomicUsize,
}

/// The indices that one thread is to work on.
pub struct Batches<'a> {
    shared: &'a Arc<Shared>,
    job: &'a Job<'a>,
    source: Source,
    /// Only the submitter has one.
    sample: Option<Sample>,
}

/// How long some of a job's indices took.
#[derive(Clone, Copy)]
struct Sample {
    since: Instant,
    indices: usize,
    /// Set when the sample is complete.
    time: Option<Duration>,
}

enum Source {
    /// The submitter has told nobody yet.
    Alone { next: usize },
    /// The shares that may have work left, modulo their number.
    Shares(Range<usize>),
}

impl Pool {
    /// No thread starts before a job needs it.
    pub fn new(threads: usize, cpus: Vec<usize>) -> Self {
        let shared = Shared {
            cpus,
            shares: (0..threads.clamp(1, WORKERS as usize)).map(|_| Share::default()).collect(),
            generation: fork::generation().into(),
            has_workers: false.into(),
            is_taken: false.into(),
            job: AtomicPtr::default(),
            state: 0.into(),
            sleeping_workers: 0.into(),
            sleeping_submitters: 0.into(),
        };
        Self { shared: Arc::new(shared) }
    }

    pub fn threads(&self) -> usize {
        self.shared.shares.len()
    }

    /// Returns when every thread has left the job, with the time that it would have taken one thread.
    /// That is judged by the submitter's own share, so the cost of sharing is no part of it.
    pub fn run(&self, job: &Job<'_>) -> Option<Duration> {
        let source = Source::Alone { next: 0 };
        let mut batches =
            Batches { shared: &self.shared, job, source, sample: Some(Sample::start()) };
        (job.work)(&mut batches);
        let time = batches
            .sample
            .map(|sample| (sample.time.unwrap_or_else(|| sample.since.elapsed()), sample.indices));
        if let Source::Shares(_) = batches.source {
            self.shared.close();
        }
        let (time, indices) = time.filter(|&(_, indices)| indices > 0)?;
        Some(time.mul_f32(job.count as f32 / indices as f32))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.state.fetch_or(SHUT_DOWN, SeqCst);
        self.shared.wake(&self.shared.sleeping_workers);
    }
}

impl Iterator for Batches<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let batch = self.claim()?;
        if let Some(sample) = self.sample.as_mut().filter(|sample| sample.time.is_none()) {
            sample.indices += batch.len();
        }
        Some(batch)
    }
}

impl Batches<'_> {
    fn claim(&mut self) -> Option<Range<usize>> {
        let Job { count, grain, is_short, .. } = *self.job;
        match &mut self.source {
            Source::Alone { next } => {
                let left = count - *next;
                if left <= grain || self.shared.shares.len() == 1 {
                    return (left > 0).then(|| std::mem::replace(next, count)..count);
                }
                let is_late = |sample: Sample| *next > 0 && sample.since.elapsed() > PATIENCE;
                let wants_help = !is_short || self.sample.is_some_and(is_late);
                if wants_help && self.shared.open(self.job, *next..count) {
                    self.source = Source::Shares(0..self.shared.shares.len());
                    self.sample = Some(Sample::start());
                    return self.claim();
                }
                // Doubling keeps the clock out of short jobs and still notices a long one early.
                let size = (*next).min(count / 4).max(grain).min(left);
                Some(std::mem::replace(next, *next + size)..*next)
            }
            Source::Shares(untried) => loop {
                let share = &self.shared.shares[untried.clone().next()? % self.shared.shares.len()];
                if let Some(batch) = share.claim(grain) {
                    return Some(batch);
                }
                if let Some(sample) = self.sample.as_mut().filter(|sample| sample.indices > 0) {
                    sample.time.get_or_insert_with(|| sample.since.elapsed());
                }
                untried.start += 1;
            },
        }
    }
}

impl Sample {
    fn start() -> Self {
        Self { since: Instant::now(), indices: 0, time: None }
    }
}

impl Share {
    fn claim(&self, grain: usize) -> Option<Range<usize>> {
        let end = self.end.load(Relaxed);
        let after = |start: usize| start + ((end - start) / BATCHES).max(grain).min(end - start);
        let claim = |start| (start < end).then(|| after(start));
        self.next.fetch_update(Relaxed, Relaxed, claim).ok().map(|start| start..after(start))
    }
}

impl Shared {
    /// Offers `indices` of a job to the workers, unless they have another.
    fn open(self: &Arc<Self>, job: &Job<'_>, indices: Range<usize>) -> bool {
        if self.generation.load(Acquire) != fork::generation() {
            self.forget_parents_threads();
        }
        if self.is_taken.load(Relaxed) || self.is_taken.swap(true, Acquire) {
            return false;
        }
        let size = indices.len().div_ceil(self.shares.len());
        let boundary = |share: usize| indices.start + (share * size).min(indices.len());
        for (index, share) in self.shares.iter().enumerate() {
            share.next.store(boundary(index), Relaxed);
            share.end.store(boundary(index + 1), Relaxed);
        }
        self.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        self.state.fetch_add(JOB | OPEN, SeqCst);
        self.wake(&self.sleeping_workers);
        if !self.has_workers.load(Relaxed) {
            self.has_workers.store(true, Relaxed);
            self.start_workers();
        }
        true
    }

    /// Lets a forked child start workers of its own, whatever the parent's were doing.
    #[cold]
    fn forget_parents_threads(&self) {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        if self.generation.load(Relaxed) != fork::generation() {
            for word in [&self.state, &self.sleeping_workers, &self.sleeping_submitters] {
                word.store(0, Relaxed);
            }
            self.has_workers.store(false, Relaxed);
            self.is_taken.store(false, Relaxed);
            self.generation.store(fork::generation(), Release);
        }
    }

    /// Admits no more workers, and waits for those inside.
    fn close(&self) {
        self.state.fetch_and(!OPEN, SeqCst);
        self.wait(&self.sleeping_submitters, |state| state & WORKERS == 0);
        self.is_taken.store(false, Release);
    }

    fn start_workers(self: &Arc<Self>) {
        for index in 1..self.shares.len() {
            let shared = Arc::clone(self);
            let builder = std::thread::Builder::new().name(format!("oxcl-cpu-{index}"));
            if let Err(error) = builder.spawn(move || shared.serve(index)) {
                return tracing::warn!("only {index} threads run kernels: {error}");
            }
        }
    }

    fn serve(self: &Arc<Self>, index: usize) {
        thread::confine(&self.cpus, index);
        let mut served = None;
        loop {
            let is_new = |state| state & OPEN != 0 && Some(state / JOB) != served;
            let state = self.wait(&self.sleeping_workers, |s| is_new(s) || s & SHUT_DOWN != 0);
            if state & SHUT_DOWN != 0 {
                return;
            }
            let join = |state| is_new(state).then_some(state + 1);
            let Ok(joined) = self.state.fetch_update(Acquire, Relaxed, join) else { continue };
            // SAFETY: the submitter keeps the job alive while this worker is counted.
            let job = unsafe { &*self.job.load(Relaxed) };
            let source = Source::Shares(index..index + self.shares.len());
            (job.work)(&mut Batches { shared: self, job, source, sample: None });
            served = Some(joined / JOB);
            if self.state.fetch_sub(1, SeqCst) & (WORKERS | OPEN) == 1 {
                self.wake(&self.sleeping_submitters);
            }
        }
    }

    /// Spins and then sleeps, counted in `sleepers`, until the state is as wanted.
    fn wait(&self, sleepers: &AtomicU32, is_wanted: impl Fn(u32) -> bool) -> u32 {
        let mut since = None;
        loop {
            for _ in 0..64 {
                let state = self.state.load(Acquire);
                if is_wanted(state) {
                    return state;
                }
                std::hint::spin_loop();
            }
            if since.get_or_insert_with(Instant::now).elapsed() < SPIN {
                // The thread that is being waited for may need this core.
                std::thread::yield_now();
                continue;
            }
            sleepers.fetch_add(1, SeqCst);
            let state = self.state.load(SeqCst);
            if !is_wanted(state) {
                thread::wait(&self.state, state, None);
            }
            sleepers.fetch_sub(1, SeqCst);
            since = None;
        }
    }

    fn wake(&self, sleepers: &AtomicU32) {
        if sleepers.load(SeqCst) > 0 {
            thread::wake_all(&self.state);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use oxcl_system::machine::allowed_cpus;

    use super::*;

    fn assert_each_index_is_run_once(pool: &Pool, count: usize, grain: usize, is_short: bool) {
        let visits: Vec<_> = (0..count).map(|_| AtomicU32::new(0)).collect();
        let work = |batches: &mut Batches<'_>| {
            for index in batches.flatten() {
                visits[index].fetch_add(1, Relaxed);
            }
        };
        pool.run(&Job { count, grain, is_short, work: &work });
        assert!(visits.iter().all(|visits| visits.load(Relaxed) == 1), "{count} by {grain}");
    }

    #[test]
    fn concurrent_submitters_each_get_their_whole_range() {
        let pool = Pool::new(3, allowed_cpus());
        std::thread::scope(|scope| {
            for submitter in 0..3 {
                let pool = &pool;
                scope.spawn(move || {
                    for count in (0..70).chain([1000, 4097]) {
                        assert_each_index_is_run_once(pool, count, submitter + 1, count % 2 == 0);
                    }
                });
            }
        });
    }

    #[test]
    fn sleeping_workers_wake_for_a_job() {
        let pool = Pool::new(3, allowed_cpus());
        let all_inside = Barrier::new(3);
        let leaders = AtomicU32::new(0);
        let meet = |_| _ = leaders.fetch_add(all_inside.wait().is_leader().into(), Relaxed);
        let work = |batches: &mut Batches<'_>| batches.for_each(meet);
        for _ in 0..3 {
            pool.run(&Job { count: 3, grain: 1, is_short: false, work: &work });
            std::thread::sleep(SPIN * 20);
        }
        assert_eq!(leaders.into_inner(), 3);
    }

    #[test]
    fn a_job_of_one_batch_starts_no_thread() {
        let pool = Pool::new(4, allowed_cpus());
        assert_each_index_is_run_once(&pool, 8, 8, false);
        assert!(!pool.shared.has_workers.load(Relaxed));
    }
}
