# shellcheck shell=bash
# The short form of scripts/differential, and proof that it can fail.

# differential CODE ARGS...: the tester must exit with that code. Leaves what it printed in ./result.
differential() {
    local code=0
    "$ROOT/scripts/differential" --jobs 1 --without patient --out found "${@:2}" >result || code=$?
    [ $code = "$1" ] || fail "exit code $code, not $1: $(cat result)"
}

# shows PATTERN: for one line of the result.
shows() { grep -qE -- "$1" result || fail "the result lacks '$1': $(cat result)"; }

# agrees LINKS ARGS...: in short series, so that few links meet many configurations.
agrees() {
    differential 0 --relto "$RELTO" --steps 7 --quick --links "$@"
    shows ": $1 links compared .*, 0 failures"
    shows ' 0 not compiled'
}

# reuses LINKS ARGS...: as `agrees`, over edits alone, and some hits must be the import key's.
reuses() {
    agrees "$@" --only elf --only eager --without replay
    shows ', [1-9][0-9]* hits after a change'
}

host() { uname -m | tr _ -; }

case_any_configuration() {
    reuses 21 --seed 1
}

case_changes_around_a_replay() {
    agrees 16 --seed 6 --steps 16 --only elf --only thin --only replay --only lazy
}

case_other_flavours() {
    agrees 14 --seed 15 --steps 4 --only thin --without elf
    for flavour in coff mingw mach-o wasm; do
        shows "^  $flavour +[0-9]"
    done
}

case_cxx_with_differing_debug_flags() {
    reuses 14 --seed 2 --only only-c++ --only mixed-debug
}

case_rust() {
    reuses 12 --seed 7 --only rust
}

case_amdgpu() {
    reuses 12 --seed 4 --only amdgpu --only thin
}

case_partitions() {
    agrees 12 --seed 5 --only partitions --only "$(host)"
    shows '\(12 by running'
}

# Writes ./faulty, a linker whose script is on standard input and may call $relto.
faulty() {
    printf '#!/usr/bin/env bash\nset -e\nrelto=%q\n' "$RELTO" >faulty
    cat >>faulty
    chmod +x faulty
}

case_a_stale_output_is_found_and_shrunk() {
    faulty <<'END'
"$relto" "$@"
kept=$RELTO_CACHE_DIR/kept
if [ -e "$kept" ]; then
    cp "$kept" out
else
    cp out "$kept"
fi
END

    differential 1 --relto faulty --seed 2 --only elf --only thin --only only-c --without replay --links 30 --failures 1
    shows 'shrunk to 2 steps, [12] modules and [0-2] definitions .*: out differs in \.'

    fails differ found/*/reproduce.sh faulty
    bash found/*/reproduce.sh "$RELTO"
}

case_a_program_that_behaves_differently_is_found() {
    faulty <<'END'
"$relto" "$@" --wrap=show --defsym=__wrap_show=escape
END

    differential 1 --relto faulty --seed 5 --only partitions --only "$(host)" --links 5 --quick
    shows 'FAILED .*: behaviour: line'

    fails '< ' found/*/reproduce.sh faulty
    bash found/*/reproduce.sh "$RELTO"
}

case_links_left_to_lld_do_not_count() {
    differential 2 --relto "$RELTO" --seed 1 --series 1 --only elf --env RELTO_DISABLE=1
    shows ': 0 links compared'
    shows ' 1 passed to lld'
}
