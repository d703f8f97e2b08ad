//! Takes each region and callee through its steps: plan, widen, polish.

use oxcl_analysis::uniformity::Shape;
use oxcl_ir::*;
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Context, copy, hoist, promote, scalarize};

use super::{registers, synchronization};
use crate::canonical::Canonical;
use crate::item::{combine, private};
use crate::options::Options;
use crate::plan::{Callees, Note, RegionPlan, Setting};
use crate::tile::Tiling;
use crate::widen::{self, Job, Signature, Wanted};

pub struct Widening<'a> {
    tiling: &'a Tiling,
    options: &'a Options<'a>,
    callees: &'a Callees<'a>,
    wanted: Wanted,
    pub notes: Vec<Note>,
    /// Whether what is widened now runs only at the edges of the range.
    pub is_cold: bool,
}

impl<'a> Widening<'a> {
    pub fn new(tiling: &'a Tiling, options: &'a Options<'a>, callees: &'a Callees<'a>) -> Self {
        Self {
            tiling,
            options,
            callees,
            wanted: Wanted::new(callees.module),
            notes: Vec::new(),
            is_cold: false,
        }
    }

    pub fn region(
        &mut self,
        out: &mut Builder,
        source: &mut Function,
        context: Context,
        arguments: &[Value],
        mask: Value,
    ) {
        self.widen(source, self.options, context, &[], |job, wanted| {
            widen::region(out, job, wanted, arguments, mask)
        });
    }

    /// The copies that the regions call, and those that the copies call.
    pub fn callees(&mut self, context: Context) -> Vec<Function> {
        let mut copies = Vec::new();
        while let Some(signature) = self.wanted.signatures.get(copies.len()).cloned() {
            copies.push(self.callee(&signature, context));
        }
        copies
    }

    fn callee(&mut self, signature: &Signature, context: Context) -> Function {
        let mut source = self.callees.module.functions[signature.callee].clone();
        oxcl_passes::expand_copies_to_loops(&mut source, context.layout);
        scalarize::scalarize(&mut source);
        private::copy_for_lanes(&mut source, self.tiling, context.layout, |builder, extent| {
            builder.function.add_slot("", extent)
        });
        simplify(&mut source, context);
        // Its pointers may have come from anywhere.
        let options = Options { facts: &LaunchFacts::default(), ..*self.options };
        let mut copy =
            self.widen(&mut source, &options, context, &signature.arguments, |job, wanted| {
                widen::callee(job, signature, wanted)
            });
        self.polish(&mut copy, context);
        copy::compact(&mut copy);
        copy
    }

    fn widen<T>(
        &mut self,
        source: &mut Function,
        options: &Options,
        context: Context,
        arguments: &[Shape],
        build: impl FnOnce(Job, &mut Wanted) -> T,
    ) -> T {
        let (tiling, layout) = (self.tiling, context.layout);
        let mut canonical = Canonical::make(source, tiling, layout, arguments);
        if !tiling.is_packed && combine::combine(source, &canonical, tiling, options, context) {
            canonical = Canonical::make(source, tiling, layout, arguments);
        }
        let plan = RegionPlan::new(
            source,
            &canonical,
            Setting { tiling, options, context, callees: self.callees, is_cold: self.is_cold },
        );
        self.notes.extend(plan.notes(source, &canonical, tiling));
        build(
            Job {
                source,
                canonical: &canonical,
                plan: &plan,
                tiling,
                costs: options.costs,
                layout,
            },
            &mut self.wanted,
        )
    }

    pub fn polish(&self, function: &mut Function, context: Context) {
        oxcl_passes::drop_bounds(function);
        synchronization::drop_within_group(function);
        promote::promote(function, context.layout);
        let run = self.tiling.run(self.options.costs);
        if self.tiling.splits_vectors() && self.tiling.width() > run {
            oxcl_passes::Transformation::RegisterSplitting.fired();
            registers::split(function, run, context.layout);
        }
        simplify(function, context);
        hoist::hoist_for(function, context, self.options.costs.registers as usize);
    }
}
