//! Reads the LTO configuration from a command line, as each flavour's `Driver.cpp` does.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use relto_base::digest::Digest;
use relto_base::os::stamp::Stamped;
use relto_lto::config::{BackendOption, LtoConfig, Relocation};
use relto_lto::llvm_options::{ConfigFile, LlvmOption};

use crate::command::{Arg, CommandLine};
use crate::flavour::Flavour;
use crate::inputs::rereadable;
use crate::options::{Effect, Opt};
use crate::plugins;

pub struct Config {
    pub lto: LtoConfig,
    /// Its files, as they were when they were digested.
    pub stamps: Vec<Stamped>,
    /// Values of LLVM's options that would count as files, if there were any.
    pub absent: Vec<PathBuf>,
    /// Why back ends may read more than `stamps`.
    pub doubt: Option<String>,
}

impl Config {
    /// Only the `lld` that will load the plugins can tell what they need.
    pub fn add_plugin_libraries(&mut self, lld: &Path) -> Result<()> {
        for option in &self.lto.options {
            let BackendOption::PassPlugin(plugin) = option else { continue };
            for (name, path) in plugins::libraries_of(&plugin.path, lld)? {
                self.lto.plugin_libraries.push(read_file(&name, &path, &mut self.stamps)?);
            }
        }
        Ok(())
    }
}

/// An error is a reason to leave the link to lld.
pub fn read(command: &CommandLine) -> Result<Config> {
    check_supported(command)?;
    let level = |option: Opt, default: u8| {
        let Some(arg) = command.last(option) else { return Ok(default) };
        let level = arg.text().to_str().and_then(|text| text.parse().ok());
        level.filter(|&level| level <= 3).context("a bad LTO level")
    };
    let opt_level = level(Opt::LtoO, 2)?;
    let mut reader = Reader { command, stamps: Vec::new(), absent: Vec::new(), doubt: None };
    let lto = LtoConfig {
        opt_level,
        codegen_level: level(Opt::LtoCgo, opt_level.max(2))?,
        relocation: if !matches!(command.flavour, Flavour::Elf | Flavour::Wasm) {
            Relocation::Pic
        } else if command.has(Opt::Relocatable) {
            Relocation::OfModule
        } else if command.has(Opt::Shared) || command.is_on(Opt::Pie) {
            Relocation::Pic
        } else {
            Relocation::Static
        },
        llvm_options: llvm_options(command)
            .map(|text| reader.llvm_option(text?))
            .collect::<Result<_>>()?,
        options: of_driver(command)
            .into_iter()
            .map(Ok)
            .chain(in_force(command).map(|arg| reader.backend_option(arg)))
            .collect::<Result<_>>()?,
        plugin_libraries: Vec::new(),
        keeps_objects: command.has(Opt::LtoObjPath),
        dwo_folder: command.value(Opt::DwoDir).map(text).transpose()?.map(PathBuf::from),
    };
    Ok(Config { lto, stamps: reader.stamps, absent: reader.absent, doubt: reader.doubt })
}

/// In the order that lld applies them.
fn llvm_options(command: &CommandLine) -> impl Iterator<Item = Result<String>> {
    let order = match command.flavour {
        Flavour::MinGw => [Opt::Mllvm, Opt::Mcpu, Opt::PluginLlvm],
        _ => [Opt::Mcpu, Opt::PluginLlvm, Opt::Mllvm],
    };
    let rank = |arg: &Arg| order.iter().position(|&option| option == arg.option);
    let counts = |arg: &&Arg| match arg.option {
        Opt::Mcpu => command.last(Opt::Mcpu).is_some_and(|last| std::ptr::eq(last, *arg)),
        _ => rank(arg).is_some(),
    };
    let mut args: Vec<_> = command.args.iter().filter(counts).collect();
    args.sort_by_key(|arg| (arg.is_forwarded, rank(arg)));
    args.into_iter().map(|arg| match arg.option {
        Opt::Mcpu => Ok(format!("-mcpu={}", text(arg.text())?)),
        _ => text(arg.text()),
    })
}

/// What reaches the back ends of only one flavour.
fn of_driver(command: &CommandLine) -> Vec<BackendOption> {
    let (name, own) = match command.flavour {
        Flavour::Elf => return Vec::new(),
        Flavour::Coff => ("link", None),
        Flavour::MinGw => ("gnu, for MinGW", None),
        Flavour::MachO => {
            let kind = command.value(Opt::Icf).and_then(OsStr::to_str);
            let safe = kind.filter(|kind| kind.starts_with("safe"));
            ("darwin", safe.map(|kind| BackendOption::SafeIcf(kind.into())))
        }
        Flavour::Wasm => {
            let policy = command.value(Opt::UnresolvedSymbols);
            let imports = policy.is_some_and(|policy| policy == "import-dynamic");
            let allows_undefined = command.has(Opt::AllowUndefined);
            ("wasm", imports.then_some(BackendOption::ImportDynamic { allows_undefined }))
        }
    };
    [BackendOption::Driver(name)].into_iter().chain(own).collect()
}

/// lld's own options that reach the code generator, as they were spelt.
pub fn codegen_words(command: &CommandLine) -> impl Iterator<Item = OsString> {
    let args = in_force(command).filter(|arg| arg.option.effect() == Effect::Codegen);
    args.flat_map(|arg| arg.words.clone())
}

/// The back ends' options that nothing later overrides. An empty value turns an option off.
fn in_force(command: &CommandLine) -> impl Iterator<Item = &Arg> {
    let is_for_back_ends =
        |arg: &&Arg| matches!(arg.option.effect(), Effect::Backend | Effect::Codegen);
    command.args.iter().filter(is_for_back_ends).filter(|arg| {
        let adds_up = matches!(arg.option, Opt::LoadPassPlugin | Opt::LtoKnownSafeVtables);
        let is_last =
            command.last_either_way(arg.option).is_some_and(|last| std::ptr::eq(last, *arg));
        adds_up || is_last && arg.value.as_ref().is_none_or(|value| !value.is_empty())
    })
}

struct Reader<'a> {
    command: &'a CommandLine,
    stamps: Vec<Stamped>,
    absent: Vec<PathBuf>,
    doubt: Option<String>,
}

impl Reader<'_> {
    fn llvm_option(&mut self, text: String) -> Result<LlvmOption> {
        let option = LlvmOption::new(&text);
        ensure!(!option.needs_whole_link(), "-mllvm {text} needs every module in one process");
        // A back end's messages are all replayed on standard error.
        ensure!(
            !option.name().starts_with("pass-remarks"),
            "-mllvm {text} prints to standard output"
        );
        // No list says which options read files, so any value that names one counts.
        let values = option.value().into_iter();
        let values =
            values.flat_map(|value| value.split(',').chain(value.contains(',').then_some(value)));
        let mut files = Vec::new();
        for path in values.filter(|value| !value.is_empty()).map(Path::new) {
            match path.metadata() {
                Ok(file) if file.is_file() => {
                    files.push(read_file(option.name(), path, &mut self.stamps)?);
                }
                Ok(_) => self.doubt = Some(format!("-mllvm {text} names no regular file")),
                Err(_) => self.absent.push(path.into()),
            }
        }
        Ok(LlvmOption { text, files })
    }

    fn backend_option(&mut self, arg: &Arg) -> Result<BackendOption> {
        use BackendOption::*;
        let generates_profile = self.command.has(Opt::LtoCsProfileGenerate);
        let (value, is_on) = (|| text(arg.text()), !arg.option.name().starts_with("no-"));
        let mut file = || read_file(arg.option.name(), arg.text().as_ref(), &mut self.stamps);
        Ok(match arg.option {
            Opt::DisableVerify => DisableVerify,
            Opt::LoadPassPlugin => match value()? {
                name if name.contains('/') => PassPlugin(file()?),
                name => bail!("the pass plugin {name} is not named by a path"),
            },
            Opt::LtoAaPipeline => AaPipeline(value()?),
            Opt::LtoBasicBlockAddressMap | Opt::NoLtoBasicBlockAddressMap => {
                BasicBlockAddressMap(is_on)
            }
            Opt::LtoBasicBlockSections => match value()?.as_str() {
                which @ ("all" | "none" | "labels") => BasicBlockSections(which.into()),
                _ => BasicBlockSectionsList(file()?),
            },
            Opt::LtoCsProfileFile if generates_profile => CsProfileOutput(value()?),
            Opt::LtoCsProfileFile => CsProfileUse(file()?),
            Opt::LtoCsProfileGenerate => CsProfileGenerate,
            Opt::LtoKnownSafeVtables => KnownSafeVtables(value()?),
            Opt::LtoNewpmPasses => Passes(value()?),
            Opt::LtoPgoWarnMismatch | Opt::NoLtoPgoWarnMismatch => PgoWarnMismatch(is_on),
            Opt::LtoSampleProfile => SampleProfile(file()?),
            Opt::LtoUniqueBasicBlockSectionNames | Opt::NoLtoUniqueBasicBlockSectionNames => {
                UniqueBasicBlockSectionNames(is_on)
            }
            Opt::LtoValidateAllVtablesHaveTypeInfos | Opt::NoLtoValidateAllVtablesHaveTypeInfos => {
                ValidateAllVtablesHaveTypeInfos(is_on)
            }
            Opt::LtoWholeProgramVisibility | Opt::NoLtoWholeProgramVisibility => {
                WholeProgramVisibility(is_on)
            }
            Opt::NoinhibitExec => NoinhibitExec,
            Opt::OptRemarksFilename => Remarks,
            Opt::OptRemarksFormat => RemarksFormat(value()?),
            Opt::OptRemarksHotnessThreshold => RemarksHotnessThreshold(value()?),
            Opt::OptRemarksPasses => RemarksPasses(value()?),
            Opt::OptRemarksWithHotness => RemarksWithHotness,
            Opt::UnifiedLto => UnifiedLto(value()?),
            Opt::VsDiagnostics => VsDiagnostics,
            _ => return Err(unknown(arg)),
        })
    }
}

fn read_file(option: &str, path: &Path, stamps: &mut Vec<Stamped>) -> Result<ConfigFile> {
    let stamped = rereadable(path)?;
    let size = stamped.stamp.size();
    stamps.push(stamped);
    let digest =
        Digest::of_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(ConfigFile { option: option.into(), path: path.into(), size, digest })
}

fn text(value: &OsStr) -> Result<String> {
    let text = value.to_str().map(String::from);
    text.with_context(|| format!("the LTO option {} is not UTF-8", value.display()))
}

fn unknown(arg: &Arg) -> anyhow::Error {
    anyhow::anyhow!("the option {} is unknown", arg.words.join(OsStr::new(" ")).display())
}

fn check_supported(command: &CommandLine) -> Result<()> {
    if let Some(arg) = command.last_of(Opt::with_effect(Effect::Unsupported)) {
        bail!("{} is left to lld", arg.words[0].display());
    }
    if let Some(arg) = command.args.iter().find(|arg| arg.option == Opt::Unknown) {
        return Err(unknown(arg));
    }
    ensure!(
        command.flavour == Flavour::Coff
            || command.value(Opt::RspQuoting).is_none_or(|style| style == "posix"),
        "response files have Windows quoting"
    );
    ensure!(
        command.flavour != Flavour::Wasm || !command.has(Opt::ShowVersion),
        "under -v, only some releases of wasm-ld link"
    );
    ensure!(
        command.flavour != Flavour::Coff
            || command.value(Opt::Output).is_some()
            || !command.has(Opt::ModuleDefinition),
        "a module definition file may name the output"
    );
    // relto corrects the names in these after lld has written them, or as it relays standard output.
    for path in Opt::with_effect(Effect::Listing).filter_map(|option| command.path(option)) {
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
    use super::*;
    use crate::command::tests::{parsed, parsed_as};

    fn described(line: &str) -> Vec<String> {
        described_as(Flavour::Elf, line)
    }

    fn described_as(flavour: Flavour, line: &str) -> Vec<String> {
        let mut lines = Vec::new();
        read(&parsed_as(flavour, line)).unwrap().lto.walk(|line| lines.push(line));
        lines
    }

    #[test]
    fn each_flavour_is_described_with_what_its_back_ends_see() {
        for (flavour, line, description) in [
            (Flavour::Elf, "--icf=safe", "--lto-O2; --lto-CGO2; -no-pie"),
            (
                Flavour::Coff,
                "/opt:icf,LLDLTO=3 /mllvm:-a /lto-pgo-warn-mismatch:no",
                "--lto-O3; --lto-CGO3; -pie or -shared; -mllvm -a; -flavor link; \
                 --no-lto-pgo-warn-mismatch",
            ),
            (
                Flavour::MinGw,
                "-Xlink=-mllvm:-d -plugin-opt=-c -plugin-opt=mcpu=b -mllvm -a -plugin-opt=O1",
                "--lto-O1; --lto-CGO2; -pie or -shared; -mllvm -a; -mllvm -mcpu=b; -mllvm -c; \
                 -mllvm -d; -flavor gnu, for MinGW",
            ),
            (
                Flavour::MachO,
                "-mllvm -b -mcpu a -no_deduplicate --icf=safe -no_pie",
                "--lto-O2; --lto-CGO2; -pie or -shared; -mllvm -mcpu=a; -mllvm -b; \
                 -flavor darwin; --icf=safe",
            ),
            (
                Flavour::Wasm,
                "--unresolved-symbols=import-dynamic --lto-CGO0",
                "--lto-O2; --lto-CGO0; -no-pie; -flavor wasm; --unresolved-symbols=import-dynamic",
            ),
        ] {
            assert_eq!(described_as(flavour, line).join("; "), description);
        }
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
            let error = read(&parsed(option)).err().unwrap().to_string();
            assert!(error.contains(option), "{error}");
        }
    }
}
