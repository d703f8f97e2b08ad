//! Errors and warnings as the caller sees them: plain data that prints like a C compiler's log.

use std::fmt;

use serde::Serialize;

use crate::warning::Warning;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    /// In bytes, from one.
    pub column: u32,
    /// The text of the line, cut down around the column if it is very long.
    pub source_line: String,
    /// The characters of `source_line` that come before the column.
    #[serde(skip)]
    pub(crate) caret: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// The kind of a warning, or of an error that `-Werror` made of one.
    pub warning: Option<Warning>,
    /// For a token that a macro made, the outermost macro call.
    pub location: Option<Location>,
    /// Macro expansions, `#include` lines, earlier declarations and overload candidates.
    pub notes: Vec<Diagnostic>,
}

impl Diagnostic {
    pub(crate) const INCLUSION: &str = "included from here";

    /// One about a program as a whole.
    pub fn new(severity: Severity, message: String) -> Self {
        Self { severity, message, warning: None, location: None, notes: Vec::new() }
    }

    /// Whether this is the note at an `#include` that led to a diagnostic.
    pub fn is_inclusion(&self) -> bool {
        self.message == Self::INCLUSION
    }
}

impl fmt::Display for Diagnostic {
    /// Ends with a newline.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { severity, message, warning, location, notes } = self;
        let message = match (warning, severity) {
            (None, _) => message,
            (Some(warning), Severity::Error) => &format!("{message} [-Werror,-W{warning}]"),
            (Some(warning), _) => &format!("{message} [-W{warning}]"),
        };
        match location {
            None => writeln!(f, "{severity}: {message}")?,
            Some(Location { file, line, column, source_line, caret }) => {
                writeln!(f, "{file}:{line}:{column}: {severity}: {message}")?;
                let blank = |c| if c == '\t' { c } else { ' ' };
                let indent: String = source_line.chars().take(*caret).map(blank).collect();
                let width = line.to_string().len().max(5);
                writeln!(f, "{line:width$} | {source_line}\n{:width$} | {indent}^", "")?;
            }
        }
        notes.iter().try_for_each(|note| note.fmt(f))
    }
}
