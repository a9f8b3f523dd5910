# shellcheck shell=bash
# Links against real REAPI servers. A server is slow to start, so a case checks several things on one.
# shellcheck source=tests/support/remote.sh
. "$ROOT/tests/support/remote.sh"

# From here on every job runs on the cluster: nothing is published, so nothing hits.
only_remotely() { export RELTO_EXECUTION=remote RELTO_REMOTE_READ_ONLY=1; }

all_ran_remotely() { expect ".remote == .jobs and .jobs >= $1 and .warnings == []"; }

equal_work_gives_equal_actions() {
    local first
    another_machine
    archives
    RELTO_TRACE=trace same m.o libb.a liba.a
    all_ran_remotely 3
    expect '.uploaded_bytes > 0'
    jq -e '[.traceEvents[] | .args.name // .name] | contains(["transfers", "upload", "remote 1", "m.o"])' trace
    prints 'hi 0 8 100 26'

    first=$PWD
    another_machine
    cp "$first"/[abm].o .
    same m.o b.o a.o
    all_ran_remotely 3
    expect '.uploaded_bytes == 0'
}

# same_partitions ARGS...: the cluster's partitions must equal those made here.
same_partitions() {
    our -shared a.o -Wl,--lto-partitions=4 "$@" -o out
    all_ran_remotely 4
    mv out out.remote
    [ ! -d dwo ] || mv dwo dwo.remote

    rm -r "$RELTO_CACHE_DIR"
    RELTO_REMOTE='' our -shared a.o -Wl,--lto-partitions=4 "$@" -o out
    expect '.remote == 0 and .compiled == .jobs'
    cmp out out.remote
}

partitions_run_remotely() {
    another_machine
    repeat 24 "$HEAVY" >a.c
    full -fPIC a.c

    same_partitions
}

# two_step_jobs_run_remotely LEVEL
two_step_jobs_run_remotely() {
    another_machine
    archives

    same -flto=thin "$1" m.o libb.a liba.a
    all_ran_remotely 3
}

a_colleague_shares_results() {
    another_machine
    archives
    same m.o libb.a liba.a
    expect '.compiled == 3'

    another_machine
    archives
    edit_big
    same m.o libb.a liba.a
    expect '.hits == 2 and .compiled == 1 and .warnings == []'
    prints 'hi 0 8 101 26'
}

# the_server_dies CONDITION...: once that holds, while a link is under way.
the_server_dies() {
    local link
    another_machine
    heavy_modules 6 10
    ref -shared f*.o -o out.ref

    our -shared f*.o -o out &
    link=$!
    eventually "$@"
    kill -KILL -- "-$(server_pid)"
    rm -f "$SERVER/hold"

    wait $link
    cmp out out.ref
    expect '.mode == "thin" and .compiled == 6'
}

# on_engine ENGINE LEVEL: what every server must do.
on_engine() {
    up "$1"

    only_remotely
    equal_work_gives_equal_actions
    partitions_run_remotely
    two_step_jobs_run_remotely "$2"

    unset RELTO_EXECUTION RELTO_REMOTE_READ_ONLY
    a_colleague_shares_results
}

case_buildbox_runs_and_shares_jobs() {
    on_engine buildbox -O0

    touch "$SERVER/hold"
    RELTO_EXECUTION=remote the_server_dies test -s "$SERVER/held"
    expect '.remote == 0 and (.warnings | length) == 1'
}

case_bazel_runs_and_shares_jobs() {
    on_engine bazel -O1

    # This server has no sandbox, so its workers see a toolchain that differs from ours.
    another_machine
    archives
    mkdir bin
    cp "$(realpath "$(command -v clang)")" bin/clang
    echo >>bin/clang
    RELTO_EXECUTION=remote RELTO_REMOTE_LLVM=$PWD/bin same -no-pie m.o libb.a liba.a 2>err
    expect '.remote == 0 and .compiled == 3'
    count err 'differs from this machine' 1

    # The link may or may not have reached it yet.
    RELTO_EXECUTION=remote the_server_dies test -d "$RELTO_CACHE_DIR"
}

case_profiles_and_split_dwarf_travel() {
    up buildbox
    only_remotely
    archives_with -g
    ref -flto=thin -g -gsplit-dwarf m.o libb.a liba.a -o out
    mv out out.ref
    mv out-dwo dwo.ref

    our -flto=thin -g -gsplit-dwarf m.o libb.a liba.a -o out
    all_ran_remotely 3
    cmp out out.ref
    diff -r out-dwo dwo.ref

    another_machine
    repeat 24 "$HEAVY" >a.c
    full -g -fPIC a.c
    same_partitions -Wl,-plugin-opt=dwo_dir=dwo
    diff -r dwo dwo.remote

    # The same name with other content must miss in the shared cache, and in the server's own.
    unset RELTO_REMOTE_READ_ONLY
    for samples in 90000 0; do
        another_machine
        cat >profile <<END
big:$samples:$samples
 0: $samples
main:1000:1000
 1: 1000
END
        archives_with -g -fprofile-sample-use=profile
        same -flto=thin -fprofile-sample-use=profile m.o libb.a liba.a
        all_ran_remotely 3
    done
}

case_errors_and_warnings_are_shown_once_in_lld_s_words() {
    up buildbox
    export RELTO_EXECUTION=remote

    bad_module
    fails 'invalid instruction' ref bad.o -o out
    mv log log.ref
    fails 'invalid instruction' our bad.o -o out
    count log 'invalid instruction' 1
    diff log log.ref
    expect '.mode == "thin" and .exit_code == 1 and .warnings == []'

    noisy_module
    ref noisy.o -o out.ref 2>err.ref
    count err.ref 'mind the gap' 1
    our noisy.o -o out 2>err
    diff err err.ref
    cmp out out.ref

    # From the shared cache.
    rm -r "$RELTO_CACHE_DIR"
    our noisy.o -o out 2>err
    diff err err.ref
    expect '.hits == 1'

    rm -r "$RELTO_CACHE_DIR"
    fails 'mind the gap' our noisy.o -Wl,--fatal-warnings -o out
    count log 'mind the gap' 1
}

case_shared_cache_alone() {
    up buildbox
    export RELTO_EXECUTION=local

    archives
    RELTO_REMOTE_READ_ONLY=1 same m.o libb.a liba.a
    expect '.compiled == 3 and .uploaded_bytes == 0'

    another_machine
    archives
    same m.o libb.a liba.a
    expect '.compiled == 3 and .remote == 0 and .uploaded_bytes > 0'

    another_machine
    archives
    RELTO_REMOTE_READ_ONLY=1 same m.o libb.a liba.a
    expect '[.modules[].source] | unique == ["shared_cache"]'
    expect '.extracted == 0'

    # What was fetched is kept here.
    RELTO_REMOTE='' same m.o libb.a liba.a
    expect '.hits == 3'

    # Nothing that changes an object may hit: options, an imported body, a file that assembly reads.
    another_machine
    archives
    same -no-pie m.o libb.a liba.a
    expect '.hits == 0'

    another_machine
    archives
    edit_small
    same m.o b.o a.o
    expect '.hits == 0'
    prints 'hi 0 9 100 27'

    for text in one two; do
        another_machine
        printf %s $text >text
        cat >i.c <<'END'
int puts(const char *);
extern char text[];
int main(void) { return puts(text) < 0; }
__asm__(".data; .globl text; text: .incbin \"text\"; .byte 0; .text");
END
        thin i.c
        same i.o
        prints $text
    done
}

case_server_is_down() {
    archives
    port=$(free_port)

    RELTO_REMOTE=grpc://127.0.0.1:$port RELTO_REMOTE_TIMEOUT=2s same m.o libb.a liba.a 2>err
    count err "127.0.0.1:$port" 1
    expect '.remote == 0 and .compiled == 3'
}

case_stalled_cluster_holds_up_no_link() {
    up buildbox

    # Its workers never finish.
    touch "$SERVER/hold"
    archives
    RELTO_JOBS=1 same m.o libb.a liba.a
    expect '.compiled == 3 and .remote == 0 and .warnings == []'

    # It never answers.
    another_machine
    archives
    kill -STOP "$(server_pid)"
    RELTO_REMOTE_TIMEOUT=1s same m.o libb.a liba.a 2>err
    kill -CONT "$(server_pid)"
    count err "${RELTO_REMOTE#grpc://}" 1
    expect '.compiled == 3 and .remote == 0'
}

have_no_files() {
    local files
    files=$(find "$@" -type f) || return
    [ -z "$files" ]
}

case_interrupt_ends_remote_work() {
    up buildbox
    touch "$SERVER/hold"
    heavy_modules 3 1
    mkdir built
    RELTO_EXECUTION=remote "$RELTO" -shared f*.o -o built/out &
    link=$!
    eventually test -s "$SERVER/held"

    kill -TERM $link
    dies_of TERM wait $link
    eventually have_no_files built "$TMPDIR"

    rm "$SERVER/hold"
    same -shared f*.o
    expect '.compiled == 3'
}

case_toolchain_is_uploaded_when_workers_lack_it() {
    up buildbox
    only_remotely
    archives

    RELTO_REMOTE_LLVM=/usr/no-such-llvm same m.o libb.a liba.a 2>err
    expect '.remote == 0 and .compiled == 3'
    count err 'or to upload' 1

    export RELTO_REMOTE_LLVM=upload
    rm -r "$RELTO_CACHE_DIR"
    same m.o libb.a liba.a
    all_ran_remotely 3
    expect '.uploaded_bytes > 1e7'

    edit_big
    same m.o libb.a liba.a
    expect '.remote == 1 and .uploaded_bytes < 1e5'
}

case_as_a_distributor_with_a_cluster() {
    up buildbox
    export RELTO_EXECUTION=remote

    archives
    same_as_dtlto m.o libb.a liba.a
    all_ran_remotely 3

    another_machine
    archives
    edit_big
    RELTO_EXECUTION=both same_as_dtlto m.o libb.a liba.a
    expect '.hits == 2 and .compiled == 1'
    prints 'hi 0 8 101 26'

    bad_module
    fails 'invalid instruction' as_distributor bad.o
    count log 'invalid instruction' 1
}
