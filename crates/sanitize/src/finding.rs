//! What the sanitizer reports. The driver appends findings to a file as lines of JSON.

use std::fmt;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    NullPointer,
    Misaligned,
    ReadOnly,
    DataRace,
    DivergentBarrier,
    UninitializedRead,
    DivisionByZero,
    UseAfterRelease,
    CommandRace,
    HostRace,
    UncheckedCall,
}

/// One kind of bug at one place in the source, with the details of its first occurrence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    /// Empty if no kernel has a part in it.
    pub kernel: String,
    pub at: Party,
    /// The earlier access of a race, the use of an unwritten value, or a work-item that missed a barrier.
    pub other: Option<Party>,
    pub place: Option<Place>,
    pub count: u64,
}

/// A work-item or a command at a place in the source, or the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Party {
    /// Such as `write`, `atomic read` or `barrier`.
    pub action: String,
    pub file: String,
    /// 0 if unknown.
    pub line: u32,
    pub column: u32,
    pub source_line: Option<String>,
    pub global_id: Option<[u64; 3]>,
    pub local_id: Option<[u64; 3]>,
    pub group_id: Option<[u64; 3]>,
    /// Who acts, where that is no single work-item.
    pub command: Option<String>,
}

impl Party {
    pub fn of_command(action: &str, command: &str) -> Self {
        Self { action: action.into(), command: Some(command.into()), ..Self::default() }
    }
}

/// The bytes that were accessed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The name of the argument or variable.
    pub object: String,
    pub memory: Memory,
    pub offset: i64,
    pub bytes: u64,
    pub object_size: u64,
}

impl Finding {
    fn to_json_line(&self) -> String {
        serde_json::to_string(self).expect("a finding is plain data") + "\n"
    }
}

/// One write to a file opened for appending keeps the lines of several processes apart.
pub fn append_findings(log: &Path, findings: &[Finding]) -> io::Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let lines: String = findings.iter().map(Finding::to_json_line).collect();
    OpenOptions::new().create(true).append(true).open(log)?.write_all(lines.as_bytes())
}

/// The findings in a file that the driver wrote, one for each kind and place, in order of discovery.
/// A line that a dying process left unfinished is passed over.
pub fn read_findings(lines: &[u8]) -> Vec<Finding> {
    let mut findings = Vec::<Finding>::new();
    let mut indices = FxHashMap::default();
    for line in lines.split(|&byte| byte == b'\n') {
        let Ok(finding) = serde_json::from_slice::<Finding>(line) else { continue };
        let Party { action, file, line, column, source_line, .. } = finding.at.clone();
        // Programs built from strings share a file name, so the text is part of the place.
        let key = (
            finding.kind,
            finding.kernel.clone(),
            file,
            line,
            column,
            source_line,
            (line == 0).then_some(action),
        );
        let index = *indices.entry(key).or_insert(findings.len());
        match findings.get_mut(index) {
            Some(first) => first.count = first.count.saturating_add(finding.count),
            None => findings.push(finding),
        }
    }
    findings
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfBounds => "out-of-bounds access",
            Self::NullPointer => "access through a null pointer",
            Self::Misaligned => "misaligned access",
            Self::ReadOnly => "write to read-only memory",
            Self::DataRace => "data race",
            Self::DivergentBarrier => "barrier that only part of the group reaches",
            Self::UninitializedRead => "use of memory that nothing wrote",
            Self::DivisionByZero => "integer division by zero",
            Self::UseAfterRelease => "use of memory after its release",
            Self::CommandRace => "race between commands that no event orders",
            Self::UncheckedCall => "call that is too large to check",
            Self::HostRace => "race with the host",
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let times = if self.count == 1 { "time" } else { "times" };
        write!(f, "error: {}", self.kind)?;
        if !self.kernel.is_empty() {
            write!(f, " in kernel `{}`", self.kernel)?;
        }
        write!(f, ", {} {times}", self.count)?;
        if let Some(Place { object, memory, offset, bytes, object_size }) = &self.place {
            let memory = format!("{memory:?}").to_lowercase();
            let unit = if *bytes == 1 { "byte" } else { "bytes" };
            write!(f, "\n  {bytes} {unit} at offset {offset} of {memory} `{object}`, ")?;
            write!(f, "which has {object_size} bytes")?;
        }
        [&self.at].into_iter().chain(&self.other).try_for_each(|party| write!(f, "\n{party}"))
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { action, file, line, column, global_id, local_id, group_id, .. } = self;
        match (global_id, local_id, group_id) {
            (Some(global), Some(local), Some(group)) => {
                write!(f, "  {action} by work-item {global:?} (local {local:?} of group {group:?})")
            }
            _ => write!(f, "  {action} by {}", self.command.as_deref().unwrap_or_default()),
        }?;
        if *line != 0 {
            write!(f, "\n    at {file}:{line}:{column}")?;
        }
        self.source_line.iter().try_for_each(|text| write!(f, "\n    | {}", text.trim()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overflow(line: u32, count: u64) -> Finding {
        let at = Party {
            action: "write".into(),
            file: "a.cl".into(),
            line,
            column: 5,
            source_line: Some("    out[i] = \"x\";".into()),
            global_id: Some([9, 0, 0]),
            local_id: Some([1, 0, 0]),
            group_id: Some([2, 0, 0]),
            command: None,
        };
        let place = Place {
            object: "out".into(),
            memory: Memory::Global,
            offset: 36,
            bytes: 4,
            object_size: 32,
        };
        Finding {
            kind: Kind::OutOfBounds,
            kernel: "k".into(),
            at,
            other: None,
            place: Some(place),
            count,
        }
    }

    #[test]
    fn launches_add_up_for_each_place_and_a_cut_line_is_dropped() {
        let lines = [overflow(3, 2), overflow(4, 1), overflow(3, 5), overflow(9, 1)];
        let text: String = lines.iter().map(Finding::to_json_line).collect();
        let findings = read_findings(&text.as_bytes()[..text.len() - 9]);
        assert_eq!(findings, [overflow(3, 7), overflow(4, 1)]);
    }

    #[test]
    fn a_finding_reads_as_a_diagnostic() {
        let expected = "\
error: out-of-bounds access in kernel `k`, 7 times
  4 bytes at offset 36 of global `out`, which has 32 bytes
  write by work-item [9, 0, 0] (local [1, 0, 0] of group [2, 0, 0])
    at a.cl:3:5
    | out[i] = \"x\";";
        assert_eq!(overflow(3, 7).to_string(), expected);
    }
}
