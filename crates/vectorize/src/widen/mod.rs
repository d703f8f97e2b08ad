//! Builds the code that runs a region or a callee for all the lanes of a tile, as its plan says.
//!
//! Uniform and linear values stay scalars. Varying ones become vectors, pointers and handles as `i64`.

mod address;
mod by_lane;
mod calls;
mod control;
mod indexed;
mod lane_loop;
mod memory;

mod packed;
pub mod permute;
mod pieces;
mod runs;
mod serial;

mod subgroup;
mod tables;

use oxcl_analysis::schedule::Schedule;
use oxcl_analysis::uniformity::{Shape, Shapes};
use oxcl_ir::*;

pub use self::calls::{Signature, Wanted, callee};
use crate::canonical::Canonical;
use crate::costs::Costs;
use crate::plan::RegionPlan;
use crate::tile::Tiling;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub source: &'a Function,
    pub canonical: &'a Canonical,
    pub plan: &'a RegionPlan,
    pub tiling: &'a Tiling,
    pub costs: &'a Costs,
    pub layout: DataLayout,
}

/// A value of the region, for every lane.
#[derive(Clone, Debug)]
enum Lanes {
    /// Its value in the first column, once or for each row, and its stride.
    Linear(Values, i64),
    Varying(Value),
    /// Each lane of a value that is itself a vector.
    Fields(Vec<Lanes>),
}

impl Lanes {
    fn uniform(value: Value) -> Self {
        Self::Linear(Values::from_slice(&[value]), 0)
    }
}

struct Widener<'a, 'f> {
    out: &'a mut Builder<'f>,
    job: Job<'a>,
    source: &'a Function,
    plan: &'a RegionPlan,
    schedule: &'a Schedule,
    shapes: &'a Shapes,
    wanted: &'a mut Wanted,
    /// The values that something uses.
    used: EntitySet<Value>,
    lanes: SecondaryMap<Value, Option<Lanes>>,
    /// The lanes that are on. At the start there is at least one.
    mask: Value,
    /// The memory through which vectors go to and from callees, and that of this function's caller.
    frame: Option<Value>,
    callers_frame: Option<Value>,
}

/// Runs a region with these `arguments` for the lanes of `mask`, and leaves the builder where all are done.
pub fn region(out: &mut Builder, job: Job, wanted: &mut Wanted, arguments: &[Value], mask: Value) {
    let mut widener = Widener::new(out, job, wanted, mask);
    for (&param, &argument) in job.source.arguments().iter().zip(arguments) {
        widener.lanes[param] = Some(Lanes::uniform(argument));
    }
    widener.run();
}

impl<'a, 'f> Widener<'a, 'f> {
    fn new(out: &'a mut Builder<'f>, job: Job<'a>, wanted: &'a mut Wanted, mask: Value) -> Self {
        let (Job { source, plan, canonical, .. }, mut used) = (job, EntitySet::new());
        used.extend(source.uses());
        let (schedule, shapes, lanes) = (
            &canonical.schedule,
            &canonical.shapes,
            SecondaryMap::with_capacity(source.nodes.len()),
        );
        Self {
            out,
            job,
            source,
            plan,
            schedule,
            shapes,
            wanted,
            used,
            lanes,
            mask,
            frame: None,
            callers_frame: None,
        }
    }

    fn width(&self) -> u16 {
        self.job.tiling.width()
    }

    fn columns(&self) -> u16 {
        self.job.tiling.columns
    }

    fn is_full(&self, mask: Value) -> bool {
        self.out.function.as_bits(mask) == Some(1)
    }

    /// The vector that holds a value of this type for every lane.
    fn wide(&self, ty: Type) -> Type {
        if ty.bits() == 0 { Type::I64 } else { ty }.with_lanes(ty.lanes * self.width())
    }

    fn get(&mut self, value: Value) -> Lanes {
        match (&self.lanes[value], self.source.as_const(value)) {
            (Some(lanes), _) => lanes.clone(),
            (None, Some(constant)) => {
                Lanes::uniform(self.out.function.constant(self.source.ty(value), constant.clone()))
            }
            (None, None) => {
                panic!("{value} of '{}' is used before it is widened", self.source.name)
            }
        }
    }

    /// A linear value in the first column of a row.
    fn first(&mut self, value: Value, row: usize) -> Value {
        match self.get(value) {
            Lanes::Linear(firsts, _) => firsts[row % firsts.len()],
            Lanes::Fields(fields) => {
                let fields: Values = fields
                    .iter()
                    .map(|field| self.lane(field, self.source.ty(value).element(), None))
                    .collect();
                self.out.build(&fields)
            }
            Lanes::Varying(_) => panic!("{value} of '{}' has no linear shape", self.source.name),
        }
    }

    fn vector(&mut self, value: Value) -> Value {
        let lanes = self.get(value);
        self.spread(&lanes)
    }

    fn spread(&mut self, lanes: &Lanes) -> Value {
        let (firsts, stride) = match lanes {
            Lanes::Varying(vector) => return *vector,
            Lanes::Linear(firsts, stride) => (firsts, *stride),
            Lanes::Fields(fields) => return self.pack(fields),
        };
        if self.out.ty(firsts[0]).is_vector() {
            return permute::concat(self.out, &vec![firsts[0]; self.job.tiling.width().into()]);
        }
        let ty = self.wide(self.out.ty(firsts[0]));
        if let ([_], Some(constant @ (Const::Undef | Const::Bits(_)))) =
            (&firsts[..], self.out.function.as_const(firsts[0]))
            && stride == 0
        {
            return self.out.function.constant(ty, constant.clone());
        }
        let rows: Values = (firsts.iter())
            .map(|&first| {
                let first = self.reinterpret(first, ty.element());
                self.out.splat(first, ty.lanes / firsts.len() as u16)
            })
            .collect();
        let starts = permute::concat(self.out, &rows);
        if stride == 0 {
            return starts;
        }
        let steps = self.steps(ty, stride);
        self.out.binary(BinaryOp::Add, starts, steps)
    }

    /// Each lane's column times `stride`.
    fn steps(&mut self, ty: Type, stride: i64) -> Value {
        let steps = (0..ty.lanes)
            .map(|lane| ty.truncate(stride.wrapping_mul((lane % self.columns()).into()) as u64));
        let steps = steps.collect();
        self.out.function.constant(ty, Const::Lanes(steps))
    }

    fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        oxcl_passes::promote::reinterpret(self.out, self.job.layout, value, to)
    }

    /// One lane's scalar of type `ty`; by default that of the last lane that is on.
    fn lane(&mut self, lanes: &Lanes, ty: Type, index: Option<Value>) -> Value {
        if let Lanes::Linear(firsts, 0) = lanes
            && let [only] = firsts[..]
        {
            return only;
        }
        let index = index.unwrap_or_else(|| {
            let bits = self.mask_bits(self.mask);
            let above = self.out.intrinsic(Intrinsic::Clz, &[bits]);
            self.out.binary_imm(BinaryOp::Xor, above, 63)
        });
        let vector = self.spread(lanes);
        let scalar = self.out.inst(Op::Extract, self.out.ty(vector).element(), &[vector, index]);
        self.reinterpret(scalar, ty)
    }

    fn mask_bits(&mut self, mask: Value) -> Value {
        match self.is_full(mask) {
            true => self.out.int(Type::I64, (u64::MAX >> (64 - self.out.ty(mask).lanes)) as i64),
            false => self.out.inst(Op::MaskToBits, Type::I64, &[mask]),
        }
    }

    fn any(&mut self, mask: Value) -> Value {
        if self.out.ty(mask).is_vector() {
            self.out.inst(Op::Reduce(BinaryOp::Or), Type::BOOL, &[mask])
        } else {
            mask
        }
    }

    /// Builds a choice between two pieces of code, and goes on after it with what the chosen one gave.
    fn either(&mut self, condition: Value, build: impl Fn(&mut Self, bool) -> Values) -> Values {
        let [then, otherwise, join] = [(); 3].map(|()| self.out.function.add_block());
        self.out.branch(condition, then, otherwise);
        let mut results = Values::new();
        for (block, truth) in [(then, true), (otherwise, false)] {
            self.out.block = block;
            results = build(self, truth);
            self.out.jump(join, &results);
        }
        self.out.block = join;
        results
            .iter()
            .map(|&result| self.out.function.add_param(join, self.out.ty(result)))
            .collect()
    }

    /// The lanes of each field of a vector, or of a scalar as its only field.
    fn fields(&mut self, value: Value) -> Vec<Lanes> {
        match (self.get(value), self.source.ty(value).lanes) {
            (Lanes::Fields(fields), _) => fields,
            (lanes, 1) => vec![lanes],
            (Lanes::Varying(packed), count) => {
                let width = self.width();
                (0..count)
                    .map(|field| {
                        Lanes::Varying(permute::pick(self.out, packed, width, |item| {
                            item * count + field
                        }))
                    })
                    .collect()
            }
            (_, count) => {
                let whole = self.first(value, 0);
                (0..count).map(|field| Lanes::uniform(self.out.extract(whole, field))).collect()
            }
        }
    }

    fn widen_inst(&mut self, inst: Value) {
        let node = &self.source[inst];
        self.out.location = node.location;
        if self.job.tiling.is_packed
            && let Some(lanes) = self.widen_packed(inst)
        {
            self.lanes[inst] = Some(lanes);
            return;
        }
        let lanes = match (&node.op, self.shapes[inst]) {
            (Op::Load { .. }, _) => self.load(inst),
            (Op::Store { .. }, _) => return self.store(inst),
            (Op::Prefetch, _) => return self.prefetch(inst),
            (&Op::SubGroup(op), _) => self.sub_group(op, node),
            (Op::Fence(..) | Op::Barrier { .. } | Op::Yield, _) => {
                Lanes::uniform(self.out.inst(node.op.clone(), node.ty, &[]))
            }
            (Op::Build, _) => Lanes::Fields(node.args.iter().map(|&arg| self.get(arg)).collect()),
            (Op::Extract, shape) => {
                let field = self
                    .fields(node.args[0])
                    .swap_remove(self.source.as_bits(node.args[1]).unwrap_or(0) as usize);
                if shape == Shape::Varying { Lanes::Varying(self.spread(&field)) } else { field }
            }
            (&Op::Query(Query::LocalId(axis)), _) => {
                let rows = if axis == 0 { 1 } else { self.job.tiling.rows };
                if rows > 1 {
                    oxcl_passes::Transformation::TileOfRows.fired();
                }
                Lanes::Linear(
                    (0..rows).map(|row| self.out.int(node.ty, row.into())).collect(),
                    (axis == 0).into(),
                )
            }
            (_, Shape::Linear { stride, by_row }) => self.repeat(node, stride, by_row),
            (&Op::Call(callee), _) if self.plan.widened_calls.contains(inst) => {
                self.call(callee, node)
            }
            (Op::Native(_), _) => self.each_lane(inst),
            (op, _) if op.is_pure() => Lanes::Varying(self.compute(node)),
            _ => self.each_lane(inst),
        };
        self.lanes[inst] = Some(lanes);
    }

    /// Works out a linear value for the first column of each row.
    fn repeat(&mut self, node: &Node, stride: i64, by_row: bool) -> Lanes {
        // That lane may be off, and then nothing says that it does not wrap.
        let flags =
            if stride == 0 && !by_row { node.flags } else { node.flags - Flags::NSW - Flags::NUW };
        let firsts = (0..if by_row { self.job.tiling.rows.into() } else { 1 }).map(|row| {
            let args: Values = node.args.iter().map(|&arg| self.first(arg, row)).collect();
            self.out.flagged(node.op.clone(), node.ty, &args, flags)
        });
        Lanes::Linear(firsts.collect(), stride)
    }

    fn compute(&mut self, node: &Node) -> Value {
        let ty = self.wide(node.ty);
        let keeps_scalar = |index: usize, arg: Value| {
            node.op == Op::Select && index == 0 && self.shapes[arg].is_uniform()
        };
        let scalars: Vec<bool> =
            node.args.iter().enumerate().map(|(index, &arg)| keeps_scalar(index, arg)).collect();
        let args: Values = node
            .args
            .iter()
            .zip(scalars)
            .map(|(&arg, is_scalar)| if is_scalar { self.first(arg, 0) } else { self.vector(arg) })
            .collect();
        match node.op {
            Op::PtrAdd => self.out.binary(BinaryOp::Add, args[0], args[1]),
            Op::Cast(Cast::PtrToInt | Cast::IntToPtr | Cast::Bitcast) => {
                self.out.cast(Cast::Bitcast, args[0], ty)
            }
            Op::Cast(Cast::Space) => {
                let pointers = self.out.cast(
                    Cast::IntToPtr,
                    args[0],
                    self.source.ty(node.args[0]).with_lanes(ty.lanes),
                );
                let pointers = self.out.cast(Cast::Space, pointers, node.ty.with_lanes(ty.lanes));
                self.out.cast(Cast::PtrToInt, pointers, ty)
            }
            _ => self.out.flagged(node.op.clone(), ty, &args, node.flags - Flags::NSW - Flags::NUW),
        }
    }
}
