//! Finds the names that a piece of assembly defines and mentions, on any target.
//!
//! Nothing here knows instructions or comments. Taking a mnemonic or a word in a comment for a name
//! only keeps more together.

use foldhash::HashSet;

/// They give their first operand a meaning, or a binding, that holds in one object only.
const DEFINING: [&str; 11] = [
    ".macro",
    ".set",
    ".equ",
    ".equiv",
    ".eqv",
    ".comm",
    ".lcomm",
    ".weakref",
    ".thumb_set",
    ".lto_set_conditional",
    ".local",
];
const BINDING: [&str; 4] = [".weak", ".hidden", ".protected", ".internal"];
/// Their effect on the rest of the object cannot be told from the text.
const PERVASIVE: [&str; 6] =
    [".include", ".code16", ".code16gcc", ".cfi_sections", ".altmacro", ".bundle_align_mode"];

#[derive(Default)]
pub struct Assembly<'t> {
    /// In order, without repeats.
    pub mentions: Vec<&'t [u8]>,
    /// Names whose users must share its object.
    pub defines: Vec<&'t [u8]>,
    /// Labels that other objects can use.
    pub exports: HashSet<&'t [u8]>,
    /// Each `.symver` statement, after the name that it binds.
    pub versions: Vec<(&'t [u8], &'t [u8])>,
    pub switches_section: bool,
    pub is_pervasive: bool,
}

impl<'t> Assembly<'t> {
    pub fn scan(text: &'t [u8]) -> Self {
        let mut assembly = Self::default();
        let mut labels_are_arguments = false;
        for statement in text.split(|byte| b"\n;".contains(byte)) {
            let mut rest = statement.trim_ascii();
            while let Some((label, after)) = leading_label(rest) {
                labels_are_arguments |= assembly.define(label);
                rest = after.trim_ascii();
            }
            labels_are_arguments |= assembly.statement(rest);
        }
        let mut seen = HashSet::default();
        assembly.mentions = words(text).filter(|word| seen.insert(*word)).collect();
        if labels_are_arguments {
            assembly.defines.clone_from(&assembly.mentions);
        }
        assembly
    }

    /// Returns whether the name is a macro's argument, and so could be any word of the text.
    fn define(&mut self, name: &'t [u8]) -> bool {
        if is_numbered(name) {
            return false;
        }
        self.is_pervasive |= name.iter().skip(1).any(|&byte| byte == b'\\');
        self.defines.extend(words(name));
        name.starts_with(b"\\")
    }

    fn statement(&mut self, statement: &'t [u8]) -> bool {
        let end = statement.iter().position(|byte| byte.is_ascii_whitespace() || *byte == b'=');
        let (head, operands) = statement.split_at(end.unwrap_or(statement.len()));
        let operands = operands.trim_ascii();
        let is = |directives: &[&str]| {
            directives.iter().any(|known| head.eq_ignore_ascii_case(known.as_bytes()))
        };
        let first = operands
            .split(|byte| byte.is_ascii_whitespace() || *byte == b',')
            .next()
            .unwrap_or_default();
        self.is_pervasive |= is(&PERVASIVE);
        self.is_pervasive |= is(&[".globl", ".global", ".weak"]) && is_numbered(operands);
        self.switches_section |= is(&[".section", ".pushsection"]);
        if is(&DEFINING) {
            return self.define(first);
        } else if operands.starts_with(b"=") || first == b".req" {
            return self.define(head);
        } else if is(&BINDING) {
            self.defines.extend(words(operands));
        } else if is(&[".globl", ".global"]) {
            self.exports.extend(words(operands));
        } else if is(&[".symver"]) {
            self.versions.extend(words(first).next().map(|name| (name, statement)));
        }
        false
    }
}

/// Whether the name is fresh at each use, by a count that starts again in every object.
fn is_numbered(name: &[u8]) -> bool {
    ["\\@", "${"].iter().any(|counter| memchr::memmem::find(name, counter.as_bytes()).is_some())
}

/// Whether a `.symver` statement takes the plain name away from a definition.
pub fn removes_name(statement: &[u8]) -> bool {
    memchr::memmem::find(statement, b"@@@").is_some() || statement.ends_with(b"remove")
}

fn leading_label(statement: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut colons = (0..statement.len()).filter(|&at| statement[at] == b':');
    let colon = colons.find(|&at| !statement[..at].ends_with(b"${"))?;
    let label = statement[..colon].trim_ascii();
    (!label.iter().any(u8::is_ascii_whitespace)).then(|| (label, &statement[colon + 1..]))
}

/// A `$` may be part of a name or mark an immediate, so words are given both ways. A name in
/// quotes may hold anything.
fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_in_word =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte) || !byte.is_ascii();
    let whole = text.split(move |byte| !is_in_word(byte));
    let both = whole.flat_map(|word| {
        let dollars = word.iter().take_while(|&&byte| byte == b'$').count();
        [if dollars == 0 { &[] } else { word }, &word[dollars..]]
    });
    both.chain(text.split(|&byte| byte == b'"').skip(1).step_by(2))
        .filter(|word| word.first().is_some_and(|first| !first.is_ascii_digit()) && *word != b".")
}
