# shellcheck shell=bash
# Symbol tables, sanitizers and unwinders see in a program in partitions what they see in the whole one.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

# symbols FILE: the name, size, kind and binding of each, and the visibility of those that are not local.
symbols() {
    llvm-readelf -sW "$1" |
        awk '$1 ~ /:/ && $4 != "FILE" && $4 != "SECTION" && $8 !~ /^(\.L|\$)/ { print $8, $3, $4, $5, $5 == "LOCAL" ? "" : $6 }' |
        sort
}

# distinct_names FILE: of its symbols.
distinct_names() {
    llvm-nm -j "$1" | sort -u
}

# statics ARGS...: a.o and b.o, with statics of equal names that several functions use.
statics() {
    local m
    for m in a b; do
        source_file $m.c <<END
static volatile int total = 1;
static __thread volatile int own;
APART static int helper(int x) { return x + total + own; }
APART static int lonely(int x) { return x * 5; }
APART int $m(int x) { return helper(x) * total + own; }
END
    done
    echo 'int a(int), b(int); int main(int c, char **v) { return a(c) != b(c); }' >m.c
    full -fPIC "$@" a.c b.c m.c
}

# ---- Names

case_symbol_table_is_the_whole_module_s() {
    statics -g

    debug_both a.o b.o m.o
    same_listing symbols
    says out.txt 'helper.'
    ./out
}

case_symbol_table_is_right_in_each_class_and_byte_order() {
    local target
    for target in i386 powerpc64; do
        statics -g --target=$target-linux-gnu -fno-semantic-interposition
        both -shared a.o b.o
        was_split
        llvm-nm -j want >want.txt
        llvm-nm -j out | uniq >out.txt
        says want.txt helper
        diff want.txt out.txt
    done
}

case_symbols_keep_their_numbers_where_relocations_remain() {
    statics -g

    debug_both a.o b.o m.o -Wl,--emit-relocs
    same_listing distinct_names
    llvm-objdump -r -j .rela.text out >relocations
    says relocations 'R_X86_64_PLT32           helper'

    both -r a.o b.o m.o
    was_split
    same_listing symbols
}

case_names_are_restored_under_each_kind_of_output() {
    statics -g

    RELTO_VERIFY=1 our a.o b.o m.o -Wl,$FINEST,--build-id -o out
    was_split
    expect '.phases.verify > 0'
    distinct_names out >names
    has_line names '^helper$'
    lacks names .relto

    our a.o b.o m.o -Wl,$FINEST,-s -o out
    was_split
    ./out

    our a.o b.o m.o -Wl,$FINEST -o /dev/null
    expect '.reason == "the output is not a regular file"'

    our a.o b.o m.o -Wl,$FINEST,--oformat=binary,-z,norelro -o out
    was_split
}

case_map_has_the_old_names() {
    statics

    our a.o b.o m.o -Wl,$FINEST,-Map=map -o out
    was_split
    has_line map ' helper$'
    has_no_line map 'relto\.[0-9]|\.relto$'
}

case_statics_of_an_oversized_module_keep_their_names() {
    source_file a.c <<END
APART static int helper(int x) { return x * 7; }
int f(int x) { return helper(x) + 1; }
int g(int x) { return helper(x) * 3; }
const char padding[] = $(padding);
END
    thin -g -fPIC a.c

    both -shared a.o
    expect '.mode == "thin" and .jobs > 2'
    same_listing symbols
}

case_leak_suppression_matches() {
    cat >a.c <<'END'
void *malloc(unsigned long), *volatile p;
__attribute__((noinline)) void make_pool(int n) { p = malloc(n); p = 0; }
int main(int c, char **v) { for (int i = 0; i < c + 4; i++) make_pool(c + i); }
END
    full -g -fsanitize=address a.c

    debug_both -fsanitize=address a.o
    fails 'detected memory leaks' ./out

    echo 'leak:^make_pool$' >suppressions
    LSAN_OPTIONS=suppressions=suppressions ./out
}

case_static_personalities_stay_apart() {
    local m
    for m in z a b; do
        module <<END
\$c$m = comdat any
@name = private constant [2 x i8] c"$m\00"
declare i32 @puts(ptr)
declare i32 @__gxx_personality_v0(i32, i32, i64, ptr, ptr)
declare void @thrower()
define internal i32 @pers(i32 %a, i32 %b, i64 %c, ptr %d, ptr %e) uwtable comdat(\$c$m) {
  call i32 @puts(ptr @name)
  %r = call i32 @__gxx_personality_v0(i32 %a, i32 %b, i64 %c, ptr %d, ptr %e)
  ret i32 %r
}
define void @$m() noinline uwtable comdat(\$c$m) personality ptr @pers {
  invoke void @thrower() to label %done unwind label %pad
pad:
  landingpad { ptr, i32 } catch ptr null
  br label %done
done:
  ret void
}
END
        mv a.o own-$m.o
    done
    echo 'extern "C" { void z(), a(), b(); void thrower() { throw 1; } } int main() { z(); a(); b(); }' >m.cc
    clang -c m.cc

    behaves "$(printf '%s\n' z z a a b b)" own-{z,a,b}.o m.o -rdynamic -lstdc++
    was_split
}

case_list_of_block_sections_finds_a_static() {
    source_file a.c <<'END'
__attribute__((noinline)) int work(int c) { if (c > 5) { printf("a"); printf("c"); } else printf("b"); return c; }
APART int other(int c) { return c * 3; }
int main(int c, char **v) { return work(c) == 0; }
END
    full a.c
    printf 'v1\nf work\nc 0 1\n' >list

    debug_both a.o -Wl,--lto-basic-block-sections=list
    same_listing symbols
    says out.txt work.cold
}

case_ordering_file_finds_statics() {
    statics
    printf '%s\n' b helper main >order

    debug_both a.o b.o m.o -Wl,--symbol-ordering-file=order,--fatal-warnings
    llvm-nm -nj out | grep -xFf order >found
    diff order found
}

# ---- Frames

case_function_without_a_table_is_unwound_as_in_the_whole_module() {
    local debug
    echo '__attribute__((noinline)) int each(int (*f)(int), int x) { return f(x) * 3 + 1; }' >a.c
    source_file m.c <<'END'
int backtrace(void **, int), each(int (*)(int), int);
int count(int x) { void *frames[32]; printf("%d", backtrace(frames, 32) > 3); return x; }
int (*volatile p)(int) = count;
int main(int c, char **v) { return each(p, c) == 0; }
END
    full -g m.c

    for debug in -g -g0; do
        full $debug -fno-asynchronous-unwind-tables a.c
        behaves 1 a.o m.o
        was_split
    done

    # With no debug information anywhere, the function gets no table unless one is forced.
    full m.c
    behaves 0 a.o m.o
    was_split

    behaves 1 a.o m.o -Wl,-mllvm,-force-dwarf-frame-section
    was_split
}

# frame_entries FILE: each section of unwind tables, and a line for each function in it.
frame_entries() {
    llvm-dwarfdump --debug-frame "$1" | grep -o '^\..*\| FDE '
}

case_module_without_tables_gains_none() {
    statics -g -fno-asynchronous-unwind-tables
    full -fPIC -fno-asynchronous-unwind-tables b.c

    both -shared a.o b.o
    was_split
    same_listing frame_entries
    says out.txt FDE
}
