"""The guard, which allows or denies an agent's tool call. Its entry point is `judging.judge`."""
