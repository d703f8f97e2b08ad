//! Cuts the OpenCL C files under `library/` into top-level items, so that the driver parses only those it needs.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The fields of `library::Item`, which explains them.
#[derive(Default)]
struct Item {
    name: String,
    file: String,
    line: usize,
    text: String,
    name_at: usize,
    is_body: bool,
    types: Vec<Vec<String>>,
    symbol: Option<String>,
    words: BTreeSet<String>,
}

#[derive(Clone)]
struct Token<'a> {
    text: &'a str,
    span: Range<usize>,
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

/// Words, numbers, strings and single marks. A line's end is a token unless a backslash hides it.
fn tokens(source: &str) -> Vec<Token<'_>> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => (rest.find("*/").expect("comments end") + 2, false),
            '\\' => (2, false),
            '"' | '\'' => (rest[1..].find(first).expect("literals end") + 2, true),
            _ if in_word(first) => (rest.find(|c| !in_word(c)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), first == '\n' || !first.is_whitespace()),
        };
        if is_token {
            tokens.push(Token { text: &rest[..length], span: at..at + length });
        }
        at += length;
    }
    tokens
}

/// Each token with the number of brackets around it. A bracket is not around itself.
fn with_depths<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = (usize, &'a Token<'a>)> {
    tokens.iter().scan(0, |depth, token| {
        *depth -= usize::from([")", "]", "}"].contains(&token.text));
        let around = *depth;
        *depth += usize::from(["(", "[", "{"].contains(&token.text));
        Some((around, token))
    })
}

/// How many tokens the first item has.
fn item_length(tokens: &[Token]) -> usize {
    if tokens[0].text == "#" {
        return tokens.iter().position(|token| token.text == "\n").unwrap_or(tokens.len());
    }
    let (mut previous, mut is_function) = ("", false);
    let last = with_depths(tokens).position(|(depth, token)| {
        if depth > 0 || token.text == "\n" {
            return false;
        }
        is_function |= (previous, token.text) == (")", "{") && tokens[0].text != "typedef";
        previous = token.text;
        token.text == ";" || is_function && token.text == "}"
    });
    last.expect("items end") + 1
}

/// The tokens of a declaration up to its body or initializer, without attributes and line ends.
fn declarator<'a>(tokens: &'a [Token<'a>]) -> Vec<(usize, &'a Token<'a>)> {
    let mut in_attribute = false;
    let kept = with_depths(tokens).filter(|&(depth, token)| {
        let is_dropped = in_attribute || token.text == "__attribute__";
        in_attribute = is_dropped && (depth, token.text) != (0, ")");
        !is_dropped && token.text != "\n"
    });
    let ends = if tokens[0].text == "typedef" { &[";"][..] } else { &[";", "=", "{"] };
    kept.take_while(|(depth, token)| *depth > 0 || !ends.contains(&token.text)).collect()
}

fn parse_item(file: &str, source: &str, tokens: &[Token]) -> Item {
    let start = tokens[0].span.start;
    let mut item = Item {
        file: file.into(),
        line: source[..start].matches('\n').count() + 1,
        text: source[start..tokens[tokens.len() - 1].span.end].into(),
        words: tokens
            .iter()
            .filter(|token| is_word(token.text))
            .map(|token| token.text.into())
            .collect(),
        ..Item::default()
    };
    if tokens[0].text == "#" {
        assert_eq!(
            tokens[1].text, "define",
            "{file}:{}: only #define may stand at the top level",
            item.line
        );
        return Item { name: tokens[2].text.into(), ..item };
    }
    let head = declarator(tokens);
    let after_name =
        head.iter().position(|(depth, token)| *depth == 0 && ["(", "["].contains(&token.text));
    let (before, after) = head.split_at(after_name.unwrap_or(head.len()));
    let ((_, name), result) = before.split_last().expect("items have names");
    (item.name, item.name_at) = (name.text.into(), name.span.start - start);
    if let Some(at) = after.iter().position(|(_, token)| token.text == "__asm") {
        item.symbol = Some(after[at + 2].1.text.trim_matches('"').into());
        item.text
            .replace_range(after[at].1.span.start - start..after[at + 3].1.span.end - start, "");
    }
    item.is_body =
        item.text.ends_with('}') && !result.iter().any(|(_, token)| token.text == "static");
    if item.is_body {
        // Dropping each parameter's name also drops a lone `void`.
        let params = after[1..after.len() - 1].split(|(_, token)| token.text == ",");
        let types = params
            .filter(|param| param.len() > 1)
            .map(|param| &param[..param.len() - 1])
            .chain([result]);
        item.types =
            types.map(|words| words.iter().map(|(_, token)| token.text.into()).collect()).collect();
    }
    item
}

fn parse_file(file: &str, source: &str, items: &mut Vec<Item>) {
    let tokens = tokens(source);
    let mut rest = &tokens[..];
    while let Some(start) = rest.iter().position(|token| token.text != "\n") {
        let (item, after) = rest[start..].split_at(item_length(&rest[start..]));
        items.push(parse_item(file, source, item));
        rest = after;
    }
}

fn find_sources(folder: &Path, found: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            find_sources(&path, found)?;
        } else if path.extension().is_some_and(|extension| extension == "cl") {
            found.insert(path);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=library");
    let (mut paths, mut items) = (BTreeSet::new(), Vec::new());
    find_sources(Path::new("library"), &mut paths)?;
    for path in paths {
        parse_file(
            path.to_string_lossy().trim_start_matches("library/"),
            &fs::read_to_string(&path)?,
            &mut items,
        );
    }
    items.sort_by(|a, b| a.name.cmp(&b.name));

    // A builtin is called through the table, and anything else by pasting it.
    let pasted = items.iter().filter(|item| !item.is_body || item.name.starts_with("__oxcl_"));
    let pasted: BTreeSet<String> = pasted.map(|item| item.name.clone()).collect();
    let mut table = String::from("&[\n");
    for Item { name, file, line, text, name_at, is_body, types, symbol, words } in &items {
        let uses: Vec<_> = words.intersection(&pasted).filter(|&word| word != name).collect();
        let types: String = types.iter().map(|words| format!("&{words:?},")).collect();
        table += &format!(
            "Item {{ name: {name:?}, file: {file:?}, line: {line}, text: {text:?}, name_at: {name_at}, \
             is_body: {is_body}, types: &[{types}], symbol: {symbol:?}, uses: &{uses:?} }},\n"
        );
    }
    fs::write(
        Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("items.rs"),
        table + "]",
    )
}
