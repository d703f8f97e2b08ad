//! Lets one block run several work-groups.
//!
//! A short kernel waits for memory with too few loads in flight, and spends much of its time being started. Here
//! each thread runs the same work-item of a few neighbouring groups. It first checks that all of them take the same
//! way at every branch, as they do away from the range's edges. Then it runs them in step, so that their loads
//! overlap and they share the branches, the barriers and all that does not depend on the group. Otherwise it runs
//! them one after another.

use oxcl_codegen::nvptx::DYNAMIC_LOCAL_ALIGN;
use oxcl_ir::BinaryOp::{Add, And, Mul};
use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;
use oxcl_passes::copy::{Copier, size};

use super::{Extra, Extras, PtxSpecialization};

/// The instructions of all copies together.
const SIZE_BUDGET: usize = 900;
/// The bytes that all copies together load from buffers, which may be in registers at once.
const LOAD_BUDGET: u64 = 96;
const LOCAL: Type = Type::ptr(AddressSpace::Local);
const BARRIER: Op =
    Op::Barrier { among: Scope::WorkGroup, visible: Scope::WorkGroup, fenced: Fenced::LOCAL };

/// Gives the number of work-groups along x that each block now runs.
pub fn coarsen(
    module: &mut Module,
    kernel: FunctionId,
    known: &PtxSpecialization,
    extras: &mut Extras,
) -> u32 {
    let is_wanted = known.most_groups_per_block > 1 && known.assumptions.is_narrow;
    let Some(local_size) = known.shared.local_size().filter(|_| is_wanted) else { return 1 };
    let Some(analysis) = Analysis::of(&module.functions[kernel], module.layout) else { return 1 };
    let count = 1 << known.most_groups_per_block.min(analysis.affordable).max(1).ilog2();
    if count == 1 {
        return 1;
    }
    oxcl_passes::Transformation::Coarsening.fired();
    let mut target = module.functions[kernel].declaration();
    let source = &std::mem::replace(&mut module.functions[kernel], target.clone());
    let entry = target.define();
    let builder = Builder::new(&mut target, entry);
    let mut writer = Writer {
        source,
        analysis,
        builder,
        local_size,
        count,
        overhangs: known.assumptions.overhangs,
    };
    let mut copies: Vec<_> = (0..count).map(|index| writer.numbered_item(index)).collect();
    for (index, copy) in (0..).zip(&mut copies).skip(1) {
        writer.give_own_local_memory(copy, module, extras, index);
    }
    let agree = writer.agreement();
    let [together, apart] = [(); 2].map(|()| writer.builder.function.add_block());
    writer.builder.branch(agree, together, apart);
    writer.run_in_step(together, &mut copies, None);
    writer.run_in_turn(apart);
    module.functions[kernel] = target;
    count
}

struct Analysis {
    order: Vec<Block>,
    /// What may differ between the copies.
    varying: EntitySet<Value>,
    /// The branch conditions among those, and all that they are computed from, in order.
    conditions: Vec<Value>,
    tested: EntitySet<Value>,
    has_barriers: bool,
    /// How many copies the budgets allow.
    affordable: u32,
}

impl Analysis {
    /// Takes a kernel with no loop and no private memory, whose copies can part only on their ids.
    fn of(function: &Function, layout: DataLayout) -> Option<Self> {
        let cfg = Cfg::new(function);
        let has_private_memory = !function.slots.is_empty()
            || function.params.iter().any(|param| param.aggregate.is_some());
        (!has_private_memory).then_some(())?;
        let mut varying = EntitySet::new();
        varying.extend(function.uses().filter(|&value| function.ty(value) == LOCAL));
        let (mut conditions, mut has_barriers, mut loaded) = (Vec::new(), false, 0);
        for &block in &cfg.order {
            for &inst in &function[block].insts {
                let node = &function[inst];
                let is_varying = match &node.op {
                    Op::Query(Query::GroupId(0) | Query::GlobalId(0)) => true,
                    op if op.is_work_group_barrier() && always_reaches(function, &cfg, block) => {
                        has_barriers = true;
                        false
                    }
                    Op::Barrier { .. } | Op::SubGroup(_) | Op::Fence(..) | Op::Call(_) => {
                        return None;
                    }
                    // Assembly may read a special register.
                    Op::Native(native)
                        if !node.op.is_pure()
                            || matches!(&native.code, NativeCode::Assembly { template, .. } if template.contains('%')) =>
                    {
                        return None;
                    }
                    op if op.is_pure() || node.flags.contains(Flags::INVARIANT) => {
                        node.args.iter().any(|&arg| varying.contains(arg))
                    }
                    _ => true,
                };
                varying.extend(is_varying.then_some(inst));
                if is_varying && node.op.is_load() && function.ty(node.args[0]) != LOCAL {
                    loaded += layout.size_of(node.ty).max(4);
                }
            }
            let terminator = &function[block].terminator;
            conditions
                .extend(terminator.operand().filter(|&condition| varying.contains(condition)));
            for edge in terminator.edges() {
                (cfg.position(edge.to) > cfg.position(block)).then_some(())?;
                for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                    varying.extend(varying.contains(arg).then_some(param));
                }
            }
        }
        // Groups that run in turn share one copy of the local memory, and only barriers keep them apart in it.
        (has_barriers || !function.uses().any(|value| function.ty(value) == LOCAL)).then_some(())?;
        let tested = computed_from_ids(function, &conditions)?;
        let affordable = (SIZE_BUDGET / size(function).max(1))
            .min((LOAD_BUDGET / loaded.max(1)) as usize) as u32;
        Some(Self { order: cfg.order, varying, conditions, tested, has_barriers, affordable })
    }
}

/// The instructions that give `values`, if they can all run at the kernel's start.
fn computed_from_ids(function: &Function, values: &[Value]) -> Option<EntitySet<Value>> {
    let (mut needed, mut pending) = (EntitySet::new(), values.to_vec());
    while let Some(value) = pending.pop() {
        let node = &function[value];
        match node.op {
            Op::Param if function.arguments().contains(&value) && node.ty != LOCAL => {}
            Op::Const(_) if node.ty != LOCAL => {}
            Op::Binary(op) if op.is_division() && function.as_const(node.args[1]).is_none() => {
                return None;
            }
            Op::Const(_) | Op::Native(_) => return None,
            _ if node.op.is_pure() => {
                if needed.insert(value) {
                    pending.extend(&node.args);
                }
            }
            _ => return None,
        }
    }
    Some(needed)
}

/// Whether every work-item passes `goal`.
fn always_reaches(function: &Function, cfg: &Cfg, goal: Block) -> bool {
    let mut avoiding = EntitySet::new();
    avoiding.insert(function.entry());
    cfg.order.iter().all(|&block| {
        let edges = function[block].terminator.edges();
        let is_passed = block == goal || !avoiding.contains(block);
        avoiding.extend(edges.iter().map(|edge| edge.to).filter(|_| !is_passed));
        is_passed || !edges.is_empty()
    })
}

/// One of the work-items that a thread runs.
struct Item {
    copier: Copier,
    group: Value,
    /// Its global id along x, without the offset.
    position: Value,
    /// Whether it lies inside the range.
    exists: Value,
}

struct Writer<'a> {
    source: &'a Function,
    analysis: Analysis,
    builder: Builder<'a>,
    local_size: [u32; 3],
    count: u32,
    overhangs: bool,
}

impl Writer<'_> {
    fn query(&mut self, query: Query) -> Value {
        let wide = self.builder.query(query, Type::I64);
        self.builder.cast(Cast::Trunc, wide, Type::I32)
    }

    /// `a * b + c`, which does not wrap.
    fn multiply_add(&mut self, a: Value, b: u32, c: Value) -> Value {
        let (b, flags) = (self.builder.int(Type::I32, b.into()), Flags::NSW | Flags::NUW);
        let product = self.builder.flagged(Op::Binary(Mul), Type::I32, &[a, b], flags);
        self.builder.flagged(Op::Binary(Add), Type::I32, &[product, c], flags)
    }

    fn numbered_item(&mut self, index: u32) -> Item {
        let index = self.builder.int(Type::I32, index.into());
        self.item(index)
    }

    fn item(&mut self, index: Value) -> Item {
        let (block, thread) = (self.query(Query::GroupId(0)), self.query(Query::LocalId(0)));
        let group = self.multiply_add(block, self.count, index);
        // In this form the copies' positions differ by constants.
        let first = self.multiply_add(block, self.count * self.local_size[0], thread);
        let position = self.multiply_add(index, self.local_size[0], first);
        let (own, end) = if self.overhangs {
            (position, Query::GlobalSize(0))
        } else {
            (group, Query::NumGroups(0))
        };
        let end = self.query(end);
        let mut exists = self.builder.compare(Predicate::ULt, own, end);
        for axis in if self.overhangs { 1..3 } else { 0..0 } {
            let [group, thread, end] = [Query::GroupId, Query::LocalId, Query::GlobalSize]
                .map(|query| self.query(query(axis)));
            let position = self.multiply_add(group, self.local_size[usize::from(axis)], thread);
            let is_inside = self.builder.compare(Predicate::ULt, position, end);
            exists = self.builder.binary(And, exists, is_inside);
        }
        let mut copier = Copier::default();
        copier.values.extend(
            self.source
                .arguments()
                .iter()
                .copied()
                .zip(self.builder.function.arguments().iter().copied()),
        );
        Item { copier, group, position, exists }
    }

    fn give_own_local_memory(
        &mut self,
        item: &mut Item,
        module: &mut Module,
        extras: &mut Extras,
        index: i64,
    ) {
        let (source, builder, values) = (self.source, &mut self.builder, &mut item.copier.values);
        for value in source.uses().filter(|&value| source.ty(value) == LOCAL) {
            if let Some(&Const::Global(variable)) = source.as_const(value) {
                values.entry(value).or_insert_with(|| {
                    let own = module.globals.push(module.globals[variable].clone());
                    builder.function.constant(LOCAL, Const::Global(own))
                });
            }
        }
        for &argument in source.arguments().iter().filter(|&&argument| source.ty(argument) == LOCAL)
        {
            let stride = extras.get(builder.function, Extra::LocalStride, Type::I32);
            let stride = builder.resize(stride, Type::I64, false);
            let bytes = builder.binary_imm(Mul, stride, index * DYNAMIC_LOCAL_ALIGN as i64);
            values.insert(argument, builder.ptr_add(values[&argument], bytes));
        }
    }

    fn copy(&mut self, item: &mut Item, inst: Value) -> Value {
        let id = match self.source[inst].op {
            Op::Query(Query::GroupId(0)) => item.group,
            Op::Query(Query::GlobalId(0)) => {
                let offset = self.query(Query::GlobalOffset(0));
                self.multiply_add(item.position, 1, offset)
            }
            _ => {
                return item.copier.copy_inst(
                    self.source,
                    inst,
                    self.builder.function,
                    self.builder.block,
                );
            }
        };
        let id = self.builder.resize(id, self.source.ty(inst), false);
        item.copier.values.insert(inst, id);
        id
    }

    /// Whether all the thread's work-items exist and go the same way. Where there are barriers, all threads' must.
    fn agreement(&mut self) -> Value {
        let insts = self.analysis.order.iter().flat_map(|&block| &self.source[block].insts);
        let tested: Vec<_> =
            insts.copied().filter(|&inst| self.analysis.tested.contains(inst)).collect();
        let mut items: Vec<_> = (0..self.count).map(|index| self.numbered_item(index)).collect();
        for item in &mut items {
            for &inst in &tested {
                // Out of its place, an instruction may wrap.
                let copy = self.copy(item, inst);
                self.builder.function[copy].flags = Flags::empty();
            }
        }
        let mut agree = items[items.len() - 1].exists;
        for (item, condition) in items[1..]
            .iter()
            .flat_map(|item| self.analysis.conditions.iter().map(move |it| (item, it)))
        {
            let is_same = self.builder.compare(
                Predicate::Eq,
                items[0].copier.values[condition],
                item.copier.values[condition],
            );
            agree = self.builder.binary(And, agree, is_same);
        }
        if !self.analysis.has_barriers || self.analysis.conditions.is_empty() {
            return agree;
        }
        let code = NativeCode::Symbol("llvm.nvvm.barrier.cta.red.and.aligned.all".into());
        let vote = Native { code, outputs: vec![Type::BOOL], is_pure: false, is_convergent: true };
        let barrier = self.builder.zero(Type::I32);
        self.builder.inst(Op::Native(vote.into()), Type::BOOL, &[barrier, agree])
    }

    /// Writes the kernel from `start` on for all the items at once. It ends by returning, or goes on to `after`.
    fn run_in_step(&mut self, start: Block, items: &mut [Item], after: Option<Block>) {
        let (source, order) = (self.source, self.analysis.order.clone());
        let mut blocks = SecondaryMap::with_default(start);
        order[1..].iter().for_each(|&block| blocks[block] = self.builder.function.add_block());
        for block in order {
            self.builder.block = blocks[block];
            for &param in source[block].params.iter().filter(|_| block != source.entry()) {
                self.define(items, param, |this, _| {
                    this.builder.function.add_param(blocks[block], source.ty(param))
                });
            }
            for &inst in &source[block].insts {
                self.define(items, inst, |this, item| this.copy(item, inst));
            }
            let mut terminator = source[block].terminator.clone();
            let passed: Vec<_> = terminator
                .edges_mut()
                .iter_mut()
                .map(|edge| std::mem::take(&mut edge.args))
                .collect();
            terminator.map_uses(|condition| {
                items[0].copier.value(source, condition, self.builder.function)
            });
            for (edge, args) in terminator.edges_mut().iter_mut().zip(passed) {
                for (&param, arg) in source[edge.to].params.iter().zip(args) {
                    let distinct = self.distinct(items, param);
                    edge.args.extend(
                        distinct
                            .iter_mut()
                            .map(|item| item.copier.value(source, arg, self.builder.function)),
                    );
                }
                edge.to = blocks[edge.to];
            }
            match after.filter(|_| terminator.edges().is_empty()) {
                Some(after) => self.builder.jump(after, &[]),
                None => self.builder.terminate(terminator),
            }
        }
    }

    /// The items that need a copy of their own of `value`.
    fn distinct<'i>(&self, items: &'i mut [Item], value: Value) -> &'i mut [Item] {
        if self.analysis.varying.contains(value) { items } else { &mut items[..1] }
    }

    fn define(
        &mut self,
        items: &mut [Item],
        value: Value,
        mut make: impl FnMut(&mut Self, &mut Item) -> Value,
    ) {
        let made: Vec<_> =
            self.distinct(items, value).iter_mut().map(|item| make(self, item)).collect();
        for (item, &copy) in items.iter_mut().zip(made.iter().cycle()) {
            item.copier.values.insert(value, copy);
        }
    }

    /// Writes a loop over the thread's work-items.
    fn run_in_turn(&mut self, start: Block) {
        let [header, body, latch, done] = [(); 4].map(|()| self.builder.function.add_block());
        let (index, zero) =
            (self.builder.function.add_param(header, Type::I32), self.builder.zero(Type::I32));
        self.builder.function[header].unroll = Some(Unroll::Times(1));
        self.builder.block = start;
        self.builder.jump(header, &[zero]);
        self.builder.block = header;
        let item = self.item(index);
        self.builder.branch(item.exists, body, done);
        self.run_in_step(body, &mut [item], Some(latch));
        self.builder.block = latch;
        if self.analysis.has_barriers {
            self.builder.inst(BARRIER, Type::VOID, &[]);
        }
        let next = self.builder.binary_imm(Add, index, 1);
        let goes_on = self.builder.compare_imm(Predicate::ULt, next, self.count.into());
        self.builder.branch(goes_on, Edge::new(header, &[next]), done);
        self.builder.block = done;
        self.builder.ret(None);
    }
}
