# shellcheck shell=sh
# Sourced by the examples. Builds the binary, then moves into a throwaway directory with a home of its own,
# so nothing of yours is read or changed. KARR_FOUNDATION names a binary to use instead of building one.

set -eu

if [ -z "${KARR_FOUNDATION:-}" ]; then
    project=$(cd "$(dirname "$0")/.." && pwd)
    cargo build --release --locked --manifest-path "$project/Cargo.toml"
    KARR_FOUNDATION=$(cd "${CARGO_TARGET_DIR:-$project/target}" && pwd)/release/karr-foundation
fi

SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
trap 'exit 130' INT TERM HUP
mkdir -p "$SCRATCH/bin" "$SCRATCH/.config/karr-foundation"
ln -s "$KARR_FOUNDATION" "$SCRATCH/bin/karr-foundation"
ln -s "$KARR_FOUNDATION" "$SCRATCH/bin/karr"
cd "$SCRATCH"

export HOME="$SCRATCH" PATH="$SCRATCH/bin:$PATH" GIT_CONFIG_NOSYSTEM=1
unset KARR_FOUNDATION_CONFIG KARR_CLAIM KARR_ROLE KARR_RUN KARR_SUPERVISOR XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_DIR GIT_WORK_TREE
git config --global user.name Example
git config --global user.email example@example.org
git config --global init.defaultBranch main

# say TEXT: a heading.
say() {
    printf '\n== %s\n' "$*"
}

# show COMMAND...: prints a command, then runs it.
show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

# config: writes the config from stdin.
config() {
    cat >"$SCRATCH/.config/karr-foundation/config.yml"
}

# script NAME: puts the shell script on stdin on PATH.
script() {
    { echo '#!/bin/sh' && cat; } >"$SCRATCH/bin/$1"
    chmod +x "$SCRATCH/bin/$1"
}

# board NAME [TITLE...]: a repository with one commit and a board, with a card in `todo` for each title.
board() (
    git init -q "$1"
    cd "$1"
    karr init --name "$1" >/dev/null 2>&1
    git add -A
    git commit -q --allow-empty -m "Start $1"
    shift
    for title; do
        karr create "$title" --status todo >/dev/null
    done
)
