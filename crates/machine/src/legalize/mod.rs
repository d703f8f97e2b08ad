//! Cuts every value into parts that fit a register. The result is a dialect of the IR, which only selection reads:
//!
//! - Pointers and handles are `i64`, and `half` is `i16`, from and to which `FpExt` and `FpTrunc` convert.
//! - A vector has a power of two of lanes. Any beyond the original's are unspecified, and are off in a memory access.
//! - Without mask registers a mask is a vector of integers, each zero or all ones, as wide as the lanes it goes with.
//! - A `Shuffle`'s operands may differ in length, and a pick may be [`ANY`].
//! - A `Trunc` with two operands joins them. A `Build` has at most 16 bytes.

mod masks;
mod memory;
mod parts;

use oxcl_analysis::ranges::{Range, Ranges};
use oxcl_ir::*;
use oxcl_target::CpuLevel;
use rustc_hash::FxHashMap;

use self::masks::is_mask;
use crate::{Error, lane_bits};

pub const ANY: u16 = u16::MAX;

pub struct Legal {
    /// It has the blocks and slots of the original.
    pub function: Function,
    ranges: SecondaryMap<Value, Option<Range>>,
}

impl Legal {
    pub fn range(&self, value: Value) -> Range {
        self.ranges[value].unwrap_or_else(|| Ranges::default().get(&self.function, value))
    }
}

pub fn legalize(source: &Function, level: CpuLevel) -> Result<Legal, Error> {
    let mut function = source.declaration();
    function.slots.clone_from(&source.slots);
    let mut pass = Legalizer {
        source,
        level,
        widths: masks::widths(source),
        parts: SecondaryMap::with_capacity(source.nodes.len()),
        out: Legal { function, ranges: SecondaryMap::new() },
        block: source.entry(),
        location: Location::default(),
        numbered: FxHashMap::default(),
    };
    for data in source.blocks.values() {
        let block = pass.out.function.add_block();
        for &param in &data.params {
            let part = pass.own_part(param);
            let count = source.ty(param).lanes.div_ceil(part.lanes);
            pass.parts[param] =
                (0..count).map(|_| pass.out.function.add_param(block, part)).collect();
            pass.note_range(param, None);
        }
    }
    let mut ranges = Ranges::default();
    for block in cfg::reverse_postorder(source) {
        pass.block = block;
        pass.numbered = FxHashMap::default();
        for &inst in &source[block].insts {
            pass.location = source[inst].location;
            pass.parts[inst] = pass.instruction(inst)?;
            ranges.record(source, inst);
            pass.note_range(inst, source.ty(inst).is_int().then(|| ranges.get(source, inst)));
        }
        pass.terminator(source[block].terminator.clone());
    }
    Ok(pass.out)
}

struct Legalizer<'a> {
    source: &'a Function,
    level: CpuLevel,
    widths: SecondaryMap<Value, u32>,
    parts: SecondaryMap<Value, Values>,
    out: Legal,
    block: Block,
    location: Location,
    /// The moves of lanes that this block has made.
    numbered: FxHashMap<Node, Value>,
}

impl Legalizer<'_> {
    fn emit(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        let node = Node { op, args: args.into(), ty, flags, location: self.location };
        self.out.function.append(self.block, node)
    }

    fn shared(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let (function, block, location) = (&mut self.out.function, self.block, self.location);
        let add = |node: &Node| function.append(block, Node { location, ..node.clone() });
        *self.numbered.entry(Node::new(op, ty, args)).or_insert_with_key(add)
    }

    fn ty(&self, part: Value) -> Type {
        self.out.function.ty(part)
    }

    fn int(&mut self, ty: Type, bits: u64) -> Value {
        self.out.function.constant(ty, Const::Bits(bits))
    }

    fn note_range(&mut self, value: Value, range: Option<Range>) {
        let range = if is_mask(self.source.ty(value)) { Some(parts::MASK_RANGE) } else { range };
        for &part in &self.parts[value] {
            if range.is_some_and(|range| range != Range::of_type(self.ty(part))) {
                self.out.ranges[part] = range;
            }
        }
    }

    /// The type of each part of a value of type `ty`. A mask goes with lanes of `mask_bits`.
    fn part(&self, ty: Type, mask_bits: u32) -> Type {
        if ty.is_void() || ty == Type::BOOL {
            return ty;
        }
        let bits = if ty.is_bool() { mask_bits } else { lane_bits(ty) };
        let lanes = ty.lanes.next_power_of_two().min((8 * self.level.vector_bytes() / bits) as u16);
        let is_kept = matches!(ty.scalar, Scalar::F32 | Scalar::F64)
            || ty.is_bool() && self.level == CpuLevel::Avx512;
        if is_kept { ty } else { Type::int(bits) }.with_lanes(lanes)
    }

    fn own_part(&self, value: Value) -> Type {
        self.part(self.source.ty(value), self.widths[value])
    }

    fn own_parts(&mut self, value: Value) -> Values {
        self.parts_as(value, self.own_part(value))
    }

    fn scalar(&mut self, value: Value) -> Value {
        self.own_parts(value)[0]
    }

    fn terminator(&mut self, mut terminator: Terminator) {
        let source = self.source;
        for edge in terminator.edges_mut() {
            let pairs = source[edge.to].params.iter().zip(&edge.args);
            edge.args =
                pairs.flat_map(|(&param, &arg)| self.parts_as(arg, self.own_part(param))).collect();
        }
        if let Terminator::Branch(on, _)
        | Terminator::Switch { on, .. }
        | Terminator::Return(Some(on)) = &mut terminator
        {
            *on = self.scalar(*on);
        }
        self.out.function[self.block].terminator = terminator;
    }

    fn instruction(&mut self, inst: Value) -> Result<Values, Error> {
        let source = self.source;
        let (node, part) = (&source[inst], self.own_part(inst));
        let (args, lanes) = (&node.args[..], node.ty.lanes);
        let count = usize::from(lanes.div_ceil(part.lanes));
        let one = |value: Value| Values::from_slice(&[value]);
        Ok(match node.op {
            Op::Cast(Cast::PtrToInt | Cast::IntToPtr | Cast::Space) => self.own_parts(args[0]),
            _ if !node.ty.is_vector() && !args.iter().any(|&arg| source.ty(arg).is_vector()) => {
                let args: Values = args.iter().map(|&arg| self.scalar(arg)).collect();
                one(self.emit(plain(&node.op), part, &args, node.flags))
            }
            Op::Splat if node.ty.is_bool() => Values::new(),
            Op::Splat => {
                let scalar = self.scalar(args[0]);
                Values::from_elem(self.shared(Op::Splat, part, &[scalar]), count)
            }
            Op::Cast(Cast::Bitcast) => {
                let parts = self.own_parts(args[0]);
                parts.into_iter().map(|it| self.bitcast(it, part)).collect()
            }
            Op::Cast(Cast::SExt) if source.ty(args[0]).is_bool() => {
                let masks = self.parts_as(args[0], self.part(source.ty(args[0]), part.bits()));
                let extend = |mask| {
                    if self.ty(mask) == part {
                        mask
                    } else {
                        self.shared(node.op.clone(), part, &[mask])
                    }
                };
                masks.into_iter().map(extend).collect()
            }
            Op::Cast(cast @ (Cast::Trunc | Cast::ZExt | Cast::SExt)) => {
                let parts = self.own_parts(args[0]);
                self.resize(parts, part, lanes, cast == Cast::SExt)
            }
            Op::Build => self.build(args, part),
            Op::Shuffle(ref picks) => self.shuffle(node, picks, part, self.widths[inst]),
            Op::Extract | Op::Insert => {
                let mut parts = self.own_parts(args[0]);
                let lane = source.as_bits(args[args.len() - 1]).unwrap_or_default();
                let lane = (lane % u64::from(source.ty(args[0]).lanes)) as u16;
                let per_part = self.ty(parts[0]).lanes;
                let (chosen, within) = (usize::from(lane / per_part), lane % per_part);
                if node.op == Op::Extract {
                    return Ok(one(self.extract(parts[chosen], within)));
                }
                let scalar = self.scalar(args[1]);
                parts[chosen] = self.insert(parts[chosen], scalar, within);
                parts
            }
            Op::Reduce(op) => {
                let parts = self.own_parts(args[0]);
                let join = |a: Value, &b: &Value| self.shared(Op::Binary(op), self.ty(a), &[a, b]);
                let all = parts[1..].iter().fold(parts[0], join);
                one(self.emit(Op::Reduce(op), Type::BOOL, &[all], Flags::empty()))
            }
            Op::MaskToBits => one(self.mask_to_bits(args[0])),
            Op::Load { .. } | Op::Store { .. } => self.access(node),
            Op::MaskedLoad { .. }
            | Op::MaskedStore { .. }
            | Op::Gather { .. }
            | Op::Scatter { .. } => self.masked_access(node),
            Op::Native(_) | Op::Output(_) => {
                let parts: Vec<_> = args.iter().map(|&arg| self.own_parts(arg)).collect();
                if count > 1 || parts.iter().any(|parts| parts.len() > 1) {
                    return Err(Error::Unsupported(
                        "an operand of assembly that no register holds".into(),
                    ));
                }
                let args: Values = parts.into_iter().flatten().collect();
                one(self.emit(node.op.clone(), part, &args, node.flags))
            }
            _ => self.lane_wise(inst),
        })
    }

    /// Works on as many lanes at once as fit the widest of the types.
    fn lane_wise(&mut self, inst: Value) -> Values {
        let source = self.source;
        let (node, part) = (&source[inst], self.own_part(inst));
        let bits = if node.ty.is_bool() { self.widths[inst] } else { lane_bits(node.ty) };
        let types = node.args.iter().map(|&arg| source.ty(arg).with_lanes(node.ty.lanes));
        let types: Vec<_> = types.map(|ty| self.part(ty, bits)).collect();
        let lanes = types.iter().map(|ty| ty.lanes).fold(part.lanes, u16::min);
        let operands = node.args.iter().zip(types);
        let operands: Vec<_> =
            operands.map(|(&arg, ty)| self.parts_as(arg, ty.with_lanes(lanes))).collect();
        let compute = |index: usize| {
            let args: Values = operands.iter().map(|parts| parts[index % parts.len()]).collect();
            self.emit(plain(&node.op), part.with_lanes(lanes), &args, node.flags)
        };
        let results = (0..node.ty.lanes.div_ceil(lanes).into()).map(compute).collect();
        self.regroup(results, part.lanes, node.ty.lanes)
    }

    fn mask_to_bits(&mut self, mask: Value) -> Value {
        // x86 cannot take the signs of 16-bit lanes.
        let width = if self.widths[mask] == 16 { 8 } else { self.widths[mask] };
        let ty = self.source.ty(mask);
        let (part, mut all) = (self.part(ty, width), None);
        for (index, part_of_mask) in (0..).zip(self.parts_as(mask, part)) {
            let mut bits = self.shared(Op::MaskToBits, Type::I64, &[part_of_mask]);
            if let Some(lower) = all {
                let count = self.int(Type::I64, index * u64::from(part.lanes));
                let placed = self.shared(Op::Binary(BinaryOp::Shl), Type::I64, &[bits, count]);
                bits = self.shared(Op::Binary(BinaryOp::Or), Type::I64, &[lower, placed]);
            }
            all = Some(bits);
        }
        let (all, lanes) =
            (all.expect("a mask has a part"), self.int(Type::I64, u64::MAX >> (64 - ty.lanes)));
        if ty.lanes.is_power_of_two() {
            all
        } else {
            self.shared(Op::Binary(BinaryOp::And), Type::I64, &[all, lanes])
        }
    }
}

fn plain(op: &Op) -> Op {
    if *op == Op::PtrAdd { Op::Binary(BinaryOp::Add) } else { op.clone() }
}
