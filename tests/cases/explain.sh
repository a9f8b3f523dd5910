# shellcheck shell=bash disable=SC2317 # Other shells run `at_moment`.
# What relto tells of a link: `relto explain`, traces and progress.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"
# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

# explains TEXT: the account of ./out, which is left in ./log, holds the text.
explains() {
    "$RELTO" explain out >log
    says log "$1"
}

# A folder that passes for a toolchain. Its lld is a copy, and there is no clang.
copy_toolchain() {
    local lld
    lld=$(realpath "$(type -P ld.lld)")
    mkdir -p "$1/bin"
    cp "$lld" "$1/bin/ld.lld"
    ln -s "${lld%/*/*}/lib" "$1/lib"
}

case_explain_gives_each_reason() {
    echo 'namespace foo { int bar(int x) { return x * 3; } }' >a.cc
    echo 'namespace foo { int bar(int); } int main(int c, char **) { return foo::bar(c); }' >m.cc
    echo 'int n(void) { return 1; }' >n.c
    thin a.cc m.cc n.c

    fails 'no link of out is on record' "$RELTO" explain out

    our a.o m.o -o out
    explains 'm.o: no earlier link'
    says log 'Where the time went'
    says log 'thin link'

    our a.o m.o -o out
    explains '2 modules, 2 cached, 0 compiled'

    edit a.cc 'x * 3' 'x * 5'
    thin a.cc
    our a.o m.o -o out
    explains 'a.o: it changed'
    says log 'm.o: it imports foo::bar(int) from a.o, which changed'

    our a.o m.o n.o -o out
    explains 'n.o: it is new'

    our a.o m.o n.o -o out -Wl,--export-dynamic
    explains 'n.o: unlike in an earlier link, it keeps n'

    our a.o m.o -o out -Wl,--lto-O1
    explains 'now --lto-O1; before --lto-O2'

    our a.o m.o -o out --save-temps -Wl,--save-temps
    explains 'never cached'

    copy_toolchain other
    echo >>other/bin/ld.lld
    RELTO_LLVM=other/bin our a.o m.o -o out
    explains 'the toolchain changed'

    clang -c n.c
    our -shared n.o -o out
    explains 'Passed to plain lld: the link has no bitcode'

    # With no file named, it tells of the latest link.
    our -shared n.o -o latest
    "$RELTO" explain >log
    says log 'latest, linked'

    ln -s latest alias
    "$RELTO" explain alias >log
    says log 'latest, linked'
}

case_explain_tells_of_eviction() {
    unset RELTO_CACHE_DIR
    program
    thin a.c b.c m.c
    our a.o b.o m.o -Wl,--thinlto-cache-dir=kept -o out

    rm -r kept
    our a.o b.o m.o -Wl,--thinlto-cache-dir=kept -o out
    explains 'a.o: its result was evicted'
}

case_explain_names_the_input_of_a_full_link() {
    program
    full a.c b.c m.c
    our a.o b.o m.o -o out

    edit a.c 'x * 100' 'x * 101'
    full a.c
    our a.o b.o m.o -o out
    explains 'the whole program: a.o changed'

    our a.o b.o m.o -o out -Wl,--export-dynamic
    explains 'symbols resolve differently'
}

case_hostile_names_stay_text() {
    local file=$'<img src=x onerror="alert(1)">&\e[2J.o'
    cat >a.c <<'END'
int f(int) __asm__("<script>alert(2)</script>");
int f(int x) { return x * 3; }
END
    cat >m.c <<'END'
int f(int) __asm__("<script>alert(2)</script>");
int main(int c, char **v) { return f(c); }
END
    thin m.c
    thin a.c -o "$file"
    our "$file" m.o -o out

    # After an edit, the reasons name both the file and the function.
    edit a.c 'x * 3' 'x * 5'
    thin a.c -o "$file"
    RELTO_TRACE=trace our "$file" m.o -o out
    explains 'it imports <script>'
    says log '<img src=x'
    lacks log $'\e'
    jq -e '.traceEvents | length > 0' trace

    "$RELTO" explain out --html=page
    says page '&lt;script&gt;alert(2)'
    says page '&lt;img src=x onerror=&quot;'
    says page 'Critical path'
    says page 'an import changed'
    has_no_line page '<(img|script|link)|url\('

    "$RELTO" explain --html out >printed
    cmp printed page
}

case_traces() {
    local file
    program
    thin a.c b.c m.c

    RELTO_TRACE=trace our a.o b.o m.o -o out -Wl,--time-trace,--time-trace-granularity=0
    for file in trace out.time-trace; do
        jq -e '[.traceEvents[] | select(.ph == "X") | .name]
            | contains(["thin link", "keys", "cleanup", "a.o"])' $file
        jq -e '[.traceEvents[] | select(.name == "thread_name") | .args.name]
            | contains(["link", "local"])' $file
    done
    says out.time-trace ExecuteLinker

    full a.c b.c m.c
    our a.o b.o m.o -o out -Wl,--time-trace=named
    says named 'the whole program'

    RELTO_TRACE=absent/trace our a.o b.o m.o -o out 2>log
    says log 'warning: cannot write the trace'
}

case_progress_is_for_terminals() {
    local link='clang -fuse-ld=lld --ld-path=./relto a.o b.o m.o -o out' last_line
    need script:bsdutils
    program
    thin a.c b.c m.c
    ln -s "$RELTO" relto

    # On a terminal, the link is held until progress shows.
    at_moment() {
        [ "$1" = output ] || return 0
        eventually grep -qs 'relto: final link, [0-9]* s' screen
    }
    TERM=xterm SHELL=bash hooked script -qefc "$link" screen >/dev/null
    has_line screen 'relto: final link, [0-9]+ s'
    last_line=$(tr -d '\n' <screen | sed 's/.*relto: //')
    [[ $last_line == *$'\r\e[K'* ]] || fail "the line was not cleared"

    forget_links

    # Elsewhere, it is held past the second after which progress would show.
    at_moment() {
        [ "$1" = output ] || return 0
        sleep 1.5
    }
    TERM=xterm hooked bash -c "$link" 2>log
    expect '.seconds > 1'
    [ ! -s log ] || fail "printed $(cat log)"
}
