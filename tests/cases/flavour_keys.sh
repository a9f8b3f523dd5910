# shellcheck shell=bash
# Fix-ups in objects that are not ELF. As in keys.sh, m.o imports from a.o, and each step says whether
# the edit leaves m.o a hit or makes it a miss.
# shellcheck source=tests/support/thin.sh
. "$ROOT/tests/support/thin.sh"

export RELTO_EAGER=1 ZERO_AR_DATE=1

# Defines what the others only declare, and tells the optimiser nothing of it.
NATIVE='int t(const char *text, ...) { return *text; }'

# flavour LINKER TARGET ARGS...: ARGS name the output `out`, and keep `start`.
flavour() {
    LINKER=$1
    TARGET=--target=$2
    LINK=("${@:3}" m.o a.o t.o)
    [ -d shim ] || "$RELTO" shim shim
    echo "$NATIVE" >t.c
    clang "$TARGET" -c t.c
}

COFF=(/nodefaultlib /entry:start /subsystem:console /Brepro /out:out)
msvc() { flavour lld-link "$1-pc-windows-msvc" "${COFF[@]}" "${@:2}"; }
mingw() { flavour lld-link x86_64-w64-windows-gnu /lldmingw /debug:dwarf "${COFF[@]}"; }
mach_o() { flavour ld64.lld "$1-apple-macos12" -arch "$1" -platform_version macos 12 12 -dylib -o out; }
wasm() { flavour wasm-ld wasm32 --no-entry --export=start -o out; }

# importer FILE TEXT FLAGS...: compiles m.o. Later versions of a.o get its language and its flags.
importer() {
    SOURCE=a.${1#*.}
    FLAGS=("$TARGET" "${@:3}")
    echo "$2" >"$1"
    thin "${FLAGS[@]}" "$1"
}

# version hit|miss TEXT: links with the text as the source of a.o.
version() {
    echo "$2" | tee "$SOURCE"
    thin "${FLAGS[@]}" "$SOURCE"
    "$LINKER" "${LINK[@]}"
    mv out want

    "shim/$LINKER" "${LINK[@]}"

    cmp want out || fail "differs from $LINKER"
    expect '.mode == "thin"'
    was m.o "$1"
}

# edits FLAGS...: the import calls a static, and passes literals whose numbers change.
edits() {
    local g='static __attribute__((noinline)) int g(int x) { return t(0, x); }'
    local f=$'\nint f(int x) { t("one"); t("two"); return g(x) + 1; }'
    local t='int t(const char *, ...);'
    importer m.c 'int f(int), kept(void); int (*volatile p)(void) = kept; int start(int c) { return f(c) + p(); }' "$@"

    version miss "$t $g int kept(void) { return t(\"a\"); } $f"

    # `.str.9` now sorts after `.str.10`, which reorders a Mach-O object's symbols.
    version hit "$t $g int kept(void) { return t($(printf '"%s", ' {a..i})0); } $f"
    version miss "$t $g int kept(void) { return t(\"a\"); } ${f/+ 1/+ 2}"
}

# inlined_lines: the import moves down its file, which the importer's debug information shows.
inlined_lines() {
    version miss $'\n'"$(cat "$SOURCE")"
}

case_coff_with_codeview() {
    msvc x86_64
    edits -g -gcodeview
    inlined_lines
}

case_coff_with_decorated_names() {
    local g='static __attribute__((noinline)) int __stdcall g(int x) { return t(0, x); }'
    local f='int (__stdcall *volatile q)(int); int f(int x) { q = g; return g(x); }'
    msvc i686
    importer m.c 'int f(int); int start(int c) { return f(c); }'

    version miss "int t(const char *, ...); $g $f"
    version hit "int t(const char *, ...); $g $f int unused(void) { return 1; }"
}

case_mingw_with_dwarf() {
    mingw
    edits -gdwarf-5
    inlined_lines
}

case_mach_o() {
    mach_o arm64
    edits
}

case_mach_o_in_cxx_with_dwarf() {
    local t='extern "C" int t(const char *, ...);'
    local f='namespace { struct S { int n; [[gnu::noinline]] int get() { return t("s", this); } } s; }
        int f(int x) { return s.n++ + s.get() + x; }'
    mach_o x86_64
    importer m.cc 'int f(int); int start(int c) { return f(c); }' -gdwarf-5 -fno-exceptions

    version miss "$t $f"
    version hit "$t $f int kept() { return 1; }"
    inlined_lines
}

case_wasm_with_dwarf() {
    wasm
    edits -gdwarf-5
    inlined_lines
}
