"""Proposes, applies and reverts changes to a home that the operator must accept first."""
