//! Works out `OpSpecConstantOp`, whose results may be array lengths and initializers.

use oxcl_ir::{self as ir, BinaryOp};
use spirv::Op;

use super::arithmetic::plain_cast;
use super::constants::Constant;
use super::{Inst, Reader};
use crate::mapping::{BINARY, COMPARISONS, LOGICAL};
use crate::{Id, Result, little_endian};

impl Reader<'_> {
    pub(super) fn fold(&self, ty: Id, inst: &mut Inst) -> Result<Constant> {
        let op = inst.named(Op::from_u32)?;
        match op {
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => {
                let (base_type, base) = self.constant(inst.word()?)?;
                let mut offset = 0i64;
                for (index, bytes) in self.chain(op, base_type, inst.remaining())? {
                    let count = index.map_or(Ok(1), |index| self.signed(index))?;
                    offset = offset.wrapping_add(count.wrapping_mul(bytes as i64));
                }
                self.pointee(ty)?;
                Ok(moved(base, offset))
            }
            Op::CompositeExtract => {
                let (mut own, mut constant) =
                    self.constant(inst.word()?).map(|(ty, constant)| (ty, constant.clone()))?;
                for &index in inst.remaining() {
                    (own, constant) =
                        (self.part(own, index.into())?.0, constant.part(index as usize));
                }
                ensure!(self.is_alike(own, ty), "the part does not have the type %{ty}");
                Ok(constant)
            }
            Op::CompositeInsert => self.fold_insert(ty, inst.words()?, inst.remaining()),
            Op::VectorShuffle => {
                let lanes = [self.lanes(inst.word()?)?.1, self.lanes(inst.word()?)?.1].concat();
                let picked = inst
                    .remaining()
                    .iter()
                    .map(|&lane| lanes.get(lane as usize).copied().unwrap_or(0));
                from_lanes(self.value_type(ty)?, picked.collect())
            }
            Op::Select => {
                let [condition, if_true, if_false] = inst.words()?;
                let choices = [self.constant_of(if_false, ty)?, self.constant_of(if_true, ty)?];
                match &self.lanes(condition)?.1[..] {
                    &[condition] => Ok(choices[usize::from(condition != 0)].clone()),
                    conditions => {
                        ensure!(
                            conditions.len() as u64 == self.part_count(ty)?,
                            "the condition has another length"
                        );
                        let chosen = conditions
                            .iter()
                            .enumerate()
                            .map(|(lane, &on)| choices[usize::from(on != 0)].part(lane));
                        Ok(Constant::Composite(chosen.collect()))
                    }
                }
            }
            _ => self.fold_lanes(op, self.value_type(ty)?, inst),
        }
    }

    fn signed(&self, id: Id) -> Result<i64> {
        Ok(self.value_type(self.constant(id)?.0)?.sign_extend(self.integer(id)?))
    }

    fn lanes(&self, id: Id) -> Result<(ir::Type, Vec<u64>)> {
        let (ty, constant) = self.constant(id)?;
        let ty = self.value_type(ty)?;
        let Some(lanes) = (0..ty.lanes.into()).map(|lane| constant.part(lane).bits()).collect()
        else {
            bail!("%{id} is an address, which is not known until the program runs")
        };
        Ok((ty, lanes))
    }

    fn fold_insert(
        &self,
        mut ty: Id,
        [object, whole]: [Id; 2],
        indices: &[u32],
    ) -> Result<Constant> {
        let mut constant = self.constant_of(whole, ty)?;
        let mut levels = Vec::new();
        for &index in indices {
            let count = self.part_count(ty)?;
            self.spend(count.saturating_mul(size_of::<Constant>() as u64))?;
            levels.push((
                (0..count as usize).map(|index| constant.part(index)).collect::<Vec<_>>(),
                index as usize,
            ));
            (ty, constant) = (self.part(ty, index.into())?.0, constant.part(index as usize));
        }
        Ok(levels.into_iter().rfold(self.constant_of(object, ty)?, |part, (mut parts, index)| {
            parts[index] = part;
            Constant::Composite(parts.into())
        }))
    }

    fn fold_lanes(&self, op: Op, to: ir::Type, inst: &mut Inst) -> Result<Constant> {
        let (first, second) = (inst.word()?, inst.optional());
        let operand = self.constant(first)?.1;
        let keeps_address = matches!(
            op,
            Op::Bitcast
                | Op::PtrCastToGeneric
                | Op::GenericCastToPtr
                | Op::ConvertPtrToU
                | Op::ConvertUToPtr
        );
        match (operand, second) {
            (Constant::Address(..) | Constant::Null, _) if keeps_address && !to.is_vector() => {
                return Ok(operand.clone());
            }
            (Constant::Address(..), Some(amount))
                if matches!(op, Op::IAdd | Op::ISub) && !to.is_vector() =>
            {
                return Ok(moved(
                    operand,
                    self.signed(amount)?.wrapping_mul(if op == Op::IAdd { 1 } else { -1 }),
                ));
            }
            _ => {}
        }
        let (from, a) = self.lanes(first)?;
        if keeps_address {
            let width =
                |ty: ir::Type| self.module.layout.size_of(ty.element()).clamp(1, 8) as usize;
            let mut bytes: Vec<u8> = a
                .iter()
                .flat_map(|lane| lane.to_le_bytes().into_iter().take(width(from)))
                .collect();
            bytes.resize(width(to) * usize::from(to.lanes), 0);
            let lanes = bytes.chunks(width(to)).map(little_endian);
            return from_lanes(to, lanes.collect());
        }
        let b = second.map_or_else(
            || Ok(vec![0; a.len()]),
            |second| self.lanes(second).map(|(_, lanes)| lanes),
        )?;
        let Some(lanes) = a.into_iter().zip(b).map(|(a, b)| lane(op, from, to, a, b)).collect()
        else {
            bail!("Op{op:?} is not an operation on constants")
        };
        from_lanes(to, lanes)
    }
}

fn moved(base: &Constant, by: i64) -> Constant {
    match *base {
        Constant::Address(global, offset) => Constant::Address(global, offset.wrapping_add(by)),
        _ => Constant::Bits(base.bits().unwrap_or(0).wrapping_add_signed(by)),
    }
}

fn from_lanes(ty: ir::Type, lanes: Vec<u64>) -> Result<Constant> {
    ensure!(
        lanes.len() == ty.lanes.into() && !ty.is_void(),
        "the result does not have the type {ty}"
    );
    let constant = |&bits: &u64| Constant::Bits(ty.truncate(bits));
    Ok(if ty.is_vector() {
        Constant::Composite(lanes.iter().map(constant).collect())
    } else {
        constant(&lanes[0])
    })
}

/// One lane of an operation on `from`. What SPIR-V leaves undefined is 0.
fn lane(op: Op, from: ir::Type, to: ir::Type, a: u64, b: u64) -> Option<u64> {
    let [x, y] = [a, b].map(|bits| from.float_from_bits(bits));
    let integer = |op| ir::fold::binary(op, from, a, b).unwrap_or(0);
    // The IR does not fold what gives a NaN or an inexact half, and here there is no later chance.
    let float = match op {
        Op::FAdd => x + y,
        Op::FSub => x - y,
        Op::FMul => x * y,
        Op::FDiv => x / y,
        Op::FMod if x % y != 0.0 && (x < 0.0) != (y < 0.0) => x % y + y,
        Op::FMod => (x % y).copysign(y),
        Op::FRem => x % y,
        Op::FNegate => -x,
        Op::FConvert => x,
        Op::ConvertSToF if to.bits() == 16 => from.sign_extend(a) as f64,
        Op::ConvertUToF if to.bits() == 16 => a as f64,
        Op::SNegate => return Some(a.wrapping_neg()),
        Op::Not | Op::LogicalNot => return Some(!a),
        Op::SMod => {
            let [remainder, divisor] =
                [integer(BinaryOp::SRem), b].map(|bits| from.sign_extend(bits));
            let wraps = remainder != 0 && (remainder < 0) != (divisor < 0);
            return Some((remainder + if wraps { divisor } else { 0 }) as u64);
        }
        _ if let Some(op) = BINARY.ours(op).or(LOGICAL.ours(op)) => return Some(integer(op)),
        _ if let Some(predicate) = COMPARISONS.ours(op) => {
            return Some(ir::fold::compare(predicate, from, a, b).into());
        }
        _ => {
            let cast = ir::Node::new(ir::Op::Cast(plain_cast(op, from, to)?), to, &[]);
            return Some(ir::fold::evaluate(&cast, from, &[a]).unwrap_or(0));
        }
    };
    Some(to.float_to_bits(float))
}
