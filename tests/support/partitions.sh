# shellcheck shell=bash
# Helpers for the cases that compare a program in partitions with the whole one.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

# Parts all that may be parted.
FINEST=--lto-partitions=1000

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

was_split() { expect '.jobs > 1 and .warnings == []'; }

# stayed_whole TEXT: for a reason that holds the text.
stayed_whole() { expect ".jobs == 1 and .warnings == [] and any(.kept_together[]; contains(\"$1\"))"; }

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
}

# same_messages ARGS...: links ./want with lld and ./out with relto, cold and warm, or fails alike.
same_messages() {
    rm -f out want
    ld.lld "$@" --threads=1 -o out >want.log 2>&1 || echo "failed" >>want.log
    [ ! -e out ] || mv out want
    for _ in cold warm; do
        "$RELTO" "$@" --threads=1 $FINEST -o out >out.log 2>&1 || echo "failed" >>out.log
        diff want.log out.log
    done
}

# both ARGS...: the same, for links that must succeed.
both() {
    same_messages "$@"
    [ -e out ] || fail "link failed: $(cat out.log)"
}

debug_both() {
    ref "$@" -o want
    our "$@" -Wl,$FINEST -o out
    was_split
    llvm-dwarfdump --verify --quiet out
}
