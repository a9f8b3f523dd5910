# shellcheck shell=bash
# Links with both kinds of module, and Full LTO links whose optimised module is an earlier one's.
# shellcheck source=tests/support/partitions.sh
. "$ROOT/tests/support/partitions.sh"

FULL_PART='.modules[] | select(.name == "the whole program")'

# both_kinds FLAGS...: `program`, with a.o for Full LTO and the others for ThinLTO.
both_kinds() {
    program
    echo 'int spare(int x) { return x * 5 + tls; }' >>a.c
    full "$@" a.c
    thin "$@" b.c m.c
}

case_each_part_hits_after_an_edit_to_the_other() {
    both_kinds -g
    same a.o b.o m.o
    expect '.mode == "thin" and .jobs == 3 and .compiled == 3'

    edit b.c 's = 0' 's = 1'
    thin -g b.c
    same a.o b.o m.o
    expect "($FULL_PART).hit and .compiled >= 1"
    prints 'hi 0 8 100 27'

    edit a.c 'x * 100' 'x * 101'
    full -g a.c
    same a.o b.o m.o
    expect "(($FULL_PART).hit | not) and .compiled == 1"
    prints 'hi 0 8 101 27'
}

# The symbols and how they resolve stay the same. Only the summaries show which function is live.
case_thin_edit_brings_a_full_function_to_life() {
    both_kinds
    echo 'int spare(int); int unused(int x) { return spare(x); }' >>b.c
    edit m.c 'big(int),' 'big(int), unused(int),'
    echo 'int dead(int x) { return unused(x) + big(x); }' >>m.c
    thin b.c m.c
    same a.o b.o m.o

    edit m.c 'big(c)' 'unused(c)'
    thin m.c
    same a.o b.o m.o
    expect "($FULL_PART).hit | not"
    prints 'hi 0 8 5 26'
}

# The Full LTO module's summary, or the lack of one, decides whether `limit` is read-only.
case_full_edit_changes_the_thin_link() {
    local body
    echo 'int limit = 5; int get(void) { return limit; }' >b.c
    echo 'int printf(const char *, ...), get(void); void touch(void); int main(void) { touch(); printf("%d", get()); }' >m.c
    thin b.c m.c
    for body in '' 'dead();'; do
        echo "extern int limit; void dead(void) { limit = 6; } void touch(void) { $body }" >a.c
        full a.c
        same a.o b.o m.o
        opt a.o -o bare.o
        same bare.o b.o m.o
        expect '.jobs == 3'
    done
    prints 6
}

case_listings_and_messages_are_lld_s() {
    both_kinds -fPIC
    printf '%s\n' '__asm__(".globl in_assembly\nin_assembly: ret"); void warn(void) { __asm__(".warning \"full\""); }' >>a.c
    echo 'void warn_too(void) { __asm__(".warning \"thin\""); }' >>b.c
    full -fPIC a.c
    thin -fPIC b.c
    llvm-ar rc lib.a a.o b.o
    llvm-ar rcT thin.a a.o b.o
    for input in lib.a thin.a; do
        same_words map -shared m.o $input -Wl,-Map=map
        cp out ours
        ref -shared m.o $input -o out 2>/dev/null
        cmp out ours
    done
    same_words - m.o lib.a -Wl,--wrap=big
    same_words - m.o a.o
}

case_full_part_in_partitions() {
    both_kinds
    spread 2 '__attribute__((used)) int f@(int x) { return x + @; }' >>a.c
    full a.c
    behaves 'hi 0 8 100 26' a.o b.o m.o
    ran_tail

    edit a.c 'x * 100' 'x * 101'
    full a.c
    our a.o b.o m.o -Wl,$FINEST -o out
    expect '.jobs > 6 and .compiled == 1'
    prints 'hi 0 8 101 26'
}

case_small_full_part_is_left_to_lld() {
    as_users_link
    both_kinds
    same a.o b.o m.o
    expect '.jobs == 2 and .route == "direct"'
}

case_reason_is_given_where_lld_compiles_the_full_part() {
    both_kinds -g -gsplit-dwarf
    same a.o b.o m.o -Wl,--plugin-opt=dwo_dir=dwo
    expect '.jobs == 2 and any(.kept_together[]; contains("the Full LTO modules, which lld compiles"))'
}

case_edit_that_is_optimised_away_skips_the_code_generator() {
    program
    echo 'int spare(int x) { return x * 5; }' >>a.c
    full a.c b.c m.c
    misses a.o b.o m.o

    edit a.c 'x * 5' 'x * 6'
    full a.c
    stops_after_optimiser a.o b.o m.o

    edit a.c 'x * 100' 'x * 101'
    full a.c
    misses a.o b.o m.o
    misses a.o b.o m.o -Wl,--lto-CGO1
}

case_warnings_of_the_code_generator_are_not_skipped() {
    local factor
    for factor in 5 6; do
        echo "int spare(int x) { return x * $factor; } int main(void) { __asm__(\".warning \\\"w\\\"\"); }" >m.c
        full m.c
        same_words - m.o
    done
}
