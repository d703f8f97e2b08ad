//! The instructions that become calls of builtins.

use std::collections::HashMap;
use std::sync::Arc;

use oxcl_ir::{
    self as ir, AddressSpace, BinaryOp, Cast, Const, Extent, Opaque, Predicate, Scalar, Signature,
    Value,
};
use oxcl_ops::{Element, Environment, Pointee};
use spirv::{ImageOperands, Op, OpenclStd100Op};

use super::body::{Body, Local};
use super::memory::Access;
use super::{Inst, Item};
use crate::mapping::forms::{self, Code, Form, Gives, Operand};
use crate::mapping::{Class, carrier, number_type, size_queries};
use crate::{Id, Result};

/// An argument, with the number that it points to if it does.
pub type Argument = (Value, Option<ir::Type>);

/// A call as SPIR-V tells it: without signs, but for `classes`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Call {
    name: &'static str,
    classes: Vec<Class>,
    args: Vec<(ir::Type, Option<ir::Type>)>,
    result: Option<ir::Type>,
}

#[derive(Default)]
pub struct Overloads(HashMap<Call, Option<Arc<Signature>>>);

impl Call {
    /// The overload that takes these types. Among those that differ only in what they point to, it is the one
    /// that agrees, or else any: producers are loose with the pointers that they hand to `vload` and its like.
    fn resolve(&self, size_bits: u32) -> Option<Signature> {
        let builtin = oxcl_ops::lookup(self.name)?;
        let completed =
            builtin.overloads(&Environment::everything(size_bits)).filter_map(|overload| {
                self.complete(
                    overload.signature,
                    matches!(builtin.form(), oxcl_ops::Form::Variadic | oxcl_ops::Form::Pipe),
                )
            });
        let disagreements = |signature: &Signature| {
            let pointees = signature.params.iter().map(|param| match param {
                oxcl_ops::Type::Pointer(_) => param
                    .element()
                    .map(|element| carrier(oxcl_ops::Type::Number(element, param.lanes()))),
                _ => None,
            });
            pointees
                .zip(&self.args)
                .filter(|(wanted, given)| wanted.is_some() && *wanted != given.1)
                .count()
        };
        let needs_pointee = self.name.starts_with("async_");
        completed
            .min_by_key(disagreements)
            .filter(|signature| !needs_pointee || disagreements(signature) == 0)
    }

    /// Gives `signature` if it fits, with the types of the further arguments that it may take.
    fn complete(&self, mut signature: Signature, takes_more: bool) -> Option<Signature> {
        let mut args = self.args.iter().map(|arg| arg.0);
        let fits = signature
            .params
            .iter()
            .flat_map(|&param| ir::Type::carrying(param))
            .all(|param| args.next() == Some(param))
            && self.result.is_none_or(|result| result == carrier(signature.result))
            && Class::all_admit(&self.classes, &signature)
            && (takes_more || args.len() == 0);
        let further = |arg: ir::Type| match arg.space() {
            Some(space) => Some(oxcl_ops::Type::pointer(Pointee::Number(Element::Char, 1), space)),
            None => number_type(arg, self.name == "printf"),
        };
        signature.params.extend(fits.then(|| args.map(further).collect::<Option<Vec<_>>>())??);
        Some(signature)
    }
}

fn gives_nothing(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        ImageWrite
            | SubgroupBlockWriteINTEL
            | SubgroupImageBlockWriteINTEL
            | GroupWaitEvents
            | RetainEvent
            | ReleaseEvent
            | SetUserEventStatus
            | CaptureEventProfilingInfo
    ) || matches!(op, CommitReadPipe | CommitWritePipe | GroupCommitReadPipe | GroupCommitWritePipe)
}

impl Body<'_, '_> {
    pub fn builtin(&mut self, inst: &mut Inst) -> Result<bool> {
        if gives_nothing(inst.op) {
            return self.call_form(Code::Core(inst.op), ir::Type::VOID, inst).map(|_| true);
        }
        let Ok([ty, id]) = inst.words() else { return Ok(false) };
        let result = self.reader.value_type(ty);
        let value = match inst.op {
            Op::ExtInst => {
                let set = inst.word()?;
                ensure!(
                    matches!(self.reader.items.get(&set), Some(Item::OpenClStd)),
                    "%{set} is not an instruction set"
                );
                self.call_form(
                    Code::Extended(inst.named(OpenclStd100Op::from_u32)?),
                    result?,
                    inst,
                )?
            }
            Op::SampledImage => {
                let [image, sampler] = self.values(inst)?;
                return self.bind(id, Local::Sampled(image, sampler)).map(|()| true);
            }
            Op::Image => self.sampled(inst.word()?)?[0],
            Op::ImageQuerySize | Op::ImageQuerySizeLod => self.image_size(result?, inst)?,
            Op::BuildNDRange => self.build_range(ty, inst.words()?)?,
            Op::GetKernelMaxNumSubgroups | Op::GetKernelLocalSizeForSubgroupCount => {
                self.sub_groups_of_kernel(inst)?
            }
            Op::Dot if self.reader.value_type(self.type_of(inst.clone().word()?)?)?.lanes > 4 => {
                return Ok(false);
            }
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat
                if result != Ok(ir::Type::I32) =>
            {
                self.resized_dot(result?, inst)?
            }
            op if forms::with_code(Code::Core(op)).is_empty() => return Ok(false),
            op => self.call_form(Code::Core(op), result?, inst)?,
        };
        self.define(ty, id, value).map(|()| true)
    }

    pub fn try_call(
        &mut self,
        name: &str,
        classes: &[Class],
        args: &[Argument],
        result: Option<ir::Type>,
    ) -> Option<Value> {
        let call = Call {
            name: oxcl_ops::lookup(name)?.name(),
            classes: classes.into(),
            args: args.iter().map(|&(value, pointee)| (self.b.ty(value), pointee)).collect(),
            result,
        };
        let size_bits = self.reader.module.layout.size_type().bits();
        let known = self
            .reader
            .overloads
            .0
            .entry(call)
            .or_insert_with_key(|call| call.resolve(size_bits).map(Arc::new));
        let signature = known.clone()?;
        let (ty, values): (_, ir::Values) =
            (carrier(signature.result), args.iter().map(|arg| arg.0).collect());
        let flags =
            if ty.is_float() { self.float_flags(&signature.name, ty) } else { ir::Flags::empty() };
        Some(self.b.flagged(ir::Op::Builtin(signature), ty, &values, flags))
    }

    fn float_flags(&self, name: &str, ty: ir::Type) -> ir::Flags {
        let is_relaxed =
            name == "sqrt" && ty.bits() < 64 && !self.reader.options.correctly_rounded_divide;
        self.reader.options.math | if is_relaxed { ir::Flags::RELAXED } else { ir::Flags::empty() }
    }

    pub fn call_named(&mut self, name: &str, classes: &[Class], args: &[Value]) -> Result<Value> {
        let args: Vec<Argument> = args.iter().map(|&arg| (arg, None)).collect();
        self.try_call(name, classes, &args, None)
            .map_or_else(|| bail!("`{name}` does not take operands of these types"), Ok)
    }

    /// Calls the first builtin with this code that the operands fit.
    fn call_form(&mut self, code: Code, result: ir::Type, inst: &Inst) -> Result<Value> {
        for form in forms::with_code(code) {
            let Some(args) = self.arguments(form, &mut inst.clone())? else { continue };
            let is_depth = args.first().is_some_and(|arg| {
                matches!(self.b.ty(arg.0).scalar, Scalar::Opaque(Opaque::Image(kind, _)) if kind.is_depth())
            });
            let wanted = if is_depth { result.element() } else { result };
            let Some(value) = self.try_call(
                &form.name,
                &form.classes,
                &args,
                (form.gives != Gives::Bool).then_some(wanted),
            ) else {
                continue;
            };
            return Ok(match form.gives {
                Gives::Same if is_depth => self.b.splat(value, result.lanes),
                Gives::Same => value,
                Gives::Bool => self.b.compare_imm(Predicate::Ne, value, 0),
                Gives::Less(first) => self.b.binary_imm(BinaryOp::Sub, value, first.into()),
                Gives::Shifted(bits) => self.b.binary_imm(BinaryOp::Shl, value, bits.into()),
            });
        }
        match code {
            Code::Extended(op) => bail!("`{op:?}` does not take these operands and give {result}"),
            Code::Core(_) => {
                bail!("OpenCL does not allow it with these operands and a result of {result}")
            }
        }
    }

    /// The builtin's arguments, if the instruction has the form's shape.
    fn arguments(&mut self, form: &Form, inst: &mut Inst) -> Result<Option<Vec<Argument>>> {
        let mut args: Vec<(u8, Argument)> = Vec::new();
        for &operand in &form.operands {
            let (first, ids) = match operand {
                Operand::Rest(first) | Operand::Sizes(first) => (first, inst.remaining()),
                Operand::Mask(mask, sign) => {
                    let given = ImageOperands::from_bits_retain(inst.optional().unwrap_or(0));
                    if given - sign - ImageOperands::NONTEMPORAL != mask {
                        return Ok(None);
                    }
                    continue;
                }
                _ if inst.rest.is_empty() => return Ok(None),
                Operand::Literal(_)
                | Operand::Fixed(_)
                | Operand::UnitStride
                | Operand::BaseLevel => {
                    let word = inst.word()?;
                    let matches = match operand {
                        Operand::Literal(literal) => word == literal,
                        Operand::Fixed(bits) => self.reader.integer(word) == Ok(bits.into()),
                        _ => {
                            self.reader.integer(word) == Ok((operand == Operand::UnitStride).into())
                        }
                    };
                    if !matches {
                        return Ok(None);
                    }
                    continue;
                }
                Operand::Arg(index)
                | Operand::Count(index)
                | Operand::Predicate(index)
                | Operand::Sampled(index)
                | Operand::Coordinate(index)
                | Operand::Gradient(index)
                | Operand::Position(index)
                | Operand::Invoke(index) => (index, inst.rest.split_off(..1).unwrap_or_default()),
            };
            for &id in ids {
                let pointee = self.pointed_number(id);
                args.extend(
                    self.argument(operand, id)?.into_iter().map(|value| (first, (value, pointee))),
                );
            }
        }
        args.sort_by_key(|arg| arg.0);
        Ok(inst.rest.is_empty().then(|| args.into_iter().map(|arg| arg.1).collect()))
    }

    pub fn pointed_number(&self, pointer: Id) -> Option<ir::Type> {
        self.reader.value_type(self.reader.pointee(self.type_of(pointer).ok()?).ok()?.1).ok()
    }

    fn argument(&mut self, operand: Operand, id: Id) -> Result<Vec<Value>> {
        let private = ir::Type::ptr(AddressSpace::Private);
        let value = match operand {
            Operand::Sampled(_) => return self.sampled(id).map(Vec::from),
            Operand::Invoke(_) => {
                self.b.function.constant(private, Const::Function(self.reader.function(id)?.1))
            }
            _ => self.value(id)?,
        };
        let ty = self.b.ty(value);
        Ok(vec![match operand {
            Operand::Count(_) | Operand::Predicate(_) => self.b.resize(value, ir::Type::I32, false),
            Operand::Coordinate(_) | Operand::Gradient(_) if ty.lanes == 3 => {
                self.b.shuffle(value, value, &[0, 1, 2, 2])
            }
            Operand::Position(_) => {
                let sizes = self.b.resize(
                    value,
                    self.reader.module.layout.size_type().with_lanes(ty.lanes),
                    false,
                );
                return Ok((0..ty.lanes).map(|lane| self.b.extract(sizes, lane)).collect());
            }
            // The Khronos translator passes each size through a pointer.
            Operand::Sizes(_) => {
                let size = match self.reader.pointee(self.type_of(id)?) {
                    Ok((_, pointee)) => self.load(pointee, value, Access::aligned(1))?,
                    Err(_) => value,
                };
                self.b.resize(size, ir::Type::I32, false)
            }
            // A range is a struct or a pointer to one.
            _ => match self.type_of(id) {
                Ok(own) if self.reader.is_aggregate(own) && ty != private => {
                    self.copy_of(own, value)?
                }
                _ => value,
            },
        }])
    }

    fn sampled(&self, id: Id) -> Result<[Value; 2]> {
        match self.local(id) {
            Some(Local::Sampled(image, sampler)) => Ok([image, sampler]),
            _ => bail!("%{id} is not the result of OpSampledImage"),
        }
    }

    fn image_size(&mut self, result: ir::Type, inst: &mut Inst) -> Result<Value> {
        let [image] = self.values(inst)?;
        let level = inst.optional().map(|level| self.value(level)).transpose()?;
        let Scalar::Opaque(Opaque::Image(kind, _)) = self.b.ty(image).scalar else {
            bail!("its operand is not an image")
        };
        let mut lanes = Vec::new();
        for (axis, name) in size_queries(kind).enumerate() {
            let size = self.call_named(name, &[], &[image])?;
            let mut size = self.b.resize(size, result.element(), false);
            if let Some(level) = level.filter(|&level| {
                self.b.function.as_bits(level) != Some(0) && axis < kind.dimensions().into()
            }) {
                let level = self.b.resize(level, result.element(), false);
                let halved = self.b.binary(BinaryOp::LShr, size, level);
                size = self.b.binary_imm(BinaryOp::UMax, halved, 1);
            }
            lanes.push(size);
        }
        Ok(self.b.build(&lanes))
    }

    /// A dot product whose result is not of 32 bits, which always hold the exact sum.
    fn resized_dot(&mut self, result: ir::Type, inst: &mut Inst) -> Result<Value> {
        let (plain, add) = match inst.op {
            Op::SDotAccSat => (Op::SDot, Some(ir::Intrinsic::SAddSat)),
            Op::UDotAccSat => (Op::UDot, Some(ir::Intrinsic::UAddSat)),
            Op::SUDotAccSat => (Op::SUDot, Some(ir::Intrinsic::SAddSat)),
            op => (op, None),
        };
        let mut words = inst.words::<2>()?.to_vec();
        let accumulated = add.map(|add| Ok((add, self.value(inst.word()?)?))).transpose()?;
        words.extend(inst.optional());
        let sum = self.call_form(Code::Core(plain), ir::Type::I32, &inst.with_operands(&words))?;
        let sum = self.b.resize(sum, result, plain != Op::UDot);
        Ok(accumulated.map_or(sum, |(add, accumulator)| self.b.intrinsic(add, &[sum, accumulator])))
    }

    /// A range in the layout that SPIR-V and OpenCL C share: the dimensions, then three each of offsets, global
    /// sizes and local sizes. All are zero at first.
    fn blank_range(&mut self, dimensions: u64) -> (Value, impl Fn(u64) -> i64 + use<>) {
        let layout = self.reader.module.layout;
        let Extent { size: width, align } = layout.extent_of(layout.size_type());
        let range = self.b.function.add_slot("", Extent { size: 10 * width, align });
        let args = [range, self.b.zero(ir::Type::I8), self.size(10 * width)];
        self.b.inst(ir::Op::MemSet { align }, ir::Type::VOID, &args);
        let dimensions = self.b.int(ir::Type::I32, dimensions as i64);
        self.b.store(range, dimensions, align);
        (range, move |row| ((1 + 3 * row) * width) as i64)
    }

    fn build_range(&mut self, ty: Id, [global, local, offset]: [Id; 3]) -> Result<Value> {
        let layout = self.reader.module.layout;
        let sizes = self.type_of(global)?;
        let dimensions = self.reader.extent(sizes)?.size / layout.size_of(layout.size_type());
        ensure!((1..=3).contains(&dimensions), "its sizes are not one to three of size_t");
        let (range, row_offset) = self.blank_range(dimensions);
        ensure!(
            self.reader.extent(ty)?.size == row_offset(3) as u64,
            "its type is not laid out as a range"
        );
        for (id, row) in [offset, global, local].into_iter().zip(0..) {
            let pointer = self.b.offset(layout, range, row_offset(row));
            self.store_part(pointer, sizes, id)?;
        }
        Ok(range)
    }

    /// OpenCL C has no builtins for these two, so they are worked out from a range of one largest work-group.
    fn sub_groups_of_kernel(&mut self, inst: &mut Inst) -> Result<Value> {
        let layout = self.reader.module.layout;
        let wanted = (inst.op == Op::GetKernelLocalSizeForSubgroupCount)
            .then(|| self.value(inst.word()?))
            .transpose()?;
        let mut block = self.argument(Operand::Invoke(0), inst.word()?)?;
        block.extend(self.values::<3>(inst)?);
        let largest = self.call_named("get_kernel_work_group_size", &[], &block)?;
        let (range, row_offset) = self.blank_range(1);
        let size = self.b.cast(Cast::ZExt, largest, layout.size_type());
        for row in [1, 2] {
            let pointer = self.b.offset(layout, range, row_offset(row));
            self.b.store(pointer, size, layout.extent_of(layout.size_type()).align);
        }
        block.insert(0, range);
        let most = self.call_named("get_kernel_sub_group_count_for_ndrange", &[], &block)?;
        let Some(wanted) = wanted else { return Ok(most) };
        let each = self.call_named("get_kernel_max_sub_group_size_for_ndrange", &[], &block)?;
        let needed = self.b.binary(BinaryOp::Mul, wanted, each);
        let needed = self.b.binary(BinaryOp::UMin, needed, largest);
        let (fits, none) =
            (self.b.compare(Predicate::ULe, wanted, most), self.b.zero(ir::Type::I32));
        Ok(self.b.select(fits, needed, none))
    }
}
