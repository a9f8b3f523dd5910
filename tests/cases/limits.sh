# shellcheck shell=bash
# shellcheck disable=SC2016 # Settings hold variables that no shell expands.
# Memory, paths in settings, and who may read a cache.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

# ---- Memory

# fits ARGS...: the link is accelerated within about twice the memory that lld needs.
fits() {
    (
        ulimit -S -d 700000
        "$RELTO" -shared --threads=1 a.o "$@" -o out
    )
    expect '.mode != "passthrough" and .warnings == []'
    expect '.peak_bytes > 0 and .peak_bytes < 250e6'
}

# embeds: a.c, which holds the 17 MB of ./asset as a string.
embeds() {
    head -c 17000000 /dev/zero | tr '\0' x >asset
    {
        printf 'const char blob[] = "'
        cat asset
        echo '";'
        echo 'int f(int x) { return blob[x]; }'
    } >a.c
}

case_an_embedded_asset_under_thinlto() {
    embeds
    thin -fPIC a.c
    ld.lld -shared a.o -o want

    fits
    cmp out want
}

case_an_embedded_asset_under_partitions() {
    embeds
    full -fPIC a.c

    fits --lto-partitions=2
    expect '.modules[0].name | startswith("partition")'
    llvm-objcopy -O binary -j .rodata out data
    cmp -n 17000000 data asset
}

case_an_asset_in_inline_assembly() {
    repeat 17000 "\".ascii \\\"$(printf %01000d 0)\\\";\"" >asset.h
    cat >a.c <<'END'
void f(void) {
    __asm__(".pushsection .rodata;"
#include "asset.h"
            ".popsection");
}
END
    thin -fPIC a.c
    ld.lld -shared a.o -o want

    fits
    cmp out want
}

# ---- Paths

case_variables_in_paths_are_expanded() {
    modules 1
    mkdir home
    echo 'cache_dir = "$HOME/one"' >config.toml

    HOME=$PWD/home RELTO_CACHE_DIR='' RELTO_CONFIG=config.toml links
    [ -d home/one/v1 ]

    WHO=me RELTO_CACHE_DIR='home/${WHO}-two' links
    [ -d home/me-two/v1 ]
}

case_a_path_that_cannot_be_expanded_is_refused_by_name() {
    modules 1

    RELTO_CACHE_DIR='$UNSET/cache' \
        fails 'RELTO_CACHE_DIR: the variable UNSET is not set' "$RELTO" -shared f1.o -o out
    [ ! -e '$UNSET' ]

    RELTO_CACHE_DIR='~nobody/cache' \
        fails 'RELTO_CACHE_DIR: it starts with `~`' "$RELTO" -shared f1.o -o out
    [ ! -e '~nobody' ]
}

case_a_folder_with_a_dollar_in_its_name_is_taken_as_it_is() {
    modules 1
    mkdir 'a$HOME'

    RELTO_CACHE_DIR=$PWD/'a$HOME/cache' links
    [ -d 'a$HOME/cache/v1' ]
}

case_a_relative_runtime_folder_is_ignored() {
    modules 1
    mkdir run

    XDG_RUNTIME_DIR=run links
    finds_nothing run -mindepth 1
    [ -e "$TMPDIR/relto-$(id -u)/cores" ]
}

# ---- Permissions

# finds_nothing FOLDER TESTS...: the folder exists, and nothing in it passes these tests of `find`.
finds_nothing() {
    local found
    found=$(find "$@")
    [ -z "$found" ] || fail "find $* gave: $found"
}

case_a_new_cache_is_private() {
    local cache
    modules 1
    mkdir -m 755 ../made
    umask 000

    for cache in ../new ../made; do
        RELTO_CACHE_DIR=$cache links
        finds_nothing $cache/v1 -perm /077
    done
    [ "$(stat -c %a ../new)" = 700 ]
}

case_a_group_s_cache_is_closed_to_the_rest() {
    modules 1
    mkdir -m 2775 ../group

    RELTO_CACHE_DIR=../group/cache links
    finds_nothing ../group/cache/v1 -perm /007
    finds_nothing ../group/cache ! -perm -060
}

case_a_cache_that_was_opened_to_others_stays_so() {
    modules 1
    umask 022
    links
    chmod -R go+rX "$RELTO_CACHE_DIR"

    # Another option, so that there is a new entry.
    links --lto-O3
    expect '.compiled == 1'
    finds_nothing "$RELTO_CACHE_DIR" ! -perm -044
}
