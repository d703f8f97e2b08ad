//! Parsing for an editor, which wants to know what can be named at one token.

use super::Parser;
use crate::check::{Binding, Tag, Visible};
use crate::preprocess::Preprocessed;
use crate::session::Session;
use crate::types::Type;

pub enum Sight<'a> {
    Scope {
        names: Visible<Binding<'a>>,
        tags: Visible<Tag<'a>>,
    },
    /// The token names a member of an object of this type.
    Members(Type<'a>),
}

/// Parses all of `input`. The scope holds those of `words` that the language declares.
pub fn look<'a>(
    session: &mut Session<'a>,
    input: &Preprocessed<'a>,
    token: usize,
    words: &'a [String],
) -> Option<Sight<'a>> {
    let mut parser = Parser { watched: Some(token), ..Parser::new(session, input) };
    for word in words {
        let name = parser.check.session.symbols.intern(word.as_bytes());
        if parser.check.session.symbols.keyword(name).is_none() {
            parser.check.lookup(name);
        }
    }
    parser.unit();
    parser.at = usize::MAX;
    parser.observe_scope(0);
    parser.sight
}

impl<'a> Parser<'_, 'a> {
    /// Takes note of the scope if the tokens that were parsed from `start` on hold the watched one.
    ///
    /// That is after its whole statement, so even one with an error has a scope, and a name is
    /// known in its own declaration.
    #[inline]
    pub(super) fn observe_scope(&mut self, start: usize) {
        if self.watched.take_if(|watched| (start..self.at).contains(watched)).is_some() {
            let (names, tags) = self.check.visible();
            self.sight = Some(Sight::Scope { names, tags });
        }
    }

    /// The next token names a member of `ty`.
    #[inline]
    pub(super) fn observe_members(&mut self, ty: Type<'a>) {
        if self.watched.take_if(|watched| *watched == self.at).is_some() {
            self.sight = Some(Sight::Members(ty));
        }
    }
}
