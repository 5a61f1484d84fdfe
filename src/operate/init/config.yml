# The boards and agents of this machine. `karr-foundation doctor` checks this file.

# No agent starts once the last 24 hours have used this much. Dollars are estimated where a CLI states none.
budget: {runs: 50, usd: 20, per: 24h}

# The repository that holds questions and plans. Give it a remote to share them between machines.
hub: {hub}

# How many agents may run at once.
# concurrent: 2

