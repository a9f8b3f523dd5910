//! Reads the text of a pipeline, as `parsePipelineText` in `Passes/PassBuilder.cpp` does.

/// Its outermost passes, each with all that it holds. `None` unless the brackets pair up.
pub fn elements(text: &str) -> Option<Vec<&str>> {
    let (mut found, mut open, mut start) = (Vec::new(), Vec::new(), 0);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => open.push(b')'),
            b'<' => open.push(b'>'),
            b')' | b'>' => _ = open.pop().filter(|&wanted| wanted == byte)?,
            b',' if open.is_empty() => found.push(&text[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    found.push(&text[start..]);
    open.is_empty().then_some(found)
}

/// Every name in the text, at any depth, without its parameters.
pub fn passes(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split([',', '(', ')']).filter_map(|pass| pass.split('<').next());
    names.filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// Its text, and its names in order.
    fn element() -> impl Strategy<Value = (String, Vec<String>)> {
        let pass = || {
            ("[a-z-]{1,6}", "(<[a-z;=]{0,6}>)?")
                .prop_map(|(name, parameters)| (format!("{name}{parameters}"), vec![name]))
        };
        pass().prop_recursive(3, 12, 3, move |inner| {
            (pass(), vec(inner, 1..4)).prop_map(|((text, own), inner)| {
                let (texts, names): (Vec<_>, Vec<_>) = inner.into_iter().unzip();
                (format!("{text}({})", texts.join(",")), [own, names.concat()].concat())
            })
        })
    }

    proptest! {
        #![proptest_config(relto_base::seeded_cases())]
        #[test]
        fn a_pipeline_reads_back_and_a_stray_bracket_is_refused(
            all in vec(element(), 1..5), bracket in "[()<>]", place: prop::sample::Index
        ) {
            let (texts, names): (Vec<_>, Vec<_>) = all.into_iter().unzip();
            let mut text = texts.join(",");
            prop_assert_eq!(elements(&text).unwrap(), texts);
            prop_assert_eq!(passes(&text).collect::<Vec<_>>(), names.concat());
            text.insert_str(place.index(text.len() + 1), &bracket);
            prop_assert!(elements(&text).is_none());
        }
    }
}
