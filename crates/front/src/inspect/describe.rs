//! Macros, names and members as the declarations that an editor shows.

use oxcl_ir::AddressSpace;

use super::{Entity, EntityKind};
use crate::ast::Function;
use crate::check::{Binding, Tag};
use crate::preprocess::Macro;
use crate::session::{Session, printable};
use crate::source::Loc;
use crate::token::{Keyword, Symbol, Tok};
use crate::types::{Kind, Type};

/// A macro's body is cut after this many tokens.
const MACRO_TOKENS: usize = 200;

#[derive(Clone, Copy)]
pub struct Describer<'s, 'a>(pub &'s Session<'a>);

impl<'a> Describer<'_, 'a> {
    fn name(self, symbol: Symbol) -> &'a str {
        self.0.symbols.name(symbol)
    }

    fn entity(self, kind: EntityKind, name: &str, loc: Loc, declaration: String) -> Entity {
        Entity {
            name: name.into(),
            kind,
            declaration,
            location: self.0.location(self.0.sources.root(loc)),
        }
    }

    /// `name` with its type, as in `float4 rows[3]`.
    fn declaration(self, ty: Type, name: Symbol) -> String {
        let ty = Type { space: ty.space.filter(|&space| space != AddressSpace::Private), ..ty };
        let spelling = ty.spell(&self.0.symbols);
        let lengths = spelling.find('[').filter(|_| ty.element().is_some());
        let (base, lengths) = spelling.split_at(lengths.unwrap_or(spelling.len()));
        let gap = if base.ends_with('*') || name == Symbol::EMPTY { "" } else { " " };
        format!("{base}{gap}{}{lengths}", self.name(name))
    }

    fn size(self, ty: Type) -> String {
        let extent = ty.extent(self.0.dialect.layout).filter(|_| ty.as_record().is_some());
        extent
            .map(|it| format!(" // {} bytes, aligned to {}", it.size, it.align))
            .unwrap_or_default()
    }

    /// Nothing for an operator of the preprocessor, such as `defined`.
    pub fn of_macro(self, name: Symbol, definition: &Macro) -> Option<Entity> {
        let Macro { loc, params, is_variadic, body, computed: None, .. } = *definition else {
            return None;
        };
        let mut text = format!("#define {}", self.name(name));
        if let Some(params) = params {
            let names: Vec<_> = params.iter().map(|&param| self.name(param)).collect();
            let dots = if is_variadic { "..." } else { "" };
            text += &format!("({}{dots})", names.join(", ").replace("__VA_ARGS__", ""));
        }
        for (index, &token) in body.iter().take(MACRO_TOKENS).enumerate() {
            text += if token.after_space || index == 0 { " " } else { "" };
            text += &match (token.kind, params) {
                (Tok::Param, Some(params)) => self.name(params[token.symbol.index()]).into(),
                _ => printable(self.0.symbols.spelling(token)),
            };
        }
        text += if body.len() > MACRO_TOKENS { " ..." } else { "" };
        Some(self.entity(EntityKind::Macro, self.name(name), loc, text))
    }

    pub fn names(self, names: &[(Symbol, Loc, Binding<'a>)]) -> Vec<Entity> {
        let mut entities = Vec::new();
        for &(name, loc, binding) in names {
            let (kind, declaration) = match binding {
                Binding::Variable(variable) => {
                    (EntityKind::Variable, self.declaration(variable.ty.get(), name))
                }
                Binding::Function(latest) => {
                    entities.extend(latest.overloads().map(|function| self.function(function)));
                    continue;
                }
                Binding::Typedef(&ty) => (EntityKind::Type, self.typedef(ty, name)),
                Binding::Enumerator(value) => {
                    let value = value.as_scalar().map_or(0, |value| value.get());
                    (EntityKind::Enumerator, format!("{} = {value}", self.name(name)))
                }
                Binding::Invalid | Binding::Free => continue,
            };
            entities.push(self.entity(kind, self.name(name), loc, declaration));
        }
        entities
    }

    fn typedef(self, ty: Type, name: Symbol) -> String {
        let plain = Type { alias: Symbol::EMPTY, ..ty };
        // Most types of the language have no other name.
        match plain.spell(&self.0.symbols).ends_with(self.name(name)) && ty.alias != name {
            true => self.name(name).into(),
            false => format!("typedef {}{}", self.declaration(plain, name), self.size(ty)),
        }
    }

    fn function(self, function: &Function) -> Entity {
        let signature = function.signature.get();
        let name = |index: usize| {
            function.body.get().map_or(Symbol::EMPTY, |body| body.params[index].name)
        };
        let params = signature.params.iter().enumerate();
        let mut params: Vec<_> =
            params.map(|(index, &ty)| self.declaration(ty, name(index))).collect();
        params.extend(signature.is_variadic.then(|| "...".into()));
        let kernel = if function.properties.get().is_kernel { "kernel " } else { "" };
        let text = format!(
            "{kernel}{}({})",
            self.declaration(signature.result, function.name),
            params.join(", ")
        );
        self.entity(EntityKind::Function, self.name(function.name), function.loc.get(), text)
    }

    pub fn tags(self, tags: &[(Symbol, Loc, Tag<'a>)]) -> Vec<Entity> {
        let describe = |&(name, loc, tag): &(Symbol, Loc, Tag<'a>)| {
            let declaration = match tag {
                Tag::Record(record) => {
                    let ty = Type::of(Kind::Record(record));
                    ty.spell(&self.0.symbols) + &self.size(ty)
                }
                Tag::Enum(_) => format!("enum {}", self.name(name)),
            };
            self.entity(EntityKind::Type, self.name(name), loc, declaration)
        };
        tags.iter().map(describe).collect()
    }

    pub fn keywords(self, words: &[String]) -> impl Iterator<Item = Entity> {
        let keywords = words.iter().filter(|word| word.parse::<Keyword>().is_ok());
        keywords
            .map(move |word| self.entity(EntityKind::Keyword, word, Loc::default(), word.clone()))
    }

    /// A record's members, those of its anonymous parts included, or a vector's components.
    pub fn members(self, of: Type<'a>) -> Vec<Entity> {
        let member =
            |name: &str, loc, declaration| self.entity(EntityKind::Member, name, loc, declaration);
        if let Some((arith, lanes)) = of.as_vector() {
            let letters = "xyzw".chars().take(lanes.into()).map(|letter| (letter.to_string(), 1));
            let numbers = (0..lanes).map(|lane| (format!("s{lane:x}"), 1));
            let halves = ["lo", "hi", "even", "odd"].map(|name| (name.into(), lanes.div_ceil(2)));
            let describe = |(name, lanes): (String, u8)| {
                let ty = Type::number(arith, lanes).spell(&self.0.symbols);
                member(&name, Loc::default(), format!("{ty} {name}"))
            };
            return letters.chain(numbers).chain(halves).map(describe).collect();
        }
        let (mut members, mut records) = (Vec::new(), vec![(of, 0)]);
        while let Some((record, start)) = records.pop() {
            for field in record.as_record().iter().flat_map(|body| body.fields) {
                let offset = start + field.offset;
                if field.name == Symbol::EMPTY {
                    records.push((field.ty, offset));
                } else {
                    let declaration =
                        format!("{} // at byte {offset}", self.declaration(field.ty, field.name));
                    members.push(member(self.name(field.name), field.loc, declaration));
                }
            }
        }
        members
    }
}
