//! Looks for faster code for launches that have the same facts: one change at a time, to the best so far.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use oxcl_compiler::{Choice, CodeRequest, LaunchValues, Rival};
use serde::{Deserialize, Serialize};

use super::contest::Contest;
use super::{Maker, Version};
use crate::sync::{self, Mutex};
use crate::{fork, timeline};

/// Launches run this many times as long as the search for better code may take.
const TIME_PER_SEARCH: u32 = 16;
const BUILDING_IN_VALUES: Rival = (Choice::Values, 1);
const USING_LLVM: Rival = (Choice::Llvm, 1);
/// LLVM takes about this many times as long as our own back end.
const LLVM_SLOWDOWN: f32 = 10.0;
/// The seconds that loading it counts for, with the memory that it keeps.
const LLVM_LOADING: f32 = 0.25;

/// One more than the [`fork::generation`] that has a build in the background. There is one at a time.
static BUILDER: AtomicU32 = AtomicU32::new(0);

fn is_building() -> bool {
    BUILDER.load(Relaxed) == fork::generation() + 1
}

type Shared<M> = Arc<Version<<M as Maker>::Code>>;

pub struct Family<M: Maker> {
    maker: Arc<M>,
    first: Shared<M>,
    search: Mutex<Option<Search<M>>>,
}

struct Search<M: Maker> {
    best: Shared<M>,
    challenger: Option<(Shared<M>, Contest)>,
    tried: Vec<Rival>,
    /// What all launches have had in common.
    stable: LaunchValues,
    /// In seconds: what may still be spent on builds and on slow challengers.
    credit: f32,
    /// Of the first launch. What was found for another size need not hold.
    size_class: u32,
}

/// What the disk cache keeps of a search.
#[derive(Serialize, Deserialize)]
struct Finding {
    best: CodeRequest,
    tried: Vec<Rival>,
}

/// The code for one launch.
pub struct Pick<M: Maker> {
    pub version: Shared<M>,
    items: usize,
}

impl<M: Maker> Family<M> {
    pub(super) fn new(maker: Arc<M>, first: Version<M::Code>) -> Self {
        Self { maker, first: Arc::new(first), search: Mutex::default() }
    }

    /// It is right for every launch of the family, and for all their groups.
    pub fn first(&self) -> &Shared<M> {
        &self.first
    }

    /// The fastest so far, for a launch that will not be timed.
    pub fn best(&self, values: &LaunchValues) -> Shared<M> {
        let search = self.search.lock();
        let best = search.as_ref().map(|search| &search.best);
        best.filter(|best| best.request.facts.values.hold_for(values))
            .unwrap_or(&self.first)
            .clone()
    }

    /// For a launch of so many `items`, whose time goes to [`Self::record`].
    pub fn pick(&self, values: &LaunchValues, items: usize) -> Pick<M> {
        let mut search = self.search.lock();
        let search = search.get_or_insert_with(|| self.resume(values, items));
        let fits = |version: &Shared<M>| version.request.facts.values.hold_for(values);
        if !fits(&search.best) {
            *search = self.begin(values, items);
        }
        search.stable.retain_for(values);
        if search.challenger.take_if(|(challenger, _)| !fits(challenger)).is_some() {
            search.tried.pop();
        }
        let challenger =
            search.challenger.as_ref().filter(|(_, contest)| contest.is_challengers_turn(items));
        Pick { version: challenger.map_or(&search.best, |it| &it.0).clone(), items }
    }

    pub fn record(self: &Arc<Self>, Pick { version, items }: &Pick<M>, time: Duration) {
        let mut search = self.search.lock();
        // A build takes a core, which spoils the times.
        let Some(search) = search.as_mut().filter(|_| !is_building()) else { return };
        search.credit += (time / TIME_PER_SEARCH).as_secs_f32();
        let Some((challenger, contest)) = &mut search.challenger else {
            return self.build_next(search);
        };
        search.credit -= contest.record(Arc::ptr_eq(version, challenger), *items, time);
        let Some(wins) = contest.verdict() else { return };
        let name = &self.maker.program().kernels_and_blocks()[self.maker.kernel()].name;
        if let Some((choice, number)) = search.tried.last() {
            tracing::debug!(
                "kernel `{name}` with {choice}={number} takes {:.2} of the time",
                contest.ratio()
            );
        }
        if wins {
            search.best = challenger.clone();
        }
        search.challenger = None;
        let finding = Finding { best: search.best.request.clone(), tried: search.tried.clone() };
        self.maker.program().note(self.key(search.size_class), &finding);
    }

    fn key(&self, size_class: u32) -> impl std::hash::Hash {
        (self.maker.kernel(), &self.first.request, size_class)
    }

    fn begin(&self, values: &LaunchValues, items: usize) -> Search<M> {
        Search {
            best: self.first.clone(),
            challenger: None,
            tried: Vec::new(),
            stable: values.clone(),
            credit: 0.0,
            size_class: items.max(1).ilog2() / 2,
        }
    }

    /// Goes on where an earlier process stopped.
    fn resume(&self, values: &LaunchValues, items: usize) -> Search<M> {
        let search = self.begin(values, items);
        let finding = self.maker.program().recall::<Finding>(self.key(search.size_class));
        let Some(Finding { best, tried }) =
            finding.filter(|it| it.best.facts.values.hold_for(values))
        else {
            return search;
        };
        if best == self.first.request {
            return Search { tried, ..search };
        }
        match timeline::making_code(|| self.maker.make(best)) {
            Ok(best) => Search { best: Arc::new(best), tried, ..search },
            Err(_) => search,
        }
    }

    fn build_next(self: &Arc<Self>, search: &mut Search<M>) {
        let (usual, request) = (search.best.build_time.as_secs_f32(), &search.best.request);
        let cost =
            |rival| if rival == USING_LLVM { LLVM_SLOWDOWN * usual + LLVM_LOADING } else { usual };
        let with_values = (search.stable != request.facts.values).then_some(BUILDING_IN_VALUES);
        let with_llvm = self.maker.may_use_llvm().then_some(USING_LLVM);
        let mut rivals = search.best.rivals.iter().copied().chain(with_values).chain(with_llvm);
        let Some(rival) =
            rivals.find(|rival| search.credit >= cost(*rival) && !search.tried.contains(rival))
        else {
            return;
        };
        if BUILDER.swap(fork::generation() + 1, Relaxed) == fork::generation() + 1 {
            return;
        }
        search.tried.push(rival);
        search.credit -= cost(rival);
        let mut changed = request.clone();
        match rival {
            BUILDING_IN_VALUES => changed.facts.values = search.stable.clone(),
            _ => changed.plan = Some(changed.plan.unwrap_or_default().with(rival)),
        }
        if changed.plan.as_ref().is_some_and(|plan| plan.asks_for(Choice::Llvm)) {
            static IS_LOADED: OnceLock<()> = OnceLock::new();
            sync::get_or_init(&IS_LOADED, oxcl_compiler::load_llvm);
        }
        let family = self.clone();
        let build = move || {
            // If it fails, the code in use is as good as ever.
            let made = crate::without_panic(|| fork::excluded(|| family.maker.make(changed)));
            if let (Ok(version), Some(search)) = (made, &mut *family.search.lock()) {
                search.challenger = Some((Arc::new(version), Contest::default()));
            }
            BUILDER.store(0, Relaxed);
        };
        if std::thread::Builder::new().name("oxcl-tune".into()).spawn(build).is_err() {
            BUILDER.store(0, Relaxed);
        }
    }
}
