//! Takes out of a loop its accesses to a cell of memory that stays the same, as in `c[i] += a[k] * s->b`.
//! Likewise the load of what the last trip stored, as in `a[i] += a[i - 1]`.
//!
//! That is safe only once the loop is sure to run, so its first test is moved in front of it.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::addresses::{Precision, Sum, split_constant};
use oxcl_analysis::alias::Roots;
use oxcl_ir::cfg::{Cfg, Loop, Loops};
use oxcl_ir::*;
use oxcl_passes::promote::promote;
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Context, copy, loops};
use rustc_hash::FxHashMap;

use oxcl_analysis::effects::Effects;
use oxcl_analysis::flow;
use oxcl_analysis::induction::Inductions;

/// Keeps the search for conflicts short.
const MAX_ACCESSES: usize = 64;
/// The most instructions that are copied with a loop's test.
const MAX_TEST: usize = 16;

/// Its loads and stores in one loop are all that can touch it there.
struct Cell {
    pointer: Value,
    ty: Type,
    align: u32,
    is_written: bool,
    accesses: Vec<Value>,
    /// If the cell moves on in each trip: the store of what its one load will find there next.
    relay: Option<(Value, Block)>,
}

pub fn keep_in_registers(function: &mut Function, is_narrow: bool, context: Context) {
    let (cfg, nest) = flow::analyse(function);
    if find(function, &cfg, &nest, is_narrow, context.layout).is_empty() {
        return;
    }
    loops::close(function, context.layout);
    let (cfg, nest) = loops::add_preheaders(function);
    for (id, cells) in find(function, &cfg, &nest, is_narrow, context.layout) {
        let data = &nest[id];
        let Some(mut preheader) = flow::preheader(function, &cfg, data.header) else { continue };
        if first_test(function, &nest, id).is_some() {
            preheader = rotate(function, &nest, id, preheader);
        }
        let slots: Vec<Value> =
            cells.iter().map(|cell| cell.divert(function, preheader, context.layout)).collect();
        for &from in &data.blocks {
            for index in 0..function[from].terminator.edges().len() {
                let to = function[from].terminator.edges()[index].to;
                if cfg.is_reachable(to) && !nest.contains(id, to) {
                    let exit = loops::forwarder(function, to);
                    function[from].terminator.edges_mut()[index].to = exit;
                    let builder = &mut Builder::new(function, exit);
                    for (cell, &slot) in
                        cells.iter().zip(&slots).filter(|(cell, _)| cell.is_written)
                    {
                        builder.location = builder.function[cell.accesses[0]].location;
                        oxcl_passes::Transformation::ScalarPromotion.fired();
                        let value = builder.load(cell.ty, slot, cell.align);
                        builder.store(cell.pointer, value, cell.align);
                    }
                }
            }
        }
    }
    promote(function, context.layout);
    simplify(function, context);
    oxcl_passes::hoist::hoist(function, context);
}

impl Cell {
    /// Gives the slot that the loop now uses instead.
    fn divert(&self, function: &mut Function, preheader: Block, layout: DataLayout) -> Value {
        let slot = function.add_slot("", layout.extent_of(self.ty));
        let first = function[self.accesses[0]].clone();
        let builder = &mut Builder::new(function, preheader);
        builder.location = first.location;
        let flags = first.flags & Flags::INVARIANT;
        let pointer = self.relay.map_or(self.pointer, |_| first_address(builder, first.args[0]));
        let value = builder.flagged(Op::Load { align: self.align }, self.ty, &[pointer], flags);
        builder.store(slot, value, self.align);
        if let Some((store, home)) = self.relay {
            oxcl_passes::Transformation::LoopStoreForwarding.fired();
            let copy = Node::new(
                Op::Store { align: self.align },
                Type::VOID,
                &[slot, function[store].args[1]],
            );
            let (copy, insts) = (function.nodes.push(copy), &mut function.blocks[home].insts);
            let place = insts.iter().position(|&inst| inst == store).expect("this is its home");
            insts.insert(place, copy);
        }
        for &access in &self.accesses {
            function[access].args[0] = slot;
            function[access].flags = Flags::empty();
        }
        slot
    }
}

/// Builds, in a loop's preheader, what a sum of counters and fixed values is in the first trip.
fn first_address(builder: &mut Builder, pointer: Value) -> Value {
    let edge = builder.function[builder.block].terminator.edges()[0].clone();
    let first = |function: &Function, value: Value| {
        function[edge.to]
            .params
            .iter()
            .position(|&param| param == value)
            .map_or(value, |index| edge.args[index])
    };
    let sum = Sum::of(builder.function, pointer, Precision::Exact);
    let constant = builder.int(Type::I64, sum.constant);
    let bytes = sum.terms.iter().fold(constant, |bytes, term| {
        let index = builder.resize(first(builder.function, term.value), Type::I64, term.is_signed);
        let scaled = builder.binary_imm(BinaryOp::Mul, index, term.scale);
        builder.binary(BinaryOp::Add, bytes, scaled)
    });
    builder.ptr_add(first(builder.function, sum.base), bytes)
}

/// The index of the edge by which a short header stays in its loop, if that is to another block and the
/// other edge leaves.
fn first_test(function: &Function, nest: &Loops, id: Loop) -> Option<usize> {
    let header = &function[nest[id].header];
    let Terminator::Branch(_, edges) = &header.terminator else { return None };
    let stays = 1 - edges.iter().position(|edge| !nest.contains(id, edge.to))?;
    let is_short = header.insts.len() <= MAX_TEST
        && header.insts.iter().all(|&inst| !function[inst].has_effect());
    (is_short && edges[stays].to != nest[id].header).then_some(stays)
}

/// The cells of each loop that has any.
fn find(
    function: &Function,
    cfg: &Cfg,
    nest: &Loops,
    is_narrow: bool,
    layout: DataLayout,
) -> Vec<(Loop, Vec<Cell>)> {
    if nest.loops.is_empty() {
        return Vec::new();
    }
    let (roots, homes) = (Roots::new(function, &cfg.order, true), function.defining_blocks());
    let cells_of = |id: Loop| {
        let (header, blocks) = (nest[id].header, &nest[id].blocks);
        let mut accesses = Vec::new();
        for &inst in blocks.iter().flat_map(|&block| &function[block].insts) {
            let effects = Effects::of(function, &function[inst]);
            match function[inst].op {
                _ if effects.orders() => return None,
                Op::Load { .. } | Op::Store { .. } | Op::Atomic(..) => accesses.push(inst),
                _ if effects == Effects::default() => {}
                _ => return None,
            }
        }
        let rotates = first_test(function, nest, id).is_some();
        let ends_trip = |&block: &Block| {
            let leaves = |edge: &Edge| edge.to == header || !nest.contains(id, edge.to);
            !(rotates && block == header) && function[block].terminator.edges().iter().any(leaves)
        };
        let certain =
            blocks.iter().copied().filter(ends_trip).reduce(|a, b| cfg.common_dominator(a, b))?;
        let is_certain = |inst: Value| homes[inst].is_some_and(|home| cfg.dominates(home, certain));
        let is_fixed = |pointer: Value| homes[pointer].is_none_or(|home| !nest.contains(id, home));
        let mut cells = Vec::<Cell>::new();
        for &inst in accesses.iter().filter(|_| accesses.len() <= MAX_ACCESSES) {
            let pointer = function[inst].args[0];
            if is_fixed(pointer)
                && is_certain(inst)
                && cells.iter().all(|cell| cell.pointer != pointer)
            {
                // Only a store that surely happens may be done at every exit.
                let may_write = !function[inst].op.is_load()
                    || accesses.iter().any(|&other| {
                        function[other].args[0] == pointer
                            && !function[other].op.is_load()
                            && is_certain(other)
                    });
                cells.extend(
                    isolate(function, &roots, layout, &accesses, inst)
                        .filter(|cell| may_write || !cell.is_written),
                );
            }
        }
        if is_narrow && accesses.len() <= MAX_ACCESSES {
            let counters = Inductions::with_constant_steps(function, cfg, header);
            // The test's own instructions are copied in front of the loop.
            let is_plain =
                |inst: Value| is_certain(inst) && !(rotates && homes[inst] == Some(header));
            for (place, &load) in accesses
                .iter()
                .enumerate()
                .filter(|&(_, &load)| function[load].op.is_load() && is_plain(load))
            {
                let mut stores = accesses.iter().enumerate().filter(|&(_, &other)| {
                    !function[other].op.is_load()
                        && roots.may_alias(
                            function,
                            roots.place(function, function[load].args[0]),
                            roots.place(function, function[other].args[0]),
                        )
                });
                if let (Some((later, &store)), None) = (stores.next(), stores.next())
                    && later > place
                    && is_plain(store)
                {
                    cells.extend(relay(function, layout, [load, store], &counters, is_fixed).map(
                        |cell| Cell { relay: homes[store].map(|home| (store, home)), ..cell },
                    ));
                }
            }
        }
        (!cells.is_empty()).then_some((id, cells))
    };
    flow::innermost(nest).filter_map(cells_of).collect()
}

/// The cell of a load, if the store is to where it will read in the next trip. The launch must be narrow, so
/// that a counter which wraps would leave its buffer.
fn relay(
    function: &Function,
    layout: DataLayout,
    [load, store]: [Value; 2],
    counters: &Inductions,
    is_fixed: impl Fn(Value) -> bool,
) -> Option<Cell> {
    let (&Op::Load { align }, Op::Store { .. }) = (&function[load].op, &function[store].op) else {
        return None;
    };
    let (pointer, ty) = (function[load].args[0], function.ty(load));
    let [from, to] = [load, store].map(|access| {
        let mut sum = Sum::of(function, function[access].args[0], Precision::Exact);
        sum.terms.sort_by_key(|term| term.value);
        sum
    });
    let step = to.constant.wrapping_sub(from.constant);
    let is_known = |value: Value| {
        is_fixed(value)
            || counters.constant_step(function, value).is_some()
                && function.ty(value).bits() != 8
                && function.ty(value).bits() != 16
    };
    let follows = (from.base, &from.terms) == (to.base, &to.terms)
        && from.terms.iter().map(|term| term.value).chain([from.base]).all(is_known)
        && counters.advance(function, pointer) == Some(step)
        && step.unsigned_abs() >= layout.size_of(ty);
    let is_plain =
        [load, store].iter().all(|&access| !function[access].flags.contains(Flags::VOLATILE));
    (follows && is_plain && function.ty(function[store].args[1]) == ty).then(|| Cell {
        pointer,
        ty,
        align,
        is_written: false,
        accesses: vec![load],
        relay: None,
    })
}

/// The cell of one access, unless another in the loop could interfere.
fn isolate(
    function: &Function,
    roots: &Roots,
    layout: DataLayout,
    accesses: &[Value],
    one: Value,
) -> Option<Cell> {
    let (pointer, ty) = (function[one].args[0], accessed_type(function, &function[one])?);
    let (Op::Load { align } | Op::Store { align }) = function[one].op else { return None };
    let (own, others): (Vec<Value>, Vec<Value>) = accesses.iter().partition(|&&inst| {
        let node = &function[inst];
        node.args[0] == pointer
            && accessed_type(function, node) == Some(ty)
            && !node.flags.contains(Flags::VOLATILE)
    });
    let is_written = own.iter().any(|&inst| !function[inst].op.is_load());
    let ((base, start), place) =
        (split_constant(function, pointer), roots.place(function, pointer));
    let interferes = |&inst: &Value| {
        let node = &function[inst];
        let (same, offset) = split_constant(function, node.args[0]);
        let is_beside = accessed_type(function, node).is_some_and(|other| {
            same == base
                && start.abs_diff(offset) >= layout.size_of(if start < offset { ty } else { other })
        });
        (is_written || !node.op.is_load())
            && !is_beside
            && roots.may_alias(function, place, roots.place(function, node.args[0]))
    };
    (own.contains(&one) && !others.iter().any(interferes)).then_some(Cell {
        pointer,
        ty,
        align,
        is_written,
        accesses: own,
        relay: None,
    })
}

/// Makes a closed loop's test its last block, with a copy in front of the loop. Gives the new preheader.
fn rotate(function: &mut Function, nest: &Loops, id: Loop, preheader: Block) -> Block {
    let (header, stays) =
        (nest[id].header, first_test(function, nest, id).expect("the caller has checked"));
    let (start, data) = (function.add_block(), function[header].clone());
    let defined: Values = data.params.iter().chain(&data.insts).copied().collect();
    let renamed: FxHashMap<Value, Value> = defined
        .iter()
        .map(|&value| (value, function.add_param(start, function.ty(value))))
        .collect();
    let into_body = &mut function[header].terminator.edges_mut()[stays];
    let onward = std::mem::replace(into_body, Edge { to: start, args: defined });
    function[start].terminator = Terminator::Jump(onward);
    let rename = |value: Value| renamed.get(&value).copied().unwrap_or(value);
    for &block in nest[id].blocks[1..].iter().chain([&start]) {
        for inst in function[block].insts.clone() {
            function[inst].args.iter_mut().for_each(|arg| *arg = rename(*arg));
        }
        function[block].terminator.map_uses(rename);
    }
    let entry = loops::forwarder(function, start);
    let test = copy::duplicate(function, &[header], (start, entry));
    function[preheader].terminator.edges_mut()[0].to = test;
    entry
}
