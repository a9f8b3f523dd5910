# shellcheck shell=bash
# `relto run`: builds that were set up for plain lld, or for plain Cargo.
# shellcheck source=tests/support/projects.sh
. "$ROOT/tests/support/projects.sh"

run() { "$RELTO" run -- "$@"; }

case_make() {
    make_project

    rebuilds run make -j2 CC=clang CFLAGS='-O2 -flto=thin' LDFLAGS=-fuse-ld=lld 2>log
    has_line log '^relto: 1 link, 3 jobs: 2 cached, 1 compiled; saved an estimated [0-9.]+ s of compiling$'

    run make 2>log
    says log 'no link reached relto: all was up to date'
}

case_cmake() {
    LDFLAGS=-fuse-ld=lld cmake_project -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON

    rebuilds run ninja
}

case_meson() {
    meson_project

    rebuilds run sh -c 'ninja -C build && cp build/out .'
}

# libtool drops --ld-path and -B from a library's link, without a word.
case_libtool() {
    need autoreconf:autoconf automake:automake libtoolize:libtool
    program
    printf '%s\n' 'AC_INIT([p],[1])' 'AM_INIT_AUTOMAKE([foreign])' 'LT_INIT([disable-static])' \
        'AC_CONFIG_FILES([Makefile])' AC_OUTPUT >configure.ac
    printf '%s\n' 'lib_LTLIBRARIES = libp.la' 'libp_la_SOURCES = a.c b.c' >Makefile.am
    autoreconf -fi
    ./configure CC=clang CFLAGS='-O2 -flto=thin' LDFLAGS=-fuse-ld=lld

    RELTO_VERIFY=1 run make
    expect '.mode == "thin" and .jobs == 2'
}

# As the Linux kernel's build does.
case_a_build_that_runs_lld_itself() {
    program
    thin -fPIC a.c b.c
    ld.lld -r a.o b.o -o out.ref

    mkdir inner
    RELTO_CACHE_DIR=relative run "$RELTO" run -- env -C inner ld.lld -r ../a.o ../b.o -o ../out 2>log
    cmp out out.ref
    expect '.mode == "thin"'
    [ "$(grep -c '^relto: 1 link, 2 jobs' log)" = 2 ] || fail "each run must count the link"
    [[ -d relative && ! -e inner/relative ]] || fail "the cache moved with the build"

    diff <(run ld.lld --version) <(ld.lld --version)
}

case_it_says_why_nothing_was_accelerated() {
    program
    run clang -fuse-ld=lld a.c b.c m.c 2>log
    says log '1 link, not accelerated: none had LLVM bitcode; compile with clang'

    run clang -flto=thin --ld-path="$(type -P ld.lld)" -fuse-ld=lld a.c b.c m.c 2>log
    says log 'link with -fuse-ld=lld, and with no path to the linker'

    run clang -flto=thin -fuse-ld=lld -Wl,--reproduce=r.tar a.c b.c m.c 2>log
    says log 'not accelerated: --reproduce'

    fails 'not accelerated: the link has no bitcode: GCC compiled' run gcc -flto -fuse-ld=lld a.c b.c m.c

    RELTO_DISABLE=1 run clang -flto=thin -fuse-ld=lld a.c b.c m.c 2>log
    says log 'relto is disabled'

    TMPDIR=/dev/null/absent run true 2>log
    says log 'the build ran as it is, since relto cannot make a temporary file'
}

# It may add arguments, which relto must not bypass.
case_a_script_in_lld_s_place() {
    program
    thin a.c b.c m.c
    mkdir bin
    printf '%s\n' '#!/bin/sh' "exec '$(type -P ld.lld)' -z now \"\$@\"" >bin/ld.lld
    chmod +x bin/ld.lld
    PATH=$PWD/bin:$PATH gcc -fuse-ld=lld a.o b.o m.o -o out.ref

    PATH=$PWD/bin:$PATH run gcc -fuse-ld=lld a.o b.o m.o -o out 2>log
    cmp out out.ref
    says log 'is a script'
}

case_streams_exit_codes_and_signals_are_passed_on() {
    local status=0 signal build
    [ "$(echo in | run cat)" = in ] || fail "a stream was lost"
    run sh -c 'exit 7' || status=$?
    [ $status = 7 ] || fail "the exit code was $status"
    run ./absent || status=$?
    [ $status = 127 ] || fail "the exit code was $status"
    dies_of USR1 run sh -c 'kill -USR1 $$'

    for signal in INT TERM HUP; do
        rm -f ready
        env --default-signal "$RELTO" run -- sh -c "trap 'exit 9' $signal; touch ready; while :; do sleep 0.05; done" &
        build=$!
        until [ -e ready ]; do
            sleep 0.05
        done
        kill -$signal $build
        wait $build || status=$?
        [ $status = 9 ] || fail "SIG$signal ended it with $status"
    done
    [ -z "$(ls "$TMPDIR")" ] || fail "left behind: $(ls "$TMPDIR")"
}

case_an_outer_make_keeps_its_jobserver() {
    printf '%s\n' 'outer:' $'\t+"$(RELTO)" run -- $(MAKE) inner' 'inner:' $'\t@echo $(MAKEFLAGS)' >Makefile

    make -j2 RELTO="$RELTO" >log 2>&1
    says log --jobserver-auth
    lacks log unavailable
}

# ---- Cargo

# wrapper NAME: one that notes each crate in ./NAME.log. As sccache does, it wants rustc after it, and asks it questions.
wrapper() {
    cat >"$1" <<END
#!/bin/sh
[ "\${1##*/}" = rustc ] && "\$1" --print=sysroot >/dev/null || exit 1
echo "\$CARGO_CRATE_NAME" >>'$PWD/$1.log'
exec "\$@"
END
    chmod +x "$1"
}

cargo_build() {
    "$@" cargo build --offline --release --target-dir target
    cp target/release/out .
}

case_cargo_keeps_its_flags_and_wrappers() {
    cargo_project thin
    wrapper outer
    wrapper inner
    mkdir .cargo
    printf '%s\n' '[build]' 'rustflags = ["--cfg", "mine"]' 'rustc-workspace-wrapper = "./inner"' >.cargo/config.toml
    echo 'fn main() {}' >build.rs
    edit src/main.rs 'count())' 'count()) + usize::from(cfg!(mine))'

    RUSTC_WRAPPER=$PWD/outer RELTO_VERIFY=1 cargo_build run
    expect '.mode == "thin"'
    prints 101
    has_line outer.log '^part$'
    has_line inner.log '^out$'

    # An empty variable turns the configured one off.
    rm inner.log
    edit part/src/lib.rs 100 200
    RUSTC_WORKSPACE_WRAPPER='' cargo_build run
    expect '.hits >= 1'
    prints 201
    [ ! -e inner.log ] || fail "the wrapper ran"
}

case_cargo_s_fat_lto_gets_partitions() {
    cargo_project fat
    cargo_build env

    # Cargo must not take its own program for up to date. The wrapper of the other recipe does no harm.
    RUSTC_WRAPPER=$RELTO RUSTC_WORKSPACE_WRAPPER=$RELTO cargo_build run
    expect '.mode == "full" and .jobs >= 4'
    prints 100

    cargo_build run 2>log
    lacks log Compiling
    says log 'no link reached relto: there was no program to link'

    RELTO_PARTITIONS=off cargo_build run
    expect '.mode == "full" and .jobs == 1'

    touch src/main.rs
    export CARGO_PROFILE_RELEASE_DEBUG=1 CARGO_PROFILE_RELEASE_SPLIT_DEBUGINFO=packed
    RELTO_STRICT=1 fails 'RELTO_STRICT is set, and LTO is left to rustc' run sh -c 'cargo build --offline --release || exit 1'
    says log 'no link reached relto: LTO is left to rustc: only rustc can split'
}
