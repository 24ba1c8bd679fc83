"""Full-text search over a home's cards, sessions, proposals and pages."""
