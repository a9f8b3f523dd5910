//! What one link decided of a module, in a form in which another can say what it decides otherwise.

use std::collections::BTreeMap;

use relto_bitcode::codes::summary::LIVE;
use relto_bitcode::index::{Details, Summary};
use serde::{Deserialize, Serialize};

use super::combined_index::CombinedIndexInfo;
use super::module::Module;
use super::task::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    Keeps,
    Drops,
    Exports,
    MakesLocal,
    Imports,
    DoesNotImport,
    ImportsAnother,
    /// In its linkage or visibility, or in whether it is written to.
    Resolves,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Fate {
    is_live: bool,
    is_local: bool,
    is_dso_local: bool,
    flags: [u64; 2],
}

#[derive(Serialize, Deserialize)]
pub struct Decisions {
    /// By symbol.
    own: Vec<Fate>,
    /// By name, each with a mark of its definition.
    imports: BTreeMap<String, (u64, Fate)>,
}

impl Fate {
    fn of(summary: &Summary) -> Self {
        let details = match summary.details {
            Details::Function(flags) | Details::Variable(flags) => flags,
            Details::Alias(_) => 0,
        };
        Self {
            is_live: summary.flags & LIVE != 0,
            is_local: summary.is_local(),
            is_dso_local: summary.is_dso_local(),
            flags: [summary.flags, details],
        }
    }
}

impl Decisions {
    pub fn of(task: &Task, index: &CombinedIndexInfo) -> Self {
        let declared = |&flag: &u8| Fate { is_dso_local: flag == 1, ..Fate::default() };
        let mut own = Vec::from_iter(index.dso_locals(task.own()).flags.iter().map(declared));
        let mut imports = BTreeMap::new();
        for summary in &task.index.summaries {
            let module = &task.modules[summary.module as usize];
            let Some(symbol) = module.symbol(summary.guid) else { continue };
            if summary.module == 0 {
                own[symbol as usize] = Fate::of(summary);
                continue;
            }
            let details = module.fingerprint.details.as_ref().ok();
            let definition = details.and_then(|all| all.definitions[symbol as usize].as_ref());
            let mark = definition.map_or(module.digest, |definition| definition.digest).prefix();
            imports.insert(module.fingerprint.name(symbol).into(), (mark, Fate::of(summary)));
        }
        Self { own, imports }
    }

    /// The symbols of which these differ from `then`. Both are about `module`.
    pub fn differences<'a>(
        &'a self,
        then: &'a Self,
        module: &'a Module,
    ) -> BTreeMap<Difference, Vec<&'a str>> {
        use Difference::*;
        let own = self.own.iter().zip(&then.own).zip(0..).filter_map(|((now, then), symbol)| {
            let kind = match (now.is_live, then.is_live, now.is_local, then.is_local) {
                _ if now == then => return None,
                (true, false, ..) => Keeps,
                (false, true, ..) => Drops,
                (.., false, true) => Exports,
                (.., true, false) => MakesLocal,
                _ => Resolves,
            };
            Some((kind, module.fingerprint.name(symbol)))
        });
        let imported = self.imports.iter().filter_map(|(name, now)| match then.imports.get(name) {
            None => Some((Imports, &name[..])),
            Some(then) if then.0 != now.0 => Some((ImportsAnother, name)),
            Some(then) => (then.1 != now.1).then_some((Resolves, name)),
        });
        let gone = then.imports.keys().filter(|name| !self.imports.contains_key(*name));
        let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (kind, name) in own.chain(imported).chain(gone.map(|name| (DoesNotImport, &name[..]))) {
            all.entry(kind).or_default().push(name);
        }
        all
    }
}
