"""Computes the brief report, the health report and the others that a routine can send."""
