# shellcheck shell=bash disable=SC2028 # The escapes are for the C compiler.
# Links in partitions. lld's own --lto-partitions gets many of these wrong.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

case_output_ignores_jobs_and_cache_state() {
    program; full a.c b.c m.c; filler
    split a.o b.o m.o fill.o -flto -flto-jobs=1; expect '.jobs >= 4'; prints 'hi 0 8 100 26'; mv out first
    split a.o b.o m.o fill.o -flto -flto-jobs=2; expect '.compiled == 0'; cmp out first
    rm -r "$RELTO_CACHE_DIR"; split a.o b.o m.o fill.o -flto -flto-jobs=2; cmp out first
    RELTO_PARTITIONS=4 our -flto a.o b.o m.o fill.o -o out; expect '.jobs >= 4 and .compiled == 0'; cmp out first
    RELTO_PARTITIONS=4 misses a.o b.o m.o fill.o -Wl,--lto-partitions=1
}

case_new_string_literal_spares_other_partitions() {
    local f g
    for f in 1 2 3 4; do
        { echo 'int puts(const char *);'; repeat 6 "${HEAVY/return s;/puts(\"text $f @\"); return s;}" | sed "s/int h/int f${f}_/"; } >f$f.c
    done
    for g in -g0 -g; do
        full -fPIC $g f?.c; PARTITIONS=8 split -shared f?.o
        echo "void added${g#-}(void) { puts(\"new $g\"); }" >>f1.c; full -fPIC $g f1.c
        PARTITIONS=8 split -shared f?.o; expect '.jobs >= 8 and .compiled * 2 <= .jobs'
    done
}

case_ifunc() {
    { echo 'int printf(const char *, ...); static int one(void) { return 1; }
            static void *pick(void) { static volatile int k; return k ? 0 : one; } int fi(void) __attribute__((ifunc("pick")));'
      spread 5 '__attribute__((noinline)) int f@(void) { return fi() + @; }'
      echo 'int main(void) { printf("%d %d %d %d %d\n", f1(), f2(), f3(), f4(), f5()); return 0; }'; } >m.c
    full m.c; split m.o; expect '.jobs > 1'; prints '2 3 4 5 6'
}

case_static_does_not_capture_a_libc_call() {
    { echo '__attribute__((noinline)) static int atoi(const char *s) { volatile int y = *s; return y + 1000; }'
      spread 5 '__attribute__((used)) int f@(const char *s) { return atoi(s) * @; }'; } >a.c
    echo 'int atoi(const char *), printf(const char *, ...); int main(void) { printf("%d\n", atoi("5")); return 0; }' >m.c
    full -fno-builtin a.c; clang -fno-builtin -c m.c; split a.o m.o; expect '.jobs > 1'; prints 5
}

case_static_answers_the_code_generator_s_call() {
    echo 'static __attribute__((noinline, used)) double fmod(double a, double b) { return 42; }
          volatile double x = 7, y = 4; int printf(const char *, ...);
          __attribute__((noinline)) double g(void) { return __builtin_fmod(x, y); }
          int main(void) { printf("%g\n", g() + fmod(x, y)); return 0; }' >m.c
    full -fno-math-errno m.c; PARTITIONS=8 split m.o -lm; prints 84
}

case_branch_funnel() {
    echo 'struct A { virtual int f(); }; struct B : A { int f() override; };
          volatile int n; int A::f() { return n + 1; } int B::f() { return n + 2; } A a; B b; A *volatile p = &b;
          __attribute__((noinline)) int g() { p = &a; return p->f(); }
          int main() { int first = p->f(); return first + g() != 3; }' >m.cc
    full -fvisibility=hidden -fwhole-program-vtables -fno-rtti m.cc
    PARTITIONS=100 split m.o; expect '.jobs > 1 and any(.kept_together[]; contains("funnel"))'; ./out
}

case_direct_call_beside_an_interposable_pointer() {
    echo 'volatile int one = 1; __attribute__((noinline)) int f(void) { return one; } int (*table[])(void) = {f};
          __attribute__((noinline)) int g(void) { return f() * 10 + table[0](); }' >l.c
    echo 'int f(void) { return 2; } int g(void), printf(const char *, ...); int main(void) { printf("%d\n", g()); return 0; }' >m.c
    full -fPIC -fno-semantic-interposition l.c; PARTITIONS=8 split -shared l.o
    mv out libl.so; clang m.c ./libl.so -o out; prints 12
}

case_assembly_with_numbered_and_quoted_names() {
    { repeat 2 '__attribute__((noinline)) void f@(void) { __asm__ volatile(".globl probe_%=; probe_%=: nop" ::: "memory"); }'
      echo 'int main(void) { f1(); f2(); return 0; }'; } >a.c
    full a.c; PARTITIONS=8 split a.o; ./out
    echo '__attribute__((naked)) int n(void) { __asm__("jmp \"a b\""); }
          __attribute__((used)) static int spaced(void) __asm__("a b"); static int spaced(void) { return 9; }
          int main(void) { return n() != 9; }' >b.c
    full b.c; PARTITIONS=8 split b.o; ./out
}

case_two_relocatable_outputs_link_together() {
    local m
    for m in a b; do
        { echo 'int puts(const char *);'; spread 4 "void $m@(void) { puts(\"text\"); }" | sed "s/int h/int $m/g"; } >$m.c
        full -fPIC $m.c; split -r -nostdlib $m.o; expect '.jobs > 1'; mv out r$m.o
    done
    ref -shared ra.o rb.o -o out
}

case_module_assembly_labels_and_macros() {
    { printf '%s\n' '__asm__(".text\nhelper: ret\n.macro mynop\nnop\n.endm"); void helper(void);'
      spread 6 'void f@(void) { __asm__ volatile("mynop"); helper(); }'; } >a.c
    full -fPIC a.c; split -shared -Wl,--no-undefined a.o; expect '.jobs > 1 and .kept_together != []'
}

case_symver_binds_one_version() {
    { printf '%s\n' '__asm__(".symver memcpy,memcpy@GLIBC_2.2.5"); void *memcpy(void *, const void *, unsigned long);'
      spread 8 'void f@(char *a, char *b, long n) { memcpy(a, b, n + @); }'; } >a.c
    full -fPIC a.c; split -shared a.o; expect '.jobs > 1'
    [ "$(llvm-nm -D out | grep -o 'memcpy.*')" = memcpy@GLIBC_2.2.5 ] || fail "memcpy is bound to another version too"
}

case_named_section_keeps_its_order() {
    spread 9 '__attribute__((used, section("tbl"))) const char e@ = 48 + @;' >a.c
    full -fPIC a.c; split -shared a.o; expect '.jobs > 1'; llvm-objcopy -O binary -j tbl out tbl
    [ "$(cat tbl)" = 123456789 ] || fail "order is $(cat tbl)"
}

# The archive member is pulled in only by code that LTO then deletes. The second round's bitcode claims to come
# from another LLVM release, which makes lld distrust its symbol table.
case_resolution_and_constructor_order_are_lld_s() {
    ctor() { echo "int printf(const char *, ...); __attribute__((constructor)) static void init(void) { printf(\"$1 \"); }"; }
    { ctor bitcode; echo 'int lib(void); int dead(void) { return lib(); } __attribute__((weak)) int w(void) { return 1; }'; } >a.c
    { ctor native; echo '__attribute__((weak)) int w(void) { return 2; } int main(void) { printf("%d\n", w()); return 0; }'; } >m.c
    { ctor member; echo 'int lib(void) { return 1; }'; } >n.c
    full a.c; LLVM_OVERRIDE_PRODUCER=19.1.7 full a.c -o old.o; filler; clang -c m.c n.c; llvm-ar rc n.a n.o
    local a want
    for a in a.o old.o; do
        ref $a fill.o m.o n.a -o out; want=$(./out); split $a fill.o m.o n.a; expect '.jobs > 1'; prints "$want"
    done
}

case_exports_are_those_of_the_unsplit_link() {
    { echo 'static int count; __attribute__((noinline)) static int next(void) { return ++count; }'
      spread 4 'int f@(void) { return next() + @; }'; } >a.c
    full -fPIC a.c; ref -shared a.o -o unsplit; split -shared a.o; expect '.jobs >= 4'
    diff <(llvm-nm -D -j unsplit) <(llvm-nm -D -j out)
}

case_gdb_reads_split_dwarf() {
    { echo 'struct point { int x, y; }; struct point origin = {3, 4}; static volatile int calls;'
      spread 3 '__attribute__((noinline)) int f@(struct point *p) { calls += @; return p->x++ + @; }'
      echo 'int main(void) { f1(&origin); f2(&origin); f3(&origin); return 0; }'; } >m.c
    full -g -gsplit-dwarf m.c
    local compiled
    for compiled in '.jobs' 0; do
        rm -rf out-dwo; split -flto -g -gsplit-dwarf -Wl,--export-dynamic m.o; expect ".jobs >= 4 and .compiled == $compiled"
        gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'break f3' -ex run -ex 'print origin' -ex 'print calls' -ex bt out >log 2>&1
        says log 'm.c:4'; says log '= {x = 5, y = 4}'; says log '2 = 3'; says log 'in main () at m.c:5'
    done
    llvm-dwp -e out -o out.dwp; llvm-dwarfdump --verify --quiet out
}

case_an_edit_with_debug_information_spares_the_rest_of_its_file() {
    repeat 12 "$HEAVY" >a.c; echo 'int same;' >b.h; echo '#include "b.h"' >>a.c
    full -g -fPIC a.c; PARTITIONS=8 split -shared a.o
    sed -i '6s/s >> 3/s >> 4/' a.c; full -g -fPIC a.c
    PARTITIONS=8 split -shared a.o; expect '.jobs >= 8 and .compiled == 1'
    diff <(llvm-dwarfdump --debug-line out | awk '/md5_checksum/ { print $2 }' | sort -u) <(md5sum a.c b.h | cut -c-32 | sort)
}

case_cache_flags_have_two_spellings() {
    unset RELTO_CACHE_DIR; filler
    split -shared fill.o -Wl,--lto-partitions-cache-dir=kept,--lto-partitions-cache-policy=cache_size_bytes=1g
    split -shared fill.o -Wl,--thinlto-cache-dir=kept; expect '.compiled == 0'
    split -shared fill.o; expect '.hits == 0'
    RELTO_DISABLE=1 our -shared fill.o -Wl,--lto-partitions-cache-dir=kept -o out
}

# A ThinLTO module with enough bitcode to count as oversized, and a small one that it imports from.
oversized() {
    { echo 'int small(int); static volatile int count;'
      repeat 24 '__attribute__((noinline)) int f@(int x) { count += x; return small(x) * @1; }'
      printf 'const char *volatile padding = "'; head -c 200000 /dev/zero | tr '\0' x; echo '";'
      echo "int all(int x) { return $(repeat 24 'f@(x) +' | tr -d '\n') *padding; }"; } >big.c
    echo '__attribute__((noinline)) static int inner(int x) { return x * x; } int small(int x) { return inner(x) + 1; }' >small.c
    echo 'int printf(const char *, ...), all(int); int main(int c, char **v) { printf("%d\n", all(c)); return 0; }' >m.c
    thin "$@" big.c small.c m.c
}

case_oversized_thin_module() {
    local g link=(big.o small.o m.o '-Wl,--lto-partitions=8' -o out)
    for g in -g0 -g; do
        oversized $g
        our "${link[@]}"; expect '.mode == "thin" and .jobs >= 10 and .warnings == []'; prints 6168; mv out cold
        our "${link[@]}"; expect '.compiled == 0'; cmp out cold
        sed -i 's/\* 71;/* 72;/' big.c; thin $g big.c
        our "${link[@]}"; expect '.compiled >= 2 and .compiled <= 4'; prints 6170; mv out warm
        rm -r "$RELTO_CACHE_DIR"; our "${link[@]}"; cmp out warm
        # This changes the suffix of the promoted static that the large module calls.
        echo 'int unrelated(void) { return 1; }' >>small.c; thin $g small.c
        our "${link[@]}"; expect '.compiled <= 3'; prints 6170; mv out warm
        rm -r "$RELTO_CACHE_DIR"; our "${link[@]}"; cmp out warm
    done
}

# The distributor's compiler writes the optimised module twice over.
case_what_cannot_be_split_is_linked_whole() {
    oversized
    cat >distributor <<'END'
#!/bin/bash
jq -r '.common.args as $common | .jobs[] | $common + .args | @sh' "${!#}" | bash -e || exit
jq -r '.jobs[].outputs[]' "${!#}" | while read -r file; do
    [ "$(head -c 2 "$file")" != BC ] || { cp "$file" once.bc; llvm-cat once.bc once.bc -o "$file"; }
done
END
    chmod +x distributor; ref big.o small.o m.o -o out.ref
    our big.o small.o m.o -Wl,--lto-partitions=4,--thinlto-distributor="$PWD/distributor" -o out 2>log
    says log 'warning: linking without partitions'; expect '.mode == "thin" and .jobs == 3'; cmp out out.ref
}
