//! The limits that this process's cgroups, and all that enclose them, put on it.

use std::fs;
use std::path::{Path, PathBuf};

use procfs::ProcessCGroups;
use procfs::process::Process;

/// The least memory that any of them can still give.
pub fn memory_room() -> Option<u64> {
    room_in(&own()?, read)
}

/// Whether any of them gets less than the usual share of a contested core.
pub fn has_low_cpu_weight() -> bool {
    own().is_some_and(|groups| has_low_weight(&groups, read))
}

fn own() -> Option<ProcessCGroups> {
    Process::myself().and_then(|own| own.cgroups()).ok()
}

fn read(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok()
}

/// The folders of version 2, and those of this controller in version 1.
fn folders<'g>(
    groups: &'g ProcessCGroups,
    controller: &'g str,
) -> impl Iterator<Item = PathBuf> + 'g {
    let root = Path::new("/sys/fs/cgroup");
    let places = groups.0.iter().filter_map(move |group| match &group.controllers[..] {
        [] => Some((root.to_owned(), &group.pathname)),
        listed => listed
            .iter()
            .any(|name| name == controller)
            .then(|| (root.join(controller), &group.pathname)),
    });
    places.flat_map(|(root, group)| {
        Path::new(group.trim_start_matches('/')).ancestors().map(move |level| root.join(level))
    })
}

fn room_in(groups: &ProcessCGroups, read: impl Fn(&Path) -> Option<String>) -> Option<u64> {
    // Past `memory.high` the kernel kills nothing, but throttles the group almost to a halt.
    const LIMITS: [&str; 3] = ["memory.max", "memory.high", "memory.limit_in_bytes"];
    let room = |folder: PathBuf| {
        let number = |name: &str| read(&folder.join(name))?.trim().parse::<u64>().ok();
        let limit = LIMITS.into_iter().filter_map(number).min()?;
        let usage = number("memory.current").or_else(|| number("memory.usage_in_bytes"))?;
        let statistics = read(&folder.join("memory.stat")).unwrap_or_default();
        let reclaimable = ["total_inactive_file", "inactive_file"]
            .into_iter()
            .find_map(|name| field(&statistics, name));
        Some(limit.saturating_sub(usage.saturating_sub(reclaimable.unwrap_or(0))))
    };
    folders(groups, "memory").filter_map(room).min()
}

fn has_low_weight(groups: &ProcessCGroups, read: impl Fn(&Path) -> Option<String>) -> bool {
    folders(groups, "cpu").any(|folder| {
        let number = |name: &str| read(&folder.join(name))?.trim().parse::<u64>().ok();
        number("cpu.idle") == Some(1)
            || number("cpu.weight").is_some_and(|weight| weight < 100)
            || number("cpu.shares").is_some_and(|shares| shares < 1024)
    })
}

/// The number after `name`, in one of the kernel's tables.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(groups: &str) -> ProcessCGroups {
        procfs::FromRead::from_read(groups.as_bytes()).unwrap()
    }

    fn read(path: &Path) -> Option<String> {
        Some(String::from(match path.to_str()?.strip_prefix("/sys/fs/cgroup/")? {
            "a/b/memory.max" | "high/memory.max" => "max\n",
            "a/memory.max" | "memory/old/memory.limit_in_bytes" => "1000\n",
            "a/memory.current" | "high/memory.current" | "memory/old/memory.usage_in_bytes" => {
                "700\n"
            }
            "a/memory.stat" => "active_file 5\ninactive_file 100\n",
            "high/memory.high" => "900\n",
            "a/cpu.weight" => "100\n",
            "slow/cpu.weight" | "idle/cpu.idle" | "cpu/old/cpu.shares" => "1\n",
            _ => return None,
        }))
    }

    #[test]
    fn the_tightest_enclosing_limit_counts() {
        assert_eq!(room_in(&listed("0::/a/b\n"), read), Some(400));
        assert_eq!(room_in(&listed("0::/high/b\n"), read), Some(200));
        assert_eq!(room_in(&listed("4:memory:/old\n0::/c\n"), read), Some(300));
        assert_eq!(room_in(&listed("0::/c\n"), read), None);
    }

    #[test]
    fn any_enclosing_cgroup_can_lower_the_weight() {
        for groups in ["0::/slow/b\n", "0::/idle\n", "3:cpu,cpuacct:/old\n"] {
            assert!(has_low_weight(&listed(groups), read), "{groups}");
        }
        assert!(!has_low_weight(&listed("0::/a/b\n"), read));
    }
}
