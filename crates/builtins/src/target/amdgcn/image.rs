//! Images, on the texture units.
//!
//! ROCm passes an image as the address of twelve words: the hardware's descriptor, and then the channel type,
//! the channel order and the width. It passes a sampler as the address of the hardware's four words.

use oxcl_abi::image::sampler;
use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use super::native;
use crate::call::{Call, Lowered};

/// A field of a descriptor: its first bit and its width.
type Field = (u32, u32);

const HEIGHT_LESS_ONE: Field = (78, 14);
const LAST_LEVEL: Field = (112, 4);
const LAST_LEVEL_GFX12: Field = (111, 5);
const DEPTH_LESS_ONE: Field = (128, 13);
/// Before GFX9. Later chips keep it in the depth.
const LAST_LAYER: Field = (173, 13);
const CHANNEL_TYPE: Field = (256, 32);
const CHANNEL_ORDER: Field = (288, 32);
const WIDTH: Field = (320, 32);

/// In a sampler's words 0 and 2.
const UNNORMALIZED: i64 = 1 << 15;
const MAGNIFIES_LINEARLY: i64 = 1 << 20;

/// OpenCL's number for each of HSA's channel types, and then for each of its channel orders.
const CHANNEL_TYPES: [u16; 16] = [
    0x10d0, 0x10d1, 0x10d2, 0x10d3, 0x10df, 0x10d5, 0x10d4, 0x10d6, 0x10d7, 0x10d8, 0x10d9, 0x10da,
    0x10db, 0x10dc, 0x10dd, 0x10de,
];
const CHANNEL_ORDERS: [u16; 20] = [
    0x10b1, 0x10b0, 0x10ba, 0x10b2, 0x10bb, 0x10b3, 0x10b4, 0x10bc, 0x10b5, 0x10b6, 0x10b7, 0x10c3,
    0x10bf, 0x10c0, 0x10c1, 0x10c2, 0x10b8, 0x10b9, 0x10bd, 0x10be,
];

const TEXEL: Type = Type::F32.with_lanes(4);

pub(super) fn lower(call: &mut Call, generation: u32) -> Option<Lowered> {
    let (&handle, args) = call.args.split_first()?;
    let Scalar::Opaque(Opaque::Image(kind, access)) = call.ty(handle).scalar else { return None };
    let image = Image { address: address_in(call, handle), kind, access, generation };
    match (call.name().split_once("_image")?, args) {
        (("get", property), []) => image.property(call, property),
        (("write", _), [coordinate, level @ .., color]) => {
            Some(image.write(call, *coordinate, level, *color))
        }
        (("read", _), &[coordinate]) => {
            let texel = image.load(call, coordinate);
            Some(to_result(call, texel))
        }
        (("read", _), [sampler, coordinate, detail @ ..]) => {
            let texel = image.sample(call, *sampler, *coordinate, detail);
            Some(to_result(call, texel))
        }
        _ => None,
    }
}

fn address_in(call: &mut Call, handle: Value) -> Value {
    let bits = call.cast(Cast::Bitcast, handle, Type::I64);
    call.cast(Cast::IntToPtr, bits, Type::ptr(AddressSpace::Constant))
}

fn load_words(call: &mut Call, address: Value, count: u16) -> Value {
    call.flagged(Op::Load { align: 4 }, Type::I32.with_lanes(count), &[address], Flags::INVARIANT)
}

/// The hardware gives floats, or the bits of integers.
fn to_result(call: &mut Call, texel: Value) -> Value {
    let ty = call.result_type();
    match ty.scalar {
        Scalar::F16 => call.cast(Cast::FpTrunc, texel, ty),
        _ if !ty.is_vector() => call.extract(texel, 0),
        _ => call.cast(Cast::Bitcast, texel, ty),
    }
}

#[derive(Clone, Copy)]
struct Image {
    address: Value,
    kind: ImageKind,
    access: Access,
    generation: u32,
}

impl Image {
    fn axes(self) -> u16 {
        self.kind.dimensions().into()
    }

    fn field(self, call: &mut Call, (first, width): Field) -> Value {
        let layout = call.layout();
        let address = call.offset(layout, self.address, (first / 32 * 4).into());
        let word = load_words(call, address, 1);
        let shifted = call.binary_imm(LShr, word, (first % 32).into());
        call.binary_imm(And, shifted, (1 << width) - 1)
    }

    fn count(self, call: &mut Call, last: Field) -> Value {
        let last = self.field(call, last);
        call.binary_imm(Add, last, 1)
    }

    fn size(self, call: &mut Call, axis: u16) -> Value {
        match axis {
            0 => self.field(call, WIDTH),
            1 => self.count(call, HEIGHT_LESS_ONE),
            2 => self.count(call, DEPTH_LESS_ONE),
            _ => call.zero(Type::I32),
        }
    }

    fn property(self, call: &mut Call, name: &str) -> Option<Value> {
        let ty = call.result_type();
        Some(match name {
            "_width" => self.size(call, 0),
            "_height" => self.size(call, 1),
            "_depth" => self.size(call, 2),
            "_dim" => {
                let sizes: Vec<_> = (0..ty.lanes).map(|axis| self.size(call, axis)).collect();
                call.build(&sizes)
            }
            "_array_size" => {
                let layers =
                    self.count(call, if self.generation < 9 { LAST_LAYER } else { DEPTH_LESS_ONE });
                call.resize(layers, ty, false)
            }
            "_num_mip_levels" => {
                self.count(call, if self.generation < 12 { LAST_LEVEL } else { LAST_LEVEL_GFX12 })
            }
            "_channel_data_type" => self.translated(call, CHANNEL_TYPE, &CHANNEL_TYPES),
            "_channel_order" => self.translated(call, CHANNEL_ORDER, &CHANNEL_ORDERS),
            _ => return None,
        })
    }

    fn translated(self, call: &mut Call, field: Field, table: &[u16]) -> Value {
        let bytes: Vec<_> = table.iter().flat_map(|number| number.to_le_bytes()).collect();
        let table = call.intern_global(Global {
            name: "channels".into(),
            linkage: Linkage::Internal,
            space: AddressSpace::Constant,
            extent: Extent { size: bytes.len() as u64, align: 2 },
            initializer: Some(Initializer { bytes, pointers: Vec::new() }),
        });
        let table = call.function.constant(Type::ptr(AddressSpace::Constant), Const::Global(table));
        let index = self.field(call, field);
        let entry = call.index(table, index, 2);
        let number = call.load(Type::I16, entry, 2);
        call.resize(number, Type::I32, false)
    }

    /// The lanes of a coordinate that count, with the layer last.
    fn coordinates(self, call: &mut Call, coordinate: Value) -> Vec<Value> {
        (0..self.axes() + u16::from(self.kind.is_array()))
            .map(|lane| call.extract(coordinate, lane))
            .collect()
    }

    /// An image instruction. `data` is what a store writes, and `sampler` is a sample's words.
    fn instruction(
        self,
        call: &mut Call,
        name: &str,
        data: Option<Value>,
        address: &[Value],
        sampler: Option<Value>,
    ) -> Value {
        let (zero, all_channels, no) =
            (call.zero(Type::I32), call.int(Type::I32, 0xf), call.bool(false));
        let mut args = Vec::from_iter(data);
        let name = if self.kind == ImageKind::D1Buffer {
            args.extend([load_words(call, self.address, 4), address[0], zero, zero, zero]);
            format!("gcn.buffer_{name}_format")
        } else {
            args.extend([&[all_channels], address, &[load_words(call, self.address, 8)]].concat());
            args.extend(sampler.into_iter().flat_map(|words| [words, no]).chain([zero, zero]));
            let layered = if self.kind.is_array() { "array" } else { "" };
            format!("gcn.image_{name}.{}d{layered}", self.axes())
        };
        native(
            call,
            &name,
            if data.is_some() { Type::VOID } else { TEXEL },
            &args,
            self.access == Access::ReadOnly,
        )
    }

    fn load(self, call: &mut Call, coordinate: Value) -> Value {
        let address = self.coordinates(call, coordinate);
        self.instruction(call, "load", None, &address, None)
    }

    /// `level` holds the mip level, if there is one.
    fn write(self, call: &mut Call, coordinate: Value, level: &[Value], color: Value) -> Value {
        let texel = match call.ty(color) {
            Type::F32 => call.splat(color, 4),
            ty => call.cast(
                if ty.scalar == Scalar::F16 { Cast::FpExt } else { Cast::Bitcast },
                color,
                TEXEL,
            ),
        };
        let address = [&self.coordinates(call, coordinate), level].concat();
        self.instruction(
            call,
            if level.is_empty() { "store" } else { "store_mip" },
            Some(texel),
            &address,
            None,
        )
    }

    /// `detail` holds nothing, a level of detail, or two gradients.
    fn sample(self, call: &mut Call, sampler: Value, coordinate: Value, detail: &[Value]) -> Value {
        let (words, ty, axes) =
            (self.sampler_words(call, sampler), call.ty(coordinate), self.axes());
        let coordinate = call.cast(Cast::SiToFp, coordinate, ty.with_scalar(Scalar::F32));
        let mut address = self.coordinates(call, coordinate);
        if let Some(layer) = address.get_mut(usize::from(axes)) {
            *layer = call.intrinsic(Intrinsic::Rint, &[*layer]);
        }
        let name = match *detail {
            [] => {
                for axis in 0..axes {
                    address[usize::from(axis)] =
                        self.centred(call, words, axis, address[usize::from(axis)]);
                }
                // Outside a pixel shader a plain sample reads the first level too, and every chip has that one.
                if call.target.has(oxcl_target::Capability::MipmapImage) {
                    "sample_lz"
                } else {
                    "sample"
                }
            }
            [level] => {
                address.push(level);
                "sample_l"
            }
            _ => {
                let lanes =
                    detail.iter().flat_map(|&gradient| (0..axes).map(move |lane| (gradient, lane)));
                address = lanes
                    .map(|(gradient, lane)| call.extract(gradient, lane))
                    .chain(address)
                    .collect();
                "sample_d"
            }
        };
        self.instruction(call, name, None, &address, Some(words))
    }

    /// The hardware rounds a coordinate to a 256th of a texel, which can cross into the next one. So when no
    /// filter needs the fraction, the coordinate moves to the centre of its texel.
    fn centred(self, call: &mut Call, words: Value, axis: u16, coordinate: Value) -> Value {
        let [is_unnormalized, is_linear] =
            [(0, UNNORMALIZED), (2, MAGNIFIES_LINEARLY)].map(|(word, bit)| {
                let word = call.extract(words, word);
                has_any(call, word, bit)
            });
        let size = self.size(call, axis);
        let (size, one, half) = (
            call.cast(Cast::UiToFp, size, Type::F32),
            call.float(Type::F32, 1.0),
            call.float(Type::F32, 0.5),
        );
        let scale = call.select(is_unnormalized, one, size);
        let texels = call.binary(FMul, coordinate, scale);
        let texel = call.intrinsic(Intrinsic::Floor, &[texels]);
        let centre = call.binary(FAdd, texel, half);
        let centre =
            call.flagged(Op::Binary(FDiv), Type::F32, &[centre, scale], Flags::APPROXIMATE);
        call.select(is_linear, coordinate, centre)
    }

    /// A sampler that the program declares is its `CLK_` bits, which are too few to be an address.
    fn sampler_words(self, call: &mut Call, sampler: Value) -> Value {
        let bits = call.cast(Cast::Bitcast, sampler, Type::I64);
        let is_declared = call.compare_imm(Predicate::ULt, bits, 256);
        let (described, address) = (self.describe_sampler(call, bits), address_in(call, sampler));
        let load = |builder: &mut Builder| {
            let words = builder.flagged(
                Op::Load { align: 4 },
                Type::I32.with_lanes(4),
                &[address],
                Flags::INVARIANT,
            );
            Values::from_slice(&[words])
        };
        call.if_else(is_declared, |_| Values::from_slice(&[described]), load)[0]
    }

    fn describe_sampler(self, call: &mut Call, bits: Value) -> Value {
        const WRAP: i64 = 0;
        const MIRROR: i64 = 1;
        const LAST_TEXEL: i64 = 2;
        const BORDER: i64 = 6;
        const ON_ALL_AXES: i64 = 0o111;
        const NEAREST_LEVEL: i64 = 1 << 26;
        // Between texels when magnifying and minifying, and between slices.
        const LINEAR: i64 = MAGNIFIES_LINEARLY | 1 << 22 | 2 << 24;

        let bits = call.resize(bits, Type::I32, false);
        let pick = |call: &mut Call, condition, yes, no| {
            let yes = call.int(Type::I32, yes);
            call.select(condition, yes, no)
        };
        let (mode, zero) =
            (call.binary_imm(And, bits, sampler::ADDRESS_MASK.into()), call.zero(Type::I32));
        let mut clamps = call.int(Type::I32, BORDER * ON_ALL_AXES);
        let modes = [
            (sampler::ADDRESS_CLAMP_TO_EDGE, LAST_TEXEL),
            (sampler::ADDRESS_REPEAT, WRAP),
            (sampler::ADDRESS_MIRRORED_REPEAT, MIRROR),
        ];
        for (ours, theirs) in modes {
            let is_this = call.compare_imm(Predicate::Eq, mode, ours.into());
            clamps = pick(call, is_this, theirs * ON_ALL_AXES, clamps);
        }
        let is_normalized = has_any(call, bits, sampler::NORMALIZED_COORDS.into());
        let unnormalized = call.binary_imm(Or, clamps, UNNORMALIZED);
        let addressing = call.select(is_normalized, clamps, unnormalized);
        let greatest_level =
            call.int(Type::I32, 0xfff << if self.generation < 12 { 12 } else { 13 });
        let (is_linear, nearest) = (
            has_any(call, bits, sampler::FILTER_LINEAR.into()),
            call.int(Type::I32, NEAREST_LEVEL),
        );
        let filters = pick(call, is_linear, LINEAR | NEAREST_LEVEL, nearest);
        call.build(&[addressing, greatest_level, filters, zero])
    }
}

fn has_any(call: &mut Call, word: Value, bits: i64) -> Value {
    let masked = call.binary_imm(And, word, bits);
    call.compare_imm(Predicate::Ne, masked, 0)
}
