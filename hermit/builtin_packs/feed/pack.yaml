name: feed
version: "1.1"
description: Follows RSS, Atom and JSON feeds, and writes a daily brief and a weekly synthesis.
hermit: ">=0.1"
needs:
  feedparser: hermit-board[feed]
  httpx: hermit-board[feed]
checks: [check]
next: |
  Add sources with `hermit feed.add URL` or `hermit feed.import FILE.opml`, and say what interests
  you in state/packs/feed/settings.yaml. `hermit routine.run feed-brief` makes the first brief.
