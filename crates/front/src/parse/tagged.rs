//! Struct, union and enum specifiers.

use super::Parser;
use super::attribute::Attributes;
use crate::arith::Arith;
use crate::check::{Binding, Member, Tag};
use crate::session::{Reported, Result};
use crate::source::Loc;
use crate::token::{Keyword, Symbol, Tok};
use crate::types::{Kind, Record, Type};

impl<'a> Parser<'_, 'a> {
    /// What follows the keyword: attributes, the tag if there is one, and what the tag means so far.
    fn tag(&mut self, attributes: &mut Attributes<'a>) -> Result<(Symbol, Loc, Option<Tag<'a>>)> {
        self.attributes(attributes)?;
        if self.kind() == Tok::LBrace || self.starts_underlying_type() {
            return Ok((Symbol::EMPTY, self.loc(), None));
        }
        let tag = self.identifier()?;
        let declares =
            matches!(self.kind(), Tok::LBrace | Tok::Semi) || self.starts_underlying_type();
        Ok((tag.symbol, tag.loc, self.check.lookup_tag(tag.symbol, declares)))
    }

    /// A colon before anything but a type belongs to a bit-field.
    fn starts_underlying_type(&mut self) -> bool {
        self.kind() == Tok::Colon && self.starts_type(1)
    }

    fn tag_conflict(&mut self, tag: Symbol, loc: Loc) -> Reported {
        self.check
            .error(loc, format!("'{}' is already the tag of another type", self.check.name(tag)))
    }

    /// `attributes tag? ({ member-declaration* } attributes)?`
    pub(super) fn record_specifier(&mut self, is_union: bool) -> Result<Type<'a>> {
        let mut attributes = Attributes::default();
        let (tag, loc, known) = self.tag(&mut attributes)?;
        let defines = self.kind() == Tok::LBrace;
        if tag == Symbol::EMPTY && !defines {
            return Err(self.expected("'{'"));
        }
        let record = match known {
            Some(Tag::Record(old))
                if old.is_union == is_union && !(defines && old.is_defined.get()) =>
            {
                old
            }
            Some(_) => return Err(self.tag_conflict(tag, loc)),
            None => {
                let record = self.check.new_record(tag, is_union);
                self.check.bind_tag(tag, loc, Tag::Record(record));
                record
            }
        };
        if defines {
            self.record_body(record, attributes)?;
        }
        Ok(Type::of(Kind::Record(record)))
    }

    fn record_body(
        &mut self,
        record: &'a Record<'a>,
        mut attributes: Attributes<'a>,
    ) -> Result<()> {
        record.is_defined.set(true);
        let open = self.at;
        self.take();
        self.carry_out_pragmas();
        let (mut members, most_align) = (Vec::new(), self.pack);
        while self.kind() != Tok::RBrace && !self.is_at_end() {
            let start = self.at;
            if self.member_declaration(&mut members).is_err() {
                self.skip_statement(start);
            }
        }
        self.closing_brace(open)?;
        self.attributes(&mut attributes)?;
        self.check.define_record(record, &members, attributes.packing, most_align)
    }

    /// `specifiers (declarator (: constant)?),* ;`
    fn member_declaration(&mut self, members: &mut Vec<Member<'a>>) -> Result<()> {
        if self.eat(Tok::Semi) {
            return Ok(());
        }
        if self.eat_keyword(Keyword::StaticAssert) {
            return self.static_assertion();
        }
        let loc = self.loc();
        let specifiers = self.specifiers()?;
        let ty = specifiers.ty;
        self.check.require(
            specifiers.storage.is_none(),
            loc,
            "a member cannot have a storage class",
        )?;
        if self.eat(Tok::Semi) {
            if matches!(ty.kind, Kind::Record(record) if (record.tag, ty.alias) == (Symbol::EMPTY, Symbol::EMPTY))
            {
                let packing = specifiers.attributes.packing;
                members.push(Member { name: Symbol::EMPTY, loc, ty, width: None, packing });
            }
            return Ok(());
        }
        loop {
            let mut attributes = specifiers.attributes;
            let declarator = self.attributed_declarator(ty, &mut attributes)?;
            let width =
                self.eat(Tok::Colon).then(|| self.constant("a bit-field's width")).transpose()?;
            if declarator.is_abstract() && width.is_none() {
                return Err(self.expected("a member's name"));
            }
            self.attributes(&mut attributes)?;
            let (name, loc, packing) = (declarator.name, declarator.loc, attributes.packing);
            let member = Member { name, loc, ty: declarator.ty, width, packing };
            self.check.check_member(&member)?;
            members.push(member);
            if !self.eat(Tok::Comma) {
                // Like clang, take the last member's semicolon as read.
                return if self.kind() == Tok::RBrace { Ok(()) } else { self.semicolon() };
            }
        }
    }

    /// `attributes tag? ((: type)? { enumerator,+ } attributes)?`
    pub(super) fn enum_specifier(&mut self) -> Result<Type<'a>> {
        let mut attributes = Attributes::default();
        let (tag, loc, known) = self.tag(&mut attributes)?;
        let underlying = self.underlying_type()?;
        match (known, self.kind() == Tok::LBrace) {
            (Some(Tag::Enum(Some(&ty))), false) => return Ok(ty),
            (None | Some(Tag::Enum(None)), true) => self.take(),
            (None | Some(Tag::Enum(None)), false) => {
                self.check.bind_tag(tag, loc, Tag::Enum(None));
                return Ok(Type::UINT);
            }
            _ => return Err(self.tag_conflict(tag, loc)),
        };
        let enumerators = self.enumerators(underlying)?;
        self.expect(Tok::RBrace)?;
        self.attributes(&mut attributes)?;
        let values = || enumerators.iter().map(|enumerator| enumerator.2);
        let (least, most) = (values().min().unwrap_or(0), values().max().unwrap_or(0));
        let least_bytes = if attributes.packing.is_packed { 1 } else { 4 };
        let arith = match underlying {
            Some(arith) => arith,
            None => self.check.enum_type(least, most, least_bytes, loc)?,
        };
        // As in C23, one enumerator beyond `int` gives them all the enumeration's type.
        if values().any(|value| i32::try_from(value).is_err()) {
            for &(name, loc, value) in &enumerators {
                let constant = self.check.integer(value, arith, loc);
                self.check.rebind(name, loc, Binding::Enumerator(constant));
            }
        }
        let mut ty = Type::scalar(arith);
        if tag != Symbol::EMPTY {
            let alias = self.check.alloc_slice(format!("enum {}", self.check.name(tag)).as_bytes());
            ty.alias = self.check.session.symbols.intern(alias);
        }
        self.check.bind_tag(tag, loc, Tag::Enum(Some(self.check.alloc(ty))));
        Ok(ty)
    }

    /// `(: type)?`, which only a definition may have.
    fn underlying_type(&mut self) -> Result<Option<Arith>> {
        if !self.starts_underlying_type() {
            return Ok(None);
        }
        let loc = self.take().loc;
        let ty = self.specifiers()?.ty;
        self.check.require(ty.as_integer().is_some(), loc, "expected an integer type after ':'")?;
        if self.kind() != Tok::LBrace {
            return Err(self.expected("'{'"));
        }
        Ok(ty.as_integer())
    }

    /// `name (= constant)?`, separated by commas. Those beyond `int` keep their values.
    fn enumerators(&mut self, underlying: Option<Arith>) -> Result<Vec<(Symbol, Loc, i128)>> {
        let (mut all, mut value, mut wide) = (Vec::new(), 0, Arith::Long);
        loop {
            let name = self.identifier()?;
            self.attributes(&mut Attributes::default())?;
            if self.eat(Tok::Eq) {
                (value, wide) = self.typed_constant("an enumerator's value")?;
            }
            let holds = |arith: &Arith| arith.wrap(value).get() == value;
            let fitting = [Arith::Int, wide, Arith::Long].into_iter().find(holds);
            let arith = underlying.or(fitting).unwrap_or(Arith::ULong);
            let fits = underlying.is_none_or(|arith| holds(&arith));
            self.check.require(fits, name.loc, "the value does not fit the enumeration's type")?;
            let constant = self.check.integer(value, arith, name.loc);
            self.check.bind(name.symbol, name.loc, Binding::Enumerator(constant))?;
            all.push((name.symbol, name.loc, value));
            value = value.wrapping_add(1);
            if !self.eat(Tok::Comma) || self.kind() == Tok::RBrace {
                return Ok(all);
            }
        }
    }
}
