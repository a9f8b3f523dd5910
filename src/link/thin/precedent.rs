//! The link for which a module was last compiled, so that a miss can be told what differs from it.

use relto_base::digest::{Digest, Hasher};
use relto_lto::thin::decisions::{Decisions, Difference};
use relto_lto::thin::task::Task;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::link::context::Link;
use crate::report::reason::{Reason, demangled, first_few};

const FORMAT: &str = "precedent 1";

#[derive(Serialize, Deserialize)]
pub struct Precedent {
    output: String,
    /// The toolchain, then the options.
    description: Vec<String>,
    decisions: Decisions,
}

fn key(task: &Task) -> Digest {
    Hasher::new(FORMAT).digest(&task.own().digest).finish()
}

impl Precedent {
    /// Makes this link the precedent of a module that it has compiled.
    pub fn set(link: Link, plan: &Plan, task: &Task) -> Self {
        let now = Self {
            output: link.linker.command.output().display().to_string(),
            description: link.key_base.description.clone(),
            decisions: Decisions::of(task, &plan.combined_index),
        };
        link.exec.cache.put(&key(task), &postcard::to_stdvec(&now).unwrap_or_default());
        now
    }

    /// As `set`. Returns what differs from the one before, in words.
    pub fn replace(link: Link, plan: &Plan, task: &Task) -> Option<String> {
        let stored = link.exec.cache.get(&key(task));
        let now = Self::set(link, plan, task);
        let then: Self = postcard::from_bytes(&stored?).ok()?;
        let differences = match Reason::of_descriptions(&then.description, &now.description) {
            Some(reason) => vec![reason.to_string()],
            None => {
                let all = now.decisions.differences(&then.decisions, task.own());
                all.into_iter().map(|(kind, names)| in_words(kind, &names)).collect()
            }
        };
        let link = if then.output == now.output { "an earlier link" } else { &then.output };
        let text = || format!("unlike in {link}, {}", differences.join("; "));
        (!differences.is_empty()).then(text)
    }
}

fn in_words(kind: Difference, names: &[&str]) -> String {
    let names = first_few(&Vec::from_iter(names.iter().copied().map(demangled)));
    match kind {
        Difference::Keeps => format!("it keeps {names}"),
        Difference::Drops => format!("it drops {names}"),
        Difference::Exports => format!("it exports {names}"),
        Difference::MakesLocal => format!("it makes {names} local"),
        Difference::Imports => format!("it imports {names}"),
        Difference::DoesNotImport => format!("it does not import {names}"),
        Difference::ImportsAnother => format!("it imports another {names}"),
        Difference::Resolves => format!("it binds or uses {names} otherwise"),
    }
}
