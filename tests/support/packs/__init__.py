"""Stand-ins for the services that the built-in packs call, and helpers that run a pack."""
