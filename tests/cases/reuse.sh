# shellcheck shell=bash
# Hits in another checkout, and in another output.

# checkout FOLDER FLAGS...: compiles `program` there by absolute paths, as CMake does.
checkout() {
    mkdir "$1"
    cd "$1" || exit
    program
    echo 'static int n; int alone(void) { return ++n; }' >alone.c
    thin -ffile-prefix-map="$PWD"=. "${@:2}" "$PWD"/*.c
}

case_a_checkout_in_another_folder_hits() {
    local flag
    for flag in -g0 -g; do
        (checkout one$flag $flag && same ./*.o -Wl,-u,alone)
        (checkout another$flag $flag && same ./*.o -Wl,-u,alone && prints 'hi 0 8 100 26')
        expect '.hits == 4'
    done
}

case_paths_that_reach_the_object_miss() {
    # Without the map, debug information has them.
    (checkout one -g -ffile-prefix-map=/=/ && same ./*.o)
    (checkout another -g -ffile-prefix-map=/=/ && same ./*.o)
    expect '.hits == 0'

    # The symbol table has the file's name.
    for name in a b; do
        echo 'static int n; int f(void) { return ++n; }' >$name.c
        thin -fPIC "$PWD/$name.c" -o f.o
        same -shared f.o
    done
}

# A context-sensitive profile knows a static by its source file's path.
case_a_profile_that_names_a_path_misses() {
    local folder
    for folder in one another; do
        mkdir $folder
        echo 'int h(int); __attribute__((noinline)) static int s(int x) { return x ? h(x) + 1 : h(3) * 5; }
            int main(int c) { return s(c); }' >$folder/a.c
    done
    echo 'int h(int x) { return 0; }' >h.c
    clang -c h.c
    clang -O2 -w -flto=thin -fuse-ld=lld -fcs-profile-generate="$PWD" "$PWD/one/a.c" h.o -o trainer
    ./trainer || true
    llvm-profdata merge ./*.profraw -o profile

    for folder in one another; do
        thin "$PWD/$folder/a.c"
        same a.o h.o -Wl,--lto-cs-profile-file=profile
        expect '.hits == 0'
    done
}

# test_program NAME CALLS: links a program of that name against the library.
test_program() {
    echo "int small(int), big(int), sum(int *, int); int main(int c) { return $2; }" >"$1.c"
    thin "$1.c"
    ref "$1.o" libp.a -o out.ref
    our "$1.o" libp.a -o "$1" "${@:3}"
    [ $# -gt 2 ] || cmp "$1" out.ref
}

case_a_library_is_compiled_once_for_many_programs() {
    program
    thin a.c b.c
    llvm-ar rc libp.a a.o b.o

    test_program first 'sum(&c, c) + 1'
    test_program second 'sum(&c, c) * 2'
    expect '.hits == 2 and .compiled == 1'

    test_program third 'sum(&c, c) + big(c)'
    expect '.hits == 1 and .compiled == 2'
    "$RELTO" explain third >log
    says log 'libp.a(a.o): unlike in first, it keeps big'

    test_program fourth 'sum(&c, c) + big(c)' -Wl,--lto-O3
    "$RELTO" explain fourth >log
    says log 'libp.a(a.o): unlike in third, options changed: now --lto-O3'
}
