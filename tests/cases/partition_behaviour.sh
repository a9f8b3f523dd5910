# shellcheck shell=bash
# A program in partitions binds, exports and orders its symbols as the whole one does.
# lld's own --lto-partitions gets many of these wrong.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

case_ifunc() {
    source_file m.c <<'END'
static int one(void) { return 1; }
static void *pick(void) { static volatile int k; return k ? 0 : one; }
int fi(void) __attribute__((ifunc("pick")));
END
    spread 5 '__attribute__((noinline)) int f@(void) { return fi() + @; }' >>m.c
    cat >>m.c <<'END'
int main(void) { printf("%d %d %d %d %d\n", f1(), f2(), f3(), f4(), f5()); return 0; }
END
    full m.c

    split m.o
    prints '2 3 4 5 6'
}

case_static_does_not_capture_a_libc_call() {
    {
        echo '__attribute__((noinline)) static int atoi(const char *s) { volatile int y = *s; return y + 1000; }'
        spread 5 '__attribute__((used)) int f@(const char *s) { return atoi(s) * @; }'
    } >a.c
    source_file m.c <<'END'
int atoi(const char *);
int main(void) { printf("%d\n", atoi("5")); return 0; }
END
    full -fno-builtin a.c
    clang -fno-builtin -c m.c

    split a.o m.o
    prints 5
}

case_branch_funnel() {
    cat >m.cc <<'END'
struct A { virtual int f(); };
struct B : A { int f() override; };
volatile int n;
int A::f() { return n + 1; }
int B::f() { return n + 2; }
A a;
B b;
A *volatile p = &b;
__attribute__((noinline)) int g() { p = &a; return p->f(); }
int main() { int first = p->f(); return first + g() != 3; }
END
    full -fvisibility=hidden -fwhole-program-vtables -fno-rtti m.cc

    PARTITIONS=100 split m.o
    expect 'any(.kept_together[]; contains("funnel"))'
    ./out
}

# The library calls its own f, while its table points to the program's.
case_direct_call_beside_an_interposable_pointer() {
    cat >l.c <<'END'
volatile int one = 1;
__attribute__((noinline)) int f(void) { return one; }
int (*table[])(void) = {f};
__attribute__((noinline)) int g(void) { return f() * 10 + table[0](); }
END
    source_file m.c <<'END'
int f(void) { return 2; }
int g(void);
int main(void) { printf("%d\n", g()); return 0; }
END
    full -fPIC -fno-semantic-interposition l.c

    PARTITIONS=8 split -shared l.o
    mv out libl.so
    clang m.c ./libl.so -o out
    prints 12
}

# The names by which each one's partitions share a string must not clash.
case_two_relocatable_outputs_link_together() {
    local m
    for m in a b; do
        echo 'int puts(const char *);' >$m.c
        spread 4 "void $m@(void) { puts(\"text\"); }" | sed "s/int h/int $m/g" >>$m.c
        full -fPIC $m.c

        split -r -nostdlib $m.o
        mv out r$m.o
    done

    ref -shared ra.o rb.o -o out
}

case_named_section_keeps_its_order() {
    spread 9 '__attribute__((used, section("tbl"))) const char e@ = 48 + @;' >a.c
    full -fPIC a.c

    split -shared a.o
    llvm-objcopy -O binary -j tbl out tbl
    [ "$(cat tbl)" = 123456789 ] || fail "order is $(cat tbl)"
}

case_resolution_and_constructor_order_are_lld_s() {
    local a want
    # The archive member is pulled in only by code that LTO then deletes.
    source_file a.c <<'END'
__attribute__((constructor)) static void init(void) { printf("bitcode "); }
int lib(void);
int dead(void) { return lib(); }
__attribute__((weak)) int w(void) { return 1; }
END
    source_file m.c <<'END'
__attribute__((constructor)) static void init(void) { printf("native "); }
__attribute__((weak)) int w(void) { return 2; }
int main(void) { printf("%d\n", w()); return 0; }
END
    source_file n.c <<'END'
__attribute__((constructor)) static void init(void) { printf("member "); }
int lib(void) { return 1; }
END
    full a.c
    filler
    clang -c m.c n.c
    llvm-ar rc n.a n.o

    # This claims to come from another LLVM release, which makes lld distrust its symbol table.
    LLVM_OVERRIDE_PRODUCER=19.1.7 full a.c -o old.o
    differ a.o old.o

    for a in a.o old.o; do
        ref $a fill.o m.o n.a -o out
        want=$(./out)
        [[ $want == *member* ]] || fail "lld left out the archive member: $want"

        split $a fill.o m.o n.a
        prints "$want"
    done
}

case_exports_are_those_of_the_unsplit_link() {
    cat >a.c <<'END'
static int count;
__attribute__((noinline)) static int next(void) { return ++count; }
END
    spread 4 'int f@(void) { return next() + @; }' >>a.c
    full -fPIC a.c
    ref -shared a.o -o want

    split -shared a.o
    expect '.jobs >= 4'
    same_listing llvm-nm -Dj
}
