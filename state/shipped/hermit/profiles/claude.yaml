# yaml-language-server: $schema=../../schemas/profile.schema.json
kind: claude
description: Claude Code. It can run commands, edit files, search the web and delegate.
model: sonnet
thinking_tokens: 10000
compact_at: 65
# It uses Claude Code's own login. To use a key from state/secrets.env instead:
# pass_env: [ANTHROPIC_API_KEY]
# To let it use your own Claude Code set-up:
# inherit: [skills, subagents, mcp_servers]
