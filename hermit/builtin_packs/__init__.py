"""The packs that come with Hermit. Each uses only what any pack can."""
