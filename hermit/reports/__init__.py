"""Builds the reports and doctor's checks, which read the home and change no tracked file."""
