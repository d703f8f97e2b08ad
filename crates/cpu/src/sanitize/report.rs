//! Turns a launch's faults into findings, and appends them to the log.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use oxcl_compiler::Program;
use oxcl_runtime::device::NdRange;
use oxcl_sanitize::{Access, Action, Finding, Kind, Party, Place};

use super::Checker;
use super::shadow::Mark;

/// The file that findings go to.
#[derive(Clone)]
pub struct Log(pub PathBuf);

impl Log {
    pub fn append(&self, checker: &Checker<'_>, program: &Program, kernel: &str, range: &NdRange) {
        if checker.faults.is_empty() {
            return;
        }
        let findings = Describer { checker, program, range }.findings(kernel);
        let lines: String = findings.iter().map(Finding::to_json_line).collect();
        // One write to a file opened for appending keeps the lines of several processes apart.
        let file = OpenOptions::new().create(true).append(true).open(&self.0);
        if let Err(cause) = file.and_then(|mut file| file.write_all(lines.as_bytes())) {
            tracing::error!("cannot write findings to {}: {cause}", self.0.display());
        }
    }
}

struct Describer<'a> {
    checker: &'a Checker<'a>,
    program: &'a Program,
    range: &'a NdRange,
}

/// The coordinates of the `index`th point of a box, with x fastest.
fn coordinates(index: usize, [width, height, _]: [usize; 3]) -> [usize; 3] {
    [index % width, index / width % height, index / width / height]
}

impl Describer<'_> {
    fn findings(&self, kernel: &str) -> Vec<Finding> {
        let findings = self.checker.faults.iter().map(|(&(_, kind), fault)| {
            let mut other = fault.other.map(|other| self.party(other));
            let is_absent =
                |other: &Mark| kind == Kind::DivergentBarrier && other.site() == fault.at.site();
            if let Some(absent) =
                other.as_mut().filter(|_| fault.other.as_ref().is_some_and(is_absent))
            {
                (absent.action, absent.line, absent.source_line) = ("not reached".into(), 0, None);
            }
            let (at, place) = (self.party(fault.at), fault.place.map(|place| self.place(place)));
            Finding { kind, kernel: kernel.into(), at, other, place, count: fault.count }
        });
        findings.collect()
    }

    fn place(&self, (index, address, bytes): (usize, u64, u64)) -> Place {
        let object = &self.checker.objects.all[index];
        let extent = object.extent.clone().unwrap_or(0..0);
        Place {
            object: object.name.clone(),
            memory: object.memory,
            offset: address.wrapping_sub(extent.start).cast_signed(),
            bytes,
            object_size: extent.end - extent.start,
        }
    }

    fn party(&self, mark: Mark) -> Party {
        let NdRange { offset, global, local, .. } = *self.range;
        let counts = [0, 1, 2].map(|axis| global[axis].div_ceil(local[axis]));
        let group_id = coordinates(self.checker.order.group_at(mark.time), counts);
        let size =
            [0, 1, 2].map(|axis| local[axis].min(global[axis] - group_id[axis] * local[axis]));
        let local_id = coordinates(mark.item().into(), size);
        let site = self.checker.checks.sites[mark.site()];
        let file =
            self.checker.checks.files.get(usize::from(site.file)).cloned().unwrap_or_default();
        Party {
            action: action_name(site.action).into(),
            source_line: self.source_line(&file, site.line),
            file,
            line: site.line,
            column: site.column.into(),
            global_id: [0, 1, 2]
                .map(|axis| (offset[axis] + group_id[axis] * local[axis] + local_id[axis]) as u64),
            local_id: local_id.map(|id| id as u64),
            group_id: group_id.map(|id| id as u64),
        }
    }

    fn source_line(&self, file: &str, line: u32) -> Option<String> {
        // The name may come from a `#line` directive, so it need not be a file that can be read to its end.
        let on_disk = || {
            fs::metadata(file).ok().filter(fs::Metadata::is_file).and_then(|_| fs::read(file).ok())
        };
        let text = self.program.source(file).map(<[u8]>::to_vec).or_else(on_disk)?;
        let text = String::from_utf8_lossy(&text);
        text.lines().nth((line as usize).checked_sub(1)?).map(str::to_owned)
    }
}

fn action_name(action: Action) -> &'static str {
    match action {
        Action::Access(Access { atomic: None, writes: false, .. }) => "read",
        Action::Access(Access { atomic: None, .. }) => "write",
        Action::Access(Access { writes: false, .. }) => "atomic read",
        Action::Access(_) => "atomic write",
        Action::DivideByZero => "division",
        Action::Fence(_) => "fence",
        Action::Arrive | Action::Leave { .. } | Action::SubGroupBarrier => "barrier",
    }
}
