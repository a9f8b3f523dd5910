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

# llvm_release FOLDER: its major version, or 0 unless it holds the compiler, the linker and the tools.
llvm_release() {
    local version
    [ -x "$1/ld.lld" ] && [ -x "$1/llvm-ar" ] && version=$("$1/clang" -dumpversion 2>/dev/null) || version=0
    echo "${version%%.*}"
}

is_llvm_22() { [ "$(llvm_release "$1")" = 22 ]; }

# need_llvm: puts LLVM's bin folder first on PATH. That is RELTO_LLVM, of any release from 18 on, or
# else LLVM 22's, from Debian's packages if there is none.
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
    if [ "$(llvm_release "$folder")" -lt 18 ]; then
        echo "$folder lacks clang, ld.lld or llvm-ar of LLVM 18 or later; set RELTO_LLVM to a folder that has them" >&2
        return 1
    fi
    PATH=$(realpath -- "$folder"):$PATH
    export PATH
}

need_cargo() {
    if ! command -v cargo >/dev/null; then
        echo "cargo is missing: install Rust, then try again" >&2
        return 1
    fi
}

# need_pip: Debian's python3 comes without it.
need_pip() {
    python3 -m pip --version &>/dev/null || need_packages /usr/lib/python3/dist-packages/pip:python3-pip
}

# need_micromamba: unless it is on PATH, downloads its makers' release into target/tools/bin and puts that on PATH.
# MICROMAMBA_URL names another address for the same file, such as a mirror's.
need_micromamba() {
    local release=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0 url folder
    if command -v micromamba >/dev/null; then
        return 0
    fi

    folder=$(realpath -m -- "$(dirname -- "${BASH_SOURCE[0]}")/../target/tools/bin")
    if [ ! -x "$folder/micromamba" ]; then
        case $(uname -sm) in
        'Linux x86_64') url=$release/micromamba-linux-64 ;;
        'Linux aarch64') url=$release/micromamba-linux-aarch64 ;;
        *) url= ;;
        esac
        url=${MICROMAMBA_URL:-$url}
        if [ -z "$url" ] || ! download_program "$url" "$folder/micromamba"; then
            echo "Cannot fetch micromamba: put it on PATH, or set MICROMAMBA_URL to a copy for $(uname -sm)" >&2
            return 1
        fi
    fi
    export PATH=$folder:$PATH
}

# download_program URL FILE: the file gets its name only once it is whole and answers to --version.
download_program() {
    local partial
    command -v curl >/dev/null || need_packages curl:curl /etc/ssl/certs/ca-certificates.crt:ca-certificates || return
    mkdir -p "${2%/*}" || return
    partial=$(mktemp "$2.XXXXXX") || return

    echo "Downloading ${2##*/} into ${2%/*}" >&2
    if curl --fail --silent --show-error --location --retry 3 --output "$partial" --url "$1" &&
        chmod 755 "$partial" && [ -n "$("$partial" --version)" ]; then
        mv -f "$partial" "$2"
    else
        rm -f "$partial"
        return 1
    fi
}

# run_bench_module MODULE ARGS...: sets up what the bench package needs, and becomes that Python module.
run_bench_module() {
    local root
    root=$(realpath -- "$(dirname -- "${BASH_SOURCE[0]}")/..")
    need_llvm || return
    need_packages python3:python3 cc:gcc /usr/include/zlib.h:zlib1g-dev || return
    need_cargo || return
    PYTHONPATH=$root exec python3 -m "$@"
}
