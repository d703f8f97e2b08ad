//! Barriers that only some work-items of a group may reach.
//!
//! A value varies if it differs among neighbouring work-items, as their ids do. A block diverges if a
//! varying condition decides whether it runs, and what it assigns varies too. A function is analysed
//! once for each set of varying arguments.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Linter;
use super::graph::{BlockId, ENTRY, Graph, Step};
use crate::arith::BinaryOp;
use crate::ast::{Call, Callee, ExprKind, ExprRef, Function, Variable};
use crate::limits::with_stack;
use crate::warning::Warning;

/// The bits of an id below this differ within any likely group. The rest may well name a warp or a group.
const NEIGHBOURS: i128 = 16;

/// The private variables that vary.
type State<'a> = FxHashSet<*const Variable<'a>>;

/// Its methods give nothing once the analyses have used up their time.
struct Analysis<'l, 's, 'a> {
    linter: &'l mut Linter<'s, 'a>,
    graphs: FxHashMap<*const Function<'a>, &'l Graph<'a>>,
    has_barrier: FxHashMap<*const Function<'a>, bool>,
    result_varies: FxHashMap<(*const Function<'a>, Vec<bool>), bool>,
}

/// What decides whether an expression varies.
#[derive(Clone, Copy)]
struct Context<'c, 'a> {
    state: &'c State<'a>,
    required_size: Option<[u32; 3]>,
    /// Whether the target of a compound assignment does.
    current_varies: bool,
}

impl<'c, 'a> Context<'c, 'a> {
    fn new(graph: &Graph<'a>, state: &'c State<'a>) -> Self {
        let required_size = graph.function.properties.get().required_size;
        Self { state, required_size, current_varies: false }
    }
}

impl<'a> Linter<'_, 'a> {
    pub(super) fn barriers(&mut self, graphs: &[Graph<'a>]) {
        let mut analysis = Analysis {
            linter: self,
            graphs: graphs.iter().map(|graph| (&raw const *graph.function, graph)).collect(),
            has_barrier: FxHashMap::default(),
            result_varies: FxHashMap::default(),
        };
        for graph in graphs {
            if analysis.has_barrier(graph.function) {
                analysis.result_varies(graph.function, vec![false; graph.body.params.len()]);
            }
        }
    }
}

impl<'a> Analysis<'_, '_, 'a> {
    fn builtin(&self, call: &Call) -> &str {
        match call.callee {
            Callee::Builtin(index) => &self.linter.unit.builtins[index as usize].name,
            _ => "",
        }
    }

    /// Whether all work-items of a group must make the call.
    fn is_barrier(&mut self, call: &Call<'a>) -> bool {
        if let Callee::Function(function) = call.callee {
            return self.has_barrier(function);
        }
        let name = self.builtin(call);
        matches!(name, "barrier" | "wait_group_events")
            || name.trim_start_matches("async_").starts_with("work_group_")
    }

    fn has_barrier(&mut self, function: &'a Function<'a>) -> bool {
        let key = &raw const *function;
        if let Some(&known) = self.has_barrier.get(&key) {
            return known;
        }
        // Recursion finds this answer.
        self.has_barrier.insert(key, false);
        let Some(&graph) = self.graphs.get(&key) else { return false };
        let is_barrier =
            |expr: ExprRef<'a>| matches!(expr.kind, ExprKind::Call(call) if self.is_barrier(call));
        let found = with_stack(|| graph.expressions().any(is_barrier));
        self.has_barrier.insert(key, found);
        found
    }

    /// The function's barriers are checked on the way.
    fn result_varies(&mut self, function: &'a Function<'a>, args: Vec<bool>) -> Option<bool> {
        let key = (&raw const *function, args);
        if let Some(&known) = self.result_varies.get(&key) {
            return Some(known);
        }
        self.result_varies.insert(key.clone(), false);
        let Some(&graph) = self.graphs.get(&key.0) else { return Some(false) };
        let varies = with_stack(|| self.function(graph, &key.1))?;
        self.result_varies.insert(key, varies);
        Some(varies)
    }

    fn function(&mut self, graph: &Graph<'a>, args: &[bool]) -> Option<bool> {
        self.linter.spend(graph.blocks.len())?;
        let joins = graph.postdominators();
        let mut inputs = vec![State::default(); graph.blocks.len()];
        let varying = graph.body.params.iter().zip(args).filter(|(_, varies)| **varies);
        inputs[ENTRY].extend(varying.map(|(&param, _)| &raw const *param));
        // For each block that diverges, a condition that makes it.
        let mut causes = FxHashMap::<BlockId, ExprRef<'a>>::default();
        let (mut result_varies, mut has_changed) = (false, true);
        while std::mem::take(&mut has_changed) {
            for &id in &graph.order {
                let (block, mut state) = (&graph.blocks[id], inputs[id].clone());
                self.linter
                    .spend(block.steps.len() + (state.len() + 1) * block.successors.len())?;
                let cause = causes.get(&id).copied();
                result_varies |= self.steps(graph, &block.steps, &mut state, cause)?;
                if let (Some(condition), Some(join), None) = (block.condition, joins[id], cause)
                    && self.varies(condition, Context::new(graph, &state))?
                {
                    let (region, known) = (graph.after([id], |block| block != join), causes.len());
                    self.linter.spend(region.len())?;
                    for inside in region.into_iter().filter(|&block| block != join) {
                        causes.entry(inside).or_insert(condition);
                    }
                    has_changed |= causes.len() > known;
                }
                for &next in &block.successors {
                    has_changed |= !state.is_subset(&inputs[next]);
                    inputs[next].extend(&state);
                }
            }
        }
        Some(result_varies)
    }

    /// Brings `state` to the end of a block. Gives whether the block returns a value that varies.
    fn steps(
        &mut self,
        graph: &Graph<'a>,
        steps: &[Step<'a>],
        state: &mut State<'a>,
        cause: Option<ExprRef<'a>>,
    ) -> Option<bool> {
        for &step in steps {
            let context = Context::new(graph, state);
            match step {
                Step::Write(variable, Some(value)) if variable.is_private() => {
                    let key = &raw const *variable;
                    let context = Context { current_varies: state.contains(&key), ..context };
                    match cause.is_some() || self.varies(value, context)? {
                        true => state.insert(key),
                        false => state.remove(&key),
                    };
                }
                Step::Declare(variable) | Step::Write(variable, _) => {
                    state.remove(&(&raw const *variable));
                }
                Step::Evaluate(expr)
                    if let ExprKind::Call(call) = expr.kind
                        && self.is_barrier(call) =>
                {
                    match cause {
                        Some(condition) => self.report(call, expr, condition),
                        None => _ = self.call_varies(call, context)?,
                    }
                }
                Step::Return(value) => {
                    return Some(cause.is_some() || self.varies(value, context)?);
                }
                _ => {}
            }
        }
        Some(false)
    }

    fn report(&mut self, call: &Call<'a>, expr: ExprRef<'a>, condition: ExprRef<'a>) {
        let what = match call.callee {
            Callee::Function(function) => {
                format!("the barrier in '{}'", self.linter.name(function.name))
            }
            _ => format!("this '{}'", self.builtin(call)),
        };
        let message = format!("all work-items of a group must reach {what}, but some may not");
        self.linter
            .warn(Warning::DivergentBarrier, expr.loc, message)
            .note(condition.loc, "this condition depends on the work-item");
    }

    fn any_varies(&mut self, parts: &[ExprRef<'a>], context: Context<'_, 'a>) -> Option<bool> {
        parts.iter().try_fold(false, |any, part| Some(any || self.varies(part, context)?))
    }

    /// False where that is not known.
    fn varies(&mut self, expr: ExprRef<'a>, context: Context<'_, 'a>) -> Option<bool> {
        use ExprKind::*;
        self.linter.spend(1)?;
        with_stack(|| match expr.kind {
            Variable(variable) | CompoundLiteral(variable) => {
                Some(context.state.contains(&(&raw const *variable)))
            }
            Current => Some(context.current_varies),
            Deref(inner)
            | Member(inner, _)
            | Swizzle(inner, _)
            | AddressOf(inner)
            | Convert(inner)
            | Reinterpret(inner)
            | Unary(_, inner)
            | Comma(_, inner)
            | Assign(_, inner)
            | Update { target: inner, .. }
            | Statements(&(_, Some(inner))) => self.varies(inner, context),
            Binary(op, a, b) => {
                let (left, right) = (self.varies(a, context)?, self.varies(b, context)?);
                let constant = b.as_scalar().map(|constant| constant.get());
                Some(match op {
                    // Two ids may differ by the same throughout.
                    _ if op == BinaryOp::Subtract || op.is_comparison() => left != right,
                    BinaryOp::Divide if left => constant.is_some_and(|by| by < NEIGHBOURS),
                    BinaryOp::ShiftRight if left => {
                        constant.is_some_and(|by| by < NEIGHBOURS.ilog2().into())
                    }
                    BinaryOp::And if left => constant.is_some_and(|mask| mask % NEIGHBOURS != 0),
                    _ => left || right,
                })
            }
            Contractible(_, a, b) | Offset(a, b, _) | Lane(a, b) => {
                self.any_varies(&[a, b], context)
            }
            Conditional(parts) => self.any_varies(parts, context),
            Call(call) => self.call_varies(call, context),
            _ => Some(false),
        })
    }

    fn call_varies(&mut self, call: &Call<'a>, context: Context<'_, 'a>) -> Option<bool> {
        if let Callee::Function(function) = call.callee {
            let args = call.args.iter().map(|arg| self.varies(arg, context));
            let args = args.collect::<Option<_>>()?;
            return self.result_varies(function, args);
        }
        let axis = call.args.first().and_then(|axis| usize::try_from(axis.as_scalar()?.get()).ok());
        let size = context.required_size.zip(axis).and_then(|(size, axis)| size.get(axis).copied());
        Some(match self.builtin(call) {
            "get_local_id" | "get_global_id" => size != Some(1),
            "get_local_linear_id" | "get_global_linear_id" | "get_sub_group_local_id" => true,
            name if name.contains("_group_") && !name.contains("_scan_") => false,
            _ => self.any_varies(call.args, context)?,
        })
    }
}
