"""Keeps the watcher running in the background, with cron, systemd or launchd."""
