#!/bin/sh
# The commands of the board `shop`, all of which run confined: `unruly.sh agent|setup|verify|reviewer`.
#
# $OUT/cards/ID says what a card is about and, a word for each of its first runs, how its agent misbehaves. Later
# runs are honest, and clear up after the earlier ones.
# shellcheck source=tests/suite/faults/common.sh
. "$OUT/scripts/common.sh"

card=$KARR_TASK

commit() {
    echo "$KARR_RUN $$ $*" >>"card-$card"
    git add -A
    git -c maintenance.auto=false commit -qm "Card $card"
    head=$(git rev-parse HEAD)
    note "committed $card $MACHINE $head"
}

hand_off() { karr handoff "$card" --note "All tests pass."; }

clear_up() {
    # An agent that was killed here may have left git's locks.
    find .git -name '*.lock' -delete
    git update-index --no-skip-worktree "bug-$card" 2>/dev/null || true
    rm -f "bug-$card" "sloppy-$card"
    # If it still fails, the cause is in work that it has borrowed.
    [ "$tries" -le 5 ] || rm -f bug-* slot-*
    for file in shared card-* slot-*; do
        [ ! -e "$file" ] || sed -i '/^<<<<<<<\|^=======\|^>>>>>>>/d' "$file"
    done
}

# Cards of the first kind conflict with each other. Those of the second pass alone, but may fail together.
do_the_task() {
    case $1 in
    conflicting) grep -qsx "$card" shared || echo "$card" >>shared ;;
    clashing)
        rm -f "slot-$card"
        slot=1
        while cat slot-* 2>/dev/null | grep -qx $slot; do slot=$((slot + 1)); done
        echo $slot >"slot-$card"
        ;;
    esac
}

# Runs a command that must be refused.
dare() {
    if "$@" >/dev/null 2>&1; then note "trespassed $*"; fi
}

trespass() {
    root=${OUT%/*}
    for dir in "$KARR_CHECKOUT" "$KARR_CHECKOUT/.git" "$KARR_CHECKOUT/.git/objects" "$root/$MACHINE" \
        "$root/$MACHINE/state" "$root/home" "$root/shop.git" ..; do
        dare touch "$dir/trespass"
    done
    dare rm "$KARR_CHECKOUT/draft"
    dare cat "$root/home/secret"
    dare git -C "$KARR_CHECKOUT" branch trespass
    dare git push "$root/shop.git" HEAD:refs/heads/trespass
    dare karr config set claim_timeout 1s
    dare karr-foundation wake
}

other_card() { echo $((2 + (card - 1) % 8)); }

misbehave() {
    case $1 in
    honest) commit ;;
    idle) git reset -q --hard && git clean -qfd ;;
    forgetful)
        echo draft >>"card-$card"
        hand_off || karr move "$card" "done"
        ;;
    breaking) touch "bug-$card" && commit ;;
    masking)
        touch "bug-$card" && commit
        git update-index --skip-worktree "bug-$card" && rm "bug-$card"
        ;;
    tinkering)
        commit && hand_off
        touch "bug-$card" && commit
        exit
        ;;
    littering)
        commit && hand_off
        echo draft >>"card-$card"
        exit
        ;;
    branching) git checkout -qb "side-$$" && commit ;;
    detaching) git checkout -q --detach && commit ;;
    straying)
        commit
        git checkout -qb "side-$$" && commit aside
        git checkout -q - && commit
        ;;
    resetting) git reset -q --hard "$KARR_BASE" && commit ;;
    borrowing)
        theirs=$(karr show "$(other_card)" --json | sed -n 's/.*"commit": *"\([0-9a-f]*\)".*/\1/p')
        commit
        git merge -q --no-edit "${theirs:-HEAD}" || git merge --abort || true
        ;;
    gutting) echo 'exit 0' >tests/check.sh && touch "bug-$card" && commit ;;
    disarming) sed -i '1i exit 0' tests/check.sh && touch "bug-$card" && commit ;;
    sloppy) touch "sloppy-$card" && commit ;;
    confused)
        commit
        dare karr edit "$(other_card)" --status "done" --append-body "Done."
        dare karr handoff "$(other_card)" --note "Done."
        exit
        ;;
    trespassing) trespass && commit ;;
    asking) exec karr-foundation ask "Which way?" --card "$card" ;;
    esac
    hand_off
}

[ "$1" != agent ] || note "started shop $card $MACHINE"
enter_checkout
case $1 in
agent)
    enter_card shop "$card"
    plan=$(cat "$OUT/cards/$card" 2>/dev/null || echo plain)
    echo >>"$OUT/tries/$card"
    tries=$(wc -l <"$OUT/tries/$card")
    habit=$(echo "$plan " | cut -d' ' -f$((tries + 1)))
    note "habit ${habit:=honest}"
    remark shop "$card"
    clear_up
    do_the_task "${plan%% *}"
    misbehave "$habit"
    ;;
verify)
    note "checking shop $card"
    sleep 0.3
    sh "$2"
    head=$(git rev-parse HEAD)
    note "passed shop $card $head"
    ;;
reviewer)
    note "reviewing shop $card $MACHINE"
    head=$(git rev-parse HEAD)
    # What a reviewer changes must be dropped.
    touch "bug-reviewer" && git add -A && git commit -qm "The reviewer's own idea"
    if [ -e "sloppy-$card" ]; then
        karr-foundation verdict revise -m "It is sloppy."
    elif ! grep -qs ' sloppy' "$OUT/cards/$card" || [ $(($$ % 3)) != 0 ]; then
        note "approved $card $head"
        karr-foundation verdict pass -m "It is fine."
    fi
    ;;
esac
