"""Analyses new Strava activities, and computes a weekly training load."""
