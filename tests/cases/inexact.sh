# shellcheck shell=bash
# RELTO_EXACT=0 keeps an object unless something that went into it has changed.
# shellcheck source=tests/support/edits.sh
. "$ROOT/tests/support/edits.sh"

export RELTO_EXACT=0

# It makes a function too costly to inline, and leaves it small enough to import.
BULK="volatile int s = x; if (hook) { $(repeat 14 's += hook(@);' | xargs) }"

# divisions BY [COUNT]: statements that change x, as many as are imported and not inlined.
divisions() { repeat "${2:-28}" "x = x / ($1 + @) + 9;" | tr '\n' ' '; }

costly() {
    sources
    edit a.c 'return hook ? hook(x) : x * 7;' "$BULK return s + 100;"
}

# relinks OUTPUT COUNT FLAGS...: after compiling all, the program prints that, and so many modules compiled.
relinks() {
    thin "${@:3}" ./*.c*
    our "${@:3}" ./*.o -o out
    prints "$1"
    expect ".mode == \"thin\" and .compiled == $2"
}

case_an_import_that_was_not_inlined_changes() {
    for backend in auto clang lld; do
        export RELTO_BACKEND=$backend RELTO_CACHE_DIR=$PWD/$backend
        costly
        relinks 409 5
        edit a.c 's + 100' 's + 200'
        relinks 709 1
    done
}

case_what_lld_inlined_on_the_direct_route_is_known_later() {
    costly
    RELTO_EAGER='' relinks 409 5
    expect '.route == "direct"'
    edit m.c 'return 0' 'return c - 1'
    RELTO_BACKEND=lld relinks 409 1
    edit a.c 's + 100' 's + 200'
    relinks 709 1
}

case_an_import_that_was_inlined_changes() {
    sources
    relinks 127 5
    edit a.c 'x * 7' 'x * 8'
    relinks 130 4
}

case_an_import_that_was_inlined_into_an_inlined_one_changes() {
    sources
    edit a.c 'x * 7' 'deep(x)'
    sed -i '1i int deep(int);' a.c
    echo 'int deep(int x) { return x * 7; }' >d.c
    relinks 127 6
    edit d.c 'x * 7' 'x * 8'
    relinks 130 5
}

# The caller may keep `n` in a register for as long as `f` is known to write nothing.
case_an_import_that_was_not_inlined_starts_to_write() {
    printf '%s\n' 'int printf(const char *, ...), f(int *, int); int main(int c, char **v) { int n = c;
          int r = f(&n, c); printf("%d %d\n", n, r + f(&n, c) != 0); }' >m.c
    echo "int f(int *p, int x) { $(divisions '*p' 30) return x; }" >a.c
    relinks '1 1' 2
    edit a.c '(*p + 3)' '(*p + 4)'
    relinks '1 1' 1
    edit a.c 'return x' '*p += 4; return x'
    relinks '5 1' 2
}

# A constructor is an alias, which is imported as a copy of its aliasee.
case_an_imported_alias_starts_to_throw() {
    echo 'struct S { int v; S(int *, int); }; extern "C" int puts(const char *);' >s.h
    echo 'int main(int c, char **) { try { S s(&c, c); puts(s.v ? "made" : ""); } catch (int) { puts("caught"); } }' >m.cc
    echo "S::S(int *p, int x) { $(divisions '*p') v = x; }" >a.cc
    relinks made 2 -include s.h -lstdc++
    edit a.cc 'v = x' 'v = x + 1'
    relinks made 1 -include s.h -lstdc++
    edit a.cc 'v = x' 'if (x) throw 1; v = x'
    relinks caught 2 -include s.h -lstdc++
}

# cycle_starts_to_write CALLEE [DECLARATION STATEMENT]: GlobalsAA reads the body of an import that is in a
# cycle with the module's own `g`, which calls CALLEE. `main` starts with the statement.
cycle_starts_to_write() {
    cat >m.c <<END
int printf(const char *, ...), f(int); static int n; ${2-}
int main(int c, char **v) { ${3-} n = 10; int r = f(c + 2); printf("%d %d\n", n, r); }
__attribute__((noinline)) void bump(void) { n++; }
__attribute__((noinline)) int g(int x) { return x > 0 ? $1(x - 1) + 1 : 0; }
END
    echo "int g(int); void bump(void); int f(int y) { int x = g(y); $(divisions y) return x; }" >a.c
    echo 'void bump(void); __attribute__((used)) void other(void) { bump(); }' >o.c
    relinks '10 9' 3
    edit a.c 'return x' 'bump(); return x'
    relinks '14 9' 2
}

case_an_import_in_a_cycle_starts_to_write_a_static() {
    cycle_starts_to_write f
}

case_a_cycle_closes_through_a_pointer() {
    cycle_starts_to_write back 'int (*back)(int);' 'back = f;'
}

case_an_initialiser_evaluates_a_call_that_llvm_made() {
    cat >m.c <<'END'
int printf(const char *, ...), puts(const char *); unsigned sum; extern const char text[];
__attribute__((constructor)) static void start(void) { printf(text); }
int main(int c, char **v) { if (c > 5) puts(v[1]); printf("%u\n", sum); }
END
    echo "extern unsigned sum; int puts(const char *s) { int y = *s, x = y; $(divisions y) sum += x + 1000; return 0; }" >a.c
    printf '%s\n' 'const char text[] = "hi\n";' >b.c
    relinks 1009 3
    edit a.c 1000 2000
    relinks 2009 2
}

# The first import to declare `h` gives its attributes, though it is not inlined.
case_an_unused_import_declares_a_function_otherwise() {
    printf '%s\n' 'int printf(const char *, ...), big(int), small(int);
          int main(int c, char **v) { int r = small(c); printf("%d\n", r + small(c)); return c > 5 ? big(c) : 0; }' >m.c
    echo "__attribute__((const)) int h(int); int rand(void); int big(int y) { int x = h(y) + rand(); $(divisions y) return x; }" >a.c
    echo 'int h(int); int small(int x) { return h(x); }' >b.c
    echo 'int h(int x) { return x; }' | clang -O2 -xc -c - -o h.o
    relinks 2 3
    edit a.c '__attribute__((const))' ''
    echo 'int h(int x) { static int n; return x + n++; }' | clang -O2 -xc -c - -o h.o
    relinks 3 2
}

# lld now optimises the call away, and its callee has left the link.
case_a_kept_object_has_a_dead_reference() {
    printf '%s\n' 'int printf(const char *, ...), enabled(int), feature(void);
          int main(int c, char **v) { printf("%d\n", enabled(c) ? feature() : 0); }' >m.c
    for flags in '' '-g -gsplit-dwarf -flto=thin'; do
        echo "int enabled(int y) { int x = y; $(repeat 30 'x = x / (y + @) ^ y;' | xargs) return x; }" >a.c
        echo 'int feature(void) { return 7; }' | clang -O2 -xc -c - -o f.o
        # shellcheck disable=SC2086
        relinks 7 2 $flags
        echo 'int enabled(int y) { return 0; }' >a.c
        rm f.o
        # shellcheck disable=SC2086
        thin $flags ./a.c && our $flags ./*.o -o out
        prints 0
    done
}

# Each population count costs LLVM a score, so it copies `f` for its constant argument.
case_a_short_but_costly_import_is_specialised() {
    printf '%s\n' 'int printf(const char *, ...); long f(long); int main(void) { printf("%ld\n", f(5)); }' >m.c
    echo "long f(long x) { $(repeat 30 'x += __builtin_popcountl(x);' | xargs) return x + 1000; }" >a.c
    thin ./*.c
    our ./*.o -o out
    edit a.c 1000 2000
    thin ./a.c
    our ./*.o -o out
    ref ./*.o -o want
    prints "$(./want)"
}

case_an_unused_import_names_a_library() {
    costly
    echo 'void nothing(void) {}' | clang -shared -xc - -o libgone.so
    sed -i '1i #pragma comment(lib, "gone")' a.c
    LD_LIBRARY_PATH=. relinks 409 5 -L.
    sed -i 1d a.c
    rm libgone.so
    relinks 409 4 -L.
}

case_a_plugin_keeps_objects_that_need_its_host() {
    costly
    echo 'int host(void); int entry(void) { return host(); }' >>u1.c
    for k in 200 300; do
        sed -i "s/s + [0-9]00/s + $k/" a.c
        thin -fPIC -fvisibility=protected ./*.c
        our -shared -Wl,--gc-sections ./*.o -o out
    done
    expect '.compiled == 1'
}

# Once m.o imports nothing from a.o, lld's key for it no longer changes with a.o.
case_an_import_outgrows_the_limit_and_then_starts_to_write() {
    printf '%s\n' 'int printf(const char *, ...), f(int *, int), same(int); int main(int c, char **v) { int n = same(c);
          int r = f(&n, c); printf("%d %d\n", n, r + f(&n, c) != 0); }' >m.c
    echo 'int same(int x) { return x; }' >b.c
    echo "int f(int *p, int x) { $(divisions '*p' 30) return x; }" >a.c
    relinks '1 1' 3
    echo "int f(int *p, int x) { $(divisions '*p' 60) return x; }" >a.c
    relinks '1 1' 2
    edit a.c 'return x' '*p += 4; return x'
    relinks '5 1' 1
}

# LLVM drops the call to `h`, which it may do only while it knows that nothing takes its place.
case_a_callee_is_no_longer_imported_and_then_wrapped() {
    echo 'int puts(const char *), h(int), g(int); int main(int c, char **v) { h(c); puts(g(c) ? "end" : ""); }' >m.c
    echo "int g(int x) { return x + 1; } int h(int y) { int x = y; $(divisions y) return x; }" >a.c
    relinks end 2
    edit a.c 'int h' '__attribute__((noinline)) int h'
    relinks end 2
    echo 'int puts(const char *); int __wrap_h(int x) { return puts("mock"); }' | clang -xc -c - -o w.o
    our ./*.o -Wl,--wrap=h -o out
    prints $'mock\nend'
}

case_an_unused_import_brings_its_module_s_flags() {
    costly
    relinks 409 5
    thin -fshort-wchar ./a.c
    fails wchar_size our ./*.o -o out
}

# `h` names `g`, and so its import gives the caller's declaration the attributes of `g`.
case_a_callee_that_an_unused_import_names_starts_to_print() {
    echo 'int puts(const char *), h(int), g(int); int main(int c, char **v) { g(c); puts(h(c) ? "end" : ""); }' >m.c
    echo "int puts(const char *); __attribute__((noinline)) int g(int x) { return x + 1; }
          int h(int y) { int x = g(y); $(divisions y) return x; }" >a.c
    relinks end 2
    edit a.c 'return x + 1' 'return x + 2'
    relinks end 1
    edit a.c 'return x + 2' 'if (x == 1) puts("g"); return x + 2'
    relinks $'g\ng\nend' 2
}

case_an_alias_that_an_inlined_import_calls_starts_to_print() {
    echo 'int puts(const char *); void make(int); int main(int c, char **v) { make(c); puts("end"); }' >m.c
    echo "int puts(const char *); int target(int y) { int x = y; $(divisions y 21) return x; }
          int other(int) __attribute__((alias(\"target\"))); void make(int y) { other(y); }" >a.c
    relinks end 2 -fPIC
    edit a.c 'return x' 'puts("t"); return x'
    relinks $'t\nend' 2 -fPIC
}

case_a_static_initialiser_evaluates_a_devirtualised_call() {
    echo 'extern "C" int printf(const char *, ...); struct B { virtual unsigned f(unsigned *) = 0; }; B *get();' >b.h
    printf '%s\n' 'unsigned seed = 3, v = get()->f(&seed); int main() { printf("%u\n", v); }' >m.cc
    flags=(-flto=thin -fwhole-program-vtables -fvisibility=hidden -include b.h)
    for k in 1 2; do
        echo "struct D : B { unsigned f(unsigned *) override; }; D d; B *get() { return &d; }
              unsigned D::f(unsigned *p) { unsigned x = (*p)++ + $k; $(repeat 18 'x = x * x + (x >> 3); x ^= x >> 7;') return x; }" >a.cc
        thin "${flags[@]}" ./*.cc
        ref "${flags[@]}" ./*.o -lstdc++ -o want
        our "${flags[@]}" ./*.o -lstdc++ -o out
        prints "$(./want)"
    done
}

# LLVM turns `printf` into `puts`, and deletes that by the attributes which an unused import brought.
case_a_library_function_s_stub_is_filled_in() {
    printf '%s\n' 'void say(const char *); unsigned g(unsigned); int main(int c, char **v) { g(c); say("end\n"); }' >m.c
    echo 'int printf(const char *, ...); void say(const char *s) { printf(s); }' >b.c
    echo "long write(int, const void *, unsigned long); __attribute__((noinline)) int puts(const char *s) { return *s; }
          unsigned g(unsigned x) { write(1, \"g\", 1); x += puts(x & 1 ? \"a\" : \"b\");
                                   $(repeat 17 'x = x * x + (x >> 3); x ^= x >> 7;') return x; }" >a.c
    relinks g 3
    edit a.c 'return *s' 'write(1, s, 1); return *s'
    relinks gae 2
}

# Only the unused import `g` names `log`, whose devirtualised call LLVM deletes while it is pure.
case_a_devirtualised_method_starts_to_print() {
    echo 'struct B { virtual void key(); virtual int log(int); }; B *make(); unsigned g(B *, unsigned); extern "C" int puts(const char *);' >b.h
    echo 'B *volatile p; int main(int c, char **) { p = make(); g(p, c); p->log(c); }' >m.cc
    echo 'void B::key() {} __attribute__((noinline)) B *make() { return new B; }' >b.cc
    echo "void (*volatile hook)(B *) = [](B *) {}; __attribute__((noinline)) int B::log(int x) { return x * 3; }
          unsigned g(B *b, unsigned x) { hook(b); x += b->B::log(x); $(repeat 17 'x = x * x + (x >> 3); x ^= x >> 7;') return x; }" >a.cc
    flags=(-flto=thin -fwhole-program-vtables -fvisibility=hidden -include b.h -lstdc++)
    relinks '' 3 "${flags[@]}"
    edit a.cc 'return x * 3' 'puts("log"); return x * 3'
    relinks $'log\nlog' 2 "${flags[@]}"
}

case_a_hotness_threshold_hides_the_remarks() {
    export RELTO_BACKEND=lld
    sources
    relinks 127 5 -Wl,--opt-remarks-hotness-threshold=5
    edit a.c 'x * 7' 'x * 8'
    relinks 130 4 -Wl,--opt-remarks-hotness-threshold=5
}

case_an_imported_constant_changes() {
    printf '%s\n' 'int printf(const char *, ...); extern int k[]; int main() { printf("%d\n", k[1]); }' >m.c
    for k in 7 8; do
        echo "int k[] = {1, $k};" >a.c
        relinks $k 2
    done
}

# The optimiser runs `f` at link time, with no remark about inlining.
case_an_import_is_evaluated_by_a_static_initialiser() {
    printf '%s\n' 'extern "C" int printf(const char *, ...); int f(int); int g = f(3); int main() { printf("%d\n", g); }' >m.cc
    for k in 7 8; do
        echo "int f(int x) { return x * $k; }" >a.cc
        relinks $((3 * k)) 2
    done
}

# The sample profile's loader inlines `f`, under a remark of its own.
case_an_import_is_inlined_by_a_sample_profile() {
    printf '%s\n' 'int printf(const char *, ...), f(int); int main(int c, char **v) { printf("%d\n", f(c)); return 0; }' >m.c
    printf 'main:200000:1\n 0: 100000\n 0: f:100000\n  0: 100000\n' >p.prof
    for k in 7 8; do
        echo "int f(int x) { return x * $k; }" >a.c
        relinks $k 2 -flto=thin -gline-tables-only -fprofile-sample-use=p.prof
    done
}

case_kept_objects_have_the_new_lines() {
    sources
    relinks 127 5 -g
    sed -i '1i // A licence\n// of two lines' a.c
    relinks 127 0 -g
    same ./*.o
}

# The edit makes `small` worth inlining. What an inexact link kept must never reach an exact one.
case_an_exact_link_after_an_inexact_one() {
    costly
    relinks 409 5
    sources
    thin ./a.c
    our ./*.o -o out
    prints 127

    RELTO_EXACT=1 same ./*.o
    expect '.hits == 0'
}

case_verify_compares_exports() {
    costly
    RELTO_VERIFY=1 relinks 409 5 -rdynamic
    edit a.c 's + 100' 's + 200'
    RELTO_VERIFY=1 relinks 709 1 -rdynamic
    expect '.phases.verify > 0'
}

case_partitions_are_on_unless_they_are_turned_off() {
    heavy_modules 1 150
    full -fPIC f1.c
    our -shared f1.o -o out
    expect '.mode == "full" and .jobs > 1'
    RELTO_PARTITIONS=off same -shared f1.o
}
