//! Gives the partitions' warnings the words that lld has for the whole module.
//!
//! Only warnings about one function, of a known form, are reworded. Others may be printed once for
//! each module, or hold a source offset that partitions leave out.

use memchr::memmem;

use super::seams::{Seam, Seams};
use crate::split::names;

/// See `ErrorHandler::reportDiagnostic` and `diagnosticHandler` in lld's `Common/ErrorHandler.cpp`.
const WARNING: &[u8] = b"ld.lld: warning: ";
/// RISC-V's code generator starts an object with such a line, unlabelled, for module-level assembly or `-g`.
const ABI_NOTICE: &[u8] = b"Hard-float '";

/// Adds each partition's diagnostics to `all`. `None` if lld's words are not certain.
pub fn reword(
    seams: &Seams,
    diagnostics: &[Vec<u8>],
    module: &[u8],
    all: &mut Vec<u8>,
) -> Option<()> {
    let (mut next_function, mut notices) = (0, 0);
    for (number, (seam, diagnostics)) in seams.partitions.iter().zip(diagnostics).enumerate() {
        let mut diagnostics = &diagnostics[..];
        let mut own_notices = 0;
        while diagnostics.starts_with(ABI_NOTICE) {
            let notice = diagnostics.split_off(..=memchr::memchr(b'\n', diagnostics)?)?;
            own_notices += 1;
            if own_notices > notices {
                notices = own_notices;
                all.extend(notice);
            }
        }
        let messages = messages(diagnostics)?;
        if messages.is_empty() {
            continue;
        }
        // lld's come in the order of the module's functions.
        (seam.functions.start >= next_function).then_some(())?;
        next_function = seam.functions.end;
        for message in messages {
            if number == 0 && seams.tag.is_empty() {
                forget_repeat(message, all);
            }
            let message = reword_one(seam, message, module)?;
            // A line parts a message of several lines from the next.
            if all.ends_with(b"\n\n") {
                all.push(b'\n');
            }
            all.extend(WARNING);
            all.extend(names::respelt(&message, &seams.real_suffixes).unwrap_or(message));
        }
    }
    Some(())
}

/// To write the optimised module's symbol table, lld parsed its assembly once more than it would have.
fn forget_repeat(message: &[u8], all: &mut Vec<u8>) -> Option<()> {
    let repeat = [WARNING, &message[memmem::find(message, b"<inline asm>:")?..], b"\n\n"].concat();
    let start = memmem::rfind(all, &repeat)?;
    let parting = usize::from(all[..start].ends_with(b"\n\n\n"));
    all.drain(start - parting..start + repeat.len());
    Some(())
}

/// Without their labels and the blank lines after them.
fn messages(diagnostics: &[u8]) -> Option<Vec<&[u8]>> {
    let mut rest = diagnostics.trim_ascii();
    let mut messages = Vec::new();
    while !rest.is_empty() {
        rest = rest.strip_prefix(WARNING)?;
        let end = memmem::find(rest, b"\nld.lld: ").unwrap_or(rest.len());
        messages.push(rest[..end].trim_ascii_end());
        rest = rest[end..].trim_ascii_start();
    }
    Some(messages)
}

fn reword_one(seam: &Seam, message: &[u8], module: &[u8]) -> Option<Vec<u8>> {
    let holds = |text: &[u8], part: &[u8]| memmem::find(text, part).is_some();
    // A static's new name may also be demangled, as in `f() (.1)`.
    let has_old_names = |text: &[u8]| {
        !names::is_made(text)
            && !holds(text, b" (.")
            && !seam.old_names.keys().any(|new| holds(text, new))
    };
    let lines = message.split(|&byte| byte == b'\n').count();
    if let Some(at) = memmem::find(message, b".bc <inline asm>:") {
        // The message, the line of assembly and a caret.
        let rest = &message[at + b".bc".len()..];
        (lines == 3 && has_old_names(rest)).then(|| [module, rest, b"\n\n"].concat())
    } else if lines > 1 {
        None
    } else if holds(message, b": stack frame size (") {
        let (start, name) =
            message.strip_suffix(b"'")?.split_at(memmem::rfind(message, b" '")? + 2);
        let old = seam.old_names.get(name).map(|old| &old[..]);
        Some([start, old.or(has_old_names(name).then_some(name))?, b"'\n"].concat())
    } else {
        let is_call = message.starts_with(b"call to ") && holds(message, b"\"dontcall-warn\"");
        (is_call && has_old_names(message)).then(|| [message, b"\n"].concat())
    }
}
