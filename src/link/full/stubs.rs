//! Puts a stub in the place of every bitcode input, and asks lld how the symbols resolve.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::{NOT_FOR_STUBS, visibility};
use crate::bitcode::file::File;
use crate::bitcode::stub::stub;
use crate::bitcode::survey::Survey;
use crate::digest::{Digest, Hasher};
use crate::exec::steps;
use crate::link::Link;
use crate::link::paused::Refused;
use crate::link::stand_in::remap;
use crate::lld::archive::{self, Content};
use crate::lld::command::INPUT;
use crate::lld::inputs::{Archive, Bitcode, member_id};
use crate::lld::names::Names;
use crate::sys::child::Stop;
use crate::sys::threads;

/// No identifier holds this, so lld compiles no ThinLTO module, and writes no output.
pub const STOP_AFTER_LTO: &str = "--thinlto-single-module=\x01none\x01";

struct Stub {
    bytes: Vec<u8>,
    /// Of the bitcode that it stands for.
    digest: Digest,
    reads_files: bool,
}

impl Stub {
    fn of(bitcode: &Bitcode) -> Result<Self> {
        let make = || {
            let bytes = bitcode.slice.read()?;
            let file = File::parse(&bytes)?;
            let surveys = Survey::all(&file)?;
            let reads: Vec<bool> =
                surveys.iter().map(Survey::reads_files).collect::<Result<_>>()?;
            Ok::<_, anyhow::Error>(Self {
                bytes: stub(&file, surveys.first().context("it holds no module")?)?,
                digest: Digest::of(&bytes),
                reads_files: reads.contains(&true),
            })
        };
        make().with_context(|| bitcode.name.clone())
    }
}

pub struct Stubs {
    pub args: Vec<OsString>,
    pub names: Names,
    stubs: Vec<Stub>,
    /// The file that each of lld's identifiers stands for.
    by_id: HashMap<Vec<u8>, usize>,
}

pub struct Resolution {
    /// The bitcode files in the link, in order.
    pub linked: Vec<usize>,
    /// The digest of each.
    pub contents: Vec<Digest>,
    /// Covers them and how their symbols resolve. `None` if assembly in one reads a file.
    pub digest: Option<Digest>,
    /// What lld prints before LTO.
    pub preamble: Vec<u8>,
}

impl Stubs {
    pub fn write(link: &Link) -> Result<Self> {
        check_remaps(link)?;
        let (files, folder) = (&link.inputs.bitcode, link.folder("stubs")?);
        let stubs = threads::map::<_, Result<_>>(link.resources.local_jobs, files.len(), |file| {
            Stub::of(&files[file])
        })?;
        // Or lld would rebuild another release's symbol table from the stub's empty module.
        let args = ["-mllvm", "-disable-bitcode-version-upgrade"].map(Into::into).into();
        let mut all = Self { args, names: Names::default(), stubs, by_id: HashMap::default() };
        for (number, file) in files.iter().enumerate().filter(|(_, file)| file.archive.is_none()) {
            let path = folder.join(format!("{number}.o"));
            all.by_id.insert(path.as_os_str().as_bytes().into(), number);
            let bytes = std::mem::take(&mut all.stubs[number].bytes);
            all.replace(&file.slice.file.path, &path, &bytes)?;
        }
        for (number, archive) in link.inputs.archives.iter().enumerate() {
            let bytes = all.archive(archive)?;
            all.replace(&archive.path, &folder.join(format!("{number}.a")), &bytes)?;
        }
        Ok(all)
    }

    fn replace(&mut self, real: &Path, stub: &Path, bytes: &[u8]) -> Result<()> {
        self.args.push(remap(real, stub)?);
        self.names.add(stub, real);
        crate::link::write(stub, bytes)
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
    fn link(&self, link: &Link, folder: &Path, option: &str) -> Result<Vec<u8>> {
        let own = [option.into(), STOP_AFTER_LTO.into(), "-o".into(), folder.join("out").into()];
        let args = [link.side_args(NOT_FOR_STUBS), self.args.clone(), own.into()].concat();
        let (exit, printed) =
            steps::run_logged(link.toolchain.lld(args, folder)?, folder, &Stop::default())?;
        ensure!(exit.status.success(), Refused::with(&printed));
        Ok(printed)
    }

    pub fn resolve(&self, link: &Link) -> Result<Resolution> {
        let folder = link.folder("resolution")?;
        let printed = self.link(link, &folder, "--save-temps=resolution")?;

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
        if visibility::is_in_use(link) {
            hasher.digest(&visibility::digest(link, &self.link(link, &folder, "--verbose")?)?);
        }
        let digest =
            linked.iter().all(|&file| !self.stubs[file].reads_files).then(|| hasher.finish());
        let contents = linked.iter().map(|&file| self.stubs[file].digest).collect();
        Ok(Resolution { linked, contents, digest, preamble: self.names.restore(&printed)? })
    }
}

/// lld remaps by name, so it must read no other file, or this one in another way, by that name.
fn check_remaps(link: &Link) -> Result<()> {
    let (mut as_data, mut is_binary) = (Vec::new(), false);
    for arg in &link.command.args {
        match arg.name.as_str() {
            "format" => is_binary = arg.text() == "binary",
            INPUT if is_binary => as_data.push(Path::new(arg.text())),
            "library" => ensure!(!is_binary, "a library is linked as binary data"),
            _ => {}
        }
    }
    let inputs = link.inputs;
    let objects = inputs.bitcode.iter().filter(|file| file.archive.is_none());
    let objects = objects.map(|file| file.slice.file.path.as_path());
    for real in objects.chain(inputs.archives.iter().map(|archive| archive.path.as_path())) {
        ensure!(!as_data.contains(&real), "{} is also linked as binary data", real.display());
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
            "lld's --remap-inputs cannot tell {} from another input",
            real.display()
        );
    }
    Ok(())
}
