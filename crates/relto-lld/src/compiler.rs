//! Describes, for keys, a compiler command that someone else put together.
//!
//! Its words do not tell all. A driver also reads response files, configuration files and its
//! environment, and resolves `-march=native`; a wrapper can add anything. So the driver is asked,
//! with `-###`, what it would run.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use relto_base::digest::{Digest, Hasher};
use relto_base::env::{in_path_folders, on_path};
use relto_base::os::folders::unique_name;
use relto_lto::llvm_options::LlvmOption;

use crate::callers::{Tool, is_elf};
use crate::identity::Identity;
use crate::{plugins, response};

const OUTPUT_STEM: &str = "relto-probe";
/// These say only where the link runs, which no back end records.
const PLACES: [&str; 2] = ["-fdebug-compilation-dir=", "-fcoverage-compilation-dir="];
/// Parts of options that write files of their own, or that the back end resolves by its machine.
const OPAQUE: [&str; 5] = ["save-", "split-dwarf", "=native", "-ftime-trace", "-record-"];
/// Starts of the options for which the driver itself writes a file.
const DRIVER_WRITES: [&str; 3] = ["-fproc-stat-report", "-MJ", "-gen-"];

/// What a driver would run for a ThinLTO job.
pub struct Expansion {
    pub description: String,
    /// It is clang itself, and took arguments from nowhere but the command.
    pub is_direct: bool,
    /// The object is its only output, and does not depend on its own name.
    pub is_cacheable: bool,
}

impl Expansion {
    /// `None` if the compiler does not answer as clang's driver does.
    pub fn of(command: &[String]) -> Option<Self> {
        let folder = tempfile::tempdir().ok()?;
        let output = folder.path().join(format!("{OUTPUT_STEM}.o"));
        let mut probe = Command::new(&command[0]);
        probe.args(&command[1..]).args(["-###", "-c", "-x", "ir", "/dev/null"]);
        probe.args(["-fthinlto-index=/dev/null", "-o"]).arg(&output).stdin(Stdio::null());
        let printed = probe.output().ok().filter(|ran| ran.status.success())?.stderr;
        let printed = String::from_utf8_lossy(&printed);
        let commands: Vec<_> =
            printed.lines().filter(|line| line.starts_with(" \"")).map(words_of).collect();
        let (program, args) = commands.first()?.split_first()?;

        let mut kept = Vec::new();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            if arg == "-o" || arg == "-resource-dir" {
                args.next();
            } else if !PLACES.iter().any(|place| arg.starts_with(place)) {
                kept.push(arg);
            }
        }
        let mut hasher = Hasher::new("expansion");
        hasher.bytes(describe_compiler(program));
        kept.iter().for_each(|arg| _ = hasher.bytes(describe_argument(arg)));
        let is_opaque = |arg: &&String| {
            // Such as `-stats-file=` and `-serialize-diagnostic-file`.
            let names_a_file = arg.split('=').next().is_some_and(|name| name.ends_with("-file"));
            names_a_file || OPAQUE.iter().chain([&OUTPUT_STEM]).any(|part| arg.contains(part))
        };
        let mut llvm_options = kept.windows(2).filter(|pair| pair[0] == "-mllvm");
        let writes_more = llvm_options.any(|pair| LlvmOption::new(pair[1]).needs_whole_link())
            || command.iter().any(|arg| DRIVER_WRITES.iter().any(|start| arg.starts_with(start)));
        Some(Self {
            description: format!("what the compiler runs (content {})", hasher.finish()),
            is_direct: real_path(program).is_some_and(|real| Some(real) == real_path(&command[0]))
                && !printed.contains("Configuration file:")
                && std::env::var_os("CCC_OVERRIDE_OPTIONS").is_none(),
            is_cacheable: commands.len() == 1 && !writes_more && !kept.iter().any(is_opaque),
        })
    }
}

/// The words of a line of `-###`, each in double quotes.
fn words_of(line: &str) -> Vec<String> {
    let (mut words, mut word, mut letters) = (Vec::new(), None::<String>, line.chars());
    while let Some(letter) = letters.next() {
        match (letter, &mut word) {
            ('"', None) => word = Some(String::new()),
            ('"', Some(_)) => words.extend(word.take()),
            ('\\', Some(word)) => word.extend(letters.next()),
            (_, Some(word)) => word.push(letter),
            (_, None) => {}
        }
    }
    words
}

pub fn real_path(program: &str) -> Option<PathBuf> {
    on_path(program.as_ref())?.canonicalize().ok()
}

/// `None` for a wrapper, and for a compiler that only other machines have.
pub fn identify_clang(compiler: &str) -> Option<Identity> {
    Identity::of(&on_path(compiler.as_ref())?, Tool::Clang).ok()
}

/// By its content and its libraries' if it is here, else by its name.
pub fn describe_compiler(compiler: &str) -> String {
    let describe = |file: &Path| match Identity::of(file, Tool::Clang) {
        Ok(identity) => Some(format!("compiler (content {})", identity.digest())),
        Err(_) => {
            let kind =
                if file.metadata().ok()?.mode() & 0o111 != 0 { "compiler" } else { "script" };
            Some(format!("{kind} {compiler} (content {})", content_of(file)?))
        }
    };
    let described: Vec<_> = candidates(compiler).iter().filter_map(|file| describe(file)).collect();
    if described.is_empty() { format!("compiler {compiler}") } else { described.join(" or ") }
}

/// Every file that the name could stand for. Launchers differ in which they take: bash expands a `~`
/// in `PATH` and reads a script that is not executable, and `execvp` passes over one that fails.
fn candidates(program: &str) -> Vec<PathBuf> {
    if program.contains('/') {
        return vec![program.into()];
    }
    let at_home = |file: &Path| Some(std::env::home_dir()?.join(file.strip_prefix("./~").ok()?));
    let files = in_path_folders(program.as_ref()).flat_map(|file| [at_home(&file), Some(file)]);
    let mut seen = HashSet::new();
    files
        .flatten()
        .filter(|file| file.is_file())
        .filter(|file| file.canonicalize().is_ok_and(|real| seen.insert(real)))
        .collect()
}

/// With the content of any file that it, or a part of it, names, through response files too.
pub fn describe_argument(arg: &str) -> String {
    let inner = arg.starts_with('@').then(|| response::expand_files(&[arg.into()]).ok()).flatten();
    let inner = inner.iter().flatten().map(|word| describe_word(&word.to_string_lossy()));
    inner.fold(describe_word(arg), |text, word| {
        format!("{text} (content {})", Digest::of(word.as_bytes()))
    })
}

fn describe_word(arg: &str) -> String {
    let ends = arg.match_indices(['=', '@']).map(|(at, _)| &arg[at + 1..]);
    let items = arg.split([',', '=']).filter(|_| arg.contains(','));
    let paths = [arg].into_iter().chain(ends).chain(items);
    let digests = paths.flat_map(|path| contents_with_libraries(path.as_ref()));
    digests.fold(format!("compiler argument {arg}"), |text, digest| {
        format!("{text} (content {digest})")
    })
}

/// A file that an argument names may be a plugin.
fn contents_with_libraries(path: &Path) -> Vec<Digest> {
    let Some(own) = content_of(path) else { return Vec::new() };
    if !is_elf(path).unwrap_or(false) {
        return vec![own];
    }
    // Any dynamic program will do, which relto itself may not be.
    match plugins::libraries_of(path, "/usr/bin/env".as_ref()) {
        Ok(libraries) => [own]
            .into_iter()
            .chain(libraries.iter().filter_map(|(_, path)| content_of(path)))
            .collect(),
        // Then no other link may share this one's keys.
        Err(_) => vec![own, Digest::of(unique_name().as_bytes())],
    }
}

fn content_of(path: &Path) -> Option<Digest> {
    path.is_file().then(|| Digest::of_file(path).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_words_are_read_back() {
        assert_eq!(words_of(r#" "a b" "" "c\"\\\$""#), ["a b", "", r#"c"\$"#]);
    }
}
