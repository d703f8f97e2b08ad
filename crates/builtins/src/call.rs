//! One call of a builtin, and what a lowering needs to replace it.

use std::ops::{Deref, DerefMut};

use oxcl_ir::*;
use oxcl_ops::{self as ops, Element};
use oxcl_target::{Family, Target};
use rustc_hash::FxHashMap;

use crate::{Error, Keep};

/// What replaces a call. For a `void` one it is any value, such as [`Call::nothing`].
pub(crate) type Lowered = Value;

/// What the calls in one module have in common.
pub(crate) struct Shared {
    pub keep: Keep,
    /// The first failure.
    pub error: Option<Error>,
    /// The library's functions that the module already has, by name.
    pub functions: FxHashMap<String, FunctionId>,
    globals: Vec<GlobalId>,
    /// The largest that any kernel of the module requires.
    pub required_sub_group_size: Option<u32>,
}

impl Shared {
    pub fn new(keep: Keep, module: &Module) -> Self {
        let kernels = module.functions.values().filter_map(|function| function.kernel.as_ref());
        Self {
            keep,
            error: None,
            functions: FxHashMap::default(),
            globals: Vec::new(),
            required_sub_group_size: kernels
                .filter_map(|kernel| kernel.required_sub_group_size)
                .max(),
        }
    }
}

/// It dereferences to a builder that stands where the call stood.
pub(crate) struct Call<'a, 'f> {
    pub signature: &'a Signature,
    pub args: &'a [Value],
    /// The call's fast-math flags.
    pub flags: Flags,
    pub builder: &'a mut Builder<'f>,
    pub target: &'a Target,
    /// The function being built is a declaration here.
    pub module: &'a mut Module,
    pub origin: Value,
    pub shared: &'a mut Shared,
}

impl<'f> Deref for Call<'_, 'f> {
    type Target = Builder<'f>;

    fn deref(&self) -> &Builder<'f> {
        self.builder
    }
}

impl DerefMut for Call<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.builder
    }
}

fn ir_type(ty: ops::Type) -> Type {
    Type::carrying(ty).next().unwrap_or(Type::VOID)
}

/// The IR's type for a number.
pub(crate) fn number_type(element: Element, lanes: u8) -> Type {
    ir_type(ops::Type::Number(element, lanes))
}

/// The integer type with the size and lanes of `ty`.
pub(crate) fn bits_type(ty: Type) -> Type {
    Type::int(ty.bits()).with_lanes(ty.lanes)
}

impl<'a> Call<'a, '_> {
    pub fn name(&self) -> &'a str {
        &self.signature.name
    }

    pub fn layout(&self) -> DataLayout {
        self.module.layout
    }

    pub fn is_for_cpu(&self) -> bool {
        self.target.family() == Family::Cpu
    }

    /// The element of the first parameter, or of what it points to.
    pub fn element(&self) -> Option<Element> {
        self.signature.params.first()?.element()
    }

    /// The arguments, if there are `N`.
    pub fn operands<const N: usize>(&self) -> Option<[Value; N]> {
        self.args.try_into().ok()
    }

    /// The arguments, if there are `N`, with scalars repeated to the lanes of the result.
    pub fn splatted<const N: usize>(&mut self) -> Option<[Value; N]> {
        let lanes = self.result_type().lanes;
        Some(
            self.operands()?
                .map(|arg| if self.ty(arg).is_vector() { arg } else { self.splat(arg, lanes) }),
        )
    }

    pub fn result_type(&self) -> Type {
        match self.signature.result {
            ops::Type::NdRange => Type::VOID,
            ty => ir_type(ty),
        }
    }

    /// The result of a `void` call.
    pub fn nothing(&self) -> Lowered {
        self.origin
    }

    /// Makes the expansion fail, and gives a value with which to go on.
    pub fn fail(&mut self, error: Error) -> Lowered {
        self.shared.error.get_or_insert(error);
        let ty = self.result_type();
        self.undef(ty)
    }

    /// Calls another builtin, or a body whose name starts with `__oxcl_`.
    pub fn builtin(&mut self, name: &str, args: &[(Value, ops::Type)], result: ops::Type) -> Value {
        let (args, params): (Values, _) = args.iter().copied().unzip();
        let signature = &Signature { name: name.into(), params, result };
        let Self { flags, target, origin, .. } = *self;
        let Self { builder, module, shared, .. } = self;
        crate::lower(&mut Call {
            signature,
            args: &args,
            flags,
            builder,
            target,
            module,
            origin,
            shared,
        })
    }

    /// The arguments with their types, as [`Call::builtin`] takes them.
    pub fn typed_args(&self) -> Vec<(Value, ops::Type)> {
        self.args.iter().copied().zip(self.signature.params.iter().copied()).collect()
    }

    /// Adds a variable to the module, unless an earlier call added the same one.
    pub fn intern_global(&mut self, global: Global) -> GlobalId {
        fn identity(global: &Global) -> impl PartialEq {
            let contents = global.initializer.as_ref().map(|init| (&init.bytes, &init.pointers));
            (&global.name, global.space, global.extent, contents)
        }
        let globals = &mut self.module.globals;
        let known =
            self.shared.globals.iter().find(|&&id| identity(&globals[id]) == identity(&global));
        known.copied().unwrap_or_else(|| *self.shared.globals.push_mut(globals.push(global)))
    }

    /// A float operation that takes the liberties that the call allows.
    pub fn float_op(&mut self, op: Op, args: &[Value]) -> Value {
        let is_inexact = matches!(op, Op::Binary(BinaryOp::FDiv) | Op::Intrinsic(Intrinsic::Sqrt));
        let flags =
            if is_inexact { self.flags } else { self.flags - Flags::RELAXED - Flags::APPROXIMATE };
        let ty = self.ty(args[0]);
        self.flagged(op, ty, args, flags)
    }

    /// A constant of the type of `like`.
    pub fn float_like(&mut self, like: Value, value: f64) -> Value {
        let ty = self.ty(like);
        self.float(ty, value)
    }

    /// A constant of the type of `like`.
    pub fn int_like(&mut self, like: Value, value: i64) -> Value {
        let ty = self.ty(like);
        self.int(ty, value)
    }

    pub fn compare_float(&mut self, predicate: Predicate, a: Value, b: f64) -> Value {
        let b = self.float_like(a, b);
        self.compare(predicate, a, b)
    }

    /// The bits of a number, as an integer.
    pub fn bits_of(&mut self, value: Value) -> Value {
        let ty = bits_type(self.ty(value));
        self.cast(Cast::Bitcast, value, ty)
    }

    /// A `bool` as the call's result: 1 for a scalar, and all ones for a lane of a vector.
    pub fn truth(&mut self, condition: Value) -> Value {
        let ty = self.result_type();
        self.cast(if ty.is_vector() { Cast::SExt } else { Cast::ZExt }, condition, ty)
    }

    pub fn lanes_of(&mut self, vector: Value) -> Vec<Value> {
        (0..self.ty(vector).lanes).map(|lane| self.extract(vector, lane)).collect()
    }

    /// The address of `pointer[index]`, for an unsigned index and elements of `size` bytes.
    pub fn index(&mut self, pointer: Value, index: Value, size: u64) -> Value {
        let space = self.ty(pointer).space().unwrap_or(AddressSpace::Global);
        let offset_type = self.layout().pointer_int(space);
        let index = self.resize(index, offset_type, false);
        let bytes = self.binary_imm(BinaryOp::Mul, index, size as i64);
        self.ptr_add(pointer, bytes)
    }

    /// The address of the record that an image or pipe handle stands for.
    pub fn record(&mut self, handle: Value) -> Value {
        let size_type = self.layout().size_type();
        let address = self.cast(Cast::Bitcast, handle, size_type);
        self.cast(Cast::IntToPtr, address, Type::ptr(AddressSpace::Global))
    }

    /// A field of a record that no kernel changes.
    pub fn field(&mut self, record: Value, offset: usize, ty: Type) -> Value {
        let layout = self.layout();
        let address = self.offset(layout, record, offset as i64);
        self.flagged(Op::Load { align: ty.bits() / 8 }, ty, &[address], Flags::INVARIANT)
    }

    /// Builds `if (condition) then`.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Builder)) {
        let then = |builder: &mut Builder| {
            then(builder);
            Values::new()
        };
        self.if_else(condition, then, |_| Values::new());
    }

    /// Builds `for (i = start; i < end; i += step) state = body(i, state)`, and gives the last state.
    pub fn repeat(
        &mut self,
        [start, end, step]: [Value; 3],
        state: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        let [header, inside, after] = [(); 3].map(|()| self.function.add_block());
        let initial = [&[start], state].concat();
        self.jump(header, &initial);
        let function = &mut *self.builder.function;
        let params: Values =
            initial.iter().map(|&value| function.add_param(header, function.ty(value))).collect();
        self.block = header;
        let goes_on = self.compare(Predicate::ULt, params[0], end);
        self.branch(goes_on, inside, after);
        self.block = inside;
        let mut next = body(self, params[0], &params[1..]);
        next.insert(0, self.binary(BinaryOp::Add, params[0], step));
        self.jump(header, &next);
        self.block = after;
        params[1..].into()
    }
}
