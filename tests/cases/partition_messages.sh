# shellcheck shell=bash
# The warnings and errors of a link in partitions read as lld's.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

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
    has_line out.log 'error: .*oldest'
    says out.log 'failed: 1'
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
const char padding[] = $(padding);
END
    thin -fPIC a.c

    both -shared a.o
    expect '.mode == "thin" and .jobs > 2'
    says out.log 'a.o <inline asm>'
}

# statement_fails STATEMENT TEXT: in each of three functions, it gets lld's error, which holds the text.
statement_fails() {
    repeat 3 "void f@(int x) { $1; }" >a.c
    full -fPIC a.c

    same_messages -shared a.o
    has_line out.log "error: .*$2"
    says out.log 'failed: 1'
}

case_messages_of_other_forms_come_from_the_whole_module() {
    statement_fails '__asm__("bogus")' "invalid instruction mnemonic 'bogus'"
    statement_fails '__asm__("nop" :: "i"(x))' 'invalid operand for inline asm constraint'
    statement_fails '__asm__("jmp .Lnowhere")' 'Undefined temporary symbol'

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
    says out.log 'undefined symbol: missing()'
    says out.log ':(mangled())'
}
