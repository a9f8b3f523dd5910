# shellcheck shell=bash
# DTLTO in both directions: other distributors under relto, and `relto distribute` under plain lld.
# shellcheck source=tests/support/remote.sh
. "$ROOT/tests/support/remote.sh"

OUTSIDE=(-flto=thin -fthinlto-distributor=./dist)
ARG=-Wl,--thinlto-remote-compiler-arg
PREPEND=-Wl,--thinlto-remote-compiler-prepend-arg

# through ARGS...: links through ./dist, and requires the bytes of lld's own back ends.
through() {
    ref -flto=thin -w "${@/#-Wl,--thinlto-remote-*/-w}" -o out
    mv out out.ref
    : >plans

    our "${OUTSIDE[@]}" "$@" -o out
    cmp out out.ref
    expect '.mode == "thin"'
}

# got COUNTS: how many jobs each call of ./dist had in the last link, such as '[3,3]'.
got() {
    local counts
    counts=$(jq -sc 'map(.jobs | length)' plans)
    : >plans
    [ "$counts" = "$1" ] || fail "the distributor got $counts jobs, not $1"
}

# script FILE: writes a shell script, whose text is on standard input.
script() {
    echo '#!/bin/sh' >"$1"
    cat >>"$1"
    chmod +x "$1"
}

case_outside_gets_only_the_misses() {
    write_distributor
    archives

    through -Xthinlto-distributor=one,two m.o libb.a liba.a
    jq -en 'input | .words == ["one", "two"] and .common.linker_output == "out"' plans
    got '[3]'

    through m.o libb.a liba.a
    got '[]'
    expect '.hits == 3 and .extracted == 0'

    edit_big
    through m.o libb.a liba.a
    got '[1]'
    expect '.extracted == 1'
    prints 'hi 0 8 101 26'

    # At -O1, clang optimises in one step and generates code in another.
    through -O1 m.o libb.a liba.a
    got '[3,3]'
}

case_outside_gets_partitions() {
    local link=(-shared a.o '-Wl,--lto-partitions=4,--thinlto-distributor=./dist' -o out)
    write_distributor
    repeat 24 "$HEAVY" >a.c
    full -fPIC a.c

    our "${link[@]}"
    expect '.mode == "full" and .compiled >= 4'
    got "[$(jq .compiled "$RELTO_REPORT")]"

    mv out first
    our "${link[@]}"
    got '[]'
    cmp out first

    cat >m.c <<'END'
int h1(int *, int), h24(int *, int), printf(const char *, ...);
int main(void) { int p[] = {1, 2}; printf("%d", h1(p, 2) + h24(p, 2)); }
END
    ref m.c a.o -o whole
    expected=$(./whole)
    cp first libparts.so
    ref m.c ./libparts.so -o out
    prints "$expected"
}

case_outside_compiler_and_its_arguments_are_in_the_key() {
    write_distributor
    program
    thin a.c b.c m.c

    through m.o b.o a.o
    got '[3]'

    through "$ARG=-w" m.o b.o a.o
    got '[3]'

    through "$ARG=-w" m.o b.o a.o
    got '[]'

    through "$ARG=-w" -O1 m.o b.o a.o
    got '[3,3]'

    through "$PREPEND=-w" m.o b.o a.o
    got '[3]'

    # A file that only another file names.
    echo @inner >outer
    echo -w >inner
    through "$ARG=@outer" m.o b.o a.o
    got '[3]'

    echo -O0 >inner
    our "${OUTSIDE[@]}" "$ARG=@outer" m.o b.o a.o -o out
    got '[3]'
    differ out out.ref

    # A compiler that a launcher finds on PATH.
    mkdir bin
    PATH=$PWD/bin:$PATH
    for version in 1 2; do
        script bin/my-cc <<<"exec clang \"\$@\" # $version"
        our -Wl,--thinlto-distributor=./dist,--thinlto-remote-compiler=env "$PREPEND=my-cc" m.o b.o a.o -o out
        got '[3]'
        prints 'hi 0 8 100 26'
    done
}

case_the_key_covers_the_compiler_that_path_leads_to() {
    local file level
    heavy_modules 1 1
    write_distributor
    link=("$RELTO" -shared f1.o -o out --thinlto-distributor=./dist)

    # Neither of the first two can be run by this name: only a shell expands the tilde.
    mkdir -p home/bin plain real
    ln -s "$(type -P clang)" home/bin/my-cc
    echo 'exit 1' >plain/my-cc
    # shellcheck disable=SC2088
    export HOME=$PWD/home PATH="~/bin:$PWD/plain:$PWD/real:$PATH"

    for level in -O2 -O0; do
        script real/my-cc <<<"exec clang \"\$@\" $level"
        "${link[@]}" --thinlto-remote-compiler=my-cc
        expect '.mode == "thin" and .hits == 0'

        "${link[@]}" --thinlto-remote-compiler=my-cc
        expect '.hits == 1'

        echo "exec clang \"\$@\" $level" >plain/for-bash
        "${link[@]}" --thinlto-remote-compiler=bash --thinlto-remote-compiler-prepend-arg=for-bash
        expect '.mode == "thin" and .hits == 0'
    done

    # bash takes the first of a name, executable or not, and expands the tilde.
    script real/for-bash <<<'exit 1'
    for file in plain/for-bash home/bin/for-bash; do
        for level in -O1 -O3; do
            echo "exec clang \"\$@\" $level" >$file
            "${link[@]}" --thinlto-remote-compiler=bash --thinlto-remote-compiler-prepend-arg=for-bash
            expect '.mode == "thin" and .hits == 0'
        done
    done

    echo '#!/bin/sh' >plain/my-cc
    echo 'exec clang "$@" -O1' >>plain/my-cc
    "${link[@]}" --thinlto-remote-compiler=my-cc
    chmod +x plain/my-cc
    "${link[@]}" --thinlto-remote-compiler=my-cc
    expect '.mode == "thin" and .hits == 0'
}

case_the_key_covers_the_configuration_of_a_launcher_s_clang() {
    local level
    heavy_modules 1 1
    write_distributor
    mkdir 'my tools'
    ln -s "$(type -P clang)" 'my tools/clang'
    echo @inner.cfg >outer.cfg
    link=("$RELTO" -shared f1.o -o out --thinlto-distributor=./dist --thinlto-remote-compiler=env
        "--thinlto-remote-compiler-prepend-arg=$PWD/my tools/clang" --thinlto-remote-compiler-arg=--config=./outer.cfg)

    for level in -O2 -O0; do
        echo "-Xclang $level" >inner.cfg
        "${link[@]}"
        expect '.mode == "thin" and .hits == 0'

        "${link[@]}"
        expect '.hits == 1'
    done
}

case_the_key_covers_the_libraries_of_a_compiler_s_plugin() {
    local value
    heavy_modules 1 1
    write_distributor
    link=("$RELTO" -shared f1.o -o out --thinlto-distributor=./dist --thinlto-remote-compiler-arg=-fplugin=./plugin.so)

    for value in 1 2; do
        ref -shared -fPIC -xc - -o libvalue.so <<<"int value = $value;"
        [ -e plugin.so ] || ref -shared -fPIC -L. -lvalue -Wl,-rpath,"$PWD" -xc - -o plugin.so <<<'int unused;'
        "${link[@]}"
        expect '.mode == "thin" and .hits == 0'

        "${link[@]}"
        expect '.hits == 1'
    done
}

case_outside_failure_is_shown_with_its_output() {
    archives
    script dist <<'END'
echo "no workers today"
exit 3
END

    fails 'exit status: 3' our "${OUTSIDE[@]}" m.o libb.a liba.a -o out
    count log 'no workers today' 1

    rm dist
    fails ./dist our "${OUTSIDE[@]}" m.o libb.a liba.a -o out

    write_distributor
    bad_module
    fails 'invalid instruction' our "${OUTSIDE[@]}" bad.o -o out
    count log 'invalid instruction' 1

    [ ! -e out ] || fail "a failed link left its output"
}

case_outside_empty_output_is_refused() {
    archives
    write_distributor
    mv dist real

    # Spoils the first call only. At -O1 that one yields bitcode, and the second would compile it.
    script dist <<'END'
./real "$1"
[ -e spoilt ] || : >"$(jq -r ".jobs[0].outputs[0]" "$1")"
touch spoilt
END

    for level in -O2 -O1; do
        rm -f spoilt
        fails 'no valid object' our "${OUTSIDE[@]}" $level m.o libb.a liba.a -o out

        # The empty object must not have been cached.
        through $level m.o libb.a liba.a
    done
}

case_relto_can_be_its_own_outside_distributor() {
    archives
    ref -flto=thin -O1 m.o libb.a liba.a -o out.ref

    our -O1 -flto=thin -fthinlto-distributor="$RELTO" -Xthinlto-distributor=distribute m.o libb.a liba.a -o out
    cmp out out.ref
    expect '.mode == "thin" and .compiled == 3'
    says "$RELTO_REPORT" '"mode":"distribute"'
}

case_members_are_extracted_only_for_misses() {
    archives
    same m.o libb.a liba.a

    same m.o libb.a liba.a
    expect '.hits == 3 and .extracted == 0'

    edit_big
    same m.o libb.a liba.a
    expect '.compiled == 1 and .extracted <= 1'
}

case_distribute_caches_plain_lld_s_jobs() {
    archives
    same_as_dtlto m.o libb.a liba.a
    expect '.compiled == 3'

    same_as_dtlto m.o libb.a liba.a
    expect '.hits == 3'

    edit_big
    same_as_dtlto m.o libb.a liba.a
    expect '.compiled == 1'
    prints 'hi 0 8 101 26'

    edit_small
    same_as_dtlto m.o b.o a.o
    prints 'hi 0 9 101 27'

    same_as_dtlto -O3 m.o b.o a.o
    expect '.hits == 0'

    rm out "$RELTO_REPORT"
    RELTO_DISABLE=1 as_distributor m.o b.o a.o
    expect '.hits == 0'
    prints 'hi 0 9 101 27'
}

case_distribute_sees_arguments_that_the_job_file_hides() {
    heavy_modules 1 1
    echo @inner >outer
    mkdir configs
    script wrapper <<'END'
exec clang "$@" $LEVEL
END

    for level in -O2 -O0; do
        echo $level >inner
        same_as_dtlto -shared f1.o "$ARG=@outer"
        expect '.hits == 0'

        echo "-Xclang $level" >configs/clang.cfg
        same_as_dtlto -shared f1.o "$ARG=--config-user-dir=configs"
        expect '.hits == 0'

        LEVEL=$level same_as_dtlto -shared f1.o -Xlinker --thinlto-remote-compiler=./wrapper
        expect '.hits == 0'
    done

    LEVEL=-O0 as_distributor -shared f1.o -Xlinker --thinlto-remote-compiler=./wrapper
    expect '.hits == 1'

    # A hit would lose the file that this writes.
    as_distributor -shared f1.o "$ARG=-fstack-usage"
    as_distributor -shared f1.o "$ARG=-fstack-usage"
    expect '.hits == 0'
}

case_nested_response_file_of_a_wrapper_is_in_the_key() {
    heavy_modules 1 1
    write_distributor
    script wrapper <<<'exec clang "$@"'
    echo @inner >outer
    link=("$RELTO" -shared f1.o -o out --thinlto-distributor=./dist --thinlto-remote-compiler{=./wrapper,-arg=@outer})

    for level in -O2 -O0; do
        echo $level >inner
        "${link[@]}"
        expect '.mode == "thin" and .hits == 0'

        "${link[@]}"
        expect '.hits == 1'
    done
}

case_compressed_debug_information_has_real_checksums() {
    program
    full -g a.c b.c m.c
    write_distributor

    our a.o b.o m.o -o out -Wl,--lto-partitions=2,--thinlto-distributor=./dist "$ARG=-gz=zlib"
    expect '.mode == "full"'
    says plans -gz=zlib

    llvm-dwarfdump --debug-line out >lines
    says lines "$(md5sum <m.c | cut -c -32)"

    # How the checksums begin that stand in for real ones while a partition is compiled.
    lacks lines c7726c749e
}

case_distribute_refuses_bad_job_files() {
    local texts=(
        ''
        '{"common":'
        '[]'
        '{"common":{"linker_output":"o","args":[]},"jobs":[]}'
        '{"common":{"linker_output":"o","args":["clang"]},"jobs":[{"args":[],"inputs":[],"outputs":[]}]}'
    )

    for text in "${texts[@]}"; do
        echo "$text" >jobs.json
        fails jobs.json "$RELTO" distribute jobs.json
    done
    fails missing.json "$RELTO" distribute missing.json
}

# one_job MODULE INDEX [COMPILER]: runs a job file with that one job, whose output is out.o.
one_job() {
    cat >jobs.json <<END
{
    "common": {"linker_output": "out", "args": ["${3:-clang}", "-c", "-O2"]},
    "jobs": [{"args": ["$1", "-fthinlto-index=$2", "-o", "out.o"], "inputs": ["$1", "$2"], "outputs": ["out.o"]}]
}
END
    "$RELTO" distribute jobs.json
}

case_distribute_refuses_bad_shards_and_modules() {
    program
    thin a.c b.c
    ld.lld -shared a.o b.o --thinlto-index-only -o out
    head -c 100 a.o.thinlto.bc >short.bc
    echo junk >junk.o

    fails 'no valid object for a.o' one_job a.o short.bc
    fails 'no valid object for a.o' one_job a.o missing.bc
    fails 'no valid object for junk.o' one_job junk.o a.o.thinlto.bc
    fails missing.o one_job missing.o a.o.thinlto.bc

    # clang exits with 0 when an import is gone.
    mv a.o away.o
    fails 'no valid object for b.o' one_job b.o b.o.thinlto.bc
    mv away.o a.o

    one_job a.o a.o.thinlto.bc
    expect '.compiled == 1'

    one_job a.o a.o.thinlto.bc
    expect '.hits == 1'

    # The object that is already there is not this compiler's.
    fails 'no valid object for a.o' one_job a.o a.o.thinlto.bc true
}
