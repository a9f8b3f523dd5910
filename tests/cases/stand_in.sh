# shellcheck shell=bash
# relto answers to each of lld's names, runs the lld that the build would have, and speaks as it does.

# alike OURS THEIRS ARGS...: the exit code, both streams and any ./out must be those of THEIRS.
alike() {
    local want=0 got=0 file
    rm -f out
    echo none | tee want.file >got.file
    "$2" "${@:3}" >want.out 2>want.err || want=$?
    [ ! -e out ] || mv out want.file
    "$1" "${@:3}" >got.out 2>got.err || got=$?
    [ ! -e out ] || cp out got.file

    [ $got = $want ] || fail "exit code $got, not $want: $*: $(cat got.err)"
    for file in out err file; do
        diff want.$file got.$file || fail "differs from lld: $*"
    done
}

# wrapper FILE PROGRAM FLAGS: a script that adds flags, as NixOS installs lld.
wrapper() {
    mkdir -p "${1%/*}"
    printf '#!/bin/sh\nexec "%s" "$@" %s\n' "$2" "$3" >"$1"
    chmod +x "$1"
}

# one_function FLAGS...: a.o.
one_function() {
    echo 'int start(void) { return 1; }' >a.c
    thin "$@" a.c
}

# ---- Flavours

COFF=(/nodefaultlib /entry:start /subsystem:console /Brepro a.o /out:out)
MACH_O=(-arch arm64 -platform_version macos 12 12 -dylib a.o -o out)
WASM=(--no-entry --export=start a.o -o out)
export ZERO_AR_DATE=1

# each_way NAME WORD ARGS...: by that name, by `-flavor WORD`, and by the arguments alone.
each_way() {
    "$RELTO" shim shim
    alike "shim/$1" "$1" "${@:3}"
    [ -s out ]
    alike shim/lld lld -flavor "$2" "${@:3}"
    alike "$RELTO" "$1" "${@:3}"
    printf '%s\n' "${@:3}" >args
    alike "$RELTO" "$1" @args
    alike "shim/$1" "$1" @args
}

case_coff() {
    one_function --target=x86_64-pc-windows-msvc
    each_way lld-link link "${COFF[@]}"
}

case_mingw() {
    one_function --target=x86_64-w64-windows-gnu
    each_way ld.lld gnu -m i386pep -e start --no-insert-timestamp a.o -o out
}

case_mach_o() {
    one_function --target=arm64-apple-macos12
    each_way ld64.lld darwin "${MACH_O[@]}"

    alike our ref --target=arm64-apple-macos12 -flto=thin -nostdlib -shared a.o -o out
    [ -s out ]
}

case_wasm() {
    one_function --target=wasm32
    each_way wasm-ld wasm "${WASM[@]}"

    mv out out.ref
    clang --target=wasm32 -fuse-ld="$RELTO" -nostdlib -Wl,--no-entry,--export=start a.o -o out
    cmp out out.ref
}

case_messages_start_with_the_name_that_was_called() {
    local name
    mkdir ours theirs
    for name in ld ld.lld-22 x86_64-linux-gnu-ld.lld lld-link-22 ld64.lld-22 wasm-ld-22; do
        ln -s "$RELTO" ours/$name
        ln -s "$(type -P lld)" theirs/$name
        alike ours/$name theirs/$name absent.o
        says got.err "$name: error"
    done

    "$RELTO" shim shim
    alike shim/lld lld -flavor darwin absent.o
    alike shim/lld ld.lld absent.o
    alike shim/ld.lld ld.lld -flavor wasm --version
}

case_a_bad_flavour_is_refused_in_lld_s_words() {
    alike "$RELTO" lld -flavor elf a.o
    says got.err 'Unknown flavor'
    alike "$RELTO" lld -flavor
}

case_each_flavour_has_its_own_program() {
    one_function --target=wasm32
    wrapper tools/wasm-ld "$(type -P wasm-ld)" --strip-all
    wrapper tools/ld.lld false ''
    RELTO_LLVM=tools alike "$RELTO" tools/wasm-ld "${WASM[@]}"
    PATH=$PWD/tools:$PATH alike "$RELTO" tools/wasm-ld "${WASM[@]}"

    RELTO_LLVM=tools fails 'has no lld-link' "$RELTO" "${COFF[@]}"
}

# ---- Scripts for lld

case_a_script_that_the_compiler_would_run_is_obeyed() {
    one_function -fPIC
    wrapper tools/ld.lld "$(type -P ld.lld)" '-rpath /script'
    echo '-B tools' >args

    for option in -Btools @args; do
        alike our ref $option -shared a.o -o out
        says out /script
        expect '.mode == "passthrough" and (.reason | contains("tools/ld.lld is a script"))'
    done
    COMPILER_PATH=tools alike our ref -shared a.o -o out
    says out /script

    "$RELTO" shim shim
    mv out out.ref
    gcc -fuse-ld=lld -Bshim -Btools -shared a.o -o out
    says out /script
}

case_a_script_on_the_path_is_not_passed_over() {
    one_function -fPIC
    wrapper tools/ld.lld "$(type -P ld.lld)" '-rpath /script'

    PATH=$PWD/tools:$PATH alike "$RELTO" ld.lld -shared a.o -o out
    says out /script
}

case_a_script_that_runs_relto_adds_its_options_once() {
    one_function -fPIC
    ref -shared a.o -Wl,-rpath,/script -o out.ref
    wrapper tools/ld.lld "$RELTO" '-rpath /script'

    for option in -Btools --ld-path=tools/ld.lld; do
        ref -Btools $option -shared a.o -o out
        cmp out out.ref
        expect '.mode == "thin"'
    done
}

# rust ARGS...: links a library with the copy of the Rust toolchain in ./rust.
rust() { rust/bin/rustc --sysroot "$PWD/rust" -O -Cpanic=abort -Clinker-plugin-lto --crate-type=cdylib l.rs -o out "$@"; }
our_rust() { rust -Clink-self-contained=-linker -Clink-arg=-fuse-ld=lld -Clink-arg=-B"$PWD/shim" "$@"; }

case_rustc_s_lld_is_used_as_rustc_would() {
    local sysroot bin
    sysroot=$(rustc --print sysroot)
    mkdir -p rust/bin
    cp "$sysroot/bin/rustc" rust/bin
    cp -rs "$sysroot/lib" rust
    echo '#![no_std] #[panic_handler] fn p(_: &core::panic::PanicInfo) -> ! { loop {} }' >l.rs
    "$RELTO" shim shim

    our_rust -Ccodegen-units=1
    expect '.mode == "thin"'
    fails 'rust-lld: error: unknown argument' our_rust -Clink-arg=-Wl,--absent

    bin=$(echo "$PWD"/rust/lib/rustlib/*/bin/gcc-ld)
    rm "$bin/ld.lld"
    wrapper "$bin/ld.lld" "$sysroot${bin#"$PWD"/rust}/ld.lld" '-rpath /script'
    alike our_rust rust
    says out /script
}

# ---- What a link prints and writes

case_unused_bitcode_gets_its_index_files() {
    one_function
    clang -c a.c -o native.o

    "$RELTO" -shared native.o --start-lib a.o --end-lib --thinlto-emit-index-files -o out
    mv a.o.thinlto.bc got.bc
    ld.lld -shared native.o --start-lib a.o --end-lib --thinlto-emit-index-files -o out
    cmp a.o.thinlto.bc got.bc
}

case_a_time_trace_has_the_passes() {
    one_function

    "$RELTO" -shared a.o --time-trace=trace.json --time-trace-granularity=0 -o out
    says trace.json '"InstCombinePass"'
}

case_a_cache_too_small_for_one_link_gets_a_warning() {
    local linker
    program
    thin a.c b.c m.c

    for linker in ref our; do
        $linker a.o b.o m.o -o out \
            -Wl,--thinlto-cache-dir=$linker,--thinlto-cache-policy=prune_interval=0s:cache_size_files=1 2>log
        says log warning
    done
}

case_what_a_back_end_prints_keeps_its_stream() {
    echo 'void g(int); void f(int *p) { _Pragma("clang loop vectorize(enable)") for (; *p; p++) g(*p); }' >a.c
    thin -g -fPIC a.c

    alike "$RELTO" ld.lld -shared a.o -o out
    cat want.out want.err >log
    says log 'not vectorized'
    alike "$RELTO" ld.lld -shared a.o -o out
}

case_a_verbose_full_link_reads_as_lld_s() {
    program
    full a.c b.c m.c

    alike our ref a.o b.o m.o -Wl,--verbose -o out
}

case_a_bad_value_is_refused_in_lld_s_words() {
    one_function

    alike "$RELTO" ld.lld -shared a.o --thinlto-jobs=many -o out
    says got.err many
}

# ---- Versions

case_the_version_names_relto_and_lld() {
    local name
    "$RELTO" --version >log
    [[ $(<log) =~ ^relto\ [0-9]+\.[0-9]+\.[0-9]+\ with\ (.*)$ ]] || fail "$(<log)"
    [ "${BASH_REMATCH[1]}" = "$(ld.lld --version)" ] || fail "$(<log)"

    PATH=/absent RELTO_JOBS=many "$RELTO" --version >log
    says log 'relto '
    lacks log LLD

    # Meson takes the first number for lld's, and libtool looks for GNU.
    "$RELTO" shim shim
    alike "$RELTO" ld.lld -v
    alike our ref -Wl,--version
    for name in ld.lld lld-link ld64.lld wasm-ld; do
        alike shim/$name $name --version
    done
}

# release VERSION: in that folder, a program that is large enough for an lld, and only tells its version.
release() {
    mkdir "$1"
    clang -xc - -o "$1/ld.lld" <<<"int puts(const char *); int main(void) { puts(\"LLD $1\"); }"
    truncate -s 9M "$1/ld.lld"
}

case_doctor_says_what_a_release_gets() {
    release 17.0.6
    RELTO_LLVM=17.0.6 fails 'Every link is passed on' "$RELTO" doctor
    says log '17.0.6/ld.lld is lld 17.0.6'

    # The trial link cannot succeed.
    release 99.1.0
    RELTO_LLVM=99.1.0 "$RELTO" doctor >log || true
    says log 'lld 99 is newer than this relto knows'
    says log "only whole-link replay and lld's own cache keys"
}

# The installed lld, but for the version that it tells.
case_a_later_release_gets_replay_and_lld_s_keys() {
    local real
    real=$(realpath "$(type -P ld.lld)")
    mkdir -p later/bin
    ln -s "${real%/bin/*}/lib" later/lib
    LC_ALL=C sed -E 's/LLD [12][0-9]\./LLD 99./' "$real" >later/bin/ld.lld
    chmod +x later/bin/ld.lld
    program
    thin -fPIC a.c b.c
    as_users_link

    for route in direct replay; do
        later/bin/ld.lld -shared a.o b.o -o out.ref
        RELTO_EAGER=1 RELTO_LLVM=later/bin "$RELTO" -shared a.o b.o -o out
        cmp out out.ref
        expect ".route == \"$route\" and .jobs == 2"
    done
}

case_of_several_llds_the_first_that_reads_the_bitcode_is_used() {
    one_function -fPIC
    release 19.1.7
    wrapper script/ld.lld "$PWD/19.1.7/ld.lld" ''
    ld.lld -shared a.o -o out.ref

    PATH=$PWD/19.1.7:$PWD/script:$PATH "$RELTO" -shared a.o -o out
    cmp out out.ref
}
