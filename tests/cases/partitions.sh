# shellcheck shell=bash
# Links in partitions: what is cached, what an edit recompiles, and when a module is split.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

# ---- The cache

case_output_ignores_jobs_and_cache_state() {
    local link=(a.o b.o m.o fill.o)
    program
    full a.c b.c m.c
    filler

    split "${link[@]}" -flto -flto-jobs=1
    expect '.jobs >= 4'
    prints 'hi 0 8 100 26'
    mv out first

    split "${link[@]}" -flto -flto-jobs=2
    was_cached
    cmp out first

    rm -r "$RELTO_CACHE_DIR"
    split "${link[@]}" -flto -flto-jobs=2
    expect '.hits == 0'
    cmp out first

    # The setting does as the flag does, and the flag overrides it.
    RELTO_PARTITIONS=4 our -flto "${link[@]}" -o out
    expect '.jobs >= 4 and .compiled == 0'
    cmp out first

    RELTO_PARTITIONS=4 misses "${link[@]}" -Wl,--lto-partitions=1
}

case_cache_flags_have_two_spellings() {
    unset RELTO_CACHE_DIR
    filler

    split -shared fill.o -Wl,--lto-partitions-cache-dir=kept,--lto-partitions-cache-policy=cache_size_bytes=1g
    expect '.hits == 0'

    split -shared fill.o -Wl,--thinlto-cache-dir=kept
    was_cached

    split -shared fill.o
    expect '.hits == 0'

    # Plain lld does not know this spelling.
    RELTO_DISABLE=1 our -shared fill.o -Wl,--lto-partitions-cache-dir=kept -o out
    expect '.reason == "relto is disabled"'
}

# ---- Edits

case_new_string_literal_spares_other_partitions() {
    local f g
    for f in 1 2 3 4; do
        echo 'int puts(const char *);' >f$f.c
        repeat 6 "${HEAVY/return s;/puts(\"text $f @\"); return s;}" | sed "s/int h/int f${f}_/" >>f$f.c
    done

    for g in -g0 -g; do
        full -fPIC $g f?.c
        PARTITIONS=8 split -shared f?.o

        echo "void added${g#-}(void) { puts(\"new $g\"); }" >>f1.c
        full -fPIC $g f1.c
        PARTITIONS=8 split -shared f?.o
        expect '.jobs >= 8 and .compiled >= 1 and .compiled * 2 <= .jobs'
    done
}

case_an_edit_with_debug_information_spares_the_rest_of_its_file() {
    repeat 12 "$HEAVY" >a.c
    echo '#include "b.h"' >>a.c
    echo 'int same;' >b.h
    full -g -fPIC a.c
    PARTITIONS=8 split -shared a.o

    sed -i '6s/s >> 3/s >> 4/' a.c
    full -g -fPIC a.c
    PARTITIONS=8 split -shared a.o
    expect '.jobs >= 8 and .compiled == 1'

    # Even the cached partitions give the file's new checksum.
    md5sum a.c b.h | cut -c-32 | sort >want.txt
    llvm-dwarfdump --debug-line out | awk '/md5_checksum/ { print $2 }' | sort -u >out.txt
    diff want.txt out.txt
}

case_echoed_static_spares_code_above_an_added_line() {
    {
        repeat 8 "$HEAVY"
        echo 'static volatile int total; int last(void) { return total; }'
    } >a.c
    full -g -fPIC a.c
    PARTITIONS=100 split -shared a.o

    # A blank line, just above the static.
    sed -i '8s/$/\n/' a.c
    full -g -fPIC a.c
    PARTITIONS=100 split -shared a.o
    expect '.jobs >= 9 and .compiled == 1'
}

# ---- ThinLTO

# oversized FLAGS...: a module with enough bitcode to count as oversized, and a small one that it imports from.
oversized() {
    cat >big.c <<END
int small(int);
static volatile int count;
$(repeat 24 '__attribute__((noinline)) int f@(int x) { count += x; return small(x) * @1; }')
const char *volatile padding = $(padding);
int all(int x) { return $(repeat 24 'f@(x) +' | tr -d '\n') *padding; }
END
    cat >small.c <<'END'
__attribute__((noinline)) static int inner(int x) { return x * x; }
int small(int x) { return inner(x) + 1; }
END
    source_file m.c <<'END'
int all(int);
int main(int c, char **v) { printf("%d\n", all(c)); return 0; }
END
    thin "$@" big.c small.c m.c
}

# equals_a_cold_link ARGS...: ./out is what the link writes with an empty cache.
equals_a_cold_link() {
    mv out warm
    rm -r "$RELTO_CACHE_DIR"
    our "$@"
    expect '.hits == 0'
    cmp out warm
}

case_oversized_thin_module() {
    local g link=(big.o small.o m.o '-Wl,--lto-partitions=8' -o out)
    for g in -g0 -g; do
        oversized $g

        our "${link[@]}"
        expect '.mode == "thin" and .jobs >= 10 and .warnings == []'
        prints 6168
        mv out cold

        our "${link[@]}"
        was_cached
        cmp out cold

        edit big.c '* 71;' '* 72;'
        thin $g big.c
        our "${link[@]}"
        expect '.compiled >= 2 and .compiled <= 4'
        prints 6170
        equals_a_cold_link "${link[@]}"

        # This changes the suffix of the promoted static that the large module calls.
        echo 'int unrelated(void) { return 1; }' >>small.c
        thin $g small.c
        our "${link[@]}"
        expect '.jobs >= 10 and .compiled <= 3'
        prints 6170
        equals_a_cold_link "${link[@]}"
    done
}

case_what_cannot_be_split_is_linked_whole() {
    oversized
    ref big.o small.o m.o -o out.ref

    # The distributor's compiler writes the optimised module twice over.
    cat >distributor <<'END'
#!/bin/bash
set -e
jq -r '.common.args as $common | .jobs[] | $common + .args | @sh' "${!#}" | bash -e
jq -r '.jobs[].outputs[]' "${!#}" | while read -r file; do
    [ "$(head -c 2 "$file")" = BC ] || continue
    cp "$file" once.bc
    llvm-cat once.bc once.bc -o "$file"
done
END
    chmod +x distributor

    our big.o small.o m.o -Wl,--lto-partitions=4,--thinlto-distributor="$PWD/distributor" -o out 2>log
    says log 'warning: linking without partitions'
    [ -e once.bc ] || fail "the distributor never saw an optimised module"
    expect '.mode == "thin" and .jobs == 3'
    cmp out out.ref
}
