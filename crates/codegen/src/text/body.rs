//! Appends instructions to a function.

use std::collections::BTreeSet;
use std::fmt::{self, Arguments, Display, Formatter, Write};

use oxcl_ir::{AddressSpace, DataLayout, Scalar, Type};

use super::{Kind, List, Quoted, Ty, Val};
use crate::Backend;
use rustc_hash::FxHashMap;

/// What the functions of a module share.
pub struct Unit<'a> {
    pub backend: &'a dyn Backend,
    pub layout: DataLayout,
    /// Lines outside any function.
    pub declarations: BTreeSet<String>,
}

impl Unit<'_> {
    /// A handle is an integer.
    pub fn ty(&self, ty: Type) -> Ty {
        let kind = match ty.scalar {
            Scalar::Void => Kind::Void,
            Scalar::F16 => Kind::Half,
            Scalar::F32 => Kind::Float,
            Scalar::F64 => Kind::Double,
            Scalar::Ptr(space) => Kind::Ptr(self.backend.address_space(space)),
            Scalar::Opaque(_) => Kind::Int(self.layout.size_type().bits()),
            _ => Kind::Int(ty.bits()),
        };
        Ty { kind, lanes: ty.lanes }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

impl Display for Label {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "%b{}", self.0)
    }
}

struct Block {
    label: Label,
    /// Each with its incoming values so far.
    phis: Vec<(Val, Vec<(Val, Label)>)>,
    text: String,
}

pub struct Body<'u, 'a> {
    pub(crate) unit: &'u mut Unit<'a>,
    params: Vec<Val>,
    allocas: String,
    /// Indexed by label.
    blocks: Vec<Block>,
    /// The labels in the order that they were started in; the last is being written.
    order: Vec<Label>,
    values: u32,
    temporaries: Vec<(u64, Val)>,
    /// The scalar that each splat was made from.
    splats: FxHashMap<Val, Val>,
    /// The metadata node of the next instructions' place in the source.
    pub(crate) location: Option<u32>,
}

impl<'u, 'a> Body<'u, 'a> {
    pub const TEMPORARY_ALIGN: u32 = 16;

    pub(crate) fn new(unit: &'u mut Unit<'a>, params: impl Iterator<Item = Ty>) -> Self {
        let params: Vec<_> = params.zip(0..).map(|(ty, number)| Val::local(ty, number)).collect();
        let (allocas, blocks, order, temporaries, splats) = Default::default();
        let mut body = Self {
            unit,
            values: params.len() as u32,
            params,
            allocas,
            blocks,
            order,
            temporaries,
            splats,
            location: None,
        };
        let entry = body.label();
        body.start(entry);
        body
    }

    /// The function's LLVM parameters, any hidden ones included.
    pub fn params(&self) -> &[Val] {
        &self.params
    }

    pub fn ty(&self, ty: Type) -> Ty {
        self.unit.ty(ty)
    }

    /// Adds a line outside any function, once however often it is asked for.
    pub fn declare(&mut self, line: String) {
        self.unit.declarations.insert(line);
    }

    fn fresh(&mut self, ty: Ty) -> Val {
        self.values += 1;
        Val::local(ty, self.values - 1)
    }

    /// Appends an instruction whose result, which may be `void`, has type `ty`.
    pub fn inst(&mut self, ty: Ty, text: Arguments) -> Val {
        if ty == Ty::VOID {
            return self.effect(text);
        }
        let result = self.fresh(ty);
        self.effect(format_args!("{} = {text}", result.bare()));
        result
    }

    /// Appends an instruction that has no result.
    pub fn effect(&mut self, text: Arguments) -> Val {
        let current = self.current();
        let out = &mut self.blocks[current.0 as usize].text;
        match self.location {
            Some(node) => append(out, format_args!("{text}, !dbg !{node}")),
            None => append(out, text),
        }
        Val::VOID
    }

    /// Calls an intrinsic, whose name needs no suffix for its types, or a function that the loader provides.
    pub fn call(&mut self, name: &str, ty: Ty, args: &[Val]) -> Val {
        let callee = self.external(name, &ty, args);
        self.inst(ty, format_args!("call {ty} {callee}({})", List(args)))
    }

    /// Calls something whose result is a struct, and gives its fields. `callee` is in LLVM's syntax.
    pub fn call_for_struct(
        &mut self,
        callee: impl Display,
        fields: &[Ty],
        args: &[Val],
        attributes: &str,
    ) -> Vec<Val> {
        let (ty, result) = (List(fields), self.fresh(Ty::VOID).bare());
        self.effect(format_args!("{result} = call {{{ty}}} {callee}({}) {attributes}", List(args)));
        let field = |(index, &field)| {
            self.inst(field, format_args!("extractvalue {{{ty}}} {result}, {index}"))
        };
        fields.iter().enumerate().map(field).collect()
    }

    /// The operand for a function outside the module. LLVM's parser declares intrinsics by itself.
    pub(crate) fn external(&mut self, name: &str, result: &dyn Display, args: &[Val]) -> String {
        let callee = format!("@{}", Quoted(name));
        if !name.starts_with("llvm.") {
            self.declare(format!(
                "declare {result} {callee}({}) nounwind",
                List(args.iter().map(|arg| arg.ty))
            ));
        }
        callee
    }

    /// `op` may carry flags, as in `add nsw`.
    pub fn binary(&mut self, op: impl Display, a: Val, b: Val) -> Val {
        self.inst(a.ty, format_args!("{op} {a}, {}", b.bare()))
    }

    pub fn binary_imm(&mut self, op: &str, a: Val, b: u64) -> Val {
        self.binary(op, a, a.ty.constant(b))
    }

    /// `op` is the instruction with its predicate, as in `icmp eq`.
    pub fn compare(&mut self, op: &str, a: Val, b: Val) -> Val {
        self.inst(a.ty.with_kind(Kind::Int(1)), format_args!("{op} {a}, {}", b.bare()))
    }

    pub fn compare_imm(&mut self, op: &str, a: Val, b: u64) -> Val {
        self.compare(op, a, a.ty.constant(b))
    }

    pub fn select(&mut self, condition: Val, if_true: Val, if_false: Val) -> Val {
        self.inst(if_true.ty, format_args!("select {condition}, {if_true}, {if_false}"))
    }

    /// Gives `value` itself if it already has the type.
    pub fn cast(&mut self, op: &str, value: Val, to: Ty) -> Val {
        if value.ty == to { value } else { self.inst(to, format_args!("{op} {value} to {to}")) }
    }

    /// Truncates or extends the lanes of an integer.
    pub fn resize(&mut self, value: Val, bits: u32, signed: bool) -> Val {
        let extend = if signed { "sext" } else { "zext" };
        self.cast(
            if bits < value.ty.bits() { "trunc" } else { extend },
            value,
            value.ty.with_kind(Kind::Int(bits)),
        )
    }

    pub fn freeze(&mut self, value: Val) -> Val {
        self.inst(value.ty, format_args!("freeze {value}"))
    }

    /// Passes an integer or pointer through empty assembly, in a register of this class and at least 32 bits.
    pub fn through_register(&mut self, value: Val, class: char) -> Val {
        let is_short = (1..32).contains(&value.ty.bits()) && !value.ty.is_vector();
        let wide = if is_short { self.resize(value, 32, false) } else { value };
        let (ty, marks) = (wide.ty, "nounwind willreturn memory(none)");
        let result =
            self.inst(ty, format_args!(r#"call {ty} asm "", "={class},0"({wide}) {marks}"#));
        self.cast("trunc", result, value.ty)
    }

    /// `base + index * scale`. Either may be a vector.
    pub fn index(&mut self, base: Val, index: Val, scale: u32) -> Val {
        let ty = base.ty.with_lanes(base.ty.lanes.max(index.ty.lanes));
        match scale {
            1 => self.inst(ty, format_args!("getelementptr i8, {base}, {index}")),
            _ => self.inst(ty, format_args!("getelementptr [{scale} x i8], {base}, {index}")),
        }
    }

    pub fn load(&mut self, ty: Ty, pointer: Val, align: u32) -> Val {
        let align = self.unit.backend.alignment(align);
        self.inst(ty, format_args!("load {ty}, {pointer}, align {align}"))
    }

    pub fn store(&mut self, pointer: Val, value: Val, align: u32) -> Val {
        let align = self.unit.backend.alignment(align);
        self.effect(format_args!("store {value}, {pointer}, align {align}"))
    }

    /// Gives a scalar itself.
    pub fn extract(&mut self, vector: Val, lane: Val) -> Val {
        if !vector.ty.is_vector() {
            return vector;
        }
        self.inst(vector.ty.element(), format_args!("extractelement {vector}, {lane}"))
    }

    pub fn insert(&mut self, vector: Val, scalar: Val, lane: Val) -> Val {
        self.inst(vector.ty, format_args!("insertelement {vector}, {scalar}, {lane}"))
    }

    /// Picks lanes, which count through `a` and then `b`.
    pub fn shuffle(&mut self, a: Val, b: Val, lanes: impl Iterator<Item = u16>) -> Val {
        let picks: Vec<Val> = lanes.map(|lane| Ty::I32.constant(lane.into())).collect();
        let (count, picks) = (picks.len() as u16, List(&picks));
        self.inst(
            a.ty.with_lanes(count),
            format_args!("shufflevector {a}, {b}, {} <{picks}>", Ty::I32.with_lanes(count)),
        )
    }

    /// Gives `scalar` itself for one lane.
    pub fn splat(&mut self, scalar: Val, lanes: u16) -> Val {
        if let Some(constant) = scalar.constant_splat(lanes).or((lanes == 1).then_some(scalar)) {
            return constant;
        }
        let ty = scalar.ty.with_lanes(lanes);
        let first = self.inst(ty, format_args!("insertelement {ty} poison, {scalar}, i32 0"));
        let picks = Ty::I32.with_lanes(lanes).constant(0);
        let all = self.inst(ty, format_args!("shufflevector {first}, {ty} poison, {picks}"));
        self.splats.insert(all, scalar);
        all
    }

    /// What is in every lane, if the vector is a splat.
    pub fn scalar_of(&self, vector: Val) -> Option<Val> {
        self.splats.get(&vector).copied()
    }

    /// Gives the scalar itself if there is only one.
    pub fn build(&mut self, lanes: &[Val]) -> Val {
        if let [only] = lanes {
            return *only;
        }
        let empty = lanes[0].ty.with_lanes(lanes.len() as u16).undef();
        (0..).zip(lanes).fold(empty, |vector, (index, &lane)| {
            self.insert(vector, lane, Ty::I32.constant(index))
        })
    }

    /// Applies `lower` to each lane of `args`, and gathers the results.
    pub fn map_lanes(
        &mut self,
        args: &[Val],
        mut lower: impl FnMut(&mut Self, &[Val]) -> Val,
    ) -> Val {
        let lane = |index| {
            let scalars: Vec<_> =
                args.iter().map(|&arg| self.extract(arg, Ty::I32.constant(index))).collect();
            lower(self, &scalars)
        };
        let lanes: Vec<_> = (0..args[0].ty.lanes.into()).map(lane).collect();
        if lanes[0] == Val::VOID { Val::VOID } else { self.build(&lanes) }
    }

    /// Private memory that lasts for the call.
    pub fn alloca(&mut self, size: u64, align: u32) -> Val {
        let space = self.unit.backend.address_space(AddressSpace::Private);
        let slot = self.fresh(Ty::ptr(space));
        let name = slot.bare();
        append(
            &mut self.allocas,
            format_args!("{name} = alloca [{size} x i8], align {align}, addrspace({space})"),
        );
        slot
    }

    /// Adds a debug record that holds for the whole function.
    pub(crate) fn describe(&mut self, record: Arguments) {
        append(&mut self.allocas, record);
    }

    /// `N` distinct areas of private memory, which the lowering of any other instruction may use again.
    pub fn temporaries<const N: usize>(&mut self, size: u64) -> [Val; N] {
        while self.temporaries.iter().filter(|area| area.0 == size).count() < N {
            let area = self.alloca(size, Self::TEMPORARY_ALIGN);
            self.temporaries.push((size, area));
        }
        let areas: Vec<_> = self.temporaries.iter().filter(|area| area.0 == size).collect();
        std::array::from_fn(|index| areas[index].1)
    }

    pub fn label(&mut self) -> Label {
        let label = Label(self.blocks.len() as u32);
        self.blocks.push(Block { label, phis: Vec::new(), text: String::new() });
        label
    }

    /// Adds a parameter to a block, as a phi.
    pub fn param(&mut self, label: Label, ty: Ty) -> Val {
        let value = self.fresh(ty);
        self.blocks[label.0 as usize].phis.push((value, Vec::new()));
        value
    }

    /// Goes on writing in another block. The last must have been ended.
    pub fn start(&mut self, label: Label) {
        self.order.push(label);
    }

    fn current(&self) -> Label {
        self.order[self.order.len() - 1]
    }

    /// Gives the parameters of `to` their values on an edge from the current block.
    pub fn pass(&mut self, to: Label, args: &[Val]) {
        let from = self.current();
        for ((_, incoming), &arg) in self.blocks[to.0 as usize].phis.iter_mut().zip(args) {
            incoming.push((arg, from));
        }
    }

    pub fn jump(&mut self, to: Label, args: &[Val]) {
        self.pass(to, args);
        self.effect(format_args!("br label {to}"));
    }

    /// Runs `usual` if the condition holds and `rare` if not, and goes on with the result, of type `ty`.
    pub fn if_likely(
        &mut self,
        condition: Val,
        ty: Ty,
        usual: impl FnOnce(&mut Self) -> Val,
        rare: impl FnOnce(&mut Self) -> Val,
    ) -> Val {
        let [then, otherwise, join] = [(); 3].map(|()| self.label());
        let result = if ty == Ty::VOID { Val::VOID } else { self.param(join, ty) };
        let weights = r#"!prof !{!"branch_weights", i32 7, i32 1}"#;
        self.effect(format_args!("br {condition}, label {then}, label {otherwise}, {weights}"));
        self.start(then);
        let value = usual(self);
        self.jump(join, &[value]);
        self.start(otherwise);
        let value = rare(self);
        self.jump(join, &[value]);
        self.start(join);
        result
    }

    /// Writes the blocks, without the braces around them.
    pub(crate) fn finish(self, out: &mut String) {
        let mut allocas = Some(self.allocas);
        for block in self.order.iter().map(|label| &self.blocks[label.0 as usize]) {
            append(out, format_args!("b{}:", block.label.0));
            out.extend(allocas.take());
            for (phi, incoming) in &block.phis {
                let pairs =
                    incoming.iter().map(|(value, from)| format!("[{}, {from}]", value.bare()));
                append(out, format_args!("{} = phi {} {}", phi.bare(), phi.ty, List(pairs)));
            }
            out.push_str(&block.text);
        }
    }
}

fn append(out: &mut String, line: Arguments) {
    writeln!(out, "{line}").expect("writing to a string cannot fail");
}
