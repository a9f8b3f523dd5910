//! Every way in which a source module affects its importer's object, with its cause in LLVM.
//!
//! The list follows `FunctionImporter::importFunctions` (`FunctionImport.cpp`) and `IRLinker::run`
//! (`IRMover.cpp`) from top to bottom. Code that covers an effect asks `is_covered`, so a search for
//! its name finds all of that code. `tests/cases/effects.sh` has a case for each, which must also
//! give a wrong link once the effect is left out.
//!
//! An import that needs more than the list gets the key on whole modules:
//!
//! | It has | Why |
//! |---|---|
//! | A record or operand that `ir` does not know, or a producer outside LLVM 18 to 22 | It could refer to anything, and upgrades look across definitions |
//! | A preserved order of uses | `BitcodeReader::parseUseLists` sorts uses from the whole module |
//! | A mention of a static ifunc | It is not promoted, so `IRLinker::shouldLink` brings its resolver |
//! | A mention of an appending variable | `IRLinker::linkAppendingVarProto` joins it to the importer's |
//! | The address of a block | `BitcodeReader::materializeForwardReferencedFunctions` loads another body |
//! | A function's imported entity in its unit's list | `MetadataLoaderImpl::upgradeCULocals` moves it into the function |
//! | A coroutine with debug information, its own or the importer's | `solveTypeName` (`CoroFrame.cpp`) writes the names of structs, which `StructType::setName` numbers among all that any source has |
//! | A symbol with no name, or with another's GUID; a module with no hash, or with another's | Imports and promoted names go by these |
//!
//! The list holds for LLVM 18 to 22, and for the bitcode of any of them in a later one.
//!
//! One effect is assumed away: `UpgradeDebugInfo` strips a source module's debug information if any
//! of it is invalid, which no working compiler writes.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// `MetadataLoaderImpl::parseOneMetadata` loads what globals and named metadata reach, imported
    /// or not. `DICompositeType::buildODRType` and `MDNodeSubsetEqualImpl` then let the first type or
    /// member loaded under a name serve the whole job.
    OdrTypes,
    /// `FunctionImportGlobalProcessing::processGlobalForThinLTO` applies the thin link's findings:
    /// a variable that is only read or only written is copied into the importer.
    SummaryFlags,
    /// The same function marks a symbol `dso_local` if the whole index says so.
    DsoLocal,
    /// `FunctionImportGlobalProcessing::getPromotedName` names statics by their module's hash.
    /// These names are written into the cached object.
    PromotedNames,
    /// `CompareValueComplexity` (`ScalarEvolution.cpp`) sorts the terms of a sum by those names,
    /// even if the optimiser later removes them.
    NameOrder,
    /// `AMDGPULowerModuleLDS` lays out variables by those names, which then leave the object.
    /// `HexagonConstExtenders` groups addresses by them.
    LayoutByName,
    /// Up to LLVM 20, `IRLinker::computeTypeMapping` pairs every struct of the source with its
    /// namesake. So an unimported one can choose between two equal structs, or fill an opaque one.
    StructNames,
    /// `IRLinker::linkGlobalValueBody` moves bodies and initialisers, with their metadata, in the
    /// source's order. `replaceAliasWithAliasee` makes an alias a copy of its function.
    Definitions,
    /// `IRLinker::copyGlobalValueProto` declares whatever they mention, with its attributes. A function
    /// that the source defines replaces the importer's declaration (`linkGlobalValueProto`).
    Declarations,
    /// `DwarfDebug` writes an import's lines into an importer that inlines or copies it.
    /// These are written into the cached object, where that can be done.
    Lines,
    /// `SampleProfileLoader` finds an instruction's count by how far it is from its function's start.
    LineOffsets,
    /// `MCDwarfLineTableHeader::emitV5FileDirTables` writes each source file's checksum, which is
    /// then replaced in the cached object.
    Checksum,
    /// `IRLinker::linkNamedMDNodes` and `linkModuleFlagsMetadata` merge named metadata and flags,
    /// and `IRLinker::run` the triple and the data layout. The reader numbers metadata kinds.
    ModuleMetadata,
    /// `ModuleSymbolTable::CollectAsmSymvers` copies `.symver` directives from the module's assembly.
    Assembly,
    /// `IRLinker::run` ends by moving each variable that both modules name to the importer's end, in
    /// the source's order, whether or not an import mentions it.
    VariableOrder,
}

impl Effect {
    pub fn is_covered(self) -> bool {
        left_out().is_none_or(|name| name != format!("{self:?}"))
    }
}

/// A debug build leaves out the effect that `RELTO_TRIAL_WITHOUT` names, to show that tests notice.
pub fn left_out() -> Option<&'static str> {
    static NAME: std::sync::OnceLock<Option<String>> = std::sync::OnceLock::new();
    let read = || NAME.get_or_init(|| std::env::var("RELTO_TRIAL_WITHOUT").ok()).as_deref();
    cfg!(debug_assertions).then(read).flatten()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_effect_has_a_case_that_needs_it() {
        let (_, list) = include_str!("effects.rs").split_once("pub enum Effect {").unwrap();
        let lines = list.lines().map(str::trim).take_while(|line| *line != "}");
        let effects: Vec<_> = lines.filter(|line| !line.starts_with("//")).skip(1).collect();
        let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases/effects.sh");
        let cases = std::fs::read_to_string(cases).unwrap();
        assert!(effects.contains(&"VariableOrder,"));
        for effect in effects {
            let name = effect.trim_end_matches(',');
            let calls = ["needs", "needs_when_swapped"].map(|helper| format!("{helper} {name} "));
            assert!(calls.iter().any(|call| cases.contains(call)), "{name}");
        }
    }
}
