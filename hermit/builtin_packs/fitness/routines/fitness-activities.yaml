title: Analyse new activities
schedule: 20 * * * *
precheck: due=$(hermit fitness.due) || exit 2; printf '%s' "$due" | grep .
assignee: fitness-coach
skills: [fitness]
body: |
  Write an analysis of each activity below, and file it with
  `hermit fitness.analysis ID --text 'TEXT'`. Use the figures as they are, and compute none.
verify: hermit fitness.filed
max_cost_usd: 1
max_runtime: 20m
notify: false  # each analysis is sent
