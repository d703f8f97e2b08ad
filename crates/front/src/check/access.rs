//! Reaching objects and their parts: `*`, `&`, `[]`, members and vector components.

use super::Checker;
use crate::arith::Arith;
use crate::ast::{ExprKind, ExprRef};
use crate::session::Result;
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{Field, Kind, Type};

impl<'a> Checker<'_, 'a> {
    pub fn deref(&mut self, pointer: ExprRef<'a>, loc: Loc) -> Result<ExprRef<'a>> {
        let pointer = self.rvalue(pointer)?;
        match pointer.ty.pointee() {
            Some(pointee) => Ok(self.node(ExprKind::Deref(pointer), pointee, loc)),
            None => {
                Err(self.type_error(loc, "expected a pointer, not {}", pointer.ty.unqualified()))
            }
        }
    }

    pub fn address_of(&mut self, object: ExprRef<'a>, loc: Loc) -> Result<ExprRef<'a>> {
        if let Kind::Function(_) = object.ty.kind {
            return self.rvalue(object);
        }
        let is_lane = matches!(object.kind, ExprKind::Swizzle(..) | ExprKind::Lane(..));
        self.require(!is_lane, loc, "a vector's component has no address")?;
        self.require(object.bit_range().is_none(), loc, "a bit-field has no address")?;
        self.require(object.is_lvalue(), loc, "cannot take the address of a temporary value")?;
        self.require_storable(object.ty, loc, "cannot take the address of {}")?;
        Ok(self.node(ExprKind::AddressOf(object), self.pointer_to_object(object.ty), loc))
    }

    pub fn subscript(
        &mut self,
        base: ExprRef<'a>,
        index: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let (mut base, mut index) = (self.rvalue(base)?, self.rvalue(index)?);
        if index.ty.pointee().is_some() {
            (base, index) = (index, base);
        }
        self.require(index.ty.as_integer().is_some(), index.loc, "a subscript must be an integer")?;
        if base.ty.pointee().is_some() {
            let element = self.offset(base, index, false, loc)?;
            return self.deref(element, loc);
        }
        let Some((arith, lanes)) = base.ty.as_vector() else {
            return Err(self.type_error(loc, "{} cannot be subscripted", base.ty.unqualified()));
        };
        Ok(match index.as_scalar().and_then(|lane| u8::try_from(lane.get()).ok()) {
            Some(lane) if lane < lanes => self.swizzle(base, arith, &[lane], loc),
            _ => {
                let kind = ExprKind::Lane(base, self.cast(index, Type::INT));
                self.node(kind, Type::scalar(arith).within(base.ty), loc)
            }
        })
    }

    /// `base.name`
    pub fn member(&mut self, mut base: ExprRef<'a>, name: Symbol, loc: Loc) -> Result<ExprRef<'a>> {
        if let Some((arith, lanes)) = base.ty.as_vector() {
            let (mut picked, text) = ([0; 16], self.name(name));
            let Some(count) = components(text, lanes, &mut picked) else {
                let message = format!("{{}} has no component '{text}'");
                return Err(self.type_error(loc, &message, base.ty.unqualified()));
            };
            return Ok(self.swizzle(base, arith, &picked[..count], loc));
        }
        loop {
            let field = self.field(base.ty, name, loc)?;
            base = self.field_of(base, field, loc);
            if field.name == name {
                return Ok(base);
            }
        }
    }

    /// The field that is called `name`, or the anonymous one that holds it.
    pub fn field(&mut self, ty: Type<'a>, name: Symbol, loc: Loc) -> Result<&'a Field<'a>> {
        let found = ty.as_record().and_then(|body| Some(&body.fields[body.field_index(name)?]));
        found.ok_or_else(|| {
            let message = match ty.kind {
                Kind::Record(_) if ty.as_record().is_none() => "the type {} is incomplete".into(),
                Kind::Pointer(_) => "{} is a pointer; did you mean '->'?".into(),
                _ => format!("{{}} has no member '{}'", self.name(name)),
            };
            self.type_error(loc, &message, ty.unqualified())
        })
    }

    pub(super) fn field_of(
        &self,
        base: ExprRef<'a>,
        field: &'a Field<'a>,
        loc: Loc,
    ) -> ExprRef<'a> {
        self.node(ExprKind::Member(base, field), field.ty.within(base.ty), loc)
    }

    fn swizzle(&self, base: ExprRef<'a>, arith: Arith, picked: &[u8], loc: Loc) -> ExprRef<'a> {
        let ty = Type::number(arith, picked.len() as u8).within(base.ty);
        let count = base.ty.as_number().map_or(0, |(_, lanes)| lanes);
        let kind = match base.kind {
            ExprKind::Swizzle(vector, first) if picked.iter().all(|&lane| lane < count) => {
                ExprKind::Swizzle(vector, picked.iter().map(|&lane| first.get(lane)).collect())
            }
            _ => ExprKind::Swizzle(base, picked.iter().copied().collect()),
        };
        self.node(kind, ty, loc)
    }

    /// `__builtin_shufflevector`. A lane of -1 may be anything.
    pub fn shuffle(
        &mut self,
        [a, b]: [ExprRef<'a>; 2],
        lanes: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let shape = a.ty.as_vector().filter(|_| a.ty.matches(b.ty));
        let (arith, count) =
            shape.ok_or_else(|| self.error(loc, "expected two vectors of one type"))?;
        let ty = self.vector_of(Type::scalar(arith), lanes.len() as i128, loc)?;
        let mut picked = Vec::new();
        for lane in lanes {
            let index = self.constant(lane, "a lane")?;
            self.require(
                (-1..2 * i128::from(count)).contains(&index),
                lane.loc,
                "there is no such lane",
            )?;
            picked.push(index.max(0) as u16);
        }
        Ok(self.node(ExprKind::Shuffle(self.alloc(([a, b], self.alloc_slice(&picked)))), ty, loc))
    }

    /// `(type)(parts)`, or with `is_braced`, `{ parts }`.
    pub fn vector_literal(
        &mut self,
        ty: Type<'a>,
        parts: &mut [ExprRef<'a>],
        is_braced: bool,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let (ty, (arith, lanes)) = (ty.unqualified(), ty.as_number().unwrap_or((Arith::Int, 1)));
        if let ([only], false) = (&*parts, is_braced) {
            // Unlike a cast of `true`, which sets every bit, a literal converts its one scalar.
            let only = self.rvalue(only)?;
            return self.explicit_cast(self.promote(only), ty, loc);
        }
        let mut given = 0usize;
        for part in parts.iter_mut() {
            let count = part.ty.as_number().map_or(1, |(_, lanes)| lanes);
            *part = self.convert(part, Type::number(arith, count), "a vector literal")?;
            given += usize::from(count);
        }
        if given != lanes.into() {
            let message = format!("{{}} has {lanes} components, but {given} are given");
            return Err(self.type_error(loc, &message, ty));
        }
        Ok(self.node(ExprKind::Vector(self.alloc_slice(parts)), ty, loc))
    }
}

/// Fills in the lanes that `name` picks from a vector, and says how many they are.
fn components(name: &str, lanes: u8, picked: &mut [u8; 16]) -> Option<usize> {
    let half = lanes.div_ceil(2);
    let (first, step) = match name {
        "lo" => (0, 1),
        "hi" => (half, 1),
        "even" => (0, 2),
        "odd" => (1, 2),
        _ => {
            let (digits, alphabet) = match name.strip_prefix(['s', 'S']) {
                Some(digits) => (digits, None),
                None => (
                    name,
                    Some(if name.starts_with(['x', 'y', 'z', 'w']) { "xyzw" } else { "rgba" }),
                ),
            };
            for (slot, letter) in picked.iter_mut().zip(digits.chars()) {
                let lane = match alphabet {
                    Some(alphabet) => alphabet.find(letter)? as u8,
                    None => letter.to_digit(16)? as u8,
                };
                *slot = Some(lane).filter(|&lane| lane < lanes)?;
            }
            return Some(digits.len()).filter(|count| matches!(count, 1..=4 | 8 | 16));
        }
    };
    *picked = std::array::from_fn(|index| first + step * index as u8);
    Some(half.into())
}
