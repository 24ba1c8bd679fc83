"""The loop that advances a home, and what keeps it running."""
