# shellcheck shell=bash
# shellcheck disable=SC2119,SC2153,SC2317 # Other shells run `at_moment`.
# Interrupts and crashes, of relto, lld or a back end.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

ulimit -c 0

# full_modules: as `modules 2`, for Full LTO.
full_modules() {
    heavy_modules 2 1
    full -fPIC f*.c
    ld.lld -shared f*.o -o ../ref
}

was_signalled() {
    [ -e "$NOTES/once-signal" ] || fail "the moment for the signal never came"
}

# ended_by SIGNAL: going by $status.
ended_by() {
    [ "$status" = $((128 + $(kill -l "$1"))) ] || fail "exit status $status, not SIG$1: $(cat ../err)"
}

# ---- Interrupts

# Sends $SIGNAL to $VICTIM at $MOMENT. Any process but relto then hangs until it is killed.
at_moment() {
    [ "$1" != linker ] || echo "$2" >"$NOTES/lld"
    [ "$1" = "$MOMENT" ] || return 0

    # Let one module finish first.
    if [[ $1 == backend && $* == *-fthinlto-index* ]] && is_first finished; then
        return
    fi
    is_first signal || return 0

    case $VICTIM in
    relto) kill "-$SIGNAL" "$LINK_PID" ;;
    group) kill "-$SIGNAL" -- "-$LINK_PID" ;;
    lld) kill "-$SIGNAL" "$(cat "$NOTES/lld")" ;;
    esac

    [[ $VICTIM != lld && $1 != entry ]] || return 0
    while true; do
        sleep 0.05
    done
}

# interrupt VICTIM SIGNAL MOMENT: sets $status, and requires that nothing is left or damaged.
interrupt() {
    echo "$*" >&2
    rm -rf "$RELTO_CACHE_DIR" "$NOTES"/once-* out

    status=0
    VICTIM=$1 SIGNAL=$2 MOMENT=$3 RELTO_JOBS=1 RELTO_BACKEND=clang \
        hooked setsid "$RELTO" -shared f*.o -o out 2>../err || status=$?
    was_signalled
    is_tidy

    "$RELTO" cache verify >../verified
    says ../verified 'Removed 0 '
}

# interrupt_relto FINISHED: at every moment. FINISHED lists those by which some job has ended.
interrupt_relto() {
    local moment signal
    for moment in survey backend linker entry output; do
        for signal in 'group INT' 'relto TERM' 'relto KILL'; do
            interrupt "${signal% *}" "${signal#* }" $moment
            ended_by "${signal#* }"
            lacks ../err relto:
            [ ! -e out ] || cmp out ../ref

            if [[ $1 == *$moment* ]]; then
                links
                expect '.hits >= 1'
            fi
        done
    done
}

# The link either is right or says why it failed.
interrupt_lld() {
    local moment signal
    for moment in linker output; do
        for signal in INT TERM KILL; do
            interrupt lld $signal $moment
            if [ $status = 0 ]; then
                cmp out ../ref
            else
                says ../err "ld.lld died of SIG$signal"
            fi
        done
    done

    links
    expect '.compiled == 0'
}

case_relto_interrupted_in_thin_lto() {
    modules 2
    interrupt_relto 'backend linker output'
}

case_relto_interrupted_in_full_lto() {
    full_modules
    interrupt_relto 'linker output'
}

case_lld_interrupted_in_thin_lto() {
    modules 2
    interrupt_lld
}

case_lld_interrupted_in_full_lto() {
    full_modules
    interrupt_lld
}

case_back_end_that_gets_the_interrupt_first_has_not_crashed() {
    local status=0
    full_modules

    # The sender has a session of its own, so that it outlives the back end.
    at_moment() {
        [ "$1" = backend ] || return 0
        is_first signal || return 0
        setsid bash -c "
            kill -INT $2
            sleep 0.05
            kill -INT $LINK_PID" &
        wait
    }
    hooked "$RELTO" -shared f*.o -o out 2>../err || status=$?
    was_signalled
    ended_by INT
    lacks ../err relto:
    is_tidy
}

# ---- Crashes

case_killed_back_end_is_retried_alone() {
    local kind
    modules 5

    # Kills one back end while two run, and notes which are alive when lld retries its module.
    at_moment() {
        [ "$1" = backend ] || return 0
        count_back_end "$2"
        if is_first signal; then
            eventually has_peaked 2
            kill -KILL "$2"
        fi
        sleep 0.2

        [[ $* == *--thinlto-single-module* ]] || return 0
        for pid in $(<"$NOTES/started"); do
            if is_alive "$pid"; then
                echo "$pid"
            fi
        done >"$NOTES/during-retry"
    }
    RELTO_JOBS=2 RELTO_BACKEND=clang hooked "$RELTO" -shared f*.o -o out
    was_signalled
    is_right
    expect '.compiled == 5'
    has_peaked 2 || fail "two back ends never ran at once"
    [ -e "$NOTES/during-retry" ] || fail "there was no retry"
    [ "$(wc -l <"$NOTES/during-retry")" = 1 ] || fail "the retry had company"

    # The same with lld as the back end, which takes several modules at once or the whole program.
    at_moment() {
        [ "$1" = backend ] || return 0
        is_first signal || return 0
        kill -KILL "$2"
    }
    for kind in modules full_modules; do
        rm -r "$RELTO_CACHE_DIR" "$NOTES/once-signal" f*.[co] out
        $kind 4

        RELTO_BACKEND=lld hooked "$RELTO" -shared f*.o -o out
        was_signalled
        is_right
    done
}

# crashes NAME: the link fails, names the job, and ends with a command that repeats it.
crashes() {
    local command
    fails "error: the back end for $1 died of SIGSEGV" hooked "$RELTO" -shared f*.o -o out
    command=$(tail -n 1 log)
    is_tidy

    [[ $command == *f1.o* ]] || fail "no command for f1.o: $command"
    bash -c "$command"

    links
    expect '.hits == 0'
    rm out
}

case_crash_names_the_module_and_a_command() {
    at_moment() {
        [ "$1" = backend ] || return 0
        kill -SEGV "$2"
    }

    modules 1
    crashes f1.o

    full_modules
    crashes 'the whole program'
}

case_crashing_partition_leads_to_an_unsplit_link() {
    full_modules

    # Only a partition's passes start with this one.
    at_moment() {
        [[ $1 == backend && $* == *profile-summary* ]] || return 0
        kill -SEGV "$2"
    }
    hooked "$RELTO" -shared f*.o -o out --lto-partitions=2 2>../err
    is_right
    says ../err 'linking without partitions'
    says ../err 'died of SIGSEGV'
}
