"""Keeps what a home remembers: facts about the operator, raw notes and topic pages."""
