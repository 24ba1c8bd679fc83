"""What the home remembers."""
