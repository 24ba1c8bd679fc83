"""Pages that stand by themselves, to be put anywhere."""
