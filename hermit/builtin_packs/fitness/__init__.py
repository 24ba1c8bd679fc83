"""The `fitness` pack: analyses new Strava activities, and computes a weekly training load."""
