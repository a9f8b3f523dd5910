# shellcheck shell=bash disable=SC2016 # The dollars are for the assembler.
# Assembly whose macros, labels and state reach from one function to another.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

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
    was_split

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

case_assembly_with_numbered_and_quoted_names() {
    {
        repeat 2 '__attribute__((noinline)) void f@(void) {
            __asm__ volatile(".globl probe_%=; probe_%=: nop" ::: "memory");
        }'
        echo 'int main(void) { f1(); f2(); return 0; }'
    } >a.c
    cat >b.c <<'END'
__attribute__((naked)) int n(void) { __asm__("jmp \"a b\""); }
__attribute__((used)) static int spaced(void) __asm__("a b");
static int spaced(void) { return 9; }
int main(void) { return n() != 9; }
END
    full a.c b.c

    # Each partition would start counting anew, and define the same label.
    our a.o -Wl,--lto-partitions=8 -o out
    stayed_whole assembly
    ./out

    PARTITIONS=8 split b.o
    ./out
}

case_module_assembly_labels_and_macros() {
    cat >a.c <<'END'
__asm__(".text\nhelper: ret\n.macro mynop\nnop\n.endm");
void helper(void);
END
    spread 6 'void f@(void) { __asm__ volatile("mynop"); helper(); }' >>a.c
    full -fPIC a.c

    split -shared -Wl,--no-undefined a.o
    expect 'any(.kept_together[]; contains("assembly"))'
}

case_symver_binds_one_version() {
    local versions
    cat >a.c <<'END'
__asm__(".symver memcpy,memcpy@GLIBC_2.2.5");
void *memcpy(void *, const void *, unsigned long);
END
    spread 8 'void f@(char *a, char *b, long n) { memcpy(a, b, n + @); }' >>a.c
    full -fPIC a.c

    split -shared a.o
    versions=$(llvm-nm -D out | grep -o 'memcpy.*')
    [ "$versions" = memcpy@GLIBC_2.2.5 ] || fail "memcpy is bound to $versions"
}
