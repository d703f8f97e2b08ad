//! Source files and macro expansions, and the way from a token back to its line and column.

use std::cell::OnceCell;
use std::ops::Range;

use bumpalo::Bump;

use crate::token::Symbol;

/// Where a token was written, and the macro expansion that brought it to where it is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loc {
    /// An offset into all files laid end to end. Zero is nowhere.
    pub offset: u32,
    /// One more than an index into the expansions. Zero is none.
    pub expansion: u32,
}

impl Loc {
    pub fn at(offset: u32) -> Self {
        Self { offset, expansion: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Expansion {
    pub name: Symbol,
    pub call: Loc,
    /// The offset of the outermost macro call.
    root: u32,
}

/// A file's bytes, and the same after trigraphs, line splices and lone carriage returns are gone.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    original: &'a [u8],
    pub clean: &'a [u8],
    /// Offsets into `clean` and `original` from which the two run in step again.
    shifts: &'a [(u32, u32)],
}

impl<'a> Text<'a> {
    pub fn new(original: &'a [u8], arena: &'a Bump) -> Self {
        let original = original.strip_prefix("\u{feff}".as_bytes()).unwrap_or(original);
        let (mut clean, mut shifts, mut copied) = (Vec::new(), Vec::new(), 0);
        for at in memchr::memchr3_iter(b'\\', b'?', b'\r', original) {
            if at >= copied
                && let Some((length, replacement)) = early_replacement(&original[at..])
            {
                clean.extend_from_slice(&original[copied..at]);
                clean.extend(replacement);
                copied = at + length;
                shifts.push((clean.len() as u32, copied as u32));
            }
        }
        if shifts.is_empty() {
            return Self { original, clean: original, shifts: &[] };
        }
        clean.extend_from_slice(&original[copied..]);
        Self {
            original,
            clean: arena.alloc_slice_copy(&clean),
            shifts: arena.alloc_slice_copy(&shifts),
        }
    }

    fn original_offset(&self, offset: u32) -> u32 {
        match self.shifts[..self.shifts.partition_point(|shift| shift.0 <= offset)].last() {
            Some((clean, original)) => original + (offset - clean),
            None => offset,
        }
    }
}

/// What C's first two translation phases do at the start of `rest`: bytes taken, byte put back.
fn early_replacement(rest: &[u8]) -> Option<(usize, Option<u8>)> {
    let splice = |backslash: usize| {
        let blanks = rest[backslash..].iter().take_while(|&&b| b == b' ' || b == b'\t').count();
        let newline = match rest[backslash + blanks..] {
            [b'\r', b'\n', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => return None,
        };
        Some((backslash + blanks + newline, None))
    };
    match rest {
        [b'\\', ..] => splice(1),
        [b'\r', b'\n', ..] => None,
        [b'\r', ..] => Some((1, Some(b'\n'))),
        [b'?', b'?', b'/', ..] => splice(3).or(Some((3, Some(b'\\')))),
        [b'?', b'?', third, ..] => {
            let index = b"=()'<>!-".iter().position(|candidate| candidate == third)?;
            Some((3, Some(b"#[]^{}|~"[index])))
        }
        _ => None,
    }
}

/// The effect of a `#line` directive.
struct LineMark<'a> {
    from_line: u32,
    number: u32,
    name: &'a str,
}

struct File<'a> {
    name: &'a str,
    base: u32,
    text: Text<'a>,
    included_at: Loc,
    line_starts: OnceCell<Vec<u32>>,
    marks: Vec<LineMark<'a>>,
}

impl File<'_> {
    /// The zero-based line of `offset`, and the original offsets of that line and of `offset`.
    fn line_of(&self, offset: u32) -> (u32, u32, u32) {
        let bytes = self.text.original;
        let starts = self.line_starts.get_or_init(|| {
            let ends = memchr::memchr2_iter(b'\n', b'\r', bytes)
                .filter(|&at| !bytes[at..].starts_with(b"\r\n"));
            std::iter::once(0).chain(ends.map(|at| at as u32 + 1)).collect()
        });
        let at = self.text.original_offset(offset - self.base);
        let line = starts.partition_point(|&start| start <= at) - 1;
        (line as u32, starts[line], at)
    }
}

pub struct Position<'a> {
    pub file: &'a str,
    pub line: u32,
    /// In bytes, from one.
    pub column: u32,
    /// The file from the start of the line on.
    pub rest: &'a [u8],
    pub included_at: Loc,
}

#[derive(Default)]
pub struct SourceMap<'a> {
    files: Vec<File<'a>>,
    expansions: Vec<Expansion>,
}

impl<'a> SourceMap<'a> {
    /// The offset that the next file will start at.
    pub fn end(&self) -> u32 {
        self.files.last().map_or(1, |file| file.base + file.text.clean.len() as u32 + 1)
    }

    /// Returns the offset of the file's first byte.
    pub fn add_file(&mut self, name: &'a str, text: Text<'a>, included_at: Loc) -> u32 {
        let base = self.end();
        let (line_starts, marks) = Default::default();
        self.files.push(File { name, base, text, included_at, line_starts, marks });
        base
    }

    /// Returns what the tokens of the expansion carry as [`Loc::expansion`].
    pub fn add_expansion(&mut self, name: Symbol, call: Loc) -> u32 {
        self.expansions.push(Expansion { name, call, root: self.root(call) });
        self.expansions.len() as u32
    }

    pub fn expansion(&self, loc: Loc) -> Option<Expansion> {
        Some(self.expansions[loc.expansion.checked_sub(1)? as usize])
    }

    /// The offset of the token, or of the outermost macro call that made it.
    pub fn root(&self, loc: Loc) -> u32 {
        self.expansion(loc).map_or(loc.offset, |expansion| expansion.root)
    }

    /// Those of the first file that has this name.
    pub fn offsets_of(&self, name: &str) -> Range<u32> {
        let file = self.files.iter().find(|file| file.name == name);
        file.map_or(0..0, |file| file.base..file.base + file.text.clean.len() as u32 + 1)
    }

    /// The name of the file that the line of `loc` includes. `within` are the offsets of that line's file.
    pub fn included_on_line(&self, loc: Loc, within: Range<u32>) -> Option<&'a str> {
        let line = |loc: Loc| self.position(loc.offset).map(|position| position.line);
        let mut included =
            self.files.iter().filter(|file| within.contains(&file.included_at.offset));
        included.find(|file| line(file.included_at) == line(loc)).map(|file| file.name)
    }

    fn file_index(&self, offset: u32) -> Option<usize> {
        self.files.partition_point(|file| file.base <= offset).checked_sub(1)
    }

    /// Gives the line after the one at `offset` a new number, and perhaps its file a new name.
    pub fn renumber(&mut self, offset: u32, number: u32, name: Option<&'a str>) {
        let Some(index) = self.file_index(offset) else { return };
        let file = &mut self.files[index];
        let name = name.or(file.marks.last().map(|mark| mark.name)).unwrap_or(file.name);
        let from_line = file.line_of(offset).0 + 1;
        file.marks.push(LineMark { from_line, number, name });
    }

    pub fn position(&self, offset: u32) -> Option<Position<'a>> {
        let file = &self.files[self.file_index(offset)?];
        let (line, start, at) = file.line_of(offset);
        let marks = &file.marks[..file.marks.partition_point(|mark| mark.from_line <= line)];
        let (name, line) = match marks.last() {
            Some(mark) => (mark.name, mark.number.wrapping_add(line - mark.from_line)),
            None => (file.name, line + 1),
        };
        Some(Position {
            file: name,
            line,
            column: at - start + 1,
            rest: &file.text.original[start as usize..],
            included_at: file.included_at,
        })
    }
}
