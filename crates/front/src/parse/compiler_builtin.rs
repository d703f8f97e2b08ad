//! The `__builtin_*` forms of clang and GCC that OpenCL programs use.

use strum::EnumString;

use super::Parser;
use crate::arith::Arith;
use crate::ast::{ExprKind, ExprRef};
use crate::session::Result;
use crate::source::Loc;
use crate::token::{Tok, Token};
use crate::types::Type;

#[derive(Clone, Copy, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
enum Form {
    Astype,
    Convertvector,
    Shufflevector,
    Offsetof,
    TypesCompatibleP,
    ConstantP,
    Expect,
    Assume,
    Unreachable,
    #[strum(serialize = "inf", serialize = "huge_val")]
    Inf,
    #[strum(serialize = "inff", serialize = "huge_valf")]
    Inff,
    Nan,
    Nanf,
    VaStart,
    VaArg,
    VaCopy,
    VaEnd,
    Prefetch,
    ChooseExpr,
}

/// The builtin that a name such as `sqrtf` or `clzl` stands for, and the type of its operands.
fn typed_builtin(name: &str) -> Option<(&str, Arith)> {
    let name = name.strip_prefix("__builtin_")?;
    let (integer, float) = (name.trim_end_matches('l'), name.strip_suffix('f').unwrap_or(name));
    match (integer, float) {
        ("popcount" | "clz" | "ctz", _) => {
            Some((integer, if integer == name { Arith::UInt } else { Arith::ULong }))
        }
        (
            _,
            "fabs" | "sqrt" | "fma" | "fmin" | "fmax" | "copysign" | "floor" | "ceil" | "trunc"
            | "rint" | "round",
        ) => Some((float, if float == name { Arith::Double } else { Arith::Float })),
        _ => None,
    }
}

fn form(name: &str) -> Option<Form> {
    name.strip_prefix("__builtin_")?.parse().ok()
}

pub fn is_compiler_builtin(name: &str) -> bool {
    form(name).is_some() || typed_builtin(name).is_some()
}

impl<'a> Parser<'_, 'a> {
    /// Parses the operands after `name`, if it is one of these.
    pub(super) fn compiler_builtin(&mut self, name: Token) -> Option<Result<ExprRef<'a>>> {
        let text = self.check.name(name.symbol);
        if let Some((builtin, arith)) = typed_builtin(text) {
            return Some(self.call_typed(builtin, arith, name.loc));
        }
        let form = form(text)?;
        Some(match form {
            Form::Astype
            | Form::Convertvector
            | Form::VaArg
            | Form::Offsetof
            | Form::TypesCompatibleP => {
                self.parenthesized(|this| this.form_with_type(form, name.loc))
            }
            _ => self.arguments().and_then(|args| self.form_with_values(form, &args, name.loc)),
        })
    }

    fn call_typed(&mut self, builtin: &'a str, arith: Arith, loc: Loc) -> Result<ExprRef<'a>> {
        let mut args = self.arguments()?;
        let result = self.check.call_uniform_builtin(builtin, arith, &mut args, loc)?;
        Ok(if arith.is_float() { result } else { self.check.cast(result, Type::INT) })
    }

    fn form_with_type(&mut self, form: Form, loc: Loc) -> Result<ExprRef<'a>> {
        if let Form::Offsetof | Form::TypesCompatibleP = form {
            let ty = self.type_name()?;
            self.expect(Tok::Comma)?;
            return match form {
                Form::Offsetof => self.offset_of(ty, loc),
                _ => self
                    .type_name()
                    .map(|other| self.check.integer(ty.matches(other).into(), Arith::Int, loc)),
            };
        }
        let value = self.assignment()?;
        self.expect(Tok::Comma)?;
        let ty = self.type_name()?;
        match form {
            Form::Astype => self.check.reinterpret(value, ty, loc),
            Form::Convertvector => self.check.convert_vector(value, ty, loc),
            _ => self.check.va_arg(value, ty, loc),
        }
    }

    /// The address of a member of an object at address zero.
    fn offset_of(&mut self, ty: Type<'a>, loc: Loc) -> Result<ExprRef<'a>> {
        let null = self.check.node(ExprKind::Null, self.check.pointer_to_object(ty), loc);
        let (whole, name) = (self.check.deref(null, loc)?, self.identifier()?);
        let member = self.check.member(whole, name.symbol, name.loc)?;
        let member = self.postfix(member)?;
        let address = self.check.address_of(member, loc)?;
        let size = self.check.size_arith(false);
        let offset =
            self.check.constant(self.check.cast(address, Type::scalar(size)), "an offset")?;
        Ok(self.check.integer(offset, size, loc))
    }

    fn form_with_values(
        &mut self,
        form: Form,
        args: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let check = &mut self.check;
        let nothing = check.cast(check.integer(0, Arith::Int, loc), Type::VOID);
        match (form, args) {
            (Form::Inf, []) => Ok(check.float(f64::INFINITY, check.widest_float(), loc)),
            (Form::Inff, []) => Ok(check.float(f64::INFINITY, Arith::Float, loc)),
            (Form::Nan, [_]) => Ok(check.float(f64::NAN, check.widest_float(), loc)),
            (Form::Nanf, [_]) => Ok(check.float(f64::NAN, Arith::Float, loc)),
            (Form::Expect, [value, _]) => {
                check.explicit_cast(value, Type::scalar(Arith::Long), loc)
            }
            (Form::Assume | Form::VaEnd, [_]) | (Form::Unreachable, []) => Ok(nothing),
            (Form::Prefetch, [address, ..]) => check.explicit_cast(address, Type::VOID, loc),
            (Form::ChooseExpr, &[choice, yes, no]) => {
                Ok(if check.constant(choice, "the choice")? != 0 { yes } else { no })
            }
            (Form::ConstantP, [value]) => {
                let is_constant = check.rvalue(value)?.as_scalar().is_some();
                Ok(check.integer(is_constant.into(), Arith::Int, loc))
            }
            (Form::VaStart, [list, ..]) => check.va_start(list, loc),
            (Form::VaCopy, [target, source]) => check.assign(target, source, loc),
            (Form::Shufflevector, [a, b, lanes @ ..]) => check.shuffle([a, b], lanes, loc),
            _ => Err(check.error(loc, "wrong number of arguments")),
        }
    }
}
