//! The open documents, and the settings under which they are compiled.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use lsp_types::{Location, Uri};
use oxcl_compiler::{Header, Options};
use oxcl_target::Target;
use serde::Deserialize;
use serde_json::Value;

use super::document::{self, Document};
use crate::explain;

pub struct Settings {
    /// Never empty. Names are looked up for the first.
    pub targets: Vec<Target>,
    pub options: Options,
    /// The work-group size that hints assume.
    pub local_size: Option<[u32; 3]>,
}

/// What a client may send.
#[derive(Deserialize)]
struct ClientSettings {
    targets: Option<Vec<String>>,
    /// As for `clBuildProgram`. They follow those of the command line.
    #[serde(default)]
    options: String,
    local: Option<String>,
}

pub struct Workspace {
    /// Those of the command line.
    defaults: Settings,
    settings: Option<Settings>,
    root: Option<PathBuf>,
    /// By name.
    documents: BTreeMap<String, Document>,
}

impl Workspace {
    pub fn new(defaults: Settings, root: Option<PathBuf>) -> Self {
        Self { defaults, settings: None, root, documents: BTreeMap::new() }
    }

    pub fn configure(&mut self, settings: &Value) -> Result<()> {
        let ClientSettings { targets, options, local } = ClientSettings::deserialize(settings)?;
        let targets = match targets {
            Some(names) => {
                names.iter().map(|name| Target::named(name)).collect::<Result<_, _>>()?
            }
            None => self.defaults.targets.clone(),
        };
        ensure!(!targets.is_empty(), "'targets' is empty");
        let options = Options::parse(&format!("{} {options}", self.defaults.options.text))?;
        let local_size = local.map(|size| explain::local_size(&size)).transpose()?;
        self.settings = Some(Settings {
            targets,
            options,
            local_size: local_size.or(self.defaults.local_size),
        });
        Ok(())
    }

    pub fn settings(&self) -> &Settings {
        self.settings.as_ref().unwrap_or(&self.defaults)
    }

    pub fn targets(&self) -> &[Target] {
        &self.settings().targets
    }

    /// With `-I` folders found from the root, and the open documents in place of their files.
    pub fn options(&self) -> Options {
        let mut options = self.settings().options.clone();
        if let Some(root) = &self.root {
            options.front.include_dirs.iter_mut().for_each(|folder| *folder = root.join(&*folder));
        }
        let header = |it: &Document| Header { name: it.name.clone(), text: it.text.clone().into() };
        options.front.headers = self.documents().map(header).collect();
        options
    }

    pub fn set(&mut self, uri: Uri, version: i32, text: String) {
        let document = Document::new(uri, version, &text);
        self.documents.insert(document.name.clone(), document);
    }

    pub fn close(&mut self, uri: &Uri) {
        self.documents.retain(|_, document| document.uri != *uri);
    }

    pub fn get(&self, uri: &Uri) -> Result<&Document> {
        let found = self.documents().find(|document| document.uri == *uri);
        found.with_context(|| format!("{} is not open", uri.as_str()))
    }

    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.documents.values()
    }

    /// Where a place that the compiler names is, if that is in a file.
    pub fn locate(&self, file: &str, line: u32, column: u32) -> Option<Location> {
        let saved = || {
            let (uri, bytes) =
                (document::uri_of(&fs::canonicalize(file).ok()?)?, fs::read(file).ok()?);
            Some(Document::new(uri, 0, &String::from_utf8_lossy(&bytes)))
        };
        let document = self.documents.get(file).cloned().or_else(saved)?;
        Some(Location { range: document.token(line, column), uri: document.uri })
    }
}
