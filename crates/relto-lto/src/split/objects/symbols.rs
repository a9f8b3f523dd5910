//! Makes a name mean in every partition what it would in one object.
//!
//! The code generator uses symbols that no instruction names: library calls, the hooks that
//! attributes and options name, stack guards, unwinder entry points, and more on each target. In one
//! object a static of that name answers, and a weak declaration makes the reference weak. No list of
//! these names is needed, since each shows as an undefined symbol in a partition's object.

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};

use super::elf::{Edit, Object};
use super::seams::Seams;
use crate::split::names;
use crate::split::needs_whole::NeedsWhole;

/// What to change in each object.
pub fn edits(objects: &[Object], seams: &Seams) -> Result<Vec<Vec<(usize, Edit)>>> {
    let symbols = || objects.iter().flat_map(|object| &object.symbols);
    let undefined = || symbols().filter(|symbol| !symbol.is_defined);
    let weak: HashSet<&[u8]> =
        undefined().filter(|symbol| symbol.is_weak).map(|symbol| symbol.name).collect();
    let mut wanted: HashSet<&[u8]> = undefined().map(|symbol| symbol.name).collect();
    for symbol in symbols().filter(|symbol| symbol.is_defined && !symbol.is_local) {
        wanted.remove(symbol.name);
    }

    let mut edits: Vec<Vec<(usize, Edit)>> = objects.iter().map(|_| Vec::new()).collect();
    let mut answers: HashMap<&[u8], Vec<u8>> = HashMap::default();
    for ((object, seam), edits) in objects.iter().zip(&seams.partitions).zip(&mut edits) {
        for symbol in object.symbols.iter().filter(|symbol| symbol.is_defined) {
            let name = seam.old_names.get(symbol.name).map_or(symbol.name, |old| old);
            // KCFI's label before a function takes its binding, but not its visibility.
            if !symbol.is_local
                && !symbol.is_hidden
                && symbol.name.starts_with(b"__cfi_")
                && names::is_made(symbol.name)
            {
                edits.push((symbol.index, Edit::Hide));
            }
            if let Some(export) = seams.exports.get(name).filter(|own| wanted.remove(&own[..])) {
                edits.push((symbol.index, Edit::Export(export.clone())));
            }
            if !wanted.remove(name) {
                continue;
            }
            ensure!(
                !seams.relocatable,
                needs_whole("with -r, a static stays local, yet code names", name)
            );
            if symbol.is_local {
                let hidden = names::for_generator(name, &seams.tag);
                edits.push((symbol.index, Edit::Export(hidden.clone())));
                answers.insert(name, hidden);
            } else {
                answers.insert(name, symbol.name.into());
            }
        }
    }

    for (object, edits) in objects.iter().zip(&mut edits) {
        for symbol in object.symbols.iter().filter(|symbol| !symbol.is_defined) {
            if let Some(answer) = answers.get(symbol.name) {
                edits.push((symbol.index, Edit::Rename(answer.clone())));
            } else if wanted.contains(symbol.name) && seams.old_names.0.contains_key(symbol.name) {
                // The tail has dropped the static, and `Dead` has seen that no code needs it.
                edits.extend([Edit::Weaken, Edit::Hide].map(|edit| (symbol.index, edit)));
            } else if wanted.contains(symbol.name) {
                ensure!(
                    objects.len() == 1 || !seams.assigned.contains(symbol.name),
                    needs_whole("other code uses a name that assembly sets,", symbol.name)
                );
                if !symbol.is_weak && weak.contains(symbol.name) {
                    edits.push((symbol.index, Edit::Weaken));
                }
            }
        }
    }
    Ok(edits)
}

fn needs_whole(reason: &str, name: &[u8]) -> NeedsWhole {
    NeedsWhole(format!("{reason} {}", name.escape_ascii()))
}
