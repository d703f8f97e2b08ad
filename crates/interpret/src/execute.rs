//! Runs one work-item's instructions.

use oxcl_abi::Group;
use oxcl_ir::*;

use crate::arithmetic::{self, is_nan, signed, truncate, width};
use crate::code::{Code, Frame, function_pointer};
use crate::memory::{Memory, Use};
use crate::{Bits, Fault, Launch, STEP_LIMIT};

pub struct Machine<'c> {
    pub launch: &'c Launch,
    /// Of each function that is defined.
    pub code: &'c PrimaryMap<FunctionId, Option<Code<'c>>>,
    pub memory: Memory,
    pub rng: fastrand::Rng,
    /// Whether a load may stray from its object within a page, as code for CPUs does.
    pub reads_pages: bool,
    pub group: Group,
    pub steps: u64,
}

pub struct Item<'c> {
    pub local_id: [u64; 3],
    pub linear_id: u64,
    /// Empty once it has returned.
    pub frames: Vec<Frame<'c>>,
    /// Whether it stands at a barrier or at an operation of its sub-group.
    pub is_waiting: bool,
}

impl Item<'_> {
    /// Says where the work-item is.
    pub fn locate(&self, cause: Fault) -> Fault {
        let Some(frame) = self.frames.last() else { return cause };
        let place =
            frame.inst().map_or(format!("the end of {}", frame.block), |inst| inst.to_string());
        Fault::At { function: frame.code.function.name.clone(), place, cause: cause.into() }
    }
}

impl<'c> Machine<'c> {
    pub fn frame(
        &mut self,
        id: FunctionId,
        arguments: &[Bits],
        pure_above: Option<u64>,
    ) -> Result<Frame<'c>, Fault> {
        let code = self.code.get(id).and_then(Option::as_ref);
        let code = code.ok_or_else(|| Fault::Unsupported("a function without a body".into()))?;
        let mut frame = Frame::new(code, arguments, pure_above);
        for &(address, slot) in &code.slots {
            let extent = code.function.slots[slot].extent;
            frame.set(
                address,
                &[self.memory.allocate(AddressSpace::Private, extent, &mut self.rng).into()],
            );
        }
        Ok(frame)
    }

    /// Runs until the work-item returns or waits, or for so many steps.
    pub fn run(&mut self, item: &mut Item<'c>, steps: u64) -> Result<(), Fault> {
        let (mut lanes, end) = (Vec::new(), self.steps + steps);
        while self.steps < end && !item.is_waiting && !item.frames.is_empty() {
            self.steps += 1;
            self.step(item, &mut lanes).map_err(|cause| item.locate(cause))?;
        }
        if self.steps > STEP_LIMIT { Err(Fault::TooLong) } else { Ok(()) }
    }

    fn step(&mut self, item: &mut Item<'c>, lanes: &mut Vec<Bits>) -> Result<(), Fault> {
        let Some(frame) = item.frames.last_mut() else { return Ok(()) };
        let function = frame.code.function;
        let Some(inst) = frame.inst() else { return self.leave(item, lanes) };
        let node = &function[inst];
        lanes.clear();
        match node.op {
            Op::Barrier { .. } | Op::SubGroup(_) | Op::Fence(..) if frame.pure_above.is_some() => {
                return Err(Fault::NotPure);
            }
            Op::Barrier { .. } | Op::SubGroup(_) => {
                item.is_waiting = true;
                return Ok(());
            }
            Op::Call(_) | Op::CallIndirect => {
                frame.gather(&node.args, lanes);
                let callee = match node.op {
                    Op::Call(callee) => callee,
                    _ => {
                        let pointer = lanes.remove(0) as u64;
                        let callee = self.code.keys().find(|&id| function_pointer(id) == pointer);
                        callee.ok_or(Fault::OutOfBounds(pointer))?
                    }
                };
                let is_pure = node.flags.contains(Flags::INVARIANT);
                let pure_above = frame.pure_above.or(is_pure.then(|| self.memory.end()));
                item.frames.push(self.frame(callee, lanes, pure_above)?);
                return Ok(());
            }
            Op::Query(query) => {
                lanes.push(self.answer(query, item.local_id, item.linear_id)?.into())
            }
            Op::Fence(..) | Op::Prefetch | Op::Yield => {}
            Op::Builtin(_) | Op::Native(_) | Op::Output(_) => {
                return Err(Fault::Unsupported(format!("{:?}", node.op)));
            }
            _ if node.op.is_pure() => self.compute(frame, node, lanes)?,
            _ => self.touch_memory(frame, node, lanes)?,
        }
        if !node.ty.is_void() {
            frame.set(inst, lanes);
        }
        frame.index += 1;
        Ok(())
    }

    fn leave(&mut self, item: &mut Item<'c>, lanes: &mut Vec<Bits>) -> Result<(), Fault> {
        let Some(frame) = item.frames.last_mut() else { return Ok(()) };
        let edge = match &frame.code.function[frame.block].terminator {
            Terminator::Jump(edge) => edge,
            Terminator::Branch(condition, edges) => {
                &edges[usize::from(frame.get(*condition)[0] == 0)]
            }
            Terminator::Switch { on, cases, edges } => {
                let case = cases.iter().position(|&case| frame.get(*on)[0] == case.into());
                &edges[case.unwrap_or(cases.len())]
            }
            Terminator::Unreachable => return Err(Fault::Unreachable),
            Terminator::Return(result) => {
                frame.gather(result.as_slice(), lanes);
                frame
                    .code
                    .slots
                    .iter()
                    .for_each(|slot| self.memory.free(frame.get(slot.0)[0] as u64));
                item.frames.pop();
                if let Some(caller) = item.frames.last_mut() {
                    result.and(caller.inst()).into_iter().for_each(|call| caller.set(call, lanes));
                    caller.index += 1;
                }
                return Ok(());
            }
        };
        frame.gather(&edge.args, lanes);
        frame.enter(edge.to, lanes);
        Ok(())
    }

    fn answer(&self, query: Query, local_id: [u64; 3], linear_id: u64) -> Result<u64, Fault> {
        let (group, axis) = (&self.group, usize::from(query.dimension().unwrap_or(0)));
        let sub_group_size = u64::from(self.launch.sub_group_size);
        Ok(match query {
            Query::GlobalId(_) => {
                group.global_offset[axis]
                    + group.group_id[axis] * group.enqueued_local_size[axis]
                    + local_id[axis]
            }
            Query::LocalId(_) => local_id[axis],
            Query::GroupId(_) => group.group_id[axis],
            Query::GlobalSize(_) => group.global_size[axis],
            Query::LocalSize(_) => group.local_size[axis],
            Query::EnqueuedLocalSize(_) => group.enqueued_local_size[axis],
            Query::NumGroups(_) => group.num_groups[axis],
            Query::GlobalOffset(_) => group.global_offset[axis],
            Query::WorkDim => group.work_dim,
            Query::MaxSubGroupSize => sub_group_size,
            Query::SubGroupId => linear_id / sub_group_size,
            Query::SubGroupLocalId => linear_id % sub_group_size,
            Query::Globals => group.globals,
            Query::Clock | Query::PrintfBuffer | Query::DeviceQueue => {
                return Err(Fault::Unsupported(format!("{query:?}")));
            }
        })
    }

    /// A lane of the type, whose bits are random if they are not given.
    pub fn settle(&mut self, ty: Type, bits: Option<Bits>) -> Bits {
        truncate(ty, bits.unwrap_or_else(|| self.rng.u128(..)))
    }

    fn compute(&mut self, frame: &Frame, node: &Node, result: &mut Vec<Bits>) -> Result<(), Fault> {
        let (ty, from) = (node.ty, frame.code.function.ty(node.args[0]));
        let all = |index: usize| frame.get(node.args[index]);
        if node.flags.contains(Flags::BOUND) && all(0).iter().zip(all(1)).any(|(a, b)| a > b) {
            return Err(Fault::PastBound);
        }
        for lane in 0..usize::from(ty.lanes) {
            // A scalar operand serves every lane.
            let arg = |index: usize| all(index)[lane % all(index).len()];
            let of_pair = |at: usize| all(at / all(0).len() % 2)[at % all(0).len()];
            let bits = match &node.op {
                &Op::Binary(op) => arithmetic::binary(op, ty, node.flags, arg(0), arg(1)),
                &Op::Compare(predicate) => {
                    Some(arithmetic::compare(predicate, from, arg(0), arg(1)).into())
                }
                Op::Select => Some(arg(if arg(0) != 0 { 1 } else { 2 })),
                Op::Cast(Cast::Bitcast) if from.lanes != ty.lanes => {
                    Some(regroup(all(0), width(from), width(ty), lane))
                }
                &Op::Cast(cast) => arithmetic::cast(cast, from, ty, arg(0)),
                &Op::Intrinsic(op) => {
                    let operands = [0, 1, 2].map(|index| arg(index % op.arity()));
                    arithmetic::intrinsic(op, ty, operands, self.launch.fuses)
                }
                Op::PtrAdd => Some(arg(0) + arg(1)),
                &Op::InSpace(space) => {
                    self.memory.space_of(arg(0) as u64).map(|own| (own == space).into())
                }
                Op::Splat => Some(arg(0)),
                Op::Build => Some(arg(lane)),
                Op::Extract => all(0).get(arg(1).min(u16::MAX.into()) as usize).copied(),
                Op::Insert => {
                    (arg(2) < ty.lanes.into()).then(|| arg((arg(2) == lane as Bits).into()))
                }
                Op::Shuffle(picks) => Some(of_pair(picks[lane].into())),
                Op::Permute => Some(of_pair(arg(2) as usize)),
                &Op::Reduce(op) => arithmetic::reduce(op, ty, all(0).iter().copied()),
                Op::MaskToBits => Some(all(0).iter().rfold(0, |bits, &is_on| bits << 1 | is_on)),
                op => return Err(Fault::Unsupported(format!("{op:?}"))),
            };
            let bits = self.settle(ty, bits);
            // Which NaN arithmetic gives is the target's business.
            let is_exact = match node.op {
                Op::Intrinsic(op) => {
                    matches!(op, Intrinsic::FNeg | Intrinsic::FAbs | Intrinsic::CopySign)
                }
                Op::Binary(_) | Op::Cast(Cast::FpExt | Cast::FpTrunc) => false,
                _ => true,
            };
            result.push(match !is_exact && is_nan(ty, bits) {
                true => Bits::from(ty.float_to_bits(f64::NAN)) | self.settle(ty, None),
                false => bits,
            });
        }
        Ok(())
    }

    fn touch_memory(
        &mut self,
        frame: &Frame,
        node: &Node,
        result: &mut Vec<Bits>,
    ) -> Result<(), Fault> {
        let function = frame.code.function;
        let all = |index: usize| frame.get(node.args[index]);
        let place = |index: usize| Place {
            space: function.ty(node.args[index]).space().unwrap_or(AddressSpace::Generic),
            address: all(index)[0] as u64,
            pure_above: frame.pure_above,
        };
        let (start, last) = (place(0), node.args.len() - 1);
        let reading =
            if node.flags.contains(Flags::INVARIANT) { Use::InvariantRead } else { Use::Read };
        let (align, is_masked, scale) = match node.op {
            Op::MemCopy { .. } | Op::MemSet { .. } if all(2)[0] == 0 => return Ok(()),
            Op::MemCopy { align } | Op::MemSet { align } => {
                let size = all(2)[0] as u64;
                let bytes = match node.op {
                    Op::MemCopy { .. } => {
                        self.bytes(place(1).aligned(align)?, size, Use::Read)?.to_vec()
                    }
                    _ => vec![all(1)[0] as u8],
                };
                let target = self.bytes(start.aligned(align)?, size, Use::Write)?;
                target.chunks_mut(bytes.len()).for_each(|chunk| chunk.copy_from_slice(&bytes));
                return Ok(());
            }
            Op::Atomic(op, ..) => {
                let ty = if node.ty.is_void() { function.ty(node.args[1]) } else { node.ty };
                let old = self.read(start.aligned(width(ty) / 8)?, ty, Use::Read)?;
                let new = arithmetic::atomic(op, ty, old, all(1.min(last))[0], all(last)[0]);
                result.push(old);
                let new = self.settle(ty, new);
                return if op == AtomicOp::Load { Ok(()) } else { self.write(start, ty, new) };
            }
            Op::Load { align } | Op::Store { align } => (align, false, None),
            Op::MaskedLoad { align } | Op::MaskedStore { align } => (align, true, None),
            Op::Gather { scale } | Op::Scatter { scale } => (1, true, Some(scale)),
            ref op => return Err(Fault::Unsupported(format!("{op:?}"))),
        };
        let stored = (!node.op.is_load()).then(|| node.args[last - usize::from(is_masked)]);
        let ty = stored.map_or(node.ty, |value| function.ty(value));
        for lane in 0..usize::from(ty.lanes) {
            if is_masked && all(last)[lane] == 0 {
                result.push(self.settle(ty, None));
                continue;
            }
            let offset = scale.map_or(lane as i128 * i128::from(width(ty) / 8), |scale| {
                signed(function.ty(node.args[1]), all(1)[lane]) * i128::from(scale)
            });
            let at = Place {
                address: start.address.wrapping_add(offset as u64),
                ..start.aligned(align)?
            };
            match stored {
                Some(value) => self.write(at, ty, frame.get(value)[lane])?,
                None => result.push(self.read(at, ty, reading)?),
            }
        }
        Ok(())
    }

    fn bytes(&mut self, place: Place, size: u64, kind: Use) -> Result<&mut [u8], Fault> {
        let is_foreign = place.pure_above.is_some_and(|own| place.address < own);
        if is_foreign && place.space != AddressSpace::Constant {
            return Err(Fault::NotPure);
        }
        self.memory.access(place.space, place.address, size, kind)
    }

    fn read(&mut self, place: Place, ty: Type, kind: Use) -> Result<Bits, Fault> {
        let (size, may_stray) = (u64::from(width(ty) / 8), self.reads_pages);
        match self.bytes(place, size, kind) {
            Ok(bytes) => Ok(arithmetic::from_bytes(bytes)),
            Err(Fault::OutOfBounds(_)) if may_stray && size > 1 => {
                (0..size).try_rfold(0, |bits, byte| {
                    let place = Place { address: place.address.wrapping_add(byte), ..place };
                    Ok(bits << 8 | self.read(place, Type::I8, kind)?)
                })
            }
            Err(fault @ Fault::OutOfBounds(at)) => {
                let is_harmless = may_stray && self.memory.shares_page_with_object(at);
                is_harmless.then(|| self.settle(ty, None)).ok_or(fault)
            }
            Err(fault) => Err(fault),
        }
    }

    fn write(&mut self, place: Place, ty: Type, bits: Bits) -> Result<(), Fault> {
        let bytes = self.bytes(place, (width(ty) / 8).into(), Use::Write)?;
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Place {
    space: AddressSpace,
    address: u64,
    pure_above: Option<u64>,
}

impl Place {
    fn aligned(self, align: u32) -> Result<Self, Fault> {
        let is_aligned = self.address.is_multiple_of(align.into());
        if is_aligned { Ok(self) } else { Err(Fault::Misaligned(self.address, align)) }
    }
}

/// One lane of `to` bits, from the same bits in lanes of `from`.
fn regroup(lanes: &[Bits], from: u32, to: u32, lane: usize) -> Bits {
    let (from, to) = (from as usize, to as usize);
    match to > from {
        true => lanes[lane * to / from..][..to / from]
            .iter()
            .rfold(0, |bits, &part| bits << from | part),
        false => lanes[lane * to / from] >> (lane * to % from),
    }
}
