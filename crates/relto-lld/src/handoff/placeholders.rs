//! Empty modules added at the end of a link, each of which lets one more object into it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_bitcode::stub;

use crate::command::CommandLine;
use crate::dtlto::{Job, Plan};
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

    fn number_of(&self, job: &Job) -> Option<usize> {
        let path = Path::new(&job.inputs[0]);
        let number = path.file_name()?.to_str()?.strip_suffix(".lto.o")?.parse().ok()?;
        (self.paths.get::<usize>(number)? == path).then_some(number)
    }

    /// The jobs that are not theirs.
    pub fn others<'p>(&self, plan: &'p Plan) -> Vec<&'p Job> {
        plan.jobs.iter().filter(|job| self.number_of(job).is_none()).collect()
    }

    /// Answers their jobs with `objects`, each with the name that plain lld would have for it.
    /// Placeholders left over get an empty file, which lld passes over.
    pub fn load(
        &self,
        output: &Path,
        patterns: &Patterns,
        plan: &Plan,
        objects: &[(&[u8], PathBuf)],
        names: &mut Names,
    ) -> Result<()> {
        ensure!(
            objects.len() <= self.paths.len(),
            Obstacle("there are more objects than placeholders".into())
        );
        let jobs: HashMap<usize, &Job> =
            plan.jobs.iter().filter_map(|job| Some((self.number_of(job)?, job))).collect();
        for (number, path) in self.paths.iter().enumerate() {
            let job = jobs.get(&number).context("lld did not link a module that relto added")?;
            fs::write(
                job.output(path, output),
                objects.get(number).map_or(&[][..], |(object, _)| object),
            )?;
            names.hide(path);
            if let Some((_, real)) = objects.get(number) {
                let seen = thin_object(path.as_os_str(), output);
                ensure!(
                    !patterns.tell_apart(&seen, real),
                    Obstacle(format!("a linker script goes by the name of {}", real.display()))
                );
                names.add(seen, real);
            }
        }
        Ok(())
    }
}
