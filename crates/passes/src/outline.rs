//! Splits a function that is too large for the back end, whose time grows faster than a function's length.
//!
//! The blocks are dealt into parts, with short loops kept whole. Each part becomes a function of a frame and of the
//! number of the block to start at, and returns the number of the block to go on at. The old function only calls one
//! after another. Its variables, and the values that one part makes for another, lie in the frame.

use std::collections::BTreeMap;

use oxcl_analysis::flow::analyse;
use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::Budget;
use crate::copy::{Copier, size};
use crate::loops::forwarder;

const FRAME: Type = Type::ptr(AddressSpace::Private);
/// A block's number has that of its part above this many bits.
const PART_SHIFT: u32 = 32;
const RETURNED: i64 = -1;

/// Says whether there were any. Only for CPUs.
pub fn split_large_functions(module: &mut Module, budget: Budget) -> bool {
    // The results of assembly must stay beside it.
    let is_large = |function: &Function| {
        size(function) > 4 * budget.part()
            && !function.insts().any(|inst| matches!(function[inst].op, Op::Output(_)))
    };
    let large: Vec<_> =
        module.functions.iter().filter(|(_, it)| is_large(it)).map(|(id, _)| id).collect();
    large.iter().for_each(|&id| split(module, id, budget.part()));
    !large.is_empty()
}

/// Makes parts of about `part_size` instructions.
fn split(module: &mut Module, id: FunctionId, part_size: usize) {
    crate::Transformation::FunctionSplitting.fired();
    let mut caller = module.functions[id].declaration();
    let mut function = std::mem::replace(&mut module.functions[id], caller.clone());
    // A new first block starts at any part, so that dominance within each can be seen.
    let (top, start) = (function.entry(), function.add_block());
    function[start] = std::mem::take(&mut function[top]);
    function[top].terminator = Terminator::Jump(start.into());
    shorten_blocks(&mut function, part_size / 4);
    let parts = deal(&function, part_size);

    let (pointer, entry) = (function.add_param(top, FRAME), function.add_param(top, Type::I64));
    let mut frame = Frame::new(&function, module.layout, pointer);
    let heads = cut_edges(&mut function, &parts, &mut frame, entry);
    let cases = (0..heads.len() as u64 - 1).collect();
    function[top].terminator = Terminator::Switch {
        on: entry,
        cases,
        edges: heads.iter().map(|&head| head.into()).collect(),
    };
    frame.demote(&mut function);

    let first = FunctionId::new(module.functions.len());
    for (index, blocks) in blocks_of_parts(&function, &heads).into_iter().enumerate() {
        let params = [FRAME, Type::I64].map(Param::new).into();
        let mut part = Function::new(
            format!("{}_part{index}", function.name),
            Linkage::Internal,
            params,
            Type::I64,
        );
        (part.inlining, part.location) = (Inlining::Never, function.location);
        let (top, mut copier) = (part.define(), Copier::default());
        copier.values.extend([pointer, entry].into_iter().zip(part.arguments().iter().copied()));
        copier.copy_blocks(&function, &blocks, &mut part);
        part[top].terminator = Terminator::Jump(copier.blocks[&blocks[0]].into());
        module.functions.push(part);
    }
    call_parts(&mut caller, first, heads.len(), frame);
    module.functions[id] = caller;
}

fn shorten_blocks(function: &mut Function, longest: usize) {
    for mut block in cfg::prune(function) {
        let insts = std::mem::take(&mut function[block].insts);
        for (index, chunk) in insts.chunks(longest.max(1)).enumerate() {
            if index > 0 {
                let next = function.add_block();
                function[next].terminator = std::mem::replace(
                    &mut function[block].terminator,
                    Terminator::Jump(next.into()),
                );
                block = next;
            }
            function[block].insts = chunk.into();
        }
    }
}

/// The blocks of each part. The first block of all is the old entry.
fn deal(function: &Function, part_size: usize) -> Vec<Vec<Block>> {
    let (cfg, loops) = analyse(function);
    let size_of = |blocks: &[Block]| -> usize {
        blocks
            .iter()
            .map(|&block| function[block].insts.len() + function[block].terminator.edges().len())
            .sum()
    };
    let (mut parts, mut filled, mut dealt) = (Vec::<Vec<Block>>::new(), 0, EntitySet::new());
    for block in &cfg.order[1..] {
        if dealt.contains(*block) {
            continue;
        }
        let whole_loop = loops
            .headed_by(*block)
            .map(|id| &loops[id].blocks[..])
            .filter(|it| size_of(it) <= 2 * part_size);
        let blocks = whole_loop.unwrap_or(std::slice::from_ref(block));
        if parts.is_empty() || filled + size_of(blocks) > part_size {
            parts.push(Vec::new());
            filled = 0;
        }
        filled += size_of(blocks);
        dealt.extend(blocks.iter().copied());
        parts.last_mut().into_iter().for_each(|part| part.extend(blocks));
    }
    parts
}

/// Turns each edge between parts into a return, and gives each part a head that goes to the block numbered `entry`.
fn cut_edges(
    function: &mut Function,
    parts: &[Vec<Block>],
    frame: &mut Frame,
    entry: Value,
) -> Vec<Block> {
    let mut part_of = SecondaryMap::<Block, usize>::new();
    for (index, part) in parts.iter().enumerate() {
        part.iter().for_each(|&block| part_of[block] = index);
    }
    let mut entered = vec![BTreeMap::<Block, u64>::new(); parts.len()];
    entered[0].insert(parts[0][0], 0);
    for (index, part) in parts.iter().enumerate() {
        let mut exits = FxHashMap::default();
        for &block in part {
            let mut terminator = std::mem::take(&mut function[block].terminator);
            for edge in terminator.edges_mut().iter_mut().filter(|edge| part_of[edge.to] != index) {
                let others = &mut entered[part_of[edge.to]];
                let fresh = (part_of[edge.to] as u64) << PART_SHIFT | others.len() as u64;
                let number = *others.entry(edge.to).or_insert(fresh);
                edge.to = *exits.entry(edge.to).or_insert_with(|| {
                    let exit = forwarder(function, edge.to);
                    let params = function[exit].params.clone();
                    frame.leave(&mut Builder::new(function, exit), &params, number as i64);
                    exit
                });
            }
            let builder = &mut Builder::new(function, block);
            match terminator.edges() {
                [] => frame.leave(builder, terminator.operand().as_slice(), RETURNED),
                _ => builder.terminate(terminator),
            }
        }
    }
    let head = |blocks: BTreeMap<Block, u64>| {
        let mut edges = Vec::new();
        for &block in blocks.keys() {
            let types: Vec<Type> =
                function[block].params.iter().map(|&param| function.ty(param)).collect();
            let stub = function.add_block();
            let builder = &mut Builder::new(function, stub);
            let args = frame.receive(builder, &types);
            builder.jump(block, &args);
            edges.push(stub.into());
        }
        let (head, cases) =
            (function.add_block(), blocks.into_values().take(edges.len() - 1).collect());
        function[head].terminator = Terminator::Switch { on: entry, cases, edges };
        head
    };
    entered.into_iter().map(head).collect()
}

/// What each head leads to, with definitions before their uses.
fn blocks_of_parts(function: &Function, heads: &[Block]) -> Vec<Vec<Block>> {
    let (cfg, mut parts) = (Cfg::new(function), vec![Vec::new(); heads.len()]);
    let mut part_of = SecondaryMap::<Block, usize>::new();
    for (index, &head) in heads.iter().enumerate() {
        part_of[head] = index;
    }
    for &block in &cfg.order[1..] {
        if let Some(dominator) = cfg.dominator(block).filter(|&it| it != function.entry()) {
            part_of[block] = part_of[dominator];
        }
        parts[part_of[block]].push(block);
    }
    parts
}

fn call_parts(caller: &mut Function, first: FunctionId, count: usize, mut frame: Frame) {
    let entry = caller.define();
    frame.pointer = caller.add_slot("", frame.extent);
    let [dispatch, done] = [(); 2].map(|()| caller.add_block());
    let (arguments, number) = (caller.arguments().to_vec(), caller.add_param(dispatch, Type::I64));
    let builder = &mut Builder::new(caller, entry);
    frame.send(builder, &arguments);
    let zero = builder.zero(Type::I64);
    builder.jump(dispatch, &[zero]);
    let mut edges = Vec::new();
    for index in 0..count {
        builder.block = builder.function.add_block();
        let next = builder.inst(
            Op::Call(FunctionId::new(first.index() + index)),
            Type::I64,
            &[frame.pointer, number],
        );
        builder.jump(dispatch, &[next]);
        edges.push(builder.block.into());
    }
    edges.push(done.into());
    builder.block = dispatch;
    let on = builder.binary_imm(BinaryOp::LShr, number, PART_SHIFT.into());
    builder.terminate(Terminator::Switch { on, cases: (0..count as u64).collect(), edges });
    builder.block = done;
    let result = Some(builder.function.result).filter(|ty| !ty.is_void());
    let results = frame.receive(builder, result.as_slice());
    builder.ret(results.first().copied());
}

/// It starts with room for the arguments of one edge.
struct Frame {
    layout: DataLayout,
    pointer: Value,
    extent: Extent,
}

impl Frame {
    fn new(function: &Function, layout: DataLayout, pointer: Value) -> Self {
        let bytes = |ty: Type| layout.size_of(ty.in_memory());
        let passed = function
            .blocks
            .values()
            .map(|block| block.params.iter().map(|&param| bytes(function.ty(param))).sum());
        Self {
            layout,
            pointer,
            extent: Extent { size: passed.fold(bytes(function.result), u64::max), align: 1 },
        }
    }

    fn add(&mut self, Extent { size, align }: Extent) -> u64 {
        let offset = self.extent.size.next_multiple_of(align.into());
        self.extent = Extent { size: offset + size, align: align.max(self.extent.align) };
        offset
    }

    fn store(&self, builder: &mut Builder, offset: u64, value: Value) {
        let pointer = builder.offset(self.layout, self.pointer, offset as i64);
        builder.spill(pointer, value);
    }

    fn load(&self, builder: &mut Builder, offset: u64, ty: Type) -> Value {
        let pointer = builder.offset(self.layout, self.pointer, offset as i64);
        builder.reload(ty, pointer)
    }

    fn send(&self, builder: &mut Builder, values: &[Value]) {
        let mut offset = 0;
        for &value in values {
            self.store(builder, offset, value);
            offset += self.layout.size_of(builder.ty(value).in_memory());
        }
    }

    fn receive(&self, builder: &mut Builder, types: &[Type]) -> Values {
        let mut end = 0;
        let load = |&ty: &Type| {
            let offset = end;
            end += self.layout.size_of(ty.in_memory());
            self.load(builder, offset, ty)
        };
        types.iter().map(load).collect()
    }

    fn leave(&self, builder: &mut Builder, values: &[Value], number: i64) {
        self.send(builder, values);
        let number = builder.int(Type::I64, number);
        builder.ret(Some(number));
    }

    /// Moves the slots here, and each value that no longer dominates its uses. A block loads it once.
    fn demote(&mut self, function: &mut Function) {
        let (cfg, blocks) = (Cfg::new(function), function.defining_blocks());
        let mut offsets = SecondaryMap::<Value, Option<u64>>::new();
        for &block in &cfg.order[1..] {
            let mut fetched = FxHashMap::default();
            let mut fetch = |builder: &mut Builder, value: Value| {
                let ty = builder.ty(value);
                let slot = match builder.function.as_const(value) {
                    Some(&Const::Slot(slot)) => Some(builder.function.slots[slot].extent),
                    _ if blocks[value].is_some_and(|origin| !cfg.dominates(origin, block)) => None,
                    _ => return value,
                };
                *fetched.entry(value).or_insert_with(|| {
                    let Extent { size, align } = self.layout.extent_of(ty.in_memory());
                    let extent = slot.unwrap_or(Extent { size, align: align.min(64) });
                    let offset = *offsets[value].get_or_insert_with(|| self.add(extent));
                    match slot {
                        Some(_) => builder.offset(self.layout, self.pointer, offset as i64),
                        None => self.load(builder, offset, ty),
                    }
                })
            };
            let builder = &mut Builder::new(function, block);
            for inst in std::mem::take(&mut builder.function[block].insts) {
                builder.location = builder.function[inst].location;
                let args = builder.function[inst].args.clone();
                builder.function[inst].args =
                    args.into_iter().map(|arg| fetch(builder, arg)).collect();
                builder.function[block].insts.push(inst);
            }
            let mut terminator = std::mem::take(&mut builder.function[block].terminator);
            terminator.map_uses(|value| fetch(builder, value));
            builder.terminate(terminator);
        }
        for &block in &cfg.order[1..] {
            let (params, insts) =
                (function[block].params.clone(), std::mem::take(&mut function[block].insts));
            let builder = &mut Builder::new(function, block);
            for (index, &value) in params.iter().chain(&insts).enumerate() {
                builder.function[block].insts.extend((index >= params.len()).then_some(value));
                offsets[value].inspect(|&offset| self.store(builder, offset, value));
            }
        }
    }
}
