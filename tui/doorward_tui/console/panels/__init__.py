"""The numbered panels, a module each. `app.py` lists them, and loads each when it is first shown.

A panel draws what the daemon last said and names its keys. It imports no other panel, and leaves whatever takes
several steps to `dialogs`, which it imports on first use if the first frame would otherwise wait for it.
"""
