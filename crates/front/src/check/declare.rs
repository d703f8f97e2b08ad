//! Declarations of typedefs and variables.

use oxcl_ir::{AddressSpace, Linkage, Opaque};
use oxcl_target::Capability;

use super::{Binding, Checker};
use crate::ast::{ExprKind, ExprRef, Initializer, Part, Properties, Variable};
use crate::limits;
use crate::session::Result;
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{Kind, Qualifiers, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Typedef,
    Static,
    Extern,
}

/// One declarator, with what the specifiers and attributes say of it.
#[derive(Clone, Copy)]
pub struct Declaration<'a> {
    pub name: Symbol,
    pub loc: Loc,
    pub ty: Type<'a>,
    pub storage: Option<Storage>,
    pub align: Option<u32>,
    pub may_be_unused: bool,
    pub properties: Properties<'a>,
}

impl<'a> Checker<'_, 'a> {
    pub fn declare_typedef(&mut self, declaration: &Declaration<'a>) -> Result<()> {
        let &Declaration { name, loc, ty, align, .. } = declaration;
        if let Some(Binding::Typedef(old)) = self.lookup_innermost(name)
            && old.matches(ty)
            && (old.qualifiers, old.space) == (ty.qualifiers, ty.space)
        {
            return Ok(());
        }
        let align = align.map(|bytes| bytes.ilog2() as u8).or(ty.align);
        self.bind(name, loc, Binding::Typedef(self.alloc(Type { alias: name, align, ..ty })))
    }

    pub fn declare_variable(
        &mut self,
        declaration: &Declaration<'a>,
        is_initialized: bool,
    ) -> Result<&'a Variable<'a>> {
        let &Declaration { name, loc, mut ty, storage, align, .. } = declaration;
        self.require_half_support(ty.innermost(), loc)?;
        if ty.is_void() || (ty.is_resource() && !ty.is_opaque(Opaque::Sampler)) {
            return Err(self.type_error(loc, "a variable cannot have type {}", ty));
        }
        ty = ty.in_space(self.space_of(declaration)?);
        if let Kind::Block(_) = ty.kind {
            self.require(is_initialized, loc, "a block variable needs an initializer")?;
            ty.qualifiers |= Qualifiers::CONST;
        }
        let is_defined = storage != Some(Storage::Extern) || is_initialized;
        let natural = match is_defined && !is_initialized {
            true => Some(self.extent(ty, loc)?),
            false => ty.element().unwrap_or(ty).extent(self.session.dialect.layout),
        };
        if let Some(align) = align {
            ty.align = Some(align.max(natural.map_or(1, |natural| natural.align)).ilog2() as u8);
        }
        match (ty.address_space(), is_initialized) {
            (AddressSpace::Local, true) => {
                return Err(
                    self.error(loc, "a variable in local memory cannot have an initializer")
                );
            }
            (AddressSpace::Constant, false) if is_defined => {
                return Err(self.error(loc, "a variable in constant memory needs an initializer"));
            }
            _ => {}
        }
        let mut variable = Variable::new(name, loc, ty, self.flows.len() as u32);
        variable.is_defined.set(is_defined);
        if !self.is_at_file_scope() && storage != Some(Storage::Extern) {
            let variable = self.alloc(variable);
            if let Some(flow) = self.flows.last_mut().filter(|_| !declaration.may_be_unused) {
                flow.variables.push(variable);
            }
            return self.bind(name, loc, Binding::Variable(variable)).map(|()| variable);
        }
        let may_initialize = self.is_at_file_scope() || !is_initialized;
        self.require(may_initialize, loc, "an 'extern' in a function cannot have an initializer")?;
        if storage != Some(Storage::Static) {
            variable.linkage = Linkage::External;
        }
        self.link_variable(variable, is_initialized)
    }

    /// Joins a variable that has linkage to any earlier declaration of it.
    fn link_variable(
        &mut self,
        new: Variable<'a>,
        is_initialized: bool,
    ) -> Result<&'a Variable<'a>> {
        let (name, loc, ty) = (new.name, new.loc, new.ty.get());
        let variable = match self.lookup_innermost(name).or(self.linked.get(&name).copied()) {
            None => {
                let variable = self.alloc(new);
                self.linked.insert(name, Binding::Variable(variable));
                self.unit.variables.push(variable);
                variable
            }
            Some(Binding::Variable(old))
                if old.ty.get().matches(ty) && old.ty.get().space == ty.space =>
            {
                if is_initialized && old.initializer.get().is_some() {
                    return Err(self.conflict(name, loc, "redefinition of"));
                }
                if ty.extent(self.session.dialect.layout).is_some() {
                    old.ty.set(ty);
                }
                old.is_defined.set(old.is_defined.get() || new.is_defined.get());
                old
            }
            Some(_) => return Err(self.conflict(name, loc, "conflicting declarations of")),
        };
        self.rebind(name, loc, Binding::Variable(variable));
        Ok(variable)
    }

    /// The address space of a variable, if OpenCL allows it there.
    fn space_of(
        &mut self,
        &Declaration { loc, ty, storage, .. }: &Declaration<'a>,
    ) -> Result<AddressSpace> {
        use AddressSpace::*;
        let is_sampler = ty.is_opaque(Opaque::Sampler);
        let has_globals = self.has(Capability::CProgramScopeGlobalVariables);
        if is_sampler && matches!(ty.space, Some(Global | Local)) {
            return Err(self.error(loc, "a sampler cannot be in global or local memory"));
        }
        if self.is_at_file_scope() || storage.is_some() {
            if matches!(ty.kind, Kind::Opaque(Opaque::Event | Opaque::ClkEvent | Opaque::ReserveId))
            {
                return Err(self.type_error(
                    loc,
                    "a program-scope variable cannot have type {}",
                    ty,
                ));
            }
            if storage == Some(Storage::Static)
                && !self.is_at_file_scope()
                && ty.space != Some(Constant)
            {
                let what = "a static variable in a function";
                self.require_capability(Capability::CProgramScopeGlobalVariables, loc, what)?;
            }
            return match ty.space {
                Some(Constant) => Ok(Constant),
                None if is_sampler && ty.is_const() => Ok(Constant),
                _ if is_sampler => Err(self.error(loc, "a program-scope sampler must be constant")),
                None | Some(Global) if has_globals => Ok(Global),
                _ if has_globals => Err(self
                    .error(loc, "a program-scope variable must be in global or constant memory")),
                _ => Err(self.error(loc, "a program-scope variable must be in constant memory")),
            };
        }
        match ty.address_space() {
            Private => Ok(Private),
            space @ (Local | Constant) => {
                self.require(!ty.is_opaque(Opaque::Event), loc, "an event_t must be private")?;
                if self.is_in_kernel_scope() || (is_sampler && space == Constant) {
                    return Ok(space);
                }
                let place = "can only be declared in the outermost scope of a kernel";
                Err(self.error(loc, format!("a variable in {space} memory {place}")))
            }
            space => {
                Err(self.error(loc, format!("a function's variable cannot be in {space} memory")))
            }
        }
    }

    /// `ty` is the declared type as the initializer completes it.
    pub fn initialize(
        &mut self,
        variable: &'a Variable<'a>,
        ty: Type<'a>,
        parts: &[Part<'a>],
    ) -> Result<()> {
        let ty = Type { kind: ty.kind, ..variable.ty.get() };
        variable.ty.set(ty);
        if matches!(ty.kind, Kind::Atomic(_)) && ty.space != Some(AddressSpace::Global) {
            return Err(self.error(variable.loc, "only a global atomic can have an initializer"));
        }
        let initializer = self.alloc(Initializer { parts: self.alloc_slice(parts) });
        if !variable.is_private() {
            let end = parts.iter().map(|part| self.evaluator().end_of(part)).max();
            self.count_initialized(end.unwrap_or(0), variable.loc)?;
            let image = self.evaluator().image(initializer);
            let message = "the initializer of a variable with static storage must be constant";
            variable.image.set(Some(image.map_err(|loc| self.error(loc, message))?));
        }
        variable.initializer.set(Some(initializer));
        let is_fixed =
            (ty.is_const() || ty.space == Some(AddressSpace::Constant)) && !ty.is_volatile();
        if let [Part { value, .. }] = parts
            && is_fixed
            && !ty.is_aggregate()
            && value.ty.matches(ty)
            && is_literal(value)
        {
            variable.value.set(Some(value));
        }
        Ok(())
    }

    pub fn count_initialized(&mut self, bytes: u64, loc: Loc) -> Result<()> {
        self.initialized_bytes += bytes;
        if self.initialized_bytes > limits::INITIALIZED_BYTES {
            return Err(self.session.over_limit(
                loc,
                limits::INITIALIZED_BYTES,
                "bytes of initialized data",
            ));
        }
        Ok(())
    }

    pub fn compound_literal(
        &mut self,
        mut ty: Type<'a>,
        parts: &[Part<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        self.require_storable(ty, loc, "a compound literal cannot have type {}")?;
        if self.flows.is_empty() {
            let has_globals = self.has(Capability::CProgramScopeGlobalVariables);
            let default = if has_globals { AddressSpace::Global } else { AddressSpace::Constant };
            ty.space = ty.space.filter(|&space| space == AddressSpace::Constant).or(Some(default));
        } else {
            let is_private = ty.address_space() == AddressSpace::Private;
            self.require(is_private, loc, "a compound literal in a function must be private")?;
        }
        let variable = self.alloc(Variable::new(Symbol::EMPTY, loc, ty, self.flows.len() as u32));
        self.initialize(variable, ty, parts)?;
        Ok(self.node(ExprKind::CompoundLiteral(variable), variable.ty.get(), loc))
    }
}

/// A scalar constant, or a sampler made from one.
fn is_literal(value: ExprRef) -> bool {
    match value.kind {
        ExprKind::Convert(bits) => {
            value.ty.is_opaque(Opaque::Sampler) && bits.as_scalar().is_some()
        }
        _ => value.as_scalar().is_some(),
    }
}
