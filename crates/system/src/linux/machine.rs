//! What Linux says about the machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use super::cgroup::Cgroups;
use crate::{Processor, page_size};

/// The CPUs that some thread of the process may run on, so that one pinned thread does not speak
/// for all. Never empty.
pub fn allowed_cpus() -> Vec<usize> {
    let tasks = fs::read_dir("/proc/self/task").into_iter().flatten();
    let threads = tasks.filter_map(|task| task.ok()?.file_name().to_str()?.parse().ok());
    let cpus: BTreeSet<_> = threads.chain([0]).flat_map(affinity).collect();
    if cpus.is_empty() {
        return (0..std::thread::available_parallelism().map_or(1, usize::from)).collect();
    }
    cpus.into_iter().collect()
}

/// None if the thread is gone.
fn affinity(thread: libc::pid_t) -> Vec<usize> {
    // SAFETY: all zeros is the empty set, and the calls stay inside it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sched_getaffinity(thread, size_of::<libc::cpu_set_t>(), &raw mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    }
}

/// How many threads the process can keep busy, and how many bytes of memory it can have.
pub fn limits() -> (usize, u64) {
    // SAFETY: `sysconf` has no preconditions.
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64 * page_size() as u64;
    let groups = Cgroups::of_process();
    (
        groups.cpu_limit().unwrap_or(usize::MAX),
        physical.min(groups.memory_limit().unwrap_or(u64::MAX)),
    )
}

fn read(path: &str) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

fn cpu_file(cpu: usize, name: &str) -> Option<String> {
    read(&format!("/sys/devices/system/cpu/cpu{cpu}/{name}"))
}

pub fn processor(cpu: usize) -> Processor {
    // The kernel makes this file as it is read, slowly, so stop after the first processor.
    let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|file| {
        BufReader::new(file).lines().map_while(Result::ok).take_while(|line| !line.is_empty())
    });
    let info: BTreeMap<_, _> = lines
        .filter_map(|line| line.split_once(':').map(|(k, v)| (k.trim().into(), v.trim().into())))
        .collect::<BTreeMap<String, String>>();
    let top_khz = cpu_file(cpu, "cpufreq/cpuinfo_max_freq").and_then(|khz| khz.parse().ok());
    let current_mhz = || info.get("cpu MHz")?.split('.').next()?.parse().ok();

    Processor {
        name: info.get("model name").cloned(),
        vendor: info.get("vendor_id").cloned(),
        clock_mhz: top_khz.map(|khz: u32| khz / 1000).or_else(current_mhz),
        cache_line_size: cache_file(cpu, 0, "coherency_line_size").and_then(|n| n.parse().ok()),
    }
}

/// The size of the first processor's largest cache.
pub fn last_cache_bytes() -> Option<u64> {
    let kib = |index| cache_file(0, index, "size")?.strip_suffix('K')?.parse::<u64>().ok();
    Some((0..).map_while(kib).max()? << 10)
}

fn cache_file(cpu: usize, index: usize, name: &str) -> Option<String> {
    cpu_file(cpu, &format!("cache/index{index}/{name}"))
}

/// A name that is the same for the CPUs that share a cache of that level, or else a NUMA node.
pub fn domain_name(cpu: usize, cache_level: Option<u64>) -> Option<String> {
    let Some(wanted) = cache_level else {
        let entries = fs::read_dir(format!("/sys/devices/system/cpu/cpu{cpu}")).ok()?;
        let mut names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        return names.find(|name| name.starts_with("node"));
    };
    let mut levels = (0..).map_while(|index| cache_file(cpu, index, "level")?.parse::<u64>().ok());
    cache_file(cpu, levels.position(|level| level == wanted)?, "shared_cpu_list")
}
