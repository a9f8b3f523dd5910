# shellcheck shell=bash
# The two ways to `cargo install` relto that the README gives.
# shellcheck source=tests/support/full.sh
. "$ROOT/tests/support/full.sh"

# The cases take turns in one build folder. It is a copy, as Cargo would replace the relto under test.
BUILD=$TOOLS/install

# Starts it from the dependencies that are already built.
copy_dependencies() {
    rm -rf "$BUILD.new"
    mkdir -p "$BUILD.new/debug"
    tar c -C "${RELTO%/*}" --format=posix --exclude='relto[-_]*' --exclude='librelto[-_]*' --exclude='cases-*' \
        deps build .fingerprint | tar x -C "$BUILD.new/debug"
    mv "$BUILD.new" "$BUILD"
}

# installs CARGO_INSTALL_ARGS...: every crate of the workspace is built anew, and the installed program links.
installs() {
    mkdir -p "$TOOLS"
    (
        flock 9
        [ -d "$BUILD" ] || copy_dependencies
        rm -rf "$BUILD"/debug/{deps,.fingerprint}/{,lib}relto[-_]*
        CARGO_INCREMENTAL=0 cargo install --debug --locked --root "$PWD/prefix" --target-dir "$BUILD" "$@"
    ) 9>"$BUILD.lock"

    program
    thin a.c b.c m.c
    RELTO=$PWD/prefix/bin/relto same a.o b.o m.o
    expect '.mode == "thin"'
    prints 'hi 0 8 100 26'
}

case_installation_from_a_path() {
    installs --offline --path "$ROOT"
}

case_slow_installation_from_a_git_url() {
    # Cargo keeps a clone for each URL, so this one is fixed.
    local repository=$TOOLS/repository
    need git:git

    # The working tree, with whatever is not committed yet.
    rm -rf "$repository"
    git init -q "$repository"
    tar c -C "$ROOT" --exclude=.git --exclude-caches-all --exclude=./target . | tar x -C "$repository"
    git -C "$repository" add .
    git -C "$repository" -c user.name=test -c user.email=test@example.invalid commit -qm test

    # Offline, Cargo refuses even a local repository.
    installs --git "file://$repository"
}
