# shellcheck shell=bash
# Every way in which bitcode reaches a link. Listings and messages must name the real inputs.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

# modules FLAGS...: `program`, as a.o, b.o and m.o.
modules() {
    program
    thin "$@" a.c b.c m.c
}

# archives FLAGS...: likewise, with liba.a and libb.a.
archives() {
    modules "$@"
    llvm-ar rc liba.a a.o
    llvm-ar rc libb.a b.o
}

# native OBJECT: machine code that defines `native`.
native() {
    echo 'int native(void) { return 1; }' >n.c
    clang -c n.c -o "$1"
}

# listed ARGS...: `accelerated`, with every listing that names inputs.
listed() {
    accelerated "${BARE[@]}" -Map=side/map --cref --why-extract=side/why --dependency-file=side/deps --trace \
        --print-archive-stats=side/stats --gc-sections --print-gc-sections -y small --why-live=big "$@"
}

case_archives() {
    archives

    listed m.o libb.a liba.a
    listed m.o -L. -lb -l:liba.a -lb
    listed m.o "$PWD/libb.a" .//../work/liba.a
    listed --whole-archive liba.a libb.a --no-whole-archive m.o
    listed --start-group liba.a libb.a m.o --end-group
}

case_listings_on_standard_output() {
    archives

    accelerated "${BARE[@]}" m.o libb.a liba.a -M --why-extract=- --print-archive-stats=-
    says ../got/stdout 'liba.a(a.o)'

    accelerated "${BARE[@]}" m.o libb.a liba.a -Map=/dev/stdout
    says ../got/stdout .text

    accelerated "${BARE[@]}" m.o libb.a liba.a --verbose
    says ../got/stderr liba.a

    accelerated "${BARE[@]}" libb.a m.o liba.a --warn-backrefs
    says ../got/stderr 'backward reference'

    accelerated "${BARE[@]}" liba.a libb.a m.o --warn-backrefs --warn-backrefs-exclude='liba.a*'
    lacks ../got/stderr liba.a
}

case_archive_formats() {
    modules
    clang -c -O2 b.c -o native.o
    mv a.o a-name-of-more-than-sixteen-bytes.o
    echo text >notes.txt

    llvm-ar rc --format=bsd bsd.a a-*.o native.o
    listed m.o bsd.a

    # With no symbol table.
    llvm-ar rcS bare.a notes.txt a-*.o native.o
    listed m.o bare.a

    SYM64_THRESHOLD=1 llvm-ar rc wide.a a-*.o b.o
    says wide.a /SYM64/
    llvm-ar rc empty.a
    listed m.o empty.a wide.a
}

case_start_lib() {
    modules
    echo 'int unused;' >u.c
    thin u.c

    listed m.o --start-lib u.o a.o b.o --end-lib
    expect '.jobs == 3'
}

case_repeated_member_names() {
    mkdir p q r
    program
    thin a.c -o p/u.o
    thin b.c -o q/u.o
    thin m.c
    native r/u.o

    llvm-ar qc libu.a p/u.o r/u.o q/u.o
    listed m.o libu.a -u native
    expect '.extracted == 0'

    llvm-ar rc p/lib.a p/u.o
    llvm-ar rc q/lib.a q/u.o
    listed m.o p/lib.a q/lib.a

    llvm-ar qcT thin.a p/u.o q/u.o
    listed m.o thin.a

    llvm-ar qc twice.a p/u.o p/u.o q/u.o
    listed m.o twice.a
}

case_thin_archives_are_used_in_place() {
    modules
    mkdir lib
    llvm-ar rcT lib/libt.a a.o b.o
    llvm-ar rcT whole.a "$PWD/a.o" "$PWD/b.o"

    RELTO_BACKEND=clang taken_on "${BARE[@]}" m.o lib/libt.a
    expect '.compiled == 3 and .extracted == 0'

    listed m.o -Llib -lt
    listed m.o ./whole.a

    # Members that other inputs name too.
    llvm-ar rcT again.a b.o a.o
    listed m.o a.o again.a lib/libt.a

    # A member with the name of another input.
    echo 'int other(void) { return 1; }' >o.c
    thin o.c -o lib/a.o
    listed m.o lib/a.o again.a -u other
}

case_fat_objects() {
    archives -ffat-lto-objects
    llvm-ar rcT thin.a a.o b.o

    listed --fat-lto-objects m.o a.o b.o
    expect '.jobs == 3 and .extracted == 0'

    listed --fat-lto-objects m.o libb.a liba.a
    expect '.jobs == 3 and .extracted == 0'

    listed --fat-lto-objects m.o thin.a
    expect '.jobs == 3 and .extracted == 0'

    listed --fat-lto-objects m.o --start-lib a.o b.o --end-lib

    passed_on 'no bitcode' "${BARE[@]}" m.o libb.a liba.a
    succeeded
}

# edit_big OLD NEW: gives `big` another factor, in liba.a.
edit_big() {
    edit a.c "x * $1" "x * $2"
    thin a.c
    llvm-ar rc liba.a a.o
}

case_members_are_extracted_only_for_misses() {
    archives
    same m.o libb.a liba.a

    same m.o libb.a liba.a
    expect '.hits == 3 and .extracted == 0'

    edit_big 100 101
    RELTO_BACKEND=clang same m.o libb.a liba.a
    expect '.compiled == 1 and .extracted == 1'

    edit_big 101 102
    RELTO_BACKEND=lld same m.o libb.a liba.a
    expect '.compiled == 1 and .extracted == 0'
}

case_archives_hit_after_the_tree_moves() {
    mkdir -p one/p one/q
    cd one || exit
    program
    thin a.c -o p/u.o
    thin b.c -o q/u.o
    thin m.c
    llvm-ar qc libu.a p/u.o q/u.o
    same m.o -L. -lu

    cd ..
    mv one two
    cd two || exit
    same m.o -L"$PWD" -lu
    expect '.hits == 3'
}

case_exclude_libs() {
    archives -fPIC
    llvm-ar qc twice.a a.o a.o

    accelerated -shared m.o libb.a liba.a --exclude-libs liba.a
    accelerated -shared m.o libb.a liba.a --exclude-libs ALL
    accelerated -shared m.o libb.a twice.a --exclude-libs twice.a
}

# Like `listed`, for archives that are found in ways where lld's own --print-archive-stats garbles their names.
found() { accelerated "${BARE[@]}" -Map=side/map --dependency-file=side/deps --trace m.o "$@"; }

case_scripts_that_bring_inputs() {
    archives
    mkdir sub
    mv libb.a sub

    echo 'SEARCH_DIR(sub) INPUT(m.o) /* INPUT(none.o) */ GROUP ( -lb AS_NEEDED ( "liba.a" ) )' >group.ld
    listed group.ld
    expect '.jobs == 3 and .extracted == 0'

    echo 'INPUT(libb.a a.o)' >sub/libs.so
    found sub/.//libs.so
    found -Lsub -ls
    expect '.jobs == 3 and .extracted == 0'

    found -Lsub -ls --warn-backrefs-exclude=none
    expect '.extracted == 0'

    echo 'INCLUDE group.ld' >outer.ld
    listed -T outer.ld liba.a

    echo 'SEARCH_DIR(sub)' >search.ld
    rejected 'unable to find' -nostdlib -shared search.ld -lb
    rejected 'unable to find' -shared -u sum -L. -l:"$PWD/sub/libb.a"

    mkdir -p root/lib
    cp liba.a sub/libb.a root/lib
    echo 'GROUP(/lib/liba.a =/lib/libb.a)' >root/lib/libr.so
    found --sysroot=root -L=/lib -lr
}

case_scripts_that_name_archives() {
    archives
    native n.o
    llvm-ar r liba.a n.o

    for pattern in '*liba.a:*' 'liba.a:n.o' '*liba.a*' 'EXCLUDE_FILE(*libb.a*) *' '*.lto.m.o'; do
        echo "SECTIONS { .picked : { $pattern(.text*) } .text : { *(.text*) } }" >place.ld
        listed -T place.ld m.o libb.a liba.a -u native
    done
}

case_dependent_libraries() {
    archives
    printf '#pragma comment(lib, "%s")\n' a libb.a >>m.c
    thin m.c

    # A direct link need not know the modules that lld finds. A search must.
    alike "${BARE[@]}" m.o -L.
    succeeded
    RELTO_EAGER=1 passed_on 'did not find among the inputs' "${BARE[@]}" m.o -L.
    succeeded
}

# Each run of lld would read on where the last one stopped.
# shellcheck disable=SC2317
case_pipes() {
    archives -fPIC
    echo '{ global: small; local: *; };' >versions
    link=(-shared a.o libb.a)
    piped() { "$@" --version-script <(cat versions); }
    redirected() { "$@" --version-script /dev/stdin <versions; }
    mapped() { "$@" -u sum -Map /dev/fd/3 3>&1 | cat; }

    for way in piped redirected mapped; do
        outcome want $way ld.lld "${link[@]}"
        succeeded

        RELTO_BACKEND=lld agrees $way "$RELTO" "${link[@]}"
        expect '.mode == "passthrough"'
    done

    # /dev/null reads the same each time.
    accelerated "${link[@]}" --version-script versions --symbol-ordering-file /dev/null
}

# shellcheck disable=SC2317
case_output_replaces_an_input() {
    modules
    over_input() {
        cp a.o out
        "$@"
    }
    outcome want over_input ld.lld -r out b.o
    succeeded

    agrees over_input "$RELTO" -r out b.o
    expect '.mode == "thin"'
}

case_binary_inputs() {
    modules

    listed m.o -b binary b.o --format=elf a.o
    expect '.jobs == 2'
}

# lld selects a module to compile by any part of its name.
case_names_that_contain_each_other() {
    program
    thin a.c -o a.o
    thin b.c -o ba.o
    thin m.c -o a.o.o
    row "${BARE[@]}" a.o.o ba.o a.o

    edit a.c 'x * 100' 'x * 101'
    thin a.c
    row "${BARE[@]}" a.o.o ba.o a.o
}

case_odd_paths() {
    modules

    for odd in 'é dir' $'\xff\xfe' 'a=b,[c]*{d}?' $'q"\'#$(x)' 'back\slash'; do
        mkdir "$odd"
        cp a.o "$odd/$odd-a.o"
        cp b.o "$odd/$odd-b.o"
        llvm-ar rc "$odd/$odd.a" "$odd/$odd-b.o"
        rm -rf "$RELTO_CACHE_DIR"

        listed m.o "$odd/$odd-a.o" "$odd/$odd.a"
    done
}

# In a shard, lld garbles such a byte and up to 24 bits after it. Which ones depends on their offset.
case_names_that_end_in_non_ascii_bytes() {
    modules

    for name in é.o vé.o vvé.o é; do
        cp a.o $name
        taken_on "${BARE[@]}" m.o b.o $name
    done
}

case_odd_output_paths() {
    archives
    link=("${BARE[@]}" m.o libb.a a.o)
    ld.lld "${link[@]}" -o want

    for odd in 'é dir' $'\xff' 'a=b'; do
        mkdir "$odd"
        TMPDIR=$PWD/$odd "$RELTO" "${link[@]}" -o "$odd/$odd"
        expect '.mode == "thin"'
        cmp want "$odd/$odd"
        [ "$(ls -A "$odd")" = "$odd" ] || fail "left behind: $(ls -A "$odd")"
    done
}

case_response_files() {
    program
    thin a.c m.c
    thin -ffat-lto-objects b.c -o 'b b.o'
    llvm-ar rcT lib.a a.o

    printf '%s\r\n' m.o '"b b.o"' @inner >plain
    printf 'lib.a\t--fat-lto-objects' >inner
    printf '\xef\xbb\xbf' | cat - plain >marked
    iconv -t UTF-16 plain >wide
    : >empty
    for file in plain marked wide; do
        accelerated "${BARE[@]}" @$file @empty
        expect '.jobs == 3'
    done

    echo 'm.o @two' >one
    echo '@./one' >two
    rejected recursive @one
    rejected missing a.o @missing

    passed_on Windows "${BARE[@]}" --rsp-quoting=windows @plain
    succeeded
}

case_damaged_inputs() {
    archives

    size=$(stat -c %s a.o)
    for length in 4 40 $((size / 2)) $((size - 8)); do
        head -c $length a.o >cut.o
        rejected cut.o "${BARE[@]}" m.o cut.o
    done

    size=$(stat -c %s liba.a)
    for length in 30 $((size - 100)); do
        head -c $length liba.a >cut.a
        rejected cut.a "${BARE[@]}" m.o cut.a
    done

    llvm-ar rcS holder.a cut.o
    rejected cut.o "${BARE[@]}" m.o holder.a

    cp a.o gone.o
    llvm-ar rcT thin.a gone.o
    rm gone.o
    rejected gone.o "${BARE[@]}" m.o thin.a

    mkdir folder
    rejected folder m.o folder

    # lld takes an empty file for a script.
    : >empty.o
    accelerated "${BARE[@]}" m.o empty.o
}

# The thin link reads no function's body, so only a back end finds this damage.
case_damaged_function_body() {
    repeat 12 "$HEAVY" >a.c
    echo 'int fine;' >b.c
    thin -fPIC a.c b.c
    accelerated -shared a.o b.o

    head -c 64 /dev/zero | tr '\0' '\377' | dd of=a.o bs=1 seek=$(($(stat -c %s a.o) / 2)) conv=notrunc status=none
    fails error: ld.lld -shared a.o b.o -o bad
    message=$(head -n 1 log)

    for backend in clang lld; do
        RELTO_BACKEND=$backend fails "$message" "$RELTO" -shared a.o b.o -o bad
    done
    [ ! -e bad ] || fail "a failed link left its output"
}
