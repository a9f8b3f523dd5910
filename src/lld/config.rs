//! Everything on a command line that can change what a back end produces.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::command::{Arg, CommandLine, LISTINGS, UNKNOWN};
use super::inputs::rereadable;
pub use super::llvm_options::LlvmOption;
use super::options::{PLUGIN_LLVM, is_listed};
use crate::digest::Digest;
use crate::sys::stamp::Stamped;

/// Modes in which lld does something else than link, or reads its inputs in ways not followed.
const UNSUPPORTED: &str = "chroot help lto-debug-pass-manager lto-emit-asm lto-emit-llvm \
    lto-stats-file remap-inputs remap-inputs-file reproduce thinlto-index-only \
    thinlto-object-suffix-replace thinlto-prefix-replace thinlto-single-module version";

/// Options for the back ends, besides levels and LLVM's own.
const BACK_END: &str = "disable-verify load-pass-plugin lto-aa-pipeline \
    lto-basic-block-address-map lto-basic-block-sections lto-cs-profile-file \
    lto-cs-profile-generate lto-newpm-passes lto-pgo-warn-mismatch lto-sample-profile \
    lto-unique-basic-block-section-names no-lto-basic-block-address-map no-lto-pgo-warn-mismatch \
    no-lto-unique-basic-block-section-names opt-remarks-filename opt-remarks-format \
    opt-remarks-hotness-threshold opt-remarks-passes opt-remarks-with-hotness \
    lto lto-known-safe-vtables lto-validate-all-vtables-have-type-infos \
    lto-whole-program-visibility no-lto-validate-all-vtables-have-type-infos \
    no-lto-whole-program-visibility noinhibit-exec vs-diagnostics";

/// Of those, the ones that add up. Of any other, lld takes the last.
const REPEATABLE: &str = "load-pass-plugin lto-known-safe-vtables";

/// Of those, the ones that can run any pass at all.
const ANY_PASS: &str = "load-pass-plugin lto-newpm-passes";

/// Under these, or any that reads a file, a symbol's name can change its code.
const NAME_AWARE: &str = "dwo_dir lto-aa-pipeline lto-cs-profile-generate lto-newpm-passes lto-obj-path opt-remarks-filename";

/// LTO options that are read elsewhere in this file, or that no back end sees.
const OTHERWISE_KNOWN: &str =
    "lto-O lto-CGO lto-obj-path thinlto-emit-imports-files thinlto-emit-index-files thinlto-jobs";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relocation {
    Pic,
    Static,
    /// Under `-r`, each module's own PIC level decides.
    OfModule,
}

/// A file that back ends read.
#[derive(Clone)]
pub struct ReadFile {
    pub option: String,
    pub file: Stamped,
    pub digest: Digest,
}

#[derive(Clone)]
pub struct Config {
    pub opt_level: u8,
    pub codegen_level: u8,
    pub relocation: Relocation,
    /// In the order that lld applies them.
    pub llvm_options: Vec<LlvmOption>,
    pub options: Vec<Arg>,
    pub files: Vec<ReadFile>,
    pub dwo_folder: Option<PathBuf>,
    /// Whether names that keys leave out can later be written into an object.
    pub allows_late_binding: bool,
    /// Whether a pass may make code depend on the name of the module's file.
    pub reads_module_name: bool,
    /// All of the above as text, for keys and for `relto explain`. Files stand by their content.
    pub description: Vec<String>,
}

impl Config {
    /// An error is a reason to leave the link to lld.
    pub fn of(command: &CommandLine) -> Result<Self> {
        check_supported(command)?;
        let level = |name: &str, default: u8| match command.last(name) {
            Some(arg) => arg
                .text()
                .to_str()
                .and_then(|text| text.parse().ok())
                .filter(|&level| level <= 3)
                .context("a bad LTO level"),
            None => Ok(default),
        };
        let opt_level = level("lto-O", 2)?;
        let cpu = command.last("mcpu").map(|arg| Ok(format!("-mcpu={}", text(arg.text())?)));
        let others = command
            .values(PLUGIN_LLVM)
            .chain(command.values("mllvm"))
            .map(|option| text(option).map(String::from));
        let mut config = Self {
            opt_level,
            codegen_level: level("lto-CGO", opt_level.max(2))?,
            relocation: if command.has("relocatable") {
                Relocation::OfModule
            } else if command.has("shared") || command.is_on("pie") {
                Relocation::Pic
            } else {
                Relocation::Static
            },
            llvm_options: cpu
                .into_iter()
                .chain(others)
                .map(|option| option.map(LlvmOption))
                .collect::<Result<_>>()?,
            options: options_in_force(command),
            files: Vec::new(),
            dwo_folder: command.path("dwo_dir").map(PathBuf::from),
            allows_late_binding: false,
            reads_module_name: false,
            description: Vec::new(),
        };
        config.describe(command)?;
        config.allows_late_binding = config.files.is_empty()
            && !command.has(NAME_AWARE)
            && config.llvm_options.iter().all(LlvmOption::is_name_blind);
        config.reads_module_name = config.options.iter().any(|arg| arg.is_any_of(ANY_PASS))
            || config.llvm_options.iter().any(LlvmOption::reads_module_name);
        Ok(config)
    }

    pub fn check_unchanged(&self) -> Result<()> {
        self.files.iter().try_for_each(|read| read.file.check())
    }

    fn describe(&mut self, command: &CommandLine) -> Result<()> {
        let mut words = vec![
            format!("--lto-O{}", self.opt_level),
            format!("--lto-CGO{}", self.codegen_level),
            String::from(match self.relocation {
                Relocation::Pic => "-pie or -shared",
                Relocation::Static => "-no-pie",
                Relocation::OfModule => "-r",
            }),
        ];
        for option in &self.llvm_options {
            ensure!(
                !option.needs_whole_link(),
                "-mllvm {} needs every module in one process",
                option.0
            );
            // A back end's messages are all replayed on standard error.
            ensure!(
                !option.name().starts_with("pass-remarks"),
                "-mllvm {} prints to standard output",
                option.0
            );
            // No list says which options read files, so any value that names one counts.
            let values = option
                .value()
                .into_iter()
                .flat_map(|value| value.split(',').chain(value.contains(',').then_some(value)));
            let mut word = format!("-mllvm {}", option.0);
            for value in values.filter(|value| Path::new(value).is_file()) {
                word += &read_file(&mut self.files, option.name(), value.as_ref())?;
            }
            words.push(word);
        }
        for arg in &self.options {
            let reads_file = match arg.name.as_str() {
                "lto-sample-profile" | "load-pass-plugin" => true,
                "lto-cs-profile-file" => !command.has("lto-cs-profile-generate"),
                "lto-basic-block-sections" => {
                    !matches!(text(arg.text())?, "all" | "none" | "labels")
                }
                _ => false,
            };
            let is_searched_for =
                arg.name == "load-pass-plugin" && !text(arg.text())?.contains('/');
            ensure!(
                !is_searched_for,
                "the pass plugin {} is not named by a path",
                arg.text().display()
            );
            words.push(match &arg.value {
                Some(path) if reads_file => format!(
                    "--{}{}",
                    arg.name,
                    read_file(&mut self.files, &arg.name, path.as_ref())?
                ),
                Some(value) if arg.name != "opt-remarks-filename" => {
                    format!("--{}={}", arg.name, text(value)?)
                }
                _ => format!("--{}", arg.name),
            });
        }
        // Its files would be written only as a by-product, with names changed since.
        words.extend(command.has("lto-obj-path").then(|| "--lto-obj-path".into()));
        if let Some(folder) = &self.dwo_folder {
            words.push(format!("--plugin-opt=dwo_dir={}", text(folder.as_os_str())?));
        }
        self.description = words;
        Ok(())
    }
}

/// The back ends' options that nothing later overrides. An empty value turns an option off.
fn options_in_force(command: &CommandLine) -> Vec<Arg> {
    let is_in_force = |arg: &&Arg| {
        let name = arg.name.trim_start_matches("no-");
        let last = command.last(&format!("{name} no-{name}"));
        is_listed(REPEATABLE, name)
            || last.is_some_and(|last| std::ptr::eq(last, *arg))
                && arg.value.as_ref().is_none_or(|value| !value.is_empty())
    };
    command.args.iter().filter(|arg| arg.is_any_of(BACK_END)).filter(is_in_force).cloned().collect()
}

/// Returns how the description names it.
fn read_file(files: &mut Vec<ReadFile>, option: &str, path: &Path) -> Result<String> {
    let file = rereadable(path)?;
    let digest =
        Digest::of_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    files.push(ReadFile { option: option.into(), file, digest });
    Ok(format!(" (content {digest})"))
}

fn text(value: &OsStr) -> Result<&str> {
    value.to_str().with_context(|| format!("the LTO option {} is not UTF-8", value.display()))
}

fn check_supported(command: &CommandLine) -> Result<()> {
    if let Some(arg) = command.last(UNSUPPORTED) {
        bail!("{} is left to lld", arg.words[0].display());
    }
    for arg in &command.args {
        let name = arg.name.trim_start_matches("no-");
        let is_lto = ["lto", "thinlto", "opt-remarks"].iter().any(|start| name.starts_with(start));
        let is_known =
            || arg.is_taken_over() || arg.is_any_of(BACK_END) || arg.is_any_of(OTHERWISE_KNOWN);
        ensure!(
            name != UNKNOWN && (!is_lto || is_known()),
            "the option {} is unknown",
            arg.words.join(OsStr::new(" ")).display()
        );
    }
    ensure!(
        command.value("rsp-quoting").is_none_or(|style| style == "posix"),
        "response files have Windows quoting"
    );
    // relto corrects the names in these after lld has written them, or as it relays standard output.
    for path in LISTINGS.split(' ').filter_map(|option| command.path(option)) {
        let is_relayed = ["/dev/null", "/dev/stdout", "/dev/stderr"].map(Path::new).contains(&path);
        let is_special = path.metadata().is_ok_and(|file| !file.is_file());
        ensure!(is_relayed || !is_special, "{} is not a regular file", path.display());
    }
    let output = command.output();
    let is_special =
        output == Path::new("-") || output.metadata().is_ok_and(|file| !file.is_file());
    ensure!(!is_special, "the output is not a regular file");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::command::tests::parsed;
    use super::*;

    fn described(line: &str) -> Vec<String> {
        Config::of(&parsed(line)).unwrap().description
    }

    #[test]
    fn spellings_of_one_option_are_described_alike() {
        assert_eq!(
            described("-plugin-opt=O3 -plugin-opt=-x -shared"),
            described("--lto-O3 -mllvm -x -pie --gc-sections")
        );
        assert_ne!(described("-pie"), described("-pie -no-pie"));
    }

    #[test]
    fn the_last_spelling_wins() {
        for (line, in_force) in [
            ("--lto-sample-profile=gone -plugin-opt=sample-profile=", "-no-pie"),
            ("--lto-cs-profile-file=gone --lto-cs-profile-file=", "-no-pie"),
            ("--lto-newpm-passes=dce --lto-newpm-passes=", "-no-pie"),
            ("--opt-remarks-filename a --plugin-opt=opt-remarks-filename=", "-no-pie"),
            (
                "--lto-basic-block-sections=gone --lto-basic-block-sections=all",
                "--lto-basic-block-sections=all",
            ),
            (
                "--no-lto-basic-block-address-map --lto-basic-block-address-map",
                "--lto-basic-block-address-map",
            ),
            ("--lto-O3 -plugin-opt=O1", "--lto-O1"),
        ] {
            assert_eq!(described(line), described(in_force), "{line}");
        }
    }

    #[test]
    fn what_is_not_understood_is_refused_by_name() {
        for option in [
            "--lto-new-thing",
            "-plugin-opt=thing",
            "--thinlto-index-only",
            "-mllvm -print-after-all",
        ] {
            let error = Config::of(&parsed(option)).err().unwrap().to_string();
            assert!(error.contains(option), "{error}");
        }
    }
}
