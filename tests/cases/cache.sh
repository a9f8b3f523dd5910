# shellcheck shell=bash
# shellcheck disable=SC2016,SC2119,SC2153,SC2317 # Other shells run the quoted code and `at_moment`.
# The local cache: its limits, its commands, and who may write to it.

# shellcheck source=tests/support/builds.sh
. "$ROOT/tests/support/builds.sh"

planted() { printf '%s/v1/entries/00/%064d' "$RELTO_CACHE_DIR" "$1"; }

# plant COUNT BYTES: entries that nothing uses. Number N was last used N hours ago.
plant() {
    local n
    mkdir -p "$RELTO_CACHE_DIR/v1/entries/00"
    for ((n = 1; n <= $1; n++)); do
        head -c "$2" /dev/zero >"$(planted $n)"
        touch -d "$n hours ago" "$(planted $n)"
    done
}

# keeps COUNT: of the planted entries, just the COUNT newest are left.
keeps() {
    local left
    left=$(find "$RELTO_CACHE_DIR" -name '00000000*' -printf '%f\n' | sort | sed 's/^0*\(.\)/\1/' | xargs)
    [ "$left" = "$(seq "$1" | xargs)" ] || fail "expected $1 planted entries, found: $left"
}

has_entries() { [ "$(entries)" = "$1" ] || fail "expected $1 entries, found $(entries)"; }

# As if the planted entries had been written by links.
recount() { "$RELTO" cache prune --policy cache_size_bytes=0 >/dev/null; }

listing() { find "$RELTO_CACHE_DIR" -printf '%p %s %T@\n' | sort; }

# archived_modules COUNT: `modules`, in an archive that ARCHIVE_LINK links.
archived_modules() {
    modules "$1"
    llvm-ar rc ../lib.a f*.o
    ld.lld -shared --whole-archive ../lib.a -o ../ref
}
ARCHIVE_LINK=("$RELTO" -shared --whole-archive ../lib.a -o out)

case_least_recently_used_go_first() {
    modules 2
    links
    find "$RELTO_CACHE_DIR/v1/entries" -type f -exec touch -d '1 year ago' {} +
    plant 9 100K
    recount

    # Its hits make the oldest entries the newest.
    RELTO_MAX_SIZE=500KiB links
    expect '.hits == 2'
    keeps 4

    links
    expect '.hits == 2'
}

case_entry_over_the_limit_pushes_out_no_other() {
    plant 4 1K
    truncate -s 1M "$(planted 0)"

    RELTO_MAX_SIZE=100KiB "$RELTO" cache prune
    keeps 4
}

case_every_policy_key_is_honoured() {
    modules 1
    links
    plant 9 100K
    recount

    # Zero turns a limit off.
    links --thinlto-cache-policy=cache_size_bytes=0:cache_size_files=0:cache_size=0%:prune_after=0s
    keeps 9

    links --thinlto-cache-policy=prune_interval=1h:cache_size_files=1:prune_after=1s
    keeps 9

    links --thinlto-cache-policy=prune_interval=0s:prune_after=510m
    keeps 8

    links --thinlto-cache-policy=cache_size_bytes=700k
    keeps 6

    # It is cut to a tenth below the limit.
    links --thinlto-cache-policy=cache_size_files=$(($(entries) - 1))
    keeps 4

    links --thinlto-cache-policy=cache_size=100%
    keeps 4

    # relto's own limit does not wait for the interval.
    RELTO_MAX_SIZE=300KiB links --thinlto-cache-policy=prune_interval=1h
    keeps 2
    expect '.hits == 1'

    # Half of a 1 MiB disk, which lasts only as long as this shell.
    export -f plant planted keeps fail
    on_small_disk "$RELTO_CACHE_DIR" 1048576 bash -e <<'END'
plant 8 100K
"$UNDER_TEST" -shared f1.o -o out --thinlto-cache-policy=cache_size=50% </dev/null
keeps 4
END
}

case_bad_limit_is_an_error_naming_the_key() {
    modules 1

    for pair in prune_interval=5 prune_after=soon cache_size=101% cache_size_bytes=1x cache_size_files=-1 size=1; do
        fails 'invalid cache policy' "$RELTO" -shared f1.o -o out --thinlto-cache-policy=$pair
        expect ".reason | contains(\"\`${pair%=*}\`\")"
    done
    fails '`size`' "$RELTO" cache prune --policy size=1
    RELTO_MAX_SIZE=10 fails RELTO_MAX_SIZE "$RELTO" -shared f1.o -o out
}

# A link under the limit never lists the cache, and one over it leaves a large cache to another process.
case_large_cache_is_pruned_in_the_background() {
    modules 1
    links
    plant 100 10K

    RELTO_MAX_SIZE=100KiB links
    eventually has_no_survivor
    keeps 100

    recount
    mkdir "$RELTO_CACHE_DIR/relto"
    RELTO_MAX_SIZE=100KiB links
    eventually has_no_survivor
    keeps 8
}

case_work_of_a_killed_link_counts_towards_the_limit() {
    modules 1
    links
    plant 3 100K

    forget_links
    at_moment() { [ "$1" != output ] || kill -KILL "$LINK_PID"; }
    dies_of KILL hooked "$RELTO" -shared f1.o -o out
    eventually has_no_survivor

    RELTO_MAX_SIZE=200KiB links
    keeps 1
}

case_commands_touch_only_entries() {
    "$RELTO" cache stats --json | jq -en 'input | .version == 1 and .entries == 0 and .max_bytes == 10737418240'
    for action in prune clear verify; do
        "$RELTO" cache $action
    done
    [ ! -e "$RELTO_CACHE_DIR" ] || fail "a command made the cache"

    modules 2
    links
    foreign=("$RELTO_CACHE_DIR"/{notes,llvmcache-1,v1/notes,v1/tmp/notes,v1/entries/00/notes})
    mkdir -p "$RELTO_CACHE_DIR/v1/entries/00"
    touch -d '1 year ago' "${foreign[@]}"
    count=$(entries)
    plant 2 1K

    "$RELTO" cache stats >../printed
    says ../printed "$((count + 2)) entries"

    "$RELTO" cache verify >../printed
    says ../printed 'Removed 2 entries (2.0 KiB) as damaged'
    links
    expect '.hits == 2'

    "$RELTO" cache prune --policy cache_size_files=2
    has_entries 2

    "$RELTO" cache clear
    has_entries 0
    ls "${foreign[@]}"
    links
    expect '.hits == 0'
}

case_folder_follows_lld_s_cache_option() {
    modules 1
    unset RELTO_CACHE_DIR

    links --thinlto-cache-dir=../theirs
    links --thinlto-cache-dir=../theirs
    expect '.hits == 1'
    [ "$(ls ../theirs)" = relto ]

    "$RELTO" cache clear --dir ../theirs
    links --thinlto-cache-dir=../theirs
    expect '.hits == 0'
}

# heals_after COMMAND...: runs it on each entry.
heals_after() {
    find "$RELTO_CACHE_DIR/v1/entries" -type f -exec chmod u+w {} +
    find "$RELTO_CACHE_DIR/v1/entries" -type f -print0 | xargs -0 -n 1 "$@"
    forget_links
    links
    expect '.compiled == 2'

    forget_links
    links
    expect '.hits == 2'
}

case_damaged_entries_are_misses_and_heal() {
    # A sound entry under another's name is damage too.
    modules 1
    RELTO_CACHE_DIR=../other "$RELTO" -shared f1.o -o out --lto-O3
    stranger=$(find ../other/v1/entries -type f | sort | sed -n 1p)
    modules 2
    links

    heals_after truncate -s 0
    heals_after truncate -s -1
    heals_after truncate -s +9
    heals_after shred -n 1 -s 70
    heals_after cp "$stranger"
}

case_clearing_under_a_link_does_no_harm() {
    archived_modules 3

    at_moment() { env -u LD_PRELOAD "$UNDER_TEST" cache clear >>"$NOTES/cleared-at-$1"; }
    hooked "${ARCHIVE_LINK[@]}"
    is_right
    for moment in survey linker backend entry output; do
        says "$NOTES/cleared-at-$moment" Removed
    done
    grep -E 'Removed [1-9]' "$NOTES"/cleared-at-* || fail "there was never an entry to clear"

    rm out
    at_moment() { [ "$1" = entry ] || rm -rfv "$RELTO_CACHE_DIR" >>"$NOTES/removed"; }
    hooked "${ARCHIVE_LINK[@]}"
    is_right
    says "$NOTES/removed" v1/entries/
}

case_read_only_cache_hits_and_stays_as_it_is() {
    modules 2
    links
    modules 3
    before=$(listing)

    RELTO_READ_ONLY=1 RELTO_MAX_SIZE=1B links
    expect '.hits == 2 and .warnings == []'

    RELTO_READ_ONLY=1 fails read-only "$RELTO" cache clear

    # A cache that only turns out to be read-only is worth a warning.
    rm out
    bwrap --dev-bind / / --ro-bind "$RELTO_CACHE_DIR"{,} "$RELTO" -shared f*.o -o out 2>../err
    is_right
    expect '.hits == 2'
    says ../err "cannot write to the cache in $RELTO_CACHE_DIR"

    [ "$(listing)" = "$before" ] || fail "the cache changed"
}

case_unusable_folder_is_named_in_a_warning() {
    modules 1
    touch ../file

    RELTO_CACHE_DIR=../file/cache links 2>../err
    says ../err file/cache
}

case_cache_on_another_file_system() {
    archived_modules 2

    on_small_disk "$RELTO_CACHE_DIR" 10485760 bash -ec '
        "$@"
        "$@"' - "${ARCHIVE_LINK[@]}"
    is_right
    expect '.hits == 2 and .extracted == 0'
}

case_group_can_write_whatever_the_umask() {
    modules 1
    mkdir -m 2770 ../team
    unset RELTO_CACHE_DIR
    umask 077

    links --thinlto-cache-dir=../team
    [ -d ../team/relto/v1/entries ]
    closed=$(find ../team ! -perm -060 ! -name CACHEDIR.TAG -ls)
    [ -z "$closed" ] || fail "the group cannot write: $closed"
}

# as_user ID ARGS...: runs relto as that member of group 61000, with the strictest umask.
as_user() (
    umask 077
    setpriv --reuid "$1" --regid "$1" --groups 61000 ../relto "${@:2}"
)

# Only root can act as two users. Anyone else runs the case again as root of a namespace, with their subordinate ids.
case_two_users_share_a_cache() {
    umask 022
    chmod a+rx . ..
    if [ "$(id -u)" != 0 ]; then
        unshare --map-root-user --map-auto true || fail "this needs root, or newuidmap and a range in /etc/subuid"
        unshare --map-root-user --map-auto bash "$ROOT/tests/support/cases.sh" "${BASH_SOURCE[0]}" "${FUNCNAME[0]}"
        unshare --map-root-user --map-auto chown -R 0:0 .
        return
    fi

    modules 1
    install -d -m 770 -g 61000 "$RELTO_CACHE_DIR"
    cp "$RELTO" ../relto
    touch "$RELTO_REPORT"
    chmod a+rwx . "$TMPDIR" "$XDG_RUNTIME_DIR" "$RELTO_REPORT"

    as_user 61001 -shared f1.o -o out
    is_right

    modules 2
    as_user 61002 -shared f*.o -o out
    is_right
    expect '.hits == 1 and .warnings == []'

    as_user 61001 -shared f*.o -o out
    expect '.hits == 2'

    as_user 61002 cache clear
    has_entries 0
}
