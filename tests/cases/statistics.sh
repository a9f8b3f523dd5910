# shellcheck shell=bash
# The signs that relto works, or does not: counters, RELTO_STRICT, and the hint about GCC.

stats_are() {
    "$RELTO" cache stats --json | jq -e "$1" >/dev/null || fail "expected $1 of $("$RELTO" cache stats --json)"
}

case_counters_add_up_and_reset() {
    program
    thin a.c b.c m.c
    same a.o b.o m.o
    same a.o b.o m.o
    our a.o b.o m.o -Wl,--reproduce=r.tar -o out
    stats_are '.links == 3 and .hits == 3 and .compiled == 3 and .passthrough == {option: 1}'
    stats_are '.estimated_seconds_saved > 0'
    "$RELTO" cache stats >log
    says log 'an estimate'

    RELTO_READ_ONLY=1 fails 'read-only' "$RELTO" cache stats --zero
    "$RELTO" cache stats --zero
    stats_are '.links == 0 and .passthrough == {} and .entries > 0'
    same a.o b.o m.o
    stats_are '.links == 1 and .hits == 3'

    echo damage >"$RELTO_CACHE_DIR/v1/counters"
    same a.o b.o m.o
    stats_are '.links == 1'
}

case_concurrent_links_are_all_counted() {
    heavy_modules 2 1

    seq 24 | "$RELTO" run -- xargs -P 24 -I @ ld.lld -shared f1.o f2.o -o out@ 2>log
    stats_are '.links == 24 and .hits + .compiled == 48'
    says log '24 links, 48 jobs'
}

case_strict_fails_only_a_link_that_loses_its_lto() {
    program
    thin a.c b.c m.c
    llvm-ar rc libunused.a a.o
    echo 'int main(void) {}' >n.c
    clang -c n.c
    export RELTO_STRICT=1

    same a.o b.o m.o
    our n.o -o out
    our n.o libunused.a -o out
    "$RELTO" a.o --reproduce=r.tar --version
    RELTO_DISABLE=1 our a.o b.o m.o -o out

    fails 'RELTO_STRICT is set, and this link would go to plain lld: --reproduce' our a.o b.o m.o -Wl,--reproduce=r.tar -o new
    expect '.mode == "passthrough" and .exit_code == 1'
    [ ! -e new ] || fail "it linked"

    fails 'undefined symbol: big' our b.o m.o -o new
}

case_gcc_s_lto_objects_get_a_hint() {
    "$RELTO" shim shim
    program
    gcc -O2 -flto -c a.c m.c
    fails 'GCC compiled m.o with -flto' gcc -flto -fuse-ld=lld -B shim m.o -o out
    "$RELTO" explain >log
    says log 'the link has no bitcode: GCC compiled'

    # In an archive, beside bitcode.
    gcc-ar rc liba.a a.o
    thin b.c m.c
    fails 'GCC compiled liba.a with -flto' our m.o b.o liba.a -o out

    # With machine code too, they link.
    gcc -O2 -flto -ffat-lto-objects -c a.c b.c m.c
    our a.o b.o m.o -o out 2>log
    lacks log GCC
    prints 'hi 0 8 100 26'
}
