"""The intake, which commits the files that a person has saved, moved or deleted by hand."""
