# shellcheck shell=bash
# Each back end must give lld's own bytes under every option, and each option must reach the key.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

# Two modules with something for most options to act on.
varied() {
    echo 'int counter, table[64]; __thread int tls; void sink(int), stop(void) __attribute__((cold));
          __attribute__((constructor)) static void start(void) { sink(1); }
          __attribute__((noinline)) static int inner(int x) { return x * 7 + tls++; }
          int small(int x) { if (x == 99) stop(); return inner(x) + counter++; }
          __attribute__((noinline)) float sum(float *p, int n) { float s = 0; while (n--) s += p[n] * p[0]; return s; }' >a.c
    echo 'extern int counter, table[], outside; extern __thread int tls; int small(int); float sum(float *, int);
          void sink(int); int main(int c, char **v) {
            for (int i = 0; i < c; i++) table[i] += i * c;
            switch (c) { case 1: sink(3); case 2: sink(tls); case 3: sink(outside); case 5: sink(table[c]); }
            return small(c) + counter + sum((float *)v, c); }' >m.c
    thin -fPIC "$@" a.c m.c
}

# rows FLAGS...: a row for each argument, which may hold several words.
rows() {
    local flags words
    for flags; do
        read -ra words <<<"$flags"
        row "${BARE[@]}" -z undefs "${words[@]}" a.o m.o
    done
}

case_kinds_of_output() { varied -g; rows -pie -no-pie -shared -r '-pie --icf=safe --gc-sections'; }

case_relocatable_output_without_pic() { varied -fno-pic; rows -r; }

case_levels() { varied -g; rows --lto-O{0,1,2,3} --lto-CGO0; }

case_levels_with_a_code_model() { varied -mcmodel=large; rows '-pie --lto-O1' '-pie --lto-O2'; }

case_options_that_clang_spells_differently() {
    varied -g
    rows --plugin-opt={mcpu=x86-64-v3,-mattr=+avx2,-code-model=large,-debugger-tune=lldb,-emulated-tls} \
        '-shared --plugin-opt=-enable-tlsdesc' '-r --plugin-opt=-crel' '-r --plugin-opt=-x86-relax-relocations=0' \
        --plugin-opt={-stack-size-section,-use-ctors,-emit-call-site-info}
}

case_options_that_llvm_reads() {
    varied -g
    rows -pie '-pie --plugin-opt=-inline-threshold=0' '-pie -mllvm -align-all-functions=6' \
        '-pie --plugin-opt=-generate-arange-section' '-pie -mllvm -import-instr-limit=0'
}

case_options_that_clang_lacks() {
    varied; rows -pie '-pie --lto-newpm-passes=globaldce' '-pie --lto-aa-pipeline=basic-aa' '-pie -mllvm -fp-contract=fast'
}

case_basic_block_sections() {
    varied
    rows --lto-basic-block-{sections=all,address-map} '--lto-basic-block-sections=all --lto-unique-basic-block-section-names'
    for blocks in '0 1' '0 2'; do printf 'v1\nf main\nc %s\n' "$blocks" >list; rows --lto-basic-block-sections=list; done
}

case_other_targets() {
    varied -g --target=aarch64-linux-gnu; rows -no-pie '-shared --lto-O3' '-pie --lto-O1 --plugin-opt=mcpu=cortex-a53'
    for target in i686-linux-gnu armv7a-linux-gnueabihf riscv64-linux-gnu; do varied --target=$target; rows -shared; done
}

case_split_dwarf() {
    varied -g -gsplit-dwarf; rows --plugin-opt=dwo_dir=side/{one,two} '--plugin-opt=dwo_dir=side/one --lto-O1'
    [ -s ../got/side/one/2.dwo ]
    row "${BARE[@]}" --plugin-opt=dwo_dir=side/one m.o a.o
}

case_remarks() {
    varied -gline-tables-only
    rows '--opt-remarks-filename side/r' '--opt-remarks-filename side/s --opt-remarks-passes inline --opt-remarks-format yaml'
    says ../got/side/s.thin.2.yaml Inlined
    row "${BARE[@]}" --opt-remarks-filename side/r m.o a.o
}

case_sample_profile() {
    profile() { printf '%s:90000:5000\n 0: 5000\n 1: 5000\n 2: 5000\n 3: 5000\n' "$1" >profile; }
    profile other; varied -gline-tables-only -fprofile-sample-use=profile
    rows '-r --lto-sample-profile=profile'; cp out first
    profile main; rows '-r --lto-sample-profile=profile'; refuse cmp -s out first
    rows '--lto-sample-profile=profile --plugin-opt=-split-machine-functions' '--lto-sample-profile=profile --lto-O1'
}

# driven FLAGS...: `program`, linked by clang under each back end.
driven() {
    local backend
    outcome want ref -flto=thin "$@"; succeeded
    for backend in clang lld clang; do
        RELTO_BACKEND=$backend RELTO_CACHE_DIR=$RELTO_CACHE_DIR/$backend agrees our -flto=thin "$@"
        expect '.mode == "thin"'
    done
    expect '.hits == .jobs'
}

case_instrumented_and_context_sensitive_profiles() {
    program; built_with() { thin "$@" a.c b.c m.c; driven "$@" a.o b.o m.o; }
    built_with -fprofile-generate
    LLVM_PROFILE_FILE=plain.raw prints 'hi 0 8 100 26'; llvm-profdata merge plain.raw -o profile
    built_with -fprofile-use=profile -fcs-profile-generate
    LLVM_PROFILE_FILE=cs.raw prints 'hi 0 8 100 26'; llvm-profdata merge plain.raw cs.raw -o profile
    built_with -fprofile-use=profile
    llvm-profdata merge plain.raw --weighted-input=1000,cs.raw -o profile
    driven -fprofile-use=profile a.o b.o m.o
}

case_sanitizers() {
    for sanitizers in address,undefined thread; do varied -g -fsanitize=$sanitizers; rows -pie; done
    varied --target=aarch64-linux-gnu -fsanitize=hwaddress; rows -pie
}

case_control_flow_integrity() {
    echo 'int one(void) { return 1; } int two(void) { return 2; } int (*pick(int c))(void) { return c ? one : two; }' >a.c
    echo 'int one(void), (*pick(int))(void); int main(int c, char **v) { return pick(c)() - one(); }' >m.c
    cfi=(-fsanitize=cfi-icall -fvisibility=hidden); thin "${cfi[@]}" a.c m.c
    driven "${cfi[@]}" a.o m.o; prints ''
    sed -i 's/c ? one : two/c > 1 ? two : one/' a.c; thin "${cfi[@]}" a.c; llvm-ar rc lib.a a.o
    driven "${cfi[@]}" m.o lib.a; prints ''
}

virtual_calls() {
    echo 'struct B { virtual int f(int) = 0; virtual int k() = 0; }; B *make(int);' >b.h
    echo '#include "b.h"
          namespace { struct D : B { int f(int x) override { return x + 4; } int k() override { return 1; } } d; }
          struct E : B { int f(int x) override { return x * 3; } int k() override { return 2; } };
          B *make(int c) { return SECOND && c > 3 ? (B *)new E : &d; }' >a.cc
    echo '#include "b.h"
          extern B *volatile kept; B *volatile kept;
          int main(int c, char **) { kept = make(c); return kept->f(c) + kept->k(); }' >m.cc
    thin -fwhole-program-vtables "$@" a.cc m.cc
}

case_whole_program_devirtualisation() {
    for second in 0 1; do
        virtual_calls -DSECOND=$second -fvisibility=hidden -fsplit-lto-unit; rows -pie
        virtual_calls -DSECOND=$second -fno-split-lto-unit; rows '-pie --lto-whole-program-visibility'
    done
    rows -pie
    virtual_calls -DSECOND=1 -fvisibility=hidden -fsanitize=cfi-vcall; rows -pie
}

case_unified_lto() { varied -funified-lto; rows -pie '-pie --lto=thin'; }

case_mixed_with_full_lto() {
    varied; echo 'int outside = 3; void sink(int x) { outside += x; }' >f.c; full -fPIC f.c; llvm-ar rc lib.a f.o
    rows '-pie f.o' '-pie lib.a -Map=side/map' '-shared f.o'
    full -g -gsplit-dwarf -fPIC f.c; rows '-pie f.o --plugin-opt=dwo_dir=side/dwo' '-pie f.o --opt-remarks-filename side/r'
}

# The plugin declares the little that it needs of LLVM, whose headers take long to compile.
case_pass_plugin() {
    echo 'struct Info { unsigned api; const char *name, *version; void (*add)(void *), *more; };
          void LLVMParseCommandLineOptions(int, const char **, const char *);
          static void add(void *builder) {
            static int done; const char *words[] = {"plugin", OPTION};
            if (!done++) LLVMParseCommandLineOptions(2, words, ""); }
          struct Info llvmGetPassPluginInfo(void) { return (struct Info){2, "test", "1", add}; }' >plugin.c
    echo 'int f(void) { return 1; } int g(void) { return 2; }' >a.c; thin a.c
    for power in 6 7; do
        ref -shared -fPIC -DOPTION="\"-align-all-functions=$power\"" plugin.c -o plugin.so
        row -shared a.o --load-pass-plugin=./plugin.so; cp out out$power
    done
    refuse cmp -s out6 out7
}
