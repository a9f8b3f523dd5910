# shellcheck shell=bash
# shellcheck disable=SC2119,SC2153,SC2317 # Other shells run `at_moment`.
# Full disks, and input that is bad or changes.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

ulimit -c 0

# fails_as_lld TEXT ARGS...: both linkers fail with the same messages, which hold the text.
fails_as_lld() {
    fails "$1" ld.lld "${@:2}"
    mv log ../theirs
    fails "$1" "$RELTO" "${@:2}"
    diff ../theirs log
}

case_slow_a_thousand_modules_leave_no_litter() {
    local kind n
    for kind in thin full; do
        for n in {1..1000}; do
            echo "int f$n(void) { return $n; }" >"f$n.c"
        done
        clang -cc1 -triple "$(clang -dumpmachine)" -emit-llvm-bc -flto=$kind f*.c
        llvm-ar rcS "../$kind.a" f*.bc
        rm f*
        ld.lld -shared --whole-archive "../$kind.a" -o ../ref

        "$RELTO" -shared --whole-archive "../$kind.a" -o out
        is_right
        expect ".mode == \"$kind\""
        is_tidy
    done
}

# changes_at MOMENT: f1.o turns from the old version into the new one then, and the link uses the new one.
changes_at() {
    at_moment() {
        [ "$1" = "$MOMENT" ] || return 0
        is_first change || return 0
        cp "$NOTES/../new.o" "$NOTES/../work/f1.o"
    }
    rm -rf "$NOTES/once-change" out
    cp ../old.o f1.o

    MOMENT=$1 hooked "$RELTO" -shared f1.o -o out
    [ -e "$NOTES/once-change" ] || fail "the moment '$1' never came"
    cmp out ../new.so
    expect '.reason | contains("f1.o changed during the link")'
    expect '.reason_kind == "input_changed"'
}

# Whenever it changes, neither version of the module may get the other's object.
case_input_that_changes_mid_link() {
    local lto version moment
    for lto in thin full; do
        for version in new old; do
            echo "int f(void) { return ${#version} + '${version:0:1}'; }" >f1.c
            $lto -fPIC f1.c
            ld.lld -shared f1.o -o ../$version.so
            mv f1.o ../$version.o
        done
        differ ../old.so ../new.so

        for moment in survey linker backend; do
            rm -rf "$RELTO_CACHE_DIR"
            changes_at $moment

            for version in old new; do
                cp ../$version.o f1.o
                cp ../$version.so ../ref
                links
            done
        done

        # With every job a hit, no back end is there to notice.
        forget_links
        changes_at linker
    done
}

# The two versions have one object, so only the warning tells whose result a link got.
case_input_that_changes_mid_link_lends_no_warning() {
    local moment
    echo 'void g(char *); void f(void) { char b[4096]; g(b); }' >f1.c
    full -fPIC f1.c -o ../new.o
    clang -O2 -flto -c -fPIC -Wframe-larger-than=100 f1.c -o ../old.o
    ld.lld -shared ../new.o -o ../new.so
    cp ../new.so ../ref
    for moment in survey linker backend; do
        rm -rf "$RELTO_CACHE_DIR"
        changes_at $moment
        cp ../old.o f1.o
        links 2>../err
        says ../err 'stack frame size'
        cp ../new.o f1.o
        links 2>../err
        diff /dev/null ../err
    done
}

# A parallel build may make a library that hides the one which the link began with.
case_library_that_appears_mid_link() {
    local lto moment
    at_moment() {
        [ "$1" = "$MOMENT" ] || return 0
        is_first change || return 0
        cp "$NOTES/../new.a" "$NOTES/../work/near/libf.a"
    }
    mkdir near far
    echo 'int f(void); int g(void) { return f(); }' >f1.c
    for lto in thin full; do
        echo 'int f(void) { return 1; }' >old.c
        echo 'int f(void) { return 2; }' >new.c
        $lto -fPIC f1.c old.c new.c
        llvm-ar rcs far/libf.a old.o
        llvm-ar rcs ../new.a new.o
        ld.lld -shared f1.o -Lnear -Lfar -lf -o ../ref
        for moment in survey linker backend; do
            rm -rf "$RELTO_CACHE_DIR" "$NOTES/once-change"
            MOMENT=$moment hooked "$RELTO" -shared f1.o -Lnear -Lfar -lf -o out
            rm near/libf.a
            links -Lnear -Lfar -lf
        done
        # Its own output is no such library.
        "$RELTO" -shared f1.o -Lnear -Lfar -lf -o near/libf.so
        expect '.mode != "passthrough"'
        mv near/libf.so out
        is_right
    done
}

# lld may have read the other file meanwhile, though every stamp is as it was.
case_path_that_changes_and_changes_back_mid_link() {
    at_moment() {
        [ "$1" = backend ] || return 0
        is_first change || return 0
        cd "$NOTES/../work" || return
        case $CHANGE in
        hidden) cp one/libf.a near && rm near/libf.a ;;
        file) ln -sf other.a one/libf.a && ln -sf real.a one/libf.a ;;
        folder) ln -sfn near far && ln -sfn one far ;;
        new) mkdir missing && cp one/libf.a missing && rm missing/libf.a ;;
        unrelated) touch near/{seen,lib{1..9000}.a} && rm near/lib*.a ;;
        esac
    }
    mkdir near one
    echo 'int f(void); int g(void) { return f(); }' >f1.c
    echo 'int f(void) { return 1; }' >lib.c
    full -fPIC f1.c lib.c
    llvm-ar rcs one/real.a lib.o
    ln -s real.a one/libf.a
    ln -s one far
    ld.lld -shared f1.o one/libf.a -o ../ref
    for CHANGE in hidden file folder new unrelated; do
        rm -rf "$RELTO_CACHE_DIR" "$NOTES/once-change"
        CHANGE=$CHANGE hooked "$RELTO" -shared f1.o -Lmissing -Lnear -Lfar -lf -o out
        cmp out ../ref
        [ $CHANGE = unrelated ] || expect '.reason_kind == "input_changed"'
    done
    [ -e near/seen ] || fail "the moment never came"
    is_right
}

case_full_disk_under_the_cache() {
    modules 3

    # The small disk lasts for one command, so one script links twice and inspects the cache.
    cat >../script <<'END'
"$@"
"$@"
"$1" cache verify
ls "$RELTO_CACHE_DIR/v1/tmp"
END
    on_small_disk "$RELTO_CACHE_DIR" 12288 bash -e ../script "$RELTO" -shared f*.o -o out >../printed 2>../err
    is_right
    says ../err "cannot write to the cache in $RELTO_CACHE_DIR"
    [[ $(cat ../printed) == 'Removed 0 '*"$RELTO_CACHE_DIR" ]] || fail "damage or litter: $(cat ../printed)"
}

# Plain lld needs no temporary folder, so the link must succeed.
case_full_disk_under_the_temporary_folder() {
    local lto backend bytes
    echo 'char big[200000] = {1};' >f1.c
    echo 'int f(void) { return 1; }' >f2.c

    for lto in thin full; do
        $lto -fPIC f*.c
        ld.lld -shared f*.o -o ../ref

        for backend in clang lld; do
            for bytes in 4096 65536; do
                rm -rf "$RELTO_CACHE_DIR" out
                RELTO_BACKEND=$backend on_small_disk "$TMPDIR" $bytes "$RELTO" -shared f*.o -o out
                cmp out ../ref
                expect '.mode == "passthrough" and (.reason | contains("No space left on device"))'
            done

            # Nothing that was cut short is in the cache.
            links
        done
    done
}

# dies_of_a_full_disk BYTES: lld maps its output into memory, so a full disk is a bus error.
dies_of_a_full_disk() {
    dies_of BUS on_small_disk ../small "$1" ld.lld -shared f1.o -o ../small/out 2>&1 | tee ../err
    says ../err 'PLEASE submit a bug report'

    fails "is the output's disk full?" on_small_disk ../small "$1" "$RELTO" -shared f1.o -o ../small/out
    says log 'PLEASE submit a bug report'
}

case_full_disk_under_the_output() {
    local bytes
    export LLVM_DISABLE_SYMBOLIZATION=1
    echo 'char big[200000] = {1};' >f1.c
    thin -fPIC f1.c
    ld.lld -shared f1.o -o ../ref

    for bytes in 4096 65536; do
        dies_of_a_full_disk $bytes
    done

    links
}

# bad_job_file TEXT REASON: `relto distribute` refuses a job file that holds the text.
bad_job_file() {
    echo "$1" >jobs.json
    fails "relto: error: DTLTO job file jobs.json: $2" "$RELTO" distribute jobs.json
}

case_bad_input_gets_lld_s_own_error() {
    local link=(-shared -o out --whole-archive)
    modules 1

    head -c 40 f1.o >short.o
    fails_as_lld "short.o: can't skip block" "${link[@]}" short.o

    head -c -200 f1.o >cut.o
    fails_as_lld "cut.o: can't skip to bit" "${link[@]}" cut.o

    llvm-ar rc whole.a f1.o
    head -c -200 whole.a >cut.a
    fails_as_lld 'truncated or malformed archive' "${link[@]}" cut.a

    head -c 8 f1.o >noise.o
    tr '\0-\377' '\1-\377\0' <f1.o >>noise.o
    fails_as_lld "noise.o: can't skip to bit" "${link[@]}" noise.o

    echo 'INCLUDE self.ld' >self.ld
    fails_as_lld 'cycle in linker script INCLUDEs' "${link[@]}" self.ld

    echo @self >self
    fails_as_lld 'recursive expansion' "${link[@]}" @self

    bad_job_file '' 'EOF while parsing'
    bad_job_file '{"common":' 'EOF while parsing'
    bad_job_file '[1]' 'invalid type'
    bad_job_file '{"common":{"linker_output":"o","args":[]},"jobs":[]}' 'it names no compiler'
}

case_files_with_crlf_and_a_byte_order_mark() {
    modules 1
    export RELTO_CONFIG=../settings.toml
    unset RELTO_CACHE_DIR
    printf '\xef\xbb\xbfcache_dir = "saved"\r\n' >../settings.toml
    printf '\xef\xbb\xbf-shared\r\nf1.o\r\n' >../words

    "$RELTO" @../words -o out
    is_right
    [ -d ../saved/v1 ]

    echo 'jobs = "many' >../settings.toml
    fails 'settings.toml: line 1' "$RELTO" @../words -o out
}

# lld picks modules by substring, so a run for f1.o alone would also compile f1.o.o.
case_failing_job_is_not_retried_for_ever() {
    echo 'void f(void) { asm("no_such_instruction"); }' >f1.c
    echo 'int g(void) { return 1; }' >f2.c
    thin -fPIC f*.c
    mv f2.o f1.o.o

    fails_as_lld "invalid instruction mnemonic 'no_such_instruction'" -shared f1.o f1.o.o -o out
}
