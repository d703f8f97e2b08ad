//! Calls of the builtins in the table.

use std::sync::Arc;

use oxcl_ir::{AddressSpace, Opaque, Signature};
use oxcl_ops::{self as ops, Builtin, Environment, Form, Overload, Pointee};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Checker;
use super::convert::is_null;
use super::overload::{Rank, Ranks, best, is_better, rank};
use crate::arith::Arith;
use crate::ast::{Callee, ExprKind, ExprRef};
use crate::session::{Reported, Result};
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{self, Kind, Qualifiers, Type};

type Args<'a> = SmallVec<[ExprRef<'a>; 8]>;

/// All that overload resolution sees of an argument: its type, and whether it is constant, and null.
type Shape = (ops::Type, bool, bool);

#[derive(Default)]
pub struct Resolutions {
    by_call: FxHashMap<(Symbol, Environment, SmallVec<[Shape; 4]>), u32>,
    by_signature: FxHashMap<Arc<Signature>, u32>,
    /// For each name that the program gives a function, the builtin that has it too.
    beside: FxHashMap<Symbol, Option<Builtin>>,
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn builtin_beside(&mut self, name: Symbol) -> Option<Builtin> {
        let session = &*self.session;
        *self.resolutions.beside.entry(name).or_insert_with(|| {
            let builtin = ops::lookup(session.symbols.name(name))?;
            builtin.is_visible(&session.dialect.builtins()).then_some(builtin)
        })
    }

    /// Whether the builtin suits the arguments better than the program's own best function.
    pub(super) fn builtin_beats(
        &mut self,
        builtin: Builtin,
        own: Option<&Ranks>,
        args: &[ExprRef<'a>],
    ) -> bool {
        if own.is_some_and(|own| own.iter().all(|&rank| rank == Rank::Exact)) {
            return false;
        }
        let candidates = self.candidates(builtin, self.session.dialect.builtins(), args, true);
        best(&candidates).is_some_and(|best| own.is_none_or(|own| is_better(&best.1, own)))
    }

    /// The builtin that a function of this name and type would be, if it were never defined.
    pub(super) fn redeclared_builtin(
        &mut self,
        name: Symbol,
        signature: &types::Signature,
    ) -> Option<u32> {
        let params: Option<Vec<_>> = signature.params.iter().map(|&ty| self.to_table(ty)).collect();
        let builtin = self.builtin_beside(name).filter(|builtin| builtin.form() == Form::Plain)?;
        let found = builtin.exact(&params?, &self.session.dialect.builtins())?.signature;
        let is_same =
            !signature.is_variadic && self.table_type(found.result).matches(signature.result);
        is_same.then(|| self.intern_signature(found))
    }

    fn to_table(&self, ty: Type) -> Option<ops::Type> {
        let is_ndrange = |ty: Type| self.ndrange.is_some_and(|ndrange| ndrange.matches(ty));
        Some(match ty.kind {
            Kind::Number(arith, lanes) => ops::Type::Number(arith.element()?, lanes),
            Kind::Opaque(opaque) => ops::Type::Opaque(opaque),
            Kind::Pipe(access, _) => ops::Type::Opaque(Opaque::Pipe(access)),
            Kind::Block(block) if block.closure.is_some() => ops::Type::Block,
            Kind::Record(_) if is_ndrange(ty) => ops::Type::NdRange,
            Kind::Pointer(&pointee) => ops::Type::Pointer(ops::Pointer {
                to: match pointee.kind {
                    Kind::Void => Pointee::Void,
                    Kind::Number(arith, lanes) => Pointee::Number(arith.element()?, lanes),
                    Kind::Atomic(arith) => Pointee::Atomic(arith.element()?),
                    Kind::AtomicFlag => Pointee::AtomicFlag,
                    Kind::Opaque(opaque) => Pointee::Opaque(opaque),
                    _ => return None,
                },
                space: pointee.address_space(),
                is_const: pointee.is_const(),
                is_volatile: pointee.is_volatile(),
            }),
            _ => return None,
        })
    }

    /// Pipes and blocks have more to their types than the table says, and come back as `void`.
    fn table_type(&mut self, ty: ops::Type) -> Type<'a> {
        match ty {
            ops::Type::Void | ops::Type::Block | ops::Type::Opaque(Opaque::Pipe(_)) => Type::VOID,
            ops::Type::Number(element, lanes) => Type::number(element.into(), lanes),
            ops::Type::Opaque(opaque) => Type::of(Kind::Opaque(opaque)),
            ops::Type::NdRange => self.ndrange_type().unwrap_or(Type::VOID),
            ops::Type::Pointer(ops::Pointer { to, space, is_const, is_volatile }) => {
                let mut pointee = match to {
                    Pointee::Void => Type::VOID,
                    Pointee::Number(element, lanes) => Type::number(element.into(), lanes),
                    Pointee::Atomic(element) => Type::of(Kind::Atomic(element.into())),
                    Pointee::AtomicFlag => Type::of(Kind::AtomicFlag),
                    Pointee::Opaque(opaque) => Type::of(Kind::Opaque(opaque)),
                    Pointee::NdRange => self.table_type(ops::Type::NdRange),
                };
                pointee.qualifiers.set(Qualifiers::CONST, is_const);
                pointee.qualifiers.set(Qualifiers::VOLATILE, is_volatile);
                self.pointer_to_object(pointee.in_space(space))
            }
        }
    }

    fn rank_against(&mut self, arg: ExprRef<'a>, param: ops::Type) -> Option<Rank> {
        match self.to_table(arg.ty) == Some(param) {
            true => Some(Rank::Exact),
            false => rank(arg, self.table_type(param)).filter(|_| !arg.ty.is_void()),
        }
    }

    /// The overloads that the arguments could be converted for, among the allowed or the gated ones.
    fn candidates(
        &mut self,
        builtin: Builtin,
        environment: Environment,
        args: &[ExprRef<'a>],
        allowed: bool,
    ) -> Vec<(Overload, Ranks)> {
        let is_variadic = builtin.form() == Form::Variadic;
        let overloads = builtin.overloads(&environment).filter(|overload| {
            let count = overload.signature.params.len();
            environment.allows(overload.gate) == allowed
                && (count == args.len() || (is_variadic && count < args.len()))
        });
        let ranked = overloads.filter_map(|overload| {
            let pairs = args.iter().zip(&overload.signature.params);
            let ranks =
                pairs.map(|(arg, &param)| self.rank_against(arg, param)).collect::<Option<_>>()?;
            Some((overload, ranks))
        });
        ranked.collect()
    }

    fn intern_signature(&mut self, signature: Signature) -> u32 {
        let builtins = &mut self.unit.builtins;
        *self.resolutions.by_signature.entry(signature.into()).or_insert_with_key(|signature| {
            builtins.push(signature.clone());
            builtins.len() as u32 - 1
        })
    }

    fn resolve(
        &mut self,
        name: Symbol,
        builtin: Builtin,
        environment: Environment,
        args: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<u32> {
        let shape = |arg: &ExprRef<'a>| {
            Some((self.to_table(arg.ty)?, arg.as_scalar().is_some(), is_null(arg)))
        };
        let key = args
            .iter()
            .map(shape)
            .collect::<Option<SmallVec<_>>>()
            .map(|shapes| (name, environment, shapes));
        if let Some(&index) = key.as_ref().and_then(|key| self.resolutions.by_call.get(key)) {
            return Ok(index);
        }
        let exact = key.as_ref().and_then(|(.., shapes)| {
            let types: SmallVec<[_; 8]> = shapes.iter().map(|shape| shape.0).collect();
            builtin.exact(&types, &environment)
        });
        let overload = match exact {
            Some(overload) => overload,
            None => {
                let candidates = self.candidates(builtin, environment, args, true);
                let best = best(&candidates).map(|best| best.0.clone());
                best.ok_or_else(|| {
                    self.explain(name, builtin, environment, args, &candidates, loc)
                })?
            }
        };
        let index = self.intern_signature(overload.signature);
        self.resolutions.by_call.extend(key.map(|key| (key, index)));
        Ok(index)
    }

    fn explain(
        &mut self,
        name: Symbol,
        builtin: Builtin,
        environment: Environment,
        args: &[ExprRef<'a>],
        fitting: &[(Overload, Ranks)],
        loc: Loc,
    ) -> Reported {
        if !builtin.is_visible(&environment) {
            return self.undeclared(name, loc, "");
        }
        let gated = self.candidates(builtin, environment, args, false);
        let is_nearer =
            |gated: &&(_, Ranks)| fitting.iter().all(|other| is_better(&gated.1, &other.1));
        if let Some((overload, _)) = best(&gated).filter(is_nearer) {
            let (call, missing) = (self.spell_call(name, args), environment.missing(overload.gate));
            return self.error(loc, format!("'{call}' needs {missing}"));
        }
        let reported = self.unresolved(name, args, fitting.is_empty(), loc);
        let mut nearest: Vec<Overload> = match fitting {
            [] => builtin.overloads(&environment).filter(|o| environment.allows(o.gate)).collect(),
            _ => fitting.iter().map(|candidate| candidate.0.clone()).collect(),
        };
        nearest.sort_by_cached_key(|overload| {
            let params = &overload.signature.params;
            let cost = |(arg, &param): (&ExprRef<'a>, _)| match self.rank_against(arg, param) {
                Some(rank) => rank as usize,
                None => {
                    16 + usize::from(
                        self.to_table(arg.ty).map(ops::Type::lanes) != Some(param.lanes()),
                    )
                }
            };
            32 * params.len().abs_diff(args.len())
                + args.iter().zip(params).map(cost).sum::<usize>()
        });
        for overload in nearest.iter().take(Self::MOST_CANDIDATES) {
            self.session.note(Loc::default(), format!("candidate: {}", overload.signature));
        }
        reported
    }

    /// The arguments are rvalues.
    pub(super) fn call_builtin(
        &mut self,
        name: Symbol,
        args: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let dialect = &self.session.dialect;
        let object = args.first().and_then(|first| first.ty.pointee());
        // Before OpenCL C 2.0, only `cl_ext_float_atomics` can have declared an atomic type.
        let is_early_atomic =
            dialect.version < 200 && object.is_some_and(|ty| matches!(ty.kind, Kind::Atomic(_)));
        let environment =
            if is_early_atomic { dialect.newest_builtins() } else { dialect.builtins() };
        self.call_builtin_in(environment, name, args, loc)
    }

    /// A call in any language version, on behalf of a `__builtin_*` function.
    pub(super) fn call_newest_builtin(
        &mut self,
        name: &'static str,
        args: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let name = self.session.symbols.intern(name.as_bytes());
        let args: Args = args.iter().map(|arg| self.rvalue(arg)).collect::<Result<_>>()?;
        self.call_builtin_in(self.session.dialect.newest_builtins(), name, &args, loc)
    }

    fn call_builtin_in(
        &mut self,
        environment: Environment,
        name: Symbol,
        args: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let text = self.name(name);
        let Some(builtin) = ops::lookup(text) else {
            let Some(ty) = text.strip_prefix("as_").and_then(|to| self.number_type_named(to))
            else {
                return Err(self.undeclared(name, loc, "call of the undeclared function"));
            };
            self.require(args.len() == 1, loc, "expected 1 argument")?;
            return self.reinterpret(args[0], ty, loc);
        };
        let index = self.resolve(name, builtin, environment, args, loc)?;
        let signature = self.unit.builtins[index as usize].clone();
        let mut converted = Args::new();
        for (&arg, &param) in args.iter().zip(&signature.params) {
            let param = self.table_type(param);
            converted.push(if param.is_void() {
                arg
            } else {
                self.convert(arg, param, "an argument")?
            });
        }
        let mut result = self.table_type(signature.result);
        let rest = &args[converted.len()..];
        match builtin.form() {
            Form::Plain => self.check_block_argument(&converted, None)?,
            Form::KeepsPointee => {
                let spaces = args[0].ty.pointee().zip(result.pointee());
                if let Some((pointee, target)) = spaces {
                    result = self.pointer_to_object(pointee.in_space(target.address_space()));
                }
            }
            Form::Pipe => self.append_packet(args, &mut converted, loc)?,
            Form::Variadic if converted.last().is_some_and(|last| last.closure().is_some()) => {
                self.complete_enqueue(&mut converted, rest, loc)?;
            }
            Form::Variadic => {
                for &arg in rest {
                    converted.push(self.printf_argument(arg)?);
                }
            }
        }
        let mut index = index;
        if converted.len() > signature.params.len() {
            let params =
                converted.iter().map(|arg| self.to_table(arg.ty).unwrap_or(ops::Type::Void));
            index = self
                .intern_signature(Signature { params: params.collect(), ..(*signature).clone() });
        }
        Ok(self.call_node(Callee::Builtin(index), &converted, result, loc))
    }

    fn printf_argument(&mut self, arg: ExprRef<'a>) -> Result<ExprRef<'a>> {
        let arg = self.variadic_argument(arg)?;
        Ok(match arg.ty.kind {
            Kind::Number(arith, _) if arith.element().is_none() => {
                self.cast(arg, Type::scalar(Arith::integer(8, arith.is_signed())))
            }
            Kind::Number(..) => arg,
            Kind::Pointer(_) if self.to_table(arg.ty).is_some() => arg,
            Kind::Pointer(&pointee) => {
                self.cast(arg, self.pointer_to_object(Type::VOID.within(pointee)))
            }
            _ => {
                return Err(self.type_error(
                    arg.loc,
                    "printf cannot print {}",
                    arg.ty.unqualified(),
                ));
            }
        })
    }

    /// Checks the packet pointer of a pipe builtin, and appends the packet's size and alignment.
    fn append_packet(
        &mut self,
        written: &[ExprRef<'a>],
        args: &mut Args<'a>,
        loc: Loc,
    ) -> Result<()> {
        let Kind::Pipe(_, &packet) = written[0].ty.kind else { return Ok(()) };
        let pointer =
            written.last().filter(|last| last.ty.pointee().is_some_and(|to| !to.matches(packet)));
        if let Some(pointer) = pointer {
            return Err(self.type_error(
                pointer.loc,
                "expected a pointer to a packet of type {}",
                packet,
            ));
        }
        let extent = self.extent(packet, loc)?;
        args.extend(
            [extent.size, extent.align.into()].map(|n| self.integer(n.into(), Arith::UInt, loc)),
        );
        Ok(())
    }

    /// A block that is to be a kernel takes only local pointers, `sizes` of them if that is known.
    fn check_block_argument(&mut self, args: &[ExprRef<'a>], sizes: Option<usize>) -> Result<()> {
        let Some(&block) = args.last() else { return Ok(()) };
        let Kind::Block(ty) = block.ty.kind else { return Ok(()) };
        let is_local = |param: &Type| {
            param.pointee().is_some_and(|to| to.is_void() && to.space == Some(AddressSpace::Local))
        };
        let (params, loc) = (ty.signature.params, block.loc);
        self.require(ty.signature.result.is_void(), loc, "an enqueued block must return void")?;
        self.require(
            params.iter().all(is_local),
            loc,
            "an enqueued block can only take 'local void *'",
        )?;
        let message = "enqueue_kernel needs one size for each parameter of the block";
        self.require(sizes.is_none_or(|count| count == params.len()), loc, message)
    }

    /// Brings `enqueue_kernel` to its one form in the IR: with events, and then the local sizes.
    fn complete_enqueue(
        &mut self,
        args: &mut Args<'a>,
        sizes: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<()> {
        self.check_block_argument(args, Some(sizes.len()))?;
        if args.len() == 4 {
            let event = Type::of(Kind::Opaque(Opaque::ClkEvent)).in_space(AddressSpace::Generic);
            let [waited, returned] = [Qualifiers::CONST, Qualifiers::empty()].map(|qualifiers| {
                self.node(ExprKind::Null, self.pointer_to_object(Type { qualifiers, ..event }), loc)
            });
            args.insert_from_slice(3, &[self.integer(0, Arith::UInt, loc), waited, returned]);
        }
        for &size in sizes {
            self.require(
                size.ty.as_integer().is_some(),
                size.loc,
                "a local size must be an integer",
            )?;
            args.push(self.cast(size, Type::UINT));
        }
        Ok(())
    }
}
