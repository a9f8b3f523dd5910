# shellcheck shell=bash
# In a program in partitions, gdb takes each name to mean what it does in the whole one.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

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
    local names=(folded '(int) LIMIT' 'sizeof(word)' 'sizeof(struct state)' local 'helper(1)')
    two_files 'static const int folded = @; enum { LIMIT = @0 }; typedef char word[@];
        struct state { word w[3]; }; static __thread volatile int local = @;
        APART static int helper(int x) { return x + @00; }
        APART int #(void) { volatile struct state s; s.w[0][0] = local; return helper(folded + LIMIT); }'

    debug_both a.o b.o m.o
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

case_gdb_reads_split_dwarf() {
    local compiled
    # The checks name lines 4 and 5, which hold f3 and main.
    {
        echo 'struct point { int x, y; }; struct point origin = {3, 4}; static volatile int calls;'
        spread 3 '__attribute__((noinline)) int f@(struct point *p) { calls += @; return p->x++ + @; }'
        echo 'int main(void) { f1(&origin); f2(&origin); f3(&origin); return 0; }'
    } >m.c
    full -g -gsplit-dwarf m.c

    for compiled in .jobs 0; do
        rm -rf out-dwo
        split -flto -g -gsplit-dwarf -Wl,--export-dynamic m.o
        expect ".jobs >= 4 and .compiled == $compiled"

        gdb -nx -batch -iex 'set debuginfod enabled off' \
            -ex 'break f3' -ex run -ex 'print origin' -ex 'print calls' -ex bt out >log 2>&1
        says log 'm.c:4'
        says log '= {x = 5, y = 4}'
        says log '2 = 3'
        says log 'in main () at m.c:5'
    done

    llvm-dwp -e out -o out.dwp
    llvm-dwarfdump --verify --quiet out
}
