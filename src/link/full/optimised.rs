//! Stops an unsplit link after the optimiser, if the cache has the object of that very module.
//!
//! lld is told to write the module down before it generates code, and goes on meanwhile. So a miss
//! costs only the writing, and its object is lld's by construction.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Stdio;

use anyhow::Result;
use foldhash::HashSet;
use object::{Object, ObjectSymbol};
use relto_base::digest::{Digest, Hasher};
use relto_base::os::child::{Child, Exit, Stop};
use relto_base::os::log::{Log, Printed};
use relto_base::os::watch::{Event, Watch};
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_engine::action_result::ActionResult;
use relto_engine::cache::Cache;
use relto_lld::diagnostics;
use relto_lld::linker::Linker;
use relto_lld::stamps::Stamps;
use relto_lld::stubs::Resolution;
use relto_lto::keys::Record;

use crate::link::context::Link;
use crate::link::jobs::keys::check_object;

/// The code generator goes by the order of each value's uses, which bitcode otherwise loses.
const SAVE: [&str; 3] = ["--save-temps=precodegen", "-mllvm", "-preserve-bc-uselistorder"];
/// What lld then writes for the output `out`.
const SAVED: &str = "out.0.5.precodegen.bc";

pub struct Shortcut<'a> {
    cache: &'a Cache,
    stamps: Stamps<'a>,
    setting: Digest,
    /// That of this link's own job. An optimised module's entry holds only such a key.
    key: Digest,
    preamble: &'a [u8],
}

pub enum Ran {
    /// With all that it printed, as `diagnostics::marked`.
    Whole(Exit, Vec<u8>),
    Stopped(ActionResult),
}

impl<'a> Shortcut<'a> {
    /// `--save-temps` keeps the names of local values, so no pass may be one that reads them.
    pub fn of(link: Link<'a>, resolution: &'a Resolution, key: Digest) -> Option<Self> {
        let is_possible = link.linker.toolchain.release?.writes_use_lists
            && link.config.leeway().is_ok()
            && resolution.traits.hides_local_names();
        let (cache, setting) = (link.exec.cache, link.key_base.digest("full"));
        is_possible.then_some(Self {
            cache,
            stamps: link.stamps,
            setting,
            key,
            preamble: &resolution.preamble,
        })
    }

    /// `args` write `out` in `folder`, and the job's object to `object`.
    pub fn run(
        &self,
        linker: Linker,
        args: Vec<OsString>,
        (folder, object): (&Path, &Path),
        stop: &Stop,
    ) -> Result<Ran> {
        let Ok(watch) = Watch::with_writes(folder) else {
            return linker.run(args, folder, stop).map(|(exit, said)| Ran::Whole(exit, said));
        };
        let mut command =
            linker.toolchain.lld([args, SAVE.map(Into::into).into()].concat(), folder)?;
        // Its input is one end of a pipe, only so that the other end tells when it has exited.
        let ((lifeline, theirs), logs) = (std::io::pipe()?, [Log::new(folder)?, Log::new(folder)?]);
        command.stdin(Stdio::from(theirs)).stdout(logs[0].writer()?).stderr(logs[1].writer()?);
        let child = Child::spawn(command, stop)?;
        let said = || {
            let printed = Printed { stdout: logs[0].read()?, stderr: logs[1].read()? };
            anyhow::Ok(diagnostics::marked(printed))
        };
        let is_silent = |said: &[u8]| diagnostics::without(said, self.preamble).is_empty();

        let is_saved = loop {
            let has_exited = watch.wait(&lifeline)?;
            let is_saved = watch.events()?.contains(&Event::Arrived(SAVED.into()));
            if is_saved || has_exited {
                break is_saved;
            }
        };
        watch.retire();
        let module = is_saved.then(|| fs::read(folder.join(SAVED))).transpose()?;
        let key = module.as_ref().map(|module| {
            Hasher::new("optimised").digest(&self.setting).digest(&Digest::of(module)).finish()
        });
        if let Some(result) = key.and_then(|key| self.find(&key))
            && is_silent(&said()?)
        {
            return Ok(Ran::Stopped(result));
        }

        let exit = child.wait();
        stop.check()?;
        let said = said()?;
        if let Some((key, module)) = key.zip(module).filter(|_| exit.status.success())
            && is_silent(&said)
            && self.stamps.check_all().is_ok()
            && names_come_from(&fs::read(object)?, &module).unwrap_or(false)
        {
            self.cache.put(&key, &self.key.0);
        }
        Ok(Ran::Whole(exit, said))
    }

    fn find(&self, key: &Digest) -> Option<ActionResult> {
        let earlier = Digest(self.cache.get(key)?.try_into().ok()?);
        let (result, _) = ActionResult::decode::<Record>(self.cache.get(&earlier)?).ok()?;
        check_object(&result.object).ok().map(|()| result)
    }
}

/// LLVM numbers a clashing name, such as `_MergedGlobals.7`, by a counter that bitcode does not hold.
fn names_come_from(object: &[u8], module: &[u8]) -> Result<bool> {
    let file = File::parse(module)?;
    let headers = ModuleHeader::all(&file)?;
    let symbols = headers.iter().flat_map(|header| &header.symbols);
    let known: HashSet<&[u8]> = symbols.map(|symbol| symbol.name).collect();
    let is_known = |name: &[u8]| {
        let stem = &name[..name.iter().rposition(|byte| !byte.is_ascii_digit()).unwrap_or(0)];
        let is_numbered = name.get(stem.len()) == Some(&b'.');
        !is_numbered
            || known.contains(name)
            || known.contains(name.strip_prefix(b".L").unwrap_or(name))
    };
    let object = object::File::parse(object)?;
    Ok(object.symbols().all(|symbol| symbol.name_bytes().is_ok_and(is_known)))
}
