//! Dividing a device into sub-devices.

use std::sync::Arc;

use opencl_sys::*;

use crate::{DeviceId, Result, bail, ensure};

const NEXT: cl_device_affinity_domain = CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE;

/// A way to divide a device's compute units.
#[derive(Clone, Debug)]
pub enum Partition {
    Equally(u32),
    ByCounts(Vec<u32>),
    ByAffinity(cl_device_affinity_domain),
    /// One sub-device of the compute units with these indices.
    ByNames(Vec<u32>),
}

/// How property lists name partitions: in the core API, or in `cl_ext_device_fission`.
pub struct Spelling {
    equally: u64,
    by_counts: u64,
    by_affinity: u64,
    by_names: Option<u64>,
    /// For each bit of `cl_device_affinity_domain`, from the lowest.
    domains: [u64; 6],
}

impl Spelling {
    pub const CORE: Self = Self {
        equally: CL_DEVICE_PARTITION_EQUALLY as u64,
        by_counts: CL_DEVICE_PARTITION_BY_COUNTS as u64,
        by_affinity: CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN as u64,
        by_names: None,
        domains: [1, 2, 4, 8, 16, 32],
    };

    pub const FISSION: Self = Self {
        equally: CL_DEVICE_PARTITION_EQUALLY_EXT,
        by_counts: CL_DEVICE_PARTITION_BY_COUNTS_EXT,
        by_affinity: CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN_EXT,
        by_names: Some(CL_DEVICE_PARTITION_BY_NAMES_EXT),
        domains: [
            CL_AFFINITY_DOMAIN_NUMA_EXT as u64,
            CL_AFFINITY_DOMAIN_L4_CACHE_EXT as u64,
            CL_AFFINITY_DOMAIN_L3_CACHE_EXT as u64,
            CL_AFFINITY_DOMAIN_L2_CACHE_EXT as u64,
            CL_AFFINITY_DOMAIN_L1_CACHE_EXT as u64,
            CL_AFFINITY_DOMAIN_NEXT_FISSIONABLE_EXT as u64,
        ],
    };

    /// Takes no more words than the partition has.
    pub fn read(&self, mut words: impl Iterator<Item = u64>) -> Result<Partition> {
        let count = |word: u64| word.try_into().unwrap_or(u32::MAX);
        let kind = words.next().unwrap_or(0);
        if kind == self.equally {
            Ok(Partition::Equally(words.next().map_or(0, count)))
        } else if kind == self.by_counts {
            Ok(Partition::ByCounts(words.take_while(|word| *word != 0).map(count).collect()))
        } else if Some(kind) == self.by_names {
            Ok(Partition::ByNames(words.map(count).take_while(|name| *name != u32::MAX).collect()))
        } else if kind == self.by_affinity {
            let name = words.next();
            Ok(Partition::ByAffinity(
                self.domains
                    .iter()
                    .position(|known| Some(*known) == name)
                    .map_or(0, |bit| 1 << bit),
            ))
        } else {
            bail!(CL_INVALID_VALUE, "{kind:#x} is not a way to partition a device")
        }
    }

    /// The property list that made a sub-device.
    pub(crate) fn origin_of(&self, device: &DeviceId) -> Vec<u64> {
        let list = |kind, values: &[u32], end| {
            [kind]
                .into_iter()
                .chain(values.iter().copied().map(u64::from))
                .chain([end, 0])
                .collect()
        };
        match device.origin.as_ref().map(|(_, partition)| partition) {
            None => vec![0],
            Some(Partition::Equally(size)) => vec![self.equally, (*size).into(), 0],
            Some(Partition::ByCounts(counts)) => list(self.by_counts, counts, 0),
            Some(Partition::ByAffinity(domain)) => {
                vec![self.by_affinity, self.domains[domain.trailing_zeros() as usize], 0]
            }
            Some(Partition::ByNames(names)) => {
                list(CL_DEVICE_PARTITION_BY_NAMES_EXT, names, u64::MAX)
            }
        }
    }

    /// The ways in which a device can be partitioned, or a lone 0.
    pub(crate) fn kinds(&self, device: &DeviceId) -> Vec<u64> {
        if !device.can_be_partitioned() {
            return vec![0];
        }
        let by_affinity = (device.affinity_domains() != 0).then_some(self.by_affinity);
        [self.equally, self.by_counts].into_iter().chain(by_affinity).chain(self.by_names).collect()
    }

    pub(crate) fn domains(&self, device: &DeviceId) -> Vec<u64> {
        (0..self.domains.len())
            .filter(|bit| device.affinity_domains() >> bit & 1 != 0)
            .map(|bit| self.domains[bit])
            .collect()
    }
}

impl DeviceId {
    pub(crate) fn can_be_partitioned(&self) -> bool {
        self.properties().shares_host_memory && self.properties().compute_units > 1
    }

    /// Those that divide the device.
    pub(crate) fn affinity_domains(&self) -> cl_device_affinity_domain {
        let known = (0..NEXT.ilog2())
            .map(|bit| 1 << bit)
            .filter(|domain| self.properties().affinity_domains & domain != 0);
        match known.filter(|domain| self.device.affinity_groups(*domain).len() > 1).sum() {
            0 => 0,
            dividing => dividing | NEXT,
        }
    }

    pub fn partition(self: &Arc<Self>, mut partition: Partition) -> Result<Vec<Arc<Self>>> {
        ensure!(self.can_be_partitioned(), CL_INVALID_VALUE, "the device cannot be partitioned");
        let total = self.properties().compute_units;
        let groups = match &mut partition {
            Partition::Equally(size) => {
                ensure!(*size != 0, CL_INVALID_VALUE, "a sub-device needs a compute unit");
                ensure!(
                    *size <= total,
                    CL_INVALID_DEVICE_PARTITION_COUNT,
                    "the device has {total} compute units, not {size}"
                );
                ensure!(
                    *size < total,
                    CL_DEVICE_PARTITION_FAILED,
                    "one part would be the whole device"
                );
                consecutive_groups(&vec![*size; (total / *size) as usize])
            }
            Partition::ByCounts(counts) => {
                let wanted: u64 = counts.iter().copied().map(u64::from).sum();
                ensure!(
                    (1..=total.into()).contains(&wanted),
                    CL_INVALID_DEVICE_PARTITION_COUNT,
                    "the counts add up to {wanted}, and the device has {total} compute units"
                );
                consecutive_groups(counts)
            }
            Partition::ByAffinity(domain) => {
                let dividing = self.affinity_domains();
                ensure!(
                    domain.is_power_of_two() && dividing & *domain != 0,
                    CL_INVALID_VALUE,
                    "the affinity domain {domain:#x} does not divide the device"
                );
                if *domain == NEXT {
                    // The bits run from NUMA nodes down to first-level caches.
                    *domain = 1 << dividing.trailing_zeros();
                }
                self.device.affinity_groups(*domain)
            }
            Partition::ByNames(names) => {
                let is_new_unit =
                    |(index, name): (usize, &u32)| *name < total && !names[..index].contains(name);
                ensure!(
                    !names.is_empty() && names.iter().enumerate().all(is_new_unit),
                    CL_INVALID_PARTITION_NAME_EXT,
                    "{names:?} are not distinct compute units out of {total}"
                );
                vec![names.clone()]
            }
        };
        let sub_device = |units: &Vec<u32>| {
            let origin = Some((self.clone(), partition.clone()));
            Ok(Self::new(self.platform.clone(), self.device.sub_device(units)?, origin))
        };
        groups.iter().map(sub_device).collect()
    }
}

fn consecutive_groups(counts: &[u32]) -> Vec<Vec<u32>> {
    let mut units = 0..;
    counts.iter().map(|count| units.by_ref().take(*count as usize).collect()).collect()
}
