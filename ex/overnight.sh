#!/bin/sh
# The overnight workflow: three cards are worked side by side in worktrees, `verify` sends one back, and
# `on_done` pushes each tested branch. The owner's checkout is never touched.
# shellcheck source=ex/scratch.sh
. "$(dirname "$0")/scratch.sh"

board shop "Add a search box" "Fix the VAT rounding" "Show the delivery date"
git init -q --bare origin.git
git -C shop remote add origin "$SCRATCH/origin.git"
git -C shop push -q origin main
karr --dir shop sync >/dev/null 2>&1
echo "half an idea" >shop/my-notes

script demo-agent <<'AGENT'
karr move "$KARR_TASK" in-progress --quiet
sleep 1
case $PROMPT in
*"off by one cent"*) echo right >"feature-$KARR_TASK" ;;
*VAT*) echo wrong >"feature-$KARR_TASK" ;;
*) echo right >"feature-$KARR_TASK" ;;
esac
git add -A
git commit -qm "Work on card $KARR_TASK"
karr handoff "$KARR_TASK" --note "It is finished." --quiet
AGENT

script demo-tests <<'TESTS'
grep -q right feature-* || { echo "test_total: off by one cent"; exit 1; }
TESTS

cat >shop/.karr <<'KARR'
command: demo-agent
mode: ticket
workspace: worktree
parallel: 3
verify: demo-tests
on_done: git push -q origin "$KARR_BRANCH"
KARR

config <<'CONFIG'
dirs: [~/shop]
concurrent: 3
CONFIG

say "The first tick works three cards at once. One says it is done, and is not"
show karr-foundation
show karr --dir shop list
show karr --dir shop show 2

say "The next tick gives that card its worktree back, with the evidence in the prompt"
show karr-foundation

say "In the morning: a tested branch for each card, and the checkout as it was left"
show karr --dir shop list
show git -C origin.git branch
show git -C shop status --short --branch
show karr --dir shop show 2
