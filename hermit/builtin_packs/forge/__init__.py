"""Servers and sites on Laravel Forge."""
