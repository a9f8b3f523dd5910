# shellcheck shell=bash
# Helpers for the cases about cores, the cache and faults.

# Outside the folder of the link, which must stay free of litter.
export NOTES=$PWD/../notes
mkdir "$NOTES"

# hooked COMMAND...: runs it so that its link calls `at_moment`. See moments.c.
# A hook that never fires fails nothing, so each must leave a trace that its case checks.
hooked() {
    [ -e "$NOTES/moments.so" ] || clang -shared -fPIC "$ROOT/tests/support/moments.c" -o "$NOTES/moments.so"
    export -f at_moment is_alive eventually is_first count_back_end has_peaked
    env --default-signal=INT,TERM LD_PRELOAD="$NOTES/moments.so" "$@"
}

is_alive() {
    local stat
    read -r stat 2>/dev/null <"/proc/$1/stat" || return 1
    [[ $stat != *') Z '* ]]
}

# eventually COMMAND...: waits for it to succeed, and fails if it never does.
eventually() {
    local start=$SECONDS
    until "$@"; do
        if ((SECONDS - start >= 120)); then
            echo "never happened: $*" >&2
            return 1
        fi
        sleep 0.05
    done
}

# is_first NAME: succeeds once.
is_first() { mkdir "$NOTES/once-$1" 2>/dev/null; }

# count_back_end PID: notes how many back ends are running, with this one.
count_back_end() {
    local pid count=0
    echo "$1" >>"$NOTES/started"
    for pid in $(<"$NOTES/started"); do
        if is_alive "$pid"; then
            count=$((count + 1))
        fi
    done
    echo "$count" >>"$NOTES/counts"
}

has_peaked() { [ "$(sort -n "$NOTES/counts" 2>/dev/null | tail -n 1)" -ge "$1" ] 2>/dev/null; }

# modules COUNT: tiny modules f1.o, f2.o and so on, and plain lld's library of them in ../ref.
modules() {
    heavy_modules "$1" 1
    ld.lld -shared f*.o -o ../ref
}

# links ARGS...: relto must take on the library, and write plain lld's bytes.
links() {
    rm -f out
    "$RELTO" -shared f*.o -o out "$@"
    is_right
}

is_right() {
    cmp out ../ref
    expect '.mode != "passthrough"'
}

entries() { "$RELTO" cache stats --json | jq .entries; }

# Every process of this case has its report in its environment.
has_no_survivor() {
    local process name
    for process in /proc/[0-9]*; do
        read -r name 2>/dev/null <"$process/comm" || continue
        [[ $name == @(relto|exe|*lld*|clang*) ]] || continue
        if grep -qszxF "RELTO_REPORT=$RELTO_REPORT" "$process/environ"; then
            return 1
        fi
    done
}

# is_tidy: once the link's processes are gone, only sources, objects, the output and the log of `fails` are left.
is_tidy() {
    local litter
    eventually has_no_survivor
    litter=$(find . "$TMPDIR" -mindepth 1 -regextype egrep ! -regex '\./(f[0-9]+\.[co]|out|log)')
    if [ -d "$RELTO_CACHE_DIR" ]; then
        litter+=$(find "$RELTO_CACHE_DIR" -path '*/v1/tmp/*' -printf '\n%p')
    fi
    [ -z "$litter" ] || fail "left behind: $litter"
}

# on_small_disk FOLDER BYTES COMMAND...: runs it with a file system of that size on the folder.
on_small_disk() {
    mkdir -p "$1"
    bwrap --dev-bind / / --size "$2" --tmpfs "$(realpath "$1")" "${@:3}"
}

# The first of the processors that this case may use.
one_cpu() { taskset -cp $$ | sed -e 's/.*: //' -e 's/[-,].*//'; }
