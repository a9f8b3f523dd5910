# shellcheck shell=bash
# `program`, or one in Rust, as a project of each build system.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

# rebuilds COMMAND...: it builds `program` as ./out, and after an edit recompiles one module.
rebuilds() {
    export RELTO_VERIFY=1
    "$@"
    expect '.mode == "thin" and .jobs == 3'
    prints 'hi 0 8 100 26'

    # The products go too, so that the rebuild does not depend on time stamps.
    edit a.c 'x * 100' 'x * 101'
    rm out
    find . -name 'a*.o' -delete
    "$@"
    expect '.jobs == 3 and .compiled == 1'
    prints 'hi 0 8 101 26'
}

make_project() {
    program
    printf '%s\n' 'out: m.o a.o b.o' $'\t$(LINK.o) $^ -o $@' >Makefile
}

cmake_project() {
    need cmake:cmake ninja:ninja-build
    program
    cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.16)
project(p C)
add_library(parts STATIC a.c b.c)
add_executable(out m.c)
target_link_libraries(out parts)
END
    CC=clang cmake -G Ninja -DCMAKE_BUILD_TYPE=Release "$@" .
}

meson_project() {
    need meson:meson ninja:ninja-build
    program
    cat >meson.build <<'END'
project('p', 'c')
executable('out', 'm.c', link_with: static_library('parts', 'a.c', 'b.c'))
END
    CC=clang CC_LD=lld meson setup build --buildtype=release -Db_lto=true -Db_lto_mode=thin
}

# cargo_project LTO: a program and a library, and in ./only a PATH with gcc and Rust but no LLVM.
cargo_project() {
    local cc sysroot
    mkdir -p src part/src only
    cat >Cargo.toml <<END
[package]
name = "out"
edition = "2021"

[dependencies]
part.path = "part"

[profile.release]
lto = "$1"

[workspace]
END
    cat >part/Cargo.toml <<'END'
[package]
name = "part"
edition = "2021"
END
    echo '#[inline(never)] pub fn big(x: usize) -> usize { x * 100 }' >part/src/lib.rs
    echo 'fn main() { println!("{}", part::big(std::env::args().count())); }' >src/main.rs

    cc=$(type -P cc)
    sysroot=$(rustc --print sysroot)
    ln -s "$cc" "$sysroot"/bin/{cargo,rustc} only
}
