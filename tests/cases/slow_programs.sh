# shellcheck shell=bash
# Real programs must pass their own tests in partitions, and those for other systems must still run
# after an edit whose importers came from the cache.

# runs_after_an_edit RUNNER FLAGS...: clang builds ./out.exe with the flags, and the runner starts it.
runs_after_an_edit() {
    local factor got
    program
    # Not every target here has threads.
    sed -i 's/__thread //' a.c m.c
    thin "${@:2}" a.c b.c m.c
    for factor in 100 101; do
        sed -i "s/x \* 100/x * $factor/" a.c
        thin "${@:2}" a.c
        link_program "${@:2}"
        got=$("$1" out.exe | tr -d '\r')
        [ "$got" = "hi 0 8 $factor 26" ] || fail "printed '$got'"
    done
    expect '.mode == "thin" and .jobs == 3 and .compiled == 1'
}

link_program() { our "$@" a.o b.o m.o -o out.exe; }

in_wine() {
    local status=0
    export WINEPREFIX=$PWD/../wine WINEDEBUG=-all
    wine "$1" || status=$?
    # Its server would otherwise outlive the case.
    wineserver -w
    return $status
}

in_node() {
    node --no-warnings --experimental-wasi-unstable-preview1 -e '
        const wasi = new (require("wasi").WASI)({ version: "preview1", args: ["out"] });
        const code = new WebAssembly.Module(require("fs").readFileSync(process.argv[1]));
        wasi.start(new WebAssembly.Instance(code, { wasi_snapshot_preview1: wasi.wasiImport }));' "$1"
}

need_windows() {
    need_packages wine:wine /usr/lib/wine/wine64:wine64 x86_64-w64-mingw32-gcc-win32:gcc-mingw-w64-x86-64-win32
}

case_mingw_under_wine() {
    need_windows
    link_program() {
        our "$@" a.o b.o m.o -L"$(dirname -- "$(x86_64-w64-mingw32-gcc-win32 -print-libgcc-file-name)")" -o out.exe
    }
    runs_after_an_edit in_wine --target=x86_64-w64-windows-gnu
}

case_coff_under_wine() {
    need_windows
    "$RELTO" shim ../shim >/dev/null
    printf '%s\n' 'LIBRARY msvcrt.dll' EXPORTS printf exit >msvcrt.def
    llvm-lib /def:msvcrt.def /machine:x64 /out:msvcrt.lib
    echo 'int main(int, char **); void exit(int); void start(void) { exit(main(1, 0)); }' >start.c
    clang --target=x86_64-pc-windows-msvc -w -c start.c
    link_program() {
        ../shim/lld-link /entry:start /subsystem:console /debug start.o a.o b.o m.o /defaultlib:msvcrt /out:out.exe
    }
    runs_after_an_edit in_wine --target=x86_64-pc-windows-msvc
}

case_wasm_under_node() {
    local runtime
    runtime=$(clang --target=wasm32-wasi -w -print-libgcc-file-name)
    need_packages node:nodejs /usr/lib/wasm32-wasi/libc.a:wasi-libc "$runtime:libclang-rt-22-dev-wasm32"
    # With this option clang does not look for wasm-opt.
    link_program() { clang -w --no-wasm-opt -fuse-ld="$RELTO" "$@" a.o b.o m.o -o out.exe; }
    runs_after_an_edit in_node --target=wasm32-wasi --sysroot=/usr
}

case_aarch64_under_qemu() {
    need_packages qemu-aarch64:qemu-user /usr/aarch64-linux-gnu/lib/libc.a:libc6-dev-arm64-cross \
        /usr/lib/gcc-cross/aarch64-linux-gnu:libgcc-12-dev-arm64-cross
    QEMU_LD_PREFIX=/usr/aarch64-linux-gnu runs_after_an_edit qemu-aarch64 --target=aarch64-linux-gnu
}

# passes_own_tests CRATE VERSION: with every program and test linked in partitions.
passes_own_tests() {
    local source
    source=$(PYTHONPATH=$ROOT python3 -c 'import sys, bench.crates; print(bench.crates.fetch(*sys.argv[1:]))' "$@")
    cp -r "$source/." .
    echo '[workspace]' >>Cargo.toml
    RUSTC_WORKSPACE_WRAPPER=$RELTO cargo test --release --locked --target-dir target >log
    grep '^test result: ok' log
    jq -es 'length > 1 and all(.mode == "full" and .jobs > 1 and .warnings == [] and .tail_off == null)' "$RELTO_REPORT"
}

case_hexyl_passes_its_own_tests() {
    passes_own_tests hexyl 0.17.0
}

case_fd_passes_its_own_tests() {
    passes_own_tests fd-find 10.5.0
}
