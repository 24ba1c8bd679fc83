"""Adding up what the work costs, and pausing the home at its caps."""
