board: {name: shop}
claim_timeout: 1h30m
lock_timeout: 5m0.5µs
next_id: 2
tasks_dir: tasks
priorities: [low, medium]
classes: [{name: expedite, wip_limit: 1}, standard]
statuses: [backlog, todo, {name: review, require_claim: true}, done, archived]
defaults: {class: standard, priority: medium, status: todo}
foundation: {enabled: false, reason: moved}
