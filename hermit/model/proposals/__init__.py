"""A proposal, the evidence for it, and the signal that measures its effect."""
