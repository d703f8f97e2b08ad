//! Simplifies control flow: merges blocks, skips empty ones, and turns small branches into selects.

use oxcl_ir::*;

/// The cost of the instructions that may run needlessly to save a branch.
const SPECULATION_BUDGET: u32 = 10;
/// How many operations deep two addresses are compared.
const ALIKE_DEPTH: u32 = 5;

/// Says whether anything changed.
pub(crate) fn tidy(function: &mut Function) -> bool {
    let order = cfg::prune(function);
    let mut pass = Tidier {
        entries: SecondaryMap::new(),
        uses: SecondaryMap::with_capacity(function.nodes.len()),
        headers: EntitySet::new(),
        replaced: SecondaryMap::new(),
        function,
    };
    let mut seen = EntitySet::new();
    for &block in &order {
        seen.insert(block);
        for edge in pass.function[block].terminator.edges() {
            pass.entries[edge.to] += 1;
            if seen.contains(edge.to) {
                pass.headers.insert(edge.to);
            }
        }
    }
    pass.function.uses().for_each(|value| pass.uses[value] += 1);

    let mut changed = false;
    // Backwards, so that a nest of small branches goes in one sweep.
    for &block in order.iter().rev() {
        while pass.skip_empty_targets(block) || pass.flatten(block) {
            changed = true;
        }
    }
    for &block in &order {
        while pass.absorb_successor(block) {
            changed = true;
        }
    }
    if changed {
        let replaced = pass.replaced;
        function.map_uses(|value| {
            std::iter::successors(Some(value), |&value| replaced[value]).last().unwrap_or(value)
        });
    }
    changed
}

struct Tidier<'f> {
    function: &'f mut Function,
    /// At least the number of edges into each block.
    entries: SecondaryMap<Block, u32>,
    /// At least the number of uses of each block parameter.
    uses: SecondaryMap<Value, u32>,
    /// The targets of edges that close cycles.
    headers: EntitySet<Block>,
    replaced: SecondaryMap<Value, Option<Value>>,
}

impl Tidier<'_> {
    fn absorb_successor(&mut self, block: Block) -> bool {
        let Terminator::Jump(edge) = &self.function[block].terminator else { return false };
        if self.entries[edge.to] != 1 || edge.to == block {
            return false;
        }
        let edge = edge.clone();
        let next = std::mem::take(&mut self.function[edge.to]);
        for (&param, &arg) in next.params.iter().zip(&edge.args) {
            self.replaced[param] = Some(arg);
            self.uses[arg] += self.uses[param];
        }
        self.function[block].insts.extend(next.insts);
        self.function[block].terminator = next.terminator;
        true
    }

    fn skip_empty_targets(&mut self, block: Block) -> bool {
        let mut changed = false;
        for index in 0..self.function[block].terminator.edges().len() {
            let edge = &self.function[block].terminator.edges()[index];
            let Some(onward) = self.onward(edge) else { continue };
            let skipped = edge.to;
            self.entries[onward.to] += 1;
            onward.args.iter().for_each(|&arg| self.uses[arg] += 1);
            self.function[block].terminator.edges_mut()[index] = onward;
            self.release(skipped);
            changed = true;
        }
        changed
    }

    /// Notes that an edge into `block` is gone.
    fn release(&mut self, block: Block) {
        self.entries[block] -= 1;
        if self.entries[block] == 0 {
            for edge in std::mem::take(&mut self.function[block]).terminator.edges() {
                self.entries[edge.to] -= 1;
            }
        }
    }

    /// Where `edge` ends up, if its target does nothing but pass it on.
    fn onward(&self, edge: &Edge) -> Option<Edge> {
        let target = &self.function[edge.to];
        if !target.insts.is_empty() || self.headers.contains(edge.to) {
            return None;
        }
        let substitute = |value| {
            target.params.iter().position(|&param| param == value).map_or(value, |at| edge.args[at])
        };
        let next = match &target.terminator {
            Terminator::Jump(next) => next,
            Terminator::Branch(condition, edges) => {
                &edges[usize::from(self.function.as_bits(substitute(*condition))? == 0)]
            }
            _ => return None,
        };
        let is_used_only_here = |&param: &Value| {
            target.terminator.uses().filter(|&used| used == param).count() as u32
                == self.uses[param]
        };
        (target.params.len() <= 16 && target.params.iter().all(is_used_only_here)).then(|| Edge {
            to: next.to,
            args: next.args.iter().map(|&arg| substitute(arg)).collect(),
        })
    }

    /// The cost of running a block whether or not it is wanted, if only one edge leads to it.
    fn speculation_cost(&self, block: Block) -> Option<u32> {
        let data = &self.function[block];
        if self.entries[block] != 1
            || !data.params.is_empty()
            || data.insts.len() > SPECULATION_BUDGET as usize
        {
            return None;
        }
        data.insts.iter().map(|&inst| self.is_cheap(inst).then_some(1)).sum()
    }

    fn is_cheap(&self, inst: Value) -> bool {
        match self.function[inst].op {
            Op::Binary(op) if op.is_division() || op == BinaryOp::FDiv => false,
            Op::Intrinsic(Intrinsic::Sqrt) | Op::Native(_) | Op::MaskToBits => false,
            ref op => op.is_pure(),
        }
    }

    /// The store of a block that would otherwise be cheap to speculate, and where that block leads.
    fn lone_store(&self, block: Block) -> Option<(Value, &Edge)> {
        let data = &self.function[block];
        let Terminator::Jump(next) = &data.terminator else { return None };
        let is_short = data.insts.len() <= SPECULATION_BUDGET as usize;
        (self.entries[block] == 1 && data.params.is_empty() && is_short).then_some(())?;
        let mut others = data.insts.iter().filter(|&&inst| !self.is_cheap(inst));
        let store = *others.next().filter(|_| others.next().is_none())?;
        let node = &self.function[store];
        (matches!(node.op, Op::Store { .. }) && !node.flags.contains(Flags::VOLATILE))
            .then_some((store, next))
    }

    /// Whether two values are one, or `b` is computed in `side` just as `a` is.
    fn are_alike(&self, a: Value, b: Value, side: Block, depth: u32) -> bool {
        let [left, right] = [a, b].map(|value| &self.function[value]);
        a == b
            || depth > 0
                && right.op.is_pure()
                && self.function[side].insts.contains(&b)
                && (&left.op, left.ty, left.flags) == (&right.op, right.ty, right.flags)
                && left.args.len() == right.args.len()
                && left
                    .args
                    .iter()
                    .zip(&right.args)
                    .all(|(&a, &b)| self.are_alike(a, b, side, depth - 1))
    }

    /// Joins two cheap sides that store to the same place.
    fn merge_stores(&mut self, block: Block, condition: Value, sides: [Block; 2]) -> bool {
        let [Some((kept, if_true)), Some((dropped, if_false))] =
            sides.map(|it| self.lone_store(it))
        else {
            return false;
        };
        let [left, right] = [kept, dropped].map(|store| &self.function[store]);
        let values = [left.args[1], right.args[1]];
        let [ty, other_ty] = values.map(|value| self.function.ty(value));
        let is_same_place = (&left.op, left.flags, ty) == (&right.op, right.flags, other_ty)
            && self.are_alike(left.args[0], right.args[0], sides[1], ALIKE_DEPTH);
        if !is_same_place || if_true.to != if_false.to || matches!(ty.scalar, Scalar::Opaque(_)) {
            return false;
        }
        let [first, second] = sides.map(|side| &self.function[side].insts);
        let is_own =
            |&&b: &&Value| !first.iter().any(|&a| self.are_alike(a, b, sides[1], ALIKE_DEPTH));
        let cost = first.len() + second.iter().filter(is_own).count() - 2;
        if cost as u32 + self.select_cost(if_true, if_false) > SPECULATION_BUDGET {
            return false;
        }
        crate::Transformation::StoreMerging.fired();
        let (if_true, if_false) = (if_true.clone(), if_false.clone());
        for side in sides {
            self.function[side].insts.retain(|&inst| inst != kept && inst != dropped);
            self.pull_up(side, block);
        }
        let mut builder = Builder::new(self.function, block);
        builder.location = builder.function[kept].location;
        self.function[kept].args[1] = builder.select(condition, values[0], values[1]);
        self.function[block].insts.push(kept);
        self.uses[condition] += 1;
        self.join(block, condition, &if_true, &if_false);
        true
    }

    /// Ends a block that has taken in both of its sides.
    fn join(&mut self, block: Block, condition: Value, if_true: &Edge, if_false: &Edge) {
        let joined = self.select_edge(block, condition, if_true, if_false);
        self.function[block].terminator = Terminator::Jump(joined);
        self.absorb_successor(block);
    }

    /// Joins the two sides of a branch if they are cheap and meet, or the two branches of `a && b`.
    fn flatten(&mut self, block: Block) -> bool {
        let Terminator::Branch(condition, edges) = self.function[block].terminator.clone() else {
            return false;
        };
        let through = |edge: &Edge| match (
            self.speculation_cost(edge.to),
            &self.function[edge.to].terminator,
        ) {
            (Some(cost), Terminator::Jump(next)) if edge.to != block => {
                (Some(edge.to), next.clone(), cost)
            }
            _ => (None, edge.clone(), 0),
        };
        let [(left, if_true, left_cost), (right, if_false, right_cost)] =
            edges.each_ref().map(through);
        if if_true.to == if_false.to
            && left_cost + right_cost + self.select_cost(&if_true, &if_false) <= SPECULATION_BUDGET
        {
            crate::Transformation::IfConversion.fired();
            [left, right].into_iter().flatten().for_each(|side| self.pull_up(side, block));
            self.join(block, condition, &if_true, &if_false);
            return true;
        }
        self.merge_stores(block, condition, edges.each_ref().map(|edge| edge.to))
            || (0..2).any(|side| self.merge_conditions(block, condition, &edges, side))
    }

    fn merge_conditions(
        &mut self,
        block: Block,
        condition: Value,
        edges: &[Edge; 2],
        side: usize,
    ) -> bool {
        let (inner, shared) = (edges[side].to, &edges[1 - side]);
        let Terminator::Branch(second, inner_edges) = self.function[inner].terminator.clone()
        else {
            return false;
        };
        let Some(same) = inner_edges.iter().position(|edge| edge.to == shared.to) else {
            return false;
        };
        let cost = self
            .speculation_cost(inner)
            .map(|cost| cost + self.select_cost(shared, &inner_edges[same]));
        if inner == block || cost.is_none_or(|cost| cost > SPECULATION_BUDGET) {
            return false;
        }
        crate::Transformation::ConditionMerging.fired();
        self.pull_up(inner, block);
        let mut builder = Builder::new(self.function, block);
        builder.location = builder.function[second].location;
        let enters = if side == 0 { condition } else { builder.not(condition) };
        let goes_on = if same == 1 { second } else { builder.not(second) };
        let both = builder.binary(BinaryOp::And, enters, goes_on);
        [condition, second].into_iter().for_each(|value| self.uses[value] += 2);
        let joined = self.select_edge(block, enters, &inner_edges[same], shared);
        self.function[block].terminator =
            Terminator::Branch(both, [inner_edges[1 - same].clone(), joined]);
        true
    }

    /// Handles must stay traceable to their arguments, so they are never selected.
    fn select_cost(&self, a: &Edge, b: &Edge) -> u32 {
        let cost = |(&a, _)| {
            if matches!(self.function.ty(a).scalar, Scalar::Opaque(_)) {
                SPECULATION_BUDGET + 1
            } else {
                1
            }
        };
        a.args.iter().zip(&b.args).filter(|(a, b)| a != b).map(cost).sum()
    }

    fn pull_up(&mut self, side: Block, block: Block) {
        let insts = std::mem::take(&mut self.function[side]).insts;
        self.function[block].insts.extend(insts);
        self.entries[side] = 0;
    }

    /// One edge in place of two with the same target.
    fn select_edge(
        &mut self,
        block: Block,
        condition: Value,
        if_true: &Edge,
        if_false: &Edge,
    ) -> Edge {
        self.entries[if_true.to] -= 1;
        self.uses[condition] += if_true.args.len() as u32;
        let mut builder = Builder::new(self.function, block);
        builder.location = builder.function[condition].location;
        let pairs = if_true.args.iter().zip(&if_false.args);
        Edge {
            to: if_true.to,
            args: pairs
                .map(|(&a, &b)| if a == b { a } else { builder.select(condition, a, b) })
                .collect(),
        }
    }
}
