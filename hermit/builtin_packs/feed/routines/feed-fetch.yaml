# Between briefs, so that a busy feed's items are seen before they drop out of it.
title: Fetch the feeds
schedule: 40 1-23/3 * * *
# The precheck does the work and then declines, so there is no card and no commit.
precheck: hermit feed.fetch >/dev/null || exit 2; exit 1
run: hermit feed.fetch
notify: false
