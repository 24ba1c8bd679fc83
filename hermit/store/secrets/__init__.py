"""Finding a home's secrets, and keeping them out of its commits."""
