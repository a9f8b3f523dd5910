//! Shows lld hollow modules in place of the Full LTO ones, for runs that are about the ThinLTO ones.
//!
//! Each is as long as its original, since lld names an archive's members by their offsets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use relto_base::os::files;
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_bitcode::stub;
use relto_lto::thin::module::FileId;

use crate::inputs::Inputs;
use crate::linker::Linker;
use crate::remap::remap;

/// Returns the arguments for such a run. `full` are some of the `linked` files.
pub fn write(
    linker: Linker,
    inputs: &Inputs,
    linked: &[FileId],
    full: &[FileId],
) -> Result<Vec<OsString>> {
    let mut copies: BTreeMap<&Path, Vec<u8>> = BTreeMap::new();
    for &file in linked {
        let (name, slice) = (&inputs.bitcode[file].name, &inputs.bitcode[file].slice);
        let bytes = slice.read()?;
        let original = File::parse(&bytes)?;
        // lld must be told to trust every symbol table, and would not trust that of another release.
        let release = Some(linker.toolchain.lld.identity.major());
        ensure!(original.producer_major() == release, "{name} is from another release of LLVM");
        if !full.contains(&file) {
            continue;
        }
        let hollow = stub::hollow(&original, &ModuleHeader::all(&original)?[0], bytes.len())?;
        let path = slice.file.path.as_path();
        let copy = copies.remove(path).map_or_else(|| fs::read(path), Ok)?;
        let copy = copies.entry(path).or_insert(copy);
        let place = copy.get_mut(slice.range.start as usize..slice.range.end as usize);
        place.with_context(|| format!("{name} has changed"))?.copy_from_slice(&hollow);
    }

    let folder = linker.scratch.folder("hollow")?;
    let mut args = vec!["-mllvm".into(), "-disable-bitcode-version-upgrade".into()];
    for (number, (real, bytes)) in copies.into_iter().enumerate() {
        let path = folder.join(number.to_string());
        files::write(&path, &bytes)?;
        args.push(remap(real, &path)?);
    }
    Ok(args)
}
