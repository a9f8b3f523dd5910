//! What the kernel tells of a running process.

pub fn parent_of(pid: u32) -> Option<u32> {
    numbers(pid, [4])?[0].try_into().ok()
}

pub fn cpu_seconds(pid: u32) -> Option<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let [user, system] = numbers(pid, [14, 15])?;
    Some((user + system) as f64 / TICKS_PER_SECOND)
}

/// Higher for a process that gets less of a contested core: its niceness from 0, or the idle class.
pub fn own_rank() -> u8 {
    const IDLE: u8 = 40;
    match numbers("self", [18, 41]) {
        Some([_, policy]) if policy == libc::SCHED_IDLE as u64 => IDLE,
        Some([priority, _]) => priority.min(IDLE.into()) as u8,
        // The priorities of real-time processes are negative.
        None => 0,
    }
}

/// Fields of `/proc/PID/stat`, numbered as its manual does. The second, a name, may hold spaces.
fn numbers<const N: usize>(pid: impl std::fmt::Display, fields: [usize; N]) -> Option<[u64; N]> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let after_name = status.rsplit_once(')')?.1;
    let number = |field: &usize| after_name.split(' ').nth(field - 2)?.parse().ok();
    fields.iter().map(number).collect::<Option<Vec<u64>>>()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_parent_is_the_kernel_s() {
        let parent = std::os::unix::process::parent_id();
        assert_eq!(super::parent_of(std::process::id()), Some(parent));
    }
}
