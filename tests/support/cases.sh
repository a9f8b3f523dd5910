#!/usr/bin/env bash
# Runs one case, `cases.sh SCRIPT FUNCTION`, in a folder under the current one, with these helpers.
# The reference is always plain ld.lld with no cache and one partition.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR

ROOT=$(realpath -- "$(dirname -- "${BASH_SOURCE[0]}")/../..")
RELTO=$UNDER_TEST
# shellcheck source=scripts/setup.sh
. "$ROOT/scripts/setup.sh"
need_llvm
unset RELTO_LLVM

mkdir work tmp run
export RELTO_CACHE_DIR=$PWD/cache RELTO_REPORT=$PWD/report TMPDIR=$PWD/tmp
export XDG_CONFIG_HOME=$PWD/config XDG_CACHE_HOME=$PWD/user-cache XDG_RUNTIME_DIR=$PWD/run
# Most cases count compiled modules, on programs so small that lld alone would be quicker.
# With AS_USERS_LINK they go without, and check all but those counts.
if [ -z "${AS_USERS_LINK:-}" ]; then
    export RELTO_EAGER=1
fi

# Each case would otherwise spend half a second on digesting the toolchain. relto checks what it is given.
memos=${RELTO%/*}/tool-memos
if [ ! -d "$memos" ]; then
    RELTO_CACHE_DIR=$PWD/first-cache RELTO_REPORT='' "$RELTO" doctor >/dev/null
    cp -r "run/relto-$UID" "$memos.$$"
    mv -T "$memos.$$" "$memos" 2>/dev/null || rm -r "$memos.$$"
fi
cp -rpT "$memos" "run/relto-$UID"
cd work

fail() {
    echo "$*" >&2
    exit 1
}

# says FILE TEXT: the file must hold the text.
says() { grep -qF -- "$2" "$1" || fail "$1 lacks '$2': $(head -c 2000 "$1")"; }

# lacks FILE TEXT: the file must exist, and must not hold the text.
lacks() {
    local status=0
    grep -qF -- "$2" "$1" || status=$?
    [ $status != 0 ] || fail "$1 has '$2': $(grep -aF -- "$2" "$1" | head -c 2000)"
    [ $status = 1 ] || fail "cannot read $1"
}

# fails TEXT COMMAND...: the command must fail in the ordinary way, and print the text.
# Leaves both of its streams in ./log. `set -e` is off inside it, so pass a program or a plain wrapper.
fails() {
    local status=0
    "${@:2}" >log 2>&1 || status=$?
    [ $status != 0 ] || fail "succeeded: ${*:2}"

    # 101 is a panic, 124 and up are a timeout, a missing program or a signal. Under clang, only the words tell.
    if ((status == 101 || status >= 124)) || grep -qE 'panicked at|due to signal|failed with exit code 101' log; then
        fail "crashed (status $status): ${*:2}: $(head -c 2000 log)"
    fi
    says log "$1"
}

# dies_of SIGNAL COMMAND...: the command must end by that signal, such as KILL.
dies_of() {
    local status=0
    "${@:2}" || status=$?
    [ $status = $((128 + $(kill -l "$1"))) ] || fail "ended with status $status, not by SIG$1: ${*:2}"
}

# differ FILE FILE: both must exist, with different bytes.
differ() {
    local status=0
    cmp -s -- "$1" "$2" || status=$?
    [ $status != 0 ] || fail "$1 and $2 are equal"
    [ $status = 1 ] || fail "cannot compare $1 and $2"
}

# expect CONDITION: a jq condition on the last link's report, such as '.hits == 3'.
expect() {
    if [[ -n ${AS_USERS_LINK:-} && $1 =~ hit|compiled|why|source|extracted|route ]]; then
        return 0
    fi
    # With `input`, an empty report is an error.
    tail -n 1 "$RELTO_REPORT" | jq -en "input | ($1)" >/dev/null ||
        fail "expected $1; report: $(tail -n 1 "$RELTO_REPORT" | head -c 1500)"
}

# as_users_link: for cases whose counts hold without RELTO_EAGER.
as_users_link() { unset RELTO_EAGER AS_USERS_LINK; }

# forget_links: leaves the cache its entries alone, so that the next link can only hit by relto's keys.
forget_links() { rm -rf "$RELTO_CACHE_DIR/v1/links"; }

# prints TEXT: ./out must print it.
prints() {
    local got
    got=$(./out) || fail "the program failed"
    [ "$got" = "$1" ] || fail "printed '$got', not '$1'"
}

thin() { clang -O2 -flto=thin -w -c "$@"; }
full() { clang -O2 -flto=full -w -c "$@"; }
ref() { clang -O2 -fuse-ld=lld "$@"; }
our() { clang -O2 -fuse-ld=lld --ld-path="$RELTO" "$@"; }

# same ARGS...: links with both, and requires equal bytes from a link that relto did not pass on.
# Leaves our output in ./out.
same() {
    ref "$@" -o out || fail "the reference link failed: $*"
    mv out out.ref
    our "$@" -o out || fail "link failed: $*"
    cmp -s out out.ref || fail "differs from ld.lld: $*"
    expect '.mode != "passthrough"'
}

# repeat N TEMPLATE: the template N times, with @ replaced by 1..N.
repeat() {
    local i
    for ((i = 1; i <= $1; i++)); do
        echo "${2//@/$i}"
    done
}

# A function that takes the back end a few milliseconds; @ numbers it.
HEAVY='int h@(int *p, int n) { int s = @;'
HEAVY+=' for (int i = 0; i < n; i++) { s += p[i] * @ + (s >> 3); p[i] ^= s; }'
HEAVY+=' for (int i = 0; i < n; i++) p[i] += i * @; return s; }'

# heavy_modules COUNT FUNCTIONS: ThinLTO modules f1.o, f2.o and so on, for a shared library.
heavy_modules() {
    local f
    for ((f = 1; f <= $1; f++)); do
        repeat "$2" "${HEAVY/int h/int f${f}_}" >"f$f.c"
    done
    thin -fPIC f*.c
}

# Three modules that import from each other and share a static, a variable and a thread-local.
# `small` is imported twice and drags in a promoted static; `big` is imported by nobody.
program() {
    cat >a.c <<'END'
const char *msg = "hi"; __thread int tls; void set(const char *m) { msg = m; tls++; }
__attribute__((noinline)) static int inner(int x) { return x * 7 + tls; }
int small(int x) { return inner(x) + 1; }
__attribute__((noinline)) int big(int x) { return x * 100; }
END
    cat >b.c <<'END'
int small(int); int sum(int *p, int n) { int s = 0; for (int i = 0; i < n; i++) s += p[i]; return s + small(n); }
END
    cat >m.c <<'END'
int printf(const char *, ...), small(int), big(int), sum(int *, int); void set(const char *);
extern const char *msg; extern __thread int tls;
int main(int c, char **v) { int p[] = {1, 2, c}; if (c > 5) set(v[1]);
    printf("%s %d %d %d %d\n", msg, tls, small(c), big(c), sum(p, c + 2)); return 0; }
END
}

# edit FILE OLD NEW: replaces the first such text, which must be there.
edit() {
    local text
    says "$1" "$2"
    text=$(<"$1")
    printf '%s\n' "${text/"$2"/"$3"}" >"$1"
}

# shellcheck source=/dev/null
. "$1"
"$2"
