# shellcheck shell=bash
# Helpers for the cases about Full LTO, partitions, recipes and relto's own commands.

# What the cases fetch or build once, and keep from run to run.
# shellcheck disable=SC2034
TOOLS=${RELTO%/*/*}/tools

# need COMMAND_OR_FILE:PACKAGE...: need_packages, one case at a time.
need() {
    (
        flock 9
        need_packages "$@"
    ) 9>"${RELTO%/*}/install.lock"
}

# has_line FILE PATTERN: a line of the file must match the extended regular expression.
has_line() {
    grep -qE -- "$2" "$1" || fail "no line of $1 matches '$2': $(head -c 2000 "$1")"
}

# has_no_line FILE PATTERN: the file must exist, and none of its lines may match.
has_no_line() {
    local status=0
    grep -E -- "$2" "$1" >&2 || status=$?
    [ $status != 0 ] || fail "$1 has those lines, which match '$2'"
    [ $status = 1 ] || fail "cannot search $1"
}

# split ARGS...: links ./out, asking for $PARTITIONS partitions. It must get more than one.
split() {
    our "$@" -Wl,--lto-partitions="${PARTITIONS:-4}" -o out || fail "link failed: $*"
    expect '.mode == "full" and .jobs > 1 and .warnings == []'
}

# misses ARGS...: a link that equals plain lld's, and compiles.
misses() {
    same "$@"
    expect '.mode == "full" and .compiled == 1'
}

# hits ARGS...: a link that equals plain lld's, and does not compile.
hits() {
    same "$@"
    expect '.mode == "full" and .hits == 1 and .compiled == 0'
}

# stops_after_optimiser ARGS...: a link that equals plain lld's, and finds the object of its optimised module.
stops_after_optimiser() {
    hits "$@"
    expect '.phases["back ends"] > 0'
}

cached() {
    misses "$@"
    hits "$@"
}

# same_words FILE ARGS...: FILE (- for none), the messages and the exit code are plain lld's, cold and warm.
# Leaves them all in ./our.log.
same_words() {
    local file=$1 linker status
    shift
    for linker in ref our our; do
        rm -rf -- "$file"
        status=0
        "$linker" "$@" -o out >printed 2>&1 || status=$?

        # clang's own messages name the linker.
        sed '/^clang/d' printed >"$linker.log"
        [ $status = 0 ] || echo "failed: $status" >>"$linker.log"
        [ "$file" = - ] || cat "$file" >>"$linker.log"
        cmp -s ref.log "$linker.log" || fail "differs from ld.lld: $* $(diff -a ref.log "$linker.log" | head -n 20)"
    done
    [ -s ref.log ] || fail "nothing was compared: $*"
}
