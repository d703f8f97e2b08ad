//! Runs the rest of a loop with the work-items outside it, one after another.

use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::copy::Copier;

use super::Widener;
use oxcl_analysis::induction::Inductions;

/// One lane's stretch of memory is usually followed by the next one's, so it fetches this far ahead for them.
const PREFETCH_BYTES: i64 = 1024;

impl Widener<'_, '_> {
    /// Gives for each of `exits` the lanes that take it, and then its arguments. The header's parameters are
    /// bound to the values to start from.
    pub(super) fn loop_by_lane(&mut self, id: Loop, exits: &[Block]) -> Vec<Values> {
        let (source, blocks) = (self.source, &self.schedule.loops[id].blocks);
        let header = &source[blocks[0]];
        let mut known = EntitySet::new();
        known.extend(
            blocks.iter().flat_map(|&block| {
                source[block].params.iter().chain(&source[block].insts).copied()
            }),
        );
        let mut operands = header.params.clone();
        for &block in blocks {
            let used =
                source[block].insts.iter().flat_map(|&inst| source[inst].args.iter().copied());
            operands.extend(
                used.chain(source[block].terminator.uses()).filter(|&value| known.insert(value)),
            );
        }
        // Which exit was taken, if there is a choice, and the arguments of them all.
        let tags = usize::from(exits.len() > 1);
        let params = exits.iter().flat_map(|&exit| &source[exit].params);
        let results: Vec<Type> = std::iter::repeat_n(Type::I32, tags)
            .chain(params.map(|&param| source.ty(param)))
            .collect();
        let (counters, layout) = (
            Inductions::with_constant_steps(source, &self.schedule.cfg, blocks[0]),
            self.job.layout,
        );
        let insts =
            blocks.iter().flat_map(|&block| &source[block].insts).map(|&inst| &source[inst]);
        let pointers = insts.filter(|node| node.op.is_load()).map(|node| node.args[0]);
        let walks = |&pointer: &Value| {
            counters.advance(source, pointer).is_some_and(|bytes| bytes > 0)
                && follows_from(source, pointer, &operands, 8)
        };
        let walked: Values = pointers.filter(walks).collect();
        let vectors = self.for_each_lane(&operands, &results, None, |out, args| {
            let mut copier = Copier::default();
            copier.values.extend(operands.iter().copied().zip(args.iter().copied()));
            for &pointer in &walked {
                let first = recompute(&mut copier, source, pointer, out);
                let ahead = out.offset(layout, first, PREFETCH_BYTES);
                out.inst(Op::Prefetch, Type::VOID, &[ahead]);
            }
            let mut copier = Copier::default();
            let after = out.function.add_block();
            let mut place = tags;
            for (index, &exit) in (0..).zip(exits) {
                let leave = out.function.add_block();
                let mut args: Values = results.iter().map(|&ty| out.undef(ty)).collect();
                args[..tags].fill(out.int(Type::I32, index));
                for &param in &source[exit].params {
                    args[place] = out.function.add_param(leave, source.ty(param));
                    place += 1;
                }
                out.function[leave].terminator = Terminator::Jump(Edge { to: after, args });
                copier.blocks.insert(exit, leave);
            }
            copier.values.extend(operands.iter().copied().zip(args.iter().copied()));
            copier.copy_blocks(source, blocks, out.function);
            out.jump(copier.blocks[&blocks[0]], &args[..header.params.len()]);
            out.block = after;
            results.iter().map(|&ty| out.function.add_param(after, ty)).collect()
        });
        let mut arguments = vectors[tags..].iter().copied();
        let of_exit = |(index, &exit): (i64, &Block)| {
            let mask = if tags == 0 {
                self.mask
            } else {
                let is_taken = self.out.compare_imm(Predicate::Eq, vectors[0], index);
                self.out.binary(BinaryOp::And, self.mask, is_taken)
            };
            [mask].into_iter().chain(arguments.by_ref().take(source[exit].params.len())).collect()
        };
        (0..).zip(exits).map(of_exit).collect()
    }
}

/// Whether a value comes from the `known` ones by a few pure operations.
fn follows_from(source: &Function, value: Value, known: &[Value], depth: u32) -> bool {
    let node = &source[value];
    known.contains(&value)
        || depth > 0
            && node.op.is_pure()
            && node.args.iter().all(|&arg| follows_from(source, arg, known, depth - 1))
}

/// Builds a value that follows from those which the copier has.
fn recompute(copier: &mut Copier, source: &Function, value: Value, out: &mut Builder) -> Value {
    if let Some(&copy) = copier.values.get(&value) {
        return copy;
    }
    source[value].args.iter().for_each(|&arg| _ = recompute(copier, source, arg, out));
    copier.copy_inst(source, value, out.function, out.block)
}
