//! Finds what a fragment of assembly shares with the rest of its object.
//!
//! The assembler keeps symbols, macros and sections for a whole object, so one function's assembly
//! can depend on another's. Each statement must be a label, an assignment, an instruction or a
//! known directive, as `AsmParser::parseStatement` in LLVM's `MC/MCParser/AsmParser.cpp` tells them
//! apart. Anything else makes the fragment pervasive. Macros are not expanded and conditions are
//! not judged: all text counts, and any word may be a name.

mod constraints;
mod directives;
mod lexer;

use std::collections::BTreeSet;

pub use constraints::join;
use directives::Effect;
use lexer::{COUNTER, Family, OPERAND, Syntax, Token};

type Names = BTreeSet<Vec<u8>>;

#[derive(Debug, Default, PartialEq)]
struct Assembly {
    mentions: Names,
    /// Names whose users must share its object.
    defines: Names,
    /// Those of `defines` that may leave no symbol behind.
    assigns: Names,
    macros: Names,
    exports: Names,
    /// Whether a macro's argument, which could be any word of its caller, is defined or assigned.
    defines_argument: bool,
    assigns_argument: bool,
    /// Whether it gives a name the value of an operand, which may be a symbol.
    assigns_operand: bool,
    /// The `.L` names that it mentions.
    temporaries: Names,
    /// Labels such as `1:`, and those that it seeks outside itself, as with a lone `1b`.
    numbers: Names,
    seeks_numbers: Names,
    /// Each `.symver` statement, after the name that it binds.
    versions: Vec<(Vec<u8>, Vec<u8>)>,
    switches_section: bool,
    /// Its effect on the rest of the object cannot be told from its text.
    is_pervasive: bool,
}

impl Assembly {
    fn of_module(text: &[u8], syntax: Option<Syntax>) -> Self {
        let mut assembly = Self::default();
        assembly.is_pervasive = syntax.and_then(|syntax| assembly.scan(text, syntax)).is_none();
        assembly
    }

    fn inline(template: &[u8], syntax: Option<Syntax>) -> Self {
        let mut assembly = Self::default();
        let variants = if memchr::memmem::find(template, b"$(").is_some() { 2 } else { 1 };
        let scanned = (0..variants).try_for_each(|variant| {
            assembly.scan(&lexer::expand(template, variant, syntax?)?, syntax?)
        });
        // Only the module's own `.symver` statements are repeated in each partition.
        assembly.is_pervasive = scanned.is_none() || !assembly.versions.is_empty();
        assembly
    }

    /// `None` if the text is pervasive. Even then, it notes the names that must not change.
    fn scan(&mut self, text: &[u8], syntax: Syntax) -> Option<()> {
        let Some(statements) = lexer::statements(text, syntax) else {
            self.mentions.extend(names_in(text).map(Vec::from));
            return None;
        };
        let words = statements.iter().flatten().filter_map(Token::name);
        self.mentions.extend(words.flat_map(|word| names_in(word).chain([word])).map(Vec::from));
        let mut scan = Scan::new(self, syntax);
        statements.iter().try_for_each(|statement| scan.statement(statement))?;
        scan.finish()
    }
}

/// The state of one pass over a fragment.
struct Scan<'a, 't> {
    found: &'a mut Assembly,
    syntax: Syntax,
    /// How many macros, loops and conditions are open.
    depth: usize,
    /// For the current section and each pushed one, whether this fragment chose the one before it.
    has_previous: Vec<bool>,
    pushed_options: usize,
    /// Numbers that `1f` and the like still wait for.
    ahead: BTreeSet<&'t [u8]>,
    /// The words that hold `%=`, and those of them that it defines.
    counted: BTreeSet<&'t [u8]>,
    counted_labels: BTreeSet<&'t [u8]>,
}

impl<'a, 't> Scan<'a, 't> {
    fn new(found: &'a mut Assembly, syntax: Syntax) -> Self {
        Self {
            found,
            syntax,
            depth: 0,
            has_previous: vec![false],
            pushed_options: 0,
            ahead: BTreeSet::new(),
            counted: BTreeSet::new(),
            counted_labels: BTreeSet::new(),
        }
    }

    fn finish(self) -> Option<()> {
        self.found.seeks_numbers.extend(self.ahead.into_iter().map(Vec::from));
        // The count starts again in each object, which only the fragment's own labels can bear.
        let is_label = |word: &&[u8]| {
            let spellings = [word.strip_suffix(b"b"), word.strip_suffix(b"f"), Some(*word)];
            spellings.iter().flatten().any(|label| self.counted_labels.contains(label))
        };
        require(self.counted.iter().all(is_label) && self.pushed_options == 0)
    }

    fn statement(&mut self, mut tokens: &[Token<'t>]) -> Option<()> {
        loop {
            tokens = match tokens {
                [Token::Mark(_), rest @ ..] => rest,
                [Token::Word(label) | Token::Quoted(label), Token::Mark(b':'), rest @ ..] => {
                    self.define(label)?;
                    rest
                }
                _ => break,
            };
        }
        let Some((head, operands)) = tokens.split_first() else { return Some(()) };
        let head = head.name()?;
        operands.iter().for_each(|token| self.note_operand(token));
        match operands {
            // On Hexagon this is how instructions look.
            [Token::Mark(b'='), value @ ..] if self.syntax.family != Family::Hexagon => {
                self.assign(head, value)
            }
            [Token::Word(word), ..] if word.eq_ignore_ascii_case(b".req") => self.define(head),
            _ if head.starts_with(b".") => self.directive(head, operands),
            // An argument could supply a directive.
            _ => require(!head.starts_with(b"\\") && !self.quotes_statements(operands)),
        }
    }

    /// A macro drops its arguments' quotes.
    fn quotes_statements(&self, operands: &[Token]) -> bool {
        let is_special = |byte: &u8| self.syntax.separators.contains(byte) || b":=".contains(byte);
        operands
            .iter()
            .any(|token| matches!(token, Token::Quoted(text) if text.iter().any(is_special)))
    }

    fn note_operand(&mut self, token: &Token<'t>) {
        let Some(word) = token.name() else { return };
        let word = word.strip_prefix(b"$").filter(|rest| rest.len() > 1).unwrap_or(word);
        let word = word.split(|&byte| byte == b'@').next().unwrap_or(word);
        match word {
            _ if word.contains(&COUNTER) => _ = self.counted.insert(word),
            [b'.', b'L', ..] if !is_computed(word) => {
                _ = self.found.temporaries.insert(word.into())
            }
            [digits @ .., b'f'] => self.ahead.extend(number(digits)),
            [digits @ .., b'b'] => {
                let missing = number(digits).filter(|label| !self.found.numbers.contains(*label));
                self.found.seeks_numbers.extend(missing.map(Vec::from));
            }
            _ => {}
        }
    }

    fn define(&mut self, name: &'t [u8]) -> Option<()> {
        if let Some(label) = number(name) {
            self.ahead.remove(label);
            self.found.numbers.insert(label.into());
        } else if name.contains(&COUNTER) {
            self.counted_labels.insert(name);
        } else if is_argument(name) {
            self.found.defines_argument = true;
        } else if !is_fresh(name) {
            require(!is_computed(name))?;
            self.found.defines.insert(name.into());
        }
        Some(())
    }

    fn assign(&mut self, name: &'t [u8], value: &[Token]) -> Option<()> {
        let mut words = value.iter().filter_map(Token::name);
        self.found.assigns_operand |= words.any(|word| word.contains(&OPERAND));
        self.found.assigns_argument |= is_argument(name);
        self.found.assigns.insert(name.into());
        if name == b"." { Some(()) } else { self.define(name) }
    }

    fn directive(&mut self, head: &[u8], operands: &[Token<'t>]) -> Option<()> {
        let name = str::from_utf8(&head[1..]).ok()?.to_ascii_lowercase();
        let mut names = operands.iter().filter_map(Token::name);
        match (&*name, self.syntax.family, operands) {
            ("file", _, [Token::Quoted(_)]) => return Some(()),
            ("option", Family::Riscv, [mode, ..]) | ("set", Family::Mips, [mode]) => {
                return self.option(mode.name()?);
            }
            _ => {}
        }
        let effect =
            directives::effect(&name, self.syntax.family).filter(|_| !is_computed(head))?;
        if matches!(effect, Effect::Macro | Effect::Opens) {
            require(!self.quotes_statements(operands))?;
            self.depth += 1;
        }
        match effect {
            Effect::None => {}
            // Whether a computed name is defined depends on what else the object holds.
            Effect::Opens => require(
                !name.ends_with("def") || names.all(|name| is_argument(name) || !is_computed(name)),
            )?,
            Effect::Closes => self.depth = self.depth.checked_sub(1)?,
            Effect::Assigns => self.assign(names.next()?, operands)?,
            Effect::Defines => self.define(names.next()?)?,
            Effect::Macro => {
                let name = names.next().filter(|name| !is_computed(name))?;
                self.found.macros.insert(name.into());
                self.define(name)?;
            }
            Effect::Binds => {
                names
                    .try_for_each(|name| self.define(name).filter(|()| !name.contains(&COUNTER)))?;
            }
            Effect::Exports => {
                for name in names {
                    require(is_argument(name) || !is_computed(name))?;
                    self.found.exports.insert(name.into());
                }
            }
            Effect::Versions => self.version(operands)?,
            Effect::SwitchesSection | Effect::PushesSection => {
                require(!directives::describes_object(&section_name(operands)))?;
                if effect == Effect::SwitchesSection {
                    self.has_previous.pop();
                }
                self.has_previous.push(true);
                self.found.switches_section = true;
            }
            // Unless the fragment chose it, that is the section of whichever function came before.
            Effect::RestoresSection => require(*self.has_previous.last()?)?,
            Effect::PopsSection => {
                self.has_previous.pop();
                require(!self.has_previous.is_empty())?;
            }
        }
        Some(())
    }

    /// A mode of RISC-V or MIPS. Outside `push` and `pop` it can change the object's header.
    fn option(&mut self, mode: &[u8]) -> Option<()> {
        match mode {
            b"push" => self.pushed_options += 1,
            b"pop" => self.pushed_options = self.pushed_options.checked_sub(1)?,
            b"at" | b"noat" | b"macro" | b"nomacro" | b"reorder" | b"noreorder" => {}
            _ => require(self.pushed_options > 0)?,
        }
        Some(())
    }

    fn version(&mut self, operands: &[Token]) -> Option<()> {
        let mut statement = b".symver ".to_vec();
        for token in operands {
            match *token {
                Token::Word(word) if !is_computed(word) => statement.extend(word),
                Token::Mark(b',') => statement.push(b','),
                _ => return None,
            }
        }
        self.found.versions.push((operands.first()?.name()?.into(), statement));
        require(self.depth == 0)
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// Without leading zeros.
fn number(word: &[u8]) -> Option<&[u8]> {
    let zeros = word.iter().take_while(|&&byte| byte == b'0').count();
    (!word.is_empty() && word.iter().all(u8::is_ascii_digit)).then(|| &word[zeros..])
}

/// Whether the text alone does not give the name.
fn is_computed(name: &[u8]) -> bool {
    name.iter().any(|byte| [b'\\', OPERAND, COUNTER].contains(byte))
}

/// Whether it is one argument of a macro, with nothing pasted on.
fn is_argument(name: &[u8]) -> bool {
    let name = name.strip_suffix(b"\\()").unwrap_or(name);
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    name.strip_prefix(b"\\").is_some_and(|rest| rest.iter().all(is_plain))
}

/// Whether each expansion of a macro makes the name anew.
fn is_fresh(name: &[u8]) -> bool {
    memchr::memmem::find(name, b"\\@").is_some()
}

/// A section's name may hold marks, as in `.note.GNU-stack`.
fn section_name(operands: &[Token]) -> Vec<u8> {
    let tokens = operands.iter().take_while(|&&token| token != Token::Mark(b','));
    let spelt = tokens.flat_map(|token| match token {
        Token::Word(text) | Token::Quoted(text) => *text,
        Token::Mark(mark) => std::slice::from_ref(mark),
    });
    spelt.copied().collect()
}

/// A `$` may be part of a name or mark an immediate, so names are given both ways.
fn names_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = text.split(|&byte| !lexer::is_in_name(byte));
    let both = words.flat_map(|word| [word, word.strip_prefix(b"$").unwrap_or_default()]);
    both.filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests;
