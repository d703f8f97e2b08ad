//! A file's text, and the way between its bytes and the protocol's positions, which count UTF-16 units.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::{Position, Range, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

#[derive(Clone)]
pub struct Document {
    pub uri: Uri,
    /// What the compiler calls it: its path.
    pub name: String,
    pub version: i32,
    pub text: Arc<str>,
    line_starts: Arc<[usize]>,
}

pub fn path_of(uri: &Uri) -> PathBuf {
    let path = percent_decode_str(uri.path().as_str()).decode_utf8_lossy();
    // A URI has a slash before the letter of a drive.
    path.strip_prefix('/').filter(|rest| Path::new(rest).is_absolute()).unwrap_or(&path).into()
}

pub fn uri_of(path: &Path) -> Option<Uri> {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let path = path.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
    format!("file:///{}", utf8_percent_encode(path.trim_start_matches('/'), ESCAPED)).parse().ok()
}

impl Document {
    pub fn new(uri: Uri, version: i32, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let ends =
            text.match_indices(['\n', '\r']).filter(|&(at, _)| !text[at..].starts_with("\r\n"));
        let line_starts = [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect();
        let name = path_of(&uri).to_string_lossy().into();
        Self { uri, name, version, text: text.into(), line_starts }
    }

    pub fn source(&self) -> oxcl_front::Source<'_> {
        oxcl_front::Source { name: &self.name, text: self.text.as_bytes() }
    }

    pub fn may_include(&self) -> bool {
        self.text.contains("include")
    }

    /// The offset and the text of a line, counted from zero. Past the end, those of the last.
    fn line(&self, line: u32) -> (usize, &str) {
        let start = self.line_starts[(line as usize).min(self.line_starts.len() - 1)];
        (start, self.text[start..].split(['\n', '\r']).next().unwrap_or_default())
    }

    pub fn offset(&self, position: Position) -> usize {
        let ((start, line), mut units) = (self.line(position.line), 0);
        let found = line.char_indices().find(|(_, character)| {
            units += character.len_utf16();
            units > position.character as usize
        });
        start + found.map_or(line.len(), |(at, _)| at)
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_starts.partition_point(|&start| start <= offset) - 1;
        let character = self.text[self.line_starts[line]..offset].encode_utf16().count();
        Position::new(line as u32, character as u32)
    }

    pub fn range(&self, bytes: std::ops::Range<usize>) -> Range {
        Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    /// The name, number or other character at a line and a column, which count from one as the compiler's do.
    pub fn token(&self, line: u32, column: u32) -> Range {
        let (start, line) = self.line(line.saturating_sub(1));
        let column = line.floor_char_boundary(column.saturating_sub(1) as usize);
        let rest = &line[column..];
        let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
        self.range(start + column..start + column + word.max(rest.ceil_char_boundary(1)))
    }

    /// `line` counts from one.
    pub fn end_of(&self, line: u32) -> Position {
        let (start, line) = self.line(line.saturating_sub(1));
        self.position(start + line.len())
    }
}
