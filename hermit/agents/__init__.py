"""The agent CLIs that Hermit drives. Each has a folder with an `adapter.py`; see `base.py`."""
