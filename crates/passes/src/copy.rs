//! Copies blocks from one function into another.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

/// The correspondence between a source function and its copy.
#[derive(Default)]
pub struct Copier {
    pub values: FxHashMap<Value, Value>,
    pub blocks: FxHashMap<Block, Block>,
    /// Given to the instructions that have none.
    pub location: Location,
}

impl Copier {
    /// Copies `blocks`, in which definitions come before uses. Every value from outside them must be
    /// a constant or already mapped, as must every block that they lead to.
    pub fn copy_blocks(&mut self, source: &Function, blocks: &[Block], target: &mut Function) {
        for &block in blocks {
            let copy = target.add_block();
            target[copy].unroll = source[block].unroll;
            self.blocks.insert(block, copy);
        }
        for &block in blocks {
            let copy = self.blocks[&block];
            for &param in &source[block].params {
                self.values.insert(param, target.add_param(copy, source.ty(param)));
            }
            for &inst in &source[block].insts {
                self.copy_inst(source, inst, target, copy);
            }
            let mut terminator = source[block].terminator.clone();
            terminator.map_uses(|value| self.value(source, value, target));
            for edge in terminator.edges_mut() {
                edge.to = self.blocks[&edge.to];
            }
            target[copy].terminator = terminator;
        }
    }

    pub fn copy_inst(
        &mut self,
        source: &Function,
        inst: Value,
        target: &mut Function,
        block: Block,
    ) -> Value {
        let mut node = source[inst].clone();
        for arg in &mut node.args {
            *arg = self.value(source, *arg, target);
        }
        if !node.location.is_known() {
            node.location = self.location;
        }
        let copy = target.append(block, node);
        self.values.insert(inst, copy);
        copy
    }

    /// The copy of a value. Constants are copied when first asked for, slots among them.
    pub fn value(&mut self, source: &Function, value: Value, target: &mut Function) -> Value {
        *self.values.entry(value).or_insert_with(|| match source.as_const(value) {
            Some(&Const::Slot(slot)) => {
                target.add_slot(source.slots[slot].name.clone(), source.slots[slot].extent)
            }
            Some(constant) => target.constant(source.ty(value), constant.clone()),
            None => panic!("{value} of '{}' is used before it is defined", source.name),
        })
    }
}

/// Copies blocks within their function, and gives the copy of the first. In the copies, edges to
/// `redirected.0` lead to `redirected.1`.
pub fn duplicate(function: &mut Function, blocks: &[Block], redirected: (Block, Block)) -> Block {
    let copies: FxHashMap<Block, Block> =
        blocks.iter().map(|&block| (block, function.add_block())).collect();
    let mut values = FxHashMap::<Value, Value>::default();
    for &block in blocks {
        let mut data = function[block].clone();
        for value in data.params.iter_mut().chain(&mut data.insts) {
            let mut node = function[*value].clone();
            node.args.iter_mut().for_each(|arg| *arg = values.get(arg).copied().unwrap_or(*arg));
            let copy = function.nodes.push(node);
            values.insert(std::mem::replace(value, copy), copy);
        }
        data.terminator.map_uses(|value| values.get(&value).copied().unwrap_or(value));
        for edge in data.terminator.edges_mut() {
            edge.to = if edge.to == redirected.0 {
                redirected.1
            } else {
                copies.get(&edge.to).copied().unwrap_or(edge.to)
            };
        }
        function[copies[&block]] = data;
    }
    copies[&blocks[0]]
}

/// Drops the nodes, blocks and slots that are no longer in use, and puts the blocks in order.
pub fn compact(function: &mut Function) {
    let mut copy = function.declaration();
    let mut copier = Copier::default();
    copier.values.reserve(size(function) * 2);
    copier.copy_blocks(function, &cfg::reverse_postorder(function), &mut copy);
    *function = copy;
}

/// Roughly the number of instructions that a function compiles to.
pub fn size(function: &Function) -> usize {
    function.blocks.values().map(|block| block.insts.len() + block.terminator.edges().len()).sum()
}
