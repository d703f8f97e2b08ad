//! What the commands print. Colour reaches only a terminal.

use anstyle::{AnsiColor, Style};
use serde_json::Value;

const BOLD: Style = Style::new().bold();
const SEVERITIES: [(&str, AnsiColor); 3] =
    [("error: ", AnsiColor::Red), ("warning: ", AnsiColor::Magenta), ("note: ", AnsiColor::Cyan)];

/// Prints a build log, or one message in its form, on the standard error.
pub fn log(text: &str) {
    for line in text.lines() {
        let is_snippet = line
            .trim_start_matches([' ', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9'])
            .starts_with('|');
        let severities =
            SEVERITIES.iter().filter_map(|&(word, colour)| Some((line.find(word)?, word, colour)));
        match severities.min().filter(|_| !is_snippet) {
            Some((at, word, colour)) => {
                let (place, message) = (&line[..at], &line[at + word.len()..]);
                let style = colour.on_default().bold();
                anstream::eprintln!("{BOLD}{place}{BOLD:#}{style}{word}{style:#}{message}");
            }
            None => anstream::eprintln!("{line}"),
        }
    }
}

pub fn heading(text: &str) {
    anstream::println!("{BOLD}{text}{BOLD:#}");
}

/// Prints two aligned columns under a heading.
pub fn columns(rows: impl IntoIterator<Item = (impl AsRef<str>, String)>) {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = rows.iter().map(|(label, _)| label.as_ref().len()).max().unwrap_or(0);
    let next_line = format!("\n  {:width$}  ", "");
    for (label, value) in &rows {
        let line = format!("  {:width$}  {}", label.as_ref(), value.replace('\n', &next_line));
        println!("{}", line.trim_end());
    }
}

/// Prints the fields of a JSON object for a person to read.
pub fn fields(object: &Value) {
    columns(object.as_object().into_iter().flatten().map(|(name, value)| (name, plain(value))));
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(plain).collect();
            items.join(if items.iter().all(|item| item.len() < 8) { " " } else { "\n" })
        }
        Value::Object(entries) => {
            let lines: Vec<_> =
                entries.iter().map(|(name, value)| format!("{name} = {}", plain(value))).collect();
            lines.join("\n")
        }
        _ => value.to_string(),
    }
}
