//! Initializers, flattened to the values of the parts that they give.

use smallvec::{SmallVec, smallvec};

use super::Parser;
use super::entries::{Entries, Parts};
use super::expression::Arguments;
use crate::arith::Arith;
use crate::ast::{ExprKind, ExprRef, Part};
use crate::limits;
use crate::session::Result;
use crate::source::Loc;
use crate::token::{Symbol, Tok};
use crate::types::{BitRange, Kind, Record, Type};
use crate::warning::Warning;

/// An object, or a member or element of one.
#[derive(Clone, Copy)]
struct Object<'a> {
    ty: Type<'a>,
    offset: u64,
    bits: Option<BitRange>,
}

/// An aggregate being filled, and the position of the member or element that comes next.
struct Level<'a> {
    object: Object<'a>,
    next: u64,
}

/// The aggregates that are open, outermost first.
type Levels<'a> = SmallVec<[Level<'a>; 4]>;

impl<'a> Level<'a> {
    fn new(object: Object<'a>) -> Self {
        Self { object, next: 0 }
    }

    fn current(&self) -> Option<Object<'a>> {
        let Object { ty, offset, .. } = self.object;
        match ty.kind {
            Kind::Array(array) if array.length.is_none_or(|length| self.next < length) => {
                let offset = offset + self.next * array.stride.size;
                Some(Object { ty: ty.element()?, offset, bits: None })
            }
            _ => {
                let field = ty.as_record()?.fields.get(usize::try_from(self.next).ok()?)?;
                let is_flexible =
                    matches!(field.ty.kind, Kind::Array(array) if array.length.is_none());
                (!is_flexible).then_some(Object {
                    ty: field.ty,
                    offset: offset + field.offset,
                    bits: field.bits,
                })
            }
        }
    }

    fn advance(&mut self) {
        let is_union = matches!(self.object.ty.kind, Kind::Record(record) if record.is_union);
        self.next = if is_union { u64::MAX } else { self.next + 1 };
    }
}

fn has_members(ty: Type) -> bool {
    matches!(ty.kind, Kind::Array(_) | Kind::Record(_))
}

fn is_text(ty: Type) -> bool {
    matches!(ty.element().and_then(Type::as_scalar), Some(Arith::Char | Arith::UChar))
}

fn is_string(value: ExprRef) -> bool {
    matches!(value.kind, ExprKind::Variable(variable) if variable.name == Symbol::EMPTY)
        && is_text(value.ty)
}

impl<'a> Parser<'_, 'a> {
    /// Returns the type too, since an initializer completes an array or a block.
    pub(super) fn initializer(&mut self, mut ty: Type<'a>) -> Result<(Type<'a>, Parts<'a>)> {
        let (mut entries, loc) = (Entries::default(), self.loc());
        if let Kind::Record(_) = ty.kind {
            self.check.extent(ty, loc)?;
        }
        let length = self.initialize(Object { ty, offset: 0, bits: None }, &mut entries)?;
        let parts = entries.finish();
        match (ty.kind, ty.element(), parts.first()) {
            (Kind::Array(array), Some(element), _) if array.length.is_none() => {
                ty.kind = self.check.array_of(element, Some(length), loc)?.kind;
            }
            (Kind::Block(_), _, Some(part)) => ty.kind = part.value.ty.kind,
            _ => {}
        }
        self.check.extent(ty, loc).map(|_| (ty, parts))
    }

    /// A list in braces, or an expression. Returns how many elements it gives, for an array.
    fn initialize(&mut self, object: Object<'a>, entries: &mut Entries<'a>) -> Result<u64> {
        if !self.eat(Tok::LBrace) {
            let value = self.assignment()?;
            return self.give(object, value, entries);
        }
        let is_braced_string = is_text(object.ty)
            && self.kind() == Tok::String
            && self.peek_ahead(1).kind != Tok::LBracket;
        let length = self.nested(|this| match object.ty.kind {
            _ if this.kind() == Tok::RBrace => Ok(0),
            Kind::Number(_, 2..) => this.vector_list(object, entries),
            _ if has_members(object.ty) && !is_braced_string => this.member_list(object, entries),
            _ => this.initialize(object, entries).and_then(|length| this.excess().map(|()| length)),
        })?;
        self.expect(Tok::RBrace).map(|()| length)
    }

    /// Whether another entry follows in a list.
    fn continues_list(&mut self) -> bool {
        self.eat(Tok::Comma) && self.kind() != Tok::RBrace
    }

    /// Passes over the entries that an object has no room for.
    fn excess(&mut self) -> Result<()> {
        while self.continues_list() {
            self.surplus_entry()?;
        }
        Ok(())
    }

    fn surplus_entry(&mut self) -> Result<()> {
        self.check.session.warning(
            Warning::ExcessInitializers,
            self.loc(),
            "the initializer has too many elements",
        );
        if !self.eat(Tok::LBrace) {
            return self.assignment().map(drop);
        }
        let mut depth = 1usize;
        while depth > 0 && !self.is_at_end() {
            let kind = self.take().kind;
            depth = depth + usize::from(kind == Tok::LBrace) - usize::from(kind == Tok::RBrace);
        }
        Ok(())
    }

    /// Gives the whole of `object` one value.
    fn give(
        &mut self,
        Object { ty, offset, bits }: Object<'a>,
        value: ExprRef<'a>,
        entries: &mut Entries<'a>,
    ) -> Result<u64> {
        let mut length = 0;
        let value = match (ty.kind, value.ty.kind) {
            (Kind::Array(array), Kind::Array(string)) if is_text(ty) && is_string(value) => {
                let whole = string.length.unwrap_or(0);
                length = array.length.unwrap_or(whole).min(whole);
                if length + 1 < whole {
                    self.check.session.warning(
                        Warning::ExcessInitializers,
                        value.loc,
                        "the string is too long for its array",
                    );
                }
                let element = value.ty.innermost();
                let cut = self.check.array_of(element, Some(length), value.loc)?;
                self.check.node(value.kind, cut, value.loc)
            }
            (Kind::Array(_), _) => {
                return Err(self.check.error(value.loc, "an array's initializer needs braces"));
            }
            (Kind::Atomic(arith), _) => {
                self.check.convert(value, Type::scalar(arith), "an initializer")?
            }
            (Kind::AtomicFlag, _) => self.check.convert(value, Type::INT, "an initializer")?,
            _ => self.check.convert(value, ty, "an initializer")?,
        };
        entries.push(Part { offset, bits, value });
        Ok(length)
    }

    fn vector_list(&mut self, object: Object<'a>, entries: &mut Entries<'a>) -> Result<u64> {
        let (mut lanes, loc) = (Arguments::new(), self.loc());
        while lanes.is_empty() || self.continues_list() {
            let is_braced = self.eat(Tok::LBrace);
            lanes.push(self.assignment()?);
            if is_braced {
                self.expect(Tok::RBrace)?;
            }
        }
        let vector = self.check.vector_literal(object.ty, &mut lanes, true, loc)?;
        self.give(object, vector, entries)
    }

    /// The entries for an array, struct or union, whose inner braces may be left out.
    fn member_list(&mut self, object: Object<'a>, entries: &mut Entries<'a>) -> Result<u64> {
        let (mut levels, mut length): (Levels, _) = (smallvec![Level::new(object)], 0);
        loop {
            let is_designated = matches!(self.kind(), Tok::Dot | Tok::LBracket);
            let repeats = if is_designated { self.designation(&mut levels)? } else { 0 };
            while levels.len() > 1 && levels[levels.len() - 1].current().is_none() {
                levels.pop();
                levels.last_mut().map(Level::advance);
            }
            if let Some(target) = levels[levels.len() - 1].current() {
                self.entry(&mut levels, target, repeats, entries)?;
                length = length.max(levels[0].next.saturating_add(1));
                levels.last_mut().map(Level::advance);
            } else {
                self.surplus_entry()?;
            }
            if !self.continues_list() {
                return Ok(length);
            }
        }
    }

    /// One entry of a list, for `target` or its first part, and for `repeats` more elements.
    fn entry(
        &mut self,
        levels: &mut Levels<'a>,
        mut target: Object<'a>,
        repeats: u64,
        entries: &mut Entries<'a>,
    ) -> Result<()> {
        let (depth, loc) = (levels.len(), self.loc());
        let stride = self.check.extent(target.ty, loc)?.size;
        let end = target.offset + (repeats + 1) * stride;
        self.check.require_size(end, loc)?;
        let value = (self.kind() != Tok::LBrace).then(|| self.assignment()).transpose()?;
        if let Some(value) = value {
            target = self.descend(levels, target, value)?;
        }
        for &Level { object: Object { ty, offset, .. }, next } in levels.iter() {
            if let Kind::Record(union @ Record { is_union: true, .. }) = ty.kind {
                entries.enter_union(union, offset..offset + self.check.extent(ty, loc)?.size, next);
            }
        }
        if has_members(target.ty) {
            let own_end = target.offset + self.check.extent(target.ty, loc)?.size;
            entries.restart(target.offset..if levels.len() == depth { end } else { own_end });
        }
        let first = entries.parts().len();
        match value {
            Some(value) => self.give(target, value, entries)?,
            None => self.initialize(target, entries)?,
        };
        if repeats > 0 {
            levels.truncate(depth);
            levels[depth - 1].next += repeats;
            self.repeat(first, repeats, stride, entries)?;
        }
        Ok(())
    }

    /// Gives the parts from `first` on to `count` more elements, as in `[0 ... 3] = 1`.
    fn repeat(
        &mut self,
        first: usize,
        count: u64,
        stride: u64,
        entries: &mut Entries<'a>,
    ) -> Result<()> {
        let (loc, own) = (self.loc(), entries.parts()[first..].to_vec());
        let is_constant = own.iter().all(|part| self.check.evaluator().is_constant(part.value));
        let message = "the value for a range of elements must be constant";
        self.check.require(is_constant, loc, message)?;
        self.check.count_initialized(count * size_of_val(&own[..]) as u64, loc)?;
        for part in own {
            for step in 1..=count {
                entries.push(Part { offset: part.offset + step * stride, ..part });
            }
        }
        Ok(())
    }

    /// Goes into `target` as far as its first part that `value` can initialize.
    fn descend(
        &mut self,
        levels: &mut Levels<'a>,
        mut target: Object<'a>,
        value: ExprRef<'a>,
    ) -> Result<Object<'a>> {
        let takes_whole = |ty: Type| match ty.kind {
            Kind::Array(_) => is_text(ty) && is_string(value),
            Kind::Record(_) => value.ty.matches(ty),
            _ => true,
        };
        while !takes_whole(target.ty) {
            levels.push(Level::new(target));
            target = self.current(levels, value.loc)?;
        }
        Ok(target)
    }

    fn current(&mut self, levels: &[Level<'a>], loc: Loc) -> Result<Object<'a>> {
        if levels.len() > limits::NESTING as usize {
            return Err(self.check.session.nested_too_deeply(loc));
        }
        let current = levels.last().and_then(Level::current);
        current.ok_or_else(|| self.check.error(loc, "the initializer is outside its object"))
    }

    fn index(&mut self) -> Result<u64> {
        let loc = self.loc();
        let index = u64::try_from(self.constant("a designator")?)
            .ok()
            .filter(|&index| index <= limits::OBJECT_BYTES);
        index.ok_or_else(|| self.check.error(loc, "the designator is outside its array"))
    }

    /// `(. name | [ constant ])* ([ constant ... constant ])? =`, and how many more elements the
    /// range covers than one.
    fn designation(&mut self, levels: &mut Levels<'a>) -> Result<u64> {
        let mut object = levels[0].object;
        levels.clear();
        while matches!(self.kind(), Tok::Dot | Tok::LBracket) {
            let token = self.take();
            if token.kind == Tok::LBracket {
                self.check.require(
                    object.ty.element().is_some(),
                    token.loc,
                    "only an array takes '[...] ='",
                )?;
                let first = self.index()?;
                let last = if self.eat(Tok::Ellipsis) { self.index()? } else { first };
                self.expect(Tok::RBracket)?;
                self.check.require(first <= last, token.loc, "the range is empty")?;
                self.current(&[Level { object, next: last }], token.loc)?;
                levels.push(Level { object, next: first });
                if first < last {
                    return self.expect(Tok::Eq).map(|()| last - first);
                }
                object = self.current(levels, token.loc)?;
                continue;
            }
            let name = self.identifier()?;
            loop {
                let field = self.check.field(object.ty, name.symbol, name.loc)?;
                let index = object.ty.as_record().and_then(|body| body.field_index(name.symbol));
                levels.push(Level { object, next: index.unwrap_or(0) as u64 });
                object = self.current(levels, token.loc)?;
                if field.name == name.symbol {
                    break;
                }
            }
        }
        self.expect(Tok::Eq).map(|()| 0)
    }
}
