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
    RELTO_EXECUTION=remote other_targets_run_remotely thumbv7em-none-eabi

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

# With `-flto=thin`, the driver passes the target's own options to lld.
other_targets_run_remotely() {
    local target
    another_machine
    program
    for target; do
        thin --target="$target" -fPIC a.c b.c
        llvm-ar rc liba.a a.o
        ref --target="$target" -flto=thin -shared -nostdlib b.o liba.a -Wl,-e,sum -o out.ref 2>err.ref
        our --target="$target" -flto=thin -shared -nostdlib b.o liba.a -Wl,-e,sum -o out 2>err
        cmp out out.ref
        diff err err.ref
        all_ran_remotely 2
    done
}

# by_lld DRIVER TARGET ARGS...: at level 1, clang cannot stand in for these drivers.
by_lld() {
    echo 'int small(int x) { return x * 7; }' >a.c
    echo 'int small(int); int start(int c) { return small(c) + 1; }' >m.c
    thin --target="$2" a.c m.c
    "$1" m.o a.o "${@:3}"
    mv out.bin out.ref
    "shim/$1" m.o a.o "${@:3}"
    cmp out.bin out.ref
    all_ran_remotely 2
}

other_flavours_run_remotely() {
    another_machine
    "$RELTO" shim shim
    by_lld lld-link x86_64-pc-windows-msvc /opt:lldlto=1 /entry:start /subsystem:console /Brepro /out:out.bin
    by_lld ld.lld x86_64-w64-windows-gnu -m i386pep -plugin-opt=O1 -e start --no-insert-timestamp -o out.bin
    by_lld ld64.lld arm64-apple-macos12 --lto-O1 -arch arm64 -platform_version macos 12 12 -dylib -o out.bin
    by_lld wasm-ld wasm32 --lto-O1 --no-entry --export=start -o out.bin
}

# --reproduce leaves these out, or leaves their paths as they are.
paths_outside_lld_s_copy_travel() {
    echo 'int lacking(void); int kept(void) { return lacking(); }' >k.c
    clang --target=wasm32 -c k.c
    mkdir far
    llvm-ar rc far/libfar.a k.o
    echo lacking >allowed
    printf '%s\n' start:1000:10 ' 0: 1000' >profile
    by_lld lld-link x86_64-pc-windows-msvc /opt:lldlto=1 /entry:start /subsystem:console /Brepro /out:out.bin /lto-sample-profile:profile

    edit a.c 7 9
    thin --target=wasm32 a.c m.c
    llvm-ar rcT libnear.a a.o
    set -- m.o -L. -lnear -L "$PWD/far" -lfar --allow-undefined-file=allowed --lto-O1 --no-entry --export=start --export=kept -o out.bin
    wasm-ld "$@"
    mv out.bin out.ref
    shim/wasm-ld "$@"
    cmp out.bin out.ref
    all_ran_remotely 2
}

# lld selects a job's module by a part of its name.
a_job_keeps_only_its_own_module_s_words() {
    echo 'int quiet(int x) { return x + 14; }' >q.c
    echo 'int data = 14; __asm__("nop");' >d.c
    thin --target=riscv64-linux-gnu -fPIC q.c d.c
    mv d.o q.os
    ld.lld -shared q.o q.os -o out.ref 2>err.ref
    "$RELTO" -shared q.o q.os -o out 2>err
    says err 'ignoring target-abi'
    diff err err.ref
    cmp out out.ref
}

case_lld_compiles_remotely_where_clang_cannot() {
    up buildbox
    only_remotely
    other_targets_run_remotely aarch64-linux-android30 thumbv7em-none-eabi riscv64-linux-gnu
    other_flavours_run_remotely
    paths_outside_lld_s_copy_travel
    a_job_keeps_only_its_own_module_s_words

    # lld's own words, once.
    noisy_module
    thin --target=riscv64-linux-gnu -fPIC noisy.c
    ld.lld -shared noisy.o -o out.ref 2>err.ref
    "$RELTO" -shared noisy.o -o out 2>err
    says err 'mind the gap'
    diff err err.ref
    cmp out out.ref
}

case_slow_lld_compiles_remotely_on_bazel() {
    up bazel
    only_remotely
    other_flavours_run_remotely
}

# rustc's toolchain has lld and no clang.
rust_runs_remotely() {
    up "$1"
    only_remotely
    echo 'fn main() { println!("hi"); }' >m.rs

    RELTO_VERIFY=1 RELTO_REMOTE_LLVM=upload "$RELTO" "$(type -P rustc)" -O -Clto=thin m.rs -o out
    prints hi
    all_ran_remotely 1
}

case_rust_runs_remotely() { rust_runs_remotely buildbox; }
case_slow_rust_runs_remotely_on_bazel() { rust_runs_remotely bazel; }

case_jobs_that_must_stay_local_are_counted() {
    up buildbox
    only_remotely
    touch text
    echo '__asm__(".incbin \"text\"");' >i.c
    for name in a b; do
        echo "int $name(int x) { return x * 3; }" >$name.c
    done
    echo 'int a(int), b(int); int c(int x) { return a(x) + b(x); }' >c.c
    mkdir z
    thin --target=riscv64-linux-gnu -fPIC -fvisibility=protected i.c a.c b.c c.c
    mv b.o z

    # In the copy of the link, both paths start at the root.
    same --target=riscv64-linux-gnu -shared -nostdlib i.o a.o "$PWD/z/b.o" c.o
    expect '.remote == 2 and .local_only == 2 and .warnings == []'
    "$RELTO" explain >log
    says log 'i.o: its assembly reads a file'
    says log "c.o: its imports' paths would sort otherwise"
    "$RELTO" cache stats --json | jq -e '.remote_compiled == 2 and .local_only["its assembly reads a file"] == 1'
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
