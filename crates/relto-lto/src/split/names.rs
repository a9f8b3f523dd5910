//! Names for statics that owe nothing to program-wide numbering.
//!
//! LLVM tells clashing statics apart by a counter that runs through the whole link: `.str.123`,
//! `init.45`. One new string literal would rename thousands.

use foldhash::{HashMap, HashSet};
use relto_base::digest::{Digest, Hasher};
use relto_bitcode::codes::linkage;
use relto_bitcode::ir::{Excerpt, Global, Module, Operand, Value};

const SUFFIX: &[u8] = b".llvm.";
const CONSTANT: &[u8] = b".const";

pub fn respell_suffixes(module: &mut Module, suffixes: &[(u64, u64)]) {
    let suffixes: HashMap<u64, u64> = suffixes.iter().copied().collect();
    for global in &mut module.globals {
        if let Some(name) = respelt(&global.name, &suffixes) {
            global.name = name.into();
        }
        if let Some(section) = respelt(&global.section, &suffixes) {
            global.section = section;
        }
    }
    if let Some(assembly) = respelt(&module.assembly, &suffixes) {
        module.assembly = assembly;
    }
}

/// Renames literals such as `.str.12.llvm.N`, whose serial number any new one would shift.
/// Other modules know them by that name, so it returns the real name for each new one.
pub fn name_promoted_by_content(
    module: &mut Module,
    suffixes: &[(u64, u64)],
) -> HashMap<Vec<u8>, Vec<u8>> {
    let suffixes: HashMap<u64, u64> = suffixes.iter().copied().collect();
    let mut real_names = HashMap::default();
    for index in 0..module.globals.len() {
        let global = &module.globals[index];
        let is_free = global.is_plain_constant()
            && !global.is_local()
            && global.comdat.is_none()
            && global.name.starts_with(b".str");
        if !is_free || global.content().and_then(Value::constant).is_none() {
            continue;
        }
        let Some(name) = respelt(&global.name, &suffixes) else { continue };
        let mut hasher = Hasher::new("promoted");
        hasher.bytes(without_serials(&name)).bytes(text_of(module, global));
        let name = loop {
            let name = format!(".const.relto.{}", hasher.number(0).finish().prefix()).into_bytes();
            if !real_names.contains_key(&name) {
                break name;
            }
        };
        real_names.insert(name.clone(), global.name.to_vec());
        module.globals[index].name = name.into();
    }
    real_names
}

pub fn has_suffix(name: &[u8]) -> bool {
    memchr::memmem::find(name, SUFFIX).is_some()
}

/// `None` if nothing changes.
pub fn respelt(text: &[u8], suffixes: &HashMap<u64, u64>) -> Option<Vec<u8>> {
    if suffixes.is_empty() {
        return None;
    }
    let (mut result, mut copied) = (Vec::new(), 0);
    for start in memchr::memmem::find_iter(text, SUFFIX).map(|at| at + SUFFIX.len()) {
        let end = start + text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let number = str::from_utf8(&text[start..end]).ok().and_then(|digits| digits.parse().ok());
        if let Some(new) = number.and_then(|number| suffixes.get(&number)) {
            result.extend([&text[copied..start], new.to_string().as_bytes()].concat());
            copied = end;
        }
    }
    (copied > 0).then(|| [&result, &text[copied..]].concat())
}

/// A leading `\x01` tells LLVM to leave the name as it is.
pub fn symbol_name(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"\x01").unwrap_or(name)
}

/// Whether the text holds a name that this module could have made.
pub fn is_made(text: &[u8]) -> bool {
    [".relto", "relto."].iter().any(|mark| memchr::memmem::find(text, mark.as_bytes()).is_some())
}

/// The hidden symbol by which the code generator's references reach the local symbol `name`.
pub fn for_generator(name: &[u8], tag: &str) -> Vec<u8> {
    let number = Hasher::new("generator").bytes(tag).finish().prefix();
    [name, format!(".relto.{number}").as_bytes()].concat()
}

/// The name without serial numbers: `init.cold` for `init.45.cold.1`.
pub fn stem(global: &Global) -> Vec<u8> {
    if !global.is_local() {
        return global.name.to_vec();
    }
    // rustc's `anon.HASH.N` holds a hash of all the names in its module.
    if global.name.starts_with(b"anon.") {
        return b"anon".to_vec();
    }
    without_serials(&global.name)
}

fn without_serials(name: &[u8]) -> Vec<u8> {
    let mut parts: Vec<&[u8]> = Vec::new();
    for part in name.split(|&byte| byte == b'.') {
        let is_number = !part.is_empty() && part.iter().all(u8::is_ascii_digit);
        if !is_number || matches!(parts.last(), Some(&(b"llvm" | b"__uniq"))) {
            parts.push(part);
        }
    }
    parts.join(&b'.')
}

/// Empty unless the variable holds a string, or an array of numbers.
fn text_of<'a>(module: &'a Module, variable: &Global) -> &'a [u8] {
    let content = variable.content().and_then(Value::constant);
    let data = content.and_then(|content| module.data(module.constants.get(content)));
    data.map_or(&[], |data| data.as_bytes())
}

/// Enough of what a constant holds to tell it from most others.
fn gist(module: &Module, constant: &Global) -> Digest {
    const OF_TARGET: usize = 256;
    let mut hasher = Hasher::new("gist");
    for part in module.ingredients(constant.content()) {
        if let Value::Global(index) = part {
            let target = &module.globals[index as usize];
            let text = text_of(module, target);
            hasher.bytes(stem(target)).bytes(&text[..text.len().min(OF_TARGET)]);
        } else if let Some(record) = part.constant().map(|index| module.constants.get(index)) {
            if let Some(data) = module.data(record) {
                hasher.bytes(data.as_bytes());
                continue;
            }
            for operand in record.operands {
                if let Operand::Literal(number) = operand {
                    hasher.number(*number);
                }
            }
        }
    }
    hasher.finish()
}

/// Hands out names for statics that other partitions use.
pub struct SharedNames<'a> {
    tag: &'a str,
    taken: HashSet<Vec<u8>>,
    ordinals: HashMap<(Vec<u8>, Vec<u8>), u64>,
    /// How many numbered statics have each stem.
    namesakes: HashMap<Vec<u8>, u32>,
}

impl<'a> SharedNames<'a> {
    pub fn new(module: &Module, tag: &'a str) -> Self {
        let names = module.globals.iter().map(|global| &global.name);
        let taken = names.filter(|name| memchr::memmem::find(name, b"relto").is_some());
        let taken = taken.map(|name| name.to_vec()).collect();
        let mut namesakes = HashMap::default();
        for global in
            module.globals.iter().filter(|global| global.is_local() && global.name.contains(&b'.'))
        {
            *namesakes.entry(stem(global)).or_default() += 1;
        }
        Self { tag, taken, ordinals: HashMap::default(), namesakes }
    }

    /// `init.relto`, with a number if that could be ambiguous. `neighbour` is the name of its first
    /// user. Any edit may give it another, so the number comes from that only as a last resort.
    pub fn next(&mut self, module: &Module, global: &Global, neighbour: &[u8]) -> Vec<u8> {
        let stem = stem(global);
        if !stem.is_empty() && stem == *global.name {
            self.make(stem, None)
        } else if global.linkage() == linkage::PRIVATE && global.is_plain_constant() {
            self.make(stem, Some(&gist(module, global).0))
        } else if self.namesakes.get(&stem) == Some(&1) {
            self.make(stem, Some(&[]))
        } else {
            self.make(stem, Some(neighbour))
        }
    }

    /// Equal strings are merged under the name of any one of them, so this goes by the text.
    pub fn for_string(&mut self, module: &Module, string: &Global) -> Vec<u8> {
        self.make(CONSTANT.into(), Some(text_of(module, string)))
    }

    /// For an alias that only debug information uses. `unit` is the name of the static's file.
    pub fn for_debugger(&mut self, global: &Global, unit: &[u8]) -> Vec<u8> {
        self.make(stem(global), Some(&[b"unit ", unit].concat()))
    }

    fn make(&mut self, mut stem: Vec<u8>, neighbour: Option<&[u8]>) -> Vec<u8> {
        // `@` would start a version, and these prefixes mean something to LLVM.
        stem.iter_mut().filter(|byte| b"@\x01".contains(byte)).for_each(|byte| *byte = b'_');
        if stem.is_empty() || stem.starts_with(b".L") || stem.starts_with(b"llvm.") {
            stem.insert(0, b'_');
        }
        let (is_plain, neighbour) = (neighbour.is_none(), neighbour.unwrap_or_default());
        let ordinal = self.ordinals.entry((stem.clone(), neighbour.to_vec())).or_default();
        loop {
            let number = Hasher::new("static")
                .bytes(self.tag)
                .bytes(&stem)
                .bytes(neighbour)
                .number(*ordinal)
                .finish()
                .prefix();
            let needs_number = !is_plain || !self.tag.is_empty() || *ordinal > 0;
            let mark = if needs_number { format!("relto.{number}") } else { "relto".into() };
            *ordinal += 1;
            // LLVM knows Rust's personality by the end of its name.
            let parts = [&stem, mark.as_bytes()];
            let name =
                if stem.ends_with(b"rust_eh_personality") { [parts[1], parts[0]] } else { parts }
                    .join(&b'.');
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// Numbers the statics of one partition afresh. `is_free` says which may be renamed.
///
/// The code generator makes global symbols from local names, such as `DW.ref.NAME` for a
/// personality. So the numbers come from the partition's `label`, and no other partition has them.
pub fn renumber(excerpt: &mut Excerpt, label: &str, is_free: impl Fn(u32) -> bool) {
    let stems: Vec<Option<Vec<u8>>> = (excerpt.globals.iter().zip(excerpt.origins()))
        .map(|(global, &origin)| {
            if !global.is_local() || !is_free(origin) {
                None
            } else if global.linkage() == linkage::PRIVATE && global.is_plain_constant() {
                // Equal constants are merged under the name of any one of them.
                Some(CONSTANT.to_vec())
            } else {
                Some(stem(global)).filter(|stem| *stem != *global.name || stem.is_empty())
            }
        })
        .collect();
    let kept = excerpt.globals.iter().zip(&stems).filter(|(_, stem)| stem.is_none());
    let taken: HashSet<Vec<u8>> = kept.map(|(global, _)| global.name.to_vec()).collect();
    let mut counts: HashMap<Vec<u8>, u64> = HashMap::default();
    for (global, stem) in excerpt.globals.iter_mut().zip(stems) {
        let Some(stem) = stem else { continue };
        // Never the bare stem, which the code generator might call as a library function.
        let count = counts.entry(stem.clone()).or_default();
        global.name = loop {
            *count += 1;
            let end = if stem == CONSTANT {
                format!(".{count}")
            } else {
                let number = Hasher::new("local").bytes(label).bytes(&stem).number(*count).finish();
                format!(".relto.{}", number.prefix())
            };
            let name = [&stem, end.as_bytes()].concat();
            if !taken.contains(&name) {
                break name.into();
            }
        };
    }
}

/// For a partition that ends with the item `name`; `ordinal` counts earlier ones that do.
pub fn label(name: &[u8], ordinal: u64, tag: &str) -> String {
    const READABLE: usize = 32;
    let safe = |&byte: &u8| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' };
    let hash = Hasher::new("label").bytes(tag).bytes(name).number(ordinal).finish().prefix();
    format!("{}-{hash:016x}", name.iter().take(READABLE).map(safe).collect::<String>())
}
