//! Cuts assembly into statements and tokens, as `AsmLexer::LexToken` in LLVM's
//! `MC/MCParser/AsmLexer.cpp` does. Text that it cannot be sure of gives `None`.

/// Stands for what an operand of inline assembly prints: a register, a number or a symbol.
pub const OPERAND: u8 = 1;
/// Stands for `%=`, a count of the object's inline assembly statements.
pub const COUNTER: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    X86,
    Aarch64,
    Arm,
    Riscv,
    Mips,
    Hexagon,
    Other,
}

/// From each target's `MCAsmInfo`.
#[derive(Clone, Copy, Debug)]
pub struct Syntax {
    pub family: Family,
    pub comment: &'static [u8],
    /// Each of these bytes ends a statement.
    pub separators: &'static [u8],
}

impl Syntax {
    pub fn of(triple: &[u8]) -> Option<Self> {
        let is = |starts: &str| starts.split(' ').any(|start| triple.starts_with(start.as_bytes()));
        let (family, comment, separators) = match () {
            () if is("x86_64 i386 i486 i586 i686") => (Family::X86, "#", ";"),
            () if is("aarch64 arm64") => (Family::Aarch64, "//", ";"),
            () if is("arm thumb") => (Family::Arm, "@", ";"),
            () if is("riscv") => (Family::Riscv, "#", ";"),
            () if is("mips") => (Family::Mips, "#", ";"),
            () if is("hexagon") => (Family::Hexagon, "//", ";{}"),
            () if is("powerpc ppc loongarch s390x") => (Family::Other, "#", ";"),
            () if is("sparc") => (Family::Other, "!", ";"),
            () if is("amdgcn amdgpu") => (Family::Other, ";", ""),
            () if is("avr") => (Family::Other, ";", "$"),
            () if is("msp430") => (Family::Other, ";", "{"),
            () => return None,
        };
        Some(Self { family, comment: comment.as_bytes(), separators: separators.as_bytes() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'t> {
    /// A name or a number, with any macro arguments that are pasted into it.
    Word(&'t [u8]),
    Quoted(&'t [u8]),
    Mark(u8),
}

impl<'t> Token<'t> {
    pub fn name(&self) -> Option<&'t [u8]> {
        match *self {
            Token::Word(name) | Token::Quoted(name) => Some(name),
            Token::Mark(_) => None,
        }
    }
}

/// What the assembler gets for inline assembly, where `$(a$|b$)` gives the text numbered `variant`.
/// See `EmitInlineAsmStr` in `CodeGen/AsmPrinter/AsmPrinterInlineAsm.cpp`.
pub fn expand(mut template: &[u8], variant: usize, syntax: Syntax) -> Option<Vec<u8>> {
    let (mut text, mut current) = (Vec::new(), None);
    while !template.is_empty() {
        let (length, expansion): (usize, &[u8]) = match template {
            [b'$', b'$', ..] => (2, b"$"),
            [b'$', mark @ (b'(' | b'|' | b')'), ..] => {
                current = match mark {
                    b'(' => Some(0),
                    b'|' => Some(current? + 1),
                    _ => None,
                };
                (2, b"")
            }
            [b'$', b'{', rest @ ..] => {
                let inside = &rest[..memchr::memchr(b'}', rest)?];
                let expansion: &[u8] = match inside {
                    b":uid" => &[COUNTER],
                    b":comment" => syntax.comment,
                    b":private" => b".L",
                    _ => &[OPERAND],
                };
                (inside.len() + 3, expansion)
            }
            [b'$', rest @ ..] => {
                (1 + rest.iter().take_while(|byte| byte.is_ascii_digit()).count(), &[OPERAND])
            }
            _ => (1, &template[..1]),
        };
        if current.is_none_or(|current| current == variant) {
            text.extend(expansion);
        }
        template = &template[length..];
    }
    Some(text)
}

/// The statements that are not empty.
pub fn statements(mut text: &[u8], syntax: Syntax) -> Option<Vec<Vec<Token<'_>>>> {
    let is_line_end = |byte: &u8| b"\n\r".contains(byte);
    let (mut statements, mut tokens) = (Vec::new(), Vec::new());
    let mut is_at_start = true;
    while let Some(&first) = text.first() {
        let mut length = 1;
        if b" \t\0".contains(&first) {
            text = &text[1..];
            continue;
        } else if is_line_end(&first) || syntax.separators.contains(&first) {
            statements.extend((!tokens.is_empty()).then(|| std::mem::take(&mut tokens)));
            (text, is_at_start) = (&text[1..], true);
            continue;
        } else if text.starts_with(syntax.comment)
            || text.starts_with(b"//")
            || first == b'#' && is_at_start
        {
            length = text.iter().position(is_line_end).unwrap_or(text.len());
        } else if let Some(rest) = text.strip_prefix(b"/*") {
            length = memchr::memmem::find(rest, b"*/")? + 4;
        } else if first == b'"' {
            while *text.get(length).filter(|byte| !is_line_end(byte))? != b'"' {
                length += if text[length] == b'\\' { 2 } else { 1 };
            }
            tokens.push(Token::Quoted(&text[1..length]));
            length += 1;
        } else if first == b'\'' {
            length = if text.get(1) == Some(&b'\\') { 4 } else { 3 };
            tokens.push(Token::Mark(*text.get(length - 1).filter(|&&last| last == first)?));
        } else {
            let is_version = matches!(tokens.first(), Some(Token::Word(b".symver")));
            let word = word_length(text, syntax.comment != b"@" || is_version);
            tokens.push(if word == 0 { Token::Mark(first) } else { Token::Word(&text[..word]) });
            length = word.max(1);
        }
        (text, is_at_start) = (&text[length..], false);
    }
    statements.extend((!tokens.is_empty()).then_some(tokens));
    Some(statements)
}

pub fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$?".contains(&byte) || !byte.is_ascii()
}

fn word_length(text: &[u8], allows_at: bool) -> usize {
    let mut length = 0;
    loop {
        length += match text[length..] {
            [b'\\', b'(', b')', ..] => 3,
            [b'\\', b'@' | b'+', ..] => 2,
            [b'\\' | OPERAND | COUNTER, ..] => 1,
            [b'@', ..] if allows_at => 1,
            [byte, ..] if is_in_name(byte) => 1,
            _ => return length,
        };
    }
}
