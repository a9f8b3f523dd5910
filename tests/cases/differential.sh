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
    shows '^[1-9][0-9]* links had hits'
}

host() { uname -m | tr _ -; }

case_any_configuration() {
    reuses 8 --seed 1
}

case_changes_around_a_replay() {
    agrees 11 --seed 6 --steps 11 --only elf --only thin --only replay --only lazy
}

case_other_flavours() {
    agrees 8 --seed 62 --steps 2 --only thin --without elf
    for flavour in coff mingw mach-o wasm; do
        shows "^  $flavour +[0-9]"
    done
}

case_cxx_with_differing_debug_flags() {
    reuses 7 --seed 2 --only only-c++ --only mixed-debug
}

case_rust() {
    reuses 7 --seed 7 --only rust
}

case_amdgpu() {
    reuses 6 --seed 19 --only amdgpu --only thin
}

case_partitions() {
    agrees 4 --seed 5 --only partitions --only "$(host)"
    shows '\(4 by running'
}

case_inexact_links_and_an_exact_one() {
    agrees 5 --seed 71 --inexact --only thin --only g --only profile-use --only eager --without replay --without rust
    shows '\(5 by running'
    shows '^  exact-link '
}

case_one_large_module_is_edited_again_and_again() {
    agrees 4 --seed 2 --inexact --only thin --only g --only only-c --only padded --without replay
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

    differential 1 --relto faulty --seed 38 --only elf --only thin --only only-c --without replay --links 30 --failures 1
    shows 'shrunk to 2 steps, [12] modules and [0-2] definitions .*: out differs in \.'

    fails differ found/*/reproduce.sh faulty
    bash found/*/reproduce.sh "$RELTO"
}

case_a_program_that_behaves_differently_is_found() {
    faulty <<'END'
"$relto" "$@" --wrap=show --defsym=__wrap_show=escape
END

    differential 1 --relto faulty --seed 18 --inexact --only thin --only only-c --links 5 --quick
    shows 'FAILED .*: behaviour: line'

    fails '< ' found/*/reproduce.sh faulty
    bash found/*/reproduce.sh "$RELTO"
}

case_stale_lines_are_found() {
    faulty <<'END'
"$relto" "$@"
kept=$RELTO_CACHE_DIR/kept
if [ -e "$kept" ] && [ "$("$kept")" = "$(./out)" ]; then
    cp "$kept" out
else
    cp out "$kept"
fi
END

    differential 1 --relto faulty --seed 43 --inexact --only thin --only g --only only-c --only pic --without replay --links 30 --quick
    shows 'FAILED .*: lines: '

    fails 'lines: ' found/*/reproduce.sh faulty
}

case_links_left_to_lld_do_not_count() {
    differential 2 --relto "$RELTO" --seed 1 --series 1 --only elf --env RELTO_DISABLE=1
    shows ': 0 links compared'
    shows ' 1 passed to lld'
}
