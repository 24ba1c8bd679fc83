"""Serves the dashboard, and renders the published pages."""
