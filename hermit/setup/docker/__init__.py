"""Writing the files that run a home in a container."""
