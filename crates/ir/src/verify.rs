//! Checks what the rest of the compiler takes for granted:
//!
//! - every id names something, and every size, alignment and lane count is within bounds;
//! - initializers fit their variables, and no two symbols that link share a name;
//! - a value is listed in one place at most, and its definition dominates its uses;
//! - operands, edges and returns have the types that [`Op`] and [`Terminator`] ask for.
//!
//! In blocks that the entry cannot reach, only the ids are checked.

mod operands;

use std::collections::HashSet;

use crate::cfg::Cfg;
use crate::*;

/// The most bytes in one variable, slot or aggregate. It keeps sums of sizes from overflowing.
pub const MAX_OBJECT_SIZE: u64 = 1 << 40;
pub const MAX_ALIGN: u32 = 1 << 30;
const MAX_LANES: u16 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(Error(format!($($message)+)));
        }
    };
}

fn within(place: impl std::fmt::Display, Error(message): Error) -> Error {
    Error(format!("{place}: {message}"))
}

pub fn module(module: &Module) -> Result {
    ensure!(
        module.layout.pointer_bytes.iter().all(|bytes| matches!(bytes, 4 | 8)),
        "pointers have 4 or 8 bytes"
    );
    let globals = module.globals.values().map(|global| (&global.name, global.linkage));
    let mut linked = HashSet::new();
    for (name, linkage) in
        globals.chain(module.functions.values().map(|function| (&function.name, function.linkage)))
    {
        ensure!(
            linkage == Linkage::Internal || linked.insert(name),
            "two symbols are called `{name}`"
        );
    }
    for global in module.globals.values() {
        check_global(module, global)
            .map_err(|error| within(format_args!("in variable `{}`", global.name), error))?;
    }
    module.functions.values().try_for_each(|each| function(module, each))
}

fn function(module: &Module, function: &Function) -> Result {
    let check = || {
        check_interface(module, function)?;
        if function.is_defined() { Body::new(module, function)?.check() } else { Ok(()) }
    };
    check().map_err(|error| within(format_args!("in function `{}`", function.name), error))
}

fn check_extent(Extent { size, align }: Extent) -> Result {
    ensure!(size <= MAX_OBJECT_SIZE, "an object of {size} bytes is too large");
    ensure!(is_alignment(align), "{align} is not an alignment");
    Ok(())
}

fn is_alignment(align: u32) -> bool {
    align.is_power_of_two() && align <= MAX_ALIGN
}

fn check_type(ty: Type) -> Result {
    ensure!(
        (1..=MAX_LANES).contains(&ty.lanes) && !(ty.is_void() && ty.is_vector()),
        "{ty} is not a type"
    );
    Ok(())
}

fn check_value_type(ty: Type) -> Result {
    ensure!(!ty.is_void(), "a value cannot be void");
    check_type(ty)
}

fn check_symbol(module: &Module, symbol: Symbol) -> Result {
    match symbol {
        Symbol::Global(id) => ensure!(module.globals.is_valid(id), "there is no variable {id}"),
        Symbol::Function(id) => ensure!(module.functions.is_valid(id), "there is no function {id}"),
    }
    Ok(())
}

fn check_location(module: &Module, at: Location) -> Result {
    ensure!(
        !at.is_known() || usize::from(at.file) < module.files.len(),
        "there is no file {}",
        at.file
    );
    Ok(())
}

fn check_global(module: &Module, global: &Global) -> Result {
    let space = global.space;
    ensure!(
        !matches!(space, AddressSpace::Private | AddressSpace::Generic),
        "it cannot be in {space} memory"
    );
    check_extent(global.extent)?;
    let Some(initializer) = &global.initializer else { return Ok(()) };
    let size = global.extent.size;
    ensure!(
        initializer.bytes.len() as u64 <= size,
        "its initializer is longer than its {size} bytes"
    );
    for pointer in &initializer.pointers {
        check_symbol(module, pointer.target)?;
        let end = pointer.offset.saturating_add(module.layout.size_of(Type::ptr(pointer.space)));
        ensure!(end <= size, "the pointer at {} is outside its {size} bytes", pointer.offset);
    }
    Ok(())
}

fn check_interface(module: &Module, function: &Function) -> Result {
    check_type(function.result)?;
    check_location(module, function.location)?;
    for param in &function.params {
        check_value_type(param.ty)?;
        param.aggregate.map_or(Ok(()), check_extent)?;
    }
    if let Some(kernel) = &function.kernel {
        ensure!(function.result.is_void(), "a kernel has no result");
        let sizes = kernel.required_size.iter().flatten().chain(&kernel.required_sub_group_size);
        ensure!(sizes.into_iter().all(|&size| size > 0), "a required size cannot be 0");
    }
    function.slots.values().try_for_each(|slot| check_extent(slot.extent))
}

/// A block, and a position in it: 0 for parameters, and from 1 for instructions.
type Place = (Block, usize);

struct Body<'a> {
    module: &'a Module,
    function: &'a Function,
    cfg: Cfg,
    places: SecondaryMap<Value, Option<Place>>,
}

impl<'a> Body<'a> {
    fn new(module: &'a Module, function: &'a Function) -> Result<Self> {
        for (block, data) in &function.blocks {
            for edge in data.terminator.edges() {
                ensure!(
                    function.blocks.is_valid(edge.to),
                    "{block} leads to {}, which does not exist",
                    edge.to
                );
            }
            let operands = data
                .insts
                .iter()
                .filter_map(|&inst| function.nodes.get(inst))
                .flat_map(|node| &node.args);
            for value in data
                .params
                .iter()
                .chain(&data.insts)
                .chain(operands)
                .copied()
                .chain(data.terminator.uses())
            {
                ensure!(
                    function.nodes.is_valid(value),
                    "{block} mentions {value}, which does not exist"
                );
            }
        }
        let cfg = Cfg::new(function);
        let mut places = SecondaryMap::<Value, Option<Place>>::with_capacity(function.nodes.len());
        for &block in &cfg.order {
            let params = function[block].params.iter().zip(std::iter::repeat(0));
            for (&value, position) in params.chain(function[block].insts.iter().zip(1..)) {
                ensure!(
                    places[value].replace((block, position)).is_none(),
                    "{value} is listed twice"
                );
            }
        }
        Ok(Self { module, function, cfg, places })
    }

    fn types(&self, values: &[Value]) -> impl Iterator<Item = Type> {
        values.iter().map(|&value| self.function.ty(value))
    }

    fn check(&self) -> Result {
        let function = self.function;
        let declared = function.params.iter().map(|param| param.ty);
        ensure!(
            self.types(function.arguments()).eq(declared),
            "the entry's parameters are not the function's"
        );
        ensure!(self.cfg.predecessors(function.entry()).is_empty(), "an edge leads to the entry");
        for &block in &self.cfg.order {
            let data = &function[block];
            for &param in &data.params {
                ensure!(
                    function[param].op == Op::Param,
                    "{block} lists the instruction {param} as a parameter"
                );
                check_value_type(function.ty(param)).map_err(|error| within(param, error))?;
            }
            for (&inst, position) in data.insts.iter().zip(1..) {
                self.check_inst(&function[inst], (block, position)).map_err(|error| {
                    within(format_args!("{block}: `{}`", function.display_inst(inst)), error)
                })?;
            }
            self.check_terminator(&data.terminator, (block, usize::MAX))
                .map_err(|error| within(format_args!("at the end of {block}"), error))?;
        }
        Ok(())
    }

    fn check_use(&self, value: Value, (block, position): Place) -> Result {
        if let Some(constant) = self.function.as_const(value) {
            return self.check_constant(constant, self.function.ty(value));
        }
        let Some((home, defined)) = self.places[value] else {
            return Err(Error(format!("no reachable block lists {value}")));
        };
        let dominates =
            if home == block { defined < position } else { self.cfg.dominates(home, block) };
        ensure!(dominates, "{value}, in {home}, does not dominate this use");
        Ok(())
    }

    fn check_constant(&self, constant: &Const, ty: Type) -> Result {
        check_value_type(ty)?;
        let holds = |bits: u64| ty.bits() > 0 && ty.truncate(bits) == bits;
        let is_private = ty.space() == Some(AddressSpace::Private);
        let fits = match *constant {
            Const::Bits(bits) => holds(bits),
            Const::Lanes(ref lanes) => {
                lanes.len() == ty.lanes.into() && lanes.iter().all(|&bits| holds(bits))
            }
            Const::Null => ty.bits() == 0,
            Const::Undef => true,
            Const::Slot(slot) => is_private && self.function.slots.is_valid(slot),
            Const::Global(id) => {
                self.module.globals.get(id).is_some_and(|global| ty.space() == Some(global.space))
            }
            Const::Function(id) => is_private && self.module.functions.is_valid(id),
        };
        ensure!(fits, "{constant:?} is not a constant of type {ty}");
        Ok(())
    }

    fn check_inst(&self, node: &Node, place: Place) -> Result {
        check_type(node.ty)?;
        check_location(self.module, node.location)?;
        node.args.iter().try_for_each(|&arg| self.check_use(arg, place))?;
        let operands: smallvec::SmallVec<[Type; 4]> = self.types(&node.args).collect();
        match &node.op {
            &Op::Call(callee) => check_symbol(self.module, Symbol::Function(callee))?,
            Op::Native(native) => native.outputs.iter().try_for_each(|&ty| check_value_type(ty))?,
            &Op::Output(index) => {
                let output = match node.args.first().map(|&arg| &self.function[arg].op) {
                    Some(Op::Native(native)) if native.outputs.len() > 1 => {
                        native.outputs.get(index as usize)
                    }
                    _ => None,
                };
                ensure!(
                    operands.len() == 1 && output == Some(&node.ty),
                    "its operand has no such output"
                );
                return Ok(());
            }
            _ => {}
        }
        let fits = !operands.iter().any(|ty| ty.is_void())
            && operands::fit(self.module, &node.op, node.ty, &operands);
        let spelt = || operands.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        ensure!(fits, "the operation cannot take ({}) and give {}", spelt(), node.ty);
        Ok(())
    }

    fn check_terminator(&self, terminator: &Terminator, place: Place) -> Result {
        terminator.uses().try_for_each(|value| self.check_use(value, place))?;
        for Edge { to, args } in terminator.edges() {
            let params = &self.function[*to].params;
            ensure!(
                self.types(args).eq(self.types(params)),
                "{args:?} do not have the types of {to}'s {params:?}"
            );
        }
        let ty = terminator.operand().map_or(Type::VOID, |value| self.function.ty(value));
        match terminator {
            Terminator::Branch(..) => ensure!(ty == Type::BOOL, "the condition is {ty}"),
            Terminator::Switch { cases, edges, .. } => {
                ensure!(ty.is_int() && !ty.is_vector(), "a switch cannot test {ty}");
                ensure!(
                    edges.len() == cases.len() + 1,
                    "a switch has one edge for each case, and one more"
                );
                let mut seen = HashSet::new();
                for &case in cases {
                    ensure!(
                        ty.truncate(case) == case && seen.insert(case),
                        "case {case} is repeated, or wider than {ty}"
                    );
                }
            }
            Terminator::Return(value) => {
                let result = self.function.result;
                ensure!(
                    ty == result && value.is_none() == result.is_void(),
                    "it returns {ty} in place of {result}"
                );
            }
            Terminator::Jump(_) | Terminator::Unreachable => {}
        }
        Ok(())
    }
}
