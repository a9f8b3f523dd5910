# shellcheck shell=bash
# ThinLTO links from the user's side: caching, messages, options and files.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

LINK=("${BARE[@]}" a.o b.o m.o)

# modules FLAGS...: `program`, as a.o, b.o and m.o.
modules() {
    program
    thin "$@" a.c b.c m.c
}

# edit_big FLAGS...: an edit to a function that nobody imports.
edit_big() {
    edit a.c 'x * 100' 'x * 101'
    thin "$@" a.c
}

case_edit_recompiles_only_its_module() {
    modules
    same a.o b.o m.o

    edit_big
    same a.o b.o m.o
    expect '.compiled == 1'
    prints 'hi 0 8 101 26'
}

case_edit_recompiles_only_its_module_with_debug_info() {
    modules -g
    same a.o b.o m.o

    edit_big -g
    same a.o b.o m.o
    expect '.compiled == 1'
}

case_edit_of_an_imported_function_reaches_importers() {
    modules
    same a.o b.o m.o

    edit a.c 'inner(x) + 1' 'inner(x) + 2'
    thin a.c
    same a.o b.o m.o
    expect '.mode == "thin" and .compiled == 3'
    prints 'hi 0 9 100 27'
}

case_files_read_by_assembly_are_read_again() {
    cat >a.c <<'END'
__asm__(".section .rodata\n.globl blob\nblob: .incbin \"p.bin\"\n.byte 0\n.text");
END
    cat >b.c <<'END'
int number(void) { int n; __asm__(".include \"n.s\"" : "=a"(n)); return n; }
END
    cat >m.c <<'END'
extern char blob[];
int printf(const char *, ...), number(void);
int main(void) { printf("%s %d", blob, number()); return 0; }
END
    printf text1 >p.bin
    echo "movl \$1, %eax" >n.s
    thin a.c b.c m.c
    same a.o b.o m.o
    prints 'text1 1'

    printf text2 >p.bin
    echo "movl \$2, %eax" >n.s
    same a.o b.o m.o
    prints 'text2 2'
}

case_emptied_cache_files() {
    modules -fPIC
    same -shared a.o b.o

    find "$RELTO_CACHE_DIR" -type f -exec chmod u+w {} +
    find "$RELTO_CACHE_DIR" -type f -exec truncate -s 0 {} +
    taken_on -shared a.o b.o
    expect '.compiled == 2'

    taken_on -shared a.o b.o
    expect '.hits == 2'
}

case_module_without_a_hash() {
    for n in 1 2; do
        echo "int f(void) { return $n; }" >a.c
        echo "int g(void) { return $n; }" >b.c
        for name in a b; do
            clang -O2 -emit-llvm -c $name.c -o - | opt -module-summary -o $name.o
        done

        taken_on -shared a.o b.o
        expect '.compiled == 2'
    done
}

# rust_build LINKER
rust_build() {
    rm -f out
    rustc -O -Clinker-plugin-lto --extern dep=libdep.rlib -Clinker=clang -Clink-arg=-fuse-ld=lld \
        -Clink-arg=--ld-path="$1" m.rs -o out
}

case_rust_linker_plugin_lto() {
    cat >dep.rs <<'END'
pub static mut N: u64 = 3;
#[inline(never)]
pub fn f(x: u64) -> u64 { unsafe { N += x; N } }
END
    echo 'fn main() { println!("{}", dep::f(std::env::args().count() as u64)); }' >m.rs
    rustc -O -Clinker-plugin-lto --crate-type rlib dep.rs
    rust_build "$(command -v ld.lld)"
    mv out out.ref

    rust_build "$RELTO"
    cmp out out.ref

    rust_build "$RELTO"
    cmp out out.ref
    prints 4
    expect '.hits == .jobs and .jobs > 0'
}

# warning_modules FLAGS...: the back ends of a.o and c.o warn.
warning_modules() {
    echo 'void bad(void) __attribute__((warning("nope"))); void f(void) { bad(); }' >a.c
    echo 'int quiet(void) { return 1; }' >b.c
    echo 'void use(char *); void g(void) { char big[999]; use(big); __asm__(".warning \"odd\""); }' >c.c
    thin -fPIC -Xclang -fwarn-stack-size=100 "$@" a.c b.c c.c
}

case_warnings_are_replayed_and_can_be_fatal() {
    warning_modules
    link=(-shared --thinlto-jobs=1 a.o b.o c.o)

    row "${link[@]}"
    says ../got/stderr nope
    says ../got/stderr odd

    accelerated "${link[@]}" --color-diagnostics
    says ../got/stderr $'\e['

    rejected nope "${link[@]}" --fatal-warnings
    expect '.hits == 3'

    accelerated "${link[@]}" --fatal-warnings --no-warnings

    rm -r "$RELTO_CACHE_DIR"
    rejected nope "${link[@]}" --fatal-warnings
}

case_warnings_with_split_dwarf() {
    warning_modules -g -gsplit-dwarf

    row -shared --thinlto-jobs=1 --plugin-opt=dwo_dir=side/dwo a.o b.o c.o
    says ../got/stderr nope
}

# An import between modules of different targets warns, with the names of both.
case_warnings_name_today_s_files() {
    echo 'int f(void) { return 1; }' >a.c
    echo 'int f(void); int g(void) { return f(); }' >b.c
    thin --target=x86_64-one-linux-gnu a.c
    thin --target=x86_64-pc-linux-musl b.c
    llvm-ar rc lib.a a.o

    row -shared -Bsymbolic b.o a.o
    says ../got/stderr a.o

    mv b.o renamed.o
    row -shared -Bsymbolic renamed.o lib.a
    says ../got/stderr renamed.o
}

case_back_end_errors_read_as_lld_s() {
    echo 'void bad(void) __attribute__((error("never"))); void f(void) { bad(); }' >a.c
    echo 'int fine(void) { return 1; }' >b.c
    echo 'void g(void) { __asm__("nonsense"); }' >c.c
    thin -fPIC a.c b.c c.c
    llvm-ar rc lib.a c.o

    for backend in clang lld; do
        export RELTO_BACKEND=$backend
        rejected never -shared a.o b.o
        rejected nonsense -shared b.o -u g lib.a
        rejected never -shared --thinlto-jobs=1 a.o b.o c.o
        expect '.mode == "thin"'
    done

    alike -shared --noinhibit-exec a.o b.o
    says ../got/stderr never
}

case_link_errors_read_as_lld_s() {
    modules -g
    llvm-ar rc lib.a b.o
    cp a.o twin.o
    llvm-ar rc twin.a twin.o

    rejected 'undefined symbol' --threads=1 -e main m.o lib.a
    rejected 'undefined symbol' --threads=1 -e main m.o lib.a
    expect '.hits == 2 and .exit_code == 1'

    rejected 'duplicate symbol' --threads=1 a.o --whole-archive twin.a
    rejected 'cannot open' a.o missing.o
    rejected 'unable to find library' a.o -lmissing
    rejected 'unknown argument' a.o --no-such-option
    fails 'missing argument' "$RELTO" -shared a.o -z
}

# with_files COMMAND...: moves the files that it writes beside its inputs to ./side.
with_files() {
    "$@" || return
    find . -maxdepth 1 \( -name '*.thinlto.bc' -o -name '*.imports' \) -exec mv -t side {} +
}

case_index_and_imports_files() {
    modules
    echo 'int unused;' >u.c
    thin u.c
    llvm-ar rc lib.a a.o

    for kinds in index imports 'index imports'; do
        link=("${BARE[@]}" m.o --start-lib b.o u.o --end-lib lib.a)
        for kind in $kinds; do
            link+=("--thinlto-emit-$kind-files")
        done
        outcome want with_files ld.lld "${link[@]}"
        succeeded

        agrees with_files "$RELTO" "${link[@]}"
        expect '.mode == "thin"'
    done
    says ../got/side/m.o.imports b.o
}

case_objects_kept_by_lto_obj_path() {
    modules

    row "${LINK[@]}" --lto-obj-path=side/object
    [ -s ../got/side/object3 ]
}

case_passthrough_gives_its_reason() {
    modules
    clang -fPIC -c a.c -o native.o

    passed_on 'no bitcode' -shared native.o
    passed_on --thinlto-index-only "${LINK[@]}" --thinlto-index-only=side/list
    passed_on --lto-emit-llvm "${LINK[@]}" --lto-emit-llvm --thinlto-jobs=1
    passed_on --lto-novel "${LINK[@]}" --lto-novel
    passed_on 'plugin-opt=novel' "${LINK[@]}" --plugin-opt=novel
    passed_on 'every module' "${LINK[@]}" -mllvm -rng-seed=1
    passed_on 'standard output' "${LINK[@]}" --thinlto-jobs=1 --plugin-opt=-pass-remarks=inline
    passed_on 'LTO level' "${LINK[@]}" --lto-O9
    passed_on 'no ThinLTO module' -shared native.o --start-lib b.o --end-lib
    RELTO_DISABLE=1 passed_on disabled "${LINK[@]}"

    # The message has the path that lld was called by.
    outcome want "$(type -P ld.lld)" "${LINK[@]}" -mllvm -no-such-option
    agrees "$RELTO" "${LINK[@]}" -mllvm -no-such-option
    says ../got/stderr no-such-option
}

case_job_counts() {
    modules
    outcome want ld.lld "${LINK[@]}"
    succeeded

    for jobs in --thinlto-jobs={1,7,all,0,} --plugin-opt=jobs=2; do
        rm -rf "$RELTO_CACHE_DIR"
        agrees "$RELTO" "${LINK[@]}" "$jobs"
        expect '.compiled == 3'
    done

    for jobs in many -1 1.5 99999999999999999999999; do
        fails "invalid job count: $jobs" "$RELTO" "${LINK[@]}" --thinlto-jobs=$jobs -o bad
    done
    [ ! -e bad ] || fail "a failed link left its output"
}

files() { find . "$TMPDIR" -type f ! -name out | sort; }

case_only_save_temps_leaves_files() {
    modules
    llvm-ar rc lib.a a.o
    link=("${BARE[@]}" m.o b.o lib.a)
    before=$(files)

    accelerated "${link[@]}"
    rejected undefined --threads=1 -e main m.o lib.a
    [ "$(files)" = "$before" ] || fail "left $(files)"

    mkdir ../plain
    cp ./*.o lib.a ../plain
    env -C ../plain ld.lld "${link[@]}" --save-temps -o app

    "$RELTO" "${link[@]}" --save-temps -o app
    expect '.mode == "thin"'
    for file in ../plain/app ../plain/*.opt.bc ../plain/app.lto.*.o; do
        cmp "$file" "${file##*/}"
    done

    # A back end's lld must not name files after an output of its own.
    files >../files
    lacks ../files ./out.
}

case_toolchain_without_clang() {
    mkdir -p ../alone/bin
    cp "$(command -v ld.lld)" ../alone/bin/ld.lld
    ln -s "$(llvm-config --libdir)" ../alone/lib
    modules
    export RELTO_LLVM=$PWD/../alone/bin

    RELTO_BACKEND=clang accelerated "${LINK[@]}"

    edit_big
    taken_on "${LINK[@]}"
    expect '.compiled == 1'

    RELTO_EAGER=1 passed_on 'split DWARF needs a clang' "${LINK[@]}" --plugin-opt=dwo_dir=side/dwo
    succeeded
}
