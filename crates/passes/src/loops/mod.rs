//! The transformations of loops, and the forms that those rely on.

mod accesses;
pub mod counter_scaling;
pub mod counter_widening;
pub mod runtime_unroll;
pub mod scalar_promotion;
pub mod store_forwarding;
pub mod strength_reduction;
pub(crate) mod unroll;
pub mod vectorization;

use oxcl_analysis::flow::{analyse, left_by, preheader};
use oxcl_ir::cfg::{Cfg, Loop, Loops};
use oxcl_ir::*;
use rustc_hash::FxHashMap;

/// A new block with the parameters of `target`, which passes them on to it.
pub fn forwarder(function: &mut Function, target: Block) -> Block {
    let block = function.add_block();
    let args = function[target]
        .params
        .clone()
        .into_iter()
        .map(|param| function.add_param(block, function.ty(param)))
        .collect();
    function[block].terminator = Terminator::Jump(Edge { to: target, args });
    block
}

fn add_preheader(function: &mut Function, header: Block, sources: &[Block]) {
    let new = forwarder(function, header);
    for &from in sources {
        let mut terminator = std::mem::take(&mut function[from].terminator);
        for edge in terminator.edges_mut().iter_mut().filter(|edge| edge.to == header) {
            edge.to = new;
            // A lone edge's arguments go straight to the header, where constants can be seen.
            if sources.len() == 1 {
                function[new].params.clear();
                function[new].terminator =
                    Terminator::Jump(Edge { to: header, args: std::mem::take(&mut edge.args) });
            }
        }
        function[from].terminator = terminator;
    }
}

/// Gives every loop a preheader, and gives the analyses of the result.
pub fn add_preheaders(function: &mut Function) -> (Cfg, Loops) {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    let blocks = function.blocks.len();
    for header in loops.loops.values().map(|data| data.header) {
        if preheader(function, &cfg, header).is_none() {
            let outside =
                cfg.predecessors(header).iter().filter(|&&from| !cfg.dominates(header, from));
            add_preheader(function, header, &outside.copied().collect::<Vec<_>>());
        }
    }
    if function.blocks.len() == blocks { (cfg, loops) } else { analyse(function) }
}

/// Makes every value that is used after its loop leave it as an argument of the exits, and gives each
/// loop exit blocks that nothing else leads to.
pub fn close(function: &mut Function, layout: DataLayout) {
    cfg::prune(function);
    let (cfg, loops) = analyse(function);
    if loops.loops.is_empty() {
        return;
    }
    let mut exits = FxHashMap::<(Loop, Block), Block>::default();
    for &from in &cfg.order {
        for index in 0..function[from].terminator.edges().len() {
            let to = function[from].terminator.edges()[index].to;
            if let Some(left) = left_by(&loops, from, to)
                && !cfg.predecessors(to).iter().all(|&other| loops.contains(left, other))
            {
                let exit = *exits.entry((left, to)).or_insert_with(|| forwarder(function, to));
                function[from].terminator.edges_mut()[index].to = exit;
            }
        }
    }
    let (cfg, loops) = if exits.is_empty() { (cfg, loops) } else { analyse(function) };

    // What leaves one loop by several exits must not meet in the header of the next, which it would leave unclosed.
    let blocks = function.blocks.len();
    for (id, data) in loops.loops.iter() {
        let outside =
            cfg.predecessors(data.header).iter().filter(|&&from| !loops.contains(id, from));
        let entries: Vec<Block> = outside.copied().collect();
        if entries.len() > 1 {
            add_preheader(function, data.header, &entries);
        }
    }
    let (cfg, loops) =
        if function.blocks.len() == blocks { (cfg, loops) } else { analyse(function) };

    let defined_in = function.defining_blocks();
    let escapes = |value: Value, user: Block| {
        defined_in[value].is_some_and(|origin| left_by(&loops, origin, user).is_some())
    };
    let mut variables = Variables::default();
    let mut carried = SecondaryMap::<Loop, Vec<Value>>::new();
    for &block in &cfg.order {
        variables.read_uses(function, block, |value| escapes(value, block));
    }
    for &value in &variables.order {
        loops
            .around(defined_in[value].unwrap_or(function.entry()))
            .for_each(|id| carried[id].push(value));
    }
    for &exit in &cfg.order {
        let Some(left) =
            cfg.predecessors(exit).first().and_then(|&from| left_by(&loops, from, exit))
        else {
            continue;
        };
        let mut sources = cfg.predecessors(exit).to_vec();
        sources.dedup();
        let reaches = |value: &&Value| {
            defined_in[**value]
                .is_some_and(|origin| sources.iter().all(|&from| cfg.dominates(origin, from)))
        };
        for &value in carried[left].iter().filter(reaches) {
            for &from in &sources {
                let current = variables.read(function, from, value);
                let edges = function[from].terminator.edges_mut().iter_mut();
                edges.filter(|edge| edge.to == exit).for_each(|edge| edge.args.push(current));
            }
            let param = function.add_param(exit, function.ty(value));
            variables.define_as(value, param);
        }
    }
    variables.finish(function, layout);
}

/// Repairs SSA form where values get further definitions, by way of slots that are then promoted.
#[derive(Default)]
pub struct Variables {
    slots: FxHashMap<Value, Value>,
    /// The values that have a slot, in the order in which they got it.
    pub order: Vec<Value>,
    /// Each further definition, and the value that it stands in for.
    stands_for: FxHashMap<Value, Value>,
}

impl Variables {
    /// The latest definition of `value` at the end of `block`.
    pub fn read(&mut self, function: &mut Function, block: Block, value: Value) -> Value {
        let ty = function.ty(value);
        let slot = *self.slots.entry(value).or_insert_with(|| {
            self.order.push(value);
            function.add_slot("", Extent { size: u32::MAX.into(), align: 1 })
        });
        Builder::new(function, block).load(ty, slot, 1)
    }

    /// Lets the block's uses of the chosen values take their latest definitions.
    pub fn read_uses(
        &mut self,
        function: &mut Function,
        block: Block,
        chosen: impl Fn(Value) -> bool,
    ) {
        for inst in std::mem::take(&mut function[block].insts) {
            for index in 0..function[inst].args.len() {
                let arg = function[inst].args[index];
                if chosen(arg) {
                    function[inst].args[index] = self.read(function, block, arg);
                }
            }
            function[block].insts.push(inst);
        }
        let mut terminator = std::mem::take(&mut function[block].terminator);
        terminator.map_uses(
            |value| if chosen(value) { self.read(function, block, value) } else { value },
        );
        function[block].terminator = terminator;
    }

    /// Makes a parameter or instruction another definition of `value`.
    pub fn define_as(&mut self, value: Value, definition: Value) {
        self.stands_for.insert(definition, value);
    }

    pub fn finish(self, function: &mut Function, layout: DataLayout) {
        if self.slots.is_empty() {
            return;
        }
        for block in function.blocks.keys() {
            let params = function[block].params.clone();
            let insts = std::mem::take(&mut function[block].insts);
            let mut builder = Builder::new(function, block);
            for (index, value) in params.iter().copied().chain(insts).enumerate() {
                if index >= params.len() {
                    builder.function[block].insts.push(value);
                }
                for variable in [Some(&value), self.stands_for.get(&value)].into_iter().flatten() {
                    if let Some(&slot) = self.slots.get(variable) {
                        builder.store(slot, value, 1);
                    }
                }
            }
        }
        crate::promote::promote(function, layout);
    }
}

/// Gives the header's newest parameter its argument from each of these blocks.
fn pass_to_header(function: &mut Function, header: Block, args: [(Block, Value); 2]) {
    for (block, arg) in args {
        let edges = function[block].terminator.edges_mut().iter_mut();
        edges.filter(|edge| edge.to == header).for_each(|edge| edge.args.push(arg));
    }
}
