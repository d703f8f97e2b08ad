//! Writes the text form. With `{:#}` it copes with functions that do not verify.

use std::fmt::{self, Display, Formatter, Write};

use rustc_hash::FxHashMap;

use super::spelling::*;
use super::{List, Quoted};
use crate::*;

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if self.layout != DataLayout::default() {
            writeln!(out, "pointer_bytes {}", List(&self.layout.pointer_bytes))?;
        }
        for file in &self.files {
            writeln!(out, "file {}", Quoted(file))?;
        }
        let names = Names::new(self);
        for (id, global) in &self.globals {
            print_global(out, &names, id, global)?;
        }
        for (id, function) in &self.functions {
            if id.index() > 0 || !self.files.is_empty() || !self.globals.is_empty() {
                out.write_char('\n')?;
            }
            Printer::new(function, &names, out.alternate())
                .print(out, names.of(Symbol::Function(id)))?;
        }
        Ok(())
    }
}

/// Without its module, a function shows other symbols by their ids.
impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        Printer::new(self, &Names::default(), out.alternate())
            .print(out, symbol_name(&self.name, 0))
    }
}

impl Function {
    /// One instruction as `{:#}` shows it.
    pub fn display_inst(&self, inst: Value) -> impl Display {
        fmt::from_fn(move |out| Printer::new(self, &Names::default(), true).inst(out, inst))
    }
}

fn list<T>(
    out: &mut Formatter,
    items: &[T],
    each: impl Fn(&mut Formatter, usize, &T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.write_str(", ")?;
        }
        each(out, index, item)?;
    }
    Ok(())
}

/// The names of the flags that are set, in lower case, between `open` and `close` if there are any.
fn flags<F: bitflags::Flags>(
    out: &mut Formatter,
    open: &str,
    flags: F,
    close: &str,
) -> fmt::Result {
    for (index, (name, _)) in flags.iter_names().enumerate() {
        out.write_str(if index == 0 { open } else { " " })?;
        name.chars().try_for_each(|letter| out.write_char(letter.to_ascii_lowercase()))?;
    }
    if flags.is_empty() { Ok(()) } else { out.write_str(close) }
}

fn labelled(out: &mut Formatter, key: &str, text: &str) -> fmt::Result {
    if text.is_empty() { Ok(()) } else { write!(out, " {key} {}", Quoted(text)) }
}

fn extent(out: &mut Formatter, extent: Extent) -> fmt::Result {
    write!(out, " size {} align {}", extent.size, extent.align)
}

fn location(out: &mut Formatter, at: Location) -> fmt::Result {
    if at.is_known() { write!(out, " at {}:{}:{}", at.file, at.line, at.column) } else { Ok(()) }
}

fn symbol_name(name: &str, namesakes: u32) -> impl Display {
    fmt::from_fn(move |out| {
        if !name.is_empty() && name.bytes().all(is_word_byte) {
            write!(out, "@{name}")?;
        } else {
            write!(out, "@{}", Quoted(name))?;
        }
        if namesakes == 0 { Ok(()) } else { write!(out, "#{namesakes}") }
    })
}

/// Each symbol's name, and how many earlier symbols have it too.
#[derive(Default)]
struct Names<'m>(FxHashMap<Symbol, (&'m str, u32)>);

impl<'m> Names<'m> {
    fn new(module: &'m Module) -> Self {
        let globals = module.globals.iter().map(|(id, global)| (Symbol::Global(id), &*global.name));
        let functions =
            module.functions.iter().map(|(id, function)| (Symbol::Function(id), &*function.name));
        let mut counts = FxHashMap::<&str, u32>::default();
        let numbered = |(symbol, name)| {
            (symbol, (name, *counts.entry(name).and_modify(|count| *count += 1).or_default()))
        };
        Self(globals.chain(functions).map(numbered).collect())
    }

    fn of(&self, symbol: Symbol) -> impl Display {
        fmt::from_fn(move |out| match (self.0.get(&symbol), symbol) {
            (Some(&(name, namesakes)), _) => symbol_name(name, namesakes).fmt(out),
            (None, Symbol::Global(id)) => write!(out, "@{id}"),
            (None, Symbol::Function(id)) => write!(out, "@{id}"),
        })
    }
}

fn print_global(out: &mut Formatter, names: &Names, id: GlobalId, global: &Global) -> fmt::Result {
    write!(out, "var {} {}", names.of(Symbol::Global(id)), global.space)?;
    if global.linkage != Linkage::External {
        write!(out, " {}", global.linkage)?;
    }
    extent(out, global.extent)?;
    if let Some(initializer) = &global.initializer {
        let length =
            initializer.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        write!(out, " = {}", Quoted(&initializer.bytes[..length]))?;
        for &Relocation { offset, target, addend, space } in &initializer.pointers {
            write!(out, " pointer({offset}, {space}, {}, {addend})", names.of(target))?;
        }
    }
    out.write_char('\n')
}

fn lane(out: &mut Formatter, ty: Type, bits: u64) -> fmt::Result {
    match ty.scalar {
        Scalar::Bool => write!(out, "{}", bits != 0),
        _ if ty.is_float() && !ty.float_from_bits(bits).is_finite() => write!(out, "{bits:#x}"),
        Scalar::F32 => write!(out, "{:?}", f32::from_bits(bits as u32)),
        Scalar::F16 | Scalar::F64 => write!(out, "{:?}", ty.float_from_bits(bits)),
        Scalar::I128 => write!(out, "{bits}"),
        _ => write!(out, "{}", ty.sign_extend(bits)),
    }
}

struct Printer<'a> {
    function: &'a Function,
    names: &'a Names<'a>,
    order: Vec<Block>,
    /// Fresh numbers. Whatever has none is shown by its id.
    values: SecondaryMap<Value, Option<u32>>,
    blocks: SecondaryMap<Block, Option<u32>>,
}

impl<'a> Printer<'a> {
    fn new(function: &'a Function, names: &'a Names<'a>, raw: bool) -> Self {
        let order =
            if raw { function.blocks.keys().collect() } else { cfg::reverse_postorder(function) };
        let (mut values, mut blocks) = (SecondaryMap::new(), SecondaryMap::new());
        if !raw {
            let defined = order
                .iter()
                .flat_map(|&block| function[block].params.iter().chain(&function[block].insts));
            for (&value, number) in
                defined.filter(|&&value| Self::has_name(&function[value])).zip(0..)
            {
                values[value] = Some(number);
            }
            for (&block, number) in order.iter().zip(0..) {
                blocks[block] = Some(number);
            }
        }
        Self { function, names, order, values, blocks }
    }

    fn has_name(node: &Node) -> bool {
        !node.ty.is_void() || matches!(&node.op, Op::Native(native) if !native.outputs.is_empty())
    }

    fn name(&self, out: &mut Formatter, value: Value) -> fmt::Result {
        write!(out, "v{}", self.values[value].unwrap_or(value.as_u32()))
    }

    fn label(&self, out: &mut Formatter, block: Block) -> fmt::Result {
        write!(out, "b{}", self.blocks[block].unwrap_or(block.as_u32()))
    }

    fn typed_name(&self, out: &mut Formatter, value: Value) -> fmt::Result {
        self.name(out, value)?;
        self.function.nodes.get(value).map_or(Ok(()), |node| write!(out, ": {}", node.ty))
    }

    fn print(&self, out: &mut Formatter, name: impl Display) -> fmt::Result {
        let function = self.function;
        self.header(out, name)?;
        if !function.is_defined() {
            return out.write_char('\n');
        }
        out.write_str(" {\n")?;
        for (slot, data) in &function.slots {
            write!(out, "  slot ${}", slot.index())?;
            extent(out, data.extent)?;
            labelled(out, "name", &data.name)?;
            out.write_char('\n')?;
        }
        self.order.iter().try_for_each(|&block| self.block(out, block))?;
        out.write_str("}\n")
    }

    fn header(&self, out: &mut Formatter, name: impl Display) -> fmt::Result {
        let function = self.function;
        write!(out, "{} {name}(", if function.kernel.is_some() { "kernel" } else { "fn" })?;
        list(out, &function.params, |out, index, param| {
            match function.blocks.values().next().and_then(|entry| entry.params.get(index)) {
                Some(&value) => self.name(out, value)?,
                None => write!(out, "v{index}")?,
            }
            write!(out, ": {}", param.ty)?;
            labelled(out, "name", &param.name)?;
            labelled(out, "type", &param.type_name)?;
            param.aggregate.map_or(Ok(()), |aggregate| extent(out, aggregate))?;
            flags(out, " [", param.qualifiers, "]")
        })?;
        out.write_char(')')?;
        if !function.result.is_void() {
            write!(out, " -> {}", function.result)?;
        }
        if function.linkage != Linkage::External {
            write!(out, " {}", function.linkage)?;
        }
        if function.is_variadic {
            out.write_str(" variadic")?;
        }
        if function.inlining != Inlining::Auto {
            write!(out, " inline({})", function.inlining)?;
        }
        if let Some(kernel) = &function.kernel {
            for (key, size) in
                [("required_size", kernel.required_size), ("size_hint", kernel.size_hint)]
            {
                size.map_or(Ok(()), |size| write!(out, " {key}({})", List(&size)))?;
            }
            labelled(out, "vector_hint", kernel.vector_hint.as_deref().unwrap_or_default())?;
            for (key, number) in [
                ("required_sub_group_size", kernel.required_sub_group_size),
                ("required_sub_groups", kernel.required_sub_groups),
            ] {
                number.map_or(Ok(()), |number| write!(out, " {key}({number})"))?;
            }
            if kernel.uniform_groups {
                out.write_str(" uniform_groups")?;
            }
        }
        location(out, function.location)
    }

    fn block(&self, out: &mut Formatter, block: Block) -> fmt::Result {
        let data = &self.function[block];
        if block != self.function.entry() {
            self.label(out, block)?;
            if !data.params.is_empty() {
                out.write_char('(')?;
                list(out, &data.params, |out, _, &param| self.typed_name(out, param))?;
                out.write_char(')')?;
            }
            match data.unroll {
                Some(Unroll::Full) => out.write_str(" unroll(full)")?,
                Some(Unroll::Times(factor)) => write!(out, " unroll({factor})")?,
                None => {}
            }
            out.write_str(":\n")?;
        }
        for &inst in &data.insts {
            out.write_str("  ")?;
            self.inst(out, inst)?;
            out.write_char('\n')?;
        }
        out.write_str("  ")?;
        self.terminator(out, &data.terminator)?;
        out.write_char('\n')
    }

    fn inst(&self, out: &mut Formatter, inst: Value) -> fmt::Result {
        let Some(node) = self.function.nodes.get(inst) else { return self.name(out, inst) };
        if Self::has_name(node) {
            self.typed_name(out, inst)?;
            out.write_str(" = ")?;
        }
        self.op(out, &node.op, node.ty)?;
        if !node.args.is_empty() {
            out.write_char(' ')?;
        }
        list(out, &node.args, |out, index, &arg| {
            self.operand(
                out,
                arg,
                implied_type(self.function, &node.op, node.ty, &node.args[..index]),
            )
        })?;
        flags(out, " [", node.flags, "]")?;
        location(out, node.location)
    }

    fn op(&self, out: &mut Formatter, op: &Op, ty: Type) -> fmt::Result {
        match op {
            Op::Const(constant) => self.constant(out, constant, ty),
            Op::Binary(op) => op.fmt(out),
            Op::Compare(predicate) => predicate.fmt(out),
            Op::Cast(cast) => cast.fmt(out),
            Op::Intrinsic(intrinsic) => intrinsic.fmt(out),
            Op::Shuffle(lanes) => write!(out, "shuffle({})", List(&**lanes)),
            Op::Reduce(op) => write!(out, "reduce({op})"),
            Op::InSpace(space) => write!(out, "in_space({space})"),
            Op::Load { align } => write!(out, "load({align})"),
            Op::Store { align } => write!(out, "store({align})"),
            Op::MaskedLoad { align } => write!(out, "masked_load({align})"),
            Op::MaskedStore { align } => write!(out, "masked_store({align})"),
            Op::Permute => out.write_str("permute"),
            Op::Gather { scale } => write!(out, "gather({scale})"),
            Op::Scatter { scale } => write!(out, "scatter({scale})"),
            Op::MemCopy { align } => write!(out, "memcopy({align})"),
            Op::MemSet { align } => write!(out, "memset({align})"),
            Op::Atomic(op, ordering, scope) => write!(out, "atomic({op}, {ordering}, {scope})"),
            Op::Fence(ordering, scope, fenced) => {
                write!(out, "fence({ordering}, {scope}")?;
                flags(out, ", ", *fenced, "")?;
                out.write_char(')')
            }
            Op::Barrier { among, visible, fenced } => {
                write!(out, "barrier({among}, {visible}")?;
                flags(out, ", ", *fenced, "")?;
                out.write_char(')')
            }
            &Op::Query(query) if let Some(dimension) = query.dimension() => {
                let queries = DIMENSION_QUERIES.map(|(name, query)| (name, query(dimension)));
                write!(out, "{}({dimension})", name_of(&queries, &query))
            }
            Op::SubGroup(SubGroupOp::Reduce(op)) => write!(out, "sub_group_reduce({op})"),
            Op::Call(callee) => write!(out, "call({})", self.names.of(Symbol::Function(*callee))),
            Op::Builtin(signature) => {
                write!(out, "builtin({})", Quoted(signature.to_string()))
            }
            Op::Native(native) => Self::native(out, native),
            Op::Output(index) => write!(out, "output({index})"),
            _ => out.write_str(name_of(&PLAIN_OPS, op)),
        }
    }

    fn native(out: &mut Formatter, native: &Native) -> fmt::Result {
        match &native.code {
            NativeCode::Assembly { template, constraints } => {
                write!(out, "assembly({}, {}", Quoted(template), Quoted(constraints))?
            }
            NativeCode::Symbol(name) => write!(out, "symbol({}", Quoted(name))?,
        }
        for (word, is_set) in [(" pure", native.is_pure), (" convergent", native.is_convergent)] {
            out.write_str(if is_set { word } else { "" })?;
        }
        if !native.outputs.is_empty() {
            write!(out, " -> {}", List(&native.outputs))?;
        }
        out.write_char(')')
    }

    fn operand(&self, out: &mut Formatter, value: Value, implied: Option<Type>) -> fmt::Result {
        let Some(Node { op: Op::Const(constant), ty, .. }) = self.function.nodes.get(value) else {
            return self.name(out, value);
        };
        let is_address = matches!(constant, Const::Slot(_) | Const::Global(_) | Const::Function(_));
        if if is_address { ty.is_vector() } else { implied != Some(*ty) } {
            write!(out, "{ty} ")?;
        }
        self.constant(out, constant, *ty)
    }

    fn constant(&self, out: &mut Formatter, constant: &Const, ty: Type) -> fmt::Result {
        match *constant {
            Const::Bits(bits) => lane(out, ty, bits),
            Const::Lanes(ref lanes) => {
                write!(
                    out,
                    "<{}>",
                    fmt::from_fn(|out| list(out, lanes, |out, _, &bits| lane(out, ty, bits)))
                )
            }
            Const::Null => out.write_str("null"),
            Const::Undef => out.write_str("undef"),
            Const::Slot(slot) => write!(out, "${}", slot.index()),
            Const::Global(id) => self.names.of(Symbol::Global(id)).fmt(out),
            Const::Function(id) => self.names.of(Symbol::Function(id)).fmt(out),
        }
    }

    fn edge(&self, out: &mut Formatter, edge: &Edge) -> fmt::Result {
        self.label(out, edge.to)?;
        if edge.args.is_empty() {
            return Ok(());
        }
        let function = self.function;
        let implied = |index: usize| {
            Some(function.nodes.get(*function.blocks.get(edge.to)?.params.get(index)?)?.ty)
        };
        out.write_char('(')?;
        list(out, &edge.args, |out, index, &arg| self.operand(out, arg, implied(index)))?;
        out.write_char(')')
    }

    fn terminator(&self, out: &mut Formatter, terminator: &Terminator) -> fmt::Result {
        let (word, implied) = match terminator {
            Terminator::Jump(_) => ("jump", None),
            Terminator::Branch(..) => ("branch", Some(Type::BOOL)),
            Terminator::Switch { .. } => ("switch", None),
            Terminator::Return(_) => ("return", Some(self.function.result)),
            Terminator::Unreachable => ("unreachable", None),
        };
        out.write_str(word)?;
        let mut gap = " ";
        if let Some(value) = terminator.operand() {
            out.write_str(std::mem::replace(&mut gap, ", "))?;
            self.operand(out, value, implied)?;
        }
        for (index, edge) in terminator.edges().iter().enumerate() {
            out.write_str(gap)?;
            if let Terminator::Switch { cases, .. } = terminator {
                match cases.get(index) {
                    Some(case) => write!(out, "{case}: ")?,
                    None => out.write_str("default: ")?,
                }
            }
            self.edge(out, edge)?;
        }
        Ok(())
    }
}
