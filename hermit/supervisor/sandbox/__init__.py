"""Confines a session's programs: limits the files that they see and the hosts that they reach."""
