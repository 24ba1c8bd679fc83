"""Confining a session's programs: the files that they see and the hosts they reach."""
