# shellcheck shell=bash
# RELTO_VERIFY, which links a second time and compares.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

export RELTO_VERIFY=1

case_verify_accepts_equal_links() {
    program
    thin -fPIC a.c b.c m.c

    # Without a soname, the output's path is among its version definitions.
    echo 'V1 { global: *; };' >map
    same -shared a.o b.o -Wl,--version-script=map
    expect '.phases.verify > 0'

    full a.c b.c m.c
    misses a.o b.o m.o
    expect '.phases.verify > 0'

    split a.o b.o m.o
    expect '.phases.verify > 0'
    prints 'hi 0 8 100 26'

    our a.o b.o m.o -Wl,--build-id=uuid -o out 2>log
    says log 'not verified: --build-id=uuid'

    our a.o b.o m.o '-Wl,--shuffle-sections=*=0' -o out 2>log
    says log 'not verified: --shuffle-sections'

    our -r -nostdlib a.o b.o -o a.o 2>log
    says log 'not verified: an input was replaced'

    [ "$(echo out*)" = 'out out.ref' ] || fail "left $(echo out*)"
}

case_verify_names_a_difference() {
    echo 'namespace foo { int bar() { return 1000; } }' >a.cc
    thin -fPIC a.cc

    # A distributor whose compiler gets one constant wrong.
    edit a.cc 1000 1001
    clang -O2 -fPIC -ffunction-sections -c a.cc -o wrong.o
    cat >distributor <<'END'
#!/bin/bash
cp "${0%/*}/wrong.o" "$(jq -r '.jobs[0].outputs[0]' "${!#}")"
END
    chmod +x distributor

    fails "out differs from plain lld's in section .text" \
        our -shared a.o -o out -Wl,--thinlto-distributor="$PWD/distributor"
    says log 'in foo::bar()'
    expect '.exit_code == 1'
    [ ! -e out ] || fail "the wrong output stayed"

    # Both outputs are kept, under other names.
    ref -shared a.o -o out
    cmp out out.expected
    differ out out.relto
}
