"""The programs that run on a cluster's node."""
