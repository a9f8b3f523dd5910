//! Tells the structs that a debugger is sure to complete from a declaration.
//!
//! gdb seeks a declared struct by name in the whole process, and takes the first that it finds.

use anyhow::Result;
use foldhash::HashSet;
use relto_bitcode::codes::metadata;
use relto_bitcode::file::File;
use relto_bitcode::ir::{Module, Record, field};

use super::nodes::is_declaration;
use crate::split::options::{Options, Tags};

/// A struct that reaches no more types and members than this costs little to repeat.
const SMALL: usize = 64;

/// Those of `structs` that may be declared. Each has a name that means one thing in the module.
pub fn choose(module: &Module, mut structs: Vec<u32>, options: &Options) -> HashSet<u32> {
    // No link can see the libraries that will be loaded beside it.
    structs.retain(|&node| !is_small(module, node) && !is_known_by_shape(module, node));
    let tag = |node: u32| tag(module, module.nodes.get(node));
    // A type with an identifier is the same in every unit of the program.
    let has_identifier = |node| module.nodes.get(node).node(field::COMPOSITE_IDENTIFIER).is_some();
    let plain = |node: u32| tag(node).filter(|_| !has_identifier(node));
    let tags: Tags = structs.iter().filter_map(|&node| plain(node)).collect();
    let taken = if tags.is_empty() { tags } else { (options.tags_elsewhere)(&tags) };
    structs.into_iter().filter(|&node| plain(node).is_none_or(|tag| !taken.contains(tag))).collect()
}

/// Those of `tags` that the debug information in `bitcode` defines.
pub fn tags_defined<'t>(bitcode: &[u8], tags: &Tags<'t>) -> Result<Tags<'t>> {
    let (file, mut found) = (File::parse(bitcode)?, Tags::default());
    for &block in &file.modules {
        let module = Module::parse(&file, block)?;
        found.extend(module.nodes.iter().filter_map(|record| tags.get(tag(&module, record)?)));
    }
    Ok(found)
}

fn tag<'m>(module: &Module<'m>, record: Record) -> Option<&'m [u8]> {
    let is_definition = record.code == metadata::COMPOSITE_TYPE && !is_declaration(record);
    module.string(record.node(field::TYPE_NAME).filter(|_| is_definition)?)
}

fn is_small(module: &Module, node: u32) -> bool {
    let (mut seen, mut waiting, mut size) = (HashSet::default(), vec![node], 0);
    while let Some(node) = waiting.pop().filter(|_| size <= SMALL) {
        let record = module.nodes.get(node);
        match record.code {
            _ if !seen.insert(node) => continue,
            metadata::COMPOSITE_TYPE | metadata::DERIVED_TYPE | metadata::SUBPROGRAM => size += 1,
            metadata::TUPLE if record.operands.len() > SMALL => return false,
            metadata::UNIT => continue,
            _ => {}
        }
        waiting.extend(record.nodes());
    }
    size <= SMALL
}

/// gdb knows Rust's trait objects, their tables, slices and tuples by their members, which it reads
/// without completing them. These have no namespace, and no identifier of C++'s form.
fn is_known_by_shape(module: &Module, node: u32) -> bool {
    let record = module.nodes.get(node);
    let identifier = record.node(field::COMPOSITE_IDENTIFIER).and_then(|own| module.string(own));
    identifier.is_some_and(|identifier| !identifier.starts_with(b"_Z"))
        && record.node(field::TYPE_SCOPE).is_none()
}
