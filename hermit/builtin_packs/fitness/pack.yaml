name: fitness
version: "1.1"
description: Analyses each new Strava activity, and sends a weekly training load.
hermit: ">=0.1"
needs:
  stravalib: hermit-board[fitness]
secrets: [STRAVA_CLIENT_SECRET]
checks: [check]
next: |
  Read Strava's API Policy first: its June 2026 version is reported to forbid giving its data to a
  model, as this pack does unless you set `use_model: false`. Then fill in
  state/packs/fitness/settings.yaml, and run `hermit fitness.login`.
