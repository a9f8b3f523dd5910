# shellcheck shell=bash
# Helpers for the cases that compare a program in partitions with the whole one.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

# Parts all that may be parted.
FINEST=--lto-partitions=1000

# lld defines these only if something names them before LTO.
# shellcheck disable=SC2034
TARGET_SYMBOLS=(-u .TOC. -u _gp_disp)

# ---- Inputs

# source_file NAME: standard input, after what most cases need.
source_file() {
    {
        echo 'int printf(const char *, ...);'
        echo '#define APART __attribute__((noinline, used))'
        cat
    } >"$1"
}

# module: a.o, from the IR on standard input.
module() {
    {
        echo 'target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"'
        echo 'target triple = "x86_64-pc-linux-gnu"'
        cat
    } | llvm-as -o a.o
}

# filler: fill.o, enough code to need several partitions.
filler() {
    repeat 12 "__attribute__((used, noinline)) $HEAVY" >fill.c
    full -fPIC fill.c
}

# spread N TEMPLATE: as repeat, with enough code between the lines to part them.
spread() {
    local between="__attribute__((used, noinline)) ${HEAVY/h@/h@a} __attribute__((used, noinline)) ${HEAVY/h@/h@b}"
    repeat "$1" "$2 $between"
}

# padding: prints a string literal that makes a ThinLTO module count as oversized.
padding() {
    printf '"'
    head -c 200000 /dev/zero | tr '\0' x
    printf '"'
}

# string_users: a.c, whose functions share a string.
string_users() {
    source_file a.c <<'END'
static const char *const fallback = "no name given";
const char *volatile name, *volatile other;
APART void reset(void) { name = fallback; other = "a"; }
APART int has_default(void) { other = "b"; return name == fallback; }
APART void copy(char *to, int n) { __builtin_memcpy(to, fallback, n); }
END
}

# ---- Links

# behaves TEXT ARGS...: lld's program prints the text, and so does ours, cold and warm.
behaves() {
    local text=$1
    shift
    ref "$@" -o out
    prints "$text"

    for _ in cold warm; do
        our "$@" -Wl,$FINEST -o out
        prints "$text"
    done
    was_cached
}

# same_messages ARGS...: links ./want with lld and ./out with relto, cold and warm, or fails alike.
# Leaves the messages, and any exit code but 0, in ./out.log.
same_messages() {
    rm -f out want
    ld.lld "$@" --threads=1 -o out >want.out 2>want.log || echo "failed: $?" >>want.log
    [ ! -e out ] || mv out want

    for _ in cold warm; do
        "$RELTO" "$@" --threads=1 $FINEST -o out >out.out 2>out.log || echo "failed: $?" >>out.log
        diff want.log out.log
        diff want.out out.out
    done
}

# both ARGS...: the same, for links that must succeed.
both() {
    same_messages "$@"
    [ -e out ] || fail "link failed: $(cat out.log)"
    was_cached
}

# debug_both ARGS...: links ./want with lld, and ./out in partitions with valid debug information.
debug_both() {
    ref "$@" -o want
    our "$@" -Wl,$FINEST -o out
    was_split
    llvm-dwarfdump --verify --quiet out
}

# ---- Checks

was_cached() {
    expect '.hits >= 1 and .compiled == 0'
}

was_split() {
    expect '.jobs > 1 and .warnings == []'
}

# stayed_whole TEXT: for a reason that holds the text.
stayed_whole() {
    expect ".jobs == 1 and .warnings == [] and any(.kept_together[]; contains(\"$1\"))"
}

# same_listing COMMAND...: given ./want and then ./out, it prints the same, and not nothing.
# Leaves that in ./out.txt.
same_listing() {
    "$@" want >want.txt
    "$@" out >out.txt
    [ -s want.txt ] || fail "nothing was compared: $*"
    diff want.txt out.txt
}

ran_tail() {
    expect '.jobs > 1 and .warnings == [] and .tail_off == null'
}

# runs_tail: on the toolchain that is first on PATH, partitions inherit the inliner's work and vectorise it.
runs_tail() {
    local level
    echo 'static int scale(int x) { return x * 3; }' >a.c
    repeat 3 'void f@(int *p, int n) { for (int i = 0; i < n; i++) p[i] = scale(p[i]) + @; }' >>a.c
    full --target=x86_64-linux-gnu -fPIC -Xclang -disable-llvm-passes a.c
    for level in 2 3; do
        both -shared a.o --lto-O$level
        ran_tail
        llvm-objdump -d out >code
        says code paddd
        lacks code '<scale>'
    done
}
