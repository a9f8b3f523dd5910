# shellcheck shell=bash
# What must make a Full LTO link miss though its bitcode stays the same, and what must not.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

# native SOURCE: n.o, which is not bitcode.
native() {
    echo "$1" >n.c
    clang -fPIC -c n.c
}

case_changed_resolution_misses() {
    cat >a.c <<'END'
__attribute__((weak)) int w(void) { return 1; }
int spare(void) { return 5; }
int real(void) { return 3; }
END
    cat >m.c <<'END'
int printf(const char *, ...), w(void), real(void);
int main(void) { printf("%d %d\n", w(), real()); return 0; }
END
    full -fPIC a.c m.c

    native 'int unrelated;'
    misses a.o m.o n.o
    prints '1 3'

    native 'int unrelated = 2;'
    hits a.o m.o n.o

    native 'int w(void) { return 2; }'
    misses a.o m.o n.o
    prints '2 3'

    native 'int spare(void); int __wrap_real(void) { return spare(); }'
    misses a.o m.o n.o
    prints '1 3'

    misses a.o m.o n.o -Wl,--wrap=real
    prints '1 5'

    misses a.o m.o -Wl,--defsym=real=spare
    prints '1 5'

    misses a.o m.o -Wl,--export-dynamic
    stops_after_optimiser m.o a.o

    echo '{ global: w; local: *; };' >map
    misses -shared a.o -Wl,--version-script=map

    echo '{ global: real; local: *; };' >map
    misses -shared a.o -Wl,--version-script=map
    hits -shared a.o -Wl,--version-script=map,-Bsymbolic
}

# What is exported decides which calls are devirtualised, and lld's resolution listing omits it.
case_whole_program_visibility_follows_exports() {
    local link=(m.o '-Wl,--lto-whole-program-visibility,--dynamic-list=list,-u,_ZTV1A')
    cat >m.cc <<'END'
struct A { virtual int f(); };
int A::f() { return 1; }
A a, *volatile p = &a;
int main() { return p->f(); }
END
    full -fwhole-program-vtables -fvisibility=default -fno-rtti m.cc

    echo '{ other; };' >list
    cached "${link[@]}"

    echo '{ _ZTV1A; };' >list
    misses "${link[@]}"
}

case_whole_program_visibility_follows_dependent_libraries() {
    local link=(m.o -L. '-Wl,--lto-whole-program-visibility,-u,_ZTV1A,--export-dynamic-symbol=p')
    cat >m.cc <<'END'
#pragma comment(lib, "dep")
struct A { virtual int f(); };
int A::f() { return 1; }
A a, *volatile p = &a;
void init();
int main() { init(); return p->f(); }
END
    full -fwhole-program-vtables -fvisibility=default -fno-rtti m.cc

    echo 'void init() {}' >dep.cc
    clang -shared -fPIC dep.cc -o libdep.so
    cached "${link[@]}"

    # The library now refers to the virtual table, so the program exports it.
    echo 'struct A { virtual int f(); }; A b; void init() {}' >dep.cc
    clang -shared -fPIC dep.cc -o libdep.so
    misses "${link[@]}"
}

case_changed_options_and_profiles_miss() {
    local option
    program
    printf 'main:1000:1\n 1: 1000\n' >profile
    full -g -fprofile-sample-use=profile a.c b.c m.c

    # The first link only fills the cache, for the others to miss.
    for option in -O1 --lto-O1 --lto-CGO1 -mllvm,-inline-threshold=0 --lto-basic-block-sections=all; do
        misses a.o b.o m.o "-Wl,$option"
    done

    cached a.o b.o m.o -Wl,--lto-sample-profile=profile

    printf 'main:9000:1\n 1: 9000\n' >profile
    misses a.o b.o m.o -Wl,--lto-sample-profile=profile
}

case_incbin_is_read_again() {
    local kind text
    cat >top.c <<'END'
__asm__(".data\ntext: .incbin \"data\"\n.byte 0\n.text");
END
    cat >inner.c <<'END'
__attribute__((used)) void f(void) { __asm__(".pushsection .data\ntext: .incbin \"data\"\n.byte 0\n.popsection"); }
END

    for kind in top inner; do
        cat >>$kind.c <<'END'
extern char text[];
int puts(const char *);
int main(void) { puts(text); return 0; }
__attribute__((used)) int other(int x) { return x * 3; }
END
        printf x >data
        full $kind.c

        for text in one two; do
            printf %s $text >data
            misses $kind.o
            prints $text

            split $kind.o
            prints $text
        done
    done
}
