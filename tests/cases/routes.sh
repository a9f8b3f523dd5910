# shellcheck shell=bash
# shellcheck disable=SC2119,SC2153,SC2317 # Another shell runs `at_moment`.
# Links as users make them, with no RELTO_EAGER: when relto looks for reuse, and lld's private cache.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

as_users_link

compiled() { expect "[.modules[] | select(.hit | not) | .name] == ($1 | split(\" \"))"; }
went() { expect ".route == \"$1\""; }
private_entries() { find "$RELTO_CACHE_DIR/v1/links" -name 'llvmcache-*'; }

edit_module() {
    echo "int added_$1_$((++edits))(void) { return 1; }" >>"$1.c"
    thin -fPIC "$1.c"
    ld.lld -shared f*.o -o ../ref
}
edits=0

case_a_small_link_is_left_to_lld_s_keys_and_reported_truly() {
    program
    echo 'int spare(void) { return 1; }' >s.c
    thin a.c b.c m.c s.c
    llvm-ar rc lib.a s.o b.o
    taken_on "${BARE[@]}" a.o m.o lib.a
    went direct
    compiled '"a.o m.o lib.a(b.o)"'

    edit m.c 'c + 2' 'c + 3'
    thin m.c
    taken_on "${BARE[@]}" a.o m.o lib.a
    went direct
    compiled '"m.o"'
    expect '.jobs == 3'

    edit a.c 'x * 100' 'x * 101'
    thin a.c
    taken_on "${BARE[@]}" a.o m.o lib.a
    expect '[.modules[].why.kind] == ["changed", "not_sought", "not_sought"]'
    "$RELTO" explain out >../explained
    says ../explained 'relto did not look for reuse'

    # The archive's other member joins the link.
    edit m.c 'return 0;' 'int spare(void); return spare();'
    thin m.c
    taken_on "${BARE[@]}" a.o m.o lib.a
    expect '.jobs == 4'
    was 'lib.a(s.o)' miss
}

case_costly_importers_make_relto_look() {
    local n
    echo 'int small(int x) { return x + 1; } __attribute__((noinline)) int big(int x) { return x * 100; }' >f0.c
    for n in 1 2 3; do
        repeat 40 "${HEAVY/int h/int f${n}_}" >f$n.c
        echo "int small(int); int user$n(int x) { return small(x); }" >>f$n.c
    done
    thin -fPIC -fvisibility=protected f?.c
    export RELTO_JOBS=1
    "$RELTO" -shared f?.o -o out

    edit f0.c 'x * 100' 'x * 101'
    thin -fPIC -fvisibility=protected f0.c
    taken_on -shared f?.o
    went search
    compiled '"f0.o"'
}

case_undoing_an_edit_and_adding_a_file_keep_the_hits() {
    modules 3
    links
    cp f2.o ../f2.o
    edit_module f2
    links
    compiled '"f2.o"'

    cp ../f2.o f2.o
    echo 'int fresh(void) { return 4; }' >f10.c
    edit_module f10
    links
    went direct
    compiled '"f10.o"'
}

# Imports come in the order of their modules' names, and lld's key does not show that order.
case_two_modules_change_places() {
    local n
    for n in 1 2; do
        echo "static volatile int v$n; int get$n(void) { static const char text[] = \"text $n\"; return text[v$n]; }" >f$n.c
    done
    echo 'int get1(void), get2(void); int both(void) { return get1() + get2(); }' >f3.c
    thin -g -fPIC -fvisibility=protected f?.c
    taken_on -shared f?.o

    mv f1.o f0.o
    mv f2.o f1.o
    mv f0.o f2.o
    taken_on -shared f?.o
    was f3.o miss
}

case_an_equal_module_comes_from_another_archive() {
    local name
    for name in x y; do
        echo "static volatile int v; int $name(void) { static const char text[] = \"$name\"; return text[v]; }" >$name.c
    done
    echo 'int x(void), y(void); int both(void) { return x() + y(); }' >m.c
    thin -g -fPIC -fvisibility=protected x.c y.c m.c
    llvm-ar rc liba.a x.o
    llvm-ar rc libm.a y.o
    cp liba.a libz.a

    taken_on -shared m.o liba.a libm.a libz.a
    taken_on -shared m.o libz.a libm.a liba.a
}

case_a_symbol_that_only_the_code_generator_uses_turns_local() {
    echo 'long __stack_chk_guard = 1; void __stack_chk_fail(void) {} int f(void) { return 1; }' >f1.c
    thin -fPIC -fstack-protector-all -mstack-protector-guard=global f1.c

    taken_on -pie -E -e f f1.o
    taken_on -shared f1.o
}

case_another_input_makes_an_aliasee_local() {
    local compile declaration
    echo 'int fi(int x) { return x * 7; } int fa(int) __attribute__((alias("fi"), visibility("hidden")));
          int w(int x) { return fa(x) + 1; }' >f1.c
    thin -fPIC f1.c

    for compile in 'clang -c' thin; do
        for declaration in '' '__attribute__((visibility("hidden")))' ''; do
            echo "$declaration int fi(int); int user(void) { return fi(1); }" >v.c
            $compile -fPIC v.c
            taken_on -shared f1.o v.o
        done
    done
}

case_a_hook_takes_the_address_of_a_function_that_is_no_longer_exported() {
    local link=(-flavor darwin -arch arm64 -platform_version macos 12 12 -dylib -undefined dynamic_lookup f1.o)
    echo '__attribute__((weak, used)) int f(void) { return 1; }' >f1.c
    thin --target=arm64-unknown-macos12 -finstrument-functions-after-inlining f1.c

    "$RELTO" "${link[@]}" -unexported_symbol _f -o out
    lld "${link[@]}" -o out
    mv out out.ref
    "$RELTO" "${link[@]}" -o out
    cmp out out.ref
}

case_a_library_that_no_argument_names_hides_a_symbol() {
    local declaration
    echo 'int fi(int x) { return x * 7; } int fa(int) __attribute__((alias("fi")));' >f1.c
    echo '_Pragma("comment(lib, \"h\")") int user(void); int w(void) { return user(); }' >p.c
    thin -fPIC f1.c p.c

    for declaration in '' '__attribute__((visibility("hidden")))'; do
        echo "$declaration int fi(int); int user(void) { return fi(1); }" >h.c
        clang -c -fPIC h.c
        llvm-ar rc libh.a h.o
        taken_on -shared f1.o p.o -L.
        went search
    done
}

case_an_option_puts_more_in_the_index_than_lld_s_key_has() {
    local body link=(-shared a.o b.o -mllvm -disable-thinlto-funcattrs=0)
    echo 'void g(), clean(); struct D { ~D() { clean(); } }; void f() { D d; g(); }' >a.cc
    for body in 'v = 1' 'may_throw()'; do
        echo "volatile int v; void may_throw(); __attribute__((noinline)) void g() { $body; }" >b.cc
        thin -fPIC -fvisibility=protected a.cc b.cc
        taken_on "${link[@]}"
    done
}

case_a_native_file_turns_whole_program_visibility_off() {
    local rtti link=(-shared a.o n.o --lto-whole-program-visibility)
    cat >a.cc <<'END'
struct A { virtual int f(int); };
struct B { virtual int f(int); };
int g;
int x(A *a, int n) { return n ? a->f(g) : ((B *)a)->f(g); }
END
    echo 'struct N { virtual int h(); }; int N::h() { return 1; }' >n.cc
    thin -fPIC -fwhole-program-vtables -fno-split-lto-unit a.cc
    for rtti in -frtti -fno-rtti; do
        clang++ -c -fPIC "$rtti" n.cc
        taken_on "${link[@]}" --lto-validate-all-vtables-have-type-infos
        went search
    done
}

case_a_prefix_to_strip_leads_elsewhere() {
    local folder target=(-target arm64-apple-macos12 -O2 -g)
    local link=(-arch arm64 -platform_version macos 12 12 -o out a.o d1/n.o -oso_prefix d)
    echo 'int n(void); int main(void) { return n(); }' >a.c
    echo 'int n(void) { return 1; }' >n.c
    mkdir d1 d2
    clang "${target[@]}" -flto=thin -c a.c
    clang "${target[@]}" -c n.c -o d1/n.o
    for folder in d1 d2; do
        ln -sfn "$folder" d
        ld64.lld "${link[@]}"
        mv out out.ref
        "$RELTO" -flavor darwin "${link[@]}"
        cmp out out.ref
        went direct
    done
}

case_a_warning_moves_from_the_full_lto_part_to_a_back_end() {
    local kind
    modules 1
    echo 'void old(void) __attribute__((warning("is old"))); void f(void) { old(); }' >f2.c
    for kind in full thin thin; do
        $kind -fPIC f2.c
        edit_module f1
        taken_on -shared f1.o f2.o
    done
    RELTO_EAGER=1 rejected 'is old' -shared f1.o f2.o --fatal-warnings
}

case_a_module_changes_under_its_old_hash() {
    echo 'int one(void) { return 1; }' >f1.c
    thin -fPIC f1.c
    taken_on -shared f1.o

    sed -i 's/one/two/' f1.o
    taken_on -shared f1.o
    compiled '"f1.o"'
}

# survives COMMAND...: runs it on each file of lld's cache.
survives() {
    local entry
    [ -n "$(private_entries)" ] || fail "there is nothing to damage"
    for entry in $(private_entries); do
        "$@" "$entry"
    done
    edit_module f1
    links

    edit_module f1
    links
    compiled '"f1.o"'
}

flip_a_byte() { printf X | dd of="$1" bs=1 seek=70 conv=notrunc status=none; }
turn_into() {
    rm "$2"
    "$1" "$2"
}

case_damage_in_lld_s_cache_costs_time_only() {
    local eager
    modules 3
    for eager in '' 1; do
        export RELTO_EAGER=$eager
        links
        survives flip_a_byte
        survives truncate -s 0
        survives rm
        survives turn_into mkfifo
        survives turn_into mkdir
    done

    flip_a_byte "$(private_entries | sed -n 1p)"
    "$RELTO" cache verify >../verified
    says ../verified 'Removed 1 entry'
}

case_damage_while_lld_starts_is_noticed() {
    modules 2
    links
    at_moment() {
        [ "$1" = linker ] || return 0
        is_first damage || return 0
        sleep 0.2
        find "$RELTO_CACHE_DIR/v1/links" -name 'llvmcache-*' -exec truncate -s 0 {} +
    }
    edit_module f1

    hooked "$RELTO" -shared f*.o -o out
    [ -e "$NOTES/once-damage" ]
    is_right
}

case_a_full_or_unwritable_folder_costs_time_only() {
    local folder
    modules 2
    links
    folder=$(dirname "$(private_entries | sed -n 1p)")
    edit_module f1

    bwrap --dev-bind / / --ro-bind "$folder"{,} "$RELTO" -shared f*.o -o out
    is_right

    edit_module f1
    on_small_disk "$folder" 4096 "$RELTO" -shared f*.o -o out 2>../err
    is_right
    says ../err 'cannot write to the cache'
}

case_two_links_of_one_output_at_once() {
    modules 2
    links
    edit_module f1
    at_moment() {
        [ "$1" = linker ] || return 0
        is_first other || return 0
        env -u LD_PRELOAD "$UNDER_TEST" -shared f1.o f2.o -o out
        cp out "$NOTES/other"
    }

    hooked "$RELTO" -shared f*.o -o out
    is_right
    cmp "$NOTES/other" ../ref
}

case_a_killed_link_leaves_nothing_to_believe() {
    local moment
    echo 'void old(void) __attribute__((warning("is old"))); void f(void) { old(); }' >f1.c
    thin -fPIC f1.c
    at_moment() { [ "$1" != "$MOMENT" ] || kill -KILL "$LINK_PID"; }

    for moment in linker output; do
        rm -rf "$RELTO_CACHE_DIR"
        MOMENT=$moment dies_of KILL hooked "$RELTO" -shared f1.o -o out
        is_tidy
        taken_on -shared f1.o
        says ../got/stderr 'is old'
    done
}

case_a_crash_in_lld_s_own_back_ends_goes_to_the_scheduler() {
    modules 2
    at_moment() {
        [ "$1" = linker ] || return 0
        is_first crash || return 0
        kill -KILL "$2"
    }

    hooked "$RELTO" -shared f*.o -o out
    is_right
    went search
}

case_warnings_of_back_ends_outlast_edits_to_other_modules() {
    modules 2
    echo 'void old(void) __attribute__((warning("is old"))); void f(void) { old(); }' >f3.c
    thin -fPIC f3.c

    for _ in 1 2 3; do
        edit_module f1
        taken_on -shared f*.o
        says ../got/stderr 'is old'
    done
    went direct
    compiled '"f1.o"'
    rejected 'is old' -shared f*.o --fatal-warnings
}

case_warnings_and_errors_of_the_link_cost_no_entry() {
    modules 2
    echo 'int missing(void); int f(void) { return missing(); }' >f3.c
    thin -fPIC f3.c
    rejected 'undefined symbol: missing' f*.o -e f
    expect '.compiled == 3'

    taken_on f*.o -e f --warn-unresolved-symbols --export-dynamic
    edit_module f1
    taken_on f*.o -e f --warn-unresolved-symbols --export-dynamic
    says ../got/stderr 'undefined symbol: missing'
    went direct
    compiled '"f1.o"'
}

case_old_entries_do_not_pile_up() {
    local n
    for n in {1..8}; do
        echo "char big[1000000] = {$n};" >f1.c
        thin -fPIC f1.c
        "$RELTO" -shared f1.o -o out
    done
    (($(private_entries | wc -l) <= 6)) || fail "lld's cache has $(private_entries | wc -l) entries"
}

case_save_temps_gives_lld_s_files() {
    local kind option link
    program
    for kind in thin full; do
        $kind a.c b.c m.c
        for option in --save-temps --save-temps=prelink; do
            for link in ld.lld "$RELTO"; do
                rm -rf ../got here
                mkdir here
                cp ./?.o here
                (cd here && "$link" "${BARE[@]}" a.o b.o m.o $option -o out)
                [ "$link" = "$RELTO" ] || rm -rf ../want
                mv here "../$([ "$link" = "$RELTO" ] && echo got || echo want)"
            done
            diff -r ../want ../got
            expect ".mode == \"$kind\""
        done
    done
}

# split_link ARGS...: as `same`, with equal `.dwo` files. Plain lld leaves ours alone.
split_link() {
    rm -rf ../plain
    cp -r . ../plain
    (cd ../plain && rm -rf dwo && ld.lld -shared --plugin-opt=dwo_dir=dwo "$@" -o out)
    "$RELTO" -shared --plugin-opt=dwo_dir=dwo "$@" -o out
    cmp out ../plain/out
    for file in ../plain/dwo/*; do cmp "$file" "dwo/${file##*/}"; done
}

case_an_entry_lasts_as_long_as_its_dwo_file() {
    mkdir work
    cd work || return
    for version in 4 5; do
        for name in a b c; do echo "int $name(int x) { return x * $version; }" >"$name.c"; done
        thin -fPIC "-gdwarf-$version" -gsplit-dwarf a.c b.c
        thin -fPIC c.c
        # The second confirms the number of c.o, which has no signature.
        for _ in 1 2 3; do split_link a.o b.o c.o; done
        went direct
        compiled '""'

        cp b.o first.o
        edit b.c 'int x) { return x' 'int y) { return y'
        thin -fPIC "-gdwarf-$version" -gsplit-dwarf b.c
        split_link a.o b.o c.o
        went direct
        compiled '"b.o"'

        # lld's own cache would hit on each of these.
        cp first.o b.o
        split_link a.o b.o c.o
        rm dwo/3.dwo
        echo damaged >dwo/1.dwo
        split_link a.o b.o c.o
        expect '.modules[1].hit'
    done
}

case_a_task_s_new_number_reaches_its_object() {
    mkdir work
    cd work || return
    for name in a b c; do echo "int $name(int x) { return x; }" >"$name.c"; done
    echo 'int a(int), b(int); void *all[] = {a, b};' >m.c
    thin -fPIC -g -gsplit-dwarf a.c b.c c.c m.c
    for inputs in 'a.o b.o c.o' 'a.o c.o' 'a.o c.o' 'c.o a.o' 'c.o a.o b.o' 'c.o b.o'; do
        # shellcheck disable=SC2086
        split_link $inputs
    done
    expect '.modules[0].hit'

    # Members are numbered in the order in which they are needed.
    llvm-ar rc lib.a a.o b.o
    split_link lib.a m.o
    split_link lib.a m.o
    compiled '""'
    echo 'int a(int), b(int); void *all[] = {b, a};' >m.c
    thin -fPIC -g -gsplit-dwarf m.c
    split_link lib.a m.o
}

# Objects with no symbols cannot be told apart, and which is taken for which is left to chance.
case_empty_modules_keep_their_own_dwo_files() {
    mkdir work
    cd work || return
    for name in a b c d e f; do echo "// $name" >"$name.c"; done
    thin -fPIC -g -gsplit-dwarf ./*.c
    split_link ./?.o
    for name in a b c; do
        cp "$name.o" empty
        echo 'int f(void) { return 1; }' >"$name.c"
        thin -fPIC -g -gsplit-dwarf "./$name.c"
        split_link ./?.o
        cp empty "$name.o"
        split_link ./?.o
    done
}

case_a_default_script_s_inputs_are_numbered_last() {
    mkdir work
    cd work || return
    for name in a b; do echo "int $name(int x) { return x; }" >"$name.c"; done
    thin -fPIC -g -gsplit-dwarf a.c b.c
    echo 'INPUT(a.o)' >s.ld
    RELTO_EAGER=1 split_link --default-script=s.ld b.o
    split_link -T s.ld b.o
    split_link --default-script=s.ld b.o
}

# Its signature does not cover lines.
case_another_link_s_dwo_file_is_not_kept() {
    mkdir work
    cd work || return
    printf '\n\nint f(int x) { return x; }\n' >a.c
    thin -fPIC -g -gsplit-dwarf a.c -o other.o
    echo 'int f(int x) { return x; }' >a.c
    thin -fPIC -g -gsplit-dwarf a.c
    at_moment() {
        if [ "$1" = output ] && is_first other; then
            LD_PRELOAD='' ld.lld -shared --plugin-opt=dwo_dir=dwo other.o -o other
        fi
    }
    hooked "$RELTO" -shared --plugin-opt=dwo_dir=dwo a.o -o out
    [ -e other ]
    split_link a.o
}
