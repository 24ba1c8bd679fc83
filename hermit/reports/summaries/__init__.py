"""The brief, the health report, and the other summaries that a routine can send."""
