"""What reads across the home, as data and as text. Nothing here changes a tracked file."""
