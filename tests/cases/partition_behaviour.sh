# shellcheck shell=bash disable=SC2016,SC2028 # The dollars and escapes are for the compiler and gdb.
# A program in partitions behaves as the one that lld makes whole.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

# lld defines these only if something names them before LTO.
TARGET_SYMBOLS=(-u .TOC. -u _gp_disp)

# count TEXT COMMAND...: how often the command prints the text.
count() { "${@:2}" | { grep -aoF -- "$1" || true; } | wc -l; }

# ---- Symbols that the code generator names

case_static_hook_that_the_code_generator_calls() {
    source_file a.c <<'END'
static volatile int n;
__attribute__((no_instrument_function, used)) static void __cyg_profile_func_enter(void *a, void *b) { n++; }
APART int f(void) { return n; }
APART int g(void) { return f() * 2; }
int main(void) { printf("%d\n", g() / 2); }
END
    full -finstrument-functions-after-inlining a.c
    behaves 3 a.o
    was_split
}

case_trap_function() {
    source_file a.c <<'END'
void exit(int);
__attribute__((noinline)) void panic(void) { printf("panic"); exit(0); }
APART int check(int c) { if (c > 9) panic(); return c; }
APART int f(int c) { if (c == 1) __builtin_trap(); return c; }
int main(int c, char **v) { return f(check(c)); }
END
    full -ftrap-function=panic a.c
    behaves panic a.o
    was_split
}

case_static_stack_guard_and_its_failure_function() {
    source_file a.c <<'END'
void exit(int);
__attribute__((used)) static volatile long __stack_chk_guard = 5;
__attribute__((used, no_stack_protector)) static void __stack_chk_fail(void) { printf("caught"); exit(0); }
APART void change(void) { __stack_chk_guard++; }
int main(void) { change(); return 1; }
END
    full -fstack-protector-all -mstack-protector-guard=global a.c
    behaves caught a.o
    was_split
}

case_hook_that_assembly_defines() {
    source_file a.c <<'END'
__asm__(".text\n__fentry__: incl calls(%rip)\nret");
__attribute__((used)) volatile int calls;
APART int f(void) { return calls; }
int main(void) { printf("%d\n", f()); }
END
    full -pg -mfentry a.c
    behaves 2 a.o
    was_split
}

case_static_library_function_on_other_targets() {
    source_file a.c <<'END'
APART static double fmod(double a, double b) { return a; }
double f(double a, double b) { return __builtin_elementwise_fmod(a, b); }
double g(double a, double b) { return __builtin_elementwise_fmod(b, a); }
END
    local target
    for target in i686 aarch64 aarch64_be armv7 powerpc riscv64 loongarch64 mips mips64el s390x; do
        full --target=$target-linux-gnu -fPIC -fno-math-errno a.c
        both -shared a.o "${TARGET_SYMBOLS[@]}"
        was_split
        diff <(llvm-nm -Dj want) <(llvm-nm -Dj out)
    done
}

case_weak_declaration_covers_the_code_generator_s_call() {
    source_file a.c <<'END'
__attribute__((weak)) void panic(void);
void *address(void) { return panic; }
void f(void) { __builtin_trap(); }
END
    full -fPIC -ftrap-function=panic a.c
    both -shared -z defs a.o
    was_split
    diff <(llvm-nm -Du want) <(llvm-nm -Du out)
}

case_relocatable_link_keeps_a_hook_local() {
    source_file a.c <<'END'
APART static void panic(void) { printf("panic"); }
void f(void) { __builtin_trap(); }
END
    full -ftrap-function=panic a.c
    both -r a.o
    stayed_whole panic
    cmp want out
}

case_alias_of_an_emulated_thread_local() {
    source_file a.c <<'END'
__thread volatile int real = 4;
extern __thread volatile int nickname __attribute__((weak, alias("real")));
APART void bump(void) { real++; }
APART int get(void) { return nickname; }
int main(void) { bump(); printf("%d\n", get()); }
END
    full -femulated-tls -fPIC a.c
    behaves 5 a.o -rdynamic -Wl,-plugin-opt=-emulated-tls
    was_split
}

case_arm_cleanups_end_as_the_personality_needs() {
    cat >a.cc <<'END'
extern "C" __attribute__((visibility("hidden"))) int __gxx_personality_v0(...) { return 0; }
struct Guard { ~Guard(); };
void may_throw();
void f() { Guard guard; may_throw(); }
void g() { Guard guard; may_throw(); may_throw(); }
int h(int x) { return x * 3; }
END
    full --target=armv7-linux-gnueabihf -fPIC a.cc
    both -shared a.o
    was_split
    diff <(llvm-nm -Duj want) <(llvm-nm -Duj out)
}

case_linker_script_places_a_shared_static() {
    source_file a.c <<'END'
static volatile int count = 1;
APART static int helper(int x) { return x + count; }
int f(int x) { return helper(x) + count; }
END
    echo 'SECTIONS { .fast : { *(.text.helper) } .kept : { *(.data.count) } } INSERT AFTER .bss' >script
    full -fPIC a.c
    both -shared a.o -T script
    was_split
    llvm-objdump -t out >symbols
    grep -q '\.fast.*helper' symbols
    grep -q '\.kept.*count' symbols
}

# ---- Constants

string_users() {
    source_file a.c <<'END'
static const char *const fallback = "no name given";
const char *volatile name, *volatile other;
APART void reset(void) { name = fallback; other = "a"; }
APART int has_default(void) { other = "b"; return name == fallback; }
APART void copy(char *to, int n) { __builtin_memcpy(to, fallback, n); }
END
}

case_string_constant_has_one_address() {
    string_users
    local target
    for target in powerpc64le powerpc x86_64 i686 aarch64 armv7 riscv64 loongarch64 mips64el s390x; do
        full --target=$target-linux-gnu -fPIC a.c
        both -shared a.o "${TARGET_SYMBOLS[@]}"
        was_split
        [ "$(count 'no name given' cat out)" = 1 ] || fail "$target copies the string"
    done
}

case_string_has_one_address_where_the_linker_merges_none() {
    string_users
    echo 'int main(void) { reset(); printf("%d\n", has_default()); }' >>a.c
    full a.c
    behaves 1 a.o -Wl,-O0
    was_split
    both a.o --unique --unresolved-symbols=ignore-all -e main
    was_split
    [ "$(count 'no name given' cat out)" = 1 ]
    both -r a.o
    was_split
    mv out whole.o
    behaves 1 whole.o -Wl,-O0
}

case_string_has_one_address_under_global_merging() {
    string_users
    full --target=aarch64-linux-gnu -fPIC a.c
    both -shared a.o -mllvm -aarch64-enable-global-merge -mllvm -global-merge-on-const -mllvm -global-merge-all-const
    was_split
    [ "$(count 'no name given' cat out)" = 1 ]
}

# ---- Tables

# in_turn TEMPLATE: three functions from the template, with others between them. # numbers them.
in_turn() {
    local i
    for i in 1 2 3; do
        echo "${1//#/$i}"
        echo "define void @other$i() { ret void }"
    done
}

case_stack_map_table_is_whole() {
    local call
    for call in '(i64, i32, ...) @llvm.experimental.stackmap(i64 #, i32 0, i32 %x)' \
        '(i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(i64 #, i32 16, ptr null, i32 0, i32 %x)' \
        '%callee() ["deopt"(i32 %x)]'; do
        in_turn "define void @f#(i32 %x, ptr %callee) { call void $call ret void }" | module
        both a.o -e f1 --export-dynamic -pie -z notext
        was_split
        llvm-readobj --stackmap out >table
        says table 'Num Records: 3'
    done
}

case_fault_map_table_is_whole() {
    in_turn 'define i32 @f#(ptr %p) {
        %null = icmp eq ptr %p, null
        br i1 %null, label %no, label %yes, !make.implicit !{}
        no: ret i32 #
        yes: %x = load i32, ptr %p
        ret i32 %x }' | module
    both a.o -e f1 --export-dynamic -pie -z notext -mllvm -enable-implicit-null-checks
    was_split
    llvm-objdump --fault-map-section out >table
    says table 'NumFunctions: 3'
}

case_ocaml_frame_table_is_lld_s() {
    in_turn 'define void @f#(ptr %callee) gc "ocaml" { call void %callee() ret void }' | module
    both -shared a.o -z notext
    stayed_whole 'garbage collector'
    cmp want out
}

case_shadow_stack_has_one_chain() {
    in_turn 'define void @f#(ptr %callee) gc "shadow-stack" {
        %root = alloca ptr
        call void @llvm.gcroot(ptr %root, ptr null)
        call void %callee()
        ret void }' | module
    both -shared a.o
    was_split
    expect 'any(.kept_together[]; contains("table"))'
    diff <(llvm-nm -Dj want) <(llvm-nm -Dj out)
}

case_table_that_no_rule_foresees_is_written_once() {
    {
        in_turn 'define void @f#() { ret void }'
        echo '!llvm.module.flags = !{!0, !1}'
        echo '!0 = !{i32 1, !"Objective-C Image Info Version", i32 0}'
        echo '!1 = !{i32 1, !"Objective-C Image Info Section", !"image_info"}'
    } | module
    both -shared a.o
    stayed_whole image_info
    cmp want out
}

case_records_that_stand_alone_do_not_stop_a_split() {
    string_users
    local flag
    for flag in -fpatchable-function-entry=4 '-fxray-instrument -fxray-instruction-threshold=1' -fsanitize=kcfi \
        -mretpoline -fcf-protection -fexperimental-sanitize-metadata=all '-g -gpubnames -mcmodel=large'; do
        # shellcheck disable=SC2086 # Some are several flags.
        full -fPIC $flag a.c
        both -shared a.o -mllvm -stack-size-section --lto-basic-block-address-map
        was_split
    done
}

case_split_stacks_stay_whole() {
    string_users
    full -fPIC -fsplit-stack a.c
    both -shared a.o --defsym __morestack_non_split=reset
    stayed_whole 'split stacks'
}

case_mips_data_has_the_abi_of_its_code() {
    string_users
    echo 'int unused[100] = {1};' >>a.c
    full --target=mipsel-linux-gnu -g -fPIC -mnan=2008 -msoft-float a.c
    both -shared a.o "${TARGET_SYMBOLS[@]}"
    was_split
    diff <(llvm-readelf -h want | grep Flags) <(llvm-readelf -h out | grep Flags)
}

# ---- Assembly

# assembly_prints TEXT MODULE F G: main prints f(1) and g(1), whose bodies are assembly on %0.
assembly_prints() {
    source_file a.c <<END
__asm__("$2");
APART int f(int c) { __asm__ volatile("$3" : "+r"(c)); return c; }
APART int between(int c) { return c * 3; }
APART int g(int c) { __asm__ volatile("$4" : "+r"(c)); return c; }
int main(int c, char **v) { int first = f(c); printf("%d %d", first, g(c)); }
END
    full a.c
    behaves "$1" a.o
}

case_assembly_macro_after_a_comment() {
    assembly_prints '2 2' '/* adds one */ .macro bump r\n incl \\r\n .endm' 'bump %0' 'bump %0'
    was_split
}

# Left alone, each of these would assemble to something else without a word.
case_assembly_state_reaches_later_functions() {
    local check='.ifdef step\n addl $step, %0\n .endif'
    assembly_prints '1 5' '' '/* a */ .EQU/**/step, 4' "$check"
    was_split
    assembly_prints '1 5' '' '.byte 0x90 # \"\n step/**/= 4' "$check"
    was_split
    assembly_prints '1 5' '' '{step = 4|nop}' "$check"
    was_split
    assembly_prints '1 5' '.macro define name\n .set \\name, 4\n .endm' 'define step' "$check"
    assembly_prints '1 0' '/**/.macro incl r\n decl \\r\n .endm' '' 'incl %0'
    was_split
}

case_numbered_label_in_another_function() {
    assembly_prints '1 8' '' '.pushsection .rodata\n1: .long 7\n.popsection' 'addl 1b(%%rip), %0'
    was_split
}

case_assembly_that_counts_its_statements() {
    assembly_prints '1 2' '' 'addl $%=, %0' 'addl $%=, %0'
    stayed_whole assembly
}

case_assembly_redirects_a_library_call() {
    source_file a.c <<'END'
__asm__("fmod = fmax");
volatile double x = 7, y = 4;
APART double early(void) { return x; }
APART double f(void) { return __builtin_fmod(x, y); }
int main(void) { printf("%g\n", f()); }
END
    full -fno-math-errno a.c
    behaves 7 a.o -lm
    stayed_whole fmod
}

case_comments_of_other_targets_hide_nothing() {
    local pair
    for pair in 'aarch64://' 'armv7:@' 'riscv64:#' 'powerpc:#' 'sparcv9:!'; do
        source_file a.c <<END
__asm__("${pair#*:} don't /* \\n/* ; */ .macro idle\\nnop\\n.endm");
void f(void) { __asm__ volatile("idle ${pair#*:} ; .code16"); }
int g(int x) { return x * 3; }
END
        full --target="${pair%:*}-linux-gnu" -fPIC a.c
        both -r a.o
        was_split
    done
}

# ---- gdb

# two_files TEXT: a.o, b.o and m.o. Both files hold the text, with @ as 1 or 2 and # as a or b.
two_files() {
    local m text
    for m in a:1 b:2; do
        text=${1//@/${m#*:}}
        {
            echo "${text//#/${m%:*}}"
            repeat 3 "APART int ${m%:*}@(int x) { return x + @; }"
        } | source_file "${m%:*}.c"
    done
    echo 'int a(void), b(void), a2(int), b2(int); int main(int c, char **v) { return a() + b() + a2(c) + b2(c); }' >m.c
    full -g a.c b.c m.c
}

# gdb_says VALUES FUNCTION EXPRESSION...: in ./want and ./out, stopped in the function.
gdb_says() {
    local values=$1 commands=(-ex "break $2" -ex run) expression file got
    for expression in "${@:3}"; do
        commands+=(-ex "print $expression")
    done
    for file in want out; do
        got=$(gdb -nx -batch "${commands[@]}" $file 2>&1 | sed -n 's/^\$[0-9]* = //p' | xargs)
        [ "$got" = "$values" ] || fail "$file in $2: ${*:3} gave '$got', not '$values'"
    done
}

case_gdb_reads_the_static_of_the_named_file() {
    two_files 'static volatile int total = @; APART int #(void) { return total; }'
    debug_both a.o b.o m.o
    gdb_says '2 1' a "'b.c'::total" "'a.c'::total"
    gdb_says '1 2' a2 total "'b.c'::total"
    gdb_says '2 1' b2 total "'a.c'::total"
}

case_gdb_reads_each_kind_of_name_in_the_current_file() {
    two_files 'static const int folded = @; enum { LIMIT = @0 }; typedef char word[@];
        struct state { word w[3]; }; static __thread volatile int local = @;
        APART static int helper(int x) { return x + @00; }
        APART int #(void) { volatile struct state s; s.w[0][0] = local; return helper(folded + LIMIT); }'
    debug_both a.o b.o m.o
    local names=(folded '(int) LIMIT' 'sizeof(word)' 'sizeof(struct state)' local 'helper(1)')
    gdb_says '1 10 1 3 1 101' a2 "${names[@]}"
    gdb_says '2 20 2 6 2 201' b2 "${names[@]}"
}

case_gdb_reads_variables_that_the_optimiser_reshaped() {
    two_files 'static struct { int x, y; } pair; static int flag; struct { int x, y; } #_pair;
        APART int #_x(int n) { flag = @; return pair.x += @ + ++#_pair.x; }
        APART int #_y(int n) { return pair.y += flag + (#_pair.y += 2); }
        APART int #(void) { return #_x(1) + #_y(1); }'
    debug_both a.o b.o m.o
    gdb_says '{x = 3, y = 4} 2 {x = 1, y = 2}' b2 pair flag a_pair
}

case_gdb_reads_anonymous_namespaces_and_using_declarations() {
    source_file a.cc <<'END'
namespace lib { volatile int value = 1, other = 2; struct Box { char c[3]; }; APART int get() { return value + other; } }
namespace brief = lib;
using lib::value;
using lib::Box;
namespace { const int folded = 4; struct Own { char c[5]; }; APART int twice(int x) { return 2 * x; } }
APART int first(int x) { volatile Own own; volatile Box box; own.c[0] = box.c[0] = folded; return twice(x) + lib::get() + value; }
APART int second(int x) { return x + 1; }
END
    source_file m.cc <<'END'
namespace lib { extern volatile int value; }
using lib::value;
int first(int), second(int);
APART int third(int x) { return x + 2; }
int main(int c, char **) { return first(c) + second(c) + third(c) + value; }
END
    full -g a.cc m.cc
    debug_both a.o m.o
    gdb_says '1 1' third value lib::value
    gdb_says '1 2 3 4 5 6' second value brief::other 'sizeof(Box)' folded 'sizeof(Own)' 'twice(3)'
}

case_gdb_prefers_a_static_to_a_native_object_s_global() {
    two_files 'static volatile int #_total = @; APART int #(void) { return #_total; }'
    echo 'int b_total = 9;' | clang -g -c -x c - -o native.o
    debug_both a.o b.o m.o native.o
    gdb_says 2 b2 b_total
}

case_gdb_reads_statics_after_a_relocatable_link() {
    two_files 'static volatile int total = @; APART int #(void) { return total; }'
    ref a.o b.o m.o -o want
    "$RELTO" -r a.o b.o m.o $FINEST -o whole.o
    was_split
    ref whole.o -o out
    gdb_says '2 1' b2 total "'a.c'::total"
}

case_echoed_static_spares_code_above_an_added_line() {
    {
        repeat 8 "$HEAVY"
        echo 'static volatile int total; int last(void) { return total; }'
    } >a.c
    full -g -fPIC a.c
    PARTITIONS=100 split -shared a.o
    sed -i '8s/$/\n/' a.c
    full -g -fPIC a.c
    PARTITIONS=100 split -shared a.o
    expect '.jobs >= 9 and .compiled == 1'
}

# ---- Messages

case_partition_warning_reads_as_lld_s() {
    source_file a.c <<'END'
__asm__(".warning \"oldest\"");
void f(void) { __asm__(".warning \"old\""); }
int g(int x) { return x * 3; }
void h(void) { __asm__("nop\n.warning \"older\""); }
END
    full -fPIC a.c
    both -shared a.o
    was_split
    says out.log 'ld-temp.o <inline asm>:2:1: older'
    same_messages -shared a.o --fatal-warnings
}

case_warnings_name_statics_as_lld_does() {
    local m
    for m in a b; do
        source_file $m.c <<END
__attribute__((warning("avoid"))) void legacy(void);
APART static int big(int x) { volatile char b[999]; b[x] = 1; return b[1]; }
int $m(int x) { legacy(); return big(x) + 1; }
END
    done
    clang -O2 -flto=full -fPIC -Wframe-larger-than=100 -c a.c b.c
    both -shared a.o b.o
    was_split
    says out.log "in function 'big'"
}

case_notice_for_each_object_is_printed_once() {
    string_users
    full --target=riscv64-linux-gnu -g -fPIC a.c
    both -shared a.o
    was_split
    says out.log "Hard-float 'd' ABI"
}

case_warning_of_an_oversized_module_names_it() {
    source_file a.c <<END
void f(void) { __asm__(".warning \"old\""); }
int g(int x) { return x * 3; }
const char padding[] = "$(head -c 200000 /dev/zero | tr '\0' x)";
END
    thin -fPIC a.c
    both -shared a.o
    expect '.mode == "thin" and .jobs > 2'
    says out.log 'a.o <inline asm>'
}

case_messages_of_other_forms_come_from_the_whole_module() {
    local statement
    for statement in '__asm__("bogus")' '__asm__("nop" :: "i"(x))' '__asm__("jmp .Lnowhere")'; do
        repeat 3 "void f@(int x) { $statement; }" >a.c
        full -fPIC a.c
        same_messages -shared a.o
        says out.log 'error: '
    done
    repeat 3 'void f@(void) { __asm__ volatile("nop" ::: "sp"); }' >a.c
    full --target=armv7-linux-gnu -fPIC a.c
    both -shared a.o
    says out.log 'reserved registers'
}

case_undefined_symbol_is_placed_in_the_static_that_uses_it() {
    cat >a.cc <<'END'
void missing();
extern "C" { __attribute__((noinline)) static void plain() { missing(); missing(); } }
__attribute__((noinline)) static void mangled() { missing(); }
void f() { plain(); mangled(); }
END
    full -fPIC a.cc
    same_messages -shared -z defs a.o
    was_split
    says out.log ':(mangled())'
}
