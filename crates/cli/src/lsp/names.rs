//! Hover, completion and going to a definition: the requests about the name at a position.

use std::collections::HashSet;

use anyhow::Result;
use lsp_types::*;
use oxcl_front::{Entity, EntityKind, Inspection, Place};
use oxcl_ops::{Builtin, Environment, Gate};

use super::document::Document;
use super::workspace::Workspace;

/// A hover lists at most this many signatures for each gate.
const SIGNATURES: usize = 18;

struct Cursor<'w> {
    document: &'w Document,
    found: Inspection,
    environment: Environment,
}

impl<'w> Cursor<'w> {
    fn new(workspace: &'w Workspace, at: &TextDocumentPositionParams) -> Result<Self> {
        let document = workspace.get(&at.text_document.uri)?;
        let (options, target) = (workspace.options().front, &workspace.targets()[0]);
        let found =
            oxcl_front::inspect(document.source(), document.offset(at.position), &options, target);
        Ok(Self { document, found, environment: oxcl_front::builtin_environment(&options, target) })
    }

    fn word(&self) -> &str {
        &self.document.text[self.found.word.clone()]
    }

    /// What the word names: one entity, or a function's overloads.
    fn named(&self) -> Vec<&Entity> {
        let mut named: Vec<_> =
            self.found.entities.iter().filter(|it| it.name == self.word()).collect();
        if let Some(kind) = named.first().map(|first| first.kind) {
            named.retain(|it| it.kind == kind && kind != EntityKind::Keyword);
        }
        named
    }
}

pub fn hover(workspace: &Workspace, params: HoverParams) -> Result<Option<Hover>> {
    let cursor = Cursor::new(workspace, &params.text_document_position_params)?;
    let builtin = oxcl_ops::lookup(cursor.word()).filter(|_| cursor.found.place == Place::Name);
    let value = match (&cursor.named()[..], builtin) {
        ([], None) => return Ok(None),
        ([], Some(builtin)) => signatures(builtin, &cursor.environment),
        (named, _) => code(named.iter().map(|entity| entity.declaration.clone())),
    };
    Ok(Some(Hover {
        contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value }),
        range: Some(cursor.document.range(cursor.found.word)),
    }))
}

fn code(lines: impl IntoIterator<Item = String>) -> String {
    format!("```c\n{}\n```\n", Vec::from_iter(lines).join("\n"))
}

fn declaration(signature: &oxcl_ops::Signature) -> String {
    let params: Vec<_> = signature.params.iter().map(ToString::to_string).collect();
    format!("{} {}({})", signature.result, signature.name, params.join(", "))
}

/// The overloads under what each needs, with those that the program may call first.
fn signatures(builtin: Builtin, environment: &Environment) -> String {
    let mut groups: Vec<(Gate, Vec<String>)> = Vec::new();
    let anywhere = Environment::everything(64);
    for overload in builtin.overloads(environment).filter(|overload| anywhere.allows(overload.gate))
    {
        match groups.iter_mut().find(|(gate, _)| *gate == overload.gate) {
            Some((_, lines)) => lines.push(declaration(&overload.signature)),
            None => groups.push((overload.gate, vec![declaration(&overload.signature)])),
        }
    }
    groups.sort_by_key(|(gate, _)| (environment.missing(*gate).count(), gate.count()));
    let section = |(gate, mut lines): (Gate, Vec<String>)| {
        if lines.len() > SIGNATURES {
            let rest = lines.drain(SIGNATURES - 1..).count();
            lines
                .push(format!("// and {rest} more: `oxcl builtins {}` lists them", builtin.name()));
        }
        let heading = match environment.missing(gate) {
            _ if gate.is_open() => String::new(),
            missing if missing.is_open() => format!("With `{gate}`:\n"),
            missing => format!("**Not available.** Needs `{missing}`:\n"),
        };
        heading + &code(lines)
    };
    groups.into_iter().map(section).collect()
}

pub fn completion(workspace: &Workspace, params: CompletionParams) -> Result<Vec<CompletionItem>> {
    let Cursor { found, environment, .. } = Cursor::new(workspace, &params.text_document_position)?;
    // A `.` is also part of a number, and a `>` is more often a comparison.
    let is_triggered = params.context.is_some_and(|context| context.trigger_character.is_some());
    if is_triggered && found.place != Place::Member {
        return Ok(Vec::new());
    }
    let mut items: Vec<_> = found.entities.into_iter().map(item).collect();
    if found.place == Place::Name {
        items.extend(oxcl_ops::names().filter_map(|name| {
            let mut overloads = oxcl_ops::lookup(name)?.overloads(&environment);
            let declaration =
                declaration(&overloads.find(|it| environment.allows(it.gate))?.signature);
            Some(item(Entity {
                name: name.into(),
                kind: EntityKind::Function,
                declaration,
                location: None,
            }))
        }));
    }
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.label.clone()));
    Ok(items)
}

fn item(Entity { name, kind, declaration, location }: Entity) -> CompletionItem {
    let kind = match kind {
        EntityKind::Macro => CompletionItemKind::CONSTANT,
        EntityKind::Variable => CompletionItemKind::VARIABLE,
        EntityKind::Function => CompletionItemKind::FUNCTION,
        EntityKind::Type => CompletionItemKind::STRUCT,
        EntityKind::Enumerator => CompletionItemKind::ENUM_MEMBER,
        EntityKind::Member => CompletionItemKind::FIELD,
        EntityKind::Keyword => CompletionItemKind::KEYWORD,
    };
    CompletionItem {
        // The program's own names come first.
        sort_text: Some(format!("{}{name}", u8::from(location.is_none()))),
        label: name,
        kind: Some(kind),
        detail: Some(declaration),
        ..Default::default()
    }
}

pub fn definition(workspace: &Workspace, params: GotoDefinitionParams) -> Result<Vec<Location>> {
    let cursor = Cursor::new(workspace, &params.text_document_position_params)?;
    if let Some(header) = &cursor.found.header {
        return Ok(Vec::from_iter(workspace.locate(header, 1, 1)));
    }
    let places = cursor.named().into_iter().filter_map(|entity| entity.location.as_ref());
    Ok(places.filter_map(|at| workspace.locate(&at.file, at.line, at.column)).collect())
}
