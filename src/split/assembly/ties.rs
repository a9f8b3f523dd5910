//! Keeps each piece of assembly with all that it shares a name or a section with.

use foldhash::{HashMap, HashSet};

use super::Assembly;
use super::lexer::Syntax;
use crate::ir::Module;
use crate::split::names::symbol_name;
use crate::split::ties::Ties;
use crate::split::uses::{Uses, is_emitted};

const REASON: &str = "assembly stays with the names it defines and uses";

/// A piece, after the function that holds it, or the first partition for the module's own.
type Piece = (u32, Assembly);

pub fn tie(module: &Module, uses: &[Uses], ties: &mut Ties) {
    let pieces = scan(module, uses, ties.first_partition());
    if pieces.is_empty() {
        return;
    }
    let mut definers: HashMap<&[u8], u32> = HashMap::default();
    for (owner, piece) in &pieces {
        for name in &piece.defines {
            ties.tie(*owner, *definers.entry(name).or_insert(*owner), REASON);
        }
        if !piece.defines.is_empty() || piece.switches_section {
            ties.forbid_copies(*owner);
        }
        if piece.switches_section {
            ties.tie(*owner, ties.first_partition(), "named sections keep their order");
        }
        ties.assigned.extend(piece.assigns.iter().cloned());
    }
    for (owner, piece) in &pieces {
        for &definer in piece.mentions.iter().filter_map(|name| definers.get(&name[..])) {
            ties.tie(*owner, definer, REASON);
        }
        // Such a label is one of the code generator's, which numbers them in each object.
        let borrows_label = piece.temporaries.iter().any(|name| !definers.contains_key(&name[..]));
        if piece.is_pervasive || borrows_label {
            ties.forbids_splitting = Some("assembly may act on the rest of its object");
        }
    }
    tie_numbered_labels(&pieces, ties);
    tie_globals(module, uses, &pieces, &definers, ties);
}

fn scan(module: &Module, uses: &[Uses], first: u32) -> Vec<Piece> {
    let syntax = Syntax::of(&module.triple);
    let mut pieces = Vec::new();
    if !module.assembly.is_empty() {
        pieces.push((first, Assembly::of_module(&module.assembly, syntax)));
    }
    for (owner, uses) in (0..).zip(uses) {
        let texts = uses.assembly.iter().filter(|text| !text.is_empty());
        pieces.extend(texts.map(|text| (owner, Assembly::inline(text, syntax))));
    }
    // Where a macro defines its argument, any word of any macro's caller may be defined.
    let open = || pieces.iter().map(|(_, piece)| piece).filter(|piece| !piece.macros.is_empty());
    let macros: HashSet<Vec<u8>> = open().flat_map(|piece| piece.macros.clone()).collect();
    let defines = open().any(|piece| piece.defines_argument);
    let assigns = open().any(|piece| piece.assigns_argument);
    for (_, piece) in &mut pieces {
        let is_caller = piece.mentions.iter().any(|name| macros.contains(name));
        let is_name = |word: &&Vec<u8>| word.first().is_some_and(|first| !first.is_ascii_digit());
        let names = piece.mentions.iter().filter(is_name).cloned();
        if piece.assigns_argument || assigns && is_caller {
            piece.assigns.extend(names.clone());
        }
        if piece.defines_argument || defines && is_caller {
            piece.defines.extend(names);
        }
    }
    pieces
}

/// `1b` is the nearest `1:` before it in the object, whichever function holds that.
fn tie_numbered_labels(pieces: &[Piece], ties: &mut Ties) {
    let mut seekers: HashMap<&[u8], u32> = HashMap::default();
    for (owner, piece) in pieces {
        for number in &piece.seeks_numbers {
            ties.tie(*owner, *seekers.entry(number).or_insert(*owner), REASON);
        }
    }
    for (owner, piece) in pieces {
        for &seeker in piece.numbers.iter().filter_map(|number| seekers.get(&number[..])) {
            ties.tie(*owner, seeker, REASON);
        }
    }
}

fn tie_globals(
    module: &Module,
    uses: &[Uses],
    pieces: &[Piece],
    definers: &HashMap<&[u8], u32>,
    ties: &mut Ties,
) {
    let globals: HashMap<&[u8], u32> =
        module.globals.iter().map(|global| symbol_name(&global.name)).zip(0..).collect();
    let is_here = |&index: &u32| is_emitted(&module.globals[index as usize]);
    let emitted = |name: &[u8]| globals.get(name).copied().filter(is_here);
    // Globals that code outside the given owner's object cannot refer to.
    let mut confined: HashMap<u32, u32> = HashMap::default();
    let mut shared_versions = HashSet::default();
    for (owner, piece) in pieces {
        let mut confine = |name: &[u8]| confined.extend(globals.get(name).map(|&at| (at, *owner)));
        for name in piece.defines.difference(&piece.exports).filter(|name| emitted(name).is_none())
        {
            confine(name);
        }
        for (name, global) in piece.mentions.iter().filter_map(|name| Some((name, emitted(name)?)))
        {
            ties.tie(*owner, global, REASON);
            ties.forbid_copies(global);
            ties.keeps_name[global as usize] = true;
            if module.globals[global as usize].is_local() || piece.defines.contains(name) {
                confine(name);
            }
        }
        for (name, statement) in &piece.versions {
            if emitted(name).is_none() && !definers.contains_key(&name[..]) {
                if shared_versions.insert(statement) {
                    ties.shared_assembly.extend([statement, &b"\n"[..]].concat());
                }
            } else if removes_name(statement) {
                confine(name);
            }
        }
        if let Some(operands) = uses.get(*owner as usize).filter(|_| piece.assigns_operand) {
            for global in operands.globals.iter().copied().filter(is_here) {
                ties.tie(*owner, global, REASON);
            }
        }
    }
    for (user, uses) in (0..).zip(uses) {
        let owners = uses.globals.iter().filter_map(|global| confined.get(global));
        owners.for_each(|&owner| ties.tie(user, owner, REASON));
    }
}

/// Whether a `.symver` statement takes the plain name away from a definition.
fn removes_name(statement: &[u8]) -> bool {
    memchr::memmem::find(statement, b"@@@").is_some() || statement.ends_with(b",remove")
}
