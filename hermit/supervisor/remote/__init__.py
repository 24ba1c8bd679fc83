"""Running a session's programs on a node of a cluster. docs/ray.md describes the whole."""
