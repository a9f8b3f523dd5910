# shellcheck shell=bash
# Where clang, as a back end, would not do what lld's own does.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

export RELTO_BACKEND=clang

# rust FUNCTION: compiles it to r.o.
rust() {
    echo "#![no_std] #[no_mangle] pub extern \"C\" $1" >r.rs
    rustc -O -Clinker-plugin-lto -Cpanic=abort --crate-type rlib --emit=obj r.rs -o r.o
}

case_rust_code_keeps_its_cpu_features() {
    rust 'fn zeros(n: u64) -> u32 { n.leading_zeros() }'

    for cpu in mcpu=x86-64 mcpu=haswell -mattr=+lzcnt; do
        accelerated -shared r.o -plugin-opt=$cpu
    done
}

# The inliner compares the features of caller and callee.
case_rust_code_that_c_imports_keeps_its_cpu_features() {
    rust 'fn f(n: u64) -> u32 { n.leading_zeros() }'
    echo 'int f(long); int g(long n) { return f(n) + 1; }' >a.c
    thin -fPIC a.c

    accelerated -shared -Bsymbolic a.o r.o -plugin-opt=mcpu=haswell
}

ALLOCATES='void *malloc(unsigned long); void *f(int n) { return malloc(n); }'

case_random_tokens_are_seeded_by_the_module_s_name() {
    echo "$ALLOCATES" >a.c
    thin -fPIC -fsanitize=alloc-token -Xclang -falloc-token-mode=random a.c
    cp a.o b.o

    accelerated -shared a.o
    accelerated -shared b.o
}

case_random_tokens_that_an_import_asks_for() {
    echo "$ALLOCATES" >a.c
    thin -fPIC -fsanitize=alloc-token -Xclang -falloc-token-mode=random a.c
    echo 'void *f(int), *malloc(unsigned long); void *g(int n) { return n ? f(n) : malloc(3); }' >m.c
    thin -fPIC -fsanitize=alloc-token m.c
    cp m.o n.o

    accelerated -shared -Bsymbolic m.o a.o
    accelerated -shared -Bsymbolic n.o a.o
}

case_checks_dropped_at_random_are_seeded_by_the_module_s_name() {
    repeat 20 'int f@(int x) { return __builtin_allow_runtime_check("c") ? x : @; }' >a.c
    clang -O2 -fPIC -Xclang -disable-llvm-passes -emit-llvm -c a.c -o - | opt -module-summary -module-hash -o a.o
    cp a.o b.o

    for module in a.o b.o; do
        accelerated -shared $module -mllvm -lower-allow-check-random-rate=0.5
    done
}

case_a_pipeline_that_writes_the_module_s_name() {
    echo 'int f(int x) { return x * 3; }' >a.c
    thin -fPIC a.c
    cp a.o b.o

    accelerated -shared a.o --lto-newpm-passes=debugify
    accelerated -shared b.o --lto-newpm-passes=debugify
}

case_a_kernel_s_arguments_lose_their_names() {
    echo '__attribute__((amdgpu_kernel)) void k(int *out) { *out = 1; }' >a.c
    thin --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -fno-discard-value-names a.c

    accelerated -shared a.o -plugin-opt=mcpu=gfx90a
}

case_a_partly_inlined_function_is_not_named_after_a_block() {
    cat >a.c <<END
void h(int);
int f(int x) {
    for (int i = 0; i < x; i++) { $(repeat 20 'h(@);') }
    return 0;
}
int g(int x) { return f(x) + 1; }
END

    for names in -fdiscard-value-names -fno-discard-value-names; do
        thin -fPIC -fvisibility=protected $names a.c
        accelerated -shared a.o -mllvm -enable-partial-inlining
    done
}

case_the_last_profile_wins() {
    echo 'int h(int); int hot(int x) { if (x) return h(x) + 1; return h(3) * 5; }' >a.c
    printf 'hot:100000:1000\n 0: 1000\n' >hot.prof
    printf 'hot:1:0\n 0: 0\nother:999999:9999\n 0: 99999\n' >cold.prof
    thin -g -fPIC -fprofile-sample-use=hot.prof a.c
    link=(-shared a.o -z keep-text-section-prefix)

    accelerated "${link[@]}" --lto-sample-profile=cold.prof --lto-sample-profile=
    accelerated "${link[@]}" --lto-sample-profile=hot.prof -plugin-opt=sample-profile=cold.prof
    accelerated "${link[@]}" --lto-sample-profile=missing.prof --lto-sample-profile=hot.prof
}

case_spellings_that_lld_takes() {
    program
    thin -fPIC a.c b.c

    for option in '' -long-plt -plugin-opt=thinlto-jobs=x --thinlto-cache-policy=cache_size_bytes=1G; do
        accelerated -shared a.o b.o "$option"
    done
}

case_spellings_that_lld_refuses() {
    program
    thin -fPIC a.c b.c

    for option in -thinlto-cache-dir=x -thinlto-jobs=1 --thinlto-cache-dir --lto-partitions -fat-lto-objects; do
        rejected 'unknown argument' -shared a.o b.o $option
    done

    rejected 'invalid cache policy' -shared a.o b.o --thinlto-cache-policy=prune_after=1H
}

case_messages_of_several_lines_are_parted_as_lld_parts_them() {
    for f in 1 2 3; do
        printf '%s\n' "void f$f(void) { __asm__(\".warning \\\"old\\\"\"); }" >f$f.c
    done
    thin -fPIC f*.c

    row -shared f*.o -e missing --threads=1
    says ../got/stderr old
}

case_a_verbose_link_lists_only_the_user_s_inputs() {
    echo 'void old(void) __attribute__((warning("old"))); void f(void) { old(); }' >a.c
    full -fPIC a.c

    alike -shared a.o --verbose
    succeeded
    says ../got/stderr a.o
    expect '.mode == "full"'
}

case_a_distributed_job_that_writes_other_files_is_not_cached() {
    echo 'int f(int x) { return x + 1; }' >a.c
    thin -fPIC a.c

    for option in -save-stats -fproc-stat-report=a.stats -save-stats -fproc-stat-report=a.stats; do
        ld.lld -shared a.o --thinlto-distributor="$RELTO" --thinlto-distributor-arg=distribute \
            --thinlto-remote-compiler-arg=$option -o out
        expect '.compiled == 1'
        [ -e a.stats ] || fail "$option wrote no file"
        rm a.stats
    done
}
