//! Which operands of a record are line numbers, and in which file.
//!
//! A line that is zero, or has no file, is no site: it stays as it is when code moves.

use foldhash::HashSet;
use relto_bitcode::codes::{function, metadata};
use relto_bitcode::ir::{Body, Module, Record, field};

use crate::restamp::SourceFile;

#[derive(Clone, Copy)]
pub struct Site {
    /// Of the line, among the record's operands.
    pub position: usize,
    /// A `DIFile`.
    pub file: u32,
    pub line: u32,
}

/// Where a node has its file, and its lines. A location has the file of its scope.
fn layout(code: u32) -> Option<(usize, &'static [usize])> {
    use metadata::*;
    Some(match code {
        SUBPROGRAM => {
            (field::SUBPROGRAM_FILE, &[field::SUBPROGRAM_LINE, field::SUBPROGRAM_SCOPE_LINE])
        }
        LEXICAL_BLOCK_FILE => (2, &[]),
        LEXICAL_BLOCK | OBJC_PROPERTY | SUBRANGE_TYPE => (2, &[3]),
        DERIVED_TYPE | COMPOSITE_TYPE | LOCAL_VARIABLE | LABEL => (3, &[4]),
        GLOBAL_VARIABLE | COMMON_BLOCK => (4, &[5]),
        IMPORTED_ENTITY => (6, &[4]),
        MODULE => (1, &[7]),
        _ => return None,
    })
}

/// The `DIFile` of a scope, type or variable.
pub fn file_of(module: &Module, node: u32) -> Option<u32> {
    let record = module.nodes.get(node);
    let file = record.node(layout(record.code)?.0)?;
    (module.nodes.get(file).code == metadata::FILE).then_some(file)
}

pub fn of_node<'m>(module: &'m Module, node: u32) -> impl Iterator<Item = Site> + use<'m> {
    let record = module.nodes.get(node);
    let (scope, lines) = match record.code {
        metadata::LOCATION => (record.node(field::LOCATION_SCOPE), &[field::LOCATION_LINE][..]),
        code => (Some(node), layout(code).map_or(&[][..], |(_, lines)| lines)),
    };
    lines.iter().filter_map(move |&position| site(module, record, position, scope?))
}

pub fn of_instruction(module: &Module, record: Record) -> Option<Site> {
    (record.code == function::LOCATION).then_some(())?;
    site(module, record, field::INSTRUCTION_LINE, record.node(field::INSTRUCTION_SCOPE)?)
}

/// Those of the instructions that may leave only a meta instruction, with no row on their line: each
/// fence, and the casts of a scope that has nothing else. `findForceIsStmtInstrs` still reads these.
pub fn silent(module: &Module, body: &Body) -> impl Iterator<Item = Site> + use<> {
    use function::*;
    let (mut code, mut location) = (0, None);
    let (mut found, mut loud) = (Vec::new(), HashSet::default());
    for record in body.instructions.iter() {
        match record.code {
            LOCATION => location = Some(record),
            SAME_LOCATION => {}
            other => {
                code = other;
                continue;
            }
        }
        let Some(location) = location else { continue };
        let scope = [field::INSTRUCTION_SCOPE, field::INSTRUCTION_INLINED_AT];
        let scope = scope.map(|position| location.node(position));
        match code {
            FENCE => found.push((None, of_instruction(module, location))),
            CAST | FREEZE => found.push((Some(scope), of_instruction(module, location))),
            RETURN | BRANCH => {}
            _ => _ = loud.insert(scope),
        }
    }
    found.retain(|(scope, _)| scope.is_none_or(|scope| !loud.contains(&scope)));
    found.into_iter().filter_map(|(_, site)| site)
}

fn site(module: &Module, record: Record, position: usize, scope: u32) -> Option<Site> {
    let line = u32::try_from(record.literal(position)).ok().filter(|&line| line > 0)?;
    Some(Site { position, file: file_of(module, scope)?, line })
}

/// Takes a `DIFile`.
pub fn source_file(module: &Module, file: u32) -> SourceFile {
    let text = |position| {
        let text = module.nodes.get(file).node(position).and_then(|node| module.string(node));
        text.unwrap_or_default().to_vec()
    };
    SourceFile { directory: text(field::FILE_FOLDER), name: text(field::FILE_NAME) }
}

/// The MD5 of a `DIFile`, with the string node that spells it.
pub fn checksum(module: &Module, file: u32) -> Option<(u32, [u8; 16])> {
    let file = Some(module.nodes.get(file)).filter(|file| file.code == metadata::FILE)?;
    let node = file.node(field::FILE_CHECKSUM)?;
    let is_md5 = |hex: &&[u8]| hex.len() == 32 && hex.iter().all(u8::is_ascii_hexdigit);
    let hex = str::from_utf8(module.string(node).filter(is_md5)?).ok()?;
    Some((node, u128::from_str_radix(hex, 16).ok()?.to_be_bytes()))
}
