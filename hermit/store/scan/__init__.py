"""Reads a home's files into a `HomeState`, and finds what was changed by hand.

`scan.py` lists the files, `index.py` adds what git has, and `home_state.py` builds the board from
both. Most of the package compares three versions of each file: the one on disk, the *committed* one
at HEAD, and the *baseline*, which is at the last commit that Hermit made or reviewed. A *cold* scan
also covers the folders that only grow, such as ended sessions. To *take* a change is to commit it
and act on it.
"""
