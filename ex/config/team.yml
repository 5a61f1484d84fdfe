# One of several machines that share a plan, turn errors into cards, and tell a chat channel.

dirs: [~/src/shop, ~/src/wiki]
hub: ~/src/hub           # a clone of the repository that holds the plan and the questions

agents:
  worker:
    kind: claude-code
    command: claude
    description: Good at ordinary feature work and bug fixes.
  planner:
    kind: claude-code
    command: claude
    role: coordinator    # called when the plan or the routing needs attention
    budget: {runs: 5}

default_agent: worker
routing: Give every board to the worker.   # prose, for the coordinator alone

triage:
  owners:                # who owns an error, and the board that gets its card
    shop: ~/src/shop
  max_per_hour: 2
  ignore: [smoke-test]

notify:
  - discord_env: KARR_DISCORD_URL          # the URL is a secret, so it stays out of this file
  - command: logger -t karr                # gets each event as JSON on stdin
    on: [question, auto-block, agent-failing]
