"""Text that the commands and the console share: how things are worded, read from typing and made safe to show.

Nothing here prints, draws or asks the daemon, and nothing loads rich or Textual, so a command stays quick to start.
"""
