"""Changes a home's files and commits them, wholly or not at all."""
