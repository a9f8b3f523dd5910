# shellcheck shell=bash
# shellcheck disable=SC2317 # Another shell runs `at_moment`.
# How many back ends run at once, and in which order. Processes are counted, never timed.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

# A process per job.
export RELTO_BACKEND=clang

LINK=("$RELTO" -shared f1.o f2.o f3.o f4.o -o out)

# Back ends wait until $PEAK run at once, then linger so that any more would be seen.
at_moment() {
    [ "$1" = backend ] || return 0
    count_back_end "$2"
    eventually has_peaked "$PEAK"
    while [ -e "${GATE:-}" ]; do
        sleep 0.05
    done
    sleep 0.1
}

peak_is() {
    [ "$(sort -n "$NOTES/counts" | tail -n 1)" = "$1" ] || fail "expected $1 at once, saw: $(xargs <"$NOTES/counts")"
}

# at_once N COMMAND...: on an empty cache, the command's link runs exactly N back ends at once.
at_once() {
    rm -rf "$RELTO_CACHE_DIR" "$NOTES/started" "$NOTES/counts" out

    PEAK=$1 hooked "${@:2}"
    is_right
    expect '.compiled == .jobs'
    peak_is "$1"
}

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
    modules 4
    export RELTO_JOBS=4

    RELTO_MEMORY=1KiB at_once 1 "${LINK[@]}"

    # A tiny module that has never run is expected to need a little over 64 MiB.
    RELTO_MEMORY=150MiB at_once 2 "${LINK[@]}"
}

# The other recipe holds one of make's three tokens until the link has ended.
case_jobserver_of_make() {
    modules 4
    cat >Makefile <<END
SHELL = bash
.RECIPEPREFIX = >
all: hold link
hold:
> @until [ -e ../done ]; do sleep 0.1; done
link:
> +@trap 'touch ../done' EXIT; ${LINK[*]}
END

    RELTO_JOBS=4 at_once 2 make -j3 2>../err
    [ ! -s ../err ] || fail "make complained: $(cat ../err)"
}

case_jobserver_by_fifo_gets_its_tokens_back() {
    modules 4
    mkfifo ../fifo
    exec 7<>../fifo
    export RELTO_JOBS=4 MAKEFLAGS="-j9 --jobserver-auth=fifo:$PWD/../fifo"

    at_once 1 "${LINK[@]}"

    printf ab >&7
    at_once 3 "${LINK[@]}"

    # Even from a link that is ended while it holds both.
    rm -r "$RELTO_CACHE_DIR" "$NOTES/counts"
    at_moment() {
        [ "$1" = backend ] || return 0
        count_back_end "$2"
        if has_peaked 3; then
            kill "$LINK_PID"
        fi
        eventually false
    }
    dies_of TERM hooked "${LINK[@]}"

    echo >&7
    read -r tokens <&7
    [[ $tokens == @(ab|ba) ]] || fail "the tokens are now '$tokens'"
}

case_stale_jobserver_is_ignored() {
    modules 4
    export RELTO_JOBS=2
    echo precious >../file

    MAKEFLAGS=--jobserver-auth=3,4 at_once 2 "${LINK[@]}" 3>&- 4>&-
    MAKEFLAGS=--jobserver-auth=8,9 at_once 2 "${LINK[@]}" 8<>../file 9>&8
    MAKEFLAGS=--jobserver-auth=fifo:gone at_once 2 "${LINK[@]}"
    MAKEFLAGS=--jobserver-auth=fifo:../file at_once 2 "${LINK[@]}"
    [ "$(cat ../file)" = precious ] || fail "a file was taken for a jobserver"
}

# The first link holds both cores and is stuck. The second must end, with one job at a time.
case_links_share_the_cores() {
    modules 4
    export RELTO_JOBS=2 PEAK=2
    touch "$NOTES/gate"
    GATE=$NOTES/gate RELTO_CACHE_DIR=../other hooked taskset -c "$(one_cpu)" "$RELTO" -shared f*.o -o first &
    first=$!
    eventually has_peaked 2

    hooked taskset -c "$(one_cpu)" "${LINK[@]}"
    is_right

    rm "$NOTES/gate"
    wait $first
    cmp first ../ref
    peak_is 3
}

case_equal_links_compile_each_job_once() {
    modules 6
    unset RELTO_BACKEND

    for i in 1 2 3 4; do
        "$RELTO" -shared f*.o -o "out$i" &
        pids[i]=$!
    done

    for i in 1 2 3 4; do
        wait "${pids[i]}"
        cmp "out$i" ../ref
    done
    jq -es 'length == 4 and (map(.compiled) | add == 6)' "$RELTO_REPORT" ||
        fail "compiled: $(jq .compiled "$RELTO_REPORT" | xargs)"
}

case_job_of_a_killed_link_is_taken_over() {
    modules 1
    at_moment() {
        [ "$1" = backend ] || return 0
        echo "$LINK_PID" >"$NOTES/holder"
        count_back_end "$2"
        eventually false
    }
    hooked "$RELTO" -shared f1.o -o first &
    first=$!
    eventually has_peaked 1

    # The second link gets a moment to start waiting for the job.
    at_moment() {
        [ "$1" = survey ] || return 0
        {
            sleep 0.5
            kill -KILL "$(cat "$NOTES/holder")"
        } &
    }
    hooked "$RELTO" -shared f1.o -o out
    is_right
    expect '.compiled == 1'
    dies_of KILL wait $first
}

# ran_in_order NAMES: by the trace of the last link.
ran_in_order() {
    local order
    order=$(jq -r '[.traceEvents[] | select(.ph == "X" and (.name | endswith(".o")))] | sort_by(.ts)[].name' ../trace)
    [ "$(xargs <<<"$order")" = "$1" ] || fail "expected the order $1, not: $order"
}

case_order_is_by_size_then_by_remembered_time() {
    for f in 1 2 3; do
        repeat $((f * 2)) "${HEAVY/int h/int f${f}_}" >f$f.c
    done
    thin -fPIC f*.c
    export RELTO_JOBS=1 RELTO_TRACE=../trace

    # The smallest, which runs last, is made to take longer than all that came before it.
    at_moment() {
        [ "$1" = backend ] || return 0
        if is_first largest; then
            date +%s >"$NOTES/start"
        elif ! is_first middle; then
            sleep $(($(date +%s) - $(<"$NOTES/start") + 1))
        fi
    }
    hooked "$RELTO" -shared f*.o -o out
    ran_in_order 'f3.o f2.o f1.o'
    expect '.modules | max_by(.seconds).name == "f1.o"'
    slowest_first=$(jq -r '.modules | sort_by(-.seconds)[].name' "$RELTO_REPORT" | xargs)

    "$RELTO" -shared f*.o -o out --lto-O3
    expect '.compiled == 3'
    ran_in_order "$slowest_first"
}
