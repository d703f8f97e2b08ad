//! Names and literals as expressions.

use oxcl_ir::AddressSpace;
use oxcl_target::Capability;

use super::{Binding, Checker};
use crate::arith::Arith;
use crate::ast::{Expr, ExprKind, ExprRef, Image, Variable};
use crate::literal::{self, Number};
use crate::session::{Reported, Result};
use crate::source::Loc;
use crate::token::{Symbol, Token};
use crate::types::{Kind, Type};

impl<'a> Checker<'_, 'a> {
    pub fn identifier(&mut self, name: Symbol, loc: Loc) -> Result<ExprRef<'a>> {
        match self.lookup(name) {
            Binding::Variable(variable) => self.variable(variable, loc),
            Binding::Enumerator(value) => Ok(self.alloc(Expr { loc, ..*value })),
            Binding::Function(function) => {
                let message = "an overloaded function can only be called";
                self.require(function.overload.is_none(), loc, message)?;
                let ty = Type::of(Kind::Function(function.signature.get()));
                Ok(self.node(ExprKind::Function(function), ty, loc))
            }
            Binding::Typedef(_) => {
                Err(self
                    .error(loc, format!("expected a value, but '{}' is a type", self.name(name))))
            }
            Binding::Invalid => Err(Reported),
            Binding::Free => match (self.name(name), self.flows.last()) {
                ("__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__", Some(flow)) => {
                    self.string(self.name(flow.name).as_bytes(), loc)
                }
                _ => Err(self.undeclared(name, loc, "undeclared identifier")),
            },
        }
    }

    pub fn undeclared(&mut self, symbol: Symbol, loc: Loc, problem: &str) -> Reported {
        let (name, environment) = (self.name(symbol), self.session.dialect.builtins());
        let missing = oxcl_ops::lookup(name).map(|builtin| builtin.missing(&environment));
        let message = match (missing, self.missing_for(name)) {
            (Some(gate), _) if gate.is_open() => {
                return self
                    .error(loc, format!("the builtin function '{name}' can only be called"));
            }
            (Some(gate), _) => format!("'{name}' needs {gate}"),
            (_, Some(need)) => format!("'{name}' needs {need}"),
            _ => format!("{problem} '{name}'"),
        };
        self.error(loc, message)
    }

    pub fn number(&mut self, token: Token) -> Result<ExprRef<'a>> {
        let loc = token.loc;
        match literal::number(self.session, token)? {
            Number::Integer { value, is_unsigned, longs, is_decimal } => {
                use Arith::*;
                let allowed = |arith: &Arith| match arith.is_signed() {
                    true => !is_unsigned,
                    false => is_unsigned || !is_decimal,
                };
                let holds = |arith: &Arith| arith.wrap(value.into()).get() == value.into();
                let types =
                    [Int, UInt, Long, ULong, LongLong, ULongLong].into_iter().skip(2 * longs);
                let arith = types.filter(allowed).find(holds).unwrap_or(ULong);
                Ok(self.integer(value.into(), arith, loc))
            }
            Number::Float { digits, suffix } => {
                let is_single = self.session.dialect.options.single_precision_constant;
                let arith = match suffix {
                    None | Some(Arith::Double) if is_single => Arith::Float,
                    None | Some(Arith::Double) => self.widest_float(),
                    Some(arith) => arith,
                };
                self.require_half_support(Type::scalar(arith), loc)?;
                let value = literal::float_value(digits, arith);
                let value =
                    value.ok_or_else(|| self.error(loc, "invalid floating-point number"))?;
                Ok(self.float(value, arith, loc))
            }
        }
    }

    /// Before OpenCL C 1.2, literals only become `double` once a pragma has asked for that type.
    pub fn widest_float(&self) -> Arith {
        let is_wanted = self.session.dialect.is_at_least(120) || self.enabled.has(Capability::Fp64);
        if self.has(Capability::Fp64) && is_wanted { Arith::Double } else { Arith::Float }
    }

    pub fn float(&self, value: f64, arith: Arith, loc: Loc) -> ExprRef<'a> {
        self.node(ExprKind::Scalar(arith.round(value)), Type::scalar(arith), loc)
    }

    /// A string literal is a variable with no name.
    pub fn string(&mut self, bytes: &[u8], loc: Loc) -> Result<ExprRef<'a>> {
        let element = Type::scalar(Arith::Char).in_space(AddressSpace::Constant);
        let ty = self.array_of(element, Some(bytes.len() as u64 + 1), loc)?;
        let variable = self.alloc(Variable::new(Symbol::EMPTY, loc, ty, 0));
        let bytes = self.alloc_slice(&[bytes, &[0]].concat());
        variable.image.set(Some(Image { bytes, pointers: &[] }));
        Ok(self.node(ExprKind::Variable(variable), ty, loc))
    }
}
