//! Asynchronous copies from global to local memory, which hold no register and do not stall the thread. From sm_80 on.
//!
//! ```text
//! x = load in; store tile, x              async_copy tile, in
//! ...                              =>     ...
//! barrier                                 wait; barrier
//! ```
//!
//! The thread waits for all its copies before anything that could tell that one has not arrived. Two copies may arrive
//! in either order, so that includes another to the same place.

use std::ops::Range;

use oxcl_analysis::addresses::split_constant;
use oxcl_analysis::effects::Effects;
use oxcl_analysis::strides::{Stride, Strides};
use oxcl_analysis::{Analyses, flow};
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::{Context, Transformation};
use rustc_hash::FxHashMap;

use crate::native;

/// The mnemonic of a copy, whose operands are its target, its source and its size.
pub const ASYNC_COPY: &str = "cp.async";

/// A bit for each copy.
type Pending = u64;

/// Those that a function could make.
pub struct AsyncCopies {
    copies: Vec<Copy>,
    /// The instructions to wait before.
    waits_before: EntitySet<Value>,
    /// The blocks to wait at the end of.
    waits_after: EntitySet<Block>,
}

struct Copy {
    store: Value,
    base: Value,
    bytes: Range<i64>,
    innermost: Option<Loop>,
    /// How far its target moves in each trip of that loop, if that is a constant.
    stride: Option<i64>,
}

impl AsyncCopies {
    /// `None` if there are none.
    pub fn find(function: &Function, context: Context) -> Option<Self> {
        let analyses = &Analyses::new(function, context.is_entry);
        let copies = candidates(analyses, context.layout);
        (!copies.is_empty() && analyses.cfg().is_reducible()).then_some(())?;
        let mut this =
            Self { copies, waits_before: EntitySet::new(), waits_after: EntitySet::new() };
        this.place_waits(analyses);
        Some(this)
    }

    pub fn apply(self, function: &mut Function) {
        Transformation::AsynchronousCopy.fired();
        let wait = native("cp.async.wait_all", Type::VOID, false);
        let sizes: FxHashMap<Value, i64> = self
            .copies
            .iter()
            .map(|copy| (copy.store, copy.bytes.end - copy.bytes.start))
            .collect();
        function.rewrite(|builder, inst| {
            if self.waits_before.contains(inst) {
                builder.inst(wait.clone(), Type::VOID, &[]);
            }
            let Some(&size) = sizes.get(&inst) else { return Rewrite::Keep };
            let (store, function) = (&builder.function[inst], &*builder.function);
            let args =
                [store.args[0], function[store.args[1]].args[0], builder.int(Type::I32, size)];
            builder.inst(native(ASYNC_COPY, Type::VOID, false), Type::VOID, &args);
            Rewrite::Remove
        });
        for block in self.waits_after.iter() {
            Builder::new(function, block).inst(wait.clone(), Type::VOID, &[]);
        }
    }

    /// What is under way only grows from round to round, so a wait that was once needed stays so.
    fn place_waits(&mut self, analyses: &Analyses) {
        let (function, cfg, nest) = (analyses.function, analyses.cfg(), analyses.loops());
        let (mut at_start, mut changed) = (SecondaryMap::<Block, Pending>::new(), true);
        while std::mem::take(&mut changed) {
            for &block in &cfg.order {
                let mut pending = at_start[block];
                for &inst in function[block].insts.iter().filter(|&&it| !function[it].op.is_pure())
                {
                    let own = self.copies.iter().position(|copy| copy.store == inst);
                    let must_wait = self.among(pending).any(|copy| {
                        copy.is_seen_by(analyses, &function[inst])
                            && own.is_none_or(|own| !copy.is_apart_from(&self.copies[own]))
                    });
                    if must_wait || self.waits_before.contains(inst) {
                        self.waits_before.insert(inst);
                        pending = 0;
                    }
                    pending |= own.map_or(0, |own| 1 << own);
                }
                let edges = function[block].terminator.edges();
                // In the next trip an address is another one, of which only a stride tells anything.
                let is_lost = |copy: &Copy| {
                    let repeated = edges.iter().filter_map(|edge| nest.headed_by(edge.to));
                    repeated.filter(|&id| nest.contains(id, block)).any(|id| {
                        analyses.is_defined_in(id, copy.store)
                            && (copy.innermost != Some(id) || copy.stride.is_none())
                    })
                };
                if self.among(pending).any(|copy| edges.is_empty() || is_lost(copy))
                    || self.waits_after.contains(block)
                {
                    self.waits_after.insert(block);
                    pending = 0;
                }
                for edge in edges {
                    changed |= pending & !at_start[edge.to] != 0;
                    at_start[edge.to] |= pending;
                }
            }
        }
    }

    fn among(&self, pending: Pending) -> impl Iterator<Item = &Copy> {
        self.copies.iter().enumerate().filter(move |it| pending >> it.0 & 1 == 1).map(|it| it.1)
    }
}

impl Copy {
    fn is_seen_by(&self, analyses: &Analyses, node: &Node) -> bool {
        let (function, roots) = (analyses.function, analyses.roots());
        let (effects, target) =
            (Effects::of(function, node), roots.place(function, function[self.store].args[0]));
        let mut touched = effects.reads.into_iter().chain(effects.writes);
        effects.orders()
            || touched.any(|it| roots.may_alias(function, target, roots.place(function, it)))
    }

    /// Whether it surely misses what a `later` one writes, in the same trip or in a later one.
    fn is_apart_from(&self, later: &Self) -> bool {
        let (a, b) = (&self.bytes, &later.bytes);
        let span = a.end.max(b.end) - a.start.min(b.start);
        self.base == later.base
            && self.innermost == later.innermost
            && (self.store == later.store || a.end <= b.start || b.end <= a.start)
            && self.stride.map_or(self.store != later.store, |stride| stride.abs() >= span)
    }
}

fn candidates(analyses: &Analyses, layout: DataLayout) -> Vec<Copy> {
    let (function, nest) = (analyses.function, analyses.loops());
    let mut uses = SecondaryMap::<Value, u32>::new();
    function.uses().for_each(|value| uses[value] += 1);
    let (leaves, mut strides) = (Vec::from_iter(flow::innermost(nest)), FxHashMap::default());
    let copy = |store: Value| {
        let node = &function[store];
        let Op::Store { align } = node.op else { return None };
        let (target, value) = (node.args[0], node.args[1]);
        let (load, size) = (&function[value], layout.size_of(function.ty(value)));
        let Op::Load { align: source_align } = load.op else { return None };
        let is_copy = function.ty(target).space() == Some(AddressSpace::Local)
            && function.ty(load.args[0]).space() == Some(AddressSpace::Global)
            && load.flags.contains(Flags::INVARIANT)
            && !(node.flags | load.flags).contains(Flags::VOLATILE);
        let fits = [4, 8, 16].contains(&size) && size <= align.min(source_align).into();
        // A load from further up has been started early on purpose.
        let is_alone = uses[value] == 1 && analyses.block_of(value) == analyses.block_of(store);
        (is_copy && fits && is_alone).then_some(())?;
        let innermost = nest.innermost(analyses.block_of(store)?);
        let stride = innermost.filter(|id| leaves.contains(id)).and_then(|id| {
            match strides.entry(id).or_insert_with(|| Strides::of_trips(analyses, id)).get(target) {
                Stride::Constant(stride) => Some(stride),
                _ => None,
            }
        });
        let (base, start) = split_constant(function, target);
        Some(Copy { store, base, bytes: start..start + size as i64, innermost, stride })
    };
    function.insts_in(&analyses.cfg().order).filter_map(copy).take(Pending::BITS as usize).collect()
}
