//! Where regions start.

use oxcl_analysis::flow::reaching;
use oxcl_ir::*;

use oxcl_analysis::schedule::Schedule;
use oxcl_analysis::uniformity::Shapes;

/// Removes each barrier and starts a block where it stood. Gives those blocks.
pub fn isolate_barriers(item: &mut Function) -> Vec<Block> {
    let mut starts = Vec::new();
    item.rewrite(|builder, inst| match builder.function[inst].op {
        ref op @ Op::Barrier { visible, fenced, .. } if op.is_work_group_barrier() => {
            if visible > Scope::WorkGroup {
                builder.inst(Op::Fence(Ordering::AcqRel, visible, fenced), Type::VOID, &[]);
            }
            let start = builder.function.add_block();
            builder.jump(start, &[]);
            builder.block = start;
            starts.push(start);
            Rewrite::Remove
        }
        _ => Rewrite::Keep,
    });
    starts
}

pub struct Cuts {
    /// The first block of each region. None has parameters.
    pub starts: Vec<Block>,
    pub region_at: SecondaryMap<Block, Option<usize>>,
}

impl Cuts {
    /// Cuts at the barriers, and also wherever the whole group arrives from several regions: each of
    /// those would otherwise get its own copy of what follows. A region that would start with the test of a loop around
    /// barriers ends at it, so that no tile repeats the test.
    pub fn new(
        item: &mut Function,
        schedule: &Schedule,
        in_group: &Shapes,
        recomputable: &EntitySet<Value>,
        barriers: &[Block],
    ) -> Self {
        let mut has_barrier = EntitySet::new();
        let mut owners = SecondaryMap::<Block, Option<Block>>::new();
        for &block in barriers {
            has_barrier.extend(schedule.loops.around(block));
            owners[block] = Some(block);
        }
        owners[item.entry()] = Some(item.entry());
        // Work-items that pass a barrier by must get to the end while the others wait at it.
        let is_passed_by = barriers.iter().any(|&block| in_group.partial.contains(block));
        let before_barriers = reaching(&schedule.cfg, barriers);
        let after_waits = after_waits(item, barriers);
        // The blocks up to whose end a region has done nothing for any one work-item, and the sides of their branches.
        let (mut idle, mut sides) = (EntitySet::new(), EntitySet::new());
        let mut this = Self { starts: Vec::new(), region_at: SecondaryMap::new() };
        for &block in &schedule.cfg.order {
            let is_earlier =
                |&&from: &&Block| schedule.cfg.position(from) < schedule.cfg.position(block);
            let mut sources = schedule
                .cfg
                .predecessors(block)
                .iter()
                .filter(is_earlier)
                .map(|&from| owners[from]);
            let is_reentered =
                schedule.loops.headed_by(block).is_some_and(|id| has_barrier.contains(id));
            let shared = sources
                .next()
                .flatten()
                .filter(|&first| !is_reentered && sources.all(|other| other == Some(first)));
            let is_end = item[block].insts.is_empty() && item[block].terminator.edges().is_empty();
            let may_cut = !in_group.partial.contains(block)
                && !is_end
                && !after_waits.contains(block)
                && (!is_passed_by || before_barriers.contains(block));
            let is_side = may_cut && !is_passed_by && sides.contains(block);
            if is_side {
                oxcl_passes::Transformation::GroupBranch.fired();
            }
            let shared = shared.filter(|_| !is_side);
            owners[block] = owners[block].or(shared).or(may_cut.then_some(block));
            let is_for_group = |&inst: &Value| {
                recomputable.contains(inst)
                    || in_group[inst].is_uniform() && !item[inst].has_effect()
            };
            let follows_idle = schedule.cfg.predecessors(block).iter().all(|&it| idle.contains(it));
            if (owners[block] == Some(block) || follows_idle)
                && item[block].insts.iter().all(is_for_group)
            {
                let terminator = &item[block].terminator;
                let around = schedule.loops.innermost(block).filter(|&id| has_barrier.contains(id));
                let leaves =
                    |edge: &Edge| around.is_some_and(|id| !schedule.loops.contains(id, edge.to));
                match terminator.operand() {
                    None => _ = idle.insert(block),
                    Some(test)
                        if in_group[test].is_uniform() && terminator.edges().iter().any(leaves) =>
                    {
                        sides.extend(terminator.edges().iter().map(|edge| edge.to))
                    }
                    Some(_) => {}
                }
            }
            if owners[block] == Some(block) {
                let start = split_off_body(item, block);
                this.region_at[start] = Some(this.starts.len());
                this.starts.push(start);
            }
        }
        this
    }

    /// A region's blocks, with definitions before their uses, and the regions that it leads to.
    pub fn blocks_of(&self, item: &Function, index: usize) -> (Vec<Block>, Vec<usize>) {
        let (mut blocks, mut exits) = (vec![self.starts[index]], Vec::new());
        let mut seen = rustc_hash::FxHashSet::default();
        let mut visited = 0;
        while let Some(&block) = blocks.get(visited) {
            visited += 1;
            for edge in item[block].terminator.edges().iter().filter(|edge| seen.insert(edge.to)) {
                match self.region_at[edge.to] {
                    Some(exit) => exits.push(exit),
                    None => blocks.push(edge.to),
                }
            }
        }
        (blocks, exits)
    }
}

/// What a loop that may wait leads to before the next barrier. A cut there would hold back the write that it waits for.
fn after_waits(item: &Function, barriers: &[Block]) -> EntitySet<Block> {
    let yields = |&block: &Block| item[block].insts.iter().any(|&inst| item[inst].op == Op::Yield);
    let mut work: Vec<Block> = item.blocks.keys().filter(yields).collect();
    let (mut found, mut ends) = (EntitySet::new(), EntitySet::new());
    ends.extend(barriers.iter().copied());
    while let Some(block) = work.pop() {
        let next = item[block].terminator.edges().iter().map(|edge| edge.to);
        work.extend(next.filter(|&to| !ends.contains(to) && found.insert(to)));
    }
    found
}

/// Leaves a block only its parameters, and gives the new block that has the rest.
fn split_off_body(item: &mut Function, block: Block) -> Block {
    let body = item.add_block();
    item[body].insts = std::mem::take(&mut item[block].insts);
    item[body].terminator =
        std::mem::replace(&mut item[block].terminator, Terminator::Jump(body.into()));
    body
}
