# shellcheck shell=bash
# shellcheck disable=SC2119,SC2317 # Another shell runs `at_moment`.
# While lld runs the thin link, a second lld compiles the module that relto guesses will be the slowest miss.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

# A guess needs a spare core.
export RELTO_JOBS=2

# The thin link waits for the guess, so the first back end is the speculative one. $GUESS says what becomes of it.
# Any later one is listed in $NOTES/others.
at_moment() {
    case $1 in
    linker)
        eventually test -s "$NOTES/guess" || kill "$LINK_PID"
        [ "$GUESS" != ends_early ] || eventually has_ended "$(<"$NOTES/guess-pid")"
        ;;
    backend)
        if is_first guess; then
            echo "$2" >"$NOTES/guess-pid"
            echo "$*" >"$NOTES/guess"
            meet_fate "$2"
        else
            echo "$*" >>"$NOTES/others"
        fi
        ;;
    hand-off) touch "$NOTES/thin-link-ended" ;;
    esac
}

meet_fate() {
    case $GUESS in
    ends_late) eventually test -e "$NOTES/thin-link-ended" ;;
    crashes) kill -KILL "$1" ;;
    hangs) eventually false || touch "$NOTES/awaited" ;;
    esac
}

has_ended() { ! is_alive "$1"; }
export -f meet_fate has_ended

# Enough modules for a guess, all cached. f7.o imports from f8.o, and is slow enough to be worth one.
linked_before() {
    modules 32
    repeat 20 "$HEAVY" >f7.c
    echo 'int imported(int x) { return x * 3; }' >>f8.c
    echo 'int imported(int); int edited(int x) { return imported(x) + 1; }' >>f7.c
    compile f7.c f8.c
    links
}

compile() {
    thin -fPIC -fvisibility=protected "$@"
    ld.lld -shared f*.o -o ../ref
}

edit_f7() {
    edit f7.c "imported(x) + $1" "imported(x) + $2"
    compile f7.c
}

# guesses MODULE FATE: relto must start on that module during the thin link, and write plain lld's bytes.
guesses() {
    : >"$NOTES/others"
    rm out

    GUESS=$2 hooked "$RELTO" -shared f*.o -o out || fail "the link failed, or was ended for want of a guess"
    says "$NOTES/guess" "--thinlto-single-module=$1"
    is_right
    is_tidy
}

other_back_ends() { [ "$(wc -l <"$NOTES/others")" = "$1" ] || fail "expected $1 more back ends: $(<"$NOTES/others")"; }

compiled() { expect "[.modules[] | select(.hit | not) | .name] == [\"$1\"]"; }

case_a_finished_guess_is_used_and_cached() {
    linked_before
    edit_f7 1 2

    guesses f7.o ends_early
    compiled f7.o
    other_back_ends 0

    links
    expect '.hits == 32'
}

case_a_guess_that_outlasts_the_thin_link_is_awaited() {
    linked_before
    edit_f7 1 2

    guesses f7.o ends_late
    compiled f7.o
    other_back_ends 0
}

case_a_guess_that_crashes_is_compiled_again() {
    linked_before
    edit_f7 1 2

    guesses f7.o crashes
    compiled f7.o
    other_back_ends 1
}

# An edit that is undone looks like any other, but its module is a hit.
undone_edit() {
    edit_f7 1 2
    links
    edit_f7 2 1
}

case_a_wrong_guess_is_not_used_for_another_module() {
    linked_before
    undone_edit
    echo 'int added(void) { return 33; }' >f33.c
    compile f33.c

    guesses f7.o ends_early
    compiled f33.o
    other_back_ends 1
}

case_a_wrong_guess_holds_up_no_link() {
    linked_before
    undone_edit

    guesses f7.o hangs
    expect '.hits == 32'
    other_back_ends 0
    [ ! -e "$NOTES/awaited" ] || fail "the link waited for its guess"
}
