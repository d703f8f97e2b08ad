//! Warnings that need a whole function: about code that can run, and about how values flow in it.
//!
//! Each says something that is true of the source. Where an analysis cannot tell, it stays silent.

mod barriers;
mod doubles;
mod format;
mod graph;
mod operations;
mod uninitialized;
mod unused;

use rustc_hash::FxHashSet;
use strum::VariantArray;

use self::graph::Graph;
use crate::ast::Unit;
use crate::limits;
use crate::session::Session;
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::Type;
use crate::warning::Warning;

struct Finding {
    warning: Warning,
    loc: Loc,
    message: String,
    notes: Vec<(Loc, String)>,
}

impl Finding {
    fn note(&mut self, loc: Loc, message: impl Into<String>) -> &mut Self {
        self.notes.push((loc, message.into()));
        self
    }
}

struct Linter<'s, 'a> {
    session: &'s Session<'a>,
    unit: &'s Unit<'a>,
    findings: Vec<Finding>,
    steps_left: usize,
}

pub fn run<'a>(session: &mut Session<'a>, unit: &Unit<'a>) {
    let mut optional = Warning::VARIANTS.iter().filter(|warning| !warning.is_on_by_default());
    if session.is_stopped || !optional.any(|&warning| session.may_warn(warning)) {
        return;
    }
    let mut findings = find(session, unit);
    findings.sort_by_key(|finding| session.sources.root(finding.loc));
    // A macro that repeats a mistake makes it once, as far as its caller can tell.
    let mut seen = FxHashSet::default();
    for Finding { warning, loc, message, notes } in findings {
        if seen.insert((session.sources.root(loc), message.clone())) {
            session.warning(warning, loc, message);
            notes.into_iter().for_each(|(loc, note)| session.note(loc, note));
        }
    }
}

fn find<'a>(session: &Session<'a>, unit: &Unit<'a>) -> Vec<Finding> {
    let mut linter =
        Linter { session, unit, findings: Vec::new(), steps_left: limits::ANALYSIS_STEPS };
    let graphs: Vec<_> = unit.functions.iter().filter_map(|function| Graph::of(function)).collect();
    for graph in &graphs {
        linter.operations(graph);
        linter.doubles(graph);
        linter.unused(graph);
        linter.uninitialized(graph);
        linter.missing_return(graph);
    }
    linter.barriers(&graphs);
    linter.findings
}

impl<'a> Linter<'_, 'a> {
    fn warn(&mut self, warning: Warning, loc: Loc, message: impl Into<String>) -> &mut Finding {
        self.findings.push_mut(Finding { warning, loc, message: message.into(), notes: Vec::new() })
    }

    /// Nothing once the analyses have used up their time.
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.saturating_sub(steps);
        (self.steps_left > 0).then_some(())
    }

    fn name(&self, symbol: Symbol) -> &'a str {
        self.session.symbols.name(symbol)
    }

    fn spell(&self, ty: Type) -> String {
        ty.unqualified().spell(&self.session.symbols)
    }

    fn missing_return(&mut self, graph: &Graph<'a>) {
        let function = graph.function;
        if graph.reaches_closing_brace && !function.signature.get().result.is_void() {
            let message =
                format!("'{}' can end without returning a value", self.name(function.name));
            self.warn(Warning::ReturnType, graph.closing_brace, message);
        }
    }
}
