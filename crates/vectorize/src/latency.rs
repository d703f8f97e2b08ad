//! How many vectors to run side by side, so that one works while another waits for a result.

use oxcl_ir::*;
use oxcl_passes::copy;
use oxcl_target::CpuLevel;

use crate::shapes::Shape;
use crate::survey::{Axis, Pattern, Survey};
use crate::tile::MOST_LANES;

/// The operations that a core looks ahead over. In a shorter loop it overlaps trips by itself.
const WINDOW: u32 = 100;
/// The instructions that a kernel may grow to, which bounds the time to compile it.
const BUDGET: usize = 6000;
pub const OPERATIONS_PER_CYCLE: u32 = 2;
const OPERATIONS_PER_BROADCAST: u32 = 10;

pub fn registers(level: CpuLevel) -> u32 {
    if matches!(level, CpuLevel::Avx512 | CpuLevel::Neon) { 32 } else { 16 }
}

/// The work-items to run at once. That is one to four runs of `items`, or eight of one: as many as the loop with the
/// most work of its own needs, and has registers for. If they `share_work`, more are always wanted.
pub fn items_at_once(
    kernel: &Function,
    survey: &Survey,
    level: CpuLevel,
    items: u16,
    share_work: bool,
) -> u16 {
    let (cfg, nest) = (&survey.schedule.cfg, &survey.schedule.loops);
    let bits_per_item = 8 * level.vector_bytes() / u32::from(items);
    let body_of = |blocks: &[Block]| Body::new(kernel, blocks, &survey.along, bits_per_item);
    let bodies = nest.loops.iter().map(|(id, data)| {
        let own: Vec<Block> = data
            .blocks
            .iter()
            .copied()
            .filter(|&block| nest.innermost(block) == Some(id))
            .collect();
        // Beside a long stretch that every trip runs, the rest is likely to be rare.
        let always = |&block: &Block| survey.schedule.runs_in_every_trip(block, id);
        let certain = body_of(&own.iter().copied().filter(always).collect::<Vec<_>>());
        (
            if certain.operations > WINDOW { certain } else { body_of(&own) },
            nest.around(data.header).take(8).count(),
        )
    });
    let busiest = bodies.max_by_key(|(body, depth)| u64::from(body.operations) << (2 * depth));
    let body = busiest.map_or_else(|| body_of(&cfg.order), |(body, _)| body);

    // Half a run of 64-bit values still fills a register.
    if items > 1 && body.carried > registers(level) && 4 * body.carried_wide >= 3 * body.carried {
        return items / 2;
    }
    let cycles = if body.operations > WINDOW { body.longest_chain } else { body.recurrence };
    // In a short loop, fetching and broadcasting what all lanes have in common is much of the work.
    let shares_operands = !nest.loops.is_empty()
        && body.broadcasts > 0
        && OPERATIONS_PER_BROADCAST * body.broadcasts >= body.operations
        && survey.has_even_loops(kernel)
        && !kernel.insts().any(|inst| kernel[inst].op.is_work_group_barrier());
    // Without masked moves, each access may become a loop over its lanes.
    let per_access = if matches!(level, CpuLevel::Sse4 | CpuLevel::Neon) { 24 } else { 0 };
    let accesses =
        kernel.insts().filter(|&inst| kernel[inst].op.is_load() || kernel[inst].has_effect());
    let size = copy::size(kernel) + per_access * accesses.count();
    let pays = |&vectors: &u32| {
        // A chain that keeps eight waiting has few other values.
        let spare = if vectors == 8 { 1 } else { 3 };
        let is_waiting = 5 * OPERATIONS_PER_CYCLE * cycles > 3 * vectors * body.operations;
        (is_waiting || share_work || shares_operands)
            && (body.carried + spare) * vectors <= registers(level)
            && size * vectors as usize <= BUDGET
            && vectors * u32::from(items) <= MOST_LANES.into()
    };
    items * [8, 4, 2].into_iter().skip((items > 1).into()).find(pays).unwrap_or(1) as u16
}

/// The vector work in one trip of a loop, in machine vectors and cycles.
#[derive(Default)]
struct Body {
    operations: u32,
    longest_chain: u32,
    /// The longest chain that starts from what the last trip left.
    recurrence: u32,
    /// Its loads of one value for all lanes.
    broadcasts: u32,
    carried: u32,
    /// Those of them that hold 64-bit values.
    carried_wide: u32,
}

impl Body {
    /// The first of the blocks is the header.
    fn new(kernel: &Function, blocks: &[Block], axis: &Axis, bits_per_item: u32) -> Self {
        let is_varying = |&&value: &&Value| match axis.pattern(kernel, &kernel[value]) {
            Some(Pattern::Same) if !kernel[value].op.is_load() => false,
            _ => axis.shapes[value] == Shape::Varying,
        };
        let vectors = |value: Value| {
            (u32::from(kernel.ty(value).lanes) * kernel.ty(value).bits().max(bits_per_item.min(32)))
                .div_ceil(bits_per_item)
        };
        let mut this = Self::default();
        let mut ready = rustc_hash::FxHashMap::<Value, (u32, Option<u32>)>::default();
        for &param in kernel[blocks[0]].params.iter().filter(is_varying) {
            this.carried += vectors(param);
            this.carried_wide += if kernel.ty(param).bits() == 64 { vectors(param) } else { 0 };
            ready.insert(param, (0, Some(0)));
        }
        for &block in blocks {
            let is_broadcast = |&&inst: &&Value| {
                kernel[inst].op.is_load()
                    && axis.pattern(kernel, &kernel[inst]) == Some(Pattern::Same)
            };
            this.broadcasts += kernel[block].insts.iter().filter(is_broadcast).count() as u32;
            for &inst in kernel[block].insts.iter().filter(is_varying) {
                let (slots, cycles) = cost(&kernel[inst], axis.pattern(kernel, &kernel[inst]));
                let args = kernel[inst].args.iter().filter_map(|arg| ready.get(arg));
                let (chain, carried) = args.fold((0, None), |a, b| (a.0.max(b.0), a.1.max(b.1)));
                ready.insert(inst, (chain + cycles, carried.map(|carried| carried + cycles)));
                this.operations += slots * vectors(inst).max(1);
                this.longest_chain = this.longest_chain.max(chain + cycles);
                if matches!(kernel[inst].op, Op::Store { .. })
                    && kernel.ty(kernel[inst].args[0]).space() == Some(AddressSpace::Private)
                {
                    // The next trip is likely to read it back.
                    this.recurrence = this.recurrence.max(chain + cycles);
                }
            }
            for edge in kernel[block].terminator.edges() {
                for (&param, arg) in kernel[edge.to].params.iter().zip(&edge.args) {
                    let Some(&times) = ready.get(arg) else { continue };
                    if edge.to == blocks[0] {
                        this.recurrence = this.recurrence.max(times.1.unwrap_or(0));
                    } else {
                        ready
                            .entry(param)
                            .and_modify(|other| *other = times.max(*other))
                            .or_insert(times);
                    }
                }
            }
        }
        this
    }
}

/// Roughly the issue slots that an operation takes in scalar code, which waits for about half of each latency.
pub fn scalar_slots(node: &Node) -> u32 {
    match node.op {
        Op::Param | Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc) | Op::Compare(_) => 0,
        Op::Load { .. } | Op::Store { .. } => 1,
        _ => cost(node, None).1.div_ceil(2),
    }
}

/// Roughly the issue slots and the latency of an operation on one vector.
pub fn cost(node: &Node, pattern: Option<Pattern>) -> (u32, u32) {
    match node.op {
        _ if pattern == Some(Pattern::Scattered) => (12, 24),
        Op::Compare(_) => (1, 3),
        Op::Binary(op) if op == BinaryOp::FDiv || op.is_division() => (16, 16),
        Op::Intrinsic(Intrinsic::Sqrt) => (16, 16),
        Op::Intrinsic(Intrinsic::UMulHigh | Intrinsic::SMulHigh) => (8, 10),
        Op::Binary(BinaryOp::Mul) => (1, 5),
        Op::Load { .. } | Op::Store { .. } => (1, 6),
        Op::Binary(_) | Op::Intrinsic(_) if node.ty.is_float() => (1, 4),
        Op::PtrAdd
        | Op::Extract
        | Op::Build
        | Op::Splat
        | Op::Shuffle(_)
        | Op::Cast(Cast::Bitcast) => (0, 0),
        Op::Call(_) | Op::Atomic(..) | Op::Native(_) => (40, 0),
        _ => (1, 1),
    }
}
