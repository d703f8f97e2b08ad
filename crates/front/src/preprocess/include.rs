//! Finding and opening headers.

use std::fs;
use std::path::{Component, Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::Lexer;
use super::{OpenFile, Preprocessor};
use crate::limits;
use crate::options::Header;
use crate::session::Result;
use crate::source::{Loc, Text};
use crate::token::{Tok, Token};

#[derive(Default)]
pub struct Includes<'a> {
    read: FxHashMap<PathBuf, Text<'a>>,
    embedded: FxHashMap<&'a str, Text<'a>>,
    once: FxHashSet<PathBuf>,
    count: usize,
}

impl Includes<'_> {
    pub fn mark_once(&mut self, path: &Path) {
        self.once.insert(identity(path));
    }
}

/// The same for every way of naming one file.
fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| without_dots(path))
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

pub enum Found<'a> {
    Embedded(&'a Header),
    Disk(PathBuf),
}

impl<'a> Preprocessor<'_, 'a> {
    pub(super) fn open_text(&mut self, name: &'a str, bytes: &'a [u8]) -> Lexer<'a> {
        let bytes = if self.fits(bytes.len(), Loc::default()).is_ok() { bytes } else { b"" };
        let text = Text::new(bytes, self.session.arena);
        Lexer::new(text.clean, self.session.sources.add_file(name, text, Loc::default()))
    }

    fn fits(&mut self, bytes: usize, loc: Loc) -> Result<()> {
        if bytes.saturating_add(self.session.sources.end() as usize) > limits::SOURCE_BYTES {
            return Err(self.session.over_limit(loc, limits::SOURCE_BYTES, "bytes of source"));
        }
        Ok(())
    }

    /// The name in `"name"` or `<name>`, and whether it is the first form.
    pub(super) fn header_name(&mut self, tokens: &[Token], loc: Loc) -> Result<(String, bool)> {
        let symbols = &self.session.symbols;
        let mut name = Vec::new();
        match tokens {
            [string, ..] if string.kind == Tok::String => {
                let quoted = symbols.bytes(string.symbol);
                name.extend_from_slice(&quoted[1..quoted.len() - 1]);
            }
            [open, inner @ .., close] if (open.kind, close.kind) == (Tok::Lt, Tok::Gt) => {
                for (index, &token) in inner.iter().enumerate() {
                    name.extend((index > 0 && token.after_space).then_some(b' '));
                    name.extend_from_slice(symbols.spelling(token));
                }
            }
            _ => return Err(self.session.error(loc, "expected \"FILENAME\" or <FILENAME>")),
        }
        Ok((String::from_utf8_lossy(&name).into_owned(), tokens[0].kind == Tok::String))
    }

    pub(super) fn find_header(&self, name: &str, is_quoted: bool) -> Option<Found<'a>> {
        let options = self.session.dialect.options;
        let beside = self.file.path.parent().filter(|_| is_quoted).map(|folder| folder.join(name));
        let embedded = |path: &Path| {
            let path = without_dots(path);
            options.headers.iter().find(|header| without_dots(header.name.as_ref()) == path)
        };
        if let Some(header) = beside.as_deref().and_then(embedded).or(embedded(name.as_ref())) {
            return Some(Found::Embedded(header));
        }
        let searched = options.include_dirs.iter().map(|folder| folder.join(name));
        let mut candidates = beside.into_iter().chain(searched).chain([name.into()]);
        candidates.find_map(|path| {
            embedded(&path).map(Found::Embedded).or(path.is_file().then_some(Found::Disk(path)))
        })
    }

    pub(super) fn include(&mut self, loc: Loc) -> Result<()> {
        let (name, is_quoted) = match self.file.lexer.angled_name(self.session) {
            Some(name) => (String::from_utf8_lossy(name).into_owned(), false),
            None => {
                let tokens = self.expanded_rest_of_line();
                self.header_name(&tokens, loc)?
            }
        };
        self.includes.count += 1;
        if self.includers.len() >= limits::INCLUDE_DEPTH {
            return Err(self.session.over_limit(loc, limits::INCLUDE_DEPTH, "nested #includes"));
        }
        if self.includes.count > limits::INCLUDES {
            return Err(self.session.over_limit(loc, limits::INCLUDES, "#includes"));
        }
        let arena = self.session.arena;
        let (name, text) = match self.find_header(&name, is_quoted) {
            Some(Found::Embedded(Header { name, text })) => {
                let known = self.includes.embedded.entry(name);
                (name.as_str(), *known.or_insert_with(|| Text::new(text, arena)))
            }
            Some(Found::Disk(path)) => {
                (&*arena.alloc_str(&path.to_string_lossy()), self.read(path, loc)?)
            }
            None if self.session.is_lenient => return Ok(()),
            None => return Err(self.session.fatal(loc, format!("file '{name}' not found"))),
        };
        let path = Path::new(name);
        if !self.includes.once.is_empty() && self.includes.once.contains(&identity(path)) {
            return Ok(());
        }
        self.fits(text.clean.len(), loc)?;
        self.file.lexer.skip_line(self.session);
        let lexer = Lexer::new(text.clean, self.session.sources.add_file(name, text, loc));
        let includer = self.go_on_in(OpenFile { lexer, path, conditionals: Vec::new() });
        self.includers.push(includer);
        Ok(())
    }

    fn read(&mut self, path: PathBuf, loc: Loc) -> Result<Text<'a>> {
        if let Some(&text) = self.includes.read.get(&path) {
            return Ok(text);
        }
        self.fits(fs::metadata(&path).map_or(0, |metadata| metadata.len() as usize), loc)?;
        let bytes = fs::read(&path).map_err(|cause| {
            self.session.fatal(loc, format!("cannot read '{}': {cause}", path.display()))
        })?;
        let text = Text::new(self.session.arena.alloc_slice_copy(&bytes), self.session.arena);
        self.includes.read.insert(path, text);
        Ok(text)
    }
}
