//! Replays what lld printed in another process, or another link, as this link's lld would.
//!
//! See `ErrorHandler::warn` and `reportDiagnostic` (`lld/Common/ErrorHandler.cpp`).

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};
use relto_base::env::has_terminal;
use relto_base::os::log::Printed;
use relto_base::paths::path_of;

use crate::command::CommandLine;
use crate::options::Opt;

/// Starts a line that was printed on standard output, where the optimiser's remarks go.
const ON_STDOUT: u8 = 1;

/// Both streams as one text, which is how diagnostics are kept.
pub fn marked(printed: Printed) -> Vec<u8> {
    let marked = lines(&printed.stdout).flat_map(|line| [&[ON_STDOUT], line]);
    marked.flatten().copied().chain(printed.stderr).collect()
}

/// Undoes `marked`.
pub fn parted(diagnostics: &[u8]) -> Printed {
    let mut printed = Printed::default();
    for line in lines(diagnostics) {
        match line.strip_prefix(&[ON_STDOUT]) {
            Some(line) => printed.stdout.extend(line),
            None => printed.stderr.extend(line),
        }
    }
    printed
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// For a line that starts one of lld's messages, lld's name and what follows it.
fn message(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (name, rest) = line.split_at(memchr::memmem::find(line, b": ")?);
    let is_lld = ["lld", "lld-link", "wasm-ld"].iter().any(|end| name.ends_with(end.as_bytes()));
    (is_lld && !name.contains(&b' ')).then_some((name, &rest[2..]))
}

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub warnings_are_fatal: bool,
    pub warnings_are_hidden: bool,
    pub has_colour: bool,
}

impl Style {
    pub fn of(command: &CommandLine) -> Self {
        let colour = command.last_either_way(Opt::ColorDiagnostics);
        Self {
            warnings_are_fatal: command.is_on(Opt::FatalWarnings),
            warnings_are_hidden: command.has(Opt::NoWarnings),
            has_colour: colour
                .filter(|arg| arg.text() != "auto")
                .map_or_else(has_terminal, |arg| {
                    arg.option == Opt::ColorDiagnostics && arg.text() != "never"
                }),
        }
    }

    /// The text to print, and whether it fails the link.
    pub fn apply(&self, diagnostics: &[u8]) -> (Vec<u8>, bool) {
        let (mut text, mut is_hidden, mut fails) = (Vec::new(), false, false);
        for line in lines(diagnostics) {
            let (name, rest) = message(line).unwrap_or_default();
            let warning = rest.strip_prefix(b"warning: ");
            let Some(message) = warning.or(rest.strip_prefix(b"error: ")) else {
                text.extend(if is_hidden && line[0] != ON_STDOUT { &[] } else { line });
                continue;
            };
            is_hidden = warning.is_some() && self.warnings_are_hidden;
            let is_error = !is_hidden && (warning.is_none() || self.warnings_are_fatal);
            fails |= is_error && warning.is_some();
            let label = match (is_error, self.has_colour) {
                _ if is_hidden => continue,
                (true, true) => ": \x1b[0;31merror: \x1b[0m",
                (false, true) => ": \x1b[0;35mwarning: \x1b[0m",
                (true, false) => ": error: ",
                (false, false) => ": warning: ",
            };
            text.extend([name, label.as_bytes(), message].concat());
        }
        (text, fails)
    }
}

/// Joins what two runs printed as one lld would have: `ErrorHandler::reportDiagnostic` puts an empty
/// line between a message of several lines and the next message.
pub fn append(diagnostics: &mut Vec<u8>, more: &[u8]) {
    let is_message = |text: &[u8]| lines(text).next().and_then(message).is_some();
    let more = more.strip_prefix(b"\n").filter(|rest| is_message(rest)).unwrap_or(more);
    let is_lld_s = |line: &&[u8]| line[0] != ON_STDOUT && !is_target_s(line);
    let further_lines = lines(diagnostics).rev().filter(is_lld_s).position(is_message);
    if is_message(more) && further_lines.is_some_and(|count| count > 0) {
        diagnostics.push(b'\n');
    }
    diagnostics.extend(more);
}

/// A target prints what it ignores straight to stderr, so such a line is part of no message.
fn is_target_s(line: &[u8]) -> bool {
    let kinds = ["feature", "processor", "target-abi"];
    message(line).is_none()
        && kinds.iter().any(|kind| line.ends_with(format!(" (ignoring {kind})\n").as_bytes()))
}

/// Whether they are the same wherever a job runs, and whatever its files and symbols are called.
/// For `riscv64-linux-gnu`, LLVM 22 prints such a line about many an ordinary module.
pub fn name_nothing(diagnostics: &[u8]) -> bool {
    lines(diagnostics).all(is_target_s)
}

/// `diagnostics` without the lines of `known`, each taken out once.
pub fn without(diagnostics: &[u8], known: &[u8]) -> Vec<u8> {
    let known = without_colour(known);
    let mut known: Vec<&[u8]> = lines(&known).collect();
    let is_new = |line: &&[u8]| {
        known.iter().position(|seen| seen == line).map(|at| known.remove(at)).is_none()
    };
    lines(diagnostics).filter(is_new).flatten().copied().collect()
}

/// Where in `printed` lld's back ends start: after the lines of `preamble`, and after the inputs
/// that `--verbose` lists.
pub fn end_of(preamble: &[u8], printed: &[u8]) -> usize {
    let mut expected = lines(preamble).filter(|line| line[0] != ON_STDOUT).peekable();
    let (mut seen, mut end) = (0, 0);
    for line in lines(printed) {
        seen += line.len();
        let is_input =
            || message(line).is_some_and(|(_, rest)| path_of(rest.trim_ascii_end()).is_file());
        if expected.next_if(|next| without_colour(next) == without_colour(line)).is_some()
            || is_input()
        {
            end = seen;
        }
    }
    end
}

/// What follows `error: ` in the first line that has it.
pub fn first_error(diagnostics: &[u8]) -> String {
    let diagnostics = without_colour(diagnostics);
    let text = String::from_utf8_lossy(&diagnostics);
    let mut lines = text.lines();
    lines
        .find_map(|line| line.split_once("error: ").or(line.split_once("LLVM ERROR: ")))
        .unwrap_or_default()
        .1
        .into()
}

/// Whether lld printed only the commonest errors of a link, which no back end gives.
pub fn are_about_symbols(printed: &Printed) -> bool {
    const ERRORS: [&str; 3] = ["undefined ", "duplicate symbol", "too many errors emitted"];
    let is_such = |line: &[u8]| match message(line) {
        Some((_, rest)) => rest.strip_prefix(b"error: ").is_some_and(|error| {
            ERRORS.iter().any(|start| error.starts_with(start.as_bytes()))
                && memchr::memmem::find(error, b"temporary").is_none()
        }),
        None => line.starts_with(b">>>") || line == b"\n",
    };
    printed.stdout.is_empty() && lines(&without_colour(&printed.stderr)).all(is_such)
}

/// Up to the first message that names `path`.
pub fn before_naming(diagnostics: &[u8], path: &Path) -> Vec<u8> {
    let is_before =
        |line: &&[u8]| memchr::memmem::find(line, path.as_os_str().as_bytes()).is_none();
    let before: Vec<u8> = lines(diagnostics).take_while(is_before).flatten().copied().collect();
    // The empty line that parts it from a message of several lines goes with it.
    let is_parted = before.len() < diagnostics.len() && before.ends_with(b"\n\n\n");
    before[..before.len() - usize::from(is_parted)].into()
}

/// Keys hold no paths, so a cached message stands for each module by its position, between NULs.
pub fn without_names(diagnostics: &[u8], ids: &[&[u8]]) -> Vec<u8> {
    let diagnostics: Vec<u8> = diagnostics.iter().copied().filter(|&byte| byte != 0).collect();
    let finder = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(ids).ok();
    let Some(finder) = (!diagnostics.is_empty()).then(finder).flatten() else { return diagnostics };
    // This leaves `a.o` alone in `data.o`.
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| b" '\":,()\n".contains(byte));
    let mut text = Vec::new();
    finder.replace_all_with_bytes(&diagnostics, &mut text, |found, word, text| {
        if is_edge(diagnostics[..found.start()].last()) && is_edge(diagnostics.get(found.end())) {
            text.extend(format!("\0{}\0", found.pattern().as_usize()).bytes());
        } else {
            text.extend(word);
        }
        true
    });
    text
}

pub fn with_names(diagnostics: &[u8], ids: &[&[u8]]) -> Vec<u8> {
    let id =
        |position: &[u8]| ids.get(str::from_utf8(position).ok()?.parse::<usize>().ok()?).copied();
    let pieces = diagnostics.split(|&byte| byte == 0).zip([false, true].into_iter().cycle());
    pieces
        .flat_map(|(piece, is_mark)| id(piece).filter(|_| is_mark).unwrap_or(piece))
        .copied()
        .collect()
}

fn without_colour(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split(|&byte| byte == 0x1b);
    let first = pieces.next().unwrap_or_default().iter();
    first
        .chain(pieces.flat_map(|piece| piece.iter().skip_while(|&&byte| byte != b'm').skip(1)))
        .copied()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRINTED: &[u8] = b"ld.lld: warning: one\n  more\n";

    #[test]
    fn warnings_follow_the_link_s_flags() {
        assert_eq!(Style::default().apply(PRINTED), (PRINTED.to_vec(), false));
        let fatal = Style { warnings_are_fatal: true, ..Style::default() };
        assert_eq!(fatal.apply(PRINTED), (b"ld.lld: error: one\n  more\n".to_vec(), true));
        assert_eq!(
            Style { warnings_are_hidden: true, ..fatal }.apply(PRINTED),
            (Vec::new(), false)
        );
    }

    #[test]
    fn a_target_s_own_line_does_not_lengthen_a_message() {
        let first = b"ld.lld: warning: one\n'x' is not a recognized feature (ignoring feature)\n";
        let mut diagnostics = first.to_vec();
        append(&mut diagnostics, PRINTED);
        assert_eq!(diagnostics, [first, PRINTED].concat());
    }

    #[test]
    fn modules_in_a_cached_message_take_today_s_names() {
        let kept =
            without_names(b"a.o: see data.o and 'l.a(a.o at 8)'", &[b"a.o", b"l.a(a.o at 8)"]);
        assert_eq!(with_names(&kept, &[b"x/a.o", b"b.o"]), b"x/a.o: see data.o and 'b.o'");
    }

    #[test]
    fn what_was_already_printed_in_colour_is_dropped_once() {
        let (coloured, _) = Style { has_colour: true, ..Style::default() }.apply(PRINTED);
        assert_eq!(without(&[PRINTED, PRINTED].concat(), &coloured), PRINTED);
    }
}
