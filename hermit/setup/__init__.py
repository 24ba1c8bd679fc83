"""Creates a home, upgrades it, and prepares it for Docker."""
