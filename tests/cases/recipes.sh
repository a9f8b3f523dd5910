# shellcheck shell=bash
# The recipes of docs/recipes.md, and how relto finds its lld. Those for HIP are in gpu.sh.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

mkdir ../bin; ln -s "$RELTO" ../bin/relto
PATH=$(realpath ../bin):$PATH
TOOLS=${RELTO%/*/*}/tools

# rebuilds COMMAND...: it builds `program` as ./out, and after an edit recompiles one module.
rebuilds() {
    export RELTO_VERIFY=1
    "$@"; expect '.mode == "thin" and .jobs == 3'; prints 'hi 0 8 100 26'
    sed -i 's/x \* 100/x * 101/' a.c; rm out; find . -name 'a*.o' -delete
    "$@"; expect '.jobs == 3 and .compiled == 1'; prints 'hi 0 8 101 26'
}

cmake_project() {
    need cmake:cmake ninja:ninja-build; program
    printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(p C)' 'add_library(parts STATIC a.c b.c)' \
        'add_executable(out m.c)' 'target_link_libraries(out parts)' >CMakeLists.txt
    CC=clang cmake -G Ninja -DCMAKE_BUILD_TYPE=Release "$@" .
    rebuilds ninja
}

case_cmake() { CFLAGS=-flto=thin LDFLAGS='-fuse-ld=lld --ld-path=relto' cmake_project; }

case_cmake_interprocedural_optimization() {
    LDFLAGS='-fuse-ld=lld --ld-path=relto' cmake_project -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON
}

case_meson() {
    need meson:meson ninja:ninja-build; program
    printf '%s\n' "project('p', 'c')" "executable('out', 'm.c', link_with: static_library('parts', 'a.c', 'b.c'))" >meson.build
    CC=clang CC_LD=lld LDFLAGS=--ld-path=relto meson setup build --buildtype=release -Db_lto=true -Db_lto_mode=thin
    rebuilds meson_build
}
meson_build() { ninja -C build; cp build/out .; }

case_make() {
    program
    printf '%s\n' 'out: m.o a.o b.o' $'\t$(LINK.o) $^ -o $@' >Makefile
    rebuilds make -j2 CC=clang CFLAGS='-O2 -flto=thin' LDFLAGS='-fuse-ld=lld --ld-path=relto'
}

# cargo_project LTO: a program and a library, and a PATH with gcc and Rust but no LLVM.
cargo_project() {
    mkdir -p src part/src only
    printf '%s\n' '[package]' 'name = "out"' 'edition = "2021"' '[dependencies]' 'part.path = "part"' \
        '[profile.release]' "lto = \"$1\"" '[workspace]' >Cargo.toml
    printf '%s\n' '[package]' 'name = "part"' 'edition = "2021"' >part/Cargo.toml
    echo '#[inline(never)] pub fn big(x: usize) -> usize { x * 100 }' >part/src/lib.rs
    echo 'fn main() { println!("{}", part::big(std::env::args().count())); }' >src/main.rs
    ln -s "$(type -P cc)" "$(rustc --print sysroot)"/bin/{cargo,rustc} only
    relto shim shim
    export RUSTFLAGS="-Clinker-plugin-lto -Clink-self-contained=-linker -Clink-arg=-fuse-ld=lld -Clink-arg=-B$PWD/shim"
}
cargo_build() { PATH=$PWD/only cargo build --offline --release --target-dir target; cp target/release/out .; }

case_cargo_thin() {
    cargo_project thin; export RELTO_VERIFY=1
    cargo_build; expect '.mode == "thin" and .jobs >= 2'; prints 100
    sed -i 's/100/101/' part/src/lib.rs
    cargo_build; expect '.compiled >= 1 and .hits >= 1'; prints 101
    relto explain target/release/out >log; says log 'ThinLTO: '
}

case_cargo_fat() {
    cargo_project fat
    RELTO_VERIFY=1 cargo_build; expect '.mode == "full" and .compiled == 1'; prints 100
    rm -r target; cargo_build; expect '.mode == "full" and .compiled == 0'; prints 100
}

case_cargo_fat_in_partitions() {
    cargo_project fat; export RELTO_PARTITIONS=auto
    cargo_build; expect '.mode == "full" and .jobs >= 4 and .warnings == []'; prints 100
    sed -i 's/100/101/' part/src/lib.rs
    cargo_build; expect '.compiled >= 1 and .compiled * 4 <= .jobs'; prints 101
}

# passes_through MAJOR FOLDER: that release's lld gets the link, of bitcode that it can read.
passes_through() {
    # lld reads no bitcode from a later release, so this is a module in text, assembled by that release.
    echo 'target triple = "x86_64-pc-linux-gnu"
          target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
          define i32 @answer() { ret i32 42 }' | "$2/llvm-as" -o a.o
    "$2/ld.lld" -shared a.o -o out.ref
    RELTO_LLVM=$2 relto -shared a.o -o out --lto-partitions-cache-dir=kept
    expect ".mode == \"passthrough\" and (.reason | contains(\"is lld $1.\"))"; cmp out out.ref
}

from_conda_forge() {
    local folder=$TOOLS/lld-$1
    type -P micromamba || fail "install micromamba, which fetches lld $1"
    mkdir -p "$TOOLS"
    (
        flock 9; unset XDG_CACHE_HOME XDG_CONFIG_HOME
        [ -x "$folder/bin/llvm-as" ] || micromamba create -q -y -p "$folder" -c conda-forge "lld=$1" "llvm-tools=$1"
    ) 9>"$TOOLS/lock"
    passes_through "$1" "$folder/bin"
}

case_lld_19_passes_through() {
    need /usr/lib/llvm-19/bin/ld.lld:lld-19 /usr/lib/llvm-19/bin/llvm-as:llvm-19
    passes_through 19 /usr/lib/llvm-19/bin
}
case_lld_20_passes_through() { from_conda_forge 20; }
case_lld_21_passes_through() { from_conda_forge 21; }

case_relto_never_takes_itself_for_lld() {
    program; thin a.c b.c m.c; clang -c a.c -o native.o
    mkdir copy other script; relto shim links; cp "$RELTO" copy/ld.lld; cp "$RELTO" other/ld.lld
    printf '#!/bin/sh\nexec "%s" link "$@"\n' "$RELTO" >script/ld.lld; chmod +x script/ld.lld
    local decoys=$PWD/links:$PWD/copy:$PWD/other:$PWD/script linker
    ld.lld -r a.o b.o -o out.ref; ld.lld -r native.o -o native.ref
    for linker in links copy script; do
        PATH=$decoys:$PATH $linker/ld.lld -r a.o b.o -o out; expect '.mode == "thin"'; cmp out out.ref
        PATH=$decoys:$PATH $linker/ld.lld -r native.o -o out; cmp out native.ref
        PATH=$decoys:$PATH $linker/ld.lld --version >log; says log 'LLD 22'
        PATH=$decoys refuse $linker/ld.lld -r a.o -o out 2>log; says log 'found no ld.lld'
    done
}

# installs NAME CARGO_INSTALL_ARGS...: the installed program links.
installs() {
    local prefix=$PWD/$1
    shift
    rm -rf "$TOOLS"/install/debug/{deps,.fingerprint}/relto-*
    CARGO_INCREMENTAL=0 cargo install --debug --locked --root "$prefix" --target-dir "$TOOLS/install" "$@"
    RELTO=$prefix/bin/relto same a.o b.o m.o; expect '.mode == "thin"'; prints 'hi 0 8 100 26'
}

case_installation() {
    need git:git; program; thin a.c b.c m.c
    # It starts from the dependencies already built, in a copy: Cargo would replace the relto under test.
    if [ ! -d "$TOOLS/install" ]; then
        mkdir -p "$TOOLS/install/debug"
        tar c -C "${RELTO%/*}" --format=posix --exclude='relto-*' --exclude='cases-*' deps build .fingerprint | tar x -C "$TOOLS/install/debug"
    fi
    cargo package --manifest-path "$ROOT/Cargo.toml" --offline --locked --no-verify --allow-dirty --target-dir "$PWD"
    tar xf package/relto-*.crate
    installs packaged --offline --path relto-*

    # Offline, Cargo refuses even a local repository. It keeps a clone for each URL, so this one is fixed.
    local repository=$TOOLS/repository
    rm -rf "$repository"; git init -q "$repository"
    tar c -C "$ROOT" --exclude=.git --exclude-caches-all --exclude=./target . | tar x -C "$repository"
    git -C "$repository" add .
    git -C "$repository" -c user.name=test -c user.email=test@example.invalid commit -qm test
    installs cloned --git "file://$repository"
}
