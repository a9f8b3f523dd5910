//! Computes the fingerprint of a bitcode file.

use anyhow::{Context, Result, anyhow};
use relto_bitcode::file::File;
use relto_bitcode::header::ModuleHeader;
use relto_bitcode::ir::{Global, Module};

use super::digests;
use super::fingerprint::{ModuleFingerprint, Naming, Symbol};
use crate::clang::Target;

impl ModuleFingerprint {
    pub fn of(bitcode: &[u8]) -> Result<Self> {
        let file = File::parse(bitcode)?;
        let header = ModuleHeader::all(&file)?.into_iter().find(|header| header.is_thin);
        let header = header.context("it holds no ThinLTO module")?;
        let module = Module::parse(&file, header.block);
        let target = Target::of(&header.triple, module.as_ref().ok());
        let shows_local_names = header.triple.starts_with(b"amdgcn")
            && module.as_ref().ok().is_none_or(gpu_shows_names);
        let (details, namings) = match module.and_then(|module| digests::details::of(&module)) {
            Ok((details, namings)) => (Ok(details), Some(namings)),
            Err(error) => (Err(error), None),
        };
        let mut names = String::new();
        let symbols = header.symbols.iter().enumerate().map(|(index, symbol)| {
            names.push_str(&String::from_utf8_lossy(symbol.name));
            let plain = if symbol.is_local { Naming::Local } else { Naming::External };
            let naming = namings.as_ref().map_or(plain, |namings| namings[index]);
            Symbol { guid: header.guid(symbol), naming, name_end: names.len() as u32 }
        });
        let symbols = symbols.collect();
        let has_plain_names = header
            .symbols
            .iter()
            .all(|symbol| !symbol.name.is_empty() && str::from_utf8(symbol.name).is_ok());
        let unnamed = || Err(anyhow!("a symbol has no name, or one that is not UTF-8"));
        let details = if has_plain_names { details } else { unnamed() };
        Ok(Self {
            hash: header.hash,
            source: String::from_utf8_lossy(&header.source).into(),
            is_split: file.modules.len() > 1,
            target,
            shows_local_names,
            reads_files: header.reads_files()?,
            reads_module_name: Self::reads_module_name(bitcode),
            has_profile: says(bitcode, "ProfileSummary"),
            has_samples: says(bitcode, "SampleProfile"),
            symbols,
            details: details.map_err(|error| error.to_string()),
            names,
        })
    }

    /// The field of that name, without the rest.
    pub fn reads_module_name(bitcode: &[u8]) -> bool {
        says(bitcode, "alloc-token-mode") && says(bitcode, "random")
    }
}

/// Metadata strings are plain bytes, so this holds for IR that is not understood too.
fn says(bitcode: &[u8], word: &str) -> bool {
    memchr::memmem::find(bitcode, word.as_bytes()).is_some()
}

/// A kernel's metadata has its arguments' names (`MetadataStreamerMsgPackV4::emitKernelArg`), and
/// `OpenMPOpt` names LDS variables after instructions, which other passes name.
fn gpu_shows_names(module: &Module) -> bool {
    let has_names = |(index, global): (u32, &Global)| {
        global.has_body() && module.body(index).ok().is_none_or(|body| body.has_local_names)
    };
    module.flag("openmp-device").is_some() || (0..).zip(&module.globals).any(has_names)
}
