"""Bringing a home up to the installed version of Hermit."""
