//! What neighbouring work-items can share when one thread runs them in step, and where their ways can part.

use oxcl_analysis::Analyses;
use oxcl_analysis::alias::Root;
use oxcl_analysis::calls::is_local_variable;
use oxcl_analysis::effects::Effects;
use oxcl_ir::*;

pub const LOCAL: Type = Type::ptr(AddressSpace::Local);

/// A bit for each dimension.
pub type Dimensions = u8;
const ALL: Dimensions = 7;
/// Beside those: the value may differ within a work-group.
const DIVERGENT: u8 = 8;

/// The dimensions along which each value may differ between a thread's work-items.
///
/// Work-items in step reach each instruction together, so a plain load or store with the same operands is done once
/// for all. A local variable likewise needs copies only along the dimensions of what is stored in it. So the groups of
/// a tiled matrix product share their tiles.
#[derive(Clone)]
pub struct Sharing {
    masks: SecondaryMap<Value, u8>,
    pub has_barriers: bool,
    /// A second run of a work-item, in step with the first, would change nothing.
    pub is_idempotent: bool,
}

/// How work-items that lie along some dimensions go through a kernel.
pub struct Course {
    pub sharing: Sharing,
    /// Those that they may run in step, in reverse postorder.
    pub blocks: Vec<Block>,
    /// The conditions among those that depend on the ids alone, so that they can be compared at the start.
    pub conditions: Vec<Value>,
    /// All that those are computed from, in order.
    pub tested: Vec<Value>,
    /// Where one of those blocks branches on anything else that differs.
    pub regions: Vec<Region>,
    pub has_loops: bool,
}

/// Blocks that work-items run one after another.
pub struct Region {
    /// Its terminator starts the region.
    pub from: Block,
    pub blocks: Vec<Block>,
    /// Where they go on in step. Without one, they run to their end.
    pub join: Option<Block>,
    /// Work-items that lie along no other dimension have one run in common.
    pub dimensions: Dimensions,
}

impl Sharing {
    /// `None` if work-items of the kernel cannot share a thread.
    pub fn of(analyses: &Analyses) -> Option<Self> {
        let function = analyses.function;
        let is_slot = |value| matches!(function.as_const(value), Some(Const::Slot(_)));
        (!function.uses().any(is_slot) && analyses.cfg().is_reducible()).then_some(())?;
        let has_local = function.uses().any(|value| function.ty(value) == LOCAL);
        let has_aggregates = function.params.iter().any(|param| param.aggregate.is_some());
        let mut this =
            Self { masks: SecondaryMap::new(), has_barriers: false, is_idempotent: true };
        for inst in function.insts_in(&analyses.cfg().order) {
            let node = &function[inst];
            match &node.op {
                op if op.is_work_group_barrier() => this.has_barriers = true,
                Op::Call(_) if node.flags.contains(Flags::INVARIANT) => {}
                Op::Barrier { .. } | Op::SubGroup(_) | Op::Fence(..) | Op::Call(_) => return None,
                // Assembly may read a special register.
                Op::Native(native) if !node.op.is_pure() || reads_register(native) => return None,
                _ => this.is_idempotent &= is_plain(node),
            }
            if let Some(pointer) = Effects::of(function, node).writes {
                let is_traced = matches!(analyses.roots().get(function, pointer), Root::Object(_));
                match function.ty(pointer).space()? {
                    AddressSpace::Private => return None,
                    AddressSpace::Generic if has_aggregates || has_local => return None,
                    AddressSpace::Local if !is_traced => return None,
                    _ => {}
                }
            }
        }
        // Groups that run in turn use one copy of the local memory, and only barriers keep them apart in it.
        (this.has_barriers || !has_local).then_some(())?;
        while this.spread(analyses) {}
        this.are_barriers_uniform(analyses).then_some(this)
    }

    pub fn dimensions(&self, value: Value) -> Dimensions {
        self.masks[value] & ALL
    }

    /// Says whether anything changed.
    fn spread(&mut self, analyses: &Analyses) -> bool {
        let (function, masks, mut changed) = (analyses.function, &mut self.masks, false);
        let mut add = |masks: &mut SecondaryMap<Value, u8>, value: Value, mask: u8| {
            changed |= mask & !masks[value] != 0;
            masks[value] |= mask;
        };
        for &block in &analyses.cfg().order {
            // Only a barrier in it shows that all work-items go round a loop equally often.
            let is_in_step = analyses.loops().headed_by(block).is_some_and(|id| {
                analyses.cfg().predecessors(block).len() == 2
                    && analyses.insts_of(id).any(|inst| function[inst].op.is_work_group_barrier())
            });
            for &param in function[block].params.iter().filter(|_| block != function.entry()) {
                let own = if is_in_step { 0 } else { DIVERGENT };
                let mask =
                    analyses.incoming(param).iter().fold(own, |mask, &arg| mask | masks[arg]);
                add(masks, param, mask);
            }
            for &inst in &function[block].insts {
                let node = &function[inst];
                let mask = match node.op {
                    Op::Query(Query::GroupId(dimension)) => 1 << dimension,
                    Op::Query(Query::GlobalId(dimension)) => 1 << dimension | DIVERGENT,
                    Op::Query(Query::LocalId(_) | Query::SubGroupId | Query::SubGroupLocalId) => {
                        DIVERGENT
                    }
                    Op::Barrier { .. } => 0,
                    _ if is_plain(node) => node.args.iter().fold(0, |mask, &arg| mask | masks[arg]),
                    _ => ALL | DIVERGENT,
                };
                add(masks, inst, mask);
                if let Some(pointer) = Effects::of(function, node).writes
                    && function.ty(pointer) == LOCAL
                    && let Root::Object(object) = analyses.roots().get(function, pointer)
                {
                    add(masks, object, mask & ALL);
                }
            }
        }
        changed
    }

    /// Whether the ways out of each divergent branch meet again before any barrier. A work-item that returned early
    /// would otherwise meet the barriers of its group as one of the next.
    fn are_barriers_uniform(&self, analyses: &Analyses) -> bool {
        let (function, order) = (analyses.function, &analyses.cfg().order);
        let is_divergent = |block: &(usize, &Block)| {
            function[*block.1]
                .terminator
                .operand()
                .is_some_and(|it| self.masks[it] & DIVERGENT != 0)
        };
        let rejoins = |(position, &block): (usize, &Block)| {
            let is_join = |&join: &Block| {
                !reached(function, block, Some(join)).into_iter().any(|it| ends_run(function, it))
            };
            !reached(function, block, None).into_iter().any(|it| has_barrier(function, it))
                || order[position + 1..].iter().any(is_join)
        };
        !self.has_barriers || order.iter().enumerate().filter(is_divergent).all(rejoins)
    }

    /// Gives all of a region the same dimensions, so that each of its runs has its own values and local memory.
    fn unite(&mut self, function: &Function, region: &mut Region) -> bool {
        let join = region.join.iter().flat_map(|&join| &function[join].params);
        let inside = region
            .blocks
            .iter()
            .flat_map(|&it| function[it].params.iter().chain(&function[it].insts));
        let defined = || inside.clone().chain(join.clone()).copied();
        let tested = region
            .blocks
            .iter()
            .chain([&region.from])
            .flat_map(|&it| function[it].terminator.uses());
        let united = defined().chain(tested).fold(0, |mask, value| mask | self.dimensions(value));
        region.dimensions = united;
        let is_changed = defined().any(|value| self.dimensions(value) != united);
        defined().for_each(|value| self.masks[value] |= united);
        is_changed
    }

    pub fn course(&self, analyses: &Analyses, along: Dimensions) -> Option<Course> {
        let (function, mut sharing) = (analyses.function, self.clone());
        loop {
            let mut course = sharing.trace(analyses, along)?;
            let joined = course.regions.iter_mut().filter(|region| region.join.is_some());
            if joined.filter_map(|region| sharing.unite(function, region).then_some(())).count()
                == 0
            {
                return Some(course);
            }
            while sharing.spread(analyses) {}
        }
    }

    fn trace(&self, analyses: &Analyses, along: Dimensions) -> Option<Course> {
        let (function, cfg, nest) = (analyses.function, analyses.cfg(), analyses.loops());
        let (mut blocks, mut conditions, mut regions) = (Vec::new(), Vec::new(), Vec::new());
        let (mut in_step, mut tested) = (EntitySet::new(), EntitySet::new());
        in_step.insert(function.entry());
        for &block in &cfg.order {
            if !in_step.contains(block) {
                continue;
            }
            blocks.push(block);
            let terminator = &function[block].terminator;
            if let Some(condition) = terminator.operand().filter(|&it| self.masks[it] & along != 0)
            {
                let Some(sources) = computed_from_ids(function, condition) else {
                    in_step.extend(regions.push_mut(Region::after(analyses, block)?).join);
                    continue;
                };
                tested.extend(sources);
                conditions.push(condition);
            }
            in_step.extend(terminator.edges().iter().map(|edge| edge.to));
        }
        // A work-item must not wait for one that the same thread runs later.
        let may_poll = |id| analyses.insts_of(id).any(|inst| !is_plain(&function[inst]));
        (regions.is_empty() || !nest.loops.keys().any(may_poll)).then_some(())?;
        // One that ends alone would be missing from the barrier that follows it.
        (!self.has_barriers || regions.iter().all(|region| region.join.is_some())).then_some(())?;
        Some(Course {
            sharing: self.clone(),
            tested: function.insts_in(&cfg.order).filter(|&inst| tested.contains(inst)).collect(),
            has_loops: blocks.iter().any(|&block| nest.innermost(block).is_some()),
            blocks,
            conditions,
            regions,
        })
    }
}

impl Region {
    /// `None` if the branch decides whether a loop goes on.
    fn after(analyses: &Analyses, from: Block) -> Option<Self> {
        let (function, cfg) = (analyses.function, analyses.cfg());
        let up_to = |join: Option<Block>| {
            let mut blocks = reached(function, from, join);
            blocks.sort_by_key(|&block| cfg.position(block));
            let is_enclosed = |&block: &Block| {
                block != from && cfg.dominates(from, block) && !ends_run(function, block)
            };
            let is_whole = match join {
                Some(_) => blocks.iter().all(is_enclosed),
                None => analyses.loops().innermost(from).is_none(),
            };
            is_whole.then_some(Self { from, blocks, join, dimensions: ALL })
        };
        cfg.children(from).iter().find_map(|&join| up_to(Some(join))).or_else(|| up_to(None))
    }
}

fn has_barrier(function: &Function, block: Block) -> bool {
    function[block].insts.iter().any(|&inst| function[inst].op.is_work_group_barrier())
}

fn ends_run(function: &Function, block: Block) -> bool {
    has_barrier(function, block) || function[block].terminator.edges().is_empty()
}

/// The local variables and arguments that a kernel uses.
pub fn local_objects(function: &Function) -> Vec<Value> {
    let variables = function.uses().filter(|&value| is_local_variable(function, value));
    let arguments = function.arguments().iter().copied().filter(|&it| function.ty(it) == LOCAL);
    let mut objects: Vec<Value> = variables.chain(arguments).collect();
    objects.sort();
    objects.dedup();
    objects
}

/// Whether doing it twice in a row is the same as doing it once.
pub fn is_plain(node: &Node) -> bool {
    let is_access = matches!(
        node.op,
        Op::Load { .. }
            | Op::Store { .. }
            | Op::MemCopy { .. }
            | Op::MemSet { .. }
            | Op::Barrier { .. }
    );
    node.op.is_pure()
        || node.flags.contains(Flags::INVARIANT)
        || is_access && !node.flags.contains(Flags::VOLATILE)
}

fn reads_register(native: &Native) -> bool {
    matches!(&native.code, NativeCode::Assembly { template, .. } if template.contains('%'))
}

/// The blocks that can follow `from` without passing `stop`.
fn reached(function: &Function, from: Block, stop: Option<Block>) -> Vec<Block> {
    let (mut seen, mut found, mut work) = (EntitySet::new(), Vec::new(), vec![from]);
    while let Some(block) = work.pop() {
        for edge in function[block].terminator.edges() {
            if Some(edge.to) != stop && seen.insert(edge.to) {
                found.push(edge.to);
                work.push(edge.to);
            }
        }
    }
    found
}

/// The instructions that give a value, if they can all run at the kernel's start.
fn computed_from_ids(function: &Function, value: Value) -> Option<Vec<Value>> {
    let (mut seen, mut needed, mut pending) = (EntitySet::new(), Vec::new(), vec![value]);
    while let Some(value) = pending.pop() {
        let node = &function[value];
        match node.op {
            _ if node.ty == LOCAL => return None,
            Op::Param if function.arguments().contains(&value) => {}
            Op::Const(_) => {}
            Op::Native(_) => return None,
            _ if !node.op.is_pure() => return None,
            _ if seen.insert(value) => {
                needed.push(value);
                pending.extend(&node.args);
            }
            _ => {}
        }
    }
    Some(needed)
}
