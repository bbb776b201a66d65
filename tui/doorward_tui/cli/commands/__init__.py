"""The subcommands: a module for each, or for a few that belong together. `cli/root.py` lists them.

A subcommand reads its options, asks the daemon and prints the answer. It decides nothing: the daemon checks again
whatever is checked here. Its docstring and its options' `help` are its help, and are translated when they are shown.
`cards.py`, `scopes.py` and `sources.py` define no command; they hold parts of the modules beside them.
"""
