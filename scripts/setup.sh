# shellcheck shell=bash
# Finds or installs what the other scripts need. Source it; each function fails with a message.

# need_packages COMMAND_OR_FILE:PACKAGE...: installs the package of each command or file that is missing.
need_packages() {
    local need missing=() as_root=()
    for need; do
        case $need in
        /*) [ -e "${need%%:*}" ] ;;
        *) command -v "${need%%:*}" >/dev/null ;;
        esac || missing+=("${need#*:}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    if ! command -v apt-get >/dev/null; then
        echo "Install your system's equivalent of these Debian packages, then try again: ${missing[*]}" >&2
        return 1
    fi
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    echo "Installing with apt-get: ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2 || echo "apt-get update failed; using the package lists at hand" >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# is_llvm_22 FOLDER: whether it holds version 22 of the compiler, the linker and the tools.
is_llvm_22() {
    [ -x "$1/ld.lld" ] && [ -x "$1/llvm-ar" ] && [[ $("$1/clang" -dumpversion 2>/dev/null) == 22.* ]]
}

# need_llvm: puts LLVM 22's bin folder first on PATH, installing Debian's packages if there is none.
need_llvm() {
    local debian=/usr/lib/llvm-22 folder=${RELTO_LLVM:-} compiler
    if [ -z "$folder" ] && ! is_llvm_22 "$debian/bin"; then
        for compiler in $(type -aP clang-22 clang); do
            compiler=$(realpath -- "$compiler")
            if is_llvm_22 "${compiler%/*}"; then
                folder=${compiler%/*}
                break
            fi
        done
    fi
    if [ -z "$folder" ]; then
        folder=$debian/bin
        need_packages "$folder/clang:clang-22" "$folder/ld.lld:lld-22" "$folder/llvm-ar:llvm-22" \
            "$debian/lib/clang/22/lib/linux:libclang-rt-22-dev" || return
    fi
    if ! is_llvm_22 "$folder"; then
        echo "$folder lacks LLVM 22's clang, ld.lld or llvm-ar; set RELTO_LLVM to a folder that has them" >&2
        return 1
    fi
    PATH=$(realpath -- "$folder"):$PATH
    export PATH
}

# run_bench_module MODULE ARGS...: sets up what the bench package needs, and becomes that Python module.
run_bench_module() {
    local root
    root=$(realpath -- "$(dirname -- "${BASH_SOURCE[0]}")/..")
    need_llvm || return
    need_packages python3:python3 cc:gcc /usr/include/zlib.h:zlib1g-dev || return
    if ! command -v cargo >/dev/null; then
        echo "cargo is missing: install Rust, then try again" >&2
        return 1
    fi
    PYTHONPATH=$root exec python3 -m "$@"
}
