//! Signatures over type variables. A pattern is written as a signature is, with these additions.
//!
//! | Element | Stands for |
//! | --- | --- |
//! | `T` | the gentype's element |
//! | `I`, `U` | the signed and the unsigned integer of its size |
//! | `W` | the integer of twice its size |
//! | `B` | a comparison's result: `int` for a scalar, `I` for a vector |
//! | `R` | the element that the builtin's name mentions |
//! | `size_t` | `uint` or `ulong` |
//!
//! | Suffix | Lanes |
//! | --- | --- |
//! | `#n`, `#m` | two independent widths |
//! | `#c`, `#g`, `#p` | those of the image's coordinates, gradients and pixels |
//!
//! `A` and `E` are two independent address spaces, and `image` is an image of any kind and access that the row lists.

use crate::gate::*;
use crate::text::{PointerText, SyntaxError, split_signature};
use crate::types::*;

/// A value for each variable.
#[derive(Clone, Copy)]
pub(crate) struct Bindings {
    pub element: Element,
    pub named: Element,
    pub size: Element,
    pub lanes: [u8; 2],
    pub spaces: [AddressSpace; 2],
    pub image: (ImageKind, Access),
}

/// The variables that a call's arguments fix.
#[derive(Clone, Copy, Default)]
pub(crate) struct Known {
    pub element: Option<Element>,
    pub lanes: [Option<u8>; 2],
    pub spaces: [Option<AddressSpace>; 2],
    pub kind: Option<ImageKind>,
    pub access: Option<Access>,
}

#[derive(Clone, Copy)]
enum ElementPattern {
    Fixed(Element),
    Gentype,
    Signed,
    Unsigned,
    Wide,
    Comparison,
    Named,
    Size,
}

#[derive(Clone, Copy)]
enum LanesPattern {
    Fixed(u8),
    Variable(usize),
    Coordinates,
    Gradient,
    Pixel,
}

#[derive(Clone, Copy)]
struct NumberPattern(ElementPattern, LanesPattern);

impl NumberPattern {
    fn parse(text: &str) -> Option<Self> {
        let stem = text.split(|c: char| c == '#' || c.is_ascii_digit()).next()?;
        let element = match stem {
            "T" => ElementPattern::Gentype,
            "I" => ElementPattern::Signed,
            "U" => ElementPattern::Unsigned,
            "W" => ElementPattern::Wide,
            "B" => ElementPattern::Comparison,
            "R" => ElementPattern::Named,
            "size_t" => ElementPattern::Size,
            _ => ElementPattern::Fixed(stem.parse().ok()?),
        };
        let lanes = match &text[stem.len()..] {
            "" => LanesPattern::Fixed(1),
            "#n" => LanesPattern::Variable(0),
            "#m" => LanesPattern::Variable(1),
            "#c" => LanesPattern::Coordinates,
            "#g" => LanesPattern::Gradient,
            "#p" => LanesPattern::Pixel,
            digits => LanesPattern::Fixed(digits.parse().ok()?),
        };
        Some(Self(element, lanes))
    }

    fn instantiate(self, bindings: &Bindings) -> (Element, u8) {
        let (gentype, image) = (bindings.element, bindings.image.0);
        let lanes = match self.1 {
            LanesPattern::Fixed(lanes) => lanes,
            LanesPattern::Variable(index) => bindings.lanes[index],
            LanesPattern::Coordinates => {
                (image.dimensions() + u8::from(image.is_array())).next_power_of_two()
            }
            LanesPattern::Gradient => image.dimensions().next_power_of_two(),
            LanesPattern::Pixel if image.is_depth() => 1,
            LanesPattern::Pixel => 4,
        };
        let element = match self.0 {
            ElementPattern::Fixed(element) => element,
            ElementPattern::Gentype => gentype,
            ElementPattern::Comparison if lanes == 1 => Element::Int,
            ElementPattern::Signed | ElementPattern::Comparison => gentype.signed(),
            ElementPattern::Unsigned => gentype.unsigned(),
            ElementPattern::Wide => Element::integer(2 * gentype.bits(), gentype.is_signed()),
            ElementPattern::Named => bindings.named,
            ElementPattern::Size => bindings.size,
        };
        (element, lanes)
    }

    fn learn(self, arg: Type, known: &mut Known) {
        if let ElementPattern::Gentype = self.0 {
            known.element = arg.element();
        }
        if let LanesPattern::Variable(index) = self.1 {
            known.lanes[index] = Some(arg.lanes());
        }
    }
}

#[derive(Clone, Copy)]
enum SpacePattern {
    Fixed(AddressSpace),
    Variable(usize),
}

#[derive(Clone, Copy)]
enum PointeePattern {
    Fixed(Pointee),
    Number(NumberPattern),
    Atomic(NumberPattern),
}

#[derive(Clone, Copy)]
enum Pattern {
    Fixed(Type),
    Number(NumberPattern),
    Pointer { space: SpacePattern, is_const: bool, is_volatile: bool, to: PointeePattern },
    Image,
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, SyntaxError> {
        let Some(PointerText { space, is_const, is_volatile, to }) = PointerText::split(text)
        else {
            return Ok(match NumberPattern::parse(text) {
                Some(number) => Pattern::Number(number),
                None if text == "image" => Pattern::Image,
                None => Pattern::Fixed(text.parse()?),
            });
        };
        let space = match space {
            "A" => SpacePattern::Variable(0),
            "E" => SpacePattern::Variable(1),
            _ => SpacePattern::Fixed(space.parse().or(Err(text))?),
        };
        let to = match (
            NumberPattern::parse(to),
            to.strip_prefix("atomic_").and_then(NumberPattern::parse),
        ) {
            (Some(number), _) => PointeePattern::Number(number),
            (_, Some(number)) => PointeePattern::Atomic(number),
            _ => PointeePattern::Fixed(to.parse()?),
        };
        Ok(Pattern::Pointer { space, is_const, is_volatile, to })
    }

    fn instantiate(self, bindings: &Bindings) -> Type {
        match self {
            Pattern::Fixed(ty) => ty,
            Pattern::Image => Type::Opaque(Opaque::Image(bindings.image.0, bindings.image.1)),
            Pattern::Number(number) => {
                let (element, lanes) = number.instantiate(bindings);
                Type::Number(element, lanes)
            }
            Pattern::Pointer { space, is_const, is_volatile, to } => {
                let space = match space {
                    SpacePattern::Fixed(space) => space,
                    SpacePattern::Variable(index) => bindings.spaces[index],
                };
                let to = match to {
                    PointeePattern::Fixed(to) => to,
                    PointeePattern::Atomic(number) => {
                        Pointee::Atomic(number.instantiate(bindings).0)
                    }
                    PointeePattern::Number(number) => {
                        let (element, lanes) = number.instantiate(bindings);
                        Pointee::Number(element, lanes)
                    }
                };
                Type::Pointer(Pointer { to, space, is_const, is_volatile })
            }
        }
    }

    fn learn(self, arg: Type, known: &mut Known) {
        match (self, arg) {
            (Pattern::Number(number), Type::Number(..)) => number.learn(arg, known),
            (Pattern::Image, Type::Opaque(Opaque::Image(kind, access))) => {
                (known.kind, known.access) = (Some(kind), Some(access));
            }
            (Pattern::Pointer { space, to, .. }, Type::Pointer(pointer)) => {
                if let SpacePattern::Variable(index) = space {
                    known.spaces[index] = Some(pointer.space);
                }
                if let PointeePattern::Number(number) | PointeePattern::Atomic(number) = to {
                    number.learn(arg, known);
                }
            }
            _ => {}
        }
    }
}

/// A signature without a name, over variables.
pub(crate) struct Shape {
    params: Vec<Pattern>,
    result: Pattern,
}

impl Shape {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let (_, params, result) = split_signature(text).ok_or(text)?;
        Ok(Self {
            params: params.map(Pattern::parse).collect::<Result<_, _>>()?,
            result: Pattern::parse(result)?,
        })
    }

    pub fn arity(&self) -> usize {
        self.params.len()
    }

    /// What the variables must be, if `args` are to fit at all.
    pub fn learn(&self, args: &[Type]) -> Known {
        let mut known = Known::default();
        for (param, &arg) in self.params.iter().zip(args) {
            param.learn(arg, &mut known);
        }
        known
    }

    pub fn params(&self, bindings: Bindings) -> impl Iterator<Item = Type> {
        self.params.iter().map(move |param| param.instantiate(&bindings))
    }

    pub fn result(&self, bindings: Bindings) -> Type {
        self.result.instantiate(&bindings)
    }

    /// What the types of one overload need. A `half*` needs nothing unless it is a gentype, for `vload_half`'s sake.
    pub fn gate(&self, bindings: Bindings) -> Gate {
        let types = self.params(bindings).chain([self.result(bindings)]);
        types.map(type_gate).fold(element_gate(bindings.element), |all, gate| all | gate)
    }
}

fn element_gate(element: Element) -> Gate {
    FP16.when(element == Element::Half) | FP64.when(element == Element::Double)
}

fn type_gate(ty: Type) -> Gate {
    match ty {
        Type::Number(element, lanes) => element_gate(element) | CL11.when(lanes == 3),
        Type::Pointer(Pointer { to, space, .. }) => {
            let is_wide_atomic = matches!(to, Pointee::Atomic(element) if element.bits() == 64);
            GENERIC.when(space == AddressSpace::Generic)
                | (INT64_BASE_ATOMICS | INT64_EXTENDED_ATOMICS).when(is_wide_atomic)
        }
        Type::Opaque(Opaque::Image(kind, access)) => {
            IMAGES
                | CL12.when(!matches!(kind, ImageKind::D2 | ImageKind::D3))
                | DEPTH_IMAGES.when(kind.is_depth())
                | MSAA.when(kind.is_multisampled())
                | READ_WRITE_IMAGES.when(access == Access::ReadWrite)
        }
        Type::Opaque(Opaque::Pipe(_) | Opaque::ReserveId) => PIPES,
        Type::Opaque(Opaque::Queue | Opaque::ClkEvent) | Type::NdRange | Type::Block => {
            DEVICE_ENQUEUE
        }
        Type::Void | Type::Opaque(Opaque::Sampler | Opaque::Event) => Gate::OPEN,
    }
}
