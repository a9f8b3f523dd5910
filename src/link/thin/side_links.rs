//! What only another run of lld can give a ThinLTO link.

use std::fs;

use anyhow::{Context, Result, ensure};
use relto_base::os::child::Stop;
use relto_base::paths::joined;
use relto_base::trace::phase;
use relto_bitcode::index::Index;
use relto_lld::inputs::Bitcode;
use relto_lld::linker::Linker;
use relto_lld::options::Opt;
use relto_lld::stamps::Stamps;

/// With these, such a run would write files where the real link does.
const SIDE_FILES: &[Opt] = &[Opt::SaveTemps, Opt::DwoDir, Opt::OptRemarksFilename];

/// lld writes the index only on its way to some back end, so `module` should be the smallest.
pub fn combined_index(linker: Linker, stamps: Stamps, module: &Bitcode) -> Result<Index> {
    let folder = linker.scratch.folder("index")?;
    let mut args = linker.side_args(SIDE_FILES);
    args.extend(
        ["--save-temps=combinedindex", "--lto-emit-llvm", "--thinlto-jobs=1", "-o"].map(Into::into),
    );
    args.extend([folder.join("out").into(), joined("--thinlto-single-module=", &module.id)]);
    linker.run(args, &folder, &Stop::default())?;
    stamps.check_all()?;
    Index::parse(&fs::read(folder.join("out.index.bc")).context("lld wrote no combined index")?)
}

/// If the user asked for them. An index-only link writes the same files as an in-process one.
pub fn write_index_files(linker: Linker) -> Result<()> {
    if !linker.command.has(Opt::ThinltoEmitIndexFiles) {
        return Ok(());
    }
    let folder = linker.scratch.folder("index-only")?;
    let mut args = linker.side_args(SIDE_FILES);
    if linker.command.has(Opt::ThinltoEmitImportsFiles) {
        args.push("--thinlto-emit-imports-files".into());
    }
    args.extend(["--thinlto-index-only".into(), "-o".into(), folder.join("out").into()]);
    let (exit, _) = phase("index files", || linker.run(args, &folder, &Stop::default()))?;
    ensure!(exit.status.success(), "lld could not write the index files");
    Ok(())
}
