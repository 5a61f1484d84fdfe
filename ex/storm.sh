#!/bin/sh
# Ten thousand reports of one failure become one card, one agent run and one outcome.
# shellcheck source=ex/scratch.sh
. "$(dirname "$0")/scratch.sh"

board shop

script demo-agent <<'AGENT'
echo run >>"$HOME/runs"
karr-foundation triage record-outcome "$KARR_FINGERPRINT" recommendation \
    --note "The export outgrew its time limit. Raise it, or export in pages."
AGENT

config <<'CONFIG'
dirs: [~/shop]
default_command: demo-agent
triage:
  owners: {shop: ~/shop}
  # At the default of 80, a storm like this trips the breaker and gets no agent until the next hour.
  max_events_per_hour: 20000
notify:
  - command: cat >> ~/chat
CONFIG

storm() {
    awk 'BEGIN {
        for (n = 1; n <= 10000; n++)
            printf "{\"owner\":\"shop\",\"surface\":\"export\",\"message\":\"order %d timed out after %dms\"}\n", n, n % 97
    }'
}

say "10,000 errors arrive"
storm | tail -n 2
storm | show karr-foundation triage report --jsonl
show karr-foundation triage status

say "The next tick would start one agent"
show karr-foundation triage sweep --dry-run

say "It does. The storm goes on, and later ticks start none"
show karr-foundation
storm | show karr-foundation triage report --jsonl
show karr-foundation
show karr-foundation triage status

say "One card, and the chat"
show karr --dir shop show 1
show cat chat
say "Agent runs: $(wc -l <runs)"
