"""Every record and every rule. Nothing here does I/O, and the time is passed in."""
