# shellcheck shell=bash
# Ordinary edits, under ordinary flags, that must not recompile importers. The bytes stay lld's.
# shellcheck source=tests/support/edits.sh
. "$ROOT/tests/support/edits.sh"

BIG='s/x \* 100/x * 101/'
ARM=(--target=aarch64-linux-gnu -fPIC -fvisibility=protected -shared -nostdlib)

# spares EDIT COUNT FLAGS...: after that edit of a.c, so many modules compile.
spares() {
    thin "${@:3}" ./*.c
    same -flto=thin "${@:3}" ./*.o
    spares_again "$@"
}

spares_again() {
    sed -i "$1" a.c
    thin "${@:3}" ./a.c
    same -flto=thin "${@:3}" ./*.o
    expect ".mode == \"thin\" and .compiled == $2 and .import_key_off == null"
}

case_lines_added_above_an_inlined_function() {
    sources
    spares 's/return x \* 100;/\n\nreturn x * 101;\n/' 1 -g
    spares_again '1i // A licence\n// of two lines' 0 -g
}

case_lines_cross_255_and_back() {
    for flags in -gdwarf-5 "-gdwarf-4 -ggnu-pubnames ${ARM[*]}" '-g -gsplit-dwarf'; do
        sources
        # shellcheck disable=SC2086
        spares "1s/^/$(repeat 300 '\n' | tr -d '\n')/" 0 $flags
        # shellcheck disable=SC2086
        spares_again 1,290d 0 $flags
    done
    spares_again '1i #line 70000' 0 -g -gsplit-dwarf
    dwo_files_agree -g -gsplit-dwarf
}

# header_moves LINES COUNT: with the header's function after so many lines, so many modules compile.
header_moves() {
    { repeat "$1" '// A note' && echo 'struct p { int x; }; static inline int get(struct p *p) { return p->x; }'; } >h.h
    thin -g -fPIC -include h.h ./*.c
    same -shared ./*.o
    expect ".compiled == $2"
}

case_comment_added_to_a_header() {
    sources
    for f in a u1 u2; do
        echo "int peek_$f(struct p *p) { return get(p); }" >>$f.c
    done
    header_moves 10 5
    header_moves 11 0

    # It comes to the line of its callers in u1.c and u2.c, and LLVM then marks other statements.
    header_moves 1 2
}

case_a_method_comes_to_the_line_of_its_declaration() {
    printf '\n\nstruct S { int get(int); };\n' >s.h
    printf '#include "s.h"\nint S::get(int x) { return x * 7; }\n' >a.cc
    for _ in 1 2 3; do
        thin -g -fPIC a.cc
        same -shared a.o
        sed -i '1i // A note' a.cc
    done
    expect '.compiled == 0'
}

case_what_cannot_be_restamped_is_compiled() {
    sources
    spares "1s/^/$(repeat 300 '\n' | tr -d '\n')/" 4 -g -gpubnames
    spares_again '1i // No entry changes its size' 0 -g -gpubnames
    spares_again 's/^int small(int x) {/&@/; /@/{N;s/@\n//}' 4 -g -gpubnames
}

# The fence has a line and no row, and decides whether the next block starts a statement.
case_a_fence_comes_to_the_line_of_its_caller() {
    printf 'void f(void), g(int), mark(void);\n\n\nvoid h(int c) { if (c) { f(); mark(); } g(1); g(2); }\n' >u.c
    printf '\n\nvoid mark(void) { __atomic_thread_fence(__ATOMIC_RELEASE); }\n' >a.c
    flags=(-g -gno-key-instructions -fPIC -fvisibility=protected -shared)
    spares 1d 0 "${flags[@]}"
    spares_again '1i // A note\n// of two lines' 1 "${flags[@]}"
}

case_a_label_in_a_debug_section_would_move() {
    sources
    spares '1i #line 20000' 3 -g -Wl,-mllvm,-save-temp-labels
}

# The address of a block is signed with a hash of its function's promoted name.
case_a_comment_renames_a_function_that_signs_its_labels() {
    echo '__attribute__((noinline)) static int run(const char *p) { static void *to[] = {&&stop, &&up}; int x = 0;
          up: x++; goto *to[*p++]; stop: return x; } int api(const char *p) { return run(p) + 1; }' >a.c
    echo 'int api(const char *); int use(const char *p) { return api(p); }' >u.c
    spares '1i // A note' 1 -g "${ARM[@]}" --target=aarch64-linux-pauthtest -march=armv8.3-a -fptrauth-indirect-gotos
}

# Which `f` the profile means goes by an unstable sort of all names' hashes, that of `g.llvm.N` among them.
case_a_profile_names_one_of_two_statics() {
    local hidden='__attribute__((noinline)) static int' flags=(-g -fdebug-compilation-dir=. -fPIC -fvisibility=protected -fprofile-sample-use=p.prof)
    printf 'call:100000:10000\n 0: 10000 f:10000\n' >p.prof
    echo "int sa(int), sb(int); extern int (*hook)(int); $hidden f(int x) { return x * 3; } int (*own(void))(int) { return f; }
          int call(int x) { return hook(x) + 1; }
          int both(int x) { return sa(x) + sb(x); } $(repeat 30 'int p@(int x) { return x + @; }')" >m.c
    echo "$hidden f(int x) { return x * 5; } int sa(int x) { return f(x); }" >b.c
    echo "$hidden g(int x) { return x * 7; } int sb(int x) { return g(x); }" >a.c
    spares '1i // A note' 2 "${flags[@]}" -shared
}

# A profile takes the `f.cfi` of CFI for `f`, so any suffix can decide which it means.
case_with_cfi_and_a_profile() {
    echo '__attribute__((noinline)) static int g(int x) { return x * 7; } int sb(int x) { return g(x); }' >a.c
    echo 'int sb(int); int f(int x) { return x * 3; } int (*volatile hook)(int) = f;
          int main(int c, char **v) { return hook(c) + sb(c) < 0; }' >m.c
    clang -O2 -fprofile-generate ./*.c -o train
    LLVM_PROFILE_FILE=raw ./train
    llvm-profdata merge raw -o p.profdata
    spares '1i // A note' 2 -g -fvisibility=hidden -fsanitize=cfi-icall -fprofile-use=p.profdata
}

case_the_first_literal_gets_a_number() {
    sources
    edit a.c 'hook ? hook(x)' 'hook ? hook((long)"late")'
    spares 's/x \* 100/hook((long)"early")/' 1 -g
}

case_with_no_flag() {
    sources
    spares "$BIG" 1
}

# dwo_files_agree FLAGS...: those of the last link are lld's.
dwo_files_agree() {
    mv out?dwo ours
    ref -flto=thin "$@" ./*.o -o out
    diff -r ours out?dwo
}

case_with_split_dwarf() {
    sources
    spares "$BIG" 1 -g -gsplit-dwarf
    dwo_files_agree -g -gsplit-dwarf
}

case_with_split_dwarf_on_android() {
    sources
    echo '__thread long double sum; int add(int x) { return __atomic_fetch_add(&x, sum += x, 5); }' >>u1.c
    for target in aarch64-linux-android30 x86_64-linux-android24; do
        flags=(-g -gsplit-dwarf "${ARM[@]}" "--target=$target")
        spares "$BIG; s/x \* 101/x * 1${target: -2}/" 1 "${flags[@]}"
        dwo_files_agree "${flags[@]}"
        rm -r ours
        edit a.c "x * 1${target: -2}" 'x * 100'
    done
}

case_with_cfi() {
    sources
    edit m.c 'int printf' 'extern int (*volatile hook)(int); int printf'
    edit m.c '{ printf' '{ hook = u1; printf'
    spares "$BIG" 1 -fvisibility=hidden -fsanitize=cfi-icall
}

case_with_devirtualisation() {
    sources
    echo 'struct B { virtual int f(); }; int B::f() { return 3; } B *make() { return new B; }
          extern "C" int small(int); int call(B *b) { return small(b->f()); }' >v.cc
    flags=(-fwhole-program-vtables -fvisibility=hidden -fno-rtti '-Wl,--lto-whole-program-visibility' '-Wl,-u,_Z4callP1B' -lstdc++)
    thin "${flags[@]}" v.cc
    spares "$BIG" 1 "${flags[@]}"
}

case_with_the_options_of_large_projects() {
    sources
    options=(import-instr-limit=30 disable-auto-upgrade-debug-info instcombine-lower-dbg-declare=0
        inlinehint-threshold=360 split-threshold-for-reg-with-hint=0 enable-ext-tsp-block-placement
        no-warn-sample-unused=true salvage-stale-profile=true trap-unreachable
        enable-fs-discriminator=true improved-fs-discriminator=true)
    spares "$BIG" 1 -g "${options[@]/#/-Wl,-mllvm,-}"
    # Discriminators are then made of lines.
    spares_again '1i // A note' 4 -g "${options[@]/#/-Wl,-mllvm,-}"
}

case_with_a_profile() {
    sources
    clang -O2 -fprofile-generate ./*.c -o train
    LLVM_PROFILE_FILE=raw ./train
    llvm-profdata merge raw -o p.profdata
    spares "$BIG" 1 -fprofile-use=p.profdata
}

case_with_a_sample_profile() {
    sources
    printf 'main:1000:1\n 0: 1000\nu1:500:10\n 0: 500\n' >p.prof
    spares 's/return x \* 100;/\n\nreturn x * 101;/' 1 -gline-tables-only -fprofile-sample-use=p.prof
}

# rustc names constants anon.HASH.N, and a renamed function changes HASH.
case_rust_constants_are_renamed() {
    "$RELTO" shim shim
    echo 'mod a; mod b; mod names; fn main() { let n = std::env::args().count();
          println!("{} {} {}", a::f(n), b::f(n), names::cold(n)); }' >main.rs
    for m in a b; do
        echo "#[inline(never)] pub fn f(n: usize) -> usize { crate::names::name(n).as_ptr() as usize + b'$m' as usize }" >$m.rs
    done
    for n in 1 2; do
        echo "pub fn name(n: usize) -> &'static str { if std::hint::black_box(n) > 1 { std::process::id(); \"many\" } else { \"one\" } }
              #[inline(never)] pub fn cold(n: usize) -> usize { helper$n(n) + $n }
              #[inline(never)] #[no_mangle] pub fn helper$n(n: usize) -> usize { n * 7 }" >names.rs
        RELTO_VERIFY=1 RUSTC_BOOTSTRAP=1 rustc -Awarnings -Zinline-mir=no -O -Ccodegen-units=16 -Clto=thin \
            -Clinker-plugin-lto -Clink-self-contained=-linker -Clink-arg=-fuse-ld=lld -Clink-arg=-B"$PWD/shim" main.rs
    done
    expect '.mode == "thin" and .compiled == 1'
}

case_explain_names_the_option_that_turns_the_key_off() {
    sources
    thin ./*.c
    for _ in compiled replayed; do
        same ./*.o -Wl,-mllvm,-enable-gvn-hoist
        expect '.import_key_off == "-mllvm -enable-gvn-hoist"'
        "$RELTO" explain out >said
        says said 'The import key is off because of -mllvm -enable-gvn-hoist'
    done
}

case_explain_names_the_construct_that_turns_the_key_off() {
    sources
    edit a.c 'return hook ?' 'if (x == 9) return chosen(); return hook ?'
    edit a.c 'int small' 'static void *pick(void) { return big; } static int chosen(void) __attribute__((ifunc("pick"))); int small'
    echo '__attribute__((warning("slow"))) int big(int); int u4(int x) { return big(x); }' >u4.c
    echo 'int small(int), u4(int); int (*keep)(int) = u4; int puts(const char *);' >>u1.c
    thin -g ./*.c
    same ./*.o -Wl,-u,u4 2>/dev/null
    "$RELTO" explain out >said
    says said 'Without the import key:'
    says said 'u4.o: it gives diagnostics'
    expect '[.modules[].import_key_off | strings] | length > 0'
}
