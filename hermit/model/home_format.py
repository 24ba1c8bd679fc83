"""The version number of a home's layout and records.

It has a module of its own so that it is cheap to import, since every command checks it.
"""

FORMAT = 1
