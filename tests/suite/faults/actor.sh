#!/bin/sh
# The commands of the boards that are worked in the checkout, of the plan, and of people: `actor.sh ROLE [ARGUMENT...]`.
# shellcheck source=tests/suite/faults/common.sh
. "$OUT/scripts/common.sh"

work() {
    text=$(karr show "$card")
    case $text in
    *"Answer from"*) ;;
    *unclear*) exec karr-foundation ask "Which way?" --card "$card" ;;
    esac
    remark "$board" "$card"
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
        enter_card "$board" "$card"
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
lavish-agent)
    # It plays Claude Code, and would go on far beyond its budget.
    note "started lavish - $MACHINE"
    for answer in $(seq 20); do
        sleep 1
        note "spent $MACHINE"
        echo '{"type":"assistant","message":{"id":"'"$$-$answer"'","content":[],"usage":{"input_tokens":1000}}}'
    done
    ;;
verify)
    note "checking $board $card"
    enter_checkout
    sleep 0.7
    [ -e "$OUT/good/$board-$card" ] || { echo "not yet" && exit 1; }
    note "passed $board $card -"
    ;;
on-done)
    note "accepted $board $card"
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
