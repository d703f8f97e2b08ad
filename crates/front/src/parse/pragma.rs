//! The pragmas that concern the parser. Those that are unknown or malformed are ignored.

use oxcl_ir::Unroll;
use oxcl_target::{Capabilities, Capability};

use super::Parser;
use crate::session::Result;
use crate::token::Tok;
use crate::warning::Warning;

impl Parser<'_, '_> {
    /// Carries out those that come before the next token.
    #[inline]
    pub(super) fn carry_out_pragmas(&mut self) {
        while let Some((pragma, later)) =
            self.pragmas.split_first().filter(|(next, _)| next.before <= self.at)
        {
            // A statement expression among the words must not find the pragmas that follow.
            let resume = (self.tokens, self.at);
            (self.tokens, self.at, self.pragmas) = (pragma.tokens, 0, &[]);
            let mark = self.check.session.mark();
            if self.pragma().is_err() {
                self.check.session.retract(mark);
            }
            (self.tokens, self.at, self.pragmas) = (resume.0, resume.1, later);
        }
    }

    /// Takes `words` if they come next, with any punctuation between them.
    fn eat_words(&mut self, words: &[&str]) -> bool {
        let start = self.at;
        let found = words.iter().all(|&word| {
            let _ = self.eat(Tok::LParen) || self.eat(Tok::Colon);
            self.word() == word && self.take().kind != Tok::End
        });
        self.at = if found { self.at } else { start };
        found
    }

    fn pragma(&mut self) -> Result<()> {
        if self.eat_words(&["unroll"]) || self.eat_words(&["clang", "loop", "unroll_count"]) {
            self.unroll = Some(match self.kind() {
                Tok::End => Unroll::Full,
                _ => {
                    Unroll::Times(self.constant("an unroll count")?.clamp(1, u32::MAX.into()) as u32)
                }
            });
        } else if self.eat_words(&["nounroll"])
            || self.eat_words(&["clang", "loop", "unroll", "disable"])
        {
            self.unroll = Some(Unroll::Times(1));
        } else if self.eat_words(&["clang", "loop", "unroll"]) {
            self.unroll = Some(Unroll::Full);
        } else if self.eat_words(&["OPENCL", "FP_CONTRACT"])
            || self.eat_words(&["STDC", "FP_CONTRACT"])
            || self.eat_words(&["clang", "fp", "contract"])
        {
            self.eat(Tok::LParen);
            match self.word() {
                "ON" | "DEFAULT" | "on" | "fast" => self.check.contracts = true,
                "OFF" | "off" => self.check.contracts = false,
                _ => {}
            }
        } else if self.eat_words(&["OPENCL", "EXTENSION"]) {
            self.extension_pragma();
        } else if self.eat_words(&["pack"]) {
            self.pack_pragma()?;
        }
        Ok(())
    }

    /// `name : (enable | disable)`
    fn extension_pragma(&mut self) {
        let (name, loc) = (self.word(), self.take().loc);
        let known = name.parse::<Capability>().ok();
        let named = if name == "all" { Capabilities::ALL } else { known.into_iter().collect() };
        if self.eat_words(&["disable"]) {
            self.check.enabled = self.check.enabled.without(named);
        } else if self.eat_words(&["enable"]) && name != "all" {
            match known.is_some_and(|extension| self.check.has(extension)) {
                true => self.check.enabled = self.check.enabled.with(named),
                false => self.check.session.warning(
                    Warning::IgnoredPragmas,
                    loc,
                    format!("the target does not have {name}"),
                ),
            }
        }
    }

    /// `( (push | pop)? ,? alignment? )`
    fn pack_pragma(&mut self) -> Result<()> {
        if self.eat_words(&["push"]) {
            self.pushed_packs.push(self.pack);
        } else if self.eat_words(&["pop"]) {
            self.pack = self.pushed_packs.pop().flatten();
        } else if self.eat(Tok::LParen) && self.kind() == Tok::RParen {
            self.pack = None;
        }
        self.eat(Tok::Comma);
        if self.kind() == Tok::Number {
            let bytes = self.constant("an alignment")?;
            self.pack = matches!(bytes, 1 | 2 | 4 | 8 | 16).then_some(bytes as u32);
        }
        Ok(())
    }
}
