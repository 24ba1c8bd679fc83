kind: claude
description: Scores the items of feeds, and writes briefs of them.
model: sonnet
# It reads strangers' text, so it has no tools for the web, and gives out no work unasked.
tools: [Bash, Skill]
guard: strict
delegate: false
may_assign: [feed-editor]
