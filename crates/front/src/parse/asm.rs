//! GNU inline assembly, rewritten into the form that the IR takes.

use super::Parser;
use crate::ast::{Asm, ExprRef, Stmt};
use crate::check::Binding;
use crate::session::Result;
use crate::source::Loc;
use crate::token::{Keyword, Tok};
use crate::types::Kind;

struct Operand<'a> {
    name: &'a str,
    constraint: String,
    value: ExprRef<'a>,
}

impl<'a> Parser<'_, 'a> {
    /// Takes `__asm__`, or the plain `asm` unless the program has given that name another use.
    pub(super) fn eat_asm(&mut self) -> bool {
        let token = self.peek();
        let is_plain = token.kind == Tok::Ident
            && self.check.session.symbols.bytes(token.symbol) == b"asm"
            && matches!(self.check.lookup(token.symbol), Binding::Free);
        (is_plain && self.eat(Tok::Ident)) || self.eat_keyword(Keyword::Asm)
    }

    /// `volatile? ( template (: outputs (: inputs (: clobbers)?)?)? )`
    pub(super) fn asm_statement(&mut self, loc: Loc) -> Result<Stmt<'a>> {
        let mut is_volatile = false;
        while matches!(self.kind(), Tok::Keyword(Keyword::Volatile | Keyword::Inline)) {
            is_volatile |= self.take().kind == Tok::Keyword(Keyword::Volatile);
        }
        self.expect(Tok::LParen)?;
        let template = self.text()?;
        let is_basic = self.kind() != Tok::Colon;
        let (outputs, mut inputs) = (self.section(Self::operand)?, self.section(Self::operand)?);
        let clobbers = self.section(Self::text)?;
        self.expect(Tok::RParen)?;

        let (mut constraints, mut tied, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for (index, Operand { constraint, value, .. }) in outputs.iter().enumerate() {
            let rest = constraint.strip_prefix(['=', '+']);
            let rest = rest.ok_or_else(|| {
                self.check.error(value.loc, "an output's constraint needs '=' or '+'")
            })?;
            self.check.require_assignable(value, value.loc)?;
            constraints.push(format!("={rest}"));
            tied.extend(constraint.starts_with('+').then(|| index.to_string()));
            targets.push((*value, constraint.starts_with('+')));
        }
        for Operand { constraint, value, .. } in &mut inputs {
            *value = self.check.rvalue(value)?;
            let is_tied_well =
                constraint.parse().map_or(true, |output: usize| output < outputs.len());
            let is_input = is_tied_well && !constraint.contains(['=', '+', '&']);
            self.check.require(is_input, value.loc, "invalid constraint for an input")?;
            constraints.push(constraint.clone());
        }
        let operands: Vec<_> = outputs.iter().chain(&inputs).collect();
        for Operand { value, .. } in &operands {
            if !matches!(value.ty.kind, Kind::Number(..) | Kind::Pointer(_) | Kind::Opaque(_)) {
                return Err(self.check.type_error(
                    value.loc,
                    "an operand cannot have type {}",
                    value.ty,
                ));
            }
        }
        constraints.extend(tied);
        for clobber in &clobbers {
            let name = clobber.trim_start_matches('%');
            let is_name =
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            self.check.require(
                is_name,
                loc,
                "a clobber must be a register's name, \"memory\" or \"cc\"",
            )?;
            constraints.push(format!("~{{{name}}}"));
        }
        let template = match is_basic {
            true => template.replace('$', "$$"),
            false => rewrite_template(&template, &operands).ok_or_else(|| {
                self.check.error(loc, "the template names an operand that is not there")
            })?,
        };
        let arena = self.check.session.arena;
        Ok(Stmt::Asm(arena.alloc(Asm {
            loc,
            template: arena.alloc_str(&template),
            constraints: arena.alloc_str(&constraints.join(",")),
            is_volatile: is_volatile
                || outputs.is_empty()
                || clobbers.iter().any(|name| name == "memory"),
            outputs: arena.alloc_slice_copy(&targets),
            inputs: arena.alloc_slice_fill_iter(inputs.iter().map(|input| input.value)),
        })))
    }

    fn text(&mut self) -> Result<String> {
        self.string().map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', ""))
    }

    /// `(: entry,*)?`
    fn section<T>(&mut self, entry: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut entries = Vec::new();
        if self.eat(Tok::Colon) && !matches!(self.kind(), Tok::Colon | Tok::RParen) {
            while entries.is_empty() || self.eat(Tok::Comma) {
                entries.push(entry(self)?);
            }
        }
        Ok(entries)
    }

    /// `([ name ])? constraint ( expression )`
    fn operand(&mut self) -> Result<Operand<'a>> {
        let mut name = "";
        if self.eat(Tok::LBracket) {
            name = self.identifier().map(|token| self.check.name(token.symbol))?;
            self.expect(Tok::RBracket)?;
        }
        let (loc, constraint) = (self.loc(), self.text()?);
        let letters = constraint.trim_start_matches(['=', '+']).trim_start_matches('&');
        let is_register =
            !letters.is_empty() && letters.chars().all(|c| c.is_ascii_alphanumeric() && c != 'm');
        self.check.require(
            is_register,
            loc,
            "a constraint must ask for a register or a constant",
        )?;
        Ok(Operand { name, constraint, value: self.parenthesized(Self::expression)? })
    }
}

/// Turns `%0`, `%[name]` and `%%` into `${0}` and `%`. Any other `%` stays, as in PTX's `%laneid`.
fn rewrite_template(mut rest: &str, operands: &[&Operand]) -> Option<String> {
    let mut out = String::new();
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(&before.replace('$', "$$"));
        let digits = after.len() - after.trim_start_matches(|c: char| c.is_ascii_digit()).len();
        let index;
        (index, rest) =
            if let Some((name, after)) = after.strip_prefix('[').and_then(|s| s.split_once(']')) {
                (Some(operands.iter().position(|operand| operand.name == name)?), after)
            } else if digits > 0 {
                (
                    Some(after[..digits].parse().ok().filter(|&index| index < operands.len())?),
                    &after[digits..],
                )
            } else if let Some(after) = after.strip_prefix('=') {
                out.push_str("${:uid}");
                rest = after;
                continue;
            } else {
                (None, after.strip_prefix('%').unwrap_or(after))
            };
        out.push_str(&index.map_or("%".into(), |index: usize| format!("${{{index}}}")));
    }
    Some(out + &rest.replace('$', "$$"))
}
