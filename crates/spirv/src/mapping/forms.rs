//! The shape of a row that pairs a builtin with an instruction, and the ways to find one.

use std::sync::LazyLock;

use oxcl_ops::{Opaque, Signature, Type};
use rustc_hash::FxHashMap;
use spirv::{Capability, ImageOperands, Op, OpenclStd100Op};

use super::{Class, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Core(Op),
    Extended(OpenclStd100Op),
}

/// One operand of the instruction. A `u8` counts the operands of the IR's call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Arg(u8),
    /// A 32-bit integer here, and any integer there.
    Count(u8),
    /// An `int` here, and a `bool` there.
    Predicate(u8),
    /// This argument and the next, as a sampled image.
    Sampled(u8),
    /// Four lanes here, and three or four there.
    Coordinate(u8),
    /// Four lanes here, and three there.
    Gradient(u8),
    /// This and all later arguments, each a `size_t`, as one scalar or vector.
    Position(u8),
    /// A function's address here, and the function there.
    Invoke(u8),
    /// This and all later arguments.
    Rest(u8),
    /// This and all later arguments, which are sizes of local memory.
    Sizes(u8),
    /// A 32-bit constant.
    Fixed(u32),
    /// The `size_t` 1.
    UnitStride,
    /// The float 0.
    BaseLevel,
    Literal(u32),
    /// Image operands, with the one that tells the texel's sign in the versions that have it.
    Mask(ImageOperands, ImageOperands),
}

/// How the instruction's result differs from the builtin's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    Same,
    /// `bool`s in place of integers.
    Bool,
    /// Less by this much.
    Less(u32),
    /// Shifted left this far.
    Shifted(u32),
}

pub struct Form {
    pub name: String,
    pub code: Code,
    pub operands: Vec<Operand>,
    /// What the first parameters hold.
    pub classes: Vec<Class>,
    pub gives: Gives,
    pub needs: Vec<Capability>,
}

impl Form {
    pub fn on(&mut self, classes: &[Class]) -> &mut Self {
        self.classes = classes.into();
        self
    }

    pub fn gives(&mut self, gives: Gives) -> &mut Self {
        self.gives = gives;
        self
    }

    pub fn needs(&mut self, capability: Capability) -> &mut Self {
        self.needs.push(capability);
        self
    }

    /// Whether it has a place for each of a call's `count` operands, and no more places.
    fn takes(&self, count: usize) -> bool {
        use Operand::*;
        let mut places = 0;
        for operand in &self.operands {
            match *operand {
                Arg(_) | Count(_) | Predicate(_) | Coordinate(_) | Gradient(_) | Invoke(_) => {
                    places += 1
                }
                Sampled(_) => places += 2,
                Position(first) | Rest(first) | Sizes(first) => return count >= first.into(),
                Fixed(_) | UnitStride | BaseLevel | Literal(_) | Mask(..) => {}
            }
        }
        places == count
    }
}

struct Index {
    by_name: FxHashMap<&'static str, Vec<&'static Form>>,
    by_code: FxHashMap<Code, Vec<&'static Form>>,
}

static FORMS: LazyLock<Vec<Form>> = LazyLock::new(table::forms);

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index { by_name: FxHashMap::default(), by_code: FxHashMap::default() };
    for form in FORMS.iter() {
        index.by_name.entry(&form.name).or_default().push(form);
        index.by_code.entry(form.code).or_default().push(form);
    }
    index
});

/// The builtins that an instruction may stand for. It is the first that fits its operands.
pub fn with_code(code: Code) -> &'static [&'static Form] {
    INDEX.by_code.get(&code).map_or(&[], Vec::as_slice)
}

/// The instruction for a builtin.
pub fn of(signature: &Signature) -> Option<&'static Form> {
    let count = signature.params.iter().flat_map(|&param| oxcl_ir::Type::carrying(param)).count();
    let has_sampler = signature.params.contains(&Type::Opaque(Opaque::Sampler));
    let suits = |code| match code {
        Code::Core(Op::Dot) => signature.params.iter().all(|param| param.lanes() > 1),
        Code::Core(Op::ImageSampleExplicitLod) => has_sampler,
        _ => true,
    };
    let fits = |form: &&Form| {
        Class::all_admit(&form.classes, signature) && form.takes(count) && suits(form.code)
    };
    // Intel's names for the collectives on short numbers mean what Khronos's do.
    let forms = INDEX.by_name.get(&*signature.name);
    forms
        .or_else(|| INDEX.by_name.get(signature.name.strip_prefix("intel_")?))?
        .iter()
        .copied()
        .find(fits)
}
