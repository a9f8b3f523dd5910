# shellcheck shell=bash disable=SC2317
# What relto tells of a link, its own commands, and its installation.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"
# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

explains() { "$RELTO" explain out >log; says log "$1"; }

# A folder that passes for a toolchain. Its lld is a copy, and there is no clang.
copy_toolchain() {
    local lld
    lld=$(realpath "$(type -P ld.lld)")
    mkdir -p "$1/bin"; cp "$lld" "$1/bin/ld.lld"; ln -s "${lld%/*/*}/lib" "$1/lib"
}

case_explain_gives_each_reason() {
    echo 'namespace foo { int bar(int x) { return x * 3; } }' >a.cc
    echo 'namespace foo { int bar(int); } int main(int c, char **) { return foo::bar(c); }' >m.cc
    echo 'int n(void) { return 1; }' >n.c
    thin a.cc m.cc n.c
    refuse "$RELTO" explain out 2>log; says log 'no link of out is on record'
    our a.o m.o -o out; explains 'm.o: no earlier link'; says log 'Where the time went'; says log 'thin link'
    our a.o m.o -o out; explains '2 modules, 2 cached, 0 compiled'
    sed -i 's/3/5/' a.cc; thin a.cc
    our a.o m.o -o out; explains 'a.o: it changed'; says log 'm.o: it imports foo::bar(int) from a.o, which changed'
    our a.o m.o n.o -o out; explains 'n.o: it is new'
    our a.o m.o n.o -o out -Wl,--export-dynamic; explains 'n.o: changes elsewhere'
    our a.o m.o -o out -Wl,--lto-O1; explains 'now --lto-O1; before --lto-O2'
    our a.o m.o -o out --save-temps -Wl,--save-temps; explains 'never cached'
    copy_toolchain other; echo >>other/bin/ld.lld
    RELTO_LLVM=other/bin our a.o m.o -o out; explains 'the toolchain changed'
    clang -c n.c; our -shared n.o -o out; explains 'Passed to plain lld: the link has no bitcode'
    our -shared n.o -o latest; ln -s latest alias
    "$RELTO" explain >log; says log 'latest, linked'; "$RELTO" explain alias >log; says log 'latest, linked'
}

case_explain_tells_of_eviction() {
    unset RELTO_CACHE_DIR; program; thin a.c b.c m.c
    our a.o b.o m.o -Wl,--thinlto-cache-dir=kept -o out; rm -r kept
    our a.o b.o m.o -Wl,--thinlto-cache-dir=kept -o out; explains 'a.o: its result was evicted'
}

case_explain_names_the_input_of_a_full_link() {
    program; full a.c b.c m.c; our a.o b.o m.o -o out
    sed -i 's/x \* 100/x * 101/' a.c; full a.c
    our a.o b.o m.o -o out; explains 'the whole program: a.o changed'
    our a.o b.o m.o -o out -Wl,--export-dynamic; explains 'symbols resolve differently'
}

case_hostile_names_stay_text() {
    local file=$'<img src=x onerror="alert(1)">&\e[2J.o'
    echo 'int f(int) __asm__("<script>alert(2)</script>"); int f(int x) { return x * 3; }' >a.c
    echo 'int f(int) __asm__("<script>alert(2)</script>"); int main(int c, char **v) { return f(c); }' >m.c
    thin m.c; thin a.c -o "$file"; our "$file" m.o -o out
    sed -i 's/3/5/' a.c; thin a.c -o "$file"; RELTO_TRACE=trace our "$file" m.o -o out
    explains 'it imports <script>'; refuse grep $'\e' log
    "$RELTO" explain out --html=page; "$RELTO" explain --html out | cmp - page
    says page '&lt;script&gt;alert(2)'; says page '&lt;img src=x onerror=&quot;'
    says page 'Critical path'; says page 'an import changed'; refuse grep -E '<(img|script|link)|url\(' page
    jq -e '.traceEvents != []' trace
}

case_traces() {
    program; thin a.c b.c m.c
    RELTO_TRACE=trace our a.o b.o m.o -o out -Wl,--time-trace,--time-trace-granularity=0
    local file
    for file in trace out.time-trace; do
        jq -e '[.traceEvents[] | select(.ph == "X") | .name] | contains(["thin link", "keys", "extraction", "cleanup", "a.o"])' $file
        jq -e '[.traceEvents[] | select(.name == "thread_name") | .args.name] | contains(["link", "local"])' $file
    done
    says out.time-trace ExecuteLinker
    full a.c b.c m.c; our a.o b.o m.o -o out -Wl,--time-trace=named; says named 'the whole program'
    RELTO_TRACE=absent/trace our a.o b.o m.o -o out 2>log; says log 'warning: cannot write the trace'
}

case_progress_is_for_terminals() {
    need script:bsdutils; program; thin a.c b.c m.c
    local link='clang -fuse-ld=lld --ld-path=./relto a.o b.o m.o -o out'
    ln -s "$RELTO" relto
    at_moment() { [ "$1" != output ] || eventually grep -qs 'relto: final link, [0-9]* s' screen; }
    TERM=xterm SHELL=bash hooked script -qefc "$link" screen >/dev/null
    says screen 'relto: final link'
    [[ $(tr -d '\n' <screen | sed 's/.*relto: //') == *$'\r\e[K'* ]] || fail "the line was not cleared"
    at_moment() { [ "$1" != output ] || sleep 1.5; }
    TERM=xterm hooked bash -c "$link" 2>log; expect '.seconds > 1'
    [ ! -s log ] || fail "printed $(cat log)"
}

case_verify_accepts_equal_links() {
    export RELTO_VERIFY=1; program; thin -fPIC a.c b.c m.c
    # Without a soname, the output's path is among its version definitions.
    echo 'V1 { global: *; };' >map; same -shared a.o b.o -Wl,--version-script=map; expect '.phases.verify > 0'
    full a.c b.c m.c; misses a.o b.o m.o
    split a.o b.o m.o; expect '.phases.verify > 0'; prints 'hi 0 8 100 26'
    our a.o b.o m.o -Wl,--build-id=uuid -o out 2>log; says log 'not verified'
    our a.o b.o m.o '-Wl,--shuffle-sections=*=0' -o out 2>log; says log 'not verified'
    our -r -nostdlib a.o b.o -o a.o 2>log; says log 'not verified'
    [ "$(echo out*)" = 'out out.ref' ] || fail "left $(echo out*)"
}


case_verify_names_a_difference() {
    echo 'namespace foo { int bar() { return 1000; } }' >a.cc; thin -fPIC a.cc
    # A distributor whose compiler gets one constant wrong.
    sed -i 's/1000/1001/' a.cc; clang -O2 -fPIC -ffunction-sections -c a.cc -o wrong.o
    # shellcheck disable=SC2016
    printf '%s\n' '#!/bin/bash' 'cp "${0%/*}/wrong.o" "$(jq -r ".jobs[0].outputs[0]" "${!#}")"' >distributor; chmod +x distributor
    RELTO_VERIFY=1 refuse our -shared a.o -o out -Wl,--thinlto-distributor="$PWD/distributor" 2>log
    says log "out differs from plain lld's in section .text"; says log 'in foo::bar()'; expect '.exit_code == 1'
    [ ! -e out ] || fail "the wrong output stayed"
    ref -shared a.o -o out; cmp out out.expected; refuse cmp -s out out.relto
}

case_doctor() {
    "$RELTO" doctor >log; says log "$(type -P ld.lld) (22."; says log libLLVM; says log 'equals plain lld'
    touch file; RELTO_CACHE_DIR=file/cache RELTO_LLVM=absent refuse "$RELTO" doctor >log
    says log 'PROBLEM cache'; says log 'Set RELTO_CACHE_DIR'; says log 'PROBLEM lld'; says log 'Install lld 22'
    RELTO_JOB=2 refuse "$RELTO" doctor >log; says log 'did you mean RELTO_JOBS'
    RELTO_REMOTE=unix:$PWD/absent RELTO_REMOTE_RETRIES=0 refuse "$RELTO" doctor >log; says log 'PROBLEM cluster'
}

case_doctor_with_only_rust() {
    PATH=$(rustc --print sysroot)/bin "$RELTO" doctor >log
    says log rust-lld; says log 'none beside lld'; says log 'equals plain lld'
}

case_config() {
    mkdir -p "$XDG_CONFIG_HOME/relto"
    printf '%s\n' 'jobs = 3' 'max_size = "1GB"' 'partitons = "auto"' >"$XDG_CONFIG_HOME/relto/config.toml"
    RELTO_MAX_SIZE=2GB RELTO_JOBS='' RELTO_REMOTE_HEADERS=key=secret "$RELTO" config >log
    grep -E '^jobs +3 .*config.toml' log; grep -E '^max_size +2GB .*RELTO_MAX_SIZE' log
    grep -E '^partitions +off +\[default\]' log; grep -E 'partitons.*partitions' log; refuse grep secret log
    RELTO_JOBS=many refuse "$RELTO" config 2>log; says log RELTO_JOBS
}

case_slips_are_named() {
    program; thin a.c b.c m.c
    RELTO_VERFIY=1 RELTO_OWN_AFFAIR=1 same a.o b.o m.o 2>log; says log 'did you mean RELTO_VERIFY'; refuse grep AFFAIR log
    "$RELTO" -v; our -Wl,--version; "$RELTO" explain >log; says log 'ThinLTO'
    touch -d '1 hour' out; "$RELTO" explain out 2>log; says log 'written again'
    refuse "$RELTO" explain --html page.html 2>log; says log --html=FILE
    refuse "$RELTO" cache clear --dir nowhere 2>log; says log nowhere
    RELTO_DISABLE=1 RELTO_MAX_SIZE=10 our a.o b.o m.o -o out; expect '.reason == "relto is disabled"'
    printf '%s\n' '[remote_platform]' 'max_size = "1GB"' >settings
    RELTO_CONFIG=settings "$RELTO" config >log; says log 'move it above'
}

case_help_completions_and_manual() {
    need man:man-db
    "$RELTO" --help >log; says log 'Examples:'; says log --ld-path=relto
    "$RELTO" help explain >log; says log --html
    refuse "$RELTO" docter 2>log; says log doctor
    "$RELTO" completions bash >relto.bash
    bash -c '. ./relto.bash; COMP_WORDS=(relto exp) COMP_CWORD=1; _relto relto exp relto; echo "${COMPREPLY[*]}"' >log; says log explain
    "$RELTO" completions zsh >log; says log '#compdef relto'
    "$RELTO" man >relto.1; MANWIDTH=200 man --warnings -l relto.1 >log 2>warnings
    says log RELTO_CACHE_DIR; says log 'relto cache prune'; [ ! -s warnings ] || fail "$(cat warnings)"
}

case_shim_replaces_only_its_own_links() {
    "$RELTO" shim dir; "$RELTO" shim dir; dir/lld -flavor gnu --version >log; says log 'LLD 22'
    rm dir/lld; echo mine >dir/lld; refuse "$RELTO" shim dir 2>log; says log 'no link to relto'; says dir/lld mine
}
