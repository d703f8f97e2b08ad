//! The bytes of global memory that a launch read and wrote, for the runtime's ledger.

use std::collections::BTreeMap;
use std::ops::Range;

use oxcl_runtime::audit::{self, Accesses};
use oxcl_sanitize::{Access, Action, Party};

use super::Checker;
use super::objects::Region;

impl Checker<'_> {
    /// `describe` gives the place of a site in the source.
    pub(super) fn record_footprint(&self, kernel: &str, describe: impl Fn(usize) -> Party) {
        let synchronizes = self.checks.sites.iter().any(|site| {
            matches!(site.action, Action::Access(Access { reads: true, atomic: Some(atomic), .. }) if atomic.acquires)
        });
        // It may have acquired what the host released, or be the writer itself.
        if synchronizes || self.has_unplaced_writes || self.has_run_unchecked {
            audit::excuse_host();
        }
        for object in &self.objects.all {
            let (Some(extent), Some(index)) = (&object.extent, object.region) else { continue };
            let region = &self.objects.regions[index];
            let bytes = region.touched.start.max(extent.start)..region.touched.end.min(extent.end);
            if region.is_audited && self.has_run_unchecked {
                audit::written(extent.clone());
            } else if region.is_audited && !bytes.is_empty() {
                let object = (object.name.clone(), extent.clone());
                match self.accesses(region, bytes.clone(), &describe) {
                    Some(all) => audit::record(&region.prior, kernel, &object, synchronizes, all),
                    None if region.is_written => audit::written(bytes),
                    None => {}
                }
            }
        }
    }

    /// `None` if the details are lost, or of no use.
    fn accesses(
        &self,
        region: &Region,
        bytes: Range<u64>,
        describe: impl Fn(usize) -> Party,
    ) -> Option<Vec<Accesses>> {
        let shadow = region.shadow.as_ref().filter(|_| !self.order.has_run_out())?;
        if !region.prior.may_race() && region.prior.unwritten.is_empty() {
            return None;
        }
        let mut parts = BTreeMap::<_, Vec<Range<u64>>>::new();
        shadow.each_access(bytes, |cell, mark, writes| {
            if writes || region.prior.may_race() {
                let own = parts.entry((writes, mark.is_atomic(), mark.site())).or_default();
                match own.last_mut() {
                    Some(last) if last.end == cell.start => last.end = cell.end,
                    _ => own.push(cell),
                }
            }
        });
        let accesses = parts.into_iter().map(|((writes, is_atomic, site), parts)| Accesses {
            writes,
            is_atomic,
            party: describe(site),
            parts,
        });
        Some(accesses.collect())
    }
}
