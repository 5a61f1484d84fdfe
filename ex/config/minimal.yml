# The least that works: Claude Code drains one board. Save as ~/.config/karr-foundation/config.yml.

dirs: [~/src/shop]

agents:
  claude:
    kind: claude-code
    command: claude

default_agent: claude

# Nothing starts once either figure is reached within the last 24 hours.
budget: {runs: 20, usd: 10}
