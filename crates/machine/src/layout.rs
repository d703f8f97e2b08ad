//! Lays out a function's frame and its blocks, and has each instruction encoded.

use std::sync::Arc;

use oxcl_ir::debug::Mark;
use oxcl_ir::{FunctionId, Location, Native, SecondaryMap, Slot};
use oxcl_target::CpuLevel;

use crate::assembly::{Assembly, Label, Quoted};
use crate::data::Data;
use crate::mir::*;
use crate::{Error, Isa};

const LARGEST_FRAME: u64 = 1 << 30;
/// No more of the stack is skipped at once, so that a guard page is always hit.
pub const PAGE: i64 = 4096;

/// From the stack pointer up: arguments of calls, spills, the address of the saved registers, and the slots.
#[derive(Default)]
pub struct Frame {
    pub bytes: u32,
    pub align: u32,
    pub link: i32,
    pub slots: SecondaryMap<Slot, i32>,
    /// What the prologue pushes, and the bytes from each up to the caller's stack pointer.
    pub saved: Vec<(Physical, i32)>,
    /// The bytes from all those up to there.
    pub pushed: i32,
}

/// What is known of a function once it has been encoded.
pub struct Routine {
    pub id: FunctionId,
    /// Its start, the end of its prologue, and its end.
    pub labels: [Label; 3],
    pub frame: Frame,
    /// Each debugger's mark of a variable, and where the address of that is kept.
    pub variables: Vec<(Arc<Native>, Location, i32)>,
    /// The marks of lines, in order. If there are any, a debugger stops nowhere else.
    pub stops: Vec<Label>,
}

pub struct Emitter<'a, 'm, T: Isa> {
    pub encoder: T::Encoder,
    pub level: CpuLevel,
    pub data: &'a Data<'m>,
    pub assembly: &'a mut Assembly,
    pub is_kernel: bool,
    pub frame: Frame,
    /// Where the edges of the current block lead.
    pub targets: Vec<Label>,
}

impl<T: Isa> Emitter<'_, '_, T> {
    /// From the stack pointer, if the address is in the frame.
    pub fn frame_offset(&self, address: &Address) -> Option<i32> {
        match address.base {
            Base::Stack => Some(address.offset),
            Base::Slot(slot) => Some(self.frame.slots[slot] + address.offset),
            _ => None,
        }
    }
}

pub fn emit<T: Isa>(
    id: FunctionId,
    function: &Function<T>,
    level: CpuLevel,
    data: &Data,
    assembly: &mut Assembly,
) -> Result<Routine, Error> {
    let (source, name) = (&data.module.functions[id], data.name(id));
    let (is_kernel, frame) = (source.kernel.is_some(), frame(function, level)?);
    let labels = [assembly.function(id), assembly.label(), assembly.label()];
    let blocks: Vec<_> = function.blocks.iter().map(|_| assembly.label()).collect();
    assembly.align(16);
    if is_kernel {
        assembly.list(format_args!("\t.globl {}", Quoted(&name)));
    }
    assembly.list(format_args!("{}:", Quoted(&name)));
    assembly.bind_unlisted(labels[0]);
    assembly.locate(source.location);
    let mut emitter = Emitter {
        encoder: T::Encoder::default(),
        level,
        data,
        assembly,
        is_kernel,
        frame,
        targets: Vec::new(),
    };
    T::prologue(&mut emitter)?;
    emitter.assembly.bind_unlisted(labels[1]);
    let (order, aligned) = order(function);
    let (mut variables, mut stops) = (Vec::new(), Vec::new());
    for (index, &block) in order.iter().enumerate() {
        if aligned[block] {
            emitter.assembly.align(T::LOOP_ALIGN);
        }
        emitter.assembly.bind(blocks[block]);
        let (data, next) =
            (&function.blocks[block], order.get(index + 1).map(|&next| blocks[next]));
        emitter.targets =
            data.edges.iter().map(|edge| blocks[destination(function, edge.to)]).collect();
        let mut condition = None;
        for (index, inst) in data.insts.iter().enumerate() {
            if matches!(&inst.op, Op::Native(native) if matches!(Mark::of_native(native), Some(Mark::Line)))
            {
                stops.push(emitter.assembly.stop(inst.location));
            } else if !emitter.data.module.frames.is_empty() {
                emitter.assembly.locate(inst.location);
            }
            match (&inst.op, &inst.args[..]) {
                (Op::Native(native), [Arg::Memory(cell)]) if Mark::of_native(native).is_some() => {
                    variables.extend(
                        emitter.frame_offset(cell).map(|at| (native.clone(), inst.location, at)),
                    );
                }
                (Op::Code(bytes), _) => {
                    bytes
                        .iter()
                        .for_each(|byte| emitter.assembly.list(format_args!("\t.byte {byte}")));
                    emitter.assembly.push(bytes);
                }
                _ => condition = T::emit(&mut emitter, inst, data.insts.get(index + 1))?,
            }
        }
        let mut rest = emitter.targets.first().copied().filter(|_| data.edges.len() == 1);
        if let (Some(condition), &[yes, no]) = (condition, &emitter.targets[..]) {
            // With neither to fall into, the one that goes round a loop takes the single jump.
            let is_swapped =
                next == Some(yes) || next != Some(no) && data.edges[1].to < data.edges[0].to;
            let (condition, to, other) =
                if is_swapped { (T::opposite(condition), no, yes) } else { (condition, yes, no) };
            emitter.assembly.jump::<T>(Some(condition), to);
            rest = Some(other);
        }
        if let Some(to) = rest.filter(|_| rest != next) {
            emitter.assembly.jump::<T>(None, to);
        }
    }
    emitter.assembly.bind_unlisted(labels[2]);
    Ok(Routine { id, labels, frame: emitter.frame, variables, stops })
}

fn frame<T: Isa>(function: &Function<T>, level: CpuLevel) -> Result<Frame, Error> {
    let (mut written, mut has_calls, mut used) = (0, false, SecondaryMap::<Slot, bool>::new());
    for inst in function.blocks.iter().flat_map(|block| &block.insts) {
        has_calls |= matches!(inst.op, Op::Call(_) | Op::Native(_) | Op::Code(_));
        written |= inst.clobbers;
        for arg in &inst.args {
            match *arg {
                Arg::Reg(operand) if operand.is_def() => written |= operand.physical.bit(),
                Arg::Memory(Address { base: Base::Slot(slot), .. }) => used[slot] = true,
                _ => {}
            }
        }
    }
    let saved = Physical::each(written & T::registers(level).preserved)
        .map(|register| (register, 0))
        .collect();
    let link = function.stack_bytes.next_multiple_of(8);
    let mut frame =
        Frame { align: level.vector_bytes(), link: link as i32, saved, ..Frame::default() };
    let mut slots: Vec<_> = function.slots.iter().filter(|slot| used[slot.0]).collect();
    slots.sort_by_key(|slot| slot.1.size);
    let mut end = u64::from(link) + 8;
    for &(slot, extent) in &slots {
        let start = end.next_multiple_of(extent.align.max(1).into());
        end = start.saturating_add(extent.size.max(1));
        if end > LARGEST_FRAME {
            return Err(Error::Unsupported(format!(
                "over {LARGEST_FRAME} bytes of private memory in a function"
            )));
        }
        (frame.slots[slot], frame.align) = (start as i32, frame.align.max(extent.align));
    }
    if has_calls || link > 0 || !slots.is_empty() {
        frame.bytes = end.next_multiple_of(16) as u32;
    }
    Ok(frame)
}

/// Past any blocks that only pass on. An empty loop is no such block.
fn destination<T>(function: &Function<T>, mut block: usize) -> usize {
    while is_passed_over(function, block) {
        block = function.blocks[block].edges[0].to;
    }
    block
}

fn is_passed_over<T>(function: &Function<T>, block: usize) -> bool {
    let data = &function.blocks[block];
    block > 0
        && data.insts.is_empty()
        && data.edges.len() == 1
        && data.predecessors.iter().all(|&from| from < block)
}

/// Cold blocks go last, and a loop is turned so that it ends with a test. Also says which blocks start inner loops.
fn order<T>(function: &Function<T>) -> (Vec<usize>, Vec<bool>) {
    let kept = (0..function.blocks.len()).filter(|&block| !is_passed_over(function, block));
    let (cold, mut order): (Vec<_>, Vec<_>) =
        kept.partition(|&block| function.blocks[block].is_cold);
    let place = |block: usize| order.partition_point(|&other| other < block);
    let ranges: Vec<_> = function
        .loops
        .iter()
        .map(|data| place(data.blocks.start)..place(data.blocks.end))
        .collect();
    let (mut aligned, mut has_inner) =
        (vec![false; function.blocks.len()], vec![false; ranges.len()]);
    for (id, (data, range)) in
        function.loops.iter().zip(ranges).enumerate().filter(|it| !it.1.1.is_empty())
    {
        let blocks = &mut order[range];
        let leaves = |&block: &usize| {
            let own = &function.blocks[block];
            own.innermost == Some(id)
                && own.edges.len() == 2
                && own.edges.iter().any(|edge| !data.blocks.contains(&edge.to))
        };
        let last = &function.blocks[blocks[blocks.len() - 1]].edges;
        if matches!(&last[..], [edge] if destination(function, edge.to) == blocks[0])
            && let Some(test) = blocks.iter().rposition(leaves)
        {
            blocks.rotate_left(test + 1);
        }
        aligned[blocks[0]] |= !has_inner[id];
        data.parent.into_iter().for_each(|parent| has_inner[parent] = true);
    }
    order.extend(cold);
    (order, aligned)
}
