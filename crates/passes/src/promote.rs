//! Turns slots that are only loaded and stored at constant offsets into SSA values.
//!
//! The accesses of a slot that overlap form a cluster. If they all cover the same bytes the cluster is
//! one variable; otherwise it is a row of cells as wide as its widest lane.

use oxcl_analysis::addresses::accessed_type;
use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

/// The slot and offset that each pointer is known to be.
pub(crate) struct SlotPointers(SecondaryMap<Value, Option<(Slot, i64)>>);

impl SlotPointers {
    pub fn new(function: &Function, order: &[Block]) -> Self {
        let mut this = Self(SecondaryMap::new());
        for &inst in order.iter().flat_map(|&block| &function[block].insts) {
            let node = &function[inst];
            let step = match node.op {
                Op::PtrAdd if !node.ty.is_vector() => function.as_signed(node.args[1]),
                Op::Cast(Cast::Space) => Some(0),
                _ => None,
            };
            if let Some(step) = step
                && let Some((slot, offset)) = this.get(function, node.args[0])
            {
                this.0[inst] = Some((slot, offset.wrapping_add(step)));
            }
        }
        this
    }

    pub fn get(&self, function: &Function, pointer: Value) -> Option<(Slot, i64)> {
        match function.as_const(pointer) {
            Some(&Const::Slot(slot)) => Some((slot, 0)),
            _ => self.0[pointer],
        }
    }
}

#[derive(Clone, Copy)]
struct SlotAccess {
    inst: Value,
    offset: u64,
    ty: Type,
}

/// Where an access finds its bytes.
#[derive(Clone, Copy)]
enum Cells {
    Whole(usize),
    /// From `offset` bytes into a row of variables of `width` bytes each, which starts at `first`.
    Row {
        first: usize,
        width: u64,
        offset: u64,
    },
}

/// Nothing else can watch a private variable, and kernels mark an integer `volatile` only to steer a GPU's
/// register allocator. A float is marked so to keep relaxed math from looking through it.
pub(crate) fn ignore_volatile_scalars(function: &mut Function) {
    let is_direct = |&inst: &Value| {
        let node = &function[inst];
        node.flags.contains(Flags::VOLATILE)
            && matches!(function.as_const(node.args[0]), Some(Const::Slot(_)))
            && !accessed_type(function, node).is_some_and(Type::is_float)
    };
    for inst in function.insts().filter(is_direct).collect::<Vec<_>>() {
        function[inst].flags -= Flags::VOLATILE;
    }
}

/// Says whether any slot was promoted.
pub fn promote(function: &mut Function, layout: DataLayout) -> bool {
    if function.slots.is_empty() {
        return false;
    }
    let order = cfg::prune(function);
    let mut plan = Plan { layout, variables: Vec::new(), cells: FxHashMap::default() };
    for accesses in promotable(function, &order, layout) {
        plan.add_slot(accesses);
    }
    if plan.cells.is_empty() {
        return false;
    }
    let cfg = Cfg::new(function);
    let params = plan.add_params(function, &cfg);
    plan.rename(function, &cfg, &params);
    crate::dead::remove_dead(function);
    true
}

/// The accesses of each slot whose address is used for nothing else.
fn promotable(function: &Function, order: &[Block], layout: DataLayout) -> Vec<Vec<SlotAccess>> {
    let pointers = SlotPointers::new(function, order);
    let mut slots: Vec<Option<Vec<SlotAccess>>> = vec![Some(Vec::new()); function.slots.len()];
    for &block in order {
        for &inst in &function[block].insts {
            let node = &function[inst];
            for (index, &arg) in node.args.iter().enumerate() {
                let Some((slot, offset)) = pointers.get(function, arg) else { continue };
                if pointers.0[inst].is_some() {
                    continue;
                }
                let is_inside = |ty: &Type| {
                    offset >= 0
                        && offset as u64 + layout.size_of(*ty) <= function.slots[slot].extent.size
                };
                let is_plain = index == 0 && !node.flags.contains(Flags::VOLATILE);
                match (accessed_type(function, node).filter(is_inside), &mut slots[slot.index()]) {
                    (Some(ty), Some(accesses)) if is_plain => {
                        accesses.push(SlotAccess { inst, offset: offset as u64, ty })
                    }
                    (_, accesses) => *accesses = None,
                }
            }
        }
        for (slot, _) in
            function[block].terminator.uses().filter_map(|value| pointers.get(function, value))
        {
            slots[slot.index()] = None;
        }
    }
    slots.into_iter().flatten().collect()
}

struct Plan {
    layout: DataLayout,
    variables: Vec<Type>,
    cells: FxHashMap<Value, Cells>,
}

impl Plan {
    fn add_slot(&mut self, mut accesses: Vec<SlotAccess>) {
        accesses.sort_by_key(|access| access.offset);
        let mut rest = accesses.as_slice();
        while let Some(first) = rest.first() {
            let mut end = first.offset + 1;
            let overlaps = |access: &&SlotAccess| {
                let overlaps = access.offset < end;
                end = if overlaps {
                    end.max(access.offset + self.layout.size_of(access.ty))
                } else {
                    end
                };
                overlaps
            };
            let (cluster, later) = rest.split_at(rest.iter().take_while(overlaps).count());
            self.add_cluster(cluster, end);
            rest = later;
        }
    }

    /// Leaves the cluster in memory if a lane would straddle two cells.
    fn add_cluster(&mut self, cluster: &[SlotAccess], end: u64) {
        let (layout, start, first) = (self.layout, cluster[0].offset, self.variables.len());
        let is_alike = |access: &SlotAccess| {
            let numbers = access.ty.bits() != 0 && cluster[0].ty.bits() != 0;
            layout.size_of(access.ty) == end - start && (access.ty == cluster[0].ty || numbers)
        };
        if cluster.iter().all(is_alike) {
            self.variables.push(cluster[0].ty);
            self.cells.extend(cluster.iter().map(|access| (access.inst, Cells::Whole(first))));
            return;
        }
        let lane_size = |access: &SlotAccess| layout.size_of(access.ty.element());
        let widest = cluster.iter().max_by_key(|access| lane_size(access)).unwrap_or(&cluster[0]);
        let width = lane_size(widest);
        if width > 8
            || cluster.iter().any(|access| (access.offset - start) % lane_size(access) != 0)
        {
            return;
        }
        crate::Transformation::PromotionInPieces.fired();
        self.variables.resize(first + (end - start).div_ceil(width) as usize, widest.ty.element());
        self.cells.extend(cluster.iter().map(|access| {
            (access.inst, Cells::Row { first, width, offset: access.offset - start })
        }));
    }

    /// The variables that an access touches, and whether it covers each entirely.
    fn touched(&self, cells: Cells, ty: Type) -> (std::ops::Range<usize>, bool) {
        match cells {
            Cells::Whole(variable) => (variable..variable + 1, true),
            Cells::Row { first, width, offset } => {
                let end = (offset + self.layout.size_of(ty)).div_ceil(width);
                (
                    first + (offset / width) as usize..first + end as usize,
                    self.layout.size_of(ty.element()) == width,
                )
            }
        }
    }

    /// Gives a parameter to each block where definitions of a variable meet, and lists their variables.
    fn add_params(&self, function: &mut Function, cfg: &Cfg) -> SecondaryMap<Block, Vec<usize>> {
        let mut defined_in = vec![Vec::<Block>::new(); self.variables.len()];
        let mut crosses_blocks = vec![false; self.variables.len()];
        for &block in &cfg.order {
            for (inst, &cells) in
                function[block].insts.iter().filter_map(|inst| Some((*inst, self.cells.get(inst)?)))
            {
                let node = &function[inst];
                let (variables, is_covered) =
                    self.touched(cells, accessed_type(function, node).unwrap_or(node.ty));
                for variable in variables {
                    if defined_in[variable].last() != Some(&block) {
                        crosses_blocks[variable] |= node.op.is_load() || !is_covered;
                        defined_in[variable].extend((!node.op.is_load()).then_some(block));
                    }
                }
            }
        }
        let frontiers = frontiers(cfg);
        let mut params = SecondaryMap::<Block, Vec<usize>>::new();
        for (variable, mut work) in
            defined_in.into_iter().enumerate().filter(|&(variable, _)| crosses_blocks[variable])
        {
            while let Some(block) = work.pop() {
                for &join in &frontiers[block] {
                    if params[join].last() != Some(&variable) {
                        params[join].push(variable);
                        function.add_param(join, self.variables[variable]);
                        work.push(join);
                    }
                }
            }
        }
        params
    }

    fn rename(&self, function: &mut Function, cfg: &Cfg, params: &SecondaryMap<Block, Vec<usize>>) {
        let current =
            self.variables.iter().map(|&ty| function.constant(ty, Const::Undef)).collect();
        let mut state = Renamer { plan: self, current, undo: Vec::new() };
        let mut open: Vec<(Block, usize)> = Vec::new();
        let mut replaced =
            SecondaryMap::<Value, Option<Value>>::with_capacity(function.nodes.len());
        for block in cfg.preorder() {
            while let Some((_, mark)) = open.pop_if(|(other, _)| !cfg.dominates(*other, block)) {
                state
                    .undo
                    .drain(mark..)
                    .rev()
                    .for_each(|(variable, value)| state.current[variable] = value);
            }
            open.push((block, state.undo.len()));
            for (&variable, &param) in
                params[block].iter().rev().zip(function[block].params.iter().rev())
            {
                state.set(variable, param);
            }
            let insts = std::mem::take(&mut function[block].insts);
            let mut builder = Builder::new(function, block);
            for inst in insts {
                builder.function[inst]
                    .args
                    .iter_mut()
                    .for_each(|arg| *arg = replaced[*arg].unwrap_or(*arg));
                let Node { ty, location, .. } = builder.function[inst];
                builder.location = location;
                match self.cells.get(&inst) {
                    None => builder.function[block].insts.push(inst),
                    Some(&cells) if ty.is_void() => {
                        let value = builder.function[inst].args[1];
                        state.write(&mut builder, cells, value);
                    }
                    Some(&cells) => replaced[inst] = Some(state.read(&mut builder, cells, ty)),
                }
            }
            let terminator = &mut function[block].terminator;
            terminator.map_uses(|value| replaced[value].unwrap_or(value));
            for edge in terminator.edges_mut() {
                edge.args.extend(params[edge.to].iter().map(|&variable| state.current[variable]));
            }
        }
    }
}

fn frontiers(cfg: &Cfg) -> SecondaryMap<Block, Vec<Block>> {
    let mut frontiers = SecondaryMap::<Block, Vec<Block>>::new();
    for &join in &cfg.order {
        for &from in cfg.predecessors(join) {
            let mut runner = Some(from);
            while let Some(block) = runner.filter(|&block| {
                runner != cfg.dominator(join) && frontiers[block].last() != Some(&join)
            }) {
                frontiers[block].push(join);
                runner = cfg.dominator(block);
            }
        }
    }
    frontiers
}

struct Renamer<'p> {
    plan: &'p Plan,
    current: Vec<Value>,
    undo: Vec<(usize, Value)>,
}

impl Renamer<'_> {
    fn set(&mut self, variable: usize, value: Value) {
        self.undo.push((variable, std::mem::replace(&mut self.current[variable], value)));
    }

    fn read(&self, builder: &mut Builder, cells: Cells, ty: Type) -> Value {
        let layout = self.plan.layout;
        let (first, width, offset) = match cells {
            Cells::Whole(variable) => {
                return builder.cast(Cast::Bitcast, self.current[variable], ty);
            }
            Cells::Row { first, width, offset } => (first, width, offset),
        };
        let size = layout.size_of(ty.element());
        let lane = |lane: u16| {
            let at = offset + u64::from(lane) * size;
            let mut value = self.current[first + (at / width) as usize];
            if size < width {
                value = reinterpret(builder, layout, value, Type::int(width as u32 * 8));
                value = builder.binary_imm(BinaryOp::LShr, value, (at % width * 8) as i64);
                value = builder.cast(Cast::Trunc, value, Type::int(size as u32 * 8));
            }
            reinterpret(builder, layout, value, ty.element())
        };
        let lanes: Values = (0..ty.lanes).map(lane).collect();
        builder.build(&lanes)
    }

    fn write(&mut self, builder: &mut Builder, cells: Cells, stored: Value) {
        let (layout, ty) = (self.plan.layout, builder.ty(stored));
        let (first, width, offset) = match cells {
            Cells::Whole(variable) => {
                return self.set(
                    variable,
                    builder.cast(Cast::Bitcast, stored, self.plan.variables[variable]),
                );
            }
            Cells::Row { first, width, offset } => (first, width, offset),
        };
        let size = layout.size_of(ty.element());
        for lane in 0..ty.lanes {
            let at = offset + u64::from(lane) * size;
            let variable = first + (at / width) as usize;
            let mut value = builder.extract(stored, lane);
            if size < width {
                let (cell, part, shift) =
                    (Type::int(width as u32 * 8), Type::int(size as u32 * 8), at % width * 8);
                value = reinterpret(builder, layout, value, part);
                value = builder.cast(Cast::ZExt, value, cell);
                value = builder.binary_imm(BinaryOp::Shl, value, shift as i64);
                if builder.function.as_const(self.current[variable]) != Some(&Const::Undef) {
                    let old = reinterpret(builder, layout, self.current[variable], cell);
                    let rest = builder.binary_imm(
                        BinaryOp::And,
                        old,
                        !(part.truncate(u64::MAX) << shift) as i64,
                    );
                    value = builder.binary(BinaryOp::Or, rest, value);
                }
            }
            self.set(variable, reinterpret(builder, layout, value, self.plan.variables[variable]));
        }
    }
}

/// The same bits as another scalar type of the same size, pointers and handles included.
pub fn reinterpret(builder: &mut Builder, layout: DataLayout, value: Value, to: Type) -> Value {
    let from = builder.ty(value);
    if from == to {
        return value;
    }
    let integer = Type::int(layout.size_of(to.element()) as u32 * 8).with_lanes(to.lanes);
    let bits = builder.cast(
        if from.space().is_some() { Cast::PtrToInt } else { Cast::Bitcast },
        value,
        integer,
    );
    builder.cast(if to.space().is_some() { Cast::IntToPtr } else { Cast::Bitcast }, bits, to)
}
