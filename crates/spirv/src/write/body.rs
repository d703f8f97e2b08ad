//! A function's header, blocks and operands.

use oxcl_ir::cfg::{Cfg, Loops};
use oxcl_ir::{
    AddressSpace, Block, Const, Edge, EntitySet, Extent, Function, FunctionId, Inlining, Location,
    Qualifiers, SecondaryMap, Symbol, Terminator, Type, Unroll, Value,
};
use spirv::{
    Decoration, FunctionControl, FunctionParameterAttribute, LoopControl, Op, StorageClass,
};

use super::legalize::legalize;
use super::output::{Code, Output, string};
use super::types::literal;
use super::{Added, Writer};
use crate::{Error, Id, Result, Version};

pub struct Body<'b, 'm> {
    pub writer: &'b mut Writer<'m>,
    pub function: &'b Function,
    pub added: Added,
    /// Where instructions go.
    pub code: Code,
    variables: Code,
    /// Follows the variables, and makes addresses of them.
    prologue: Code,
    ids: SecondaryMap<Value, Option<Id>>,
    labels: SecondaryMap<Block, Id>,
    /// For each parameter of a block, the operands of its phi.
    incoming: SecondaryMap<Value, Vec<Id>>,
}

impl Output {
    /// Gives the ids of the parameters.
    pub fn function_header(
        &mut self,
        code: &mut Code,
        id: Id,
        function: &Function,
    ) -> Result<Vec<Id>> {
        ensure!(!function.is_variadic, "SPIR-V has no variadic functions");
        let result = self.ty(function.result)?;
        let types = function
            .params
            .iter()
            .map(|param| self.parameter(param))
            .collect::<Result<Vec<_>>>()?;
        let ty = self.declare(Op::TypeFunction, None, &[&[result], &types[..]].concat());
        let control = match function.inlining {
            Inlining::Auto | Inlining::Declined => FunctionControl::NONE,
            Inlining::Always => FunctionControl::INLINE,
            Inlining::Never => FunctionControl::DONT_INLINE,
        };
        code.emit(Op::Function, &[result, id, control.bits(), ty]);
        self.name(id, &function.name);
        let declare = |(param, ty): (&oxcl_ir::Param, Id)| {
            let id = self.id();
            code.emit(Op::FunctionParameter, &[ty, id]);
            self.name(id, &param.name);
            let attribute = match param.aggregate {
                Some(_) if param.qualifiers.contains(Qualifiers::RESULT) => {
                    Some(FunctionParameterAttribute::Sret)
                }
                Some(_) => Some(FunctionParameterAttribute::ByVal),
                None => param
                    .qualifiers
                    .contains(Qualifiers::RESTRICT)
                    .then_some(FunctionParameterAttribute::NoAlias),
            };
            if let Some(attribute) = attribute {
                self.decorate(id, Decoration::FuncParamAttr, &[attribute as u32]);
            }
            if let Some(extent) = param.aggregate {
                self.decorate(id, Decoration::Alignment, &[extent.align]);
            }
            id
        };
        Ok(function.params.iter().zip(types).map(declare).collect())
    }
}

pub fn write(writer: &mut Writer, function_id: FunctionId) -> Result {
    let (id, mut function) = (
        writer.symbols[&Symbol::Function(function_id)],
        writer.module.functions[function_id].clone(),
    );
    let mut code = Code::default();
    let params = writer.out.function_header(&mut code, id, &function)?;
    if function.kernel.is_none() || !function.is_defined() {
        writer.out.link(id, &function.name, function.linkage, function.is_defined())?;
    }
    let mut added = Added::default();
    if function.is_defined() {
        legalize(&mut function, writer.module.layout);
        let mut body = Body {
            writer,
            function: &function,
            added,
            code: Code::default(),
            variables: Code::default(),
            prologue: Code::default(),
            ids: SecondaryMap::new(),
            labels: SecondaryMap::new(),
            incoming: SecondaryMap::new(),
        };
        body.blocks(&params, &mut code)?;
        added = body.added;
    }
    code.emit(Op::FunctionEnd, &[]);
    writer.out.append_function(code);
    writer.added.insert(function_id, added);
    Ok(())
}

impl Body<'_, '_> {
    pub fn out(&mut self) -> &mut Output {
        &mut self.writer.out
    }

    fn blocks(&mut self, params: &[Id], code: &mut Code) -> Result {
        let function = self.function;
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg);
        for ((&value, param), &id) in function.arguments().iter().zip(&function.params).zip(params)
        {
            self.ids[value] =
                Some(if param.aggregate.is_some() { self.address(id, param.ty)? } else { id });
        }
        for &block in &cfg.order {
            self.labels[block] = self.out().id();
        }
        let (mut written, mut merges) = (Vec::new(), EntitySet::new());
        for &block in &cfg.order {
            self.block(block)?;
            let spare_merge = self.loop_hint(block, &cfg, &loops, &mut merges);
            self.terminator(block)?;
            if let Some(label) = spare_merge {
                self.code.emit(Op::Label, &[label]);
                self.code.emit(Op::Unreachable, &[]);
            }
            written.push(std::mem::take(&mut self.code));
        }
        for (&block, instructions) in cfg.order.iter().zip(written) {
            code.emit(Op::Label, &[self.labels[block]]);
            if block == function.entry() {
                code.append(std::mem::take(&mut self.variables));
                code.append(std::mem::take(&mut self.prologue));
            } else {
                for &param in &function[block].params {
                    let head = [self.out().ty(function.ty(param))?, self.value(param)?];
                    code.emit(Op::Phi, &[&head[..], &self.incoming[param]].concat());
                }
            }
            code.append(instructions);
        }
        Ok(())
    }

    fn block(&mut self, block: Block) -> Result {
        let data = &self.function[block];
        for &param in &data.params {
            self.ids[param] = self.ids[param].or_else(|| Some(self.writer.out.id()));
        }
        let mut at = Location::default();
        for &inst in &data.insts {
            let node = &self.function[inst];
            let file = self
                .writer
                .module
                .files
                .get(usize::from(node.location.file))
                .filter(|_| node.location.is_known());
            if let Some(file) = file.filter(|_| self.writer.lines && node.location != at) {
                at = node.location;
                let file = self.out().declare(Op::String, None, &string(file));
                self.code.emit(Op::Line, &[file, at.line, at.column.into()]);
            }
            self.ids[inst] = self.instruction(node).map_err(|error| match file {
                Some(file) => Error::new(format!(
                    "{file}:{}:{}: {error}",
                    node.location.line, node.location.column
                )),
                None => error,
            })?;
        }
        Ok(())
    }

    /// Kernels need no structured control flow, so only a loop with a hint says where it ends.
    ///
    /// No two loops may name one block for that. If the exit is among `merges`, the result is the
    /// label of an unreachable block that stands in for it.
    fn loop_hint(
        &mut self,
        header: Block,
        cfg: &Cfg,
        loops: &Loops,
        merges: &mut EntitySet<Block>,
    ) -> Option<Id> {
        let data = &self.function[header];
        let (Some(unroll), Some(id), Terminator::Jump(_) | Terminator::Branch(..)) =
            (data.unroll, loops.headed_by(header), &data.terminator)
        else {
            return None;
        };
        let mut successors =
            loops[id].blocks.iter().flat_map(|&block| self.function[block].terminator.edges());
        let exit = successors.find(|edge| !loops.contains(id, edge.to))?.to;
        let latch = *cfg.predecessors(header).iter().find(|&&from| loops.contains(id, from))?;
        let control = match unroll {
            Unroll::Full => vec![LoopControl::UNROLL.bits()],
            Unroll::Times(1) => vec![LoopControl::DONT_UNROLL.bits()],
            Unroll::Times(factor) if self.writer.out.version >= Version(4) => {
                vec![LoopControl::PARTIAL_COUNT.bits(), factor]
            }
            Unroll::Times(_) => return None,
        };
        let spare = (!merges.insert(exit)).then(|| self.out().id());
        let blocks = [spare.unwrap_or(self.labels[exit]), self.labels[latch]];
        self.code.emit(Op::LoopMerge, &[&blocks[..], &control].concat());
        spare
    }

    fn terminator(&mut self, block: Block) -> Result {
        let terminator = &self.function[block].terminator;
        let mut operands = terminator
            .operand()
            .map(|value| self.value(value))
            .transpose()?
            .into_iter()
            .collect::<Vec<_>>();
        let mut detours = Code::default();
        let mut taken = rustc_hash::FxHashSet::default();
        let mut targets = Vec::new();
        for edge in terminator.edges() {
            // A phi tells edges apart by the block they come from, and a branch's two targets must differ.
            let is_ambiguous = !taken.insert(edge.to)
                && (!edge.args.is_empty() || matches!(terminator, Terminator::Branch(..)));
            let (mut from, mut to) = (self.labels[block], self.labels[edge.to]);
            if is_ambiguous {
                from = self.out().id();
                detours.emit(Op::Label, &[from]);
                detours.emit(Op::Branch, &[std::mem::replace(&mut to, from)]);
            }
            self.pass(edge, from)?;
            targets.push(to);
        }
        let op = match terminator {
            Terminator::Jump(_) => Op::Branch,
            Terminator::Branch(..) => Op::BranchConditional,
            Terminator::Switch { on, cases, .. } => {
                operands.extend(targets.pop());
                for (&case, target) in cases.iter().zip(targets.drain(..)) {
                    operands
                        .extend(literal(self.function.ty(*on), case).into_iter().chain([target]));
                }
                Op::Switch
            }
            Terminator::Return(Some(_)) => Op::ReturnValue,
            Terminator::Return(None) => Op::Return,
            Terminator::Unreachable => Op::Unreachable,
        };
        self.code.emit(op, &[operands, targets].concat());
        self.code.append(detours);
        Ok(())
    }

    fn pass(&mut self, edge: &Edge, from: Id) -> Result {
        for (&param, &arg) in self.function[edge.to].params.iter().zip(&edge.args) {
            let arg = self.value(arg)?;
            self.incoming[param].extend([arg, from]);
        }
        Ok(())
    }

    pub fn value(&mut self, value: Value) -> Result<Id> {
        if let Some(id) = self.ids[value] {
            return Ok(id);
        }
        let Some(constant) = self.function.as_const(value) else {
            bail!("{value} is used before it is defined")
        };
        let id = self.constant(constant, self.function.ty(value))?;
        self.ids[value] = Some(id);
        Ok(id)
    }

    pub fn values(&mut self, values: &[Value]) -> Result<Vec<Id>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn constant(&mut self, constant: &Const, ty: Type) -> Result<Id> {
        let type_id = Some(self.out().ty(ty)?);
        match *constant {
            Const::Bits(bits) => self.out().number(ty, bits),
            Const::Lanes(ref lanes) => self.out().lanes(ty, lanes),
            Const::Null if ty.space().is_none() && !has_null(ty) => {
                Ok(self.out().declare(Op::Undef, type_id, &[]))
            }
            Const::Null => Ok(self.out().declare(Op::ConstantNull, type_id, &[])),
            Const::Undef => Ok(self.out().declare(Op::Undef, type_id, &[])),
            Const::Slot(slot) => {
                let data = &self.function.slots[slot];
                self.slot(&data.name, data.extent)
            }
            Const::Global(global) => {
                let variable = self.writer.symbols[&Symbol::Global(global)];
                self.address(variable, ty)
            }
            _ => bail!("SPIR-V has no function pointers"),
        }
    }

    /// The address of new private memory.
    pub fn slot(&mut self, name: &str, extent: Extent) -> Result<Id> {
        let out = &mut self.writer.out;
        let (storage, id) = (out.storage(extent)?, out.id());
        self.variables.emit(
            Op::Variable,
            &[out.pointer(AddressSpace::Private, storage)?, id, StorageClass::Function as u32],
        );
        out.decorate(id, Decoration::Alignment, &[extent.align]);
        out.name(id, name);
        self.address(id, Type::ptr(AddressSpace::Private))
    }

    /// A pointer to a variable or parameter, as a pointer to bytes.
    pub fn address(&mut self, variable: Id, ty: Type) -> Result<Id> {
        let (ty, id) = (self.out().ty(ty)?, self.out().id());
        self.prologue.emit(Op::Bitcast, &[ty, id, variable]);
        Ok(id)
    }

    /// Adds an instruction whose result has the type with this id.
    pub fn emit_as(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.out().id();
        self.code.emit(op, &[&[ty, id], operands].concat());
        id
    }

    pub fn emit(&mut self, op: Op, ty: Type, operands: &[u32]) -> Result<Id> {
        let ty = self.out().ty(ty)?;
        Ok(self.emit_as(op, ty, operands))
    }
}

/// Images and samplers have no null.
fn has_null(handle: Type) -> bool {
    !matches!(
        handle.scalar,
        oxcl_ir::Scalar::Opaque(oxcl_ir::Opaque::Image(..) | oxcl_ir::Opaque::Sampler)
    )
}
