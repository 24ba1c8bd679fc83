"""Creates a new home, for `hermit hatch`."""
