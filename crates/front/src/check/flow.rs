//! Function bodies and block literals: their labels, jumps, results and captures.

use oxcl_ir::{AddressSpace, Extent};
use rustc_hash::FxHashMap;

use super::{Binding, Checker};
use crate::arith::Arith;
use crate::ast::*;
use crate::session::Result;
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{BlockType, Field, Kind, Qualifiers, Signature, Type};

pub struct Flow<'a> {
    pub name: Symbol,
    pub is_variadic: bool,
    /// A block literal may leave it to its first `return`.
    result: Option<Type<'a>>,
    /// The depth of the outermost scope, in a kernel.
    kernel_scope: Option<u32>,
    params: Vec<&'a Variable<'a>>,
    pub variables: Vec<&'a Variable<'a>>,
    labels: u32,
    named: FxHashMap<Symbol, (Label, Option<Region>)>,
    gotos: Vec<(Symbol, Region, Loc)>,
    targets: Targets,
    switches: Vec<OpenSwitch>,
    region: Region,
    /// The parent of each region.
    regions: Vec<Region>,
    captures: Vec<(&'a Variable<'a>, &'a Field<'a>, ExprRef<'a>)>,
    captures_extent: Extent,
}

/// The body, which is 0, or a statement expression. No jump may enter one.
type Region = usize;

/// Where `break` and `continue` go.
#[derive(Clone, Copy, Default)]
pub struct Targets {
    exit: Option<Label>,
    next: Option<Label>,
}

struct OpenSwitch {
    arith: Arith,
    region: Region,
    cases: Vec<Case>,
    default: Option<Label>,
}

impl<'a> Checker<'_, 'a> {
    /// The parser only asks for statements inside a body.
    fn flow(&mut self) -> &mut Flow<'a> {
        let last = self.flows.len() - 1;
        &mut self.flows[last]
    }

    pub fn is_in_function(&self) -> bool {
        !self.flows.is_empty()
    }

    pub(super) fn is_in_kernel_scope(&self) -> bool {
        self.flows.last().is_some_and(|flow| flow.kernel_scope == Some(self.names.depth()))
    }

    fn begin_body(
        &mut self,
        name: Symbol,
        result: Option<Type<'a>>,
        params: &[(Symbol, Loc, Type<'a>)],
    ) {
        self.enter_scope();
        let depth = self.flows.len() as u32 + 1;
        let mut variables = Vec::with_capacity(params.len());
        for &(name, loc, ty) in params {
            let variable = self.alloc(Variable::new(name, loc, ty, depth));
            // The parameter list has been checked for duplicates.
            self.rebind(name, loc, Binding::Variable(variable));
            if self.extent(ty, loc).is_err() {
                self.rebind(name, loc, Binding::Invalid);
            }
            variables.push(variable);
        }
        self.flows.push(Flow {
            name,
            is_variadic: false,
            result,
            kernel_scope: None,
            params: variables,
            variables: Vec::new(),
            labels: 0,
            named: FxHashMap::default(),
            gotos: Vec::new(),
            targets: Targets::default(),
            switches: Vec::new(),
            region: 0,
            regions: vec![0],
            captures: Vec::new(),
            captures_extent: Extent { size: 0, align: 1 },
        });
    }

    fn end_body(
        &mut self,
        statements: &'a [Stmt<'a>],
        end: Option<Loc>,
    ) -> (&'a Body<'a>, Flow<'a>) {
        self.leave_scope();
        let flow = self.flows.remove(self.flows.len() - 1);
        for &(name, from, loc) in &flow.gotos {
            let mut around =
                std::iter::successors(Some(from), |&at| (at > 0).then(|| flow.regions[at]));
            match flow.named[&name].1 {
                None => drop(self.error(loc, format!("undeclared label '{}'", self.name(name)))),
                Some(to) if around.any(|region| region == to) => {}
                Some(_) => drop(self.error(loc, "cannot jump into a statement expression")),
            }
        }
        let (params, variables) =
            (self.alloc_slice(&flow.params), self.alloc_slice(&flow.variables));
        let body = Body { params, statements, labels: flow.labels, variables, end };
        (self.alloc(body), flow)
    }

    pub fn begin_function(
        &mut self,
        function: &'a Function<'a>,
        signature: &'a Signature<'a>,
        params: &[(Symbol, Loc, Type<'a>)],
        loc: Loc,
    ) {
        if function.body.get().is_some() {
            self.error(loc, format!("redefinition of '{}'", self.name(function.name)));
            self.session.note(function.loc.get(), "the earlier definition is here");
        }
        if !signature.result.is_void() {
            let _ = self.extent(signature.result, loc);
        }
        function.loc.set(loc);
        function.signature.set(signature);
        self.begin_body(function.name, Some(signature.result), params);
        let kernel_scope = function.properties.get().is_kernel.then_some(self.names.depth());
        let flow = self.flow();
        (flow.kernel_scope, flow.is_variadic) = (kernel_scope, signature.is_variadic);
    }

    pub fn end_function(
        &mut self,
        function: &'a Function<'a>,
        statements: &'a [Stmt<'a>],
        end: Option<Loc>,
    ) {
        function.body.set(Some(self.end_body(statements, end).0));
    }

    pub fn begin_closure(
        &mut self,
        result: Option<Type<'a>>,
        params: &[(Symbol, Loc, Type<'a>)],
        loc: Loc,
    ) {
        let outer = self.flows.last().map_or("", |flow| self.name(flow.name));
        let name = format!("{outer:.40}_block_{}", self.unit.functions.len());
        let name = self.session.symbols.intern(self.alloc_slice(name.as_bytes()));
        let captures = self.pointer_to_object(Type::VOID.in_space(AddressSpace::Generic));
        self.begin_body(name, result, &[&[(Symbol::EMPTY, loc, captures)], params].concat());
    }

    pub fn end_closure(
        &mut self,
        statements: &'a [Stmt<'a>],
        loc: Loc,
        end: Option<Loc>,
    ) -> Result<ExprRef<'a>> {
        let (body, flow) = self.end_body(statements, end);
        let params: Vec<_> = body.params.iter().map(|param| param.ty.get().unqualified()).collect();
        let full = self.signature(flow.result.unwrap_or(Type::VOID), &params, false, loc)?;
        let function = self.alloc(Function::new(flow.name, loc, full));
        function.properties.set(Properties { is_static: true, ..Properties::default() });
        function.body.set(Some(body));
        self.unit.functions.push(function);
        let Extent { size, align } = flow.captures_extent;
        let extent = Extent { size: size.max(1).next_multiple_of(align.into()), align };
        let signature = self.alloc(Signature { params: &full.params[1..], ..*full });
        let block =
            self.alloc(BlockType { signature, closure: Some(Closure { function, extent }) });
        let part =
            |&(_, field, value): &(_, &Field, _)| Part { offset: field.offset, bits: None, value };
        let parts = self.alloc_slice(&flow.captures.iter().map(part).collect::<Vec<_>>());
        Ok(self.node(
            ExprKind::Closure(self.alloc(Initializer { parts })),
            Type::of(Kind::Block(block)),
            loc,
        ))
    }

    /// A use of a variable, which inside a block literal may be a use of a captured copy.
    #[inline]
    pub(super) fn variable(&mut self, variable: &'a Variable<'a>, loc: Loc) -> Result<ExprRef<'a>> {
        variable.mentions.update(|count| count + 1);
        let mut value = self.node(ExprKind::Variable(variable), variable.ty.get(), loc);
        if variable.is_private() {
            for level in variable.depth as usize..self.flows.len() {
                value = match variable.value.get() {
                    Some(constant) => constant,
                    None => self.capture(level, variable, value)?,
                };
            }
        }
        Ok(value)
    }

    /// The copy that the block literal at `level` holds of `outside`.
    fn capture(
        &mut self,
        level: usize,
        variable: &'a Variable<'a>,
        outside: ExprRef<'a>,
    ) -> Result<ExprRef<'a>> {
        let (ty, loc) = (outside.ty.unqualified(), outside.loc);
        self.require(ty.element().is_none(), loc, "a block cannot capture an array")?;
        let known =
            self.flows[level].captures.iter().find(|capture| std::ptr::eq(capture.0, variable));
        let field = match known {
            Some(capture) => capture.1,
            None => {
                let own = self.extent(ty, loc)?;
                let all = self.flows[level].captures_extent;
                let offset = all.size.next_multiple_of(own.align.into());
                self.require_size(offset + own.size, loc)?;
                let field = self.alloc(Field { name: variable.name, loc, ty, offset, bits: None });
                let flow = &mut self.flows[level];
                flow.captures_extent =
                    Extent { size: offset + own.size, align: all.align.max(own.align) };
                flow.captures.push((variable, field, outside));
                field
            }
        };
        let pointer = self.flows[level].params[0];
        let pointer = self.node(ExprKind::Variable(pointer), pointer.ty.get(), loc);
        let all =
            Type { qualifiers: Qualifiers::CONST, ..Type::VOID.in_space(AddressSpace::Generic) };
        Ok(self.field_of(self.node(ExprKind::Deref(pointer), all, loc), field, loc))
    }

    pub fn new_label(&mut self) -> Label {
        let flow = self.flow();
        flow.labels += 1;
        Label(flow.labels - 1)
    }

    fn named_label(&mut self, name: Symbol) -> &mut (Label, Option<Region>) {
        let Flow { named, labels, .. } = self.flow();
        named.entry(name).or_insert_with(|| {
            *labels += 1;
            (Label(*labels - 1), None)
        })
    }

    pub fn goto(&mut self, name: Symbol, loc: Loc) -> Stmt<'a> {
        let flow = self.flow();
        flow.gotos.push((name, flow.region, loc));
        Stmt::Goto(self.named_label(name).0)
    }

    pub fn label(&mut self, name: Symbol, loc: Loc) -> Stmt<'a> {
        let region = self.flow().region;
        if self.named_label(name).1.replace(region).is_some() {
            self.error(loc, format!("redefinition of label '{}'", self.name(name)));
        }
        Stmt::Label(self.named_label(name).0)
    }

    pub fn enter_region(&mut self) {
        let flow = self.flow();
        flow.regions.push(flow.region);
        flow.region = flow.regions.len() - 1;
    }

    pub fn leave_region(&mut self) {
        let flow = self.flow();
        flow.region = flow.regions[flow.region];
    }

    /// Returns the targets to restore afterwards. A `switch` has no `next`.
    pub fn set_targets(&mut self, exit: Label, next: Option<Label>) -> Targets {
        let targets = &mut self.flow().targets;
        std::mem::replace(targets, Targets { exit: Some(exit), next: next.or(targets.next) })
    }

    pub fn restore_targets(&mut self, targets: Targets) {
        self.flow().targets = targets;
    }

    pub fn break_statement(&mut self, loc: Loc) -> Result<Stmt<'a>> {
        let exit = self.flow().targets.exit;
        exit.map(Stmt::Goto).ok_or_else(|| self.error(loc, "'break' is outside any loop or switch"))
    }

    pub fn continue_statement(&mut self, loc: Loc) -> Result<Stmt<'a>> {
        let next = self.flow().targets.next;
        next.map(Stmt::Goto).ok_or_else(|| self.error(loc, "'continue' is outside any loop"))
    }

    pub fn return_statement(&mut self, value: Option<ExprRef<'a>>, loc: Loc) -> Result<Stmt<'a>> {
        let value = value.map(|value| self.rvalue(value)).transpose()?;
        let given = value.map_or(Type::VOID, |value| value.ty.unqualified());
        let result = *self.flow().result.get_or_insert(given);
        Ok(Stmt::Return(match value {
            _ if result.is_void() && given.is_void() => value,
            Some(_) if result.is_void() => {
                return Err(self.error(loc, "a void function cannot return a value"));
            }
            Some(value) => Some(self.convert(value, result, "a return")?),
            None => {
                return Err(self.type_error(
                    loc,
                    "the function must return a value of type {}",
                    result,
                ));
            }
        }))
    }

    /// The promoted operand of a `switch`.
    pub fn switch_operand(&mut self, on: ExprRef<'a>) -> Result<ExprRef<'a>> {
        let on = self.rvalue(on)?;
        match on.ty.as_integer() {
            Some(arith) => Ok(self.cast(on, Type::scalar(arith.promoted().min(Arith::ULong)))),
            None => Err(self.type_error(
                on.loc,
                "'switch' needs an integer, not {}",
                on.ty.unqualified(),
            )),
        }
    }

    pub fn begin_switch(&mut self, on: ExprRef<'a>) {
        let (flow, arith) = (self.flow(), on.ty.as_integer().unwrap_or(Arith::Int));
        flow.switches.push(OpenSwitch {
            arith,
            region: flow.region,
            cases: Vec::new(),
            default: None,
        });
    }

    /// With no values, `default`.
    pub fn case(&mut self, values: Option<(i128, i128)>, loc: Loc) -> Result<Stmt<'a>> {
        let label = self.new_label();
        let Flow { switches, region, .. } = self.flow();
        let Some(switch) = switches.last_mut().filter(|switch| switch.region == *region) else {
            return Err(self.error(loc, "this label is outside any switch"));
        };
        if let Some((first, last)) = values {
            let (first, last) = (switch.arith.wrap(first), switch.arith.wrap(last));
            switch.cases.extend((first.get() <= last.get()).then_some(Case {
                first,
                last,
                label,
                loc,
            }));
        } else if switch.default.replace(label).is_some() {
            return Err(self.error(loc, "the switch already has a 'default'"));
        }
        Ok(Stmt::Label(label))
    }

    pub fn end_switch(&mut self, on: ExprRef<'a>, body: Stmt<'a>, exit: Label) -> Stmt<'a> {
        let Some(OpenSwitch { mut cases, default, .. }) = self.flow().switches.pop() else {
            return body;
        };
        cases.sort_by_key(|case| case.first.get());
        for pair in cases.windows(2).filter(|pair| pair[0].last.get() >= pair[1].first.get()) {
            self.error(pair[1].loc, format!("duplicate case value {}", pair[1].first.get()));
        }
        let (cases, default) = (self.alloc_slice(&cases), default.unwrap_or(exit));
        Stmt::Switch(self.alloc(Switch { on, cases, default, exit, body }))
    }
}
