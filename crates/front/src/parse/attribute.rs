//! `__attribute__((...))`, `[[...]]` and `_Alignas`. Attributes that are not known here are ignored.

use oxcl_ir::{Inlining, Unroll};
use strum::EnumString;

use super::Parser;
use crate::ast::Properties;
use crate::check::Packing;
use crate::limits;
use crate::session::Result;
use crate::source::Loc;
use crate::token::{Keyword, Tok};
use crate::types::Type;

#[derive(Clone, Copy, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
enum Attribute {
    Aligned,
    Packed,
    AlwaysInline,
    Noinline,
    Overloadable,
    Weak,
    #[strum(serialize = "unused", serialize = "maybe_unused")]
    Unused,
    ExtVectorType,
    VectorSize,
    OpenclUnrollHint,
    ReqdWorkGroupSize,
    WorkGroupSizeHint,
    VecTypeHint,
    IntelReqdSubGroupSize,
}

/// To ignore these would change what a program computes.
const UNSUPPORTED: [&str; 2] = ["mode", "cleanup"];

fn bare(word: &str) -> &str {
    word.strip_prefix("__").and_then(|inner| inner.strip_suffix("__")).unwrap_or(word)
}

fn attribute_named(word: &str) -> Option<Attribute> {
    bare(word).parse().ok()
}

pub fn is_known_attribute(word: &str) -> bool {
    attribute_named(word).is_some()
}

#[derive(Clone, Copy)]
pub(super) enum VectorSize {
    Lanes(u32),
    Bytes(u32),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Attributes<'a> {
    pub packing: Packing,
    pub vector: Option<VectorSize>,
    pub unroll: Option<Unroll>,
    pub may_be_unused: bool,
    pub function: Properties<'a>,
}

/// What `aligned` means with no number: enough for any scalar.
const DEFAULT_ALIGNMENT: u32 = 16;

impl<'a> Parser<'_, 'a> {
    #[inline]
    pub(super) fn attributes(&mut self, found: &mut Attributes<'a>) -> Result<()> {
        loop {
            if self.eat_keyword(Keyword::Attribute) {
                self.parenthesized(|this| this.parenthesized(|this| this.attribute_list(found)))?;
            } else if self.eat_keyword(Keyword::Alignas) {
                found.packing.align =
                    found.packing.align.max(Some(self.parenthesized(Self::alignment)?));
            } else if self.starts_bracketed_attribute(0) {
                self.at += 2;
                self.nested(|this| this.attribute_list(found))?;
                self.expect(Tok::RBracket).and_then(|()| self.expect(Tok::RBracket))?;
            } else {
                return Ok(());
            }
        }
    }

    #[inline]
    pub(super) fn starts_bracketed_attribute(&self, distance: usize) -> bool {
        [distance, distance + 1].iter().all(|&ahead| self.peek_ahead(ahead).kind == Tok::LBracket)
    }

    /// Takes `vendor::` if it comes next. Returns whether the attribute may be one that we know.
    fn attribute_vendor(&mut self) -> bool {
        let vendor = bare(self.word());
        let is_named = [1, 2].iter().all(|&ahead| self.peek_ahead(ahead).kind == Tok::Colon);
        self.at += if is_named && !vendor.is_empty() { 3 } else { 0 };
        !is_named || matches!(vendor, "gnu" | "clang" | "_Clang")
    }

    fn attribute_list(&mut self, found: &mut Attributes<'a>) -> Result<()> {
        loop {
            let (is_ours, word) = (self.attribute_vendor(), self.word());
            if !word.is_empty() {
                let loc = self.take().loc;
                if is_ours && UNSUPPORTED.contains(&bare(word)) {
                    self.check.error(loc, format!("the attribute '{word}' is not supported"));
                }
                match attribute_named(word).filter(|_| is_ours) {
                    Some(attribute) => self.attribute(attribute, found)?,
                    None if self.kind() == Tok::LParen => self.skip_parentheses(self.at)?,
                    None => {}
                }
            }
            if !self.eat(Tok::Comma) {
                return Ok(());
            }
        }
    }

    fn attribute(&mut self, attribute: Attribute, found: &mut Attributes<'a>) -> Result<()> {
        if (self.kind(), self.peek_ahead(1).kind) == (Tok::LParen, Tok::RParen) {
            self.at += 2;
        }
        let has_operand = self.kind() == Tok::LParen;
        let function = &mut found.function;
        match attribute {
            Attribute::Aligned => {
                let align = if has_operand {
                    self.parenthesized(Self::alignment)?
                } else {
                    DEFAULT_ALIGNMENT
                };
                found.packing.align = found.packing.align.max(Some(align));
            }
            Attribute::Packed => found.packing.is_packed = true,
            Attribute::AlwaysInline => function.inlining = Inlining::Always,
            Attribute::Noinline => function.inlining = Inlining::Never,
            Attribute::Overloadable => function.is_overloadable = true,
            Attribute::Unused => found.may_be_unused = true,
            Attribute::Weak => function.is_weak = true,
            Attribute::ExtVectorType => {
                found.vector = Some(VectorSize::Lanes(self.parenthesized(Self::count)?))
            }
            Attribute::VectorSize => {
                found.vector = Some(VectorSize::Bytes(self.parenthesized(Self::count)?))
            }
            Attribute::OpenclUnrollHint if has_operand => {
                found.unroll = Some(Unroll::Times(self.parenthesized(Self::count)?));
            }
            Attribute::OpenclUnrollHint => found.unroll = Some(Unroll::Full),
            Attribute::ReqdWorkGroupSize => {
                function.required_size = Some(self.parenthesized(Self::sizes)?)
            }
            Attribute::WorkGroupSizeHint => {
                function.size_hint = Some(self.parenthesized(Self::sizes)?)
            }
            Attribute::VecTypeHint => {
                let (loc, ty) = (self.loc(), self.parenthesized(Self::type_name)?);
                let is_number =
                    ty.as_number().is_some_and(|(arith, _)| arith != crate::arith::Arith::Bool);
                self.check.require(
                    is_number,
                    loc,
                    "vec_type_hint needs a scalar or a vector type",
                )?;
                function.vector_hint = Some(ty);
            }
            Attribute::IntelReqdSubGroupSize => {
                function.required_sub_group_size = Some(self.parenthesized(Self::count)?);
            }
        }
        Ok(())
    }

    fn count(&mut self) -> Result<u32> {
        let loc = self.loc();
        let count =
            u32::try_from(self.constant("an attribute's operand")?).ok().filter(|&count| count > 0);
        count.ok_or_else(|| self.check.error(loc, "the operand must be positive and fit 32 bits"))
    }

    fn sizes(&mut self) -> Result<[u32; 3]> {
        let mut sizes = [self.count()?; 3];
        for size in &mut sizes[1..] {
            self.expect(Tok::Comma)?;
            *size = self.count()?;
        }
        Ok(sizes)
    }

    /// A number of bytes, or a type that stands for its alignment.
    fn alignment(&mut self) -> Result<u32> {
        let loc = self.loc();
        if self.starts_type(0) {
            let ty = self.type_name()?;
            return Ok(self.check.extent(ty, loc)?.align);
        }
        let bytes = self.count()?;
        if !bytes.is_power_of_two() || bytes > limits::ALIGNMENT {
            let message =
                format!("an alignment must be a power of two up to {}", limits::ALIGNMENT);
            return Err(self.check.error(loc, message));
        }
        Ok(bytes)
    }

    pub(super) fn sized_vector(
        &mut self,
        element: Type<'a>,
        size: VectorSize,
        loc: Loc,
    ) -> Result<Type<'a>> {
        let lanes = match size {
            VectorSize::Lanes(lanes) => lanes,
            VectorSize::Bytes(bytes) => {
                bytes / element.as_scalar().map_or(1, |arith| arith.bytes())
            }
        };
        self.check.vector_of(element, lanes.into(), loc)
    }
}
