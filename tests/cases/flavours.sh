# shellcheck shell=bash
# lld's other drivers: COFF, MinGW, Mach-O and wasm, each against the same driver with no cache.

# use FLAVOUR: sets the target, the driver, and what every link of it needs.
use() {
    case $1 in
    coff)
        TARGET=x86_64-pc-windows-msvc DRIVER=lld-link
        BASE=(/entry:start /subsystem:console /Brepro /out:out)
        ;;
    mingw)
        TARGET=x86_64-w64-windows-gnu DRIVER=ld.lld
        BASE=(-m i386pep -e start --no-insert-timestamp -o out)
        ;;
    mach_o)
        TARGET=arm64-apple-macos12 DRIVER=ld64.lld
        BASE=(-arch arm64 -platform_version macos 12 12 -dylib -install_name @rpath/out -o out)
        ;;
    wasm)
        TARGET=wasm32 DRIVER=wasm-ld
        BASE=(--no-entry --export=start -o out)
        ;;
    esac
    "$RELTO" shim ../shim >/dev/null
}

# alike ARGS...: as `same`, with the flavour's driver.
alike() {
    "$DRIVER" "${BASE[@]}" "$@"
    mv out out.ref
    "../shim/$DRIVER" "${BASE[@]}" "$@"
    cmp out out.ref
    expect '.mode != "passthrough"'
}

# replayed ARGS...: linked once more, it must be replayed.
replayed() {
    rm out
    "../shim/$DRIVER" "${BASE[@]}" "$@"
    cmp out out.ref
    expect '.route == "replay"'
}

# m.o and b.o import `small`, and with it a promoted static. Nobody imports `big`.
modules() {
    cat >a.c <<'END'
__attribute__((noinline)) static int inner(int x) { __asm__ volatile(""); return x * 7; }
int small(int x) { return inner(x) + 1; }
__attribute__((noinline)) int big(int x) { return x * 100; }
END
    echo 'int small(int); __attribute__((noinline)) int twice(int x) { return small(x) * 2; }' >b.c
    echo 'int small(int), twice(int), big(int); int start(int c) { return small(c) + twice(c) + big(c); }' >m.c
    thin --target="$TARGET" a.c b.c m.c
}

# library FILE NUMBER: a native archive whose `v` returns the number.
library() {
    echo "int v(void) { return $2; }" | clang --target="$TARGET" -xc -c - -o v.o
    mkdir -p "$(dirname -- "$1")"
    rm -f "$1"
    llvm-ar rc "$1" v.o
    # A file that only lld finds must be clearly older than the link.
    sleep 0.05
}

# edits_hit OPTIONS...: with b.o in an archive, and options that name ./own as the cache.
edits_hit() {
    modules
    llvm-ar rc libb.a b.o
    alike m.o a.o libb.a
    expect '.mode == "thin" and .compiled == 3'
    edit a.c 100 101
    thin --target="$TARGET" a.c
    alike m.o a.o libb.a
    # These releases cannot show their imports, so importers recompile as they do under lld.
    if [[ $DRIVER != wasm-ld || $(wasm-ld --version) != *LLD\ 1[89].* ]]; then
        expect '.jobs == 3 and .compiled == 1'
    fi
    replayed m.o a.o libb.a

    env -u RELTO_CACHE_DIR "../shim/$DRIVER" "${BASE[@]}" m.o a.o libb.a "$@"
    cmp out out.ref
    expect '.mode == "thin" and .compiled == 3'
    [ -n "$(find own -type f -path '*/v1/*')" ] || fail "the cache is not in ./own"
}

# sees_libraries NAME ARGS...: the arguments find NAME in ./second, having looked in ./first.
sees_libraries() {
    echo 'int v(void); int start(void) { return v(); }' >>m.c
    full --target="$TARGET" m.c
    mkdir first
    library "second/$1" 1
    alike m.o "${@:2}"
    replayed m.o "${@:2}"
    library "second/$1" 2
    alike m.o "${@:2}"
    replayed m.o "${@:2}"
    library "first/$1" 3
    alike m.o "${@:2}"
}

case_coff_edits_hit() {
    use coff
    edits_hit /LLDLTOCACHE:own /lldltocachepolicy:cache_size_files=99 /opt:ref,lldltojobs=1 /threads:1
}

case_mingw_edits_hit() {
    use mingw
    edits_hit --thinlto-cache-dir=own --thinlto-cache-policy cache_size_files=99 -plugin-opt=jobs=1
}

case_mach_o_edits_hit() {
    use mach_o
    edits_hit -cache_path_lto own -prune_interval_lto -1 -max_relative_cache_size_lto 50 --thinlto-jobs=1
}

case_wasm_edits_hit() {
    use wasm
    edits_hit --thinlto-cache-dir=own --thinlto-cache-policy=prune_after=1h --thinlto-jobs=1
}

case_coff_replay_follows_directives_and_lib() {
    use coff
    echo '#pragma comment(lib, "outer")' >m.c
    printf '#pragma comment(lib, "v")\nint outer;' | clang --target="$TARGET" -xc -c - -o outer.o
    llvm-lib /out:outer.lib outer.o
    LIB='first;second' sees_libraries v.lib /include:outer
}

case_mingw_replay_sees_libraries() {
    use mingw
    sees_libraries libv.a -Lfirst -Lsecond -lv
}

case_mach_o_replay_sees_libraries_that_an_input_asks_for() {
    use mach_o
    echo '.linker_option "-lv"' | clang --target="$TARGET" -xassembler -c - -o asks.o
    sees_libraries libv.a asks.o -Lfirst -Lsecond
}

case_wasm_replay_sees_libraries() {
    use wasm
    sees_libraries libv.a -Lfirst -Lsecond -lv
}

case_options_of_one_flavour_reach_the_key() {
    use mach_o
    modules
    alike m.o a.o b.o
    alike m.o a.o b.o --icf=safe
    expect '.compiled == 3'
    use wasm
    modules
    alike m.o a.o b.o
    alike m.o a.o b.o --unresolved-symbols=import-dynamic --experimental-pic 2>/dev/null
    expect '.compiled == 3'
    use coff
    modules
    alike m.o a.o b.o
    _LINK_=/opt:lldlto=0 alike m.o a.o b.o
    expect '.compiled == 3'
}

case_replay_restores_what_a_dll_comes_with_and_nothing_else() {
    use coff
    modules
    local file link=(m.o a.o b.o /dll /export:big /map /manifest /output-def:out.def)
    alike "${link[@]}"
    mkdir kept
    mv out.{lib,map,manifest,def} kept
    replayed "${link[@]}"
    for file in kept/*; do
        cmp "$file" "${file#*/}"
    done

    # A program with no exports has no import library, so this is another command's.
    alike m.o a.o b.o
    echo other >out.lib
    alike m.o a.o b.o
    says out.lib other
}

case_a_time_stamp_is_never_replayed() {
    use coff
    modules
    for _ in 1 2; do
        env -u SOURCE_DATE_EPOCH ../shim/lld-link /entry:start /subsystem:console m.o a.o b.o
    done
    expect '.hits == 3 and .route != "replay" and (.output | endswith("m.exe"))'
}

case_response_files_have_windows_quoting() {
    use coff
    modules
    mv a.o "it's\\a .o"
    printf '%s\r\n' '"m.o" b.o' "\"it's\\a .o\"" | iconv -t UTF-16 >inputs
    alike @inputs

    # So many bytes go into a response file of relto's own.
    repeat 3000 '"/libpath:c:\no such\folder @"' >folders
    alike @inputs @folders /nodefaultlib
    expect '.hits == 3'
}

case_clang_cl_links_with_a_pdb() {
    use coff
    modules
    local cl=(clang --driver-mode=cl /O2 /Z7 /Zl -flto=thin) link=(/link "${BASE[@]}" /debug)
    "${cl[@]}" /c a.c b.c m.c
    "${cl[@]}" -fuse-ld=lld /clang:-B../shim ./?.obj "${link[@]}"
    edit a.c 100 101
    "${cl[@]}" /c a.c
    "${cl[@]}" -fuse-ld=lld /clang:-B../shim ./?.obj "${link[@]}"
    expect '.mode == "thin" and .jobs == 3 and .compiled == 1'
    llvm-pdbutil dump --publics out.pdb >publics
    says publics start
}
