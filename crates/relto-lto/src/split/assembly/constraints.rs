//! Keeps each fragment of assembly with all that it shares a name or a section with.

use foldhash::{HashMap, HashSet};
use relto_bitcode::ir::Module;

use super::Assembly;
use super::lexer::Syntax;
use crate::split::clusters::Clusters;
use crate::split::names::symbol_name;
use crate::split::uses::{Uses, is_emitted};

const REASON: &str = "assembly stays with the names it defines and uses";

/// Assembly, after its owner: its function, or the first partition for the module's own.
type Fragment = (u32, Assembly);

pub fn join(module: &Module, uses: &[Uses], clusters: &mut Clusters) {
    let fragments = scan(module, uses, clusters.first_partition());
    if fragments.is_empty() {
        return;
    }
    let mut definers: HashMap<&[u8], u32> = HashMap::default();
    for (owner, fragment) in &fragments {
        for name in &fragment.defines {
            clusters.join(*owner, *definers.entry(name).or_insert(*owner), REASON);
        }
        if !fragment.defines.is_empty() || fragment.switches_section {
            clusters.forbid_copies(*owner);
        }
        if fragment.switches_section {
            clusters.join(*owner, clusters.first_partition(), "named sections keep their order");
        }
        clusters.assigned.extend(fragment.assigns.iter().cloned());
    }
    for (owner, fragment) in &fragments {
        for &definer in fragment.mentions.iter().filter_map(|name| definers.get(&name[..])) {
            clusters.join(*owner, definer, REASON);
        }
        // Such a label is one of the code generator's, which numbers them in each object.
        let borrows_label =
            fragment.temporaries.iter().any(|name| !definers.contains_key(&name[..]));
        if fragment.is_pervasive || borrows_label {
            clusters.forbids_splitting = Some("assembly may act on the rest of its object");
        }
    }
    join_numbered_labels(&fragments, clusters);
    join_globals(module, uses, &fragments, &definers, clusters);
}

fn scan(module: &Module, uses: &[Uses], first: u32) -> Vec<Fragment> {
    let syntax = Syntax::of(&module.triple);
    let mut fragments = Vec::new();
    if !module.assembly.is_empty() {
        fragments.push((first, Assembly::of_module(&module.assembly, syntax)));
    }
    for (owner, uses) in (0..).zip(uses) {
        let texts = uses.assembly.iter().filter(|text| !text.is_empty());
        fragments.extend(texts.map(|text| (owner, Assembly::inline(text, syntax))));
    }
    // Where a macro defines its argument, any word of any macro's caller may be defined.
    let open = || {
        fragments
            .iter()
            .map(|(_, fragment)| fragment)
            .filter(|fragment| !fragment.macros.is_empty())
    };
    let macros: HashSet<Vec<u8>> = open().flat_map(|fragment| fragment.macros.clone()).collect();
    let defines = open().any(|fragment| fragment.defines_argument);
    let assigns = open().any(|fragment| fragment.assigns_argument);
    for (_, fragment) in &mut fragments {
        let is_caller = fragment.mentions.iter().any(|name| macros.contains(name));
        let is_name = |word: &&Vec<u8>| word.first().is_some_and(|first| !first.is_ascii_digit());
        let names = fragment.mentions.iter().filter(is_name).cloned();
        if fragment.assigns_argument || assigns && is_caller {
            fragment.assigns.extend(names.clone());
        }
        if fragment.defines_argument || defines && is_caller {
            fragment.defines.extend(names);
        }
    }
    fragments
}

/// `1b` is the nearest `1:` before it in the object, whichever function holds that.
fn join_numbered_labels(fragments: &[Fragment], clusters: &mut Clusters) {
    let mut seekers: HashMap<&[u8], u32> = HashMap::default();
    for (owner, fragment) in fragments {
        for number in &fragment.seeks_numbers {
            clusters.join(*owner, *seekers.entry(number).or_insert(*owner), REASON);
        }
    }
    for (owner, fragment) in fragments {
        for &seeker in fragment.numbers.iter().filter_map(|number| seekers.get(&number[..])) {
            clusters.join(*owner, seeker, REASON);
        }
    }
}

fn join_globals(
    module: &Module,
    uses: &[Uses],
    fragments: &[Fragment],
    definers: &HashMap<&[u8], u32>,
    clusters: &mut Clusters,
) {
    let globals: HashMap<&[u8], u32> =
        module.globals.iter().map(|global| symbol_name(&global.name)).zip(0..).collect();
    let is_here = |&index: &u32| is_emitted(&module.globals[index as usize]);
    let emitted = |name: &[u8]| globals.get(name).copied().filter(is_here);
    // Globals that code outside the given owner's object cannot refer to.
    let mut confined: HashMap<u32, u32> = HashMap::default();
    let mut shared_versions = HashSet::default();
    for (owner, fragment) in fragments {
        let mut confine = |name: &[u8]| confined.extend(globals.get(name).map(|&at| (at, *owner)));
        for name in
            fragment.defines.difference(&fragment.exports).filter(|name| emitted(name).is_none())
        {
            confine(name);
        }
        for (name, global) in
            fragment.mentions.iter().filter_map(|name| Some((name, emitted(name)?)))
        {
            clusters.join(*owner, global, REASON);
            clusters.forbid_copies(global);
            clusters.keeps_name[global as usize] = true;
            if module.globals[global as usize].is_local() || fragment.defines.contains(name) {
                confine(name);
            }
        }
        for (name, statement) in &fragment.versions {
            if emitted(name).is_none() && !definers.contains_key(&name[..]) {
                if shared_versions.insert(statement) {
                    clusters.shared_assembly.extend([statement, &b"\n"[..]].concat());
                }
            } else if removes_name(statement) {
                confine(name);
            }
        }
        if let Some(operands) = uses.get(*owner as usize).filter(|_| fragment.assigns_operand) {
            for global in operands.globals.iter().copied().filter(is_here) {
                clusters.join(*owner, global, REASON);
            }
        }
    }
    for (user, uses) in (0..).zip(uses) {
        let owners = uses.globals.iter().filter_map(|global| confined.get(global));
        owners.for_each(|&owner| clusters.join(user, owner, REASON));
    }
}

/// Whether a `.symver` statement takes the plain name away from a definition.
fn removes_name(statement: &[u8]) -> bool {
    memchr::memmem::find(statement, b"@@@").is_some() || statement.ends_with(b",remove")
}
