"""Proposed changes to the home, and your yes or no."""
