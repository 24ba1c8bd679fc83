"""What Hermit does on a cluster's node, for a supervisor on the home's machine."""
