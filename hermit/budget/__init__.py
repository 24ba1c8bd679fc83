"""Adds up what the work costs, and pauses the home at its caps."""
