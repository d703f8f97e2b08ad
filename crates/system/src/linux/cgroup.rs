//! The limits that control groups of either version put on the process.

use std::fs;
use std::path::{Path, PathBuf};

/// The process's `/proc/self/cgroup` and `/proc/self/mountinfo`.
pub struct Cgroups {
    membership: String,
    mounts: String,
}

impl Cgroups {
    pub fn of_process() -> Self {
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        Self { membership: read("/proc/self/cgroup"), mounts: read("/proc/self/mountinfo") }
    }

    /// In bytes.
    pub fn memory_limit(&self) -> Option<u64> {
        let limit = |group: PathBuf| {
            numbers(&group, "memory.max").chain(numbers(&group, "memory.limit_in_bytes")).next()
        };
        self.groups("memory").into_iter().filter_map(limit).min()
    }

    /// How many threads the quota keeps busy: at least one.
    pub fn cpu_limit(&self) -> Option<usize> {
        let limit = |group: PathBuf| {
            let files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"];
            let mut times = files.into_iter().flat_map(|file| numbers(&group, file));
            times.next()?.checked_div(times.next()?)
        };
        self.groups("cpu").into_iter().filter_map(limit).min().map(|cpus| cpus.max(1) as usize)
    }

    /// The folders of the process's groups for a controller, and of all their visible ancestors.
    fn groups(&self, controller: &str) -> Vec<PathBuf> {
        let has_controller = |list: &str| list.split(',').any(|name| name == controller);
        let mut folders = Vec::new();
        for line in self.membership.lines() {
            let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
                continue;
            };
            for mount in self.mounts.lines() {
                let fields: Vec<_> = mount.split(' ').collect();
                let [_, _, _, root, point, .., kind, _, options] = fields[..] else { continue };
                let is_wanted = match kind {
                    "cgroup2" => controllers.is_empty(),
                    "cgroup" => has_controller(controllers) && has_controller(options),
                    _ => false,
                };
                // A container's mount shows only the part of the tree from its own group down.
                if is_wanted && let Ok(below) = Path::new(group).strip_prefix(root) {
                    folders.extend(below.ancestors().map(|folder| Path::new(point).join(folder)));
                }
            }
        }
        folders
    }
}

/// The numbers at the start of a file. "max" and -1, which stand for no limit, give none.
fn numbers(group: &Path, file: &str) -> std::vec::IntoIter<u64> {
    let text = fs::read_to_string(group.join(file)).unwrap_or_default();
    text.split_whitespace().map_while(|word| word.parse().ok()).collect::<Vec<_>>().into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limits, if each `MOUNT` stands for a folder with these files.
    fn limits(
        membership: &str,
        mounts: &str,
        files: &[(&str, &str)],
    ) -> (Option<u64>, Option<usize>) {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let mounts = mounts.replace("MOUNT", folder.path().to_str().unwrap());
        let groups = Cgroups { membership: membership.into(), mounts };
        (groups.memory_limit(), groups.cpu_limit())
    }

    #[test]
    fn the_tightest_of_nested_version_2_groups_counts() {
        let files = [
            ("job/memory.max", "1000\n"),
            ("job/cpu.max", "max 100000\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/cpu.max", "350000 100000\n"),
            ("job/step/task/memory.max", "2000\n"),
            ("other/memory.max", "5\n"),
        ];
        let mounts = "30 24 0:26 / MOUNT rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate";
        assert_eq!(limits("0::/job/step/task\n", mounts, &files), (Some(1000), Some(3)));
        assert_eq!(limits("0::/\n", mounts, &files), (None, None));
    }

    #[test]
    fn version_1_groups_are_found_inside_a_container() {
        let membership = "4:memory:/docker/1/inner\n2:cpu,cpuacct:/docker/1/inner\n0::/\n";
        let mounts = "40 36 0:36 /docker/1 MOUNT/memory ro - cgroup cgroup rw,memory
41 36 0:37 /docker/1 MOUNT/cpu ro master:9 - cgroup cgroup rw,cpu,cpuacct";
        let files = [
            ("memory/memory.limit_in_bytes", "4096\n"),
            ("memory/inner/memory.limit_in_bytes", "9223372036854771712\n"),
            ("cpu/cpu.cfs_quota_us", "50000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/inner/cpu.cfs_quota_us", "-1\n"),
            ("cpu/inner/cpu.cfs_period_us", "100000\n"),
        ];
        assert_eq!(limits(membership, mounts, &files), (Some(4096), Some(1)));
    }
}
