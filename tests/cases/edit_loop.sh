# shellcheck shell=bash
# With RELTO_EXACT=0, a module that is edited again and again is split before the optimiser.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

export RELTO_EXACT=0
as_users_link

# long_module NAME: NAME.c, with enough instructions to be worth splitting, and quick to compile.
long_module() {
    {
        echo 'static volatile int sink;'
        repeat 50 "int $1@(int x) { $(repeat 20 'sink += x;' | xargs)
            return x + @; }"
    } >"$1.c"
}

# relink ARGS...: lld's program in ./want, and ours in ./out, which prints the same.
relink() {
    ref "$@" -o want
    our "$@" -o out
    prints "$(./want)"
}

# split_after_edit FILE FLAGS... -- ARGS...: links, changes the file's EDIT, and links in the finest partitions.
split_after_edit() {
    local file=$1 flags=() number
    shift
    while [ "$1" != -- ]; do
        flags+=("$1")
        shift
    done

    for number in 1 2; do
        thin -DEDIT=$number "${flags[@]}" "$file"
        our "${@:2}" -Wl,$FINEST -o out
    done
}

PARTITIONS='[.modules[] | select(.name | contains(", partition "))]'

all_whole() { expect "$PARTITIONS == [] and .mode == \"thin\" and .warnings == []"; }

in_partitions() { expect "($PARTITIONS | length) > 2 and .warnings == []"; }

# partitions_compiled N: and the others hit.
partitions_compiled() {
    in_partitions
    expect "($PARTITIONS | map(select(.hit | not)) | length) == $1"
}

kept_whole() {
    all_whole
    expect "any(.kept_together[]; contains(\"$1\"))"
}

# like_lld ARGS...: ./out, just linked in partitions, prints what lld's program does.
like_lld() {
    in_partitions
    ref "$@" -o want
    prints "$(./want)"
}

# debugger FILE COMMAND...: what gdb prints of frames, lines and values, less addresses.
debugger() {
    local commands=() command
    for command in "${@:2}"; do
        commands+=(-ex "$command")
    done
    gdb -nx -batch "${commands[@]}" "$1" 2>&1 | grep -E '^(#|\$|Breakpoint [0-9]+,)' | sed -E 's/0x[0-9a-f]+( in)? ?//g'
}

case_later_edits_cost_the_changed_function() {
    export RELTO_EAGER=1
    long_module a
    printf '%s\n' 'int printf(const char *, ...), a7(int), a40(int); int main(void) { printf("%d %d\n", a7(1), a40(1)); }' >m.c
    thin -g a.c m.c
    our -rdynamic a.o m.o -o out
    all_whole

    edit a.c 'x + 7;' 'x + 207;'
    thin -g a.c
    our -rdynamic a.o m.o -o out
    in_partitions
    prints '208 41'

    # The functions below it move.
    edit a.c 'return x + 207;' $'x *= 2;\n\n return x + 307;'
    thin -g a.c
    relink -rdynamic a.o m.o
    partitions_compiled 1
    llvm-dwarfdump --verify --quiet out
    diff <(debugger want 'break a40' run bt) <(debugger out 'break a40' run bt)

    # Its object then serves as any other.
    edit m.c '%d %d' '%d, %d'
    thin -g m.c
    our -rdynamic a.o m.o -o out
    all_whole
    expect '.compiled == 1'
    prints '309, 41'
}

case_what_would_not_pay_stays_whole() {
    local number
    export RELTO_EAGER=1
    long_module a
    for number in 1 2 3 4; do
        echo "int f$number(void) { return EDIT; }" >f$number.c
    done
    echo 'int edit(void) { return EDIT; }' >>a.c

    # Many modules change at once, and then only a small one.
    for number in 1 2 3; do
        thin -fPIC -DEDIT=$number a.c f?.c
        our -shared a.o f?.o -o out
        all_whole
    done
    for number in 4 5; do
        thin -fPIC -DEDIT=$number f1.c
        our -shared a.o f?.o -o out
        all_whole
    done
}

case_settings_turn_it_off() {
    local number
    source_file a.c <<<'APART int f(void) { return EDIT; } APART int g(void) { return 1; } int main(void) { return f() < g(); }'
    RELTO_EXACT=1 split_after_edit a.c -- a.o
    all_whole

    for number in 3 4 5; do
        thin -DEDIT=$number a.c
        RELTO_PARTITIONS=off our a.o -o out
        all_whole
    done
}

case_the_program_behaves_as_lld_s() {
    source_file b.c <<'END'
int limit = 5; static int calls; const char *const names[] = {"zero", "one"};
int scaled(int x) { calls++; return x * limit; } int count(void) { return calls; } int chosen(void) { return 2; }
END
    source_file a.c <<'END'
extern int limit; extern const char *const names[]; int scaled(int), count(void);
static const char *const fallback = "no name"; const char *volatile name;
static int total, started; static __thread int local = 3; static const short table[] = {4, 5, 6, 7};
int first = 1; extern int second __attribute__((alias("first")));
__attribute__((weak)) int chosen(void) { return 1; }
__attribute__((constructor)) static void start(void) { started = printf("start\n"); }
APART static int bump(int x) { static int seen; total += x + local++; return ++seen; }
APART void reset(void) { name = fallback; bump(1); }
APART int has_default(void) { return (name == fallback) + bump(2); }
APART int through_alias(void) { *(int *)&first = 1; second = 9; return first; }
APART int jump(int x) { static void *const to[] = {&&a, &&b}; goto *to[x]; a: return 10; b: return table[total & 3]; }
APART int imported(int x) { return scaled(x) + limit + names[x][0] + table[x] + chosen(); }
int main(int c, char **v) {
    reset();
    printf("%d %d %d %d\n", has_default(), through_alias(), jump(c), imported(c));
    printf("%d %d %d %d %d\n", total, started, local, count(), EDIT);
}
END
    thin -fPIC b.c
    split_after_edit a.c -fPIC -- a.o b.o
    like_lld a.o b.o
    llvm-nm out >symbols
    says symbols ' t bump'
    lacks symbols relto

    # Neither the number of jobs nor what was cached shows in the output.
    mv out first
    rm -r "$RELTO_CACHE_DIR"
    RELTO_JOBS=1 split_after_edit a.c -fPIC -- a.o b.o
    cmp first out
}

case_a_library_s_exports_bind_as_lld_s() {
    source_file a.c <<'END'
APART int value(void) { return 1; } int small(void) { return 10; } int (*volatile pointer)(void) = value;
APART int direct(void) { return value() + small() + EDIT; } APART int indirect(void) { return pointer(); }
END
    source_file m.c <<<'int direct(void), indirect(void); int value(void) { return 500; } int main(void) { printf("%d %d\n", direct(), indirect()); }'
    split_after_edit a.c -fPIC -fno-semantic-interposition -- -shared a.o
    in_partitions
    ref -shared a.o -o want
    same_listing llvm-nm -Dj

    mv out ours.so
    clang m.c ./want -o theirs
    clang m.c ./ours.so -o out
    prints "$(./theirs)"
}

case_cxx_throws_across_partitions() {
    source_file a.cc <<'END'
struct Shape { virtual int area() const = 0; virtual ~Shape() { ::sink++; } };
template <int N> struct Square : Shape { int area() const override { if (N == sink) throw N; return N * N; } };
inline int &counter() { static int count = sink + 40; return count; }
namespace { APART int measure(const Shape &shape) { try { return shape.area(); } catch (int n) { return -n - counter()++; } } }
APART int two() { return measure(Square<2>()); }
APART int one() { try { return Square<1>().area(); } catch (int) { return counter()++; } }
int main() { int a = two(), b = one(), c = two(); printf("%d %d %d %d\n", a, b, c, counter() + EDIT); }
END
    sed -i '1s/.*/extern "C" & static volatile int sink;/' a.cc
    split_after_edit a.cc -g -- a.o -lstdc++ -Wl,--gdb-index,--icf=safe,--gc-sections
    like_lld a.o -lstdc++
    llvm-dwarfdump --verify --quiet out
    diff <(debugger want 'break measure' run bt 'print sink') <(debugger out 'break measure' run bt 'print sink')
}

case_gdb_sees_what_it_does_in_lld_s() {
    local version commands=('break a.c:8' run bt 'print *p' 'print seen' 'print total' 'print unused_here' up 'print total')
    echo 'static volatile int total = 77; int twice(int x) { return total ? 2 * x : 0; }' >b.c
    source_file original.c <<'END'
struct point { int x, y; }; static volatile int total = 5, unused_here = 6; int twice(int);
APART int early(int x) { return x + unused_here; }
APART static int inner(struct point *p) {
    static volatile int seen = 3;
    seen += twice(p->x);
    return total += p->y;
}
APART int outer(int x) { struct point p = {x, 2}; return inner(&p) + 1; }
int main(int c, char **v) { printf("%d\n", outer(c) + early(EDIT)); }
END
    for version in 4 5; do
        rm -rf "$RELTO_CACHE_DIR"
        cp original.c a.c
        thin -gdwarf-$version b.c
        split_after_edit a.c -gdwarf-$version -- a.o b.o

        # Far enough for the lines to need another byte.
        edit a.c 'return x + unused_here;' "return x - unused_here;$(repeat 300 $'\n//')"$'\n'
        thin -DEDIT=2 -gdwarf-$version a.c
        relink a.o b.o -Wl,$FINEST
        partitions_compiled 1
        llvm-dwarfdump --verify --quiet out

        commands[0]="break a.c:$(grep -n 'return total' a.c | cut -d: -f1)"
        debugger want "${commands[@]}" >want.txt
        says want.txt '{x = 1, y = 2}'
        diff want.txt <(debugger out "${commands[@]}")
    done
}

case_a_new_string_spares_other_partitions() {
    source_file a.c <<'END'
APART int early(void) { return printf("early %d\n", EDIT); }
int imported(void) { return printf("imported %d\n", 1); }
APART int late(void) { return printf("late %d\n", 2); }
END
    echo 'int imported(void), early(void), late(void); int main(void) { imported(); early(); late(); }' >m.c
    thin m.c
    split_after_edit a.c -- -rdynamic a.o m.o

    edit a.c 'return printf("early' 'printf("new %d\n", 3); return printf("early'
    thin -DEDIT=2 a.c
    relink -rdynamic a.o m.o -Wl,$FINEST
    partitions_compiled 1
}

# dead_call: a.c, in which only the whole module shows that `nowhere` is never called.
dead_call() {
    source_file a.c <<'END'
void nowhere(void); int enabled(void);
__attribute__((noinline)) static void feature(void) { nowhere(); }
APART int f(void) { if (enabled()) feature(); return EDIT; }
APART int g(void) { if (enabled()) feature(); return 1; }
int main(void) { printf("%d\n", f() + g()); }
END
    echo 'int enabled(void) { return 0; }' >b.c
    thin -fPIC b.c
}

case_a_dead_reference_breaks_nothing() {
    dead_call
    split_after_edit a.c -fPIC -- a.o b.o
    kept_whole 'a symbol that the link does not define'
    prints 3

    rm -r "$RELTO_CACHE_DIR"
    split_after_edit a.c -fPIC -- a.o b.o -Wl,--wrap=nowhere
    prints 3

    split_after_edit a.c -fPIC -- -shared a.o b.o
    kept_whole 'a symbol that the link does not define'
    llvm-nm -D out >symbols
    lacks symbols nowhere
}

case_a_dead_reference_is_caught_in_a_later_link() {
    dead_call
    echo 'void nowhere(void) {}' >c.c
    clang -c c.c
    split_after_edit a.c -- a.o b.o c.o
    in_partitions

    echo 'void elsewhere(void) {}' >c.c
    clang -c c.c
    our a.o b.o c.o -Wl,$FINEST -o out
    kept_whole 'a symbol that the link does not define'
    prints 3
}

case_a_dead_reference_keeps_another_object_s_section() {
    source_file a.c <<'END'
void nowhere(void);
__attribute__((noinline)) __attribute__((visibility("hidden"))) int work(int x, int is_on) { if (is_on) nowhere(); return x + EDIT; }
APART int f(int x) { return work(x, 0); } APART int g(int x) { return work(x * 2, 0); }
END
    echo 'void missing(void); __attribute__((visibility("hidden"))) void nowhere(void) { missing(); }' >c.c
    clang -fPIC -c c.c
    split_after_edit a.c -fPIC -- -shared -Wl,--gc-sections a.o c.o
    kept_whole 'a symbol that the link does not define'
    llvm-readelf -r out >relocations
    lacks relocations missing
}

case_a_real_error_is_lld_s() {
    source_file a.c <<<'int absent(void); APART int f(void) { return EDIT; } APART int g(void) { return 1; } int main(void) { return f() < g(); }'
    split_after_edit a.c -- a.o

    thin '-DEDIT=absent()' a.c
    fails 'undefined symbol: absent' ref a.o -o out
    mv log want.log
    fails 'undefined symbol: absent' our a.o -Wl,$FINEST -o out
    diff want.log log

    thin -DEDIT=3 a.c
    our a.o -Wl,$FINEST -o out
    partitions_compiled 1
}

case_what_cannot_be_split_is_compiled_whole() {
    local number
    source_file a.c <<'END'
APART int f(int x) { volatile char room[5000]; room[x] = EDIT; return room[x]; }
APART int g(void) { return 1; } int main(int c, char **v) { printf("%d\n", f(c) + g()); }
END
    split_after_edit a.c -g -gsplit-dwarf -- a.o -g -gsplit-dwarf -flto=thin
    kept_whole 'split DWARF'
    prints 3

    for number in 1 2; do
        clang -O2 -flto=thin -Wframe-larger-than=1000 -DEDIT=$number -c a.c
        our a.o -Wl,$FINEST -o out 2>log
    done
    kept_whole "lld's words"
    says log 'stack frame size'
    prints 3
}

case_lines_that_cannot_be_restored_stay_in_the_partitions() {
    source_file a.c <<END
APART int g(void) { return 1; } $(repeat 300 $'\n//')
APART int f(void) { return EDIT; }
int main(void) { printf("%d\n", f() + g()); }
END
    split_after_edit a.c -g -gpubnames -- a.o
    like_lld a.o
    diff <(debugger want 'break f' run bt) <(debugger out 'break f' run bt)
}

case_a_split_module_hits_unless_it_inlined_what_changed() {
    source_file b.c <<END
volatile int sink; int small(void) { return 10; }
int large(int x) { $(repeat 16 'sink += x;' | xargs) return 1; }
END
    source_file a.c <<'END'
int small(void), large(int); APART int f(int x) { return small() + EDIT; } APART int g(int x) { return large(x); }
int main(int c, char **v) { printf("%d %d\n", f(c), g(c)); }
END
    thin b.c
    split_after_edit a.c -- a.o b.o
    in_partitions

    edit b.c 'return 1;' 'return 2;'
    thin b.c
    our a.o b.o -Wl,$FINEST -o out
    expect 'any(.modules[]; .name == "a.o" and .hit)'
    prints '12 2'

    edit b.c 'return 10;' 'return 20;'
    thin b.c
    our a.o b.o -Wl,$FINEST -o out
    expect '[.modules[] | select((.name | startswith("a.o, ")) and (.hit | not))] | length == 1'
    prints '22 2'
}

case_slow_a_comment_alone_is_worth_a_search() {
    export RELTO_EXACT=1
    repeat 100 "$HEAVY" >a.c
    thin -g -fPIC a.c
    RELTO_EAGER=1 our -shared a.o -o out

    sed -i '1i // A comment.' a.c
    thin -g -fPIC a.c
    our -shared a.o -o out
    expect '.route == "search" and .compiled == 0'
}
