# shellcheck shell=bash
# Symbols that the IR does not refer to, but the code generator or a linker script names.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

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
    local target
    source_file a.c <<'END'
APART static double fmod(double a, double b) { return a; }
double f(double a, double b) { return __builtin_elementwise_fmod(a, b); }
double g(double a, double b) { return __builtin_elementwise_fmod(b, a); }
END

    for target in i686 aarch64 aarch64_be armv7 powerpc riscv64 loongarch64 mips mips64el s390x; do
        full --target=$target-linux-gnu -fPIC -fno-math-errno a.c
        both -shared a.o "${TARGET_SYMBOLS[@]}"
        was_split
        same_listing llvm-nm -Dj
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
    same_listing llvm-nm -Du
    says out.txt 'w panic'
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
    same_listing llvm-nm -Duj
    says out.txt __cxa_end_cleanup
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
    has_line symbols '\.fast.*helper'
    has_line symbols '\.kept.*count'
}

case_static_answers_the_code_generator_s_call() {
    source_file m.c <<'END'
APART static double fmod(double a, double b) { return 42; }
volatile double x = 7, y = 4;
__attribute__((noinline)) double g(void) { return __builtin_fmod(x, y); }
int main(void) { printf("%g\n", g() + fmod(x, y)); return 0; }
END
    full -fno-math-errno m.c

    PARTITIONS=8 split m.o -lm
    prints 84
}
