#!/bin/sh
# Every command that the campaign's fleet runs: `actor.sh ROLE [ARGUMENT...]`. Each appends what it did, and what
# it was told had succeeded, to $OUT/evidence, which no fault touches. Any of them may be killed at any line;
# they sleep where a kill has most to show.
set -eu

note() { echo "$*" >>"$OUT/evidence"; }

# Holds a lock on descriptor $1 for as long as this command or any process of it lives.
occupy() {
    flock --nonblock --conflict-exit-code 75 "$1" || [ $? != 75 ] || note "crowded $2"
}

enter_checkout() {
    exec 9>"$OUT/busy/$(pwd | tr / _)"
    occupy 9 "$PWD"
    setsid sleep 600 >/dev/null 2>&1 &
}

commit() {
    # An agent that was killed here before may have left git's locks.
    rm -f "$(git rev-parse --git-path index.lock)" "$(git rev-parse --git-path HEAD.lock)" \
        "$(git rev-parse --git-path "refs/heads/$KARR_BRANCH.lock")"
    echo "$KARR_RUN" >>work
    git add work
    git -c maintenance.auto=false commit -qm "Work on $card"
    head=$(git rev-parse HEAD)
    note "committed $board $card $MACHINE $head"
}

work() {
    text=$(karr show "$card")
    case $text in
    *"Answer from"*) ;;
    *unclear*) exec karr-foundation ask "Which way?" --card "$card" ;;
    esac
    karr edit "$card" --append-body "note-$KARR_RUN-$$."
    note "wrote $board note-$KARR_RUN-$$."
    [ -z "${KARR_BRANCH-}" ] || commit
    # A hasty card is called done before it is, until `verify` has said so on the card.
    case $text in
    *"not yet"*) touch "$OUT/good/$board-$card" ;;
    *hasty*) ;;
    *) touch "$OUT/good/$board-$card" ;;
    esac
    karr move "$card" "done"
    sleep 0.3
}

role=$1 board=${2-} card=${KARR_TASK-}
case $role in
agent)
    note "started $board ${card:--} $MACHINE"
    enter_checkout
    if [ -n "${KARR_FINGERPRINT-}" ]; then
        touch "$OUT/good/$board-$card"
        exec karr-foundation triage record-outcome "$KARR_FINGERPRINT" fixed
    elif [ -n "$card" ]; then
        exec 8>"$OUT/busy/$board-$card"
        occupy 8 "card $card of $board"
    else
        picked=$(karr pick --move in-progress --compact)
        card=$(echo "$picked" | sed -n 's/^Picked task \([0-9]*\):.*/\1/p')
    fi
    work
    ;;
dear-agent)
    note "started dear - $MACHINE"
    enter_checkout
    karr pick --move "done"
    ;;
verify)
    note "checking $board $card"
    enter_checkout
    sleep 0.7
    [ -e "$OUT/good/$board-$card" ] || { echo "not yet" && exit 1; }
    if [ -n "${KARR_BRANCH-}" ]; then head=$(git rev-parse HEAD); fi
    note "passed $board $card ${head:--}"
    ;;
on-done)
    note "accepted $board $card"
    enter_checkout
    ;;
setup)
    enter_checkout
    ;;
step)
    note "step $2"
    enter_checkout
    sleep 2
    note "stepped $2"
    ;;
create)
    karr --dir "$board" create "$3" --status todo
    note "wrote $board $3"
    ;;
remark)
    karr --dir "$board" edit 1 --append-body "$3"
    note "wrote $board $3"
    ;;
report)
    karr-foundation triage report --owner "$board" --surface "$MACHINE" "$3"
    note "reported $MACHINE"
    ;;
answer)
    karr-foundation answer "$2" left
    note "answered $2"
    ;;
esac
