//! Vectors, and arrays and structs as values. Each of the latter gets memory of its own, for later passes to split.

use oxcl_ir::{self as ir, Extent, Value};
use spirv::Op;

use super::Inst;
use super::body::Body;
use super::memory::Access;
use super::types::Type;
use crate::{Id, Result};

/// The index of a shuffled component whose value does not matter.
const ANY_COMPONENT: u32 = u32::MAX;

impl Body<'_, '_> {
    pub fn composite(&mut self, inst: &mut Inst) -> Result<bool> {
        let Ok([ty, id]) = inst.words() else { return Ok(false) };
        let value = match inst.op {
            Op::Undef if self.reader.is_aggregate(ty) => self.temporary(ty)?,
            Op::Undef => self.b.undef(self.reader.value_type(ty)?),
            Op::CompositeConstruct => self.construct(ty, inst.remaining())?,
            Op::CompositeExtract => self.extract(inst.word()?, inst.remaining())?,
            Op::CompositeInsert => self.insert(id, inst.words()?, inst.remaining())?,
            Op::CopyLogical => self.copy_logical(ty, inst.word()?)?,
            Op::VectorExtractDynamic => {
                let args: [_; 2] = self.values(inst)?;
                self.b.inst(ir::Op::Extract, self.reader.value_type(ty)?, &args)
            }
            Op::VectorInsertDynamic => {
                let args: [_; 3] = self.values(inst)?;
                self.b.inst(ir::Op::Insert, self.reader.value_type(ty)?, &args)
            }
            Op::VectorShuffle => {
                let vectors = self.values(inst)?;
                self.shuffle(vectors, inst.remaining())?
            }
            Op::Select => {
                let [condition, if_true, if_false] = inst.words()?;
                let condition = self.value(condition)?;
                if self.reader.is_aggregate(ty) {
                    self.select_aggregate(ty, condition, [if_true, if_false])?
                } else {
                    let (if_true, if_false) = (self.value(if_true)?, self.value(if_false)?);
                    self.b.select(condition, if_true, if_false)
                }
            }
            _ => return Ok(false),
        };
        self.define(ty, id, value).map(|()| true)
    }

    pub fn temporary(&mut self, ty: Id) -> Result<Value> {
        Ok(self.b.function.add_slot("", self.reader.extent(ty)?))
    }

    pub fn copy_of(&mut self, ty: Id, source: Value) -> Result<Value> {
        self.load(ty, source, Access::aligned(self.reader.extent(ty)?.align))
    }

    /// A copy of memory whose alignment is not known.
    pub fn copy_bytes(&mut self, source: Value, extent: Extent) -> Value {
        let slot = self.b.function.add_slot("", extent);
        self.copy(slot, source, extent.size, Access::aligned(1));
        slot
    }

    /// Stores `object` in memory that was laid out for the type `ty`.
    pub fn store_part(&mut self, pointer: Value, ty: Id, object: Id) -> Result {
        self.store_at(
            pointer,
            Place { ty, offset: 0, align: self.reader.extent(ty)?.align },
            object,
        )
    }

    fn store_at(&mut self, base: Value, place: Place, object: Id) -> Result {
        let fits = self.reader.extent(self.type_of(object)?)? == self.reader.extent(place.ty)?;
        ensure!(fits, "%{object} does not have the type %{}", place.ty);
        let pointer = self.address(base, place);
        self.store(pointer, object, Access::aligned(place.align))
    }

    fn address(&mut self, base: Value, place: Place) -> Value {
        self.b.offset(self.reader.module.layout, base, place.offset as i64)
    }

    /// Where the part that `indices` lead to lies in an object of type `ty`.
    fn place(&self, ty: Id, indices: &[u32]) -> Result<Place> {
        let whole = Place { ty, offset: 0, align: self.reader.extent(ty)?.align };
        indices.iter().try_fold(whole, |place, &index| self.step_into(place, index.into()))
    }

    fn step_into(&self, place: Place, index: u64) -> Result<Place> {
        let (ty, within) = self.reader.part(place.ty, index)?;
        let align = 1 << (u64::from(place.align) | within).trailing_zeros();
        Ok(Place { ty, offset: place.offset + within, align })
    }

    fn construct(&mut self, ty: Id, parts: &[Id]) -> Result<Value> {
        let count = self.reader.part_count(ty)?;
        if self.reader.is_aggregate(ty) {
            ensure!(parts.len() as u64 == count, "its type has {count} parts");
            let slot = self.temporary(ty)?;
            for (&part, index) in parts.iter().zip(0..) {
                self.store_at(slot, self.place(ty, &[index])?, part)?;
            }
            return Ok(slot);
        }
        let mut lanes = Vec::new();
        for &part in parts {
            let part = self.value(part)?;
            lanes.extend((0..self.b.ty(part).lanes).map(|lane| self.b.extract(part, lane)));
        }
        ensure!(lanes.len() as u64 == count, "its type has {count} components");
        Ok(self.b.build(&lanes))
    }

    /// The lane that `indices` name, if `ty` is a vector.
    fn lane(&self, ty: Id, indices: &[u32]) -> Result<Option<u16>> {
        self.place(ty, indices)?;
        ensure!(!indices.is_empty(), "an index is missing");
        Ok(matches!(self.reader.ty(ty)?, Type::Vector { .. }).then_some(indices[0] as u16))
    }

    fn extract(&mut self, whole: Id, indices: &[u32]) -> Result<Value> {
        let (ty, whole) = (self.type_of(whole)?, self.value(whole)?);
        if let Some(lane) = self.lane(ty, indices)? {
            return Ok(self.b.extract(whole, lane));
        }
        let place = self.place(ty, indices)?;
        let pointer = self.address(whole, place);
        if self.reader.is_aggregate(place.ty) && place.align >= self.reader.extent(place.ty)?.align
        {
            return Ok(pointer);
        }
        self.load(place.ty, pointer, Access::aligned(place.align))
    }

    fn insert(&mut self, id: Id, [object, whole]: [Id; 2], indices: &[u32]) -> Result<Value> {
        let ty = self.type_of(whole)?;
        if let Some(lane) = self.lane(ty, indices)? {
            let (vector, scalar) = (self.value(whole)?, self.value(object)?);
            return Ok(self.b.insert(vector, scalar, lane));
        }
        // A chain of insertions shares one slot, or filling an array would cost the square of its size.
        let slot = if self.inserted.remove(&whole) && self.is_used_once(whole) {
            self.value(whole)?
        } else {
            let slot = self.temporary(ty)?;
            self.store_part(slot, ty, whole).map(|()| slot)?
        };
        self.inserted.insert(id);
        self.store_at(slot, self.place(ty, indices)?, object).map(|()| slot)
    }

    /// The two types have the same parts, but one may be packed where the other is not.
    fn copy_logical(&mut self, ty: Id, source: Id) -> Result<Value> {
        let mut pending = vec![(self.place(ty, &[])?, self.place(self.type_of(source)?, &[])?)];
        let (slot, source) = (self.temporary(ty)?, self.value(source)?);
        while let Some((to, from)) = pending.pop() {
            if to.ty != from.ty && self.reader.is_aggregate(to.ty) {
                let count = self.reader.part_count(to.ty)?;
                self.reader.spend(count.saturating_mul(4 * size_of::<ir::Node>() as u64))?;
                for index in 0..count {
                    pending.push((self.step_into(to, index)?, self.step_into(from, index)?));
                }
                continue;
            }
            let size = self.reader.extent(to.ty)?.size;
            ensure!(size == self.reader.extent(from.ty)?.size, "the types do not match logically");
            let (target, source) = (self.address(slot, to), self.address(source, from));
            self.copy(target, source, size, Access::aligned(to.align.min(from.align)));
        }
        Ok(slot)
    }

    /// Copies on a branch, which keeps the slots' addresses out of values.
    fn select_aggregate(&mut self, ty: Id, condition: Value, objects: [Id; 2]) -> Result<Value> {
        let slot = self.temporary(ty)?;
        let [then, otherwise, join] = [(); 3].map(|()| self.b.function.add_block());
        self.b.branch(condition, then, otherwise);
        for (block, object) in [then, otherwise].into_iter().zip(objects) {
            self.b.block = block;
            self.store_part(slot, ty, object)?;
            self.b.jump(join, &[]);
        }
        self.b.block = join;
        Ok(slot)
    }

    fn shuffle(&mut self, [a, b]: [Value; 2], components: &[u32]) -> Result<Value> {
        let (first, second) = (self.b.ty(a).lanes, self.b.ty(b).lanes);
        ensure!(
            (2..=16).contains(&components.len()),
            "a vector cannot have {} components",
            components.len()
        );
        let lane = |&component: &u32| match component {
            ANY_COMPONENT => Ok(0),
            _ if component < (first + second).into() => Ok(component as u16),
            _ => bail!("there is no component {component}"),
        };
        let lanes = components.iter().map(lane).collect::<Result<Vec<u16>>>()?;
        if first == second {
            return Ok(self.b.shuffle(a, b, &lanes));
        }
        let pick = |&lane: &u16| {
            if lane < first { self.b.extract(a, lane) } else { self.b.extract(b, lane - first) }
        };
        let picked: Vec<Value> = lanes.iter().map(pick).collect();
        Ok(self.b.build(&picked))
    }

    /// A struct of two members of one type.
    pub fn pair(&mut self, ty: Id, members: [Value; 2]) -> Result<Value> {
        let slot = self.temporary(ty)?;
        for (member, index) in members.into_iter().zip(0..) {
            let place = self.place(ty, &[index])?;
            ensure!(
                self.reader.value_type(place.ty)? == self.b.ty(member),
                "its result is not a pair of its operands' type"
            );
            let pointer = self.address(slot, place);
            self.b.store(pointer, member, place.align);
        }
        Ok(slot)
    }
}

/// A part of an object in memory.
#[derive(Clone, Copy)]
struct Place {
    ty: Id,
    offset: u64,
    align: u32,
}
