//! Folds constants, applies algebra, shares equal values and drops what is dead, until nothing changes.

mod casts;
mod choices;
pub mod constant;
mod floats;
mod integers;
mod memory;
mod vectors;

use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::{Context, Transformation, branches, dead};
use oxcl_analysis::alias::Roots;
use oxcl_analysis::ranges::{Range, Ranges};

/// Later rounds find little, and this keeps the time linear.
const ROUNDS: usize = 12;
/// How far one rule may set off others.
const DEPTH: u32 = 8;
const WRAP_FLAGS: Flags = Flags::NSW.union(Flags::NUW);

pub fn simplify(function: &mut Function, context: Context) {
    for _ in 0..ROUNDS {
        let folded_branch = Simplifier::run(function, context);
        let removed_params = dead::remove_redundant_params(function);
        dead::remove_dead(function);
        if !(branches::tidy(function) || folded_branch || removed_params) {
            break;
        }
    }
}

/// One walk down the dominator tree.
struct Simplifier<'a> {
    function: &'a mut Function,
    context: Context<'a>,
    cfg: Cfg,
    block: Block,
    location: Location,
    depth: u32,
    replaced: SecondaryMap<Value, Option<Value>>,
    /// The latest instruction of each form, and its block.
    numbered: FxHashMap<Node, (Value, Block)>,
    /// Conditions whose value is known in all that a block dominates.
    decided: FxHashMap<Value, (bool, Block)>,
    /// Likewise the integers that a test has found to be this constant.
    equal: FxHashMap<Value, (u64, Block)>,
    /// Divisors with at most one bit set.
    powers: EntitySet<Value>,
    ranges: Ranges,
    roots: Roots,
    memory: memory::Memory,
}

/// What is known of the ways into a block.
#[derive(Clone, Default)]
struct Arrivals {
    /// The edges from visited blocks that can be taken, with their sources.
    taken: smallvec::SmallVec<[(Block, Values); 1]>,
    memory: memory::Memory,
}

impl<'a> Simplifier<'a> {
    /// Says whether any branch was decided.
    fn run(function: &'a mut Function, context: Context<'a>) -> bool {
        let cfg = Cfg::new(function);
        let order = cfg.preorder();
        let mut numbered = FxHashMap::default();
        numbered.reserve(crate::copy::size(function));
        let mut this = Self {
            roots: Roots::new(function, &cfg.order, context.is_entry),
            powers: oxcl_analysis::powers::divisors(function),
            block: function.entry(),
            replaced: SecondaryMap::with_capacity(function.nodes.len()),
            function,
            context,
            cfg,
            location: Location::default(),
            depth: 0,
            numbered,
            decided: FxHashMap::default(),
            equal: FxHashMap::default(),
            ranges: Ranges::default(),
            memory: memory::Memory::default(),
        };
        let mut arrivals = SecondaryMap::<Block, Arrivals>::new();
        let (mut visited, mut live) = (EntitySet::new(), EntitySet::new());
        let mut folded_branch = false;
        for block in order {
            let arrived = std::mem::take(&mut arrivals[block]);
            let mut unseen = this
                .cfg
                .predecessors(block)
                .iter()
                .filter(|&&from| !visited.contains(from))
                .peekable();
            let is_complete = unseen.peek().is_none();
            let may_be_reached =
                !arrived.taken.is_empty() || unseen.any(|&from| !this.cfg.dominates(block, from));
            visited.insert(block);
            if let Some(dominator) = this.cfg.dominator(block)
                && !(may_be_reached && live.contains(dominator))
            {
                this.function[block].terminator = Terminator::Unreachable;
                this.function[block].insts.clear();
                continue;
            }
            live.insert(block);
            this.block = block;
            this.memory = memory::Memory::default();
            if is_complete {
                this.enter(arrived);
            }
            this.visit_insts();
            folded_branch |= this.visit_terminator();
            for edge in this.function[block].terminator.edges() {
                let arrivals = &mut arrivals[edge.to];
                arrivals.memory = if arrivals.taken.is_empty() {
                    this.memory.clone()
                } else {
                    arrivals.memory.common(&this.memory)
                };
                arrivals.taken.push((block, edge.args.clone()));
            }
        }
        folded_branch
    }

    /// Learns from the edges into the block, all of which have been seen.
    fn enter(&mut self, arrived: Arrivals) {
        let Some(((from, args), others)) = arrived.taken.split_first() else { return };
        for (index, &arg) in args.iter().enumerate() {
            if others.iter().all(|(_, args)| args[index] == arg) {
                self.replaced[self.function[self.block].params[index]] = Some(arg);
            }
        }
        if let (Terminator::Branch(condition, [if_true, _]), []) =
            (&self.function[*from].terminator, others)
        {
            let (condition, truth) = (*condition, if_true.to == self.block);
            self.decided.insert(condition, (truth, self.block));
            self.learn_equality(condition, truth);
        }
        self.memory = arrived.memory;
    }

    /// Of ids alone. A counter that became a constant on one path would no longer be seen to count.
    fn learn_equality(&mut self, condition: Value, truth: bool) {
        let Node { op, args, .. } = &self.function[condition];
        if *op != Op::Compare(if truth { Predicate::Eq } else { Predicate::Ne }) {
            return;
        }
        let (tested, Some(bits)) = (args[0], self.function.as_bits(args[1])) else { return };
        let id = self.as_cast(tested).filter(|it| it.0 == Cast::Trunc).map_or(tested, |it| it.1);
        if !matches!(self.function[id].op, Op::Query(_)) {
            return;
        }
        self.equal.insert(tested, (bits, self.block));
        if self.range(id).is_non_negative() && self.range(id).fits(self.function.ty(tested)) {
            self.equal.insert(id, (bits, self.block));
        }
    }

    /// What stands for an operand here.
    fn operand(&mut self, value: Value) -> Value {
        let value = self.resolve(value);
        match self.equal.get(&value) {
            Some(&(bits, from)) if self.cfg.dominates(from, self.block) => {
                Transformation::EqualityPropagation.fired();
                self.bits(self.function.ty(value), bits)
            }
            _ => value,
        }
    }

    fn resolve(&self, value: Value) -> Value {
        self.replaced[value].unwrap_or(value)
    }

    fn visit_insts(&mut self) {
        for inst in std::mem::take(&mut self.function[self.block].insts) {
            let mut node = self.function[inst].clone();
            node.args.iter_mut().for_each(|arg| *arg = self.operand(*arg));
            self.location = node.location;
            let value = self.place(node, Some(inst));
            if value != inst {
                self.replaced[inst] = Some(value);
            }
        }
    }

    fn visit_terminator(&mut self) -> bool {
        let mut terminator = std::mem::take(&mut self.function[self.block].terminator);
        terminator.map_uses(|value| self.resolve(value));
        let chosen = match &mut terminator {
            Terminator::Branch(condition, edges) => {
                if let Some(opposite) = self.negation_of(*condition) {
                    *condition = opposite;
                    edges.swap(0, 1);
                }
                self.truth(*condition)
                    .map(|truth| usize::from(!truth))
                    .or((edges[0] == edges[1]).then_some(0))
            }
            Terminator::Switch { on, cases, .. } => match self.function.as_bits(*on) {
                Some(bits) => {
                    Some(cases.iter().position(|&case| case == bits).unwrap_or(cases.len()))
                }
                None => cases.is_empty().then_some(0),
            },
            _ => None,
        };
        if let Some(index) = chosen {
            terminator = Terminator::Jump(terminator.edges()[index].clone());
        }
        self.function[self.block].terminator = terminator;
        chosen.is_some()
    }

    /// The value of a condition, if it is known here.
    fn truth(&self, condition: Value) -> Option<bool> {
        let decided =
            self.decided.get(&condition).filter(|&&(_, from)| self.cfg.dominates(from, self.block));
        self.function.as_bits(condition).map(|bits| bits != 0).or(decided.map(|&(truth, _)| truth))
    }

    /// Gives the simplest value that equals `node`, adding an instruction only if there is none yet.
    fn place(&mut self, mut node: Node, reuse: Option<Value>) -> Value {
        if self.depth < DEPTH {
            self.depth += 1;
            let folded = self.fold(&mut node);
            self.depth -= 1;
            if let Some(value) = folded {
                return value;
            }
        }
        let is_shared = node.op.is_pure() || memory::is_invariant_load(self.function, &node);
        let key = is_shared.then(|| Node {
            flags: node.flags - WRAP_FLAGS,
            location: Location::default(),
            ..node.clone()
        });
        if let Some(&(equal, origin)) = key.as_ref().and_then(|key| self.numbered.get(key))
            && self.cfg.dominates(origin, self.block)
        {
            self.function[equal].flags &= node.flags;
            return equal;
        }
        let value = match reuse {
            Some(value) => {
                self.function[value] = node;
                value
            }
            None => self.function.nodes.push(node),
        };
        self.function[self.block].insts.push(value);
        self.ranges.record(self.function, value);
        self.roots.record(self.function, value);
        match key {
            Some(key) => drop(self.numbered.insert(key, (value, self.block))),
            None => self.remember(value),
        }
        value
    }

    /// May rewrite `node` into its canonical form even if it finds nothing simpler.
    fn fold(&mut self, node: &mut Node) -> Option<Value> {
        if let Some(constant) = constant::fold(self.function, node) {
            return Some(self.function.constant(node.ty, constant));
        }
        match node.op {
            Op::Binary(op) => {
                if op.commutes() && self.rank(node.args[0]) > self.rank(node.args[1]) {
                    node.args.swap(0, 1);
                }
                if op.is_float() { self.fold_float(op, node) } else { self.fold_integer(op, node) }
            }
            Op::Intrinsic(intrinsic) => self.fold_intrinsic(intrinsic, node),
            Op::Compare(predicate) => self.fold_compare(predicate, node),
            Op::Select => self.fold_select(node),
            Op::Cast(cast) => self.fold_cast(cast, node),
            Op::PtrAdd => self.fold_ptr_add(node),
            Op::Extract | Op::Insert | Op::Build | Op::Splat | Op::Shuffle(_) | Op::Reduce(_) => {
                self.fold_vector(node)
            }
            Op::Load { .. } => self.fold_load(node),
            _ => None,
        }
    }

    /// Orders the operands of a commutative operation, constants last.
    fn rank(&self, value: Value) -> (bool, Value) {
        (self.function.as_const(value).is_some(), value)
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        self.place(Node { op, args: args.into(), ty, flags, location: self.location }, None)
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.function.ty(a), &[a, b], Flags::empty())
    }

    fn binary_imm(&mut self, op: BinaryOp, a: Value, b: u64, flags: Flags) -> Value {
        let ty = self.function.ty(a);
        let b = self.bits(ty, b);
        self.emit(Op::Binary(op), ty, &[a, b], flags)
    }

    fn not(&mut self, value: Value) -> Value {
        self.binary_imm(BinaryOp::Xor, value, u64::MAX, Flags::empty())
    }

    fn cast(&mut self, cast: Cast, value: Value, to: Type) -> Value {
        self.emit(Op::Cast(cast), to, &[value], Flags::empty())
    }

    fn bits(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, Const::Bits(bits))
    }

    fn range(&self, value: Value) -> Range {
        self.ranges.get(self.function, value)
    }

    fn is_undef(&self, value: Value) -> bool {
        self.function.as_const(value) == Some(&Const::Undef)
    }

    /// The operands of `value`, if it is the result of `op`.
    fn as_binary(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        let node = &self.function[value];
        (node.op == Op::Binary(op)).then(|| (node.args[0], node.args[1]))
    }

    fn as_binary_imm(&self, value: Value, op: BinaryOp) -> Option<(Value, u64)> {
        self.as_binary(value, op).and_then(|(a, b)| Some((a, self.function.as_bits(b)?)))
    }

    fn as_cast(&self, value: Value) -> Option<(Cast, Value)> {
        match self.function[value].op {
            Op::Cast(cast) => Some((cast, self.function[value].args[0])),
            _ => None,
        }
    }

    /// The `bool` that this one is the opposite of.
    fn negation_of(&self, value: Value) -> Option<Value> {
        self.as_binary_imm(value, BinaryOp::Xor)
            .filter(|&(a, bits)| bits == 1 && self.function.ty(a).is_bool())
            .map(|(a, _)| a)
    }
}
