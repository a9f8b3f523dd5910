//! Sizes, durations and switches as people write them.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;

/// The letters at its end, and what is before them.
fn number_and_unit(text: &str) -> (&str, String) {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    (number.trim_end(), unit.to_ascii_lowercase())
}

/// A unit is required: a bare `10` could mean bytes or gigabytes.
pub fn size(text: &str) -> Result<u64> {
    let (number, unit) = number_and_unit(text);
    // `10G` is binary, as in lld's cache policy.
    let binary = if unit.len() == 1 && unit != "b" { "ib" } else { "" };
    let size =
        format!("{number}{unit}{binary}").parse::<ByteSize>().ok().filter(|_| !unit.is_empty());
    size.map(|size| size.as_u64()).context("expected a size with a unit, such as 50KiB or 10GB")
}

/// A bare number is of seconds.
pub fn duration(text: &str) -> Result<Duration> {
    // Deadlines are computed from these, and must not overflow the clock.
    const LONGEST: f64 = 1e9;
    // `humantime` refuses some fractions, such as `.5s` and `0.0001h`, so it reads the unit alone.
    let (number, unit) = number_and_unit(text);
    let one = humantime::parse_duration(&format!("1{}", if unit.is_empty() { "s" } else { &unit }));
    let number = number.parse::<f64>().ok().filter(|number| *number >= 0.0);
    let seconds = number.zip(one.ok()).map(|(number, one)| number * one.as_secs_f64());
    let seconds = seconds.context("expected a duration such as 500ms, 30s, 10m or 1h")?;
    Ok(Duration::from_secs_f64(seconds.min(LONGEST)))
}

pub fn switch(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => bail!("expected true or false (or 1, 0, yes, no, on, off)"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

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

    const NUMBER: &str = r"[0-9]{1,22}(\.[0-9]{0,12})?|\.[0-9]{1,12}";

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn every_spelling_of_a_size_keeps_its_value(number in NUMBER, gap in "[ \t\u{a0}]{0,2}", unit in "(?i-u)b|[kmgt](b|i|ib)?") {
            let lower = unit.to_lowercase();
            let base: f64 = if &lower[1..] == "b" { 1000.0 } else { 1024.0 };
            let power = "bkmgt".find(&lower[..1]).unwrap() as i32;
            let bytes = (number.parse::<f64>().unwrap() * base.powi(power)) as u64;
            let read = size(&format!("{number}{gap}{unit}")).unwrap();
            prop_assert!(read.abs_diff(bytes) <= bytes >> 50, "{read} is not {bytes}");
        }

        #[test]
        fn every_spelling_of_a_duration_keeps_its_value(number in NUMBER, gap in " ?", unit in 0..5usize) {
            let (unit, seconds) = [("", 1.0), ("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)][unit];
            let expected = Duration::from_secs_f64((number.parse::<f64>().unwrap() * seconds).min(1e9));
            prop_assert_eq!(duration(&format!("{number}{gap}{unit}")).unwrap(), expected);
        }
    }
}
