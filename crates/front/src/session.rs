//! What all stages of one compilation share, and the recording of diagnostics.

use std::collections::BTreeMap;

use bumpalo::Bump;

use crate::diagnostic::{Diagnostic, Location, Severity};
use crate::dialect::Dialect;
use crate::limits;
use crate::source::{Loc, SourceMap};
use crate::token::Symbols;
use crate::warning::{Warning, Warnings};

/// Proof that an error has been recorded.
#[derive(Clone, Copy, Debug)]
pub struct Reported;

pub type Result<T> = std::result::Result<T, Reported>;

pub struct Session<'a> {
    pub arena: &'a Bump,
    pub dialect: Dialect<'a>,
    pub symbols: Symbols<'a>,
    pub sources: SourceMap<'a>,
    pub diagnostics: Vec<Diagnostic>,
    pub errors: usize,
    warnings: usize,
    /// The choice of warnings from each source offset on, where it may differ from the options'.
    choices: BTreeMap<u32, Warnings>,
    /// Set by an error that nothing sensible can follow.
    pub is_stopped: bool,
    /// Set for an editor's questions, which must get past any number of errors and missing headers.
    pub is_lenient: bool,
    /// Whether the last diagnostic was recorded, and so takes notes.
    takes_notes: bool,
}

impl<'a> Session<'a> {
    pub fn new(arena: &'a Bump, dialect: Dialect<'a>) -> Self {
        Self {
            arena,
            dialect,
            symbols: Symbols::new(),
            sources: SourceMap::default(),
            diagnostics: Vec::new(),
            errors: 0,
            warnings: 0,
            choices: BTreeMap::new(),
            is_stopped: false,
            is_lenient: false,
            takes_notes: false,
        }
    }

    pub fn lenient(arena: &'a Bump, dialect: Dialect<'a>) -> Self {
        Self { is_lenient: true, ..Self::new(arena, dialect) }
    }

    #[cold]
    pub fn error(&mut self, loc: Loc, message: impl Into<String>) -> Reported {
        self.takes_notes = false;
        if self.is_stopped || self.is_lenient {
            return Reported;
        }
        self.errors += 1;
        if self.errors > limits::ERRORS {
            self.record(Severity::Error, Loc::default(), "too many errors; stopping".into());
            (self.is_stopped, self.takes_notes) = (true, false);
        } else {
            self.record(Severity::Error, loc, message.into());
        }
        Reported
    }

    #[cold]
    pub fn fatal(&mut self, loc: Loc, message: impl Into<String>) -> Reported {
        self.error(loc, message);
        self.is_stopped = true;
        Reported
    }

    #[cold]
    pub fn over_limit(&mut self, loc: Loc, limit: impl std::fmt::Display, what: &str) -> Reported {
        self.fatal(loc, format!("the program passes the limit of {limit} {what}"))
    }

    #[cold]
    pub fn nested_too_deeply(&mut self, loc: Loc) -> Reported {
        self.over_limit(loc, limits::NESTING, "levels of nesting")
    }

    #[cold]
    pub fn warning(&mut self, warning: Warning, loc: Loc, message: impl Into<String>) {
        self.takes_notes = false;
        match self.warnings_at(loc).severity(warning) {
            Some(Severity::Error) => drop(self.error(loc, message)),
            Some(_) if !self.is_stopped && self.warnings < limits::WARNINGS => {
                self.warnings += 1;
                self.record(Severity::Warning, loc, message.into());
            }
            _ => {}
        }
        if let Some(recorded) = self.diagnostics.last_mut().filter(|_| self.takes_notes) {
            recorded.warning = Some(warning);
        }
    }

    pub fn warnings_at(&self, loc: Loc) -> Warnings {
        let before = self.choices.range(..=self.sources.root(loc)).next_back();
        before.map_or(self.dialect.options.warnings, |(_, &warnings)| warnings)
    }

    /// They hold up to the next such call in the same file.
    pub fn choose_warnings(&mut self, from: Loc, warnings: Warnings) {
        self.choices.insert(self.sources.root(from), warnings);
    }

    /// Whether the warning is on anywhere in the source.
    pub fn may_warn(&self, warning: Warning) -> bool {
        let mut choices = self.choices.values().chain([&self.dialect.options.warnings]);
        choices.any(|choice| choice.severity(warning).is_some())
    }

    /// How much has been reported, for [`Session::retract`].
    pub fn mark(&self) -> (usize, usize) {
        (self.diagnostics.len(), self.errors)
    }

    /// Takes back what has been reported since `mark`, unless it stopped the compilation.
    pub fn retract(&mut self, (diagnostics, errors): (usize, usize)) {
        if !self.is_stopped {
            self.diagnostics.truncate(diagnostics);
            self.errors = errors;
        }
    }

    /// Adds to the error or warning just reported.
    #[cold]
    pub fn note(&mut self, loc: Loc, message: impl Into<String>) {
        let note = self.diagnostic(Severity::Note, self.sources.root(loc), message.into());
        if let Some(last) = self.diagnostics.last_mut().filter(|_| self.takes_notes) {
            last.notes.push(note);
        }
    }

    fn record(&mut self, severity: Severity, loc: Loc, message: String) {
        const MOST_NOTES: usize = 8;
        let root = self.sources.root(loc);
        let mut diagnostic = self.diagnostic(severity, root, message);
        let macros = std::iter::successors(Some(loc), |&at| Some(self.sources.expansion(at)?.call));
        for at in macros.take(MOST_NOTES) {
            if let Some(expansion) = self.sources.expansion(at) {
                let text = format!("expanded from macro '{}'", self.symbols.name(expansion.name));
                diagnostic.notes.insert(0, self.diagnostic(Severity::Note, at.offset, text));
            }
        }
        let includer = |&at: &u32| {
            Some(self.sources.position(at)?.included_at.offset).filter(|&offset| offset != 0)
        };
        for at in std::iter::successors(includer(&root), includer).take(MOST_NOTES) {
            diagnostic.notes.push(self.diagnostic(
                Severity::Note,
                at,
                Diagnostic::INCLUSION.into(),
            ));
        }
        self.diagnostics.push(diagnostic);
        self.takes_notes = true;
    }

    fn diagnostic(&self, severity: Severity, offset: u32, message: String) -> Diagnostic {
        let location = self.location(offset);
        Diagnostic { location, ..Diagnostic::new(severity, printable(message.as_bytes())) }
    }

    pub fn location(&self, offset: u32) -> Option<Location> {
        const CONTEXT: usize = 160;
        self.sources.position(offset).map(|position| {
            let (before, after) = position.rest.split_at(position.column as usize - 1);
            let after = &after[..after.len().min(CONTEXT)];
            let after = &after[..memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len())];
            let before = printable(&before[before.len().saturating_sub(CONTEXT)..]);
            Location {
                file: position.file.into(),
                line: position.line,
                column: position.column,
                caret: before.chars().count(),
                source_line: before + &printable(after),
            }
        })
    }
}

/// The program's bytes as text that neither cuts a C string short nor steers a terminal.
pub fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\t', " ")
}
