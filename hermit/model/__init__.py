"""The data types of Hermit, and the rules that decide what happens to them.

Nothing in this package does I/O, and the current time is always passed in.
"""
