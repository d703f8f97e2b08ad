//! A region's plan in words.

use oxcl_analysis::uniformity::Shape;
use oxcl_ir::*;

use super::loops::LoopForm;
use super::region::RegionPlan;
use crate::canonical::Canonical;
use crate::tile::Tiling;

/// Something that a kernel's author may want to know about one place in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    pub location: Location,
    pub text: String,
}

impl RegionPlan {
    pub fn notes(
        &self,
        source: &Function,
        Canonical { schedule, shapes, .. }: &Canonical,
        tiling: &Tiling,
    ) -> Vec<Note> {
        let mut notes = Vec::new();
        let mut note = |value: Value, text: String| {
            notes.push(Note { location: source[value].location, text })
        };
        let is_widened = |id| {
            schedule
                .loops
                .around(schedule.loops[id].header)
                .skip(1)
                .all(|outer| self.loops[outer] != LoopForm::ByLane)
        };
        for id in schedule.loops.loops.keys().filter(|&id| is_widened(id)) {
            let Some(first) = source.insts_in(&schedule.loops[id].blocks).next() else { continue };
            note(
                first,
                match self.loops[id] {
                    LoopForm::Together => "the work-items run this loop together".into(),
                    LoopForm::LastByLane(lanes) => {
                        format!("the last {lanes} work-items in this loop finish it one at a time")
                    }
                    LoopForm::ByLane => {
                        "this loop is faster for one work-item at a time, and runs so".into()
                    }
                },
            );
        }
        for block in self.widened_blocks(schedule) {
            for &inst in &source[block].insts {
                let node = &source[inst];
                let text = match node.op {
                    Op::Load { .. } | Op::Store { .. } => {
                        self.describe_access(inst, source, tiling)
                    }
                    Op::Call(_) if self.widened_calls.contains(inst) => {
                        Some("this call is made once for all these work-items".into())
                    }
                    Op::Atomic(op, ..)
                        if shapes[node.args[0]].is_uniform()
                            && (op == AtomicOp::Sub || op.combining().is_some()) =>
                    {
                        None
                    }
                    // A call of the library's is its rare slow path, and no concern of the author's.
                    Op::Call(_) | Op::Atomic(..) | Op::Native(_)
                        if shapes[inst] == Shape::Varying
                            && !node.flags.contains(Flags::INVARIANT) =>
                    {
                        Some("this runs for one work-item at a time".into())
                    }
                    _ => None,
                };
                text.into_iter().for_each(|text| note(inst, text));
            }
            if let Terminator::Branch(test, _) | Terminator::Switch { on: test, .. } =
                source[block].terminator
                && !shapes[test].is_uniform()
            {
                note(
                    test,
                    "work-items may branch apart here, so what follows runs under a mask".into(),
                );
            }
        }
        notes
    }

    fn describe_access(&self, inst: Value, source: &Function, tiling: &Tiling) -> Option<String> {
        let (node, access) = (&source[inst], self.accesses[&inst]);
        let (kind, otherwise) =
            if node.op.is_load() { ("load", "gathered") } else { ("store", "scattered") };
        let is_whole = tiling.is_packed && access.count > 1;
        let Some(stride) =
            self.addresses[&inst].stride().filter(|&stride| access.is_regular(stride))
        else {
            return Some(match access {
                _ if access.guess.is_some() => "this access is tested for regularity at run time, and gathered or scattered if it has none".into(),
                _ if is_whole => format!("this {kind} moves one work-item's vector at a time"),
                _ if access.table.is_some() => "this table is looked up in registers".into(),
                _ if access.neighbours.is_some() => "this access moves 16 bytes at a time, which are transposed in registers".into(),
                _ => format!("this {kind} is {otherwise}"),
            });
        };
        // The compiler's own accesses are to private memory, or read the launch's ids and sizes.
        let is_like_query =
            stride == 0 && access.flags.contains(Flags::INVARIANT) && access.element == Type::I64;
        let how = match stride {
            _ if is_like_query
                || source.ty(node.args[0]).space() == Some(AddressSpace::Private) =>
            {
                return None;
            }
            0 => "is shared by neighbouring work-items",
            _ if is_whole || stride.wrapping_abs() == access.size => "is contiguous",
            _ => "moves whole vectors, which are shuffled",
        };
        Some(format!("this {kind} {how}"))
    }
}
