"""Programs for those who work on Hermit. Run one with `./inv`, or as `python -m tools.NAME`."""
