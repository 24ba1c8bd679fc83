"""Confines programs with Landlock, on machines where bubblewrap does not work."""
