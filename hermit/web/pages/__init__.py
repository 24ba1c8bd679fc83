"""Gathers the data for the dashboard's pages, with one module for each and a few shared parts."""
