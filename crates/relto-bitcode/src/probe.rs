//! The least module on which every kind of pass runs: one function, with one loop.

use super::codes::{block, function, linkage, module, types};
use super::file::File;
use super::header::ModuleHeader;
use super::writer::{StringTable, Writer};

/// For the target of `header`. It has no symbol table, which lld then makes.
pub fn module(like: &File, header: &ModuleHeader) -> Vec<u8> {
    const SIGNATURE: u64 = 1;
    const LOOP: u64 = 1;
    let (mut writer, mut strings) = (Writer::new(), StringTable::default());
    writer.identification(&like.producer);
    writer.block(block::MODULE, |writer| {
        writer.record(module::VERSION, &[module::CURRENT_VERSION]);
        writer.block(block::TYPES, |writer| {
            writer.record(types::COUNT, &[2]);
            writer.record(types::VOID, &[]);
            writer.record(types::FUNCTION, &[0, 0]);
        });
        writer.text_record(module::TRIPLE, &[], &header.triple);
        writer.text_record(module::DATA_LAYOUT, &[], &header.data_layout);
        writer.text_record(module::SOURCE, &[], b"-");
        let [name, size] = strings.add(b"probe");
        writer.record(
            module::FUNCTION,
            &[name, size, SIGNATURE, 0, 0, linkage::EXTERNAL, 0, 0, 0, 0],
        );
        writer.block(block::FUNCTION, |writer| {
            writer.record(function::DECLARE_BLOCKS, &[2]);
            writer.record(function::BRANCH, &[LOOP]);
            writer.record(function::BRANCH, &[LOOP]);
        });
    });
    writer.string_table(&strings);
    writer.finish()
}
