//! Evaluates what folding leaves: vectors, addresses, reads of constants, and whole initializers.

use std::collections::BTreeMap;

use bumpalo::Bump;
use oxcl_ir::{AddressSpace, DataLayout};
use smallvec::{SmallVec, smallvec};

use crate::arith::{Arith, BinaryOp, Scalar, UnaryOp};
use crate::ast::{Address, Base, ExprKind, ExprRef, Image, Initializer, Part, Variable};
use crate::limits::with_stack;
use crate::source::Loc;
use crate::types::{Kind, Type};

/// In bytes. A private variable that is initialized further than this is not read as a constant.
const LARGEST_PRIVATE_IMAGE: u64 = 1 << 16;

type Numbers = SmallVec<[Scalar; 4]>;

enum Constant<'a> {
    /// Also a handle, or a pointer that was made from an integer.
    Numbers(Numbers),
    Address(Address<'a>),
}

#[derive(Default)]
struct ImageBuilder<'a> {
    bytes: Vec<u8>,
    pointers: BTreeMap<u64, (Address<'a>, AddressSpace)>,
}

impl ImageBuilder<'_> {
    fn range(&mut self, offset: u64, size: u64) -> &mut [u8] {
        let (start, end) = (offset as usize, (offset + size) as usize);
        self.pointers.extract_if(offset..offset + size, |_, _| true).for_each(drop);
        self.bytes.resize(self.bytes.len().max(end), 0);
        &mut self.bytes[start..end]
    }
}

#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub arena: &'a Bump,
    pub layout: DataLayout,
}

impl<'a> Evaluator<'a> {
    pub fn scalar(self, expr: ExprRef<'a>) -> Option<Scalar> {
        expr.as_scalar().or_else(|| self.numbers(expr)?.first().copied())
    }

    pub fn is_constant(self, expr: ExprRef<'a>) -> bool {
        if expr.ty.is_aggregate() {
            self.object(expr).is_some()
        } else {
            self.value(expr).is_some()
        }
    }

    /// The offset at which a part ends.
    pub fn end_of(self, part: &Part) -> u64 {
        part.offset + part.value.ty.extent(self.layout).map_or(0, |extent| extent.size)
    }

    /// The bytes that `initializer` gives, or the place of a part that is not constant.
    pub fn image(self, initializer: &Initializer<'a>) -> Result<Image<'a>, Loc> {
        let mut image = ImageBuilder::default();
        for part in initializer.parts {
            self.write(*part, &mut image).ok_or(part.value.loc)?;
        }
        let bytes = self.arena.alloc_slice_copy(&image.bytes);
        let pointers = image.pointers.into_iter().map(|(at, (to, space))| (at, to, space));
        Ok(Image { bytes, pointers: self.arena.alloc_slice_fill_iter(pointers) })
    }

    fn write(
        self,
        Part { offset, bits, value }: Part<'a>,
        out: &mut ImageBuilder<'a>,
    ) -> Option<()> {
        let size = value.ty.extent(self.layout)?.size;
        if let Some(bits) = bits {
            let number = self.scalar(value)?.get();
            let bytes =
                out.range(offset, (u64::from(bits.first) + u64::from(bits.width)).div_ceil(8));
            for bit in 0..usize::from(bits.width) {
                let at = bit + usize::from(bits.first);
                bytes[at / 8] &= !(1 << (at % 8));
                bytes[at / 8] |= ((number >> bit & 1) as u8) << (at % 8);
            }
        } else if value.ty.is_aggregate() {
            let (source, start) = self.object(value)?;
            let known = source.bytes.get(start as usize..).unwrap_or_default();
            let (target, count) = (out.range(offset, size), known.len().min(size as usize));
            target[..count].copy_from_slice(&known[..count]);
            target[count..].fill(0);
            let inside = source.pointers_in(start..start + size).iter();
            out.pointers.extend(inside.map(|&(at, to, space)| (at - start + offset, (to, space))));
        } else {
            let (constant, target) = (self.value(value)?, out.range(offset, size));
            match constant {
                Constant::Numbers(lanes) => self.encode(value.ty, &lanes, target),
                Constant::Address(address) => {
                    let space =
                        value.ty.pointee().map_or(AddressSpace::Generic, Type::address_space);
                    out.pointers.insert(offset, (address, space));
                }
            }
        }
        Some(())
    }

    /// Pointers and handles count as unsigned integers.
    fn shape(self, ty: Type) -> (Arith, u8) {
        match ty.kind {
            Kind::Number(arith, lanes) => (arith, lanes),
            Kind::Atomic(arith) => (arith, 1),
            _ => (Arith::integer(self.layout.size_of(ty.ir()) as u32, false), 1),
        }
    }

    fn encode(self, ty: Type, lanes: &[Scalar], bytes: &mut [u8]) {
        for (lane, target) in lanes.iter().zip(bytes.chunks_mut(self.shape(ty).0.bytes() as usize))
        {
            target.copy_from_slice(&lane.get().to_le_bytes()[..target.len()]);
        }
    }

    /// Bytes past the end of `bytes` are zero.
    fn decode(self, ty: Type, bytes: &[u8]) -> Numbers {
        let (arith, lanes) = self.shape(ty);
        let width = arith.bytes() as usize;
        let lane = |index| {
            let own = bytes.iter().skip(index * width).take(width);
            arith.wrap(own.rev().fold(0, |value, &byte| value << 8 | i128::from(byte)))
        };
        (0..lanes.into()).map(lane).collect()
    }

    /// The bytes around a constant object, and its offset in them.
    fn object(self, expr: ExprRef<'a>) -> Option<(Image<'a>, u64)> {
        match expr.kind {
            ExprKind::CompoundLiteral(variable) => Some((self.contents(variable)?, 0)),
            ExprKind::Closure(captures) if captures.parts.is_empty() => Some(Default::default()),
            ExprKind::Convert(inner) => with_stack(|| self.object(inner)),
            _ => {
                let Constant::Address(Address { base: Base::Variable(variable), offset }) =
                    self.place(expr)?
                else {
                    return None;
                };
                let ty = variable.ty.get();
                let is_fixed = ty.is_const() || ty.space == Some(AddressSpace::Constant);
                let offset =
                    u64::try_from(offset).ok().filter(|_| is_fixed && !ty.is_volatile())?;
                let fits =
                    offset + expr.ty.extent(self.layout)?.size <= ty.extent(self.layout)?.size;
                Some((self.contents(variable)?, offset)).filter(|_| fits)
            }
        }
    }

    fn contents(self, variable: &Variable<'a>) -> Option<Image<'a>> {
        if variable.image.get().is_none() {
            // The initializer is taken out meanwhile, in case it mentions its own variable.
            let initializer = variable.initializer.take()?;
            let is_small =
                initializer.parts.iter().all(|part| self.end_of(part) <= LARGEST_PRIVATE_IMAGE);
            variable
                .image
                .set(is_small.then(|| with_stack(|| self.image(initializer).ok())).flatten());
            variable.initializer.set(Some(initializer));
        }
        variable.image.get()
    }

    fn place(self, expr: ExprRef<'a>) -> Option<Constant<'a>> {
        let start = |base| Some(Constant::Address(Address { base, offset: 0 }));
        with_stack(|| match expr.kind {
            ExprKind::Variable(variable) | ExprKind::CompoundLiteral(variable) => {
                start(Base::Variable(variable))
            }
            ExprKind::Function(function) => start(Base::Function(function)),
            ExprKind::Deref(pointer) => self.value(pointer),
            ExprKind::Member(whole, field) if field.bits.is_none() => {
                Some(moved(self.place(whole)?, field.offset.into()))
            }
            _ => None,
        })
    }

    fn numbers(self, expr: ExprRef<'a>) -> Option<Numbers> {
        match self.value(expr)? {
            Constant::Numbers(numbers) => Some(numbers),
            Constant::Address(_) => None,
        }
    }

    fn value(self, expr: ExprRef<'a>) -> Option<Constant<'a>> {
        with_stack(|| match expr.kind {
            ExprKind::AddressOf(object) => self.place(object).filter(is_lasting),
            ExprKind::Offset(pointer, index, stride) => {
                let bytes = self.scalar(index)?.get().wrapping_mul(stride.into());
                Some(moved(self.value(pointer)?, bytes))
            }
            ExprKind::Convert(inner) if !expr.ty.is_void() => self.converted(inner, expr.ty),
            ExprKind::Conditional(&[condition, yes, no]) if condition.ty.as_vector().is_none() => {
                self.value(if self.truth(condition)? { yes } else { no })
            }
            ExprKind::Comma(first, second) => self.value(first).and_then(|_| self.value(second)),
            ExprKind::Variable(_)
            | ExprKind::CompoundLiteral(_)
            | ExprKind::Deref(_)
            | ExprKind::Member(..) => {
                let (image, offset) = self.object(expr).filter(|_| !expr.ty.is_aggregate())?;
                let pointer = image.pointers_in(offset..offset + 1).first();
                let bytes = image.bytes.get(offset as usize..).unwrap_or_default();
                Some(match pointer {
                    Some(pointer) => expr.ty.pointee().map(|_| Constant::Address(pointer.1))?,
                    None => Constant::Numbers(self.decode(expr.ty, bytes)),
                })
            }
            _ => self.arithmetic(expr).map(Constant::Numbers),
        })
    }

    fn truth(self, expr: ExprRef<'a>) -> Option<bool> {
        Some(match self.value(expr)? {
            Constant::Numbers(lanes) => self.shape(expr.ty).0.is_true(lanes[0]),
            Constant::Address(_) => true,
        })
    }

    fn converted(self, inner: ExprRef<'a>, to: Type) -> Option<Constant<'a>> {
        let ((from, _), (arith, lanes)) = (self.shape(inner.ty), self.shape(to));
        Some(match self.value(inner)? {
            Constant::Numbers(numbers) => {
                let numbers = numbers.iter().cycle().take(lanes.into());
                Constant::Numbers(numbers.map(|&number| from.convert(number, arith)).collect())
            }
            Constant::Address(_) if arith == Arith::Bool => {
                Constant::Numbers(smallvec![arith.wrap(1)])
            }
            address if to.pointee().is_some() => address,
            address => {
                let holds_pointer = arith.ir() == self.layout.pointer_int(AddressSpace::Generic);
                Some(address).filter(|_| holds_pointer && lanes == 1)?
            }
        })
    }

    fn arithmetic(self, expr: ExprRef<'a>) -> Option<Numbers> {
        if expr.ty.is_void() || expr.ty.is_aggregate() {
            return None;
        }
        let (arith, lanes) = self.shape(expr.ty);
        let truth = |value: Scalar| arith.wrap(if lanes > 1 { -value.get() } else { value.get() });
        Some(match expr.kind {
            ExprKind::Scalar(value) => smallvec![value],
            ExprKind::Null => smallvec![Scalar::ZERO],
            ExprKind::Vector(parts) => {
                let parts: Option<Vec<_>> = parts.iter().map(|part| self.numbers(part)).collect();
                parts?.into_iter().flatten().collect()
            }
            ExprKind::Swizzle(vector, picked) => {
                let all = self.numbers(vector)?;
                let lane = |index: u8| all.get(usize::from(index)).copied().unwrap_or(Scalar::ZERO);
                picked.iter(lanes).map(lane).collect()
            }
            ExprKind::Lane(vector, index) => {
                let index = usize::try_from(self.scalar(index)?.get()).ok()?;
                smallvec![*self.numbers(vector)?.get(index)?]
            }
            ExprKind::Reinterpret(inner) => {
                let mut bytes = [0; 128];
                self.encode(inner.ty, &self.numbers(inner)?, &mut bytes);
                self.decode(expr.ty, &bytes)
            }
            ExprKind::Unary(op, operand) => {
                let results = self.numbers(operand)?.into_iter();
                let results = results.map(|value| self.shape(operand.ty).0.unary(op, value));
                results.map(|value| if op == UnaryOp::Not { truth(value) } else { value }).collect()
            }
            ExprKind::Binary(op, a, b) if op.is_logical() && lanes == 1 => {
                let left = self.truth(a)?;
                let result =
                    if left == (op == BinaryOp::LogicalOr) { left } else { self.truth(b)? };
                smallvec![arith.wrap(result.into())]
            }
            ExprKind::Binary(op, a, b) | ExprKind::Contractible(op, a, b) => {
                let pairs = self.numbers(a)?.into_iter().zip(self.numbers(b)?);
                let results = pairs.map(|(x, y)| self.shape(a.ty).0.binary(op, x, y));
                let finish = |value| if op.gives_truth() { truth(value) } else { value };
                results.map(|result| result.map(finish)).collect::<Option<_>>()?
            }
            ExprKind::Conditional(&[condition, yes, no]) => {
                let top = self.shape(condition.ty).0.bits() - 1;
                let choices = self.numbers(yes)?.into_iter().zip(self.numbers(no)?);
                let pick = |(mask, (yes, no)): (Scalar, _)| {
                    if mask.get() >> top & 1 == 1 { yes } else { no }
                };
                self.numbers(condition)?.into_iter().zip(choices).map(pick).collect()
            }
            ExprKind::Distance(a, b, size) => {
                let bytes = match (self.value(a)?, self.value(b)?) {
                    (Constant::Numbers(a), Constant::Numbers(b)) => {
                        a[0].get().wrapping_sub(b[0].get())
                    }
                    (Constant::Address(a), Constant::Address(b)) => match (a.base, b.base) {
                        (Base::Variable(x), Base::Variable(y)) if std::ptr::eq(x, y) => {
                            i128::from(a.offset) - i128::from(b.offset)
                        }
                        _ => return None,
                    },
                    _ => return None,
                };
                smallvec![arith.wrap(bytes.checked_div(size.into())?)]
            }
            _ => return None,
        })
    }
}

fn moved(place: Constant, bytes: i128) -> Constant {
    match place {
        Constant::Numbers(at) => {
            Constant::Numbers(smallvec![Arith::ULong.wrap(at[0].get().wrapping_add(bytes))])
        }
        Constant::Address(at) => {
            Constant::Address(Address { offset: at.offset.wrapping_add(bytes as i64), ..at })
        }
    }
}

/// Not so for what is made anew for each work-item or work-group.
fn is_lasting(place: &Constant) -> bool {
    let Constant::Address(Address { base: Base::Variable(variable), .. }) = place else {
        return true;
    };
    matches!(variable.ty.get().space, Some(AddressSpace::Global | AddressSpace::Constant))
}
