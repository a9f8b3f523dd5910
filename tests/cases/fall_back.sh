# shellcheck shell=bash
# Links that go to plain lld, which must not split them.

# lld's splitter lets this static capture the C library's atoi.
miscompiled_when_split() {
    echo '__attribute__((noinline)) static int atoi(const char *s) { volatile int y = *s; return y + 1000; }' >a.c
    repeat 6 '__attribute__((used)) int f@(const char *s) { return atoi(s) * @; }' >>a.c
    cat >m.c <<'END'
int atoi(const char *), printf(const char *, ...);
int main(void) { printf("%d", atoi("5")); return 0; }
END
    full -fno-builtin a.c
    clang -fno-builtin -c m.c

    ref a.o m.o -Wl,--lto-partitions=8 -o split
    ./split >printed
    [ "$(<printed)" != 5 ] || fail "lld's splitter no longer miscompiles this"
}

# is_unsplit ARGS...: the link is passed on, and its program is right.
is_unsplit() {
    rm -f out "$RELTO_REPORT"
    our a.o m.o "$@" -o out 2>err
    expect '.mode == "passthrough"'
    prints 5
}

case_no_reason_to_fall_back_lets_lld_split() {
    miscompiled_when_split

    TMPDIR=$PWD/gone is_unsplit -Wl,--lto-partitions=8
    says err 'linking without partitions'

    LLD_REPRODUCE=r.tar is_unsplit -Wl,--lto-partitions=8
    is_unsplit -Wl,--lto-partitions=8,--chroot,/
    is_unsplit -Wl,-plugin-opt,lto-partitions=8,-mllvm,-stats
    is_unsplit -Wl,--lto-partitions=8,--rsp-quoting=windows
}

case_partitions_asked_for_in_a_pipe() {
    miscompiled_when_split
    ld.lld -shared a.o -o want

    "$RELTO" -shared a.o @<(echo --lto-partitions=8) -o out
    expect '.mode == "passthrough"'
    cmp out want
}

case_other_flavours_are_not_split() {
    repeat 6 '__attribute__((noinline)) static int s@(int x) { return x * x + @; } int f@(int x) { return s@(x); }' >a.c

    full --target=wasm32 a.c
    wasm-ld --no-entry --export-all a.o -o out
    mv out want
    wasm-ld --no-entry --export-all a.o --lto-partitions=4 -o out
    differ out want

    rm out
    "$RELTO" -flavor wasm --no-entry --export-all a.o --lto-partitions=4 -o out
    cmp out want

    full --target=x86_64-pc-windows-msvc a.c
    link=(/dll /noentry /Brepro /export:f{1..6} a.o /out:out)
    lld-link "${link[@]}"
    mv out want
    lld-link "${link[@]}" /opt:lldltopartitions=4
    differ out want

    rm out
    "$RELTO" -flavor link "${link[@]}" /opt:lldltopartitions=4
    cmp out want
}

case_disable_leaves_the_command_line_as_it_is() {
    miscompiled_when_split

    RELTO_DISABLE=1 our a.o m.o -Wl,--lto-partitions=8 -o out
    cmp out split
}

case_disable_works_whatever_else_is_broken() {
    program
    thin a.c b.c m.c
    ref a.o b.o m.o -o want
    echo 'max_size = 10GB' >broken.toml
    echo 'version = 2' >newer.toml

    # shellcheck disable=SC2016
    for setting in RELTO_CONFIG={broken.toml,newer.toml,missing.toml,.} RELTO_{JOBS=x,REMOTE=x,LLVM=/missing} \
        RELTO_REPORT=/missing/report 'RELTO_LLVM=$UNSET/bin' TMPDIR=/missing; do
        rm -f out
        env RELTO_DISABLE=1 "$setting" clang -O2 -fuse-ld=lld --ld-path="$RELTO" a.o b.o m.o -o out
        cmp out want
    done
}

# is_of_kind KIND ARGS...: relto passes the link on for a reason of this kind, whatever lld then makes of it.
is_of_kind() {
    rm -f "$RELTO_REPORT"
    "$RELTO" "${@:2}" -o out 2>err || true
    expect ".mode == \"passthrough\" and .reason_kind == \"$1\""
}

case_each_reason_has_its_kind() {
    program
    thin -fPIC a.c
    clang -fPIC -c b.c
    llvm-ar rc liba.a a.o

    RELTO_DISABLE=1 is_of_kind disabled -shared a.o
    is_of_kind command_line -shared a.o @missing
    is_of_kind no_bitcode -shared b.o
    is_of_kind input -shared a.o missing.o
    LLD_REPRODUCE=r.tar is_of_kind reproduce -shared a.o
    is_of_kind option -shared a.o --lto-emit-asm
    TMPDIR=$PWD/gone is_of_kind failure -shared a.o
    is_of_kind nothing_linked -shared liba.a

    # Every symbol is defined twice.
    cp a.o again.o
    is_of_kind refused -shared a.o again.o

    full -fPIC a.c
    is_of_kind hand_off -shared a.o -b binary a.o

    mkdir wrapped
    printf '#!/bin/sh\nexec %s "$@"\n' "$(type -P ld.lld)" >wrapped/ld.lld
    chmod +x wrapped/ld.lld
    RELTO_LLVM=$PWD/wrapped is_of_kind toolchain -shared a.o
}
