# shellcheck shell=bash
# shellcheck disable=SC2317 # Another shell runs `at_moment`.
# Links beside one that is suspended, starved, or in another container.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

export RELTO_BACKEND=clang
ONE_CPU=(taskset -c "$(one_cpu)")

# A link with $GATE stops at the moment $AT until that file is gone.
at_moment() {
    [ "$1" = "${AT:-backend}" ] || return 0
    count_back_end "$2"
    eventually has_peaked "${PEAK:-1}"
    while [ -e "${GATE:-}" ]; do
        sleep 0.05
    done
}

# in_background COMMAND...: runs a gated link as the process group $group, which ends with the case.
in_background() {
    touch "$NOTES/gate"
    rm -f "$NOTES/group"

    # shellcheck disable=SC2016
    GATE=$NOTES/gate hooked setsid bash -c '
        echo $$ >"$NOTES/group"
        exec "$@"' - "$@" &
    background=$!

    eventually test -s "$NOTES/group"
    group=$(<"$NOTES/group")
    groups+=("-$group")
    trap 'kill -KILL -- "${groups[@]}" 2>/dev/null || true' EXIT
}
groups=()

# Opens the gate. The last link that was put in the background must then succeed.
finishes() {
    rm "$NOTES/gate"
    wait "$background"
}

# A link waits for a core, or for another's job, four times as long as its jobs should take. An
# unused array makes that look like many minutes, so a link that waits fails by its time limit.
slow_looking_module() {
    {
        printf 'const char blob[] = "'
        head -c 4000000 /dev/zero | tr '\0' x
        echo '";'
    } >f1.c
    thin -fPIC f1.c
    ld.lld -shared f1.o -o ../ref
}

does_not_wait() {
    timeout 25 "${ONE_CPU[@]}" "$RELTO" -shared f1.o -o out
    is_right
    expect '.compiled == 1'
}

# The two links have one core and one job between them.
case_a_suspended_link_holds_no_core_and_no_job() {
    slow_looking_module
    in_background "${ONE_CPU[@]}" "$RELTO" -shared f1.o -o first
    eventually has_peaked 1
    kill -STOP -- "-$group"

    does_not_wait

    kill -CONT -- "-$group"
    finishes
    cmp first ../ref
}

case_a_niced_link_holds_no_core_and_no_job() {
    slow_looking_module
    in_background "${ONE_CPU[@]}" nice -n 19 "$RELTO" -shared f1.o -o first
    eventually has_peaked 1

    does_not_wait
}

case_a_link_of_the_idle_class_holds_no_core_and_no_job() {
    slow_looking_module
    in_background "${ONE_CPU[@]}" chrt --idle 0 "$RELTO" -shared f1.o -o first
    eventually has_peaked 1

    does_not_wait
}

has_locks() { (($(grep -c ":$(stat -c %i "$XDG_RUNTIME_DIR"/relto-*/cores) " /proc/locks) >= $1)); }

# A link that waits for a core limits all others to one each.
case_a_suspended_link_is_not_hungry() {
    slow_looking_module
    echo 'int f(void) { return 1; }' >small.c
    thin -fPIC small.c

    in_background "${ONE_CPU[@]}" "$RELTO" -shared small.o -o first
    eventually has_peaked 1
    holder=$group

    # The second has a mark of its own among the cores, and then its hunger.
    in_background "${ONE_CPU[@]}" "$RELTO" -shared f1.o -o second
    eventually has_locks 4
    kill -STOP -- "-$group"
    kill -KILL -- "-$holder"

    rm "$NOTES/started" "$NOTES/counts"
    modules 2
    PEAK=2 hooked timeout 25 "$RELTO" -shared f1.o f2.o --thinlto-jobs=2 -o out
    is_right
    has_peaked 2
}

IN_CONTAINER=(bwrap --dev-bind / / --unshare-pid --proc /proc --die-with-parent)

case_two_containers_link_into_one_folder() {
    mkdir one two
    for name in one two; do
        echo "const char name[] = \"$name\";" >$name/m.c
        thin -fPIC $name/m.c -o $name/m.o
        ld.lld -shared $name/m.o -o $name/want
    done
    export RELTO_BACKEND=lld RELTO_JOBS=1
    "$RELTO" -shared one/m.o -o one.so
    rm one.so
    forget_links

    # The first stops with its object in place.
    export AT=linker
    in_background "${IN_CONTAINER[@]}" "$RELTO" -shared one/m.o -o one.so
    eventually has_peaked 1
    hooked "${IN_CONTAINER[@]}" "$RELTO" -shared two/m.o -o two.so
    finishes

    cmp one.so one/want
    cmp two.so two/want
}
