//! Empty modules added at the end of a link, each of which lets one more object into it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use relto_base::paths::path_of;
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_bitcode::stub;

use crate::command::CommandLine;
use crate::error::Obstacle;
use crate::inputs::Bitcode;
use crate::names::{Names, Patterns, thin_object};
use crate::options::Opt;
use crate::scratch::Scratch;

#[derive(Default)]
pub struct Placeholders {
    paths: Vec<PathBuf>,
}

impl Placeholders {
    /// They take their target from `like`.
    pub fn new(scratch: &Scratch, like: &Bitcode, count: usize) -> Result<Self> {
        let bytes = like.slice.read()?;
        let file = File::parse(&bytes)?;
        let (headers, folder) = (ModuleHeader::all(&file)?, scratch.folder("placeholders")?);
        // Scripts pick out lld's own LTO object by this ending.
        let paths: Vec<_> =
            (0..count).map(|number| folder.join(format!("{number}.lto.o"))).collect();
        for (number, path) in paths.iter().enumerate() {
            fs::write(path, stub::placeholder(&file, &headers[0], number))?;
        }
        Ok(Self { paths })
    }

    pub fn args(&self, command: &CommandLine) -> Vec<OsString> {
        let format =
            (command.has(Opt::Format) && !self.paths.is_empty()).then(|| "--format=default".into());
        format.into_iter().chain(self.paths.iter().map(Into::into)).collect()
    }

    /// Of the one that has this identifier.
    pub fn number_of(&self, id: &[u8]) -> Option<usize> {
        let path = path_of(id);
        let number = path.file_name()?.to_str()?.strip_suffix(".lto.o")?.parse().ok()?;
        (self.paths.get::<usize>(number)? == path).then_some(number)
    }

    /// Notes in `names` what plain lld would call the objects that the first of them bring in.
    pub fn name(
        &self,
        output: &Path,
        patterns: &Patterns,
        real_names: &[PathBuf],
        names: &mut Names,
    ) -> Result<()> {
        ensure!(
            real_names.len() <= self.paths.len(),
            Obstacle("there are more objects than placeholders".into())
        );
        self.paths.iter().for_each(|path| names.hide(path));
        for (path, real) in self.paths.iter().zip(real_names) {
            let seen = thin_object(path.as_os_str(), output);
            ensure!(
                !patterns.tell_apart(&seen, real),
                Obstacle(format!("a linker script goes by the name of {}", real.display()))
            );
            names.add(seen, real);
        }
        Ok(())
    }
}
