//! Inline assembly. Each operand gets a fixed register, so the text can be assembled at once.

use std::sync::Arc;

use oxcl_ir::{Native, Node, Type};
use oxcl_target::CpuLevel;

use super::{Selector, class_of, size_of};
use crate::mir::*;
use crate::{Error, Isa};

/// The letters for x86's registers that have one, in the order of their numbers.
const NAMED: &str = "acdb  SD";

impl<T: Isa> Selector<'_, '_, T> {
    pub(super) fn inline_assembly(
        &mut self,
        native: &Native,
        node: &Node,
        [template, constraints]: [&str; 2],
    ) -> Result<Vec<Reg>, Error> {
        let (clobbers, letters): (Vec<_>, Vec<_>) =
            constraints.split_terminator(',').partition(|it| it.starts_with('~'));
        let mut inst = Inst::new(Op::Fence, Effect::Ordered, &[], self.location);
        for name in clobbers
            .iter()
            .map(|it| it.trim_matches(['~', '{', '}']))
            .filter(|it| !["memory", "cc", "flags", "dirflag", "fpsr"].contains(it))
        {
            inst.clobbers |= self
                .register_named(name)
                .ok_or_else(|| Error::Assembly(format!("there is no register '{name}'")))?
                .bit();
        }
        let is_x86 = self.level != CpuLevel::Neon;
        let named = |letters: &str| {
            letters
                .chars()
                .find_map(|letter| NAMED.find(letter))
                .filter(|_| is_x86)
                .map(|at| Physical::new(Class::Integer, at as u8))
        };
        let mut taken = letters
            .iter()
            .filter_map(|letters| named(letters))
            .fold(inst.clobbers, |set, it| set | it.bit());
        let (mut outputs, mut texts, mut places) = (Vec::new(), Vec::new(), Vec::<Physical>::new());
        for (index, letters) in letters.into_iter().enumerate() {
            let input =
                index.checked_sub(native.outputs.len()).and_then(|at| node.args.get(at).copied());
            let unfit = |ty: Type| {
                Error::Assembly(format!(
                    "the constraint '{letters}' does not fit a value of type {ty}"
                ))
            };
            let ty = input
                .map(|it| self.ty(it))
                .or(native.outputs.get(index).map(|&it| self.plain_type(it)))
                .ok_or_else(|| unfit(Type::VOID))?;
            if let Some(number) = input
                .and_then(|it| self.function.as_signed(it))
                .filter(|_| letters.contains(['i', 'n', 'I', 'J', 'K', 'N']))
            {
                texts.push(format!("{}{number}", if is_x86 { "$" } else { "" }));
                continue;
            }
            let wants_vector = letters.contains(['x', 'v', 'w'])
                && (class_of(ty) == Class::Vector || !letters.contains('r'));
            let class = if wants_vector { Class::Vector } else { Class::Integer };
            let free = T::registers(self.level)
                .of(class)
                .find(|it| taken & it.bit() == 0)
                .filter(|_| wants_vector || letters.contains(['r', 'q', 'g']));
            let tied = letters.parse().ok().and_then(|output: usize| places.get(output).copied());
            let place = tied
                .or(named(letters))
                .or(free)
                .filter(|it| it.class() == Class::Vector || size_of(ty) <= 8)
                .ok_or_else(|| unfit(ty))?;
            taken |= place.bit();
            texts.push(format!(
                "{}{}",
                if is_x86 { "%" } else { "" },
                T::register_name(Operand::of(
                    place,
                    if is_x86 { size_of(ty) } else { 8 << u8::from(wants_vector) }
                ))
            ));
            let operand = match input {
                Some(value) => {
                    let reg = self.reg(value);
                    Operand::read(T::change_class(self, reg, place.class()), 8)
                }
                None => {
                    places.push(place);
                    outputs.push((self.fresh(place.class(), size_of(ty)), class_of(ty)));
                    Operand::def(outputs[index].0, 8)
                }
            };
            inst.args.push(operand.fixed(place).into());
        }
        let text = substitute(template, &texts, self.out.regs.len())
            .ok_or_else(|| Error::Assembly("an operand is missing".into()))?;
        inst.op = Op::Code(assemble(&text, is_x86)?);
        self.push_inst(inst);
        Ok(outputs.into_iter().map(|(reg, class)| T::change_class(self, reg, class)).collect())
    }

    fn plain_type(&self, ty: Type) -> Type {
        if ty.bits() == 0 || ty.scalar == oxcl_ir::Scalar::F16 {
            Type::int(crate::lane_bits(ty)).with_lanes(ty.lanes)
        } else {
            ty
        }
    }

    fn register_named(&self, name: &str) -> Option<Physical> {
        let has_name = |&physical: &Physical| {
            [1, 2, 4, 8, 16, 32, 64]
                .iter()
                .any(|&bytes| T::register_name(Operand::of(physical, bytes)) == name)
        };
        Physical::each((1 << Physical::COUNT) - 1).find(has_name)
    }
}

/// `${0}` is an operand, `${:uid}` a number of this copy's own, and `$$` a dollar sign.
fn substitute(template: &str, operands: &[String], unique: usize) -> Option<String> {
    let mut pieces = Vec::new();
    for piece in template.split("$$") {
        let mut parts = piece.split("${");
        let mut text = parts.next()?.to_owned();
        for part in parts {
            let (name, rest) = part.split_once('}')?;
            text += &if name == ":uid" {
                unique.to_string()
            } else {
                operands.get(name.parse::<usize>().ok()?)?.clone()
            };
            text += rest;
        }
        pieces.push(text);
    }
    Some(pieces.join("$"))
}

fn assemble(text: &str, is_x86: bool) -> Result<Arc<[u8]>, Error> {
    let mut assembler =
        asm_rs::Assembler::new(if is_x86 { asm_rs::Arch::X86_64 } else { asm_rs::Arch::Aarch64 });
    if is_x86 {
        assembler.syntax(asm_rs::Syntax::Att);
    }
    let failure =
        |error: asm_rs::AsmError| Error::Assembly(format!("{error}, in `{}`", text.trim()));
    assembler.emit(text).map_err(failure)?;
    Ok(assembler.finish().map_err(failure)?.bytes().into())
}
