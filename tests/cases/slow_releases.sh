# shellcheck shell=bash
# Every flavour on conda-forge's releases of LLVM, and its older Rust. Each is fetched once.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

export ZERO_AR_DATE=1

# from_conda_forge FOLDER PROGRAM MICROMAMBA_ARGS...: unless the program is in that folder of $TOOLS, installs there.
from_conda_forge() {
    mkdir -p "$TOOLS"
    (
        flock 9
        unset XDG_CACHE_HOME XDG_CONFIG_HOME
        if [ ! -x "$TOOLS/$1/bin/$2" ]; then
            type -P micromamba || fail "micromamba, which fetches $1, is not on PATH: run scripts/test"
            micromamba create -q -y -p "$TOOLS/$1" -c conda-forge "${@:3}"
        fi
    ) 9>"$TOOLS/lock"
}

# agrees LINKER ARGS...: relto, under that name, must write plain lld's ./out.bin.
agrees() {
    "$@"
    mv out.bin out.ref
    "shim/$1" "${@:2}"
    cmp out.bin out.ref
}

# follows_edits TARGET MOST LINKER ARGS...: an edit that nobody imports recompiles at most that many modules.
follows_edits() {
    local factor
    echo 'int small(int); int user(int x) { return small(x) + 2; }' >b.c
    echo 'int small(int), user(int), big(int); int start(int c) { return small(c) + user(c) * big(c); }' >m.c
    for factor in 100 101 102; do
        cat >a.c <<END
__attribute__((noinline)) static int inner(int x) { __asm__ volatile(""); return x * 7; }
int small(int x) { return inner(x) + 1; }
__attribute__((noinline)) int big(int x) { return x * $factor; }
END
        thin --target="$1" a.c b.c m.c
        agrees "${@:3}" a.o b.o m.o
        expect '.mode == "thin" and .jobs == 3'
    done
    expect ".compiled <= $2"

    agrees "${@:3}" a.o b.o m.o
    expect '.hits == 3'
}

# is_accelerated MAJOR MOST_FOR_WASM
is_accelerated() {
    from_conda_forge "llvm-$1" clang "lld=$1" "clang=$1"
    PATH=$TOOLS/llvm-$1/bin:$PATH
    ld.lld --version >log
    says log "LLD $1."
    "$RELTO" shim shim

    follows_edits x86_64-linux-gnu 1 ld.lld -e start -o out.bin
    follows_edits x86_64-pc-windows-msvc 1 lld-link /nodefaultlib /entry:start /subsystem:console /Brepro /out:out.bin
    follows_edits x86_64-w64-windows-gnu 1 ld.lld -m i386pep -e start --no-insert-timestamp -o out.bin
    follows_edits arm64-apple-macos12 1 ld64.lld -arch arm64 -platform_version macos 12 12 -dylib -o out.bin
    follows_edits wasm32 "$2" wasm-ld --no-entry --export=start -o out.bin

    # The second link differs in an option that LTO does not see.
    full --target=x86_64-linux-gnu a.c b.c m.c
    agrees ld.lld -e start a.o b.o m.o -o out.bin
    agrees ld.lld -e start a.o b.o m.o -o out.bin --build-id
    expect '.mode == "full" and .compiled == 0'

    runs_tail
}

# Its wasm-ld has no index-only mode, so importers are recompiled.
case_lld_18_is_accelerated() {
    is_accelerated 18 3
}

case_lld_20_is_accelerated() {
    is_accelerated 20 1
}

case_lld_21_is_accelerated() {
    is_accelerated 21 1
}

case_lld_22_is_accelerated() {
    is_accelerated 22 1
}

# Its LLVM is 18.
case_rust_1_81_is_accelerated() {
    local step
    from_conda_forge rust-1.81 rustc --no-deps rust=1.81 rust-std-x86_64-unknown-linux-gnu=1.81
    "$RELTO" shim shim

    for step in 100 101; do
        cat >m.rs <<END
mod part { #[inline(never)] pub fn big(x: usize) -> usize { x * $step } }
fn main() { println!("{}", part::big(std::env::args().count())); }
END
        RELTO_VERIFY=1 "$TOOLS/rust-1.81/bin/rustc" -O -Clinker-plugin-lto -Cincremental=units -Clinker=cc \
            -Clink-arg=-fuse-ld=lld -Clink-arg=-B"$PWD/shim" m.rs -o out
        prints $step
    done
    expect '.mode == "thin" and .compiled >= 1 and .hits >= 1'
    says out 'LLD 18'

    PATH=$TOOLS/rust-1.81/bin:$PATH "$RELTO" rustc -O -Clto=fat -Clinker=cc m.rs -o out
    prints 101
    ran_tail
}
