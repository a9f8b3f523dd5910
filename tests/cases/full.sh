# shellcheck shell=bash
# Full LTO without partitions, against plain lld: each kind of input, side output and message.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

# ---- Inputs

case_archives() {
    program
    full -g a.c b.c m.c
    llvm-ar rc lib.a a.o b.o
    llvm-ar rcT thin.a a.o b.o

    cached m.o lib.a
    prints 'hi 0 8 100 26'

    # The same members in other wrappings.
    hits m.o thin.a
    hits m.o -Wl,--start-lib a.o b.o -Wl,--end-lib

    # One member is now native.
    clang -O2 -c b.c
    llvm-ar rc lib.a b.o
    cached m.o -Wl,--whole-archive lib.a -Wl,--no-whole-archive

    # A thin archive stays the same when its member changes.
    edit a.c 'x * 100' 'x * 101'
    full -g a.c
    misses m.o thin.a
    prints 'hi 0 8 101 26'
}

case_fat_objects() {
    program
    full -ffat-lto-objects a.c b.c m.c
    llvm-ar rc lib.a a.o b.o

    cached -flto -ffat-lto-objects m.o lib.a
    prints 'hi 0 8 100 26'
}

case_relocatable_output_and_commons() {
    echo 'int shared[4]; int get(void) { return shared[1]; }' >a.c
    echo 'int shared[8], get(void); int main(void) { return get(); }' >m.c
    echo 'int shared[64];' >n.c
    full -fcommon a.c m.c
    clang -fcommon -c n.c

    cached a.o m.o
    misses a.o m.o n.o
    cached -r -nostdlib a.o m.o
}

case_unified_bitcode() {
    program
    thin -funified-lto a.c b.c m.c

    cached -flto=full -funified-lto -Wl,--lto=full a.o b.o m.o
    prints 'hi 0 8 100 26'
}

case_exceptions_and_comdats() {
    cat >t.h <<'END'
template <class T> [[gnu::noinline]] T check(T x) {
    static int calls;
    if (++calls > x) throw calls;
    return x;
}
END
    cat >a.cc <<'END'
#include "t.h"
int a() { return check(1); }
END
    cat >m.cc <<'END'
#include "t.h"
extern "C" int printf(const char *, ...);
int a();
int main() { try { a(); check(1); } catch (int n) { printf("%d\n", n); } }
END
    full a.cc m.cc
    clang -O2 -c a.cc -o native.o

    cached --driver-mode=g++ a.o m.o
    prints 2

    misses --driver-mode=g++ native.o m.o
    prints 2
}

# left_to_lld REASON ARGS...: a link that is passed on for that reason, and so equals plain lld's.
left_to_lld() {
    ref "${@:2}" -o out.ref
    our "${@:2}" -o out
    cmp out out.ref
    expect ".mode == \"passthrough\" and (.reason | contains(\"$1\"))"
}

case_a_stub_stands_in_for_nothing_else() {
    echo 'int f(void) { return 1; }' >a.c
    echo 'int g(void) { return 2; }' >b.c
    full -fPIC a.c
    clang -fPIC -c b.c
    llvm-ar rc a=b.a a.o
    llvm-ar rc a_b.a b.o

    cached -shared a=b.a -Wl,-u,f,-b,binary,a.o,-b,elf

    # A pattern for a=b.a, which can only be spelt a?b.a, matches the native archive too.
    left_to_lld 'cannot tell a=b.a from another input' -shared -Wl,-u,f,-u,g,a=b.a,a_b.a

    left_to_lld 'a.o is also linked as binary data' -shared -Wl,a.o,-b,binary,a.o,-b,elf
}

# ---- Side outputs and messages

case_a_hit_restores_split_dwarf_and_remarks() {
    program
    full -g -gsplit-dwarf a.c b.c m.c

    same_words out-dwo/0.dwo -flto -g -gsplit-dwarf a.o b.o m.o
    expect '.hits == 1 and .exit_code == 0'
    hits -flto -g -gsplit-dwarf a.o b.o m.o

    same_words out-opt.ld.yaml -flto -fsave-optimization-record a.o b.o m.o
    expect '.hits == 1 and .exit_code == 0'

    same_words kept.o -Wl,--lto-obj-path=kept.o a.o b.o m.o
    expect '.hits == 1 and .exit_code == 0'
}

case_a_hit_repeats_warnings() {
    cat >a.c <<'END'
__attribute__((warning("do not call"))) void bad(void);
void f(void) { bad(); }
END
    full -fPIC a.c

    same_words - -shared a.o
    expect '.hits == 1 and .exit_code == 0'
    says our.log 'do not call'

    same_words - -shared a.o -Wl,--fatal-warnings
    has_line our.log 'error: .*do not call'
    says our.log 'failed: 1'

    same_words - -shared a.o -flto -Rpass-analysis=asm-printer
    expect '.mode == "passthrough" and (.reason | contains("remarks"))'
    says our.log 'instructions in function'
}

case_a_warning_names_the_files_of_this_link() {
    echo 'int a(void) { return 1; }' >a.c
    echo 'int b(void) { return 1; }' >b.c
    full -fPIC a.c
    full -fPIC --target=x86_64-other-linux-musl b.c
    cp b.o renamed.o
    llvm-ar rc lib.a b.o

    same_words - -shared a.o b.o
    says our.log "different target triples: 'b.o'"

    same_words - -shared a.o renamed.o
    says our.log "different target triples: 'renamed.o'"

    same_words - -shared a.o -Wl,--whole-archive lib.a -Wl,--no-whole-archive
    says our.log "different target triples: 'lib.a(b.o"

    # All those links shared one compilation.
    jq -se 'all(.mode == "full") and (map(.compiled) | add == 1)' "$RELTO_REPORT"
}

case_listings_name_the_real_inputs() {
    local option
    program
    full a.c -o 'a[1].o'
    full b.c m.c
    llvm-ar rc lib.a b.o

    for option in dependency-file Map why-extract print-archive-stats; do
        same_words listing m.o lib.a 'a[1].o' "-Wl,--$option=listing"
        expect '.mode == "full" and .compiled == 0 and .exit_code == 0'
    done

    same_words - m.o lib.a 'a[1].o' -Wl,--trace,--trace-symbol=sum,--cref,--gc-sections,--print-gc-sections
    expect '.mode == "full" and .compiled == 0 and .exit_code == 0'
    says our.log 'lib.a(b.o): definition of sum'
}

case_errors_are_lld_s() {
    program
    full -g a.c b.c m.c
    cp a.o again.o
    llvm-ar rc lib.a b.o

    same_words - m.o lib.a
    says our.log 'undefined symbol'
    expect '.hits == 1 and .exit_code == 1'

    same_words - m.o a.o again.o b.o
    says our.log 'duplicate symbol'

    echo 'void f(void) { __asm__("nonsense"); }' >bad.c
    full -fPIC bad.c
    same_words - -shared bad.o
    says our.log "invalid instruction mnemonic 'nonsense'"
    [ ! -e out ] || fail "a failed link left an output"
}
