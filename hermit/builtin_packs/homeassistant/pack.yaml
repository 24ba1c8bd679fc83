name: homeassistant
version: "0.2"
description: Reads Home Assistant, calls its services and drafts automations. Locks, alarms and covers need your approval.
hermit: ">=0.1"
needs:
  httpx: hermit-board[homeassistant]
  websockets: hermit-board[homeassistant]
secrets: [HOMEASSISTANT_TOKEN]
checks: [check]
next: >-
  Set `url` in state/packs/homeassistant/settings.yaml, put an administrator's long-lived token in
  state/secrets.env as HOMEASSISTANT_TOKEN, and run `hermit homeassistant.check`. Then give cards
  to the profile `homeassistant`.
