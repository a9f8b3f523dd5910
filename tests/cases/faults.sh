# shellcheck shell=bash
# shellcheck disable=SC2016,SC2119,SC2153,SC2317 # Other shells run the quoted code and `at_moment`.
# Signals, crashes, full disks and bad input.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

ulimit -c 0

full_modules() { heavy_modules 2 1; full -fPIC f*.c; ld.lld -shared f*.o -o ../ref; }

# Sends $SIGNAL to $VICTIM at $MOMENT. Any process but relto then hangs until it is killed.
at_moment() {
    [ "$1" != linker ] || echo "$2" >"$NOTES/lld"
    [ "$1" = "$MOMENT" ] || return 0
    # Let one module finish first.
    if [[ $1 == backend && $* == *-fthinlto-index* ]] && is_first finished; then return; fi
    is_first signal || return 0
    case $VICTIM in
    relto) kill "-$SIGNAL" "$LINK_PID" ;;
    group) kill "-$SIGNAL" -- "-$LINK_PID" ;;
    lld) kill "-$SIGNAL" "$(cat "$NOTES/lld")"; return ;;
    esac
    [[ $1 == @(entry|hand-off) ]] || while true; do sleep 0.05; done
}

# interrupt VICTIM SIGNAL MOMENT: sets $status, and requires that nothing is left or damaged.
interrupt() {
    echo "$*" >&2
    rm -rf "$RELTO_CACHE_DIR" "$NOTES"/once-* out; status=0
    VICTIM=$1 SIGNAL=$2 MOMENT=$3 RELTO_JOBS=1 RELTO_BACKEND=clang hooked setsid "$RELTO" -shared f*.o -o out 2>../err || status=$?
    [ -e "$NOTES/once-signal" ] || fail "the moment never came"
    is_tidy
    "$RELTO" cache verify >../verified; says ../verified 'Removed 0 '
}

# interrupt_relto FINISHED: at every moment. FINISHED lists those by which some job has ended.
interrupt_relto() {
    local moment signal
    for moment in linker hand-off backend entry output; do
        for signal in 'group INT' 'relto TERM' 'relto KILL'; do
            interrupt "${signal% *}" "${signal#* }" $moment
            [ $status = $((128 + $(kill -l "${signal#* }"))) ] || fail "exit status $status: $(cat ../err)"
            refuse grep relto: ../err
            [ ! -e out ] || cmp out ../ref
            if [[ $1 == *$moment* ]]; then links; expect '.hits >= 1'; fi
        done
    done
}

# The link either is right or says why it failed.
interrupt_lld() {
    local moment signal
    for moment in linker hand-off output; do
        for signal in INT TERM KILL; do
            interrupt lld $signal $moment
            if [ $status = 0 ]; then cmp out ../ref; else says ../err "ld.lld died of SIG$signal"; fi
        done
    done
    links; expect '.compiled == 0'
}

case_relto_interrupted_in_thin_lto() { modules 2; interrupt_relto 'backend output'; }
case_relto_interrupted_in_full_lto() { full_modules; interrupt_relto 'hand-off output'; }
case_lld_interrupted_in_thin_lto() { modules 2; interrupt_lld; }
case_lld_interrupted_in_full_lto() { full_modules; interrupt_lld; }

case_killed_back_end_is_retried_alone() {
    modules 5
    at_moment() {
        [ "$1" = backend ] || return 0
        count_back_end "$2"
        if is_first kill; then eventually has_peaked 2; kill -KILL "$2"; fi
        sleep 0.2
        [[ $* != *--thinlto-single-module* ]] ||
            for pid in $(<"$NOTES/started"); do ! is_alive "$pid" || echo "$pid"; done >"$NOTES/during-retry"
    }
    RELTO_JOBS=2 RELTO_BACKEND=clang hooked "$RELTO" -shared f*.o -o out
    is_right; expect '.compiled == 5'
    [ "$(wc -l <"$NOTES/during-retry")" = 1 ] || fail "the retry had company"
    for kind in modules full_modules; do
        rm -r "$RELTO_CACHE_DIR" "$NOTES/once-kill" f*.[co]; $kind 4
        at_moment() { [ "$1" != backend ] || ! is_first kill || kill -KILL "$2"; }
        RELTO_BACKEND=lld hooked "$RELTO" -shared f*.o -o out; is_right
    done
}

case_back_end_that_gets_the_interrupt_first_has_not_crashed() {
    at_moment() { [ "$1" != backend ] || setsid bash -c "kill -INT $2; sleep 0.05; kill -INT $LINK_PID" & wait; }
    full_modules; refuse hooked "$RELTO" -shared f*.o -o out 2>../err; is_tidy
    refuse grep relto: ../err
}

case_crash_names_the_module_and_a_command() {
    at_moment() { [ "$1" != backend ] || kill -SEGV "$2"; }
    crashes() {
        refuse hooked "$RELTO" -shared f*.o -o out 2>../err; is_tidy
        says ../err "error: the back end for $1 died of SIGSEGV"
        bash -c "$(tail -n 1 ../err)"
        links; expect '.hits == 0'; rm out
    }
    modules 1; crashes f1.o
    full_modules; crashes 'the whole program'
}

case_crashing_partition_leads_to_an_unsplit_link() {
    at_moment() { [[ $1 != backend || $* != *no-op-module* ]] || kill -SEGV "$2"; }
    full_modules; hooked "$RELTO" -shared f*.o -o out --lto-partitions=2 2>../err; is_right
    says ../err 'linking without partitions'; says ../err 'died of SIGSEGV'
}

# So many that relto removes lld's temporary files itself.
case_a_thousand_modules_leave_no_litter() {
    local kind n
    for kind in thin full; do
        for n in {1..1000}; do echo "int f$n(void) { return $n; }" >"f$n.c"; done
        clang -cc1 -triple "$(clang -dumpmachine)" -emit-llvm-bc -flto=$kind f*.c
        llvm-ar rcS "../$kind.a" f*.bc; rm f*
        ld.lld -shared --whole-archive "../$kind.a" -o ../ref
        "$RELTO" -shared --whole-archive "../$kind.a" -o out; is_right; is_tidy
    done
}

# Whenever it changes, neither version of the module may get the other's object.
case_input_that_changes_mid_link() {
    at_moment() { [ "$1" != "$MOMENT" ] || ! is_first change || cp "$NOTES/../new.o" "$NOTES/../work/f1.o"; }
    for lto in thin full; do
        for version in new old; do
            echo "int f(void) { return ${#version} + '${version:0:1}'; }" >f1.c; $lto -fPIC f1.c
            ld.lld -shared f1.o -o ../$version.so; mv f1.o ../$version.o
        done
        for moment in linker hand-off backend; do
            rm -rf "$RELTO_CACHE_DIR" "$NOTES/once-change"; cp ../old.o f1.o
            MOMENT=$moment hooked "$RELTO" -shared f1.o -o out
            cmp out ../new.so; expect '.reason | contains("f1.o changed during the link")'
            for version in old new; do cp ../$version.o f1.o; cp ../$version.so ../ref; links; done
        done
        # With every job a hit, no back end is there to notice.
        rm -r "$NOTES/once-change"; cp ../old.o f1.o
        MOMENT=hand-off hooked "$RELTO" -shared f1.o -o out; cmp out ../new.so
    done
}

case_full_disk_under_the_cache() {
    modules 3
    on_small_disk "$RELTO_CACHE_DIR" 12288 bash -ec '"$@"; "$@"; "$1" cache verify; ls "$RELTO_CACHE_DIR/v1/tmp"' \
        - "$RELTO" -shared f*.o -o out >../printed 2>../err
    is_right; says ../err "cannot write to the cache in $RELTO_CACHE_DIR"
    [[ $(cat ../printed) == 'Removed 0 '*"$RELTO_CACHE_DIR" ]] || fail "damage or litter: $(cat ../printed)"
}

# Plain lld needs no temporary folder, so the link must succeed.
case_full_disk_under_the_temporary_folder() {
    for lto in thin full; do
        echo 'char big[200000] = {1};' >f1.c; echo 'int f(void) { return 1; }' >f2.c; $lto -fPIC f*.c
        ld.lld -shared f*.o -o ../ref
        for backend in clang lld; do
            for bytes in 4096 65536; do
                rm -rf "$RELTO_CACHE_DIR" out
                RELTO_BACKEND=$backend on_small_disk "$TMPDIR" $bytes "$RELTO" -shared f*.o -o out; cmp out ../ref
            done
            links
        done
    done
}

case_full_disk_under_the_output() {
    export LLVM_DISABLE_SYMBOLIZATION=1
    echo 'char big[200000] = {1};' >f1.c; thin -fPIC f1.c; ld.lld -shared f1.o -o ../ref
    for bytes in 4096 65536; do
        refuse on_small_disk ../small $bytes ld.lld -shared f1.o -o ../small/out 2>../theirs
        refuse on_small_disk ../small $bytes "$RELTO" -shared f1.o -o ../small/out 2>../ours
        says ../ours "$(head -n 1 ../theirs)"
    done
    links
}

case_bad_input_gets_lld_s_own_error() {
    modules 1; llvm-ar rc ../whole.a f1.o
    head -c 40 f1.o >../short.o; head -c -200 f1.o >../cut.o; head -c -200 ../whole.a >../cut.a
    { head -c 8 f1.o; tr '\0-\377' '\1-\377\0' <f1.o; } >../noise.o
    echo @../self >../self; echo 'INCLUDE ../self.ld' >../self.ld
    for input in ../{short.o,cut.o,cut.a,noise.o,self.ld} @../self; do
        refuse ld.lld -shared --whole-archive "$input" -o out 2>../theirs
        refuse "$RELTO" -shared --whole-archive "$input" -o out 2>../ours
        diff ../theirs ../ours
    done
    for text in '' '{"common":' '[1]' '{"common":{"linker_output":"o","args":[]},"jobs":[]}'; do
        echo "$text" >../jobs.json
        refuse "$RELTO" distribute ../jobs.json 2>../err; says ../err 'relto: error: DTLTO job file ../jobs.json'
    done
}

case_files_with_crlf_and_a_byte_order_mark() {
    modules 1; export RELTO_CONFIG=../settings.toml; unset RELTO_CACHE_DIR
    printf '\xef\xbb\xbfcache_dir = "saved"\r\n' >../settings.toml
    printf '\xef\xbb\xbf-shared\r\nf1.o\r\n' >../words
    "$RELTO" @../words -o out; is_right; [ -d ../saved/v1 ]
    echo 'jobs = "many' >../settings.toml
    refuse "$RELTO" @../words -o out 2>../err; says ../err 'settings.toml: line 1'
}

# lld picks modules by substring, so a run for f1.o alone would also compile f1.o.o.
case_failing_job_is_not_retried_for_ever() {
    echo 'void f(void) { asm("no_such_instruction"); }' >f1.c; echo 'int g(void) { return 1; }' >f2.c
    thin -fPIC f*.c; mv f2.o f1.o.o
    refuse ld.lld -shared f1.o f1.o.o -o out 2>../theirs
    refuse "$RELTO" -shared f1.o f1.o.o -o out 2>../ours
    diff ../theirs ../ours
}
