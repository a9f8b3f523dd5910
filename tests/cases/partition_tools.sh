# shellcheck shell=bash disable=SC2016 # The dollars are for gdb and LLVM.
# Debuggers, sanitizers and unwinders see in a program in partitions what they see in the whole one.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

# same_symbols: ./want and ./out have the same names, kinds and sizes.
same_symbols() {
    local file
    for file in want out; do
        llvm-readelf -sW $file | awk '$1 ~ /:/ && $4 != "FILE" && $4 != "SECTION" && $8 !~ /^(\.L|\$)/ { print $8, $3, $4, $5, $6 }' | sort >$file.txt
    done
    diff want.txt out.txt
}

# gdb_agrees TEXT FUNCTION COMMAND...: stopped in the function, gdb says the same in both, with the text.
gdb_agrees() {
    local commands=(-ex "break $2" -ex run -ex 'echo @@\n') command file
    for command in "${@:3}"; do
        commands+=(-ex "$command")
    done
    for file in want out; do
        gdb -nx -batch "${commands[@]}" $file 2>&1 | sed -E '1,/^@@/d; s/0x[0-9a-f]+/ADDRESS/g' >$file.txt
    done
    says want.txt "$1"
    diff want.txt out.txt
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
    same_symbols
    says out.txt 'helper.'
    ./out
}

case_symbol_table_is_right_in_each_class_and_byte_order() {
    local target
    for target in i386 powerpc64; do
        statics -g --target=$target-linux-gnu -fno-semantic-interposition
        both -shared a.o b.o
        was_split
        diff <(llvm-nm -j want) <(llvm-nm -j out | uniq)
    done
}

case_symbols_keep_their_numbers_where_relocations_remain() {
    statics -g
    debug_both a.o b.o m.o -Wl,--emit-relocs
    diff <(llvm-nm -j want | sort -u) <(llvm-nm -j out | sort -u)
    llvm-objdump -r -j .rela.text out >relocations
    says relocations 'R_X86_64_PLT32           helper'
    both -r a.o b.o m.o
    was_split
    same_symbols
}

case_names_are_restored_under_each_kind_of_output() {
    statics -g
    RELTO_VERIFY=1 our a.o b.o m.o -Wl,$FINEST,--build-id -o out
    our a.o b.o m.o -Wl,$FINEST,-s -o out
    ./out
    our a.o b.o m.o -Wl,$FINEST -o /dev/null
    our a.o b.o m.o -Wl,$FINEST,--oformat=binary,-z,norelro -o out
    was_split
}

case_map_has_the_old_names() {
    statics
    our a.o b.o m.o -Wl,$FINEST,-Map=map -o out
    was_split
    grep -q ' helper$' map
    refuse grep 'relto\.[0-9]\|\.relto$' map
}

case_statics_of_an_oversized_module_keep_their_names() {
    source_file a.c <<END
APART static int helper(int x) { return x * 7; }
int f(int x) { return helper(x) + 1; }
int g(int x) { return helper(x) * 3; }
const char padding[] = "$(head -c 200000 /dev/zero | tr '\0' x)";
END
    thin -g -fPIC a.c
    both -shared a.o
    expect '.mode == "thin" and .jobs > 2'
    same_symbols
}

case_leak_suppression_matches() {
    cat >a.c <<'END'
void *malloc(unsigned long), *volatile p;
__attribute__((noinline)) void make_pool(int n) { p = malloc(n); p = 0; }
int main(int c, char **v) { for (int i = 0; i < c + 4; i++) make_pool(c + i); }
END
    full -g -fsanitize=address a.c
    debug_both -fsanitize=address a.o
    echo 'leak:^make_pool$' >suppressions
    refuse ./out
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
    same_symbols
    says out.txt work.cold
}

case_ordering_file_finds_statics() {
    statics
    printf '%s\n' b helper main >order
    debug_both a.o b.o m.o -Wl,--symbol-ordering-file=order,--fatal-warnings
    [ "$(llvm-nm -nj out | grep -xFf order | xargs)" = 'b helper main' ]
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
    full m.c
    behaves 0 a.o m.o
    behaves 1 a.o m.o -Wl,-mllvm,-force-dwarf-frame-section
}

case_module_without_tables_gains_none() {
    statics -g -fno-asynchronous-unwind-tables
    full -fPIC -fno-asynchronous-unwind-tables b.c
    both -shared a.o b.o
    was_split
    diff <(llvm-dwarfdump --debug-frame want | grep -o '^\..*\| FDE ') <(llvm-dwarfdump --debug-frame out | grep -o '^\..*\| FDE ')
}

# ---- gdb

case_gdb_finds_dynamic_types() {
    source_file a.cc <<'END'
#define KEPT __attribute__((noinline))
struct Base { virtual ~Base() {} virtual int f() = 0; };
struct Derived : Base { int d = 42; KEPT int f() override { return d; } KEPT Derived() {} KEPT Derived(int x) : d(x) {} };
struct Error { int code; };
KEPT Base *make(int c) { return c > 2 ? new Derived(c) : new Derived; }
KEPT void look(Base *p) { asm volatile("" :: "r"(p) : "memory"); }
KEPT void toss(int c) { if (c) throw Error{c}; }
int main(int c, char **) { look(make(c)); try { toss(c); } catch (Error &e) { return e.code; } }
END
    full -g a.cc
    debug_both a.o -lstdc++
    gdb_agrees 'd = 42' look 'set print object on' 'print *p' 'catch throw' continue 'print $_exception'
}

case_gdb_reads_a_static_member_under_dwarf_4() {
    source_file a.cc <<'END'
struct S { static volatile int count; int m = 1; };
volatile int S::count = 3;
APART int first(int x) { return x + S::count; }
APART int look(S *s) { return s->m; }
int main(int c, char **) { S s; return first(c) * S::count + look(&s); }
END
    full -gdwarf-4 a.cc
    debug_both a.o
    gdb_agrees 'count = 3' look 'print S::count' 'print *s'
}

case_gdb_recovers_the_arguments_of_a_call_to_another_partition() {
    local m
    for m in a b; do
        source_file $m.c <<END
void stop_$m(void);
APART static int helper(int x) { printf("%d", x); stop_$m(); return printf("."); }
int $m(void) { return helper(7) + helper(8); }
END
    done
    echo 'int a(void), b(void); void stop_a(void) {} void stop_b(void) {} int main(void) { return a() + b(); }' >m.c
    clang -g -c m.c
    full -g a.c b.c
    debug_both a.o b.o m.o -Wl,-mllvm,-emit-call-site-info
    gdb_agrees 'x=x@entry=7' stop_a backtrace 'break stop_b' 'delete 1' continue backtrace
    our a.o b.o m.o -Wl,$FINEST,--plugin-opt=dwo_dir=dwo -o out
    grep -rq helper dwo
    refuse grep -r 'helper\.relto' dwo
}

# namesake MEMBERS: a.c, whose struct node ends with the members, and n.c, with another.
namesake() {
    source_file a.c <<END
struct node { int key, value; $1 };
APART int look(struct node *n) { return n->key + n->value; }
int other(void);
int main(int c, char **v) { struct node n = {c, 22}; return other() + look(&n); }
END
    echo 'struct node { double weight; }; static volatile struct node z; int other(void) { return z.weight; }' >n.c
}

case_gdb_tells_a_struct_from_its_namesake_in_another_input() {
    local input
    namesake "$(repeat 100 'int m@;')"
    full -g a.c
    clang -g -c n.c
    llvm-ar rc n.a n.o
    clang -g -gz=zlib -c n.c -o compressed.o
    for input in n.o n.a compressed.o; do
        debug_both a.o $input
        gdb_agrees 'value = 22' look 'print *n' 'print sizeof(struct node)'
    done
}

case_gdb_tells_a_struct_from_its_namesake_in_another_module() {
    namesake "$(repeat 100 'int m@;')"
    echo "const char padding[] = \"$(head -c 200000 /dev/zero | tr '\0' x)\";" >>a.c
    thin -g a.c n.c
    debug_both n.o a.o
    gdb_agrees 'value = 22' look 'print *n'
}

case_gdb_tells_a_small_struct_from_one_that_the_link_cannot_see() {
    namesake ''
    full -g -fPIC -Dmain=start a.c
    echo 'int start(int, char **); int main(int c, char **v) { return start(c, v); }' >>n.c
    mkdir whole parts
    ref -shared a.o -o whole/liba.so
    our -shared a.o -Wl,$FINEST -o parts/liba.so
    was_split
    clang -g n.c "$PWD/whole/liba.so" -o want
    clang -g n.c "$PWD/parts/liba.so" -o out
    gdb_agrees 'value = 22' main 'break look' continue 'print *n'
}

case_gdb_follows_a_rust_trait_object() {
    local std
    cat >m.rs <<END
use std::hint::black_box;
#[derive(Default)]
struct P { x: i32, $(repeat 70 'm@: u8,') }
trait T { fn f(&self) -> i32; }
impl T for P { #[inline(never)] fn f(&self) -> i32 { self.x } }
#[inline(never)] fn look(t: &dyn T) -> i32 { black_box(t).f() + 1 }
fn main() { black_box(look(black_box(&P { x: 7, ..P::default() } as &dyn T))); }
END
    std=$(echo "$(rustc --print target-libdir)"/libstd-*.so)
    rustc -g -O -Awarnings --emit=llvm-bc -Cprefer-dynamic -Ccodegen-units=1 m.rs -o m.bc
    # Without its summary, the module is for Full LTO.
    opt m.bc -o m.o
    debug_both m.o "$std" -Wl,-rpath,"${std%/*}"
    gdb_agrees 'x: 7' m::look 'print *t'
}

case_gdb_reads_the_static_of_a_function_in_each_place_it_is_inlined() {
    source_file a.cc <<'END'
inline int counter() { static volatile int calls = 10; return ++calls; }
APART int first(int x) { return counter() + x; }
APART int second(int x) { return counter() * x; }
int main(int c, char **) { int r = first(c); return r + second(c); }
END
    full -g a.cc
    debug_both a.o
    gdb_agrees '= 11' counter 'print calls' continue 'print calls' 'print counter::calls'
}

case_gdb_calls_each_overload_of_a_private_function() {
    source_file a.cc <<'END'
volatile int z = 12;
namespace { APART int over(int x) { return x + z; } APART int over(long x) { return x * z; } }
APART static int plain(int x) { return x - z; }
APART static int plain(long x) { return x / z; }
namespace n { namespace { APART int in(int x) { return x + z; } APART int in(long x) { return x * z; } } }
APART int look(int x) { return x - z; }
int main(int c, char **) { return look(c) + over(c) + over(2L * c) + plain(c) + plain(2L * c); }
END
    full -g a.cc
    debug_both a.o
    gdb_agrees '= 24' look 'print over(1)' 'print over(2L)' 'print plain(1)' 'print plain(24L)' \
        'print n::in(3)' 'print n::in(3L)'
}
