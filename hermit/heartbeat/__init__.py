"""Runs the heartbeat: the regular check for stuck cards and of the operator's checklist."""
