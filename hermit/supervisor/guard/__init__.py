"""The guard: it judges an agent's tool call before it runs. `judging.judge` is the way in."""
