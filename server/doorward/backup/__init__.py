"""Backing up a data folder, and restoring one.

`contents` decides what goes in, `archive` is the file's format, and `saving` and `restoring` do the two jobs. They run
in the command's own process, so a backup takes none of the daemon's time. Nothing here asks the operator anything.
"""
