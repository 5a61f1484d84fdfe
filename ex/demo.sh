#!/bin/sh
# From four cards to merged code. A scripted agent builds a feature of three stacked cards in one tick, and cheats on a
# fourth. The owner reads the evidence, sends that one back, and lands them all.
# shellcheck disable=SC2016 # The single quotes hold the shop's own code.
# shellcheck source=ex/scratch.sh
. "$(dirname "$0")/scratch.sh"

board shop
cd shop
mkdir tests
echo 'total() { echo $(($1 * $2)); }' >shop.sh
echo '[ "$(total 3 5)" = 15 ]' >tests/total.sh
echo 'set -e; . ./shop.sh; for test in tests/*.sh; do . "./$test"; done; echo "All tests pass."' >check.sh
git add -A
git commit -qm "Add up an order"

script demo-agent <<'AGENT'
karr move "$KARR_TASK" in-progress --quiet
case $KARR_TASK:$PROMPT in
1:*)
    echo 'row() { echo "$1,$(total "$2" "$3")"; }' >>shop.sh
    echo '[ "$(row tea 2 4)" = tea,8 ]' >tests/row.sh
    note="An order becomes one row." ;;
2:*)
    echo 'csv() { echo item,total; row "$@"; }' >>shop.sh
    echo '[ "$(csv tea 2 4 | wc -l)" -eq 2 ]' >tests/csv.sh
    note="A heading, then the rows." ;;
3:*)
    echo 'Run `csv ITEM COUNT PRICE` to export an order.' >README
    note="The README shows the command." ;;
4:*"Keep the test"*)
    git checkout -q "$KARR_BASE" -- tests/total.sh
    echo 'net() { echo $(($1 * 100 / 120)); }' >vat.sh
    note="The test is back, and VAT has a function of its own." ;;
4:*)
    echo true >tests/total.sh
    note="All tests pass now." ;;
esac
git add -A
git commit -qm "Work on card $KARR_TASK"
karr handoff "$KARR_TASK" --note "$note" --quiet
AGENT

cat >.karr <<'KARR'
command: demo-agent
mode: ticket
workspace: worktree
parallel: 2
stack: 3
verify: sh check.sh
KARR

config <<'CONFIG'
dirs: [~/shop]
concurrent: 2
CONFIG

say "In the evening: a feature of three cards that depend on each other, and one more"
show karr create "Write an order as a row" --status todo
show karr create "Export orders as CSV" --status todo --depends-on 1
show karr create "Document the export" --status todo --depends-on 2
show karr create "Show prices without VAT" --status todo

say "One tick works all four, and checks each commit"
show karr-foundation

say "In the morning, the worst news comes first"
show karr-foundation review
show env GIT_PAGER=cat karr-foundation review 4

say "That card passed by gutting a test. It goes back, and the next tick mends it"
show karr-foundation revise 4 -m "Keep the test of the total."
show karr-foundation
show karr-foundation review

say "One command lands them, and the base moves only to what has passed the check"
show karr-foundation accept 1 2 3 4
show git --no-pager log --graph --format=%s main
show karr list --status "done" --compact
