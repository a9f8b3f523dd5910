# shellcheck shell=bash
# shellcheck disable=SC2119,SC2317 # Another shell runs `at_moment`.
# A link in which nothing changed is restored without lld. Any change must be seen.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

as_users_link

# replayed ARGS...: links twice, and the second must be a replay with all that lld gives.
replayed() {
    alike "$@"
    succeeded
    agrees "$RELTO" "$@"
    expect '.route == "replay" and .jobs > 0 and .hits == .jobs'
}

# noticed ARGS...: as `replayed`, after a change that gives another outcome.
noticed() {
    rm -rf ../before
    cp -r ../want ../before
    replayed "$@"
    ! diff -rq ../before ../want >/dev/null || fail "the change made no difference"
}

value() {
    echo "int value(void) { return $2; }" >v.c
    clang -c -fPIC v.c -o "$1"
}

user() {
    echo 'int value(void); int f(void) { return value(); }' >f1.c
    ${1:-thin} -fPIC f1.c
}

case_outputs_and_messages_return_without_lld() {
    local kind link=(f1.o v.o -Map=side/map --why-extract=side/why --dependency-file=side/d --trace -z nonsense)
    at_moment() { touch "$NOTES/ran"; }
    value v.o 1

    for kind in thin full; do
        user $kind
        replayed "${link[@]}"
        expect ".mode == \"$kind\""
        says ../got/stderr nonsense

        touch -d '1 year ago' out
        ln out ../old
        mkdir side
        hooked "$RELTO" "${link[@]}" -o out >/dev/null 2>&1
        [ ! -e "$NOTES/ran" ] || fail "lld ran"
        [ ! out -ot f1.o ] && [ ! out -ef ../old ] && [ "$(stat -c %h out)" = 1 ] && [ -x out ]
        rm ../old
    done
    "$RELTO" explain out >../explained
    says ../explained 'without running lld'
}

case_an_input_that_is_written_again_alike_is_no_change() {
    user
    replayed -shared f1.o

    user
    agrees "$RELTO" -shared f1.o
    expect '.route == "replay"'
}

case_an_input_with_its_old_size_and_time() {
    user
    value v.o 1
    value two.o 2
    touch -r f1.c v.o
    replayed -shared f1.o v.o

    cat two.o >v.o
    touch -r f1.c v.o
    noticed -shared f1.o v.o
}

case_a_library_appears_earlier_on_the_path() {
    local link=(-shared f1.o -Lfirst -Lsecond -lv)
    mkdir first second
    user
    value v.o 1
    llvm-ar rc second/libv.a v.o
    replayed "${link[@]}"

    value v.o 2
    llvm-ar rc first/libv.a v.o
    noticed "${link[@]}"

    ld.lld -shared v.o -o first/libv.so
    noticed "${link[@]}"
}

case_files_that_others_name() {
    local link=(-shared f1.o @words)
    user
    value v.o 1
    llvm-ar rcT thin.a v.o
    echo 'INCLUDE inner' >outer
    echo 'INPUT(thin.a)' >inner
    echo '{ global: *; };' >versions
    echo 'outer --version-script=versions' >words
    replayed "${link[@]}"

    value v.o 2
    noticed "${link[@]}"

    echo 'extra = 1;' >>inner
    noticed "${link[@]}"

    echo '{ local: *; };' >versions
    noticed "${link[@]}"

    echo -soname=x >>words
    noticed "${link[@]}"

    LLD_VERSION=other noticed "${link[@]}"
}

case_what_depends_on_more_is_never_replayed() {
    local option
    user
    for option in --build-id=uuid '--shuffle-sections=*=0' --time-trace=trace --save-temps; do
        "$RELTO" -shared f1.o "$option" -o out
        "$RELTO" -shared f1.o "$option" -o out
        expect '.mode == "thin" and .route != "replay"'
    done
}

case_a_side_file_with_another_name_is_left_to_lld() {
    local link=(-flavor link f1.o /dll /noentry /nodefaultlib /export:f /Brepro /out:f.dll)
    echo 'int f(void) { return 1; }' >f1.c
    thin --target=x86_64-pc-windows-msvc f1.c
    "$RELTO" "${link[@]}"

    echo precious >other
    ln -f other f.lib
    "$RELTO" "${link[@]}"
    [ "$(<other)" = precious ] || fail "the other name's file was overwritten"
}

case_an_input_under_two_names_becomes_two_files() {
    local link=(-flavor link f1.o f2.o /dll /noentry /nodefaultlib /export:f /Brepro /out:f.dll)
    echo 'int f(void) { return 1; }' >f1.c
    thin --target=x86_64-pc-windows-msvc f1.c
    ln -s f1.o f2.o
    "$RELTO" "${link[@]}"

    cp --remove-destination f1.o f2.o
    fails 'duplicate symbol' "$RELTO" "${link[@]}"
}

case_a_folder_to_search_goes_missing() {
    local link=(-flavor darwin -arch arm64 -platform_version macos 12 12 -dylib f1.o -Lfolder -fatal_warnings -o out)
    echo 'int f(void) { return 1; }' >f1.c
    thin --target=arm64-apple-macos12 f1.c
    mkdir folder
    "$RELTO" "${link[@]}"
    "$RELTO" "${link[@]}"
    expect '.route == "replay"'

    rmdir folder
    fails 'directory not found' "$RELTO" "${link[@]}"
}

case_the_output_s_mode_follows_the_umask() {
    user
    (umask 0111 && "$RELTO" -shared f1.o -o out)

    "$RELTO" -shared f1.o -o out
    [ -x out ]
}

case_a_sysroot_is_pointed_elsewhere() {
    local link=(-shared f1.o --sysroot=root -LA -lx)
    user
    mkdir -p "A$PWD" "B$PWD"
    value "A$PWD/v.o" 1
    value "B$PWD/v.o" 1
    value v.o 2
    echo "INPUT($PWD/v.o)" >A/libx.so
    ln -s A root
    replayed "${link[@]}"

    ln -sfn B root
    noticed "${link[@]}"
}

case_a_damaged_recording_is_not_replayed() {
    user
    replayed -shared f1.o

    printf X | dd of="$(find "$RELTO_CACHE_DIR/v1/links" -name 0)" bs=1 seek=700 conv=notrunc status=none
    agrees "$RELTO" -shared f1.o
    expect '.route != "replay"'

    find "$RELTO_CACHE_DIR/v1/links" -name manifest -exec truncate -s -1 {} +
    replayed -shared f1.o
}

case_stored_outputs_count_towards_the_limit() {
    local n bytes
    user
    echo 'char big[300000] = {1};' >v.c
    clang -c -fPIC v.c
    export RELTO_MAX_SIZE=1MB

    for n in {1..6}; do
        "$RELTO" -shared f1.o v.o -o "out$n"
        "$RELTO" -shared f1.o v.o -o "out$n"
    done
    bytes=$(find "$RELTO_CACHE_DIR" -type f -printf '%s\n' | jq -s add)
    ((bytes > 300000 && bytes <= 1000000)) || fail "the cache holds $bytes bytes"

    "$RELTO" -shared f1.o v.o -o out6
    expect '.route == "replay"'
}
