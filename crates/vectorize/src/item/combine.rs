//! Joins loads, and stores, of neighbouring fields into one access of a vector.
//!
//! Lanes that each walk their own record can then be served by whole vectors and shuffles.

use std::cell::OnceCell;

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::addresses::{Precision, Sum, Term, split_constant};
use oxcl_analysis::alias::{Root, Roots};
use oxcl_analysis::effects::Effects;
use oxcl_analysis::uniformity::View;
use oxcl_ir::*;
use oxcl_passes::{Choice, Context};
use rustc_hash::FxHashMap;

use crate::canonical::Canonical;
use crate::options::Options;
use crate::tile::Tiling;

const MAX_FIELDS: usize = 16;
/// Keeps the search for conflicts short.
const MAX_OPEN: usize = 16;

/// Accesses of one kind and type from one base that nothing keeps apart, each with its offset.
struct Run {
    base: Value,
    /// What is added to the base besides the offsets, as far as the low 32 bits go.
    terms: Vec<Term>,
    ty: Type,
    is_load: bool,
    members: Vec<(i64, Value)>,
}

/// Says whether any were joined.
pub fn combine(
    function: &mut Function,
    canonical: &Canonical,
    tiling: &Tiling,
    options: &Options,
    context: Context,
) -> bool {
    let (layout, narrow, guesses) = (context.layout, options.facts.is_narrow, OnceCell::new());
    // Bytes and shorts that probably lie side by side are better loaded as they are than gathered as words.
    let worthwhile =
        |function: &Function, pointer: Value, ty: Type| match canonical.shapes[pointer].linear() {
            None if ty.bits() < 32 => guesses
                .get_or_init(|| canonical.view(function, View::Likely(tiling.columns)))[pointer]
                .linear()
                .is_none(),
            shape => shape.is_none_or(|(stride, _)| stride > i64::from(ty.bits() / 8)),
        };
    let order = &canonical.schedule.cfg.order;
    let roots = Roots::new(function, order, context.is_entry);
    let mut groups = Vec::<Run>::new();
    for &block in order {
        for run in find_runs(function, &roots, block, narrow, worthwhile) {
            let size = layout.size_of(run.ty) as i64;
            let mut members = run.members;
            members.sort_by_key(|member| member.0);
            let neighbours = members
                .chunk_by(|a, b| a.0.wrapping_add(size) == b.0)
                .flat_map(|chunk| chunk.chunks(MAX_FIELDS))
                // Bytes and shorts go as whole words, or as pixels.
                .filter(|chunk| size >= 4 || chunk.len() == 3 || chunk.len().is_power_of_two());
            groups.extend(neighbours.filter(|chunk| chunk.len() > 1).map(|chunk| Run {
                members: chunk.to_vec(),
                terms: Vec::new(),
                ..run
            }));
        }
    }
    if groups.is_empty() || !options.chooser.decide(Choice::CombineAccesses, true) {
        return false;
    }
    oxcl_passes::Transformation::AccessCombining.fired();
    let mut places = FxHashMap::default();
    for (group, run) in groups.iter().enumerate() {
        places.extend(
            run.members.iter().enumerate().map(|(field, member)| (member.1, (group, field))),
        );
    }
    // Loads happen at the first member, and stores at the last.
    let mut done: Vec<Vec<(usize, Value)>> = vec![Vec::new(); groups.len()];
    function.rewrite(|builder, inst| {
        let Some(&(group, field)) = places.get(&inst) else { return Rewrite::Keep };
        let (run, done) = (&groups[group], &mut done[group]);
        let node = builder.function[inst].clone();
        let start = |builder: &mut Builder| {
            builder.offset(layout, node.args[0], run.members[0].0 - run.members[field].0)
        };
        let align = layout.size_of(run.ty) as u32;
        if run.is_load {
            if done.is_empty() {
                let pointer = start(builder);
                done.push((
                    0,
                    builder.load(run.ty.with_lanes(run.members.len() as u16), pointer, align),
                ));
            }
            return Rewrite::Replace(builder.extract(done[0].1, field as u16));
        }
        done.push((field, node.args[1]));
        if done.len() == run.members.len() {
            done.sort();
            let fields: Values = done.iter().map(|stored| stored.1).collect();
            let (pointer, vector) = (start(builder), builder.build(&fields));
            builder.flagged(Op::Store { align }, Type::VOID, &[pointer, vector], node.flags);
        }
        Rewrite::Remove
    });
    true
}

fn find_runs(
    function: &Function,
    roots: &Roots,
    block: Block,
    narrow: bool,
    worthwhile: impl Fn(&Function, Value, Type) -> bool,
) -> Vec<Run> {
    let (mut open, mut closed) = (Vec::<Run>::new(), Vec::new());
    for &inst in &function[block].insts {
        let node = &function[inst];
        let is_load = node.op.is_load();
        let pointer = match Effects::of(function, node) {
            effects if effects == Effects::default() => continue,
            effects
                if effects.orders()
                    || node.flags.contains(Flags::VOLATILE)
                    || matches!(node.op, Op::MemCopy { .. }) =>
            {
                closed.append(&mut open);
                continue;
            }
            _ => node.args[0],
        };
        // Within one small object, a distance that is right in its low 32 bits is right.
        let (base, terms, offset) =
            if narrow && matches!(roots.get(function, pointer), Root::Object(_)) {
                let mut sum = Sum::of(function, pointer, Precision::Low32);
                sum.terms.sort_by_key(|term| term.value);
                (sum.base, sum.terms.into_vec(), i64::from(sum.constant as i32))
            } else {
                let (base, offset) = split_constant(function, pointer);
                (base, Vec::new(), offset)
            };
        let is_aligned = |ty: &Type| matches!(node.op, Op::Load { align } | Op::Store { align } if align * 8 >= ty.bits());
        let ty = accessed_type(function, node).filter(|ty| {
            !ty.is_vector() && matches!(ty.bits(), 8 | 16 | 32 | 64) && is_aligned(ty)
        });
        let takes = |run: &Run| {
            (run.base, Some(run.ty), run.is_load) == (base, ty, is_load)
                && run.terms == terms
                && run
                    .members
                    .iter()
                    .all(|member| member.0.abs_diff(offset) * 8 >= run.ty.bits().into())
        };
        let place = roots.place(function, pointer);
        let conflicts = |run: &mut Run| {
            !(takes(run) || is_load && run.is_load)
                && roots.may_alias(function, place, roots.place(function, run.base))
        };
        closed.extend(open.extract_if(.., conflicts));
        match (open.iter_mut().find(|run| takes(run)), ty) {
            (Some(run), _) => run.members.push((offset, inst)),
            (None, Some(ty)) if worthwhile(function, pointer, ty) => {
                open.push(Run { base, terms, ty, is_load, members: vec![(offset, inst)] })
            }
            _ => {}
        }
        if open.len() > MAX_OPEN
            || open.first().is_some_and(|run| run.members.len() > 4 * MAX_FIELDS)
        {
            closed.push(open.remove(0));
        }
    }
    closed.append(&mut open);
    closed
}
