//! Replaces calls by the bodies of their callees, as the [`Plan`] says.
//!
//! A shared body takes the number of its call, and goes back by a switch:
//!
//! ```text
//! x = call f(a)           jump f(a, 0)           f(p, site): ...
//! y = call f(x)      =>   back0(x): jump f(x, 1)             switch site, 0: back0(r), 1: back1(r)
//!                         back1(y):
//! ```

mod plan;

use oxcl_analysis::calls::CallGraph;
use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use self::plan::Choice;
pub use self::plan::LIMIT;
pub(crate) use self::plan::Plan;
use crate::copy::Copier;
use crate::loops::Variables;

/// The copies of a callee never run at once, so they share its variables from this size on.
const SHARED_BYTES: u64 = 4096;

impl Plan {
    /// Whether only one copy of a function will be made in a kernel. Its own calls can wait until then, which keeps a
    /// long chain of calls from being copied once for each link.
    pub fn is_copied_once(&self, id: FunctionId, function: &Function, graph: &CallGraph) -> bool {
        let is_hidden = function.linkage == Linkage::Internal && function.kernel.is_none();
        match self.choices[id] {
            Choice::Call => false,
            Choice::Copy => is_hidden && graph.references(id) == 1,
            Choice::Share => is_hidden,
        }
    }

    /// Also inlines the calls in what it copies. Says whether there were any.
    pub fn inline_calls(&self, function: &mut Function, module: &mut Module) -> bool {
        let is_chosen =
            |node: &Node| matches!(node.op, Op::Call(id) if self.choices[id] != Choice::Call);
        if !function.insts().any(|inst| is_chosen(&function[inst])) {
            return false;
        }
        let work = cfg::prune(function);
        let mut inliner = Inliner {
            function,
            module,
            work,
            slots: FxHashMap::default(),
            shared: FxHashMap::default(),
        };
        while let Some(mut block) = inliner.work.pop() {
            let BlockData { insts, terminator, .. } = &mut inliner.function[block];
            let (insts, terminator) = (std::mem::take(insts), std::mem::take(terminator));
            for inst in insts {
                match inliner.function[inst].op {
                    Op::Call(id) if self.choices[id] == Choice::Copy => {
                        block = inliner.copy(id, inst, block)
                    }
                    Op::Call(id) if self.choices[id] == Choice::Share => {
                        block = inliner.share(id, inst, block)
                    }
                    _ => inliner.function[block].insts.push(inst),
                }
            }
            inliner.function[block].terminator = terminator;
        }
        if !inliner.shared.is_empty() {
            crate::Transformation::BodySharing.fired();
            repair_dominance(function, module.layout);
        }
        true
    }
}

struct Inliner<'a> {
    function: &'a mut Function,
    module: &'a mut Module,
    /// The blocks that may still hold calls.
    work: Vec<Block>,
    /// The large slots of each callee.
    slots: FxHashMap<FunctionId, FxHashMap<Value, Value>>,
    shared: FxHashMap<FunctionId, SharedBody>,
}

#[derive(Clone, Copy)]
struct SharedBody {
    entry: Block,
    /// It takes the result, and ends in the switch.
    exit: Block,
}

impl Inliner<'_> {
    /// Ends `block` with the call, and gives the block in which the caller goes on.
    fn copy(&mut self, id: FunctionId, call: Value, block: Block) -> Block {
        let location = self.function[call].location;
        let (args, after) = self.take_call(id, call);
        let to = self.copy_body(id, location, after);
        self.function[block].terminator = Terminator::Jump(Edge { to, args });
        after
    }

    fn share(&mut self, id: FunctionId, call: Value, block: Block) -> Block {
        let Node { location, ty, .. } = self.function[call];
        let (mut args, after) = self.take_call(id, call);
        let body = self.shared.get(&id).copied().unwrap_or_else(|| {
            let exit = self.function.add_block();
            if !ty.is_void() {
                self.function.add_param(exit, ty);
            }
            let entry = self.copy_body(id, location, exit);
            let on = self.function.add_param(entry, Type::I32);
            self.function[exit].terminator =
                Terminator::Switch { on, cases: Vec::new(), edges: Vec::new() };
            *self.shared.entry(id).or_insert(SharedBody { entry, exit })
        });
        let BlockData { params, terminator: Terminator::Switch { cases, edges, .. }, .. } =
            &mut self.function[body.exit]
        else {
            unreachable!("a shared body ends in a switch")
        };
        // The last call so far is the default.
        let site = edges.len() as u64;
        cases.extend(site.checked_sub(1));
        edges.push(Edge::new(after, params));
        args.push(self.function.constant(Type::I32, Const::Bits(site)));
        self.function[block].terminator = Terminator::Jump(Edge { to: body.entry, args });
        after
    }

    /// Gives the call's arguments, and a new block whose parameter it has become.
    fn take_call(&mut self, id: FunctionId, call: Value) -> (Values, Block) {
        let (after, ty) = (self.function.add_block(), self.function.ty(call));
        let mut args =
            std::mem::replace(&mut self.function[call], Node::new(Op::Param, ty, &[])).args;
        args.truncate(self.module.functions[id].params.len());
        self.function[after].params.extend((!ty.is_void()).then_some(call));
        (args, after)
    }

    /// Gives the entry of a copy that returns to `after`.
    fn copy_body(&mut self, id: FunctionId, location: Location, after: Block) -> Block {
        let (function, callee) = (&mut *self.function, &self.module.functions[id]);
        let values =
            self.slots.entry(id).or_insert_with(|| copy_large_slots(callee, function)).clone();
        let (mut copier, first) =
            (Copier { values, location, ..Copier::default() }, function.nodes.len());
        let blocks = cfg::reverse_postorder(callee);
        copier.copy_blocks(callee, &blocks, function);
        for block in blocks.iter().map(|block| copier.blocks[block]) {
            if let Terminator::Return(result) = function[block].terminator {
                function[block].terminator = Terminator::Jump(Edge::new(after, result.as_slice()));
            }
            self.work.push(block);
        }
        self.module.note_inlined(function, first, location);
        copier.blocks[&blocks[0]]
    }
}

fn copy_large_slots(callee: &Function, caller: &mut Function) -> FxHashMap<Value, Value> {
    let mut copier = Copier::default();
    for (value, node) in callee.nodes.iter().filter(|_| !callee.slots.is_empty()) {
        if matches!(node.op, Op::Const(Const::Slot(slot)) if callee.slots[slot].extent.size >= SHARED_BYTES)
        {
            copier.value(callee, value, caller);
        }
    }
    copier.values
}

/// A shared body seems to lead from any call to what follows any other. A use takes its value's latest definition.
fn repair_dominance(function: &mut Function, layout: DataLayout) {
    cfg::prune(function);
    let (cfg, blocks) = (Cfg::new(function), function.defining_blocks());
    let mut variables = Variables::default();
    for &block in &cfg.order {
        variables.read_uses(function, block, |value| {
            blocks[value].is_some_and(|origin| !cfg.dominates(origin, block))
        });
    }
    variables.finish(function, layout);
}
