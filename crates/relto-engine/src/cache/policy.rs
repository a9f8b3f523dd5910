//! How much the cache may keep: `RELTO_MAX_SIZE`, and lld's `--thinlto-cache-policy`.
//!
//! The policy is read as `parseCachePruningPolicy` (`Support/CachePruning.cpp`) reads it.

use std::time::Duration;

use anyhow::{Context, Result, bail};

const DEFAULT_SIZE: u64 = 10 << 30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    /// The user's own setting, which holds whatever `interval` says.
    pub max_size: Option<u64>,
    /// The least time between two prunings.
    pub interval: Option<Duration>,
    /// How long an unused entry lasts.
    pub lifetime: Option<Duration>,
    pub bytes: Option<u64>,
    /// Of the space that the cache has and could still take.
    pub percent: Option<u64>,
    pub files: Option<u64>,
}

impl Policy {
    /// As in lld, a limit of zero is no limit.
    pub fn new(max_size: Option<u64>, lld_policy: &str) -> Result<Self> {
        let mut policy = Self { max_size, ..Self::default() };
        for pair in lld_policy.split_terminator(':') {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            policy.set(key, value).with_context(|| format!("--thinlto-cache-policy: `{key}`"))?;
        }
        Ok(policy)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let scaled = |units: &[(&str, u64)], expected: &'static str| {
            let number = units
                .iter()
                .find_map(|(unit, scale)| integer(value.strip_suffix(unit)?)?.checked_mul(*scale));
            number.context(expected)
        };
        let duration = || {
            scaled(
                &[("s", 1), ("m", 60), ("h", 3600)],
                "expected a duration such as 30s, 20m or 24h",
            )
            .map(Duration::from_secs)
        };
        match key {
            "prune_interval" => self.interval = Some(duration()?),
            "prune_after" => {
                self.lifetime = Some(duration()?).filter(|lifetime| !lifetime.is_zero())
            }
            "cache_size_bytes" => {
                let bytes = scaled(
                    &[
                        ("k", 1 << 10),
                        ("K", 1 << 10),
                        ("m", 1 << 20),
                        ("M", 1 << 20),
                        ("g", 1 << 30),
                        ("G", 1 << 30),
                        ("", 1),
                    ],
                    "expected a size such as 500m or 10g",
                )?;
                self.bytes = Some(if bytes == 0 { u64::MAX } else { bytes });
            }
            "cache_size_files" => {
                self.files =
                    Some(scaled(&[("", 1)], "expected a number")?).filter(|&files| files > 0)
            }
            "cache_size" => match scaled(&[("%", 1)], "expected a percentage such as 50%")? {
                101.. => bail!("expected at most 100%"),
                percent => self.percent = Some(percent).filter(|&percent| percent > 0),
            },
            _ => bail!(
                "expected prune_interval, prune_after, cache_size, cache_size_bytes or cache_size_files"
            ),
        }
        Ok(())
    }

    /// `room` is what the cache holds and what its disk has free.
    pub fn size_limit(&self, room: u64) -> u64 {
        let share = self.percent.map(|percent| room / 100 * percent);
        [self.max_size, self.bytes, share].into_iter().flatten().min().unwrap_or(DEFAULT_SIZE)
    }

    /// As `--thinlto-cache-policy` spells it, without `max_size`.
    pub fn text(&self) -> String {
        let pairs = [
            self.lifetime.map(|lifetime| format!("prune_after={}s", lifetime.as_secs())),
            self.bytes.map(|bytes| format!("cache_size_bytes={bytes}")),
            self.percent.map(|percent| format!("cache_size={percent}%")),
            self.files.map(|files| format!("cache_size_files={files}")),
        ];
        pairs.into_iter().flatten().collect::<Vec<_>>().join(":")
    }
}

/// As LLVM reads one: a prefix may give another base.
fn integer(text: &str) -> Option<u64> {
    let bases = [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2), ("0o", 8), ("0", 8), ("", 10)];
    let split = |&(prefix, base): &(&str, u32)| {
        Some((text.strip_prefix(prefix).filter(|digits| !digits.is_empty())?, base))
    };
    let (digits, base) =
        bases.iter().find_map(split).filter(|(digits, _)| !digits.starts_with('+'))?;
    u64::from_str_radix(digits, base).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_tightest_limit_holds() {
        let limit = |max_size, text| Policy::new(max_size, text).unwrap().size_limit(1000);
        assert_eq!(limit(None, ""), DEFAULT_SIZE);
        assert_eq!(limit(None, "cache_size_bytes=20G"), 20 << 30);
        assert_eq!(limit(Some(700), "cache_size_bytes=1k:cache_size=50%"), 500);
        assert_eq!(limit(Some(700), "cache_size_bytes=0:cache_size=0%"), 700);
        assert_eq!(limit(None, "cache_size_bytes=0x10k"), 16 << 10);
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn a_policy_reads_back_or_is_refused_by_key(
            key in "prune_after|cache_size|cache_size_bytes|cache_size_files|size", value in "[0-9]{0,21}[smhkg%é]?"
        ) {
            match Policy::new(None, &format!("{key}={value}")) {
                Ok(policy) => prop_assert_eq!(Policy::new(None, &policy.text()).unwrap(), policy),
                Err(error) => prop_assert!(error.to_string().contains(&key)),
            }
        }
    }
}
