# shellcheck shell=sh
# What the campaign's scripts share. Each appends what it did, and what it was told had succeeded, to $OUT/evidence,
# which no fault touches. Any of them may be killed at any line; they sleep where a kill has most to show.
set -eu

note() { echo "$*" >>"$OUT/evidence"; }

# Holds a lock on descriptor $1 for as long as this command or any process of it lives.
occupy() {
    flock --nonblock --conflict-exit-code 75 "$1" || [ $? != 75 ] || note "$2"
}

# Notes it if another command is at work here, and leaves a daemon behind for the supervisor to find.
enter_checkout() {
    exec 9>"$OUT/busy/$(pwd | tr / _)"
    occupy 9 "crowded $PWD"
    setsid sleep 600 >/dev/null 2>&1 &
}

# enter_card BOARD CARD
enter_card() {
    exec 8>"$OUT/busy/$1-$2"
    occupy 8 "doubled card $2 of $1"
}

# Writes a note that must be on the card exactly once in the end: remark BOARD CARD
remark() {
    karr edit "$2" --append-body "note-$KARR_RUN-$$."
    note "wrote $1 note-$KARR_RUN-$$."
}
