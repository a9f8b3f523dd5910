# shellcheck shell=bash
# The optimiser's tail in partitions: when it runs there, and that nothing of lld's result is lost.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"
# shellcheck source=tests/support/releases.sh
. "$ROOT/tests/support/releases.sh"

# stayed_in_head TEXT: partitions only generated code, for a reason that holds the text.
stayed_in_head() {
    expect ".jobs > 1 and .warnings == [] and (.tail_off | contains(\"$1\"))"
    "$RELTO" explain out >explained
    says explained "$1"
}

# is_as_fast ARGS...: in partitions, the program executes at most 0.3% more instructions than lld's.
is_as_fast() {
    local file counts=()
    need valgrind:valgrind
    ref "$@" -o want
    our "$@" -Wl,$FINEST -o out
    ran_tail
    for file in want out; do
        llvm-objcopy --strip-debug $file counted
        valgrind --tool=lackey ./counted >$file.txt 2>log
        counts+=("$(sed -n 's/.*guest instrs: *//p' log | tr -d ,)")
    done
    diff want.txt out.txt
    ((counts[1] * 1000 <= counts[0] * 1003)) || fail "${counts[1]} instructions, against lld's ${counts[0]}"
}

# ---- When it runs

case_edit_optimises_one_partition() {
    local level
    for level in 2 3; do
        repeat 12 "${HEAVY/int h/int o$level}" >a.c
        full -fPIC -O$level -g a.c
        PARTITIONS=12 split -shared -O$level a.o -flto -flto-jobs=1
        ran_tail
        mv out first
        rm -r "$RELTO_CACHE_DIR"
        PARTITIONS=12 split -shared -O$level a.o -flto -flto-jobs=2
        cmp first out

        edit a.c 'int s = 7;' 'int s = 9;'
        full -fPIC -O$level -g a.c
        PARTITIONS=12 split -shared -O$level a.o -flto
        expect '.compiled == 1'
    done
}

# Under `-O0` lld merges no strings, so the literal has one home, as all of Rust's do.
case_a_new_first_user_spares_the_others() {
    {
        echo 'void show(const char *, int *); static struct { int seen, lost; } counts;'
        echo 'void first(int *p) { show(0, p); }'
        repeat 12 'int f@(int *p) { show("shared", p); return counts.seen ^= p[@]; }'
    } >a.c
    full -fPIC a.c
    PARTITIONS=64 split -shared -Wl,-O0 a.o -flto
    edit a.c 'show(0, p);' 'show("shared", p); counts.seen += *p;'
    full -fPIC a.c
    PARTITIONS=64 split -shared -Wl,-O0 a.o -flto
    ran_tail
    expect '.jobs > 12 and .compiled <= 2'
}

# Without the tail these would call `scale` in the loop, and not be vectorised.
case_code_is_lld_s() {
    local level
    echo 'int scale(int x) { return x * 3; }' >b.c
    {
        echo 'int scale(int);'
        repeat 4 'void f@(int *p, int n) { for (int i = 0; i < n; i++) p[i] = scale(p[i]) + @; }'
        echo 'int unrolled(int *p) { int s = 0; for (int i = 0; i < 40; i++) s = scale(s) ^ p[i]; return s; }'
    } >a.c
    # shellcheck disable=SC2317 # `same_listing` calls it.
    code() { llvm-objdump -d --no-show-raw-insn --no-leading-addr "$1" | sed -E '/file format|int3|nop/d; s/0x[0-9a-f]+( <|\(%rip)/\1/; s/#.*//'; }
    for level in 2 3; do
        full -fPIC -fno-semantic-interposition -O$level a.c b.c
        both -shared -Bsymbolic --lto-O$level a.o b.o
        ran_tail
        same_listing code
    done
    says out.txt paddd
}

case_on_llvm_19() {
    use_llvm_19
    runs_tail
    # Its passes are not printed, so they are checked against those that it runs.
    ld.lld -shared a.o -mllvm -enable-loop-flatten -o want
    "$RELTO" -shared a.o -mllvm -enable-loop-flatten $FINEST -o out
    stayed_in_head 'not the usual ones of release 19'

    classes -fwhole-program-vtables
    behaves '1 20 300' m.o -Wl,--lto-whole-program-visibility
    stayed_in_head 'lld 19 lacks'
}

case_explain_says_why_it_is_off() {
    local option reason
    program
    full a.c b.c m.c
    echo 'main:1:1' >samples
    while IFS='|' read -r option reason; do
        behaves 'hi 0 8 100 26' a.o b.o m.o "-Wl,$option"
        stayed_in_head "$reason"
    done <<'END'
--lto-O1|--lto-O1 has no passes
-mllvm,-hot-cold-split|does not know the pass `hotcoldsplit`
-mllvm,-enable-module-inliner|-enable-module-inliner changes the pipeline
--lto-newpm-passes=instcombine|changes the pipeline
--lto-sample-profile=samples|--lto-sample-profile changes the pipeline
--opt-remarks-filename,remarks|takes the remarks
END
}

# Only the whole module gives the optimiser's warnings in lld's order.
case_warning_of_a_late_pass() {
    cat >a.c <<'END'
void outside(int);
void f(int n) {
#pragma clang loop vectorize(enable)
    for (int i = 0; i < n; i++) outside(i);
}
END
    repeat 3 "$HEAVY" >>a.c
    clang -O1 -flto -Xclang -disable-llvm-passes -fPIC -c a.c
    both -shared a.o
    says out.log 'loop not vectorized'
    stayed_in_head "lld's words"
}

# ---- What partitions carry

# loops FLAGS...: objects whose loops keep two variables in registers, if no pointer can reach those.
loops() {
    local start='extern unsigned pos, crc; extern unsigned char window[1 << 16]; __attribute__((noinline))'
    echo "$start void put(unsigned char *o, int n) { for (int i = 0; i < n; i++) { o[i] = window[pos++ & 65535]; crc += o[i]; } }" >a.c
    echo "$start void fill(unsigned char *p, int n) { for (int i = 0; i < n; i++) { window[pos++ & 65535] = p[i]; crc = crc * 31 + p[i]; } }" >b.c
    source_file m.c <<'END'
unsigned pos, crc;
unsigned char window[1 << 16];
void put(unsigned char *, int), fill(unsigned char *, int), *calloc(long, long);
int main(int c, char **v) {
    unsigned char *b = calloc(1, 4096);
    for (int i = 0; i < 50; i++) { b[i] = i + c; fill(b, 4000 + c); put(b, 4000 + c); }
    printf("%u\n", crc);
}
END
    full "$@" a.c b.c m.c
}

case_loops_over_globals_are_as_fast() {
    loops
    is_as_fast a.o b.o m.o
    loops -g
    is_as_fast a.o b.o m.o
    llvm-nm -S out >symbols
    has_line symbols '10000 b window$'
}

# `GlobalMerge` must not give a shadow storage of its own.
case_shared_statics_have_one_place_on_every_target() {
    local target
    for release in : use_llvm_19; do
        $release
        for target in aarch64-linux-gnu thumbv7m-none-eabi riscv32-none-elf i686-linux-gnu mips-linux-gnu; do
            loops --target=$target -O3 -fno-pic
            both a.o b.o m.o --lto-O3 -e main --unresolved-symbols=ignore-all
            ran_tail
            llvm-size -A out >sizes
            lacks sizes llvm.metadata
            [ "$(llvm-nm out | grep -cE ' (pos|crc|window)$')" = 3 ] || fail "$target: $(llvm-nm out)"
        done
    done
}

# Each way of letting an address out. The loop must then see the stores through the pointer.
case_statics_whose_addresses_escape() {
    source_file a.c <<'END'
int by_argument, by_store, by_return, by_data, by_offset[4], by_choice, other, by_number;
int *volatile kept, *table[] = {&by_data}; volatile long number; volatile int one = 1;
#define BUMP(v) APART int bump_##v(int *p, int n) { int s = 0; while (n--) { s += *(int *)&v; *p += 1; } return s; }
BUMP(by_argument) BUMP(by_store) BUMP(by_return) BUMP(by_data) BUMP(by_offset) BUMP(by_choice) BUMP(by_number)
APART void keep(int *p) { kept = p; }
APART void a(void) { keep(&by_argument); }
APART void b(void) { kept = &by_store; }
APART int *c(void) { return one ? &by_return : 0; }
APART void d(int i) { kept = table[i - 1]; }
APART void e(int i) { kept = &by_offset[i - 1]; }
APART void f(int i) { kept = i ? &by_choice : &other; }
APART void g(void) { number = (long)&by_number; }
int main(void) {
    int n = 3 + one;
    a(); printf("%d ", bump_by_argument(kept, n));
    b(); printf("%d ", bump_by_store(kept, n));
    printf("%d ", bump_by_return(c(), n));
    d(one); printf("%d ", bump_by_data(kept, n));
    e(one); printf("%d ", bump_by_offset(kept, n));
    f(one); printf("%d ", bump_by_choice(kept, n));
    g(); printf("%d", bump_by_number((int *)number, n));
}
END
    full a.c
    behaves '6 6 6 6 6 6 6' a.o
    ran_tail
}

case_constants_and_attributes_cross_partitions() {
    echo 'const int table[] = {3, 5, 7}; __attribute__((noinline)) int pure(int x) { return x * x + x / 3; }' >b.c
    source_file a.c <<'END'
extern const int table[]; int pure(int); volatile int one = 1;
APART int first(int i) { return table[i] + pure(i); }
APART int sum(int n, int x) { int s = 0; while (n--) for (int i = 0; i < 3; i++) s += s / table[i] + pure(x); return s; }
int main(void) { printf("%d %d\n", first(one), sum(50000 * one, one)); }
END
    full a.c b.c
    is_as_fast a.o b.o
}

case_instrumented_profile() {
    source_file a.c <<'END'
APART int often(int x) { return x * 3 + 1; }
APART int seldom(int x) { return x / 7; }
int (*volatile chosen)(int), (*volatile table[])(int) = {often, seldom};
END
    source_file m.c <<'END'
extern int (*volatile table[])(int);
int main(void) { int s = 0; for (int i = 0; i < 100000; i++) s = table[i % 1000 == 0](s); printf("%d\n", s); }
END
    full -fprofile-generate=raw a.c m.c
    is_as_fast -fprofile-generate a.o m.o
    llvm-profdata merge raw/* -o profile
    full -fprofile-use=profile a.c m.c
    is_as_fast a.o m.o
}

# The program gives both one address, which their declarations alone would rule out.
case_weak_definition_is_not_taken_to_differ() {
    source_file a.c <<'END'
APART int usual(void) { return 1; }
__attribute__((weak)) APART int chosen(void) { return 2; }
APART int is_usual(void) { return chosen == usual; }
int (*const table[])(void) = {chosen};
void pick(int *i) { *i = 0; }
END
    source_file b.c <<'END'
int usual(void); void pick(int *); extern int (*const table[])(void);
APART int is_listed(void) { int i; pick(&i); return table[i] == usual; }
END
    source_file m.c <<'END'
int usual(void) { return 3; } int chosen(void) __attribute__((alias("usual"))), is_usual(void), is_listed(void);
int main(void) { printf("%d %d", is_usual(), is_listed()); }
END
    full -fPIC a.c b.c
    our -shared a.o b.o -Wl,$FINEST -o lib.so
    ran_tail
    ref m.c ./lib.so -o out
    prints '1 1'
}

# Once it sees the text, the tail would call `putchar` in place of `printf`, if that name were free.
case_library_call_does_not_reach_a_namesake() {
    local text
    echo 'int printf(const char *, ...); extern const char text[]; void mark(void);
        __attribute__((noinline)) void say(void) { printf(text); } int main(void) { mark(); say(); }' >m.c
    full m.c
    while read -r text; do
        echo "long write(int, const void *, long); const char text[] = \"x\"; $text" >a.c
        full -fno-builtin-putchar a.c
        behaves '>x' a.o m.o
        behaves '>x' a.o m.o -static
    done <<'END'
__attribute__((noinline)) static int putchar(int c) { char b = c; return write(1, &b, 1); } void mark(void) { putchar('>'); }
static volatile int putchar = 1; void mark(void) { write(1, ">", putchar); }
volatile int putchar = 1; void mark(void) { write(1, ">", putchar); }
END
}

case_library_call_reaches_a_definition_that_is_inlined() {
    source_file a.c <<'END'
int puts(const char *s) { return printf("[%s]", s); }
const char text[] = "hello\n";
END
    source_file b.c <<'END'
int puts(const char *); extern const char text[];
int run(const char *s) { int n = puts(s); printf(text); return n; }
END
    echo 'int run(const char *); int main(void) { run("start"); }' >m.c
    echo '{ global: run; local: *; };' >map
    full -fPIC a.c b.c
    our -shared a.o b.o -Wl,--version-script=map,$FINEST -o lib.so
    expect '.tail_off == null'
    ref m.c ./lib.so -o out
    prints '[start][hello]'
}

case_symbols_that_the_code_generator_derives_are_lld_s() {
    features
    edit a.c 'static volatile int calls' 'static __thread volatile int calls'
    edit a.c 'void init(' 'APART void told(void) { say(); } void (*volatile later)(void) = told; void init('
    edit a.c 'feature(); say();' 'feature(); later();'
    full -fPIC -fsanitize=kcfi a.c m.c
    echo '{ global: main; local: *; };' >map
    both -shared m.o a.o --version-script=map -mllvm -emulated-tls
    lacks_features
    same_listing llvm-nm -j
}

# classes FLAGS...: m.o, with virtual calls and an indirect one. Given an argument, it calls wrongly.
classes() {
    cat >m.cc <<'END'
extern "C" int printf(const char *, ...);
#define APART __attribute__((noinline, used))
struct Only { APART virtual int f() { return 1; } };
struct Base { virtual int g() { return 10; } };
struct Derived : Base { int g() override { return 20; } };
APART int call(Only *p) { return p->f(); }
APART int call(Base *p) { return p->g(); }
APART int hundreds(int x) { return x * 100; }
APART int indirect(int (*f)(int)) { return f(3); }
int main(int c, char **) {
    static Only only; static Base base; static Derived derived;
    Base *volatile some = c > 5 ? &base : c > 1 ? (Base *)&only : &derived;
    printf("%d %d %d", call(&only), call(some), indirect(hundreds));
}
END
    full -fno-rtti -fno-threadsafe-statics -fvisibility=hidden "$@" m.cc
}

case_whole_program_devirtualisation() {
    classes -fwhole-program-vtables
    behaves '1 20 300' m.o -Wl,--lto-whole-program-visibility
    ran_tail
    llvm-objdump -d --disassemble-symbols=_Z4callP4Only out >code
    has_no_line code '(call|jmp)q?\s+\*'
}

case_control_flow_integrity() {
    classes -fsanitize=cfi-vcall,cfi-icall -fno-sanitize-ignorelist
    behaves '1 20 300' m.o
    ran_tail
    dies_of ILL ./out wrongly
}

# ---- What dies in the tail

# features FLAGS...: m.o and a.o. Only late passes find that nothing calls `feature`, or what it leads to.
features() {
    echo 'struct cfg { int on; }; void init(struct cfg *), use(struct cfg *); int main(void) { struct cfg c; init(&c); use(&c); return 0; }' >m.c
    cat >a.c <<'END'
#define APART __attribute__((noinline))
struct cfg { int on; }; int missing(const char *), puts(const char *); void pong(int);
static volatile int calls;
__attribute__((warning("a dead call"))) void warned(void);
APART __attribute__((section(".text.fast"))) void ping(int n) { if (missing("only for the dead")) pong(n - calls++); }
APART void pong(int n) { if (n + calls) ping(n - 1); warned(); }
void (*const handlers[])(int) = {ping, pong};
APART void feature(void) { handlers[missing("") & 1](3); }
APART __attribute__((section(".text.fast"))) void say(void) { puts("ok"); }
void init(struct cfg *c) { c->on = 0; }
void use(struct cfg *c) { if (c->on) feature(); say(); }
END
    full "$@" m.c a.c
}

lacks_features() {
    ran_tail
    llvm-nm out >symbols
    has_no_line symbols 'missing|feature|ping|pong|handlers|calls|relto'
    llvm-objcopy -O binary out image
    lacks image 'only for the dead'
}

case_functions_that_die_late() {
    local debug
    for debug in -g0 -g; do
        features $debug
        behaves ok m.o a.o
        lacks_features
        behaves ok m.o a.o -Wl,--gc-sections
        lacks_features
    done
    llvm-dwarfdump --verify --quiet out
}

# lld collects no section of this name.
case_dead_entry_of_a_table_is_gone() {
    features
    source_file a.c <<'END'
struct cfg { int on; };
static void hook(void) { printf("hook "); }
void (*volatile entry)(void) __attribute__((section(".init_array"))) = hook;
__attribute__((noinline)) void feature(void) { entry(); }
void init(struct cfg *c) { c->on = 0; }
void use(struct cfg *c) { if (c->on) feature(); printf("ok%d", c->on); }
END
    full a.c
    behaves ok0 a.o m.o -Wl,--gc-sections
    ran_tail
}

# A pass before the inliner must fold the comparison, for `globalopt` to find that nothing sets the flag.
case_flag_that_is_never_set() {
    echo 'const char mode[] = "release";' >a.c
    source_file b.c <<'END'
int strcmp(const char *, const char *); extern const char mode[]; void missing(void); static int debugging;
void init(void) { if (!strcmp(mode, "debug")) debugging = 1; }
int work(int x) { if (debugging) missing(); return x + 1; }
END
    echo '{ global: init; work; local: *; };' >map
    full -fPIC a.c b.c
    both -shared a.o b.o --version-script=map
    ran_tail
    same_listing llvm-nm -Dj
}

case_static_that_only_a_note_names_is_kept() {
    source_file a.c <<'END'
static int handler(int x) { return x + 1; }
int main(void) { __asm__ volatile(".pushsection .meta,\"\",@progbits\n.quad %c0\n.popsection" : : "i"(handler)); }
END
    full a.c
    both a.o -e main
    ran_tail
    same_listing llvm-nm -j
}

case_library_gains_no_undefined_symbol() {
    features -fPIC -g
    echo '{ global: main; local: *; };' >map
    both -shared m.o a.o --version-script=map --gc-sections
    lacks_features
    same_listing llvm-nm -Dj
}

case_firmware_is_as_small() {
    local level
    cat >script <<'END'
MEMORY { FLASH : ORIGIN = 0x8000000, LENGTH = 64K RAM : ORIGIN = 0x20000000, LENGTH = 4K }
SECTIONS { .text : { KEEP(*(.text.fast)) *(.text*) *(.rodata*) } > FLASH .bss : { *(.bss*) } > RAM /DISCARD/ : { *(.ARM.exidx*) } }
END
    # shellcheck disable=SC2317 # `same_listing` calls it.
    sizes() { llvm-size "$1" | cut -f 1-3; }
    for level in -Os -Oz; do
        features --target=thumbv7m-none-eabi $level
        both m.o a.o -e main -T script --gc-sections --defsym=puts=0x101
        lacks_features
        same_listing sizes
    done
}

# `keep` is not in any object's way to the roots, yet LLVM keeps it, and so what it calls.
case_static_that_only_seems_dead() {
    features
    cat >>a.c <<'END'
APART int far(int x) { return x * calls; }
END
    edit a.c 'void (*const handlers' 'int far(int); APART __attribute__((used)) static int keep(int x) { return far(x) + 1; }
void (*const handlers'
    edit a.c '(3); }' '(keep(3)); }'
    full a.c
    both m.o a.o -e main --defsym=puts=main
    ran_tail
    same_listing llvm-nm -j
}

# A partition has no copy of so large a table, so only the whole program loses the call.
case_reference_that_only_the_whole_program_loses() {
    cat >a.c <<'END'
const char flags[100000] = {[99999] = 1};
__attribute__((noinline, used)) int flag(int i) { return flags[i]; }
void choose(int *at) { *at = 5; }
END
    source_file m.c <<'END'
extern const char flags[]; void missing(void), choose(int *);
int main(void) { int at; choose(&at); if (flags[at]) missing(); printf("ok"); }
END
    full a.c m.c
    behaves ok a.o m.o
    stayed_in_head 'the link failed'
    behaves ok a.o m.o -Wl,--warn-unresolved-symbols,-z,now
}

# ---- Faults

# lld_that_fails WORD HOW: fault.so, which runs the C code HOW in a program whose command line has the word.
lld_that_fails() {
    cat >fault.c <<END
#include <signal.h>
#include <string.h>
#include <unistd.h>
__attribute__((constructor)) static void start(int count, char **words) {
    while (count--) if (strstr(words[count], "$1")) $2;
}
END
    clang -shared -fPIC fault.c -o fault.so
}

case_failed_step_gives_an_unsplit_link() {
    local word how
    repeat 6 "$HEAVY" >a.c
    full -fPIC a.c
    ld.lld -shared a.o -o want
    for word in -print-pipeline-passes -icp-lto -thinlto-assume-merged; do
        for how in 'raise(SIGSEGV)' '_exit(1)'; do
            lld_that_fails "$word" "$how"
            rm -rf "$RELTO_CACHE_DIR"
            LD_PRELOAD=$PWD/fault.so "$RELTO" -shared a.o $FINEST -o out 2>log
            cmp want out
            expect '.jobs == 1 and (.warnings | length) == 1'
            says log 'linking without partitions'
        done
    done
}
