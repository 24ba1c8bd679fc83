"""The records of the config and of profiles."""
