title: Write the feed brief
schedule: 0 7 * * *
precheck: due=$(hermit feed.due) || exit 2; echo "$due" | grep .
assignee: feed-editor
skills: [feed]
body: |
  Run `hermit feed.new`. Score every item from 0 to 10 against the operator's interests, and file
  the brief with `hermit feed.brief --scores 'ID=SCORE ID=SCORE' --text 'TEXT'`.
verify: hermit feed.filed
max_cost_usd: 1
max_runtime: 20m
notify: false  # the brief itself is sent
