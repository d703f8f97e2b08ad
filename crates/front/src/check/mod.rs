//! The rules of the language. The parser calls these as it goes, and they build the checked tree.

mod access;
mod atomic;
mod builtin;
mod call;
mod convert;
mod declare;
mod derive;
mod flow;
mod function;
mod math;
mod operation;
mod operator;
mod overload;
mod predeclared;
mod primary;
mod record;
mod scope;

use oxcl_ir::Extent;
use oxcl_target::{Capabilities, Capability};
use rustc_hash::FxHashMap;

pub use self::atomic::AtomicForm;
use self::builtin::Resolutions;
pub use self::declare::{Declaration, Storage};
use self::flow::Flow;
pub use self::operation::Operation;
pub use self::record::{Member, Packing};
use self::scope::Scope;
pub use self::scope::{Binding, Tag, Visible};
use crate::arith::Arith;
use crate::ast::{Expr, ExprKind, ExprRef, Unit};
use crate::constant::Evaluator;
use crate::session::{Reported, Result, Session};
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::Type;

pub struct Checker<'s, 'a> {
    pub session: &'s mut Session<'a>,
    pub unit: Unit<'a>,
    names: Scope<Binding<'a>>,
    tags: Scope<Tag<'a>>,
    /// The functions and variables with linkage, wherever they were declared.
    linked: FxHashMap<Symbol, Binding<'a>>,
    /// The function being defined, and then each block literal inside it.
    flows: Vec<Flow<'a>>,
    resolutions: Resolutions,
    /// The state of `#pragma OPENCL FP_CONTRACT`.
    pub contracts: bool,
    /// The extensions that a pragma has turned on.
    pub enabled: Capabilities,
    initialized_bytes: u64,
    ndrange: Option<Type<'a>>,
}

impl<'s, 'a> Checker<'s, 'a> {
    pub fn new(session: &'s mut Session<'a>) -> Self {
        Self {
            unit: Unit::default(),
            names: Scope::new(session.symbols.count()),
            tags: Scope::new(0),
            linked: FxHashMap::default(),
            flows: Vec::new(),
            resolutions: Resolutions::default(),
            contracts: !session.dialect.options.library,
            enabled: Capabilities::NONE,
            initialized_bytes: 0,
            ndrange: None,
            session,
        }
    }

    pub fn alloc<T>(&self, value: T) -> &'a T {
        self.session.arena.alloc(value)
    }

    pub fn alloc_slice<T: Copy>(&self, values: &[T]) -> &'a [T] {
        self.session.arena.alloc_slice_copy(values)
    }

    #[inline]
    pub fn node(&self, kind: ExprKind<'a>, ty: Type<'a>, loc: Loc) -> ExprRef<'a> {
        self.alloc(Expr { kind, ty, loc })
    }

    pub fn integer(&self, value: i128, arith: Arith, loc: Loc) -> ExprRef<'a> {
        self.node(ExprKind::Scalar(arith.wrap(value)), Type::scalar(arith), loc)
    }

    pub fn error(&mut self, loc: Loc, message: impl Into<String>) -> Reported {
        self.session.error(loc, message)
    }

    /// Reports `message` unless `rule` holds.
    #[inline]
    pub fn require(&mut self, rule: bool, loc: Loc, message: &str) -> Result<()> {
        if rule { Ok(()) } else { Err(self.error(loc, message)) }
    }

    /// Reports `message`, with the type in place of its `{}`.
    #[cold]
    pub fn type_error(&mut self, loc: Loc, message: &str, ty: Type) -> Reported {
        self.error(loc, message.replace("{}", &self.quote(ty)))
    }

    pub fn quote(&self, ty: Type) -> String {
        format!("'{}'", ty.spell(&self.session.symbols))
    }

    pub fn name(&self, symbol: Symbol) -> &'a str {
        self.session.symbols.name(symbol)
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.session.dialect.has(capability)
    }

    /// Reports that `what` is missing unless the dialect has the capability.
    pub fn require_capability(
        &mut self,
        capability: Capability,
        loc: Loc,
        what: &str,
    ) -> Result<()> {
        match self.has(capability) {
            true => Ok(()),
            false => {
                Err(self.error(loc, format!("{what} needs {}", self.describe_need(capability))))
            }
        }
    }

    /// For clang's extensions, which stay off until a pragma asks for them.
    pub fn require_enabled(&mut self, extension: Capability, loc: Loc, what: &str) -> Result<()> {
        if self.enabled.has(extension) || self.session.dialect.options.library {
            return Ok(());
        }
        Err(self
            .error(loc, format!("{what} needs '#pragma OPENCL EXTENSION {extension} : enable'")))
    }

    pub fn size_arith(&self, is_signed: bool) -> Arith {
        Arith::integer((self.session.dialect.target.address_bits() / 8).into(), is_signed)
    }

    pub fn extent(&mut self, ty: Type, loc: Loc) -> Result<Extent> {
        ty.extent(self.session.dialect.layout)
            .ok_or_else(|| self.type_error(loc, "the type {} is incomplete", ty))
    }

    pub fn evaluator(&self) -> Evaluator<'a> {
        Evaluator { arena: self.session.arena, layout: self.session.dialect.layout }
    }

    /// The value of an integer constant expression, if this is one.
    pub fn as_constant(&self, expr: ExprRef<'a>) -> Option<i128> {
        expr.ty.as_integer()?;
        Some(self.evaluator().scalar(expr)?.get())
    }

    pub fn constant(&mut self, expr: ExprRef<'a>, what: &str) -> Result<i128> {
        let expr = self.rvalue(expr)?;
        self.as_constant(expr)
            .ok_or_else(|| self.error(expr.loc, format!("{what} must be an integer constant")))
    }

    fn describe_need(&self, capability: Capability) -> String {
        let is_optional = capability.is_feature() && capability != Capability::CImages;
        match is_optional && self.session.dialect.version != 200 {
            true => format!("OpenCL C 2.0, or 3.0 or later with {capability}"),
            false => capability.to_string(),
        }
    }
}
