# shellcheck shell=bash disable=SC2028 # The escapes are for the C compiler.
# Full LTO without partitions, against plain lld.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

case_archives() {
    program; full -g a.c b.c m.c; llvm-ar rc lib.a a.o b.o; llvm-ar rcT thin.a a.o b.o
    cached m.o lib.a; prints 'hi 0 8 100 26'
    hits m.o thin.a
    hits m.o -Wl,--start-lib a.o b.o -Wl,--end-lib
    clang -O2 -c b.c; llvm-ar rc lib.a b.o; cached m.o -Wl,--whole-archive lib.a -Wl,--no-whole-archive
    sed -i 's/x \* 100/x * 101/' a.c; full -g a.c; misses m.o thin.a; prints 'hi 0 8 101 26'
}

case_fat_objects() {
    program; full -ffat-lto-objects a.c b.c m.c; llvm-ar rc lib.a a.o b.o
    cached -flto -ffat-lto-objects m.o lib.a; prints 'hi 0 8 100 26'
}

case_relocatable_output_and_commons() {
    echo 'int shared[4]; int get(void) { return shared[1]; }' >a.c
    echo 'int shared[8], get(void); int main(void) { return get(); }' >m.c
    echo 'int shared[64];' >n.c
    full -fcommon a.c m.c; clang -fcommon -c n.c
    cached a.o m.o; misses a.o m.o n.o; cached -r -nostdlib a.o m.o
}

case_unified_bitcode() {
    program; thin -funified-lto a.c b.c m.c
    cached -flto=full -funified-lto -Wl,--lto=full a.o b.o m.o; prints 'hi 0 8 100 26'
}

case_exceptions_and_comdats() {
    echo 'template <class T> [[gnu::noinline]] T check(T x) { static int calls; if (++calls > x) throw calls; return x; }' >t.h
    echo '#include "t.h"
          int a() { return check(1); }' >a.cc
    echo '#include "t.h"
          extern "C" int printf(const char *, ...); int a();
          int main() { try { a(); check(1); } catch (int n) { printf("%d\n", n); } }' >m.cc
    full a.cc m.cc; clang -O2 -c a.cc -o native.o
    cached --driver-mode=g++ a.o m.o; prints 2
    misses --driver-mode=g++ native.o m.o; prints 2
}

case_a_hit_restores_split_dwarf_and_remarks() {
    program; full -g -gsplit-dwarf a.c b.c m.c
    same_words out-dwo/0.dwo -flto -g -gsplit-dwarf a.o b.o m.o; expect '.hits == 1'
    hits -flto -g -gsplit-dwarf a.o b.o m.o
    same_words out-opt.ld.yaml -flto -fsave-optimization-record a.o b.o m.o; expect '.hits == 1'
    same_words kept.o -Wl,--lto-obj-path=kept.o a.o b.o m.o; expect '.hits == 1'
}

case_a_hit_repeats_warnings() {
    echo '__attribute__((warning("do not call"))) void bad(void); void f(void) { bad(); }' >a.c
    full -fPIC a.c
    same_words - -shared a.o; expect '.hits == 1'; says our.log 'do not call'
    same_words - -shared a.o -Wl,--fatal-warnings; says our.log 'failed: 1'
    same_words - -shared a.o -flto -Rpass-analysis=asm-printer; expect '.mode == "passthrough"'
}

case_a_warning_names_the_files_of_this_link() {
    echo 'int a(void) { return 1; }' >a.c; echo 'int b(void) { return 1; }' >b.c
    full -fPIC a.c; full -fPIC --target=x86_64-other-linux-musl b.c; cp b.o renamed.o
    same_words - -shared a.o b.o; same_words - -shared a.o renamed.o
    llvm-ar rc lib.a b.o; same_words - -shared a.o -Wl,--whole-archive lib.a -Wl,--no-whole-archive
    jq -se 'map(.compiled) | add == 1' "$RELTO_REPORT"
}

case_listings_name_the_real_inputs() {
    program; full a.c -o 'a[1].o'; full b.c m.c; llvm-ar rc lib.a b.o
    local option
    for option in dependency-file Map why-extract print-archive-stats; do
        same_words listing m.o lib.a 'a[1].o' "-Wl,--$option=listing"; expect '.mode == "full" and .compiled == 0'
    done
    same_words - m.o lib.a 'a[1].o' -Wl,--trace,--trace-symbol=sum,--cref,--gc-sections,--print-gc-sections
}

case_errors_are_lld_s() {
    program; full -g a.c b.c m.c; cp a.o again.o; llvm-ar rc lib.a b.o
    same_words - m.o lib.a; says our.log 'undefined symbol'; expect '.hits == 1 and .exit_code == 1'
    same_words - m.o a.o again.o b.o; says our.log 'duplicate symbol'
    echo 'void f(void) { __asm__("nonsense"); }' >bad.c; full -fPIC bad.c
    same_words - -shared bad.o; says our.log 'nonsense'
    [ ! -e out ] || fail "a failed link left an output"
}

# The bitcode stays the same throughout.
case_changed_resolution_misses() {
    echo '__attribute__((weak)) int w(void) { return 1; } int spare(void) { return 5; } int real(void) { return 3; }' >a.c
    echo 'int printf(const char *, ...), w(void), real(void); int main(void) { printf("%d %d\n", w(), real()); return 0; }' >m.c
    full -fPIC a.c m.c
    native() { echo "$1" >n.c; clang -fPIC -c n.c; }
    native 'int unrelated;'; misses a.o m.o n.o; prints '1 3'
    native 'int unrelated = 2;'; hits a.o m.o n.o
    native 'int w(void) { return 2; }'; misses a.o m.o n.o; prints '2 3'
    native 'int spare(void); int __wrap_real(void) { return spare(); }'; misses a.o m.o n.o; prints '1 3'
    misses a.o m.o n.o -Wl,--wrap=real; prints '1 5'
    misses a.o m.o -Wl,--defsym=real=spare; prints '1 5'
    misses a.o m.o -Wl,--export-dynamic
    misses m.o a.o
    echo '{ global: w; local: *; };' >map; misses -shared a.o -Wl,--version-script=map
    echo '{ global: real; local: *; };' >map; misses -shared a.o -Wl,--version-script=map
    hits -shared a.o -Wl,--version-script=map,-Bsymbolic
}

# What is exported decides which calls are devirtualised, and lld's resolution listing omits it.
case_whole_program_visibility_follows_exports() {
    echo 'struct A { virtual int f(); }; int A::f() { return 1; } A a, *volatile p = &a; int main() { return p->f(); }' >m.cc
    full -fwhole-program-vtables -fvisibility=default -fno-rtti m.cc
    local link=(m.o '-Wl,--lto-whole-program-visibility,--dynamic-list=list,-u,_ZTV1A')
    echo '{ other; };' >list; cached "${link[@]}"
    echo '{ _ZTV1A; };' >list; misses "${link[@]}"
}

case_whole_program_visibility_follows_dependent_libraries() {
    echo '#pragma comment(lib, "dep")
          struct A { virtual int f(); }; int A::f() { return 1; } A a, *volatile p = &a;
          void init(); int main() { init(); return p->f(); }' >m.cc
    full -fwhole-program-vtables -fvisibility=default -fno-rtti m.cc
    local link=(m.o -L. '-Wl,--lto-whole-program-visibility,-u,_ZTV1A,--export-dynamic-symbol=p')
    echo 'void init() {}' >dep.cc; clang -shared -fPIC dep.cc -o libdep.so; cached "${link[@]}"
    echo 'struct A { virtual int f(); }; A b; void init() {}' >dep.cc; clang -shared -fPIC dep.cc -o libdep.so
    misses "${link[@]}"
}

case_changed_options_and_profiles_miss() {
    program; printf 'main:1000:1\n 1: 1000\n' >profile; full -g -fprofile-sample-use=profile a.c b.c m.c
    local option
    for option in -O1 --lto-O1 --lto-CGO1 -mllvm,-inline-threshold=0 --lto-basic-block-sections=all; do
        misses a.o b.o m.o "-Wl,$option"
    done
    cached a.o b.o m.o -Wl,--lto-sample-profile=profile
    printf 'main:9000:1\n 1: 9000\n' >profile; misses a.o b.o m.o -Wl,--lto-sample-profile=profile
}

case_incbin_is_read_again() {
    printf '%s\n' '__asm__(".data\ntext: .incbin \"data\"\n.byte 0\n.text"); extern char text[];' >top.c
    printf '%s\n' 'extern char text[]; __attribute__((used)) void f(void) { __asm__(".pushsection .data\ntext: .incbin \"data\"\n.byte 0\n.popsection"); }' >inner.c
    local kind text
    for kind in top inner; do
        echo 'int puts(const char *); int main(void) { puts(text); return 0; }' >>$kind.c
        printf x >data; full $kind.c
        for text in one two; do
            printf %s $text >data; misses $kind.o; prints $text
            split $kind.o; prints $text
        done
    done
}

case_a_stub_stands_in_for_nothing_else() {
    echo 'int f(void) { return 1; }' >a.c; echo 'int g(void) { return 2; }' >b.c
    full -fPIC a.c; clang -fPIC -c b.c; llvm-ar rc a=b.a a.o; llvm-ar rc a_b.a b.o
    cached -shared a=b.a -Wl,-u,f,-b,binary,a.o,-b,elf
    local link
    for link in -u,f,-u,g,a=b.a,a_b.a a.o,-b,binary,a.o,-b,elf; do
        ref -shared -Wl,$link -o out.ref; our -shared -Wl,$link -o out; cmp out out.ref
    done
}
