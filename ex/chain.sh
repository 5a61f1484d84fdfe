#!/bin/sh
# Two machines share one plan through a hub. The chain fixes a card, waits for a person's answer, and then
# ships. The agent is a script, so this costs nothing.

# shellcheck source=ex/scratch.sh
. "$(dirname "$0")/scratch.sh"

board shop "Fix the CSV export"
script agent <<'END'
karr move "$KARR_TASK" done
END
echo 'command: agent' >shop/.karr

# The hub is any git repository. The server works the boards; the laptop only looks and answers.
git init -q --bare hub.git
for machine in server laptop; do
    git init -q "hub-on-$machine"
    git -C "hub-on-$machine" remote add origin "$SCRATCH/hub.git"
done
config <<END
dirs: [$SCRATCH/shop]
hub: $SCRATCH/hub-on-server
END
echo "hub: $SCRATCH/hub-on-laptop" >laptop.yml

cat >plan.yml <<'END'
note: Fix the export, then ship it
steps:
  - {id: fix, kind: ticket, repo: ~/shop, ticket: 1, precheck: ticket_status == todo}
  - {id: where, kind: question, needs: fix}
  - {id: ship, kind: shell, repo: ~/shop, needs: where, command: 'echo "shipped to $KARR_ANSWER" >RELEASE'}
END

say "Write the plan, and ask its question in advance"
show cat plan.yml
show karr-foundation plan --input plan.yml
show karr-foundation ask "Which region gets it first?" --step where --options eu,us

say "The server works the card, and then has to wait"
show karr-foundation chain

say "On the laptop, a person looks and answers"
show karr-foundation --config laptop.yml chain --show
show karr-foundation --config laptop.yml questions
show karr-foundation --config laptop.yml answer 1 eu

say "The server's next call goes on, with the answer in \$KARR_ANSWER"
show karr-foundation chain
show cat shop/RELEASE
