# shellcheck shell=bash
# shellcheck disable=SC2317 # Another shell runs `at_moment`.
# How many back ends run at once, and in which order. Processes are counted, never timed.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

# A process per job.
export RELTO_BACKEND=clang

# Back ends wait until $PEAK run at once, then linger so that any more would be seen.
at_moment() {
    [ "$1" = backend ] || return 0
    count_back_end "$2"
    eventually has_peaked "$PEAK"
    while [ -e "${GATE:-}" ]; do sleep 0.05; done
    sleep 0.1
}

peak_is() { [ "$(sort -n "$NOTES/counts" | tail -n 1)" = "$1" ] || fail "expected $1 at once, saw: $(xargs <"$NOTES/counts")"; }

# at_once N COMMAND...: on an empty cache, the command's link runs exactly N back ends at once.
at_once() {
    rm -rf "$RELTO_CACHE_DIR" "$NOTES/started" "$NOTES/counts" out
    PEAK=$1 hooked "${@:2}"
    is_right; expect '.compiled == .jobs'; peak_is "$1"
}

LINK=("$RELTO" -shared f1.o f2.o f3.o f4.o -o out)
one_cpu() { taskset -cp $$ | sed 's/.*: //; s/[-,].*//'; }

case_job_limits_and_affinity() {
    modules 4
    RELTO_JOBS=3 at_once 3 "${LINK[@]}"
    RELTO_JOBS=3 at_once 1 "${LINK[@]}" --plugin-opt=jobs=1
    RELTO_JOBS=1 at_once 2 "${LINK[@]}" --thinlto-jobs=2
    at_once 1 "${LINK[@]}" --threads=1
    at_once 1 taskset -c "$(one_cpu)" "${LINK[@]}"
    RELTO_JOBS=4000000000 at_once 4 "${LINK[@]}"
}

case_batches_keep_to_the_limit() {
    modules 4
    RELTO_BACKEND=lld RELTO_JOBS=2 at_once 2 "${LINK[@]}"
}

case_memory_limit_lets_one_job_run() {
    modules 4; export RELTO_JOBS=4
    RELTO_MEMORY=1KiB at_once 1 "${LINK[@]}"
    # A tiny module that has never run is expected to need a little over 64 MiB.
    RELTO_MEMORY=150MiB at_once 2 "${LINK[@]}"
}

# The other recipe holds one of make's three tokens until the link has ended.
case_jobserver_of_make() {
    modules 4
    printf 'SHELL = bash\nall: hold link\nhold:\n\t@until [ -e ../done ]; do sleep 0.1; done\nlink:\n\t+@%s; touch ../done\n' "${LINK[*]}" >Makefile
    RELTO_JOBS=4 at_once 2 make -j3 2>../err
    [ ! -s ../err ] || fail "make complained: $(cat ../err)"
}

case_jobserver_by_fifo_gets_its_tokens_back() {
    modules 4; mkfifo ../fifo; exec 7<>../fifo
    export RELTO_JOBS=4 MAKEFLAGS="-j9 --jobserver-auth=fifo:$PWD/../fifo"
    at_once 1 "${LINK[@]}"
    printf ab >&7; at_once 3 "${LINK[@]}"

    rm -r "$RELTO_CACHE_DIR" "$NOTES/counts"
    at_moment() { [ "$1" != backend ] || { count_back_end "$2"; ! has_peaked 3 || kill "$LINK_PID"; eventually false; }; }
    refuse hooked "${LINK[@]}"
    echo >&7; read -r tokens <&7
    [[ $tokens == @(ab|ba) ]] || fail "the tokens are now '$tokens'"
}

case_stale_jobserver_is_ignored() {
    modules 4; export RELTO_JOBS=2; echo precious >../file
    MAKEFLAGS=--jobserver-auth=3,4 at_once 2 "${LINK[@]}" 3>&- 4>&-
    MAKEFLAGS=--jobserver-auth=8,9 at_once 2 "${LINK[@]}" 8<>../file 9>&8
    MAKEFLAGS=--jobserver-auth=fifo:gone at_once 2 "${LINK[@]}"
    MAKEFLAGS=--jobserver-auth=fifo:../file at_once 2 "${LINK[@]}"
    [ "$(cat ../file)" = precious ] || fail "a file was taken for a jobserver"
}

# The first link holds both cores and is stuck. The second must end, with one job at a time.
case_links_share_the_cores() {
    modules 4; export RELTO_JOBS=2 PEAK=2; touch "$NOTES/gate"
    GATE=$NOTES/gate RELTO_CACHE_DIR=../other hooked taskset -c "$(one_cpu)" "$RELTO" -shared f*.o -o first &
    eventually has_peaked 2
    hooked taskset -c "$(one_cpu)" "${LINK[@]}"; is_right
    rm "$NOTES/gate"; wait $!
    cmp first ../ref; peak_is 3
}

case_equal_links_compile_each_job_once() {
    modules 6; unset RELTO_BACKEND
    for i in 1 2 3 4; do "$RELTO" -shared f*.o -o "out$i" & done; wait
    for i in 1 2 3 4; do cmp "out$i" ../ref; done
    jq -es 'map(.compiled) | add == 6' "$RELTO_REPORT" || fail "compiled: $(jq .compiled "$RELTO_REPORT" | xargs)"
}

case_job_of_a_killed_link_is_taken_over() {
    modules 1
    at_moment() { [ "$1" != backend ] || { echo "$LINK_PID" >"$NOTES/holder"; count_back_end "$2"; eventually false; }; }
    hooked "$RELTO" -shared f1.o -o first &
    eventually has_peaked 1
    at_moment() { [ "$1" != hand-off ] || { sleep 0.5; kill -KILL "$(cat "$NOTES/holder")"; } & }
    hooked "$RELTO" -shared f1.o -o out; is_right; expect '.compiled == 1'
    refuse wait $!
}

case_order_is_by_size_then_by_remembered_time() {
    for f in 1 2 3; do repeat $((f * 2)) "${HEAVY/int h/int f${f}_}" >f$f.c; done; thin -fPIC f*.c
    export RELTO_JOBS=1 RELTO_TRACE=../trace
    order() { jq -r '[.traceEvents[] | select(.ph == "X" and (.name | endswith(".o")))] | sort_by(.ts)[].name' ../trace | xargs; }
    # The smallest, which runs last, is made slow.
    at_moment() { [ "$1" != backend ] || is_first a || is_first b || sleep 1; }
    hooked "$RELTO" -shared f*.o -o out
    [ "$(order)" = 'f3.o f2.o f1.o' ] || fail "first order: $(order)"
    slowest_first=$(jq -r '.modules | sort_by(-.seconds)[].name' "$RELTO_REPORT" | xargs)
    "$RELTO" -shared f*.o -o out --lto-O3; expect '.compiled == 3'
    [ "$(order)" = "$slowest_first" ] || fail "second order: $(order), not $slowest_first"
}
