//! Atomics, fences and barriers. A scope or an order that is not a constant is taken at its strongest.

use oxcl_ir::{self as ir, AddressSpace, AtomicOp, Cast, Fenced, Ordering, Predicate, Scope};
use spirv::{MemorySemantics, Op};

use super::Inst;
use super::body::Body;
use crate::mapping::{ATOMICS, FENCED, ORDERINGS, SCOPES};
use crate::{Id, Result};

impl Body<'_, '_> {
    pub fn synchronize(&mut self, inst: &mut Inst) -> Result<bool> {
        let op = match inst.op {
            Op::ControlBarrier => {
                let [execution, memory, semantics] = inst.words()?;
                let among = self.scope(execution);
                ensure!(
                    matches!(among, Scope::WorkGroup | Scope::SubGroup),
                    "its execution scope must be Workgroup or Subgroup"
                );
                ir::Op::Barrier {
                    among,
                    visible: self.scope(memory),
                    fenced: self.semantics(semantics).1,
                }
            }
            Op::MemoryBarrier => {
                let (scope, (ordering, fenced)) =
                    (self.scope(inst.word()?), self.semantics(inst.word()?));
                if ordering == Ordering::Relaxed {
                    return Ok(true);
                }
                ir::Op::Fence(ordering, scope, fenced)
            }
            op => {
                return ATOMICS
                    .ours(op)
                    .map_or(Ok(false), |op| self.atomic(op, inst).map(|()| true));
            }
        };
        self.b.inst(op, ir::Type::VOID, &[]);
        Ok(true)
    }

    fn scope(&self, id: Id) -> Scope {
        self.reader
            .integer(id)
            .ok()
            .and_then(|scope| SCOPES.ours(scope as u32))
            .unwrap_or(Scope::System)
    }

    fn semantics(&self, id: Id) -> (Ordering, Fenced) {
        let bits =
            MemorySemantics::from_bits_retain(self.reader.integer(id).unwrap_or(u64::MAX) as u32);
        let ordering = ORDERINGS
            .0
            .iter()
            .find(|pair| bits.contains(pair.1))
            .map_or(Ordering::Relaxed, |pair| pair.0);
        (
            ordering,
            FENCED.0.iter().filter(|pair| bits.contains(pair.1)).map(|pair| pair.0).collect(),
        )
    }

    fn atomic(&mut self, op: AtomicOp, inst: &mut Inst) -> Result {
        let result = (op != AtomicOp::Store).then(|| inst.words()).transpose()?;
        let ty = match result {
            Some(_) if inst.op == Op::AtomicFlagTestAndSet => ir::Type::I32,
            Some([ty, _]) => self.reader.value_type(ty)?,
            None => ir::Type::VOID,
        };
        let [pointer, scope, semantics] = inst.words()?;
        let mut args = vec![self.value(pointer)?];
        match inst.op {
            Op::AtomicLoad => {}
            Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicFlagTestAndSet => {
                args.push(self.b.int(ty, 1))
            }
            Op::AtomicFlagClear => args.push(self.b.zero(ir::Type::I32)),
            _ if op == AtomicOp::CompareExchange => {
                let [_unequal, desired, expected] = self.values(inst)?;
                args.extend([expected, desired].map(|value| self.float_bits(value)));
            }
            _ => args.push(self.value(inst.word()?)?),
        }
        let ordering = match (op, self.semantics(semantics).0) {
            (AtomicOp::Load, Ordering::Release | Ordering::AcqRel) => Ordering::Acquire,
            (AtomicOp::Store, Ordering::Acquire | Ordering::AcqRel) => Ordering::Release,
            (_, ordering) => ordering,
        };
        // Producers give the atomics of OpenCL C 1 the scope of a work-group, wherever they point.
        let is_local = self.b.ty(args[0]).space() == Some(AddressSpace::Local);
        let scope = self.scope(scope).max(if is_local { Scope::WorkItem } else { Scope::Device });
        let held = args.get(2).map_or(ty, |&desired| self.b.ty(desired));
        let old = self.b.inst(ir::Op::Atomic(op, ordering, scope), held, &args);
        let mut old = self.b.cast(Cast::Bitcast, old, ty);
        if inst.op == Op::AtomicFlagTestAndSet {
            old = self.b.compare_imm(Predicate::Ne, old, 0);
        }
        result.map_or(Ok(()), |[ty, id]| self.define(ty, id, old))
    }
}
