"""The agent CLIs that Hermit drives, each in a folder of its own."""
