#!/bin/sh
# A scripted agent drains a board: it finishes cards, gets stuck on one, and meets a rate limit.
# shellcheck source=ex/scratch.sh
. "$(dirname "$0")/scratch.sh"

board shop "Add a search box" "Port the app to the abacus" "Fix the VAT rounding" "Write the release notes"

script demo-agent <<'AGENT'
card=$(karr list --not-blocked --compact | head -n 1)
[ -n "$card" ] || card=$(karr pick --move in-progress --compact --quiet)
id=$(echo "$card" | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
case $card in
*abacus*)
    echo "Card $id: I have no idea how to do this."
    ;;
*release*)
    if [ ! -e "$HOME/limit-met" ]; then
        touch "$HOME/limit-met"
        echo "API Error: 429 Rate limit reached. Please try again in 1s."
        exit 1
    fi
    karr move "$id" done
    ;;
*)
    karr move "$id" done
    ;;
esac
AGENT

config <<'CONFIG'
dirs: [~/shop]
agents:
  demo: {command: demo-agent}
default_agent: demo
CONFIG

say "A board with four cards"
show karr --dir shop list

say "One tick finishes two cards, blocks the one that gets nowhere, and stops at the rate limit"
show karr-foundation --verbose

say "The agent is parked until the stated reset, so a tick now starts nothing"
show karr-foundation --dry-run

say "Ticking every second, as cron would every minute, until the limit has passed"
until karr --dir shop list --status "done" --compact | grep -q release; do
    karr-foundation >/dev/null
    sleep 1
done

show karr --dir shop board --done
show karr-foundation history
