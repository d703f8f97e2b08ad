//! How many vectors to run side by side, so that one works while another waits for a result.

use oxcl_analysis::uniformity::Shape;
use oxcl_ir::*;
use oxcl_passes::copy;

use crate::costs::{Cost, Costs};
use crate::survey::{Axis, Pattern, Survey};
use crate::tile::MOST_LANES;

/// The instructions that a kernel may grow to, which bounds the time to compile it.
const BUDGET: usize = 6000;
/// In fewer cycles than these between barriers, a tile of fewer work-items than these does little but start and end.
const THIN_REGION: f32 = 12.0;
const THIN_TILE: u16 = 16;
/// Addresses that agree in these low bits share a set of the first cache, which holds at least so many lines.
const SET_BITS: u32 = 12;
const WAYS: u32 = 8;
/// What a vector's stores take if they overfill a set.
const CONFLICT_CYCLES: f32 = 200.0;

/// The loop with the most work of its own, or else the whole kernel, for one run of work-items.
pub struct Work {
    costs: Costs,
    items: u16,
    body: Body,
}

impl Work {
    pub fn new(
        kernel: &Function,
        survey: &Survey,
        costs: &Costs,
        items: u16,
        blocked: &[Block],
    ) -> Self {
        let (cfg, nest) = (&survey.schedule.cfg, &survey.schedule.loops);
        let bits_per_item = (8 * costs.vector_bytes / u32::from(items)).max(1);
        let body_of =
            |blocks: &[Block]| Body::new(kernel, blocks, &survey.along, costs, bits_per_item);
        let bodies = nest
            .loops
            .iter()
            .filter(|(_, data)| blocked.is_empty() || blocked.contains(&data.header))
            .map(|(id, data)| {
                let own: Vec<Block> = data
                    .blocks
                    .iter()
                    .copied()
                    .filter(|&block| nest.innermost(block) == Some(id))
                    .collect();
                // Beside a long stretch that every trip runs, the rest is likely to be rare.
                let always = |&block: &Block| survey.schedule.runs_in_every_trip(block, id);
                let certain = body_of(&own.iter().copied().filter(always).collect::<Vec<_>>());
                let body = if certain.issue > costs.window { certain } else { body_of(&own) };
                let body = Body { is_uneven: !survey.leave_together(kernel, &own), ..body };
                (body.issue * (1 << (2 * nest.around(data.header).take(8).count())) as f32, body)
            });
        let busiest = bodies.max_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            costs: *costs,
            items,
            body: busiest.map_or_else(|| body_of(&cfg.order), |(_, body)| body),
        }
    }

    /// The cycles that one trip takes however few vectors it has.
    fn waiting(&self) -> f32 {
        if self.body.is_uneven || self.body.issue > self.costs.window {
            self.body.longest_chain
        } else {
            self.body.recurrence
        }
    }

    pub fn gathers(&self) -> bool {
        self.body.gathers
    }

    pub fn cycles_per_item(&self, width: u16) -> f32 {
        (self.body.issue * f32::from(width.div_ceil(self.items))).max(self.waiting())
            / f32::from(width)
    }

    /// Whether twice the work-items would pay, because a loop has little between its barriers.
    pub fn is_thin(&self, kernel: &Function, survey: &Survey) -> bool {
        let is_scattered =
            |inst: Value| survey.along.pattern(kernel, &kernel[inst]) == Some(Pattern::Scattered);
        self.items < THIN_TILE
            && self.body.issue < THIN_REGION * self.body.barriers as f32
            && 2 * copy::size(kernel) <= BUDGET
            && !kernel.insts().any(is_scattered)
    }

    /// The most work-items whose stores in a loop do not drive each other's lines from the first cache.
    pub fn items_in_cache(&self, survey: &Survey) -> u16 {
        let matters = !survey.schedule.loops.loops.is_empty() && self.body.issue < CONFLICT_CYCLES;
        let zeros = if matters { self.body.stride_zeros.min(SET_BITS) } else { 0 };
        (WAYS << (SET_BITS - zeros)).min(MOST_LANES.into()) as u16
    }

    /// One to eight runs: as many as are needed, and as there are registers for. If they
    /// `share_work`, more are always wanted.
    pub fn items_at_once(
        &self,
        kernel: &Function,
        survey: &Survey,
        share_work: bool,
        is_unmasked: bool,
    ) -> u16 {
        let Self { costs, items, body } = self;
        // Half a run of 64-bit values still fills a register.
        if *items > 1 && body.carried > costs.registers && 4 * body.carried_wide >= 3 * body.carried
        {
            return items / 2;
        }
        // In a short loop, fetching and broadcasting what all lanes have in common is much of the work.
        let shares_operands = !survey.schedule.loops.loops.is_empty()
            && body.shared > 0
            && 10.0 * body.shared as f32 * costs.simple.issue >= body.issue
            && survey.has_even_loops(kernel)
            && body.barriers == 0;
        // Without masked moves, each access may become a loop over its lanes.
        let per_access = if costs.has_masked_moves { 0 } else { 24 };
        let accesses =
            kernel.insts().filter(|&inst| kernel[inst].op.is_load() || kernel[inst].has_effect());
        let size = copy::size(kernel) + per_access * accesses.count();
        let pays = |&vectors: &u32| {
            // A chain that keeps eight waiting has few other values.
            let spare = if vectors == 8 { 1 } else { 3 };
            let is_waiting = self.waiting() > costs.issue_share * vectors as f32 * body.issue;
            (is_waiting || share_work || shares_operands)
                && (body.carried + spare) * vectors <= costs.registers
                && size * vectors as usize <= BUDGET
                && vectors * u32::from(*items) <= MOST_LANES.into()
        };
        // Rows that share their operands keep two multipliers busy only with eight sums.
        let takes_eight =
            *items == 1 || share_work && is_unmasked && !body.gathers && body.carried == 1;
        items * [8, 4, 2].into_iter().skip((!takes_eight).into()).find(pays).unwrap_or(1) as u16
    }
}

/// The vector work in one trip of a loop, in machine vectors and cycles.
#[derive(Default)]
struct Body {
    issue: f32,
    longest_chain: f32,
    /// The longest chain that starts from what the last trip left.
    recurrence: f32,
    /// Its loads of one value for all lanes, and what it computes from those alone.
    shared: usize,
    barriers: usize,
    gathers: bool,
    /// Whether some lanes leave before others. The core then cannot foresee the next trip.
    is_uneven: bool,
    /// The most trailing zeros of the bytes between two lanes of a store.
    stride_zeros: u32,
    carried: u32,
    /// Those of them that hold 64-bit values.
    carried_wide: u32,
}

impl Body {
    /// The first of the blocks is the header.
    fn new(
        kernel: &Function,
        blocks: &[Block],
        axis: &Axis,
        costs: &Costs,
        bits_per_item: u32,
    ) -> Self {
        let is_varying = |&&value: &&Value| match axis.pattern(kernel, &kernel[value]) {
            Some(Pattern::Same) if !kernel[value].op.is_load() => false,
            _ => axis.shapes[value] == Shape::Varying,
        };
        let vectors = |value: Value| {
            (u32::from(kernel.ty(value).lanes) * kernel.ty(value).bits().max(bits_per_item.min(32)))
                .div_ceil(bits_per_item)
        };
        let (mut this, mut shared) = (Self::default(), rustc_hash::FxHashSet::default());
        let mut ready = rustc_hash::FxHashMap::<Value, (f32, Option<f32>)>::default();
        for &param in kernel[blocks[0]].params.iter().filter(is_varying) {
            this.carried += vectors(param);
            this.carried_wide += if kernel.ty(param).bits() == 64 { vectors(param) } else { 0 };
            ready.insert(param, (0.0, Some(0.0)));
        }
        for &block in blocks {
            for &inst in kernel[block].insts.iter().filter(|&&it| axis.shapes[it].is_uniform()) {
                let node = &kernel[inst];
                if node.op.is_load() || node.args.iter().any(|arg| shared.contains(arg)) {
                    shared.insert(inst);
                }
            }
            let is_barrier = |&&inst: &&Value| kernel[inst].op.is_work_group_barrier();
            this.barriers += kernel[block].insts.iter().filter(is_barrier).count();
            for &inst in kernel[block].insts.iter().filter(is_varying) {
                let is_scattered = axis.pattern(kernel, &kernel[inst]) == Some(Pattern::Scattered);
                this.gathers |= is_scattered;
                let Cost { issue, latency: cycles } =
                    if is_scattered { costs.gather } else { costs.vector(&kernel[inst]) };
                let args = kernel[inst].args.iter().filter_map(|arg| ready.get(arg));
                let (chain, carried) = args.copied().fold((0.0, None), later);
                ready.insert(inst, (chain + cycles, carried.map(|carried| carried + cycles)));
                this.issue += issue * vectors(inst).max(1) as f32;
                this.longest_chain = this.longest_chain.max(chain + cycles);
                let (Op::Store { .. }, &[pointer, _]) = (&kernel[inst].op, &kernel[inst].args[..])
                else {
                    continue;
                };
                if let Some((stride, _)) = axis.shapes[pointer].linear().filter(|it| it.0 != 0) {
                    this.stride_zeros = this.stride_zeros.max(stride.trailing_zeros());
                }
                if kernel.ty(pointer).space() == Some(AddressSpace::Private) {
                    // The next trip is likely to read it back.
                    this.recurrence = this.recurrence.max(chain + cycles);
                }
            }
            for edge in kernel[block].terminator.edges() {
                for (&param, arg) in kernel[edge.to].params.iter().zip(&edge.args) {
                    let Some(&times) = ready.get(arg) else { continue };
                    if edge.to == blocks[0] {
                        this.recurrence = this.recurrence.max(times.1.unwrap_or(0.0));
                    } else {
                        ready
                            .entry(param)
                            .and_modify(|other| *other = later(times, *other))
                            .or_insert(times);
                    }
                }
            }
        }
        Self { shared: shared.len(), ..this }
    }
}

/// Of two pairs of times: since the start of the trip, and since what the last trip left.
fn later(a: (f32, Option<f32>), b: (f32, Option<f32>)) -> (f32, Option<f32>) {
    (a.0.max(b.0), a.1.into_iter().chain(b.1).reduce(f32::max))
}
