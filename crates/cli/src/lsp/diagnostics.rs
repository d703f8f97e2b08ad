//! What `oxcl check` finds, in the protocol's form.

use lsp_types::{DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, NumberOrString};
use oxcl_front::{Diagnostic, Location, Severity, Warning};

use super::document::Document;
use super::workspace::Workspace;

/// Each diagnostic once, with the targets that give it unless all do.
pub fn of(workspace: &Workspace, document: &Document) -> Vec<lsp_types::Diagnostic> {
    let (options, targets) = (workspace.options(), workspace.targets());
    let mut found: Vec<(Diagnostic, Vec<&str>)> = Vec::new();
    for target in targets {
        for diagnostic in oxcl_compiler::diagnose(document.source(), &options, target).diagnostics {
            match found.iter_mut().find(|(known, _)| *known == diagnostic) {
                Some((_, giving)) if giving.contains(&&*target.name) => {}
                Some((_, giving)) => giving.push(&target.name),
                None => found.push((diagnostic, vec![&target.name])),
            }
        }
    }
    let convert = |(mut diagnostic, giving): (Diagnostic, Vec<&str>)| {
        if giving.len() < targets.len() {
            diagnostic.message += &format!(" (for {})", giving.join(", "));
        }
        convert(workspace, document, &diagnostic)
    };
    found.into_iter().filter_map(convert).collect()
}

/// An error in a header is shown at its `#include`. A warning there is left for when the header is open.
fn convert(
    workspace: &Workspace,
    document: &Document,
    diagnostic: &Diagnostic,
) -> Option<lsp_types::Diagnostic> {
    let is_here = |location: &&Location| location.file == document.name;
    let is_error = diagnostic.severity == Severity::Error;
    let (mut message, mut notes) = (diagnostic.message.clone(), Vec::from_iter(&diagnostic.notes));
    let mut place = diagnostic.location.as_ref();
    if let Some(elsewhere) = place.filter(|location| !is_here(location)) {
        let inclusion = notes.iter().filter(|note| note.is_inclusion());
        place = inclusion.filter_map(|note| note.location.as_ref()).find(is_here);
        if place.is_some() && !is_error {
            return None;
        }
        message = format!("in {}:{}: {message}", elsewhere.file, elsewhere.line);
        notes.insert(0, diagnostic);
    }
    let mut related = Vec::new();
    for note in notes {
        match note.location.as_ref().and_then(|at| workspace.locate(&at.file, at.line, at.column)) {
            Some(location) => related
                .push(DiagnosticRelatedInformation { location, message: note.message.clone() }),
            None if note.severity == Severity::Note => message += &format!("\n{}", note.message),
            None => {}
        }
    }
    let is_unused =
        matches!(diagnostic.warning, Some(Warning::UnusedVariable | Warning::UnusedButSetVariable));
    Some(lsp_types::Diagnostic {
        range: place.map_or_else(|| document.token(1, 1), |at| document.token(at.line, at.column)),
        severity: Some(if is_error {
            DiagnosticSeverity::ERROR
        } else {
            DiagnosticSeverity::WARNING
        }),
        code: diagnostic.warning.map(|warning| NumberOrString::String(format!("-W{warning}"))),
        source: Some("oxcl".into()),
        message,
        related_information: Some(related),
        tags: is_unused.then(|| vec![DiagnosticTag::UNNECESSARY]),
        ..Default::default()
    })
}
