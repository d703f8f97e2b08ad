//! What Windows says about the machine. A CPU's number is that within its group, after those of all groups before.

use std::ptr::null_mut;

use windows_registry::LOCAL_MACHINE;
use windows_sys::Win32::System::SystemInformation::*;
use windows_sys::Win32::System::Threading::*;

use crate::Processor;

pub(super) const GROUP_SIZE: usize = 64;

pub fn allowed_cpus() -> Vec<usize> {
    let (mut own, mut all) = (0, 0);
    // SAFETY: the outputs are valid, and the other calls have no preconditions.
    unsafe {
        GetProcessAffinityMask(GetCurrentProcess(), &mut own, &mut all);
        // Whoever narrowed the mask has tied the process to its group.
        if own != all && own != 0 {
            let mut affinity = GROUP_AFFINITY::default();
            GetThreadGroupAffinity(GetCurrentThread(), &mut affinity);
            let first = usize::from(affinity.Group) * GROUP_SIZE;
            return (0..GROUP_SIZE)
                .filter(|cpu| own >> cpu & 1 != 0)
                .map(|cpu| first + cpu)
                .collect();
        }
        let members = |group| {
            let first = usize::from(group) * GROUP_SIZE;
            first..first + GetActiveProcessorCount(group).max(1) as usize
        };
        (0..GetActiveProcessorGroupCount().max(1)).flat_map(members).collect()
    }
}

pub fn limits() -> (usize, u64) {
    let mut status =
        MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the output is valid, and states its size.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    (usize::MAX, status.ullTotalPhys)
}

pub fn processor(_cpu: usize) -> Processor {
    let Ok(key) = LOCAL_MACHINE.open(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0") else {
        return Processor::default();
    };
    Processor {
        name: key.get_string("ProcessorNameString").ok(),
        vendor: key.get_string("VendorIdentifier").ok(),
        clock_mhz: key.get_u32("~MHz").ok(),
        cache_line_size: caches().next().map(|(_, cache)| cache.LineSize.into()),
    }
}

pub fn last_cache_bytes() -> Option<u64> {
    caches().map(|(_, cache)| cache.Size.into()).max()
}

/// Each group of processors is taken to be built like the caller's.
pub fn domain_name(cpu: usize, cache_level: Option<u64>) -> Option<String> {
    let holds = |mask: &usize| mask >> (cpu % GROUP_SIZE) & 1 != 0;
    let mask = match cache_level {
        Some(level) => {
            caches().filter(|(_, cache)| u64::from(cache.Level) == level).map(|it| it.0).find(holds)
        }
        None => parts(RelationNumaNode).map(|node| node.ProcessorMask).find(holds),
    }?;
    Some(format!("{}:{mask:x}", cpu / GROUP_SIZE))
}

/// Each with the mask of the processors that share it.
fn caches() -> impl Iterator<Item = (usize, CACHE_DESCRIPTOR)> {
    // SAFETY: a part of this kind describes a cache.
    parts(RelationCache).map(|part| (part.ProcessorMask, unsafe { part.Anonymous.Cache }))
}

fn parts(
    kind: LOGICAL_PROCESSOR_RELATIONSHIP,
) -> impl Iterator<Item = SYSTEM_LOGICAL_PROCESSOR_INFORMATION> {
    let mut bytes = 0;
    // SAFETY: the first call only gives the size, and the second has that much room.
    let parts = unsafe {
        GetLogicalProcessorInformation(null_mut(), &mut bytes);
        let count = (bytes as usize).div_ceil(size_of::<SYSTEM_LOGICAL_PROCESSOR_INFORMATION>());
        let mut parts = vec![SYSTEM_LOGICAL_PROCESSOR_INFORMATION::default(); count];
        GetLogicalProcessorInformation(parts.as_mut_ptr(), &mut bytes);
        parts
    };
    parts.into_iter().filter(move |part| part.Relationship == kind)
}
