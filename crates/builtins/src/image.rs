//! Image reads, writes and queries. This unpacks the descriptor and brings every overload into one
//! shape for `library/common/image.cl`.

use std::mem::offset_of;

use oxcl_abi::image::{Descriptor, Level, sampler};
use oxcl_ir::*;
use oxcl_ops::{self as ops, Element, Pointee};

use crate::call::{Call, Lowered};

const INT: ops::Type = ops::Type::scalar(Element::Int);
const UINT: ops::Type = ops::Type::scalar(Element::UInt);
const INT4: ops::Type = ops::Type::Number(Element::Int, 4);
const UINT4: ops::Type = ops::Type::Number(Element::UInt, 4);
const FLOAT4: ops::Type = ops::Type::Number(Element::Float, 4);
const BITS: Type = Type::I32.with_lanes(4);
const FLOATS: Type = Type::F32.with_lanes(4);

pub(crate) fn lower(call: &mut Call) -> Option<Lowered> {
    let Some(&ops::Type::Opaque(Opaque::Image(kind, _))) = call.signature.params.first() else {
        return None;
    };
    // Multisampled images come only from OpenGL.
    if kind.is_multisampled() {
        return None;
    }
    let (axes, is_array) = (kind.dimensions().into(), kind.is_array());
    let image = Image { descriptor: call.record(call.args[0]), axes, is_array };
    match call.name() {
        name if name.starts_with("read_image") => Some(image.read(call)),
        name if name.starts_with("write_image") => Some(image.write(call)),
        name => image.query(call, name.strip_prefix("get_image_")?),
    }
}

#[derive(Clone, Copy)]
struct Image {
    descriptor: Value,
    axes: u16,
    is_array: bool,
}

impl Image {
    fn word(self, call: &mut Call, offset: usize) -> Value {
        call.field(self.descriptor, offset, Type::I32)
    }

    fn side(self, call: &mut Call, axis: u16) -> Value {
        self.word(call, offset_of!(Descriptor, size) + 4 * usize::from(axis))
    }

    fn query(self, call: &mut Call, what: &str) -> Option<Lowered> {
        let ty = call.result_type();
        let answer = match what {
            "width" => self.side(call, 0),
            "height" => self.side(call, 1),
            "depth" => self.side(call, 2),
            "dim" => {
                let lane = |axis| {
                    if axis < self.axes { self.side(call, axis) } else { call.zero(Type::I32) }
                };
                let sides: Vec<_> = (0..ty.lanes).map(lane).collect();
                call.build(&sides)
            }
            "array_size" => self.word(call, offset_of!(Descriptor, layers)),
            "channel_order" => self.word(call, offset_of!(Descriptor, encoding.format.order)),
            "channel_data_type" => self.word(call, offset_of!(Descriptor, encoding.format.channel)),
            "num_mip_levels" => self.word(call, offset_of!(Descriptor, level_count)),
            _ => return None,
        };
        Some(call.resize(answer, ty, false))
    }

    /// The width, height and depth of a level, or of the first.
    fn size(self, call: &mut Call, level: Option<Value>) -> Value {
        let sides = [0, 1, 2, 3].map(|axis| match level {
            _ if axis == 2 && self.is_array => self.word(call, offset_of!(Descriptor, layers)),
            _ if axis >= self.axes => call.int(Type::I32, 1),
            None => self.side(call, axis),
            Some(level) => {
                let full = self.side(call, axis);
                let halved = call.binary(BinaryOp::LShr, full, level);
                call.binary_imm(BinaryOp::UMax, halved, 1)
            }
        });
        call.build(&sides)
    }

    fn last_level(self, call: &mut Call) -> Value {
        let count = self.word(call, offset_of!(Descriptor, level_count));
        call.binary_imm(BinaryOp::Sub, count, 1)
    }

    /// Calls a body with a level, or the first, and then `rest`.
    fn call_body(
        self,
        call: &mut Call,
        name: &str,
        level: Option<Value>,
        rest: &[(Value, ops::Type)],
        result: ops::Type,
    ) -> Value {
        let level = level.map(|level| {
            let last = self.last_level(call);
            call.binary(BinaryOp::UMin, level, last)
        });
        let encoding =
            [0, 4, 8, 12].map(|word| self.word(call, offset_of!(Descriptor, encoding) + word));
        let row = level.map_or(self.descriptor, |it| {
            call.index(self.descriptor, it, size_of::<Level>() as u64)
        });
        let [offset, row_pitch, slice_pitch] = [
            offset_of!(Level, offset),
            offset_of!(Level, row_pitch),
            offset_of!(Level, slice_pitch),
        ]
        .map(|offset| call.field(row, offset_of!(Descriptor, levels) + offset, Type::I64));
        let data = call.field(self.descriptor, offset_of!(Descriptor, data), Type::I64);
        let size_type = call.layout().size_type();
        let data = call.resize(data, size_type, false);
        let data = call.cast(Cast::IntToPtr, data, Type::ptr(AddressSpace::Global));
        let bytes = ops::Type::pointer(Pointee::Number(Element::UChar, 1), AddressSpace::Global);
        let described = [
            (call.build(&encoding), UINT4),
            (call.index(data, offset, 1), bytes),
            (self.size(call, level), INT4),
            (call.build(&[row_pitch, slice_pitch]), ops::Type::Number(Element::ULong, 2)),
            (call.int(Type::I32, self.axes.into()), INT),
        ];
        call.builtin(name, &[&described, rest].concat(), result)
    }

    /// Four coordinates, with the layer as the third if `has_layer`, and zeros for the rest.
    fn spread(self, call: &mut Call, given: Value, has_layer: bool) -> (Value, ops::Type) {
        let element = call.ty(given).element();
        let lanes = [0, 1, 2, 3].map(|axis| match axis {
            2 if has_layer => call.extract(given, self.axes),
            _ if axis < self.axes => call.extract(given, axis),
            _ => call.zero(element),
        });
        (call.build(&lanes), if element.is_float() { FLOAT4 } else { INT4 })
    }

    fn read(self, call: &mut Call) -> Lowered {
        let ty = call.result_type();
        let has_sampler = call.ty(call.args[1]) == Type::opaque(Opaque::Sampler);
        let (sampler, rest) = if has_sampler {
            let size_type = call.layout().size_type();
            let handle = call.args[1];
            let bits = call.cast(Cast::Bitcast, handle, size_type);
            (call.resize(bits, Type::I32, false), &call.args[2..])
        } else {
            (call.int(Type::I32, sampler::ADDRESS_NONE.into()), &call.args[1..])
        };
        let at = self.spread(call, rest[0], self.is_array);
        let name = if at.1 == INT4 { "__oxcl_image_read" } else { "__oxcl_image_sample" };
        let args = [(sampler, UINT), at, (call.int(Type::I32, ty.is_float().into()), INT)];
        let read = |call: &mut Call, level| self.call_body(call, name, level, &args, UINT4);
        let color = match self.level_of_detail(call, sampler, &rest[1..]) {
            None => read(call, None),
            Some(detail) => read_mipmap(call, sampler, detail, read),
        };
        if !ty.is_float() {
            return color;
        }
        let color = call.cast(Cast::Bitcast, color, FLOATS);
        if ty.is_vector() { call.cast(Cast::FpTrunc, color, ty) } else { call.extract(color, 0) }
    }

    /// The level that `given`, a level or two gradients, asks for, within the sampler's bounds.
    fn level_of_detail(self, call: &mut Call, sampler: Value, given: &[Value]) -> Option<Value> {
        let detail = match *given {
            [detail] => detail,
            [along_x, along_y] => {
                let size = (self.size(call, None), INT4);
                let args =
                    [size, self.spread(call, along_x, false), self.spread(call, along_y, false)];
                call.builtin(
                    "__oxcl_image_gradient_level",
                    &args,
                    ops::Type::scalar(Element::Float),
                )
            }
            _ => return None,
        };
        let complement = call.not(sampler);
        let fields =
            [(sampler, sampler::LEAST_LEVEL_SHIFT), (complement, sampler::GREATEST_LEVEL_SHIFT)];
        let [least, greatest] = fields.map(|(bits, shift)| {
            let shifted = call.binary_imm(BinaryOp::LShr, bits, shift.into());
            let sixteenths = call.binary_imm(BinaryOp::And, shifted, 0xff);
            let sixteenths = call.cast(Cast::SiToFp, sixteenths, Type::F32);
            let sixteenth = call.float(Type::F32, 1.0 / 16.0);
            call.binary(BinaryOp::FMul, sixteenths, sixteenth)
        });
        let raised = call.intrinsic(Intrinsic::FMax, &[detail, least]);
        Some(call.intrinsic(Intrinsic::FMin, &[raised, greatest]))
    }

    fn write(self, call: &mut Call) -> Lowered {
        let (given, color) = (call.args[1], call.args[call.args.len() - 1]);
        let level = (call.args.len() == 4).then(|| call.args[2]);
        let at = self.spread(call, given, self.is_array);
        let ty = call.ty(color);
        let mut color = if ty.is_vector() { color } else { call.splat(color, 4) };
        if ty.is_float() {
            color = call.cast(Cast::FpExt, color, FLOATS);
        }
        let color = (call.cast(Cast::Bitcast, color, BITS), UINT4);
        let args = [at, color, (call.int(Type::I32, ty.is_float().into()), INT)];
        self.call_body(call, "__oxcl_image_write", level, &args, ops::Type::Void)
    }
}

/// Reads the level nearest to `detail`, or blends the two around it.
fn read_mipmap(
    call: &mut Call,
    sampler: Value,
    detail: Value,
    read: impl Fn(&mut Call, Option<Value>) -> Value,
) -> Value {
    let filter = if call.result_type().is_float() { sampler::MIP_FILTER_LINEAR } else { 0 };
    let filter = call.binary_imm(BinaryOp::And, sampler, filter.into());
    let blends = call.compare_imm(Predicate::Ne, filter, 0);
    let [below, nearest] =
        [Intrinsic::Floor, Intrinsic::Rint].map(|round| call.intrinsic(round, &[detail]));
    let first = call.select(blends, below, nearest);
    let level = call.cast(Cast::FpToSi, first, Type::I32);
    let color = read(call, Some(level));

    let [blend, after] = [(); 2].map(|()| call.function.add_block());
    call.branch(blends, blend, Edge::new(after, &[color]));
    call.block = blend;
    let level = call.binary_imm(BinaryOp::Add, level, 1);
    let [fine, coarse] =
        [color, read(call, Some(level))].map(|bits| call.cast(Cast::Bitcast, bits, FLOATS));
    let weight = call.binary(BinaryOp::FSub, detail, below);
    let (weight, step) = (call.splat(weight, 4), call.binary(BinaryOp::FSub, coarse, fine));
    let blended = call.intrinsic(Intrinsic::MulAdd, &[weight, step, fine]);
    let blended = call.cast(Cast::Bitcast, blended, BITS);
    call.jump(after, &[blended]);
    call.block = after;
    call.function.add_param(after, BITS)
}
