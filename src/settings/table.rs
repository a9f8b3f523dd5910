//! Every setting, described once.

pub struct Setting {
    /// The key in the settings file. The variable is `RELTO_` and the key in capitals.
    pub key: &'static str,
    pub default: &'static str,
    pub meaning: &'static str,
}

impl Setting {
    pub fn variable(&self) -> String {
        format!("RELTO_{}", self.key.to_uppercase())
    }
}

const fn setting(key: &'static str, default: &'static str, meaning: &'static str) -> Setting {
    Setting { key, default, meaning }
}

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("cache_dir", "`relto` in `--thinlto-cache-dir`, else in the XDG cache folder", "The local cache"),
    setting("max_size", "10GiB", "The local cache's limit, with a unit: `50KiB`, `10GB`"),
    setting("read_only", "false", "Use the local cache without changing it"),
    setting("llvm", "the calling compiler's, else one on `PATH`", "The toolchain's `bin` folder"),
    setting("jobs", "the cores this process may use", "Local jobs at once; `-flto-jobs=N` wins"),
    setting("memory", "what the machine and cgroup have free", "Memory that one link's local jobs may use together, with a unit"),
    setting("backend", "auto", "What compiles modules locally: `auto`, `lld` or `clang`"),
    setting("eager", "false", "Look for reuse even where lld alone would be quicker"),
    setting("exact", "true", "Write lld's own bytes. If false, write a program that behaves as lld's, sooner"),
    setting("partitions", "off, or auto if `exact` is false", "`off`, `auto` or a number; `--lto-partitions=N` wins"),
    setting("report", "none", "A file to which each link appends one line of JSON"),
    setting("trace", "none", "A file for a Chrome trace of the link"),
    setting("verify", "false", "Also link with plain lld, and fail on a difference"),
    setting("strict", "false", "Fail a link with bitcode that would go to plain lld, giving the reason"),
    setting("disable", "false", "Run plain lld"),
    setting("remote", "none", "A shared cache (`http://`, `https://`, `s3://`), or a REAPI server (`grpc://`, `grpcs://`, `unix:`)"),
    setting("execution", "both", "With a remote: `local` (shared cache only), `remote` or `both`"),
    setting("remote_read_only", "false", "Read the shared cache without writing to it"),
    setting("remote_instance", "none", "The REAPI instance name"),
    setting("remote_headers", "none", "`name=value` pairs sent with every request, one per line"),
    setting("remote_credential_helper", "none", "A Bazel credential helper"),
    setting("remote_cloud_credentials", "false", "For S3, ask the metadata service of the instance or container for credentials"),
    setting("remote_ca", "the system's roots", "A PEM file of the authorities to trust"),
    setting("remote_client_certificate", "none", "A PEM file with the client's certificate"),
    setting("remote_client_key", "none", "A PEM file with the client's key"),
    setting("remote_platform", "none", "`name=value` platform properties, one per line or comma"),
    setting("remote_llvm", "the local toolchain's folder", "The workers' `bin` folder, or `upload` to send the local toolchain"),
    setting("remote_jobs", "1000", "Actions in flight at once"),
    setting("remote_timeout", "15s", "How long a request may go without progress"),
    setting("remote_job_timeout", "1h", "How long one action may queue and run"),
    setting("remote_keep_alive", "60s", "How often a silent connection is pinged while its actions run"),
    setting("remote_retries", "2", "Retries of a failed request"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_each_setting_once() {
        let manual = include_str!("../../docs/settings.md");
        let listed: Vec<&str> =
            manual.lines().filter(|line| line.contains("` | `RELTO_")).collect();
        let row = |setting: &Setting| {
            let Setting { key, default, meaning } = setting;
            format!("| `{key}` | `{}` | {meaning} | {default} |", setting.variable())
        };
        assert_eq!(listed, SETTINGS.iter().map(row).collect::<Vec<_>>());
    }
}
