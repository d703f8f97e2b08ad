//! Declaration specifiers: storage, qualifiers and the base type.

use oxcl_ir::{Access, AddressSpace};
use oxcl_target::Capability;

use super::Parser;
use super::attribute::Attributes;
use crate::arith::Arith;
use crate::check::{Binding, Storage};
use crate::session::{Reported, Result};
use crate::token::{Keyword, Tok};
use crate::types::{Qualifiers, Type};

pub(super) struct Specifiers<'a> {
    /// For `__auto_type`, `void` with the qualifiers.
    pub ty: Type<'a>,
    pub is_deduced: bool,
    pub storage: Option<Storage>,
    pub attributes: Attributes<'a>,
}

#[derive(Default)]
pub(super) struct TypeQualifiers {
    pub qualifiers: Qualifiers,
    pub space: Option<AddressSpace>,
}

/// The words that make up the base type.
#[derive(Default)]
struct Words<'a> {
    base: Option<Type<'a>>,
    /// Whether `base` came from a keyword, which the other words may modify.
    is_basic: bool,
    is_deduced: bool,
    shorts: u32,
    longs: u32,
    is_signed: Option<bool>,
}

impl<'a> Words<'a> {
    fn is_empty(&self) -> bool {
        self.base.is_none() && self.is_plain()
    }

    fn is_plain(&self) -> bool {
        (self.shorts, self.longs, self.is_signed) == (0, 0, None)
    }

    fn combine(&self) -> Option<Type<'a>> {
        if self.is_plain() {
            return self.base;
        }
        let base = self
            .base
            .map_or(Some(Arith::Int), |base| base.as_scalar().filter(|_| self.is_basic))?;
        let bytes = match (base, self.shorts, self.longs) {
            (Arith::Char, 0, 0) => 1,
            (Arith::Int, 1, 0) => 2,
            (Arith::Int, 0, longs @ 0..=2) => 4 << longs,
            _ => return None,
        };
        Some(Type::scalar(Arith::integer(bytes, self.is_signed.unwrap_or(true))))
    }
}

impl<'a> Parser<'_, 'a> {
    /// Whether the token `distance` ahead can begin a declaration or a type name.
    #[inline]
    pub(super) fn starts_type(&mut self, distance: usize) -> bool {
        use Keyword::*;
        let token = self.peek_ahead(distance);
        match token.kind {
            Tok::Ident => matches!(self.check.lookup(token.symbol), Binding::Typedef(_)),
            Tok::LBracket => self.starts_bracketed_attribute(distance),
            Tok::Keyword(keyword) => !matches!(
                keyword,
                Alignof
                    | Asm
                    | Break
                    | Case
                    | Continue
                    | Default
                    | Do
                    | Else
                    | Extension
                    | False
                    | For
                    | GenericSelection
                    | Goto
                    | If
                    | Return
                    | Sizeof
                    | Switch
                    | True
                    | VecStep
                    | While
            ),
            _ => false,
        }
    }

    /// Takes a qualifier or an address space, if one comes next.
    pub(super) fn type_qualifier(&mut self, so_far: &mut TypeQualifiers) -> Result<bool> {
        let Tok::Keyword(keyword) = self.kind() else { return Ok(false) };
        let (qualifiers, space) = match keyword {
            Keyword::Const => (Qualifiers::CONST, None),
            Keyword::Volatile => (Qualifiers::VOLATILE, None),
            Keyword::Restrict => (Qualifiers::RESTRICT, None),
            Keyword::Private => (Qualifiers::empty(), Some(AddressSpace::Private)),
            Keyword::Global => (Qualifiers::empty(), Some(AddressSpace::Global)),
            Keyword::Constant => (Qualifiers::empty(), Some(AddressSpace::Constant)),
            Keyword::Local => (Qualifiers::empty(), Some(AddressSpace::Local)),
            Keyword::Generic => (Qualifiers::empty(), Some(AddressSpace::Generic)),
            _ => return Ok(false),
        };
        let loc = self.take().loc;
        if keyword == Keyword::Generic {
            // The declaration goes on, so that its uses are not reported too.
            let _ =
                self.check.require_capability(Capability::CGenericAddressSpace, loc, "'generic'");
        }
        let known = Type { space: so_far.space, ..Type::VOID };
        so_far.space = self.check.qualify(known, Qualifiers::empty(), space, loc)?.space;
        so_far.qualifiers |= qualifiers;
        Ok(true)
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers<'a>> {
        let (loc, found) = (self.loc(), self.declaration_specifiers()?);
        self.check.require(!found.is_deduced, loc, "only a variable can have '__auto_type'")?;
        Ok(found)
    }

    /// The same, where the type may be left to an initializer.
    pub(super) fn declaration_specifiers(&mut self) -> Result<Specifiers<'a>> {
        let loc = self.loc();
        let mut found = Specifiers {
            ty: Type::VOID,
            is_deduced: false,
            storage: None,
            attributes: Attributes::default(),
        };
        let (mut words, mut qualifiers) = (Words::default(), TypeQualifiers::default());
        let (mut access, mut is_pipe) = (None, false);
        loop {
            if self.type_word(&mut words)? || self.type_qualifier(&mut qualifiers)? {
                continue;
            }
            let before = self.at;
            self.attributes(&mut found.attributes)?;
            if self.at > before {
                continue;
            }
            let Tok::Keyword(keyword) = self.kind() else { break };
            match keyword {
                Keyword::Typedef
                | Keyword::Static
                | Keyword::Extern
                | Keyword::Auto
                | Keyword::Register => {
                    self.check.require(
                        found.storage.is_none(),
                        self.loc(),
                        "more than one storage class",
                    )?;
                    found.storage = Some(self.storage_class(keyword)?);
                }
                Keyword::ReadOnly | Keyword::WriteOnly | Keyword::ReadWrite => {
                    let given = self.word().trim_start_matches('_').parse::<Access>().ok();
                    let is_only = access.is_none() || access == given;
                    self.check.require(is_only, self.loc(), "more than one access qualifier")?;
                    access = given;
                }
                Keyword::Pipe => is_pipe = true,
                Keyword::Kernel => found.attributes.function.is_kernel = true,
                Keyword::Inline => found.attributes.function.is_inline = true,
                Keyword::Noreturn | Keyword::Extension => {}
                _ => break,
            }
            self.take();
        }
        if words.is_empty() {
            return Err(self.missing_type());
        }
        let mut ty =
            words.combine().ok_or_else(|| self.check.error(loc, "these words make no type"))?;
        if let Some(size) = found.attributes.vector.take() {
            ty = self.sized_vector(ty, size, loc)?;
        }
        if is_pipe {
            ty = self.check.pipe_of(ty, loc)?;
        }
        if let Some(access) = access {
            ty = self.check.with_access(ty, access, loc)?;
        }
        found.is_deduced = words.is_deduced;
        found.ty = self.check.qualify(ty, qualifiers.qualifiers, qualifiers.space, loc)?;
        Ok(found)
    }

    fn storage_class(&mut self, keyword: Keyword) -> Result<Storage> {
        let (loc, word) = (self.loc(), self.word());
        match keyword {
            Keyword::Typedef => return Ok(Storage::Typedef),
            Keyword::Auto | Keyword::Register => {
                return Err(self
                    .check
                    .error(loc, format!("OpenCL C has no '{word}' storage class")));
            }
            _ if self.check.session.dialect.is_at_least(120) => {}
            _ => {
                let what = format!("before OpenCL C 1.2, '{word}'");
                self.check.require_enabled(Capability::ClangStorageClassSpecifiers, loc, &what)?;
            }
        }
        Ok(if keyword == Keyword::Static { Storage::Static } else { Storage::Extern })
    }

    /// Reports the lack of a type, and gives up on the name that the declaration was to declare.
    fn missing_type(&mut self) -> Reported {
        let token = self.peek();
        if token.kind != Tok::Ident {
            return self.expected("a type");
        }
        let declared =
            (1..8).map(|ahead| self.peek_ahead(ahead)).find(|next| next.kind != Tok::Star);
        if let Some(name) = declared.filter(|name| name.kind == Tok::Ident) {
            self.check.invalidate(name.symbol);
        }
        match (self.check.lookup(token.symbol), self.word()) {
            (Binding::Invalid, _) => Reported,
            (_, "template" | "class" | "namespace" | "using" | "constexpr") => self.check.session.fatal(
                token.loc,
                "this is C++ for OpenCL, not OpenCL C; compile it to SPIR-V with clang and load that",
            ),
            _ => self.check.undeclared(token.symbol, token.loc, "unknown type name"),
        }
    }

    /// Takes a word of the base type, if one comes next.
    fn type_word(&mut self, words: &mut Words<'a>) -> Result<bool> {
        let token = self.peek();
        let keyword = match token.kind {
            Tok::Keyword(keyword) => keyword,
            Tok::Ident if words.is_empty() => {
                let Binding::Typedef(&ty) = self.check.lookup(token.symbol) else {
                    return Ok(false);
                };
                self.take();
                words.base = Some(ty);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let basic = match keyword {
            Keyword::Short | Keyword::Long | Keyword::Signed | Keyword::Unsigned => {
                self.take();
                words.shorts += u32::from(keyword == Keyword::Short);
                words.longs += u32::from(keyword == Keyword::Long);
                if let Keyword::Signed | Keyword::Unsigned = keyword {
                    let given = keyword == Keyword::Signed;
                    let agrees =
                        words.is_signed.replace(given).is_none_or(|before| before == given);
                    self.check.require(
                        agrees,
                        token.loc,
                        "a type cannot be signed and unsigned",
                    )?;
                }
                return Ok(true);
            }
            Keyword::Void | Keyword::AutoType => Some(Type::VOID),
            Keyword::Bool => Some(Type::scalar(Arith::Bool)),
            Keyword::Char => Some(Type::scalar(Arith::Char)),
            Keyword::Int => Some(Type::INT),
            Keyword::Half => Some(Type::scalar(Arith::Half)),
            Keyword::Float => Some(Type::scalar(Arith::Float)),
            Keyword::Double => {
                // The declaration goes on, so that its uses are not reported too.
                let _ = self.check.require_capability(Capability::Fp64, token.loc, "'double'");
                Some(Type::scalar(Arith::Double))
            }
            Keyword::Struct | Keyword::Union | Keyword::Enum | Keyword::Typeof => None,
            _ => return Ok(false),
        };
        self.check.require(
            words.base.is_none(),
            token.loc,
            "more than one type; is a ';' missing?",
        )?;
        self.take();
        (words.is_basic, words.is_deduced) = (basic.is_some(), keyword == Keyword::AutoType);
        words.base = Some(match (basic, keyword) {
            (Some(ty), _) => ty,
            (_, Keyword::Typeof) => self.parenthesized(Self::type_of)?,
            (_, Keyword::Enum) => self.nested(Self::enum_specifier)?,
            _ => self.nested(|this| this.record_specifier(keyword == Keyword::Union))?,
        });
        Ok(true)
    }

    fn type_of(&mut self) -> Result<Type<'a>> {
        match self.starts_type(0) {
            true => self.type_name(),
            false => Ok(Type { space: None, ..self.expression()?.ty }),
        }
    }

    /// A type with no declared name, as in a cast.
    pub(super) fn type_name(&mut self) -> Result<Type<'a>> {
        let loc = self.loc();
        let specifiers = self.specifiers()?;
        self.check.require(
            specifiers.storage.is_none(),
            loc,
            "a type name cannot have a storage class",
        )?;
        let declarator = self.declarator(specifiers.ty)?;
        self.check.require(
            declarator.is_abstract(),
            declarator.loc,
            "a type name cannot declare a name",
        )?;
        Ok(declarator.ty)
    }
}
