//! Declarators: the name, and the pointers, arrays and parameter lists around it.

use smallvec::SmallVec;

use super::Parser;
use super::attribute::Attributes;
use super::specifier::TypeQualifiers;
use crate::check::Binding;
use crate::session::Result;
use crate::source::Loc;
use crate::token::{Keyword, Symbol, Tok};
use crate::types::{Kind, Type};

pub(super) type Params<'a> = Vec<(Symbol, Loc, Type<'a>)>;

pub(super) struct Declarator<'a> {
    pub name: Symbol,
    pub loc: Loc,
    pub ty: Type<'a>,
    /// Present if a parameter list directly follows the name.
    pub params: Option<Params<'a>>,
}

impl Declarator<'_> {
    pub fn is_abstract(&self) -> bool {
        self.name == Symbol::EMPTY
    }
}

enum Derivation<'a> {
    Pointer(TypeQualifiers),
    Block(TypeQualifiers),
    Array(Option<u64>),
    Function(Params<'a>, bool),
}

/// From the name outwards, which is the reverse of the order in which they apply.
type Derivations<'a> = SmallVec<[(Derivation<'a>, Loc); 4]>;

impl<'a> Parser<'_, 'a> {
    pub(super) fn declarator(&mut self, base: Type<'a>) -> Result<Declarator<'a>> {
        self.attributed_declarator(base, &mut Attributes::default())
    }

    /// A declarator, named or not. Attributes in and after it are added to `attributes`.
    pub(super) fn attributed_declarator(
        &mut self,
        base: Type<'a>,
        attributes: &mut Attributes<'a>,
    ) -> Result<Declarator<'a>> {
        let mut derivations = Derivations::new();
        let (name, loc) = self.derivations(&mut derivations, attributes)?;
        self.attributes(attributes)?;
        let mut declarator = Declarator { name, loc, ty: base, params: None };
        if let Some(size) = attributes.vector.take() {
            declarator.ty = self.sized_vector(base, size, loc)?;
        }
        for (derivation, loc) in derivations.into_iter().rev() {
            self.derive(&mut declarator, derivation, loc)
                .inspect_err(|_| self.check.invalidate(name))?;
        }
        Ok(declarator)
    }

    fn derive(
        &mut self,
        declarator: &mut Declarator<'a>,
        derivation: Derivation<'a>,
        loc: Loc,
    ) -> Result<()> {
        let (check, inner) = (&mut self.check, declarator.ty);
        declarator.params = None;
        declarator.ty = match derivation {
            Derivation::Pointer(TypeQualifiers { qualifiers, space }) => {
                Type { qualifiers, space, ..check.pointer_to(inner, loc)? }
            }
            Derivation::Block(TypeQualifiers { qualifiers, space }) => {
                Type { qualifiers, space, ..check.block_of(inner, loc)? }
            }
            Derivation::Array(length) => check.array_of(inner, length, loc)?,
            Derivation::Function(params, is_variadic) => {
                let types: SmallVec<[_; 8]> = params.iter().map(|param| param.2).collect();
                declarator.params = Some(params);
                Type::of(Kind::Function(check.signature(inner, &types, is_variadic, loc)?))
            }
        };
        Ok(())
    }

    /// `(* qualifiers)* (name | ( declarator ))? ([ length ] | parameters)*`
    fn derivations(
        &mut self,
        out: &mut Derivations<'a>,
        attributes: &mut Attributes<'a>,
    ) -> Result<(Symbol, Loc)> {
        self.attributes(attributes)?;
        let token = self.peek();
        let name = match token.kind {
            Tok::Star | Tok::Caret => {
                self.take();
                let qualifiers = self.pointer_qualifiers(attributes)?;
                let name = self.nested(|this| this.derivations(out, attributes))?;
                let derivation =
                    if token.kind == Tok::Star { Derivation::Pointer } else { Derivation::Block };
                out.push((derivation(qualifiers), token.loc));
                return Ok(name);
            }
            Tok::Ident => (self.take().symbol, token.loc),
            Tok::LParen if !self.starts_parameters() => {
                self.parenthesized(|this| this.derivations(out, attributes))?
            }
            _ => (Symbol::EMPTY, token.loc),
        };
        loop {
            let loc = self.loc();
            let suffix = match self.kind() {
                Tok::LBracket if self.starts_bracketed_attribute(0) => {
                    self.attributes(attributes)?;
                    continue;
                }
                Tok::LBracket => self.array_length().map(Derivation::Array),
                Tok::LParen => self
                    .parameters()
                    .map(|(params, variadic)| Derivation::Function(params, variadic)),
                _ => return Ok(name),
            };
            out.push((suffix.inspect_err(|_| self.check.invalidate(name.0))?, loc));
        }
    }

    fn starts_parameters(&mut self) -> bool {
        match self.peek_ahead(1).kind {
            Tok::RParen => true,
            Tok::Keyword(Keyword::Attribute) => false,
            _ => self.starts_type(1),
        }
    }

    fn pointer_qualifiers(&mut self, attributes: &mut Attributes<'a>) -> Result<TypeQualifiers> {
        let mut qualifiers = TypeQualifiers::default();
        loop {
            self.attributes(attributes)?;
            if !self.type_qualifier(&mut qualifiers)? {
                return Ok(qualifiers);
            }
        }
    }

    /// `[ (static | qualifier)* constant? ]`
    fn array_length(&mut self) -> Result<Option<u64>> {
        self.take();
        while self.eat_keyword(Keyword::Static)
            || self.type_qualifier(&mut TypeQualifiers::default())?
        {}
        if self.eat(Tok::RBracket) {
            return Ok(None);
        }
        let loc = self.loc();
        let length = self.constant("the length of an array")?;
        self.check.require(length >= 0, loc, "the length of an array cannot be negative")?;
        self.expect(Tok::RBracket).map(|()| Some(length.try_into().unwrap_or(u64::MAX)))
    }

    /// `( parameter,* (, ...)? )`, and whether the dots are there.
    pub(super) fn parameters(&mut self) -> Result<(Params<'a>, bool)> {
        self.scoped(|this| this.parenthesized(Self::parameter_list))
    }

    fn parameter_list(&mut self) -> Result<(Params<'a>, bool)> {
        let mut params = Params::new();
        while if params.is_empty() { self.kind() != Tok::RParen } else { self.eat(Tok::Comma) } {
            if !params.is_empty() && self.eat(Tok::Ellipsis) {
                return Ok((params, true));
            }
            let specifiers = self.specifiers()?;
            let Declarator { name, loc, ty, .. } = self.declarator(specifiers.ty)?;
            self.check.require(
                specifiers.storage.is_none(),
                loc,
                "a parameter cannot have a storage class",
            )?;
            if ty.is_void()
                && name == Symbol::EMPTY
                && params.is_empty()
                && self.kind() == Tok::RParen
            {
                break;
            }
            let ty = self.check.parameter_type(ty, loc)?;
            let variable = self.check.alloc(crate::ast::Variable::new(name, loc, ty, u32::MAX));
            self.check.bind(name, loc, Binding::Variable(variable))?;
            params.push((name, loc, ty));
        }
        Ok((params, false))
    }
}
