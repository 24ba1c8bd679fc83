"""Moving a home to the installed version."""
