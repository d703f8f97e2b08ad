//! Reads the text form. What it gives has yet to be verified.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use super::Error;
use super::cursor::{Cursor, Result};
use super::spelling::*;
use crate::*;

impl FromStr for Module {
    type Err = Error;

    fn from_str(text: &str) -> std::result::Result<Self, Error> {
        let mut parser = Parser::default();
        parser.parse(text).map_err(|message| Error { line: parser.line, message })
    }
}

type Line<'t> = (usize, Cursor<'t>);

#[derive(Default)]
struct Parser<'t> {
    /// The line being read.
    line: usize,
    /// Each symbol, with the space that its address points into.
    symbols: HashMap<(String, u32), (Symbol, AddressSpace)>,
    signatures: HashMap<String, Arc<Signature>>,
    values: HashMap<&'t str, Value>,
    blocks: HashMap<&'t str, Block>,
    slots: HashMap<&'t str, Slot>,
}

fn bind<'t, T>(names: &mut HashMap<&'t str, T>, name: &'t str, item: T) -> Result<()> {
    names.insert(name, item).map_or(Ok(()), |_| Err(format!("`{name}` is defined twice")))
}

fn find<T: Copy>(names: &HashMap<&str, T>, name: &str) -> Result<T> {
    names.get(name).copied().ok_or_else(|| format!("`{name}` is not defined"))
}

fn extent(at: &mut Cursor) -> Result<Extent> {
    Ok(Extent { size: at.field("size")?, align: at.field("align")? })
}

fn location(at: &mut Cursor) -> Result<Location> {
    if !at.eat_word("at") {
        return Ok(Location::default());
    }
    Ok(Location { file: at.parse()?, line: at.field(":")?, column: at.field(":")? })
}

fn bracketed_flags<F: bitflags::Flags>(at: &mut Cursor) -> Result<F> {
    if !at.eat("[") {
        return Ok(F::empty());
    }
    let flags = at.flags();
    at.mark("]")?;
    Ok(flags)
}

fn lane(at: &mut Cursor, ty: Type) -> Result<u64> {
    let word = at.word()?;
    let bits = match (word.strip_prefix("0x"), ty.scalar) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok(),
        (_, Scalar::Bool) => word.parse::<bool>().ok().map(u64::from),
        (_, Scalar::F32) => word.parse::<f32>().ok().map(|number| number.to_bits().into()),
        (_, Scalar::F16 | Scalar::F64) => word.parse().ok().map(|number| ty.float_to_bits(number)),
        _ => word.parse::<i64>().ok().map(i64::cast_unsigned).or_else(|| word.parse().ok()),
    };
    bits.map(|bits| ty.truncate(bits))
        .ok_or_else(|| format!("`{word}` is neither a value above nor a {ty}"))
}

fn native(code: NativeCode, at: &mut Cursor) -> Result<Op> {
    let (is_pure, is_convergent) = (at.eat_word("pure"), at.eat_word("convergent"));
    let outputs =
        if at.eat("->") { std::iter::from_fn(|| at.optional()).collect() } else { Vec::new() };
    Ok(Op::Native(Arc::new(Native { code, outputs, is_pure, is_convergent })))
}

impl<'t> Parser<'t> {
    fn parse(&mut self, text: &'t str) -> Result<Module> {
        let mut lines = (1..).zip(text.lines().map(Cursor::new)).filter(|(_, at)| !at.is_at_end());
        self.declare_symbols(text)?;
        let mut module = Module::default();
        while let Some((line, mut at)) = lines.next() {
            self.line = line;
            match at.word()? {
                "pointer_bytes" => {
                    for bytes in &mut module.layout.pointer_bytes {
                        *bytes = at.parse()?;
                    }
                }
                "file" => module.files.push(at.string()?),
                "var" => drop(module.globals.push(self.global(&mut at)?)),
                word @ ("fn" | "kernel") => {
                    let mut function = self.header(&mut at, word == "kernel")?;
                    if at.eat("{") {
                        self.body(&mut function, &mut lines)?;
                    }
                    module.functions.push(function);
                }
                word => return Err(format!("`{word}` does not start an item")),
            }
            at.end()?;
        }
        Ok(module)
    }

    /// Symbols may be used above their definitions, so they are numbered first.
    fn declare_symbols(&mut self, text: &str) -> Result<()> {
        let (mut globals, mut functions) = (0, 0);
        for (line, mut at) in (1..).zip(text.lines().map(Cursor::new)) {
            self.line = line;
            let Some(word) = ["var", "fn", "kernel"].into_iter().find(|word| at.eat_word(word))
            else {
                continue;
            };
            if !at.sees("@") {
                continue;
            }
            let name = at.symbol()?;
            let symbol = if word == "var" {
                globals += 1;
                (Symbol::Global(GlobalId::new(globals - 1)), at.parse()?)
            } else {
                functions += 1;
                (Symbol::Function(FunctionId::new(functions - 1)), AddressSpace::Private)
            };
            if self.symbols.insert(name, symbol).is_some() {
                return Err("the symbol is defined twice".into());
            }
        }
        Ok(())
    }

    fn symbol(&self, at: &mut Cursor) -> Result<(Symbol, AddressSpace)> {
        let name = at.symbol()?;
        self.symbols.get(&name).copied().ok_or_else(|| format!("`@{}` is not defined", name.0))
    }

    fn global(&self, at: &mut Cursor) -> Result<Global> {
        let (name, space) = (at.symbol()?.0, at.parse()?);
        let linkage = at.optional().unwrap_or(Linkage::External);
        let mut global = Global { name, linkage, space, extent: extent(at)?, initializer: None };
        if at.eat("=") {
            let initializer =
                global.initializer.insert(Initializer { bytes: at.bytes()?, pointers: Vec::new() });
            while at.eat_word("pointer") {
                initializer.pointers.push(at.parenthesized(|at| {
                    Ok(Relocation {
                        offset: at.parse()?,
                        space: at.parse()?,
                        target: self.symbol(at)?.0,
                        addend: at.parse()?,
                    })
                })?);
            }
        }
        Ok(global)
    }

    /// Reads up to the brace, and starts the body if there is one.
    fn header(&mut self, at: &mut Cursor<'t>, is_kernel: bool) -> Result<Function> {
        let name = at.symbol()?.0;
        at.mark("(")?;
        let params = at.until(")", |at| {
            let (value, ty) = (at.word()?, at.field(":")?);
            let (name, type_name) = (at.labelled("name")?, at.labelled("type")?);
            let mut ahead = *at;
            let aggregate =
                (ahead.eat_word("size") && !ahead.sees(":")).then(|| extent(at)).transpose()?;
            Ok((value, Param { ty, name, type_name, aggregate, qualifiers: bracketed_flags(at)? }))
        })?;
        let (values, params): (Vec<_>, _) = params.into_iter().unzip();
        let result = if at.eat("->") { at.parse()? } else { Type::VOID };
        let mut function =
            Function::new(name, at.optional().unwrap_or(Linkage::External), params, result);
        function.is_variadic = at.eat_word("variadic");
        if at.eat_word("inline") {
            function.inlining = at.parenthesized(Cursor::parse)?;
        }
        function.kernel = is_kernel.then(|| Self::kernel(at)).transpose()?;
        function.location = location(at)?;
        if at.sees("{") {
            (self.values, self.blocks, self.slots) = Default::default();
            function.define();
            for (name, &value) in values.into_iter().zip(function.arguments()) {
                bind(&mut self.values, name, value)?;
            }
        }
        Ok(function)
    }

    fn kernel(at: &mut Cursor) -> Result<Kernel> {
        let mut kernel = Kernel::default();
        let size = |at: &mut Cursor| {
            at.parenthesized(|at| Ok(Some([at.parse()?, at.parse()?, at.parse()?])))
        };
        while !matches!(at.peek(), "" | "at") {
            match at.word()? {
                "required_size" => kernel.required_size = size(at)?,
                "size_hint" => kernel.size_hint = size(at)?,
                "vector_hint" => kernel.vector_hint = Some(at.string()?),
                "required_sub_group_size" => {
                    kernel.required_sub_group_size = Some(at.parenthesized(Cursor::parse)?)
                }
                "required_sub_groups" => {
                    kernel.required_sub_groups = Some(at.parenthesized(Cursor::parse)?)
                }
                "uniform_groups" => kernel.uniform_groups = true,
                word => return Err(format!("`{word}` is not an attribute of kernels")),
            }
        }
        Ok(kernel)
    }

    fn body(
        &mut self,
        function: &mut Function,
        lines: &mut impl Iterator<Item = Line<'t>>,
    ) -> Result<()> {
        let mut open = Some(function.entry());
        // They name later blocks, so they are read last.
        let mut terminators = Vec::new();
        loop {
            let (line, mut at) = lines.next().ok_or("the function has no `}`")?;
            self.line = line;
            let Some(block) = open else {
                if at.eat("}") {
                    at.end()?;
                    break;
                }
                open = Some(self.label(function, at)?);
                continue;
            };
            let mut rest = at;
            match rest.word()? {
                name if rest.sees(":") => {
                    let ty = rest.field(":")?;
                    rest.mark("=")?;
                    let node = self.inst(function, rest, ty)?;
                    bind(&mut self.values, name, function.append(block, node))?;
                }
                "slot" => {
                    rest.mark("$")?;
                    let name = rest.word()?;
                    let slot =
                        SlotData { extent: extent(&mut rest)?, name: rest.labelled("name")? };
                    rest.end()?;
                    bind(&mut self.slots, name, function.slots.push(slot))?;
                }
                "jump" | "branch" | "switch" | "return" | "unreachable" => {
                    terminators.push((block, line, at));
                    open = None;
                }
                _ => {
                    let node = self.inst(function, at, Type::VOID)?;
                    function.append(block, node);
                }
            }
        }
        for (block, line, mut at) in terminators {
            self.line = line;
            function[block].terminator = self.terminator(function, &mut at)?;
            at.end()?;
        }
        Ok(())
    }

    fn label(&mut self, function: &mut Function, mut at: Cursor<'t>) -> Result<Block> {
        let block = function.add_block();
        bind(&mut self.blocks, at.word()?, block)?;
        if at.eat("(") {
            at.until(")", |at| {
                bind(&mut self.values, at.word()?, function.add_param(block, at.field(":")?))
            })?;
        }
        if at.eat_word("unroll") {
            let unroll = |at: &mut Cursor| {
                if at.eat_word("full") { Ok(Unroll::Full) } else { at.parse().map(Unroll::Times) }
            };
            function[block].unroll = Some(at.parenthesized(unroll)?);
        }
        at.mark(":")?;
        at.end()?;
        Ok(block)
    }

    fn inst(&mut self, function: &mut Function, mut at: Cursor, ty: Type) -> Result<Node> {
        let op = self.op(&mut at)?;
        let mut args = Values::new();
        while !at.is_at_end() && !at.sees("[") && !at.sees("at ") {
            let implied = implied_type(function, &op, ty, &args);
            args.push(self.operand(function, &mut at, implied)?);
        }
        let node =
            Node { op, args, ty, flags: bracketed_flags(&mut at)?, location: location(&mut at)? };
        at.end()?;
        Ok(node)
    }

    fn op(&mut self, at: &mut Cursor) -> Result<Op> {
        let word = at.word()?;
        let unknown = || format!("`{word}` is not an operation");
        if !at.sees("(") {
            let op = (word.parse().map(Op::Binary))
                .or_else(|_| word.parse().map(Op::Compare))
                .or_else(|_| word.parse().map(Op::Cast))
                .or_else(|_| word.parse().map(Op::Intrinsic));
            return op.ok().or_else(|| named(&PLAIN_OPS, word)).ok_or_else(unknown);
        }
        at.parenthesized(|at| {
            Ok(match word {
                "load" => Op::Load { align: at.parse()? },
                "store" => Op::Store { align: at.parse()? },
                "masked_load" => Op::MaskedLoad { align: at.parse()? },
                "masked_store" => Op::MaskedStore { align: at.parse()? },
                "permute" => Op::Permute,
                "gather" => Op::Gather { scale: at.parse()? },
                "scatter" => Op::Scatter { scale: at.parse()? },
                "memcopy" => Op::MemCopy { align: at.parse()? },
                "memset" => Op::MemSet { align: at.parse()? },
                "shuffle" => Op::Shuffle(std::iter::from_fn(|| at.optional::<u16>()).collect()),
                "reduce" => Op::Reduce(at.parse()?),
                "in_space" => Op::InSpace(at.parse()?),
                "sub_group_reduce" => Op::SubGroup(SubGroupOp::Reduce(at.parse()?)),
                "atomic" => Op::Atomic(at.parse()?, at.parse()?, at.parse()?),
                "fence" => Op::Fence(at.parse()?, at.parse()?, at.flags()),
                "barrier" => {
                    Op::Barrier { among: at.parse()?, visible: at.parse()?, fenced: at.flags() }
                }
                "call" => match self.symbol(at)?.0 {
                    Symbol::Function(callee) => Op::Call(callee),
                    Symbol::Global(_) => return Err("a variable cannot be called".into()),
                },
                "builtin" => Op::Builtin(self.signature(at.string()?)?),
                "assembly" => native(
                    NativeCode::Assembly { template: at.string()?, constraints: at.string()? },
                    at,
                )?,
                "symbol" => native(NativeCode::Symbol(at.string()?), at)?,
                "output" => Op::Output(at.parse()?),
                _ => Op::Query(named(&DIMENSION_QUERIES, word).ok_or_else(unknown)?(at.parse()?)),
            })
        })
    }

    fn signature(&mut self, text: String) -> Result<Arc<Signature>> {
        if let Some(known) = self.signatures.get(&text) {
            return Ok(known.clone());
        }
        let signature = Arc::new(text.parse().map_err(|_| format!("`{text}` is not a signature"))?);
        Ok(self.signatures.entry(text).or_insert(signature).clone())
    }

    fn operand(
        &self,
        function: &mut Function,
        at: &mut Cursor,
        implied: Option<Type>,
    ) -> Result<Value> {
        if let Some(&value) = self.values.get(at.peek()) {
            at.word()?;
            return Ok(value);
        }
        let written: Option<Type> = at.optional();
        let address = |space, constant| (written.unwrap_or(Type::ptr(space)), constant);
        let (ty, constant) = if at.eat("$") {
            address(AddressSpace::Private, Const::Slot(find(&self.slots, at.word()?)?))
        } else if at.sees("@") {
            match self.symbol(at)? {
                (Symbol::Global(id), space) => address(space, Const::Global(id)),
                (Symbol::Function(id), space) => address(space, Const::Function(id)),
            }
        } else {
            let Some(ty) = written.or(implied) else {
                return at.expected("a value from above or a typed constant");
            };
            (ty, Self::literal(at, ty)?)
        };
        Ok(function.constant(ty, constant))
    }

    fn literal(at: &mut Cursor, ty: Type) -> Result<Const> {
        Ok(if at.eat_word("null") {
            Const::Null
        } else if at.eat_word("undef") {
            Const::Undef
        } else if at.eat("<") {
            let lanes = at.until(">", |at| lane(at, ty))?;
            if lanes.is_empty() || lanes.len() != usize::from(ty.lanes) {
                return Err(format!("{} lanes do not make a {ty}", lanes.len()));
            }
            Const::Lanes(lanes.into())
        } else {
            Const::Bits(lane(at, ty)?)
        })
    }

    fn edge(&self, function: &mut Function, at: &mut Cursor) -> Result<Edge> {
        let mut edge = Edge::from(find(&self.blocks, at.word()?)?);
        if at.eat("(") {
            while !at.eat(")") {
                let implied =
                    function[edge.to].params.get(edge.args.len()).map(|&param| function.ty(param));
                edge.args.push(self.operand(function, at, implied)?);
            }
        }
        Ok(edge)
    }

    fn terminator(&self, function: &mut Function, at: &mut Cursor) -> Result<Terminator> {
        Ok(match at.word()? {
            "jump" => Terminator::Jump(self.edge(function, at)?),
            "branch" => {
                let condition = self.operand(function, at, Some(Type::BOOL))?;
                Terminator::Branch(condition, [self.edge(function, at)?, self.edge(function, at)?])
            }
            "switch" => {
                let on = self.operand(function, at, None)?;
                let (mut cases, mut edges) = (Vec::new(), Vec::new());
                while edges.len() == cases.len() {
                    if !at.eat_word("default") {
                        cases.push(lane(at, function.ty(on))?);
                    }
                    at.mark(":")?;
                    edges.push(self.edge(function, at)?);
                }
                Terminator::Switch { on, cases, edges }
            }
            "return" if at.is_at_end() => Terminator::Return(None),
            "return" => {
                let result = function.result;
                Terminator::Return(Some(self.operand(function, at, Some(result))?))
            }
            _ => Terminator::Unreachable,
        })
    }
}
