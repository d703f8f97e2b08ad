//! What Linux says about the machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

use oxcl_runtime::cl::*;

use crate::mapping::page_size;

/// The domains that the device may be partitioned by, widest first, each with its cache level.
pub const DOMAINS: [(cl_device_affinity_domain, Option<u64>); 5] = [
    (CL_DEVICE_AFFINITY_DOMAIN_NUMA, None),
    (CL_DEVICE_AFFINITY_DOMAIN_L4_CACHE, Some(4)),
    (CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE, Some(3)),
    (CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE, Some(2)),
    (CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE, Some(1)),
];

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

/// Keeps the calling thread on `cpus`, and out of the application's asynchronous signals.
pub fn confine_thread(cpus: &[usize]) {
    // SAFETY: all zeros is a valid set of either kind, and the calls stay inside the sets.
    unsafe {
        let mut set = std::mem::zeroed();
        for &cpu in cpus.iter().filter(|&&cpu| cpu < libc::CPU_SETSIZE as usize) {
            libc::CPU_SET(cpu, &mut set);
        }
        libc::sched_setaffinity(0, size_of::<libc::cpu_set_t>(), &raw const set);
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&raw mut signals);
        for kept in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGPROF] {
            libc::sigdelset(&raw mut signals, kept);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const signals, std::ptr::null_mut());
    }
}

fn read(path: &str) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

fn cpu_file(cpu: usize, name: &str) -> Option<String> {
    read(&format!("/sys/devices/system/cpu/cpu{cpu}/{name}"))
}

pub fn physical_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    pages as u64 * page_size() as u64
}

pub struct Processor {
    pub name: String,
    /// The maker's PCI vendor id.
    pub vendor_id: u32,
    pub clock_mhz: u32,
    /// The last level's, in bytes.
    pub cache_size: u64,
    pub cache_line_size: u32,
}

impl Processor {
    pub fn describe(cpu: usize) -> Self {
        // The kernel makes this file as it is read, slowly, so stop after the first processor.
        let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|file| {
            BufReader::new(file).lines().map_while(Result::ok).take_while(|line| !line.is_empty())
        });
        let info: BTreeMap<_, _> = lines
            .filter_map(|line| {
                line.split_once(':').map(|(k, v)| (k.trim().into(), v.trim().into()))
            })
            .collect::<BTreeMap<String, String>>();
        let top_khz = cpu_file(cpu, "cpufreq/cpuinfo_max_freq").and_then(|khz| khz.parse().ok());
        let current_mhz = || info.get("cpu MHz")?.split('.').next()?.parse().ok();

        let line_size = cache_file(cpu, 0, "coherency_line_size").and_then(|n| n.parse().ok());
        Self {
            name: info.get("model name").map_or(std::env::consts::ARCH, String::as_str).to_owned(),
            vendor_id: match info.get("vendor_id").map(String::as_str) {
                Some("GenuineIntel") => 0x8086,
                Some("AuthenticAMD") => 0x1022,
                _ if cfg!(target_arch = "aarch64") => 0x13b5,
                _ => 0,
            },
            clock_mhz: top_khz.map(|khz: u32| khz / 1000).or_else(current_mhz).unwrap_or(1000),
            cache_size: last_cache_bytes(),
            cache_line_size: line_size.unwrap_or(64),
        }
    }
}

/// Programs take a device with Intel's name for one of its GPUs, and count on their sub-groups and lockstep.
pub fn without_maker(model: &str) -> String {
    let words: Vec<_> = model.split_whitespace().filter(|word| !word.contains("Intel")).collect();
    words.join(" ")
}

/// The size of the first processor's largest cache.
pub fn last_cache_bytes() -> u64 {
    static BYTES: LazyLock<u64> = LazyLock::new(|| {
        let kib = |index| cache_file(0, index, "size")?.strip_suffix('K')?.parse::<u64>().ok();
        (0..).map_while(kib).max().unwrap_or(32 << 10) << 10
    });
    *BYTES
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_model_is_named_without_intel() {
        assert_eq!(
            super::without_maker("12th Gen Intel(R) Core(TM) i7-1260P"),
            "12th Gen Core(TM) i7-1260P"
        );
        assert_eq!(super::without_maker("AMD EPYC 7R13"), "AMD EPYC 7R13");
    }
}
