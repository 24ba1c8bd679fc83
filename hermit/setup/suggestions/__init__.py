"""Works out a project's `setup`, `verify` and landing method from its files and history."""
