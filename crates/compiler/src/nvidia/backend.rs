//! From a kernel whose work-items are laid over threads to its PTX.

use oxcl_analysis::calls::CallGraph;
use oxcl_ir::{Function, GlobalId, Module};
use oxcl_passes::hoist::hoist;
use oxcl_passes::scalarize::scalarize;
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Choice, Chooser, Context, drop_bounds, gpu, reconverge};
use oxcl_ptx::legalize::{self, AsyncCopies, Sums};
use oxcl_ptx::{Options, Registers, Unsupported};
use oxcl_target::Sm;

use super::lockstep;
use crate::trace::Trace;
use crate::{Error, Flags, LaunchFacts, Program};

pub struct Backend<'a> {
    pub program: &'a Program,
    pub sm: Sm,
    pub facts: &'a LaunchFacts,
    pub chooser: &'a Chooser<'a>,
    /// The work-items that each thread runs.
    pub factor: u32,
    /// The variables in the constant bank.
    pub banked: &'a [GlobalId],
}

impl Backend<'_> {
    pub fn run(&self, module: &mut Module, trace: &mut Trace) -> Result<String, Error> {
        let &Self { program, sm, facts, chooser, factor, banked } = self;
        let mut wants_registers = false;
        each_function(module, |function, context| {
            if function.kernel.is_some() {
                legalize::enter(function, context, facts)?;
            }
            if program.is_optimized() {
                gpu::tune_indices(function, context);
                wants_registers |= gpu::tune_accesses(function, context, facts, factor, chooser);
                gpu::tune_loops(function, context, facts);
            }
            drop_bounds(function);
            Ok(())
        })?;
        trace.stage("loops", module)?;
        each_function(module, |function, context| {
            legalize::values(function, context)?;
            simplify(function, context);
            if program.is_optimized() {
                self.tune_addresses(function, context);
            }
            Ok(())
        })?;
        trace.stage("addresses", module)?;
        lockstep::meet_at_local_fences(module);
        reconverge::name_lanes(module);
        let flags = program.options().flags;
        let flushes_subnormals = flags.contains(Flags::DENORMS_ARE_ZERO);
        each_function(module, |function, _| {
            legalize::operations(function, sm, flushes_subnormals);
            if program.is_optimized()
                && sm.number >= 70
                && let Some(sums) = Sums::find(function)
                && chooser.guess(Choice::MultipliedSums, true)
            {
                sums.multiply(function);
            }
            Ok(())
        })?;
        trace.stage("legalize", module)?;

        let options = Options {
            sm,
            largest_block: facts.largest_block(),
            is_aligned: facts.grid.is_aligned,
            flushes_subnormals,
            registers: match program.options().nv_max_registers {
                Some(most) => Registers::AtMost(most),
                None if chooser.guess(Choice::Registers, wants_registers) => Registers::Plenty,
                None => Registers::Usual,
            },
            has_lines: flags.contains(Flags::DEBUG),
            banked,
        };
        let text = oxcl_ptx::print(module, &options).map_err(Error::program)?;
        trace.lap("print");
        trace.dump("code.s", || text.clone());
        Ok(text)
    }

    fn tune_addresses(&self, function: &mut Function, context: Context) {
        gpu::reuse_addresses(function, context, self.facts.is_narrow);
        legalize::windows(function);
        simplify(function, context);
        hoist(function, context);
        if gpu::join_accesses(function, context) {
            scalarize(function);
            simplify(function, context);
        }
        if self.sm.number >= 80
            && let Some(copies) = AsyncCopies::find(function, context)
            && self.chooser.guess(Choice::AsyncCopies, false)
        {
            copies.apply(function);
        }
    }
}

fn each_function(
    module: &mut Module,
    mut pass: impl FnMut(&mut Function, Context) -> Result<(), Unsupported>,
) -> Result<(), Error> {
    let calls = CallGraph::new(module);
    for (id, function) in module.functions.iter_mut().filter(|it| it.1.is_defined()) {
        let is_entry = function.kernel.is_some() && calls.references(id) == 0;
        let context = Context { layout: module.layout, globals: &module.globals, is_entry };
        pass(function, context).map_err(Error::program)?;
    }
    Ok(())
}
