use proptest::collection::{btree_set, vec};
use proptest::prelude::*;

use super::file::File;
use super::header::ModuleHeader;
use super::index::{Details, Index, Summary};
use super::reader::{self, Item};
use super::writer::Writer;
use super::{codes, guid};

#[test]
fn guids_are_llvm_s() {
    assert_eq!(guid(b"main", None), 15822663052811949562);
    assert_eq!(guid(b"\x01main", None), guid(b"main", None));
    assert_eq!(guid(b"f", Some(b"a.c")), guid(b"a.c;f", None));
}

fn index() -> impl Strategy<Value = Index> {
    let details = prop_oneof![
        any::<u64>().prop_map(Details::Function),
        any::<u64>().prop_map(Details::Variable)
    ];
    let summary = (any::<u64>(), 0..2u32, any::<u64>(), details)
        .prop_map(|(guid, module, flags, details)| Summary { guid, module, flags, details });
    let names = btree_set(vec(any::<u8>(), 0..9), 0..3);
    (any::<u64>(), vec(any::<[u32; 5]>(), 2), vec(summary, 0..9), names).prop_map(
        |(flags, modules, summaries, cfi_definitions)| Index {
            flags,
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
