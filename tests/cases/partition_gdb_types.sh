# shellcheck shell=bash disable=SC2016 # The dollars are for gdb.
# In a program in partitions, gdb sees the types, values and calls that it sees in the whole one.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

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
    was_split
    find dwo -type f -exec cat {} + >all.dwo
    says all.dwo helper
    lacks all.dwo helper.relto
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
    echo "const char padding[] = $(padding);" >>a.c
    thin -g a.c n.c

    debug_both n.o a.o
    # Two modules would be two jobs even unsplit.
    expect '.jobs > 2'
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
