//! Puts a stub in the place of every bitcode input, and asks lld how the symbols resolve.
//!
//! Stubs have the inputs' symbol tables and no code, so they resolve just as the inputs do, in a
//! moment. The listing is that of `writeToResolutionFile` (`LTO/LTO.cpp`).

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use index_vec::IndexVec;
use relto_base::digest::{Digest, Hasher};
use relto_base::os::child::Stop;
use relto_base::os::files;
use relto_base::threads;
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_bitcode::stub::stub;
use relto_lto::config::LtoConfig;
use relto_lto::pipeline::Traits;
use relto_lto::thin::module::FileId;

use crate::archive::{self, Content};
use crate::command::CommandLine;
use crate::error::{Obstacle, Refused};
use crate::inputs::{Archive, Bitcode, Inputs, member_id};
use crate::linker::{Linker, STOP_AFTER_LTO};
use crate::names::Names;
use crate::options::Opt;
use crate::remap::remap;
use crate::visibility;

/// Options that would act on the stubs as if they were the program.
pub(crate) const NOT_FOR_STUBS: &[Opt] = &[
    Opt::DwoDir,
    Opt::LtoObjPath,
    Opt::OptRemarksFilename,
    Opt::SaveTemps,
    Opt::ThinltoEmitImportsFiles,
    Opt::UnifiedLto,
];

struct Stub {
    bytes: Vec<u8>,
    /// Of the bitcode that it stands for.
    digest: Digest,
    reads_files: bool,
    traits: Traits,
}

impl Stub {
    fn of(bitcode: &Bitcode) -> Result<Self> {
        let make = || {
            let bytes = bitcode.slice.read()?;
            let file = File::parse(&bytes)?;
            let headers = ModuleHeader::all(&file)?;
            let reads: Vec<bool> =
                headers.iter().map(ModuleHeader::reads_files).collect::<Result<_>>()?;
            let header = headers.first().context("it holds no module")?;
            Ok::<_, anyhow::Error>(Self {
                bytes: stub(&file, header)?,
                traits: Traits::of(header),
                digest: Digest::of(&bytes),
                reads_files: reads.contains(&true),
            })
        };
        make().with_context(|| bitcode.name.clone())
    }
}

pub struct Stubs<'a> {
    pub(crate) inputs: &'a Inputs,
    pub(crate) args: Vec<OsString>,
    pub names: Names,
    stubs: IndexVec<FileId, Stub>,
    /// The file that each of lld's identifiers stands for.
    by_id: HashMap<Vec<u8>, FileId>,
}

pub struct Resolution {
    /// The bitcode files in the link, in order.
    pub linked: Vec<FileId>,
    /// The digest of each.
    pub contents: Vec<Digest>,
    /// Covers them and how their symbols resolve. `None` if assembly in one reads a file.
    pub digest: Option<Digest>,
    /// Of them all.
    pub traits: Traits,
    /// What lld prints before LTO.
    pub preamble: Vec<u8>,
}

impl<'a> Stubs<'a> {
    pub fn write(linker: Linker, inputs: &'a Inputs, threads: usize) -> Result<Self> {
        check_remaps(linker.command, inputs)?;
        let (files, folder) = (&inputs.bitcode, linker.scratch.folder("stubs")?);
        let stubs =
            threads::map_each::<_, _, _, Result<_>>(threads, files, |_, file| Stub::of(file))?;
        // Or lld would rebuild another release's symbol table from the stub's empty module.
        let args = ["-mllvm", "-disable-bitcode-version-upgrade"].map(Into::into).into();
        let mut all =
            Self { inputs, args, names: Names::default(), stubs, by_id: HashMap::default() };
        for (number, file) in files.iter_enumerated().filter(|(_, file)| file.archive.is_none()) {
            let path = folder.join(format!("{number}.o"));
            all.by_id.insert(path.as_os_str().as_bytes().into(), number);
            let bytes = std::mem::take(&mut all.stubs[number].bytes);
            all.replace(&file.slice.file.path, &path, &bytes)?;
        }
        for (number, archive) in inputs.archives.iter().enumerate() {
            let bytes = all.archive(archive)?;
            all.replace(&archive.path, &folder.join(format!("{number}.a")), &bytes)?;
        }
        Ok(all)
    }

    fn replace(&mut self, real: &Path, stub: &Path, bytes: &[u8]) -> Result<()> {
        self.args.push(remap(real, stub)?);
        self.names.add(stub, real);
        files::write(stub, bytes)
    }

    /// lld goes on calling a remapped archive by its first name, and so its members too.
    fn archive(&mut self, real: &Archive) -> Result<Vec<u8>> {
        let members = real.members.iter().map(|member| {
            let stub = member.bitcode.map(|file| Ok(std::mem::take(&mut self.stubs[file].bytes)));
            Ok((member.name.clone(), Content::Inside(stub.unwrap_or_else(|| member.slice.read())?)))
        });
        let bytes = archive::write(&members.collect::<Result<Vec<_>>>()?);
        for (member, written) in real.members.iter().zip(archive::members_of(&bytes)?) {
            self.by_id.extend(
                member
                    .bitcode
                    .map(|file| (member_id(&real.path, &written).into_encoded_bytes(), file)),
            );
        }
        Ok(bytes)
    }

    /// Links the stubs as far as LTO, with one more option. Returns what lld printed.
    fn link(&self, linker: Linker, folder: &Path, option: &str) -> Result<Vec<u8>> {
        let own = [option.into(), STOP_AFTER_LTO.into(), "-o".into(), folder.join("out").into()];
        let args = [linker.side_args(NOT_FOR_STUBS), self.args.clone(), own.into()].concat();
        let (exit, diagnostics) = linker.run(args, folder, &Stop::default())?;
        ensure!(exit.status.success(), Refused::with(&diagnostics));
        Ok(diagnostics)
    }

    pub fn resolve(&self, linker: Linker, config: &LtoConfig) -> Result<Resolution> {
        let folder = linker.scratch.folder("resolution")?;
        let diagnostics = self.link(linker, &folder, "--save-temps=resolution")?;

        // Each file is a line with its identifier, then a line `-r=ID,SYMBOL,FLAGS` per symbol.
        let listing = fs::read(folder.join("out.resolution.txt")).unwrap_or_default();
        let (mut hasher, mut linked, mut start) =
            (Hasher::new("resolution"), Vec::new(), b"\n".to_vec());
        for line in listing.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            if let Some(symbol) = line.strip_prefix(&start[..]) {
                hasher.number(0).bytes(symbol);
                continue;
            }
            let unknown = || {
                format!(
                    "lld linked {}, which relto did not find among the inputs",
                    String::from_utf8_lossy(line)
                )
            };
            let file = *self.by_id.get(line).with_context(unknown)?;
            hasher.number(1).digest(&self.stubs[file].digest);
            linked.push(file);
            start = [b"-r=", line, b","].concat();
        }
        if config.mentions_visibility() {
            hasher.digest(&visibility::digest(
                linker,
                self.inputs,
                &self.link(linker, &folder, "--verbose")?,
            )?);
        }
        let digest =
            linked.iter().all(|&file| !self.stubs[file].reads_files).then(|| hasher.finish());
        let contents = linked.iter().map(|&file| self.stubs[file].digest).collect();
        let mut traits = Traits::default();
        linked.iter().for_each(|&file| traits |= self.stubs[file].traits);
        let preamble = self.names.restore(&diagnostics)?;
        Ok(Resolution { linked, contents, digest, traits, preamble })
    }
}

/// lld remaps by name, so it must read no other file, or this one in another way, by that name.
fn check_remaps(command: &CommandLine, inputs: &Inputs) -> Result<()> {
    let (mut as_data, mut is_binary) = (Vec::new(), false);
    for arg in &command.args {
        match arg.option {
            Opt::Format => is_binary = arg.text() == "binary",
            Opt::Input if is_binary => as_data.push(Path::new(arg.text())),
            Opt::Library => {
                ensure!(!is_binary, Obstacle("a library is linked as binary data".into()))
            }
            _ => {}
        }
    }
    let objects = inputs.bitcode.iter().filter(|file| file.archive.is_none());
    let objects = objects.map(|file| file.slice.file.path.as_path());
    for real in objects.chain(inputs.archives.iter().map(|archive| archive.path.as_path())) {
        ensure!(
            !as_data.contains(&real),
            Obstacle(format!("{} is also linked as binary data", real.display()))
        );
        // A pattern has `?` for each `=`.
        let pattern = real.as_os_str().as_bytes();
        let is_mistaken = |other: &Path| {
            let other = other.as_os_str().as_bytes();
            other != pattern
                && other.len() == pattern.len()
                && pattern.iter().zip(other).all(|(own, other)| own == other || *own == b'=')
        };
        let others = inputs.files.iter().map(|file| file.path.as_path());
        ensure!(
            !pattern.contains(&b'=') || !others.chain(as_data.iter().copied()).any(is_mistaken),
            Obstacle(format!(
                "lld's --remap-inputs cannot tell {} from another input",
                real.display()
            ))
        );
    }
    Ok(())
}
