"""Runs routines, which create a card or send a report on a schedule."""
