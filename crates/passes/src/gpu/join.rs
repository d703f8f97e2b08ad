//! Joins the loads, or the stores, of one aligned run of memory into a single access of up to 16 bytes.
//!
//! ```text
//! x = load(8) p                   v: <2 x i32> = load(8) p
//! y = load(4) p + 4        =>     x = extract v, 0; y = extract v, 1
//! ```
//!
//! Loads rise to the first of them, and stores sink to the last.

use std::ops::Range;

use oxcl_analysis::addresses::{accessed_type, split_constant};
use oxcl_analysis::alias::Roots;
use oxcl_analysis::effects::Effects;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::{Context, Transformation};

const SIZES: [i64; 4] = [16, 8, 4, 2];
/// These two keep the time linear.
const MOST_OPEN_RUNS: usize = 32;
const LONGEST_RUN: usize = 256;

/// Says whether there were any. Simplify afterwards.
pub fn join_accesses(function: &mut Function, context: Context) -> bool {
    // One after the other, or a load and a store could pass each other half way.
    [false, true].into_iter().filter(|&stores| join(function, context, stores)).count() > 0
}

#[derive(Clone)]
struct Access {
    inst: Value,
    /// Its place in the block.
    position: usize,
    base: Value,
    bytes: Range<i64>,
    ty: Type,
    align: u32,
}

impl Access {
    fn of(function: &Function, layout: DataLayout, inst: Value, position: usize) -> Option<Self> {
        let node = &function[inst];
        let (Op::Load { align } | Op::Store { align }) = node.op else { return None };
        let ty = accessed_type(function, node).filter(|ty| (8..=64).contains(&ty.bits()))?;
        let (base, start) = split_constant(function, node.args[0]);
        let is_plain = !node.flags.contains(Flags::VOLATILE) && i32::try_from(start).is_ok();
        is_plain.then(|| Self {
            inst,
            position,
            base,
            bytes: start..start + layout.size_of(ty) as i64,
            ty,
            align,
        })
    }

    fn overlaps(&self, bytes: &Range<i64>) -> bool {
        self.bytes.start < bytes.end && bytes.start < self.bytes.end
    }
}

/// Accesses from one base that may all change places.
struct Run {
    members: Vec<Access>,
    /// What was stored since its first load.
    written: Vec<Range<i64>>,
}

impl Run {
    /// Whether it can go on past an instruction.
    fn survives(
        &mut self,
        function: &Function,
        roots: &Roots,
        node: &Node,
        access: Option<&Access>,
    ) -> bool {
        let (effects, first) = (Effects::of(function, node), &function[self.members[0].inst]);
        let is_load = first.op.is_load();
        let place = roots.place(function, first.args[0]);
        let aliases = |pointer| roots.may_alias(function, place, roots.place(function, pointer));
        let conflicts =
            effects.writes.is_some_and(aliases) || !is_load && effects.reads.is_some_and(aliases);
        let conflicts = conflicts && !(first.flags | node.flags).contains(Flags::INVARIANT);
        if effects.orders() || self.members.len() + self.written.len() >= LONGEST_RUN {
            return false;
        }
        let Some(other) = access.filter(|access| access.base == self.members[0].base) else {
            return !conflicts;
        };
        match (is_load, node.op.is_load()) {
            (true, true) => self.written.iter().all(|bytes| !other.overlaps(bytes)),
            (true, false) => {
                self.written.push(other.bytes.clone());
                true
            }
            (false, _) => self.members.iter().all(|member| !member.overlaps(&other.bytes)),
        }
    }

    /// Cuts it into the sets that become one access each. The first of a set starts its bytes.
    fn into_sets(self, are_stores: bool) -> Vec<Vec<Access>> {
        let (mut members, mut sets) = (self.members, Vec::new());
        members.sort_by_key(|member| member.bytes.start);
        for size in SIZES {
            let mut at = 0;
            while let Some(first) = members.get(at) {
                let end = first.bytes.start + size;
                let is_inside = |it: &&Access| {
                    it.bytes.end <= end
                        && it.ty.bits() == first.ty.bits()
                        && it.align * 8 >= it.ty.bits()
                };
                let set: Vec<&Access> = members[at..].iter().take_while(is_inside).collect();
                let covered: i64 = set.iter().map(|it| it.bytes.end - it.bytes.start).sum();
                let is_enough = if are_stores { covered == size } else { 2 * covered >= size };
                let is_whole = set.len() > 1 && set[set.len() - 1].bytes.end == end;
                if i64::from(first.align) >= size && is_whole && is_enough {
                    let count = set.len();
                    sets.push(members.drain(at..at + count).collect());
                } else {
                    at += 1;
                }
            }
        }
        sets
    }
}

fn join(function: &mut Function, context: Context, stores: bool) -> bool {
    let sets = find_sets(function, context, stores);
    if sets.is_empty() {
        return false;
    }
    let set_of: FxHashMap<Value, &[Access]> =
        sets.iter().flat_map(|set| set.iter().map(move |it| (it.inst, &set[..]))).collect();
    let mut loaded = FxHashMap::default();
    function.rewrite(|builder, inst| {
        let Some(&set) = set_of.get(&inst) else { return Rewrite::Keep };
        let (first, node) = (&set[0], builder.function[inst].clone());
        let own = set.iter().find(|it| it.inst == inst).unwrap_or(first);
        let lane = Type::int(first.ty.bits());
        let lane_at = |byte: i64| ((byte - first.bytes.start) * 8 / i64::from(lane.bits())) as u16;
        // From this access's own pointer, whose base may have been replaced.
        let start = |builder: &mut Builder| {
            Transformation::AccessJoining.fired();
            builder.offset(context.layout, node.args[0], first.bytes.start - own.bytes.start)
        };
        if !stores {
            let whole = *loaded.entry(first.inst).or_insert_with(|| {
                let (pointer, lanes) = (start(builder), lane_at(set[set.len() - 1].bytes.end));
                builder.flagged(
                    Op::Load { align: first.align },
                    lane.with_lanes(lanes),
                    &[pointer],
                    node.flags,
                )
            });
            let lanes = lane_at(own.bytes.start)..lane_at(own.bytes.end);
            let lanes: Values = lanes.map(|lane| builder.extract(whole, lane)).collect();
            let bits = builder.build(&lanes);
            return Rewrite::Replace(builder.cast(Cast::Bitcast, bits, own.ty));
        }
        if set.iter().all(|it| it.position <= own.position) {
            let mut lanes = Values::new();
            for member in set {
                for index in 0..member.ty.lanes {
                    let part = builder.extract(builder.function[member.inst].args[1], index);
                    lanes.push(builder.cast(Cast::Bitcast, part, lane));
                }
            }
            let (pointer, whole) = (start(builder), builder.build(&lanes));
            builder.store(pointer, whole, first.align);
        }
        Rewrite::Remove
    });
    true
}

fn find_sets(function: &Function, context: Context, stores: bool) -> Vec<Vec<Access>> {
    let order = cfg::reverse_postorder(function);
    let roots = Roots::new(function, &order, context.is_entry);
    let mut closed = Vec::new();
    for block in order {
        let mut open: Vec<Run> = Vec::new();
        for (position, &inst) in function[block].insts.iter().enumerate() {
            let node = &function[inst];
            if node.op.is_pure() {
                continue;
            }
            let access = Access::of(function, context.layout, inst, position);
            closed.extend(
                open.extract_if(.., |run| !run.survives(function, &roots, node, access.as_ref())),
            );
            let Some(access) = access.filter(|_| node.op.is_load() != stores) else { continue };
            let is_like = |first: &Access| {
                first.base == access.base && function[first.inst].flags == node.flags
            };
            match open.iter_mut().find(|run| is_like(&run.members[0])) {
                Some(run) => run.members.push(access),
                None => open.push(Run { members: vec![access], written: Vec::new() }),
            }
            if open.len() > MOST_OPEN_RUNS {
                closed.push(open.remove(0));
            }
        }
        closed.extend(open);
    }
    closed.into_iter().flat_map(|run| run.into_sets(stores)).collect()
}
