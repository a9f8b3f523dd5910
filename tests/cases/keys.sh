# shellcheck shell=bash
# Edits that the import key must notice, or write into a cached object.
# m.o imports from a.o. Each step says whether the edit leaves m.o a hit or makes it a miss.
# Equal bytes show that a hit was sound. A miss may become a hit when the key learns more.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

LINK=("${BARE[@]}" -pie -z undefs --export-dynamic-symbol=kept m.o a.o)
CALLER='int f(int); int main(int c, char **v) { return f(c) + f(c); }'

# importer FILE TEXT FLAGS...: compiles m.o. Later versions of a.o get its language and its flags.
importer() {
    SOURCE=a.${1#*.}
    FLAGS=("${@:3}")
    echo "$2" >"$1"
    thin -fPIC "${FLAGS[@]}" "$1"
}

# version hit|miss TEXT: links with the text as the source of a.o, and then again from the cache.
version() {
    echo "$2" | tee "$SOURCE"
    thin -fPIC "${FLAGS[@]}" "$SOURCE"
    link_is "$1" "${LINK[@]}"
}

# link_is hit|miss ARGS...
link_is() {
    taken_on "${@:2}"
    was m.o "$1"

    agrees "$RELTO" "${@:2}"
    expect '.hits == .jobs'
}

case_what_an_import_only_mentions() {
    importer m.c "$CALLER"
    f='int f(int x) { return g(x) + v[x]; }'
    g='__attribute__((noinline)) int g(int x)'

    version miss "int v[4]; $g { return v[x]++; } $f"
    version hit "int v[4]; $g { return v[x + 1]++; } $f"
    version miss "int v[4]; $g { return v[x]; } $f"
    version miss "int v[4]; $g { return x; } $f"
    version miss "int v[4]; $g { for (;;); } $f"
    version miss "int v[1]; $g { return v[x]++; } $f"
    version miss "__thread int v[4]; $g { return v[x]++; } $f"
    version miss "static int v[4]; static $g { return v[x]++; } $f"
    version miss "extern int v[4]; $g { return v[x]++; } $f"
    version miss "__attribute__((weak)) extern int v[4]; $g { return v[x]++; } $f"
    version miss "int v[4] = {1}; $g { return x; } $f void kept(void) { }"
    version miss "int v[4] = {2}; $g { return x; } $f void kept(void) { }"

    # Once `v` is written to, it is only declared in the importer, as it was above.
    version hit "int v[4] = {2}; $g { return x; } $f void kept(void) { v[0]++; }"
}

case_literals_that_trade_numbers() {
    importer m.c "$CALLER" -g
    t='int t(const char *, ...);'
    # On a line of its own, so that no edit moves its columns.
    f=$'\nint f(int x) { return t("one") + t("two", "three"); }'

    version miss "$t int kept(void) { return t(\"a\"); } $f"

    # The literals of `f` get new numbers, in the same alphabetical order.
    version hit "$t int kept(void) { return t(\"a\", \"b\"); } $f"

    # Each of these gives them another order, by which LLVM sorts the sum.
    version miss "$t int kept(void) { return t(\"two\"); } $f"
    version miss "$t int kept(void) { return t(\"three\", \"two\", \"one\"); } $f"
    version miss "$t int kept(void) { return t($(repeat 8 '"s@",' | tr -d '\n') 0); } $f"
    version miss "$t int kept(void) { return 0; } $f"
}

case_statics_that_trade_names() {
    importer m.c "$CALLER" -g
    f=$'\nint f(int x) { { static int n; x += n++; } { static int n; return x * n++; } }'

    version miss "$f int kept(void) { return 1; }"
    version hit "$f int kept(void) { return 2; }"

    # clang numbers the second `n` together with the literals.
    version miss "int t(const char *); int kept(void) { return t(\"a\") + t(\"b\"); } $f"
}

case_warnings_that_name_a_promoted_static() {
    importer m.c "$CALLER"
    g='__attribute__((noinline, warning("old"))) static int g(int x) { return x * x; }'
    f='int f(int x) { return g(x); }'

    version miss "$g $f int kept = 1;"

    # The warning holds the static's suffix, which is new.
    version miss "$g $f int kept = 2;"
    says ../got/stderr old
}

# beside_a_static hit|miss FLAGS...: an edit that only renames the promoted statics.
beside_a_static() {
    local g='static int n; __attribute__((noinline)) static int g(int x) { return x + n++; }'
    local f='int f(int x) { return g(x) + n; }'
    importer m.c "$CALLER" "${@:2}"

    version miss "$g $f int kept = 1;"
    version "$1" "$g $f int kept = 2;"
}

case_names_that_escape_the_symbol_table() {
    beside_a_static hit -fprofile-generate
    beside_a_static miss -g -fpseudo-probe-for-profiling
    beside_a_static miss -g -gpubnames -gembed-source
    beside_a_static hit -gdwarf-4
}

case_types_that_only_debug_info_holds() {
    importer m.cc 'struct S; int f(int); S *volatile p; int main(int c, char **v) { return f(c) + !p; }' \
        -g -fstandalone-debug
    f='int f(int x) { return x + 1; }'

    # The type of a variable is loaded with any import.
    version miss "$f struct S { int a; } kept;"
    version miss "$f struct S { int b; } kept;"

    # The type of another function's parameter is not.
    version miss "$f struct S { int a; }; int kept(S *s) { return s->a; }"
    version hit "$f struct S { int b; }; int kept(S *s) { return s->b; }"

    # An enumeration is, and its scope with it.
    version miss "$f struct S { enum E { A } e; }; int kept() { return S::A; }"
    version miss "$f struct S { enum E { B } e; }; int kept() { return S::B; }"
}

# moved_lines OWN_FLAG IMPORTED_FLAG TEXT: the text's lines reach an object that does not name its function,
# and are restamped there.
moved_lines() {
    local first=$'int t(int); int other(int x) { return t(x); }\n'
    importer m.c 'int f(int), other(int); int main(int c, char **v) { return f(c) + other(c); }' "$1"
    FLAGS=("$2")

    version miss "$first$3"
    version hit "$first"$'\n'"$3"

    # What comes below moves nothing.
    version hit "$first"$'\n'"$3"$'\n''int kept = 1;'
}

case_lines_inside_an_import_without_debug_info() {
    moved_lines -g -g 'static int g(int x) { return t(x) * 3; } __attribute__((nodebug)) int f(int x) { return g(x); }'
}

case_lines_of_an_import_that_only_tracks_locations() {
    moved_lines -g -Rpass=none 'int f(int x) { return t(x) * 3; }'
}

case_lines_in_an_importer_with_only_directives() {
    moved_lines -gline-directives-only -g 'int f(int x) { return t(x) * 3; }'
}

case_lines_with_only_line_tables() {
    moved_lines -gline-tables-only -g 'int f(int x) { return t(x) * 3; }'
}

# recompiles MODULES OPTIONS...: with these options, just those modules of `program` are misses.
recompiles() {
    taken_on -shared "${@:2}" a.o b.o m.o
    expect "[.modules[] | select(.hit | not) | .name] | sort | join(\" \") == \"$1\""
}

case_options_that_change_only_resolution() {
    program
    thin -fPIC a.c b.c m.c
    echo '{ global: main; small; local: *; };' >versions
    echo 'int big(int x) { return x; } extern const char *msg; const char **user = &msg;' >n.c
    clang -fPIC -c n.c

    recompiles 'a.o b.o m.o'

    # lld applies these two after its back ends.
    recompiles '' -Bsymbolic-functions
    recompiles '' --version-script=versions

    recompiles 'a.o b.o m.o' --wrap=small
    recompiles 'a.o' --defsym=big=small

    # This too takes `big` away from a.o.
    recompiles '' --allow-multiple-definition n.o
}

# coroutine_edit IMPORTER_FLAG FLAG OLD NEW: links before and after an edit beside a coroutine.
coroutine_edit() {
    local flags=(-std=c++20 -fno-exceptions -fPIC -fvisibility=protected)
    echo 'void *f(int); void *g(int x) { return f(x); }' >m.cc
    cat >a.cc <<'END'
#include <coroutine>
struct T {
    void *handle;
    struct promise_type {
        T get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this).address()}; }
        std::suspend_always initial_suspend() noexcept { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};
void ext(int); /* above */ static T co(int x) { ext(x); co_return; }
void *f(int x) { return co(x).handle; } int other() { return 1; }
END
    thin "${flags[@]}" "$1" m.cc
    thin "${flags[@]}" "$2" a.cc
    link_is miss -shared m.o a.o

    edit a.cc "$3" "$4"
    thin "${flags[@]}" "$2" a.cc
    link_is miss -shared m.o a.o
}

case_lines_of_an_imported_coroutine() {
    coroutine_edit -g0 -gline-tables-only '/* above */' $'\n\n'
    coroutine_edit -gline-directives-only -gline-tables-only '/* above */' $'\n\n'
}

case_pseudo_probes_of_an_imported_coroutine() {
    coroutine_edit -fpseudo-probe-for-profiling{,} 'return 1;' 'return 2;'
}
