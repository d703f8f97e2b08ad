//! Matches a body's parameter types against a signature, and defines the words that stood for the signature's types.

use oxcl_ops::{Access, AddressSpace, Element, ImageKind, Opaque, Pointee, Signature, Type};
use oxcl_target::Target;

use crate::adapt::is_lanewise;

type ElementTest = fn(Element) -> bool;

/// The words for the gentype, each with the elements that it admits.
const GENTYPES: [(&str, ElementTest); 6] = [
    ("gentype", |_| true),
    ("genfloat", Element::is_float),
    ("genreal", |element| matches!(element, Element::Float | Element::Double)),
    ("genint", |element| !element.is_float()),
    ("gensigned", Element::is_signed),
    ("genunsigned", |element| element == element.unsigned()),
];

#[derive(Clone, Copy, Default)]
pub(super) struct Bindings {
    pub gentype: Option<(Element, u8)>,
    space: Option<AddressSpace>,
    image: Option<(ImageKind, Access)>,
    /// How many words stood for more than one type. The least loose body is the one to call.
    pub looseness: u32,
}

/// The types that follow from the gentype.
fn derived((element, lanes): (Element, u8)) -> [(&'static str, Pointee); 3] {
    [
        ("sgentype", Pointee::Number(element, 1)),
        ("igentype", Pointee::Number(element.signed(), lanes)),
        ("ugentype", Pointee::Number(element.unsigned(), lanes)),
    ]
}

/// Binds `variable`, or checks it if it is already bound.
fn unify<T: PartialEq + Copy>(variable: &mut Option<T>, value: T) -> bool {
    *variable.get_or_insert(value) == value
}

struct Matcher {
    bindings: Bindings,
    takes_vectors: bool,
    size: Element,
}

impl Matcher {
    fn matches(&mut self, words: &[&str], ty: Type) -> bool {
        let is_qualifier = |word| ["const", "volatile", "restrict", "inline", "*"].contains(&word);
        let is_pointer = words.contains(&"*");
        let words: Vec<&str> = words.iter().copied().filter(|&word| !is_qualifier(word)).collect();
        match (ty, &words[..]) {
            (Type::Pointer(pointer), [space @ .., to]) if is_pointer => {
                self.matches_space(space.first().unwrap_or(&"generic"), pointer.space)
                    && self.matches_word(to, pointer.to)
            }
            _ if is_pointer => false,
            (Type::Opaque(Opaque::Image(kind, access)), ["anyimage"]) => {
                self.bindings.looseness += 1;
                unify(&mut self.bindings.image, (kind, access))
            }
            (Type::Number(element, lanes), [word]) => {
                self.matches_word(word, Pointee::Number(element, lanes))
            }
            _ => words.join(" ").parse() == Ok(ty),
        }
    }

    fn matches_space(&mut self, word: &str, space: AddressSpace) -> bool {
        self.bindings.looseness += u32::from(word == "anyspace");
        if word == "anyspace" {
            unify(&mut self.bindings.space, space)
        } else {
            word.parse() == Ok(space)
        }
    }

    fn matches_word(&mut self, word: &str, ty: Pointee) -> bool {
        if let Some((_, admits)) = GENTYPES.iter().find(|(name, _)| *name == word) {
            let Pointee::Number(element, lanes) = ty else { return false };
            self.bindings.looseness += 1 + u32::from(word == "gentype");
            return admits(element)
                && (lanes == 1 || self.takes_vectors)
                && unify(&mut self.bindings.gentype, (element, lanes));
        }
        let size = ("size_t", Pointee::Number(self.size, 1));
        let mut known = self.bindings.gentype.into_iter().flat_map(derived).chain([size]);
        known.any(|alias| alias == (word, ty)) || word.parse() == Ok(ty)
    }
}

/// The bindings under which `types`, a body's parameters and result, are those of `signature`.
pub(super) fn bind(types: &[&[&str]], signature: &Signature, target: &Target) -> Option<Bindings> {
    let mut matcher = Matcher {
        bindings: Bindings::default(),
        takes_vectors: !is_lanewise(&signature.name),
        size: Element::integer(target.address_bits().into(), false),
    };
    let mut pairs = types.iter().zip(signature.params.iter().chain([&signature.result]));
    let fits = types.len() == signature.params.len() + 1
        && pairs.all(|(words, &ty)| matcher.matches(words, ty));
    fits.then_some(matcher.bindings)
}

/// The least and greatest values, and the bits of precision. A float's least is its least normal value.
fn limits(element: Element) -> [String; 3] {
    let stem = match element {
        Element::Half => "HALF".into(),
        Element::Float => "FLT".into(),
        Element::Double => "DBL".into(),
        _ => element.to_string().to_uppercase().replace("SHORT", "SHRT"),
    };
    let least = if stem.starts_with('U') { "0".into() } else { format!("{stem}_MIN") };
    let digits =
        if element.is_float() { format!("{stem}_MANT_DIG") } else { element.bits().to_string() };
    [least, format!("{stem}_MAX"), digits]
}

impl Bindings {
    /// The macros for what is bound, as `NAME=body`.
    pub fn macros(&self) -> Vec<String> {
        let mut macros = Vec::new();
        macros.extend(self.space.map(|space| format!("anyspace={space}")));
        macros.extend(self.image.map(|(kind, access)| format!("anyimage={access} {kind}")));
        if let Some((element, lanes)) = self.gentype {
            let gentype = Pointee::Number(element, lanes);
            macros.extend(GENTYPES[1..].iter().map(|(word, _)| format!("{word}={gentype}")));
            for (word, ty) in derived((element, lanes)).into_iter().chain([("gentype", gentype)]) {
                macros.extend(
                    ["", "as_", "convert_"].map(|prefix| format!("{prefix}{word}={prefix}{ty}")),
                );
            }
            let [least, greatest, digits] = limits(element);
            macros.extend([
                format!("GEN(x)=(({element})(x))"),
                format!("GEN_BITS={}", element.bits()),
                format!("GEN_LANES={lanes}"),
                format!("GEN_MIN={least}"),
                format!("GEN_MAX={greatest}"),
                format!("GEN_MANT_DIG={digits}"),
            ]);
        }
        macros
    }
}
