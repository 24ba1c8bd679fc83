name: forge
version: "1.0"
description: Laravel Forge's servers, sites, logs and deployments. A deploy needs your yes.
hermit: ">=0.1"
needs: {httpx: "hermit-board[forge]"}
secrets: [FORGE_API_TOKEN]
checks: [check]
guard_rules:
  - deny: forge deploy
    reason: Use `hermit forge.deploy`, which asks the operator.
next: >-
  Put a token in state/secrets.env as FORGE_API_TOKEN, and set `organization` in
  state/packs/forge/settings.yaml. Then try `hermit forge.servers`.
