//! Declarations and function definitions.

use super::Parser;
use super::declarator::Declarator;
use super::specifier::Specifiers;
use crate::ast::{Part, Stmt};
use crate::check::{Declaration, Storage};
use crate::session::{Result, printable};
use crate::source::Loc;
use crate::token::{Keyword, Tok};
use crate::types::{Kind, Signature};

impl<'a> Parser<'_, 'a> {
    /// `specifiers (declarator (= initializer)?),* ;` or `specifiers declarator { statements }`
    ///
    /// In a function, it adds a statement for each private variable.
    pub(super) fn declaration(&mut self) -> Result<()> {
        if self.eat(Tok::Semi) {
            return Ok(());
        }
        if self.eat_keyword(Keyword::StaticAssert) {
            return self.static_assertion();
        }
        let specifiers = self.declaration_specifiers()?;
        if self.eat(Tok::Semi) {
            return Ok(());
        }
        let mut is_first = true;
        loop {
            let (declaration, declarator) = self.named_declarator(&specifiers)?;
            let declared = match declarator.ty.kind {
                _ if specifiers.is_deduced => self.deduced_variable(declaration),
                _ if declaration.storage == Some(Storage::Typedef) => {
                    self.check.declare_typedef(&declaration)
                }
                Kind::Function(signature) => {
                    let has_body = is_first && self.kind() == Tok::LBrace;
                    let result = self.function(&declaration, declarator, signature, has_body);
                    if has_body {
                        return result;
                    }
                    result
                }
                _ => self.variable(&declaration),
            };
            declared.inspect_err(|_| self.check.invalidate(declaration.name))?;
            is_first = false;
            if !self.eat(Tok::Comma) {
                return self.semicolon();
            }
        }
    }

    fn named_declarator(
        &mut self,
        specifiers: &Specifiers<'a>,
    ) -> Result<(Declaration<'a>, Declarator<'a>)> {
        let mut attributes = specifiers.attributes;
        let declarator = self.attributed_declarator(specifiers.ty, &mut attributes)?;
        if declarator.is_abstract() {
            return Err(self.expected("a name"));
        }
        if self.eat_asm() {
            let label = printable(&self.parenthesized(Self::string)?);
            attributes.function.label = Some(self.check.session.arena.alloc_str(&label));
            self.attributes(&mut attributes)?;
        }
        let Declarator { name, loc, ty, .. } = declarator;
        let (storage, align, properties) =
            (specifiers.storage, attributes.packing.align, attributes.function);
        let is_function = matches!(ty.kind, Kind::Function(_)) && storage != Some(Storage::Typedef);
        let is_marked = properties.is_kernel || properties.is_inline;
        self.check.require(
            is_function || !is_marked,
            loc,
            "only a function can be 'kernel' or 'inline'",
        )?;
        let may_be_unused = attributes.may_be_unused;
        Ok((Declaration { name, loc, ty, storage, align, may_be_unused, properties }, declarator))
    }

    fn function(
        &mut self,
        declaration: &Declaration<'a>,
        declarator: Declarator<'a>,
        signature: &'a Signature<'a>,
        has_body: bool,
    ) -> Result<()> {
        let loc = declaration.loc;
        // Some old programs declare the builtin themselves.
        if !has_body && signature.is_variadic && self.check.name(declaration.name) == "printf" {
            return Ok(());
        }
        let locs: Vec<Loc> = declarator.params.iter().flatten().map(|param| param.1).collect();
        let function = self.check.declare_function(declaration, signature, &locs)?;
        if !has_body {
            return Ok(());
        }
        let params = declarator.params.filter(|_| self.check.is_at_file_scope());
        let params =
            params.ok_or_else(|| self.check.error(loc, "a function cannot be defined here"))?;
        self.check.begin_function(function, signature, &params, loc);
        let (statements, end) = self.body();
        self.check.end_function(function, statements.unwrap_or_default(), end);
        statements.map(drop)
    }

    fn variable(&mut self, declaration: &Declaration<'a>) -> Result<()> {
        let is_initialized = self.kind() == Tok::Eq;
        let variable = self.check.declare_variable(declaration, is_initialized)?;
        if self.eat(Tok::Eq) {
            let (ty, parts) = self.initializer(variable.ty.get())?;
            self.check.initialize(variable, ty, &parts)?;
        }
        self.statements.extend(variable.is_private().then_some(Stmt::Declare(variable)));
        Ok(())
    }

    /// The `= assignment` of a variable with `__auto_type`.
    fn deduced_variable(&mut self, mut declaration: Declaration<'a>) -> Result<()> {
        let Declaration { loc, ty, storage, .. } = declaration;
        let is_plain = ty.is_void() && storage != Some(Storage::Typedef) && self.eat(Tok::Eq);
        self.check.require(is_plain, loc, "'__auto_type' needs a plain name and an initializer")?;
        let value = self.assignment()?;
        let value = self.check.rvalue(value)?;
        declaration.ty = value.ty.unqualified().within(ty);
        let variable = self.check.declare_variable(&declaration, true)?;
        self.check.initialize(
            variable,
            declaration.ty,
            &[Part { offset: 0, bits: None, value }],
        )?;
        self.statements.extend(variable.is_private().then_some(Stmt::Declare(variable)));
        Ok(())
    }

    /// `( constant (, string)? ) ;`
    pub(super) fn static_assertion(&mut self) -> Result<()> {
        let loc = self.loc();
        let (value, message) = self.parenthesized(|this| {
            let value = this.constant("a static assertion")?;
            Ok((value, this.eat(Tok::Comma).then(|| this.string()).transpose()?))
        })?;
        if value == 0 {
            let why =
                message.map(|message| format!(": {}", printable(&message))).unwrap_or_default();
            self.check.error(loc, format!("static assertion failed{why}"));
        }
        self.semicolon()
    }
}
