"""Removes what finished work leaves on the disk, for the watcher and for `hermit board.gc`.

Each kind of thing has one module, which holds its rule. `run.py` applies them all.
"""
