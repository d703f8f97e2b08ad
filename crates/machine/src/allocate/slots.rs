//! Gives spill slots their places in the frame. Those that are never in use together share one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::edges::{Place, Transfer};
use super::survey::{NEVER, Survey};
use crate::mir::{Arg, Base, Function, Inst, Op, Reg};

pub struct Slots {
    /// Only for the webs that something reads from memory. Storing the others would be in vain.
    offsets: SecondaryMap<Reg, Option<i32>>,
    pub end: u32,
}

impl Slots {
    pub fn new<T>(
        function: &Function<T>,
        survey: &Survey,
        bodies: &[Vec<Inst<T>>],
        transfers: &[Vec<Transfer>],
    ) -> Self {
        let mut read = EntitySet::new();
        for inst in bodies.iter().flatten() {
            read.extend(
                inst.args.iter().skip(matches!(inst.op, Op::Move).into()).filter_map(web_of),
            );
        }
        let sources = transfers.iter().flatten().map(|transfer| transfer.from);
        read.extend(
            sources
                .filter_map(|place| if let Place::Spill(web) = place { Some(web) } else { None }),
        );
        let mut extents = SecondaryMap::with_default((NEVER, 0, 0));
        for (reg, data) in function.regs.iter().filter(|it| read.contains(survey.web(it.0))) {
            let ((start, end, bytes), span) = (&mut extents[survey.web(reg)], &survey.spans[reg]);
            (*start, *end, *bytes) =
                (span.start.min(*start), span.end.max(*end), data.bytes.max(*bytes));
        }
        let mut webs: Vec<_> = read.iter().collect();
        // The smallest lie nearest to the stack pointer, where x86 reaches them with short instructions.
        webs.sort_by_key(|&web| (extents[web].2, extents[web].0));
        let mut this = Self { offsets: SecondaryMap::new(), end: function.stack_bytes };
        for alike in webs.chunk_by(|&a, &b| extents[a].2 == extents[b].2) {
            let mut taken = BinaryHeap::<Reverse<(u32, u32)>>::new();
            for &web in alike {
                let (start, end, bytes) = extents[web];
                let is_free = taken.peek().is_some_and(|oldest| oldest.0.0 <= start);
                let offset = is_free
                    .then(|| taken.pop())
                    .flatten()
                    .map_or(this.end.next_multiple_of(bytes.into()), |it| it.0.1);
                this.end = this.end.max(offset + u32::from(bytes));
                this.offsets[web] = Some(offset as i32);
                taken.push(Reverse((end, offset)));
            }
        }
        this
    }

    pub fn is_read(&self, web: Reg) -> bool {
        self.offsets[web].is_some()
    }

    pub fn offset(&self, web: Reg) -> i32 {
        self.offsets[web].expect("a slot that is used has a place")
    }

    pub fn place<T>(&self, body: &mut Vec<Inst<T>>) {
        body.retain(|inst| inst.args.first().and_then(web_of).is_none_or(|web| self.is_read(web)));
        for arg in body.iter_mut().flat_map(|inst| &mut inst.args) {
            if let (Some(web), Arg::Memory(address)) = (web_of(arg), arg) {
                (address.base, address.offset) = (Base::Stack, self.offset(web));
            }
        }
    }
}

fn web_of(arg: &Arg) -> Option<Reg> {
    match arg {
        Arg::Memory(address) => {
            if let Base::Spill(web) = address.base {
                Some(web)
            } else {
                None
            }
        }
        _ => None,
    }
}
