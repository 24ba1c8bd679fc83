"""Renders and publishes self-contained HTML pages, which can be hosted anywhere."""
