"""The process that owns one worker: its streams, its tools, its limits and its end."""
