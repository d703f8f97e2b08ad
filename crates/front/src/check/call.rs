//! Calls of the program's own functions and blocks.

use smallvec::SmallVec;

use super::overload::{Ranks, best};
use super::{Binding, Checker};
use crate::arith::{Arith, BinaryOp};
use crate::ast::{Call, Callee, ExprKind, ExprRef, Function};
use crate::session::{Reported, Result};
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{Kind, Signature, Type};

impl<'a> Checker<'_, 'a> {
    /// A call of a name that is a function of the program, a builtin, or both.
    pub fn call_named(
        &mut self,
        name: Symbol,
        args: &mut [ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        for arg in args.iter_mut() {
            *arg = self.rvalue(arg)?;
        }
        let Binding::Function(latest) = self.lookup(name) else {
            return self.call_builtin(name, args, loc);
        };
        let builtin = self.builtin_beside(name);
        let mut chosen = latest;
        if latest.overload.is_some() || builtin.is_some() {
            let fitting = |function: &'a Function<'a>| {
                let Signature { params, is_variadic, .. } = *function.signature.get();
                Some((function, self.rank_call(params, is_variadic, args)?))
            };
            let candidates: Vec<(_, Ranks)> = latest.overloads().filter_map(fitting).collect();
            let own = best(&candidates);
            if let Some(builtin) = builtin
                && self.builtin_beats(builtin, own.map(|own| &own.1), args)
            {
                return self.call_builtin(name, args, loc);
            }
            match own {
                Some(own) => chosen = own.0,
                None if latest.overload.is_none() => {}
                None => return Err(self.no_overload(latest, args, candidates.is_empty(), loc)),
            }
        }
        self.finish_call(Callee::Function(chosen), chosen.signature.get(), args, loc)
    }

    fn no_overload(
        &mut self,
        latest: &'a Function<'a>,
        args: &[ExprRef],
        none_fits: bool,
        loc: Loc,
    ) -> Reported {
        let reported = self.unresolved(latest.name, args, none_fits, loc);
        for function in latest.overloads().take(Self::MOST_CANDIDATES) {
            self.session.note(function.loc.get(), "a candidate is declared here");
        }
        reported
    }

    pub fn call(
        &mut self,
        callee: ExprRef<'a>,
        args: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        if let ExprKind::Function(function) = callee.kind {
            return self.finish_call(
                Callee::Function(function),
                function.signature.get(),
                args,
                loc,
            );
        }
        let value = self.rvalue(callee)?;
        if let Some(closure) = value.closure() {
            let signature = closure.function.signature.get();
            let signature = self.alloc(Signature { params: &signature.params[1..], ..*signature });
            return self.finish_call(Callee::Block(value, closure), signature, args, loc);
        }
        match value.ty.pointee().map(|pointee| pointee.kind) {
            Some(Kind::Function(signature)) => {
                self.finish_call(Callee::Pointer(value, signature), signature, args, loc)
            }
            _ => Err(self.type_error(loc, "{} cannot be called", value.ty.unqualified())),
        }
    }

    fn finish_call(
        &mut self,
        callee: Callee<'a>,
        signature: &Signature<'a>,
        args: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let (wanted, given) = (signature.params.len(), args.len());
        if given < wanted || (given > wanted && !signature.is_variadic) {
            let reported =
                self.error(loc, format!("expected {wanted} arguments, but {given} are given"));
            if let Callee::Function(function) = callee {
                self.session.note(function.loc.get(), "the function is declared here");
            }
            return Err(reported);
        }
        if !signature.result.is_void() {
            self.extent(signature.result, loc)?;
        }
        let mut converted = SmallVec::<[_; 8]>::new();
        for (index, &arg) in args.iter().enumerate() {
            converted.push(match signature.params.get(index) {
                Some(&param) => self.convert(arg, param, "an argument")?,
                None => self.variadic_argument(arg)?,
            });
        }
        Ok(self.call_node(callee, &converted, signature.result, loc))
    }

    pub fn call_node(
        &self,
        callee: Callee<'a>,
        args: &[ExprRef<'a>],
        ty: Type<'a>,
        loc: Loc,
    ) -> ExprRef<'a> {
        self.node(
            ExprKind::Call(self.alloc(Call { callee, args: self.alloc_slice(args) })),
            ty,
            loc,
        )
    }

    /// The default argument promotions.
    pub(super) fn variadic_argument(&mut self, arg: ExprRef<'a>) -> Result<ExprRef<'a>> {
        let arg = self.rvalue(arg)?;
        self.extent(arg.ty, arg.loc)?;
        Ok(match arg.ty.as_scalar() {
            Some(Arith::Half | Arith::Float) => self.cast(arg, Type::scalar(self.widest_float())),
            _ => self.promote(arg),
        })
    }

    pub fn va_start(&mut self, list: ExprRef<'a>, loc: Loc) -> Result<ExprRef<'a>> {
        let is_variadic = self.flows.last().is_some_and(|flow| flow.is_variadic);
        self.require(is_variadic, loc, "va_start is used outside a variadic function")?;
        let start = self.assign(list, self.node(ExprKind::Variadics, self.va_list(), loc), loc)?;
        Ok(self.cast(start, Type::VOID))
    }

    pub fn va_arg(&mut self, list: ExprRef<'a>, ty: Type<'a>, loc: Loc) -> Result<ExprRef<'a>> {
        self.require(list.ty.matches(self.va_list()), loc, "va_arg needs a __builtin_va_list")?;
        self.require_storable(ty, loc, "va_arg cannot give {}")?;
        let size = self.extent(ty, loc)?.size.next_multiple_of(Call::VARIADIC_ALIGN.into());
        let size = self.integer(size.into(), Arith::UInt, loc);
        let address = self.update(BinaryOp::Add, (list, size), true, loc)?;
        let stored = Type { align: Some(Call::VARIADIC_ALIGN.ilog2() as u8), ..ty.unqualified() };
        let value = self.deref(self.cast(address, self.pointer_to_object(stored)), loc)?;
        let value = self.rvalue(value)?;
        Ok(self.as_rvalue(value, value.ty.unqualified(), loc))
    }
}
