//! With partitions on, a ThinLTO module that dwarfs the rest has its code generation split too.
//!
//! Its job stops after the optimiser. Its first partition then takes its place in the link, and
//! the others ride on carriers, which must be counted before lld starts.

use std::sync::Mutex;

use anyhow::Result;
use foldhash::HashMap;

use super::backend::flags;
use crate::digest::Hasher;
use crate::job::product::Product;
use crate::job::rebind::{self, Binding};
use crate::link::carriers::Carriers;
use crate::link::partitions::{self, Whole};
use crate::link::record::Record;
use crate::link::{Link, write};
use crate::lld::dtlto::Plan;
use crate::lld::names::{Names, thin_object};
use crate::settings::Partitions;
use crate::split::OldNames;
use crate::sys::threads::lock;
use crate::thin::modules::Modules;
use crate::thin::plan::Task;

/// A module is oversized from this size if it is an eighth of the link's bitcode, or else from the next.
const LARGE: u64 = 128 << 10;
const HUGE: u64 = 8 << 20;
const BYTES_PER_PARTITION: u64 = 16 << 10;
const MOST_PARTITIONS: u64 = 128;

pub struct Oversized<'a> {
    link: &'a Link<'a>,
    /// By file, the most partitions that it may have.
    limits: HashMap<usize, usize>,
    pub carriers: Carriers,
    /// By file.
    optimised: Mutex<HashMap<usize, Vec<u8>>>,
    old_names: Mutex<OldNames>,
}

impl<'a> Oversized<'a> {
    pub fn choose(link: &'a Link) -> Result<Self> {
        let files = &link.inputs.bitcode;
        let total: u64 = files.iter().map(|file| file.slice.size()).sum();
        let floor = match link.partitions {
            Partitions::Off => None,
            Partitions::Auto => Some(1),
            Partitions::AtLeast(count) => Some(count.min(1024)),
        };
        let limit = |(size, file): (u64, usize)| {
            let natural =
                (size / BYTES_PER_PARTITION).next_power_of_two().min(MOST_PARTITIONS) as usize;
            Some((file, natural.max(floor?)))
                .filter(|_| size >= HUGE || size >= LARGE && size >= total / 8)
        };
        let limits: HashMap<usize, usize> =
            files.iter().map(|file| file.slice.size()).zip(0..).filter_map(limit).collect();
        let carriers = limits
            .keys()
            .min()
            .map(|&file| Carriers::new(link, &files[file], limits.values().sum()));
        Ok(Self {
            link,
            limits,
            carriers: carriers.transpose()?.unwrap_or_default(),
            optimised: Mutex::default(),
            old_names: Mutex::default(),
        })
    }

    /// Only clang can stop after the optimiser.
    pub fn splits(&self, task: &Task, modules: &Modules) -> bool {
        let can_stop =
            || flags(self.link, task, modules, "").is_some_and(|flags| flags.can_take_two_steps());
        self.limits.contains_key(&task.files[0])
            && self.link.toolchain.clang().is_some()
            && can_stop()
    }

    pub fn keep(&self, task: &Task, product: Product) -> Result<()> {
        lock(&self.optimised).insert(task.files[0], product.object);
        Ok(())
    }

    /// Generates and delivers the code of the modules that were kept.
    pub fn finish(
        &self,
        plan: &Plan,
        tasks: &[Task],
        modules: &Modules,
        names: &mut Names,
        record: &mut Record,
    ) -> Result<()> {
        let (link, mut optimised) = (self.link, std::mem::take(&mut *lock(&self.optimised)));
        let (mut pieces, mut groups, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for task in tasks.iter().filter(|task| self.limits.contains_key(&task.files[0])) {
            let (file, source) =
                (&modules.files[task.files[0]], &modules.get(task.files[0]).outline.source);
            let Some(bitcode) = optimised.remove(&task.files[0]) else {
                record
                    .report
                    .kept_together
                    .push(format!("{}: clang cannot optimise it as lld would", file.name));
                continue;
            };
            let namesakes = sources.iter().filter(|&&other| other == source).count();
            let tag = format!(
                "{:016x}-",
                Hasher::new("tag").bytes(source).number(namesakes as u64).finish().prefix()
            );
            let (name, suffixes) = (format!("{}, ", file.name), placeholders(task, modules));
            let whole = Whole {
                bitcode: &bitcode,
                at_most: self.limits[&task.files[0]],
                id: file.id.as_encoded_bytes(),
                file: Some(task.files[0]),
                name: &name,
                tag: &tag,
                suffixes: &suffixes,
            };
            let own = partitions::split(link, &whole, names, record)?;
            groups.push((task, pieces.len()..pieces.len() + own.len(), suffixes));
            pieces.extend(own);
            sources.push(source);
        }
        let mut objects = if pieces.is_empty() {
            Vec::new()
        } else {
            partitions::generate(link, &pieces, &mut lock(&self.old_names), record)?
        };
        if record.has_failed_job {
            return Ok(());
        }
        for (_, range, suffixes) in &groups {
            let binding = |suffix| Binding { suffix, checksum: None, numbered_names: Vec::new() };
            let (real, stood_in): (Vec<_>, Vec<_>) = suffixes
                .iter()
                .map(|&(real, placeholder)| (binding(real), binding(placeholder)))
                .unzip();
            objects[range.clone()]
                .iter_mut()
                .try_for_each(|object| rebind::rebind(object, &stood_in, &real))?;
        }
        let mut carried = Vec::new();
        for (task, range, _) in groups {
            write(&task.output, &objects[range.start])?;
            let name = thin_object(&modules.files[task.files[0]].id, link.command.output());
            carried.extend(objects[range].iter().skip(1).map(|object| (&object[..], name.clone())));
        }
        self.carriers.load(link, plan, &carried, names)
    }

    /// For when lld has written the output.
    pub fn restore_names(&self, record: &Record) -> Result<()> {
        partitions::restore_names(self.link, &lock(&self.old_names), record)
    }
}

/// A module's `.llvm.N` changes with any edit, and would change every partition that holds it.
/// So each N is paired with a stand-in of 20 digits that only the source file's name decides.
fn placeholders(task: &Task, modules: &Modules) -> Vec<(u64, u64)> {
    const FIRST: u64 = 10u64.pow(19);
    let mut pairs: Vec<(u64, u64)> = Vec::new();
    for outline in task.files.iter().map(|&file| &modules.get(file).outline) {
        let mut placeholder =
            FIRST + Hasher::new("suffix").bytes(&outline.source).finish().prefix() % (FIRST / 2);
        while pairs.iter().any(|&(_, taken)| taken == placeholder) {
            placeholder += 1;
        }
        if pairs.iter().all(|&(real, _)| real != outline.suffix()) {
            pairs.push((outline.suffix(), placeholder));
        }
    }
    pairs
}
