# shellcheck shell=bash
# Helpers for cases that need a REAPI server or a DTLTO distributor.

SERVER=$PWD/../server

cluster() { "$ROOT/scripts/reapi-cluster.sh" "$1" "$SERVER" "${@:2}"; }
free_port() { python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }

# up ENGINE: starts a server with an empty store, until the case ends, and names it in RELTO_REMOTE.
up() {
    local installed=${RELTO%/*/*}/reapi tools=$SERVER/$1/tools attempt
    export REAPI_ENGINE=$1
    mkdir -p "$installed" "$tools"
    flock "$installed/$1.lock" "$ROOT/scripts/reapi-cluster.sh" install "$installed"
    ln -s "$installed/$1/tools"/* "$tools"
    [ "$1" != buildbox ] || make_runner_holdable "$tools/buildbox-run"
    trap down EXIT

    # A loaded machine must not be taken for a stalled server.
    export RELTO_REMOTE_TIMEOUT=120s

    # Another process can take a free port before the server binds it.
    for attempt in 1 2 3 4; do
        if RELTO_REMOTE=$(cluster up "$(free_port)"); then
            export RELTO_REMOTE
            return
        fi
    done
    fail "the server did not start in $attempt attempts"
}

down() {
    rm -f "$SERVER/hold"
    cluster down
}

# While $SERVER/hold exists, actions wait, and list their process ids in $SERVER/held.
make_runner_holdable() {
    local real
    real=$(realpath -- "$1")
    rm "$1"
    cat >"$1" <<END
#!/bin/sh
[ ! -e '$SERVER/hold' ] || echo \$\$ >>'$SERVER/held'
while [ -e '$SERVER/hold' ]; do
    sleep 0.1
done
exec '$real' "\$@"
END
    chmod +x "$1"
}

server_pid() { cut -d ' ' -f 1 "$SERVER/$REAPI_ENGINE/run/store.pid"; }

# eventually COMMAND...: waits for the command to succeed. The harness ends a case that hangs.
eventually() {
    until "$@"; do
        sleep 0.05
    done
}

# another_machine: an empty folder and an empty local cache.
another_machine() {
    local folder
    rm -rf "$RELTO_CACHE_DIR"
    folder=$(mktemp -d "$SERVER-client.XXXXXX")
    cd "$folder" || exit
}

# archives_with FLAG...: the three-module program as m.o, libb.a and liba.a.
archives_with() {
    program
    thin "$@" a.c b.c m.c
    llvm-ar rc liba.a a.o
    llvm-ar rc libb.a b.o
}

archives() { archives_with -O2; }

# An edit that reaches no other module.
edit_big() {
    edit a.c 'x * 100' 'x * 101'
    thin a.c
    llvm-ar rc liba.a a.o
}

# An edit that reaches every module.
edit_small() {
    edit a.c 'inner(x) + 1' 'inner(x) + 2'
    thin a.c
    llvm-ar rc liba.a a.o
}

# count FILE TEXT N: the text must be on that many lines of the file.
count() { [ "$(grep -cF -- "$2" "$1")" = "$3" ] || fail "expected '$2' $3 times in: $(head -c 2000 "$1")"; }

# bad.o, whose back end fails.
bad_module() {
    echo 'int main(void) { __asm__("no_such_instruction"); return 0; }' >bad.c
    thin bad.c
}

# noisy.o, whose back end warns.
noisy_module() {
    cat >noisy.c <<'END'
__attribute__((warning("mind the gap"))) int puts(const char *);
int main(void) { return puts("hi") < 0; }
END
    thin noisy.c
}

# Writes ./dist, a distributor that runs each job in turn and keeps its job files, a line each, in ./plans.
write_distributor() {
    cat >dist <<'END'
#!/usr/bin/env python3
import json, os, subprocess, sys
plan = json.load(open(sys.argv[-1]))
print(json.dumps(plan | {"words": sys.argv[1:-1]}), file=open("plans", "a"))
for job in plan["jobs"]:
    assert len(job["inputs"]) >= 2 and all(map(os.path.exists, job["inputs"]))
    subprocess.check_call(plan["common"]["args"] + job["args"])
END
    chmod +x dist
}

# as_distributor ARGS...: a link by plain lld, with `relto distribute` for its jobs. Leaves ./out.
as_distributor() { ref -flto=thin -fthinlto-distributor="$RELTO" -Xthinlto-distributor=distribute "$@" -o out; }

# same_as_dtlto ARGS...: likewise, and requires the bytes that a distributor with no cache gives.
same_as_dtlto() {
    write_distributor
    ref -flto=thin -fthinlto-distributor=./dist "$@" -o out
    mv out out.ref

    as_distributor "$@"
    cmp -s out out.ref || fail "differs from lld's DTLTO: $*"
    expect '.mode == "distribute"'
}
