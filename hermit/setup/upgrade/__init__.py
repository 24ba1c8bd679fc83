"""Upgrades a home to the installed version of Hermit."""
