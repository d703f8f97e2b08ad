//! Matches a body's parameter types against a signature, and defines the words that stood for the signature's types.

use oxcl_ops::{Element, Pointee, Signature, Type};
use oxcl_target::Target;

use crate::adapt::is_lanewise;

type ElementTest = fn(Element) -> bool;

/// The words for the gentype, each with the elements that it admits.
const GENTYPES: [(&str, ElementTest); 4] = [
    ("gentype", |_| true),
    ("genfloat", Element::is_float),
    ("genreal", |element| matches!(element, Element::Float | Element::Double)),
    ("genint", |element| !element.is_float()),
];

#[derive(Clone, Copy, Default)]
pub(super) struct Bindings {
    pub gentype: Option<(Element, u8)>,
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
                space.first().unwrap_or(&"generic").parse() == Ok(pointer.space)
                    && self.matches_word(to, pointer.to)
            }
            _ if is_pointer => false,
            (Type::Number(element, lanes), [word]) => {
                self.matches_word(word, Pointee::Number(element, lanes))
            }
            _ => words.join(" ").parse() == Ok(ty),
        }
    }

    fn matches_word(&mut self, word: &str, ty: Pointee) -> bool {
        if let Some((_, admits)) = GENTYPES.iter().find(|(name, _)| *name == word) {
            let Pointee::Number(element, lanes) = ty else { return false };
            self.bindings.looseness += 1 + u32::from(word == "gentype");
            return admits(element)
                && (lanes == 1 || self.takes_vectors)
                && *self.bindings.gentype.get_or_insert((element, lanes)) == (element, lanes);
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

impl Bindings {
    /// The macros for the gentype, as `NAME=body`.
    pub fn macros(&self) -> Vec<String> {
        let Some((element, lanes)) = self.gentype else { return Vec::new() };
        let gentype = Pointee::Number(element, lanes);
        let mut macros = vec![
            format!("GEN(x)=(({element})(x))"),
            format!("GEN_BITS={}", element.bits()),
            format!("GEN_LANES={lanes}"),
        ];
        for (word, ty) in
            GENTYPES.map(|(word, _)| (word, gentype)).into_iter().chain(derived((element, lanes)))
        {
            macros.extend([format!("{word}={ty}"), format!("as_{word}=as_{ty}")]);
        }
        let stem = match element {
            Element::Half => "HALF",
            Element::Float => "FLT",
            Element::Double => "DBL",
            _ => return macros,
        };
        macros
            .extend(["MIN", "MAX", "MANT_DIG"].map(|limit| format!("GEN_{limit}={stem}_{limit}")));
        macros
    }
}
