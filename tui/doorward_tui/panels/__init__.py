"""The panels of the console, each loaded when it is first shown."""
