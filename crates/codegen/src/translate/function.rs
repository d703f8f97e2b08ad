//! A function's header, values and control flow.

use oxcl_analysis::Analyses;
use oxcl_analysis::effects::Footprint;
use oxcl_ir::debug::Mark;
use oxcl_ir::{
    AddressSpace, Block, Const, Edge, EntitySet, Flags, Function, FunctionId, Inlining, Location,
    Module, Node, Op, Qualifiers, SecondaryMap, Symbol, Terminator, Type, Unroll, Value, cfg,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::debug::DebugInfo;
use super::{escapes, global, instruction, symbol_name};
use crate::text::{Body, Kind, Label, List, Ty, Unit, Val};
use crate::{Backend, Error, Header};

/// Writes the definition, and gives the symbols that it names.
pub fn define<'m>(
    module: &'m Module,
    id: FunctionId,
    unit: &mut Unit,
    mut debug: Option<&mut DebugInfo<'m>>,
    out: &mut String,
) -> Result<Vec<Symbol>, Error> {
    let function = &module.functions[id];
    if !function.is_defined() {
        return Err(Error::Unsupported(format!("the undefined function '{}'", function.name)));
    }
    let mut header = header(module, function, unit);
    match debug.as_mut().and_then(|debug| debug.enter(function)) {
        Some(attributes) => header.attributes += &attributes,
        None => debug = None,
    }
    let (backend, result) = (unit.backend, unit.ty(function.result));
    let body = Body::new(unit, header.params.iter().map(|param| param.0));

    let linkage = if function.kernel.is_some() { "dso_local" } else { "internal" };
    let params = body
        .params()
        .iter()
        .zip(&header.params)
        .map(|(it, (ty, marks))| format!("{ty} {marks} {}", it.bare()));
    let (convention, name) = (header.convention, symbol_name(id, function));
    *out += &format!(
        "define {linkage} {convention} {result} {name}({}) {} {{\n",
        List(params),
        header.attributes
    );

    let mut translator = Translator { debug, ..Translator::new(module, function, backend, body) };
    translator.blocks()?;
    translator.body.finish(out);
    *out += "}\n";
    Ok(translator.references)
}

fn header(module: &Module, function: &Function, unit: &Unit) -> Header {
    let param = |(param, is_unaliased): (&oxcl_ir::Param, bool)| {
        (unit.ty(param.ty), if is_unaliased { "noalias".into() } else { String::new() })
    };
    let inlining = if matches!(function.inlining, Inlining::Never | Inlining::Declined) {
        "noinline "
    } else {
        ""
    };
    let is_convergent = function.kernel.is_none()
        && function.insts().any(|inst| match &function[inst].op {
            Op::Call(_) => !function[inst].flags.contains(Flags::INVARIANT),
            Op::Native(native) => native.is_convergent,
            op => matches!(op, Op::SubGroup(_) | Op::Barrier { .. }),
        });
    let convergence = if is_convergent { "convergent " } else { "" };
    let mut header = Header {
        convention: "",
        params: function.params.iter().zip(unaliased_params(function)).map(param).collect(),
        attributes: format!("{inlining}{convergence}nounwind norecurse "),
    };
    unit.backend.declare(module, function, &mut header);
    header
}

/// For each parameter, whether it is `noalias`. That promises LLVM more than `restrict` on a kernel's parameter does:
/// that no pointer from memory or from an integer reaches the same bytes, and that no other work-item writes them.
fn unaliased_params(function: &Function) -> Vec<bool> {
    let is_restrict = |param: &oxcl_ir::Param| {
        param.qualifiers.contains(Qualifiers::RESTRICT) && param.ty.space().is_some()
    };
    if !function.params.iter().any(is_restrict) {
        return vec![false; function.params.len()];
    }
    let analyses = Analyses::new(function, function.kernel.is_some());
    let footprint = Footprint::of(function, analyses.roots(), function.insts());
    let is_traced = !footprint.has_untraced_access();
    let is_alone = footprint.acquires.is_none() && footprint.releases.is_none();
    let is_unaliased = |(param, &pointer): (_, &Value)| {
        is_restrict(param)
            && is_traced
            && (is_alone
                || analyses.is_entry()
                    && footprint.never_changes(function, analyses.roots(), pointer))
    };
    function.params.iter().zip(function.arguments()).map(is_unaliased).collect()
}

struct Translator<'m, 'd, 'u, 'a> {
    module: &'m Module,
    function: &'m Function,
    backend: &'a dyn Backend,
    body: Body<'u, 'a>,
    labels: SecondaryMap<Block, Option<Label>>,
    started: EntitySet<Block>,
    values: SecondaryMap<Value, Option<Val>>,
    /// The results of `Native` instructions that have several.
    outputs: FxHashMap<Value, Vec<Val>>,
    /// The masks that leave their block, if the back end carries those as integers.
    travelling: EntitySet<Value>,
    /// The carried form of each of those.
    carried: FxHashMap<Value, Val>,
    /// Those whose entry in `values` belongs to the current block.
    unpacked: Vec<Value>,
    escapes: FxHashSet<(Value, Block)>,
    /// The block for which operands are being fetched.
    user: Block,
    references: Vec<Symbol>,
    debug: Option<&'d mut DebugInfo<'m>>,
}

impl<'m, 'u, 'a> Translator<'m, '_, 'u, 'a> {
    fn new(
        module: &'m Module,
        function: &'m Function,
        backend: &'a dyn Backend,
        body: Body<'u, 'a>,
    ) -> Self {
        let travelling = if backend.mask_lane().is_some() {
            travelling_masks(function)
        } else {
            EntitySet::new()
        };
        let (labels, started, values, outputs, carried, unpacked, references) = Default::default();
        Self {
            module,
            function,
            backend,
            body,
            labels,
            started,
            values,
            outputs,
            travelling,
            carried,
            unpacked,
            escapes: escapes::to_conceal(function),
            user: function.entry(),
            references,
            debug: None,
        }
    }

    fn blocks(&mut self) -> Result<(), Error> {
        let function = self.function;
        let order = cfg::reverse_postorder(function);
        for (&argument, value) in
            function.arguments().iter().zip(self.backend.enter(&mut self.body, function))
        {
            self.set(argument, value);
        }
        for &block in &order[1..] {
            let label = self.body.label();
            self.labels[block] = Some(label);
            for &param in &function[block].params {
                match self.carrier(function.ty(param)) {
                    Some(ty) => drop(self.carried.insert(param, self.body.param(label, ty))),
                    None => {
                        self.values[param] =
                            Some(self.body.param(label, self.body.ty(function.ty(param))))
                    }
                }
            }
        }
        for &block in &order {
            if let Some(label) = self.labels[block] {
                self.body.start(label);
            }
            self.started.insert(block);
            self.user = block;
            self.locate(Location { line: 0, column: 0, ..function.location });
            function[block].insts.iter().try_for_each(|&inst| self.instruction(inst))?;
            self.terminator(&function[block].terminator)?;
            for mask in self.unpacked.drain(..) {
                self.values[mask] = None;
            }
        }
        Ok(())
    }

    fn instruction(&mut self, inst: Value) -> Result<(), Error> {
        let node = &self.function[inst];
        if let Some(mark) = Mark::of(&node.op) {
            return self.mark(mark, node);
        }
        if node.location.is_known() {
            self.locate(node.location);
        }
        if let Op::Output(index) = node.op {
            let outputs = self
                .outputs
                .get(&node.args[0])
                .and_then(|outputs| outputs.get(index as usize))
                .copied();
            let output = outputs.map_or_else(|| self.operand(node.args[0]), Ok)?;
            self.set(inst, output);
            return Ok(());
        }
        if let Some(lower) = self.backend.truth_tables(node.ty)
            && let Some(([a, b, c], table)) = oxcl_analysis::logic::find(self.function, inst)
        {
            let inputs = [self.operand(a)?, self.operand(b)?, self.operand(c)?];
            let result = lower(&mut self.body, inputs, table);
            self.set(inst, result);
            return Ok(());
        }
        let args = node.args.iter().map(|&arg| self.operand(arg)).collect::<Result<Vec<_>, _>>()?;
        let result = match (self.backend.lower(&mut self.body, node, &args)?, &node.op) {
            (Some(result), _) => result,
            (None, &Op::Call(callee)) => self.call(callee, node, &args)?,
            (None, Op::Native(native)) => {
                match instruction::native(&mut self.body, native, &args)[..] {
                    [result] => result,
                    ref several => {
                        self.outputs.insert(inst, several.to_vec());
                        Val::VOID
                    }
                }
            }
            (None, Op::Load { .. }) if self.may_read_copy(node) => {
                let node = Node { flags: node.flags - Flags::INVARIANT, ..node.clone() };
                instruction::lower(&mut self.body, &node, &args)?
            }
            (None, _) => instruction::lower(&mut self.body, node, &args)?,
        };
        self.set(inst, result);
        Ok(())
    }

    /// Whether a load may read a struct argument, which LLVM is free to copy to the stack first.
    fn may_read_copy(&self, load: &Node) -> bool {
        let space = self.function.ty(load.args[0]).space();
        matches!(space, Some(AddressSpace::Private | AddressSpace::Generic))
            && self.function.params.iter().any(|param| param.aggregate.is_some())
    }

    fn locate(&mut self, at: Location) {
        if let Some(node) = self.debug.as_mut().and_then(|debug| debug.location(at)) {
            self.body.location = Some(node);
        }
    }

    fn mark(&mut self, mark: Mark, node: &Node) -> Result<(), Error> {
        if mark == Mark::Line {
            self.locate(node.location);
        }
        let args = node.args.iter().map(|&arg| self.operand(arg)).collect::<Result<Vec<_>, _>>()?;
        if let Some(debug) = &mut self.debug {
            debug.mark(&mut self.body, mark, node.location, &args);
        }
        Ok(())
    }

    fn call(&mut self, id: FunctionId, node: &Node, args: &[Val]) -> Result<Val, Error> {
        let callee = &self.module.functions[id];
        if callee.kernel.is_some() {
            return Err(Error::Unsupported(format!(
                "a call of the kernel '{}' that is not inlined",
                callee.name
            )));
        }
        self.references.push(Symbol::Function(id));
        // Nothing can read variadic arguments, so they are not passed.
        let (ty, args) = (self.body.ty(node.ty), List(&args[..callee.params.len()]));
        Ok(self.body.inst(ty, format_args!("call {ty} {}({args})", symbol_name(id, callee))))
    }

    /// The type in which a value crosses between blocks, if that is not its own.
    fn carrier(&self, ty: Type) -> Option<Ty> {
        self.backend.mask_lane().filter(|_| is_mask(ty)).map(|kind| Ty { kind, lanes: ty.lanes })
    }

    fn set(&mut self, value: Value, result: Val) {
        self.values[value] = Some(result);
        if let Some(ty) =
            self.carrier(self.function.ty(value)).filter(|_| self.travelling.contains(value))
        {
            self.carried.insert(value, self.body.cast("sext", result, ty));
            self.unpacked.push(value);
        }
    }

    fn operand(&mut self, value: Value) -> Result<Val, Error> {
        if let Some(known) = self.values[value] {
            let escapes = self.escapes.contains(&(value, self.user));
            return Ok(if escapes { self.backend.conceal(&mut self.body, known) } else { known });
        }
        if let Some(&carried) = self.carried.get(&value) {
            let mask = self.body.compare_imm("icmp slt", carried, 0);
            self.values[value] = Some(mask);
            self.unpacked.push(value);
            return Ok(mask);
        }
        let (ir_type, ty) = (self.function.ty(value), self.body.ty(self.function.ty(value)));
        let constant = match self.function.as_const(value) {
            Some(&Const::Bits(bits)) => ty.constant(bits),
            Some(Const::Null) => {
                ty.constant(ir_type.space().map_or(0, |space| self.backend.null(space)))
            }
            Some(Const::Undef) => ty.undef(),
            Some(&Const::Slot(slot)) => {
                let extent = self.function.slots[slot].extent;
                self.body.alloca(extent.size, extent.align)
            }
            Some(&Const::Global(id)) => {
                self.references.push(Symbol::Global(id));
                global::address(self.module, id, self.body.unit)
            }
            // LLVM sees through this instruction only within a block, so each use has its own.
            Some(Const::Lanes(lanes)) => {
                let lanes = List(lanes.iter().map(|&lane| ty.element().constant(lane)));
                return Ok(self.body.inst(ty, format_args!("bitcast {ty} <{lanes}> to {ty}")));
            }
            Some(Const::Function(_)) => {
                return Err(Error::Unsupported("the address of a function".into()));
            }
            None => return Err(Error::Llvm(format!("{value} is used before it is defined"))),
        };
        self.values[value] = Some(constant);
        Ok(constant)
    }

    fn edge_argument(&mut self, value: Value) -> Result<Val, Error> {
        if let Some(&carried) = self.carried.get(&value) {
            return Ok(carried);
        }
        let operand = self.operand(value)?;
        Ok(match (self.carrier(self.function.ty(value)), operand.as_bits()) {
            (None, _) => operand,
            (Some(ty), Some(bit)) => ty.constant(bit.wrapping_neg()),
            (Some(ty), None) => self.body.cast("sext", operand, ty),
        })
    }

    fn terminator(&mut self, terminator: &Terminator) -> Result<(), Error> {
        let operand =
            terminator.operand().map(|value| self.operand(value)).transpose()?.unwrap_or(Val::VOID);
        let edges = terminator.edges();
        let mut targets = Vec::new();
        let mut detours = Vec::new();
        let mut passed = EntitySet::new();
        for edge in edges {
            let label = self.labels[edge.to]
                .ok_or_else(|| Error::Llvm("an edge leads to the entry block".into()))?;
            self.user = edge.to;
            let args = edge
                .args
                .iter()
                .map(|&arg| self.edge_argument(arg))
                .collect::<Result<Vec<_>, _>>()?;
            // A phi takes one value from each block, so a second edge goes through a block of its own.
            if edges.len() == 1 || args.is_empty() || passed.insert(edge.to) {
                self.body.pass(label, &args);
                targets.push(label);
            } else {
                targets.push(self.body.label());
                detours.push((targets[targets.len() - 1], label, args));
            }
        }
        let hint = edges.iter().find_map(|edge| self.unroll_hint(edge)).unwrap_or_default();
        match (terminator, &targets[..]) {
            (Terminator::Switch { cases, .. }, [labels @ .., default]) => {
                let case =
                    |(&bits, label)| format!("{}, label {label}\n", operand.ty.constant(bits));
                let cases: String = cases.iter().zip(labels).map(case).collect();
                self.body.effect(format_args!("switch {operand}, label {default} [\n{cases}]"))
            }
            (_, [to]) => self.body.effect(format_args!("br label {to}{hint}")),
            (_, [yes, no]) => {
                self.body.effect(format_args!("br {operand}, label {yes}, label {no}{hint}"))
            }
            (Terminator::Return(Some(_)), _) => self.body.effect(format_args!("ret {operand}")),
            // Falling off the end of the code would take the host down, where returning does no harm.
            _ => match self.body.ty(self.function.result) {
                Ty { kind: Kind::Void, .. } => self.body.effect(format_args!("ret void")),
                ty => self.body.effect(format_args!("ret {}", ty.undef())),
            },
        };
        for (detour, to, args) in detours {
            self.body.start(detour);
            self.body.jump(to, &args);
        }
        Ok(())
    }

    /// The metadata for an edge that closes a loop whose author asked for or against unrolling.
    fn unroll_hint(&mut self, edge: &Edge) -> Option<String> {
        let property =
            match self.function[edge.to].unroll.filter(|_| self.started.contains(edge.to))? {
                Unroll::Full => r#"!"llvm.loop.unroll.enable""#.into(),
                Unroll::Times(0 | 1) => r#"!"llvm.loop.unroll.disable""#.into(),
                Unroll::Times(count) => format!(r#"!"llvm.loop.unroll.count", i32 {count}"#),
            };
        // No number is used twice, since each adds a declaration.
        let node = self.body.unit.declarations.len();
        self.body.declare(format!("!{node} = distinct !{{!{node}, !{{{property}}}}}"));
        Some(format!(", !llvm.loop !{node}"))
    }
}

fn is_mask(ty: Type) -> bool {
    ty.is_bool() && ty.is_vector()
}

/// The masks that some block uses without defining them.
fn travelling_masks(function: &Function) -> EntitySet<Value> {
    let origin = function.defining_blocks();
    let mut travelling = EntitySet::new();
    for (block, data) in function.blocks.iter() {
        let uses = data
            .insts
            .iter()
            .flat_map(|&inst| function[inst].args.iter().copied())
            .chain(data.terminator.uses());
        for mask in
            uses.filter(|&value| is_mask(function.ty(value)) && origin[value] != Some(block))
        {
            travelling.insert(mask);
        }
    }
    travelling
}
