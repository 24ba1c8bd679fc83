"""Making a home, upgrading it, and preparing it for Docker."""
