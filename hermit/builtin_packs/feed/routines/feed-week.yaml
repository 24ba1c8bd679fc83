title: Write the week's feed synthesis
schedule: 0 17 * * sun
precheck: due=$(hermit feed.due --weekly) || exit 2; echo "$due" | grep .
assignee: feed-editor
skills: [feed]
body: |
  Run `hermit feed.week`. Say what these items add up to, and file that with
  `hermit feed.synthesis --text 'TEXT'`.
verify: hermit feed.filed --weekly
max_cost_usd: 1
max_runtime: 20m
notify: false  # the synthesis itself is sent
