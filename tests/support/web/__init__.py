"""Support for testing the dashboard: its server, a browser and a sample board."""
