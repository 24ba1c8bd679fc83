# yaml-language-server: $schema=../schemas/config.schema.json
# Every key is optional. These are the defaults.

# How many workers may run at once.
# max_workers: 4

# Failures in a row before giving up.
# failure_limit: 2

# Exits without an answer before the card is blocked.
# violation_limit: 3

# Counted attempts before giving up.
# max_sessions: 10

# The wait before a retry. It doubles.
# retry_delay: 10s

# A younger session is never stale.
# stale_after: 4h

# An older one is stale after this much silence.
# heartbeat_within: 1h

# The longest session.
# max_runtime: 12h

# The longest session of an agent whose cost no cap can count as it works.
# max_uncapped_runtime: 1h

# The longest `verify` or `setup` command.
# verify_timeout: 30m

# How many cards may land after one check. 1 checks each alone.
# max_batch_size: 16

# How often an agent reviews a card before it comes to you.
# review_rounds: 3

# What one card's sessions may cost together.
# max_cost_usd: 10

# Caps on what all sessions together may cost.
# budget: {daily_usd: 25, action: pause}

# How many cards workers may create under one card of yours.
# max_created_cards: 20

# How many generations of cards workers may create.
# max_created_depth: 3

# How long a saved file must be quiet to be taken.
# settle: 10s

# How long a card stays in done/.
# archive_after: 7d

# How long finished cards' logs are kept, at least.
# keep_logs: 30d

# For times without a zone. Default: the machine's.
# timezone:

# When heartbeats run. It may cross midnight.
# active_hours: "08:00-23:00"

# A regular look at the board.
# heartbeat: {enabled: true, every: 2h, stale_threshold: 2h, waiting_timeout: 1d}

# `discover` looks for work to suggest, once a day.
# idle_behavior: wait

# The longest `precheck` or polled command.
# precheck_timeout: 1m

# How Hermit reaches you.
# channels:

# Called each minute while the watcher is well.
# ping_url:

# The conversation.
# chat: {close_after: 12h, max_context: 100000}

# What the agent calls itself.
# agent_name: Hermit

# In which agents write to you. Default: yours.
# language:

# The last line of each answer in a chat.
# sign_off:

# A skill to use as a conversation starts.
# boot_skill:

# A skill to use as it closes.
# shutdown_skill:

# What the home remembers.
# knowledge: {compiled_budget_chars: 2500, raw_retention_days: 14, working_set_warn: 20, channel_log: true}

# Looking for something to propose.
# reflection: {graduation_min_sessions: 2, max_open: 10, delay: 10m, min_gap: 4h}

# The published pages.
# artifacts:

# Works cards with no assignee and no `run`.
# default_profile: claude

# The default project: a name from `projects`, or a repository's path.
# project:

# The repositories that cards can work on, by name.
# projects: {}

# Keeping clones in step.
# sync:

# Variables whose values are no secret, though they look like one.
# not_secret: []

# A command that must pass before a card is done.
# verify:

# The branch that worktrees start from and land on. Default: the project's.
# base:

# How work lands: a `merge` commit (the default), one `squash` commit a card, `rebase`, or a `pull_request` on the project's forge.
# landing:

# Whether the project's git hooks are part of the check. Default: true.
# hooks:

# A command that prepares a new worktree.
# setup:

# Ignored files of the project, such as .env, to copy to a worktree.
# copy:

# An agent's clean-up pass: `budget` never, `balanced` if code changed, `quality` always.
# quality_gate:

# What an agent's tool calls are checked for. Default: standard.
# guard:

# Your own rules, such as `- deny: terraform apply`. The config's and a profile's add up.
# guard_rules: []

# How much an agent asks first. Default: balanced.
# escalation:

# Whether workers are confined. Default: auto for agents.
# sandbox:

# What confined workers may connect to. Default: listed with your files, `pass_env` or a cloud, else public.
# network:

# More hosts that they may connect to, also `localhost:5432`. The config's and a profile's add up.
# hosts: []
