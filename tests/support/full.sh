# shellcheck shell=bash
# Helpers for the cases about Full LTO, partitions, recipes and relto's own commands.

# need COMMAND_OR_FILE:PACKAGE...: need_packages, one case at a time.
need() { (flock 9 && need_packages "$@") 9>"${RELTO%/*}/install.lock"; }

# fill.o, enough code to need several partitions.
filler() { repeat 12 "__attribute__((used, noinline)) $HEAVY" >fill.c; full -fPIC fill.c; }

# spread N TEMPLATE: as repeat, with enough code between the lines to part them.
spread() {
    local between="__attribute__((used, noinline)) ${HEAVY/h@/h@a} __attribute__((used, noinline)) ${HEAVY/h@/h@b}"
    repeat "$1" "$2 $between"
}

# split ARGS...: links ./out in at least $PARTITIONS partitions.
split() {
    our "$@" -Wl,--lto-partitions="${PARTITIONS:-4}" -o out || fail "link failed: $*"
    expect '.mode == "full" and .warnings == []'
}

# misses ARGS... and hits ARGS...: a link that equals plain lld's, and does or does not compile.
misses() { same "$@"; expect '.mode == "full" and .compiled == 1'; }
hits() { same "$@"; expect '.mode == "full" and .hits == 1 and .compiled == 0'; }
cached() { misses "$@"; hits "$@"; }

# same_words FILE ARGS...: FILE, the messages and the exit code are plain lld's, cold and warm.
same_words() {
    local file=$1 linker
    shift
    for linker in ref our our; do
        rm -rf "$file"
        { "$linker" "$@" -o out 2>&1 || echo "failed: $?"; } | grep -v '^clang' >"$linker.log" || true
        [ "$file" = - ] || cat "$file" >>"$linker.log"
        cmp -s ref.log "$linker.log" || fail "differs from ld.lld: $* $(diff -a ref.log "$linker.log" | head -n 20)"
    done
    [ -s ref.log ] || fail "nothing was compared: $*"
}
