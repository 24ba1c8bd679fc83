"""The records of routines and watches, and their cron schedules."""
