//! Declarations of functions, and the rules for kernels.

use oxcl_ir::{AddressSpace, Inlining, Opaque};
use oxcl_target::Capability;

use super::predeclared::SIZE_TYPES;
use super::{Binding, Checker, Declaration, Storage};
use crate::arith::Arith;
use crate::ast::{Function, Properties};
use crate::session::Result;
use crate::source::Loc;
use crate::types::{Contents, Kind, Signature, Type};

impl<'a> Properties<'a> {
    pub fn merged(self, later: Self) -> Self {
        Self {
            is_kernel: self.is_kernel || later.is_kernel,
            is_static: self.is_static || later.is_static,
            is_inline: self.is_inline || later.is_inline,
            is_weak: self.is_weak || later.is_weak,
            is_overloadable: self.is_overloadable || later.is_overloadable,
            inlining: if later.inlining == Inlining::Auto { self.inlining } else { later.inlining },
            label: later.label.or(self.label),
            required_size: later.required_size.or(self.required_size),
            size_hint: later.size_hint.or(self.size_hint),
            vector_hint: later.vector_hint.or(self.vector_hint),
            required_sub_group_size: later.required_sub_group_size.or(self.required_sub_group_size),
        }
    }
}

impl<'a> Checker<'_, 'a> {
    /// `param_locs` may be empty, if the function's type comes from a typedef.
    pub fn declare_function(
        &mut self,
        declaration: &Declaration<'a>,
        signature: &'a Signature<'a>,
        param_locs: &[Loc],
    ) -> Result<&'a Function<'a>> {
        let &Declaration { name, loc, storage, mut properties, .. } = declaration;
        properties.is_static = storage == Some(Storage::Static);
        self.require(self.name(name) != "main", loc, "a function cannot be called 'main'")?;
        let may_be_static = self.is_at_file_scope() && !properties.is_kernel;
        self.require(
            !properties.is_static || may_be_static,
            loc,
            "this function cannot be static",
        )?;
        if signature.is_variadic {
            self.require_enabled(Capability::ClangVariadicFunctions, loc, "a variadic function")?;
        }
        let latest = match self.lookup_innermost(name).or(self.linked.get(&name).copied()) {
            Some(Binding::Function(latest)) => Some(latest),
            Some(_) => return Err(self.conflict(name, loc, "conflicting declarations of")),
            None => None,
        };
        let function = match self.earlier_declaration(latest, declaration, signature)? {
            Some(earlier) => earlier,
            None => {
                let builtin = properties
                    .is_overloadable
                    .then(|| self.redeclared_builtin(name, signature))
                    .flatten();
                let function = self.alloc(Function {
                    overload: latest,
                    builtin,
                    ..Function::new(name, loc, signature)
                });
                self.linked.insert(name, Binding::Function(function));
                self.unit.functions.push(function);
                function
            }
        };
        let properties = function.properties.get().merged(properties);
        function.properties.set(properties);
        self.rebind(name, loc, self.linked[&name]);
        if properties.is_kernel {
            self.check_kernel(signature, param_locs, loc);
        } else if properties.required_size.or(properties.size_hint).is_some()
            || properties.vector_hint.is_some()
        {
            self.error(loc, "this attribute only applies to a kernel");
        }
        Ok(function)
    }

    fn earlier_declaration(
        &mut self,
        latest: Option<&'a Function<'a>>,
        &Declaration { name, loc, ty, properties, .. }: &Declaration<'a>,
        signature: &'a Signature<'a>,
    ) -> Result<Option<&'a Function<'a>>> {
        let same_params = |function: &&Function<'a>| {
            let params = function.signature.get().params;
            params.len() == signature.params.len()
                && params.iter().zip(signature.params).all(|(a, &b)| a.matches(b))
        };
        let is_plain = |function: &&Function| !function.properties.get().is_overloadable;
        let all = || latest.into_iter().flat_map(Function::overloads);
        let earlier = all()
            .find(same_params)
            .or_else(|| all().find(is_plain).filter(|_| !properties.is_overloadable));
        if earlier
            .is_some_and(|earlier| !ty.matches(Type::of(Kind::Function(earlier.signature.get()))))
        {
            return Err(self.conflict(name, loc, "conflicting types for"));
        }
        Ok(earlier)
    }

    /// Its errors leave the kernel declared, so that its body is checked too.
    fn check_kernel(&mut self, signature: &Signature<'a>, param_locs: &[Loc], loc: Loc) {
        if !signature.result.is_void() || signature.is_variadic {
            self.error(loc, "a kernel must return void and take a fixed number of arguments");
        }
        for (index, &ty) in signature.params.iter().enumerate() {
            if let Some(problem) = self.kernel_parameter_problem(ty) {
                self.type_error(param_locs.get(index).copied().unwrap_or(loc), problem, ty);
            }
        }
    }

    fn kernel_parameter_problem(&self, ty: Type<'a>) -> Option<&'static str> {
        const FORBIDDEN: &str = "a kernel parameter cannot have type {}";
        let is_lenient = self.enabled.has(Capability::ClangNonPortableKernelParamTypes);
        let allows_inner_pointers = is_lenient || self.session.dialect.is_at_least(200);
        match ty.kind {
            Kind::Pointer(&pointee) => {
                if matches!(pointee.address_space(), AddressSpace::Private | AddressSpace::Generic)
                {
                    Some(
                        "a kernel's pointer must be to global, constant or local memory, unlike {}",
                    )
                } else {
                    (pointee.pointee().is_some() && !allows_inner_pointers).then_some(FORBIDDEN)
                }
            }
            Kind::Opaque(Opaque::Event | Opaque::ClkEvent | Opaque::ReserveId)
            | Kind::Number(Arith::Bool, _) => Some(FORBIDDEN),
            Kind::Number(..) if SIZE_TYPES.contains(&self.name(ty.alias)) && !is_lenient => {
                Some(FORBIDDEN)
            }
            Kind::Record(_) if ty.contents().contains(Contents::DEVICE_ONLY) && !is_lenient => {
                Some("a kernel parameter cannot hold a bool or a handle, as {} does")
            }
            Kind::Record(_)
                if ty.contents().contains(Contents::POINTER) && !allows_inner_pointers =>
            {
                Some("before OpenCL C 2.0, a kernel parameter cannot hold a pointer, as {} does")
            }
            _ => None,
        }
    }
}
