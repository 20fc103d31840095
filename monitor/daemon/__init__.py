"""The daemon: a thread for each stream, which share one pool of workers and one database.

A stream keeps nothing that it cannot load again. On any trouble it drops what it has not
committed, hands those files back to its inbox and begins a new session from the database.
"""
