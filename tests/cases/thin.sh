# shellcheck shell=bash
# ThinLTO links from the user's side: caching, messages, options and files.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

edit_big() { sed -i 's/x \* 100/x * 101/' a.c; thin "$@" a.c; }

# `small` is imported twice and drags in a promoted static; `big` is imported by nobody.
case_edit_recompiles_only_its_module() {
    program; thin a.c b.c m.c; same a.o b.o m.o; edit_big
    same a.o b.o m.o; expect '.compiled == 1'; prints 'hi 0 8 101 26'
}

case_edit_recompiles_only_its_module_with_debug_info() {
    program; thin -g a.c b.c m.c; same a.o b.o m.o; edit_big -g
    same a.o b.o m.o; expect '.compiled == 1'
}

case_edit_of_an_imported_function_reaches_importers() {
    program; thin a.c b.c m.c; same a.o b.o m.o
    sed -i 's/inner(x) + 1/inner(x) + 2/' a.c; thin a.c
    same a.o b.o m.o; expect '.mode == "thin"'; prints 'hi 0 9 100 27'
}

case_files_read_by_assembly_are_read_again() {
    printf '%s\n' '__asm__(".section .rodata\n.globl blob\nblob: .incbin \"p.bin\"\n.byte 0\n.text");' >a.c
    printf '%s\n' 'int number(void) { int n; __asm__(".include \"n.s\"" : "=a"(n)); return n; }' >b.c
    echo 'extern char blob[]; int printf(const char *, ...), number(void);
          int main(void) { printf("%s %d", blob, number()); return 0; }' >m.c
    for n in 1 2; do
        printf 'text%s' $n >p.bin; echo "movl \$$n, %eax" >n.s
        [ -e a.o ] || thin a.c b.c m.c
        same a.o b.o m.o; prints "text$n $n"
    done
}

case_emptied_cache_files() {
    program; thin -fPIC a.c b.c; same -shared a.o b.o
    find "$RELTO_CACHE_DIR" -type f -exec chmod u+w {} + -exec truncate -s 0 {} +
    accelerated -shared a.o b.o
}

case_module_without_a_hash() {
    for n in 1 2; do
        echo "int f(void) { return $n; }" >a.c; echo "int g(void) { return $n; }" >b.c
        for name in a b; do clang -O2 -emit-llvm -c $name.c -o - | opt -module-summary -o $name.o; done
        row -shared a.o b.o
    done
}

case_rust_linker_plugin_lto() {
    echo 'pub static mut N: u64 = 3; #[inline(never)] pub fn f(x: u64) -> u64 { unsafe { N += x; N } }' >dep.rs
    echo 'fn main() { println!("{}", dep::f(std::env::args().count() as u64)); }' >m.rs
    rustc -O -Clinker-plugin-lto --crate-type rlib dep.rs
    build() {
        rustc -O -Clinker-plugin-lto --extern dep=libdep.rlib -Clinker=clang -Clink-arg=-fuse-ld=lld \
            -Clink-arg=--ld-path="$1" m.rs -o out
    }
    build "$(command -v ld.lld)"; mv out out.ref
    build "$RELTO"; cmp out out.ref
    build "$RELTO"; cmp out out.ref; prints 4; expect '.hits == .jobs and .jobs > 0'
}

warning_modules() {
    echo 'void bad(void) __attribute__((warning("nope"))); void f(void) { bad(); }' >a.c
    echo 'int quiet(void) { return 1; }' >b.c
    echo 'void use(char *); void g(void) { char big[999]; use(big); __asm__(".warning \"odd\""); }' >c.c
    thin -fPIC -Xclang -fwarn-stack-size=100 "$@" a.c b.c c.c
}

case_warnings_are_replayed_and_can_be_fatal() {
    warning_modules; link=(-shared --thinlto-jobs=1 a.o b.o c.o)
    row "${link[@]}"; says ../got/stderr nope; says ../got/stderr odd
    rejected nope "${link[@]}" --fatal-warnings
    accelerated "${link[@]}" --color-diagnostics
    accelerated "${link[@]}" --fatal-warnings --no-warnings
    rm -r "$RELTO_CACHE_DIR"; rejected nope "${link[@]}" --fatal-warnings
}

case_warnings_with_split_dwarf() {
    warning_modules -g -gsplit-dwarf
    row -shared --thinlto-jobs=1 --plugin-opt=dwo_dir=side/dwo a.o b.o c.o; says ../got/stderr nope
}

case_warnings_name_today_s_files() {
    echo 'int f(void) { return 1; }' >a.c; echo 'int f(void); int g(void) { return f(); }' >b.c
    thin --target=x86_64-one-linux-gnu a.c; thin --target=x86_64-pc-linux-musl b.c; llvm-ar rc lib.a a.o
    row -shared -Bsymbolic b.o a.o; says ../got/stderr a.o
    mv b.o renamed.o; row -shared -Bsymbolic renamed.o lib.a; says ../got/stderr renamed.o
}

case_back_end_errors_read_as_lld_s() {
    echo 'void bad(void) __attribute__((error("never"))); void f(void) { bad(); }' >a.c
    echo 'int fine(void) { return 1; }' >b.c; echo 'void g(void) { __asm__("nonsense"); }' >c.c
    thin -fPIC a.c b.c c.c; llvm-ar rc lib.a c.o
    for backend in clang lld; do
        export RELTO_BACKEND=$backend
        rejected never -shared a.o b.o
        rejected nonsense -shared b.o -u g lib.a
        rejected never -shared --thinlto-jobs=1 a.o b.o c.o
    done
    alike -shared --noinhibit-exec a.o b.o
}

case_link_errors_read_as_lld_s() {
    program; thin -g a.c b.c m.c; llvm-ar rc lib.a b.o; cp a.o twin.o; llvm-ar rc twin.a twin.o
    for _ in cold warm; do rejected 'undefined symbol' --threads=1 -e main m.o lib.a; done
    expect '.hits == 2 and .exit_code == 1'
    rejected 'duplicate symbol' --threads=1 a.o --whole-archive twin.a
    rejected 'cannot open' a.o missing.o
    rejected 'unable to find library' a.o -lmissing
    rejected 'unknown argument' a.o --no-such-option
    refuse "$RELTO" -shared a.o -z 2>err; says err 'missing argument'
}

# shellcheck disable=SC2317
case_index_and_imports_files() {
    program; thin a.c b.c m.c; echo 'int unused;' >u.c; thin u.c; llvm-ar rc lib.a a.o
    with_files() { "$@"; find . -maxdepth 1 \( -name '*.thinlto.bc' -o -name '*.imports' \) -exec mv -t side {} +; }
    for flags in index imports 'index imports'; do
        link=("${BARE[@]}" m.o --start-lib b.o u.o --end-lib lib.a)
        for flag in $flags; do link+=("--thinlto-emit-$flag-files"); done
        outcome want with_files ld.lld "${link[@]}"
        agrees with_files "$RELTO" "${link[@]}"; expect '.mode == "thin"'
    done
    says ../got/side/m.o.imports b.o
}

case_objects_kept_by_lto_obj_path() {
    program; thin a.c b.c m.c
    row "${BARE[@]}" a.o b.o m.o --lto-obj-path=side/object; [ -s ../got/side/object3 ]
}

case_passthrough_gives_its_reason() {
    program; thin a.c b.c m.c; clang -fPIC -c a.c -o native.o; link=("${BARE[@]}" a.o b.o m.o)
    passed_on 'no bitcode' -shared native.o
    passed_on --thinlto-index-only "${link[@]}" --thinlto-index-only=side/list
    passed_on --lto-emit-llvm "${link[@]}" --lto-emit-llvm --thinlto-jobs=1
    passed_on --lto-novel "${link[@]}" --lto-novel
    passed_on 'plugin-opt=novel' "${link[@]}" --plugin-opt=novel
    passed_on 'every module' "${link[@]}" -mllvm -rng-seed=1
    passed_on 'standard output' "${link[@]}" --thinlto-jobs=1 --plugin-opt=-pass-remarks=inline
    passed_on 'LTO level' "${link[@]}" --lto-O9
    passed_on 'no ThinLTO module' -shared native.o --start-lib b.o --end-lib
    RELTO_DISABLE=1 passed_on disabled "${link[@]}"
    alike "${link[@]}" -mllvm -no-such-option; says ../got/stderr no-such-option
}

case_job_counts() {
    program; thin a.c b.c m.c; link=("${BARE[@]}" a.o b.o m.o); outcome want ld.lld "${link[@]}"
    for jobs in --thinlto-jobs={1,7,all,0,} --plugin-opt=jobs=2; do
        rm -rf "$RELTO_CACHE_DIR"; agrees "$RELTO" "${link[@]}" "$jobs"; expect '.compiled == 3'
    done
    for jobs in many -1 1.5 99999999999999999999999; do
        refuse "$RELTO" "${link[@]}" --thinlto-jobs=$jobs -o bad 2>err; says err "--thinlto-jobs=$jobs"
    done
    [ ! -e bad ]
}

case_only_save_temps_leaves_files() {
    program; thin a.c b.c m.c; llvm-ar rc lib.a a.o; link=("${BARE[@]}" m.o b.o lib.a)
    files() { find . "$TMPDIR" -type f ! -name out | sort; }
    before=$(files)
    accelerated "${link[@]}"; rejected undefined --threads=1 -e main m.o lib.a
    [ "$(files)" = "$before" ] || fail "left $(files)"

    mkdir ../plain; cp ./*.o lib.a ../plain; (cd ../plain && ld.lld "${link[@]}" --save-temps -o app)
    "$RELTO" "${link[@]}" --save-temps -o app; expect '.mode == "thin"'
    for file in ../plain/app ../plain/*.opt.bc ../plain/app.lto.*.o; do cmp "$file" "${file##*/}"; done
    refuse compgen -G 'out.*'
}

case_toolchain_without_clang() {
    mkdir -p ../alone/bin; cp "$(command -v ld.lld)" ../alone/bin/ld.lld
    ln -s "$(llvm-config --libdir)" ../alone/lib
    program; thin a.c b.c m.c; export RELTO_LLVM=$PWD/../alone/bin; link=("${BARE[@]}" a.o b.o m.o)
    RELTO_BACKEND=clang accelerated "${link[@]}"
    edit_big; alike "${link[@]}"; expect '.compiled == 1'
    passed_on 'split DWARF needs a clang' "${link[@]}" --plugin-opt=dwo_dir=side/dwo
}
