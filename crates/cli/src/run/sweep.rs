//! Runs a kernel in several variants, and checks that they agree.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::array::Array;
use super::compare::Difference;
use super::launcher::Launcher;
use crate::extent::Extent;
use crate::output;

/// A macro, and the values to try.
#[derive(Clone)]
pub struct Macro(String, Vec<String>);

pub fn parse_macro(text: &str) -> Result<Macro, &'static str> {
    let (name, values) = text.split_once('=').ok_or("expected NAME=A,B,...")?;
    Ok(Macro(name.into(), values.split(',').map(String::from).collect()))
}

/// Every combination of values, as compiler options.
pub fn definitions(macros: &[Macro]) -> Vec<Vec<String>> {
    macros.iter().fold(vec![Vec::new()], |combinations, Macro(name, values)| {
        let longer = |earlier: Vec<String>| {
            values.iter().map(move |value| [&earlier[..], &[format!("-D{name}={value}")]].concat())
        };
        combinations.into_iter().flat_map(longer).collect()
    })
}

/// What a launch left in memory, each with its name.
type Results = Vec<(String, Array)>;

pub struct Outcome {
    pub kernel: String,
    pub global: Extent,
    pub time: Duration,
    pub results: Results,
    /// Where the results go, if they are saved.
    pub files: Vec<PathBuf>,
}

impl Outcome {
    pub fn print(&self, launcher: &Launcher) {
        let Self { kernel, global, time, .. } = self;
        let (name, milliseconds) = (&launcher.device.properties().name, time.as_secs_f64() * 1e3);
        println!("{kernel}: {global} work-items in {milliseconds:.3} ms on {name}");
    }
}

/// The variants so far, each compared with what is expected, or else with the first that ran.
#[derive(Default)]
pub struct Table {
    expected: Option<Results>,
    first: Option<Outcome>,
    rows: Vec<Row>,
    disagreements: usize,
}

struct Row {
    variant: String,
    time: Option<Duration>,
    result: String,
}

const REFERENCE: &str = "the reference";

impl Table {
    pub fn expecting(variant: String, results: Results) -> Self {
        let rows = vec![Row { variant, time: None, result: REFERENCE.into() }];
        Self { expected: Some(results), rows, ..Self::default() }
    }

    pub fn add(&mut self, variant: String, outcome: Result<Outcome>, tolerance: f64) {
        let time = outcome.as_ref().ok().map(|outcome| outcome.time);
        let reference = self.expected.as_ref().or(self.first.as_ref().map(|it| &it.results));
        let result = match (&outcome, reference) {
            (Err(error), _) => format!("not run: {error:#}"),
            (Ok(_), None) => REFERENCE.into(),
            (Ok(outcome), Some(reference)) => {
                let differences = reference.iter().zip(&outcome.results).map(
                    |((name, expected), (_, actual))| (Difference::between(expected, actual), name),
                );
                match differences.reduce(|a, b| if b.0 > a.0 { b } else { a }) {
                    None => "no output to compare".into(),
                    Some((difference, _)) if difference.item.is_none() => difference.to_string(),
                    Some((difference, name)) if difference.relative <= tolerance => {
                        format!("agrees: {name} {difference}")
                    }
                    Some((difference, name)) => {
                        self.disagreements += 1;
                        format!("WRONG: {name} {difference}")
                    }
                }
            }
        };
        self.first = self.first.take().or(outcome.ok());
        self.rows.push(Row { variant, time, result });
    }

    /// Prints the table, and returns the first result if all agree with it.
    pub fn finish(self) -> Result<Outcome> {
        let width = self.rows.iter().map(|row| row.variant.len()).fold("variant".len(), usize::max);
        let best = self.rows.iter().filter_map(|row| row.time).min().unwrap_or_default();
        output::heading(&format!("{:width$} {:>10} {:>7}  result", "variant", "ms", "x best"));
        for Row { variant, time, result } in &self.rows {
            let figures = time.map(|time| {
                format!("{:10.3} {:7.2}", time.as_secs_f64() * 1e3, time.div_duration_f64(best))
            });
            println!("{variant:width$} {:18}  {result}", figures.unwrap_or_default());
        }
        ensure!(
            self.disagreements == 0,
            "the results disagree, and none is saved; --tolerance sets how far floats may differ"
        );
        self.first.ok_or_else(|| anyhow::anyhow!("no variant could be run"))
    }
}
