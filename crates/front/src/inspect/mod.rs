//! What names mean at one place in a source, for an editor. The source need not compile.

mod describe;
mod vocabulary;

use std::ops::Range;

use bumpalo::Bump;
use oxcl_target::Target;

use self::describe::Describer;
use crate::diagnostic::Location;
use crate::dialect::Dialect;
use crate::options::{Options, Source};
use crate::parse::{self, Sight};
use crate::session::Session;
use crate::source::{Loc, Text};
use crate::token::{Keyword, Tok, Token};
use crate::{limits, preprocess};

/// Put where no name has been begun, to see what the parser would make of one.
const STAND_IN: &str = "_";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntityKind {
    Macro,
    Variable,
    Function,
    Type,
    Enumerator,
    Member,
    Keyword,
}

/// Something that has a name.
#[derive(Clone, Debug)]
pub struct Entity {
    pub name: String,
    pub kind: EntityKind,
    /// In OpenCL C, as a person would read it.
    pub declaration: String,
    /// Missing for what the language declares.
    pub location: Option<Location>,
}

/// What the grammar allows at a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Any ordinary name. The builtin functions are among those, but not among the entities.
    Name,
    /// After `.` or `->`.
    Member,
    /// After `struct`, `union` or `enum`.
    Tag,
}

#[derive(Clone, Debug)]
pub struct Inspection {
    /// The bytes of the name that touches the cursor, which may be none.
    pub word: Range<usize>,
    pub place: Place,
    /// What may be named there, with macros first. Each overload of a function is one.
    pub entities: Vec<Entity>,
    /// The file that the cursor's line includes.
    pub header: Option<String>,
}

/// `cursor` is an offset into the text.
pub fn inspect(source: Source, cursor: usize, options: &Options, target: &Target) -> Inspection {
    let word = word_at(source.text, cursor.min(source.text.len()));
    let (before, after) = source.text.split_at(word.start);
    let text = &[before, if word.is_empty() { STAND_IN.as_bytes() } else { b"" }, after].concat();
    let line_end = memchr::memchr2(b'\n', b'\r', &text[word.start..]);
    let through_line = &text[..line_end.map_or(text.len(), |length| word.start + length)];
    let words = vocabulary::words(&String::from_utf8_lossy(&source.text[word.clone()]));
    let arena = Bump::new();
    let session = || Session::lenient(&arena, Dialect::new(options, target));
    limits::with_stack(|| {
        let mut early = session();
        let macros =
            preprocess::macros(&mut early, Source { text: through_line, ..source }, &words);
        let macros =
            macros.into_iter().filter_map(|(name, it)| Describer(&early).of_macro(name, it));

        let mut session = session();
        let input = preprocess::run(&mut session, Source { text, ..source });
        let file = session.sources.offsets_of(source.name);
        let cursor = file.start + Text::new(before, &arena).clean.len() as u32;
        let index = token_at(&session, &input.tokens, cursor..file.end);
        let sight = parse::look(&mut session, &input, index, &words);
        let place = match index.checked_sub(1).map(|before| input.tokens[before].kind) {
            Some(Tok::Dot | Tok::Arrow) if input.tokens[index].loc.offset == cursor => {
                Place::Member
            }
            Some(Tok::Keyword(Keyword::Struct | Keyword::Union | Keyword::Enum)) => Place::Tag,
            _ => Place::Name,
        };
        let describe = Describer(&session);
        let mut entities = match (place, sight) {
            (Place::Member, Some(Sight::Members(of))) => describe.members(of),
            (Place::Member, _) => Vec::new(),
            (Place::Tag, Some(Sight::Scope { tags, .. })) => describe.tags(&tags),
            (_, Some(Sight::Scope { names, .. })) => {
                macros.chain(describe.names(&names)).chain(describe.keywords(&words)).collect()
            }
            _ => macros.collect(),
        };
        entities.retain(|entity| !word.is_empty() || entity.name != STAND_IN);
        let header = session.sources.included_on_line(Loc::at(cursor), file).map(String::from);
        Inspection { word, place, entities, header }
    })
}

fn word_at(text: &[u8], cursor: usize) -> Range<usize> {
    let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let (before, after) = text.split_at(cursor);
    cursor - before.iter().rev().take_while(is_word).count()
        ..cursor + after.iter().take_while(is_word).count()
}

/// The token that is written at the start of `rest`, or else the first that comes from later in it.
fn token_at(session: &Session, tokens: &[Token], rest: Range<u32>) -> usize {
    let written = tokens.iter().position(|token| token.loc.offset == rest.start);
    let later = || tokens.iter().position(|token| rest.contains(&session.sources.root(token.loc)));
    written.or_else(later).unwrap_or(tokens.len() - 1)
}
