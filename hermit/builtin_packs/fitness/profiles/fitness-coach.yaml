kind: claude
description: Writes the analysis of a training activity from its figures.
model: sonnet
tools: [Bash, Skill]
guard: strict
delegate: false
may_assign: [fitness-coach]
