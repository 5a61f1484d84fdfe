#!/bin/sh
# What the owner of `shop` does to a card: `owner.sh ACT CARD [DEPENDENCY]`.
# shellcheck source=tests/suite/faults/common.sh
. "$OUT/scripts/common.sh"

act=$1 card=$2
cd shop

accept() {
    # Whoever accepts a gutted test has asked for a base that fails.
    ! grep -qs 'gutting\|disarming' "$OUT/cards/$card" || exec karr-foundation reject "$card" -m "No."
    note "accepting $card"
    karr-foundation accept "$card"
}

# A card keeps its run's claim after a failed check. `karr` then refuses others, and tells them to release it.
insist() {
    karr "$@" || { karr edit "$card" --release && karr "$@"; }
}

case $act in
stop) karr-foundation stop "$card" ;;
reject) karr-foundation reject "$card" -m "No." ;;
archive) insist archive "$card" ;;
shelve) insist move "$card" backlog ;;
revise) karr-foundation revise "$card" -m "Once more." ;;
restart) karr-foundation revise "$card" --fresh -m "Start again." ;;
accept) accept ;;
unblock) insist edit "$card" --unblock ;;
unshelve) insist move "$card" todo ;;
untie) insist edit "$card" --remove-depends-on "$3" ;;
judge)
    # A card that is to land by itself is left to do so. So is one that is stuck for no reason of its agent's or owner's.
    evidence=$(karr-foundation review "$card" | sed '/^diff --git/,$d')
    case $evidence in
    stuck*"it contains"* | *tests-changed* | *protected*) karr-foundation reject "$card" -m "No." ;;
    stuck*) exit ;;
    *"for you, as"*) accept ;;
    *) exit ;;
    esac
    ;;
esac
note "owner $act $card"
