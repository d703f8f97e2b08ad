//! The checked tree to IR. Only what other modules can see, and what that uses, is lowered.

mod atomic;
mod bit_field;
mod call;
mod condition;
mod convert;
mod debug;
mod expression;
mod initializer;
mod place;
mod statement;

use oxcl_ir::{self as ir, AddressSpace, Builder, DataLayout, Extent, Flags, Linkage, Module};
use rustc_hash::FxHashMap;

use self::place::Place;
use crate::arith::Arith;
use crate::ast::{Base, Body, Function, Home, Unit, Variable};
use crate::session::Session;
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{Kind, Qualifiers, Type};

/// What the functions of one module share while they are lowered.
struct Context<'s, 'a> {
    session: &'s Session<'a>,
    unit: &'s Unit<'a>,
    module: Module,
    layout: DataLayout,
    /// Declared in the module, with their bodies or initializers still to come.
    pending: Vec<Base<'a>>,
    files: FxHashMap<&'a str, u16>,
    last_location: (u32, ir::Location),
    float_flags: Flags,
}

struct Lowering<'l, 's, 'a> {
    context: &'l mut Context<'s, 'a>,
    layout: DataLayout,
    builder: Builder<'l>,
    labels: Vec<Option<ir::Block>>,
    /// Where the function puts an aggregate that it returns.
    result: Option<Place>,
    variadics: Option<ir::Value>,
    /// The targets of the compound assignments being lowered, and what each held.
    updates: Vec<(Place, Option<ir::Value>)>,
    /// The copies in constant memory that have been made of private variables, or found impossible.
    tables: FxHashMap<*const Variable<'a>, Option<&'a Variable<'a>>>,
    /// Takes the place of the next variable that is reached.
    stand_in: Option<&'a Variable<'a>>,
    /// The variables to describe to a debugger, numbered in the order of their first mention.
    mentioned: FxHashMap<*const Variable<'a>, (usize, &'a Variable<'a>)>,
}

pub fn lower<'a>(session: &Session<'a>, unit: &Unit<'a>) -> Module {
    let (dialect, layout) = (&session.dialect, session.dialect.layout);
    let mut float_flags = Flags::empty();
    float_flags.set(Flags::NO_NAN | Flags::NO_INF, dialect.is_finite_math());
    float_flags.set(Flags::REASSOCIATE, dialect.is_unsafe_math());
    float_flags
        .set(Flags::NO_SIGNED_ZERO, dialect.is_unsafe_math() || dialect.options.no_signed_zeros);
    let mut context = Context {
        session,
        unit,
        module: Module { layout, ..Module::default() },
        layout,
        pending: Vec::new(),
        files: FxHashMap::default(),
        last_location: Default::default(),
        float_flags,
    };
    for variable in &unit.variables {
        if variable.linkage != Linkage::Internal && variable.is_defined.get() {
            context.global(variable);
        }
    }
    for function in &unit.functions {
        let properties = function.properties.get();
        let is_visible = if dialect.options.is_whole_program {
            properties.is_kernel
        } else {
            !properties.is_static
        };
        if is_visible && function.body.get().is_some() {
            context.function(function);
        }
    }
    while let Some(next) = context.pending.pop() {
        match next {
            Base::Function(function) => context.define_function(function),
            Base::Variable(variable) => context.define_global(variable),
        }
    }
    context.module
}

impl<'a> Context<'_, 'a> {
    fn name(&self, symbol: Symbol) -> &'a str {
        self.session.symbols.name(symbol)
    }

    /// The checker has made sure that every type that gets here is complete, or is that of an
    /// `extern` variable.
    fn extent(&self, ty: Type) -> Extent {
        let align =
            || ty.element().and_then(|element| element.extent(self.layout)).map_or(1, |e| e.align);
        ty.extent(self.layout).unwrap_or_else(|| Extent { size: 0, align: align() })
    }

    /// The flags of a division or a builtin, whose accuracy the options decide.
    fn precision_flags(&self, arith: Arith) -> Flags {
        let (dialect, mut flags) = (&self.session.dialect, self.float_flags);
        if arith != Arith::Double && !dialect.options.library {
            flags.set(Flags::RELAXED, !dialect.options.correctly_rounded_divide_sqrt);
            flags.set(Flags::APPROXIMATE, dialect.is_unsafe_math());
        }
        flags
    }

    fn location(&mut self, loc: Loc) -> ir::Location {
        let offset = self.session.sources.root(loc);
        if offset != self.last_location.0
            && let Some(position) = self.session.sources.position(offset)
        {
            let names = &mut self.module.files;
            let file = *self.files.entry(position.file).or_insert_with(|| {
                names.push(position.file.into());
                (names.len() - 1).try_into().unwrap_or(u16::MAX)
            });
            let column = position.column.try_into().unwrap_or(u16::MAX);
            self.last_location = (offset, ir::Location { file, line: position.line, column });
        }
        self.last_location.1
    }

    fn global(&mut self, variable: &'a Variable<'a>) -> ir::GlobalId {
        if let Some(Home::Static(id)) = variable.home.get() {
            return id;
        }
        let ty = variable.ty.get();
        let id = self.module.globals.push(ir::Global {
            name: if variable.name == Symbol::EMPTY { "literal" } else { self.name(variable.name) }
                .into(),
            linkage: variable.linkage,
            space: ty.address_space(),
            extent: self.extent(ty),
            initializer: None,
        });
        variable.home.set(Some(Home::Static(id)));
        self.pending.extend(variable.is_defined.get().then_some(Base::Variable(variable)));
        id
    }

    fn define_global(&mut self, variable: &'a Variable<'a>) {
        let (id, image) = (self.global(variable), variable.image.get().unwrap_or_default());
        let pointers = image.pointers.iter().map(|&(offset, address, space)| {
            let target = match address.base {
                Base::Variable(variable) => ir::Symbol::Global(self.global(variable)),
                Base::Function(function) => ir::Symbol::Function(self.function(function)),
            };
            ir::Relocation { offset, target, addend: address.offset, space }
        });
        let initializer =
            ir::Initializer { bytes: image.bytes.into(), pointers: pointers.collect() };
        self.module.globals[id].initializer = Some(initializer);
    }

    fn function(&mut self, function: &'a Function<'a>) -> ir::FunctionId {
        if let Some(id) = function.id.get() {
            return id;
        }
        let (properties, signature) = (function.properties.get(), function.signature.get());
        let is_defined = function.body.get().is_some();
        let may_repeat = (properties.is_inline || properties.is_weak) && !properties.is_kernel;
        let linkage = match is_defined {
            true if properties.is_static => Linkage::Internal,
            true if may_repeat => Linkage::Weak,
            _ => Linkage::External,
        };
        let pointer = ir::Param::new(ir::Type::ptr(AddressSpace::Private));
        let (mut params, mut result) =
            (Vec::with_capacity(signature.params.len()), signature.result.ir());
        if signature.result.is_aggregate() {
            params.push(ir::Param {
                qualifiers: ir::Qualifiers::RESULT,
                ..self.param(signature.result, false)
            });
            result = ir::Type::VOID;
        }
        for (index, &ty) in signature.params.iter().enumerate() {
            let name = function.body.get().map_or("", |body| self.name(body.params[index].name));
            params.push(ir::Param { name: name.into(), ..self.param(ty, properties.is_kernel) });
        }
        params.extend(signature.is_variadic.then_some(pointer));
        let mut declared = ir::Function::new(self.link_name(function), linkage, params, result);
        declared.is_variadic = signature.is_variadic;
        declared.inlining = properties.inlining;
        declared.location = self.location(function.loc.get());
        let dialect = &self.session.dialect;
        declared.kernel = properties.is_kernel.then(|| ir::Kernel {
            required_size: properties.required_size,
            size_hint: properties.size_hint,
            vector_hint: properties
                .vector_hint
                .map(|ty| Type::of(ty.kind).spell(&self.session.symbols)),
            required_sub_group_size: properties.required_sub_group_size,
            required_sub_groups: None,
            uniform_groups: dialect.version < 200 || dialect.options.uniform_work_group_size,
        });
        let id = self.module.functions.push(declared);
        function.id.set(Some(id));
        self.pending.extend(is_defined.then_some(Base::Function(function)));
        id
    }

    /// An overloadable function's name includes its parameter types.
    fn link_name(&self, function: &Function) -> String {
        let properties = function.properties.get();
        let mut name = String::from(properties.label.unwrap_or(self.name(function.name)));
        if properties.is_overloadable && !properties.is_kernel && properties.label.is_none() {
            for param in function.signature.get().params {
                name.push_str("__");
                let spelling = param.spell_canonically(&self.session.symbols).replace('*', "ptr");
                name.extend(
                    spelling.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }),
                );
            }
        }
        name
    }

    fn param(&self, ty: Type<'a>, is_in_kernel: bool) -> ir::Param {
        let mut param = ir::Param::new(ty.ir());
        param.aggregate = ty.is_aggregate().then(|| self.extent(ty));
        if let Some(pointee) = ty.pointee() {
            let is_const = pointee.is_const() || pointee.space == Some(AddressSpace::Constant);
            param.qualifiers.set(ir::Qualifiers::CONST, is_const);
            param.qualifiers.set(ir::Qualifiers::VOLATILE, pointee.is_volatile());
            param
                .qualifiers
                .set(ir::Qualifiers::RESTRICT, ty.qualifiers.contains(Qualifiers::RESTRICT));
        }
        if is_in_kernel {
            param.type_name = self.type_name(ty);
        }
        param
    }

    /// A type as `CL_KERNEL_ARG_TYPE_NAME` gives it, with no qualifiers of any kind.
    fn type_name(&self, ty: Type<'a>) -> String {
        let levels = std::iter::successors(Some(ty), |ty| ty.pointee());
        let (stars, base) = levels.enumerate().last().unwrap_or((0, ty));
        let name = match base.kind {
            Kind::Pipe(_, packet) => packet.spell(&self.session.symbols),
            Kind::Opaque(ir::Opaque::Image(kind, _)) => kind.to_string(),
            _ => base.unqualified().spell(&self.session.symbols),
        };
        name + &"*".repeat(stars)
    }

    fn define_function(&mut self, function: &'a Function<'a>) {
        let (id, Some(body)) = (self.function(function), function.body.get()) else { return };
        let mut lowered = self.module.functions[id].declaration();
        let entry = lowered.define();
        let location = lowered.location;
        let mut lowering = Lowering {
            layout: self.layout,
            context: self,
            builder: Builder { location, ..Builder::new(&mut lowered, entry) },
            labels: vec![None; body.labels as usize],
            result: None,
            variadics: None,
            updates: Vec::new(),
            tables: FxHashMap::default(),
            stand_in: None,
            mentioned: FxHashMap::default(),
        };
        lowering.body(function, body);
        lowering.describe_variables(body.params);
        self.module.functions[id] = lowered;
    }
}

impl<'a> Lowering<'_, '_, 'a> {
    fn body(&mut self, function: &Function<'a>, body: &Body<'a>) {
        let result = function.signature.get().result;
        let arguments = self.builder.function.arguments().to_vec();
        let mut arguments = arguments.into_iter();
        if result.is_aggregate() {
            self.result = arguments.next().map(|pointer| self.place_at(pointer, result));
        }
        for (param, argument) in body.params.iter().zip(&mut arguments) {
            if param.ty.get().is_aggregate() {
                param.home.set(Some(Home::Private(argument)));
            } else {
                let place = self.variable(param);
                self.store(&place, argument);
            }
        }
        self.variadics = arguments.next();
        for &statement in body.statements {
            self.statement(statement);
        }
        // Falling off the end is only wrong if the caller uses the result.
        let ty = self.builder.function.result;
        let value = (!ty.is_void()).then(|| self.builder.undef(ty));
        self.builder.ret(value);
    }

    fn locate(&mut self, loc: Loc) {
        self.builder.location = self.context.location(loc);
    }

    fn new_block(&mut self) -> ir::Block {
        self.builder.function.add_block()
    }
}
