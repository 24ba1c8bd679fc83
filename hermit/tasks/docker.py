"""Running a home in a container."""
