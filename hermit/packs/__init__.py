"""Packs, which stack a domain on a home."""
