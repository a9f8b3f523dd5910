# shellcheck shell=bash
# Edits that the edit-aware key must notice, or write into a cached object.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

# versions FILE FLAGS TEXT...: links m.o, which imports from FILE, with each text as that file.
versions() {
    local file=$1 text flags
    read -ra flags <<<"$2"
    thin -fPIC "${flags[@]}" m."${file#*.}"
    for text in "${@:3}"; do
        echo "$text" | tee "$file"; thin -fPIC "${flags[@]}" "$file"
        alike "${BARE[@]}" -pie -z undefs --export-dynamic-symbol=kept m.o a.o; succeeded; expect '.mode == "thin"'
    done
}
caller() { echo 'int f(int); int main(int c, char **v) { return f(c) + f(c); }' >"m.$1"; }

case_what_an_import_only_mentions() {
    caller c; f='int f(int x) { return g(x) + v[x]; }'; g='__attribute__((noinline)) int g(int x)'
    versions a.c '' \
        "int v[4]; $g { return v[x]++; } $f" \
        "int v[4]; $g { return v[x]; } $f" \
        "int v[4]; $g { return x; } $f" \
        "int v[4]; $g { for (;;); } $f" \
        "int v[1]; $g { return v[x]++; } $f" \
        "__thread int v[4]; $g { return v[x]++; } $f" \
        "static int v[4]; static $g { return v[x]++; } $f" \
        "extern int v[4]; $g { return v[x]++; } $f" \
        "__attribute__((weak)) extern int v[4]; $g { return v[x]++; } $f" \
        "int v[4] = {1}; $g { return x; } $f void kept(void) { }" \
        "int v[4] = {2}; $g { return x; } $f void kept(void) { }" \
        "int v[4] = {2}; $g { return x; } $f void kept(void) { v[0]++; }"
}

case_literals_that_trade_numbers() {
    caller c; t='int t(const char *, ...);'; f='int f(int x) { return t("one") + t("two", "three"); }'
    versions a.c -g \
        "$t int kept(void) { return t(\"a\"); } $f" \
        "$t int kept(void) { return t(\"two\"); } $f" \
        "$t int kept(void) { return t(\"three\", \"two\", \"one\"); } $f" \
        "$t int kept(void) { return t($(repeat 8 '"s@",' | tr -d '\n') 0); } $f" \
        "$t int kept(void) { return 0; } $f"
}

case_statics_that_trade_names() {
    caller c; f='int f(int x) { { static int n; x += n++; } { static int n; return x * n++; } }'
    versions a.c -g "$f int kept(void) { return 1; }" "$f int kept(void) { return 2; }" \
        "int t(const char *); int kept(void) { return t(\"a\") + t(\"b\"); } $f"
}

case_warnings_that_name_a_promoted_static() {
    caller c; f='__attribute__((noinline, warning("old"))) static int g(int x) { return x * x; } int f(int x) { return g(x); }'
    versions a.c '' "$f int kept = 1;" "$f int kept = 2;"; says ../got/stderr old
}

case_names_that_escape_the_symbol_table() {
    caller c; f='static int n; __attribute__((noinline)) static int g(int x) { return x + n++; } int f(int x) { return g(x) + n; }'
    for flags in -fprofile-generate '-g -fpseudo-probe-for-profiling' '-g -gpubnames -gembed-source' -gdwarf-4; do
        versions a.c "$flags" "$f int kept = 1;" "$f int kept = 2;"
    done
}

case_types_that_only_debug_info_holds() {
    echo 'struct S; int f(int); S *volatile p; int main(int c, char **v) { return f(c) + !p; }' >m.cc
    f='int f(int x) { return x + 1; }'
    versions a.cc '-g -fstandalone-debug' "$f struct S { int a; } kept;" "$f struct S { int b; } kept;" \
        "$f struct S { int a; }; int kept(S *s) { return s->a; }" "$f struct S { int b; }; int kept(S *s) { return s->b; }" \
        "$f struct S { enum E { A } e; }; int kept() { return S::A; }" "$f struct S { enum E { B } e; }; int kept() { return S::B; }"
}

# Each of these brings an import's lines into an object that does not name the imported function.
moved_lines() {
    local own=$1 imported=$2 text=$3 above
    echo 'int f(int), other(int); int main(int c, char **v) { return f(c) + other(c); }' >m.c; thin -fPIC "$own" m.c
    for above in '' '\n'; do
        printf '%b' "int t(int); int other(int x) { return t(x); }\n$above$text\n" >a.c
        # shellcheck disable=SC2086
        thin -fPIC $imported a.c
        alike "${BARE[@]}" -pie -z undefs m.o a.o; succeeded; expect '.mode == "thin"'
    done
}

case_lines_inside_an_import_without_debug_info() {
    moved_lines -g -g 'static int g(int x) { return t(x) * 3; } __attribute__((nodebug)) int f(int x) { return g(x); }'
}

case_lines_of_an_import_that_only_tracks_locations() { moved_lines -g -Rpass=none 'int f(int x) { return t(x) * 3; }'; }

case_lines_in_an_importer_with_only_directives() {
    moved_lines -gline-directives-only -g 'int f(int x) { return t(x) * 3; }'
}

case_lines_with_only_line_tables() { moved_lines -gline-tables-only -g 'int f(int x) { return t(x) * 3; }'; }

case_options_that_change_only_resolution() {
    program; thin -fPIC a.c b.c m.c; echo '{ global: main; small; local: *; };' >versions
    echo 'int big(int x) { return x; } extern const char *msg; const char **user = &msg;' >n.c; clang -fPIC -c n.c
    for flags in '' -Bsymbolic-functions --version-script=versions --wrap=small --defsym=big=small \
        '--allow-multiple-definition n.o'; do
        # shellcheck disable=SC2086
        alike -shared $flags a.o b.o m.o; succeeded; expect '.mode == "thin"'
    done
}

# coroutine_edit IMPORTER_FLAGS FLAGS SED_SCRIPT: links before and after an edit beside a coroutine.
coroutine_edit() {
    local flags=(-std=c++20 -fno-exceptions -fPIC -fvisibility=protected)
    echo 'void *f(int); void *g(int x) { return f(x); }' >m.cc; thin "${flags[@]}" "$1" m.cc
    echo '#include <coroutine>
          struct T { void *handle; struct promise_type {
              T get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this).address()}; }
              std::suspend_always initial_suspend() noexcept { return {}; }
              std::suspend_always final_suspend() noexcept { return {}; }
              void return_void() {} void unhandled_exception() {} }; };
          void ext(int); /* above */ static T co(int x) { ext(x); co_return; }
          void *f(int x) { return co(x).handle; } int other() { return 1; }' >a.cc
    for _ in before after; do
        thin "${flags[@]}" "$2" a.cc; alike -shared m.o a.o; succeeded; expect '.mode == "thin"'
        sed -i "$3" a.cc
    done
}

case_lines_of_an_imported_coroutine() {
    coroutine_edit -g0 -gline-tables-only 's|/\* above|\n\n&|'
    coroutine_edit -gline-directives-only -gline-tables-only 's|/\* above|\n\n&|'
}

case_pseudo_probes_of_an_imported_coroutine() {
    coroutine_edit -fpseudo-probe-for-profiling{,} 's/return 1;/return 2;/'
}
