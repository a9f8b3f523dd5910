# shellcheck shell=bash
# shellcheck disable=SC2016 # Settings hold variables that no shell expands.
# Memory, paths in settings, and who may read a cache.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

# fits ARGS...: the link is accelerated within about twice the memory that lld needs.
fits() {
    ulimit -S -d 700000
    "$RELTO" -shared --threads=1 a.o "$@" -o out
    ulimit -S -d unlimited
    expect '.mode != "passthrough" and .warnings == [] and .peak_bytes < 250e6'
}

embeds() {
    head -c 17000000 /dev/zero | tr '\0' x >asset
    { printf 'const char blob[] = "'; cat asset; echo '"; int f(int x) { return blob[x]; }'; } >a.c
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
    llvm-objcopy -O binary -j .rodata out data
    cmp -n 17000000 data asset
}

case_an_asset_in_inline_assembly() {
    repeat 17000 "\".ascii \\\"$(printf %01000d 0)\\\";\"" >asset.h
    printf '%s\n' 'void f(void) { __asm__(".pushsection .rodata;"' '#include "asset.h"' '".popsection"); }' >a.c
    thin -fPIC a.c
    ld.lld -shared a.o -o want
    fits
    cmp out want
}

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
    for path in '$UNSET/cache' '~nobody/cache'; do
        RELTO_CACHE_DIR=$path refuse "$RELTO" -shared f1.o -o out 2>../err
        says ../err RELTO_CACHE_DIR
        [ ! -e "${path%/*}" ]
    done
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
    rmdir run
    [ -e "$TMPDIR/relto-$(id -u)/cores" ]
}

# open_to MODE_BITS FOLDER: lists the entries, and their folders, that have any of the bits.
open_to() { find "$2/v1" -perm "/$1"; }

case_a_new_cache_is_private() {
    modules 1
    mkdir -m 755 ../made
    umask 000
    for cache in ../new ../made; do
        RELTO_CACHE_DIR=$cache links
        [ -z "$(open_to 077 $cache)" ] || fail "open to others: $(open_to 077 $cache)"
    done
    [ "$(stat -c %a ../new)" = 700 ]
}

case_a_group_s_cache_is_closed_to_the_rest() {
    modules 1
    mkdir -m 2775 ../group
    RELTO_CACHE_DIR=../group/cache links
    [ -z "$(open_to 007 ../group/cache)" ]
    [ -z "$(find ../group/cache ! -perm -060)" ]
}

case_a_cache_that_was_opened_to_others_stays_so() {
    modules 1
    umask 022
    links
    chmod -R go+rX "$RELTO_CACHE_DIR"
    links --lto-O3
    expect '.compiled == 1'
    [ -z "$(find "$RELTO_CACHE_DIR" ! -perm -044)" ]
}
