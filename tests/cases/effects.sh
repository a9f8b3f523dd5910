# shellcheck shell=bash
# One case for each way in which a source module affects its importer. `enum Effect` has the list.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"
# shellcheck source=tests/support/releases.sh
. "$ROOT/tests/support/releases.sh"

LINK=(-shared -Bsymbolic m.o a.o)

# compile FILE: IR text, or C or C++ under $FLAGS.
compile() {
    case $1 in
    *.ll) cat - "$1" <<<"$TARGET" | opt -module-summary -module-hash -o "${1%.*}.o" ;;
    *) thin -fPIC -fvisibility=protected "${FLAGS[@]}" "$1" ;;
    esac
}
TARGET='target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
        target triple = "x86_64-pc-linux-gnu" source_filename = "ir"'
FLAGS=()

# needs EFFECT FILE TEXT...: links with each text as the file in turn. Every link must be lld's, and
# one must be a wrong hit when relto leaves the effect out.
needs() {
    local effect=$1 file=$2 text has_differed=false
    for text in "${@:3}"; do
        printf '%b\n' "$text" >"$file"
        compile "$file"
        taken_on "${LINK[@]}"

        rm -f ../trial-report
        RELTO_TRIAL_WITHOUT=$effect RELTO_CACHE_DIR=../trial-cache RELTO_REPORT=../trial-report \
            outcome trial "$RELTO" "${LINK[@]}"
        if ! cmp -s ../want/out ../trial/out; then
            RELTO_REPORT=../trial-report was m.o hit
            has_differed=true
        fi
    done
    $has_differed || fail "every link is right without $effect (only a debug build can leave it out)"
}

# importer FILE TEXT
importer() {
    echo "$2" >"$1"
    compile "$1"
}
CALLER='int f(int); int g(int x) { return f(x) + 1; }'
CALLS='int t(int);\nint f(int x) { return t(x) * 3; }'

case_definitions() {
    importer m.c "$CALLER"
    needs Definitions a.c 'int f(int x) { return x * 3; }' 'int f(int x) { return x * 5; }'
}

case_an_alias_is_a_copy_of_its_function() {
    importer m.c "$CALLER"
    alias='int f(int) __attribute__((alias("h")));'

    needs Definitions a.c "int h(int x) { return x * 3; } $alias" "int h(int x) { return x * 5; } $alias"
}

case_declarations() {
    importer m.c "$CALLER"
    f='int f(int x) { return v[0] + x; }'

    needs Declarations a.c "extern int v[]; $f" "__attribute__((weak)) extern int v[]; $f"
}

case_summary_flags() {
    importer m.c "$CALLER"
    LINK=(-e g -u kept m.o a.o)
    f='static int v = 7; int f(int x) { return x * v; } void set(void) { v++; }'

    needs SummaryFlags a.c "$f void kept(void) { }" "$f void kept(void) { set(); }"
}

case_dso_local() {
    FLAGS=(-fvisibility=default -fPIE)
    importer m.c "$CALLER"
    importer a.c 'extern int v; int f(int x) { return x + v++; }'
    LINK=(-pie -z undefs -e g --export-dynamic m.o a.o b.o)

    needs DsoLocal b.c 'int other;' '__attribute__((weak)) int v;'
}

case_promoted_names() {
    importer m.c "$CALLER"
    f='static int n; int f(int x) { return x + n++; }'

    needs PromotedNames a.c "$f int kept = 1;" "$f int kept = 2;"
}

case_a_literal_s_number_that_assembly_pastes_into_a_name() {
    FLAGS=(-fno-pic)
    LINK=(-e g -u unused -z undefs m.o a.o)
    importer m.c "$CALLER"
    f='int f(int x) { __asm__(".quad before%c0" : : "i"("pasted")); return x; }'

    for literals in '"a", "a"' '"a", "b"'; do
        importer a.c "int t(const char *, ...); int unused(void) { return t($literals); } $f"
        taken_on "${LINK[@]}" --unresolved-symbols=ignore-all
    done
}

# suffix OBJECT: what follows `.llvm.` in the names of its promoted statics.
suffix() {
    local high low
    read -r high low < <(llvm-dis -o - "$1" | sed -n 's/^^0 = .*hash: (\([0-9]*\), \([0-9]*\),.*/\1 \2/p')
    printf '%u' $((high << 32 | low))
}

# needs_when_swapped EFFECT TEXT: `needs`, for two versions of a.c whose suffixes lie on either side of b.o's.
needs_when_swapped() {
    local n text before='' after='' middle own
    middle=$(suffix b.o)

    for ((n = 0; n < 1000; n++)); do
        text="$2 int kept = $n;"
        importer a.c "$text"
        own=$(suffix a.o)
        if [[ $own < $middle ]]; then
            before=$text
        else
            after=$text
        fi
        [[ -z $before || -z $after ]] || break
    done
    [[ -n $before && -n $after ]] || fail "no two suffixes lie on either side of $middle"

    needs "$1" a.c "$before" "$after"
}

# The sum of two addresses, each of a static in another module.
case_name_order() {
    importer m.c 'long a(void), b(void);
        long g(int n) { long s = 0; for (int i = 0; i < n; i++) s += a() + b(); return s; }'
    importer b.c 'static int v; long b(void) { return (long)&v; }'
    LINK+=(b.o)

    needs_when_swapped NameOrder 'static int v; long a(void) { return (long)&v; }'
}

# limited NAME: a function whose static `limit` is too large to inline unless its argument is 0.
limited() {
    echo "long e$1; static long limit(int k) { if (!k) return e$1; long s = k;" \
        "$(repeat 20 "s = s * s / (k + @) ^ e$1;" | xargs -d '\n') return s; }" \
        "long $1(int k) { return limit(k); } long set_$1(int k) { return e$1 = limit(k) + limit(k + 2); }"
}
LIMITED_LINK=(-e g -u set_a -u set_b --gc-sections -mllvm -import-instr-limit=1000 m.o a.o b.o)

# The loop's count is the lesser of two calls, sorted by their callees, which are then inlined.
case_the_order_of_names_that_leave_the_object() {
    importer m.c 'long count(int); long g(void) { return count(0); }'
    importer c.c 'long a(int), b(int);
        long count(int k) { long i = 0; while ((i != a(k)) & (i != b(k))) i++; return i; }'
    importer b.c "$(limited b)"
    LINK=("${LIMITED_LINK[@]}" c.o)

    needs_when_swapped NameOrder "$(limited a)"
}

# branch_decides BITS CODE: CODE sets x by `answer`, which has so many bits. A loop ends at either module's x.
branch_decides() {
    local code='int eNAME, one(void), two(void), three(void); void set_flag(int *);'
    code+="static int slow(int k) { if (!k) return (unsigned)eNAME >> (32 - $1); long s = k;
        $(repeat 20 's = s * s / (k + @) ^ eNAME;' | xargs -d '\n') return (unsigned)s >> (32 - $1); }
        int NAME(int k) { int answer = slow(k), x = 0; $2 return x; }
        int set_NAME(int k) { return eNAME = slow(k) + slow(k + 2); }"
    importer m.c 'long count(int); long g(void) { return count(0); }'
    importer c.c 'int a(int), b(int);
        long count(int k) { int i = 0; while ((i != a(k)) & (i != b(k))) i++; return i; }'
    importer l.c 'int one(void) { return 1; } int two(void) { return 2; } int three(void) { return 3; }
        void set_flag(int *flag) { *flag = 1; }'
    importer b.c "${code//NAME/b}"
    LINK=("${LIMITED_LINK[@]}" c.o l.o)

    needs_when_swapped NameOrder "${code//NAME/a}"
}

case_a_branch_becomes_the_value_that_it_chooses() {
    branch_decides 1 'if (answer) x = one();'
}

case_a_switch_becomes_the_value_that_it_chooses() {
    branch_decides 2 'switch (answer) { case 1: x = one(); break; case 2: x = two(); break; case 3: x = three(); }'
}

case_a_library_call_becomes_a_store() {
    branch_decides 7 'int snprintf(char *, unsigned long, const char *, ...); char t[2];
        snprintf(t, two(), "%c", answer); x = t[0];'
}

case_a_branch_becomes_the_value_that_its_callee_stores() {
    branch_decides 1 'if (answer) set_flag(&x);'
}

# literal_decides CODE [PARAMETERS]: `limit` is external, and CODE gives it each module's first literal.
literal_decides() {
    local limit="long limit(${2:-const char *p, int k, long *e})"
    importer m.c 'long count(int); long g(void) { return count(0); }'
    importer c.c 'long a(int), b(int);
        long count(int k) { long i = 0; while ((i != a(k)) & (i != b(k))) i++; return i; }'
    importer l.c "$limit { if (!k) return *e; long s = k;
        $(repeat 20 's = s * s / (k + @) ^ p[@];' | xargs -d '\n') return s; }
        struct box { const char *p; }; const char *unbox(struct box *b) { return b->p; }
        const char *same(const char *p) { return p; }"
    local code="$limit; struct box { const char *p; };
        const char *unbox(struct box *), *same(const char *); long eNAME; $1"
    importer b.c "${code//NAME/b}"
    LINK=(-e g -u ea -u eb -u toa -u tob --gc-sections -mllvm -import-instr-limit=1000 m.o a.o b.o c.o l.o)

    needs_when_swapped NameOrder "${code//NAME/a}"
}

case_a_literal_that_leaves_the_object() {
    literal_decides 'long NAME(int k) { return limit("NAME", k, &eNAME); }'
}

case_a_literal_that_leaves_as_the_last_argument() {
    literal_decides 'long *toNAME = &eNAME; long NAME(int k) { return limit(k, toNAME, "NAME"); }' \
        'int k, long *e, const char *p'
}

case_a_literal_that_leaves_by_way_of_a_result() {
    literal_decides 'long NAME(int k) { return limit(same("NAME"), k, &eNAME); }'
}

case_a_literal_that_leaves_by_way_of_memory() {
    literal_decides 'long NAME(int k) { struct box b = {"NAME"}; return limit(unbox(&b), k, &eNAME); }'
}

case_a_literal_that_leaves_by_way_of_a_table() {
    literal_decides 'const struct box tNAME[] = {{"NAME"}};
        long NAME(int k) { return limit(unbox((struct box *)tNAME), k, &eNAME); }'
}

case_a_literal_that_leaves_by_way_of_an_end_pointer() {
    literal_decides 'long strtol(const char *, char **, int);
        long NAME(int k) { char *end; strtol("12", &end, *same("A") - 55); return limit(end - 2, k, &eNAME); }'
}

case_a_literal_that_leaves_by_way_of_a_library_function_s_address() {
    literal_decides 'typedef long Parse(const char *, char **, int); Parse strtol;
        long NAME(int k) { char *end; ((Parse *)same((char *)strtol))("12", &end, 10); return limit(end - 2, k, &eNAME); }'
}

case_a_literal_that_leaves_by_way_of_a_pointer_equal_to_its_table() {
    literal_decides 'const char *const tableNAME[] = {"NAME"}; extern const char *const *toNAME;
        long NAME(int k) { const char *const *p = toNAME;
            if (same((char *)p) != (char *)tableNAME) __builtin_unreachable(); return limit(*p, k, &eNAME); }
        const char *const *toNAME;'
}

case_a_callee_behind_a_hook_loses_an_argument() {
    local body code='const char *name_NAME(void) { return "NAME"; } long limit(const char *, int, long *, long);
        extern long eNAME[]; long NAME(int k) { return limit("NAME", k, eNAME, k); }'
    body="if (!k) return *e; long s = k + z + !p; $(repeat 20 's = s * s / (k + @) ^ e[@];' | xargs -d '\n') return s;"
    importer l.c "long limit(const char *p, int k, long *e, long z) { $body }"
    importer m.c "long call(long (*)(int)), b(int); const char *name_a(void); extern long ea[];
        static long own(const char *p, int k, long *e, long z, void *unused) { $body }
        long (*hook)(const char *, int, long *, long, void *) = own;
        static long count(int k) { long i = 0; while ((i != hook(name_a(), k, ea, k, 0)) & (i != b(k))) i++; return i; }
        long g(void) { return call(count); }
        long g2(const char *p, int k, long *e, long z, void *u) { return hook(p, k, e, z, u); }"
    importer c.c 'long call(long (*f)(int)) { return f(0); }'
    echo 'long ea[32], eb[32];' | clang -O2 -xc -c - -o x.o
    importer b.c "${code//NAME/b}"
    LINK=(-e g -u g2 -pie --gc-sections --lto-O3 -mllvm -import-instr-limit=1000 m.o a.o b.o c.o l.o x.o)

    needs_when_swapped NameOrder "${code//NAME/a}"
}

case_a_library_call_folds_to_its_argument() {
    local limit='long limit(int k, int which, const char *p)'
    local code="$limit; char *stpncpy(char *, const char *, unsigned long); int zero(void);
        extern char text[]; enum { in_a, in_b }; static char v[32]; char *get_NAME(void) { return v; }
        long NAME(int k) { return limit(k, in_NAME, in_NAME ? v : stpncpy(v, text, zero())); }"
    importer m.c 'long count(int); long g(void) { return count(0); }'
    importer c.c 'long a(int), b(int); long count(int k) { long i = 0; while ((i != a(k)) & (i != b(k))) i++; return i; }'
    importer l.c "extern long e[]; __attribute__((pure)) long look(long, int, const char *); int zero(void) { return 0; }
        $limit { if (!k) return e[which]; long s = k; $(repeat 20 's = look(s, @, p);' | xargs -d '\n') return s; }"
    echo 'long e[2]; char text[4]; long look(long s, int i, const char *p) { return s + p[i]; }' | clang -O2 -xc -c - -o x.o
    importer b.c "${code//NAME/b}"
    LINK=(-e g -u get_a -u get_b --gc-sections -mllvm -import-instr-limit=1000 m.o a.o b.o c.o l.o x.o)

    needs_when_swapped NameOrder "${code//NAME/a}"
}

# hooked_literals CODE: eight versions of a module whose literal goes through a hook. m.c has CODE, and
# takes the address of a function that would sum the literals. Sets `hits` to m.o's.
hooked_literals() {
    local n code='void release(void *, const char *); void NAME(void *p) { release(p, "NAME"); }'
    importer l.c 'void (*hook)(void *, const char *); void set(void (*f)(void *, const char *)) { hook = f; }
        void release(void *p, const char *file) { if (hook != release) hook(p, file); }'
    importer m.c "void a(void *), b(void *); long total; extern void (*hook)(void *, const char *);
        void sum(void *p, const char *s) { total += *s; } void *kept = sum;
        __attribute__((optnone, noinline)) void g(void *p) { $1 a(p); b(p); }"
    importer b.c "${code//NAME/b}"
    hits=0
    for n in $(seq 8); do
        importer a.c "${code//NAME/a} int unused = $n;"
        taken_on -shared -Bsymbolic m.o a.o b.o l.o
        hits=$((hits + $(tail -1 "$RELTO_REPORT" | jq '[.modules[] | select(.name == "m.o" and .hit)] | length')))
    done
}

case_a_hook_that_the_job_only_reads_leads_nowhere() {
    hooked_literals ''
    ((hits == 7))
}

case_a_hook_that_the_job_sets_leads_anywhere() {
    hooked_literals 'hook = sum;'
    ((hits < 7))
}

case_an_address_takes_the_place_of_an_equal_value() {
    local limit='long limit(int k, int which, const char *p)'
    importer m.c 'long count(const char *, int); long g(const char *p) { return count(p, 0); }'
    importer c.c 'long w(const char *, int), b(int);
        long count(const char *p, int k) { long i = 0; while ((i != w(p, k)) & (i != b(k))) i++; return i; }'
    importer l.c "extern long e[]; __attribute__((pure)) long look(long, int, const char *);
        $limit { if (!k) return e[which]; long s = k; $(repeat 20 's = look(s, @, p);' | xargs -d '\n') return s; }"
    importer w.c "$limit; int is_a(const char *);
        long w(const char *p, int k) { if (!is_a(p)) __builtin_unreachable(); return limit(k, 0, p); }"
    echo 'long e[2]; long look(long s, int i, const char *p) { return s + p[i]; }' | clang -O2 -xc -c - -o x.o
    importer b.c "$limit; static char v[32]; char *get_b(void) { return v; } long b(int k) { return limit(k, 1, v); }"
    LINK=(-e g -u get_a -u get_b --gc-sections -mllvm -import-instr-limit=1000 m.o a.o b.o c.o l.o w.o x.o)

    needs_when_swapped NameOrder \
        'static char v[32]; char *get_a(void) { return v; } int is_a(const char *p) { return p == v; }'
}

case_two_callers_each_leave_an_argument_undefined() {
    local slow
    slow="long s = k; $(repeat 20 's = s * s / (k + @) ^ p[@];' | xargs -d '\n') return s;"
    importer m.c "struct two { const char *p, *q; }; extern const char *const pa, *const pb; extern long ea, eb;
        long limit(const char *, int, long *); int zero(void); extern char p[];
        static long h(struct two t, int k) { long i = 0;
            while ((i != limit(t.p, k, &ea)) & (i != limit(t.q, k, &eb))) i++;
            if (!k) return i; k += i; $slow }
        long g(void) { struct two t; t.p = pa; return h(t, zero()); }
        long g2(void) { struct two t; t.q = pb; return h(t, zero()); }"
    importer l.c "int zero(void) { return 0; } long limit(const char *p, int k, long *e) { if (!k) return *e; $slow }"
    echo 'long ea, eb; char p[32];' | clang -O2 -xc -c - -o x.o
    importer b.c 'const char *const pb = "b";'
    LINK=(-e g -u g2 --gc-sections -mllvm -import-instr-limit=1000 m.o a.o b.o l.o x.o)

    needs_when_swapped NameOrder 'const char *const pa = "a";'
}

case_initialisers_store_literals_through_accessors() {
    local slow
    slow="long s = k; $(repeat 20 's = s * s / (k + @) ^ p[@];' | xargs -d '\n') return s;"
    local slot='extern const char *const pNAME; extern long eNAME; static const char *tNAME[1];
        __attribute__((noinline)) static const char **slot_NAME(int i) { return tNAME + i; }
        __attribute__((constructor)) static void start_NAME(void) { *slot_NAME(first) = pNAME; }'
    importer m.c "extern const int first; long limit(const char *, int, long *); int zero(void); extern char p[];
        ${slot//NAME/a} ${slot//NAME/b}
        static long h(int k) { long i = 0;
            while ((i != limit(*slot_a(first), k, &ea)) & (i != limit(*slot_b(first), k, &eb))) i++;
            if (!k) return i; k += i; $slow }
        long g(void) { return h(zero()); } long g2(void) { return h(zero()) + 1; }"
    importer l.c "const int first = 0; int zero(void) { return 0; }
        long limit(const char *p, int k, long *e) { if (!k) return *e; $slow }"
    echo 'long ea, eb; char p[32];' | clang -O2 -xc -c - -o x.o
    importer b.c 'const char *const pb = "b";'
    LINK=(-e g -u g2 --gc-sections -mllvm -import-instr-limit=1000 m.o a.o b.o l.o x.o)

    needs_when_swapped NameOrder 'const char *const pa = "a";'
}

# deleted_calls CODE: CODE comes before the declaration that makes `look` pure.
deleted_calls() {
    local code=$1'__attribute__((pure)) long look(const char *); long NAME(void) { return look("NAME"); }'
    importer m.c 'long count(void), a(void), b(void); long g(unsigned long p, unsigned long q) {
        long x = a(), y = b(); if ((x == p) & (y == q)) return count(); return p < q ? p : q; }'
    importer c.c 'long a(void), b(void); long count(void) { long i = 0; while ((i != a()) & (i != b())) i++; return i; }'
    echo 'long look(const char *p) { return *p; }' | clang -O2 -xc -c - -o x.o
    importer b.c "${code//NAME/b}"
    LINK=(-e g --gc-sections m.o a.o b.o c.o x.o)

    needs_when_swapped NameOrder "${code//NAME/a}"
}

case_pure_calls_are_sorted_and_then_deleted() {
    deleted_calls ''
}

case_a_function_is_pure_only_where_it_is_called() {
    deleted_calls 'long look(const char *); long early_NAME(const char *p) { return look(p); }'
}

case_a_library_call_is_sorted_and_then_folded() {
    local code=$'#include <stdio.h>\n''long NAME(int k) { return fwrite("NAME", 1, k, stderr); }'
    importer i.c 'long id(long x) { return x; } int eq(long x, long y) { return x == y; }'
    importer m.c 'long h(int, unsigned long, unsigned long); long g(long p, long q) { return h(0, p, q); }'
    importer c.c 'long id(long), a(int), b(int); int eq(long, long);
        long h(int k, unsigned long p, unsigned long q) { long x = a(k), y = b(k);
            if (eq(x, p) & eq(y, q)) { unsigned long i = 0; while ((i != id(x)) & (i != id(y))) i++; return i; }
            return p < q ? p : q; }'
    importer b.c "${code//NAME/b}"
    LINK+=(b.o c.o i.o)

    needs_when_swapped NameOrder "${code//NAME/a}"
}

case_an_ifunc_is_resolved_and_inlined() {
    importer m.c 'long a(void), b(void); typedef void Fetch(long *, long *);
        static void plain(long *to, long *from) { *to = *from; } static Fetch *choose(void) { return plain; }
        Fetch fetch __attribute__((ifunc("choose")));
        long g(void) { long i = 0; while ((i != a()) & (i != b())) i++; return i; }'
    local code='void fetch(long *, long *); static long state; void set_NAME(long x) { state = x; }
        long NAME(void) { long t; fetch(&t, &state); return t; }'
    importer b.c "${code//NAME/b}"
    LINK+=(b.o)

    needs_when_swapped NameOrder "${code//NAME/a}"
}

# inlined_though_variadic BODY ARGUMENTS: `fetch` loses its `va_start`, and then loads each module's static.
inlined_though_variadic() {
    importer m.c 'long a(void), b(void);
        long g(void) { long i = 0; while ((i != a()) & (i != b())) i++; return i; }'
    importer l.c "#include <stdarg.h>
        void say(va_list), drop(va_list);
        void fetch(int loud, long *to, long *from, ...) { *to = *from; va_list ap; $1 }"
    importer d.c $'#include <stdarg.h>\nvoid drop(va_list ap) { }'
    local code="void fetch(int, long *, long *, ...); static long state; void set_NAME(long x) { state = x; }
        long NAME(void) { long t; fetch(0, &t, &state $2); return t; }"
    importer b.c "${code//NAME/b}"
    LINK+=(b.o l.o d.o)

    needs_when_swapped NameOrder "${code//NAME/a}"
}

case_a_variadic_function_whose_va_start_is_not_reached() {
    inlined_though_variadic 'if (loud) { va_start(ap, from); say(ap); va_end(ap); }' ''
}

case_a_variadic_function_that_is_given_variable_arguments() {
    inlined_though_variadic 'if (loud) { va_start(ap, from); say(ap); va_end(ap); }' ', 1, 2'
}

case_a_variadic_function_whose_va_start_is_optimised_away() {
    inlined_though_variadic 'va_start(ap, from); drop(ap); va_end(ap);' ', 1'
}

case_names_that_cannot_meet_may_change_places() {
    importer m.c 'long a(int), b(int); long g(void) { return a(0); } long h(void) { return b(0); }'
    importer b.c "$(limited b)"

    for n in $(seq 0 9); do
        importer a.c "int kept = $n; $(limited a)"
        taken_on "${LIMITED_LINK[@]}" -u h
        ((n == 0)) || was m.o hit
    done
}

# The two addresses are only passed on, so they never meet in a sum.
case_layout_by_name() {
    FLAGS=(--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib)
    LINK=(-shared -w -plugin-opt=mcpu=gfx90a m.o a.o b.o)
    shared='static __attribute__((address_space(3), loader_uninitialized)) int buf[64];
            void sink(__attribute__((address_space(3))) int *); void NAME(void) { sink(buf); }'
    importer m.c 'void a(void), b(void); __attribute__((amdgpu_kernel)) void k(void) { a(); b(); }'
    importer b.c "${shared/NAME/b}"

    needs_when_swapped LayoutByName "${shared/NAME/a}"
}

# A call is inlined only if its type is the callee's, and the importer has two that fit.
two_structs_fit() {
    local types='%B = type { i32 } %Outer = type { %B, i8 }'
    importer m.ll "%A = type { i32 } $types
        @first = global %A zeroinitializer
        @outer = global %Outer zeroinitializer
        declare i32 @f()
        define i32 @g() {
            %r = call i32 @f()
            ret i32 %r
        }
        define %B @make() { ret %B { i32 7 } }"
    CALLS_MAKE="$types declare %B @make()
        define i32 @f() {
            %b = call %B @make()
            %r = extractvalue %B %b, 0
            ret i32 %r
        }"
}

case_an_unimported_struct_does_not_choose_the_types_of_imports() {
    two_structs_fit

    for kept in 'i8 0' '%Outer zeroinitializer'; do
        importer a.ll "$CALLS_MAKE @kept = global $kept"
        taken_on "${LINK[@]}"
    done
    (($(clang -dumpversion | cut -d . -f 1) <= 20)) || was m.o hit
}

case_an_unimported_struct_chooses_the_types_of_imports_in_llvm_19() {
    use_llvm_19
    two_structs_fit

    needs StructNames a.ll "$CALLS_MAKE @kept = global i8 0" "$CALLS_MAKE @kept = global %Outer zeroinitializer"
}

# A variable whose type has a body is known to be aligned.
case_an_unimported_struct_fills_an_opaque_one_in_llvm_19() {
    use_llvm_19
    importer m.ll '%S = type opaque
        @v = external global %S
        declare i64 @f(ptr)
        define i64 @g() {
            %r = call i64 @f(ptr @v)
            ret i64 %r
        }'
    f='%S = type { i64 }
        define i64 @f(ptr %p) {
            %a = ptrtoint ptr %p to i64
            %r = and i64 %a, 7
            ret i64 %r
        }'

    needs StructNames a.ll "$f @kept = global i8 0" "$f @kept = global %S zeroinitializer"
}

case_odr_types() {
    FLAGS=(-g)
    echo 'class T { public: T(); int m(int), n(int); private: int x; };' >t.h
    importer m.cc 'class T; int f(int), k(T *); int g(T *t, int x) { return f(x) + k(t); }'
    importer c.cc $'#include "t.h"\nint T::m(int y) { return x * y; } int k(T *t) { return t->m(3); }'
    LINK+=(c.o)
    f='#include "t.h"\nint f(int x) { return x * 5; }'

    needs OdrTypes a.cc \
        "$f int other(T *t) { return t->n(1) + 1; }" \
        "$f int other(T *t) { return t->n(1) + t->m(2); }"
}

# `g` survives in the template's arguments only if an import, inlined or not, maps that type.
case_the_type_of_a_variable_that_an_import_mentions() {
    echo 'extern int g; template <int *P> struct T { int x; }; struct U { int x; }; int t(void *);' >t.h
    FLAGS=(-g -include t.h)
    importer m.cc 'int f(), h(void *); int u(void *x) { int r; [[clang::noinline]] r = f(); return r + h(x); }'
    FLAGS+=(-fstandalone-debug)
    importer b.cc 'int h(void *p) { auto t = (T<&g> *)p; return t->x * g; }'
    LINK+=(b.o -mllvm -import-full-type-definitions)

    for type in U 'T<&g>'; do
        importer a.cc "int g; T<&g> one; U two; extern \"C\" { $type *v; }
                       int f() { return t(&v) + 1; }"
        taken_on "${LINK[@]}"
    done
}

case_the_type_of_a_variable_that_another_source_completes() {
    echo 'extern int g; template <int *P> struct T; struct U; int t(void *);' >t.h
    FLAGS=(-g -include t.h)
    importer m.cc 'int f(), h(void *); int u(void *x) { int r; [[clang::noinline]] r = f(); return r + h(x); }'
    FLAGS+=(-fstandalone-debug)
    importer b.cc 'int g; template <int *P> struct T { int x; };
        int h(void *p) { auto t = (T<&g> *)p; return t->x * g; }'
    LINK+=(b.o -mllvm -import-full-type-definitions)

    for type in U 'T<&g>'; do
        importer a.cc "T<&g> *one; U *two; extern \"C\" { $type *v; }
                       int f() { return t(&v) + 1; }"
        taken_on "${LINK[@]}"
    done
}

case_lines() {
    FLAGS=(-g)
    importer m.c "$CALLER"

    needs Lines a.c "$CALLS" "${CALLS/\\n/\\n\\n}"
}

# The object calls the inlined function `get`, and its own module `get<int>`.
case_lines_of_a_function_inlined_under_another_name() {
    echo 'int t(int); struct S { template <class T> int get(T); }; template <> int S::get(int);' >s.h
    f='template <> int S::get(int x) { return t(x) * 3; }'
    simple=-gsimple-template-names
    whole=-gno-simple-template-names

    for names in "$simple $whole" "$whole $simple"; do
        FLAGS=(-g -include s.h "${names% *}")
        importer m.cc 'S s; int g(int c) { return s.get(c); }'
        FLAGS=(-g -include s.h "${names#* }")
        needs Lines a.cc "$f" "\n$f"
    done
}

# With only line tables, a copy into which nothing is inlined has lines, and no name but its symbol.
case_lines_of_a_function_that_the_importer_specialises() {
    FLAGS=(-gline-tables-only)
    LINK+=(-mllvm -import-instr-limit=3000)
    work="int work(int k, int x) { int s = k; $(repeat 150 's = (s * k + @) / (k + @) ^ k;')"
    work+=" $(repeat 40 'x = t(x + s);') return x; }"
    calls='(int x) { return work(2, x) + work(2, x + 1); }'

    importer m.cc "int work(int, int); int g$calls"
    needs Lines a.cc "int t(int);\n$work" "int t(int);\n\n$work"
    llvm-nm ../want/out >symbols
    says symbols _Z4workii.specialized

    importer m.c "$CALLER"
    users="static int work(int, int); int t(int); int f$calls int v(int k) { return work(k, k) + work(k, 1); }"

    needs Lines a.c "$users\nstatic $work" "$users\n\nstatic $work"
}

# The call is hot in one place and not in the other, which decides how the branch is laid out.
case_offsets_of_lines_under_a_sample_profile() {
    FLAGS=(-gline-tables-only -fprofile-sample-use=p.prof)
    LINK+=(--lto-sample-profile=q.prof)
    printf 'other:1:1\n 0: 1\n' >p.prof
    printf 'g:9000:1\n 0: 3000\n 0: f:6000\n  1: 3000\n  2: 3000\n  3: 1\n  4: 3000\n' >q.prof
    importer m.c "$CALLER"

    start='int t(int), u(int); int f(int x) {\nif (x)\n'
    needs LineOffsets a.c "${start}return t(x) + 1;\nreturn u(3) * 5; }" \
        "${start}\nreturn t(x) + 1;\nreturn u(3) * 5; }"
}

case_checksum() {
    FLAGS=(-g)
    importer m.c "$CALLER"

    needs Checksum a.c "$CALLS" "$CALLS // edited"
}

case_module_metadata() {
    importer m.c "$CALLER"
    f='define i32 @f(i32 %x) { ret i32 %x } !llvm.ident = !{!0}'

    needs ModuleMetadata a.ll "$f !0 = !{!\"one\"}" "$f !0 = !{!\"two\"}"
}

case_assembly() {
    importer m.c "$CALLER"
    echo 'V1 { }; V2 { };' >versions
    LINK+=(--version-script=versions)
    f='int f(int x) { return x * 3; }'

    needs Assembly a.c "$f" "$f __asm__(\".symver g, old@V1\");"
}

TABLE='__attribute__((used, section("table"))) int one = 1, two = 2;'

case_variable_order() {
    importer m.c "$TABLE $CALLER"
    f='extern int one, two; int f(int x) { return x * 3; }'

    needs VariableOrder a.c \
        "$f" \
        "$f int unused(void) { return one; }" \
        "$f int unused(void) { return one + two; }" \
        "$f int unused(void) { return two + one; }"
}

case_order_of_thread_locals() {
    importer m.c "__thread int one = 1, two = 2; $CALLER"
    f='extern __thread int one; int f(int x) { return x * 3; }'

    needs VariableOrder a.c "$f" "$f int unused(void) { return one; }"
}

case_an_edit_with_no_effect_leaves_the_importer_cached() {
    FLAGS=(-g)
    importer m.c "$TABLE $CALLER"

    for n in 1 2; do
        importer a.c "extern int one, other$n; struct S$n { int a; }; int f(int x) { return x * 3; }
                      int unused(struct S$n *s) { return one + other$n + s[one].a; }"
        taken_on "${LINK[@]}"
    done
    was m.o hit
}

# `!callees` names both statics, as a template argument would, but in no type.
case_a_list_of_callees_leaves_lines_out_of_the_key() {
    FLAGS=(-g -gdwarf-3) # Later versions name the callee of each call.
    importer m.c 'int f(int); int g(int x) { [[clang::noinline]] return f(x) + 1; }'

    for blank in '' $'\n'; do
        importer a.c "$blank int t(int); int f(int x) { return t(x) * 3; }
            static int up(int x) { return t(x + 1); } static int down(int x) { return t(x - 1); }
            int either(int x) { return (x ? up : down)(x); }"
        llvm-dis a.o -o a.ll
        says a.ll '!callees'
        taken_on "${LINK[@]}"
    done
    was m.o hit
}

# falls_back TEXT: the importer is compiled again after an edit beside this source's `f`.
falls_back() {
    importer m.c "$CALLER"
    for n in 1 2; do
        importer a.ll "$1 @kept = global i32 $n"
        taken_on "${LINK[@]}" -z undefs
    done
    expect '.compiled == 2'
}

case_a_mention_of_an_appending_variable_falls_back() {
    falls_back '@list = appending global [1 x i32] [i32 1], section "llvm.metadata"
        define i32 @f(i32 %x) {
            %r = load i32, ptr @list
            ret i32 %x
        }'
}

case_a_preserved_order_of_uses_falls_back() {
    falls_back 'define i32 @f(i32 %x) {
        %a = mul i32 %x, 3
        %b = add i32 %a, %x
        ret i32 %b
        uselistorder i32 %x, { 1, 0 }
    }'
}

# renames_frame_field SOURCE STRUCT: a variable of that type, which nobody imports, renames a frame's field.
renames_frame_field() {
    for unused in 'use(nullptr);' "$2 local; use(&local);"; do
        importer a.cc "void unused() { $unused } $1"
        taken_on "${LINK[@]}"
        grep -ao 'struct_[A-Za-z0-9_]*' ../want/out | xargs >>fields
    done
    was m.o miss
    [[ $(uniq fields | wc -l) = 2 ]] || fail "the fields keep their names: $(<fields)"
}

with_coroutines() {
    cat >t.h <<'END'
#include <coroutine>
struct Task {
    struct promise_type {
        Task get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};
template <class T> struct Box { T a, b, c; };
struct Point { int x, y; char z; };
void use(const void *) noexcept, look(const Box<long> &) noexcept, f(long) noexcept;
template <class T = long> struct Wait : std::suspend_always {
    T a, b, c;
    void await_suspend(std::coroutine_handle<>) { use(this); }
};
Task co(long);
END
    FLAGS=(-std=c++20 -g -include t.h)
}

case_an_imported_coroutine_falls_back() {
    with_coroutines
    importer m.cc 'void g(long x) { Point p; use(&p); Wait<char> w; use(&w); co(x); }'

    renames_frame_field 'Task co(long x) { co_await Wait<>{{}, x, x, x}; }' Point
}

case_the_importer_s_own_coroutine_falls_back() {
    with_coroutines
    importer m.cc 'void g() { Point p; use(&p); Box<char> b; use(&b); }
                   Task co(long n) { for (long i = 0; i < n; i++) { f(i); co_await std::suspend_always{}; } }'

    renames_frame_field 'void f(long x) noexcept { look({x, x, x}); }' Point
}

case_a_source_with_no_coroutine_can_rename_another_s_frame() {
    with_coroutines
    importer m.cc 'void g(long x) { f(x); co(x); }'
    importer b.cc 'Task co(long x) { co_await Wait<>{{}, x, x, x}; }'
    LINK+=(b.o)
    FLAGS+=(-g0)

    renames_frame_field 'void f(long x) noexcept { use((void *)x); }' 'Wait<>'
}

case_a_coroutine_without_debug_information_stays_cached() {
    with_coroutines
    FLAGS+=(-g0)
    importer m.cc 'void g(long x) { co(x); }'

    for n in 1 2; do
        importer a.cc "Task co(long x) { co_await Wait<>{{}, x, x, x}; } int kept = $n;"
        taken_on "${LINK[@]}"
    done
    was m.o hit
}
