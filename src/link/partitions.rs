//! Splits optimised modules, and generates each partition's code as a job.
//!
//! lld is the generator wherever a partition runs, since every toolchain has it. An outside
//! distributor gets the clang command that does the same.

mod surroundings;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};

use super::Link;
use super::record::Record;
use crate::bitcode::file::File;
use crate::bitcode::survey::Survey;
use crate::digest::Hasher;
use crate::exec::backend::{Backend, Overheads, Place, Turn};
use crate::exec::batch::Batch;
use crate::exec::{self};
use crate::fatal::Fatal;
use crate::job::portable::{Input, Portable, Step, Tool};
use crate::job::product::Product;
use crate::job::{Cost, Job, Keys};
use crate::lld::clang::{self, Flags, Target};
use crate::lld::config::Relocation;
use crate::lld::names::Names;
use crate::report::reason::demangled;
use crate::settings::Partitions;
use crate::split::{self, Checksums, NeedsWhole, OldNames, Options, Seams};
use crate::sys::folders::{joined, path_of};
use crate::sys::threads;

/// What an lld process costs beyond the partitions in it.
const START: Cost = Cost { seconds: 0.05, peak_bytes: 0 };

/// Makes lld generate code for its inputs as they are.
const AS_THEY_ARE: &str = "-r --lto-newpm-passes=no-op-module --thinlto-single-module=.bc \
    -mllvm -thinlto-assume-merged -mllvm -disable-bitcode-version-upgrade";

/// lld's own options that reach the code generator.
const FOR_THE_GENERATOR: &str = "load-pass-plugin lto-basic-block-address-map lto-basic-block-sections \
    lto-unique-basic-block-section-names no-lto-basic-block-address-map \
    no-lto-unique-basic-block-section-names noinhibit-exec vs-diagnostics";

/// The link is then done again without partitions.
#[derive(Debug)]
pub struct CannotSplit;

impl std::fmt::Display for CannotSplit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("the optimised code cannot be split")
    }
}

/// An optimised module to split.
#[derive(Clone, Copy)]
pub struct Whole<'a> {
    pub bitcode: &'a [u8],
    pub at_most: usize,
    /// What lld's messages call it.
    pub id: &'a [u8],
    /// For a ThinLTO module: its file and name, a tag unique in the link, and the suffixes to respell.
    pub file: Option<usize>,
    pub name: &'a str,
    pub tag: &'a str,
    pub suffixes: &'a [(u64, u64)],
}

pub struct Piece {
    name: String,
    input: Input,
    is_pic: bool,
    reads_files: bool,
    /// Under split DWARF, the folder of its `.dwo` file.
    dwo_folder: Option<PathBuf>,
    source: Arc<Source>,
}

/// What the pieces of one module share.
struct Source {
    id: Vec<u8>,
    checksums: Checksums,
    seams: Seams,
}

impl Piece {
    /// lld names the file by the task's number.
    fn side_files(&self) -> Vec<PathBuf> {
        self.dwo_folder.iter().map(|folder| folder.join("1.dwo")).collect()
    }
}

pub fn split(
    link: &Link,
    whole: &Whole,
    names: &mut Names,
    record: &mut Record,
) -> Result<Vec<Piece>> {
    let threads = link.resources.local_jobs;
    let attempt = || {
        let model =
            link.config.llvm_options.iter().rfind(|option| option.name() == "relocation-model");
        let is_pic = match (model, link.config.relocation) {
            (Some(model), _) => model.value() == Some("pic"),
            (None, Relocation::OfModule) => {
                Target::read(whole.bitcode)?.is_pic(link.config).unwrap_or(false)
            }
            (None, relocation) => relocation == Relocation::Pic,
        };
        let at_least = if let Partitions::AtLeast(count) = link.partitions { count } else { 1 };
        let (Whole { at_most, tag, suffixes, .. }, relocatable) =
            (*whole, link.config.relocation == Relocation::OfModule);
        let hides_checksums = link.resources.allows_late_binding();
        let split =
            split::split(
                whole.bitcode,
                &Options {
                    at_least,
                    at_most,
                    relocatable,
                    merges_strings: merges_strings(link),
                    is_pic,
                    tag,
                    suffixes,
                    hides_checksums,
                    describes_frames: link.config.llvm_options.iter().any(|option| {
                        option.name() == "force-dwarf-frame-section" && option.is_on()
                    }),
                    listed_names: &surroundings::listed_names(link),
                    tags_elsewhere: &|tags| surroundings::tags_elsewhere(link, whole.file, tags),
                    threads,
                },
            )?;
        record.report.kept_together.extend(split.kept_together);
        split
            .seams
            .old_names
            .spellings()
            .for_each(|(seen, real)| names.add(path_of(&seen), path_of(&real)));
        let source = Arc::new(Source {
            id: whole.id.into(),
            checksums: split.checksums,
            seams: split.seams,
        });
        let piece = |number: usize| {
            let partition = &split.partitions[number];
            let label = format!("{tag}{}", partition.label);
            Ok(Piece {
                name: format!(
                    "{}partition {} ({})",
                    whole.name,
                    partition.label,
                    demangled(&partition.title)
                ),
                input: Input::from_bytes("0.bc".into(), Arc::from(&partition.bitcode[..])),
                is_pic,
                reads_files: Survey::all(&File::parse(&partition.bitcode)?)?[0].reads_files()?,
                dwo_folder: link.config.dwo_folder.as_ref().map(|folder| folder.join(label)),
                source: source.clone(),
            })
        };
        threads::map(threads, split.partitions.len(), piece)
    };
    let caught = link
        .timeline
        .phase("split", || std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt)));
    caught.unwrap_or_else(|_| Err(anyhow!("the splitter crashed"))).context(CannotSplit)
}

/// See `ObjFile::shouldMerge` in lld's `ELF/InputFiles.cpp`. `--unique` keeps input sections apart.
fn merges_strings(link: &Link) -> bool {
    let level = link.command.value("O").map(|level| level.to_string_lossy().parse::<u32>());
    (level.is_none_or(|level| level.is_ok_and(|level| level > 0))
        || link.command.has("relocatable"))
        && !link.command.has("unique")
        && !link.config.llvm_options.iter().any(|option| split::option_moves_strings(option.name()))
}

/// The object of each piece. Adds the statics that they rename to `old_names`.
pub fn generate(
    link: &Link,
    pieces: &[Piece],
    old_names: &mut OldNames,
    record: &mut Record,
) -> Result<Vec<Vec<u8>>> {
    let (resources, generator) = (&link.resources, Generator { link, pieces });
    let job = |piece: &Piece| {
        let mut key = Hasher::new("partition");
        key.digest(&resources.setting("partition"))
            .digest(&piece.input.digest)
            .number(piece.is_pic.into());
        key.bytes(piece.dwo_folder.clone().unwrap_or_default().as_os_str().as_encoded_bytes());
        let keys = if piece.reads_files { Keys::default() } else { Keys::exact(key.finish()) };
        Job {
            name: piece.name.clone(),
            size: piece.input.size,
            keys,
            remembered: resources.past().cost(&piece.name),
        }
    };
    let jobs: Vec<Job> = pieces.iter().map(job).collect();
    let objects = Mutex::new(vec![Vec::new(); pieces.len()]);
    let deliver = |job: usize, mut product: Product| {
        for file in product.side_files.iter_mut().flatten().chain([&mut product.object]) {
            pieces[job].source.checksums.restore(file);
            pieces[job].source.seams.old_names.restore_callees(file).context(CannotSplit)?;
        }
        super::deliver_side_files(&product, &pieces[job].side_files())?;
        threads::lock(&objects)[job] = product.object;
        Ok(())
    };
    let mut outcomes =
        exec::run(&resources.means(link.timeline), "back ends", &jobs, &generator, &deliver)?;
    // The cut may be to blame, and the whole module may well compile.
    if let Some(crashed) = outcomes.iter().find(|outcome| outcome.has_crashed) {
        let printed = String::from_utf8_lossy(&crashed.printed);
        let report = printed.rsplit("relto: error: ").next().unwrap_or_default();
        return Err(anyhow!("{}", report.trim_end()).context(CannotSplit));
    }
    if outcomes.iter().any(|outcome| outcome.has_failed) {
        return Err(anyhow!(NeedsWhole("a partition does not compile".into())).context(CannotSplit));
    }
    let mut objects = std::mem::take(&mut *threads::lock(&objects));
    let printed: Vec<_> =
        outcomes.iter_mut().map(|outcome| std::mem::take(&mut outcome.printed)).collect();
    let mut start = 0;
    for module in pieces.chunk_by(|one, other| Arc::ptr_eq(&one.source, &other.source)) {
        let (source, own) = (&module[0].source, start..start + module.len());
        start = own.end;
        source
            .seams
            .reword(&printed[own.clone()], &source.id, &mut record.printed)
            .context(CannotSplit)?;
        source.seams.mend(&mut objects[own], old_names).context(CannotSplit)?;
    }
    for ((job, piece), outcome) in jobs.iter().zip(pieces).zip(outcomes) {
        record.add(resources, job, &piece.input.digest, outcome, || None);
    }
    if link.keeps_temporaries() {
        let keep = |(piece, number): (&Piece, usize)| {
            fs::write(
                joined(link.command.output(), format!(".partition.{number}.bc")),
                piece.input.read()?,
            )
        };
        pieces.iter().zip(0..).try_for_each(keep)?;
    }
    Ok(objects)
}

/// Puts the statics' names back into the symbol table of the output that lld has written.
pub fn restore_names(link: &Link, old_names: &OldNames, record: &Record) -> Result<()> {
    let path = link.command.output();
    if old_names.is_empty() || record.exit_code != 0 {
        return Ok(());
    }
    let restore = || {
        let file = fs::File::options().read(true).write(true).open(path)?;
        for (start, bytes) in old_names.patches(&object::ReadCache::new(&file))? {
            file.write_all_at(&bytes, start)?;
        }
        anyhow::Ok(())
    };
    let restored = link.timeline.phase("names", restore).inspect_err(|_| _ = fs::remove_file(path));
    Ok(restored.with_context(|| format!("cannot write {}", path.display())).map_err(Fatal::of)?)
}

struct Generator<'a> {
    link: &'a Link<'a>,
    pieces: &'a [Piece],
}

impl Generator<'_> {
    /// All but the inputs and outputs.
    fn args(&self, piece: &Piece) -> Vec<OsString> {
        let config = self.link.config;
        let mut args: Vec<OsString> = AS_THEY_ARE.split(' ').map(Into::into).collect();
        args.push(format!("--lto-CGO{}", config.codegen_level).into());
        let model = format!("-relocation-model={}", if piece.is_pic { "pic" } else { "static" });
        let options =
            [&model].into_iter().chain(config.llvm_options.iter().map(|option| &option.0));
        args.extend(options.flat_map(|option| ["-mllvm".into(), option.into()]));
        args.extend(
            config
                .options
                .iter()
                .filter(|arg| arg.is_any_of(FOR_THE_GENERATOR))
                .flat_map(|arg| arg.words.clone()),
        );
        args.extend(piece.dwo_folder.iter().map(|folder| joined("--plugin-opt=dwo_dir=", folder)));
        args
    }

    fn for_distributor(&self, piece: &Piece, prefix: &str) -> Result<Option<Portable>> {
        let flags =
            Flags::of(self.link.config, &Target::read(&piece.input.read()?)?, |_| String::new());
        let Some(mut args) = flags.filter(Flags::can_take_two_steps).map(|flags| flags.generator())
        else {
            return Ok(None);
        };
        let [name, object, dwo] =
            ["0.bc", "out.o", "out.dwo"].map(|name| format!("{prefix}{name}"));
        let mut outputs = vec![object.clone()];
        for file in piece.side_files() {
            args.extend(clang::split_dwarf(&file.to_string_lossy(), &dwo));
            outputs.push(dwo.clone());
        }
        args.extend(["-o", &object, "-x", "ir", &name].map(String::from));
        Ok(Some(Portable {
            inputs: vec![Input { name, ..piece.input.clone() }],
            steps: vec![Step { tool: Tool::Clang, args, outputs }],
        }))
    }
}

impl Backend for Generator<'_> {
    fn overheads(&self) -> Overheads {
        let is_uniform = self
            .pieces
            .iter()
            .all(|piece| piece.dwo_folder.is_none() && piece.is_pic == self.pieces[0].is_pic);
        Overheads { batch: is_uniform.then_some(START), single: Some(START.seconds) }
    }

    fn run(&self, turn: &mut Turn) -> Result<()> {
        let first = &self.pieces[turn.jobs[0]];
        let mut args = self.args(first);
        for &job in turn.jobs {
            let path = turn.folder.join(format!("{job}.bc"));
            fs::write(&path, self.pieces[job].input.read()?)?;
            args.push(path.into());
        }
        // A file from an earlier link must not pass for this one's.
        first.side_files().iter().for_each(|stale| _ = fs::remove_file(stale));
        let command_for = |job: usize| {
            let kept = joined(self.link.command.output(), ".crash.bc");
            let _ = self.pieces[job].input.read().and_then(|bitcode| fs::write(&kept, bitcode));
            self.link.command_by_hand([self.args(&self.pieces[job]), vec![kept]].concat())
        };
        let digests: foldhash::HashSet<_> =
            turn.jobs.iter().map(|&job| self.pieces[job].input.digest).collect();
        let batch = Batch {
            args,
            modules: turn.jobs.iter().copied().map(Some).collect(),
            can_stream: digests.len() == turn.jobs.len(),
            preamble: &[],
            start_seconds: START.seconds,
            side_files: &|_| first.side_files(),
            check_inputs: &|| Ok(()),
            command_for: &command_for,
        };
        let result = batch.run(self.link.toolchain, turn);
        // That of the empty Full LTO module which `--lto-obj-path` makes lld compile.
        first.dwo_folder.iter().for_each(|folder| _ = fs::remove_file(folder.join("0.dwo")));
        result
    }

    fn portable(&self, job: usize, place: Place) -> Result<Option<Portable>> {
        let (piece, config) = (&self.pieces[job], self.link.config);
        let reads_options = config
            .files
            .iter()
            .any(|file| !file.option.contains("profile") || !file.option.starts_with("lto-"));
        let is_below = |path: &PathBuf| {
            path.components().all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        match place {
            _ if piece.reads_files || reads_options => Ok(None),
            Place::Distributor(prefix) => self.for_distributor(piece, prefix),
            _ if !piece.side_files().iter().all(is_below) => Ok(None),
            _ => {
                let own = ["0.bc", "--thinlto-jobs=1", "--lto-obj-path=object", "-o", "out"]
                    .map(OsString::from);
                let text = |words: Vec<OsString>| {
                    words
                        .into_iter()
                        .map(|word| word.into_string().ok())
                        .collect::<Option<Vec<_>>>()
                };
                let outputs = ["object1".into()]
                    .into_iter()
                    .chain(piece.side_files().into_iter().map(OsString::from));
                let step = text(self.args(piece).into_iter().chain(own).collect())
                    .zip(text(outputs.collect()));
                Ok(step.map(|(args, outputs)| Portable {
                    inputs: vec![piece.input.clone()],
                    steps: vec![Step { tool: Tool::Lld, args, outputs }],
                }))
            }
        }
    }

    fn check_inputs(&self, _: usize) -> Result<()> {
        self.link.check_tools()
    }
}
