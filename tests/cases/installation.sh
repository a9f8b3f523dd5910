# shellcheck shell=bash
# The ways to install relto that the README gives.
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

# in_turn COMMAND...: runs a build of Cargo's in that folder.
in_turn() {
    mkdir -p "$TOOLS"
    (
        flock 9
        [ -d "$BUILD" ] || copy_dependencies
        CARGO_INCREMENTAL=0 CARGO_TARGET_DIR=$BUILD "$@"
    ) 9>"$BUILD.lock"
}

install_anew() {
    rm -rf "$BUILD"/debug/{deps,.fingerprint}/{,lib}relto[-_]*
    cargo install --debug --locked --root "$PWD/prefix" "$@"
}

# installs CARGO_INSTALL_ARGS...: every crate of the workspace is built anew, and the installed program links.
installs() {
    in_turn install_anew "$@"

    program
    thin a.c b.c m.c
    RELTO=$PWD/prefix/bin/relto same a.o b.o m.o
    expect '.mode == "thin"'
    prints 'hi 0 8 100 26'
}

# works_from PREFIX: what a package has put there must be whole, and do the main job.
works_from() {
    local prefix=$PWD/$1
    llvm-readelf --program-headers --dynamic "$prefix/bin/relto" >log
    has_no_line log 'INTERP|NEEDED'
    zgrep -q RELTO_STRICT "$prefix/share/man/man1/relto.1.gz"
    says "$prefix/share/bash-completion/completions/relto" doctor

    rm -r "$RELTO_CACHE_DIR"
    ref a.o b.o m.o -o out.ref
    "$prefix/bin/relto" run -- clang -O2 -fuse-ld=lld a.o b.o m.o -o out
    expect '.compiled == 3'
    cmp out out.ref

    ref -B "$prefix/libexec/relto" a.o b.o m.o -o other
    expect '.hits == 3'
    cmp other out.ref
}

# One case, since the packages reuse the crates that the installation builds.
case_installation_from_a_path_a_tarball_and_a_deb() {
    installs --offline --path "$ROOT"
    PROFILE=dev CARGO_NET_OFFLINE=true in_turn "$ROOT/scripts/package" packages

    mkdir unpacked
    tar xf packages/relto-*-linux.tar.gz -C unpacked --strip-components=1
    works_from unpacked

    mkdir -p system/var/lib/dpkg/updates
    PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/system" --log=dpkg.log --force-not-root --install packages/relto_*.deb
    works_from system/usr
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
