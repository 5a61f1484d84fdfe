# How this machine works this board. Git ignores this file.

# Who does the work: an agent from the config, or any shell `command:` that reads $PROMPT.
{agent}

# One card for each run.
mode: ticket

{workspace}

# A card may start on up to this many dependencies that still wait in review.
{stack}

# Runs once in a new worktree, and before each check.
# setup: npm ci

# A card that the agent calls finished comes back unless this passes. With worktrees it runs in a fresh checkout.
# verify: npm test

# Cards wait for `karr-foundation accept`. With these, a second agent reads each, and what it passes is merged.
# reviewer: codex
# land: auto

# Issues with the label `karr` become cards, and each finished card gets a pull request, on `github` or `gitea`.
# Your CI then runs an agent's code, with the repository's secrets, before you have read it.
# forge: github

# Runs once a card has passed.
# on_done: git push origin "$KARR_BRANCH"

# The agent, `setup` and `verify` are confined to their directory. This opens more; `karr-foundation shell` tries it.
# sandbox: {read: [~/.npmrc], env: [DATABASE_URL]}

# max_runtime: 30m
# hours: 22:00-07:00
