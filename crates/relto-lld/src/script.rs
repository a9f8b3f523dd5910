//! Just enough of a linker script to know which files it brings in, and which names it tests.
//!
//! Words are parted much as in `ScriptLexer::lex` (`lld/ELF/ScriptLexer.cpp`).

#[derive(Debug, PartialEq)]
pub enum Mention<'a> {
    /// By `INPUT` or `GROUP`.
    Input(&'a [u8]),
    Script(&'a [u8]),
    SearchFolder(&'a [u8]),
}

#[derive(Default)]
pub struct Script<'a> {
    pub mentions: Vec<Mention<'a>>,
    /// Every word that could be a pattern for the names of input files.
    pub patterns: Vec<&'a [u8]>,
}

impl<'a> Script<'a> {
    pub fn parse(text: &'a [u8]) -> Self {
        let (mut script, words) = (Self::default(), words(text));
        // How many brackets are open within a list of inputs.
        let mut depth = 0usize;
        for (index, &word) in words.iter().enumerate() {
            let before = |distance| index.checked_sub(distance).map_or(&b""[..], |at| words[at]);
            match word {
                b"(" if depth > 0 || matches!(before(1), b"INPUT" | b"GROUP") => depth += 1,
                b")" => depth = depth.saturating_sub(1),
                b"(" | b"AS_NEEDED" | b"," => {}
                _ if depth > 0 => script.mentions.push(Mention::Input(word)),
                _ if before(1) == b"INCLUDE" => script.mentions.push(Mention::Script(word)),
                _ if before(2) == b"SEARCH_DIR" => {
                    script.mentions.push(Mention::SearchFolder(word))
                }
                _ => script.patterns.push(word),
            }
        }
        script
    }
}

fn words(mut text: &[u8]) -> Vec<&[u8]> {
    const MARKS: &[u8] = b"(){};,";
    let mut words = Vec::new();
    while let Some(&first) = text.first() {
        let past = |from: usize, end: &[u8]| {
            memchr::memmem::find(&text[from..], end).map_or(text.len(), |at| from + at + end.len())
        };
        let (length, is_word) = match first {
            b'/' if text.starts_with(b"/*") => (past(2, b"*/"), false),
            b'#' => (past(1, b"\n"), false),
            b'"' => (past(1, b"\""), true),
            _ if first.is_ascii_whitespace() => (1, false),
            _ if MARKS.contains(&first) => (1, true),
            _ => (
                text.iter()
                    .take_while(|byte| !byte.is_ascii_whitespace() && !MARKS.contains(byte))
                    .count(),
                true,
            ),
        };
        let (word, rest) = text.split_at(length);
        let unquoted = word.strip_prefix(b"\"").and_then(|word| word.strip_suffix(b"\""));
        words.extend(is_word.then_some(unquoted.unwrap_or(word)));
        text = rest;
    }
    words
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn inputs_are_told_from_patterns() {
        let script = Script::parse(
            b"/* INPUT(no) */ SEARCH_DIR(\"a b\") GROUP ( x.a, AS_NEEDED ( -lm ) y.o ) INCLUDE more\n\
              SECTIONS { .t : { *lib.a:*(.text) } }",
        );
        use Mention::{Input, SearchFolder};
        let expected = [
            SearchFolder(b"a b"),
            Input(b"x.a"),
            Input(b"-lm"),
            Input(b"y.o"),
            Mention::Script(b"more"),
        ];
        assert_eq!(script.mentions, expected);
        assert!(script.patterns.contains(&&b"*lib.a:*"[..]));
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn any_text_yields_words_of_that_text(text in "(INPUT|[(\")/*# \na])*") {
            prop_assert!(words(text.as_bytes()).iter().map(|word| word.len()).sum::<usize>() <= text.len());
            prop_assert!(Script::parse(text.as_bytes()).mentions.len() <= text.len());
        }
    }
}
