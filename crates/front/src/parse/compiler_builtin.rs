//! The `__builtin_*` forms of clang and GCC that OpenCL programs use.

use strum::EnumString;

use super::Parser;
use crate::arith::Arith;
use crate::ast::{Callee, ExprKind, ExprRef, Primitive};
use crate::check::{AtomicForm, Operation};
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
    ExpectWithProbability,
    Unpredictable,
    AssumeAligned,
    NontemporalLoad,
    NontemporalStore,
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

pub fn is_compiler_builtin(name: &str) -> bool {
    name.strip_prefix("__builtin_")
        .is_some_and(|name| name.parse::<Form>().is_ok() || Operation::named(name).is_some())
        || AtomicForm::named(name).is_some()
}

impl<'a> Parser<'_, 'a> {
    /// Parses the operands after `name`, if it is one of these.
    pub(super) fn compiler_builtin(&mut self, name: Token) -> Option<Result<ExprRef<'a>>> {
        let text = self.check.name(name.symbol);
        if let Some(form) = AtomicForm::named(text) {
            return Some(
                self.arguments().and_then(|args| self.check.atomic(form, &args, name.loc)),
            );
        }
        let text = text.strip_prefix("__builtin_")?;
        if let Some(operation) = Operation::named(text) {
            let args = self.arguments();
            return Some(
                args.and_then(|mut args| self.check.operation(operation, &mut args, name.loc)),
            );
        }
        let form = text.parse().ok()?;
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
            (Form::Expect, [value, _])
            | (Form::ExpectWithProbability, [value, _, _])
            | (Form::Unpredictable, [value]) => {
                check.explicit_cast(value, Type::scalar(Arith::Long), loc)
            }
            (Form::Assume | Form::VaEnd, [_]) => Ok(nothing),
            (Form::Unreachable, []) => {
                Ok(check.call_node(Callee::Primitive(Primitive::Unreachable), &[], Type::VOID, loc))
            }
            (Form::Prefetch, [address, ..]) => check.explicit_cast(address, Type::VOID, loc),
            (Form::AssumeAligned, [pointer, _] | [pointer, _, _]) => {
                let pointee = Type::VOID.within(check.deref(pointer, loc)?.ty);
                check.explicit_cast(pointer, check.pointer_to_object(pointee), loc)
            }
            (Form::NontemporalLoad, [pointer]) => {
                let object = check.deref(pointer, loc)?;
                check.explicit_cast(object, object.ty, loc)
            }
            (Form::NontemporalStore, [value, pointer]) => {
                let object = check.deref(pointer, loc)?;
                check.assign(object, value, loc).map(|stored| check.cast(stored, Type::VOID))
            }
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
