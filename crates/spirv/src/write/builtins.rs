//! Calls of builtins.

use oxcl_ir::{
    AddressSpace, Const, ImageKind, Node, Opaque, Scalar, Signature, Symbol, Type, Value,
};
use oxcl_ops::Pointee;
use spirv::{BuiltIn, FPRoundingMode, ImageOperands, Op};

use super::body::Body;
use crate::mapping::forms::{self, Code, Form, Gives, Operand};
use crate::mapping::{CONVERSIONS, Class, INPUTS, Input, ROUNDINGS, carrier, size_queries};
use crate::{Id, Result, Version};

enum Way {
    Form(&'static Form),
    Input(BuiltIn),
    Conversion {
        op: Op,
        saturates: bool,
        rounding: Option<FPRoundingMode>,
    },
    ImageSize(ImageKind),
    /// With its dimensions.
    Range(u64),
}

/// Whether SPIR-V has an instruction for a builtin. The others must be expanded before [`write`](crate::write).
pub fn has_form(signature: &Signature) -> bool {
    way(signature).is_some()
}

fn way(signature: &Signature) -> Option<Way> {
    let name = &*signature.name;
    if let Some(dimensions) =
        name.strip_prefix("ndrange_").and_then(|rest| rest.strip_suffix('D')?.parse().ok())
    {
        return Some(Way::Range(dimensions));
    }
    let input =
        || INPUTS.iter().find(|pair| matches!(pair.0, Input::Builtin(known) if known == name));
    let size = || match signature.params[..] {
        [oxcl_ops::Type::Opaque(Opaque::Image(kind, _))]
            if name == "get_image_dim" || size_queries(kind).any(|known| known == name) =>
        {
            Some(Way::ImageSize(kind))
        }
        _ => None,
    };
    forms::of(signature)
        .map(Way::Form)
        .or_else(|| input().map(|pair| Way::Input(pair.1)))
        .or_else(size)
        .or_else(|| conversion(signature))
}

/// The conversions that a plain cast does not do.
fn conversion(signature: &Signature) -> Option<Way> {
    let name = signature.name.strip_prefix("convert_")?;
    let [from, to] = [signature.params.first()?.element()?, signature.result.element()?];
    let op = CONVERSIONS.theirs([from, to].map(Class::of)).filter(|_| from != to)?;
    let rounding = ROUNDINGS
        .0
        .iter()
        .find(|pair| name.ends_with(pair.0) && (from.is_float() || to.is_float()))
        .map(|pair| pair.1);
    let saturates = name.contains("_sat");
    let is_implied = matches!(op, Op::SatConvertSToU | Op::SatConvertUToS);
    (saturates || rounding.is_some()).then_some(Way::Conversion {
        op,
        saturates: saturates && !is_implied,
        rounding,
    })
}

/// A call's operand, with its parameter's type. A block's four share theirs.
type Argument = (Value, oxcl_ops::Type);

impl Body<'_, '_> {
    pub fn builtin(&mut self, signature: &Signature, node: &Node) -> Result<Option<Id>> {
        Ok(Some(match way(signature) {
            Some(Way::Form(form)) => return self.form(form, signature, node),
            Some(Way::Input(built_in)) => self.input(built_in, node.ty)?,
            Some(Way::Conversion { op, saturates, rounding }) => {
                self.convert(op, node, saturates, rounding)?
            }
            Some(Way::ImageSize(kind)) => self.image_size(kind, &signature.name, node)?,
            Some(Way::Range(dimensions)) => {
                return self.build_range(dimensions, &node.args).map(|()| None);
            }
            None => bail!("the builtin `{signature}` has no SPIR-V form"),
        }))
    }

    fn form(&mut self, form: &Form, signature: &Signature, node: &Node) -> Result<Option<Id>> {
        // Before SPIR-V 1.5, only a shuffle can name a work-item by a variable.
        if form.code == Code::Core(Op::GroupNonUniformBroadcast)
            && self.out().version < Version(5)
            && self.function.as_bits(node.args[1]).is_none()
        {
            return self.builtin(
                &Signature { name: "sub_group_shuffle".into(), ..signature.clone() },
                node,
            );
        }
        form.needs.iter().try_for_each(|&capability| self.out().require(capability))?;
        let params =
            signature.params.iter().flat_map(|&param| Type::carrying(param).map(move |_| param));
        let args: Vec<Argument> = node.args.iter().copied().zip(params).collect();
        // `OpenCL.std` does not mix scalars with vectors as OpenCL C does.
        let is_lanewise = matches!(form.code, Code::Extended(_))
            && oxcl_ops::lookup(&form.name).is_some_and(|it| it.is_lanewise());
        let mut operands = Vec::new();
        for &operand in &form.operands {
            self.operand(
                &mut operands,
                operand,
                &args,
                if is_lanewise { node.ty.lanes } else { 1 },
            )?;
        }
        let op = match form.code {
            Code::Extended(op) => return self.extended(op, node.ty, &operands).map(Some),
            Code::Core(op) if node.ty.is_void() => {
                self.code.emit(op, &operands);
                return Ok(None);
            }
            Code::Core(op) => op,
        };
        let ty = match form.gives {
            Gives::Bool => node.ty.with_scalar(Scalar::Bool),
            // Even a depth is sampled as four components.
            _ if op == Op::ImageSampleExplicitLod => node.ty.with_lanes(4),
            _ => node.ty,
        };
        let result = self.emit(op, ty, &operands)?;
        let mut number = |bits: u64| self.out().number(node.ty, bits);
        let (op, operands) = match form.gives {
            Gives::Same if ty == node.ty => return Ok(Some(result)),
            Gives::Same => (Op::CompositeExtract, vec![result, 0]),
            Gives::Bool => (
                Op::Select,
                vec![result, number(if ty.is_vector() { u64::MAX } else { 1 })?, number(0)?],
            ),
            Gives::Less(first) => (Op::IAdd, vec![result, number(first.into())?]),
            Gives::Shifted(bits) => (Op::ShiftRightLogical, vec![result, number(bits.into())?]),
        };
        self.emit(op, node.ty, &operands).map(Some)
    }

    fn operand(
        &mut self,
        operands: &mut Vec<u32>,
        operand: Operand,
        args: &[Argument],
        lanes: u16,
    ) -> Result {
        let at = |index: u8| args[usize::from(index)].0;
        let size = self.out().layout.size_type();
        let word = match operand {
            Operand::Gradient(index) if self.function.ty(at(index)).lanes == 4 => {
                let gradient = self.value(at(index))?;
                self.emit(
                    Op::VectorShuffle,
                    Type::F32.with_lanes(3),
                    &[gradient, gradient, 0, 1, 2],
                )?
            }
            Operand::Arg(index)
            | Operand::Count(index)
            | Operand::Coordinate(index)
            | Operand::Gradient(index) => self.argument(args[usize::from(index)], lanes)?,
            Operand::Rest(first) | Operand::Sizes(first) => {
                for &arg in &args[first.into()..] {
                    operands.push(self.argument(arg, lanes)?);
                }
                return Ok(());
            }
            Operand::Predicate(index) => {
                let operands = [self.value(at(index))?, self.out().uint(0)?];
                self.emit(Op::INotEqual, Type::BOOL, &operands)?
            }
            Operand::Sampled(index) => {
                let image = self.writer.out.ty(self.function.ty(at(index)))?;
                let (ty, operands) = (
                    self.out().declare(Op::TypeSampledImage, None, &[image]),
                    self.values(&[at(index), at(index + 1)])?,
                );
                self.emit_as(Op::SampledImage, ty, &operands)
            }
            Operand::Position(first) => match self
                .values(&args[first.into()..].iter().map(|arg| arg.0).collect::<Vec<_>>())?[..]
            {
                [only] => only,
                ref all => {
                    self.emit(Op::CompositeConstruct, size.with_lanes(all.len() as u16), all)?
                }
            },
            Operand::Invoke(index) => {
                let Some(&Const::Function(invoke)) = self.function.as_const(at(index)) else {
                    bail!("SPIR-V has no function pointers")
                };
                self.writer.symbols[&Symbol::Function(invoke)]
            }
            Operand::Fixed(value) => self.out().uint(value)?,
            Operand::UnitStride => self.out().number(size, 1)?,
            Operand::BaseLevel => self.out().number(Type::F32, 0)?,
            Operand::Literal(word) => word,
            Operand::Mask(mask, sign) => {
                match if self.out().version >= Version(4) { mask | sign } else { mask } {
                    ImageOperands::NONE => return Ok(()),
                    mask => mask.bits(),
                }
            }
        };
        operands.push(word);
        Ok(())
    }

    /// Gives a pointer its pointee, and a scalar at least `lanes`.
    fn argument(&mut self, (value, param): Argument, lanes: u16) -> Result<Id> {
        let (id, ty) = (self.value(value)?, self.function.ty(value));
        let to = match param {
            oxcl_ops::Type::Pointer(pointer) => pointer.to,
            oxcl_ops::Type::NdRange => Pointee::NdRange,
            _ if ty.lanes < lanes => {
                return self.emit(
                    Op::CompositeConstruct,
                    ty.with_lanes(lanes),
                    &vec![id; lanes.into()],
                );
            }
            _ => return Ok(id),
        };
        match to {
            Pointee::Number(element, lanes) => {
                self.pointer_to(value, carrier(oxcl_ops::Type::Number(element, lanes)))
            }
            Pointee::Opaque(handle) => self.pointer_to(value, Type::opaque(handle)),
            Pointee::NdRange => {
                let range = self.out().range()?;
                self.view(value, range)
            }
            _ => Ok(id),
        }
    }

    /// A pointer, as a pointer to the type with the id `pointee`.
    fn view(&mut self, pointer: Value, pointee: Id) -> Result<Id> {
        let space = self.function.ty(pointer).space().unwrap_or(AddressSpace::Private);
        let (ty, pointer) = (self.out().pointer(space, pointee)?, self.value(pointer)?);
        Ok(self.emit_as(Op::Bitcast, ty, &[pointer]))
    }

    fn build_range(&mut self, dimensions: u64, args: &[Value]) -> Result {
        let size = self.out().layout.size_type();
        let sizes = if dimensions == 1 {
            self.out().ty(size)?
        } else {
            self.out().array(size, dimensions)?
        };
        let mut given = Vec::new();
        for &arg in &args[1..] {
            given.push(if dimensions == 1 {
                self.value(arg)?
            } else {
                let pointer = self.view(arg, sizes)?;
                self.emit_as(Op::Load, sizes, &[pointer])
            });
        }
        // The offset comes first in OpenCL C, if there is one, and last in SPIR-V.
        if given.len() == 3 {
            given.rotate_left(1);
        }
        given.resize(3, self.out().declare(Op::ConstantNull, Some(sizes), &[]));
        let ty = self.out().range()?;
        self.out().require(spirv::Capability::DeviceEnqueue)?;
        let operands = [self.view(args[0], ty)?, self.emit_as(Op::BuildNDRange, ty, &given)];
        self.code.emit(Op::Store, &operands);
        Ok(())
    }

    fn image_size(&mut self, kind: ImageKind, name: &str, node: &Node) -> Result<Id> {
        let (image, lanes) = (self.value(node.args[0])?, size_queries(kind).count() as u16);
        let ty = node.ty.with_lanes(lanes);
        let size = if kind == ImageKind::D1Buffer || kind.is_multisampled() {
            self.emit(Op::ImageQuerySize, ty, &[image])?
        } else {
            let level = self.out().uint(0)?;
            self.emit(Op::ImageQuerySizeLod, ty, &[image, level])?
        };
        match size_queries(kind).position(|known| known == name) {
            _ if ty == node.ty => Ok(size),
            Some(lane) => self.emit(Op::CompositeExtract, node.ty, &[size, lane as u32]),
            // `get_image_dim` has no layers, and a zero after a depth.
            None => {
                let zeros = self.out().number(ty, 0)?;
                self.emit(
                    Op::VectorShuffle,
                    node.ty,
                    &[size, zeros, 0, 1, 2, 3][..2 + usize::from(node.ty.lanes)],
                )
            }
        }
    }
}
