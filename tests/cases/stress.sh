# shellcheck shell=bash
# The short form of scripts/stress.

case_no_wrong_output_under_kills_pruning_and_damage() {
    "$ROOT/scripts/stress" "$RELTO" --links 30 --builders 3 >result || fail "$(cat result)"
    grep -E ' 0 wrong, .*; [1-9][0-9]* hits, [1-9][0-9]* compiled' result || fail "$(cat result)"
}
