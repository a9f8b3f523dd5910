# shellcheck shell=bash
# The commands that set relto up: doctor, config, help and shim.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

case_doctor() {
    "$RELTO" doctor >log
    says log "$(type -P ld.lld) (22."
    says log libLLVM
    says log 'edit-aware key: ELF, COFF, MinGW, Mach-O and wasm'
    says log 'equals plain lld'

    touch file
    RELTO_CACHE_DIR=file/cache RELTO_LLVM=absent fails 'PROBLEM cache' "$RELTO" doctor
    says log 'Set RELTO_CACHE_DIR'
    says log 'PROBLEM lld'
    says log 'Install lld 18 to 22'

    RELTO_JOB=2 fails 'did you mean RELTO_JOBS' "$RELTO" doctor

    RELTO_REMOTE=unix:$PWD/absent RELTO_REMOTE_RETRIES=0 fails 'PROBLEM cluster' "$RELTO" doctor
}

case_doctor_fails_where_links_would_pass_through() {
    CC=gcc fails 'PROBLEM C, C++    gcc: its links are not accelerated' "$RELTO" doctor
    says log 'GCC compiled'

    # A compiler whose own lld is a script.
    mkdir bin
    printf '#!/bin/sh\nexec %s "$@"\n' "$(type -P ld.lld)" >bin/ld.lld
    chmod +x bin/ld.lld
    COMPILER_PATH=$PWD/bin fails 'is a script' "$RELTO" doctor

    RELTO_DISABLE=1 fails 'every link goes to plain lld' "$RELTO" doctor

    program
    thin a.c b.c m.c
    our a.o b.o m.o -Wl,--reproduce=r.tar -o out
    fails 'every link with bitcode went to plain lld, the last of 1 because --reproduce' "$RELTO" doctor
}

case_doctor_with_only_rust() {
    local sysroot
    sysroot=$(rustc --print sysroot)
    mkdir only
    ln -s "$(type -P cc)" only

    PATH=$sysroot/bin:$PWD/only "$RELTO" doctor >log
    says log rust-lld
    says log 'none beside lld'
    says log 'equals plain lld'
}

case_config() {
    mkdir -p "$XDG_CONFIG_HOME/relto"
    cat >"$XDG_CONFIG_HOME/relto/config.toml" <<'END'
jobs = 3
max_size = "1GB"
partitons = "auto"
END

    # A variable overrides the file, unless it is empty.
    RELTO_MAX_SIZE=2GB RELTO_JOBS='' RELTO_REMOTE_HEADERS=key=secret "$RELTO" config >log
    has_line log '^jobs +3 .*config.toml'
    has_line log '^max_size +2GB .*RELTO_MAX_SIZE'
    has_line log '^partitions +off +\[default\]'
    has_line log 'partitons.*partitions'
    has_line log '^remote_headers .*RELTO_REMOTE_HEADERS'
    lacks log secret

    RELTO_JOBS=many fails 'bad value of RELTO_JOBS' "$RELTO" config
}

case_slips_are_named() {
    program
    thin a.c b.c m.c

    # Only a near miss is taken for a slip.
    RELTO_VERFIY=1 RELTO_OWN_AFFAIR=1 same a.o b.o m.o 2>log
    says log 'did you mean RELTO_VERIFY'
    lacks log AFFAIR

    # Asking for the version does not count as the latest link.
    "$RELTO" -v
    our -Wl,--version
    "$RELTO" explain >log
    says log ThinLTO

    touch -d '1 hour' out
    "$RELTO" explain out 2>log
    says log 'written again'

    fails --html=FILE "$RELTO" explain --html page.html

    fails '--dir names nowhere' "$RELTO" cache clear --dir nowhere

    # A bad setting does not matter once relto is off.
    RELTO_DISABLE=1 RELTO_MAX_SIZE=10 our a.o b.o m.o -o out
    expect '.reason == "relto is disabled"'

    cat >settings <<'END'
[remote_platform]
max_size = "1GB"
END
    RELTO_CONFIG=settings "$RELTO" config >log
    says log 'move it above'
}

case_help_completions_and_manual() {
    need man:man-db

    "$RELTO" --help >log
    says log 'Examples:'
    says log --ld-path=relto

    "$RELTO" help explain >log
    says log --html

    fails "'doctor'" "$RELTO" docter

    "$RELTO" completions bash >relto.bash
    bash >log <<'END'
. ./relto.bash
COMP_WORDS=(relto exp)
COMP_CWORD=1
_relto relto exp relto
echo "${COMPREPLY[*]}"
END
    has_line log '^explain$'

    "$RELTO" completions zsh >log
    says log '#compdef relto'

    "$RELTO" man >relto.1
    MANWIDTH=200 man --warnings -l relto.1 >log 2>warnings
    says log RELTO_CACHE_DIR
    says log 'relto cache prune'
    [ ! -s warnings ] || fail "$(cat warnings)"
}

case_shim_replaces_only_its_own_links() {
    "$RELTO" shim dir

    "$RELTO" shim dir
    dir/lld -flavor gnu --version >log
    says log 'LLD 22'

    rm dir/lld
    echo mine >dir/lld
    fails 'no link to relto' "$RELTO" shim dir
    says dir/lld mine
}
