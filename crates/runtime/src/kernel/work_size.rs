//! From the sizes that the application gives to a checked range.

use super::Code;
use crate::device::NdRange;
use crate::{DeviceId, Result, ensure};

/// Beyond `dimensions`, offsets are 0 and sizes are 1.
#[derive(Clone, Copy, Debug)]
pub struct WorkSize {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    /// `None` leaves the choice to the device.
    pub local: Option<[usize; 3]>,
}

impl WorkSize {
    /// Whether all its work-groups have one size.
    pub(crate) fn is_uniform(&self) -> bool {
        self.local
            .is_none_or(|local| (0..3).all(|axis| self.global[axis].is_multiple_of(local[axis])))
    }

    /// `None` if there is no work-item.
    pub(super) fn resolve(self, code: &Code, device: &DeviceId) -> Result<Option<NdRange>> {
        let Self { dimensions, offset, global, local } = self;
        ensure!(
            (1..=3).contains(&dimensions),
            CL_INVALID_WORK_DIMENSION,
            "a range cannot have {dimensions} dimensions"
        );
        ensure!(
            (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some()),
            CL_INVALID_GLOBAL_OFFSET,
            "the offset {offset:?} plus the size {global:?} overflows"
        );
        if global.contains(&0) {
            return Ok(None);
        }
        ensure!(
            global.into_iter().try_fold(1, usize::checked_mul).is_some(),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "the global size {global:?} overflows"
        );
        let (summary, loaded) = (code.summary(), code.loaded()?);
        let required = summary.required_size.map(|size| size.map(|side| side as usize));
        let sub_groups = summary.required_sub_groups.map(|count| count as usize);
        let row_of = |count: usize| [count * loaded.code.sub_group_size([1; 3]), 1, 1];
        let local = local
            .or(required)
            .or(sub_groups.map(row_of))
            .unwrap_or_else(|| loaded.code.suggest_local_size(global));
        let name = &summary.name;
        ensure!(
            required.is_none_or(|required| required == local),
            CL_INVALID_WORK_GROUP_SIZE,
            "the kernel '{name}' requires the local size {:?}, not {local:?}",
            required.unwrap_or(local)
        );
        let sides = device.target().limits.work_item_sizes;
        ensure!(
            (0..3).all(|axis| local[axis] <= sides[axis] as usize),
            CL_INVALID_WORK_ITEM_SIZE,
            "the local size {local:?} exceeds {sides:?}"
        );
        let (items, limit) = (local.iter().product::<usize>(), loaded.limits.max_work_group_size);
        ensure!(
            (1..=limit).contains(&items),
            CL_INVALID_WORK_GROUP_SIZE,
            "a work-group of the kernel '{name}' has from 1 to {limit} work-items, not {items}"
        );
        let found = || items.div_ceil(loaded.code.sub_group_size(local));
        ensure!(
            sub_groups.is_none_or(|count| count == found()),
            CL_INVALID_WORK_GROUP_SIZE,
            "the kernel '{name}' requires {} sub-groups in a work-group, and {local:?} has {}",
            sub_groups.unwrap_or(0),
            found()
        );
        let is_allowed =
            !summary.uniform_groups || (0..3).all(|axis| global[axis].is_multiple_of(local[axis]));
        ensure!(
            is_allowed,
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not divide the global size {global:?}, as the kernel '{name}' needs"
        );
        Ok(Some(NdRange { dimensions, offset, global, local }))
    }
}
