//! The options of `ld64.lld` 18 to 22 (`lld/MachO/Options.td`), with those that it ignores.

use super::table::Arity::*;
use super::table::Opt::*;
use super::table::Rows;

#[rustfmt::skip]
pub const ROWS: Rows = &[
    (Plain, Eq, "--ignore-auto-link-option"),
    (Plain, Flag, "-M -ObjC -S -Si -Sn -Sp -X -add_linker_option -add_source_version \
        -add_split_seg_info -adhoc_codesign -all_load -allow_dead_duplicates -allow_heap_execute \
        -allow_simulator_linking_to_macosx_dylibs -allow_stack_execute -allow_sub_type_mismatches \
        -application_extension -arch_errors_fatal -arch_multiple -b -bind_at_load -bitcode_bundle \
        -bitcode_hide_symbols -bitcode_verify -bundle -classic_linker -d -data_const \
        -data_in_code_info -dead_strip -dead_strip_dylibs -debug_snapshot -debug_variant \
        -demangle -dependent_dr_info -dylib -dylinker -dynamic -encryptable -executable_path \
        -execute -export_dynamic -fixup_chains -fixup_chains_section -flat_namespace \
        -force_cpusubtype_ALL -force_flat_namespace -force_load_swift_libs -force_symbol_not_weak \
        -force_symbol_weak -force_symbols_coalesce_list -function_starts -fvmlib \
        -headerpad_max_install_names -i -ignore_auto_link -ignore_optimization_hints \
        -init_offsets -interposable -keep_dwarf_unwind -keep_private_externs -keep_relocs -kext \
        -kext_objects_dir -kexts_use_stubs -m -mark_dead_strippable_dylib \
        -merge_zero_fill_sections -multi_module -new_linker -no-deduplicate-symbol-strings \
        -no_adhoc_codesign -no_application_extension -no_arch_warnings -no_branch_islands \
        -no_compact_linkedit -no_compact_unwind -no_data_const -no_data_in_code_info \
        -no_dead_strip_inits_and_terms -no_dependent_dr_info -no_dtrace_dof -no_eh_labels \
        -no_encryption -no_exported_symbols -no_fixup_chains -no_function_starts \
        -no_implicit_dylibs -no_inits -no_keep_dwarf_unwind -no_kext_objects -no_new_main \
        -no_objc_category_merging -no_objc_relative_method_lists -no_order_data -no_order_inits \
        -no_pie -no_source_version -no_uuid -no_warn_duplicate_libraries -no_warn_inits \
        -no_weak_exports -no_weak_imports -no_zero_fill_sections -noall_load -nofixprebinding \
        -nomultidefs -noprebind -noprebind_all_twolevel_modules -noseglinkedit \
        -not_for_dyld_shared_cache -objc_category_merging -objc_gc -objc_gc_compaction \
        -objc_gc_only -objc_relative_method_lists -objc_stubs_fast -objc_stubs_small \
        -order_file_statistics -page_align_data_atoms -pause -pie -prebind \
        -prebind_all_twolevel_modules -prebind_allow_overlap -preload -print_statistics \
        -private_bundle -r -random_uuid -read_only_stubs -root_safe -run_init_lazily -s \
        -sectorder_detail -seglinkedit -setuid_safe -simulator_support -single_module -slow_stubs \
        -snapshot_dir -source_version -static -text_exec -threaded_starts_section \
        -trace_symbol_layout -twolevel_namespace -twolevel_namespace_hints -verbose_deduplicate \
        -verbose_optimization_hints -version_details -version_load_command -warn_commons \
        -warn_compact_unwind -warn_stabs -warn_weak_exports -whatsloaded -x \
        --bp-compression-sort-startup-functions --call-graph-profile-sort \
        --check-category-conflicts --compression-sort-startup-functions --dead-strip-duplicates \
        --deduplicate-strings --end-lib --no-bp-compression-sort-startup-functions \
        --no-call-graph-profile-sort --no-compression-sort-startup-functions \
        --no-deduplicate-strings --no-separate-cstring-literal-sections --no-tail-merge-strings \
        --no-warn-duplicate-rpath --no-warn-dylib-install-name \
        --no-warn-thin-archive-missing-members --separate-cstring-literal-sections --start-lib \
        --strict-auto-link --tail-merge-strings --verbose-bp-section-orderer \
        --warn-duplicate-rpath --warn-dylib-install-name --warn-thin-archive-missing-members"),
    (Plain, Joined, "--bp-compression-sort --bp-startup-sort --compression-sort --read-workers \
        --slop_scale --time-trace-granularity"),
    (Plain, JoinedOrSeparate, "-O"),
    (Plain, Prefix, "-lazy-l -upward-l -y --keep-icf-stabs"),
    (Plain, Separate, "-A -U -Y -add_ast_path -allowable_client -bitcode_process_mode \
        -bitcode_symbol_map -bridgeos_version_min -client_name -commons -compatibility_version \
        -current_version -dot -driverkit_version_min -dtrace -dyld_env \
        -dylib_compatibility_version -dylib_current_version -dylib_file -dylib_install_name \
        -dylinker_install_name -e -exported_symbol -final_output -headerpad -image_base -init \
        -install_name -ios_simulator_version_min -ios_version_min -iosmac_version_min \
        -iphoneos_version_min -lazy_framework -lazy_library -lto_library -maccatalyst_version_min \
        -macos_version_min -macosx_version_min -max_default_common_align -multiply_defined \
        -multiply_defined_unused -objc_abi_version -oso_prefix -pagezero_size -read_only_relocs \
        -rpath -sdk_version -sect_diff_relocs -seg1addr -seg_addr_table_filename -segalign \
        -segment_order -segs_read_only_addr -segs_read_write_addr -stack_addr -stack_size \
        -sub_library -sub_umbrella -tvos_version_min -u -uikitformac_version_min -umbrella \
        -unaligned_pointers -undefined -unexported_symbol -upward_framework -upward_library \
        -watchos_version_min -weak_reference_mismatches"),
    (Plain, Words(2), "-add_empty_section -alias -move_to_ro_segment -move_to_rw_segment \
        -rename_segment -section_order -sectobjectsymbols -seg_page_size -segaddr"),
    (Plain, Words(3), "-platform_version -sectalign -segprot"),
    (Plain, Words(4), "-rename_section"),
    (Prints, Flag, "-why_load -whyload --print-dylib-search"),
    (Prints, Separate, "-why_live"),
    (Refused, Eq, "--codegen-data-generate-path --reproduce"),
    (Refused, Flag, "-flto-codegen-only --lto-debug-pass-manager --lto-emit-llvm"),
    (Refused, Joined, "--thinlto-object-suffix-replace --thinlto-prefix-replace"),
    (Refused, Optional, "--thinlto-index-only"),
    (SideFile, Eq, "--irpgo-profile --irpgo-profile-sort"),
    (SideFile, Separate, "-alias_list -bundle_loader -dirty_data_list -exported_symbols_list \
        -exported_symbols_order -force_symbols_not_weak_list -force_symbols_weak_list \
        -interposable_list -non_global_symbols_no_strip_list -non_global_symbols_strip_list \
        -order_file -reexported_symbols_list -unexported_symbols_list"),
    (SideFile, Words(3), "-sectcreate -sectorder -segcreate"),
    (ColorDiagnostics, Optional, "--color-diagnostics"),
    (DependencyInfo, Separate, "-dependency_info"),
    (DisableVerify, Flag, "--disable_verify"),
    (Emulation, Separate, "-arch"),
    (ErrorLimit, Joined, "--error-limit"),
    (FatalWarnings, Flag, "-fatal_warnings"),
    (FileList, Separate, "-filelist"),
    (FixedTime, Flag, "-reproducible"),
    (Framework, Separate, "-framework -needed_framework -reexport_framework -weak_framework"),
    (FrameworkPath, JoinedOrSeparate, "-F"),
    (Help, Flag, "-help --help --help-hidden"),
    (Icf, Flag, "-no_deduplicate"),
    (Icf, Joined, "--icf"),
    (Library, Prefix, "-hidden-l -l -needed-l -reexport-l -weak-l"),
    (LibraryPath, JoinedOrSeparate, "-L"),
    (LoadPassPlugin, Eq, "--load-pass-plugin"),
    (LtoCgo, Prefix, "--lto-CGO"),
    (LtoCsProfileFile, Joined, "--cs-profile-path"),
    (LtoCsProfileGenerate, Flag, "--cs-profile-generate"),
    (LtoNewpmPasses, Joined, "--lto-newpm-passes"),
    (LtoO, Prefix, "--lto-O"),
    (LtoObjPath, Separate, "-object_path_lto"),
    (LtoPgoWarnMismatch, Flag, "--pgo-warn-mismatch"),
    (Map, Separate, "-map"),
    (Mcpu, Separate, "-mcpu"),
    (Mllvm, Separate, "-mllvm"),
    (NamedInput, Separate, "-force_load -load_hidden -needed_library -reexport_library \
        -weak_library"),
    (NoColorDiagnostics, Flag, "--no-color-diagnostics"),
    (NoLtoPgoWarnMismatch, Flag, "--no-pgo-warn-mismatch"),
    (Nostdlib, Flag, "-Z"),
    (NoWarnings, Flag, "-w"),
    (Output, Separate, "-o"),
    (PrintSymbolOrder, Joined, "--print-symbol-order"),
    (PruneAfter, Separate, "-prune_after_lto"),
    (PruneInterval, Separate, "-prune_interval_lto"),
    (RelativeCacheSize, Separate, "-max_relative_cache_size_lto"),
    (SaveTemps, Flag, "-save-temps"),
    (SearchDylibsFirst, Flag, "-search_dylibs_first"),
    (SearchPathsFirst, Flag, "-search_paths_first"),
    (ShowVersion, Flag, "-v"),
    (Sysroot, Separate, "-syslibroot"),
    (ThinltoCacheDir, Separate, "-cache_path_lto"),
    (ThinltoCachePolicy, Joined, "--thinlto-cache-policy"),
    (ThinltoEmitImportsFiles, Flag, "--thinlto-emit-imports-files"),
    (ThinltoEmitIndexFiles, Flag, "--thinlto-emit-index-files"),
    (ThinltoJobs, Joined, "--thinlto-jobs"),
    (Threads, Joined, "--threads"),
    (TimeTrace, Optional, "--time-trace"),
    (Trace, Flag, "-t"),
    (Verbose, Flag, "--verbose"),
    (Version, Flag, "--version"),
];
