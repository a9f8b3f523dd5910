# shellcheck shell=bash
# Links by lld 19, which stands for the releases before 22. RELTO_LLVM runs other scripts on any of them.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"
# shellcheck source=tests/support/releases.sh
. "$ROOT/tests/support/releases.sh"

# edit_spares_importers COMPILER ARGS...: an edit to a function that nobody imports compiles one module.
edit_spares_importers() {
    program
    "$@" -O2 -flto=thin -w -c a.c b.c m.c
    same m.o a.o b.o
    expect '.mode == "thin" and .compiled == 3'

    edit a.c 'x * 100' 'x * 101'
    "$@" -O2 -flto=thin -w -c a.c
    same m.o a.o b.o
    expect '.compiled == 1 and .hits == 2'
    prints 'hi 0 8 101 26'
}

case_an_edit_spares_importers() {
    use_llvm_19
    edit_spares_importers clang -g
}

case_an_edit_spares_importers_of_bitcode_older_than_the_linker() {
    need_llvm_19
    edit_spares_importers "$LLVM_19/clang" -g
}

# The importer has equal structs, one of them a member, and an import uses that one.
case_a_struct_with_no_namesake_spares_importers() {
    use_llvm_19
    echo 'struct a { int x; }; struct b { int x; }; struct outer { struct b b; char c; };
        void use(void *), f(void);' >t.h
    echo 'struct a a; struct outer outer; void g(void) { f(); }' >m.c
    thin -fPIC -include t.h m.c

    for kept in 'int kept;' 'struct fresh { struct b b; long n; } kept;'; do
        echo "void f(void) { struct b b; use(&b); } $kept" >a.c
        thin -fPIC -fvisibility=protected -include t.h a.c
        taken_on -shared -Bsymbolic m.o a.o
    done
    was m.o hit
}

case_clang_reads_the_shards_that_relto_writes() {
    use_llvm_19
    program
    thin a.c b.c m.c

    RELTO_BACKEND=clang same m.o a.o b.o
    expect '.mode == "thin" and .compiled == 3 and .warnings == []'
}

case_full_lto_is_cached() {
    use_llvm_19
    program
    full -g a.c b.c m.c
    llvm-ar rc lib.a a.o b.o

    cached m.o lib.a
    hits m.o -Wl,--start-lib a.o b.o -Wl,--end-lib
    prints 'hi 0 8 100 26'
}

case_an_edit_spares_other_partitions() {
    use_llvm_19
    repeat 24 "$HEAVY" >a.c
    full -g -fPIC a.c
    split -shared a.o

    edit a.c 'int s = 7;' 'int s = 8;'
    full -g -fPIC a.c
    split -shared a.o
    expect '.compiled == 1'
}
