//! Names and decorations, gathered by the id that they apply to.

use std::rc::Rc;

use oxcl_ir::{Flags, Qualifiers};
use spirv::{
    BuiltIn, Decoration, FPFastMathMode, FPRoundingMode, FunctionParameterAttribute, LinkageType,
    Op,
};

use super::{Inst, Reader};
use crate::mapping::FAST_MATH;
use crate::{Id, Result};

#[derive(Clone, Copy)]
enum Alignment {
    Bytes(u32),
    Constant(Id),
}

/// The power of two that a literal stands for. LLVM's back end writes 128 as -128.
pub fn alignment_of(literal: u32) -> u32 {
    (literal & literal.wrapping_neg()).max(1)
}

#[derive(Clone, Default)]
pub struct Decorations {
    pub name: Option<Rc<str>>,
    pub linkage: Option<(Rc<str>, LinkageType)>,
    pub built_in: Option<BuiltIn>,
    pub spec_id: Option<u32>,
    pub rounding: Option<FPRoundingMode>,
    alignment: Option<Alignment>,
    pub flags: Flags,
    pub qualifiers: Option<Qualifiers>,
    pub is_saturated: bool,
    pub is_packed: bool,
    pub is_by_value: bool,
}

impl Decorations {
    fn qualify(&mut self, qualifiers: Qualifiers) {
        *self.qualifiers.get_or_insert(Qualifiers::empty()) |= qualifiers;
    }

    /// Those that this does not mention promise something, and may be passed over.
    fn add(&mut self, inst: &mut Inst) -> Result {
        match Decoration::from_u32(inst.word()?) {
            Some(Decoration::LinkageAttributes) => {
                self.linkage = Some((inst.string()?.into(), inst.named(LinkageType::from_u32)?));
            }
            Some(Decoration::BuiltIn) => self.built_in = Some(inst.named(BuiltIn::from_u32)?),
            Some(Decoration::SpecId) => self.spec_id = Some(inst.word()?),
            Some(Decoration::FPRoundingMode) => {
                self.rounding = Some(inst.named(FPRoundingMode::from_u32)?)
            }
            Some(Decoration::Alignment) => self.alignment = Some(Alignment::Bytes(inst.word()?)),
            Some(Decoration::AlignmentId) => {
                self.alignment = Some(Alignment::Constant(inst.word()?))
            }
            Some(Decoration::SaturatedConversion) => self.is_saturated = true,
            Some(Decoration::CPacked) => self.is_packed = true,
            Some(Decoration::NoSignedWrap) => self.flags |= Flags::NSW,
            Some(Decoration::NoUnsignedWrap) => self.flags |= Flags::NUW,
            Some(Decoration::Restrict) => self.qualify(Qualifiers::RESTRICT),
            Some(Decoration::Volatile) => self.qualify(Qualifiers::VOLATILE),
            Some(Decoration::FPFastMathMode) => {
                let mode = FPFastMathMode::from_bits_retain(inst.word()?);
                self.flags.extend(
                    FAST_MATH.0.iter().filter(|pair| mode.contains(pair.1)).map(|pair| pair.0),
                );
            }
            Some(Decoration::FuncParamAttr) => {
                match inst.named(FunctionParameterAttribute::from_u32)? {
                    FunctionParameterAttribute::ByVal => self.is_by_value = true,
                    FunctionParameterAttribute::Sret => self.qualify(Qualifiers::RESULT),
                    FunctionParameterAttribute::NoAlias => self.qualify(Qualifiers::RESTRICT),
                    FunctionParameterAttribute::NoWrite => self.qualify(Qualifiers::CONST),
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_group(&mut self, group: Self) {
        *self = Self {
            name: self.name.take(),
            linkage: group.linkage.or(self.linkage.take()),
            built_in: group.built_in.or(self.built_in),
            spec_id: group.spec_id.or(self.spec_id),
            rounding: group.rounding.or(self.rounding),
            alignment: group.alignment.or(self.alignment),
            flags: group.flags | self.flags,
            qualifiers: [group.qualifiers, self.qualifiers]
                .into_iter()
                .flatten()
                .reduce(Qualifiers::union),
            is_saturated: group.is_saturated || self.is_saturated,
            is_packed: group.is_packed || self.is_packed,
            is_by_value: group.is_by_value || self.is_by_value,
        };
    }

    pub fn name(&self) -> String {
        self.name.as_deref().unwrap_or_default().to_owned()
    }
}

impl Reader<'_> {
    pub(super) fn decorate(&mut self, inst: &mut Inst) -> Result {
        let decorations = self.decorations.entry(inst.word()?).or_default();
        match inst.op {
            Op::Name => decorations.name = Some(inst.string()?.into()),
            Op::GroupDecorate => {
                let group = decorations.clone();
                for &target in inst.remaining() {
                    self.decorations.entry(target).or_default().add_group(group.clone());
                }
            }
            _ => decorations.add(inst)?,
        }
        Ok(())
    }

    pub(super) fn decorations(&self, id: Id) -> Decorations {
        self.decorations.get(&id).cloned().unwrap_or_default()
    }

    /// The alignment that `id` is decorated with, if that is more than `natural`.
    pub(super) fn alignment(&self, id: Id, natural: u32) -> Result<u32> {
        Ok(natural.max(match self.decorations(id).alignment {
            Some(Alignment::Bytes(bytes)) => alignment_of(bytes),
            Some(Alignment::Constant(constant)) => self.integer(constant)? as u32,
            None => 1,
        }))
    }
}
