"""The checks of `hermit doctor`."""
