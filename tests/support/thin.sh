# shellcheck shell=bash
# Helpers of the ThinLTO cases.

# Links `program` without a C library, which is quicker.
# shellcheck disable=SC2034
BARE=(-e main --unresolved-symbols=ignore-all)

# outcome NAME COMMAND...: runs a link, and moves all that it printed and wrote to ../NAME.
# Files besides the output go in ./side.
outcome() {
    local kept=../$1 status=0
    shift
    rm -rf "$kept" side out
    mkdir "$kept" side

    "$@" -o out >"$kept/stdout" 2>"$kept/stderr" || status=$?

    echo $status >"$kept/status"
    mv side "$kept"
    [ ! -e out ] || cp out "$kept"
}

# agrees COMMAND...: its outcome must be the one kept as `want`.
agrees() {
    outcome got "$@"
    diff -ar ../want ../got >../differences ||
        fail "differs from ld.lld (${RELTO_BACKEND:-auto}): ${*:2}: $(head -c 2000 ../differences | cat -v)"
}

# alike ARGS...: an ld.lld command line must end alike through relto: status, messages and files.
alike() {
    outcome want ld.lld "$@"
    agrees "$RELTO" "$@"
}

# Two links that fail alike prove little, so most cases also require this.
succeeded() { [ "$(cat ../want/status)" = 0 ] || fail "the reference link failed: $(cat ../want/stderr)"; }

# taken_on ARGS...: `alike`, for a link that succeeds and that relto does not pass on.
taken_on() {
    alike "$@"
    succeeded
    expect '.mode == "thin"'
}

# accelerated ARGS...: `taken_on`, and then again: as it comes, and by relto's keys alone.
accelerated() {
    taken_on "$@"

    agrees "$RELTO" "$@"
    expect '.mode == "thin" and .hits == .jobs'

    forget_links
    agrees "$RELTO" "$@"
    expect '.mode == "thin" and .hits == .jobs'
}

# rejected TEXT ARGS...: `alike`, for a link that fails with this text.
rejected() {
    alike "${@:2}"
    says ../got/stderr "$1"
    [ "$(cat ../got/status)" = 1 ] || fail "ended with status $(cat ../got/status): ${*:2}"
}

# passed_on REASON ARGS...: `alike`, for a link that is left to lld.
passed_on() {
    alike "${@:2}"
    expect ".mode == \"passthrough\" and (.reason | contains(\"$1\"))"
}

# row ARGS...: `accelerated` under each back end. Each keeps its cache from row to row, so an option
# that is missing from the key shows as a stale hit.
row() {
    local backend
    outcome want ld.lld "$@"
    succeeded

    for backend in clang lld; do
        RELTO_BACKEND=$backend RELTO_CACHE_DIR=$RELTO_CACHE_DIR/$backend agrees "$RELTO" "$@"
        expect '.mode == "thin"'
    done

    RELTO_CACHE_DIR=$RELTO_CACHE_DIR/clang forget_links
    RELTO_CACHE_DIR=$RELTO_CACHE_DIR/clang agrees "$RELTO" "$@"
    expect '.mode == "thin" and .hits == .jobs'
}

# was MODULE hit|miss: how the last link came by that module's object.
was() { expect "[.modules[] | select(.name == \"$1\") | if .hit then \"hit\" else \"miss\" end] == [\"$2\"]"; }
