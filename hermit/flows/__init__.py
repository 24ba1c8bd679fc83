"""Starts, fans out, cancels, saves and shows flows, which are plans that were written down."""
