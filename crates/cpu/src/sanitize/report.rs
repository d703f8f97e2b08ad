//! Turns a launch's faults into findings.

use std::fs;

use oxcl_compiler::Program;
use oxcl_runtime::audit;
use oxcl_runtime::device::NdRange;
use oxcl_sanitize::{Access, Action, Finding, Kind, Party, Place};

use super::Checker;
use super::shadow::Mark;

impl Checker<'_> {
    /// Reports the launch's faults, and tells the runtime what it accessed.
    pub fn finish(&self, program: &Program, kernel: &str, range: &NdRange) {
        let describer = Describer { checker: self, program, range };
        audit::report(&describer.findings(kernel));
        self.record_footprint(kernel, |site| describer.site(site));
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
            if let Some(user) = other.as_mut().filter(|_| kind == Kind::UninitializedRead) {
                user.action = format!("used in the {}", user.action);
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
        let global_id =
            [0, 1, 2].map(|axis| offset[axis] + group_id[axis] * local[axis] + local_id[axis]);
        let [global_id, local_id, group_id] =
            [global_id, local_id, group_id].map(|ids| Some(ids.map(|id| id as u64)));
        Party { global_id, local_id, group_id, ..self.site(mark.site()) }
    }

    fn site(&self, index: usize) -> Party {
        let site = self.checker.checks.sites[index];
        let file =
            self.checker.checks.files.get(usize::from(site.file)).cloned().unwrap_or_default();
        Party {
            action: action_name(site.action).into(),
            source_line: self.source_line(&file, site.line),
            file,
            line: site.line,
            column: site.column.into(),
            ..Party::default()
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
        Action::Branch => "branch",
        Action::UncheckedCall => "call",
        Action::Fence(_) => "fence",
        Action::Arrive | Action::Leave { .. } | Action::SubGroupBarrier => "barrier",
    }
}
