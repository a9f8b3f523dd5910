//! How much memory is free, and how much a process has used.

use std::fs;
use std::path::Path;

/// The least of what the machine and every enclosing cgroup can still give.
pub fn available() -> u64 {
    let read = |path: &Path| fs::read_to_string(path).ok();
    let machine = read("/proc/meminfo".as_ref()).and_then(|text| field(&text, "MemAvailable:"));
    let groups = read("/proc/self/cgroup".as_ref()).unwrap_or_default();
    cgroup_room(&groups, read)
        .into_iter()
        .chain(machine.map(|kib| kib * 1024))
        .min()
        .unwrap_or(u64::MAX)
}

/// The most that a process has held at once. `process` is its id, or `self`.
pub fn peak_of(process: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    field(&status, "VmHWM:").unwrap_or(0) * 1024
}

fn cgroup_room(groups: &str, read: impl Fn(&Path) -> Option<String>) -> Option<u64> {
    let room_in = |line: &str| {
        let (_, line) = line.split_once(':')?;
        let (root, [limit, usage, reclaimable], group) = match line.split_once(':')? {
            ("", group) => {
                ("/sys/fs/cgroup", ["memory.max", "memory.current", "inactive_file"], group)
            }
            ("memory", group) => (
                "/sys/fs/cgroup/memory",
                ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
                group,
            ),
            _ => return None,
        };
        let levels = Path::new(group.trim_start_matches('/')).ancestors().filter_map(|level| {
            let folder = Path::new(root).join(level);
            let number = |name| read(&folder.join(name))?.trim().parse::<u64>().ok();
            let limit = number(limit)?;
            let cached =
                read(&folder.join("memory.stat")).and_then(|text| field(&text, reclaimable));
            Some(limit.saturating_sub(number(usage)?.saturating_sub(cached.unwrap_or(0))))
        });
        levels.min()
    };
    groups.lines().filter_map(room_in).min()
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_cgroup_counts() {
        let read = |path: &Path| {
            Some(String::from(match path.to_str()?.strip_prefix("/sys/fs/cgroup/")? {
                "a/b/memory.max" => "max\n",
                "a/memory.max" => "1000\n",
                "a/memory.current" => "700\n",
                "a/memory.stat" => "active_file 5\ninactive_file 100\n",
                _ => return None,
            }))
        };
        assert_eq!(cgroup_room("0::/a/b\n", read), Some(400));
        assert_eq!(cgroup_room("0::/c\n", read), None);
    }
}
