//! GCC's `__sync_*` and `__atomic_*` functions, and clang's `__scoped_atomic_*`, on plain objects.

use oxcl_ir::{AddressSpace, AtomicOp, Ordering, Scope};
use oxcl_target::{Capability, Family};

use super::Checker;
use crate::arith::{Arith, BinaryOp, UnaryOp};
use crate::ast::{Atomic, Callee, ExprRef, Primitive};
use crate::session::Result;
use crate::source::Loc;
use crate::types::Type;

#[derive(Clone, Copy)]
enum Action {
    Update {
        name: &'static str,
        gives_new: bool,
    },
    /// A load, a store or an exchange, whose values may go through pointers.
    Move {
        op: AtomicOp,
        is_indirect: bool,
    },
    CompareExchange {
        is_indirect: bool,
    },
    CompareAndSwap {
        gives_truth: bool,
    },
    TestAndSet,
    Clear,
    Fence,
    IsLockFree,
}

/// What a function's name says.
#[derive(Clone, Copy)]
pub struct AtomicForm {
    action: Action,
    /// How many of the last arguments are memory orders.
    orders: usize,
    /// Whether a scope follows those.
    has_scope: bool,
}

impl AtomicForm {
    pub fn named(name: &str) -> Option<Self> {
        if let Some(name) = name.strip_prefix("__sync_") {
            return Some(Self { action: sync_action(name)?, orders: 0, has_scope: false });
        }
        let scoped = name.strip_prefix("__scoped_atomic_");
        let action = atomic_action(scoped.or(name.strip_prefix("__atomic_"))?)?;
        let orders = match action {
            Action::CompareExchange { .. } => 2,
            Action::IsLockFree => 0,
            _ => 1,
        };
        Some(Self { action, orders, has_scope: scoped.is_some() })
    }
}

fn update(name: &str, before: &str, after: &str) -> Option<Action> {
    const NAMES: &str = "add sub and or xor nand min max umin umax";
    let (name, gives_new) = match name.strip_prefix(before) {
        Some(name) => (name, false),
        None => (name.strip_suffix(after)?, true),
    };
    Some(Action::Update { name: NAMES.split(' ').find(|&known| known == name)?, gives_new })
}

fn sync_action(name: &str) -> Option<Action> {
    Some(match name {
        "val_compare_and_swap" => Action::CompareAndSwap { gives_truth: false },
        "bool_compare_and_swap" => Action::CompareAndSwap { gives_truth: true },
        "lock_test_and_set" | "swap" => Action::Move { op: AtomicOp::Exchange, is_indirect: false },
        "lock_release" => Action::Clear,
        "synchronize" => Action::Fence,
        _ => update(name, "fetch_and_", "_and_fetch")?,
    })
}

fn atomic_action(name: &str) -> Option<Action> {
    let is_indirect = !name.ends_with("_n");
    Some(match name {
        "load" | "load_n" => Action::Move { op: AtomicOp::Load, is_indirect },
        "store" | "store_n" => Action::Move { op: AtomicOp::Store, is_indirect },
        "exchange" | "exchange_n" => Action::Move { op: AtomicOp::Exchange, is_indirect },
        "compare_exchange" | "compare_exchange_n" => Action::CompareExchange { is_indirect },
        "test_and_set" => Action::TestAndSet,
        "clear" => Action::Clear,
        "thread_fence" | "signal_fence" => Action::Fence,
        "always_lock_free" | "is_lock_free" => Action::IsLockFree,
        _ => update(name, "fetch_", "_fetch")?,
    })
}

/// The object of a call, and how strongly the call orders memory.
#[derive(Clone, Copy)]
struct Object<'a> {
    pointer: ExprRef<'a>,
    ty: Type<'a>,
    /// The unsigned integer of the same size.
    bits: Arith,
    ordering: Ordering,
    scope: Scope,
    loc: Loc,
}

impl<'a> Checker<'_, 'a> {
    pub fn atomic(
        &mut self,
        AtomicForm { action, orders, has_scope }: AtomicForm,
        args: &[ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let operands = args.len().checked_sub(orders + usize::from(has_scope));
        let operands = operands.ok_or_else(|| self.error(loc, "wrong number of arguments"))?;
        let (operands, modes) = args.split_at(operands);
        let ordering = self.ordering(&modes[..orders]);
        let scope = self.scope(modes.get(orders).copied());
        let mut result = match (action, operands) {
            (Action::Fence, []) => self.call_node(
                Callee::Primitive(Primitive::Fence(ordering, scope)),
                &[],
                Type::VOID,
                loc,
            ),
            (Action::IsLockFree, &[bytes, _]) => {
                let bytes = self.constant(bytes, "a size")?;
                self.integer(self.has_atomics_of(bytes).into(), Arith::Bool, loc)
            }
            (_, &[pointer, ref values @ ..]) => {
                let object = self.atomic_object(action, pointer, ordering, scope, loc)?;
                self.atomic_action(action, object, values)?
            }
            _ => return Err(self.error(loc, "wrong number of arguments")),
        };
        for &mode in modes {
            let mode = self.convert(mode, Type::INT, "an argument")?;
            if mode.as_scalar().is_none() {
                result = self.comma(mode, result, loc)?;
            }
        }
        Ok(result)
    }

    /// One order that is as strong as all of `orders`. The strongest stands for an unknown one.
    fn ordering(&self, orders: &[ExprRef<'a>]) -> Ordering {
        let known = |order: &ExprRef<'a>| match self.as_constant(order) {
            Some(0) => Ordering::Relaxed,
            Some(1 | 2) => Ordering::Acquire,
            Some(3) => Ordering::Release,
            Some(4) => Ordering::AcqRel,
            _ => Ordering::SeqCst,
        };
        let both = |success, failure| match (success, failure) {
            _ if success == failure || failure == Ordering::Relaxed => success,
            _ => Ordering::SeqCst,
        };
        orders.iter().map(known).reduce(both).unwrap_or(Ordering::SeqCst)
    }

    fn scope(&self, scope: Option<ExprRef<'a>>) -> Scope {
        match scope.and_then(|scope| self.as_constant(scope)) {
            Some(1) => Scope::Device,
            Some(2..=4) => Scope::WorkGroup,
            _ if self.session.dialect.target.has(Capability::CAtomicScopeAllDevices) => {
                Scope::System
            }
            _ => Scope::Device,
        }
    }

    fn has_atomics_of(&self, bytes: i128) -> bool {
        match bytes {
            1 | 2 => !matches!(self.session.dialect.target.family(), Family::Spirv | Family::R600),
            4 => self.has(Capability::GlobalInt32BaseAtomics),
            8 => self.has(Capability::Int64BaseAtomics),
            _ => false,
        }
    }

    fn atomic_object(
        &mut self,
        action: Action,
        pointer: ExprRef<'a>,
        ordering: Ordering,
        scope: Scope,
        loc: Loc,
    ) -> Result<Object<'a>> {
        let pointer = self.rvalue(pointer)?;
        let mut ty = self.deref(pointer, pointer.loc)?.ty;
        let is_fixed = ty.is_const() || ty.space == Some(AddressSpace::Constant);
        if is_fixed && !matches!(action, Action::Move { op: AtomicOp::Load, .. }) {
            return Err(self.type_error(loc, "cannot assign to an object of type {}", ty));
        }
        let scope = match ty.address_space() {
            AddressSpace::Local => scope.min(Scope::WorkGroup),
            _ => scope,
        };
        if matches!(action, Action::TestAndSet) || (matches!(action, Action::Clear) && ty.is_void())
        {
            ty = Type::scalar(Arith::UChar);
        }
        let extent = self.extent(ty, loc)?;
        if !self.has_atomics_of(extent.size.into()) || u64::from(extent.align) < extent.size {
            return Err(self.type_error(loc, "the target has no atomics on {}", ty.unqualified()));
        }
        let bits = Arith::integer(extent.size as u32, false);
        Ok(Object { pointer, ty: ty.unqualified(), bits, ordering, scope, loc })
    }

    fn atomic_action(
        &mut self,
        action: Action,
        object: Object<'a>,
        values: &[ExprRef<'a>],
    ) -> Result<ExprRef<'a>> {
        use AtomicOp::{CompareExchange, Exchange, Load, Store};
        let loc = object.loc;
        match (action, values) {
            (Action::Update { name, gives_new }, &[value]) => {
                self.atomic_update(object, name, gives_new, value)
            }
            (Action::Move { op: Load, is_indirect: false }, []) => {
                self.bits_to_value(object, self.on_bits(object, Load, &[]))
            }
            (Action::Move { op: op @ (Store | Exchange), is_indirect: false }, &[value]) => {
                let value = self.value_to_bits(object, value)?;
                let old = self.on_bits(object, op, &[value]);
                if op == Store { Ok(old) } else { self.bits_to_value(object, old) }
            }
            (Action::Move { op: Store, is_indirect: true }, &[value]) => {
                let value = self.bits_at(object, value)?;
                Ok(self.on_bits(object, Store, &[value]))
            }
            (Action::Move { op, is_indirect: true }, &[ref value @ .., result])
                if op != Store && value.len() == usize::from(op == Exchange) =>
            {
                let value = value.first().map(|value| self.bits_at(object, value)).transpose()?;
                let (result, old) =
                    (self.bits_at(object, result)?, self.on_bits(object, op, value.as_slice()));
                self.assign(result, old, loc).map(|stored| self.cast(stored, Type::VOID))
            }
            (Action::CompareExchange { is_indirect }, &[expected, desired, is_weak]) => {
                let desired = match is_indirect {
                    true => self.bits_at(object, desired)?,
                    false => self.value_to_bits(object, desired)?,
                };
                let succeeded = self.compare_exchange(object, expected, desired)?;
                self.comma(self.cast(is_weak, Type::VOID), succeeded, loc)
            }
            (Action::CompareAndSwap { gives_truth }, &[expected, desired]) => {
                let expected = self.value_to_bits(object, expected)?;
                let (expected, again) = self.evaluated_once(expected, loc)?;
                let desired = self.value_to_bits(object, desired)?;
                let old = self.on_bits(object, CompareExchange, &[expected, desired]);
                if !gives_truth {
                    return self.bits_to_value(object, old);
                }
                let is_same = self.binary(BinaryOp::Equal, old, again, loc)?;
                Ok(self.cast(is_same, Type::scalar(Arith::Bool)))
            }
            (Action::TestAndSet, []) => {
                let old = self.on_bits(object, Exchange, &[self.integer(1, object.bits, loc)]);
                Ok(self.cast(old, Type::scalar(Arith::Bool)))
            }
            (Action::Clear, []) => {
                Ok(self.on_bits(object, Store, &[self.integer(0, object.bits, loc)]))
            }
            _ => Err(self.error(loc, "wrong number of arguments")),
        }
    }

    fn atomic_update(
        &mut self,
        object: Object<'a>,
        name: &str,
        gives_new: bool,
        mut value: ExprRef<'a>,
    ) -> Result<ExprRef<'a>> {
        let Object { pointer, ty, ordering, scope, loc, .. } = object;
        // An update of a pointer counts in bytes.
        let arith = ty.as_scalar().or(ty.pointee().map(|_| object.bits));
        let op =
            arith.filter(|&arith| arith != Arith::Bool).and_then(|arith| update_op(name, arith));
        let Some((arith, op)) = arith.zip(op) else {
            return Err(self.type_error(loc, "this atomic operation does not apply to {}", ty));
        };
        value = self.convert(value, Type::scalar(arith), "an argument")?;
        if arith.is_float() {
            self.require_capability(Capability::FloatAtomics, loc, "atomic arithmetic on floats")?;
            if name == "sub" {
                value = self.fold_unary(UnaryOp::Negate, value, Type::scalar(arith));
            }
        }
        let atomic = Atomic { op, ordering, scope, complements: name == "nand", gives_new };
        let callee = Callee::Primitive(Primitive::Atomic(atomic));
        let result = self.call_node(callee, &[pointer, value], Type::scalar(arith), loc);
        Ok(self.cast(result, ty))
    }

    /// Stores the old value through `expected` if it was not the one there.
    fn compare_exchange(
        &mut self,
        object: Object<'a>,
        expected: ExprRef<'a>,
        desired: ExprRef<'a>,
    ) -> Result<ExprRef<'a>> {
        let (loc, expected) = (object.loc, self.rvalue(expected)?);
        let (first, again) = self.evaluated_once(expected, loc)?;
        let (first, place) = (self.bits_at(object, first)?, self.bits_at(object, again)?);
        let old = self.on_bits(object, AtomicOp::CompareExchange, &[first, desired]);
        let (old, found) = self.evaluated_once(old, loc)?;
        let [no, yes] = [0, 1].map(|truth| self.integer(truth, Arith::Bool, loc));
        let (is_same, stored) =
            (self.binary(BinaryOp::Equal, found, place, loc)?, self.assign(place, found, loc)?);
        let failure = self.comma(stored, no, loc)?;
        let succeeded = self.conditional([is_same, yes, failure], loc)?;
        self.comma(old, self.cast(succeeded, Type::scalar(Arith::Bool)), loc)
    }

    /// An operation that does no arithmetic, and so takes any value as its bits.
    fn on_bits(&self, object: Object<'a>, op: AtomicOp, values: &[ExprRef<'a>]) -> ExprRef<'a> {
        let Object { pointer, bits, ordering, scope, loc, .. } = object;
        let atomic = Atomic { op, ordering, scope, complements: false, gives_new: false };
        let ty = if op == AtomicOp::Store { Type::VOID } else { Type::scalar(bits) };
        self.call_node(
            Callee::Primitive(Primitive::Atomic(atomic)),
            &[&[pointer], values].concat(),
            ty,
            loc,
        )
    }

    fn value_to_bits(&mut self, object: Object<'a>, value: ExprRef<'a>) -> Result<ExprRef<'a>> {
        let value = self.convert(value, object.ty, "an argument")?;
        self.same_bits(value, Type::scalar(object.bits), object.loc)
    }

    fn bits_to_value(&mut self, object: Object<'a>, bits: ExprRef<'a>) -> Result<ExprRef<'a>> {
        self.same_bits(bits, object.ty, object.loc)
    }

    fn same_bits(&mut self, value: ExprRef<'a>, to: Type<'a>, loc: Loc) -> Result<ExprRef<'a>> {
        match value.ty.as_integer().and(to.as_integer()) {
            Some(_) => Ok(self.cast(value, to)),
            None => self.reinterpret(value, to, loc),
        }
    }

    /// What `pointer` points to, which has the object's type, as an integer.
    fn bits_at(&mut self, object: Object<'a>, pointer: ExprRef<'a>) -> Result<ExprRef<'a>> {
        let pointer = self.rvalue(pointer)?;
        let pointee = self.deref(pointer, pointer.loc)?.ty;
        if self.extent(pointee, pointer.loc)?.size != object.bits.bytes().into() {
            return Err(self.type_error(pointer.loc, "expected a pointer to {}", object.ty));
        }
        let to_bits = self.pointer_to_object(Type::scalar(object.bits).within(pointee));
        self.deref(self.cast(pointer, to_bits), pointer.loc)
    }
}

fn update_op(name: &str, arith: Arith) -> Option<AtomicOp> {
    Some(match (name, arith.is_float(), arith.is_signed()) {
        ("add" | "sub", true, _) => AtomicOp::FAdd,
        ("min", true, _) => AtomicOp::FMin,
        ("max", true, _) => AtomicOp::FMax,
        (_, true, _) => return None,
        ("add", ..) => AtomicOp::Add,
        ("sub", ..) => AtomicOp::Sub,
        ("and" | "nand", ..) => AtomicOp::And,
        ("or", ..) => AtomicOp::Or,
        ("xor", ..) => AtomicOp::Xor,
        ("min", _, true) => AtomicOp::SMin,
        ("max", _, true) => AtomicOp::SMax,
        ("min" | "umin", ..) => AtomicOp::UMin,
        _ => AtomicOp::UMax,
    })
}
