# shellcheck shell=bash
# Each back end must give lld's own bytes under every option, and each option must reach the key.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

# varied FLAGS...: two modules with something for most options to act on.
varied() {
    cat >a.c <<'END'
int counter, table[64];
__thread int tls;
void sink(int), stop(void) __attribute__((cold));
__attribute__((constructor)) static void start(void) { sink(1); }
__attribute__((noinline)) static int inner(int x) { return x * 7 + tls++; }
int small(int x) { if (x == 99) stop(); return inner(x) + counter++; }
__attribute__((noinline)) float sum(float *p, int n) { float s = 0; while (n--) s += p[n] * p[0]; return s; }
END
    cat >m.c <<'END'
extern int counter, table[], outside;
extern __thread int tls;
int small(int);
float sum(float *, int);
void sink(int);
int main(int c, char **v) {
    for (int i = 0; i < c; i++) table[i] += i * c;
    switch (c) { case 1: sink(3); case 2: sink(tls); case 3: sink(outside); case 5: sink(table[c]); }
    return small(c) + counter + sum((float *)v, c);
}
END
    thin -fPIC "$@" a.c m.c
}

# with OPTIONS...: a `row` for a.o and m.o.
with() { row "${BARE[@]}" -z undefs "$@" a.o m.o; }

case_kinds_of_output() {
    varied -g

    with -pie
    with -no-pie
    with -shared
    with -r
    with -pie --icf=safe --gc-sections
}

case_relocatable_output_without_pic() {
    varied -fno-pic

    with -r
}

case_levels() {
    varied -g

    for level in --lto-O{0,1,2,3} --lto-CGO0; do
        with "$level"
    done
}

case_levels_with_a_code_model() {
    varied -mcmodel=large

    with -pie --lto-O1
    with -pie --lto-O2
}

case_options_that_clang_spells_differently() {
    varied -g

    with --plugin-opt=mcpu=x86-64-v3
    with --plugin-opt=-mattr=+avx2
    with --plugin-opt=-code-model=large
    with --plugin-opt=-debugger-tune=lldb
    with --plugin-opt=-emulated-tls
    with -shared --plugin-opt=-enable-tlsdesc
    with -r --plugin-opt=-crel
    with -r --plugin-opt=-x86-relax-relocations=0
    with --plugin-opt=-stack-size-section
    with --plugin-opt=-use-ctors
    with --plugin-opt=-emit-call-site-info
}

case_options_that_llvm_reads() {
    varied -g

    with -pie
    with -pie --plugin-opt=-inline-threshold=0
    with -pie -mllvm -align-all-functions=6
    with -pie --plugin-opt=-generate-arange-section
    with -pie -mllvm -import-instr-limit=0
}

case_options_that_clang_lacks() {
    varied

    with -pie
    with -pie --lto-newpm-passes=globaldce
    with -pie --lto-aa-pipeline=basic-aa
    with -pie -mllvm -fp-contract=fast
}

case_basic_block_sections() {
    varied

    with --lto-basic-block-sections=all
    with --lto-basic-block-address-map
    with --lto-basic-block-sections=all --lto-unique-basic-block-section-names

    for block in 1 2; do
        printf 'v1\nf main\nc 0 %s\n' $block >list
        with --lto-basic-block-sections=list
        cp out out$block
    done
    differ out1 out2
}

case_other_targets() {
    varied -g --target=aarch64-linux-gnu
    with -no-pie
    with -shared --lto-O3
    with -pie --lto-O1 --plugin-opt=mcpu=cortex-a53

    for target in i686-linux-gnu armv7a-linux-gnueabihf riscv64-linux-gnu; do
        varied --target=$target
        with -shared
    done
}

case_split_dwarf() {
    varied -g -gsplit-dwarf

    with --plugin-opt=dwo_dir=side/one
    with --plugin-opt=dwo_dir=side/two
    with --plugin-opt=dwo_dir=side/one --lto-O1
    [ -s ../got/side/one/2.dwo ]

    # The files are numbered by the order of the modules.
    row "${BARE[@]}" --plugin-opt=dwo_dir=side/one m.o a.o
}

case_remarks() {
    varied -gline-tables-only

    with --opt-remarks-filename side/r
    with --opt-remarks-filename side/s --opt-remarks-passes inline --opt-remarks-format yaml
    says ../got/side/s.thin.2.yaml Inlined

    # The files are numbered by the order of the modules.
    row "${BARE[@]}" --opt-remarks-filename side/r m.o a.o
}

# hot FUNCTION: writes ./profile.
hot() { printf '%s:90000:5000\n 0: 5000\n 1: 5000\n 2: 5000\n 3: 5000\n' "$1" >profile; }

case_sample_profile() {
    hot other
    varied -gline-tables-only -fprofile-sample-use=profile
    with -r --lto-sample-profile=profile
    cp out first

    hot main
    with -r --lto-sample-profile=profile
    differ out first

    with --lto-sample-profile=profile --plugin-opt=-split-machine-functions
    with --lto-sample-profile=profile --lto-O1
}

# driven ARGS...: like `row`, for a link that clang drives.
driven() {
    local backend
    outcome want ref -flto=thin "$@"
    succeeded

    for backend in clang lld clang; do
        RELTO_BACKEND=$backend RELTO_CACHE_DIR=$RELTO_CACHE_DIR/$backend agrees our -flto=thin "$@"
        expect '.mode == "thin"'
    done
    expect '.hits == .jobs'
}

built_with() {
    thin "$@" a.c b.c m.c
    driven "$@" a.o b.o m.o
}

case_instrumented_and_context_sensitive_profiles() {
    program

    built_with -fprofile-generate
    LLVM_PROFILE_FILE=plain.raw prints 'hi 0 8 100 26'

    llvm-profdata merge plain.raw -o profile
    built_with -fprofile-use=profile -fcs-profile-generate
    LLVM_PROFILE_FILE=cs.raw prints 'hi 0 8 100 26'

    llvm-profdata merge plain.raw cs.raw -o profile
    built_with -fprofile-use=profile

    # Only the profile changes.
    llvm-profdata merge plain.raw --weighted-input=1000,cs.raw -o profile
    driven -fprofile-use=profile a.o b.o m.o
}

case_sanitizers() {
    varied -g -fsanitize=address,undefined
    with -pie

    varied -g -fsanitize=thread
    with -pie

    varied --target=aarch64-linux-gnu -fsanitize=hwaddress
    with -pie
}

case_control_flow_integrity() {
    cat >a.c <<'END'
int one(void) { return 1; }
int two(void) { return 2; }
int (*pick(int c))(void) { return c ? one : two; }
END
    cat >m.c <<'END'
int one(void), (*pick(int))(void);
int main(int c, char **v) { return pick(c)() - one(); }
END
    cfi=(-fsanitize=cfi-icall -fvisibility=hidden)
    thin "${cfi[@]}" a.c m.c

    driven "${cfi[@]}" a.o m.o
    prints ''

    edit a.c 'c ? one : two' 'c > 1 ? two : one'
    thin "${cfi[@]}" a.c
    llvm-ar rc lib.a a.o
    driven "${cfi[@]}" m.o lib.a
    prints ''
}

# virtual_calls FLAGS...: unless SECOND is 1, only one class is ever made.
virtual_calls() {
    cat >b.h <<'END'
struct B { virtual int f(int) = 0; virtual int k() = 0; };
B *make(int);
END
    cat >a.cc <<'END'
#include "b.h"
namespace { struct D : B { int f(int x) override { return x + 4; } int k() override { return 1; } } d; }
struct E : B { int f(int x) override { return x * 3; } int k() override { return 2; } };
B *make(int c) { return SECOND && c > 3 ? (B *)new E : &d; }
END
    cat >m.cc <<'END'
#include "b.h"
extern B *volatile kept;
B *volatile kept;
int main(int c, char **) { kept = make(c); return kept->f(c) + kept->k(); }
END
    thin -fwhole-program-vtables "$@" a.cc m.cc
}

case_whole_program_devirtualisation() {
    for second in 0 1; do
        virtual_calls -DSECOND=$second -fvisibility=hidden -fsplit-lto-unit
        with -pie

        virtual_calls -DSECOND=$second -fno-split-lto-unit
        with -pie --lto-whole-program-visibility
    done
    with -pie

    virtual_calls -DSECOND=1 -fvisibility=hidden -fsanitize=cfi-vcall
    with -pie
}

case_unified_lto() {
    varied -funified-lto

    with -pie
    with -pie --lto=thin
}

case_mixed_with_full_lto() {
    varied
    echo 'int outside = 3; void sink(int x) { outside += x; }' >f.c
    full -fPIC f.c
    llvm-ar rc lib.a f.o

    with -pie f.o
    with -pie lib.a -Map=side/map
    with -shared f.o

    full -g -gsplit-dwarf -fPIC f.c
    with -pie f.o --plugin-opt=dwo_dir=side/dwo
    with -pie f.o --opt-remarks-filename side/r
}

# The plugin declares the little that it needs of LLVM, whose headers take long to compile.
case_pass_plugin() {
    cat >plugin.c <<'END'
struct Info { unsigned api; const char *name, *version; void (*add)(void *), *more; };
void LLVMParseCommandLineOptions(int, const char **, const char *);

static void add(void *builder) {
    static int done;
    const char *words[] = {"plugin", OPTION};
    if (!done++) LLVMParseCommandLineOptions(2, words, "");
}

struct Info llvmGetPassPluginInfo(void) { return (struct Info){2, "test", "1", add}; }
END
    echo 'int f(void) { return 1; } int g(void) { return 2; }' >a.c
    thin a.c

    for power in 6 7; do
        ref -shared -fPIC -DOPTION="\"-align-all-functions=$power\"" plugin.c -o plugin.so
        row -shared a.o --load-pass-plugin=./plugin.so
        cp out out$power
    done
    differ out6 out7

    # The plugin stays as it is, and a library that it loads changes.
    for power in 6 7; do
        echo "const char option[] = \"-align-all-functions=$power\";" >option.c
        ref -shared -fPIC option.c -o liboption.so
        [ -e outer.so ] || ref -shared -fPIC -DOPTION='({ extern const char option[]; option; })' plugin.c \
            -L. -loption -Wl,-rpath,"$PWD" -o outer.so
        accelerated -shared a.o --load-pass-plugin=./outer.so
        cmp out out$power
    done

    # A library that the user preloads overrides it.
    for power in 6 7; do
        ref -shared -fPIC -xc - -o first.so <<<"const char option[] = \"-align-all-functions=$power\";"
        LD_PRELOAD=$PWD/first.so accelerated -shared a.o --load-pass-plugin=./outer.so
        cmp out out$power
    done

    mkdir 'my plugins'
    cp outer.so 'my plugins'
    accelerated -shared a.o '--load-pass-plugin=my plugins/outer.so'

    cp outer.so 'my outer.so'
    passed_on 'cannot be listed' -shared a.o '--load-pass-plugin=./my outer.so'
}
