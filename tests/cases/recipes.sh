# shellcheck shell=bash
# The recipes of docs/recipes.md that do without `relto run`, and how relto finds its lld. Those for HIP are in gpu.sh.
# shellcheck source=tests/support/releases.sh
. "$ROOT/tests/support/releases.sh"
# shellcheck source=tests/support/projects.sh
. "$ROOT/tests/support/projects.sh"

mkdir ../bin
ln -s "$RELTO" ../bin/relto
PATH=$(realpath ../bin):$PATH

# ---- C

case_cmake() {
    CFLAGS=-flto=thin LDFLAGS='-fuse-ld=lld --ld-path=relto' cmake_project
    rebuilds ninja
}

case_cmake_interprocedural_optimization() {
    LDFLAGS='-fuse-ld=lld --ld-path=relto' cmake_project -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON
    rebuilds ninja
}

# CMake knows the link line by the linker's name, and learns from it where the system's libraries are.
case_cmake_with_a_shim_detects_what_it_does_with_lld() {
    relto shim shim
    CFLAGS=-flto=thin LDFLAGS="-fuse-ld=lld -B$PWD/shim" cmake_project
    rebuilds ninja

    mkdir plain
    cp CMakeLists.txt ./*.c plain
    CC=clang LDFLAGS=-fuse-ld=lld cmake -G Ninja -S plain -B plain
    diff <(grep -h IMPLICIT_LINK_LIB plain/CMakeFiles/*/CMakeCCompiler.cmake) \
        <(grep -h IMPLICIT_LINK_LIB CMakeFiles/*/CMakeCCompiler.cmake)
}

meson_build() {
    ninja -C build
    cp build/out .
}

case_meson() {
    LDFLAGS=--ld-path=relto meson_project

    rebuilds meson_build
}

case_make() {
    make_project

    rebuilds make -j2 CC=clang CFLAGS='-O2 -flto=thin' LDFLAGS='-fuse-ld=lld --ld-path=relto'
}

# ---- Rust

export RUSTC_WORKSPACE_WRAPPER=$RELTO

# by_flags: in place of the wrapper.
by_flags() {
    unset RUSTC_WORKSPACE_WRAPPER
    relto shim shim
    export RUSTFLAGS="-Clinker-plugin-lto -Clink-self-contained=-linker -Clink-arg=-fuse-ld=lld -Clink-arg=-B$PWD/shim"
}

cargo_build() {
    PATH=$PWD/only cargo build --offline --release --target-dir target
    cp target/release/out .
}

case_cargo_thin() {
    cargo_project thin
    export RELTO_VERIFY=1

    cargo_build
    expect '.mode == "thin" and .jobs >= 2'
    prints 100

    edit part/src/lib.rs 100 101
    cargo_build
    expect '.compiled >= 1 and .hits >= 1'
    prints 101

    relto explain target/release/out >log
    says log 'ThinLTO: '
}

case_cargo_fat_by_flags() {
    cargo_project fat
    by_flags

    RELTO_VERIFY=1 cargo_build
    expect '.mode == "full" and .compiled == 1'
    prints 100

    rm -r target
    cargo_build
    expect '.mode == "full" and .compiled == 0'
    prints 100
}

case_cargo_fat() {
    cargo_project fat
    echo '#[test] fn unwinds() { assert!(std::panic::catch_unwind(|| panic!("{}", part::big(1))).is_err()); }' >>src/main.rs

    cargo_build 2>log
    lacks log warning
    expect '.mode == "full" and .jobs >= 4 and .warnings == [] and .tail_off == null'
    prints 100
    # The standard library is in the program's LTO, which leaves its functions local.
    llvm-nm -C --extern-only --defined-only out >symbols
    lacks symbols ' T std::'

    edit part/src/lib.rs 100 101
    cargo_build
    expect '.compiled >= 1 and .compiled * 4 <= .jobs'
    prints 101

    cargo test --offline --release --target-dir target >log
    says log '1 passed'
    expect '.mode == "full" and .jobs >= 4'
}

case_cargo_keeps_lto_that_relto_cannot_link() {
    cargo_project fat
    RELTO_LLVM=$PWD cargo_build 2>log
    says log 'LTO is left to rustc: RELTO_LLVM'
    prints 100
    CARGO_PROFILE_RELEASE_DEBUG=1 CARGO_PROFILE_RELEASE_SPLIT_DEBUGINFO=packed cargo_build 2>log
    says log 'only rustc can split'
    [ ! -e "$RELTO_REPORT" ] || fail "relto linked"
}

# Native `core` refers to a personality that the program lacks.
case_cargo_without_std() {
    cargo_project thin
    cat >src/main.rs <<'END'
#![no_std]
#![no_main]
#[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }
#[link(name = "c")] extern "C" { fn puts(text: *const u8) -> i32; }
#[no_mangle] extern "C" fn main(count: i32) -> i32 { unsafe { puts([b"a\0", b"b\0"][count as usize].as_ptr()) }; 0 }
END
    CARGO_PROFILE_RELEASE_PANIC=abort RUSTFLAGS=-Clink-self-contained=no cargo_build
    expect '.mode == "thin"'
    prints b
}

# ---- Which lld

case_lld_19_is_accelerated() {
    need_llvm_19
    make_project

    # lld 22 is first on PATH, but this clang has its own.
    rebuilds make CC="$LLVM_19/clang" CFLAGS='-O2 -flto=thin' LDFLAGS='-fuse-ld=lld --ld-path=relto'
    says out 'LLD 19'
}

case_relto_never_takes_itself_for_lld() {
    local decoys=$PWD/links:$PWD/copy:$PWD/other:$PWD/script linker
    program
    thin a.c b.c m.c
    clang -c a.c -o native.o
    ld.lld -r a.o b.o -o out.ref
    ld.lld -r native.o -o native.ref

    # relto under the name ld.lld: as a link, as two copies and behind a script.
    mkdir copy other script
    relto shim links
    cp "$RELTO" copy/ld.lld
    cp "$RELTO" other/ld.lld
    cat >script/ld.lld <<END
#!/bin/sh
exec "$RELTO" link "\$@"
END
    chmod +x script/ld.lld

    for linker in links copy script; do
        PATH=$decoys:$PATH $linker/ld.lld -r a.o b.o -o out
        expect '.mode == "thin"'
        cmp out out.ref

        PATH=$decoys:$PATH $linker/ld.lld -r native.o -o out
        cmp out native.ref

        PATH=$decoys:$PATH $linker/ld.lld --version >log
        says log 'LLD 22'

        fails 'found no ld.lld' env PATH="$decoys" $linker/ld.lld -r a.o -o out
    done
}
