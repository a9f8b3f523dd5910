use proptest::collection::{btree_set, vec};
use proptest::prelude::*;

use super::file::File;
use super::header::ModuleHeader;
use super::index::{Details, Index, Summary, Version};
use super::reader::{self, Item};
use super::writer::Writer;
use super::{codes, guid};

#[test]
fn guids_are_llvm_s() {
    assert_eq!(guid(b"main", None), 15822663052811949562);
    assert_eq!(guid(b"\x01main", None), guid(b"main", None));
    assert_eq!(guid(b"f", Some(b"a.c")), guid(b"a.c;f", None));
}

/// Asks `question` of a module from `producer` with `content`.
fn ask(
    producer: &str,
    content: impl FnOnce(&mut Writer),
    question: impl FnOnce(&ModuleHeader) -> anyhow::Result<bool>,
) -> bool {
    let mut writer = Writer::new();
    writer.identification(producer.as_bytes());
    writer.block(codes::block::MODULE, content);
    let bytes = writer.finish();
    question(&ModuleHeader::all(&File::parse(&bytes).unwrap()).unwrap()[0]).unwrap()
}

#[test]
fn assembly_is_found_wherever_a_newer_release_may_put_it() {
    use codes::{block, constant, function, module};
    for (text, expected) in [(&b".incbin \"a\""[..], true), (b"nop", false)] {
        let reads = |content: &dyn Fn(&mut Writer)| {
            assert_eq!(ask("LLVM23.1.0", content, |header| header.reads_files()), expected);
        };
        for code in [module::ASSEMBLY, module::LAST_KNOWN + 1] {
            reads(&|writer| {
                writer.text_record(code, &[], text);
                writer.text_record(module::ASSEMBLY, &[], b"ret");
            });
        }
        reads(&|writer| {
            writer.block(block::FUNCTION, |writer| {
                writer.record(function::RETURN, &[]);
                writer.block(block::CONSTANTS, |writer| {
                    writer.text_record(constant::LAST_KNOWN + 1, &[], text)
                });
            })
        });
    }
}

#[test]
fn only_ordinary_summaries_do_without_the_whole_index() {
    const PARAMETER_ACCESS: u32 = 25;
    for (code, expected) in
        [(codes::summary::FUNCTION, false), (PARAMETER_ACCESS, true), (99, true)]
    {
        let summary = |writer: &mut Writer| {
            writer.block(codes::block::THIN_SUMMARY, |writer| writer.record(code, &[0]))
        };
        assert_eq!(ask("LLVM19.1.7", summary, |header| header.needs_whole_index()), expected);
    }
}

fn index() -> impl Strategy<Value = Index> {
    let details = prop_oneof![
        any::<u64>().prop_map(Details::Function),
        any::<u64>().prop_map(Details::Variable)
    ];
    let summary = (any::<u64>(), 0..2u32, any::<u64>(), details)
        .prop_map(|(guid, module, flags, details)| Summary { guid, module, flags, details });
    let names = btree_set(vec(any::<u8>(), 0..9), 0..3);
    let versions = codes::summary::OLDEST_VERSION..=codes::summary::CURRENT_VERSION;
    (versions, any::<u64>(), vec(any::<[u32; 5]>(), 2), vec(summary, 0..9), names).prop_map(
        |(version, flags, modules, summaries, cfi_definitions)| Index {
            version: Version::new(version).unwrap(),
            flags: flags & !codes::summary::SYNTHETIC_ENTRY_COUNTS,
            modules,
            summaries,
            cfi_definitions,
            ..Index::default()
        },
    )
}

proptest! {
    #![proptest_config(relto_base::seeded_cases())]

    #[test]
    fn records_and_blobs_read_back(records in vec((0..99u32, vec(any::<u64>(), 0..9)), 0..9), blob in vec(any::<u8>(), 0..40)) {
        let mut writer = Writer::new();
        writer.block(codes::block::MODULE, |writer| {
            writer.block(codes::block::STRINGS, |writer| writer.blob_record(1, &[], &blob));
            records.iter().for_each(|(code, operands)| writer.record(*code, operands));
        });
        let bytes = writer.finish();
        let mut reader = reader::top_level(&bytes[4..]).unwrap()[0].read_alone();
        let Some(Item::Block(strings)) = reader.next().unwrap() else { panic!("no block") };
        prop_assert_eq!(strings.blob().unwrap(), blob);
        for (code, operands) in &records {
            prop_assert_eq!(reader.next_record().unwrap(), Some(*code));
            prop_assert_eq!(&reader.operands, operands);
        }
        prop_assert!(reader.next().unwrap().is_none());
    }

    #[test]
    fn an_index_reads_back(index in index()) {
        let paths = vec!["a".into(), "é".into()];
        prop_assert_eq!(Index::parse(&index.write(&paths)).unwrap(), Index { paths, ..index });
    }

    #[test]
    fn a_damaged_index_is_refused_or_well_formed(index in index(), place: prop::sample::Index, byte: u8, cut: bool) {
        let mut bytes = index.write(&["a", "b"]);
        let place = place.index(bytes.len());
        bytes[place] = byte;
        bytes.truncate(if cut { place } else { usize::MAX });
        let _ = File::parse(&bytes).and_then(|file| ModuleHeader::all(&file).map(drop));
        if let Ok(read) = Index::parse(&bytes) {
            prop_assert!(read.summaries.iter().all(|summary| (summary.module as usize) < read.modules.len()));
        }
    }
}
