//! Sizes, durations and switches as people write them.

use std::time::Duration;

use anyhow::{Context, Result, bail};

fn number_and_unit(text: &str) -> Option<(f64, &str)> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    Some((text[..digits].parse().ok()?, text[digits..].trim()))
}

/// A unit is required: a bare `10` could mean bytes or gigabytes.
pub fn size(text: &str) -> Result<u64> {
    const EXPECTED: &str = "expected a size with a unit, such as 50KiB or 10GB";
    let (number, unit) = number_and_unit(text).context(EXPECTED)?;
    let unit = unit.to_ascii_lowercase();
    if unit == "b" {
        return Ok(number as u64);
    }
    let power = unit.chars().next().and_then(|prefix| "kmgt".find(prefix)).context(EXPECTED)?;
    let base: f64 = match &unit[1..] {
        "b" => 1000.0,
        "" | "i" | "ib" => 1024.0,
        _ => bail!(EXPECTED),
    };
    Ok((number * base.powi(power as i32 + 1)) as u64)
}

pub fn duration(text: &str) -> Result<Duration> {
    const EXPECTED: &str = "expected a duration such as 500ms, 30s, 10m or 1h";
    let (number, unit) = number_and_unit(text).context(EXPECTED)?;
    let seconds = match unit {
        "ms" => 0.001,
        "" | "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        _ => bail!(EXPECTED),
    };
    // Deadlines are computed from these, and must not overflow the clock.
    const LONGEST: f64 = 1e9;
    Ok(Duration::from_secs_f64((number * seconds).min(LONGEST)))
}

pub fn switch(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => bail!("expected true or false (or 1, 0, yes, no, on, off)"),
    }
}

pub fn format_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    match ["B", "KiB", "MiB", "GiB", "TiB"][power as usize] {
        "B" => format!("{bytes} B"),
        unit => format!("{:.1} {unit}", bytes as f64 / 1024f64.powi(power as i32)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_unit() {
        assert_eq!(size("50KiB").unwrap(), 51_200);
        assert_eq!(size("10 GB").unwrap(), 10_000_000_000);
        assert_eq!(size("1.5m").unwrap(), 1_572_864);
        assert_eq!(size("7B").unwrap(), 7);
        for bad in ["10", "", "GB", "-1GB", "1XB", "1gé", "1..2GB"] {
            assert!(size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn durations_default_to_seconds() {
        assert_eq!(duration("90").unwrap(), Duration::from_secs(90));
        assert_eq!(duration("250ms").unwrap(), Duration::from_millis(250));
        assert!(duration("soon").is_err());
    }
}
