//! Keeps the checksums of source files out of partitions.
//!
//! Debug information holds the MD5 of each file, so any edit would change every partition with
//! code from that file. Partitions get a stand-in that the file's name decides, and the real
//! checksum is written into their objects, where it lies as 16 plain bytes.

use foldhash::HashMap;
use relto_base::digest::Hasher;
use relto_bitcode::codes::metadata;
use relto_bitcode::ir::{Module, field};

type Checksum = [u8; 16];

/// Every stand-in starts so, and is quick to find.
const MARK: &[u8] = b"\xc7rlt\x9e";
const MD5: u64 = 1;

#[derive(Default)]
pub struct Checksums {
    /// By stand-in. No two share one, or files that differ would become one.
    real: HashMap<Checksum, Checksum>,
    /// The module's strings to replace, and with what.
    texts: Vec<(usize, String)>,
}

impl Checksums {
    pub fn of(module: &Module) -> Self {
        let (mut checksums, mut stand_ins) = (Self::default(), HashMap::default());
        let files = module.nodes.iter().filter(|record| {
            record.code == metadata::FILE && record.literal(field::FILE_CHECKSUM_KIND) == MD5
        });
        for file in files {
            let text = |position| file.node(position).and_then(|node| module.string(node));
            let (Some(node), Some(real)) =
                (file.node(field::FILE_CHECKSUM), text(field::FILE_CHECKSUM).and_then(parse))
            else {
                continue;
            };
            let stand_in = *stand_ins.entry(real).or_insert_with(|| {
                let [name, folder] = [field::FILE_NAME, field::FILE_FOLDER].map(text);
                checksums.add(real, name.unwrap_or_default(), folder.unwrap_or_default())
            });
            let string = module.nodes.get(node).literal(field::STRING_INDEX) as usize;
            checksums.texts.push((string, format!("{:032x}", u128::from_be_bytes(stand_in))));
        }
        checksums
    }

    fn add(&mut self, real: Checksum, name: &[u8], folder: &[u8]) -> Checksum {
        let mut hasher = Hasher::new("checksum");
        hasher.bytes(name).bytes(folder);
        loop {
            let mut stand_in = Checksum::default();
            stand_in.copy_from_slice(&hasher.number(0).finish().0[..size_of::<Checksum>()]);
            stand_in[..MARK.len()].copy_from_slice(MARK);
            if *self.real.entry(stand_in).or_insert(real) == real {
                return stand_in;
            }
        }
    }

    pub fn hide<'a>(&'a self, module: &mut Module<'a>) {
        for (string, text) in &self.texts {
            module.strings[*string] = text.as_bytes();
        }
    }

    /// In an object, or a `.dwo` file, made from a partition.
    pub fn restore(&self, object: &mut [u8]) {
        let starts: Vec<usize> = memchr::memmem::find_iter(object, MARK).collect();
        for start in starts {
            if let Some(found) = object[start..].first_chunk_mut() {
                *found = *self.real.get(found).unwrap_or(found);
            }
        }
    }
}

fn parse(hex: &[u8]) -> Option<Checksum> {
    let hex = str::from_utf8(hex).ok().filter(|hex| hex.len() == 2 * size_of::<Checksum>())?;
    Some(u128::from_str_radix(hex, 16).ok()?.to_be_bytes())
}
