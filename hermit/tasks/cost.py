"""What the work has cost."""
