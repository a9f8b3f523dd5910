//! Tells `relto_lto::split` what the link allows, and makes a job of each partition.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use foldhash::HashSet;
use relto_base::paths::path_of;
use relto_base::threads;
use relto_base::trace::phase;
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_engine::action::Input;
use relto_lld::inputs::Inputs;
use relto_lld::linker::Linker;
use relto_lld::names::Names;
use relto_lld::options::Opt;
use relto_lto::clang::Target;
use relto_lto::config::{LtoConfig, Relocation};
use relto_lto::pipeline::Cut;
use relto_lto::split::{self, Checksums, Lines, Options, Seams, Stage, Tags};
use relto_lto::thin::inlined::remarks::Inlinings;
use relto_lto::thin::module::FileId;

use super::surroundings;
use crate::link::jobs::keys::KeyBase;
use crate::link::jobs::log::JobLog;
use crate::report::reason::demangled;
use crate::settings::Partitions;

/// The link is then done again without partitions.
#[derive(Debug, thiserror::Error)]
#[error("the optimised code cannot be split")]
pub struct CannotSplit;

/// A cause of `CannotSplit` that may as well be a fault of the program's.
#[derive(Debug, thiserror::Error)]
#[error("lld failed on {job}: {cause}")]
pub struct JobFailed {
    pub job: &'static str,
    pub cause: String,
}

/// A module to split.
#[derive(Clone, Copy)]
pub struct Whole<'a> {
    pub bitcode: &'a [u8],
    pub stage: Stage,
    /// At `Stage::Tail`, lld's options for it.
    pub tail: &'a [String],
    /// Whether a partition should hit when its code has only moved. Its bytes may then not be LLVM's.
    pub hides_lines: bool,
    pub at_most: usize,
    /// What lld's messages call it.
    pub id: &'a [u8],
    /// For a ThinLTO module: its file and name, a tag unique in the link, and the suffixes to respell.
    pub file: Option<FileId>,
    pub name: &'a str,
    pub tag: &'a str,
    pub suffixes: &'a [(u64, u64)],
}

impl<'a> Whole<'a> {
    /// Full LTO's one module, after the head if the pipeline is cut, and else after all of it.
    pub fn program(bitcode: &'a [u8], cut: Option<&'a Cut>) -> Self {
        Self {
            bitcode,
            stage: if cut.is_some() { Stage::Tail } else { Stage::Generate },
            tail: cut.map_or(&[], |cut| &cut.tail),
            hides_lines: false,
            at_most: usize::MAX,
            id: b"ld-temp.o",
            file: None,
            name: "",
            tag: "",
            suffixes: &[],
        }
    }
}

#[derive(Clone)]
pub struct PartitionJob {
    pub name: String,
    pub input: Input,
    pub lines: Lines,
    pub is_pic: bool,
    pub reads_files: bool,
    /// Under split DWARF, the folder of its `.dwo` file.
    pub dwo_folder: Option<PathBuf>,
    pub source: Arc<Source>,
}

/// What the partitions of one module share.
pub struct Source {
    pub id: Vec<u8>,
    pub stage: Stage,
    pub tail: Vec<String>,
    pub checksums: Checksums,
    pub seams: Seams,
    pub inlinings: Inlinings,
}

impl PartitionJob {
    /// The same partition, free to drop the statics that have these symbols.
    pub fn without(&self, dead: &HashSet<Vec<u8>>) -> Result<Self> {
        let bitcode = split::unshare(&self.input.read()?, dead)?;
        let input = Input::from_bytes(self.input.name.clone(), bitcode.into());
        let name = format!("{}, less {} dead", self.name, dead.len());
        Ok(Self { name, input, ..self.clone() })
    }

    /// lld names the file by the task's number.
    pub fn side_files(&self) -> Vec<PathBuf> {
        self.dwo_folder.iter().map(|folder| folder.join("1.dwo")).collect()
    }
}

pub struct Splitter<'a> {
    pub linker: Linker<'a>,
    pub inputs: &'a Inputs,
    pub config: &'a LtoConfig,
    pub partitions: Partitions,
    pub key_base: &'a KeyBase,
    pub threads: usize,
}

impl Splitter<'_> {
    /// Adds to `names` the statics that it renames.
    pub fn split(
        &self,
        whole: &Whole,
        names: &mut Names,
        log: &mut JobLog,
    ) -> Result<Vec<PartitionJob>> {
        let caught =
            phase("split", || catch_unwind(AssertUnwindSafe(|| self.cut(whole, names, log))));
        caught.unwrap_or_else(|_| Err(anyhow!("the splitter crashed"))).context(CannotSplit)
    }

    fn cut(&self, whole: &Whole, names: &mut Names, log: &mut JobLog) -> Result<Vec<PartitionJob>> {
        let Self { linker, inputs, config, threads, .. } = *self;
        let is_pic = self.is_pic(whole.bitcode)?;
        let options = Options {
            stage: whole.stage,
            hides_lines: whole.hides_lines,
            at_least: if let Partitions::AtLeast(count) = self.partitions { count } else { 1 },
            at_most: whole.at_most,
            relocatable: config.relocation == Relocation::OfModule,
            merges_strings: self.merges_strings(),
            is_pic,
            sets_code_model: config.llvm_option("code-model").is_some(),
            tag: whole.tag,
            suffixes: whole.suffixes,
            hides_checksums: self.key_base.allows_fix_ups,
            describes_frames: (config.llvm_options.iter())
                .any(|option| option.name() == "force-dwarf-frame-section" && option.is_on()),
            listed_names: &surroundings::listed_names(linker.command, config, inputs),
            tags_elsewhere: &|tags| self.tags_elsewhere(whole, tags),
            threads,
        };
        let split = split::split(whole.bitcode, &options)?;
        log.kept_together.extend(split.kept_together);
        for (seen, real) in split.seams.old_names.spellings() {
            names.add(path_of(&seen), path_of(&real));
        }
        let source = Arc::new(Source {
            id: whole.id.into(),
            stage: whole.stage,
            tail: whole.tail.into(),
            checksums: split.checksums,
            seams: split.seams,
            inlinings: split.inlinings,
        });
        threads::map(threads, split.partitions.len(), |number| {
            let split::Partition { label, title, bitcode, lines } = &split.partitions[number];
            Ok(PartitionJob {
                name: format!("{}partition {label} ({})", whole.name, demangled(title)),
                input: Input::from_bytes("0.bc".into(), Arc::from(&bitcode[..])),
                lines: lines.clone(),
                is_pic,
                reads_files: ModuleHeader::all(&File::parse(bitcode)?)?[0].reads_files()?,
                dwo_folder: (config.dwo_folder.as_ref())
                    .map(|folder| folder.join(format!("{}{label}", whole.tag))),
                source: source.clone(),
            })
        })
    }

    fn tags_elsewhere<'t>(&self, whole: &Whole, tags: &Tags<'t>) -> Tags<'t> {
        // To read every other module would take longer than such an edit may.
        if whole.file.is_some() && whole.stage != Stage::Generate {
            return tags.clone();
        }
        surroundings::tags_elsewhere(self.inputs, whole.file, tags, self.threads)
    }

    fn is_pic(&self, bitcode: &[u8]) -> Result<bool> {
        Ok(match (self.config.llvm_option("relocation-model"), self.config.relocation) {
            (Some(model), _) => model.value() == Some("pic"),
            (None, Relocation::OfModule) => {
                Target::read(bitcode)?.is_pic(self.config).unwrap_or(false)
            }
            (None, relocation) => relocation == Relocation::Pic,
        })
    }

    /// See `ObjFile::shouldMerge` in lld's `ELF/InputFiles.cpp`. `--unique` keeps input sections apart.
    fn merges_strings(&self) -> bool {
        let command = self.linker.command;
        let level =
            command.value(Opt::OptLevel).map(|level| level.to_string_lossy().parse::<u32>());
        (level.is_none_or(|level| level.is_ok_and(|level| level > 0))
            || command.has(Opt::Relocatable))
            && !command.has(Opt::Unique)
            && !self
                .config
                .llvm_options
                .iter()
                .any(|option| split::option_moves_strings(option.name()))
    }
}
