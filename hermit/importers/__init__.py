"""Moving in from other tools. Each has a reader, which gives a `Haul`; one writer files that."""
