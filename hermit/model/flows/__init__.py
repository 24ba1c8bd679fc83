"""Flows: their files, their parameters, and the runs that their cards make up."""
